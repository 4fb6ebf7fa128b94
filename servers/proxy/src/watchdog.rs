//! Noticing that a server hangs, as opposed to being slow with one call.

use std::collections::BTreeSet;
use std::time::Duration;

use common::connect::{Connection, Listing};
use common::{Call, Code};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

const MIN_PATIENCE: Duration = Duration::from_secs(5);
const MAX_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Watchdog {
    requests: Mutex<Requests>,
    suspected: Notify,
}

/// They are numbered in the order of their start.
#[derive(Default)]
struct Requests {
    started: u64,
    running: BTreeSet<u64>,
    last_abandoned: u64,
}

/// Unless it is answered, its end raises suspicion.
pub struct Watched<'w> {
    watchdog: &'w Watchdog,
    number: u64,
    is_answered: bool,
}

impl Watchdog {
    pub fn watch(&self) -> Watched<'_> {
        let mut requests = self.requests.lock();
        requests.started += 1;
        let number = requests.started;
        requests.running.insert(number);
        Watched { watchdog: self, number, is_answered: false }
    }

    /// Resolves once a request was given up, and the server then does not list its tools either.
    pub async fn hangs(&self, connection: &Connection, call_timeout: Option<Duration>) -> Duration {
        let patience = call_timeout.map_or(MAX_PATIENCE, |own| (own * 4).clamp(MIN_PATIENCE, MAX_PATIENCE));
        let answers = async || {
            let call = Call::default();
            let is_silent = |failure: common::connect::Failure| failure.error.code == Code::TIMEOUT;
            while connection.page(Listing::Tools, None, &call).await.is_err_and(is_silent) {}
        };
        loop {
            self.suspected.notified().await;
            while timeout(patience, answers()).await.is_err() {
                // A server that does one thing at a time may be busy with an earlier call, which is still wanted.
                let requests = self.requests.lock();
                if requests.running.first().is_none_or(|oldest| *oldest > requests.last_abandoned) {
                    return patience;
                }
            }
        }
    }
}

impl Watched<'_> {
    pub fn ended(mut self, failure: Option<Code>) {
        self.is_answered = !matches!(failure, Some(Code::TIMEOUT | Code::CANCELLED));
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        let mut requests = self.watchdog.requests.lock();
        requests.running.remove(&self.number);
        if !self.is_answered {
            requests.last_abandoned = self.number;
            self.watchdog.suspected.notify_one();
        }
    }
}
