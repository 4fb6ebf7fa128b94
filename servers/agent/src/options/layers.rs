//! Where options come from: the command line, over the agent file, over the modes, over the environment.

use common::connect;
use common::launch::Prepared;
use common::options::{self, UserPath};
use common::schema::Schema;
use common::{Error, Result, coerce, home};
use indexmap::IndexMap;
use serde_json::Value;

use super::{FOR_VIEWS, agent_file, modes, passed};
use crate::vault;

const SET_BY_CONFIG: [&str; 3] = ["model", "youare", "agent"];

/// Options as texts, by their names in lower case.
#[derive(Default, Clone)]
pub struct Layer(pub IndexMap<String, String>);

impl Layer {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, key: &str, value: &Value) {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        self.0.insert(key.to_lowercase(), text);
    }

    /// Servers, rules and policies add up, unless an empty value clears them. Of anything else, `upper`'s counts.
    pub fn cover_with(&mut self, upper: Layer) -> Result<()> {
        for (key, value) in upper.0 {
            let joined = match (key.as_str(), self.get(&key).filter(|_| !value.is_empty())) {
                ("mcp", Some(lower)) => {
                    let (mut all, more) = (connect::entries(lower)?, connect::entries(&value)?);
                    all.retain(|entry| !more.contains(entry));
                    Value::from_iter(all.into_iter().chain(more)).to_string()
                }
                ("rules", Some(lower)) => {
                    Value::from_iter([lower, &value].into_iter().flat_map(crate::prompt::listed)).to_string()
                }
                ("policy", Some(lower)) => {
                    let sets =
                        |text: &str| serde_json::from_str(text).unwrap_or_else(|_| vec![Value::from(text)]);
                    Value::from([sets(lower), sets(&value)].concat()).to_string()
                }
                ("policyfile", Some(lower)) => format!("{lower},{value}"),
                _ => value,
            };
            self.0.insert(key, joined);
        }
        Ok(())
    }

    /// Each key under the name that `schema` has for it.
    fn in_terms_of(self, schema: &Schema) -> Layer {
        let own = |key: String| {
            coerce::declared(schema, &key).map_or_else(|| key.clone(), |(name, _)| name.to_owned())
        };
        Layer(self.0.into_iter().map(|(key, value)| (own(key), value)).collect())
    }
}

/// The words that `words` stand for, once files are read and the children's options are set apart.
pub fn prepare(words: &[String], schema: &Schema) -> Result<Prepared> {
    let mut typed = Layer::default();
    for (key, value) in options::pairs(words)? {
        let name = coerce::declared(schema, key).map_or(key, |(name, _)| name).to_lowercase();
        if typed.0.insert(name, value.to_owned()).is_some_and(|earlier| earlier != value)
            && adds_up(schema, key)
        {
            return Err(Error::option(format!("`{key}` is given twice. Give it once, as a list.")));
        }
    }
    // Where there is no port to guard, the original sends `apitoken` to its workers.
    if coerce::declared(schema, "apitoken").is_none()
        && let Some(token) = typed.0.shift_remove("apitoken")
    {
        typed.0.entry("workertoken".to_owned()).or_insert(token);
    }
    let ambient = options::from_environment(&options::environment(), schema);
    let given = |layer: &Layer, key: &str| {
        let value = layer.0.get(key).map(String::as_str).or_else(|| ambient.get(key)?.as_str());
        value.filter(|value| !value.is_empty()).map(str::to_owned)
    };
    given(&typed, "homedir")
        .into_iter()
        .for_each(|folder| home::move_to(UserPath::from(folder).to_path_buf()));

    if let Some(key) =
        SET_BY_CONFIG.iter().find(|key| typed.get(key).is_some() && given(&typed, "config").is_some())
    {
        return Err(Error::option(format!(
            "`config` or CONFIG_PATH says what `{key}` would. Drop one of them."
        )));
    }
    let mut notices = Vec::new();

    let mut own = given(&typed, "agent")
        .map(|agent| agent_file::read(&agent))
        .transpose()?
        .unwrap_or_default()
        .in_terms_of(schema);
    if coerce::declared(schema, "goal").is_none() || typed.get("exec").is_some() {
        own.0.shift_remove("goal");
    }
    own.cover_with(typed)?;
    let modes = given(&own, "mode").map(|names| modes::combined(&names, &mut notices)).transpose()?;
    let mut all = Layer::default();
    for key in ["policy", "policyfile"] {
        ambient.get(key).into_iter().for_each(|value| all.set(key, value));
    }
    let mut modes = modes.unwrap_or_default().in_terms_of(schema);
    // A preset serves every mode of the program.
    let is_of_a_view = |key: &str| FOR_VIEWS.iter().any(|rule| rule.keys.contains(&key));
    modes.0.retain(|key, _| !is_of_a_view(key) || coerce::declared(schema, key).is_some());
    all.cover_with(modes)?;
    all.cover_with(own)?;

    let is_on =
        |key: &str| given(&all, key).is_some_and(|value| coerce::boolean(&value.into()) == Some(true));
    let implied = [
        ("contextguard", "readresultmaxmatches", Value::from(20)),
        ("workermode", "onport", 8080.into()),
        ("shellworker", "useshell", true.into()),
    ];
    for (_, key, value) in implied
        .into_iter()
        .filter(|(switch, key, _)| is_on(switch) && given(&all, key).is_none())
        .collect::<Vec<_>>()
    {
        all.set(key, &value);
    }
    for (key, definition) in vault::fill_in(|key| given(&all, key), &mut notices)? {
        all.set(key, &definition.into());
    }
    passed::set_apart(&mut all, schema)?;
    Ok(Prepared { words: all.0.into_iter().map(|(key, value)| format!("{key}={value}")).collect(), notices })
}

/// Letting the last one win would drop what was meant to add up, such as a rule of the policy.
fn adds_up(schema: &Schema, key: &str) -> bool {
    let is_list = |(_, option): (&str, &Schema)| {
        option.contains_key("x-once") || option.get("type").is_some_and(|kind| kind == "array")
    };
    coerce::declared(schema, key).is_some_and(is_list) || passed::is_list(key)
}
