//! One wiki, kept current by a thread of its own.

use std::collections::BTreeSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use common::{Call, Code, Error, Result};
use parking_lot::{Condvar, Mutex};

use crate::index::{Indexer, Snapshot};

/// Lets an editor or git finish a burst of writes.
const SETTLE: Duration = Duration::from_millis(15);
/// How long a store's word that nothing has changed is trusted.
const RECHECK_AFTER: Duration = Duration::from_millis(400);
/// A network disk accepts watches and then reports nothing, so a call this late also starts a scan.
const RESCAN_AFTER: Duration = Duration::from_secs(30);
/// How long a call waits for reported changes to be indexed, before it answers and says that it is behind.
const CATCH_UP: Duration = Duration::from_secs(2);
const POLL_CANCELLATION: Duration = Duration::from_millis(50);

pub struct Source(Arc<Shared>);

/// A snapshot, and whether changes are known that it lacks.
pub struct Current {
    pub snapshot: Arc<Snapshot>,
    pub is_behind: bool,
}

struct Shared {
    indexer: Indexer,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// `None` until the first build ends.
    latest: Option<std::result::Result<Arc<Snapshot>, String>>,
    pending: BTreeSet<String>,
    /// Counts the changes that calls must wait for, and those of them that `latest` has.
    reported: u64,
    applied: u64,
    checked_at: Instant,
    scanned_at: Instant,
    closed: bool,
}

impl Source {
    /// Returns at once, and builds the index in the background.
    pub fn start(indexer: Indexer, watch: bool) -> Source {
        let now = Instant::now();
        let state = State {
            latest: None,
            pending: BTreeSet::new(),
            reported: 0,
            applied: 0,
            checked_at: now,
            scanned_at: now,
            closed: false,
        };
        let shared = Arc::new(Shared { indexer, state: Mutex::new(state), changed: Condvar::new() });
        if watch {
            let weak = Arc::downgrade(&shared);
            shared.indexer.store.watch(Arc::new(move |scope| {
                if let Some(shared) = weak.upgrade() {
                    shared.report(&mut shared.state.lock(), scope);
                }
            }));
        }
        let worker = shared.clone();
        std::thread::spawn(move || worker.keep_current());
        Source(shared)
    }

    pub fn indexer(&self) -> &Indexer {
        &self.0.indexer
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.0.state.lock().latest, Some(Ok(_)))
    }

    pub fn is_built(&self) -> bool {
        self.0.state.lock().latest.is_some()
    }

    /// Has these pages and folders read again before the next call.
    pub fn report(&self, scopes: impl IntoIterator<Item = String>) {
        let mut state = self.0.state.lock();
        scopes.into_iter().for_each(|scope| self.0.report(&mut state, scope));
    }

    /// Waits for the first build however long it takes, since half an index would say "nothing found".
    pub fn current(&self, call: &Call) -> Result<Current> {
        self.0.indexer.store.flush_reports();
        self.wait(CATCH_UP, call)
    }

    /// A snapshot with every change made so far, however long that takes.
    pub fn settled(&self, call: &Call) -> Result<Arc<Snapshot>> {
        let store = &self.0.indexer.store;
        if !store.flush_reports() || store.may_have_changed() {
            self.report([String::new()]);
        }
        Ok(self.wait(Duration::MAX, call)?.snapshot)
    }

    fn wait(&self, patience: Duration, call: &Call) -> Result<Current> {
        let shared = &*self.0;
        shared.look_for_unreported_changes();
        let mut state = shared.state.lock();
        let (wanted, since) = (state.reported, Instant::now());
        loop {
            let is_behind = state.applied < wanted;
            match &state.latest {
                Some(Ok(snapshot)) if !is_behind || since.elapsed() > patience => {
                    return Ok(Current { snapshot: snapshot.clone(), is_behind });
                }
                Some(Err(cause)) if !is_behind => {
                    return Err(Error::new(
                        Code::UNAVAILABLE,
                        format!("The wiki cannot be read: {cause}. Check its root."),
                    ));
                }
                _ => {}
            }
            call.check()?;
            let progress = &shared.indexer.progress;
            let (done, total) =
                (progress.done.load(Ordering::Relaxed), progress.total.load(Ordering::Relaxed));
            call.report(format!("Indexing: {done} of {total} pages"));
            shared.changed.wait_for(&mut state, POLL_CANCELLATION);
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn report(&self, state: &mut State, scope: String) {
        state.pending.insert(scope);
        state.reported += 1;
        self.changed.notify_all();
    }

    /// Runs on calls and not on a timer, so that an idle server does nothing.
    fn look_for_unreported_changes(&self) {
        let mut state = self.state.lock();
        let Some(latest) = state.latest.as_ref().filter(|_| state.checked_at.elapsed() > RECHECK_AFTER)
        else {
            return;
        };
        let has_failed = latest.is_err();
        // This touches the disk, which other calls should not wait for.
        let may_have_changed =
            parking_lot::MutexGuard::unlocked(&mut state, || self.indexer.store.may_have_changed());
        state.checked_at = Instant::now();
        if has_failed || may_have_changed {
            self.report(&mut state, String::new());
        } else if state.scanned_at.elapsed() > RESCAN_AFTER {
            state.scanned_at = Instant::now();
            state.pending.insert(String::new());
            self.changed.notify_all();
        }
    }

    fn keep_current(&self) {
        let mut latest = self.publish(0, true, || self.indexer.start());
        loop {
            if let Some(snapshot) = latest.clone()
                && let due = self.indexer.due_for_compaction(&snapshot)
                && !due.is_empty()
            {
                latest = self.publish(0, false, || self.indexer.refresh(&snapshot, due));
            }
            let Some((scopes, reported)) = self.next_changes() else { return };
            latest = match latest {
                Some(old) => {
                    self.publish(reported, scopes.contains(""), || self.indexer.refresh(&old, scopes))
                }
                None => self.publish(reported, true, || self.indexer.start()),
            };
        }
    }

    fn next_changes(&self) -> Option<(BTreeSet<String>, u64)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.pending.is_empty() && !state.closed);
        parking_lot::MutexGuard::unlocked(&mut state, || std::thread::sleep(SETTLE));
        (!state.closed).then(|| (std::mem::take(&mut state.pending), state.reported))
    }

    fn publish(
        &self,
        reported: u64,
        is_full: bool,
        build: impl FnOnce() -> io::Result<Snapshot>,
    ) -> Option<Arc<Snapshot>> {
        let started = Instant::now();
        let built = catch_unwind(AssertUnwindSafe(build))
            .unwrap_or_else(|_| Err(io::Error::other("indexing failed")));
        let built = built.map(Arc::new).map_err(|error| error.to_string());
        match &built {
            Ok(snapshot) => {
                let read = self.indexer.progress.total.load(Ordering::Relaxed);
                tracing::debug!(pages = snapshot.pages.len(), read, elapsed = ?started.elapsed(), "indexed");
            }
            Err(cause) => tracing::warn!("cannot read {}: {cause}", self.indexer.store.identity()),
        }
        let mut state = self.state.lock();
        state.applied = state.applied.max(reported);
        if is_full {
            (state.checked_at, state.scanned_at) = (Instant::now(), Instant::now());
        }
        state.latest = Some(built.clone());
        self.changed.notify_all();
        drop(state);
        common::memory::release();
        built.ok()
    }
}
