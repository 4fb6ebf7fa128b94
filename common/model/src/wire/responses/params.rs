//! `params` that were written for Chat Completions, in the terms of Responses.

use serde_json::{Map, Value, json};

use crate::wire::overlay;

/// Responses has nothing in their place, and refuses them.
const CHAT_ONLY: [&str; 13] = [
    "audio",
    "frequency_penalty",
    "function_call",
    "functions",
    "logit_bias",
    "logprobs",
    "modalities",
    "n",
    "prediction",
    "presence_penalty",
    "seed",
    "stop",
    "web_search_options",
];

/// The keys of `params` that only Chat Completions takes.
pub fn chat_only(params: &Map<String, Value>) -> Vec<&'static str> {
    CHAT_ONLY.into_iter().filter(|key| params.get(*key).is_some_and(|value| !value.is_null())).collect()
}

pub fn add_params(body: &mut Value, params: Map<String, Value>) {
    for (key, mut value) in params {
        let (key, value) = match key.as_str() {
            key if CHAT_ONLY.contains(&key) => continue,
            "reasoning_effort" | "verbosity" | "response_format" if value.is_null() => continue,
            "reasoning_effort" => ("reasoning", json!({"effort": value})),
            "verbosity" => ("text", json!({"verbosity": value})),
            "response_format" => ("text", json!({"format": flattened(value, "json_schema")})),
            "tool_choice" => ("tool_choice", flattened(value, "function")),
            // Responses always reports usage.
            "stream_options" => {
                overlay(&mut value, [("include_usage".to_owned(), Value::Null)]);
                ("stream_options", if value == json!({}) { Value::Null } else { value })
            }
            key => (key, value),
        };
        overlay(body, [(key.to_owned(), value)]);
    }
}

/// `value` with the members of its member `key` in that one's place.
fn flattened(mut value: Value, key: &str) -> Value {
    if let Some(members) = value.as_object_mut()
        && let Some(Value::Object(inner)) = members.shift_remove(key)
    {
        members.extend(inner);
    }
    value
}
