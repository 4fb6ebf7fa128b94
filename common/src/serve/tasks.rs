//! A lasting call as an MCP task, which the client polls.

use futures_util::stream::{FuturesUnordered, StreamExt};
use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, CallToolResult, CreateTaskResult};
use rmcp::task_manager::{TaskContext, TaskExit, TaskManager, TaskOptions};
use serde_json::Value;

use super::asking::USER_PATIENCE;
use super::conduit::{Aside, Work};
use super::handler::{Answer, Handler, failure};
use super::relaying::tool_result;
use crate::{Code, Error, Result};

/// A task is stopped after so long, and its result is kept for as long again.
const LIFETIME_MS: u64 = 6 * 3_600_000;

impl Handler {
    pub(super) fn tasks(&self) -> Answer<&TaskManager> {
        self.0.tasks.as_ref().ok_or_else(|| ErrorData::invalid_params("This server runs no tasks.", None))
    }
}

pub fn begin(tasks: &TaskManager, work: Work) -> CallToolResponse {
    let task = tasks.spawn(TaskOptions::new().with_ttl_ms(LIFETIME_MS), |task| Box::pin(attend(task, work)));
    CallToolResponse::Task(CreateTaskResult::new(task))
}

async fn attend(task: TaskContext, mut work: Work) -> Result<CallToolResult, TaskExit> {
    let (mut asked, mut questions) = (FuturesUnordered::new(), 0);
    loop {
        tokio::select! {
            biased;
            outcome = &mut work.running => return match outcome {
                Ok(result) => Ok(tool_result(result)),
                Err(_) if task.is_cancel_requested() => Err(TaskExit::Cancelled),
                Err(error) => Ok(failure(&error)),
            },
            () = task.cancelled(), if !work.cancel.token().is_cancelled() => work.cancel.token().cancel(),
            Some(aside) = work.asides.recv() => match aside {
                Aside::Progress(progress) => progress.message.into_iter().for_each(|message| task.set_status_message(message)),
                Aside::Question(request, reply) => {
                    questions += 1;
                    let answer = ask(&task, format!("question-{questions}"), request);
                    asked.push(async { drop(reply.send(answer.await)) });
                }
            },
            Some(()) = asked.next() => {}
        }
    }
}

async fn ask(task: &TaskContext, key: String, request: Value) -> Result<Value> {
    let request = serde_json::from_value(request)
        .map_err(|_| Error::new(Code::UPSTREAM, "The question is malformed."))?;
    let answer = tokio::time::timeout(USER_PATIENCE, task.request_input(key, request)).await;
    answer.ok().and_then(Result::ok).ok_or_else(|| {
        Error::new(Code::UNAVAILABLE, "The client did not answer a question, so nothing was done.")
    })
}
