//! What holds across the wires.

use super::*;
use crate::{Finish, Image, Opaque, ToolSpec};

fn body(written: &str, turns: &[Turn]) -> Value {
    let definition = Definition::parse(&format!("({written}, key: k)"), "model").unwrap();
    let tools = [ToolSpec { name: "read-file".into(), description: "Reads.".into(), schema: json!({}) }];
    let turns = in_turn(turns);
    let request = Request { system: "Be brief.", turns: &turns, tools: &tools, ..Request::default() };
    let dialect = Dialect::of(&definition);
    dialect.wire(&definition).body(&Outgoing::new(&definition, request, &definition.model, dialect))
}

fn image() -> Image {
    Image { mime_type: "image/png".into(), data: "AAAA".into() }
}

fn user(said: &str) -> Turn {
    Turn::User(said.to_owned())
}

fn step(images: Vec<Image>, kept: Option<(&str, Value)>) -> Turn {
    let call = ToolCall { id: "toolu_0123456789".into(), name: "read-file".into(), ..ToolCall::default() };
    let opaque = kept.map(|(model, parts)| Opaque { model: model.into(), parts: items(&parts).to_vec() });
    let result = ToolResult { text: "Text".into(), images, is_error: false };
    Turn::Model(Step { text: "Reading.".into(), calls: vec![(call, result)], opaque })
}

fn absorbed(wire: &dyn Wire, events: Value) -> Result<crate::Reply, Failure> {
    let mut draft = Draft::default();
    for event in items(&events) {
        wire.absorb(&mut draft, event.clone())?;
    }
    let owner = wire.keeps(&draft).then(|| "openai/m".to_owned());
    draft.sealed(&Request::default(), owner)
}

/// Every order of up to four turns.
fn orders() -> impl Iterator<Item = Vec<Turn>> {
    let kinds = [
        user("Note"),
        Turn::Shown(vec![image()]),
        Turn::Shown(Vec::new()),
        Turn::Model(Step::default()),
        step(Vec::new(), None),
        step(vec![image()], None),
    ];
    let numbers = (0..=4).flat_map(|length| (0..6_usize.pow(length)).map(move |number| (length, number)));
    numbers.map(move |(length, number)| {
        (0..length).map(|at| kinds[number / 6_usize.pow(at) % 6].clone()).collect()
    })
}

#[test]
fn any_order_of_turns_suits_mistrals_template() {
    for written in ["type: openai, url: 'http://h', model: devstral", "type: ollama, model: m"] {
        for turns in orders() {
            let body = body(written, &turns);
            let messages = &items(&body["messages"])[1..];
            let spoken = messages
                .iter()
                .filter(|message| message["role"] != "tool" && message["tool_calls"].is_null());
            for (message, role) in spoken.zip(["user", "assistant"].into_iter().cycle()) {
                assert_eq!(message["role"], role, "{body:#}");
            }
            for pair in messages.windows(2) {
                let roles = (text(&pair[0]["role"]), text(&pair[1]["role"]));
                assert!(!matches!(roles, ("tool", "user") | ("assistant", "assistant")), "{body:#}");
                assert!(pair[1]["tool_call_id"].as_str().is_none_or(|id| id.len() == 9), "{body:#}");
            }
            assert!(
                messages[0]["role"] == "user" && messages.last().unwrap()["role"] != "assistant",
                "{body:#}"
            );
        }
    }
}

#[test]
fn any_order_of_turns_suits_llama_on_converse() {
    for turns in orders() {
        let body = body("type: bedrock, model: 'us.meta.llama4-scout-17b-instruct-v1:0'", &turns);
        let messages = items(&body["messages"]);
        assert_eq!(messages.len() % 2, 1, "{body:#}");
        for (message, role) in messages.iter().zip(["user", "assistant"].into_iter().cycle()) {
            let is_of_tool = |block: &Value| !block["toolUse"].is_null() || !block["toolResult"].is_null();
            let blocks = items(&message["content"]);
            assert_eq!(message["role"], role, "{body:#}");
            assert!(blocks.iter().all(|block| is_of_tool(block) == is_of_tool(&blocks[0])), "{body:#}");
        }
    }
}

#[test]
fn claude_gets_its_whole_limit_on_replies() {
    let turns = [user("Hi")];
    assert_eq!(body("type: anthropic, model: claude-opus-5", &turns)["max_tokens"], 128_000);
    assert_eq!(body("type: anthropic, model: local", &turns)["max_tokens"], 8192);
    let converse = |model| body(&format!("type: bedrock, model: {model}"), &turns)["inferenceConfig"].clone();
    assert_eq!(converse("global.anthropic.claude-fable-5"), json!({"maxTokens": 64_000}));
    assert_eq!(converse("us.meta.llama4"), json!({}));
}

#[test]
fn a_turn_whose_thoughts_are_gone_is_finished_without_a_budget() {
    let written = "type: anthropic, model: m, params: (thinking: (type: enabled, budget_tokens: 2000))";
    let thinks = |turns: &[Turn]| body(written, turns)["thinking"].is_object();
    let signed = Some(("anthropic/m", json!([{"type": "thinking", "signature": "s"}, {"type": "tool_use"}])));
    assert!(thinks(&[user("Go"), step(Vec::new(), signed), step(Vec::new(), None)]));
    assert!(!thinks(&[user("Go"), step(Vec::new(), None)]));
    assert!(thinks(&[user("Go"), step(Vec::new(), None), Turn::Model(Step::default()), user("More")]));
}

#[test]
fn cache_marks_go_where_the_model_takes_them() {
    let turns = [user("Go"), step(Vec::new(), None)];
    let marks = |written: &str, mark: &str| body(written, &turns).to_string().matches(mark).count();
    assert_eq!(marks("type: bedrock, model: global.anthropic.claude-mythos-5-2", "cachePoint"), 3);
    assert_eq!(marks("type: bedrock", "cachePoint"), 2);
    assert_eq!(marks("type: bedrock, model: us.meta.llama4", "cachePoint"), 0);
    assert_eq!(marks("type: openrouter, model: anthropic/claude-sonnet-5", "cache_control"), 3);
    assert_eq!(marks("type: openrouter, model: openai/gpt-6-sol", "cache_control"), 0);
    assert_eq!(marks("type: anthropic, promptCaching: false", "cache_control"), 0);
}

#[test]
fn deepseeks_empty_reasoning_goes_back() {
    let chunk = json!([{"choices": [{"delta": {"reasoning_content": "", "content": "Hi"}, "finish_reason": "stop"}]}]);
    let parts = absorbed(&OpenAi, chunk).unwrap().opaque.unwrap().parts;
    let reasoning = |model: &str, kept| {
        let body = body(
            &format!("type: openai, url: 'http://h', model: {model}"),
            &[user("Go"), step(Vec::new(), kept)],
        );
        body["messages"][2]["reasoning_content"].clone()
    };
    assert_eq!(reasoning("m", Some(("openai/m", parts.into()))), "");
    assert_eq!(reasoning("deepseek-v4-pro", None), " ");
    assert_eq!(reasoning("m", None), Value::Null);
}

#[test]
fn a_results_images_are_within_geminis_response_where_it_takes_them() {
    let turns = [user("Go"), step(vec![image()], None)];
    let answer =
        |model| body(&format!("type: gemini, model: {model}"), &turns)["contents"][2]["parts"].clone();
    assert_eq!(
        answer("gemini-flash-latest")[0]["functionResponse"]["parts"][0]["inlineData"]["data"],
        "AAAA"
    );
    assert_eq!(answer("gemini-2.5-flash-lite")[1]["inlineData"]["data"], "AAAA");
}

#[test]
fn unfinished_and_malformed_replies_are_not_done() {
    let gemini =
        |reason| json!([{"candidates": [{"content": {"parts": [{"text": "So"}]}, "finishReason": reason}]}]);
    let claude = |reason| json!([{"content": [{"type": "tool_use", "name": "f", "input": {"a": 1}}], "stop_reason": reason}]);
    let continued = absorbed(&Gemini, gemini("CONTINUATION")).unwrap();
    assert_eq!((continued.finish, &*continued.text), (Finish::Length, "So"));
    assert_eq!(absorbed(&Gemini, gemini("MALFORMED_FUNCTION_CALL")).unwrap().finish, Finish::MalformedCall);
    assert_eq!(absorbed(&Anthropic, claude("pause_turn")).unwrap().finish, Finish::Length);
    let unfit = absorbed(&Anthropic, claude("schema_enforcement_failed")).unwrap();
    assert_eq!((unfit.finish, unfit.calls.len()), (Finish::MalformedCall, 0));
}

fn response_items() -> Value {
    json!([
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}], "encrypted_content": "e"},
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary",
            "content": [{"type": "output_text", "text": "Reading.", "annotations": []}]},
        {"type": "function_call", "id": "fc_1", "call_id": "toolu_0123456789", "name": "read-file", "arguments": "{}"},
    ])
}

#[test]
fn a_response_reads_alike_streamed_and_whole_and_its_items_go_back() {
    let output = response_items();
    let usage = json!({"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 7});
    let whole = json!({"status": "completed", "error": null, "output": output, "usage": usage});
    let done = |at: usize| json!({"type": "response.output_item.done", "item": output[at]});
    let streamed = json!([
        {"type": "response.output_item.added", "item": {"type": "reasoning", "encrypted_content": "partial"}},
        done(0),
        {"type": "response.output_text.delta", "delta": "Reading."},
        done(1),
        done(2),
        {"type": "response.completed", "response": whole},
    ]);
    for events in [streamed, json!([whole])] {
        let reply = absorbed(&Responses, events).unwrap();
        assert_eq!((&*reply.text, &*reply.thinking, reply.calls.len()), ("Reading.", "Hm", 1));
        assert_eq!(
            (reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens),
            (9, 4, 7)
        );
        let kept = Some(("openai/m", reply.opaque.unwrap().parts.into()));
        let body = body("type: openai, model: m", &[user("Go"), step(vec![image()], kept)]);
        assert_eq!(items(&body["input"])[1..4], *items(&output));
        assert_eq!(body["input"][4]["output"][1]["image_url"], "data:image/png;base64,AAAA");
        assert_eq!((&body["store"], &body["tools"][0]["strict"]), (&json!(false), &json!(false)));
    }
}

#[test]
fn without_its_reasoning_no_item_goes_back_with_an_id() {
    let mut unencrypted = response_items();
    unencrypted[0]["encrypted_content"] = Value::Null;
    let of_chat = json!([{"message": {"reasoning_content": "Hm"}}]);
    for kept in [
        None,
        Some(("openai/m", unencrypted)),
        Some(("openai/m", of_chat)),
        Some(("openai/other", response_items())),
    ] {
        let body = body("type: openai, model: m", &[user("Go"), step(Vec::new(), kept)]);
        let kinds: Vec<_> = items(&body["input"]).iter().map(|item| text(&item["type"])).collect();
        assert_eq!(kinds, ["message", "message", "function_call", "function_call_output"]);
        assert!(items(&body["input"]).iter().all(|item| item["id"].is_null()), "{body:#}");
    }
}

#[test]
fn a_response_that_is_incomplete_or_failed_says_how() {
    let ended = |response: Value| {
        absorbed(&Responses, json!([{"type": "response.incomplete", "response": response}]))
    };
    let incomplete = |reason| json!({"status": "incomplete", "incomplete_details": {"reason": reason}, "output": [response_items()[0]]});
    let thought = ended(incomplete("max_output_tokens")).unwrap();
    assert_eq!((thought.finish, thought.opaque), (Finish::Length, None));
    assert_eq!(ended(incomplete("content_filter")).unwrap_err().code, common::Code::FORBIDDEN);
    for (code, expected) in [
        ("server_error", crate::MODEL_ERROR),
        ("rate_limit_exceeded", crate::MODEL_ERROR),
        ("invalid_prompt", crate::REJECTED),
        ("context_length_exceeded", crate::OVERFLOW),
    ] {
        let failure =
            ended(json!({"status": "failed", "error": {"code": code, "message": "Why"}})).unwrap_err();
        assert!(failure.code == expected && failure.what.contains("Why"), "{code}");
    }
}

#[test]
fn params_for_chat_completions_are_put_in_the_terms_of_responses() {
    let params = json!({
        "reasoning_effort": "low",
        "reasoning": {"summary": "auto"},
        "verbosity": "low",
        "max_completion_tokens": 500,
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}},
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "stream_options": {"include_usage": true},
        "top_p": 0.5,
    });
    let mut body = body(&format!("type: openai, model: m, params: {params}"), &[user("Go")]);
    body.as_object_mut()
        .unwrap()
        .retain(|key, _| !["model", "stream", "store", "include", "tools", "input"].contains(&&**key));
    let expected = json!({
        "instructions": "Be brief.",
        "reasoning": {"effort": "low", "summary": "auto"},
        "text": {"verbosity": "low", "format": {"type": "json_schema", "name": "n", "schema": {"type": "object"}}},
        "max_output_tokens": 500,
        "tool_choice": {"type": "function", "name": "f"},
        "top_p": 0.5,
    });
    assert_eq!(body, expected);
}

#[test]
fn no_shape_of_a_reply_panics() {
    let keys = "choices delta message tool_calls content function index type content_block candidates parts \
            functionCall output contentBlockStart contentBlockDelta start toolUse reasoningContent reasoning_details \
            usage thinking signature text input extra_content item response status error summary";
    let keys: Vec<_> = keys.split_whitespace().collect();
    let kinds = [
        "content_block_start",
        "content_block_delta",
        "message",
        "tool_use",
        "thinking",
        "thinking_delta",
        "response.output_item.done",
        "response.completed",
        "function_call",
        "reasoning",
    ];
    fn value(next: &mut impl FnMut() -> usize, keys: &[&str], kinds: &[&str], depth: u32) -> Value {
        match next() % if depth == 0 { 3 } else { 8 } {
            0 => kinds[next() % kinds.len()].into(),
            1 => [json!(0), json!(u64::MAX), json!(-1)][next() % 3].clone(),
            2 => Value::Null,
            3 | 4 => (0..2).map(|_| value(next, keys, kinds, depth - 1)).collect(),
            _ => (0..7).map(|_| (keys[next() % keys.len()], value(next, keys, kinds, depth - 1))).collect(),
        }
    }
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize
    };
    let mut said = 0;
    for wire in crate::provider::ALL.iter().map(|facts| facts.wire).chain([&Responses as &dyn Wire]) {
        let mut draft = Draft::default();
        for _ in 0..1500 {
            let _ = wire.absorb(&mut draft, value(&mut next, &keys, &kinds, 4));
        }
        said += draft.parts.len() + draft.calls.len();
    }
    assert!(said > 0);
}
