//! `workermode=true`: the original's routes for tasks.

use std::sync::Arc;

use a2a::Skill;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use axum::routing::{get, post};
use common::{Error, Headers, Members, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::a2a::{self as modern, Sending};
use super::submitting::Order;
use super::web::{self, body, plain_reply, reply};
use super::{Service, Table};
use crate::crew::NARROWING;
use crate::shared::{Kind, Task};

const MAX_GOAL_CHARS: usize = 10_000;
const SHOWN_EVENTS: usize = 100;
const LISTED_TASKS: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct WorkerOptions {
    /// Also serve the routes by which a parent's `workers` hand over subtasks. `onport` is then 8080 by default.
    #[serde(default)]
    pub workermode: bool,
    /// Turn `useshell` on, and name the skill `shell`.
    #[serde(default)]
    shellworker: bool,
    /// Ids of skills that its card names. A parent picks workers by them.
    #[serde(default)]
    workerskills: Vec<String>,
    /// What it is good at, for the description of its skill `run-goal`.
    #[serde(default)]
    workerspecialties: Vec<String>,
    /// Tags of that skill.
    #[serde(default)]
    workertags: Vec<String>,
}

impl WorkerOptions {
    pub fn check(&self, registers: bool) -> Result<()> {
        match registers && !self.workermode {
            true => Err(Error::option("`workerregurl` needs `workermode=true`.")),
            false => Ok(()),
        }
    }
}

impl Service {
    /// Its name and description.
    pub(super) fn about(&self) -> (String, String) {
        let card = self.roster.only().map(|agent| &agent.card);
        let description = card.map(|card| card.description.clone()).filter(|text| !text.is_empty());
        (
            card.map_or("mini-a", |card| &card.name).to_owned(),
            description.unwrap_or_else(|| "An agent that works goals with its own tools.".to_owned()),
        )
    }

    /// Of several agents, each is a skill.
    pub(super) fn skills(&self) -> Vec<Skill> {
        let options = &self.options.worker;
        let skill = |id: &str, name: &str, description: String, tags: &[String]| Skill {
            tags: tags.iter().cloned().chain([id.to_owned()]).collect(),
            id: id.to_owned(),
            name: name.to_owned(),
            examples: Vec::new(),
            description,
        };
        let described = |text: &str| {
            [text]
                .into_iter()
                .chain(options.workerspecialties.iter().map(String::as_str))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let main: Vec<_> = match self.roster.only() {
            Some(_) => vec![skill("run-goal", "Run a goal", described(&self.about().1), &options.workertags)],
            None => self
                .roster
                .listed()
                .map(|own| {
                    skill(&own.card.id, &own.card.name, described(&own.card.description), &options.workertags)
                })
                .collect(),
        };
        let named: indexmap::IndexSet<_> = options
            .workerskills
            .iter()
            .map(String::as_str)
            .chain(options.shellworker.then_some("shell"))
            .collect();
        main.into_iter().chain(named.into_iter().map(|id| skill(id, id, id.to_owned(), &[]))).collect()
    }
}

pub fn open_routes() -> Table {
    vec![("/info", get(info)), (a2a::OLDER_CARD_PATH, get(card))]
}

pub fn routes() -> Table {
    let posted = |route: Route, status| {
        post(move |State(service): State<Arc<Service>>, headers: HeaderMap, sent: Bytes| async move {
            plain_reply(status, route.answer(&service, &web::headers(&headers), &sent).await)
        })
    };
    vec![
        ("/task", posted(Route::Task, StatusCode::ACCEPTED)),
        ("/status", posted(Route::Status, StatusCode::OK)),
        ("/result", posted(Route::Result, StatusCode::OK)),
        ("/cancel", posted(Route::Cancel, StatusCode::OK)),
        ("/message:send", posted(Route::Send, StatusCode::ACCEPTED)),
        ("/tasks:cancel", posted(Route::CancelTask, StatusCode::OK)),
        ("/tasks", get(tasks)),
        ("/extendedAgentCard", get(card)),
    ]
}

async fn info(State(service): State<Arc<Service>>) -> Response {
    let ((name, description), options) = (service.about(), &service.options);
    let limits = json!({
        "maxConcurrent": service.at_once,
        "defaultTimeoutMs": options.defaulttimeout,
        "maxTimeoutMs": service.max_timeout(),
        "maxSteps": service.roster.agents[0].options.steps.maxsteps,
    });
    let info = json!({
        "status": "ok",
        "name": name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "capabilities": ["run-goal", "planning", "a2a", NARROWING],
        "skills": service.skills(),
        "limits": limits,
        "auth": if options.apitoken.is_some() { "bearer" } else { "none" },
    });
    reply(StatusCode::OK, &info)
}

async fn card(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    let ((name, description), url) = (service.about(), service.url(&headers));
    let interfaces = json!([{"url": url, "transport": "HTTP+JSON"}]);
    let card = json!({
        "protocolVersion": "0.4.0",
        "name": name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "url": url,
        "preferredTransport": "HTTP+JSON",
        "additionalInterfaces": interfaces,
        "interfaces": interfaces,
        "capabilities": {"streaming": false, "pushNotifications": false},
        "skills": service.skills(),
    });
    reply(StatusCode::OK, &card)
}

async fn tasks(State(service): State<Arc<Service>>, headers: HeaderMap, uri: Uri) -> Response {
    let (caller, query) = (service.caller(&web::headers(&headers)), web::query(&uri));
    let found = match query.get("id") {
        Some(id) => service.tasks.get(&caller, id).await.map(|task| json!({"task": modern::shown(&task)})),
        None => service
            .tasks
            .list(&caller, None, LISTED_TASKS)
            .await
            .map(|all| json!({"tasks": Vec::from_iter(all.iter().map(modern::shown))})),
    };
    plain_reply(StatusCode::OK, found)
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Task,
    Status,
    Result,
    Cancel,
    Send,
    CancelTask,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handed {
    goal: String,
    args: Option<Value>,
    timeout: Option<f64>,
    metadata: Option<Members>,
    fork_state: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    #[serde(alias = "id")]
    task_id: String,
    reason: Option<String>,
}

impl Handed {
    fn order(self) -> Result<Order> {
        if self.goal.chars().count() > MAX_GOAL_CHARS {
            return Err(Error::argument(format!(
                "A goal has at most {MAX_GOAL_CHARS} characters. Put the rest in `forkState`."
            )));
        }
        let notes = self.fork_state.map(|fork| {
            Vec::deserialize(&fork["context"])
                .unwrap_or_else(|_| vec![format!("What the agent that sent this knows: {fork}")])
        });
        let metadata = self
            .metadata
            .into_iter()
            .flatten()
            .chain(self.args.map(|args| ("args".to_owned(), args)))
            .collect();
        Ok(Order {
            goal: self.goal,
            notes: notes.unwrap_or_default(),
            context: None,
            message_id: None,
            seconds: self.timeout,
            metadata,
        })
    }
}

impl Route {
    async fn answer(self, service: &Service, headers: &Headers, sent: &[u8]) -> Result<Value> {
        let (tasks, caller) = (&service.tasks, &service.caller(headers));
        let task = match self {
            Route::Task => service.submit(headers, body::<Handed>(sent)?.order()?).await?,
            Route::Send => service.submit(headers, body::<Sending>(sent)?.order()?).await?,
            Route::Status | Route::Result => tasks.get(caller, &body::<Named>(sent)?.task_id).await?,
            Route::Cancel | Route::CancelTask => {
                let Named { task_id, reason } = body(sent)?;
                tasks.cancel(caller, &task_id, reason).await.map_err(|error| match error.code {
                    common::Code::CONFLICT => Error::argument(error.message),
                    _ => error,
                })?
            }
        };
        let Task { id, stage, started, ended, .. } = &task;
        let took = started.map_or(0, |started| ended.unwrap_or_else(crate::now).saturating_sub(started));
        Ok(match self {
            Route::Task => json!({"taskId": id, "status": stage, "createdAt": task.created}),
            Route::Cancel => json!({"taskId": id, "status": stage}),
            Route::Send | Route::CancelTask => json!({"task": modern::shown(&task)}),
            Route::Status => {
                let mut events = tasks.news(caller, id, task.events.saturating_sub(SHOWN_EVENTS)).await?;
                events.retain(|news| news.event != Kind::Text && !news.message.is_empty());
                json!({
                    "taskId": id, "status": stage, "startedAt": started, "elapsed": took, "events": events,
                    "lastActivityAt": task.active, "progress": {"step": task.step}, "approvals": task.approvals,
                })
            }
            Route::Result if !stage.is_over() => {
                return Err(Error::argument(format!("The task is still {}.", stage.name())));
            }
            Route::Result => {
                let answer = task.answer.as_ref();
                let result = json!({
                    "goal": task.goal, "answer": answer.map(|own| &own.value), "format": answer.map(|own| own.format),
                    "metrics": answer.map(|own| &own.metrics), "state": answer.map(|own| &own.state),
                    "reason": answer.and_then(|own| own.reason.as_ref()), "error": task.error, "changes": task.changes,
                });
                json!({"taskId": id, "status": stage, "result": result, "completedAt": ended, "duration": took})
            }
        })
    }
}
