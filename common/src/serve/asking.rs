//! Questions to the client, in both of the protocol's ways: as a request of the server's, or from 2026-07-28 on as
//! a result that the client answers by calling again.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    ClientCapabilities, InputRequests, InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::{Value, json};

use super::pending::Pending;
use crate::{Asked, Client, Code, Error, Result};

pub const USER_PATIENCE: Duration = Duration::from_secs(600);
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

pub struct Asking {
    context: RequestContext<RoleServer>,
    can: ClientCapabilities,
    answers: InputResponses,
    open: Mutex<InputRequests>,
}

impl Asking {
    pub fn new(
        context: &RequestContext<RoleServer>,
        answers: Option<InputResponses>,
        is_stateless: bool,
    ) -> Asking {
        Asking {
            can: context.client_capabilities().filter(|_| !is_stateless).unwrap_or_default(),
            context: context.clone(),
            answers: answers.unwrap_or_default(),
            open: Mutex::default(),
        }
    }

    /// What to reply in place of the call's outcome.
    pub fn open_questions(&self) -> Option<InputRequiredResult> {
        Some(std::mem::take(&mut *self.open.lock()))
            .filter(|open| !open.is_empty())
            .map(InputRequiredResult::from_input_requests)
    }

    pub fn elicitation_modes(&self) -> Vec<&'static str> {
        let Some(modes) = &self.can.elicitation else { return Vec::new() };
        let form = (modes.form.is_some() || modes.url.is_none()).then_some("form");
        form.into_iter().chain(modes.url.as_ref().map(|_| "url")).collect()
    }

    pub fn lends_model(&self) -> bool {
        self.can.sampling.is_some()
    }

    /// Some clients declare the extension under older revisions too, where they cannot follow a task.
    pub fn takes_tasks(&self) -> bool {
        self.can.supports_tasks() && self.ends_requests()
    }

    /// Whether a question ends the request that it is about.
    pub fn ends_requests(&self) -> bool {
        self.context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
    }

    pub async fn ask(&self, request: Value, patience: Duration) -> Result<Value> {
        if self.ends_requests() {
            // An answer counts only for the very question that it was given to.
            let key = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(request.to_string().as_bytes()));
            if let Some(answer) = self.answers.get(&key) {
                return Ok(answer.clone());
            }
            self.open.lock().insert(key, serde_json::from_value(request).map_err(Error::internal)?);
            return Err(Error::new(Code("input-required"), "The client must answer a question first."));
        }
        let method = request["method"].as_str().unwrap_or_default().to_owned();
        let request: ServerRequest = serde_json::from_value(request).map_err(Error::internal)?;
        let failed = |why: &str| {
            Error::new(Code::UNAVAILABLE, format!("The client {why} `{method}`, so nothing was done."))
        };
        let answered = async {
            let sent = self.context.peer.send_request_with_option(request, PeerRequestOptions::no_options());
            let mut pending = Pending(sent.await.ok());
            let answer = (&mut pending.0.as_mut()?.rx).await;
            pending.0 = None;
            answer.ok()?.ok()
        };
        let answer = tokio::select! {
            answer = tokio::time::timeout(patience, answered) => answer,
            () = self.context.ct.cancelled() => return Err(failed("cancelled the call during")),
        };
        let answer = answer.map_err(|_| failed("did not answer"))?.ok_or_else(|| failed("refused"))?;
        serde_json::to_value(answer).map_err(Error::internal)
    }
}

impl Client for Asking {
    fn can_elicit(&self) -> bool {
        !self.elicitation_modes().is_empty()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async move {
            if !self.elicitation_modes().contains(&params["mode"].as_str().unwrap_or("form")) {
                return Ok(None);
            }
            self.ask(json!({"method": "elicitation/create", "params": params}), USER_PATIENCE).await.map(Some)
        })
    }

    fn roots(&self) -> Asked<'_, Option<Vec<PathBuf>>> {
        Box::pin(async move {
            if self.can.roots.is_none() {
                return Ok(None);
            }
            let answer = self.ask(json!({"method": "roots/list"}), CLIENT_PATIENCE).await?;
            let local = |root: &Value| url::Url::parse(root["uri"].as_str()?).ok()?.to_file_path().ok();
            let roots = answer["roots"].as_array().filter(|roots| !roots.is_empty());
            Ok(roots.map(|roots| roots.iter().filter_map(local).collect()))
        })
    }
}
