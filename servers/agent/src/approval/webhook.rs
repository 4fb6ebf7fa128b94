//! `approvalurl`: a service that decides on approvals, in AURA's format.

use common::text::root_cause;
use common::{Code, Error, Result, blocking, http};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::signing::{Purpose, Signer};
use super::{Decision, Pending};

const MAX_ANSWER_BYTES: usize = 1 << 20;

pub struct Webhook {
    url: Url,
    signer: Option<Signer>,
    client: OnceCell<Client>,
}

impl Webhook {
    pub fn new(address: &str, signer: Option<Signer>) -> Result<Webhook> {
        let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::option("`approvalurl` must start with http:// or https://."))?;
        if signer.is_some() && url.scheme() == "http" && !http::is_loopback(&url) {
            return Err(Error::option(
                "With `approvalsecret` (AURA_HITL_WEBHOOK_SECRET), a webhook on another machine must start with https://.",
            ));
        }
        Ok(Webhook { url, signer, client: OnceCell::new() })
    }

    /// Waits for the decision for as long as it takes. `request_id` names the run.
    pub async fn ask(&self, pending: &Pending, request_id: Option<&str>) -> Result<Decision> {
        let Pending { decision_id, request, scope, .. } = pending;
        let body = json!({
            "version": 1,
            "decision_id": decision_id,
            "request_id": request_id,
            "scope": scope,
            "origin": request.origin,
            "items": [{"tool_name": request.tool_name, "arguments": request.arguments}],
        });
        let mut response = self.post(decision_id, common::json::to_text(&body)).await?;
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

    async fn post(&self, decision_id: &str, body: String) -> Result<Response> {
        let connect = || {
            let builder = http::builder_for(&self.url);
            blocking(move || builder.build().map_err(unreachable))
        };
        let client = self.client.get_or_try_init(connect).await?;
        let mut request = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(signer) = &self.signer {
            for (name, value) in signer.sign(Purpose::Request, decision_id, body.as_bytes()) {
                request = request.header(name, value);
            }
        }
        request.body(body).send().await.map_err(unreachable)
    }
}

/// The message leaves out the URL, which may hold a key.
fn unreachable(error: reqwest::Error) -> Error {
    Error::new(
        Code::UNAVAILABLE,
        format!("The webhook did not answer: {}.", root_cause(&error.without_url())),
    )
}
