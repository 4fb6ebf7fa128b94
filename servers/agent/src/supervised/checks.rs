//! A contract's checks. None runs a command: they look at the answer, at files, and at what tools have said.

use std::collections::HashMap;
use std::path::Path;

use common::Members;
use common::confined::{RelativePath, Root};
use common::text::quoted;
use model::ToolResult;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::assertion::Assertion;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Members", into = "Members")]
pub struct Check {
    subject: Subject,
    assertion: Assertion,
    written: Members,
}

#[derive(Clone)]
enum Subject {
    Answer,
    /// In the workspace. It must exist.
    File(String),
    /// Its last result must be no error.
    Tool(String),
    /// For a model to judge.
    Criteria(String),
}

pub struct Evidence<'e> {
    pub workspace: &'e Path,
    pub answer: &'e str,
    pub results: &'e HashMap<String, ToolResult>,
}

impl TryFrom<Members> for Check {
    type Error = String;

    fn try_from(written: Members) -> Result<Check, String> {
        let mut rest = written.clone();
        rest.retain(|key, _| !["id", "description", "criterion"].contains(&key.as_str()));
        let mut take = |key| match rest.shift_remove(key) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(format!("A check needs `{key}` as a text")),
        };
        let subject = match take("type")?.as_str() {
            "assertion" | "schema" => Subject::Answer,
            "artifact" => Subject::File(
                RelativePath::parse(&take("path")?).map_err(|error| error.message)?.as_str().to_owned(),
            ),
            "tool-result" => Subject::Tool(take("tool")?),
            "semantic" => Subject::Criteria(take("criteria")?),
            _ => {
                return Err(
                    "A check's `type` is assertion, schema, artifact, tool-result or semantic".to_owned()
                );
            }
        };
        let assertion =
            Assertion::deserialize(Value::from(rest)).map_err(|error| format!("In a check: {error}"))?;
        match (&subject, assertion.is_empty()) {
            (Subject::Answer, true) => Err("A check of the answer asserts nothing".to_owned()),
            (Subject::Criteria(_), false) => Err("A semantic check has only `criteria`".to_owned()),
            _ => assertion.check().map(|()| Check { subject, assertion, written }),
        }
    }
}

impl From<Check> for Members {
    fn from(check: Check) -> Members {
        check.written
    }
}

impl Check {
    pub fn reads_a_file(&self) -> bool {
        matches!(self.subject, Subject::File(_))
    }

    pub fn criteria(&self) -> Option<&str> {
        if let Subject::Criteria(criteria) = &self.subject { Some(criteria) } else { None }
    }

    pub fn fault(&self, evidence: &Evidence) -> Option<String> {
        let of_text = |name: &str, text: String| {
            self.assertion.fault(&text.into(), "").map(|fault| format!("In {name}: {fault}"))
        };
        match &self.subject {
            Subject::Criteria(_) => None,
            Subject::Answer => self.assertion.fault(&json!({"answer": evidence.answer}), "answer"),
            Subject::File(path) => {
                match Root::open(evidence.workspace).and_then(|root| root.read(path, MAX_FILE_BYTES)) {
                    // A misfit would quote the file, which the model may have no right to read.
                    Ok(bytes) => of_text("", String::from_utf8_lossy(&bytes).into())
                        .map(|_| format!("The file fails the check {}.", json!(self.written))),
                    Err(_) => Some(format!("The file {} is missing.", quoted(path))),
                }
            }
            Subject::Tool(name) => match evidence.results.get(name) {
                Some(result) if !result.is_error => {
                    of_text(&format!("the last result of {}", quoted(name)), result.text.clone())
                }
                _ => Some(format!("The last call of {} must succeed, and there must be one.", quoted(name))),
            },
        }
    }
}
