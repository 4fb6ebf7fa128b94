//! A2A's methods.

use a2a::{Message, Part};
use common::text::quoted;
use common::{Code, Error, Headers, Members, Result};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::list;
use super::shape::{shown, updates};
use crate::approval::Decision;
use crate::service::Service;
use crate::service::submitting::Order;
use crate::service::web::bad_body;
use crate::shared::{Desk, Task};

pub const NOT_CANCELABLE: Code = Code("not-cancelable");
pub const NO_PUSH: Code = Code("no-push");
pub const UNSUPPORTED: Code = Code("unsupported");
pub const WRONG_CONTENT: Code = Code("wrong-content");
pub const NO_METHOD: Code = Code("no-method");
pub const WRONG_VERSION: Code = Code("wrong-version");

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

pub fn no_push() -> Error {
    Error::new(NO_PUSH, "This agent sends no push notifications. Subscribe to the task, or poll it.")
}

/// In a query, the number is a string.
fn history_length(given: Option<&Value>) -> Result<Option<usize>> {
    let text =
        given.filter(|length| !length.is_null()).map(common::json::plain).filter(|text| !text.is_empty());
    let length = text.map(|text| text.parse()).transpose();
    length.map_err(|_| Error::argument("`historyLength` is a whole number, 0 or more."))
}

impl Sending {
    pub fn order(self) -> Result<Order> {
        let (message, configuration) = (self.message, self.configuration.unwrap_or_default());
        if message.parts.iter().any(Part::is_file) {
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

pub async fn call(service: &Service, headers: &Headers, method: &str, params: Members) -> Result<Answer> {
    let (tasks, caller) = (&service.tasks, &service.caller(headers));
    let id = params
        .get("id")
        .and_then(Value::as_str)
        .map(str::to_owned)
        .ok_or_else(|| Error::argument("`id` is required."));
    match method {
        "SendMessage" | "SendStreamingMessage" => {
            let history =
                history_length(params.get("configuration").and_then(|given| given.get("historyLength")))?;
            let sending = Sending::deserialize(Value::from(params)).map_err(bad_body)?;
            let waits = !sending.configuration.as_ref().is_some_and(|given| given.return_immediately);
            let (task, decided) = sending.deliver(service, headers).await?;
            let mut follower = tasks.follow(caller, &task).ignoring_approval(decided);
            if method != "SendMessage" {
                return Ok(Answer::Many(updates(follower, history).boxed()));
            }
            while waits && !follower.task.stage.is_over() && follower.task.approvals.is_empty() {
                follower.next().await?;
            }
            Ok(Answer::One(json!({"task": shown(&follower.task).with_history(history)})))
        }
        "GetTask" => {
            let history = history_length(params.get("historyLength"))?;
            Ok(Answer::One(json!(shown(&tasks.get(caller, &id?).await?).with_history(history))))
        }
        "CancelTask" => match tasks.cancel(caller, &id?, None).await {
            Err(error) if error.code == Code::CONFLICT => Err(Error::new(NOT_CANCELABLE, error.message)),
            outcome => outcome.map(|task| Answer::One(json!(shown(&task)))),
        },
        "SubscribeToTask" => match tasks.get(caller, &id?).await? {
            task if task.stage.is_over() => {
                Err(Error::new(UNSUPPORTED, "The task has ended. Get it instead."))
            }
            task => Ok(Answer::Many(updates(tasks.follow(caller, &task), None).boxed())),
        },
        "ListTasks" => list(service, caller, params).await.map(Answer::One),
        "GetExtendedAgentCard" => Err(Error::new(UNSUPPORTED, "There is only the public card.")),
        _ if method.contains("PushNotificationConfig") => Err(no_push()),
        _ => Err(Error::new(NO_METHOD, format!("A2A {} has no method {}.", a2a::VERSION, quoted(method)))),
    }
}
