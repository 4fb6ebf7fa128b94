//! A session's options: the command line, and what has been changed since.

use std::sync::{Arc, LazyLock};

use common::launch::{Invocation, typed};
use common::options::Parsed;
use common::schema::{self, Schema};
use common::text::quoted;
use common::{Error, Result, coerce, credentials, slon};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::SessionOptions;
use crate::options::schemas_of_children;

const HIDDEN: &str = "(hidden)";

static OF_THE_AGENT: LazyLock<Schema> = LazyLock::new(schema::input::<SessionOptions>);

#[derive(Clone)]
pub struct Settings {
    invocation: &'static Invocation,
    schema: Arc<Schema>,
    /// The options that only the command line sets.
    fixed: Arc<Schema>,
    changes: IndexMap<String, String>,
    values: Value,
    notices: Vec<String>,
}

impl Settings {
    pub fn of_the_command_line<Fixed: JsonSchema>() -> Result<Settings> {
        let invocation = Invocation::current()?;
        let Parsed { values, notices } = invocation.read(&invocation.words)?;
        let (schema, fixed) = (Arc::new(invocation.schema()), Arc::new(schema::input::<Fixed>()));
        Ok(Settings { invocation, schema, fixed, changes: IndexMap::new(), values, notices })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        typed(&self.values)
    }

    /// The mode's own options, and then those of the servers that it may start. A name may come twice.
    pub(super) fn options(&self) -> impl Iterator<Item = (&str, &Schema)> {
        let schemas =
            [&*self.schema].into_iter().chain(schemas_of_children().map(|schema| schema as &Schema));
        schemas.flat_map(schema::properties).filter(|(_, option)| !option.contains_key("x-unlisted"))
    }

    pub(super) fn declared(&self, key: &str) -> Option<(&str, &Schema)> {
        coerce::declared(&self.schema, key)
            .or_else(|| schemas_of_children().find_map(|own| coerce::declared(own, key)))
    }

    fn name_of(&self, key: &str) -> String {
        self.declared(key).map_or(key, |(name, _)| name).to_lowercase()
    }

    pub(super) fn is_fixed(&self, name: &str) -> bool {
        name == "homedir" || coerce::declared(&self.fixed, name).is_some()
    }

    pub(super) fn with(&self, changes: impl IntoIterator<Item = (String, String)>) -> Result<Settings> {
        let mut all = self.changes.clone();
        for (key, value) in changes {
            let name = self.name_of(&key);
            if self.is_fixed(&name) {
                return Err(Error::option(format!("{} is set only on the command line.", quoted(&name))));
            }
            all.insert(name, value);
        }
        self.changed_by(all)
    }

    pub(super) fn changed_by(&self, changes: IndexMap<String, String>) -> Result<Settings> {
        let is_kept = |word: &&String| {
            word.split_once('=').is_none_or(|(key, _)| !changes.contains_key(&self.name_of(key)))
        };
        let kept = self.invocation.words.iter().filter(is_kept).cloned();
        let words: Vec<_> = kept.chain(changes.iter().map(|(key, value)| format!("{key}={value}"))).collect();
        let Parsed { values, notices } = self.invocation.read(&words)?;
        Ok(Settings { changes, values, notices, ..self.clone() })
    }

    pub(super) fn notices_since<'s>(&'s self, earlier: &'s Settings) -> impl Iterator<Item = &'s String> {
        self.notices.iter().filter(|notice| !earlier.notices.contains(notice))
    }

    /// Those that may be stored in the clear.
    pub fn open_changes(&self) -> IndexMap<String, String> {
        let is_open = |(key, value): &(&String, &String)| self.masked(key, value) == **value;
        self.changes.iter().filter(is_open).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub(super) fn makes_the_same_agent(&self, other: &Settings) -> bool {
        schema::properties(&OF_THE_AGENT).all(|(name, _)| self.values[name] == other.values[name])
    }

    /// As it was given, from wherever. `None` leaves the default.
    pub fn value(&self, name: &str) -> Option<String> {
        let passed = || self.values["passedon"].as_object()?.values().find_map(|given| given.get(name));
        self.values
            .get(name)
            .or_else(passed)
            .map(|value| value.as_str().map_or_else(|| slon::to_string(value), str::to_owned))
    }

    /// Whether a switch that is off by default is on.
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.value(name).and_then(|own| coerce::boolean(&own.into())) == Some(true)
    }

    /// Where the option has its value from, if from anywhere that it names.
    pub(super) fn source(&self, name: &str) -> Option<String> {
        let is_typed = |word: &String| word.split_once('=').is_some_and(|(key, _)| self.name_of(key) == name);
        let variables = [
            format!("MINI_A_{}", name.to_uppercase()),
            schema::text(self.declared(name)?.1, "x-env").to_owned(),
        ];
        match () {
            () if self.changes.contains_key(name) => Some("/set".to_owned()),
            () if self.invocation.words.iter().any(is_typed) => Some("the command line".to_owned()),
            () => variables
                .into_iter()
                .find(|name| !name.is_empty() && std::env::var_os(name).is_some_and(|own| !own.is_empty())),
        }
    }

    /// `value` itself only if nothing in it may be a secret.
    pub(super) fn masked(&self, key: &str, value: &str) -> String {
        let (name, is_secret) = match self.declared(key) {
            Some((name, option)) => (
                name,
                option.contains_key("writeOnly")
                    || option.get("items").is_some_and(|item| item["writeOnly"] == true),
            ),
            // A slip of the pen may have made it so.
            None => (key, true),
        };
        let is_slot = crate::vault::SLOTS.iter().any(|(slot, _)| *slot == name);
        let names_servers =
            name == "mcp" && value.split(',').all(|own| common::launch::server_named(own.trim()).is_some());
        match slon::parse(value) {
            _ if value.is_empty()
                || names_servers
                || (is_slot && crate::vault::is_name(value) && value.len() < 20) =>
            {
                value.to_owned()
            }
            _ if is_secret => HIDDEN.to_owned(),
            Ok(given) if holds_a_secret(&given) => HIDDEN.to_owned(),
            _ => credentials::redact(value),
        }
    }
}

fn holds_a_secret(value: &Value) -> bool {
    match value {
        Value::Object(members) => members
            .iter()
            .any(|(key, member)| credentials::is_secret_parameter(key) || holds_a_secret(member)),
        Value::Array(items) => items.iter().any(holds_a_secret),
        _ => false,
    }
}
