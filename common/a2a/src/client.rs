//! Sending a task to an agent, and asking after it.

use std::time::Duration;

use common::text::{clip, quoted};
use common::{Code, Error};
use remote::{Miss, Peer};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use crate::{CARD_PATH, Card, Interface, Message, OLDER_CARD_PATH, State, Status, Task, VERSION};

const PATIENCE: Duration = Duration::from_secs(15);
const INTERNAL_ERROR: i64 = -32603;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dialect {
    Rpc,
    Rest,
    /// 0.2 and 0.3.
    OlderRpc,
    /// The original's worker.
    Worker,
    /// With `tasks/send`.
    Draft,
}

pub struct Client {
    pub card: Card,
    /// Says that the card names another origin than the one that gets the requests.
    pub host_notice: Option<String>,
    peer: Peer,
    dialect: Dialect,
    endpoint: Url,
    tenant: String,
}

#[derive(Default)]
pub struct Sent<'s> {
    /// Unique to this message.
    pub id: &'s str,
    pub text: &'s str,
    /// In place of the text, for 1.0.
    pub data: Option<Value>,
    pub context: Option<&'s str>,
    /// A task that waits for this.
    pub task: Option<&'s str>,
    pub metadata: Map<String, Value>,
}

fn dialect_of(interface: &Interface) -> Option<Dialect> {
    let version = interface.protocol_version.as_str();
    match interface.protocol_binding.to_uppercase().as_str() {
        "JSONRPC" if version.starts_with("1.") => Some(Dialect::Rpc),
        "JSONRPC" if version.is_empty() || version.starts_with("0.1") => Some(Dialect::Draft),
        "JSONRPC" => Some(Dialect::OlderRpc),
        "HTTP+JSON" if version.starts_with("1.") => Some(Dialect::Rest),
        "HTTP+JSON" if version.starts_with("0.4") => Some(Dialect::Worker),
        _ => None,
    }
}

/// The path and the query that a card names, on the origin that the operator gave. A card may not send requests, or
/// the token, to another host, and many name one that only they can reach. The operator's query may hold a key, and stays.
fn endpoint(base: &Url, named: &Url) -> Url {
    fn pairs(url: &Url) -> impl Iterator<Item = &str> {
        url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty())
    }
    let is_set = |pair: &str| pairs(base).any(|given| given.split('=').next() == pair.split('=').next());
    let query = pairs(base).chain(pairs(named).filter(|pair| !is_set(pair))).collect::<Vec<_>>().join("&");
    let mut endpoint = base.clone();
    endpoint.set_path(named.path());
    endpoint.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    endpoint
}

impl Client {
    /// Reads the agent's card.
    pub async fn discover(peer: Peer) -> Result<Client, Error> {
        let card = match peer.get(peer.url(&CARD_PATH[1..]), PATIENCE).await {
            Err(Miss::Refused(404 | 405, _)) => peer.get(peer.url(&OLDER_CARD_PATH[1..]), PATIENCE).await?,
            outcome => outcome?,
        };
        let unusable = |why: &str| Error::new(Code::UPSTREAM, format!("The card of {} {why}.", peer.name()));
        let card = Card::deserialize(card).map_err(|_| unusable("is malformed"))?;
        let known =
            card.interfaces().into_iter().filter_map(|interface| Some((dialect_of(&interface)?, interface)));
        let (dialect, interface) = known
            .min_by_key(|(dialect, _)| *dialect)
            .ok_or_else(|| unusable("offers neither JSON-RPC nor HTTP+JSON 1.0"))?;
        let named = peer.base.join(&interface.url).unwrap_or_else(|_| peer.base.clone());
        let host_notice = (named.origin() != peer.base.origin()).then(|| {
            format!(
                "Its card names {}, but requests go to {}, since a card may not send them or the token elsewhere. If the agent is at the card's address, configure that one.",
                clip(&named.origin().ascii_serialization(), 300),
                peer.name()
            )
        });
        let endpoint = endpoint(&peer.base, &named);
        Ok(Client { card, host_notice, peer, dialect, endpoint, tenant: interface.tenant })
    }

    /// An agent that answers without making a task gives one that is complete and has no id.
    pub async fn send(&self, sent: Sent<'_>, patience: Duration) -> Result<Task, Miss> {
        let Sent { id, text, data, context, task, metadata } = sent;
        let (role, part) = match self.dialect {
            Dialect::OlderRpc => ("user", json!({"kind": "text", "text": text})),
            Dialect::Draft => ("user", json!({"type": "text", "text": text})),
            _ => ("ROLE_USER", data.map_or_else(|| json!({"text": text}), |data| json!({"data": data}))),
        };
        let mut params =
            json!({"message": {"messageId": id, "role": role, "parts": [part]}, "metadata": metadata});
        for (key, value) in [("contextId", context), ("taskId", task)] {
            value.into_iter().for_each(|value| params["message"][key] = value.into());
        }
        match self.dialect {
            Dialect::Rpc | Dialect::Rest => params["configuration"] = json!({"returnImmediately": true}),
            Dialect::OlderRpc => {
                params["message"]["kind"] = "message".into();
                params["configuration"] = json!({"blocking": false, "acceptedOutputModes": []});
            }
            Dialect::Worker => context.into_iter().for_each(|context| params["contextId"] = context.into()),
            Dialect::Draft => params["id"] = task.unwrap_or(id).into(),
        }
        let reply = match self.dialect {
            Dialect::Rpc => self.rpc("SendMessage", params, patience).await?,
            Dialect::OlderRpc => self.rpc("message/send", params, patience).await?,
            Dialect::Draft => self.rpc("tasks/send", params, patience).await?,
            Dialect::Rest | Dialect::Worker => {
                self.request(self.below(&["message:send"]), Some(params), patience).await?
            }
        };
        self.task_in(&reply)
    }

    pub async fn get(&self, id: &str) -> Result<Task, Miss> {
        let reply = match self.dialect {
            Dialect::Rpc => self.rpc("GetTask", json!({"id": id}), PATIENCE).await?,
            Dialect::OlderRpc | Dialect::Draft => self.rpc("tasks/get", json!({"id": id}), PATIENCE).await?,
            Dialect::Rest => self.request(self.below(&["tasks", id]), None, PATIENCE).await?,
            Dialect::Worker => {
                let mut url = self.below(&["tasks"]);
                url.query_pairs_mut().append_pair("id", id);
                self.request(url, None, PATIENCE).await?
            }
        };
        self.task_in(&reply)
    }

    pub async fn cancel(&self, id: &str) -> Result<(), Miss> {
        let named = json!({"id": id});
        match self.dialect {
            Dialect::Rpc => self.rpc("CancelTask", named, PATIENCE).await,
            Dialect::OlderRpc | Dialect::Draft => self.rpc("tasks/cancel", named, PATIENCE).await,
            Dialect::Rest => {
                self.request(self.below(&["tasks", &format!("{id}:cancel")]), Some(named), PATIENCE).await
            }
            Dialect::Worker => self.request(self.below(&["tasks:cancel"]), Some(named), PATIENCE).await,
        }
        .map(drop)
    }

    fn below(&self, segments: &[&str]) -> Url {
        let (mut url, tenant) =
            (self.endpoint.clone(), Some(self.tenant.as_str()).filter(|own| !own.is_empty()));
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(tenant).extend(segments);
        }
        url
    }

    async fn request(&self, url: Url, body: Option<Value>, patience: Duration) -> Result<Value, Miss> {
        let version = (self.dialect <= Dialect::Rest).then(|| ("A2A-Version".to_owned(), VERSION.to_owned()));
        let mut reply =
            self.peer.send(url, body.map(|body| body.to_string()), version.as_slice(), patience).await;
        if let (Err(Miss::Unsent(why) | Miss::Refused(_, why) | Miss::Unknown(why)), Some(notice)) =
            (&mut reply, &self.host_notice)
        {
            *why = format!("{}. {notice}", why.trim_end_matches(['.', ':', ' ']));
        }
        reply
    }

    async fn rpc(&self, method: &str, mut params: Value, patience: Duration) -> Result<Value, Miss> {
        if !self.tenant.is_empty() {
            params["tenant"] = self.tenant.as_str().into();
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = self.request(self.endpoint.clone(), Some(body), patience).await?;
        let Some(error) = reply.get("error").filter(|error| !error.is_null()) else {
            return Ok(reply.get_mut("result").map(Value::take).unwrap_or_default());
        };
        let said = clip(error["message"].as_str().unwrap_or_default(), 300);
        let why = format!("{} refuses {method}: {said}", quoted(&self.card.name));
        Err(if error["code"] == INTERNAL_ERROR { Miss::Unknown(why) } else { Miss::Refused(400, why) })
    }

    fn task_in(&self, reply: &Value) -> Result<Task, Miss> {
        let inner = reply.get("task").or(reply.get("message")).unwrap_or(reply);
        let read = match inner.get("status") {
            Some(_) => Task::deserialize(inner).ok(),
            None => Message::deserialize(inner).ok().filter(|said| !said.parts.is_empty()).map(|said| Task {
                context_id: said.context_id.clone().unwrap_or_default(),
                status: Status { state: State::Completed, message: Some(said), timestamp: None },
                ..Task::default()
            }),
        };
        read.ok_or_else(|| {
            Miss::Unknown(format!("{} answered with neither a task nor a message.", self.peer.name()))
        })
    }
}
