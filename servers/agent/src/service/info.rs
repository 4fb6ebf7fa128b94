//! `/health` and `/aura/info`: what AURA's clients ask before they chat.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use common::credentials::Redactor;
use common::text::quoted;
use common::{Call, Error, Headers, Members, Result};
use futures_util::future::join_all;
use proxy_server::Found;
use serde_json::{Value, json};

use super::Service;
use super::completion::failure;
use super::web::{self, reply};
use crate::agent::{Agent, model_id};

/// For the servers of one agent to list their tools.
const LISTING_TIME: Duration = Duration::from_secs(30);

/// Always 200, so that a probe of liveness does not restart a replica for its store's sake. `/readyz` tells of readiness.
pub async fn health(State(service): State<Arc<Service>>) -> Response {
    let store = &service.tasks.store;
    let started = Instant::now();
    let is_up = store.beat().await.is_ok();
    let health = json!({
        "status": if is_up { "healthy" } else { "degraded" },
        "timestamp": crate::shared::iso(crate::now()),
        "aura_version": env!("CARGO_PKG_VERSION"),
        "a2a_server": {"version": ::a2a::VERSION},
        "session_store": {
            "backend": if store.is_shared() { "redis" } else { "memory" },
            "ping": {"ok": is_up, "latency_ms": started.elapsed().as_millis() as u64},
        },
    });
    reply(StatusCode::OK, &health)
}

/// How much `?detail=` asks to know of the servers' tools.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    None,
    Summary,
    Full,
}

impl Detail {
    fn parse(list: &str) -> Result<Detail> {
        list.split(',').try_fold(Detail::None, |most, word| match word.trim() {
            "" => Ok(most),
            "tools:summary" => Ok(most.max(Detail::Summary)),
            "tools" => Ok(Detail::Full),
            other => Err(Error::argument(format!(
                "`detail` is tools or tools:summary, and not {}.",
                quoted(other)
            ))),
        })
    }

    fn shown(self, found: &Found) -> Members {
        let keys: &[&str] = match self {
            Detail::Full => {
                &["name", "title", "description", "inputSchema", "outputSchema", "annotations", "_meta"]
            }
            _ => &["name", "description"],
        };
        keys.iter().filter_map(|key| Some(((*key).to_owned(), found.tool.listed.get(key)?.clone()))).collect()
    }
}

pub async fn info(State(service): State<Arc<Service>>, headers: HeaderMap, uri: Uri) -> Response {
    let detail = match Detail::parse(web::query(&uri).get("detail").map_or("", String::as_str)) {
        Ok(detail) => detail,
        Err(error) => return failure(&error),
    };
    let headers = web::headers(&headers);
    let agents: Vec<_> = service.roster.listed().map(|agent| described(agent, detail, &headers)).collect();
    let mut info = json!({"agents": join_all(agents).await});
    if let Some(name) = &service.roster.usual {
        info["default_agent"] = name.as_str().into();
    }
    common::json::unmark_literals(&mut info);
    reply(StatusCode::OK, &info)
}

async fn described(agent: &Agent, detail: Detail, headers: &Headers) -> Value {
    let model = agent.model_id();
    let mut info =
        json!({"id": agent.card.id, "model": model, "mcp_servers": servers(agent, detail, headers).await});
    if let Some(description) = &agent.overview.description {
        info["description"] = description.as_str().into();
    }
    let mut posts: Vec<_> = agent.team.iter().flat_map(|team| &team.workers).collect();
    posts.sort_by(|a, b| a.name.cmp(&b.name));
    let mut workers = Vec::new();
    for post in posts {
        let mut worker = json!({"name": post.name, "description": post.description});
        if let Some(other) = post.model.as_ref().map(model_id).filter(|other| *other != model) {
            worker["model"] = other.into();
        }
        workers.push(worker);
    }
    if !workers.is_empty() {
        info["workers"] = workers.into();
    }
    info
}

/// The servers of the agent's file. One that cannot list its tools for this caller has no `tools`.
async fn servers(agent: &Agent, detail: Detail, headers: &Headers) -> Value {
    let of_file = &agent.overview.servers;
    let mut servers = Value::from_iter(of_file.iter().map(|(name, server)| (name.clone(), json!(server))));
    if detail == Detail::None {
        return servers;
    }
    let hub = agent.toolbox.hub_for(headers);
    let call = Call::default();
    let listing = |name: String| {
        let (hub, call) = (&hub, &call);
        async move {
            let settled = tokio::time::timeout(LISTING_TIME, hub.settle(|id| id == name, call)).await;
            settled.ok()?.ok()?.into_iter().find(|server| server.id == name && server.problem.is_none())
        }
    };
    let listings: Vec<_> = of_file.keys().cloned().map(listing).collect();
    for server in join_all(listings).await.into_iter().flatten() {
        let tools = server.tools.iter().map(|found| detail.shown(found)).collect();
        servers[&server.id]["tools"] = without_secrets(tools, agent.record.configured());
    }
    servers
}

/// Only known values go. A log's rules would also blank a schema's `password`, and prose about tokens.
fn without_secrets(value: Value, redactor: &Redactor) -> Value {
    match value {
        Value::String(text) => redactor.answer(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| without_secrets(item, redactor)).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(name, member)| (redactor.answer(&name).into_owned(), without_secrets(member, redactor)))
            .collect(),
        other => other,
    }
}
