//! OpenAI's Responses API, which Azure serves too.
//!
//! Every reply starts with a reasoning item `rs_N`, and the item that it led to is `fc_N` or `msg_N`.

use serde_json::{Value, json};

use super::chat_completions::{error, invalid};
use super::mock::{Answer, Reply, Request, digest, halves, items, joined_text, number, text};
use super::script::{Move, Prompt, Role, Script};

pub fn answer(request: &Request, script: &mut Script) -> Answer {
    let prompt = read(request)?;
    match script.play(prompt) {
        Ok(chosen) => Ok(stream(request, chosen, script.step())),
        Err(_) => Err(overflow(request)),
    }
}

fn read(request: &Request) -> Result<Prompt, Reply> {
    let body = &request.body;
    for parameter in
        ["messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "response_format"]
    {
        if body.get(parameter).is_some() {
            let message = format!("Unsupported parameter: '{parameter}'.");
            return Err(error(400, Some("unsupported_parameter"), &message));
        }
    }
    let input = items(&body["input"]);
    check_calls(input)?;
    let mut prompt = Prompt {
        system: text(&body["instructions"]).to_owned(),
        tools: items(&body["tools"]).iter().map(|tool| text(&tool["name"]).to_owned()).collect(),
        thoughts: check_reasoning(input, body["store"] != false)?,
        tokens: request.tokens(),
        max_output: number(&body["max_output_tokens"]),
        ..Prompt::default()
    };
    for item in input {
        let (role, content) = match text(&item["role"]) {
            "system" | "developer" => {
                prompt.system += &joined_text(&item["content"]);
                continue;
            }
            "user" => (Role::User, &item["content"]),
            "assistant" => (Role::Assistant, &item["content"]),
            _ if item["type"] == "function_call_output" => (Role::Tool, &item["output"]),
            _ => continue,
        };
        for kind in items(content).iter().map(|part| text(&part["type"])) {
            match (role, kind) {
                (Role::Assistant, "output_text" | "refusal") | (Role::User | Role::Tool, "input_text") => {}
                (Role::User | Role::Tool, "input_image") => prompt.images.push(role),
                _ => return Err(error(400, Some("invalid_value"), &format!("Invalid value: '{kind}'."))),
            }
        }
        prompt.add(role, &joined_text(content));
    }
    Ok(prompt)
}

fn check_calls(input: &[Value]) -> Result<(), Reply> {
    let ids = |kind: &str| -> Vec<&str> {
        input.iter().filter(|item| item["type"] == kind).map(|item| text(&item["call_id"])).collect()
    };
    let calls = ids("function_call");
    let outputs = ids("function_call_output");
    if let Some(id) = calls.iter().find(|id| !outputs.contains(id)) {
        return Err(invalid(format!("No tool output found for function call {id}.")));
    }
    match outputs.iter().find(|id| !calls.contains(id)) {
        Some(id) => Err(invalid(format!("No tool call found for function call output with call_id {id}."))),
        None => Ok(()),
    }
}

/// Gives the number of reasoning items.
fn check_reasoning(input: &[Value], is_stored: bool) -> Result<usize, Reply> {
    let mut seen = Vec::new();
    for (at, item) in input.iter().enumerate() {
        let id = text(&item["id"]);
        if item["type"] == "reasoning" {
            check_reasoning_item(item, input.get(at + 1), is_stored)?;
            if seen.contains(&id) {
                return Err(invalid(format!("Duplicate item found with id {id}.")));
            }
            seen.push(id);
        } else if let Some((_, step)) = id.split_once('_')
            && seen.last() != Some(&format!("rs_{step}").as_str())
        {
            let kind = text(&item["type"]);
            return Err(invalid(format!(
                "Item '{id}' of type '{kind}' was provided without its required 'reasoning' item: 'rs_{step}'."
            )));
        }
    }
    Ok(seen.len())
}

fn check_reasoning_item(item: &Value, next: Option<&Value>, is_stored: bool) -> Result<(), Reply> {
    let id = text(&item["id"]);
    if !item["summary"].is_array() {
        let message = "Missing required parameter: 'input[].summary'.";
        return Err(error(400, Some("missing_required_parameter"), message));
    }
    if !next.is_some_and(|next| next["type"] == "function_call" || next["role"] == "assistant") {
        return Err(invalid(format!(
            "Item '{id}' of type 'reasoning' was provided without its required following item."
        )));
    }
    match item["encrypted_content"].as_str() {
        Some(content) if content != digest(id) => {
            let message = format!("The encrypted content for item {id} could not be verified.");
            Err(error(400, Some("invalid_encrypted_content"), &message))
        }
        None if !is_stored => {
            let message = format!(
                "Item with id '{id}' not found. Items are not persisted when `store` is set to false."
            );
            Err(error(404, None, &message))
        }
        _ => Ok(()),
    }
}

fn response(request: &Request, status: &str, output: &[Value]) -> Value {
    json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": request.body["model"], "status": status,
        "output": output, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "error": null, "incomplete_details": null, "usage": null,
    })
}

/// The stream has begun by the time that the input is counted, so the status is 200.
fn overflow(request: &Request) -> Reply {
    let code = "context_length_exceeded";
    let message =
        "Your input exceeds the context window of this model. Please adjust your input and try again.";
    let mut failed = response(request, "failed", &[]);
    failed["error"] = json!({"code": code, "message": message});
    let error = json!({"type": "invalid_request_error", "code": code, "message": message, "param": "input"});
    numbered(vec![
        json!({"type": "response.created", "response": response(request, "in_progress", &[])}),
        json!({"type": "error", "error": error}),
        json!({"type": "response.failed", "response": failed}),
    ])
}

/// An output item as it is announced and as it ends, with the events between.
struct Output {
    added: Value,
    pieces: Vec<Value>,
    done: Value,
}

fn reasoning(step: usize) -> Output {
    let id = format!("rs_{step}");
    let item =
        |content: &str| json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": content});
    // The library warns that the content is incomplete when the item is announced.
    Output { added: item(&digest(&id)[..8]), pieces: Vec::new(), done: item(&digest(&id)) }
}

fn message(step: usize, said: &str, status: &str) -> Output {
    let item = |status: &str, content: Value| json!({"type": "message", "id": format!("msg_{step}"), "role": "assistant", "status": status, "content": content});
    let part = |said: &str| json!({"type": "output_text", "text": said, "annotations": [], "logprobs": []});
    let mut pieces = vec![json!({"type": "response.content_part.added", "part": part("")})];
    pieces.extend(
        halves(said).map(|half| json!({"type": "response.output_text.delta", "delta": half, "logprobs": []})),
    );
    pieces.push(json!({"type": "response.output_text.done", "text": said, "logprobs": []}));
    pieces.push(json!({"type": "response.content_part.done", "part": part(said)}));
    for piece in &mut pieces {
        piece["content_index"] = 0.into();
    }
    Output { added: item("in_progress", json!([])), pieces, done: item(status, json!([part(said)])) }
}

fn call(step: usize, name: &str, arguments: &str) -> Output {
    let item = |status: &str, arguments: &str| {
        json!({
            "type": "function_call", "id": format!("fc_{step}"), "call_id": format!("call_{step}"),
            "status": status, "name": name, "arguments": arguments,
        })
    };
    let delta = |half| json!({"type": "response.function_call_arguments.delta", "delta": half});
    let mut pieces = halves(arguments).map(delta).to_vec();
    pieces.push(json!({"type": "response.function_call_arguments.done", "arguments": arguments}));
    Output { added: item("in_progress", ""), pieces, done: item("completed", arguments) }
}

fn stream(request: &Request, chosen: Move, step: usize) -> Reply {
    let status = if matches!(chosen, Move::CutOff(_)) { "incomplete" } else { "completed" };
    let mut outputs = vec![reasoning(step)];
    match chosen {
        Move::Say(said) | Move::CutOff(said) if !said.is_empty() => {
            outputs.push(message(step, &said, status))
        }
        Move::Call { name, arguments } => outputs.push(call(step, &name, &arguments.to_string())),
        _ => {}
    }
    let mut events =
        vec![json!({"type": "response.created", "response": response(request, "in_progress", &[])})];
    let mut finished = Vec::new();
    for (index, Output { added, pieces, done }) in outputs.into_iter().enumerate() {
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
        for mut piece in pieces {
            piece["output_index"] = index.into();
            piece["item_id"] = done["id"].clone();
            events.push(piece);
        }
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": done}));
        finished.push(done);
    }
    let mut whole = response(request, status, &finished);
    whole["usage"] = json!({
        "input_tokens": request.tokens(), "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 5}, "total_tokens": request.tokens() + 9,
    });
    if status == "incomplete" {
        whole["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    events.push(json!({"type": format!("response.{status}"), "response": whole}));
    numbered(events)
}

fn numbered(mut events: Vec<Value>) -> Reply {
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    Reply::events(events)
}
