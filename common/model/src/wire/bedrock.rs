//! Amazon Bedrock's Converse.

use serde_json::{Value, json};
use url::Url;

use super::{
    AFTER_RESULTS, Alternating, Outgoing, Wire, anthropic, append, blocks, count, filled, items,
    limit_and_params, member, overlay, portable, push_segments, result_text, schema, text,
};
use crate::catalog::{BEDROCK_MAX_REPLY_TOKENS, Quirk};
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::{Image, ToolCall, ToolResult, Turn};

pub struct Bedrock;

/// `params` of other names are for the model itself.
const OWN_PARAMS: [&str; 6] = [
    "inferenceConfig",
    "guardrailConfig",
    "performanceConfig",
    "requestMetadata",
    "serviceTier",
    "additionalModelRequestFields",
];

impl Wire for Bedrock {
    fn locate(&self, outgoing: &Outgoing, url: &mut Url) {
        let call = if outgoing.definition.streams { "converse-stream" } else { "converse" };
        push_segments(url, ["model", outgoing.model, call]);
        // As AWS's own clients send a model's version.
        url.set_path(&url.path().replace(':', "%3A"));
    }

    fn body(&self, outgoing: &Outgoing) -> Value {
        let Outgoing { definition, request, names, .. } = outgoing;
        let (mut messages, mut system) = (Alternating::default(), Vec::new());
        match request.system {
            "" => {}
            said if definition.has_system => system.push(text_block(said)),
            said => messages.push("user", [text_block(said)]),
        }
        let family = definition.family;
        let push_user = |messages: &mut Alternating, blocks: Vec<Value>| {
            let follows_results = messages.0.last().is_some_and(|(_, last)| has_results(last));
            if follows_results && !blocks.is_empty() && !family.has(Quirk::TextBesideResults) {
                messages.push("assistant", [text_block(AFTER_RESULTS)]);
            }
            messages.push("user", blocks);
        };
        let call_block = |call: &ToolCall| {
            let name = names.outward(&call.name);
            json!({"toolUse": {"toolUseId": portable(&call.id), "name": name, "input": call.arguments}})
        };
        for turn in request.turns {
            match turn {
                Turn::User(said) => push_user(&mut messages, vec![text_block(filled(said))]),
                Turn::Shown(images) => push_user(&mut messages, images.iter().map(image_block).collect()),
                Turn::Model(step) => {
                    let mut said =
                        blocks(outgoing.kept_parts(step, is_call), step, text_block, is_call, call_block);
                    if family.has(Quirk::NoTextBesideCalls) && !step.calls.is_empty() {
                        said.retain(|block| block["text"].is_null());
                    }
                    messages.push("assistant", said);
                    messages.push("user", step.calls.iter().map(result_block));
                }
            }
        }
        if outgoing.marks_cache(family.has(Quirk::CacheMarks)) {
            for blocks in messages.cache_ends().chain([&mut system]) {
                let is_refused = family.has(Quirk::NoMarkBesideResults) && has_results(blocks);
                if !blocks.is_empty() && !is_refused {
                    blocks.push(json!({"cachePoint": {"type": "default"}}));
                }
            }
        }
        let (limit, mut params) = limit_and_params(definition, request);
        anthropic::drop_unmet_thinking(&mut params, outgoing, is_call);
        if let Some(Value::Object(fields)) = params.get_mut("additionalModelRequestFields") {
            anthropic::drop_unmet_thinking(fields, outgoing, is_call);
        }
        let most = family.reply_tokens.filter(|_| outgoing.dialect.takes_long_replies);
        let limit = limit.or(most.map(|most| most.min(BEDROCK_MAX_REPLY_TOKENS).into()));
        let (own, further): (Vec<_>, Vec<_>) =
            params.into_iter().partition(|(key, _)| OWN_PARAMS.contains(&key.as_str()));
        let mut inference = json!({});
        overlay(
            &mut inference,
            [
                ("maxTokens".to_owned(), limit.into()),
                ("temperature".to_owned(), definition.temperature.into()),
            ],
        );
        // It has no way to forbid calls, and needs the tools if the history has any.
        let tools = request.tools.iter().map(|tool| {
            json!({"toolSpec": {"name": names.outward(&tool.name), "description": filled(&tool.description), "inputSchema": {"json": schema::accepted(&tool.schema)}}})
        });
        let mut body = json!({"inferenceConfig": inference});
        let optional = [
            ("system", (!system.is_empty()).then(|| system.into())),
            ("toolConfig", (!request.tools.is_empty()).then(|| json!({"tools": tools.collect::<Value>()}))),
            ("additionalModelRequestFields", (!further.is_empty()).then(|| further.into_iter().collect())),
            ("messages", Some(messages.under("content"))),
        ];
        overlay(
            &mut body,
            optional.map(|(key, value)| (key.to_owned(), value.into())).into_iter().chain(own),
        );
        body
    }

    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure> {
        for (kind, key) in [("contentBlockStart", "start"), ("contentBlockDelta", "delta")] {
            absorb_block(draft, count(&event[kind]["contentBlockIndex"]), &event[kind][key]);
        }
        for (index, block) in (0..).zip(items(&event["output"]["message"]["content"])) {
            absorb_block(draft, index, block);
        }
        if let Some(usage) = event.get("usage").or(event["metadata"].get("usage")) {
            draft.usage.cached_tokens = count(&usage["cacheReadInputTokens"]);
            draft.usage.input_tokens = count(&usage["inputTokens"])
                + count(&usage["cacheWriteInputTokens"])
                + draft.usage.cached_tokens;
            draft.usage.output_tokens = count(&usage["outputTokens"]);
        }
        anthropic::stop(
            draft,
            event["stopReason"].as_str().unwrap_or(text(&event["messageStop"]["stopReason"])),
        )
    }

    fn keeps(&self, draft: &Draft) -> bool {
        draft.parts.iter().any(|(_, block)| block["reasoningContent"].is_object())
    }
}

/// A whole block, its start, or a piece of it.
fn absorb_block(draft: &mut Draft, index: u64, block: &Value) {
    if let Some(piece) = block["text"].as_str() {
        draft.text += piece;
        append(draft.part(index), "text", piece);
    }
    let (call, reasoning) = (&block["toolUse"], &block["reasoningContent"]);
    if let Some(name) = call["name"].as_str() {
        let id = text(&call["toolUseId"]).to_owned();
        draft.calls.push(DraftCall {
            index: Some(index),
            id,
            name: name.to_owned(),
            arguments: String::new(),
        });
        *draft.part(index) = json!({"toolUse": {}});
    }
    match &call["input"] {
        Value::Null => {}
        Value::String(piece) => draft.add_arguments(index, piece),
        whole => draft.add_arguments(index, &common::json::to_text(whole)),
    }
    let thought = reasoning.get("reasoningText").unwrap_or(reasoning);
    draft.thinking += text(&thought["text"]);
    for key in ["text", "signature"].into_iter().filter(|key| thought[key].is_string()) {
        let kept = member(member(draft.part(index), "reasoningContent"), "reasoningText");
        append(kept, "text", "");
        append(kept, key, text(&thought[key]));
    }
    if let Some(piece) = reasoning["redactedContent"].as_str() {
        append(member(draft.part(index), "reasoningContent"), "redactedContent", piece);
    }
}

fn text_block(text: &str) -> Value {
    json!({"text": text})
}

fn image_block(image: &Image) -> Value {
    json!({"image": {"format": image.mime_type.trim_start_matches("image/"), "source": {"bytes": image.data}}})
}

fn is_call(block: &Value) -> bool {
    block["toolUse"].is_object()
}

fn has_results(blocks: &[Value]) -> bool {
    blocks.iter().any(|block| block["toolResult"].is_object())
}

/// Only some models take `status`, and an error's text says what it is.
fn result_block((call, result): &(ToolCall, ToolResult)) -> Value {
    let content: Value =
        [text_block(result_text(result))].into_iter().chain(result.images.iter().map(image_block)).collect();
    json!({"toolResult": {"toolUseId": portable(&call.id), "content": content}})
}
