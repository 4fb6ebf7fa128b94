//! Having the memory review a session's goals and answers, once the session has gone quiet.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use common::Call;
use common::text::prefix_bytes;
use parking_lot::Mutex;
use proxy_server::Hub;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

/// Of one session. The memory reads less.
const MAX_MESSAGES: usize = 40;
const MAX_MESSAGE_BYTES: usize = 32 << 10;

#[derive(Default)]
struct Session {
    messages: VecDeque<Value>,
    /// The goals that are under way.
    running: usize,
    timer: Option<AbortHandle>,
}

pub struct IdleReview {
    hub: Arc<Hub>,
    quiet: Duration,
    sessions: Mutex<HashMap<String, Session>>,
}

/// A goal under way. The quiet starts when the last one is dropped.
pub struct Busy {
    review: Arc<IdleReview>,
    session: String,
}

impl IdleReview {
    pub fn new(hub: Arc<Hub>, quiet: Duration) -> Arc<IdleReview> {
        Arc::new(IdleReview { hub, quiet, sessions: Mutex::default() })
    }

    pub fn begin(self: &Arc<Self>, session: &str) -> Busy {
        let mut sessions = self.sessions.lock();
        let own = sessions.entry(session.to_owned()).or_default();
        own.running += 1;
        own.timer.take().inspect(|timer| timer.abort());
        Busy { review: self.clone(), session: session.to_owned() }
    }

    async fn run(self: Arc<Self>, session: String) {
        let mut wait = Some(self.quiet);
        while let Some(time) = wait {
            tokio::time::sleep(time).await;
            let messages =
                self.sessions.lock().get(&session).map(|own| own.messages.clone()).unwrap_or_default();
            let arguments = json!({"session": session, "messages": messages});
            let reviewed = self.hub.ask("memory", "memory_review", arguments, &Call::default()).await;
            let reviewed = reviewed.inspect_err(|error| tracing::warn!("The idle review failed. {error}"));
            wait = reviewed
                .ok()
                .and_then(|reviewed| reviewed["retryAfterMs"].as_u64())
                .map(Duration::from_millis);
        }
        let mut sessions = self.sessions.lock();
        if sessions.get(&session).is_some_and(|own| own.running == 0) {
            sessions.remove(&session);
        }
    }
}

impl Busy {
    pub fn note(&self, goal: &str, answer: &str) {
        if let Some(own) = self.review.sessions.lock().get_mut(&self.session) {
            let message =
                |(role, text)| json!({"role": role, "content": prefix_bytes(text, MAX_MESSAGE_BYTES)});
            own.messages.extend([("user", goal), ("assistant", answer)].map(message));
            own.messages.drain(..own.messages.len().saturating_sub(MAX_MESSAGES));
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut sessions = self.review.sessions.lock();
        let Some(own) = sessions.get_mut(&self.session) else { return };
        own.running -= 1;
        match (own.running, tokio::runtime::Handle::try_current()) {
            (0, Ok(runtime)) if !own.messages.is_empty() => {
                own.timer = Some(runtime.spawn(self.review.clone().run(self.session.clone())).abort_handle());
            }
            (0, _) => drop(sessions.remove(&self.session)),
            _ => {}
        }
    }
}
