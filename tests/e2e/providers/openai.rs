//! OpenAI, on both of its APIs. The models are those of `types/shared/chat_model.py` in its Python library.

use serde_json::json;

use super::chat_completions::{self, error, invalid};
use super::goals;
use super::mock::{Answer, KEY, Mock, Provider, Reply, Request, is_plain_name, items, text};
use super::responses;
use super::script::{Overflow, Role, Script};
use crate::agent::{assert_has, with_mock};

pub const SERVED: [&str; 15] = [
    "gpt-5.4",
    "gpt-5.4-mini",
    "gpt-5.5",
    "gpt-5.5-pro",
    "gpt-5.6-luna",
    "gpt-5.6-sol",
    "gpt-5.6-terra",
    "gpt-6-astra",
    "gpt-6-luna",
    "gpt-6-sol",
    "gpt-6.1-sol",
    "gpt-6.1-terra",
    "gpt-6.2-astra",
    "gpt-6.2-sol",
    "gpt-6.3-astra",
];
const SHUT_DOWN: [&str; 5] = ["gpt-5", "gpt-5-mini", "gpt-5-nano", "o3", "o4-mini"];
const MAX_TOOLS: usize = 128;

pub enum OpenAi {
    OwnHost,
    /// Another host that passes Chat Completions on to OpenAI, and has no Responses API.
    Gateway,
}

impl Provider for OpenAi {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        let origin = match self {
            OpenAi::OwnHost => "http://api.openai.com",
            OpenAi::Gateway => loopback,
        };
        vec![("OPENAI_API_KEY", KEY.into()), ("OPENAI_BASE_URL", format!("{origin}/v1"))]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if !request.has_bearer_key() {
            return Err(error(401, Some("invalid_api_key"), "Incorrect API key provided."));
        }
        let model = text(&request.body["model"]);
        match (request.path.as_str(), self) {
            ("/v1/models", _) => Ok(chat_completions::listing(&SERVED)),
            ("/v1/chat/completions", _) => {
                check_model(
                    model,
                    404,
                    &format!("The model `{model}` does not exist or you do not have access to it."),
                )?;
                chat(request, model, script)
            }
            ("/v1/responses", OpenAi::OwnHost) => {
                check_model(model, 400, &format!("The requested model '{model}' does not exist."))?;
                respond(request, script)
            }
            (path, _) => Err(error(404, None, &format!("Invalid URL ({} {path})", request.method))),
        }
    }
}

/// The two APIs differ in their status and message for a model that never was.
fn check_model(model: &str, status: u16, message: &str) -> Result<(), Reply> {
    if SHUT_DOWN.contains(&model) {
        let message = format!(
            "The model `{model}` has been deprecated, learn more here: https://platform.openai.com/docs/deprecations"
        );
        return Err(error(404, Some("model_not_found"), &message));
    }
    if SERVED.contains(&model) { Ok(()) } else { Err(error(status, Some("model_not_found"), message)) }
}

/// `name_pointer` leads from a tool to its name.
fn check_tools(request: &Request, name_pointer: &str) -> Result<(), Reply> {
    let tools = items(&request.body["tools"]);
    if tools.len() > MAX_TOOLS {
        let message = format!(
            "Invalid 'tools': array too long. Expected an array with maximum length {MAX_TOOLS}, but got an array \
             with length {} instead.",
            tools.len()
        );
        return Err(error(400, Some("array_above_max_length"), &message));
    }
    match tools.iter().position(|tool| !is_plain_name(tool.pointer(name_pointer).map_or("", text))) {
        Some(at) => Err(invalid(format!("Invalid 'tools[{at}].name': string does not match pattern."))),
        None => Ok(()),
    }
}

pub fn respond(request: &Request, script: &mut Script) -> Answer {
    check_tools(request, "/name")?;
    responses::answer(request, script)
}

/// Chat Completions, as `model` serves it. On Azure the request does not name the model.
pub fn chat(request: &Request, model: &str, script: &mut Script) -> Answer {
    let body = &request.body;
    if model.ends_with("-pro") {
        let message = "This model is only supported in v1/responses and not in v1/chat/completions.";
        return Err(error(404, None, message));
    }
    if body.get("max_tokens").is_some() {
        let message = "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
                       'max_completion_tokens' instead.";
        return Err(error(400, Some("unsupported_parameter"), message));
    }
    check_tools(request, "/function/name")?;
    check_effort(model, body["reasoning_effort"].as_str(), !items(&body["tools"]).is_empty())?;
    let prompt = chat_completions::read(request).map_err(invalid)?;
    let chosen = script.play(prompt).map_err(|Overflow { tokens, window }| {
        let message = format!(
            "Input tokens exceed the configured limit of {window} tokens. Your messages resulted in {tokens} \
             tokens. Please reduce the length of the messages."
        );
        error(400, Some("context_length_exceeded"), &message)
    })?;
    Ok(chat_completions::stream(request, chosen, script.step(), json!({})))
}

/// Chat Completions takes tools only while the model does not reason, which from 5.6 on it does unasked.
fn check_effort(model: &str, effort: Option<&str>, has_tools: bool) -> Result<(), Reply> {
    let always_reasons = model.ends_with("-astra") || ["gpt-6.1-sol", "gpt-6.2-sol"].contains(&model);
    if always_reasons && effort == Some("none") {
        let message = "Unsupported value: 'reasoning_effort' does not support 'none' with this model.";
        return Err(error(400, Some("unsupported_value"), message));
    }
    let reasons = effort.map_or(model >= "gpt-5.6", |effort| effort != "none");
    if reasons && has_tools {
        return Err(invalid(format!(
            "Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. To use \
             function tools, use /v1/responses or set reasoning_effort to 'none'."
        )));
    }
    Ok(())
}

const TAKES_TOOLS_ON_CHAT: &str = "model=(type: openai, model: gpt-5.4-mini)";

#[test]
fn a_long_conversation_needs_only_the_key() {
    let mock = goals::long_conversation_with_overflow(OpenAi::OwnHost, &[]);
    assert_eq!(mock.last_request().path, "/v1/responses");
}

#[test]
fn a_long_conversation_completes_on_chat_completions() {
    goals::long_conversation_with_overflow(OpenAi::Gateway, &[TAKES_TOOLS_ON_CHAT]);
}

#[test]
fn every_served_model_calls_tools_natively() {
    for model in SERVED {
        let mock = goals::one_call(OpenAi::OwnHost, &[&format!("model=(type: openai, model: {model})")]);
        assert!(mock.last_prompt().ends_with_result(), "{model}");
        mock.assert_refused_only_overflows();
    }
}

#[test]
fn tools_still_work_where_chat_completions_refuses_them() {
    for model in ["gpt-6.1-terra", "gpt-6-astra"] {
        goals::one_call(OpenAi::Gateway, &[&format!("model=(type: openai, model: {model})")]);
    }
}

#[test]
fn reasoning_items_come_back_before_their_calls_and_nothing_is_stored() {
    let mock = goals::reasoning_comes_back(OpenAi::OwnHost, &[]);
    assert_eq!(mock.last_request().body["store"], false);
}

#[test]
fn reasoning_that_led_to_nothing_is_not_sent_back() {
    goals::silence_after_a_result(OpenAi::OwnHost, &[]);
}

#[test]
fn an_incomplete_response_is_continued() {
    goals::answer_in_two_pieces(OpenAi::OwnHost, &[]);
}

#[test]
fn notes_follow_results() {
    goals::notes_after_results(OpenAi::OwnHost, &[]);
}

#[test]
fn images_arrive_on_both_apis() {
    assert_eq!(goals::two_images(OpenAi::OwnHost, &[]).last_prompt().images[0], Role::User);
    goals::two_images(OpenAi::Gateway, &[TAKES_TOOLS_ON_CHAT]);
}

#[test]
fn a_limit_on_output_has_the_name_that_each_api_takes() {
    let mock = goals::one_call(OpenAi::OwnHost, &["maxtokens=500"]);
    assert_eq!(mock.last_prompt().max_output, Some(500));
    // A gateway's address does not say that OpenAI is behind it, so one refusal has to.
    let mock = goals::one_call(OpenAi::Gateway, &["maxtokens=500", TAKES_TOOLS_ON_CHAT]);
    assert_eq!((mock.last_prompt().max_output, mock.refusals().len()), (Some(500), 1));
}

#[test]
fn no_more_than_128_tools_are_offered() {
    let agents_own = [
        "useutils=true",
        "usedelegation=true",
        "historyvm=true",
        "contextvirtualization=true",
        "requireapproval=crash",
    ];
    let offered = |more: usize| {
        let mock = Mock::start(OpenAi::OwnHost, Script::saying("Done"));
        let tools = with_mock(&[&format!("many={more}")]);
        mock.answer(&[&["goal=Say hello.", &tools, TAKES_TOOLS_ON_CHAT], &agents_own[..]].concat());
        mock.assert_refused_only_overflows();
        mock.last_prompt().tools.len()
    };
    let room = MAX_TOOLS - offered(0);
    assert_eq!(offered(room), MAX_TOOLS);
    assert!(offered(room + 1) > 0);
}

#[test]
fn an_answer_in_prose_takes_one_request() {
    for protocol in ["usetools=true", "usetools=false"] {
        let mock = Mock::start(OpenAi::OwnHost, Script::saying("Hello to you."));
        assert_eq!(mock.answer(&["goal=Say hello.", &with_mock(&[]), protocol]), "Hello to you.");
        assert_eq!(mock.exchanges().len(), 1);
    }
}

#[test]
fn an_unknown_or_shut_down_model_is_answered_with_those_on_offer() {
    for provider in [OpenAi::OwnHost, OpenAi::Gateway] {
        goals::unknown_model(provider, "model=(type: openai, model: no-such-model)", &["gpt-6.1-terra"]);
    }
    let mock = Mock::start(OpenAi::OwnHost, Script::saying("Done"));
    let message = mock.failure(&["goal=Say hello.", "model=(type: openai, model: gpt-5-mini)"]);
    assert_has(&message, &["has been deprecated", "gpt-6.1-terra"]);
}

#[test]
fn a_stray_github_token_sends_nothing() {
    let mock = Mock::start(OpenAi::OwnHost, Script::saying("Done"));
    let ran = crate::support::run(mock.command_without_key(&["goal=Say hello."]).env("GITHUB_TOKEN", KEY));
    assert!(mock.exchanges().is_empty(), "{:?}", mock.refusals());
    assert_eq!(ran.code, 2);
    assert_has(&ran.stderr, &["OPENAI_API_KEY"]);
    assert!(!ran.stderr.contains("GITHUB_TOKEN"), "{}", ran.stderr);
}
