//! A2A's methods.

use a2a::{Message, State};
use common::text::quoted;
use common::{Code, Error, Headers, Members, Result};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::shape::{shown, updates};
use crate::approval::Decision;
use crate::service::Service;
use crate::service::submitting::Order;
use crate::service::web::bad_body;
use crate::shared::{Desk, Task};
use crate::tools::typed;

pub const NOT_CANCELABLE: Code = Code("not-cancelable");
pub const NO_PUSH: Code = Code("no-push");
pub const UNSUPPORTED: Code = Code("unsupported");
pub const WRONG_CONTENT: Code = Code("wrong-content");
pub const NO_METHOD: Code = Code("no-method");

const USUAL_PAGE: usize = 50;

pub enum Answer {
    One(Value),
    Many(BoxStream<'static, Result<Value>>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sending {
    message: Message,
    configuration: Option<Configuration>,
    metadata: Option<Members>,
    /// Where the original has it.
    context_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    return_immediately: bool,
    timeout_seconds: Option<f64>,
    task_push_notification_config: Option<Value>,
}

#[derive(Deserialize)]
struct Decided {
    decision_id: String,
    #[serde(flatten)]
    decision: Decision,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listing {
    context_id: Option<String>,
    status: Option<String>,
    #[schemars(range(min = 1, max = 100))]
    page_size: Option<usize>,
    page_token: Option<String>,
    status_timestamp_after: Option<String>,
    #[serde(default)]
    include_artifacts: bool,
    history_length: Option<usize>,
}

fn no_push() -> Error {
    Error::new(NO_PUSH, "This agent sends no push notifications. Subscribe to the task, or poll it.")
}

impl Sending {
    pub fn order(self) -> Result<Order> {
        let (message, configuration) = (self.message, self.configuration.unwrap_or_default());
        if message.parts.iter().any(|part| part.written().is_none()) {
            return Err(Error::new(WRONG_CONTENT, "A message has parts of text and data, and no file."));
        } else if configuration.task_push_notification_config.is_some() {
            return Err(no_push());
        }
        Ok(Order {
            goal: message.text(),
            context: message.context_id.or(self.context_id),
            message_id: Some(message.message_id),
            seconds: configuration.timeout_seconds,
            metadata: message.metadata.into_iter().chain(self.metadata.into_iter().flatten()).collect(),
            notes: Vec::new(),
        })
    }

    /// The task that it starts or answers, and the approval that it has decided.
    async fn deliver(self, service: &Service, headers: &Headers) -> Result<(Task, Option<String>)> {
        let Some(id) = self.message.task_id.as_ref().filter(|id| !id.is_empty()) else {
            return Ok((service.submit(headers, self.order()?).await?, None));
        };
        let caller = service.caller(headers);
        let mut task = service.tasks.get(&caller, id).await?;
        let decided =
            self.message.parts.iter().find_map(|part| Decided::deserialize(part.data.as_ref()?).ok());
        let Some(Decided { decision_id, decision }) =
            decided.filter(|own| task.approvals.iter().any(|open| open.decision_id == own.decision_id))
        else {
            let advice = "A task takes only a data part {decision_id, approved} for an approval that waits. To go on, send its contextId alone.";
            return Err(Error::new(UNSUPPORTED, advice));
        };
        if service.signer().is_some() {
            let advice = "This agent takes only signed decisions. Post one to /v1/approvals/{decision_id}.";
            return Err(Error::new(UNSUPPORTED, advice));
        }
        Desk::decide(&service.tasks.store, &caller, &decision_id, &decision).await?;
        task.approvals.retain(|open| open.decision_id != decision_id);
        Ok((task, Some(decision_id)))
    }
}

pub async fn call(service: &Service, headers: &Headers, method: &str, mut params: Members) -> Result<Answer> {
    let (tasks, caller) = (&service.tasks, &service.caller(headers));
    let id = params
        .get("id")
        .and_then(Value::as_str)
        .map(str::to_owned)
        .ok_or_else(|| Error::argument("`id` is required."));
    let subscribed = |task: Task| Answer::Many(updates(tasks.follow(caller, &task)).boxed());
    match method {
        "SendMessage" | "SendStreamingMessage" => {
            let sending = Sending::deserialize(Value::from(params)).map_err(bad_body)?;
            let waits = !sending.configuration.as_ref().is_some_and(|own| own.return_immediately);
            let (task, decided) = sending.deliver(service, headers).await?;
            if method != "SendMessage" {
                return Ok(subscribed(task));
            }
            let mut follower = tasks.follow(caller, &task);
            let needs_caller =
                |task: &Task| task.approvals.iter().any(|open| Some(&open.decision_id) != decided.as_ref());
            while waits && !follower.task.stage.is_over() && !needs_caller(&follower.task) {
                follower.next().await?;
            }
            Ok(Answer::One(json!({"task": shown(&follower.task)})))
        }
        "GetTask" => {
            let mut task = shown(&tasks.get(caller, &id?).await?);
            task.history.retain(|_| {
                params.get("historyLength").is_none_or(|length| common::json::plain(length) != "0")
            });
            Ok(Answer::One(json!(task)))
        }
        "CancelTask" => match tasks.cancel(caller, &id?, None).await {
            Err(error) if error.code == Code::CONFLICT => Err(Error::new(NOT_CANCELABLE, error.message)),
            outcome => outcome.map(|task| Answer::One(json!(shown(&task)))),
        },
        "SubscribeToTask" => match tasks.get(caller, &id?).await? {
            task if task.stage.is_over() => {
                Err(Error::new(UNSUPPORTED, "The task has ended. Get it instead."))
            }
            task => Ok(subscribed(task)),
        },
        "ListTasks" => {
            params.shift_remove("tenant");
            list(service, caller, typed(params)?).await.map(Answer::One)
        }
        "GetExtendedAgentCard" => Err(Error::new(UNSUPPORTED, "There is only the public card.")),
        _ if method.contains("PushNotificationConfig") => Err(no_push()),
        _ => Err(Error::new(NO_METHOD, format!("A2A {} has no method {}.", a2a::VERSION, quoted(method)))),
    }
}

/// The latest first. A page's token is the task before it, so that new tasks shift nothing.
async fn list(service: &Service, caller: &str, asked: Listing) -> Result<Value> {
    let after = asked.status_timestamp_after.map(|time| time.parse::<jiff::Timestamp>()).transpose();
    let after = after
        .map_err(|_| Error::argument("`statusTimestampAfter` is a time such as 2026-01-31T12:00:00Z."))?;
    let state =
        asked.status.map(|name| State::deserialize(Value::from(name))).transpose().map_err(bad_body)?;
    let state = state.filter(|state| *state != State::Unspecified);
    let mut all = service.tasks.list(caller, asked.context_id.as_deref(), usize::MAX).await?;
    all.reverse();
    let start = asked.page_token.map(|token| all.iter().position(|task| task.id == token).map(|at| at + 1));
    let start =
        start.unwrap_or(Some(0)).ok_or_else(|| Error::argument("`pageToken` is unknown, or has expired."))?;
    let is_wanted = |task: &&Task| {
        after.is_none_or(|time| task.active as i64 >= time.as_millisecond())
            && state.is_none_or(|state| state == super::shape::state(task))
    };
    let (size, mut rest) = (asked.page_size.unwrap_or(USUAL_PAGE), all[start..].iter().filter(is_wanted));
    let mut page: Vec<_> = rest.by_ref().take(size).map(shown).collect();
    for task in &mut page {
        task.artifacts.retain(|_| asked.include_artifacts);
        task.history.truncate(asked.history_length.unwrap_or(usize::MAX));
    }
    let token = rest.next().and(page.last()).map_or("", |last| &last.id);
    Ok(
        json!({"tasks": page, "nextPageToken": token, "pageSize": size, "totalSize": all.iter().filter(is_wanted).count()}),
    )
}
