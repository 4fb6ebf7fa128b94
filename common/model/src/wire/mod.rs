//! The providers' formats. Replies are read as loose JSON, since "compatible" servers differ in every detail, and
//! fields that are unknown here must go back as they came.

mod anthropic;
mod bedrock;
mod gemini;
mod names;
mod ollama;
mod openai;
mod responses;
mod schema;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use url::Url;

pub use self::anthropic::Anthropic;
pub use self::bedrock::Bedrock;
pub use self::gemini::Gemini;
use self::names::ToolNames;
pub use self::ollama::{Ollama, ollama_call};
pub use self::openai::OpenAi;
pub use self::responses::{Responses, chat_only};
use crate::dialect::Dialect;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::{Definition, Request, Step, ToolCall, ToolResult, Turn};

/// Stands for the model between tool results and the user, where a format needs their turns kept apart.
const AFTER_RESULTS: &str = "I have the results.";
/// Stands for the user where the model would have two turns in a row, the first or the last.
const GO_ON: &str = "Go on.";

/// All that a wire makes a request from.
pub struct Outgoing<'a> {
    pub definition: &'a Definition,
    pub request: Request<'a>,
    /// The model as the provider names it.
    pub model: &'a str,
    pub dialect: Dialect,
    pub names: ToolNames,
    /// Ollama's `num_ctx`.
    pub context_size: Option<u64>,
}

impl<'a> Outgoing<'a> {
    pub fn new(definition: &'a Definition, request: Request<'a>, model: &'a str, dialect: Dialect) -> Self {
        let names = ToolNames::new(definition, request.tools);
        Outgoing { definition, request, model, dialect, names, context_size: None }
    }

    /// What this model sent with a step, beyond its text and calls.
    fn opaque_parts<'s>(&self, step: &'s Step) -> Option<&'s [Value]> {
        let opaque = step.opaque.as_ref().filter(|opaque| opaque.model == self.definition.name())?;
        Some(&opaque.parts)
    }

    /// The parts of a step in a format whose parts include the calls. They are void once the step has other calls,
    /// as when its calls have been rewritten as text.
    fn kept_parts<'s>(&self, step: &'s Step, is_call: impl Fn(&Value) -> bool) -> Option<&'s [Value]> {
        let parts = self.opaque_parts(step).filter(|parts| !parts.is_empty())?;
        (parts.iter().filter(|part| is_call(part)).count() == step.calls.len()).then_some(parts)
    }

    /// Whether to mark the ends of the prompt for the provider's cache.
    fn marks_cache(&self, by_default: bool) -> bool {
        self.definition.caches.unwrap_or(by_default && self.dialect.takes_cache_marks)
    }
}

/// `turns`, with each step's calls and results told in a message of the user's.
pub fn calls_as_text(turns: &[Turn]) -> Vec<Turn> {
    let mut retold = Vec::new();
    for turn in turns {
        match turn {
            Turn::Model(step) if !step.calls.is_empty() => {
                if !step.text.trim().is_empty() {
                    retold.push(Turn::Model(Step { text: step.text.clone(), ..Step::default() }));
                }
                for (call, result) in &step.calls {
                    let arguments = Value::from(call.arguments.clone());
                    retold.push(Turn::User(format!(
                        "You called {} with {arguments}, and got:\n{}",
                        call.name, result.text
                    )));
                    if !result.images.is_empty() {
                        retold.push(Turn::Shown(result.images.clone()));
                    }
                }
            }
            other => retold.push(other.clone()),
        }
    }
    retold
}

/// `turns`, so that the user has the first word, and the next one after each step without calls.
pub fn in_turn(turns: &[Turn]) -> Cow<'_, [Turn]> {
    let is_users = |turn: &Turn| match turn {
        Turn::User(_) => true,
        Turn::Shown(images) => !images.is_empty(),
        Turn::Model(_) => false,
    };
    let mut gaps = Vec::new();
    let mut is_user_due = true;
    for (at, turn) in turns.iter().enumerate() {
        if let Turn::Model(step) = turn {
            if is_user_due {
                gaps.push(at);
            }
            is_user_due = step.calls.is_empty();
        } else if is_users(turn) {
            is_user_due = false;
        }
    }
    if is_user_due {
        gaps.push(turns.len());
    }
    let mut turns = Cow::Borrowed(turns);
    for at in gaps.into_iter().rev() {
        turns.to_mut().insert(at, Turn::User(GO_ON.to_owned()));
    }
    turns
}

pub trait Wire: Sync {
    /// Turns the provider's address into that of the call.
    fn locate(&self, outgoing: &Outgoing, url: &mut Url);

    fn authorised(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(post, RequestBuilder::bearer_auth)
    }

    fn body(&self, outgoing: &Outgoing) -> Value;

    /// Takes a part of a stream, or a whole reply.
    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure>;

    /// An event with an `error`, in place of a reply's next part.
    fn failure(&self, event: &Value) -> Failure {
        Failure::in_stream(event)
    }

    /// Whether the draft's parts hold more than its text and calls say.
    fn keeps(&self, draft: &Draft) -> bool;
}

pub(crate) fn push_segments<'a>(url: &mut Url, segments: impl IntoIterator<Item = &'a str>) {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

pub(crate) fn items(value: &Value) -> &[Value] {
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
pub(crate) fn limit_and_params(
    definition: &Definition,
    request: &Request,
) -> (Option<Value>, Map<String, Value>) {
    let mut params = definition.params.clone();
    let names = [
        "max_tokens",
        "max_completion_tokens",
        "maxTokens",
        "max_output_tokens",
        "maxOutputTokens",
        "num_predict",
    ];
    let given = names.map(|name| params.shift_remove(name)).into_iter().flatten().next();
    (request.max_tokens.map(Value::from).or(given), params)
}

/// Providers refuse a history with an id that they would not have made.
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
    call_block: impl Fn(&ToolCall) -> Value,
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
