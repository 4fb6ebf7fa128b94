//! The options of the servers that the agent starts. It takes them under their own names, and passes them on.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use common::credentials::{embeds_secret, is_secret_parameter};
use common::options::{self, Unsupported};
use common::schema::{self, Schema};
use common::text::{nearest, quoted};
use common::{Error, Result, child, coerce, launch};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FOR_A_SERVER, FOR_ONE_GOAL, FOR_VIEWS, Layer, UNSUPPORTED};

pub const CHILDREN: [&str; 7] = ["shell", "files", "web", "wiki", "wiki-ops", "memory", "skills"];
const PASSED: &str = "passedon";
/// The agent has these too.
const SHARED: [&str; 8] = [
    "skillsmaxchars",
    "skillsmaxloaded",
    "fileallow",
    "homedir",
    "memoryscope",
    "memoryuser",
    "memoryusersession",
    "wikiaccess",
];
const FOR_WRITER: [&str; 4] =
    ["wikiaccess", "wikigraphsemantic", "wikigraphautosave", "wikigraphsavedebouncems"];
/// Through the agent, a client's roots do not reach a child, and `utilsroot` is the root.
const WITHHELD: [&str; 2] = ["root", "clientroots"];

struct Child {
    name: &'static str,
    schema: Schema,
    unsupported: Vec<Unsupported>,
}

static KNOWN: LazyLock<Vec<Child>> = LazyLock::new(|| {
    let child =
        |name| launch::options_of(name).map(|(schema, unsupported)| Child { name, schema, unsupported });
    CHILDREN.into_iter().filter_map(child).collect()
});

fn lists(rules: &[Unsupported], key: &str) -> bool {
    rules.iter().any(|rule| rule.keys.contains(&key))
}

pub fn schemas_of_children() -> impl Iterator<Item = &'static Schema> {
    KNOWN.iter().map(|child| &child.schema)
}

pub fn is_list(key: &str) -> bool {
    KNOWN
        .iter()
        .filter_map(|child| coerce::declared(&child.schema, key))
        .any(|(_, option)| schema::text(option, "type") == "array")
}

/// Moves the children's options into one of the agent's.
pub fn set_apart(layer: &mut Layer, own: &Schema) -> Result<()> {
    let (environment, mut passed) = (options::environment(), json!({}));
    let is_own = |key: &str| {
        let is_listed =
            [UNSUPPORTED, FOR_ONE_GOAL, FOR_A_SERVER, FOR_VIEWS].iter().any(|rules| lists(rules, key));
        key != PASSED && (coerce::declared(own, key).is_some() || is_listed)
    };
    let is_passed = |key: &str| !WITHHELD.contains(&key) && (SHARED.contains(&key) || !is_own(key));
    let mut taken = Vec::new();
    for child in KNOWN.iter() {
        let mut given = options::from_environment(&environment, &child.schema);
        given.retain(|key, _| is_passed(key));
        // `timeout` is the shell's, though `web` alone would take it too.
        let is_for_it = |key: &str| is_passed(key) && (child.name, key) != ("web", "timeout");
        for (key, value) in layer.0.iter().filter(|(key, _)| is_for_it(key)) {
            let declared = coerce::declared(&child.schema, key).map(|(name, _)| name);
            if declared.is_some() || (!is_own(key) && lists(&child.unsupported, key)) {
                given.insert(declared.unwrap_or(key).to_owned(), value.as_str().into());
                taken.push(key.clone());
            }
        }
        given.retain(|_, value| value != "");
        passed[child.name] = given.into();
    }
    if let Some(key) = layer.0.keys().find(|key| !is_own(key) && !taken.contains(key)) {
        let has_it = |mode: &&str| {
            launch::options_of(mode).is_some_and(|(schema, _)| coerce::declared(&schema, key).is_some())
        };
        if let Some(mode) = ["agent", "webui", "console", "eval"]
            .into_iter()
            .find(has_it)
            .filter(|_| !own["properties"]["evalfile"].is_object())
        {
            return Err(Error::option(format!("{} is for `mini-a {mode}`.", quoted(key))));
        }
        let schemas = [own].into_iter().chain(KNOWN.iter().map(|child| &child.schema));
        let names = schemas.flat_map(schema::properties).map(|(name, _)| name);
        let near = nearest(key, names.filter(|name| *name != PASSED && !WITHHELD.contains(name)), 1).concat();
        return Err(Error::option(format!(
            "Unknown option {}. The nearest valid one is `{near}`.",
            quoted(key)
        )));
    }
    layer.0.retain(|key, _| is_own(key));
    layer.set(PASSED, &passed);
    Ok(())
}

/// By server, and then by option.
#[derive(Default, Clone, Deserialize, JsonSchema)]
pub struct PassedOn(BTreeMap<String, BTreeMap<String, String>>);

impl PassedOn {
    pub fn get(&self, server: &str, key: &str) -> Option<&str> {
        self.0.get(server)?.get(key).map(String::as_str)
    }

    pub fn set(&mut self, server: &str, key: &str, value: impl ToString) {
        let given = self.0.entry(server.to_owned()).or_default();
        match value.to_string() {
            value if value.is_empty() => given.remove(key),
            value => given.insert(key.to_owned(), value),
        };
    }

    pub fn of(&self, server: &str) -> impl Iterator<Item = (&String, &String)> {
        self.0.get(server).into_iter().flatten()
    }

    /// Options that none of the `started` servers gets, each with a server that it is for.
    pub fn idle<'p>(&'p self, started: &'p [&str]) -> BTreeMap<&'p str, &'p str> {
        let is_used =
            |key: &str| SHARED.contains(&key) || started.iter().any(|server| self.get(server, key).is_some());
        let all = self
            .0
            .iter()
            .flat_map(|(server, given)| given.keys().map(move |key| (key.as_str(), server.as_str())));
        // What `skills` shares with `wiki` is named after `usewiki`.
        all.filter(|(key, server)| !is_used(key) && (*server != "skills" || key.starts_with("skills")))
            .rev()
            .collect()
    }

    /// Whether one of the server's options may call for this variable, which no child inherits.
    fn needs_key(&self, server: &str, variable: &str) -> bool {
        let has = |key| self.get(server, key).is_some();
        let embeds_at = |provider| {
            self.get(server, "embedding").is_some_and(|value| value.to_lowercase().contains(provider))
        };
        match variable {
            "OPENAI_API_KEY" => embeds_at("openai"),
            "HF_TOKEN" => has("embedding") || has("rerank"),
            _ if variable.starts_with("AWS_") && child::is_secret(variable) => {
                has("wikibucket") || has("wikimounts") || embeds_at("bedrock")
            }
            _ => has("model") && model::Definition::key_variables().any(|name| name == variable),
        }
    }

    /// The entry of `mcp=` that starts `server`, once its options are checked.
    pub fn entry(&self, server: &str) -> Result<Value> {
        let child = KNOWN
            .iter()
            .find(|child| child.name == server)
            .ok_or_else(|| Error::option(launch::no_such_server(server)))?;
        // `wiki` only reads, whatever its sibling may.
        let is_the_writers = |key: &str| ["wiki", "skills"].contains(&server) && FOR_WRITER.contains(&key);
        let given = self.0.get(server).into_iter().flatten().filter(|(key, _)| !is_the_writers(key));
        let word = |(key, value): (&String, &String)| format!("{key}={value}");
        let parsed = options::parse(
            &given.clone().map(word).collect::<Vec<_>>(),
            &[],
            &child.schema,
            &child.unsupported,
        )?;
        parsed.notices.iter().filter(|_| server != "wiki-ops").for_each(|notice| tracing::warn!("{notice}"));
        // Anyone can read a command line, and a map or an address may hold a password.
        let is_private = |(key, value): &(&String, &String)| {
            is_secret_parameter(key) || value.contains(['(', '{', '@', '?']) || embeds_secret(value)
        };
        let (private, open): (Vec<_>, Vec<_>) =
            given.filter(|(key, _)| parsed.values.get(key).is_some()).partition(is_private);
        let env =
            private.into_iter().map(|(key, value)| (format!("MINI_A_{}", key.to_uppercase()), value.clone()));
        let env =
            env.chain(options::environment().into_iter().filter(|(name, _)| self.needs_key(server, name)));
        // The other servers make requests of their own, which need the proxy's login.
        let env = env.chain(child::proxies().filter(|_| !["shell", "files"].contains(&server)));
        let words = ["mini-a".to_owned(), server.to_owned()].into_iter().chain(open.into_iter().map(word));
        Ok(json!({"cmd": Value::from_iter(words), "env": Value::from_iter(env)}))
    }
}
