//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::claude::{self, Claude, MAX_CACHE_MARKS};
use super::goals;
use super::mock::{
    Answer, Exchange, KEY, Provider, Reply, Request, halves, is_plain_name, items, joined_text, number, text,
};
use super::script::{Move, Overflow, Prompt, Role, Script};

pub struct Anthropic;

fn error(status: u16, kind: &str, message: &str) -> Reply {
    Reply::json(
        status,
        json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"}),
    )
}

fn invalid(message: impl AsRef<str>) -> Reply {
    error(400, "invalid_request_error", message.as_ref())
}

impl Provider for Anthropic {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        vec![("ANTHROPIC_API_KEY", KEY.into()), ("ANTHROPIC_BASE_URL", loopback.into())]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if request.header("x-api-key") != KEY {
            return Err(error(401, "authentication_error", "invalid x-api-key"));
        }
        if request.header("anthropic-version").is_empty() {
            return Err(invalid("anthropic-version: header is required"));
        }
        match request.path.as_str() {
            "/v1/models" => Ok(listing()),
            "/v1/messages" => message(request, script),
            _ => Err(error(404, "not_found_error", "Not found")),
        }
    }
}

fn listing() -> Reply {
    let data = claude::MODELS.map(|id| {
        json!({"type": "model", "id": id, "display_name": id, "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"})
    });
    Reply::json(200, json!({"data": data, "has_more": false}))
}

fn message(request: &Request, script: &mut Script) -> Answer {
    let body = &request.body;
    let name = text(&body["model"]);
    let model =
        Claude::named(name).ok_or_else(|| error(404, "not_found_error", &format!("model: {name}")))?;
    check_limits(body, &model).map_err(invalid)?;
    check_messages(items(&body["messages"])).map_err(invalid)?;
    let prompt = read(request, &model).map_err(invalid)?;
    let chosen = script.play(prompt).map_err(|Overflow { tokens, window }| {
        invalid(format!("prompt is too long: {tokens} tokens > {window} maximum"))
    })?;
    let signature = model.thinks_unasked().then(|| model.signature(body, items(&body["messages"]).len()));
    Ok(stream(request, chosen, script.step(), signature))
}

fn check_limits(body: &Value, model: &Claude) -> Result<(), String> {
    let asked = number(&body["max_tokens"]).ok_or("max_tokens: Field required")?;
    let most = model.max_output();
    if asked > most {
        let name = text(&body["model"]);
        return Err(format!(
            "max_tokens: {asked} > {most}, which is the maximum allowed number of output tokens for {name}"
        ));
    }
    let marks = body.to_string().matches(r#""cache_control":"#).count();
    if marks > MAX_CACHE_MARKS {
        return Err(format!("A maximum of 4 blocks with cache_control may be provided. Found {marks}."));
    }
    match items(&body["tools"]).iter().position(|tool| !is_plain_name(text(&tool["name"]))) {
        Some(at) => Err(format!("tools.{at}.custom.name: String should match pattern")),
        None => Ok(()),
    }
}

fn blocks(message: &Value) -> Vec<Value> {
    match &message["content"] {
        Value::Array(blocks) => blocks.clone(),
        said => vec![json!({"type": "text", "text": said})],
    }
}

fn check_messages(messages: &[Value]) -> Result<(), String> {
    let mut unanswered = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        let blocks = blocks(message);
        if blocks.is_empty() {
            return Err(format!("messages.{at}: all messages must have non-empty content"));
        }
        if blocks.iter().any(|block| block["type"] == "text" && text(&block["text"]).trim().is_empty()) {
            return Err("messages: text content blocks must contain non-whitespace text".to_owned());
        }
        if blocks.last().is_some_and(|block| block["type"] == "thinking") {
            return Err(format!(
                "messages.{at}: The final block in an assistant message cannot be `thinking`."
            ));
        }
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result");
        if !results.map(|result| &result["tool_use_id"]).eq(&unanswered) {
            return Err(format!(
                "messages.{at}: `tool_use` ids were found without `tool_result` blocks immediately after"
            ));
        }
        unanswered = blocks
            .iter()
            .filter(|block| block["type"] == "tool_use")
            .map(|call| call["id"].clone())
            .collect();
    }
    if messages.last().is_none_or(|message| message["role"] != "user") {
        return Err(
            "This model does not support assistant message prefill. The conversation must end with a \
                    user message."
                .to_owned(),
        );
    }
    Ok(())
}

fn read(request: &Request, model: &Claude) -> Result<Prompt, String> {
    let body = &request.body;
    let drops_mismatches = claude::drops_mismatches(&body["thinking"], request.header("anthropic-beta"))?;
    let mut prompt = Prompt {
        system: joined_text(&body["system"]),
        tools: items(&body["tools"]).iter().map(|tool| text(&tool["name"]).to_owned()).collect(),
        tokens: request.tokens(),
        max_output: number(&body["max_tokens"]),
        ..Prompt::default()
    };
    for (at, message) in items(&body["messages"]).iter().enumerate() {
        let role = if message["role"] == "user" { Role::User } else { Role::Assistant };
        for block in blocks(message) {
            match text(&block["type"]) {
                "text" => prompt.add(role, text(&block["text"])),
                "image" => prompt.images.push(role),
                "tool_result" => {
                    prompt.add(Role::Tool, &joined_text(&block["content"]));
                    let images = items(&block["content"]).iter().filter(|part| part["type"] == "image");
                    prompt.images.extend(images.map(|_| Role::Tool));
                }
                "thinking" if block["signature"] == model.signature(body, at) => prompt.thoughts += 1,
                "thinking" if !drops_mismatches => return Err(claude::mismatch(at)),
                _ => {}
            }
        }
    }
    Ok(prompt)
}

fn stream(request: &Request, chosen: Move, step: usize, signature: Option<String>) -> Reply {
    let stop_reason = match chosen {
        Move::Call { .. } => "tool_use",
        Move::CutOff(_) => "max_tokens",
        _ => "end_turn",
    };
    let mut blocks = Vec::new();
    // Unless a summary of the thinking is asked for, its block has only the signature.
    if let Some(signature) = signature.filter(|_| !matches!(chosen, Move::Silence)) {
        let start = json!({"type": "thinking", "thinking": "", "signature": ""});
        blocks.push((start, vec![json!({"type": "signature_delta", "signature": signature})]));
    }
    match chosen {
        Move::Say(said) | Move::CutOff(said) if !said.is_empty() => {
            let deltas = halves(&said).map(|half| json!({"type": "text_delta", "text": half}));
            blocks.push((json!({"type": "text", "text": ""}), deltas.to_vec()));
        }
        Move::Call { name, arguments } => {
            let start = json!({"type": "tool_use", "id": format!("toolu_{step}"), "name": name, "input": {}});
            let delta = |half: &str| json!({"type": "input_json_delta", "partial_json": half});
            blocks.push((start, halves(&arguments.to_string()).map(delta).to_vec()));
        }
        _ => {}
    }
    let message = json!({
        "id": format!("msg_{step}"), "type": "message", "role": "assistant", "model": request.body["model"],
        "content": [], "stop_reason": null, "usage": {"input_tokens": request.tokens(), "output_tokens": 1},
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (start, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 9}}));
    events.push(json!({"type": "message_stop"}));
    Reply::events(events).between("event: ping\ndata: {\"type\": \"ping\"}\n\n", "")
}

pub const BINDS_THINKING: &str = "model=(type: anthropic, model: claude-fable-5-1)";

#[test]
fn a_long_conversation_needs_only_the_key() {
    assert!(goals::long_conversation(Anthropic, &[]).overflows() > 0);
}

#[test]
fn a_long_conversation_survives_signatures_that_are_bound_to_their_prefix() {
    let mock = goals::long_conversation(Anthropic, &[BINDS_THINKING]);
    assert!(mock.overflows() > 0);
    let is_mismatch = |exchange: &Exchange| {
        exchange
            .answer
            .as_ref()
            .is_err_and(|refusal| refusal.events[0].to_string().contains("Invalid `signature`"))
    };
    assert!(
        !mock.exchanges().windows(2).any(|pair| pair.iter().all(is_mismatch)),
        "one refusal must be enough"
    );
    assert!(mock.last_prompt().thoughts > 0, "thinking that fits was dropped too");
}

#[test]
fn thinking_comes_back_while_its_prefix_stands() {
    goals::reasoning_comes_back(Anthropic, &[BINDS_THINKING]);
}

#[test]
fn a_last_answer_is_given_with_bound_thinking() {
    goals::notes_after_results(Anthropic, &[BINDS_THINKING]);
}

#[test]
fn max_tokens_leaves_room_for_thinking_and_is_within_each_models_limit() {
    for model in claude::MODELS {
        goals::long_reasoning(Anthropic, &[&format!("model=(type: anthropic, model: {model})")]);
    }
}

#[test]
fn an_answer_past_max_tokens_is_continued() {
    goals::answer_in_two_pieces(Anthropic, &[BINDS_THINKING]);
}

#[test]
fn an_empty_turn_after_results_is_met_with_a_new_message() {
    goals::silence_after_a_result(Anthropic, &[]);
    goals::silence_after_a_result(Anthropic, &[BINDS_THINKING]);
}

#[test]
fn the_originals_key_for_caching_is_taken() {
    for (is_on, has_marks) in [("true", true), ("false", false)] {
        let mock = goals::one_call(Anthropic, &[&format!("model=(type: anthropic, promptCaching: {is_on})")]);
        assert_eq!(mock.last_request().body.to_string().contains("cache_control"), has_marks);
    }
}

#[test]
fn an_unknown_model_is_answered_with_those_on_offer() {
    goals::unknown_model(Anthropic, "model=(type: anthropic, model: no-such-model)", &["claude-sonnet-5-6"]);
}
