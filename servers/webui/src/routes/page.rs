//! What the chat page needs besides the original's routes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agent::session::{Attachment, MAX_ATTACHMENT_BYTES, Session};
use axum::extract::Request;
use axum::response::Response;
use common::{Call, Code, Error, Result, blocking};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Sent, body, reply};
use crate::app::App;
use crate::guard;
use crate::questions::Answer;

/// Within what proxies allow a silent request.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LISTED: usize = 200;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    query: String,
}

#[derive(Deserialize)]
pub struct Known {
    uuid: String,
    #[serde(default)]
    epoch: String,
    #[serde(default)]
    revision: u64,
}

#[derive(Deserialize)]
pub struct Owner {
    #[serde(default)]
    owner: String,
}

#[derive(Deserialize)]
pub struct Answered {
    id: String,
    #[serde(flatten)]
    answer: Answer,
}

/// The newest whose titles hold the query.
pub async fn conversations(Sent { app, body, .. }: Sent<Search>) -> Result<Value> {
    blocking(move || {
        let (shelf, query) = (app.keeping.shelf.as_ref(), body.query.to_lowercase());
        let kept = shelf.map(|shelf| shelf.list()).transpose()?.unwrap_or_default();
        let mut all: HashMap<_, _> = kept.iter().map(|own| (own.id.clone(), (own.changed, Err(own)))).collect();
        all.extend(app.open_chats().into_iter().map(|chat| (chat.id.clone(), (chat.changed(), Ok(chat)))));
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, (changed, _))| std::cmp::Reverse(*changed));
        let shown = all.into_iter().filter_map(|(id, (changed, own))| {
            let title = own.as_ref().map_or_else(|kept| shelf.map(|shelf| shelf.title(kept)), |chat| chat.title())?;
            let changed = changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            let is_wanted = !title.is_empty() && title.to_lowercase().contains(&query);
            is_wanted.then(|| json!({"uuid": id, "title": title, "changed": changed, "busy": own.is_ok_and(|chat| chat.is_busy())}))
        });
        let mut shown: Vec<_> = shown.take(LISTED + 1).collect();
        let is_cut = shown.drain(LISTED.min(shown.len())..).count() > 0;
        Ok(json!({"conversations": shown, "truncated": is_cut}))
    })
    .await
}

/// What has changed since the page's revision. While a turn runs, it waits for something to.
pub async fn chat(Sent { app, body, .. }: Sent<Known>) -> Result<Value> {
    let Some(chat) = app.existing(&body.uuid).await? else {
        return Ok(
            json!({"epoch": "", "revision": 0, "length": 0, "busy": false, "entries": [], "questions": []}),
        );
    };
    let (since, mut changes) =
        (if body.epoch == chat.epoch { body.revision } else { 0 }, chat.transcript.subscribe());
    if chat.is_busy() {
        let changed = async { drop(changes.wait_for(|transcript| transcript.revision > since).await) };
        let _ = tokio::time::timeout(LONGEST_WAIT, app.stop.run_until_cancelled(changed)).await;
    }
    blocking(move || {
        let (is_busy, host, transcript) = (chat.is_busy(), app.host_of(Some(&chat.id)), changes.borrow());
        let (revision, length, news) =
            (transcript.revision, transcript.entries.len(), transcript.news(since));
        drop(transcript);
        Ok(json!({
            "epoch": chat.epoch,
            "revision": revision,
            "length": length,
            "busy": is_busy,
            "model": host.model(),
            "entries": Value::from_iter(news.iter().map(|(at, entry)| entry.shown(*at, host.visuals()))),
            "questions": app.questions.of(&chat.id),
        }))
    })
    .await
}

pub async fn suggestions(Sent { app, .. }: Sent<Owner>) -> Result<Value> {
    let session = Session::new(app.host.clone(), app.settings.clone())?;
    Ok(json!({"suggestions": if app.options.webadvanced { session.suggestions() } else { Vec::new() }}))
}

pub async fn questions(Sent { app, body, .. }: Sent<Owner>) -> Result<Value> {
    Ok(json!({"questions": app.questions.of(&body.owner)}))
}

pub async fn answer(Sent { app, body, .. }: Sent<Answered>) -> Result<Value> {
    app.questions.answer(&body.id, body.answer).map(|()| json!({"status": "ok"}))
}

/// The body is the file. Nothing is kept: the page sends the reply back with its prompt.
pub async fn attach(app: Arc<App>, request: Request) -> Result<Response> {
    if !app.options.useattach {
        return Err(Error::new(Code::FORBIDDEN, "Attachments are off (`useattach`)."));
    }
    let name = guard::parameter(request.uri(), "name")
        .ok_or_else(|| Error::argument("Give the file's name as `?name=`."))?;
    common::expect_upload(&request);
    let (bytes, cancel) = (body(request, MAX_ATTACHMENT_BYTES).await?, app.stop.child_token());
    let (call, _on_leaving) = (Call::new(cancel.clone(), None), cancel.drop_guard());
    blocking(move || Attachment::read(&name, bytes, &call)).await.map(|own| reply(&json!(own)))
}
