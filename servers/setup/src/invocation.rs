//! A command line that means the same in any folder, and has no secret among its arguments.

use std::path::{Path, PathBuf};

use common::coerce::{self, Input};
use common::credentials::{FREE_MAPS, embeds_secret, is_secret_parameter};
use common::launch::Entry;
use common::options::{self, UserPath};
use common::schema::{self, Schema};
use common::text::quoted;
use common::{Code, Error, Result, slon};
use serde_json::{Map, Value, json};

pub struct Invocation {
    pub command: String,
    pub args: Vec<String>,
    /// The options that hold secrets, as variables.
    pub env: Vec<(String, String)>,
    /// What the person should know.
    pub notes: Vec<String>,
}

impl Invocation {
    pub fn new(server: &Entry, all: &[Entry], words: &[String]) -> Result<Invocation> {
        let args = vec![server.about.name.to_owned()];
        let mut own =
            Invocation { command: text_of(&executable()?)?, args, env: Vec::new(), notes: Vec::new() };
        // The agent also takes the options of the servers that it starts.
        let schemas: Vec<_> = [server].into_iter().chain(all).map(Entry::options).collect();
        let unknown = Schema::new();
        for (key, value) in options::pairs(words)? {
            let declared = schemas.iter().find_map(|schema| coerce::declared(schema, key));
            let (name, option) = declared.unwrap_or((key, &unknown));
            if name == "onport" && !value.is_empty() {
                return Err(Error::option("The client starts the server itself, on STDIO. Drop `onport`."));
            }
            let value = own.anchored(name, option, value)?;
            let is_open = value.is_empty()
                || is_structured(&value)
                || (name == "mcp" && names_servers_plainly(&value, &schemas));
            let is_secret = option.contains_key("writeOnly") && !is_open;
            if declared.is_some() && (is_secret || holds_secret(name, &value.as_str().into())) {
                let variable = format!("MINI_A_{}", name.to_uppercase());
                own.env.retain(|(earlier, _)| *earlier != variable);
                own.env.push((variable, value));
            } else {
                own.args.push(format!("{key}={value}"));
            }
        }
        let here = schema::properties(&schemas[0]).find(|(_, option)| schema::text(option, "default") == ".");
        own.notes.extend(here.filter(|_| words.is_empty()).map(|(name, _)| {
            format!("Without `{name}`, the server works wherever the client starts it. `{name}=.` fixes this folder.")
        }));
        Ok(own)
    }

    /// Whether an earlier entry's variable is an option that this one lacks.
    pub fn drops(&self, variable: &str) -> bool {
        variable.starts_with("MINI_A_") && self.env.iter().all(|(own, _)| own != variable)
    }

    /// `text` with absolute paths, and as it was typed if it has none.
    fn anchored(&mut self, name: &str, option: &Schema, text: &str) -> Result<String> {
        let alone = Schema::from_iter([("properties".to_owned(), json!({name: option}))]);
        let given = Map::from_iter([(name.to_owned(), text.into())]);
        let mut fitted = coerce::object(given, &alone, Input::Options(&|_, _| Ok(true)))?;
        let Some(typed) = fitted.shift_remove(name) else { return Ok(String::new()) };
        let mut value = typed.clone();
        self.anchor(&mut value, option, true)?;
        Ok(match value {
            _ if value == typed => text.to_owned(),
            Value::String(path) => path,
            structured => structured.to_string(),
        })
    }

    fn anchor(&mut self, value: &mut Value, schema: &Schema, starts_here: bool) -> Result<()> {
        let starts_here = starts_here && !schema.contains_key("x-in-root");
        let free = Schema::new();
        match value {
            Value::Array(items) => {
                let item = schema.get("items").and_then(Value::as_object).unwrap_or(&free);
                items.iter_mut().try_for_each(|own| self.anchor(own, item, starts_here))?;
            }
            Value::Object(members) => {
                for (name, member) in schema::properties(schema) {
                    members.get_mut(name).map_or(Ok(()), |own| self.anchor(own, member, true))?;
                }
            }
            // The client fills in its own variables, such as `${workspaceFolder}`.
            Value::String(text) if !text.starts_with('$') => {
                let path = UserPath::from(text.clone());
                let is_path = match schema.contains_key("x-path") {
                    true => starts_here || path.exists(),
                    // Some options take a name, a text or a path.
                    false if schema.contains_key("enum") || schema.contains_key("writeOnly") => false,
                    false => {
                        path.exists()
                            && (text.starts_with("./")
                                || text.starts_with("../")
                                || (path.is_file() && text.contains('.')))
                    }
                };
                if is_path {
                    *text = text_of(&std::path::absolute(&*path).map_err(Error::internal)?)?;
                    self.notes
                        .extend((!path.exists()).then(|| format!("{} does not exist yet.", quoted(text))));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// By way of the `PATH` if it is there, since a package manager's link outlasts an upgrade and its target does not.
fn executable() -> Result<PathBuf> {
    let real = std::env::current_exe().map_err(|error| {
        Error::new(Code::UNAVAILABLE, format!("This program cannot find itself: {error}."))
    })?;
    let name = Path::new("mini-a").with_extension(std::env::consts::EXE_EXTENSION);
    let is_this = |link: &PathBuf| link.is_absolute() && link.canonicalize().ok() == real.canonicalize().ok();
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let linked = std::env::split_paths(&folders).map(|folder| folder.join(&name)).find(is_this);
    Ok(linked.unwrap_or(real))
}

fn text_of(path: &Path) -> Result<String> {
    let unfit =
        || Error::option(format!("{} is not UTF-8, so a client's file cannot name it.", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(unfit)
}

/// Whether `mcp` is only a list of our own servers, with no option that may be a secret.
fn names_servers_plainly(list: &str, schemas: &[Schema]) -> bool {
    let is_secret = |(key, value): (&str, &str)| {
        let mut declared = schemas.iter().filter_map(|schema| coerce::declared(schema, key));
        declared.any(|(_, option)| option.contains_key("writeOnly")) || holds_secret(key, &value.into())
    };
    !list.contains(['(', '{', ':', '"', '\''])
        && !list.split([',', ' ']).filter_map(|word| word.split_once('=')).any(is_secret)
}

fn is_structured(text: &str) -> bool {
    text.trim_start().starts_with(['(', '{', '['])
}

fn holds_secret(name: &str, value: &Value) -> bool {
    match value {
        _ if FREE_MAPS.contains(&name) || ["cmd", "args"].contains(&name) => true,
        Value::Object(members) => members.iter().any(|(name, member)| holds_secret(name, member)),
        Value::Array(items) => items.iter().any(|item| holds_secret(name, item)),
        Value::String(text) if text.is_empty() => false,
        Value::String(text) if is_structured(text) => {
            slon::parse(text).is_ok_and(|own| holds_secret(name, &own))
        }
        Value::String(text) if text.contains("://") && text.contains(['@', '?']) => true,
        Value::String(text) if embeds_secret(text) => true,
        _ => is_secret_parameter(name),
    }
}
