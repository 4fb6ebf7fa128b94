//! An open connection. It is never opened again: whoever holds it decides about that.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{CallToolRequest, ClientRequest, GetExtensions, RequestMetaObject, ServerResult};
use rmcp::service::{PeerRequestOptions, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::failure::{self, Failure, Fate};
use super::handler::{self, Aside, Ear, Handler};
use super::oauth::Authority;
use super::opening::{Opened, Opener};
use super::transport::outgoing::{CallParams, outline};
use super::transport::process::Life;
use super::{Definition, Event, Observer};
use crate::serve::pending::Pending;
use crate::{Call, Code, Error, Result};

/// Without `timeout`, a call may take any time as long as it shows progress this often.
const SILENCE: Duration = Duration::from_secs(300);
const MAX_QUESTION_ROUNDS: usize = 20;
const MAX_SIGN_INS: usize = 2;
const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 50_000;
const CLOSE_PATIENCE: Duration = Duration::from_secs(3);
/// Keys of `_meta` that describe one hop and must not travel to the next.
const HOP_META: &str = "io.modelcontextprotocol/";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    Tools,
    Prompts,
    Resources,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Listing {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl Listing {
    pub fn method(self) -> &'static str {
        ["tools/list", "prompts/list", "resources/list", "resources/templates/list"][self as usize]
    }

    /// The key of the items in a result.
    pub fn key(self) -> &'static str {
        ["tools", "prompts", "resources", "resourceTemplates"][self as usize]
    }

    /// The key of what names an item.
    pub fn name_key(self) -> &'static str {
        ["name", "name", "uri", "uriTemplate"][self as usize]
    }

    pub fn name(self, item: &Value) -> Option<&str> {
        item[self.name_key()].as_str().filter(|name| !name.is_empty())
    }
}

/// What a server says of itself.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub server_info: Map<String, Value>,
    pub protocol_version: String,
    pub transport: &'static str,
    pub capabilities: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
}

impl Identity {
    pub fn name(&self) -> &str {
        self.server_info.get("name").and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether it is one of this program's servers.
    pub fn is_own(&self) -> bool {
        self.name().starts_with("mini-a-")
    }

    pub fn offers(&self, listing: Listing) -> bool {
        self.capabilities.get(["tools", "prompts", "resources", "resources"][listing as usize]).is_some()
    }
}

pub struct Connection {
    pub identity: Identity,
    definition: Arc<Definition>,
    peer: Peer<RoleClient>,
    service: Mutex<Option<RunningService<RoleClient, Handler>>>,
    has_handshake: bool,
    keeps_literals: bool,
    closed: CancellationToken,
    life: Option<Arc<Life>>,
    authority: Option<Arc<Authority>>,
}

impl Connection {
    pub async fn open(definition: Arc<Definition>, observer: Arc<dyn Observer>) -> Result<Connection> {
        let opened = Opener { definition: definition.clone(), observer: observer.clone() }.open().await;
        let Opened { service, transport, closed, life, authority } =
            opened.map_err(|error| Error::new(error.code, definition.scrub(&error.message)))?;
        let info = service.peer_info().ok_or_else(|| Error::internal("a handshake left no result"))?;
        let identity = Identity {
            server_info: json!(info.server_info).as_object().cloned().unwrap_or_default(),
            protocol_version: info.protocol_version.to_string(),
            capabilities: json!(info.capabilities),
            instructions: info.instructions.clone(),
            transport,
        };
        if let Some(wanted) = definition.protocol.as_ref().filter(|wanted| **wanted != info.protocol_version)
        {
            let message = format!("`protocol` is {wanted}, but the server speaks {}.", info.protocol_version);
            return Err(Error::option(message));
        }
        let (peer, has_handshake) = (service.peer().clone(), info.protocol_version.has_initialize());
        let keeps_literals = observer.wants_literals();
        if !has_handshake {
            let listening = listen(peer.clone(), identity.capabilities.clone(), observer, closed.clone());
            tokio::spawn(closed.clone().run_until_cancelled_owned(listening));
        }
        let service = Mutex::new(Some(service));
        Ok(Connection {
            identity,
            definition,
            peer,
            service,
            has_handshake,
            keeps_literals,
            closed,
            life,
            authority,
        })
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// Resolves, to the reason, once no more requests can be made.
    pub async fn closed(&self) -> String {
        self.closed.cancelled().await;
        format!("The server closed the connection.{}", self.account().await)
    }

    /// Also waits for the server's process to end.
    pub async fn close(&self) {
        self.closed.cancel();
        let service = self.service.lock().take();
        let closing = async {
            if let Some(mut service) = service {
                let _ = service.close().await;
            }
            if let Some(life) = &self.life {
                life.ended.cancelled().await;
            }
        };
        let _ = timeout(CLOSE_PATIENCE, closing).await;
    }

    async fn account(&self) -> String {
        match &self.life {
            Some(life) => life.account().await,
            None => String::new(),
        }
    }

    /// Every item, each name once. What has no name is left out.
    pub async fn list(&self, listing: Listing, call: &Call) -> Result<Vec<Value>, Failure> {
        let (mut items, mut names) = (self.pages(listing, call).await?.concat(), HashSet::new());
        items.retain(|item| listing.name(item).is_some_and(|name| names.insert(name.to_owned())));
        Ok(items)
    }

    /// As the server sends them.
    pub async fn pages(&self, listing: Listing, call: &Call) -> Result<Vec<Vec<Value>>, Failure> {
        let (mut pages, mut count, mut cursors) = (Vec::new(), 0, HashSet::new());
        let mut cursor = None;
        loop {
            let (page, next) = self.page(listing, cursor, call).await?;
            count += page.len();
            pages.push(page);
            cursor = next.filter(|next| cursors.insert(next.clone()));
            if cursor.is_none() && count <= MAX_ITEMS {
                return Ok(pages);
            }
            if cursors.len() >= MAX_PAGES || count >= MAX_ITEMS {
                let message = format!("The server lists over {MAX_ITEMS} items, or {MAX_PAGES} pages.");
                return Err(Error::new(Code::TOO_LARGE, message).into());
            }
        }
    }

    /// Some items, and the cursor of the next ones.
    pub async fn page(
        &self,
        listing: Listing,
        cursor: Option<String>,
        call: &Call,
    ) -> Result<(Vec<Value>, Option<String>), Failure> {
        const NO_SUCH_METHOD: i64 = -32601;
        // Some servers have tools and forget to say so.
        if listing != Listing::Tools && !self.identity.offers(listing) {
            return Ok(Default::default());
        }
        let params = cursor.map(|cursor| ("cursor".to_owned(), cursor.into())).into_iter().collect();
        let mut result = match self.request(listing.method(), params, call).await {
            Err(Failure { fate: Fate::Rejected(error), .. }) if error["code"] == NO_SUCH_METHOD => Map::new(),
            outcome => outcome?,
        };
        let items = match result.remove(listing.key()) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        };

        let next = result.get("nextCursor").and_then(Value::as_str).filter(|next| !next.is_empty());
        Ok((items, next.map(str::to_owned)))
    }

    /// Progress and questions go to `call`'s client, and its cancellation goes to the server.
    pub async fn request(
        &self,
        method: &str,
        params: Map<String, Value>,
        call: &Call,
    ) -> Result<Map<String, Value>, Failure> {
        self.send(method, params.into(), call).await
    }

    /// [`Connection::request`] for a caller that still needs `params`, which may be large.
    pub async fn send(
        &self,
        method: &str,
        params: Arc<Map<String, Value>>,
        call: &Call,
    ) -> Result<Map<String, Value>, Failure> {
        let mut failure = tokio::select! {
            outcome = self.converse(method, params, call) => match outcome {
                Ok(mut result) => {
                    for member in result.values_mut() {
                        self.settle_literals(method, member);
                    }
                    return Ok(result);
                }
                Err(failure) => failure,
            },
            cancelled = call.cancelled() => return Err(cancelled.into()),
        };

        if matches!(failure.fate, Fate::Undelivered | Fate::Lost) {
            self.closed.cancel();
            failure.error.message += &self.account().await;
        }
        failure.error.message = self.definition.scrub(&failure.error.message);
        if let Fate::Rejected(json) = &mut failure.fate {
            self.settle_literals(method, json);
            self.definition.scrub_json(json);
        }
        Err(failure)
    }

    fn settle_literals(&self, method: &str, value: &mut Value) {
        match method {
            _ if self.keeps_literals => {}
            "tools/list" => crate::json::round_literals(value),
            _ => crate::json::unmark_literals(value),
        }
    }

    /// From 2026-07-28 on, a server asks by ending the request, which is then made again with the answers.
    async fn converse(
        &self,
        method: &str,
        mut params: Arc<Map<String, Value>>,
        call: &Call,
    ) -> Result<Map<String, Value>, Failure> {
        let mut meta = onward_meta(params.get("_meta").cloned());
        meta.remove("progressToken");
        if !self.has_handshake && !call.can_elicit() {
            meta.insert(format!("{HOP_META}clientCapabilities"), json!({}));
        }
        for _ in 0..MAX_QUESTION_ROUNDS {
            let mut result = self.exchange(method, &params, &meta, call).await?;
            let own_meta = onward_meta(result.shift_remove("_meta"));
            if result.shift_remove("resultType").is_none_or(|kind| kind != "input_required") {
                result.retain(|key, _| key != "ttlMs" && key != "cacheScope");
                result.extend((!own_meta.is_empty()).then(|| ("_meta".to_owned(), own_meta.into())));
                return Ok(result);
            }
            let mut answers = Map::new();
            for (key, question) in
                result.get("inputRequests").and_then(Value::as_object).into_iter().flatten()
            {
                if question["method"] != "elicitation/create" {
                    let message = format!(
                        "The server asks for {}, which this client does not offer.",
                        question["method"]
                    );
                    return Err(Failure::new(Fate::GivenUp, Code::UPSTREAM, &message));
                }
                let mut form = question["params"].clone();
                crate::json::round_literals(&mut form);
                let answer = call.elicit(form).await?;
                answers.insert(key.clone(), answer.unwrap_or_else(handler::unanswered));
            }
            let params = Arc::make_mut(&mut params);
            params.insert("inputResponses".into(), answers.into());
            params.remove("requestState");
            params.extend(result.remove_entry("requestState"));
        }
        Err(Error::new(
            Code::UPSTREAM,
            format!("The server still had questions after {MAX_QUESTION_ROUNDS} rounds."),
        )
        .into())
    }

    async fn exchange(
        &self,
        method: &str,
        params: &Arc<Map<String, Value>>,
        meta: &Map<String, Value>,
        call: &Call,
    ) -> Result<Map<String, Value>, Failure> {
        let gone = || Failure::new(Fate::Undelivered, Code::UNAVAILABLE, "The server closed the connection.");
        let mut sign_ins = 0;
        loop {
            let (asides, heard) = mpsc::channel(256);
            let mut request = typed(method, params)?;
            request.extensions_mut().insert(Ear { asides, owner: call.owner().into() });
            let meta: RequestMetaObject =
                serde_json::from_value(meta.clone().into()).map_err(Error::internal)?;
            let seen = self.authority.as_ref().map(|authority| authority.generation());
            if self.is_closed() {
                return Err(gone());
            }
            let sent =
                self.peer.send_request_with_option(request, PeerRequestOptions::no_options().with_meta(meta));
            let error = match self.attend(Pending(Some(sent.await.map_err(|_| gone())?)), heard, call).await?
            {
                Ok(result) => return Ok(untyped(result)),
                Err(error) => error,
            };
            let challenge = match &error {
                ServiceError::TransportSend(error) if sign_ins < MAX_SIGN_INS => {
                    failure::challenge(error.error.as_ref())
                }
                _ => None,
            };
            let Some((challenge, (authority, seen))) = challenge.zip(self.authority.as_ref().zip(seen))
            else {
                return Err(Failure::of(error));
            };
            authority.authorize(&challenge, seen).await?;
            sign_ins += 1;
        }
    }

    /// Waits for the answer. The time in which a person is asked something does not count.
    async fn attend(
        &self,
        mut pending: Pending<RoleClient>,
        mut asides: mpsc::Receiver<Aside>,
        call: &Call,
    ) -> Result<Result<ServerResult, ServiceError>> {
        let patience = self.definition.timeout.unwrap_or(SILENCE);
        let mut deadline = Instant::now() + patience;
        while let Some(handle) = &mut pending.0 {
            tokio::select! {
                biased;
                Some(aside) = asides.recv() => match aside {
                    Aside::Progress(progress) => {
                        call.progress(progress);
                        if self.definition.timeout.is_none() {
                            deadline = Instant::now() + patience;
                        }
                    }
                    Aside::Question(question, reply) => {
                        let asked = Instant::now();
                        tokio::select! {
                            answer = call.elicit(question) => drop(reply.send(answer?.unwrap_or_else(handler::unanswered))),
                            // The server has ended, or no longer waits.
                            answer = &mut handle.rx => {
                                pending.0 = None;
                                return Ok(answer.unwrap_or(Err(ServiceError::TransportClosed)));
                            }
                        }
                        deadline += asked.elapsed();
                    }
                },
                answer = &mut handle.rx => {
                    pending.0 = None;
                    return Ok(answer.unwrap_or(Err(ServiceError::TransportClosed)));
                }
                () = sleep_until(deadline) => break,
            }
        }
        let message = format!(
            "The server did not answer within {} ms, and was told to stop. The connection's `timeout` sets that.",
            patience.as_millis()
        );
        Err(Error::new(Code::TIMEOUT, message))
    }
}

/// From 2026-07-28 on, changes come only on a subscription.
async fn listen(
    peer: Peer<RoleClient>,
    capabilities: Value,
    observer: Arc<dyn Observer>,
    closed: CancellationToken,
) {
    let changing = ["tools", "prompts", "resources"]
        .into_iter()
        .filter(|list| capabilities[list]["listChanged"] == true);
    let filter: Map<_, _> = changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    let Some(filter) = (!filter.is_empty()).then(|| serde_json::from_value(filter.into()).ok()).flatten()
    else {
        return;
    };
    let mut is_renewal = false;
    loop {
        let mut subscription = match peer.listen(Clone::clone(&filter)).await {
            Ok(subscription) => subscription,
            Err(ServiceError::TransportSend(_)) if is_renewal => return closed.cancel(),
            Err(_) => return,
        };
        if is_renewal {
            observer.see(Event::Changed(Change::Tools));
        }
        while let Ok(Some(notice)) = subscription.next().await {
            handler::change(&notice).into_iter().for_each(|change| observer.see(Event::Changed(change)));
        }
        is_renewal = true;
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

fn onward_meta(meta: Option<Value>) -> Map<String, Value> {
    let Some(Value::Object(mut meta)) = meta else { return Map::new() };
    meta.retain(|key, _| !key.starts_with(HOP_META));
    meta
}

fn typed(method: &str, params: &Arc<Map<String, Value>>) -> Result<ClientRequest> {
    let malformed = |error| Error::argument(format!("The request is malformed: {error}."));
    let is_call = method == "tools/call";
    let copied = params.iter().filter_map(|(key, value)| match key.as_str() {
        "_meta" => None,
        "arguments" if is_call && value.is_object() => Some((key, outline(value)?)),
        _ => Some((key, value.clone())),
    });
    let copied: Value = copied.collect();
    if !is_call {
        return serde_json::from_value(json!({"method": method, "params": copied})).map_err(malformed);
    }
    let mut request: ClientRequest =
        CallToolRequest::new(serde_json::from_value(copied).map_err(malformed)?).into();
    request.extensions_mut().insert(CallParams(params.clone()));
    Ok(request)
}

fn untyped(result: ServerResult) -> Map<String, Value> {
    let json = match result {
        ServerResult::CustomResult(custom) => custom.0,
        typed => serde_json::to_value(typed).unwrap_or_default(),
    };
    if let Value::Object(members) = json { members } else { Map::new() }
}
