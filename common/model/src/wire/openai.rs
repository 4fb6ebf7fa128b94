//! OpenAI's Chat Completions, which OpenRouter and most other servers speak too.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};
use url::Url;

use super::{
    AFTER_RESULTS, Outgoing, Wire, append, count, filled, items, limit_and_params, member, overlay,
    push_segments, result_text, schema, text,
};
use crate::address::{self, Address};
use crate::catalog::Quirk;
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::provider::Provider;
use crate::{Definition, Finish, Image, Step, ToolCall, ToolSpec, Turn};

pub struct OpenAi;

pub(super) const THESE_IMAGES: &str = "These images:";
/// The one kept part: `{message: extra fields, calls: {position: extra fields}}`.
const EXTRAS: u64 = 0;
const SHORT_ID_LENGTH: usize = 9;

impl Wire for OpenAi {
    fn locate(&self, _: &Outgoing, url: &mut Url) {
        push_segments(url, ["chat", "completions"]);
    }

    fn body(&self, outgoing: &Outgoing) -> Value {
        let Outgoing { definition, request, .. } = outgoing;
        let mut messages = Vec::new();
        if !request.system.is_empty() {
            messages.push(json!({"role": system_role(definition), "content": request.system}));
        }
        for turn in request.turns {
            match turn {
                Turn::User(said) => push_user(&mut messages, filled(said)),
                Turn::Shown(images) => push_images(&mut messages, THESE_IMAGES, images.iter()),
                Turn::Model(step) => push_step(&mut messages, outgoing, step),
            }
        }
        fill_reasoning(&mut messages, definition);
        let is_routed_claude =
            definition.facts.provider == Provider::OpenRouter && definition.model.contains("claude");
        if outgoing.marks_cache(is_routed_claude) {
            mark_cache(&mut messages);
        }
        let mut body = json!({"model": outgoing.model, "stream": definition.streams});
        body["messages"] = messages.into();
        let (limit, params) = limit_and_params(definition, request);
        // OpenAI and Azure refuse `max_tokens` for their newer models, and most others know nothing else.
        let is_newer = !outgoing.dialect.takes_max_tokens
            || definition.params.contains_key("max_completion_tokens")
            || definition.address.as_ref().is_some_and(|address| {
                address.is_openais_or_azures() || address::is_at(&address.base, "azure.com")
            });
        let has_tools = !request.tools.is_empty();
        let optional = [
            ("stream_options", definition.streams.then(|| json!({"include_usage": true}))),
            ("temperature", definition.temperature.map(Value::from)),
            (if is_newer { "max_completion_tokens" } else { "max_tokens" }, limit),
            ("tools", has_tools.then(|| request.tools.iter().map(|tool| function(outgoing, tool)).collect())),
            ("tool_choice", (has_tools && request.forbids_calls).then(|| "none".into())),
        ];
        overlay(
            &mut body,
            optional.map(|(key, value)| (key.to_owned(), value.into())).into_iter().chain(params),
        );
        body
    }

    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure> {
        let (usage, choice) = (&event["usage"], &event["choices"][0]);
        if count(&usage["prompt_tokens"]) > 0 {
            draft.usage.input_tokens = count(&usage["prompt_tokens"]);
            draft.usage.output_tokens = count(&usage["completion_tokens"]);
            draft.usage.cached_tokens = count(&usage["prompt_tokens_details"]["cached_tokens"]);
        }
        let is_whole = choice["message"].is_object();
        let delta = &choice[if is_whole { "message" } else { "delta" }];
        draft.text += text(&delta["content"]);
        draft.text.extend(items(&delta["content"]).iter().map(|part| text(&part["text"])));
        draft.thinking += delta["reasoning_content"].as_str().unwrap_or(text(&delta["reasoning"]));
        keep_reasoning(draft, delta);
        for call in items(&delta["tool_calls"]) {
            absorb_call(draft, call, is_whole);
        }
        match text(&choice["finish_reason"]) {
            _ if !text(&delta["refusal"]).is_empty() => return Err(Draft::refused("a refusal")),
            "" => {}
            "content_filter" => return Err(Draft::refused("a content filter")),
            "error" => return Err(Failure::in_stream(choice)),
            "length" => draft.finish = Some(Finish::Length),
            _ => draft.finish = Some(Finish::Done),
        }
        Ok(())
    }

    fn keeps(&self, draft: &Draft) -> bool {
        !draft.parts.is_empty()
    }
}

/// With `noSystem`, the prompt is the developer's where that role exists, and elsewhere the user's.
pub(super) fn system_role(definition: &Definition) -> &'static str {
    if definition.has_system {
        "system"
    } else if definition.address.as_ref().is_some_and(Address::is_openais_or_azures) {
        "developer"
    } else {
        "user"
    }
}

pub(super) fn function(outgoing: &Outgoing, tool: &ToolSpec) -> Value {
    let name = outgoing.names.outward(&tool.name);
    let function =
        json!({"name": name, "description": tool.description, "parameters": schema::accepted(&tool.schema)});
    json!({"type": "function", "function": function})
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.data)
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Many chat templates refuse two of the user's messages in a row, and Mistral's one straight after a tool's.
pub(super) fn push_user(messages: &mut Vec<Value>, said: &str) {
    match messages.last_mut() {
        Some(last) if last["role"] == "user" => {
            match last["content"].as_array_mut() {
                Some(parts) => parts.push(text_part(said)),
                None => append(last, "content", &format!("\n\n{said}")),
            }
            return;
        }
        Some(last) if last["role"] == "tool" => {
            messages.push(json!({"role": "assistant", "content": AFTER_RESULTS}));
        }
        _ => {}
    }
    messages.push(json!({"role": "user", "content": said}));
}

/// A message's content, which becomes a list of parts if it is a text.
fn parts_of(message: &mut Value) -> Option<&mut Vec<Value>> {
    if let Some(said) = message["content"].as_str() {
        message["content"] = json!([text_part(said)]);
    }
    message["content"].as_array_mut()
}

/// The images join the user's last message, or else make one with `caption`.
fn push_images<'i>(messages: &mut Vec<Value>, caption: &str, images: impl Iterator<Item = &'i Image>) {
    let images: Vec<_> =
        images.map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}})).collect();
    if images.is_empty() {
        return;
    }
    if messages.last().is_none_or(|last| last["role"] != "user") {
        push_user(messages, caption);
    }
    if let Some(parts) = messages.last_mut().and_then(parts_of) {
        parts.extend(images);
    }
}

fn call_id(definition: &Definition, call: &ToolCall) -> String {
    let is_short =
        call.id.len() == SHORT_ID_LENGTH && call.id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_short || !definition.family.has(Quirk::ShortCallIds) {
        return call.id.clone();
    }
    let mut hasher = DefaultHasher::new();
    call.id.hash(&mut hasher);
    format!("{:016x}", hasher.finish())[..SHORT_ID_LENGTH].to_owned()
}

fn push_step(messages: &mut Vec<Value>, outgoing: &Outgoing, step: &Step) {
    let extras = outgoing.opaque_parts(step).and_then(<[_]>::first).unwrap_or(&Value::Null);
    let with = |mut value: Value, extra: &Value| {
        overlay(&mut value, extra.as_object().cloned().unwrap_or_default());
        value
    };
    let id = |call| call_id(outgoing.definition, call);
    let mut message = with(json!({"role": "assistant", "content": filled(&step.text)}), &extras["message"]);
    if !step.calls.is_empty() {
        let calls = step.calls.iter().enumerate().map(|(at, (call, _))| {
            let name = outgoing.names.outward(&call.name);
            let function = json!({"name": name, "arguments": json!(call.arguments).to_string()});
            with(
                json!({"id": id(call), "type": "function", "function": function}),
                &extras["calls"][at.to_string()],
            )
        });
        message["tool_calls"] = calls.collect();
        message["content"] = Some(step.text.as_str()).filter(|text| !text.is_empty()).into();
    }
    messages.push(message);
    for (call, result) in &step.calls {
        messages.push(json!({"role": "tool", "tool_call_id": id(call), "content": result_text(result)}));
    }
    // A tool's message can hold only text.
    let images = step.calls.iter().flat_map(|(_, result)| &result.images);
    push_images(messages, "The images of those results:", images);
}

/// A server that sends `reasoning_content` may want it in each of the model's messages, even in one that had none.
fn fill_reasoning(messages: &mut [Value], definition: &Definition) {
    let family = definition.family;
    if !family.has(Quirk::ReasoningContent)
        && messages.iter().all(|message| message["reasoning_content"].is_null())
    {
        return;
    }
    for message in messages.iter_mut().filter(|message| message["role"] == "assistant") {
        if text(&message["reasoning_content"]).is_empty() {
            message["reasoning_content"] = if family.has(Quirk::NoEmptyReasoning) { " " } else { "" }.into();
        }
    }
}

/// Claude caches only up to a mark. One follows the system prompt, one this request, and one the request before.
fn mark_cache(messages: &mut [Value]) {
    let system = messages.first().filter(|first| first["role"] == "system").map(|_| 0);
    let last_step = messages.iter().rposition(|message| message["role"] == "assistant");
    let ends = [Some(messages.len()), last_step].map(|end| end?.checked_sub(1));
    for at in ends.into_iter().chain([system]).flatten() {
        let parts = parts_of(&mut messages[at]).into_iter().flatten();
        if let Some(part) = parts.rev().find(|part| part["type"] == "text") {
            part["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

/// DeepSeek, OpenRouter and Gemini each refuse a history of tool calls that lacks theirs.
fn keep_reasoning(draft: &mut Draft, delta: &Value) {
    fn kept(draft: &mut Draft) -> &mut Value {
        member(draft.part(EXTRAS), "message")
    }
    if let Some(piece) = delta["reasoning_content"].as_str() {
        append(kept(draft), "reasoning_content", piece);
    }
    if !delta["extra_content"].is_null() {
        *member(kept(draft), "extra_content") = delta["extra_content"].clone();
    }
    for detail in items(&delta["reasoning_details"]) {
        let all = member(kept(draft), "reasoning_details");
        let Value::Array(known) = all else {
            *all = json!([detail]);
            continue;
        };
        // A text comes in pieces, and its signature covers the whole.
        let goes_on = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && last["data"].is_null()
                && text(&last["signature"]).is_empty()
        };
        let Some(last) = known.last_mut().filter(goes_on) else {
            known.push(detail.clone());
            continue;
        };
        for (key, value) in detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match key.as_str() {
                "text" | "summary" => append(last, key, text(value)),
                _ => *member(last, key) = value.clone(),
            }
        }
    }
}

fn absorb_call(draft: &mut Draft, piece: &Value, is_whole: bool) {
    let (index, id, name) = (piece["index"].as_u64(), text(&piece["id"]), text(&piece["function"]["name"]));
    // Some servers send no index, or the same one for every call. A new name with a new id is then a new call.
    let is_same = |call: &DraftCall| match (id, index) {
        ("", None) => name.is_empty(),
        (_, None) => call.id == id,
        _ => call.index == index && (call.id == id || id.is_empty() || call.id.is_empty() || name.is_empty()),
    };
    let at = draft.calls.iter().rposition(is_same).filter(|_| !is_whole).unwrap_or_else(|| {
        draft.calls.push(DraftCall { index, ..DraftCall::default() });
        draft.calls.len() - 1
    });
    let call = &mut draft.calls[at];
    for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
        if known.is_empty() {
            *known = given.to_owned();
        }
    }
    match &piece["function"]["arguments"] {
        Value::Null => {}
        Value::String(more) => call.arguments += more,
        whole => call.arguments += &common::json::to_text(whole),
    }
    let is_extra = |(key, value): &(&String, &Value)| {
        !value.is_null() && !["index", "id", "type", "function"].contains(&key.as_str())
    };
    for (key, value) in piece.as_object().into_iter().flatten().filter(is_extra) {
        *member(member(member(draft.part(EXTRAS), "calls"), &at.to_string()), key) = value.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streamed_calls_keep_their_own_arguments_however_they_are_numbered() {
        let piece = |index: Value, id: &str, name: &str, arguments: &str| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
        let (start, end) = (r#"{"n":"#, ["1}", "2}"]);
        let interleaved = |a: u64, b: u64| {
            vec![
                piece(a.into(), "x", "f", start),
                piece(b.into(), "y", "g", start),
                piece(b.into(), "", "", end[1]),
                piece(a.into(), "", "", end[0]),
            ]
        };
        let in_turn = |index: Value| {
            vec![
                piece(index.clone(), "x", "f", start),
                piece(index.clone(), "", "", end[0]),
                piece(index.clone(), "y", "g", start),
                piece(index, "y", "", end[1]),
            ]
        };
        for pieces in [interleaved(0, 1), interleaved(1, 7), in_turn(0.into()), in_turn(Value::Null)] {
            let mut draft = Draft::default();
            for piece in pieces {
                OpenAi.absorb(&mut draft, json!({"choices": [{"delta": {"tool_calls": [piece]}}]})).unwrap();
            }
            let calls: Vec<_> = draft
                .calls
                .iter()
                .map(|call| format!("{} {} {}", call.id, call.name, call.arguments))
                .collect();
            assert_eq!(calls, [r#"x f {"n":1}"#, r#"y g {"n":2}"#]);
        }
    }
}
