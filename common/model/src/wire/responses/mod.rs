//! OpenAI's Responses. Nothing is stored at the provider, so reasoning comes encrypted and goes back with each request.

mod params;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use url::Url;

pub use self::params::chat_only;
use super::openai::{data_url, system_role};
use super::{
    Outgoing, Wire, count, filled, items, limit_and_params, overlay, portable, push_segments, result_text,
    schema, text,
};
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::{Finish, Image, Step, ToolCall, ToolResult, Turn};

pub struct Responses;

/// A lower limit is refused.
const MIN_REPLY_TOKENS: u64 = 16;

impl Wire for Responses {
    fn locate(&self, outgoing: &Outgoing, url: &mut Url) {
        if let Some(root) = outgoing.definition.azure_root() {
            *url = root.clone();
            push_segments(url, ["openai", "v1"]);
        }
        push_segments(url, ["responses"]);
    }

    fn body(&self, outgoing: &Outgoing) -> Value {
        let Outgoing { definition, request, .. } = outgoing;
        let (limit, params) = limit_and_params(definition, request);
        let limit =
            limit.map(|limit| limit.as_u64().map_or(limit, |limit| limit.max(MIN_REPLY_TOKENS).into()));
        let tools = request.tools.iter().map(|tool| {
            // Strict is the default here, and would make every argument required.
            json!({
                "type": "function",
                "name": outgoing.names.outward(&tool.name),
                "description": tool.description,
                "parameters": schema::accepted(&tool.schema),
                "strict": false,
            })
        });
        let has_tools = !request.tools.is_empty();
        let mut body = json!({"model": outgoing.model, "stream": definition.streams, "store": false});
        let optional = [
            (
                "include",
                outgoing.dialect.has_encrypted_reasoning.then(|| json!(["reasoning.encrypted_content"])),
            ),
            ("temperature", definition.temperature.map(Value::from)),
            ("max_output_tokens", limit),
            ("tools", has_tools.then(|| tools.collect())),
            ("tool_choice", (has_tools && request.forbids_calls).then(|| "none".into())),
        ];
        overlay(&mut body, optional.map(|(key, value)| (key.to_owned(), value.into())));
        params::add_params(&mut body, params);

        let mut input = Vec::new();
        // JSON mode wants the word "JSON" in a message, and does not look in `instructions`.
        let is_json_mode = body["text"]["format"]["type"] == "json_object";
        match request.system {
            "" => {}
            system if definition.has_system && !is_json_mode => body["instructions"] = system.into(),
            system => input.push(message(system_role(definition), system.into())),
        }
        for turn in request.turns {
            match turn {
                Turn::User(said) => input.push(message("user", filled(said).into())),
                Turn::Shown(images) if images.is_empty() => {}
                Turn::Shown(images) => input.push(message("user", images.iter().map(image_part).collect())),
                Turn::Model(step) => {
                    input.extend(step_items(outgoing, step));
                    input.extend(step.calls.iter().map(result_item));
                }
            }
        }
        body["input"] = input.into();
        body
    }

    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure> {
        match text(&event["type"]) {
            "response.output_item.added" if event["item"]["type"] == "message" && !draft.text.is_empty() => {
                draft.text += "\n\n";
            }
            "response.output_text.delta" => draft.text += text(&event["delta"]),
            // The encrypted reasoning of an item that was only added may be incomplete.
            "response.output_item.done" => absorb_item(draft, &event["item"])?,
            "response.completed" | "response.incomplete" | "response.failed" => {
                absorb_response(draft, &event["response"])?;
            }
            "error" => return Err(failure(&event)),
            "" if event["output"].is_array() => absorb_response(draft, &event)?,
            _ => {}
        }
        Ok(())
    }

    fn failure(&self, event: &Value) -> Failure {
        if event["error"]["type"] == "invalid_request_error" {
            Failure::in_stream(event)
        } else {
            failure(&event["error"])
        }
    }

    fn keeps(&self, draft: &Draft) -> bool {
        draft.parts.iter().any(|(_, item)| is_encrypted(item) || item["phase"].is_string())
    }
}

fn message(role: &str, content: Value) -> Value {
    let mut message = json!({"type": "message", "role": role});
    message["content"] = content;
    message
}

fn image_part(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
}

fn result_item((call, result): &(ToolCall, ToolResult)) -> Value {
    let mut item = json!({"type": "function_call_output", "call_id": portable(&call.id)});
    item["output"] = if result.images.is_empty() {
        result_text(result).into()
    } else {
        let said = json!({"type": "input_text", "text": result_text(result)});
        [said].into_iter().chain(result.images.iter().map(image_part)).collect()
    };
    item
}

fn is_encrypted(item: &Value) -> bool {
    !text(&item["encrypted_content"]).is_empty()
}

fn message_text(item: &Value) -> String {
    items(&item["content"]).iter().map(|part| text(&part["text"])).collect()
}

/// An item with an id is refused without the reasoning that led to it, and reasoning without the item that follows
/// it. So the items go back whole with their ids, or else without reasoning and without ids.
fn step_items(outgoing: &Outgoing, step: &Step) -> Vec<Value> {
    let is_call = |item: &Value| item["type"] == "function_call";
    let is_reasoning = |item: &Value| item["type"] == "reasoning";
    let mut calls = step.calls.iter().map(|(call, _)| {
        json!({
            "type": "function_call",
            "call_id": portable(&call.id),
            "name": outgoing.names.outward(&call.name),
            "arguments": json!(call.arguments).to_string(),
        })
    });
    // What Chat Completions has kept of the same model's steps has no `type`.
    let kept = outgoing.kept_parts(step, is_call).unwrap_or_default();
    let kept = &kept
        [..kept.iter().rposition(|item| is_call(item) || item["type"] == "message").map_or(0, |at| at + 1)];
    if kept.is_empty() {
        let has_text = !step.text.trim().is_empty() || step.calls.is_empty();
        let said = has_text.then(|| message("assistant", filled(&step.text).into()));
        return said.into_iter().chain(calls).collect();
    }
    let is_whole =
        kept.iter().any(is_reasoning) && kept.iter().filter(|item| is_reasoning(item)).all(is_encrypted);
    let mut replayed = Vec::new();
    for item in kept {
        let (mut again, carried) = match text(&item["type"]) {
            "function_call" => (calls.next().unwrap_or_default(), is_whole.then_some("id")),
            _ if is_whole => (item.clone(), None),
            "message" => (message("assistant", filled(&message_text(item)).into()), Some("phase")),
            _ => continue,
        };
        overlay(&mut again, carried.map(|key| (key.to_owned(), item[key].clone())));
        if let Some(members) = again.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        replayed.push(again);
    }
    replayed
}

fn absorb_item(draft: &mut Draft, item: &Value) -> Result<(), Failure> {
    match text(&item["type"]) {
        "function_call" => draft.calls.push(DraftCall {
            index: None,
            id: text(&item["call_id"]).to_owned(),
            name: text(&item["name"]).to_owned(),
            arguments: common::json::plain(&item["arguments"]),
        }),
        "reasoning" => {
            let thoughts = items(&item["summary"]).iter().chain(items(&item["content"]));
            draft.thinking.extend(thoughts.map(|part| text(&part["text"])));
        }
        "message" if items(&item["content"]).iter().any(|part| part["type"] == "refusal") => {
            return Err(Draft::refused("a refusal"));
        }
        _ => {}
    }
    draft.parts.push((0, item.clone()));
    Ok(())
}

/// A whole response, or the one that ends a stream and repeats its items.
fn absorb_response(draft: &mut Draft, response: &Value) -> Result<(), Failure> {
    let finish = match (text(&response["status"]), text(&response["incomplete_details"]["reason"])) {
        ("completed" | "", _) => Finish::Done,
        ("incomplete", "content_filter") => return Err(Draft::refused("a content filter")),
        ("incomplete", _) => Finish::Length,
        _ if response["error"].is_object() => return Err(failure(&response["error"])),
        (status, _) => return Err(Failure::passing(format!("left its reply {status}"))),
    };
    for item in items(&response["output"]).iter().skip(draft.parts.len()) {
        absorb_item(draft, item)?;
    }
    // Commentary tells what the model is about to do, and is no part of an answer that follows it.
    let messages = || draft.parts.iter().map(|(_, item)| item).filter(|item| item["type"] == "message");
    let has_answer = messages().any(|item| item["phase"] == "final_answer");
    let said: Vec<_> =
        messages().filter(|item| !has_answer || item["phase"] != "commentary").map(message_text).collect();
    if !said.is_empty() {
        draft.text = said.join("\n\n");
    }
    let usage = &response["usage"];
    draft.usage.input_tokens = count(&usage["input_tokens"]);
    draft.usage.cached_tokens = count(&usage["input_tokens_details"]["cached_tokens"]);
    draft.usage.output_tokens = count(&usage["output_tokens"]);
    draft.finish = Some(finish);
    Ok(())
}

/// An error that came under the status 200, with the status that its code stands for.
fn failure(error: &Value) -> Failure {
    let code = text(&error["code"]);
    let is_lasting =
        ["invalid", "image", "policy", "mismatch", "context"].iter().any(|part| code.contains(part));
    let status = match code {
        "rate_limit_exceeded" => 429,
        _ if is_lasting => 400,
        _ => 500,
    };
    Failure::of_status(status, &HeaderMap::new(), &error.to_string())
}
