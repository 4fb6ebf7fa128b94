//! A contract's checks. None runs a command: they look at the answer, at files, and at what tools have said.

use std::collections::HashMap;
use std::path::Path;

use common::Members;
use common::text::quoted;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::contract::Contract;
use super::inputs::Kind;
use crate::artifact::{self, Format};
use crate::assertion::Assertion;

/// The name of the answer in `required_evidence`.
pub const FINAL_ANSWER: &str = "final_answer";

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Members", into = "Members")]
pub struct Check {
    pub id: Option<String>,
    pub criterion: Option<String>,
    pub test: Test,
    pub is_mandatory: bool,
    /// Names of inputs and ids of checks, whose sources must exist, and which a judge is shown.
    pub required_evidence: Vec<String>,
    /// Files that must be as they were when the tool gave its result.
    pub artifacts: Vec<Source>,
    pub written: Members,
}

#[derive(Clone)]
pub enum Test {
    Assert(Source, Box<Assertion>),
    /// Criteria for a model to judge.
    Judge(String),
}

#[derive(Clone)]
pub enum Source {
    Answer,
    /// In the workspace. It must exist.
    File(String, Format),
    /// By name.
    Input(String, Format),
    /// The last result of this tool, with exactly these arguments if any are given. It must be no error.
    Tool {
        name: String,
        params: Option<Members>,
    },
}

/// The last call that a check's tool source names.
pub struct Observation {
    pub text: String,
    pub is_error: bool,
    /// Of the check's `artifacts` at that time.
    pub fingerprints: Vec<Option<String>>,
}

pub struct Evidence<'e> {
    pub contract: &'e Contract,
    pub workspace: &'e Path,
    pub answer: &'e str,
    /// By a check's place in the contract.
    pub observations: &'e HashMap<usize, Observation>,
}

impl Source {
    /// The file that it is, if it is one.
    pub fn path<'s>(&'s self, contract: &'s Contract) -> Option<&'s str> {
        match self {
            Source::File(path, _) => Some(path),
            Source::Input(name, _) => {
                contract.inputs.get(name).filter(|input| input.kind == Kind::File)?.value.as_deref()
            }
            Source::Answer | Source::Tool { .. } => None,
        }
    }

    pub fn is_call_of(&self, tool: &str, arguments: &Members) -> bool {
        matches!(self, Source::Tool { name, params } if name == tool && params.as_ref().is_none_or(|params| params == arguments))
    }
}

impl Check {
    pub fn source(&self) -> Option<&Source> {
        if let Test::Assert(source, _) = &self.test { Some(source) } else { None }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.source().into_iter().chain(&self.artifacts)
    }

    pub fn criteria(&self) -> Option<&str> {
        if let Test::Judge(criteria) = &self.test { Some(criteria) } else { None }
    }

    pub fn is_the_originals(&self) -> bool {
        self.written.contains_key("method")
    }

    pub fn fingerprints(&self, contract: &Contract, workspace: &Path) -> Vec<Option<String>> {
        self.artifacts.iter().map(|source| artifact::sha256(workspace, source.path(contract)?).ok()).collect()
    }
}

impl Evidence<'_> {
    /// Why `check` does not hold. `place` is its place in the contract's `checks`, which a precondition lacks.
    pub fn fault(&self, check: &Check, place: Option<usize>) -> Option<String> {
        let assertion_fault = || {
            let Test::Assert(source, assertion) = &check.test else { return None };
            let value = match self.value(source, place) {
                Ok(value) => value,
                Err(why) => return Some(why),
            };
            let usual = if matches!(source, Source::Answer) { "answer" } else { "result" };
            let fault = assertion.fault(&json!({"answer": self.answer, "result": value}), usual)?;
            Some(match source {
                // A misfit would quote the file, which the model may have no right to read.
                _ if source.path(self.contract).is_some() => {
                    format!("The file fails the check {}.", json!(check.written))
                }
                Source::Tool { name, .. } => format!("In the last result of {}: {fault}", quoted(name)),
                Source::Input(name, _) => format!("In the input {}: {fault}", quoted(name)),
                _ => fault,
            })
        };
        let lacking =
            |name: &String| self.named(name).and_then(|(source, place)| self.value(&source, place).err());
        assertion_fault().or_else(|| check.required_evidence.iter().find_map(lacking))
    }

    /// What the mandatory checks require as evidence, by name, for a judge.
    pub fn required(&self) -> Members {
        let mandatory = self.contract.checks.iter().filter(|check| check.is_mandatory);
        let mut shown = Members::new();
        for name in mandatory.flat_map(|check| &check.required_evidence) {
            let Some((source, place)) = self.named(name).filter(|_| !shown.contains_key(name)) else {
                continue;
            };
            let value = match source.path(self.contract) {
                Some(path) => artifact::text_for_a_model(self.workspace, path).map(Value::from),
                None => self.value(&source, place),
            };
            shown.insert(name.clone(), value.unwrap_or_else(Value::from));
        }
        shown
    }

    /// The source that an entry of `required_evidence` means. `None` for the answer, which is always there.
    fn named(&self, name: &str) -> Option<(Source, Option<usize>)> {
        if self.contract.inputs.get(name).is_some() {
            return Some((Source::Input(name.to_owned(), Format::Text), None));
        }
        let (place, check) =
            self.contract.checks.iter().enumerate().find(|(_, check)| check.id.as_deref() == Some(name))?;
        Some((check.source()?.clone(), Some(place)))
    }

    fn value(&self, source: &Source, place: Option<usize>) -> Result<Value, String> {
        match source {
            Source::Answer => Ok(self.answer.into()),
            Source::File(path, format) => artifact::value(self.workspace, path, *format),
            Source::Input(name, format) => match source.path(self.contract) {
                Some(path) => artifact::value(self.workspace, path, *format),
                None => {
                    let word = self.contract.inputs.get(name).and_then(|input| input.value.as_deref());
                    word.map(Value::from).ok_or_else(|| format!("The input {} is not given.", quoted(name)))
                }
            },
            Source::Tool { name, params } => {
                let call = match params {
                    Some(params) => format!("{} with {}", quoted(name), json!(params)),
                    None => quoted(name),
                };
                let observed = place
                    .and_then(|place| Some((&self.contract.checks[place], self.observations.get(&place)?)));
                let Some((check, observation)) = observed.filter(|(_, observation)| !observation.is_error)
                else {
                    return Err(format!("The last call of {call} must succeed, and there must be one."));
                };
                let current = check.fingerprints(self.contract, self.workspace);
                if current.contains(&None) || current != observation.fingerprints {
                    return Err(format!(
                        "The check's `artifacts` are missing or have changed since the last call of {call}. Call it again."
                    ));
                }
                Ok(observation.text.as_str().into())
            }
        }
    }
}
