//! The original's routes, for programs that were written against them. The page uses most of them too.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use agent::session::{
    Attachment, Exchange, Fate, MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Message, ShowOptions,
};
use axum::extract::State;
use axum::http::Uri;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use common::{Code, Error, Result, blocking, random};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Sent, reply};
use crate::app::App;
use crate::chat::{event_of, plan_of};
use crate::transcript::{self, Entry};
use crate::{guard, html, stream};

const USER: &str = "👤";
/// Rendering takes up to sixty times as much memory.
const MAX_MARKDOWN_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Prompt {
    prompt: String,
    uuid: Option<String>,
    /// As `/api/attach` gives them.
    #[serde(default)]
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
pub struct OfChat {
    #[serde(default)]
    uuid: String,
    request: Option<Wish>,
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Wish {
    Stop,
}

#[derive(Deserialize)]
pub struct Loaded {
    #[serde(default)]
    uuid: String,
    history: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    event: String,
    #[serde(default)]
    message: Value,
}

#[derive(Deserialize)]
pub struct Markdown {
    markdown: String,
}

pub async fn info(State(app): State<Arc<App>>) -> Response {
    let (options, visuals) = (&app.options, app.host.visuals());
    reply(&json!({
        "status": "ok",
        "name": app.host.name(),
        "model": app.host.model(),
        "usehistory": app.keeping.shelf.is_some(),
        "historykeep": app.keeping.is_lasting,
        "historyretention": options.keeping.historyretention,
        "useattach": options.useattach,
        "usestream": app.settings.read().is_ok_and(|show: ShowOptions| show.usestream),
        "usemath": visuals.usemath,
        "usediagrams": visuals.has_diagrams(),
        "usecharts": visuals.usecharts,
        "usemaps": visuals.usemaps,
        "usesvg": visuals.has_svg(),
        "usevectors": visuals.usevectors,
        "useascii": visuals.useascii,
        "webadvanced": options.webadvanced,
        "maxpromptchars": options.maxpromptchars,
        "maxattachments": MAX_ATTACHMENTS,
        "maxattachmentbytes": MAX_ATTACHMENT_BYTES,
    }))
}

pub async fn prompt(Sent { app, headers, body }: Sent<Prompt>) -> Result<Value> {
    let (options, message) = (&app.options, Message { text: body.prompt, attachments: body.attachments });
    if message.text.trim().is_empty() && message.attachments.is_empty() {
        return Err(Error::argument("The prompt is empty."));
    }
    if message.text.chars().count() as u64 > options.maxpromptchars {
        return Err(Error::new(
            Code::TOO_LARGE,
            format!("A prompt has at most {} characters (`maxpromptchars`).", options.maxpromptchars),
        ));
    }
    if !options.useattach && !message.attachments.is_empty() {
        return Err(Error::new(Code::FORBIDDEN, "Attachments are off (`useattach`)."));
    }
    message.check()?;
    let id = body.uuid.filter(|id| !id.is_empty()).map_or_else(new_uuid, Ok)?;
    app.chat(&id).await?.start(app.clone(), message, app.memory_session(&headers, &id))?;
    if !options.logpromptheaders.is_empty() {
        let values = options
            .logpromptheaders
            .iter()
            .filter_map(|name| Some(format!(" {name}={:?}", headers.get(name)?)));
        tracing::info!("A prompt in {id}:{}", values.collect::<String>());
    }
    Ok(json!({"uuid": id}))
}

fn new_uuid() -> Result<String> {
    let hex = random::handle()?;
    Ok(format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]))
}

fn lines_of(entry: &Entry) -> impl Iterator<Item = (&str, &str)> {
    let ending = match entry.state {
        transcript::State::Running => None,
        transcript::State::Answered => Some(("final", &*entry.answer)),
        transcript::State::Stopped => Some(("🛑", "Stopped.")),
        transcript::State::Failed => Some(("❌", entry.remark.as_deref().unwrap_or_default())),
    };
    [(USER, &*entry.goal)]
        .into_iter()
        .chain(entry.activity.iter().map(|act| (event_of(act.note), &*act.text)))
        .chain(ending)
}

pub async fn result(Sent { app, body, .. }: Sent<OfChat>) -> Result<Value> {
    let chat = app.existing(&body.uuid).await?;
    if let Some((chat, Wish::Stop)) = chat.as_ref().zip(body.request) {
        chat.stop();
    }
    let is_busy = chat.as_ref().is_some_and(|chat| chat.is_busy());
    let transcript = chat.as_ref().map(|chat| chat.transcript.borrow());
    let entries = transcript.as_ref().map_or(&[][..], |own| &own.entries);
    let (lines, last) = (entries.iter().flat_map(lines_of), entries.last());
    let block = |(event, text): (&str, &str)| {
        if event == "final" { text.to_owned() } else { format!("> {event} {}", text.replace('\n', "\n> ")) }
    };
    Ok(json!({
        "status": if is_busy { "processing" } else { "finished" },
        "phase": if !is_busy { "finished" } else if last.is_some_and(|own| own.is_planning) { "planning" } else { "execution" },
        "history": Value::from_iter(entries.iter().flat_map(lines_of).map(|(event, message)| json!({"event": event, "message": message}))),
        "content": html::without_markup(&lines.map(block).collect::<Vec<_>>().join("\n\n")),
        "plan": plan_of(last.map_or(&[], |own| &own.plan), is_busy),
        "subagents": last.map_or(&[][..], |own| &own.subtasks),
        "questions": app.questions.of(&body.uuid),
    }))
}

pub async fn stream(app: Arc<App>, uri: Uri) -> Result<Response> {
    let chat = app.chat(&guard::parameter(&uri, "uuid").unwrap_or_default()).await?;
    let events = chat.queue.clone().read(Duration::from_secs(app.options.ssequeuetimeout));
    let events = events.take_until(chat.closed.clone().cancelled_owned()).map(Ok::<_, Infallible>);
    let ping = KeepAlive::new().interval(stream::PING_EVERY).event(Event::default().event("ping").data("{}"));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(ping)).into_response())
}

pub async fn load_history(Sent { app, body, .. }: Sent<Loaded>) -> Result<Value> {
    let mut exchanges = Vec::<Exchange>::new();
    for Line { event, message } in &body.history {
        match (&**event, exchanges.last_mut()) {
            (USER | "user", _) => {
                exchanges.push(Exchange { goal: common::json::plain(message), ..Exchange::default() })
            }
            ("❌", Some(last)) => last.fate = Fate::Failed(common::json::plain(message)),
            ("final", Some(last)) => {
                (last.answer, last.fate) = (common::json::plain(message), Fate::Answered)
            }
            _ => {}
        }
    }
    let chat = app.chat(&body.uuid).await?;
    let mut held = chat.hold()?;
    // What a client has kept of this very conversation lacks its images and results.
    let said = |entry: &Entry| {
        (
            entry.goal.clone(),
            if entry.state == transcript::State::Answered { entry.answer.clone() } else { String::new() },
        )
    };
    let is_known = chat
        .transcript
        .borrow()
        .entries
        .iter()
        .map(said)
        .eq(exchanges.iter().map(|own| (own.goal.clone(), own.answer.clone())));
    if let Some(session) = held.as_mut().filter(|_| !is_known) {
        let saved = session.replace(exchanges);
        app.keeping.note(&chat.id, session);
        chat.recall(session).and(saved)?;
    }
    Ok(json!({"status": "loaded", "uuid": body.uuid, "entries": body.history.len()}))
}

pub async fn clear(Sent { app, body, .. }: Sent<OfChat>) -> Result<Value> {
    app.clear(&body.uuid, app.keeping.is_lasting && !body.force).await.map(|()| json!({"status": "cleared"}))
}

pub async fn md2html(Sent { app, body, .. }: Sent<Markdown>) -> Result<Value> {
    if body.markdown.len() > MAX_MARKDOWN_BYTES {
        return Err(Error::new(
            Code::TOO_LARGE,
            format!("At most {} MiB of Markdown are rendered.", MAX_MARKDOWN_BYTES >> 20),
        ));
    }
    let manner = html::Manner { visuals: app.host.visuals(), highlighted: html::HIGHLIGHTED };
    blocking(move || Ok(json!({"html": html::render(&body.markdown, manner)}))).await
}

pub async fn ping(Sent { app, body, .. }: Sent<OfChat>) -> Result<Value> {
    app.if_open(&body.uuid).map(|_| json!({"status": "ok"}))
}
