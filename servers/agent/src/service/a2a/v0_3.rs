//! A2A 0.3 over JSON-RPC. A request is put in the terms of 1.0, and its answer back in those of 0.3.

use a2a::State;
use common::text::quoted;
use common::{Error, Headers, Members, Result};
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::methods::{self, Answer, NO_METHOD, no_push};
use crate::service::Service;

pub const VERSION: &str = "0.3";

pub async fn call(service: &Service, headers: &Headers, method: &str, mut params: Members) -> Result<Answer> {
    let current = match method {
        "message/send" => "SendMessage",
        "message/stream" => "SendStreamingMessage",
        "tasks/get" => "GetTask",
        "tasks/cancel" => "CancelTask",
        "tasks/resubscribe" => "SubscribeToTask",
        "agent/getAuthenticatedExtendedCard" => "GetExtendedAgentCard",
        _ if method.starts_with("tasks/pushNotificationConfig/") => return Err(no_push()),
        _ => return Err(Error::new(NO_METHOD, format!("A2A {VERSION} has no method {}.", quoted(method)))),
    };
    if let Some(Value::Object(configuration)) = params.get_mut("configuration") {
        if configuration.get("pushNotificationConfig").is_some_and(|config| !config.is_null()) {
            return Err(no_push());
        }
        let blocks = match configuration.get("blocking") {
            None | Some(Value::Null) => true,
            Some(Value::Bool(blocks)) => *blocks,
            Some(_) => return Err(Error::argument("`blocking` is true or false.")),
        };
        configuration.insert("returnImmediately".to_owned(), Value::Bool(!blocks));
    }
    Ok(match methods::call(service, headers, current, params).await? {
        Answer::One(mut result) if current == "SendMessage" => Answer::One(task(result["task"].take())),
        Answer::One(result) => Answer::One(task(result)),
        Answer::Many(updates) => {
            Answer::Many(until_final(updates, current == "SendStreamingMessage").boxed())
        }
    })
}

/// In 0.3 a stream ends with a status update that is `final`, also when the task only waits for its caller.
fn until_final(
    updates: BoxStream<'static, Result<Value>>,
    answers_message: bool,
) -> impl Stream<Item = Result<Value>> + Send {
    let batches = stream::unfold(Some(updates), move |updates| async move {
        let mut updates = updates?;
        let events = match updates.next().await? {
            Ok(update) => events(update, answers_message),
            Err(error) => return Some((vec![Err(error)], None)),
        };
        let goes_on = events.iter().all(|event| event["final"] != true);
        Some((events.into_iter().map(Ok).collect(), goes_on.then_some(updates)))
    });
    batches.flat_map(stream::iter)
}

fn events(mut update: Value, answers_message: bool) -> Vec<Value> {
    if let Some(event) = update.get_mut("statusUpdate") {
        return vec![status_update(event.take())];
    }
    if let Some(event) = update.get_mut("artifactUpdate") {
        event["kind"] = "artifact-update".into();
        tag_parts(&mut event["artifact"]);
        return vec![event.take()];
    }
    let first = update["task"].take();
    // A message that decides one of several approvals leaves the task waiting, and no update would say so.
    let still_waits = answers_message && state(&first["status"]).waits_for_caller();
    let last = still_waits.then(|| {
        status_update(
            json!({"taskId": first["id"], "contextId": first["contextId"], "status": first["status"]}),
        )
    });
    [task(first)].into_iter().chain(last).collect()
}

fn status_update(mut event: Value) -> Value {
    let state = state(&event["status"]);
    event["kind"] = "status-update".into();
    event["final"] = (state.is_over() || state.waits_for_caller()).into();
    rewrite_status(&mut event["status"]);
    event
}

fn task(mut task: Value) -> Value {
    task["kind"] = "task".into();
    rewrite_status(&mut task["status"]);
    for artifact in items(&mut task, "artifacts") {
        tag_parts(artifact);
    }
    for message in items(&mut task, "history") {
        rewrite_message(message);
    }
    task
}

fn state(status: &Value) -> State {
    State::deserialize(&status["state"]).unwrap_or_default()
}

fn rewrite_status(status: &mut Value) {
    status["state"] = state(status).name().into();
    if let Some(message) = status.get_mut("message") {
        rewrite_message(message);
    }
}

fn rewrite_message(message: &mut Value) {
    message["kind"] = "message".into();
    message["role"] = if message["role"] == "ROLE_USER" { "user" } else { "agent" }.into();
    tag_parts(message);
}

/// This agent sends only text and data.
fn tag_parts(holder: &mut Value) {
    for part in items(holder, "parts") {
        part["kind"] = if part.get("text").is_some() { "text" } else { "data" }.into();
    }
}

fn items<'v>(object: &'v mut Value, key: &str) -> &'v mut [Value] {
    object.get_mut(key).and_then(Value::as_array_mut).map(Vec::as_mut_slice).unwrap_or_default()
}
