//! Azure OpenAI: OpenAI's models under the names of deployments, on a versionless API and on dated ones.

use serde_json::json;

use super::mock::{Answer, KEY, Provider, Reply, Request, text};
use super::script::Script;
use super::{chat_completions, goals, openai};

const ENDPOINT: &str = "http://tests.openai.azure.com";

/// Has a deployment named after each model, as the portal suggests, and two with other names.
struct Azure;

fn model_of(deployment: &str) -> Result<&str, Reply> {
    match deployment {
        "older" => Ok("gpt-5.4-mini"),
        "newer" => Ok("gpt-6.1-terra"),
        _ if openai::SERVED.contains(&deployment) => Ok(deployment),
        _ => Err(error(
            404,
            "DeploymentNotFound",
            "The API deployment for this resource does not exist. If you created the deployment within the last \
             5 minutes, please wait a moment and try again.",
        )),
    }
}

fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply::json(status, json!({"error": {"code": code, "message": message}}))
}

impl Provider for Azure {
    fn variables(&self, _: &str) -> Vec<(&'static str, String)> {
        vec![("OPENAI_API_KEY", KEY.into()), ("OPENAI_BASE_URL", format!("{ENDPOINT}/openai/v1/"))]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        // Only the versionless API takes a key as a bearer token.
        let is_versionless = request.path.starts_with("/openai/v1/");
        if request.header("api-key") != KEY && !(is_versionless && request.has_bearer_key()) {
            return Err(error(
                401,
                "401",
                "Access denied due to invalid subscription key or wrong API endpoint.",
            ));
        }
        let is_dated = request.query.contains("api-version=20");
        let named = text(&request.body["model"]);
        match request.path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["openai", "deployments"] if request.query == "api-version=2022-12-01" => {
                Ok(chat_completions::listing(&["older", "newer"]))
            }
            // This route lists the models that could be deployed, and not those that are.
            ["openai", "v1", "models"] => Ok(chat_completions::listing(&openai::SERVED)),
            ["openai", "v1", "responses"] => model_of(named).and_then(|_| openai::respond(request, script)),
            ["openai", "responses"] if is_dated => {
                model_of(named).and_then(|_| openai::respond(request, script))
            }
            ["openai", "v1", "chat", "completions"] => openai::chat(request, model_of(named)?, script),
            ["models", "chat", "completions"] if is_dated => openai::chat(request, model_of(named)?, script),
            ["openai", "deployments", deployment, "chat", "completions"] if is_dated => {
                openai::chat(request, model_of(deployment)?, script)
            }
            _ => Err(error(404, "404", "Resource not found")),
        }
    }
}

fn definition(url: &str, keys: &str) -> String {
    format!("model=(type: openai, key: {KEY}, url: '{ENDPOINT}{url}', {keys})")
}

#[test]
fn a_long_conversation_needs_only_the_key_and_the_address() {
    let mock = goals::long_conversation_with_overflow(Azure, &[]);
    assert_eq!(mock.last_request().path, "/openai/v1/responses");
}

#[test]
fn the_originals_definitions_reach_their_deployments() {
    let dated = "apiVersion: '2025-04-01-preview'";
    for (keys, path) in [
        ("mode: azure-openai-v1, model: newer".to_owned(), "/openai/v1/responses"),
        (
            "mode: azure-v1, model: gpt-6.1-terra, deployment: newer, authType: bearer".to_owned(),
            "/openai/v1/responses",
        ),
        (
            format!("mode: azure-openai-legacy, model: gpt-5.4-mini, deployment: older, {dated}"),
            "/openai/deployments/older/chat/completions",
        ),
        (format!("mode: azure-legacy, model: older, {dated}"), "/openai/deployments/older/chat/completions"),
        (format!("mode: foundry, model: older, {dated}"), "/models/chat/completions"),
    ] {
        let mock = goals::one_call(Azure, &[&definition("", &keys), "maxtokens=500"]);
        assert_eq!(mock.last_request().path, path, "{keys}");
        mock.assert_refused_only_overflows();
    }
}

#[test]
fn a_deployments_own_address_is_used_as_it_is() {
    for (url, keys) in [
        ("/openai/deployments/older", "model: older, apiVersion: '2024-10-21'"),
        ("/openai/deployments/older/chat/completions?api-version=2024-10-21", "model: older"),
    ] {
        goals::one_call(Azure, &[&definition(url, keys)]).assert_refused_only_overflows();
    }
}

#[test]
fn tools_still_work_on_a_dated_api_that_refuses_them() {
    goals::one_call(Azure, &[&definition("", "mode: azure-legacy, model: newer, apiVersion: '2024-10-21'")]);
}

#[test]
fn an_unknown_deployment_is_answered_with_those_that_exist() {
    goals::unknown_model(Azure, "model=(type: openai, model: no-such-model)", &["older", "newer"]);
}
