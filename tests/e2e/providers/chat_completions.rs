//! OpenAI's Chat Completions format, which many providers speak.

use serde_json::{Value, json};

use super::mock::{Reply, Request, halves, items, joined_text, number, text};
use super::script::{Move, Prompt, Role};

/// Fails with OpenAI's message if a call and its result are apart, or an image is not the user's.
pub fn read(request: &Request) -> Result<Prompt, String> {
    let body = &request.body;
    let mut prompt = Prompt {
        tools: items(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"]).to_owned()).collect(),
        tokens: request.tokens(),
        max_output: number(&body["max_completion_tokens"]).or(number(&body["max_tokens"])),
        ..Prompt::default()
    };
    let mut unanswered = Vec::new();
    for message in items(&body["messages"]) {
        let content = joined_text(&message["content"]);
        if message["role"] != "tool" && !unanswered.is_empty() {
            break;
        }
        match text(&message["role"]) {
            "system" | "developer" => prompt.system += &content,
            "user" => prompt.add(Role::User, &content),
            "assistant" => {
                prompt.add(Role::Assistant, &content);
                unanswered.extend(items(&message["tool_calls"]).iter().map(|call| &call["id"]));
            }
            _ if unanswered.contains(&&message["tool_call_id"]) => {
                prompt.add(Role::Tool, &content);
                unanswered.retain(|id| **id != message["tool_call_id"]);
            }
            _ => {
                return Err(
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding \
                            message with 'tool_calls'."
                        .to_owned(),
                );
            }
        }
        for _ in items(&message["content"]).iter().filter(|part| part["type"] == "image_url") {
            if message["role"] != "user" {
                return Err("Image URLs are only allowed for messages with role 'user'.".to_owned());
            }
            prompt.images.push(Role::User);
        }
    }
    if !unanswered.is_empty() {
        return Err(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to \
                    each 'tool_call_id'."
                .to_owned(),
        );
    }
    Ok(prompt)
}

/// The messages of a request in which the model called a tool.
pub fn calling_messages(request: &Request) -> impl Iterator<Item = &Value> {
    items(&request.body["messages"]).iter().filter(|message| !items(&message["tool_calls"]).is_empty())
}

/// `reasoning` is the members that a dialect adds to the first delta.
pub fn stream(request: &Request, chosen: Move, step: usize, mut reasoning: Value) -> Reply {
    reasoning["role"] = "assistant".into();
    let mut deltas = vec![reasoning];
    let finish = match &chosen {
        Move::Call { .. } => "tool_calls",
        Move::CutOff(_) => "length",
        _ => "stop",
    };
    match chosen {
        Move::Say(said) | Move::CutOff(said) => {
            deltas.extend(halves(&said).map(|half| json!({"content": half})))
        }
        Move::Call { name, arguments } => {
            // Mistral's ids are nine letters or digits.
            let id = format!("call{step:05}");
            let function = json!({"name": name, "arguments": ""});
            deltas.push(
                json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
            );
            for half in halves(&arguments.to_string()) {
                deltas.push(json!({"tool_calls": [{"index": 0, "function": {"arguments": half}}]}));
            }
        }
        Move::Silence | Move::MalformedCall => {}
    }
    let chunk = |choices: Value| {
        json!({
            "id": format!("chatcmpl-{step}"), "object": "chat.completion.chunk", "created": 1,
            "model": request.body["model"], "choices": choices,
        })
    };
    let mut chunks: Vec<_> = deltas
        .iter()
        .map(|delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}])))
        .collect();
    chunks.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish}])));
    if request.body["stream_options"]["include_usage"] == true {
        let tokens = request.tokens();
        let mut last = chunk(json!([]));
        last["usage"] = json!({"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9});
        chunks.push(last);
    }
    Reply::events(chunks).between("", "data: [DONE]\n\n")
}

pub fn listing(models: &[&str]) -> Reply {
    let entry = |id| json!({"id": id, "object": "model", "created": 1, "owned_by": "system"});
    Reply::json(200, json!({"object": "list", "data": Value::from_iter(models.iter().map(entry))}))
}

pub fn error(status: u16, code: Option<&str>, message: &str) -> Reply {
    let error = json!({"message": message, "type": "invalid_request_error", "param": null, "code": code});
    Reply::json(status, json!({"error": error}))
}

pub fn invalid(message: impl AsRef<str>) -> Reply {
    error(400, None, message.as_ref())
}
