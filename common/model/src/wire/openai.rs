//! OpenAI's Chat Completions, which OpenRouter, GitHub Models and most other servers speak too.

use crate::Image;
use serde_json::{Value, json};
use url::Url;

use super::{
    Wire, append, count, items, limit_and_params, member, overlay, own_parts, portable, push_segments,
    result_text, schema, text,
};
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::provider::Provider;
use crate::{Definition, Finish, Request, Step, ToolSpec, Turn};

pub struct OpenAi;

/// These refuse `max_tokens` for their newer models, and most others know nothing else.
const NEWER_LIMIT_HOSTS: [&str; 3] = ["api.openai.com", "models.github.ai", ".azure.com"];
/// The one kept part: `{message: extra fields, calls: {position: extra fields}}`.
const EXTRAS: u64 = 0;

impl Wire for OpenAi {
    fn locate(&self, _: &Definition, url: &mut Url) {
        push_segments(url, ["chat", "completions"]);
    }

    fn body(&self, definition: &Definition, request: &Request) -> Value {
        let mut messages = Vec::new();
        match request.system {
            "" => {}
            system if !definition.has_system => push_user(&mut messages, system),
            // Claude caches only up to a mark.
            system
                if definition.caches.unwrap_or(
                    definition.facts.provider == Provider::OpenRouter && definition.model.contains("claude"),
                ) =>
            {
                let marked = json!({"type": "text", "text": system, "cache_control": {"type": "ephemeral"}});
                messages.push(json!({"role": "system", "content": [marked]}));
            }
            system => messages.push(json!({"role": "system", "content": system})),
        }
        for turn in request.turns {
            match turn {
                Turn::User(said) => push_user(&mut messages, said),
                Turn::Shown(images) => {
                    let said = messages.pop_if(|last| last["role"] == "user" && last["content"].is_string());
                    let text = said.as_ref().and_then(|said| said["content"].as_str());
                    push_images(&mut messages, text.unwrap_or("These images:"), images.iter());
                }
                Turn::Model(step) => {
                    push_step(&mut messages, step, own_parts(definition, step).and_then(<[_]>::first))
                }
            }
        }
        let mut body = json!({"model": definition.model, "stream": definition.streams});
        body["messages"] = messages.into();
        let (limit, params) = limit_and_params(definition, request);
        let host = definition.base.as_ref().and_then(Url::host_str).unwrap_or_default();
        let is_newer = definition.params.contains_key("max_completion_tokens")
            || NEWER_LIMIT_HOSTS.iter().any(|own| host.ends_with(own));
        let has_tools = !request.tools.is_empty();
        let optional = [
            ("stream_options", definition.streams.then(|| json!({"include_usage": true}))),
            ("temperature", definition.temperature.map(Value::from)),
            (if is_newer { "max_completion_tokens" } else { "max_tokens" }, limit),
            ("tools", has_tools.then(|| request.tools.iter().map(function).collect())),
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

pub(super) fn function(tool: &ToolSpec) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": schema::accepted(&tool.schema)});
    json!({"type": "function", "function": function})
}

/// Many chat templates refuse two in a row.
pub(super) fn push_user(messages: &mut Vec<Value>, said: &str) {
    match messages.last_mut().filter(|last| last["role"] == "user" && last["content"].is_string()) {
        Some(last) => append(last, "content", &format!("\n\n{said}")),
        None => messages.push(json!({"role": "user", "content": said})),
    }
}

fn push_step(messages: &mut Vec<Value>, step: &Step, extras: Option<&Value>) {
    let extras = extras.unwrap_or(&Value::Null);
    let with = |mut own: Value, extra: &Value| {
        overlay(&mut own, extra.as_object().cloned().unwrap_or_default());
        own
    };
    let mut message = with(json!({"role": "assistant", "content": step.text}), &extras["message"]);
    if !step.calls.is_empty() {
        let calls = step.calls.iter().enumerate().map(|(at, (call, _))| {
            let function =
                json!({"name": portable(&call.name), "arguments": json!(call.arguments).to_string()});
            with(
                json!({"id": call.id, "type": "function", "function": function}),
                &extras["calls"][at.to_string()],
            )
        });
        message["tool_calls"] = calls.collect();
        message["content"] = Some(step.text.as_str()).filter(|text| !text.is_empty()).into();
    }
    messages.push(message);
    messages.extend(step.calls.iter().map(
        |(call, result)| json!({"role": "tool", "tool_call_id": call.id, "content": result_text(result)}),
    ));
    // A tool's message can hold only text.
    push_images(
        messages,
        "The images of those results:",
        step.calls.iter().flat_map(|(_, result)| &result.images),
    );
}

fn push_images<'i>(messages: &mut Vec<Value>, text: &str, images: impl Iterator<Item = &'i Image>) {
    let images = images.map(|image| {
        json!({"type": "image_url", "image_url": {"url": format!("data:{};base64,{}", image.mime_type, image.data)}})
    });
    let parts: Vec<_> = [json!({"type": "text", "text": text})].into_iter().chain(images).collect();
    if parts.len() > 1 {
        messages.push(json!({"role": "user", "content": parts}));
    }
}

/// DeepSeek, OpenRouter and Gemini each refuse a history of tool calls that lacks theirs.
fn keep_reasoning(draft: &mut Draft, delta: &Value) {
    fn kept(draft: &mut Draft) -> &mut Value {
        member(draft.part(EXTRAS), "message")
    }
    if let Some(piece) = delta["reasoning_content"].as_str().filter(|piece| !piece.is_empty()) {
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
        whole => call.arguments += &whole.to_string(),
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
