//! A model that loads in the background, and is loaded again some time after it has failed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::{Call, Code, Error, POLL_CANCELLATION, Result};
use parking_lot::{Condvar, Mutex};

use crate::Patience;

/// How long a call waits for a model that failed the last time.
const SECOND_CHANCE: Duration = Duration::from_millis(300);

/// Tells what is taking so long, which ends the brief waits.
pub type Notice<'n> = &'n (dyn Fn(String) + Sync);
type Load<T> = Box<dyn Fn(Notice<'_>) -> Result<T> + Send + Sync>;

pub struct Supply<T> {
    load: Load<T>,
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    ready: Option<Arc<T>>,
    loading_since: Option<Instant>,
    notice: Option<String>,
    /// With the time of the next try.
    failure: Option<(Error, Instant)>,
    failures: u32,
}

/// Before the next try, after so many failures in a row.
pub fn pause(failures: u32) -> Duration {
    (Duration::from_millis(500) * (1 << failures.min(7))).min(Duration::from_secs(60))
}

pub fn unless_it_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::internal("the model failed")))
}

impl<T: Send + Sync + 'static> Supply<T> {
    pub fn new(load: impl Fn(Notice<'_>) -> Result<T> + Send + Sync + 'static) -> Arc<Self> {
        let state = State { ready: None, loading_since: None, notice: None, failure: None, failures: 0 };
        Arc::new(Supply { load: Box::new(load), state: Mutex::new(state), changed: Condvar::new() })
    }

    pub fn warm_up(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let is_due = state.failure.as_ref().is_none_or(|(_, next)| *next <= Instant::now());
        if state.ready.is_some() || state.loading_since.is_some() || !is_due {
            return;
        }
        state.loading_since = Some(Instant::now());
        let supply = self.clone();
        std::thread::spawn(move || {
            let loaded =
                unless_it_panics(|| (supply.load)(&|notice| supply.state.lock().notice = Some(notice)));
            let mut state = supply.state.lock();
            (state.loading_since, state.notice) = (None, None);
            match loaded {
                Ok(model) => (state.ready, state.failure, state.failures) = (Some(Arc::new(model)), None, 0),
                Err(error) => state.fail(error),
            }
            supply.changed.notify_all();
            drop(state);
            common::memory::release();
        });
    }

    pub fn get(self: &Arc<Self>, patience: Patience, call: &Call) -> Result<Arc<T>> {
        self.warm_up();
        let mut state = self.state.lock();
        loop {
            if let Some(model) = &state.ready {
                return Ok(model.clone());
            }
            let waits = state.loading_since.is_some_and(|since| match patience {
                Patience::Whole => true,
                Patience::Brief(_) if state.notice.is_some() => false,
                Patience::Brief(_) if state.failure.is_some() => since.elapsed() < SECOND_CHANCE,
                Patience::Brief(limit) => since.elapsed() < limit,
            });
            match (&state.notice, &state.failure) {
                _ if waits => call.check()?,
                (None, Some((error, _))) => return Err(error.clone()),
                (notice, _) => {
                    return Err(Error::new(
                        Code::BUSY,
                        notice.as_deref().unwrap_or("The model is still loading."),
                    ));
                }
            }
            self.changed.wait_for(&mut state, POLL_CANCELLATION);
        }
    }

    /// Drops the model, so that calls do not each wait for it to fail.
    pub fn fail(&self, error: Error) {
        let mut state = self.state.lock();
        if state.ready.take().is_some() {
            state.fail(error);
        }
    }

    pub fn failure(&self) -> Option<Error> {
        self.state.lock().failure.as_ref().map(|(error, _)| error.clone())
    }
}

impl<T> State<T> {
    fn fail(&mut self, error: Error) {
        if self.failure.as_ref().is_none_or(|(known, _)| known.message != error.message) {
            tracing::warn!("{error}");
        }
        self.failure = Some((error, Instant::now() + pause(self.failures)));
        self.failures += 1;
    }
}
