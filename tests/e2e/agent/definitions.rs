//! A model's definition at work: its API, Azure's addresses, lists of models, and Ollama's context.

use serde_json::{Value, json};

use super::{assert_has, empty};
use crate::support::endpoint::{Endpoint, Received};
use crate::support::{Folder, Ran, refusal, run};

const USE_RESPONSES: &str = "Function tools with reasoning_effort are not supported for this model in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

/// `URL` in `keys` stands for the endpoint's address.
fn ask_in(folder: &Folder, endpoint: &Endpoint, keys: &str, words: &[&str]) -> Ran {
    let model = format!("model=({}, key: key-0123456789, retries: 1)", keys.replace("URL", &endpoint.url));
    let mut command = folder.command(&[&["goal=Greet", &model], words].concat());
    command.current_dir(folder.path("")).env("HOME", folder.path("home"));
    run(command.env("AWS_EC2_METADATA_DISABLED", "true"))
}

fn ask(endpoint: &Endpoint, keys: &str, words: &[&str]) -> Ran {
    ask_in(&empty(), endpoint, keys, words)
}

fn paths(endpoint: &Endpoint) -> Vec<String> {
    endpoint.received().iter().map(|received| received.path().to_owned()).collect()
}

fn error(status: u16, message: &str) -> (u16, Value) {
    (status, json!({"error": {"message": message}}))
}

/// Says "Hello" in the API that was called.
fn greet(received: &Received) -> (u16, Value) {
    let message = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]});
    if received.path().contains("/responses") {
        return (200, json!({"status": "completed", "output": [message]}));
    }
    (200, json!({"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}))
}

#[test]
fn github_models_is_refused_and_its_token_chooses_nothing() {
    assert_has(&refusal(&["goal=x", "model=(type: github)"]), &["GitHub Models was shut down"]);
    let ran = run(empty().command(&["goal=x"]).env("GITHUB_TOKEN", "planted-0123456789"));
    assert!(
        ran.code == 2 && ran.stderr.contains("No model is set") && !ran.stderr.contains("GITHUB"),
        "{}",
        ran.stderr
    );
}

#[test]
fn azures_addresses_are_reached_with_their_headers() {
    let deployed = "/openai/deployments/d/chat/completions?api-version=";
    for (keys, path, header) in [
        ("url: 'URL', mode: azure-v1, deployment: d", "/openai/v1/responses".to_owned(), Some("api-key")),
        (
            "url: 'URL/openai', mode: Azure-OpenAI-V1, model: d, api: chat",
            "/openai/v1/chat/completions".to_owned(),
            Some("api-key"),
        ),
        (
            "url: 'URL', mode: foundry, model: d, authType: bearer",
            "/openai/v1/responses".to_owned(),
            Some("authorization"),
        ),
        (
            "url: 'URL', mode: foundry, model: d, apiVersion: 2024-05-01-preview",
            "/models/chat/completions?api-version=2024-05-01-preview".to_owned(),
            Some("api-key"),
        ),
        (
            "url: 'URL', mode: azure-legacy, model: m, deployment: d, apiVersion: 2024-06-01",
            format!("{deployed}2024-06-01"),
            Some("api-key"),
        ),
        (
            "url: 'URL', mode: azure-openai-legacy, model: d, authType: none",
            format!("{deployed}2024-10-21"),
            None,
        ),
        (
            "url: 'URL/openai/deployments/d/chat/completions?api-version=2025-01-01-preview'",
            format!("{deployed}2025-01-01-preview"),
            Some("api-key"),
        ),
    ] {
        let endpoint = Endpoint::answering(greet);
        let ran = ask(&endpoint, &format!("type: openai, noSystem: true, promptCaching: false, {keys}"), &[]);
        assert_eq!(ran.stdout, "Hello\n", "{keys}: {}", ran.stderr);
        let received = &endpoint.received()[0];
        let sent = ["api-key", "authorization"].into_iter().filter(|name| received.header(name).is_some());
        assert_eq!((received.path(), sent.collect::<Vec<_>>()), (&*path, Vec::from_iter(header)));
        let body = received.json();
        let first = body.get("input").unwrap_or(&body["messages"])[0].clone();
        assert_eq!((&body["model"], &first["role"]), (&json!("d"), &json!("developer")), "{keys}");
    }
}

#[test]
fn an_azure_model_without_responses_is_asked_by_chat_completions() {
    let endpoint = Endpoint::answering(|received| match received.path() {
        "/openai/v1/responses" => error(400, "The requested operation is unsupported."),
        _ => greet(received),
    });
    assert_eq!(ask(&endpoint, "type: openai, url: 'URL', mode: foundry, model: d", &[]).stdout, "Hello\n");
    assert_eq!(paths(&endpoint), ["/openai/v1/responses", "/openai/v1/chat/completions"]);
}

#[test]
fn a_gateway_that_points_to_responses_is_followed_and_reasoning_is_saved() {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let call =
        json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "nosuch", "arguments": "{}"});
    let output = json!([reasoning, call]);
    let endpoint = Endpoint::answering(move |received| match received.path() {
        "/v1/chat/completions" => error(400, USE_RESPONSES),
        _ if received.json()["input"].to_string().contains("function_call_output") => greet(received),
        _ => (200, json!({"status": "completed", "output": output})),
    });
    let folder = empty();
    let keys = "type: openai, url: 'URL', params: (reasoning_effort: high, seed: 7)";
    for _ in 0..2 {
        let ran = ask_in(&folder, &endpoint, keys, &["usetools=true", "mcp=time", "conversation=talk.json"]);
        assert_eq!(ran.stdout, "Hello\n", "{}", ran.stderr);
        assert_has(&ran.stderr, &["takes no `seed`"]);
        let body = endpoint.received().pop().unwrap().json();
        assert!(
            body["input"]
                .as_array()
                .unwrap()
                .windows(2)
                .any(|pair| pair == [reasoning.clone(), call.clone()]),
            "{body:#}"
        );
        assert_eq!((&body["reasoning"], &body["seed"]), (&json!({"effort": "high"}), &Value::Null));
    }
    let (chat, responses) = ("/v1/chat/completions", "/v1/responses");
    assert_eq!(paths(&endpoint), [chat, responses, responses, chat, responses]);
}

#[test]
fn an_unknown_model_gets_the_providers_list() {
    let many = (0..300).map(|number| json!({"id": format!("other-{number}"), "created": number}));
    let special = [
        json!({"id": "wanted-2", "created": 1}),
        json!({"id": "wanted-0", "shutdown_date": "2020-01-01"}),
        json!({"id": "wanted-embedding"}),
    ];
    let gemini = json!({"models": [
        {"name": "models/wanted-0", "supportedGenerationMethods": ["predict"]},
        {"name": "models/wanted-2", "supportedGenerationMethods": ["generateContent"]},
    ]});
    let plain = json!({"data": [{"id": "wanted-2"}, {"id": "wanted-0", "lifecycle": "retired"}]});
    let profiles = json!({"inferenceProfileSummaries": [{"inferenceProfileId": "wanted-2"}]});
    for (keys, refused, path, list, more) in [
        (
            "openai",
            error(404, "The model `wanted-1` does not exist"),
            "/v1/models",
            json!({"data": many.chain(special).collect::<Value>()}),
            "other-299, other-298",
        ),
        ("openrouter", error(400, "wanted-1 is not a valid model ID"), "/v1/models", plain.clone(), ""),
        ("anthropic", error(404, "model: wanted-1"), "/v1/models?limit=1000", plain.clone(), ""),
        ("gemini", error(404, "models/wanted-1 is not found"), "/v1beta/models?pageSize=1000", gemini, ""),
        (
            "ollama",
            error(404, "model 'wanted-1' not found"),
            "/api/tags",
            json!({"models": [{"name": "wanted-2"}]}),
            "ollama pull wanted-1",
        ),
        (
            "bedrock",
            error(400, "The provided model identifier is invalid."),
            "/inference-profiles?maxResults=1000",
            profiles,
            "",
        ),
        (
            "openai, mode: azure-v1",
            (404, json!({"error": {"code": "DeploymentNotFound"}})),
            "/openai/deployments?api-version=2022-12-01",
            plain,
            "",
        ),
    ] {
        let endpoint =
            Endpoint::answering(
                move |received| if received.path() == path { (200, list.clone()) } else { refused.clone() },
            );
        let ran = ask(&endpoint, &format!("type: {keys}, url: 'URL', model: wanted-1"), &[]);
        assert_has(&ran.stderr, &["The provider offers wanted-2", more]);
        let is_bounded = !ran.stderr.contains("other-200");
        assert!(
            ran.code == 1
                && is_bounded
                && !ran.stderr.contains("wanted-0")
                && !ran.stderr.contains("embedding"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn bedrocks_default_is_asked_through_the_profile_of_its_region() {
    for (region, profile) in [("us-west-2", "us"), ("eu-west-1", "eu"), ("ap-south-1", "global")] {
        let endpoint = Endpoint::answering(|_| {
            (200, json!({"output": {"message": {"content": [{"text": "Hello"}]}}, "stopReason": "end_turn"}))
        });
        let ran = ask(&endpoint, &format!("type: bedrock, url: 'URL', options: (region: {region})"), &[]);
        assert_eq!(ran.stdout, "Hello\n", "{}", ran.stderr);
        assert!(paths(&endpoint)[0].starts_with(&format!("/model/{profile}.amazon.")));
    }
}

/// An Ollama whose model takes 40,000 tokens, and for which the prompt has `tokens`. An old one cuts the prompt.
fn ollama(tokens: u64, is_old: bool) -> Endpoint {
    Endpoint::answering(move |received| {
        if received.path() == "/api/show" {
            return (200, json!({"model_info": {"general.architecture": "x", "x.context_length": 40_000}}));
        }
        let body = received.json();
        let size = body["options"]["num_ctx"].as_u64().unwrap_or(4096);
        if tokens > size && !is_old && body["truncate"] == false && body["shift"] == false {
            return (400, json!({"error": "the input length exceeds the context length"}));
        }
        let said = if tokens > size { "Cut" } else { "Whole" };
        (
            200,
            json!({"message": {"content": said}, "done": true, "prompt_eval_count": tokens.min(size), "eval_count": 1}),
        )
    })
}

#[test]
fn ollama_gets_the_context_that_a_prompt_needs_and_never_cuts_it_in_silence() {
    let goal = format!("goal={}", "1 2 3 4 ".repeat(3000));
    let sizes = |endpoint: &Endpoint| -> Vec<u64> {
        endpoint
            .received()
            .iter()
            .filter_map(|received| received.json()["options"]["num_ctx"].as_u64())
            .collect()
    };
    for is_old in [false, true] {
        let keys = "type: ollama, model: m, url: 'URL'";
        let dense = ollama(24_500, is_old);
        assert_eq!(ask(&dense, keys, &[&goal]).stdout, "Whole\n");
        assert_eq!(sizes(&dense), [16_384, 32_768]);

        let long = ollama(50_000, is_old);
        let ran = ask(&long, keys, &[&goal]);
        assert!(ran.code != 0 && !ran.stdout.contains("Cut"), "{}", ran.stderr);
        assert_eq!(sizes(&long).into_iter().max(), Some(40_000));

        let fixed = ollama(24_500, is_old);
        assert_ne!(ask(&fixed, &format!("{keys}, params: (num_ctx: 20000)"), &[&goal]).code, 0);
        assert_eq!(sizes(&fixed).into_iter().max(), Some(20_000));
    }
}

#[test]
fn an_empty_reply_outside_the_loop_is_met_with_a_correction() {
    let endpoint = Endpoint::answering(|_| {
        (200, json!({"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}))
    });
    let folder = empty();
    let model = format!("(type: openai, model: m, url: '{}')", endpoint.url);
    let ran = run(folder.command(&["doctor"]).env("OAF_MODEL", model).env("HOME", folder.path("home")));
    assert_has(&(ran.stdout + &ran.stderr), &["sent an empty reply"]);
    let corrections =
        |received: &Received| received.json().to_string().matches("Your reply was empty").count();
    assert_eq!(endpoint.received().iter().map(corrections).collect::<Vec<_>>(), [0, 1, 2]);
}
