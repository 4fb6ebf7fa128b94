//! Anthropic's Messages.

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use url::Url;

use super::{
    Alternating, Outgoing, Wire, append, blocks, count, filled, items, limit_and_params, overlay, portable,
    push_segments, result_text, schema, text,
};
use crate::draft::{Draft, DraftCall};
use crate::failure::{Failure, OVERFLOW};
use crate::{Finish, Image, ToolCall, ToolResult, Turn};

pub struct Anthropic;

/// For a model whose own limit is unknown, since the API has no default.
const DEFAULT_REPLY_TOKENS: u64 = 8192;

impl Wire for Anthropic {
    fn locate(&self, _: &Outgoing, url: &mut Url) {
        push_segments(url, ["messages"]);
    }

    fn authorised(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter()
            .fold(post.header("anthropic-version", "2023-06-01"), |post, key| post.header("x-api-key", key))
    }

    fn body(&self, outgoing: &Outgoing) -> Value {
        let Outgoing { definition, request, names, .. } = outgoing;
        let (mut messages, mut system) = (Alternating::default(), Vec::new());
        match request.system {
            "" => {}
            said if definition.has_system => system.push(text_block(said)),
            said => messages.push("user", [text_block(said)]),
        }
        for turn in request.turns {
            match turn {
                Turn::User(said) => messages.push("user", [text_block(filled(said))]),
                Turn::Shown(images) => messages.push("user", images.iter().map(image_block)),
                Turn::Model(step) => {
                    let call_block = |call: &ToolCall| {
                        let name = names.outward(&call.name);
                        json!({"type": "tool_use", "id": portable(&call.id), "name": name, "input": call.arguments})
                    };
                    let kept = outgoing.kept_parts(step, is_call);
                    messages.push("assistant", blocks(kept, step, text_block, is_call, call_block));
                    messages.push("user", step.calls.iter().map(result_block));
                }
            }
        }
        if outgoing.marks_cache(true) {
            let ends = messages.cache_ends().chain([&mut system]).filter_map(|blocks| blocks.last_mut());
            ends.for_each(|block| block["cache_control"] = json!({"type": "ephemeral"}));
        }
        let (limit, mut params) = limit_and_params(definition, request);
        drop_unmet_thinking(&mut params, outgoing, is_call);
        let budget = params.get("thinking").map_or(0, |thinking| count(&thinking["budget_tokens"]));
        let most = definition
            .family
            .reply_tokens
            .filter(|most| *most > budget && outgoing.dialect.takes_long_replies);
        let tools = request.tools.iter().map(|tool| json!({"name": names.outward(&tool.name), "description": tool.description, "input_schema": schema::accepted(&tool.schema)}));
        let has_tools = !request.tools.is_empty();
        let mut body = json!({"model": outgoing.model, "stream": definition.streams});
        let optional = [
            ("max_tokens", limit.or(Some(most.unwrap_or(DEFAULT_REPLY_TOKENS + budget).into()))),
            ("temperature", definition.temperature.map(Value::from)),
            ("system", (!system.is_empty()).then(|| system.into())),
            ("tools", has_tools.then(|| tools.collect())),
            ("tool_choice", (has_tools && request.forbids_calls).then(|| json!({"type": "none"}))),
            ("messages", Some(messages.under("content"))),
        ];
        overlay(
            &mut body,
            optional.map(|(key, value)| (key.to_owned(), value.into())).into_iter().chain(params),
        );
        body
    }

    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure> {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match text(&event["type"]) {
            "content_block_start" => start_block(draft, index, &event["content_block"]),
            "content_block_delta" => {
                draft.text += text(&delta["text"]);
                draft.thinking += text(&delta["thinking"]);
                draft.add_arguments(index, text(&delta["partial_json"]));
                for key in ["text", "thinking", "signature"].into_iter().filter(|key| delta[key].is_string())
                {
                    append(draft.part(index), key, text(&delta[key]));
                }
            }
            _ => (0..)
                .zip(items(&event["content"]))
                .for_each(|(index, block)| start_block(draft, index, block)),
        }
        let usage = event.get("usage").unwrap_or(&event["message"]["usage"]);
        let cached = count(&usage["cache_read_input_tokens"]);
        let input = count(&usage["input_tokens"]) + count(&usage["cache_creation_input_tokens"]) + cached;
        draft.usage.input_tokens = draft.usage.input_tokens.max(input);
        draft.usage.cached_tokens = draft.usage.cached_tokens.max(cached);
        draft.usage.output_tokens = draft.usage.output_tokens.max(count(&usage["output_tokens"]));
        stop(draft, delta["stop_reason"].as_str().unwrap_or(text(&event["stop_reason"])))
    }

    fn keeps(&self, draft: &Draft) -> bool {
        draft.parts.iter().any(|(_, block)| !["text", "tool_use"].contains(&text(&block["type"])))
    }
}

/// With a budget for thinking, the model's turn must start with its thoughts. A turn whose thoughts are gone, or that
/// another model began, is finished without thinking.
pub(super) fn drop_unmet_thinking(
    params: &mut Map<String, Value>,
    outgoing: &Outgoing,
    is_call: fn(&Value) -> bool,
) {
    let has_budget = params.get("thinking").is_some_and(|thinking| thinking["type"] == "enabled");
    let steps: Vec<_> = outgoing.request.steps().rev().take_while(|step| !step.calls.is_empty()).collect();
    if has_budget
        && !steps.is_empty()
        && steps.iter().all(|step| outgoing.kept_parts(step, is_call).is_none())
    {
        params.shift_remove("thinking");
    }
}

/// Bedrock has the same reasons, and some more.
pub(super) fn stop(draft: &mut Draft, reason: &str) -> Result<(), Failure> {
    match reason {
        "" => {}
        "refusal" | "guardrail_intervened" | "content_filtered" => return Err(Draft::refused(reason)),
        "model_context_window_exceeded" => return Err(Failure::lasting(OVERFLOW, "ran out of context")),
        "malformed_model_output" | "malformed_tool_use" | "schema_enforcement_failed" => {
            draft.text.clear();
            draft.finish = Some(Finish::MalformedCall);
        }
        // The blocks of a paused turn end in a server's call without its result, which no user message may follow.
        "pause_turn" => {
            draft.parts.clear();
            draft.finish = Some(Finish::Length);
        }
        "max_tokens" => draft.finish = Some(Finish::Length),
        _ => draft.finish = Some(Finish::Done),
    }
    Ok(())
}

fn start_block(draft: &mut Draft, index: u64, block: &Value) {
    draft.text += text(&block["text"]);
    draft.thinking += text(&block["thinking"]);
    if block["type"] == "tool_use" {
        // A stream starts with `{}`, and sends the real input in pieces.
        let input = Some(&block["input"]).filter(|input| !input.is_null() && **input != json!({}));
        draft.calls.push(DraftCall {
            index: Some(index),
            id: text(&block["id"]).to_owned(),
            name: text(&block["name"]).to_owned(),
            arguments: input.map(common::json::to_text).unwrap_or_default(),
        });
    }
    *draft.part(index) = block.clone();
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image_block(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.mime_type, "data": image.data}})
}

fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

fn result_block((call, result): &(ToolCall, ToolResult)) -> Value {
    let content: Value =
        [text_block(result_text(result))].into_iter().chain(result.images.iter().map(image_block)).collect();
    json!({"type": "tool_result", "tool_use_id": portable(&call.id), "content": content, "is_error": result.is_error})
}
