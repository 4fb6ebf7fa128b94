//! `key=value` options, read against the schema of the struct that declares them.

mod prefixed;
mod values;

use std::cell::RefCell;

pub use prefixed::{Prefix, Prefixed};
use serde_json::{Map, Value};
pub use values::{Secret, UserPath};

use crate::coerce::{self, Input};
use crate::schema::{self, Schema};
use crate::text::is_plain;
use crate::{Error, Result};

const ENV_PREFIX: &str = "MINI_A_";

/// What hooks and scripts are told through `MINI_A_*`. A mini-a that they start must not obey it.
const NOT_FROM_ENV: &[&str] = &[
    "hook_name",
    "hook_event",
    "goal",
    "result",
    "tool",
    "tool_params",
    "tool_result",
    "shell_command",
    "shell_output",
];

/// Options of the original that have no effect here, and what happens when one is given.
#[derive(Debug, Clone, Copy)]
pub struct Unsupported {
    /// A key inside a structured option is written `option.key`.
    pub keys: &'static [&'static str],
    pub treatment: Treatment,
    /// Completes the sentence "... because".
    pub reason: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Treatment {
    /// Accepted with a notice: it tunes the original's internals, or a backend that is not selected.
    Notice,
    /// Refused, except with one of these values, which ask for what happens anyway.
    RefuseUnless(&'static [&'static str]),
}

#[derive(Debug)]
pub struct Parsed {
    /// Fitted to the schema, ready to deserialise.
    pub values: Value,
    pub notices: Vec<String>,
}

/// Splits `key=value` words. Messages give a word's place and not its text, which may be half of a secret.
pub fn pairs(words: &[String]) -> Result<Vec<(&str, &str)>> {
    let is_key = |key: &str| !key.is_empty() && is_plain(key, "_-.");
    let mut pairs: Vec<(&str, &str)> = Vec::new();
    for word in words {
        let Some(pair) = word.split_once('=').filter(|(key, _)| is_key(key)) else {
            return Err(Error::option(match pairs.last() {
                Some((key, _)) => format!(
                    "The word after `{key}=` is not key=value. Quote a value that holds spaces, and put `--` before a tool's name."
                ),
                None => format!(
                    "{} is not key=value. To call a tool, put `--` before its name.",
                    crate::text::quoted(word)
                ),
            }));
        };
        pairs.push(pair);
    }
    Ok(pairs)
}

/// The command line wins over `MINI_A_<KEY>`, which wins over the original's variables.
pub fn parse(
    words: &[String],
    environment: &[(String, String)],
    schema: &Schema,
    unsupported: &[Unsupported],
) -> Result<Parsed> {
    let mut given = from_environment(environment, schema);
    let mut lists = Vec::new();
    for (key, value) in pairs(words)? {
        let declared = coerce::declared(schema, key);
        // Letting the last one win would drop entries that were meant to add up.
        let is_list =
            |option: &Schema| schema::text(option, "type") == "array" || option.contains_key("x-once");
        if let Some((name, _)) = declared.filter(|(_, option)| is_list(option)) {
            if lists.contains(&name) {
                return Err(Error::option(format!(
                    "`{name}` is given twice. Give it once, as a list: `a,b`."
                )));
            }
            lists.push(name);
        }
        given.insert(declared.map_or(key, |(name, _)| name).to_owned(), value.into());
    }
    let notices = RefCell::new(Vec::new());
    let excuses = |key: &str, value: &Value| {
        // `mounts[2].bucket` is listed as `mounts.bucket`.
        let listed: String = key.split(['[', ']']).step_by(2).collect();
        let is_key = |name: &&str| name.eq_ignore_ascii_case(&listed);
        let Some(rule) = unsupported.iter().find(|rule| rule.keys.iter().any(is_key)) else {
            return Ok(false);
        };
        let value = crate::json::plain(value);
        match rule.treatment {
            _ if value.is_empty() => {}
            Treatment::Notice => {
                notices.borrow_mut().push(format!("`{key}` has no effect, because {}.", rule.reason))
            }
            Treatment::RefuseUnless(harmless)
                if harmless.iter().any(|ok| ok.eq_ignore_ascii_case(&value)) => {}
            Treatment::RefuseUnless(_) => {
                return Err(format!("`{key}` is refused as given, because {}.", rule.reason));
            }
        }
        Ok(true)
    };
    let values = coerce::object(given, schema, Input::Options(&excuses))?.into();
    Ok(Parsed { values, notices: notices.into_inner() })
}

/// The variables that are text.
pub fn environment() -> Vec<(String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// For `#[serde(default = "number::<15>")]`.
pub fn number<const N: u64>() -> u64 {
    N
}

pub fn yes() -> bool {
    true
}

pub fn from_environment(environment: &[(String, String)], schema: &Schema) -> Map<String, Value> {
    let variable = |wanted: &str| {
        environment.iter().find(|(name, value)| name.eq_ignore_ascii_case(wanted) && !value.is_empty())
    };
    schema::properties(schema)
        .filter(|(name, _)| !NOT_FROM_ENV.contains(name))
        .filter_map(|(name, option)| {
            let (_, value) = variable(&format!("{ENV_PREFIX}{name}"))
                .or_else(|| variable(option.get("x-env")?.as_str()?))?;
            Some((name.to_owned(), value.as_str().into()))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(words: &[&str], environment: &[(&str, &str)]) -> Result<Parsed> {
        let schema = json!({"properties": {
            "onport": {"type": "integer"},
            "audit": {"type": "boolean", "x-env": "OJOB_MCP_AUDIT"},
            "goal": {"type": "string"},
        }});
        let unsupported = [
            Unsupported { keys: &["cache"], treatment: Treatment::Notice, reason: "there is no cache" },
            Unsupported {
                keys: &["graph"],
                treatment: Treatment::RefuseUnless(&["false"]),
                reason: "there is none",
            },
        ];
        let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
        let environment: Vec<_> = environment.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        parse(&words, &environment, schema.as_object().unwrap(), &unsupported)
    }

    #[test]
    fn the_command_line_wins_and_empty_unsets() {
        let environment =
            [("MINI_A_ONPORT", "1"), ("OJOB_MCP_AUDIT", "true"), ("MINI_A_OTHER", "x"), ("MINI_A_GOAL", "x")];
        assert_eq!(read(&[], &environment).unwrap().values, json!({"onport": 1, "audit": true}));
        assert_eq!(read(&["OnPort=2", "audit="], &environment).unwrap().values, json!({"onport": 2}));
        let both = [("OJOB_MCP_AUDIT", "true"), ("MINI_A_AUDIT", "false")];
        assert_eq!(read(&[], &both).unwrap().values, json!({"audit": false}));
    }

    #[test]
    fn no_option_is_silently_ignored() {
        assert_eq!(
            read(&["cache=1"], &[]).unwrap().notices,
            ["`cache` has no effect, because there is no cache."]
        );
        assert!(read(&["graph=true"], &[]).unwrap_err().message.contains("`graph` is refused"));
        assert!(read(&["graph=false", "cache="], &[]).unwrap().notices.is_empty());
        assert!(read(&["port="], &[]).unwrap_err().message.contains("`onport`"));
    }

    #[test]
    fn the_stray_half_of_a_value_is_not_repeated() {
        let message = read(&["goal=top", "secret"], &[]).unwrap_err().message;
        assert!(message.contains("`goal=`") && !message.contains("secret"), "{message}");
    }
}
