//! The answer's format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::reply::json;

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Md,
    Markdown,
    Json,
    Yaml,
    Raw,
}

impl Format {
    pub fn instruction(self, is_raw: bool) -> &'static str {
        match self {
            Format::Md | Format::Markdown => "Write the answer in Markdown.",
            Format::Yaml if is_raw => "The answer must be one YAML document, with nothing around it.",
            Format::Json | Format::Yaml => "The answer must be one JSON value, with nothing around it.",
            Format::Raw => "Write the answer as plain text.",
        }
    }

    /// The answer as it is delivered, or what is wrong with it.
    pub fn shaped(self, answer: &str) -> Result<Value, &'static str> {
        const NO_JSON: &str = "The answer is not valid JSON.";
        match self {
            Format::Md | Format::Markdown => {
                let is_wrapped = ["```markdown", "```md"].iter().any(|fence| answer.starts_with(fence));
                Ok(if is_wrapped { json::unfenced(answer) } else { answer }.into())
            }
            Format::Raw => Ok(answer.into()),
            Format::Json => json::only(answer).ok_or(NO_JSON),
            Format::Yaml => {
                let yaml =
                    serde_saphyr::to_string(&json::only(answer).ok_or(NO_JSON)?).map_err(|_| NO_JSON)?;
                Ok(yaml.trim_end().into())
            }
        }
    }

    pub fn printed(self, answer: &Value, is_shaped: bool) -> String {
        match answer {
            Value::String(text) if self != Format::Json || !is_shaped => text.clone(),
            value => format!("{value:#}"),
        }
    }
}
