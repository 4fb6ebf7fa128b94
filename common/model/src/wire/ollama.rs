//! Ollama's own chat, which unlike its OpenAI route takes `num_ctx` and the like.

use serde_json::{Value, json};
use url::Url;

use super::{
    Wire, append, count, items, limit_and_params, openai, overlay, own_parts, push_segments, result_text,
    text,
};
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::{Definition, Finish, Request, Step, Turn};

pub struct Ollama;

/// `params` of other names belong in `options`.
const OWN_PARAMS: [&str; 4] = ["options", "think", "keep_alive", "format"];

impl Wire for Ollama {
    fn locate(&self, _: &Definition, url: &mut Url) {
        let root = url.path().trim_end_matches("/v1").trim_end_matches("/api").to_owned();
        url.set_path(&root);
        push_segments(url, ["api", "chat"]);
    }

    fn body(&self, definition: &Definition, request: &Request) -> Value {
        let role = if definition.has_system { "system" } else { "user" };
        let mut messages = Vec::from_iter(
            (!request.system.is_empty()).then(|| json!({"role": role, "content": request.system})),
        );
        for turn in request.turns {
            match turn {
                Turn::User(said) => openai::push_user(&mut messages, said),
                Turn::Shown(images) => {
                    openai::push_user(&mut messages, "");
                    let data: Value = images.iter().map(|image| image.data.as_str()).collect();
                    messages.last_mut().into_iter().for_each(|last| last["images"] = data.clone());
                }
                Turn::Model(step) => {
                    push_step(&mut messages, step, own_parts(definition, step).and_then(<[_]>::first))
                }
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
        let mut body = json!({"model": definition.model, "stream": definition.streams, "options": options});
        body["messages"] = messages.into();
        // Leaving them out is its only way to forbid calls.
        if !request.tools.is_empty() && !request.forbids_calls {
            body["tools"] = request.tools.iter().map(openai::function).collect();
        }
        overlay(&mut body, own);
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
            arguments: call["function"]["arguments"].to_string(),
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

fn push_step(messages: &mut Vec<Value>, step: &Step, kept: Option<&Value>) {
    let mut message = json!({"role": "assistant", "content": step.text});
    overlay(&mut message, kept.and_then(Value::as_object).cloned().unwrap_or_default());
    if !step.calls.is_empty() {
        let calls = step
            .calls
            .iter()
            .map(|(call, _)| json!({"function": {"name": call.name, "arguments": call.arguments}}));
        message["tool_calls"] = calls.collect();
    }
    messages.push(message);
    for (call, result) in &step.calls {
        let mut message = json!({"role": "tool", "tool_name": call.name, "content": result_text(result)});
        if !result.images.is_empty() {
            message["images"] = result.images.iter().map(|image| image.data.as_str()).collect();
        }
        messages.push(message);
    }
}
