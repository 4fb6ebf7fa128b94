//! Google's generateContent.

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use url::Url;

use super::{
    Alternating, Outgoing, Wire, append, count, filled, items, limit_and_params, overlay, push_segments,
    result_text, schema, text,
};
use crate::catalog::Quirk;
use crate::draft::{Draft, DraftCall};
use crate::failure::Failure;
use crate::{Finish, Image, Step, Turn};

pub struct Gemini;

/// `params` of other names belong in `generationConfig`.
const OWN_PARAMS: [&str; 4] = ["generationConfig", "safetySettings", "toolConfig", "cachedContent"];
/// What Google has callers put on a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

impl Wire for Gemini {
    fn locate(&self, outgoing: &Outgoing, url: &mut Url) {
        let definition = outgoing.definition;
        let method = if definition.streams { "streamGenerateContent" } else { "generateContent" };
        push_segments(
            url,
            ["models", &format!("{}:{method}", definition.model.trim_start_matches("models/"))],
        );
        if definition.streams {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
    }

    fn authorised(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(post, |post, key| post.header("x-goog-api-key", key))
    }

    fn body(&self, outgoing: &Outgoing) -> Value {
        let Outgoing { definition, request, names, .. } = outgoing;
        let system = Some(json!({"text": request.system})).filter(|_| !request.system.is_empty());
        let mut contents = Alternating::default();
        contents.push("user", system.clone().filter(|_| !definition.has_system));
        for turn in request.turns {
            match turn {
                Turn::User(said) => contents.push("user", [json!({"text": filled(said)})]),
                Turn::Shown(images) => contents.push("user", images.iter().map(image_part)),
                Turn::Model(step) => push_step(&mut contents, outgoing, step),
            }
        }
        let (limit, params) = limit_and_params(definition, request);
        let (own, tuning): (Vec<_>, Vec<_>) =
            params.into_iter().partition(|(key, _)| OWN_PARAMS.contains(&key.as_str()));
        let mut generation = json!({});
        let usual = [
            ("maxOutputTokens".to_owned(), limit.into()),
            ("temperature".to_owned(), definition.temperature.into()),
        ];
        overlay(&mut generation, usual.into_iter().chain(tuning));
        // `parameters` would take only a subset of JSON Schema.
        let tools = request.tools.iter().map(|tool| {
            json!({"name": names.outward(&tool.name), "description": tool.description, "parametersJsonSchema": schema::accepted(&tool.schema)})
        });
        let has_tools = !request.tools.is_empty();
        let mut body = json!({"generationConfig": generation});
        let optional = [
            (
                "systemInstruction",
                system.filter(|_| definition.has_system).map(|part| json!({"parts": [part]})),
            ),
            ("tools", has_tools.then(|| json!([{"functionDeclarations": tools.collect::<Value>()}]))),
            (
                "toolConfig",
                (has_tools && request.forbids_calls)
                    .then(|| json!({"functionCallingConfig": {"mode": "NONE"}})),
            ),
            ("contents", Some(contents.under("parts"))),
        ];
        overlay(
            &mut body,
            optional.map(|(key, value)| (key.to_owned(), value.into())).into_iter().chain(own),
        );
        body
    }

    fn absorb(&self, draft: &mut Draft, event: Value) -> Result<(), Failure> {
        let (usage, candidate) = (&event["usageMetadata"], &event["candidates"][0]);
        if count(&usage["promptTokenCount"]) > 0 {
            draft.usage.input_tokens = count(&usage["promptTokenCount"]);
            draft.usage.cached_tokens = count(&usage["cachedContentTokenCount"]);
            draft.usage.output_tokens =
                count(&usage["candidatesTokenCount"]) + count(&usage["thoughtsTokenCount"]);
        }
        items(&candidate["content"]["parts"]).iter().for_each(|part| absorb_part(draft, part));
        match candidate["finishReason"].as_str().unwrap_or(text(&event["promptFeedback"]["blockReason"])) {
            "" => {}
            "STOP" => draft.finish = Some(Finish::Done),
            "MAX_TOKENS" | "CONTINUATION" => draft.finish = Some(Finish::Length),
            "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" => {
                draft.finish = Some(Finish::MalformedCall);
            }
            "MISSING_THOUGHT_SIGNATURE" => return Err(Failure::saying("lacks a thought signature")),
            reason @ ("OTHER" | "TOO_MANY_TOOL_CALLS") => {
                return Err(Failure::passing(format!("broke off its reply ({reason})")));
            }
            reason => return Err(Draft::refused(reason)),
        }
        Ok(())
    }

    fn keeps(&self, draft: &Draft) -> bool {
        !draft.calls.is_empty() || draft.parts.iter().any(|(_, part)| !part["thoughtSignature"].is_null())
    }
}

fn absorb_part(draft: &mut Draft, part: &Value) {
    *if part["thought"] == true { &mut draft.thinking } else { &mut draft.text } += text(&part["text"]);
    if let Some(call) = part.get("functionCall") {
        let (id, name) = (text(&call["id"]).to_owned(), text(&call["name"]).to_owned());
        draft.calls.push(DraftCall {
            index: None,
            id,
            name,
            arguments: common::json::to_text(&call["args"]),
        });
    }
    // A signed part must be neither merged nor split.
    let is_plain =
        |part: &Value| part["text"].is_string() && part.as_object().is_some_and(|members| members.len() == 1);
    match draft.parts.last_mut() {
        Some((_, last)) if is_plain(last) && is_plain(part) => append(last, "text", text(&part["text"])),
        _ if is_plain(part) && part["text"] == "" => {}
        _ => draft.parts.push((0, part.clone())),
    }
}

fn push_step(contents: &mut Alternating, outgoing: &Outgoing, step: &Step) {
    let kept = outgoing.kept_parts(step, |part| part.get("functionCall").is_some());
    let images_stand_beside = outgoing.definition.family.has(Quirk::ImagesBesideResults);

    let parts = kept.map(<[_]>::to_vec).unwrap_or_else(|| {
        let said = (!step.text.trim().is_empty() || step.calls.is_empty()).then(|| json!({"text": filled(&step.text)}));
        let calls = step.calls.iter().map(|(call, _)| {
            json!({"functionCall": {"name": outgoing.names.outward(&call.name), "args": call.arguments}, "thoughtSignature": UNSIGNED})
        });
        said.into_iter().chain(calls).collect()
    });
    let asked = parts.iter().filter_map(|part| part.get("functionCall"));
    let responses = asked.zip(&step.calls).map(|(call, (_, result))| {
        let key = if result.is_error { "error" } else { "output" };
        let mut response = json!({"name": call["name"], "response": {key: result_text(result)}});
        overlay(&mut response, [("id".to_owned(), call["id"].clone())]);
        if !images_stand_beside && !result.images.is_empty() {
            response["parts"] = result.images.iter().map(image_part).collect();
        }
        json!({"functionResponse": response})
    });
    let images = step.calls.iter().flat_map(|(_, result)| &result.images).filter(|_| images_stand_beside);
    let answers: Vec<_> = responses.chain(images.map(image_part)).collect();
    contents.push("model", parts);
    contents.push("user", answers);
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": image})
}
