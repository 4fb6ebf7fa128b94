//! `approvalurl`: a service that decides on approvals, in AURA's format.

use common::text::root_cause;
use common::{Code, Error, Headers, Result, blocking, http};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::signing::{Purpose, Signer};
use super::{Decision, Pending};

const MAX_ANSWER_BYTES: usize = 1 << 20;

/// What a configuration file has the webhook sent.
#[derive(Clone, Default)]
pub struct WebhookHeaders {
    pub fixed: HeaderMap,
    /// A header to send, and the caller's header that gives its value. It replaces a fixed one.
    pub forwarded: Vec<(HeaderName, String)>,
}

impl WebhookHeaders {
    fn for_caller(&self, given: &Headers) -> HeaderMap {
        let mut headers = self.fixed.clone();
        for (sent, taken) in &self.forwarded {
            if let Some(value) = given.get(taken).and_then(|value| HeaderValue::try_from(value).ok()) {
                headers.insert(sent.clone(), value);
            }
        }
        headers
    }
}

pub struct Webhook {
    url: Url,
    pub headers: WebhookHeaders,
    signer: Option<Signer>,
    client: OnceCell<Client>,
}

impl Webhook {
    pub fn new(address: &str, headers: WebhookHeaders, signer: Option<Signer>) -> Result<Webhook> {
        let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::option("`approvalurl` must start with http:// or https://."))?;
        if signer.is_some() && url.scheme() == "http" && !http::is_loopback(&url) {
            return Err(Error::option(
                "With `approvalsecret` (AURA_HITL_WEBHOOK_SECRET), a webhook on another machine must start with https://.",
            ));
        }
        Ok(Webhook { url, headers, signer, client: OnceCell::new() })
    }

    /// Waits for the decision for as long as it takes. `request_id` names the run.
    pub async fn ask(&self, pending: &Pending, request_id: &str, caller: &Headers) -> Result<Decision> {
        let Pending { decision_id, request, scope, .. } = pending;
        let mut item = json!({"tool_name": request.tool_name, "arguments": request.arguments});
        if let Some(intent) = &request.tool_call_intent {
            item["tool_call_intent"] = intent.as_str().into();
        }
        let body = json!({
            "version": 1,
            "decision_id": decision_id,
            "request_id": request_id,
            "scope": scope,
            "origin": request.origin,
            "items": [item],
        });
        let mut response = self.post(decision_id, common::json::to_text(&body), caller).await?;
        if !response.status().is_success() {
            return Err(Error::new(Code::UPSTREAM, format!("The webhook answered {}.", response.status())));
        }
        let mut answer = Vec::new();
        while let Some(part) = response.chunk().await.map_err(unreachable)? {
            answer.extend_from_slice(&part);
            if answer.len() > MAX_ANSWER_BYTES {
                return Err(Error::new(
                    Code::TOO_LARGE,
                    format!("The webhook sent over {MAX_ANSWER_BYTES} bytes."),
                ));
            }
        }
        if let Some(signer) = &self.signer {
            signer.verify_decision(decision_id, response.headers(), &answer)?;
        }
        let answer = serde_json::from_slice::<Value>(&answer).ok().filter(Value::is_object);
        answer.and_then(|answer| Decision::deserialize(answer).ok()).ok_or_else(|| {
            Error::new(Code::UPSTREAM, "The webhook's answer has no `approved` of true or false.")
        })
    }

    async fn post(&self, decision_id: &str, body: String, caller: &Headers) -> Result<Response> {
        let connect = || {
            let builder = http::builder_for(&self.url);
            blocking(move || builder.build().map_err(unreachable))
        };
        let client = self.client.get_or_try_init(connect).await?;
        // The type and the signature come last, so that no configured header stands in for them.
        let mut headers = self.headers.for_caller(caller);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(signer) = &self.signer {
            for (name, value) in signer.sign(Purpose::Request, decision_id, body.as_bytes()) {
                let name = HeaderName::try_from(name).map_err(Error::internal)?;
                headers.insert(name, HeaderValue::try_from(value).map_err(Error::internal)?);
            }
        }
        client.post(self.url.clone()).headers(headers).body(body).send().await.map_err(unreachable)
    }
}

/// The message leaves out the URL, which may hold a key.
fn unreachable(error: reqwest::Error) -> Error {
    Error::new(
        Code::UNAVAILABLE,
        format!("The webhook did not answer: {}.", root_cause(&error.without_url())),
    )
}
