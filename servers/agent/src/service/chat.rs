//! `/v1/models` and `/v1/chat/completions`: an agent as a model. This reads a request, and `completion` answers it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use common::text::{is_plain, quoted};
use common::{Call, Code, Error, Headers, Members, Result, random};
use model::{ToolCall, ToolSpec, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Service;
use super::completion::{Completion, Finished, SESSION_HEADER, failure, model_failure};
use super::web::{self, body, reply};
use crate::agent::Agent;
use crate::format::Format;
use crate::goal::Goal;
use crate::history::{History, Message, text_of, turns_of};
use crate::narration::Narrator;
use crate::seat::Origin;
use crate::shared::{Desk, Feed, Line, Store};

const SESSION_HEADERS: [&str; 2] = [SESSION_HEADER, "x-openwebui-chat-id"];
/// Every event repeats it.
const MAX_SESSION_ID_BYTES: usize = 1000;
const MAX_CLIENT_TOOLS: usize = 128;
/// For which a run waits for the results of a caller's tools.
const HANDOVER_LIFE: Duration = Duration::from_secs(3600);

/// Sampling is the operator's, so `temperature` and the like are not read.
#[derive(Deserialize)]
struct Asked {
    model: Option<String>,
    messages: Vec<Message>,
    stream: Option<bool>,
    #[serde(default)]
    stream_options: Value,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    n: Option<u64>,
    tools: Option<Vec<Value>>,
    #[serde(default)]
    tool_choice: Value,
    #[serde(default)]
    response_format: Value,
    metadata: Option<Members>,
}

/// A run that waits for a caller's tools. The caller never sees the agent's own calls, so they are kept here.
#[derive(Serialize, Deserialize)]
struct Handover {
    turns: Vec<Turn>,
    /// Of each call, the id that the caller got and the model's own.
    ids: Vec<(String, String)>,
}

fn listed(agent: &Agent) -> Value {
    let card = &agent.card;
    let mut entry =
        json!({"id": card.id, "object": "model", "created": card.created / 1000, "owned_by": card.owner});
    if let Some(description) = &agent.overview.description {
        entry["description"] = description.as_str().into();
    }
    entry
}

pub async fn models(State(service): State<Arc<Service>>) -> Response {
    reply(
        StatusCode::OK,
        &json!({"object": "list", "data": Vec::from_iter(service.roster.listed().map(|agent| listed(agent)))}),
    )
}

pub async fn model(State(service): State<Arc<Service>>, Path(id): Path<String>) -> Response {
    service
        .roster
        .select(Some(&id), "the path")
        .map_or_else(|error| model_failure(&error), |agent| reply(StatusCode::OK, &listed(agent)))
}

pub async fn complete(State(service): State<Arc<Service>>, headers: HeaderMap, sent: Bytes) -> Response {
    let asked: Asked = match body(&sent) {
        Ok(asked) => asked,
        Err(error) => return failure(&error),
    };
    drop(sent);
    let agent = match service.roster.select(asked.model.as_deref(), "`model`") {
        Ok(agent) => agent.clone(),
        Err(error) => return model_failure(&error),
    };
    match begin(&service, agent, web::headers(&headers), asked).await {
        Ok(completion) => completion.respond().await,
        Err(error) => failure(&error),
    }
}

impl Asked {
    fn check(&self) -> Result<()> {
        let parts = self.messages.iter().filter_map(|message| message.content.as_array()).flatten();
        let refusals = [
            (self.n.is_some_and(|n| n != 1), "`n` must be 1."),
            (
                parts.into_iter().any(|part| !part["text"].is_string() && !part.is_string()),
                "A message has text, and no image, audio or file.",
            ),
            (
                self.tools.as_ref().is_some_and(|tools| tools.len() > MAX_CLIENT_TOOLS),
                "A request has at most 128 tools.",
            ),
        ];
        refusals
            .into_iter()
            .find(|(applies, _)| *applies)
            .map_or(Ok(()), |(_, why)| Err(Error::argument(why)))
    }

    /// Chat programs send their tools to any model, so those that the agent may not use are left out.
    fn client_tools(&self, agent: &Agent) -> Result<Vec<ToolSpec>> {
        let Some(allowed) = agent.client_tools.as_ref().filter(|_| self.tool_choice != "none") else {
            return Ok(Vec::new());
        };
        let spec = |tool: &Value| {
            let (function, text) =
                (&tool["function"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
            let name = text(&function["name"]);
            if !(1..=64).contains(&name.len()) || !is_plain(&name, "-_") {
                return Err(Error::argument(format!(
                    "A tool is a `function` whose name has 1 to 64 letters, digits, `-` and `_`, unlike {}.",
                    quoted(&name)
                )));
            }
            let schema = Some(&function["parameters"]).filter(|own| own.is_object()).cloned();
            Ok(ToolSpec {
                name,
                description: text(&function["description"]),
                schema: schema.unwrap_or(json!({"type": "object", "properties": {}})),
            })
        };
        let all = self.tools.iter().flatten().map(spec).collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().filter(|spec| allowed.matching(&[&spec.name]).is_some()).collect())
    }

    /// The caller's name for its conversation, if it gives one.
    fn session_id(&self, headers: &Headers) -> Result<Option<String>> {
        let in_metadata =
            self.metadata.as_ref().and_then(|metadata| metadata.get("chat_session_id")?.as_str());
        let in_headers = SESSION_HEADERS.into_iter().filter_map(|name| headers.get(name));
        match in_metadata.into_iter().chain(in_headers).find(|id| !id.is_empty()) {
            Some(id) if id.len() > MAX_SESSION_ID_BYTES => {
                Err(Error::argument(format!("A session's id has at most {MAX_SESSION_ID_BYTES} bytes.")))
            }
            id => Ok(id.map(str::to_owned)),
        }
    }

    fn notes(&self) -> Vec<String> {
        let system =
            self.messages.iter().filter(|message| ["system", "developer"].contains(&message.role.as_str()));
        let schema = self.response_format["json_schema"]
            .get("schema")
            .map(|schema| format!("The answer must fit this JSON Schema: {schema}"));
        system
            .map(|message| format!("The caller adds: {}", text_of(&message.content)))
            .chain(schema)
            .collect()
    }
}

async fn begin(
    service: &Service,
    agent: Arc<Agent>,
    headers: Headers,
    mut asked: Asked,
) -> Result<Completion> {
    asked.check()?;
    let place = service
        .chats
        .clone()
        .try_acquire_owned()
        .map_err(|_| Error::new(Code::BUSY, "Too many chats are running. Retry shortly."))?;
    let (store, caller, notes) = (service.tasks.store.clone(), service.caller(&headers), asked.notes());

    let last = asked.messages.iter().rposition(|message| message.role == "user");
    let mut latest = asked
        .messages
        .split_off(last.ok_or_else(|| Error::argument("`messages` has no message of the user."))?);
    let text = text_of(&latest.remove(0).content);
    if text.trim().is_empty() {
        return Err(Error::argument("The user's last message is empty."));
    }
    let shelf = format!("handover:{caller}:{}", crate::digest([&*agent.card.id]));
    let carried = taken_up(&store, &shelf, turns_of(latest)).await?;
    let mut history = History::of(turns_of(std::mem::take(&mut asked.messages)), carried);

    let named = asked.session_id(&headers)?;
    let is_session_made_up = named.is_none();
    let session_id = named.unwrap_or(format!("cs_{}", random::handle()?));
    let session = crate::digest([&*caller, &session_id]);
    let wants_json = asked.response_format["type"].as_str().is_some_and(|kind| kind.starts_with("json"));
    let id = random::handle()?;
    let streams = asked.stream == Some(true);
    let (sender, news) = tokio::sync::mpsc::unbounded_channel();
    let feed = Feed { sender, streams: streams && !wants_json };
    let client_tools = asked.client_tools(&agent)?;
    let narration = service.options.narration;
    let narrator = if streams {
        Narrator::begin(narration, &agent, &feed, &session_id, &headers, !client_tools.is_empty())
    } else {
        None
    };
    let (call, hangup) = Call::new(service.stop.clone(), None).with_headers(headers).branch();
    let desk = Desk {
        store: store.clone(),
        caller,
        labels: service.labels(call.headers()),
        line: Line::Chat { streams, hangup: hangup.clone() },
        feed: feed.clone(),
        stop: service.stop.clone(),
    };
    let origin = Origin {
        id: id.clone(),
        session: Some(session.clone()),
        session_id: Some(session_id.clone()),
        is_session_made_up,
        narrator,
        desk: Some(desk),
        ..Origin::default()
    };
    let mut goal = Goal { notes, ..Goal::new(&agent, text, origin)? };
    goal.session.get_or_insert(format!("client-{session}"));
    goal.format = if wants_json { Format::Json } else { goal.format };
    goal.seat.client_tools = client_tools;
    goal.seat.max_tokens = asked.max_completion_tokens.or(asked.max_tokens).filter(|most| *most > 0);

    let model = agent.card.id.clone();
    let seconds = service.options.chattimeout;
    let work = tokio::spawn(async move {
        let _place = place;
        let (call, cancel) = call.branch();
        let outcome = in_time(seconds, cancel, agent.work(goal, &mut history, &feed, call)).await?;
        let calls = handed_over(&store, &shelf, history, outcome.handover).await?;
        Ok(Finished { ending: outcome.ending, usage: outcome.metrics.tokens, calls })
    });
    Ok(Completion {
        id: format!("chatcmpl-{id}"),
        created: crate::now() / 1000,
        tells_usage: asked.stream_options["include_usage"] == true,
        tells_steps: narration.customevents,
        tells_errors: narration.providererrors,
        _cancel: hangup.drop_guard(),
        model,
        session_id,
        streams,
        news,
        work,
    })
}

/// After `seconds`, unless that is 0, it cancels `work` and lets it end in good order.
async fn in_time<T>(
    seconds: u64,
    cancel: CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut work = std::pin::pin!(work);
    tokio::select! {
        outcome = &mut work => return outcome,
        () = tokio::time::sleep(Duration::from_secs(seconds)), if seconds > 0 => cancel.cancel(),
    }
    let message =
        format!("The chat took more than {seconds} s (`chattimeout`). What it has done so far stays done.");
    work.await.map_err(|_| Error::new(Code::TIMEOUT, message))
}

/// The calls with ids of their own, since some models count theirs from 0 in every reply.
async fn handed_over(
    store: &Store,
    shelf: &str,
    history: History,
    mut calls: Vec<ToolCall>,
) -> Result<Vec<ToolCall>> {
    let mut ids = Vec::new();
    for call in &mut calls {
        let given = format!("call_{}", random::handle()?);
        ids.push((given.clone(), std::mem::replace(&mut call.id, given)));
    }
    if let Some(first) = calls.first() {
        store.check_room()?;
        store
            .create(
                &format!("{shelf}:{}", first.id),
                &Handover { turns: history.into_work(), ids },
                Some(HANDOVER_LIFE),
            )
            .await?;
    }
    Ok(calls)
}

/// What has followed the goal: the kept run with the caller's results, or else the turns that the caller has `sent`.
async fn taken_up(store: &Store, shelf: &str, sent: Vec<Turn>) -> Result<Vec<Turn>> {
    let Some(Turn::Model(answered)) = sent.last() else { return Ok(sent) };
    let Some((first, _)) = answered.calls.first() else { return Ok(sent) };
    let Some(Handover { mut turns, ids }) = store.get(&format!("{shelf}:{}", first.id)).await? else {
        return Ok(sent);
    };
    if let Some(Turn::Model(step)) = turns.last_mut() {
        for (call, result) in &mut step.calls {
            let given = ids.iter().find(|(_, own)| *own == call.id).map(|(given, _)| given);
            answered
                .calls
                .iter()
                .filter(|(sent, _)| Some(&sent.id) == given)
                .for_each(|(_, sent)| result.clone_from(sent));
        }
    }
    Ok(turns)
}
