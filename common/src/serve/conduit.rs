//! Carrying the progress and the questions of relayed work to its client.
//!
//! From 2026-07-28 on, a question ends the request, and the client makes it again with the answer. Work that another
//! server has begun must not begin twice, so it waits here meanwhile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{InputRequiredResult, InputResponses, ProgressNotificationParam};
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::asking::{Asking, USER_PATIENCE};
use super::relay::Members;
use crate::{Asked, Call, Client, Code, Error, Progress, Result, random};

const MAX_WAITING: usize = 1024;
/// For a server that reports nothing itself, so that the client does not give up on it.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Progress must grow, also when the server's own begins later.
const HEARTBEAT_STEP: f64 = 1e-6;
const ANSWER_KEY: &str = "answer";

pub enum Aside {
    Progress(Progress),
    /// A whole request.
    Question(Value, oneshot::Sender<Result<Value>>),
}

struct Conduit {
    asides: mpsc::Sender<Aside>,
    /// The modes of elicitation that the client has.
    modes: Vec<&'static str>,
    lends_model: bool,
}

impl Conduit {
    async fn ask(&self, method: &str, params: Value) -> Result<Option<Value>> {
        let (reply, answer) = oneshot::channel();
        let _ = self.asides.send(Aside::Question(json!({"method": method, "params": params}), reply)).await;
        answer.await.ok().transpose()
    }
}

impl Client for Conduit {
    fn can_elicit(&self) -> bool {
        !self.modes.is_empty()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async move {
            if !self.modes.contains(&params["mode"].as_str().unwrap_or("form")) {
                return Ok(None);
            }
            self.ask("elicitation/create", params).await
        })
    }

    fn can_sample(&self) -> bool {
        self.lends_model
    }

    fn sample(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async move {
            if self.lends_model { self.ask("sampling/createMessage", params).await } else { Ok(None) }
        })
    }

    fn progress(&self, progress: Progress) {
        let _ = self.asides.try_send(Aside::Progress(progress));
    }
}

pub struct Work {
    pub running: BoxFuture<'static, Result<Members>>,
    pub asides: mpsc::Receiver<Aside>,
    pub cancel: DropGuard,
}

pub enum Reply {
    Done(Result<Members>),
    Question(InputRequiredResult),
}

/// Work whose question is with the client, by its `requestState`.
#[derive(Clone, Default)]
pub struct Waiting(Arc<Mutex<HashMap<String, (Work, Answer)>>>);

type Answer = oneshot::Sender<Result<Value>>;

impl Work {
    /// `call` gives it its caller, and `start` gets one that outlasts the request.
    pub fn new(
        call: Call,
        asking: &Asking,
        start: impl FnOnce(Call) -> BoxFuture<'static, Result<Members>>,
    ) -> Work {
        let (cancel, (sender, asides)) = (CancellationToken::new(), mpsc::channel(256));
        let conduit =
            Conduit { asides: sender, modes: asking.elicitation_modes(), lends_model: asking.lends_model() };
        let running = start(call.cancelled_by(cancel.clone()).with_client(Arc::new(conduit)));
        Work { running, asides, cancel: cancel.drop_guard() }
    }
}

impl Waiting {
    pub fn resume(&self, state: &str, answers: Option<InputResponses>) -> Result<Work> {
        let (work, reply) = self.0.lock().remove(state).ok_or_else(|| {
            Error::new(Code::NOT_FOUND, "The call that asked this has ended, or was answered already.")
        })?;
        let answer = answers.and_then(|mut answers| answers.remove(ANSWER_KEY));
        let _ = reply.send(Ok(answer.unwrap_or_else(|| json!({"action": "cancel"}))));
        Ok(work)
    }

    fn keep(&self, work: Work, request: Value, reply: Answer) -> Result<InputRequiredResult> {
        let requests = serde_json::from_value(json!({ANSWER_KEY: request}))
            .map_err(|_| Error::new(Code::UPSTREAM, "The server's question is malformed."))?;
        let (state, mut all) = (random::handle()?, self.0.lock());
        if all.len() >= MAX_WAITING {
            return Err(Error::new(Code::BUSY, format!("{MAX_WAITING} calls are waiting for an answer.")));
        }
        all.insert(state.clone(), (work, reply));
        let (waiting, expired) = (self.clone(), state.clone());
        tokio::spawn(async move {
            tokio::time::sleep(USER_PATIENCE).await;
            waiting.0.lock().remove(&expired);
        });
        let mut question = InputRequiredResult::from_input_requests(requests);
        question.request_state = Some(state);
        Ok(question)
    }

    /// Runs `work` to its end, or to a question that ends this request.
    pub async fn attend(
        &self,
        mut work: Work,
        context: &RequestContext<RoleServer>,
        asking: &Asking,
    ) -> Reply {
        let mut reported = Reported { context, last: f64::MIN, is_own: true };
        let mut beats = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        let mut asked = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                outcome = &mut work.running => {
                    while let Ok(Aside::Progress(progress)) = work.asides.try_recv() {
                        reported.pass(progress).await;
                    }
                    return Reply::Done(outcome);
                }
                Some(aside) = work.asides.recv() => match aside {
                    Aside::Progress(progress) => reported.pass(progress).await,
                    Aside::Question(request, reply) => {
                        if asking.ends_requests() {
                            return self.keep(work, request, reply).map_or_else(|error| Reply::Done(Err(error)), Reply::Question);
                        }
                        asked.push(async { drop(reply.send(asking.ask(request, USER_PATIENCE).await)) });
                    }
                },
                Some(()) = asked.next() => {}
                // The work sees this, and so ends with its own line in the log.
                () = context.ct.cancelled(), if !work.cancel.token().is_cancelled() => work.cancel.token().cancel(),
                _ = beats.tick() => reported.beat().await,
            }
        }
    }
}

struct Reported<'a> {
    context: &'a RequestContext<RoleServer>,
    last: f64,
    is_own: bool,
}

impl Reported<'_> {
    async fn pass(&mut self, progress: Progress) {
        self.is_own = false;
        self.send(progress).await;
    }

    async fn beat(&mut self) {
        if self.is_own {
            self.send(Progress { done: self.last.max(0.0) + HEARTBEAT_STEP, total: None, message: None })
                .await;
        }
    }

    async fn send(&mut self, progress: Progress) {
        if let Some(token) = self.context.meta.get_progress_token().filter(|_| progress.done >= self.last) {
            self.last = progress.done;
            let mut notice = ProgressNotificationParam::new(token, progress.done);
            (notice.total, notice.message) = (progress.total, progress.message);
            let _ = self.context.peer.notify_progress(notice).await;
        }
    }
}
