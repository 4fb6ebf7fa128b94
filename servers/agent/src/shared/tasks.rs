//! Goals that outlast their request. Any replica reads, follows and cancels them.

use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

use common::{Code, Error, Members, Result};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{Desk, News, Stage, Store};
use crate::approval::Pending;
use crate::format::Format;
use crate::metrics::Metrics;

const POLL: Duration = Duration::from_millis(100);
const READS_AT_ONCE: usize = 32;
/// Longer than any task runs.
const LONGEST_RUN: Duration = Duration::from_secs(8 * 86_400);

pub struct Tasks {
    pub store: Arc<Store>,
    /// How long an ended task is kept. `None` is for ever.
    pub(super) retention: Option<Duration>,
    /// For those that run, and for those that run or wait to.
    pub(super) slots: Semaphore,
    pub(super) places: Arc<Semaphore>,
    pub(super) capacity: usize,
    pub(super) stop: CancellationToken,
}

/// Times are in milliseconds since 1970.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub context: String,
    pub agent: String,
    pub goal: String,
    pub metadata: Members,
    pub stage: Stage,
    pub replica: String,
    /// Names the request that made it, among those that came with the same message id.
    #[serde(default)]
    pub claim: String,
    pub created: u64,
    pub started: Option<u64>,
    pub active: u64,
    pub ended: Option<u64>,
    pub step: u64,
    /// Once it has ended, its calls that may have had an effect.
    pub changes: u64,
    /// How many events it has.
    pub events: usize,
    pub approvals: Vec<Pending>,
    pub answer: Option<Answer>,
    pub error: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    pub value: Value,
    pub printed: String,
    pub format: Format,
    /// Why it is incomplete.
    pub reason: Option<String>,
    pub metrics: Metrics,
    pub state: Members,
}

impl Task {
    pub(super) fn end(&mut self, stage: Stage, error: Option<String>) {
        (self.stage, self.error, self.active) = (stage, error, crate::now());
        (self.ended, self.approvals) = (Some(self.active), Vec::new());
    }
}

pub(super) fn key(kind: &str, caller: &str, id: &str) -> String {
    format!("{kind}:{caller}:{id}")
}

pub(super) fn index(caller: &str, context: Option<&str>) -> String {
    key("tasks", caller, &context.map(|context| crate::digest([context])).unwrap_or_default())
}

impl Tasks {
    pub fn new(store: Arc<Store>, at_once: usize, queued: usize, retention: Option<Duration>) -> Arc<Tasks> {
        let (capacity, stop) = (at_once + queued, CancellationToken::new());
        Arc::new(Tasks {
            store,
            retention,
            slots: Semaphore::new(at_once),
            places: Semaphore::new(capacity).into(),
            capacity,
            stop,
        })
    }

    pub(super) fn life(&self, stage: Stage) -> Option<Duration> {
        self.retention.map(|kept| if stage.is_over() { kept } else { kept + LONGEST_RUN })
    }

    /// `edit` is applied unless the task has ended, which is final.
    pub(super) async fn edit(&self, caller: &str, id: &str, edit: impl Fn(&mut Task)) -> Result<Task> {
        let unless_over = |task: &mut Task| {
            (!task.stage.is_over()).then(|| {
                edit(task);
                self.life(task.stage)
            })
        };
        self.store.update(&key("task", caller, id), unless_over).await?.ok_or_else(missing)
    }

    /// Whoever finds a task whose replica has died ends it. It is not run again, since it may have had effects.
    pub async fn get(&self, caller: &str, id: &str) -> Result<Task> {
        let task: Task = self.store.get(&key("task", caller, id)).await?.ok_or_else(missing)?;
        if task.stage.is_over() || self.store.is_alive(&task.replica).await? {
            return Ok(task);
        }
        let why = "The replica that ran it has died. What it had done so far stays done.";
        self.edit(caller, id, |task| task.end(Stage::Failed, Some(why.to_owned()))).await
    }

    /// Fails for one that has ended otherwise.
    pub async fn cancel(&self, caller: &str, id: &str, reason: Option<String>) -> Result<Task> {
        let reason = reason.map(|reason| common::text::clip(&reason, 1000).into_owned());
        let waiting = Mutex::new(Vec::new());
        let end = |task: &mut Task| {
            *waiting.lock() = std::mem::take(&mut task.approvals);
            task.end(Stage::Cancelled, reason.clone());
        };
        let task = self.edit(caller, id, end).await?;
        // Its replica may not have seen that yet, and would still act on a yes.
        for pending in waiting.into_inner() {
            Desk::withdraw(&self.store, caller, &pending.decision_id).await?;
        }
        match task.stage {
            Stage::Cancelled => Ok(task),
            stage => {
                Err(Error::new(Code::CONFLICT, format!("The task has ended already: {}.", stage.name())))
            }
        }
    }

    /// The caller's `most` latest, the oldest first.
    pub async fn list(&self, caller: &str, context: Option<&str>, most: usize) -> Result<Vec<Task>> {
        let ids: Vec<String> = self.store.items(&index(caller, context), 0).await?;
        let read = |id| async move {
            match self.get(caller, id).await {
                Err(error) if error.code == Code::NOT_FOUND => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        let reads: Vec<_> =
            ids[ids.len().saturating_sub(most)..].iter().map(String::as_str).map(read).collect();
        let found: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    pub async fn news(&self, caller: &str, id: &str, from: usize) -> Result<Vec<News>> {
        self.store.items(&key("news", caller, id), from).await
    }

    pub fn follow(self: &Arc<Self>, caller: &str, task: &Task) -> Follower {
        Follower {
            tasks: self.clone(),
            caller: caller.to_owned(),
            task: task.clone(),
            seen: 0,
            decided: None,
        }
    }

    pub async fn until_idle(&self) {
        let _ = self.places.acquire_many(self.capacity as u32).await;
    }

    /// Ends this replica's tasks, and waits until that is on record.
    pub async fn close(&self) {
        self.stop.cancel();
        let _ = tokio::time::timeout(Duration::from_secs(5), self.until_idle()).await;
    }
}

fn missing() -> Error {
    Error::new(Code::NOT_FOUND, "There is no such task of yours. It may have expired.")
}

pub struct Follower {
    tasks: Arc<Tasks>,
    caller: String,
    /// As it was last seen.
    pub task: Task,
    seen: usize,
    decided: Option<String>,
}

impl Follower {
    /// An approval that was just decided stays on record until the task's replica has seen the decision.
    pub fn ignoring_approval(self, decided: Option<String>) -> Follower {
        Follower { decided, ..self }
    }

    /// Waits for a change, and gives the events since the last one. The first time, that is all of them.
    pub async fn next(&mut self) -> Result<Vec<News>> {
        loop {
            let changed = self.tasks.store.changed(&self.task.id, POLL);
            let mut task = self.tasks.get(&self.caller, &self.task.id).await?;
            task.approvals.retain(|open| Some(&open.decision_id) != self.decided.as_ref());
            let news = self.tasks.news(&self.caller, &task.id, self.seen).await?;
            let waits_for =
                |task: &Task| task.approvals.iter().map(|own| own.decision_id.clone()).collect::<Vec<_>>();
            let has_changed = task.stage != self.task.stage || waits_for(&task) != waits_for(&self.task);
            if has_changed || task.stage.is_over() || !news.is_empty() {
                (self.task, self.seen) = (task, self.seen + news.len());
                return Ok(news);
            }
            changed.await;
        }
    }
}
