//! One server, kept connected by a task of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use common::connect::{
    Change, Connection, Definition, Event, Failure, Fate, Identity, Launch, Listing, Observer, Target,
    plain_name,
};
use common::text::quoted;
use common::{Call, Code, Error, Members, REJECTION, Result};
use tokio::sync::{Mutex, Notify, broadcast, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::catalog::{Catalog, Filter, Ids, Verdict};
use crate::guard::{Aliases, Subject};
use crate::naming::Registry;
use crate::watchdog::Watchdog;

/// After this many failed starts in a row, the circuit is open: calls fail at once until a start works.
const TRIP: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(300);
/// With the circuit open, a call starts a process at most this often, and waits at most this long for it.
const PROBE: Duration = Duration::from_secs(5);
/// A server that ends sooner, unused, has not really started.
const SETTLED: Duration = Duration::from_secs(10);
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(20);
const LIST_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum Phase {
    Idle,
    Starting,
    Ready(Arc<Connection>),
    Down,
}

#[derive(Clone)]
pub struct State {
    pub phase: Phase,
    pub since: Instant,
    /// These two outlast a connection, so that a call to a dead server's tool is told so.
    pub catalog: Arc<Catalog>,
    pub identity: Option<Arc<Identity>>,
    pub refreshed: Option<SystemTime>,
    pub last_error: Option<String>,
    pub sign_in: Option<String>,
    pub failures: u32,
    pub starts: u32,
}

impl State {
    fn enter(&mut self, phase: Phase) {
        (self.phase, self.since, self.sign_in) = (phase, Instant::now(), None);
    }

    fn pause(&self) -> Duration {
        (FIRST_PAUSE * 2_u32.pow(self.failures.min(16))).min(MAX_PAUSE)
    }

    /// Why it cannot be used now.
    pub fn problem(&self) -> Option<String> {
        match (&self.phase, &self.sign_in) {
            (Phase::Ready(_), None) | (Phase::Idle, _) => None,
            (_, Some(address)) => Some(format!("It waits for the user to sign in at {address}")),
            _ => self
                .last_error
                .clone()
                .or_else(|| Some("It is starting, and has not answered yet.".to_owned())),
        }
    }
}

pub struct Upstream {
    pub alias: String,
    pub definition: Arc<Definition>,
    pub cache: Cache,
    /// What it is started by in place of that, under the same id.
    successor: watch::Sender<Option<Arc<Definition>>>,
    filter: Filter,
    registry: Arc<Registry>,
    /// The name that its server has claimed at its first start. A later start cannot change it.
    claimed: OnceLock<Option<String>>,
    keeps_literals: bool,
    state: watch::Sender<State>,
    changes: broadcast::Sender<Change>,
    is_stale: AtomicBool,
    outdated: Notify,
    refreshing: Mutex<()>,
    was_used: AtomicBool,
    watchdog: Watchdog,
    listing_since: parking_lot::Mutex<Option<Instant>>,
}

impl Observer for Upstream {
    fn see(&self, event: Event<'_>) {
        match event {
            Event::Stderr(line) | Event::Noise(line) => tracing::debug!("{}: {line}", self.name()),
            Event::SignIn(address) => {
                tracing::warn!("To sign in to {}, open {address}", quoted(self.name()));
                self.state.send_modify(|state| state.sign_in = Some(address.to_owned()));
            }
            Event::Changed(Change::Tools) => {
                self.is_stale.store(true, Ordering::Relaxed);
                self.outdated.notify_one();
            }
            Event::Changed(change) => {
                self.cache.clear();
                let _ = self.changes.send(change);
            }
            Event::Sent(_) | Event::Received(_) => {}
        }
    }

    fn wants_literals(&self) -> bool {
        self.keeps_literals
    }
}

impl Upstream {
    pub fn new(
        alias: String,
        definition: Definition,
        filter: Filter,
        registry: Arc<Registry>,
        keeps_literals: bool,
        changes: broadcast::Sender<Change>,
    ) -> Upstream {
        let state = State {
            phase: Phase::Idle,
            since: Instant::now(),
            catalog: Arc::default(),
            identity: None,
            refreshed: None,
            last_error: None,
            sign_in: None,
            failures: 0,
            starts: 0,
        };
        registry.reserve(&definition);
        Upstream {
            claimed: OnceLock::new(),
            registry,
            definition: Arc::new(definition),
            cache: Cache::default(),
            successor: watch::Sender::default(),
            state: watch::Sender::new(state),
            is_stale: AtomicBool::new(false),
            outdated: Notify::new(),
            refreshing: Mutex::new(()),
            was_used: AtomicBool::new(false),
            watchdog: Watchdog::default(),
            listing_since: Default::default(),
            alias,
            filter,
            keeps_literals,
            changes,
        }
    }

    pub fn id(&self) -> &str {
        &self.definition.id
    }

    /// What it is called in replies and messages: by its server's name if the operator gave it none, and else by its id.
    pub fn name(&self) -> &str {
        self.aliases().claimed.filter(|claimed| self.registry.is_undisputed(claimed)).unwrap_or(self.id())
    }

    /// The names that follow from the options alone, and so may grant something: its id, alias and fingerprint.
    pub fn ids(&self) -> [&str; 3] {
        [self.id(), &self.alias, self.aliases().fingerprint.unwrap_or(self.id())]
    }

    pub fn rule_ids(&self) -> Ids<'_> {
        Ids { all: self.ids(), derived: self.is_unnamed().then(|| self.id()) }
    }

    pub fn aliases(&self) -> Aliases<'_> {
        Aliases {
            fingerprint: self.definition.fingerprint.as_deref(),
            claimed: self.claimed.get().and_then(Option::as_deref),
        }
    }

    pub fn is_unnamed(&self) -> bool {
        self.definition.fingerprint.is_some()
    }

    /// Which of this program's servers it is or claims to be, or else an empty text.
    pub fn built_in_server(&self, identity: &Identity) -> &'static str {
        match &self.definition.target {
            Target::Process { launch: Launch::BuiltIn(name, _), .. } => name,
            _ => identity
                .name()
                .strip_prefix("mini-a-")
                .and_then(common::launch::server_named)
                .unwrap_or_default(),
        }
    }

    pub fn verdict_on(&self, name: &str) -> Verdict {
        let own_name = self.server_name();
        self.filter.verdict(self.rule_ids(), &[&own_name, &plain_name(&own_name)], name)
    }

    pub fn verdict_on_label(&self, label: &str) -> Verdict {
        let own_name = self.server_name();
        self.filter.verdict_on_label(self.rule_ids(), &[&own_name, &plain_name(&own_name)], label)
    }

    pub fn admits(&self, verdict: Verdict) -> bool {
        self.filter.admits(verdict)
    }

    pub fn is_filtered(&self) -> bool {
        self.filter.has_rules()
    }

    /// What the server calls itself, once it has been up.
    fn server_name(&self) -> String {
        self.state.borrow().identity.as_ref().map(|identity| identity.name().to_owned()).unwrap_or_default()
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.state.borrow().catalog.clone()
    }

    pub fn ready(&self) -> Option<Arc<Connection>> {
        match &self.state.borrow().phase {
            Phase::Ready(connection) if !connection.is_closed() => Some(connection.clone()),
            _ => None,
        }
    }

    /// Starts it if it is idle, or if `again` and the circuit lets it.
    pub fn wake(&self, again: bool) {
        // Trying an address costs next to nothing.
        let is_remote = matches!(self.definition.target, Target::Remote(_));
        self.state.send_if_modified(|state| {
            let is_due = match state.phase {
                Phase::Idle => true,
                Phase::Down => {
                    again
                        && (is_remote
                            || state.failures < TRIP
                            || state.since.elapsed() > state.pause().min(PROBE))
                }
                _ => false,
            };
            is_due.then(|| state.enter(Phase::Starting)).is_some()
        });
    }

    /// Ends it, and starts it anew by `definition`. Calls wait for that.
    pub fn redefine(&self, definition: Definition) {
        self.successor.send_replace(Some(Arc::new(definition)));
        self.state.send_modify(|state| {
            (state.starts, state.failures, state.last_error) = (0, 0, None);
            state.enter(Phase::Starting);
        });
    }

    /// Waits for its first start, until `patience` after that began.
    pub async fn settled(&self, patience: Duration) {
        let mut states = self.state.subscribe();
        let deadline = states.borrow().since + patience;
        let _ = timeout_at(
            deadline,
            states.wait_for(|state| !matches!(state.phase, Phase::Starting) || state.starts > 0),
        )
        .await;
    }

    pub fn unavailable(&self) -> Error {
        let problem = self.state.borrow().problem().unwrap_or_default();
        Error::new(Code::UNAVAILABLE, format!("The connection {} is not up. {problem}", quoted(self.name())))
            .with("connection", self.name())
    }

    /// The open connection, after one more try at it if need be.
    pub async fn connection(&self, call: &Call) -> Result<Arc<Connection>> {
        let (mut states, asked, mut has_tried) = (self.state.subscribe(), Instant::now(), false);
        loop {
            let state = states.borrow_and_update().clone();
            let patience = match state.phase {
                Phase::Ready(connection) if !connection.is_closed() => return Ok(connection),
                Phase::Idle | Phase::Down if has_tried => return Err(self.unavailable()),
                Phase::Idle | Phase::Down => {
                    has_tried = true;
                    self.wake(true);
                    continue;
                }
                Phase::Starting if state.sign_in.is_some() => SIGN_IN_PATIENCE,
                _ if state.failures >= TRIP => PROBE,
                _ => MAX_PAUSE,
            };
            has_tried |= matches!(state.phase, Phase::Starting);
            tokio::select! {
                changed = timeout_at(asked + patience, states.changed()) => drop(changed.map_err(|_| self.unavailable())?),
                cancelled = call.cancelled() => return Err(cancelled),
            }
        }
    }

    /// It is sent a second time only if the server is known not to have taken it.
    pub async fn request(&self, method: &str, params: Arc<Members>, call: &Call) -> Result<Members> {
        let mut connection = self.connection(call).await?;
        self.was_used.store(true, Ordering::Relaxed);
        let watched = self.watchdog.watch();
        let mut outcome = connection.send(method, params.clone(), call).await;
        if matches!(&outcome, Err(Failure { fate: Fate::Undelivered, .. })) && !call.has_asked() {
            connection = self.connection(call).await?;
            outcome = connection.send(method, params, call).await;
        }
        watched.ended(outcome.as_ref().err().map(|failure| failure.error.code));
        if self.state.borrow().sign_in.is_some() {
            self.state.send_modify(|state| state.sign_in = None);
        }
        outcome.map_err(|Failure { fate, error }| {
            let mut named = Error::new(error.code, format!("{}: {error}", quoted(self.name())))
                .with("connection", self.name());
            match fate {
                Fate::Rejected(json) => return named.with(REJECTION, json),
                Fate::Lost | Fate::GivenUp if matches!(error.code, Code::TIMEOUT | Code::UNAVAILABLE) => {
                    named.message += " The call may have had an effect, so it was not repeated."
                }
                _ => {}
            }
            named
        })
    }

    /// Whether a listing of its tools has been running for longer than `patience`.
    pub fn is_slow_to_list(&self, patience: Duration) -> bool {
        self.listing_since.lock().is_some_and(|since| since.elapsed() >= patience)
    }

    /// Lists its tools again if they have changed, or were listed more than `age` ago.
    pub async fn refresh(&self, age: Duration) {
        let _turn = self.refreshing.lock().await;
        let is_old = self
            .state
            .borrow()
            .refreshed
            .and_then(|time| time.elapsed().ok())
            .is_none_or(|known| known >= age);
        if let Some(connection) = self.ready().filter(|_| is_old || self.is_stale.load(Ordering::Relaxed))
            && let Err(error) = self.list(&connection).await
        {
            self.state.send_modify(|state| state.last_error = Some(error.message));
        }
    }

    async fn list(&self, connection: &Connection) -> Result<()> {
        self.is_stale.store(false, Ordering::Relaxed);
        let watched = self.watchdog.watch();
        *self.listing_since.lock() = Some(Instant::now());
        let listed = timeout(LIST_PATIENCE, connection.list(Listing::Tools, &Call::default())).await;
        *self.listing_since.lock() = None;
        watched.ended(listed.is_err().then_some(Code::TIMEOUT));
        let listed = listed.map_err(|_| Error::new(Code::TIMEOUT, "It does not list its tools."))?;
        let server = self.built_in_server(&connection.identity);
        let own_name = connection.identity.name();
        let plain = plain_name(own_name);
        let own_names = [own_name, &plain];
        if self.is_unnamed() {
            self.claimed.get_or_init(|| self.registry.claim(own_name));
        }
        let catalog = Catalog::new(listed.map_err(|failure| failure.error)?, server, |name, listed| {
            let tool = Subject { connection: self.id(), aliases: self.aliases(), server, name, listed };
            self.admits(self.filter.verdict(self.rule_ids(), &own_names, name))
                && !self.definition.hides(name)
                && self.filter.guard.as_ref().is_none_or(|guard| guard.offers(tool))
        });
        let has_changed = catalog.hash != self.catalog().hash;
        self.state.send_modify(|state| {
            state.refreshed = Some(SystemTime::now());
            state.identity = Some(Arc::new(connection.identity.clone()));
            if has_changed {
                state.catalog = Arc::new(catalog);
            }
        });
        if has_changed {
            self.cache.clear();
            let _ = self.changes.send(Change::Tools);
        }
        Ok(())
    }

    /// Runs until `stop`. Unless `is_lazy`, it restarts the server with no call to prompt it.
    pub async fn keep(self: Arc<Self>, is_lazy: bool, stop: CancellationToken) {
        let (mut states, mut current) = (self.state.subscribe(), None);
        stop.run_until_cancelled(async {
            let mut retries = false;
            loop {
                let pause = self.state.borrow().pause();
                tokio::select! {
                    _ = states.wait_for(|state| matches!(state.phase, Phase::Starting)) => {}
                    () = sleep(pause), if retries => self.state.send_modify(|state| state.enter(Phase::Starting)),
                }
                let mut successor = self.successor.subscribe();
                let error = tokio::select! {
                    biased;
                    _ = successor.changed() => {
                        if let Some(connection) = current.take() {
                            connection.close().await;
                        }
                        continue;
                    }
                    error = self.live(&mut current) => error,
                };
                current = None;
                // Nobody wants a browser to open again and again.
                retries = !is_lazy && !matches!(error.code, Code::SIGN_IN | Code::INVALID_OPTION);
                if self.state.borrow().last_error.as_ref() != Some(&error.message) {
                    tracing::warn!("The connection {} is down. {error}", quoted(self.name()));
                }
                self.state.send_modify(|state| {
                    let has_worked = matches!(state.phase, Phase::Ready(_))
                        && (self.was_used.swap(false, Ordering::Relaxed) || state.since.elapsed() > SETTLED);
                    state.starts += u32::from(matches!(state.phase, Phase::Starting));
                    state.failures = if has_worked { 0 } else { state.failures + 1 };
                    state.last_error = Some(error.message);
                    state.enter(Phase::Down);
                });
            }
        })
        .await;
        if let Some(connection) = current {
            connection.close().await;
        }
    }

    /// Connects, and resolves to the reason why that failed or ended.
    async fn live(self: &Arc<Self>, current: &mut Option<Arc<Connection>>) -> Error {
        let definition = self.successor.borrow().clone().unwrap_or_else(|| self.definition.clone());
        let connection = match Connection::open(definition, self.clone()).await {
            Ok(connection) => current.insert(Arc::new(connection)).clone(),
            Err(error) => return error,
        };
        if let Err(error) = self.list(&connection).await {
            return error;
        }
        self.cache.clear();
        self.state.send_modify(|state| {
            (state.last_error, state.starts) = (None, state.starts + 1);
            state.enter(Phase::Ready(connection.clone()));
        });
        for (listing, change) in
            [(Listing::Prompts, Change::Prompts), (Listing::Resources, Change::Resources)]
        {
            let _ = connection.identity.offers(listing).then(|| self.changes.send(change));
        }
        let follow = async {
            loop {
                self.outdated.notified().await;
                self.refresh(Duration::MAX).await;
                // A server that announces a change without end is not listed without end.
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            reason = connection.closed() => Error::new(Code::UNAVAILABLE, reason),
            silence = self.watchdog.hangs(&connection, self.definition.timeout) => {
                connection.close().await;
                Error::new(Code::UNAVAILABLE, format!("It answered nothing for {} s, and was ended.", silence.as_secs()))
            }
            never = follow => never,
        }
    }
}
