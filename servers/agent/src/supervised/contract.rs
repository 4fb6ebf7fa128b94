//! `CONTRACT.md`: what is to be done, and the checks that say when it is.

use std::path::{Path, PathBuf};

use common::text::{is_near, prefix_chars, quoted};
use common::{Error, Members, Result, placeholders};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checks::{Check, FINAL_ANSWER, Source};
use super::inputs::{Inputs, Kind};
use crate::custom::files;

pub const SCHEMA: &str = "mini-a.contract/v1";
/// The `provenance.author` of a kept contract that came from `contractfile`.
pub const USER: &str = "user";
const MAX_CHECKS: usize = 100;
/// One of these that is misspelt would be taken for prose, and not enforced.
const BINDING: [&str; 6] = ["checks", "criteria", "preconditions", "capabilities", "inputs", "escalation"];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    pub schema: String,
    pub goal: String,
    pub scope: Scope,
    #[serde(skip_serializing_if = "Inputs::is_empty")]
    pub inputs: Inputs,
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

/// A file that must be as it was when the contract was written.
#[derive(Deserialize)]
pub struct Dependency {
    pub path: String,
    pub sha256: String,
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
        } else if !contract
            .preconditions
            .iter()
            .all(|check| matches!(check.source(), Some(Source::File(..) | Source::Input(..))))
        {
            return Err(
                "A precondition is a check of a file or an input, such as one of the type `artifact`"
                    .to_owned(),
            );
        } else if contract.checks.is_empty() && !contract.rest.contains_key("criteria") {
            return Err("A contract needs `checks` or `criteria`".to_owned());
        }
        contract.check_references()?;
        Ok(contract)
    }

    pub fn is_the_originals(&self) -> bool {
        self.checks.iter().any(Check::is_the_originals)
    }

    /// The entries of a list that is otherwise for models to read.
    fn listed(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.rest.get(key).and_then(Value::as_array).into_iter().flatten()
    }

    /// Outside the original's format, the key is prose.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        self.listed("dependencies")
            .filter(|_| self.is_the_originals())
            .filter_map(|entry| Dependency::deserialize(entry).ok())
    }

    /// The assumptions that no precondition establishes, which a judge must.
    pub fn open_assumptions(&self) -> impl Iterator<Item = &str> {
        let open =
            self.listed("assumptions").filter(|entry| self.is_the_originals() && entry["check"].is_null());
        open.filter_map(|entry| entry["statement"].as_str())
    }

    /// The files that its checks and inputs name.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let sources = self.checks.iter().chain(&self.preconditions).flat_map(Check::sources);
        let inputs = self.inputs.named().filter(|(_, input)| input.kind == Kind::File);
        sources
            .filter_map(|source| source.path(self))
            .chain(inputs.filter_map(|(_, input)| input.value.as_deref()))
    }

    /// Whether it was kept by `savecontract`, and came from no file of the user's.
    pub fn is_a_kept_draft(&self) -> bool {
        self.rest
            .get("provenance")
            .is_some_and(|provenance| provenance.get("acceptedAt").is_some() && provenance["author"] != USER)
    }

    /// The `contractargs` that it was kept with.
    pub fn kept_words(&self) -> Vec<String> {
        let words = self.rest.get("provenance").map(|provenance| Vec::deserialize(&provenance["inputs"]));
        words.and_then(Result::ok).unwrap_or_default()
    }

    /// The first entry of a `required_evidence` that stands for a file, whose text a judge would be sent.
    pub fn file_evidence(&self) -> Option<&str> {
        let is_file_input = |name: &str| self.inputs.get(name).is_some_and(|input| input.kind == Kind::File);
        let reads_a_file = |check: &Check| match check.source() {
            Some(Source::File(..)) => true,
            Some(Source::Input(name, _)) => is_file_input(name),
            _ => false,
        };
        let is_file = |name: &&str| {
            is_file_input(name)
                || self.checks.iter().any(|check| check.id.as_deref() == Some(name) && reads_a_file(check))
        };
        self.checks.iter().flat_map(|check| &check.required_evidence).map(String::as_str).find(is_file)
    }

    /// A name that leads nowhere would leave a requirement unenforced.
    fn check_references(&self) -> Result<(), String> {
        let has_id = |check: &Check, id: &str| check.id.as_deref() == Some(id);
        for check in self.checks.iter().chain(&self.preconditions) {
            for source in check.sources() {
                if let Source::Input(name, _) = source
                    && self.inputs.get(name).is_none()
                {
                    return Err(format!("A check reads the input {}, which `inputs` lacks", quoted(name)));
                }
            }
            let is_evidence = |name: &str| {
                name == FINAL_ANSWER
                    || self.inputs.get(name).is_some()
                    || self.checks.iter().any(|other| has_id(other, name) && other.source().is_some())
            };
            if let Some(name) = check.required_evidence.iter().find(|name| !is_evidence(name)) {
                return Err(format!(
                    "The evidence {} is no input, no check with a source, and not `{FINAL_ANSWER}`",
                    quoted(name)
                ));
            }
        }
        if !self.is_the_originals() {
            return Ok(());
        }
        let criteria: Vec<_> =
            self.listed("criteria").filter_map(|criterion| criterion["id"].as_str()).collect();
        if let Some(id) = self
            .checks
            .iter()
            .filter_map(|check| check.criterion.as_deref())
            .find(|id| !criteria.contains(id))
        {
            return Err(format!("A check is for the criterion {}, which `criteria` lacks", quoted(id)));
        }
        let is_checked = |id: &str| {
            self.checks.iter().any(|check| check.is_mandatory && check.criterion.as_deref() == Some(id))
        };
        if let Some(id) = criteria.iter().find(|id| !is_checked(id)) {
            return Err(format!("The criterion {} has no mandatory check", quoted(id)));
        }
        let mut established = self.listed("assumptions").filter_map(|entry| entry["check"].as_str());
        if let Some(id) = established.find(|id| !self.preconditions.iter().any(|check| has_id(check, id))) {
            return Err(format!("An assumption rests on {}, which `preconditions` lacks", quoted(id)));
        }
        let notes = self.rest.get("notes").and_then(Value::as_str).unwrap_or_default();
        let mut sections = self.listed("steps").filter_map(|step| step["section"].as_str());
        if let Some(section) = sections.find(|section| !notes.contains(&format!("# {section}"))) {
            return Err(format!("A step is the section {}, which the text below lacks", quoted(section)));
        }
        if self.dependencies().count() < self.listed("dependencies").count() {
            return Err("Each of `dependencies` has a `path` and a `sha256`".to_owned());
        }
        Ok(())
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
        let mut contract = Contract::of(written).map_err(bad)?;
        let words = placeholders::words(arguments.unwrap_or_default());
        contract.inputs.bind(&words).map_err(bad)?;
        if words.is_empty()
            && contract.inputs.is_empty()
            && contract.scope.workspace.is_none()
            && placeholders::are_in(&text)
        {
            return Err(bad("It has a placeholder, and needs `contractargs`".to_owned()));
        }
        Ok(contract)
    }

    pub fn yaml(&self) -> String {
        serde_saphyr::to_string(&serde_json::json!(self)).unwrap_or_default()
    }
}
