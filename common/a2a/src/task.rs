//! Tasks and messages.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Part;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    #[serde(deserialize_with = "or_default")]
    pub context_id: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub history: Vec<Message>,
    #[serde(skip_serializing_if = "Map::is_empty", deserialize_with = "or_default")]
    pub metadata: Map<String, Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    pub timestamp: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Unspecified,
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub parts: Vec<Part>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub message_id: String,
    pub role: String,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty", deserialize_with = "or_default")]
    pub metadata: Map<String, Value>,
}

/// Older peers write null for what is absent.
pub(crate) fn or_default<'d, D: Deserializer<'d>, T: Default + Deserialize<'d>>(
    given: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(given)?.unwrap_or_default())
}

const NAMES: [(State, &str); 9] = [
    (State::Unspecified, "unspecified"),
    (State::Submitted, "submitted"),
    (State::Working, "working"),
    (State::InputRequired, "input-required"),
    (State::AuthRequired, "auth-required"),
    (State::Completed, "completed"),
    (State::Failed, "failed"),
    (State::Canceled, "canceled"),
    (State::Rejected, "rejected"),
];

impl State {
    /// Takes the names of every version.
    pub fn named(name: &str) -> Option<State> {
        let name = name.trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-");
        let name = name.replace("cancelled", "canceled");
        NAMES.into_iter().find(|(_, known)| *known == name).map(|(state, _)| state)
    }

    /// As 0.3 has it.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn is_over(self) -> bool {
        matches!(self, State::Completed | State::Failed | State::Canceled | State::Rejected)
    }

    pub fn waits_for_caller(self) -> bool {
        matches!(self, State::InputRequired | State::AuthRequired)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        writer.serialize_str(&format!("TASK_STATE_{}", self.name().to_uppercase().replace('-', "_")))
    }
}

impl<'d> Deserialize<'d> for State {
    fn deserialize<D: Deserializer<'d>>(given: D) -> Result<State, D::Error> {
        Ok(State::named(&String::deserialize(given)?).unwrap_or_default())
    }
}

impl Message {
    /// Without its files.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::written).collect::<Vec<_>>().join("\n")
    }
}

impl Task {
    /// Keeps the `length` latest messages of its history, or all for `None`.
    pub fn with_history(mut self, length: Option<usize>) -> Task {
        let dropped = length.map_or(0, |length| self.history.len().saturating_sub(length));
        self.history.drain(..dropped);
        self
    }
}
