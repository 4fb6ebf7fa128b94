//! Ollama's own chat, which unlike its OpenAI route takes `num_ctx` and the like.

use serde_json::{Value, json};
use url::Url;

use super::{
    Outgoing, Wire, append, count, filled, items, limit_and_params, member, openai, overlay, push_segments,
    result_text, text,
};
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::{Finish, Image, Step, ToolCall, Turn};

pub struct Ollama;

/// `params` of other names belong in `options`.
const OWN_PARAMS: [&str; 4] = ["options", "think", "keep_alive", "format"];

impl Wire for Ollama {
    fn locate(&self, _: &Outgoing, url: &mut Url) {
        *url = ollama_call(url.clone(), "chat");
    }

    fn body(&self, outgoing: &Outgoing) -> Value {
        let Outgoing { definition, request, .. } = outgoing;
        let role = if definition.has_system { "system" } else { "user" };
        let mut messages = Vec::from_iter(
            (!request.system.is_empty()).then(|| json!({"role": role, "content": request.system})),
        );
        for turn in request.turns {
            match turn {
                Turn::User(said) => openai::push_user(&mut messages, filled(said)),
                Turn::Shown(images) => push_images(&mut messages, images),
                Turn::Model(step) => push_step(&mut messages, outgoing, step),
            }
        }
        let (limit, params) = limit_and_params(definition, request);
        let (own, tuning): (Vec<_>, Vec<_>) =
            params.into_iter().partition(|(key, _)| OWN_PARAMS.contains(&key.as_str()));
        let mut options = json!({});
        let usual = [
            ("num_predict".to_owned(), limit.into()),
            ("temperature".to_owned(), definition.temperature.into()),
        ];
        overlay(&mut options, usual.into_iter().chain(tuning));
        // By default Ollama drops the oldest messages of a long prompt, and the oldest tokens during a long reply.
        let mut body =
            json!({"model": outgoing.model, "stream": definition.streams, "truncate": false, "shift": false});
        body["options"] = options;
        body["messages"] = messages.into();
        // Leaving them out is its only way to forbid calls.
        if !request.tools.is_empty() && !request.forbids_calls {
            body["tools"] = request.tools.iter().map(|tool| openai::function(outgoing, tool)).collect();
        }
        overlay(&mut body, own);
        overlay(
            member(&mut body, "options"),
            outgoing.context_size.map(|size| ("num_ctx".to_owned(), size.into())),
        );
        body
    }

    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure> {
        let message = &event["message"];
        draft.text += text(&message["content"]);
        if let Some(piece) = message["thinking"].as_str().filter(|piece| !piece.is_empty()) {
            draft.thinking += piece;
            append(draft.part(0), "thinking", piece);
        }
        draft.calls.extend(items(&message["tool_calls"]).iter().map(|call| DraftCall {
            index: None,
            id: text(&call["id"]).to_owned(),
            name: text(&call["function"]["name"]).to_owned(),
            arguments: common::json::to_text(&call["function"]["arguments"]),
        }));
        if event["done"] == true {
            draft.finish = Some(if event["done_reason"] == "length" { Finish::Length } else { Finish::Done });
            draft.usage.input_tokens = count(&event["prompt_eval_count"]);
            draft.usage.output_tokens = count(&event["eval_count"]);
        }
        Ok(())
    }

    fn keeps(&self, draft: &Draft) -> bool {
        !draft.parts.is_empty()
    }
}

/// The address of one of Ollama's calls. `base` may end as its manual or its OpenAI route has it.
pub fn ollama_call(mut base: Url, call: &str) -> Url {
    let root =
        base.path().trim_end_matches("/v1").trim_end_matches("/embed").trim_end_matches("/api").to_owned();
    base.set_path(&root);
    push_segments(&mut base, ["api", call]);
    base
}

fn push_images(messages: &mut Vec<Value>, images: &[Image]) {
    if images.is_empty() {
        return;
    }
    if messages.last().is_none_or(|last| last["role"] != "user") {
        openai::push_user(messages, openai::THESE_IMAGES);
    }
    if let Some(last) = messages.last_mut() {
        let added = images.iter().map(|image| Value::from(image.data.as_str()));
        last["images"] = items(&last["images"]).iter().cloned().chain(added).collect();
    }
}

fn push_step(messages: &mut Vec<Value>, outgoing: &Outgoing, step: &Step) {
    let kept = outgoing.opaque_parts(step).and_then(<[_]>::first);
    let name = |call: &ToolCall| outgoing.names.outward(&call.name);
    let mut message = json!({"role": "assistant", "content": step.text});
    overlay(&mut message, kept.and_then(Value::as_object).cloned().unwrap_or_default());
    if !step.calls.is_empty() {
        let calls = step
            .calls
            .iter()
            .map(|(call, _)| json!({"function": {"name": name(call), "arguments": call.arguments}}));
        message["tool_calls"] = calls.collect();
    }
    messages.push(message);
    for (call, result) in &step.calls {
        let mut message = json!({"role": "tool", "tool_name": name(call), "content": result_text(result)});
        if !result.images.is_empty() {
            message["images"] = result.images.iter().map(|image| image.data.as_str()).collect();
        }
        messages.push(message);
    }
}
