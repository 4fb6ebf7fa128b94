//! Trying each capability that a server declares, with requests that change nothing.

use std::time::Duration;

use common::connect::portability::{Finding, Severity};
use common::connect::{Failure, Fate, Listing};
use common::{Code, Error, Members, Result};
use serde_json::{Value, json};

use crate::session::Session;

const NO_SUCH_METHOD: i64 = -32601;
/// Some servers pass over a method that they lack, and the connection's own limit is minutes.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Stands for an item where the server lists none.
const UNLISTED: &str = "mcptest:unlisted";

struct Probe<'s> {
    session: &'s Session,
    findings: Vec<Finding>,
}

/// Which errors show that the server lacks a method.
#[derive(Clone, Copy, PartialEq)]
enum Refusal {
    /// The request has nothing in it that could be wrong.
    AnyError,
    /// Another error may be about the item that was asked for.
    UnknownMethod,
}

/// `has_tools` says whether the server has listed any.
pub async fn findings(session: &Session, has_tools: bool) -> Result<Vec<Finding>> {
    use Refusal::{AnyError, UnknownMethod};
    let identity = &session.connection.identity;
    let declares = |capability: &str| identity.capabilities.get(capability).is_some();
    // The revision 2026-07-28 has neither `resources/subscribe` nor `logging/setLevel`.
    let has_handshake = identity.protocol_version.as_str() < "2026-07-28";
    let mut probe = Probe { session, findings: Vec::new() };
    let mut completed = json!({"type": "ref/prompt", "name": UNLISTED});
    if declares("tools") && !has_tools {
        probe.list("tools", Listing::Tools).await?;
    }
    if declares("resources") {
        let resources = probe.list("resources", Listing::Resources).await?;
        let templates = probe.list("resources", Listing::Templates).await?;
        let uri = resources.iter().find_map(|resource| resource["uri"].as_str()).unwrap_or(UNLISTED);
        let target = json!({"uri": uri});
        if !resources.is_empty() || !templates.is_empty() {
            probe.ask("resources", "resources/read", target.clone(), UnknownMethod).await?;
        }
        if has_handshake && identity.capabilities["resources"]["subscribe"] == true {
            let capability = "resources/subscribe";
            if probe.ask(capability, "resources/subscribe", target.clone(), UnknownMethod).await?.is_some() {
                probe.ask(capability, "resources/unsubscribe", target, UnknownMethod).await?;
            }
        }
    }
    if declares("prompts") {
        let prompts = probe.list("prompts", Listing::Prompts).await?;
        let needs = |prompt: &&Value| {
            prompt["arguments"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|argument| argument["required"] == true)
                .count()
        };
        if let Some(name) = prompts.iter().min_by_key(needs).and_then(|prompt| prompt["name"].as_str()) {
            probe
                .ask("prompts", "prompts/get", json!({"name": name, "arguments": {}}), UnknownMethod)
                .await?;
            completed["name"] = name.into();
        }
    }
    if declares("completions") {
        let params = json!({"ref": completed, "argument": {"name": UNLISTED, "value": ""}});
        probe.ask("completions", "completion/complete", params, UnknownMethod).await?;
    }
    if has_handshake && declares("logging") {
        probe.ask("logging", "logging/setLevel", json!({"level": "info"}), AnyError).await?;
    }
    Ok(probe.findings)
}

impl Probe<'_> {
    /// The items of the first page.
    async fn list(&mut self, capability: &str, listing: Listing) -> Result<Vec<Value>> {
        let page = self.ask(capability, listing.method(), json!({}), Refusal::AnyError).await?;
        Ok(page.and_then(|page| page.get(listing.key())?.as_array().cloned()).unwrap_or_default())
    }

    async fn ask(
        &mut self,
        capability: &str,
        method: &str,
        params: Value,
        refusal: Refusal,
    ) -> Result<Option<Members>> {
        if self.session.connection.is_closed() {
            return Ok(None);
        }
        let silence =
            || Error::new(Code::TIMEOUT, format!("No reply came in {} s.", PROBE_TIMEOUT.as_secs()));
        let answered = tokio::time::timeout(PROBE_TIMEOUT, self.session.request(method, params)).await;
        let failure = match answered {
            Ok((Ok(result), _)) => return Ok(Some(result)),
            Ok((Err(Failure { error, .. }), _)) if error.code == Code::CANCELLED => return Err(error),
            Ok((Err(failure), _)) => failure,
            Err(_) => silence().into(),
        };
        let is_about_item = refusal == Refusal::UnknownMethod
            && match &failure.fate {
                Fate::Rejected(error) => error["code"] != NO_SUCH_METHOD,
                _ => false,
            };
        // Many servers with resources have no templates, and clients have learnt to go on without them.
        let severity =
            if method == Listing::Templates.method() { Severity::Warning } else { Severity::Error };
        if !is_about_item {
            self.findings.push(Finding {
                severity,
                rule: "capability",
                tool: String::new(),
                path: format!("/capabilities/{capability}"),
                message: format!(
                    "The server declares this capability, but `{method}` fails. {}",
                    failure.error
                )
                .into(),
            });
        }
        Ok(None)
    }
}
