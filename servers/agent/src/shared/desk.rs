//! Where an approval waits for its decision, which any replica may take.

use std::sync::Arc;
use std::time::Duration;

use common::{Call, Code, Error, Members, Result, random};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Feed, Kind, Store, Task};
use crate::approval::{Decision, Pending};

const POLL: Duration = Duration::from_millis(400);
/// A second decision is told for so long that it is one.
const AFTERLIFE: Duration = Duration::from_secs(600);

pub struct Desk {
    pub store: Arc<Store>,
    pub caller: String,
    /// Of the caller's headers, those that name it and are no credentials.
    pub labels: Members,
    pub line: Line,
    pub feed: Feed,
    /// Cancelled when the server stops.
    pub stop: CancellationToken,
}

/// How the caller is in touch with its run.
pub enum Line {
    Task {
        id: String,
    },
    /// `hangup` is cancelled when the caller leaves.
    Chat {
        streams: bool,
        hangup: CancellationToken,
    },
}

/// Why nobody waits for a decision any more, in AURA's words.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CancelReason {
    ClientDisconnected,
    Shutdown,
    /// The run, or the part of it that asked, has ended.
    SenderDropped,
}

/// It holds nothing of the call, which is the one that waits in `replica`.
#[derive(Serialize, Deserialize)]
struct Parked {
    replica: String,
    /// A name for whoever ended the wait, by which they know that they were first.
    closed_by: Option<String>,
    decision: Option<Decision>,
}

fn key(caller: &str, id: &str) -> String {
    format!("approval:{caller}:{id}")
}

async fn close(store: &Store, key: &str, name: &str, decision: Option<&Decision>) -> Result<Option<Parked>> {
    let edit = |parked: &mut Parked| {
        parked.closed_by.is_none().then(|| {
            (parked.closed_by, parked.decision) = (Some(name.to_owned()), decision.cloned());
            Some(AFTERLIFE)
        })
    };
    store.update(key, edit).await
}

impl Desk {
    pub fn announce(&self, kind: Kind, tool: &str, data: Value) {
        self.feed.send(kind, tool, data);
    }

    pub fn cancel_reason(&self) -> CancelReason {
        match &self.line {
            _ if self.stop.is_cancelled() => CancelReason::Shutdown,
            Line::Chat { hangup, .. } if hangup.is_cancelled() => CancelReason::ClientDisconnected,
            _ => CancelReason::SenderDropped,
        }
    }

    /// Fails once its task has been ended elsewhere, which its replica may not have seen yet.
    pub async fn check_task(&self) -> Result<()> {
        let Line::Task { id } = &self.line else { return Ok(()) };
        match self.store.get::<Task>(&super::tasks::key("task", &self.caller, id)).await? {
            Some(task) if !task.stage.is_over() => Ok(()),
            _ => Err(Error::new(Code::CANCELLED, "The task has ended.")),
        }
    }

    pub async fn park(&self, pending: &Pending, patience: Duration, call: &Call) -> Result<Decision> {
        if matches!(self.line, Line::Chat { streams: false, .. }) {
            let why =
                "There is nobody to ask, since approvals are asked for on the stream. Send `stream: true`.";
            return Err(Error::new(Code::UNAVAILABLE, why));
        }
        let (store, key) = (&*self.store, key(&self.caller, &pending.decision_id));
        let parked = Parked { replica: store.replica.clone(), closed_by: None, decision: None };
        store.create(&key, &parked, Some(patience + AFTERLIFE)).await?;
        self.announce(Kind::ApprovalPending, &pending.request.tool_name, json!(pending));
        let decided = async {
            loop {
                let changed = store.changed(&key, POLL);
                if let Ok(Some(Parked { decision: Some(decision), .. })) = store.get(&key).await {
                    return decision;
                }
                changed.await;
            }
        };
        let failure = tokio::select! {
            biased;
            cancelled = call.cancelled() => cancelled,
            decision = decided => return Ok(decision),
            () = tokio::time::sleep(patience) => Error::new(Code::TIMEOUT, ""),
        };
        // Whoever was told that their decision counts is right.
        let late =
            close(store, &key, &store.replica, None).await.ok().flatten().and_then(|parked| parked.decision);
        late.filter(|_| failure.code == Code::TIMEOUT).ok_or(failure)
    }

    pub async fn withdraw(store: &Store, caller: &str, id: &str) -> Result<()> {
        close(store, &key(caller, id), &store.replica, None).await.map(drop)
    }

    /// Only the first decision counts, and only the caller's.
    pub async fn decide(store: &Store, caller: &str, id: &str, decision: &Decision) -> Result<()> {
        let (key, name) = (key(caller, id), random::handle()?);
        let unknown = || {
            Error::new(
                Code::NOT_FOUND,
                "No such approval waits for you. Send the same credentials as with its request.",
            )
        };
        let parked: Parked = store.get(&key).await?.ok_or_else(unknown)?;
        let decision = store.is_alive(&parked.replica).await?.then_some(decision);
        match close(store, &key, &name, decision).await?.ok_or_else(unknown)? {
            Parked { closed_by, decision: Some(_), .. } if closed_by.as_ref() == Some(&name) => Ok(()),
            _ => Err(Error::new(
                Code::CONFLICT,
                "That approval is decided already, or its call no longer waits.",
            )),
        }
    }
}
