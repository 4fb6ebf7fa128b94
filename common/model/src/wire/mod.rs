//! The providers' formats. Replies are read as loose JSON, since "compatible" servers differ in every detail, and
//! fields that are unknown here must go back as they came.

mod anthropic;
mod bedrock;
mod gemini;
mod ollama;
mod openai;
mod schema;

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use url::Url;

pub use self::anthropic::Anthropic;
pub use self::bedrock::Bedrock;
pub use self::gemini::Gemini;
pub use self::ollama::Ollama;
pub use self::openai::OpenAi;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::{Definition, Request, Step, ToolCall, ToolResult};

pub trait Wire: Sync {
    /// Turns the provider's address into that of the call.
    fn locate(&self, definition: &Definition, url: &mut Url);

    fn authorised(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(post, RequestBuilder::bearer_auth)
    }

    fn body(&self, definition: &Definition, request: &Request) -> Value;

    /// Takes a part of a stream, or a whole reply.
    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure>;

    /// Whether the draft's parts hold more than its text and calls say.
    fn keeps(&self, draft: &Draft) -> bool;
}

pub(crate) fn push_segments<'a>(url: &mut Url, segments: impl IntoIterator<Item = &'a str>) {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The member `key`, of what becomes an object if it is none.
fn member<'v>(value: &'v mut Value, key: &str) -> &'v mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    &mut value[key]
}

fn append(value: &mut Value, key: &str, piece: &str) {
    match member(value, key) {
        Value::String(known) => *known += piece,
        other => *other = piece.into(),
    }
}

/// Maps are merged, and null removes.
fn overlay(body: &mut Value, over: impl IntoIterator<Item = (String, Value)>) {
    for (key, value) in over {
        match value {
            Value::Null => drop(body.as_object_mut().map(|body| body.shift_remove(&key))),
            Value::Object(inner) if body[&key].is_object() => overlay(&mut body[&key], inner),
            value => *member(body, &key) = value,
        }
    }
}

/// The limit on a reply, under whichever name it was given, and the other `params`.
fn limit_and_params(definition: &Definition, request: &Request) -> (Option<Value>, Map<String, Value>) {
    let mut params = definition.params.clone();
    let names = ["max_tokens", "max_completion_tokens", "maxTokens", "maxOutputTokens", "num_predict"];
    let given = names.map(|name| params.shift_remove(name)).into_iter().flatten().next();
    (request.max_tokens.map(Value::from).or(given), params)
}

fn own_parts<'s>(definition: &Definition, step: &'s Step) -> Option<&'s [Value]> {
    step.opaque.as_ref().filter(|opaque| opaque.model == definition.name()).map(|opaque| &opaque.parts[..])
}

/// Providers refuse a history with a name or an id that they would not have made.
fn portable(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    if name.is_empty() { "_".to_owned() } else { name.chars().take(64).map(safe).collect() }
}

/// Several refuse an empty text.
fn filled(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

fn result_text(result: &ToolResult) -> &str {
    filled(&result.text)
}

/// The blocks of a step, for formats in which the order of thoughts, texts and calls is signed.
fn blocks(
    kept: Option<&[Value]>,
    step: &Step,
    text_block: fn(&str) -> Value,
    is_call: fn(&Value) -> bool,
    call_block: fn(&ToolCall) -> Value,
) -> Vec<Value> {
    let mut calls = step.calls.iter().map(|(call, _)| call_block(call));
    let said =
        (!step.text.trim().is_empty() || step.calls.is_empty()).then(|| text_block(filled(&step.text)));
    let Some(kept) = kept else { return said.into_iter().chain(calls).collect() };
    let is_blank = |block: &&Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
    let replayed = |block: &Value| if is_call(block) { calls.next() } else { Some(block.clone()) };
    kept.iter().filter(|block| !is_blank(block)).filter_map(replayed).collect()
}

/// Messages whose roles take turns.
#[derive(Default)]
struct Alternating(Vec<(&'static str, Vec<Value>)>);

impl Alternating {
    fn push(&mut self, role: &'static str, blocks: impl IntoIterator<Item = Value>) {
        let blocks: Vec<_> = blocks.into_iter().collect();
        match self.0.last_mut() {
            Some((last, known)) if *last == role => known.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => self.0.push((role, blocks)),
        }
    }

    /// The blocks of the last two messages of the user's: where this request's cache ends, and the one before's.
    fn cache_ends(&mut self) -> impl Iterator<Item = &mut Vec<Value>> {
        self.0.iter_mut().rev().filter(|(role, _)| *role == "user").take(2).map(|(_, blocks)| blocks)
    }

    fn under(self, key: &str) -> Value {
        let message = |(role, blocks): (&str, Vec<Value>)| -> Value {
            [("role", Value::from(role)), (key, blocks.into())].into_iter().collect()
        };
        self.0.into_iter().map(message).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_shape_of_a_reply_panics() {
        let keys = "choices delta message tool_calls content function index type content_block candidates parts \
            functionCall output contentBlockStart contentBlockDelta start toolUse reasoningContent reasoning_details \
            usage thinking signature text input extra_content";
        let keys: Vec<_> = keys.split_whitespace().collect();
        let kinds = [
            "content_block_start",
            "content_block_delta",
            "message",
            "tool_use",
            "thinking",
            "thinking_delta",
        ];
        fn value(next: &mut impl FnMut() -> usize, keys: &[&str], kinds: &[&str], depth: u32) -> Value {
            match next() % if depth == 0 { 3 } else { 8 } {
                0 => kinds[next() % kinds.len()].into(),
                1 => [json!(0), json!(u64::MAX), json!(-1)][next() % 3].clone(),
                2 => Value::Null,
                3 | 4 => (0..2).map(|_| value(next, keys, kinds, depth - 1)).collect(),
                _ => {
                    (0..7).map(|_| (keys[next() % keys.len()], value(next, keys, kinds, depth - 1))).collect()
                }
            }
        }
        let mut state = 1_u64;
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize
        };
        let mut said = 0;
        for facts in &crate::provider::ALL {
            let mut draft = Draft::default();
            for _ in 0..1500 {
                let _ = facts.wire.absorb(&mut draft, value(&mut next, &keys, &kinds, 4));
            }
            said += draft.parts.len() + draft.calls.len();
        }
        assert!(said > 0);
    }
}
