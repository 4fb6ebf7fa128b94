//! The replica that runs a task: it keeps the record current, and stops when the record says so.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::{Call, Code, Error, Headers, Members, Result, random};
use futures_util::FutureExt;
use model::{Step, Turn};
use serde::Deserialize;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::sleep;

use super::store::LEASE;
use super::tasks::{Answer, index, key};
use super::{Desk, Feed, Kind, Line, News, Stage, Task, Tasks};
use crate::agent::Agent;
use crate::approval::Pending;
use crate::goal::{Goal, Outcome};
use crate::history::History;
use crate::seat::Origin;

const POLL: Duration = Duration::from_millis(400);
/// Events are written together at most this often.
const BATCH_PAUSE: Duration = Duration::from_millis(20);
const ACTIVITY_MS: u64 = 1000;
/// Later ones are dropped, but for those of approvals. The answer is in the task itself.
const MAX_EVENTS: usize = 20_000;
/// Of a context, which a new task starts from.
const MAX_EARLIER: usize = 50;

pub struct Submission {
    pub agent: Arc<Agent>,
    pub caller: String,
    pub labels: Members,
    pub context: Option<String>,
    /// The caller's name for the request. One that comes again gets the task that it started the first time.
    pub message_id: Option<String>,
    pub headers: Headers,
    pub timeout: Duration,
    pub metadata: Members,
}

struct Running {
    tasks: Arc<Tasks>,
    caller: String,
    id: String,
    claim: String,
}

/// `existing`, if `repeat` asks for the same work. `names_context` says whether its caller chose the context.
fn repeated(existing: Task, repeat: &Task, names_context: bool) -> Result<Task> {
    let is_same = existing.goal == repeat.goal
        && existing.agent == repeat.agent
        && (!names_context || existing.context == repeat.context);
    if !is_same {
        return Err(Error::argument(format!(
            "Another message with this `messageId` has started the task {}. Give each message an id of its own.",
            existing.id
        )));
    }
    Ok(existing)
}

impl Tasks {
    /// `make` gets what the goal must be seated with.
    pub async fn submit(
        self: &Arc<Self>,
        submission: Submission,
        make: impl FnOnce(Origin) -> Result<Goal>,
    ) -> Result<Task> {
        let Submission { agent, caller, labels, context, message_id, headers, timeout, metadata } =
            submission;
        let names_context = context.is_some();
        // With an id that follows from the message's, creating the record decides which request runs, on any replica.
        let id = match &message_id {
            Some(message_id) => crate::digest(["message", &caller, message_id]),
            None => random::handle()?,
        };
        let context = context.map_or_else(random::handle, Ok)?;
        let ((sender, news), session) = (mpsc::unbounded_channel(), crate::digest([&*caller, &context]));
        let feed = Feed { sender, streams: true };
        let desk = Desk {
            store: self.store.clone(),
            caller: caller.clone(),
            labels,
            line: Line::Task { id: id.clone() },
            stop: self.stop.clone(),
            feed: feed.clone(),
        };
        let mut goal = make(Origin {
            id: id.clone(),
            session: Some(session.clone()),
            session_id: Some(context.clone()),
            desk: Some(desk),
            ..Origin::default()
        })?;
        goal.session.get_or_insert(format!("client-{session}"));
        let task = Task {
            agent: agent.card.id.clone(),
            goal: goal.text.clone(),
            replica: self.store.replica.clone(),
            claim: random::handle()?,
            created: crate::now(),
            active: crate::now(),
            id: id.clone(),
            context,
            metadata,
            ..Task::default()
        };
        if message_id.is_some() {
            match self.get(&caller, &id).await {
                Err(error) if error.code == Code::NOT_FOUND => {}
                existing => return repeated(existing?, &task, names_context),
            }
        }
        self.store.check_room()?;
        let busy = || {
            Error::new(Code::BUSY, format!("{} tasks are running or queued. Retry shortly.", self.capacity))
        };
        let place = self.places.clone().try_acquire_owned().map_err(|_| busy())?;
        let earlier = if names_context {
            self.list(&caller, Some(&task.context), MAX_EARLIER).await?
        } else {
            Vec::new()
        };
        let exchanges = earlier
            .into_iter()
            .filter(|own| own.agent == task.agent)
            .filter_map(|own| Some((own.goal, own.answer?.printed)));
        let turns = exchanges
            .flat_map(|(goal, text)| [Turn::User(goal), Turn::Model(Step { text, ..Step::default() })]);
        let history = History::of(turns.collect(), Vec::new());
        let running = Running { tasks: self.clone(), caller: caller.clone(), id, claim: task.claim.clone() };
        let kept = task.clone();
        // A caller that hangs up must not leave a task on record that nobody runs.
        let (told, recorded) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let outcome = running.record(&kept).await;
            let _ = told.send(outcome.clone());
            match outcome {
                Ok(true) => running.attend(&agent, goal, history, (feed, news), headers, timeout).await,
                Ok(false) => {}
                Err(_) => {
                    running.finish(Stage::Failed, Some("It could not be recorded.".to_owned()), None).await
                }
            }
            drop(place);
        });
        if recorded.await.map_err(Error::internal)?? {
            return Ok(task);
        }
        repeated(self.get(&caller, &task.id).await?, &task, names_context)
    }
}

impl Running {
    /// Returns false if another request with the same message id has come first.
    async fn record(&self, task: &Task) -> Result<bool> {
        let (store, life) = (&self.tasks.store, self.tasks.life(Stage::Queued));
        if !store.create(&key("task", &self.caller, &self.id), task, life).await? {
            return Ok(false);
        }
        // The events of an expired task with the same message id may have outlived it.
        store.delete(&key("news", &self.caller, &self.id)).await?;
        store.enlist(&index(&self.caller, None), &self.id, life).await?;
        store.enlist(&index(&self.caller, Some(&task.context)), &self.id, life).await?;
        Ok(true)
    }

    async fn attend(
        &self,
        agent: &Agent,
        goal: Goal,
        mut history: History,
        (feed, mut news): (Feed, UnboundedReceiver<News>),
        headers: Headers,
        timeout: Duration,
    ) {
        let ((call, cancel), format) = (Call::default().with_headers(headers).branch(), goal.format);
        let work = async {
            let _slot = tokio::select! {
                slot = self.tasks.slots.acquire() => slot,
                cancelled = call.cancelled() => return Err(cancelled),
            };
            let begin = |task: &mut Task| (task.stage, task.started) = (Stage::Running, Some(crate::now()));
            if self.tasks.edit(&self.caller, &self.id, begin).await?.stage.is_over() {
                return Err(Error::new(Code::CANCELLED, "It ended before it began."));
            }
            let working =
                AssertUnwindSafe(agent.work(goal, &mut history, &feed, call.clone())).catch_unwind();
            working.await.unwrap_or_else(|_| Err(Error::internal("the task panicked")))
        };
        let ended = tokio_util::sync::CancellationToken::new();
        let work = async { (work.await, ended.cancel()).0 };
        let interruption = async {
            let why = tokio::select! {
                biased;
                () = ended.cancelled() => return None,
                () = self.tasks.stop.cancelled() => (Stage::Failed, "The replica that ran it was stopped.".to_owned()),
                () = sleep(timeout) => (Stage::Timeout, format!("It took more than {} s (`defaulttimeout`, or its own limit).", timeout.as_secs_f64())),
                why = self.ended_elsewhere() => why,
            };
            cancel.cancel();
            Some(why)
        };
        let (outcome, interruption, ()) = tokio::join!(work, interruption, self.report(&mut news, &ended));
        match (outcome, interruption) {
            (Ok(Outcome { ending, state, metrics, .. }), _) => {
                let error = ending.reason.clone().filter(|_| !ending.has_answer());
                let answer = Answer {
                    value: ending.answer,
                    printed: ending.printed,
                    reason: ending.reason,
                    format,
                    metrics,
                    state,
                };
                self.finish(
                    if error.is_some() { Stage::Failed } else { Stage::Completed },
                    error,
                    Some(answer),
                )
                .await
            }
            (Err(_), Some((stage, why))) => self.finish(stage, Some(why), None).await,
            (Err(error), None) => self.finish(Stage::Failed, Some(error.message), None).await,
        }
    }

    /// Also resolves once the store has been away for so long that others take this replica for dead.
    async fn ended_elsewhere(&self) -> (Stage, String) {
        let mut heard = Instant::now();
        while heard.elapsed() < LEASE {
            let changed = self.tasks.store.changed(&self.id, POLL);
            match self.tasks.get(&self.caller, &self.id).await {
                Ok(task) if !task.stage.is_over() => heard = Instant::now(),
                Err(error) if error.code == Code::UNAVAILABLE => {}
                _ => return (Stage::Cancelled, "It was ended elsewhere.".to_owned()),
            }
            changed.await;
            sleep(BATCH_PAUSE).await;
        }
        (Stage::Failed, "The session store was lost.".to_owned())
    }

    async fn report(&self, news: &mut UnboundedReceiver<News>, ended: &tokio_util::sync::CancellationToken) {
        let (list, store) = (key("news", &self.caller, &self.id), &self.tasks.store);
        let (mut written, mut noted, mut is_last) = (0, 0, false);
        let (mut approvals, mut step, mut changes) = (Vec::<Pending>::new(), 0, 0);
        while !is_last {
            let first = ended.run_until_cancelled(news.recv()).await.flatten();
            is_last = first.is_none();
            let (mut batch, mut is_urgent) = (Vec::<News>::new(), false);
            for item in first.into_iter().chain(std::iter::from_fn(|| news.try_recv().ok())) {
                let is_approval = matches!(item.event, Kind::ApprovalPending | Kind::ApprovalCompleted);
                approvals.retain(|own| !is_approval || item.data["decision_id"] != own.decision_id);
                approvals.extend(
                    Pending::deserialize(&item.data).ok().filter(|_| item.event == Kind::ApprovalPending),
                );
                (is_urgent, step) = (is_urgent || is_approval, item.data["step"].as_u64().unwrap_or(step));
                changes = item.data["changes"].as_u64().unwrap_or(changes);
                let is_full = written + batch.len() >= MAX_EVENTS;
                match batch.last_mut() {
                    Some(last) if (last.event, item.event) == (Kind::Text, Kind::Text) => {
                        last.message += &item.message
                    }
                    _ if is_full && !is_approval => {}
                    _ => batch.push(item),
                }
            }
            let (life, events) = (self.tasks.life(Stage::Running), written + batch.len());
            let note = |task: &mut Task| {
                task.changes = changes;
                (task.approvals, task.step, task.events, task.active) =
                    (approvals.clone(), step, events, crate::now())
            };
            let is_due = is_urgent || is_last || crate::now() >= noted + ACTIVITY_MS;
            // The task is first, so that whoever hears of an approval finds it there.
            while (is_due && is_away(self.tasks.edit(&self.caller, &self.id, note).await))
                || is_away(store.append(&list, written, &batch, life).await)
            {
                if ended.is_cancelled() {
                    return;
                }
                sleep(POLL).await;
            }
            (written, noted) = (events, if is_due { crate::now() } else { noted });
            ended.run_until_cancelled(sleep(BATCH_PAUSE)).await;
        }
    }

    /// While this replica lives nobody else would end the task, so it tries until the store is back.
    async fn finish(&self, stage: Stage, error: Option<String>, answer: Option<Answer>) {
        let why = error.iter().filter(|_| stage != Stage::Cancelled);
        why.for_each(|why| {
            tracing::warn!("A task has ended as {}: {}", stage.name(), common::credentials::redact(why))
        });
        let end = |task: &mut Task| {
            // After a failure to record it, the task on record may be another request's.
            if task.claim == self.claim {
                task.end(stage, error.clone());
                task.answer.clone_from(&answer);
            }
        };
        while is_away(self.tasks.edit(&self.caller, &self.id, end).await) {
            sleep(POLL).await;
        }
        let none: &[News] = &[];
        let _ = self
            .tasks
            .store
            .append(&key("news", &self.caller, &self.id), 0, none, self.tasks.retention)
            .await;
    }
}

fn is_away<T>(outcome: Result<T>) -> bool {
    outcome.is_err_and(|error| error.code == Code::UNAVAILABLE)
}
