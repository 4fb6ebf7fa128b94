//! The vectors of one wiki or memory store, kept current by a thread of their own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use common::{Call, Code, Error, POLL_CANCELLATION, Result};
use foldhash::HashMap;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::{Condvar, Mutex, RwLock};

use crate::Patience;
use crate::embedder::{Embedder, Session};
use crate::space::{Question, Space};
use crate::store::{Admits, Home, Key, KeySet, Local, Qdrant, VectorStore};
use crate::supply::{pause, unless_it_panics};

const BATCH: usize = 64;
/// Passages a second, until a batch has shown better.
const GUESSED_RATE: f64 = 100.0;
/// A text that the model would not take is offered again at the first change after this.
const REFUSAL_LASTS: Duration = Duration::from_secs(600);

/// The texts that should have vectors. Only the index's thread calls it.
pub trait Feed: Send + 'static {
    /// Of all texts as they are now, the newest first.
    fn keys(&mut self) -> Result<Vec<Key>>;

    /// `None` for one that is gone by now.
    fn text(&mut self, key: Key) -> Result<Option<String>>;
}

#[derive(Clone, Default)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
    /// They are not done, and will not be for now.
    pub skipped: usize,
    /// The counts are of the texts as they are now.
    pub is_current: bool,
    pub failure: Option<Error>,
}

#[derive(Clone)]
pub struct Index(Arc<Shared>);

type Opened = (Arc<Space>, Arc<dyn VectorStore>);

struct Shared {
    embedder: Arc<Embedder>,
    qdrant: Option<Arc<Qdrant>>,
    home: Home,
    opened: RwLock<Option<Opened>>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// Until the thread takes it.
    feed: Option<Box<dyn Feed>>,
    /// Counts the touches, and those of them that `progress` knows of.
    touches: u64,
    surveyed: u64,
    touched_at: Instant,
    progress: Progress,
    rate: f64,
}

impl Index {
    pub(crate) fn new(
        embedder: Arc<Embedder>,
        qdrant: Option<Arc<Qdrant>>,
        home: Home,
        feed: Box<dyn Feed>,
    ) -> Index {
        let state = State {
            feed: Some(feed),
            touches: 0,
            surveyed: 0,
            touched_at: Instant::now(),
            progress: Progress::default(),
            rate: GUESSED_RATE,
        };
        let (opened, state, changed) = (RwLock::default(), Mutex::new(state), Condvar::new());
        Index(Arc::new(Shared { embedder, qdrant, home, opened, state, changed }))
    }

    /// Says that the texts may have changed.
    pub fn touch(&self) {
        let mut state = self.0.state.lock();
        (state.touches, state.touched_at) = (state.touches + 1, Instant::now());
        if let Some(feed) = state.feed.take() {
            let worker = Worker { shared: self.0.clone(), feed, refused: HashMap::default() };
            std::thread::spawn(move || worker.keep_current());
        }
        self.0.changed.notify_all();
    }

    /// Starts it if it has never run, or has paused for a model that is well again.
    pub fn wake(&self) {
        let state = self.0.state.lock();
        let is_due =
            state.touches == 0 || (state.progress.failure.is_some() && self.0.embedder.failure().is_none());
        drop(state);
        if is_due {
            self.touch();
        }
    }

    pub fn has_begun(&self) -> bool {
        self.0.state.lock().touches > 0
    }

    pub fn is_elsewhere(&self) -> bool {
        self.0.qdrant.is_some()
    }

    pub fn progress(&self) -> Progress {
        let state = self.0.state.lock();
        Progress {
            is_current: state.touches > 0 && state.surveyed == state.touches,
            ..state.progress.clone()
        }
    }

    /// Waits for the texts that have no vector yet, if they can be done in time.
    pub fn catch_up(&self, patience: Patience, call: &Call) -> Result<()> {
        self.wake();
        let mut state = self.0.state.lock();
        let (wanted, since, mut bar) = (state.touches, state.touched_at, None);
        loop {
            let Progress { done, total, skipped, .. } = state.progress;
            let is_surveyed = state.surveyed >= wanted;
            let due = Duration::from_secs_f64((total - done - skipped) as f64 / state.rate);
            let is_late = matches!(patience, Patience::Brief(limit) if since.elapsed() + due > limit);
            if (is_surveyed && done + skipped == total) || is_late || state.progress.failure.is_some() {
                bar.iter().for_each(ProgressBar::finish_and_clear);
                return Ok(());
            }
            call.check()?;
            call.report(format!("Embedding: {done} of {total} passages"));
            if patience == Patience::Whole && is_surveyed {
                bar.get_or_insert_with(|| embedding_bar(total)).set_position(done as u64);
            }
            self.0.changed.wait_for(&mut state, POLL_CANCELLATION);
        }
    }

    /// Deletes all but `live` from Qdrant, if that is where the vectors are.
    pub fn erase_elsewhere(&self, live: &KeySet) -> Result<()> {
        self.0.qdrant.iter().try_for_each(|qdrant| qdrant.erase_all_but(&self.0.home, live))
    }

    /// The closest first.
    pub fn nearest(&self, question: &Question, count: usize, admits: Admits<'_>) -> Result<Vec<(Key, f32)>> {
        self.search(question, |store| store.nearest(question, count, admits))
    }

    /// Of those that have a vector.
    pub fn closeness(&self, question: &Question, keys: &[Key]) -> Result<Vec<(Key, f32)>> {
        self.search(question, |store| {
            let found = store.cosines(question, keys)?;
            let Progress { done, total, skipped, is_current, .. } = self.progress();
            if self.is_elsewhere() && is_current && done + skipped == total && !store.missing(keys).is_empty()
            {
                self.touch();
            }
            Ok(found)
        })
    }

    fn search(
        &self,
        question: &Question,
        work: impl FnOnce(&dyn VectorStore) -> Result<Vec<(Key, f32)>>,
    ) -> Result<Vec<(Key, f32)>> {
        let opened = self.0.opened.read().clone();
        let store = match opened {
            Some((space, store)) if space.is(&question.space) => store,
            other => {
                other.iter().for_each(|_| self.touch());
                let waiting = || Error::new(Code::BUSY, "The vectors are not ready yet.");
                return Err(self.progress().failure.unwrap_or_else(waiting));
            }
        };
        let found = work(&*store).inspect_err(|error| {
            // The thread opens it again, and meanwhile no call waits for it to fail.
            self.0.fail(error.clone());
            *self.0.opened.write() = None;
            self.touch();
        })?;
        Ok(found.into_iter().map(|(key, cosine)| (key, question.closeness(cosine))).collect())
    }
}

/// It is drawn only on a terminal.
fn embedding_bar(total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("Embedding {wide_bar} {pos}/{len} {eta}");
    ProgressBar::new(total as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

impl Shared {
    fn fail(&self, error: Error) {
        let known = self.state.lock().progress.failure.replace(error.clone());
        let is_told =
            known.or_else(|| self.embedder.failure()).is_some_and(|known| known.message == error.message);
        if !is_told {
            tracing::warn!("{error}");
        }
        self.changed.notify_all();
    }

    fn store(&self, space: &Arc<Space>) -> Result<Arc<dyn VectorStore>> {
        if let Some((_, store)) = self.opened.read().as_ref().filter(|(own, _)| own.is(space)) {
            return Ok(store.clone());
        }
        *self.opened.write() = None;
        self.state.lock().progress.done = 0;
        let store = match &self.qdrant {
            Some(qdrant) => qdrant.open(&self.home, space)?,
            None => Arc::new(Local::open(self.home.clone(), space.clone())),
        };
        *self.opened.write() = Some((space.clone(), store.clone()));
        Ok(store)
    }
}

struct Worker {
    shared: Arc<Shared>,
    feed: Box<dyn Feed>,
    /// What the model will not take.
    refused: HashMap<Key, Instant>,
}

impl Worker {
    fn keep_current(mut self) {
        let (shared, mut failures) = (self.shared.clone(), 0);
        loop {
            let touches = shared.state.lock().touches;
            match unless_it_panics(|| self.fill(touches)) {
                Ok(()) => {
                    failures = 0;
                    common::memory::release();
                    shared.changed.wait_while(&mut shared.state.lock(), |state| state.touches == touches);
                }
                Err(error) => {
                    shared.fail(error);
                    // A call that finds the model well again touches the index, which ends the pause.
                    let is_untouched = |state: &mut State| state.touches == touches;
                    std::thread::sleep(pause(0));
                    shared.changed.wait_while_for(&mut shared.state.lock(), is_untouched, pause(failures));
                    failures += 1;
                }
            }
        }
    }

    /// Stops early if the texts change meanwhile, so that the newest come first.
    fn fill(&mut self, touches: u64) -> Result<()> {
        let shared = self.shared.clone();
        let session = shared.embedder.session()?;
        let store = shared.store(&session.space)?;
        let (mut keys, mut live) = (self.feed.keys()?, KeySet::default());
        keys.retain(|key| live.insert(*key));
        self.refused.retain(|_, since| since.elapsed() < REFUSAL_LASTS);
        store.keep(&live)?;
        let missing = store.missing(&keys);
        let mut state = shared.state.lock();
        state.surveyed = touches;
        state.progress =
            Progress { done: keys.len() - missing.len(), total: keys.len(), ..Progress::default() };
        shared.changed.notify_all();
        drop((state, keys, live));

        for batch in missing.chunks(BATCH) {
            let began = Instant::now();
            self.embed(&session, &*store, batch)?;
            let (skipped, mut state) = (store.missing(batch).len(), shared.state.lock());
            state.progress.done += batch.len() - skipped;
            state.progress.skipped += skipped;
            if batch.len() == BATCH {
                state.rate = BATCH as f64 / began.elapsed().as_secs_f64().max(1e-4);
            }
            shared.changed.notify_all();
            if state.touches != touches {
                break;
            }
        }
        Ok(())
    }

    fn embed(&mut self, session: &Session, store: &dyn VectorStore, batch: &[Key]) -> Result<()> {
        store.look_for(batch)?;
        if self.shared.qdrant.is_some() && !self.shared.home.is_writable {
            return Ok(());
        }
        let (mut keys, mut texts) = (Vec::new(), Vec::new());
        for key in store.missing(batch).into_iter().filter(|key| !self.refused.contains_key(key)) {
            if let Some(text) = self.feed.text(key)? {
                keys.push(key);
                texts.push(text);
            }
        }
        if keys.is_empty() {
            return Ok(());
        }
        let mut made = Vec::new();
        for (key, vector) in keys.into_iter().zip(self.shared.embedder.passages(session, &texts)?) {
            match vector {
                // It may have been forgotten while the model worked.
                Some(_) if self.shared.home.erases && self.feed.text(key)?.is_none() => {}
                Some(vector) => made.push((key, vector)),
                None => _ = self.refused.insert(key, Instant::now()),
            }
        }
        if made.is_empty() {
            return Ok(());
        }
        store.add(&made)?;
        // Or just now, by a process that did not yet see it. The next survey erases it.
        for (key, _) in made.iter().filter(|_| self.shared.home.erases) {
            if self.feed.text(*key)?.is_none() {
                Index(self.shared.clone()).touch();
            }
        }
        Ok(())
    }
}
