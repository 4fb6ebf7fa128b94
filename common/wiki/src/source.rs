//! One wiki, kept current by a thread of its own.

use std::collections::BTreeSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use common::{Call, Code, Error, POLL_CANCELLATION, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::index::{Indexer, Snapshot};
use crate::store::{OnChange, is_transient, own_error};

/// Lets an editor or git finish a burst of writes.
const SETTLE: Duration = Duration::from_millis(15);
/// How long a store's word that nothing has changed is trusted.
const RECHECK_AFTER: Duration = Duration::from_millis(400);
/// How long a call waits for reported changes to be indexed, before it answers and says that it is behind.
const CATCH_UP: Duration = Duration::from_secs(2);
/// How long a call that can do without it waits for a machine that failed the last time.
const SECOND_CHANCE: Duration = Duration::from_millis(300);

type Follower = Box<dyn Fn(&Arc<Snapshot>) + Send + Sync>;

pub struct Source {
    shared: Arc<Shared>,
    started: Once,
    /// For a store on another machine: how long it may keep a call waiting.
    pub deadline: Duration,
}

/// A snapshot, and what it may lack.
pub struct Current {
    pub snapshot: Arc<Snapshot>,
    pub is_behind: bool,
    /// Why the store cannot be asked about changes.
    pub outage: Option<Error>,
}

#[derive(Clone, Copy)]
pub enum Patience {
    /// The call needs every change, however long that takes.
    Whole,
    /// The call has no other source.
    Alone,
    /// The call began to wait for its sources then, and can answer from some of them.
    Shared(Instant),
}

struct Shared {
    indexer: Indexer,
    is_remote: bool,
    follower: OnceLock<Follower>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// Both are `None` until the first build ends. Both are set if an outage came after a good one.
    latest: Option<Arc<Snapshot>>,
    failure: Option<Error>,
    pending: BTreeSet<String>,
    /// Counts the changes that calls must wait for, and those of them that `latest` has.
    reported: u64,
    applied: u64,
    checked_at: Instant,
    scanned_at: Instant,
    /// When the running build began, or the first of the changes that wait for one came.
    busy_since: Instant,
    /// How far that build has come, and when it was last seen to advance.
    advance: (u64, Instant),
    closed: bool,
}

impl Source {
    /// It builds its index in the background, from [`Source::wake`] or the first call on.
    pub fn new(indexer: Indexer, watch: bool, deadline: Duration) -> Source {
        let now = Instant::now();
        let state = State {
            latest: None,
            failure: None,
            pending: BTreeSet::new(),
            reported: 0,
            applied: 0,
            checked_at: now,
            scanned_at: now,
            busy_since: now,
            advance: (0, now),
            closed: false,
        };
        let is_remote = indexer.store.answers().is_some();
        let shared = Arc::new(Shared {
            indexer,
            is_remote,
            follower: OnceLock::new(),
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let weak = Arc::downgrade(&shared);
        let on_change: OnChange = Arc::new(move |scope| {
            if let Some(shared) = weak.upgrade() {
                shared.report(&mut shared.state.lock(), scope);
            }
        });
        shared.indexer.store.on_new_bundle(on_change.clone());
        if watch {
            shared.indexer.store.watch(on_change);
        }
        Source { shared, started: Once::new(), deadline }
    }

    pub fn wake(&self) {
        self.started.call_once(|| {
            let mut state = self.shared.state.lock();
            // The first build sees whatever was reported before it.
            (state.pending, state.applied) = (BTreeSet::new(), state.reported);
            state.begin_work();
            let worker = self.shared.clone();
            std::thread::spawn(move || worker.keep_current());
        });
    }

    /// `follower` gets each new snapshot before any call does, and must be quick.
    pub fn on_snapshot(&self, follower: Follower) {
        self.shared.follower.get_or_init(|| follower);
    }

    pub fn indexer(&self) -> &Indexer {
        &self.shared.indexer
    }

    pub fn is_remote(&self) -> bool {
        self.shared.is_remote
    }

    pub fn is_readable(&self) -> bool {
        self.shared.state.lock().latest.is_some()
    }

    /// Whether the first build has ended, well or not.
    pub fn is_built(&self) -> bool {
        let state = self.shared.state.lock();
        state.latest.is_some() || state.failure.is_some()
    }

    /// Has these pages and folders read again before the next call.
    pub fn report(&self, scopes: impl IntoIterator<Item = String>) {
        let mut state = self.shared.state.lock();
        scopes.into_iter().for_each(|scope| self.shared.report(&mut state, scope));
    }

    /// Starts whatever a call would have to wait for.
    pub fn nudge(&self) {
        self.wake();
        self.shared.look_for_unreported_changes();
    }

    /// A snapshot with every change made so far.
    pub fn settled(&self, call: &Call) -> Result<Arc<Snapshot>> {
        let store = &self.shared.indexer.store;
        if !store.flush_reports() || store.may_have_changed() {
            self.report([String::new()]);
        }
        self.report(self.shared.indexer.unreached());
        let current = self.current(Patience::Whole, call)?;
        current.outage.map_or(Ok(current.snapshot), Err)
    }

    /// Waits for a first build that advances, since half an index would say "nothing found".
    pub fn current(&self, patience: Patience, call: &Call) -> Result<Current> {
        let shared = &*self.shared;
        shared.indexer.store.flush_reports();
        self.nudge();
        let mut state = shared.state.lock();
        let (wanted, since) = (state.reported, Instant::now());
        loop {
            let is_behind = state.applied < wanted;
            let (has_waited, had_chance) = match patience {
                Patience::Whole => (false, false),
                // Only the first calls wait for a slow machine.
                _ if shared.is_remote => {
                    let waited = state.busy_since.elapsed().max(since.elapsed());
                    (waited > CATCH_UP.min(self.deadline), waited > SECOND_CHANCE)
                }
                _ => (since.elapsed() > CATCH_UP, false),
            };
            match (&state.latest, &state.failure) {
                (Some(snapshot), outage) if !is_behind || has_waited || (had_chance && outage.is_some()) => {
                    return Ok(Current { snapshot: snapshot.clone(), is_behind, outage: outage.clone() });
                }
                (None, Some(error))
                    if !is_behind || (had_chance && matches!(patience, Patience::Shared(_))) =>
                {
                    return Err(error.clone());
                }
                _ => {}
            }
            call.check()?;
            let progress = &shared.indexer.progress;
            let (done, total) =
                (progress.done.load(Ordering::Relaxed), progress.total.load(Ordering::Relaxed));
            if let Some(answers) = shared.indexer.store.answers().filter(|_| state.latest.is_none()) {
                self.check_deadline(&mut state, patience, answers + done as u64, (done, total))?;
            }
            call.report(format!("Indexing: {done} of {total} pages"));
            shared.changed.wait_for(&mut state, POLL_CANCELLATION);
        }
    }

    fn check_deadline(
        &self,
        state: &mut State,
        patience: Patience,
        advance: u64,
        pages: (usize, usize),
    ) -> Result<()> {
        if state.advance.0 != advance {
            state.advance = (advance, Instant::now());
        }
        let (place, limit) = (self.shared.indexer.store.identity(), self.deadline.as_millis());
        let problem = match patience {
            Patience::Whole => return Ok(()),
            _ if state.advance.1.elapsed() > self.deadline => {
                format!("{place} has not answered for {limit} ms")
            }
            Patience::Shared(since) if since.elapsed() > self.deadline => {
                format!("{place} is still being indexed, at {} of {} pages", pages.0, pages.1)
            }
            _ => return Ok(()),
        };
        Err(Error::new(
            Code::UNAVAILABLE,
            format!("The wiki cannot be read yet: {problem}. Try again later."),
        ))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.changed.notify_all();
    }
}

impl State {
    fn begin_work(&mut self) {
        (self.busy_since, self.advance.1) = (Instant::now(), Instant::now());
    }
}

impl Shared {
    fn report(&self, state: &mut State, scope: String) {
        if state.applied == state.reported && (state.latest.is_some() || state.failure.is_some()) {
            state.begin_work();
        }
        state.pending.insert(scope);
        state.reported += 1;
        self.changed.notify_all();
    }

    /// Runs on calls and not on a timer, so that an idle server does nothing.
    fn look_for_unreported_changes(&self) {
        let mut state = self.state.lock();
        let is_first_build = state.latest.is_none() && state.failure.is_none();
        // One request at a time is enough for a machine that is slow.
        let is_asking = self.is_remote && state.applied < state.reported;
        if is_first_build || is_asking || state.checked_at.elapsed() <= RECHECK_AFTER {
            return;
        }
        let store = &self.indexer.store;
        // This touches the disk, which other calls should not wait for.
        let may_have_changed =
            state.failure.is_some() || MutexGuard::unlocked(&mut state, || store.may_have_changed());
        state.checked_at = Instant::now();
        for scope in self.indexer.unreached() {
            self.report(&mut state, scope);
        }
        if may_have_changed {
            self.report(&mut state, String::new());
        } else if state.scanned_at.elapsed() > store.rescan_after() {
            state.scanned_at = Instant::now();
            state.pending.insert(String::new());
            self.changed.notify_all();
        }
    }

    fn keep_current(&self) {
        self.publish(0, true, || self.indexer.start(None));
        loop {
            let (latest, has_failed) = self.outcome();
            if let Some(snapshot) = latest.filter(|_| !has_failed)
                && let due = self.indexer.due_for_compaction(&snapshot)
                && !due.is_empty()
            {
                self.publish(0, false, || self.indexer.refresh(&snapshot, due));
            }
            let Some((scopes, reported)) = self.next_changes() else { return };
            match self.outcome() {
                (Some(old), false) => {
                    self.publish(reported, scopes.contains(""), || self.indexer.refresh(&old, scopes))
                }
                (old, _) => self.publish(reported, true, || self.indexer.start(old.as_deref())),
            }
        }
    }

    fn outcome(&self) -> (Option<Arc<Snapshot>>, bool) {
        let state = self.state.lock();
        (state.latest.clone(), state.failure.is_some())
    }

    fn next_changes(&self) -> Option<(BTreeSet<String>, u64)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.pending.is_empty() && !state.closed);
        MutexGuard::unlocked(&mut state, || std::thread::sleep(SETTLE));
        state.begin_work();
        (!state.closed).then(|| (std::mem::take(&mut state.pending), state.reported))
    }

    fn publish(&self, reported: u64, is_full: bool, build: impl FnOnce() -> io::Result<Snapshot>) {
        let started = Instant::now();
        let built = catch_unwind(AssertUnwindSafe(build))
            .unwrap_or_else(|_| Err(io::Error::other("indexing failed")));
        let mut state = self.state.lock();
        let replaced = match built {
            Ok(snapshot) => {
                let read = self.indexer.progress.total.load(Ordering::Relaxed);
                tracing::debug!(pages = snapshot.pages.len(), read, elapsed = ?started.elapsed(), "indexed");
                state.failure = None;
                let snapshot = Arc::new(snapshot);
                self.follower.get().inspect(|follower| follower(&snapshot));
                state.latest.replace(snapshot)
            }
            Err(cause) => {
                let error = unreadable(&cause, self.is_remote);
                if state.failure.as_ref().is_none_or(|known| known.message != error.message) {
                    tracing::warn!("cannot read {}: {cause}", self.indexer.store.identity());
                }
                state.failure = Some(error);
                // Keys that were withdrawn must also end what they gave access to.
                let may_pass = if self.is_remote { remote::is_outage(&cause) } else { is_transient(&cause) };
                state.latest.take_if(|_| !may_pass)
            }
        };
        state.applied = state.applied.max(reported);
        if is_full || state.failure.is_some() {
            (state.checked_at, state.scanned_at) = (Instant::now(), Instant::now());
        }
        self.changed.notify_all();
        drop((state, replaced));
        common::memory::release();
    }
}

pub fn unreadable(cause: &io::Error, is_remote: bool) -> Error {
    let advice = if is_remote || is_transient(cause) { "" } else { " Check its root." };
    let told = || Error::new(Code::UNAVAILABLE, format!("The wiki cannot be read: {cause}.{advice}"));
    own_error(cause).unwrap_or_else(told)
}
