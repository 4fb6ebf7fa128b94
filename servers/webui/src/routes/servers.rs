//! The wiki, memory and tools pages are clients of the agent's servers. These routes carry their requests.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use common::connect::{Listing, portability};
use common::{Call, Code, Error, Members, Result, random};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Sent, sent};
use crate::app::App;
use crate::questions::Asker;
use crate::wiki_page::{self, PageView};

const MEMORY: &str = "memory";
const NO_PACK: &str =
    "A pack has every session's memories. It needs `usememory=true`, and no `memorysessionheader`.";
const MAX_WAITING_ATLASES: usize = 4;
/// The atlas brings a policy of its own. This one takes its origin away.
const FOR_THE_ATLAS: &str = "sandbox allow-scripts; frame-ancestors 'self'";

#[derive(Deserialize)]
pub struct Meant {
    /// A conversation with options of its own has servers of its own.
    uuid: Option<String>,
    #[serde(default)]
    server: String,
    /// To connect. Without it, `server` is disconnected.
    mcp: Option<String>,
    /// The `owner` of the questions that it leads to.
    #[serde(default)]
    ticket: String,
}

#[derive(Deserialize)]
pub struct Wanted {
    uuid: Option<String>,
    server: String,
    #[serde(default)]
    kind: Kind,
    name: String,
    #[serde(default)]
    arguments: Members,
    /// The `owner` of the questions that it leads to.
    #[serde(default)]
    ticket: String,
}

#[derive(Deserialize)]
pub struct WantedPage {
    uuid: Option<String>,
    /// `path#anchor`, with both parts percent-encoded.
    address: String,
    /// The `owner` of the questions that it leads to.
    #[serde(default)]
    ticket: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Tool,
    Resource,
    Prompt,
}

fn until_the_stop(app: &App) -> Call {
    Call::new(app.stop.child_token(), None)
}

/// A call whose approvals and other questions go to the page that holds `ticket`.
fn attended(app: &App, ticket: String) -> Call {
    let asker = Asker { questions: app.questions.clone(), owner: ticket, on_change: Box::new(|| ()) };
    until_the_stop(app).with_client(Arc::new(asker))
}

pub async fn list(Sent { app, body, .. }: Sent<Meant>) -> Result<Value> {
    let host = app.host_of(body.uuid.as_deref());
    Ok(json!({"servers": host.servers(), "guests": host.guests()}))
}

pub async fn describe(Sent { app, body, .. }: Sent<Meant>) -> Result<Value> {
    let (host, call) = (app.host_of(body.uuid.as_deref()), until_the_stop(&app));
    let mut all = json!({"identity": host.identity(&body.server, &call).await?, "problems": []});
    let mut problems = Vec::new();
    for listing in [Listing::Tools, Listing::Resources, Listing::Prompts] {
        let items = host.list(&body.server, listing, &call).await;
        all[listing.key()] = items.map_err(|error| problems.push(error.message)).unwrap_or_default().into();
    }
    let offered: HashSet<_> =
        all["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str()).collect();
    let pages = if offered.is_empty() { Vec::new() } else { host.tools_as_sent(&body.server, &call).await? };
    let (tools, findings) = portability::check(&pages, |name| !offered.contains(name));
    let tokens = tools.iter().map(portability::sent_bytes).sum::<usize>() / portability::BYTES_A_TOKEN;
    (all["problems"], all["findings"], all["tokens"]) = (problems.into(), json!(findings), tokens.into());
    Ok(all)
}

pub async fn connect(Sent { app, body, .. }: Sent<Meant>) -> Result<Value> {
    if !app.options.webadvanced {
        return Err(Error::new(
            Code::FORBIDDEN,
            "A server is a program, so connecting to one needs `webadvanced=true`.",
        ));
    }
    let host = app.host_of(body.uuid.as_deref());
    let added = body.mcp.map(|mcp| host.invite(&mcp)).transpose()?;
    added.is_none().then(|| host.dismiss(&body.server));
    Ok(json!({"added": added}))
}

pub async fn call(Sent { app, headers, body }: Sent<Wanted>) -> Result<Value> {
    let Wanted { uuid, server, kind, name, mut arguments, ticket } = body;
    let (host, started) = (app.host_of(uuid.as_deref()), Instant::now());
    let call = attended(&app, ticket);
    if server == MEMORY && host.is_child(MEMORY) && !matches!(kind, Kind::Resource) {
        // A session that the operator's proxy names is not the visitor's to choose.
        let named = app.memory_session(&headers, uuid.as_deref().unwrap_or_default());
        if named.is_some() && name.contains("memory_pack") {
            return Err(Error::new(Code::FORBIDDEN, NO_PACK));
        }
        arguments.retain(|key, _| named.is_none() || !key.eq_ignore_ascii_case("session"));
        if matches!(kind, Kind::Tool) {
            arguments.entry("session").or_insert(named.unwrap_or_else(|| host.memory_session()).into());
        }
    }
    let result = match kind {
        Kind::Tool => host.call(&server, &name, arguments, &call).await?,
        Kind::Resource => host.resource(&server, &name, &call).await?,
        Kind::Prompt => host.prompt(&server, &name, arguments, &call).await?,
    };
    Ok(json!({"result": result, "ms": started.elapsed().as_secs_f64() * 1000.0}))
}

pub async fn wiki_page(Sent { app, body, .. }: Sent<WantedPage>) -> Result<Value> {
    let host = app.host_of(body.uuid.as_deref());
    let uri = format!("wiki-view:{}", body.address);
    let read = Value::from(host.resource("wiki", &uri, &attended(&app, body.ticket)).await?);
    let visuals = app.host.visuals();
    common::blocking(move || {
        let view: PageView =
            serde_json::from_str(read["contents"][0]["text"].as_str().unwrap_or_default())
                .map_err(|_| Error::new(Code::UPSTREAM, "The server `wiki` gave no view of the page."))?;
        Ok(json!(wiki_page::render(view, visuals)))
    })
    .await
}

/// A frame cannot send the token, so it gets an address that works once.
pub async fn prepare_atlas(Sent { app, body, .. }: Sent<Meant>) -> Result<Value> {
    let read = app
        .host_of(body.uuid.as_deref())
        .resource("wiki", "wiki-graph:atlas", &attended(&app, body.ticket))
        .await?;
    let (page, ticket) = (Value::from(read)["contents"][0]["text"].take(), random::handle()?);
    let mut waiting = app.atlases.lock();
    waiting.insert(0, (ticket.clone(), common::json::plain(&page)));
    waiting.truncate(MAX_WAITING_ATLASES);
    Ok(json!({"url": format!("atlas/{ticket}")}))
}

pub async fn atlas(State(app): State<Arc<App>>, Path(ticket): Path<String>) -> Result<Response, StatusCode> {
    let (_, page) =
        app.atlases.lock().extract_if(.., |(own, _)| *own == ticket).next().ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, "text/html; charset=utf-8"), (CONTENT_SECURITY_POLICY, FOR_THE_ATLAS)], page)
        .into_response())
}

/// The memory writes a pack only to a file, which is on this machine since the memory is a child.
pub async fn memory_pack(app: Arc<App>, request: Request) -> Result<Response> {
    let Sent { app, body, .. } = sent::<Meant>(app, request).await?;
    let host = app.host_of(body.uuid.as_deref());
    if !host.is_child(MEMORY) || app.options.memorysessionheader.is_some() {
        return Err(Error::new(Code::FORBIDDEN, NO_PACK));
    }
    let arguments = json!({"op": "export", "file": format!("export-{}.zip", random::handle()?)});
    let made = host.ask(MEMORY, "memory_pack", arguments, &attended(&app, body.ticket)).await?;
    let file = common::json::plain(&made["file"]);
    let read = common::blocking(move || {
        std::fs::read(&file)
            .and_then(|bytes| std::fs::remove_file(&file).map(|()| bytes))
            .map_err(Error::internal)
    });
    Ok(([(CONTENT_TYPE, "application/zip")], read.await?).into_response())
}
