//! A conversation, in no provider's terms. A durable run's journal stores these types, so their names are a format.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    User(String),
    /// Images from the user, which go with the text before them.
    Shown(Vec<Image>),
    Model(Step),
}

/// What a model said. Each call holds its result, so no history can have one without the other.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub text: String,
    pub calls: Vec<(ToolCall, ToolResult)>,
    pub opaque: Option<Opaque>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Map<String, Value>,
    /// Why the arguments could not be read. Such a call must not run.
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub mime_type: String,
    /// In Base64.
    pub data: String,
}

/// Signed thoughts and the like, which go back unchanged, and only to the model that made them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    pub model: String,
    pub parts: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub turns: &'a [Turn],
    pub tools: &'a [ToolSpec],
    /// The tools stay listed, since the history may use them and the cache has them.
    pub forbids_calls: bool,
    pub max_tokens: Option<u32>,
    /// The caller is a loop that corrects the model itself, so it gets a reply that is empty or malformed. For any
    /// other caller, the client asks again with a correction.
    pub is_step: bool,
}

impl<'a> Request<'a> {
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &'a Step> + use<'a> {
        self.turns.iter().filter_map(|turn| if let Turn::Model(step) = turn { Some(step) } else { None })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<ToolCall>,
    pub opaque: Option<Opaque>,
    pub finish: Finish,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Finish {
    #[default]
    Done,
    /// It ran into the limit on tokens.
    Length,
    /// The model began a call, or an answer to a schema, that the provider could not read. The reply has no calls.
    MalformedCall,
}

impl Reply {
    /// Whether it has neither text nor calls. It may have thinking.
    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim().is_empty() && self.calls.is_empty()
    }
}

/// As the provider counts, or else estimated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The whole prompt, cached or not.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    /// With thinking.
    pub output_tokens: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}

/// Whether `value` is or holds a number that no integer of 64 bits does.
pub(crate) fn is_huge(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|number| number.abs() >= i64::MAX as f64)
        }
        Value::Array(items) => items.iter().any(is_huge),
        Value::Object(members) => members.values().any(is_huge),
        _ => false,
    }
}

impl ToolCall {
    /// Nothing is repaired: a guess at cut-off arguments could do harm.
    pub fn parsed(id: String, name: String, arguments: &str) -> ToolCall {
        let value = match arguments.trim() {
            "" => Ok(Value::Null),
            text => common::json::parse_leniently(text),
        };
        let (arguments, fault) = match value {
            Ok(Value::Object(members))
                if members.values().any(is_huge) && common::json::parse_exactly(arguments).is_err() =>
            {
                (
                    Map::new(),
                    Some(
                        "an integer in them is past 64 bits and would be rounded, so give it as a string"
                            .to_owned(),
                    ),
                )
            }
            Ok(Value::Object(arguments)) => (arguments, None),
            Ok(Value::Null) => (Map::new(), None),
            // Some servers encode them twice.
            Ok(Value::String(inner)) => return ToolCall::parsed(id, name, &inner),
            Ok(_) => (Map::new(), Some("they are no JSON object".to_owned())),
            Err(error) => (Map::new(), Some(format!("they are not valid JSON: {error}"))),
        };
        ToolCall { id, name, arguments, fault }
    }
}

#[cfg(test)]
mod tests {
    use super::ToolCall;

    #[test]
    fn a_call_with_an_integer_that_would_be_rounded_does_not_run() {
        let fault = |arguments| ToolCall::parsed(String::new(), String::new(), arguments).fault;
        assert!(fault(r#"{"ids": [1180591620717411303425]}"#).is_some());
        assert_eq!(fault(r#"{"id": 18446744073709551615, "mass": 2e30, "pi": 3.14}"#), None);
    }
}
