//! `CONTRACT.md`: what is to be done, and the checks that say when it is.

use std::path::{Path, PathBuf};

use common::text::{is_near, prefix_chars, quoted};
use common::{Error, Members, Result, placeholders};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checks::Check;
use crate::custom::files;

pub const SCHEMA: &str = "mini-a.contract/v1";
const MAX_CHECKS: usize = 100;
/// One of these that is misspelt would be taken for prose, and not enforced.
const BINDING: [&str; 6] = ["checks", "criteria", "preconditions", "capabilities", "inputs", "escalation"];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    pub schema: String,
    pub goal: String,
    pub scope: Scope,
    /// One for each word of `contractargs`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<Value>,
    /// Tools that the work needs.
    pub capabilities: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preconditions: Vec<Check>,
    pub checks: Vec<Check>,
    pub escalation: Escalation,
    /// `steps`, `criteria`, `constraints` and the like, which are for models to read.
    #[serde(flatten)]
    pub rest: Members,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Escalation {
    pub local_repairs: u8,
}

impl Default for Escalation {
    fn default() -> Escalation {
        Escalation { local_repairs: 2 }
    }
}

/// A pattern is left alone, since an argument in it would not stay text.
fn fill(value: &mut Value, arguments: &str) {
    match value {
        Value::String(text) if placeholders::are_in(text) => *text = placeholders::filled(text, arguments),
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, arguments)),
        Value::Object(members) => {
            let is_text = |(key, _): &(&String, _)| !["matches", "regex", "pattern"].contains(&key.as_str());
            members.iter_mut().filter(is_text).for_each(|(_, member)| fill(member, arguments));
        }
        _ => {}
    }
}

impl Contract {
    pub fn of(written: Value) -> Result<Contract, String> {
        let contract = Contract::deserialize(written).map_err(|error| error.to_string())?;
        let meant = |key: &String| {
            BINDING.into_iter().find(|own| {
                own != key && is_near(key, own) && own.starts_with(&prefix_chars(key, 3).to_lowercase())
            })
        };
        if let Some((key, meant)) = contract.rest.keys().find_map(|key| Some((key, meant(key)?))) {
            return Err(format!("Write {} as `{meant}`", quoted(key)));
        } else if contract.checks.len() + contract.preconditions.len() > MAX_CHECKS {
            return Err(format!("A contract has at most {MAX_CHECKS} checks"));
        } else if contract.preconditions.iter().any(|check| !check.reads_a_file()) {
            return Err("A precondition is a check of the type `artifact`".to_owned());
        } else if contract.checks.is_empty() && !contract.rest.contains_key("criteria") {
            return Err("A contract needs `checks` or `criteria`".to_owned());
        }
        Ok(contract)
    }

    pub fn read(path: &Path, arguments: Option<&str>) -> Result<Contract> {
        common::protected::in_use::register(path);
        let (text, bad) =
            (files::text(path)?, |why: String| Error::option(format!("In {}: {why}.", files::shown(path))));
        let (mut fields, body) = files::front_matter(&text).map_err(bad)?;
        if fields.get("schema").is_none_or(|schema| schema != SCHEMA) {
            return Err(bad(format!("Its front matter must have `schema: {SCHEMA}`")));
        }
        fields.extend((!body.trim().is_empty()).then(|| ("notes".to_owned(), body.trim().into())));
        let mut written = Value::from(fields);
        arguments.into_iter().for_each(|arguments| fill(&mut written, arguments));
        let contract = Contract::of(written).map_err(bad)?;
        let (needed, most) = (
            contract.inputs.iter().filter(|input| input["required"] != false).count(),
            contract.inputs.len(),
        );
        match placeholders::words(arguments.unwrap_or_default()).len() {
            given if given < needed || (most > 0 && given > most) => Err(bad(format!(
                "It has {most} inputs, and `contractargs` gives {given}. Quote one that has spaces"
            ))),
            0 if most == 0 && contract.scope.workspace.is_none() && placeholders::are_in(&text) => {
                Err(bad("It has a placeholder, and needs `contractargs`".to_owned()))
            }
            _ => Ok(contract),
        }
    }

    /// Once they are filled in.
    pub fn forget_inputs(&mut self) {
        self.inputs.clear();
    }

    pub fn yaml(&self) -> String {
        serde_saphyr::to_string(&serde_json::json!(self)).unwrap_or_default()
    }
}
