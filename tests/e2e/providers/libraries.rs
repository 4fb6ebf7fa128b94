//! The agent and the mocks, held against each provider's pinned Python library.

use serde_json::{Value, json};

use super::anthropic::{self, Anthropic};
use super::bedrock::{self, Bedrock};
use super::gemini::Gemini;
use super::goals;
use super::mock::{Mock, Provider};
use super::ollama::Ollama;
use super::openai::OpenAi;
use super::script::Script;
use crate::agent::empty;
use crate::agent::outside::python;

/// The model that is asked for when only the provider's key is set.
fn default_model(provider: impl Provider) -> String {
    let mock = Mock::start(provider, Script::saying("Done"));
    // The run fails if the mock does not serve the model, and the library is to judge that.
    mock.run(&["goal=Say hello."]);
    let request = mock
        .exchanges()
        .into_iter()
        .map(|exchange| exchange.request)
        .find(|request| request.method == "POST")
        .unwrap();
    match request.body["model"].as_str() {
        Some(model) => model.to_owned(),
        None => request.path.split(['/', ':']).nth(3).unwrap().to_owned(),
    }
}

#[test]
#[ignore = "needs the providers' Python libraries"]
fn each_default_model_is_known_to_its_library_and_not_marked_for_shutdown() {
    // The libraries of Bedrock and Ollama name no models.
    let defaults = [
        format!("openai={}", default_model(OpenAi::OwnHost)),
        format!("anthropic={}", default_model(Anthropic)),
        format!("gemini={}", default_model(Gemini::default())),
    ];
    let judge = |models: &[&str]| python(&[&["tests/clients/model_status.py"], models].concat());
    assert_eq!(
        judge(&defaults.each_ref().map(String::as_str)),
        "current\ncurrent\ncurrent\n",
        "{defaults:?}"
    );
    // A library that changes how it marks models must not make every model pass.
    assert_eq!(
        judge(&["openai=gpt-5-mini", "anthropic=claude-opus-4-5", "gemini=gemini-1.0-pro"]),
        "deprecated\ndeprecated\nunknown\n"
    );
}

/// Each request for a reply, with its events, in runs that between them use every kind of message.
fn exchanges<P: Provider>(provider: impl Fn() -> P, options: &[&str]) -> Value {
    let limited = [options, &["maxtokens=2000"]].concat();
    let mocks = [
        goals::two_images(provider(), &limited),
        goals::notes_after_results(provider(), options),
        goals::reasoning_comes_back(provider(), options),
    ];
    mocks
        .iter()
        .flat_map(Mock::exchanges)
        .filter(|exchange| exchange.request.method == "POST" && exchange.request.path != "/api/show")
        .filter_map(|exchange| {
            Some(json!({"request": exchange.request.body, "events": exchange.answer.ok()?.events}))
        })
        .collect()
}

#[test]
#[ignore = "needs the providers' Python libraries"]
fn requests_and_the_mocks_replies_fit_each_librarys_types() {
    let recorded = json!({
        "responses": exchanges(|| OpenAi::OwnHost, &[]),
        "messages": exchanges(|| Anthropic, &[anthropic::BINDS_THINKING]),
        "gemini": exchanges(Gemini::default, &[]),
        "converse": exchanges(Bedrock::default, &[bedrock::CLAUDE]),
        "ollama": exchanges(|| Ollama("qwen3"), &[]),
    });
    let folder = empty();
    folder.write("recorded.json", recorded.to_string());
    let report =
        python(&["tests/clients/provider_exchanges.py", folder.path("recorded.json").to_str().unwrap()]);
    assert_eq!(report.lines().collect::<Vec<_>>(), ["responses", "messages", "gemini", "converse", "ollama"]);
}
