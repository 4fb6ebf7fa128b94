//! OpenRouter: Chat Completions in front of other providers, whose errors it wraps.

use serde_json::{Value, json};

use super::mock::{Answer, KEY, Mock, Provider, Reply, Request, digest, items, text};
use super::script::{Overflow, Script};
use super::{chat_completions, goals};
use crate::agent::assert_has;

const CLAUDE: &str = "anthropic/claude-sonnet-5.6";
const WITHOUT_TOOLS: &str = "google/gemma-3-4b-it";
/// A model whose upstream refuses every request.
const UNPAID: &str = "anthropic/claude-opus-5.6";
const MODELS: [&str; 4] = ["openrouter/auto", CLAUDE, WITHOUT_TOOLS, UNPAID];

struct OpenRouter;

fn error(code: u16, message: &str) -> Reply {
    Reply::json(code, json!({"error": {"message": message, "code": code}}))
}

/// The upstream's whole body is a string in `metadata.raw`, and the message says nothing.
fn upstream_error(reason: impl AsRef<str>) -> Reply {
    let raw =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": reason.as_ref()}});
    let metadata = json!({"raw": raw.to_string(), "provider_name": "Anthropic"});
    Reply::json(
        400,
        json!({"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}}),
    )
}

fn reasoning_details() -> Value {
    json!([{"type": "reasoning.text", "text": "Hm", "signature": digest("Hm"), "format": "anthropic-claude-v1", "index": 0}])
}

impl Provider for OpenRouter {
    fn variables(&self, _: &str) -> Vec<(&'static str, String)> {
        vec![
            ("OPENROUTER_API_KEY", KEY.into()),
            ("OPENROUTER_BASE_URL", "http://openrouter.ai/api/v1".into()),
        ]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        match request.path.as_str() {
            "/api/v1/models" => Ok(chat_completions::listing(&MODELS)),
            _ if !request.has_bearer_key() => Err(error(401, "No auth credentials found")),
            "/api/v1/chat/completions" => chat(request, script),
            _ => Err(error(404, "Not Found")),
        }
    }
}

fn chat(request: &Request, script: &mut Script) -> Answer {
    match text(&request.body["model"]) {
        WITHOUT_TOOLS if !items(&request.body["tools"]).is_empty() => {
            return Err(error(404, "No endpoints found that support tool use."));
        }
        UNPAID => return Err(upstream_error("Your credit balance is too low to access the Anthropic API.")),
        model if !MODELS.contains(&model) => {
            return Err(error(400, &format!("{model} is not a valid model ID")));
        }
        _ => {}
    }
    let mut prompt = chat_completions::read(request).map_err(upstream_error)?;
    prompt.thoughts = chat_completions::calling_messages(request)
        .filter(|message| message["reasoning_details"] == reasoning_details())
        .count();
    let chosen = script.play(prompt).map_err(|Overflow { tokens, window }| {
        upstream_error(format!("prompt is too long: {tokens} tokens > {window} maximum"))
    })?;
    let reasoning = json!({"reasoning": "Hm", "reasoning_details": reasoning_details()});
    Ok(chat_completions::stream(request, chosen, script.step(), reasoning)
        .between(": OPENROUTER PROCESSING\n\n", ""))
}

fn model(name: &str) -> String {
    format!("model=(type: openrouter, model: '{name}')")
}

#[test]
fn a_long_conversation_needs_only_the_key() {
    goals::long_conversation_with_overflow(OpenRouter, &[]);
}

#[test]
fn an_upstreams_reason_is_shown() {
    let mock = Mock::start(OpenRouter, Script::saying("Done"));
    assert_has(&mock.failure(&["goal=Say hello.", &model(UNPAID)]), &["credit balance is too low"]);
}

#[test]
fn reasoning_details_come_back() {
    goals::reasoning_comes_back(OpenRouter, &[&model(CLAUDE)]);
}

#[test]
fn claudes_history_is_marked_for_the_cache() {
    let body = goals::one_call(OpenRouter, &[&model(CLAUDE)]).last_request().body;
    let last_message = items(&body["messages"]).last().unwrap().to_string();
    assert!(body.get("cache_control").is_some() || last_message.contains("cache_control"), "{body}");
}

#[test]
fn a_model_without_tools_calls_them_in_the_json_protocol() {
    goals::one_call(OpenRouter, &[&model(WITHOUT_TOOLS)]);
}

#[test]
fn an_unknown_model_is_answered_with_those_on_offer() {
    goals::unknown_model(OpenRouter, &model("no-such-model"), &[CLAUDE]);
}
