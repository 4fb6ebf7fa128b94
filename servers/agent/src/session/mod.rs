//! One person's conversation with the agent. The console and the web UI are views of it.

mod attachments;
mod commands;
mod host;
mod relay;
mod scans;
mod settings;
mod shelf;
mod subtasks;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use common::launch::Prepare;
use common::options::Unsupported;
use common::{Call, Code, Members, Result, random};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::attachments::{Attachment, MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Message};
pub use self::commands::{Reply, Suggestion, fenced};
pub use self::host::Host;
pub use self::relay::{Note, PlanItem, Seen, ShowOptions, Watcher};
use self::relay::{Relay, Tally};
pub use self::settings::Settings;
pub use self::shelf::{Kept, Received, Retention, Shelf};
use self::subtasks::Subtasks;
pub use crate::asking::{is_confirmation, wait_for_quiet};
use crate::goal::Goal;
use crate::history::{Conversation, History, TurnLog};
pub use crate::history::{Exchange, Fate};
use crate::options;
use crate::roster::RosterOptions;
use crate::seat::Origin;
pub use crate::signals::stop_signal;
pub use crate::visuals::Visuals;

pub const PREPARE: Prepare = options::prepare;
pub const UNSUPPORTED: &[&[Unsupported]] = &[options::UNSUPPORTED, options::FOR_ONE_GOAL, options::FOR_VIEWS];
/// It converts attachments.
pub const HELPERS: &[common::child::Helper] = extract::HELPERS;

/// The options that make the agent. A change to any of them starts it anew.
#[derive(Deserialize, JsonSchema)]
pub struct SessionOptions {
    /// An agent in AURA's TOML: a file, or a folder of them.
    config: Option<common::options::UserPath>,
    #[serde(flatten)]
    roster: RosterOptions,
}

pub struct Session {
    host: Arc<Host>,
    settings: Settings,
    conversation: Conversation,
    history: History,
    /// Where it is saved, once it has something to save.
    destination: Option<PathBuf>,
    /// Whose memories it sees, in place of the agent's usual session.
    pub memory_session: Option<String>,
    id: String,
    state: Option<Members>,
    last_run: Arc<Mutex<String>>,
    tally: Mutex<Tally>,
    subtasks: Subtasks,
    /// Digests of what `/save` and `/stats` have written, which each may replace.
    written: Vec<String>,
    /// Other sessions have the same agent.
    is_sharing: bool,
}

/// Copies an answer into the turn's log as it is shown, so that a crash keeps what the person has read.
struct LoggingWatcher<'w> {
    watcher: &'w dyn Watcher,
    log: Option<Arc<TurnLog>>,
}

impl Watcher for LoggingWatcher<'_> {
    fn see(&self, seen: Seen) {
        match (&self.log, &seen) {
            (Some(log), Seen::Text(piece)) => log.text(piece),
            // A notice amid an answer means that the answer is begun again.
            (Some(log), Seen::Note(Note::Notice, _)) => log.withdraw_text(),
            _ => {}
        }
        self.watcher.see(seen);
    }

    fn draws_charts(&self) -> bool {
        self.watcher.draws_charts()
    }

    fn draw(&self, chart: &Members) -> Result<()> {
        self.watcher.draw(chart)
    }
}

impl Session {
    pub fn new(host: Arc<Host>, settings: Settings) -> Result<Session> {
        let conversation = Conversation::default();
        Ok(Session {
            history: conversation.history(),
            destination: None,
            memory_session: None,
            id: random::handle()?,
            state: None,
            last_run: Arc::default(),
            tally: Mutex::default(),
            subtasks: Subtasks::default(),
            written: Vec::new(),
            is_sharing: Arc::strong_count(&host) > 1,
            conversation,
            host,
            settings,
        })
    }

    pub fn host(&self) -> &Arc<Host> {
        &self.host
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its file, once there is one.
    pub fn path(&self) -> Option<&Path> {
        self.conversation.path()
    }

    fn take_up(&mut self, conversation: Conversation) {
        (self.history, self.conversation) = (conversation.history(), conversation);
        (self.state, self.last_run, self.tally) = Default::default();
        self.subtasks.keep_from_the_model();
    }

    /// Starts a new conversation, and leaves the file of the last as it is.
    pub fn begin(&mut self, destination: Option<PathBuf>) {
        self.take_up(Conversation::default());
        self.destination = destination;
    }

    /// Carries on from that file, which need not exist.
    pub fn resume(&mut self, path: &Path) -> Result<()> {
        if self.path() != Some(path) {
            self.take_up(Conversation::open(path)?);
            self.destination = None;
        }
        Ok(())
    }

    /// In place of all that has been said, in the same file.
    pub fn replace(&mut self, exchanges: Vec<Exchange>) -> Result<()> {
        let mut conversation = std::mem::take(&mut self.conversation);
        conversation.replace(exchanges.into_iter().flat_map(Exchange::into_turns).collect());
        self.take_up(conversation);
        self.claim_file().and_then(|()| self.conversation.write())
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        let mut all = Exchange::all(self.conversation.turns());
        let prefix = self.host.agent.options.prompt.goalprefix.as_ref().map(|prefix| format!("{prefix}\n"));
        for exchange in &mut all {
            if let Some(own) = prefix.as_ref().and_then(|prefix| exchange.goal.strip_prefix(prefix)) {
                exchange.goal = own.to_owned();
            }
        }
        all
    }

    /// Tells `watcher` of an earlier exchange's calls, as it was told of them then.
    pub fn replay(&self, exchange: &Exchange, watcher: &dyn Watcher) -> Result<()> {
        let tally = Mutex::default();
        let relay = Relay::new(watcher, self.settings.read()?, &self.host.agent.record, &tally);
        exchange.calls.iter().for_each(|(call, result)| relay.replay(call, result));
        Ok(())
    }

    /// However it ends, what was said is saved. A failure to save is a [`Note::Notice`], and is made good by the
    /// next save that works.
    pub async fn ask(&mut self, message: Message, watcher: &dyn Watcher, call: Call) -> Result<()> {
        let (host, (text, images)) = (self.host.clone(), message.into_parts()?);
        let origin = Origin {
            id: random::handle()?,
            session: Some(self.id.clone()),
            last_run: Some(self.last_run.clone()),
            ..Origin::default()
        };
        let mut goal = Goal::new(&host.agent, text.clone(), origin)?;
        goal.session = Some(self.memory_session());
        goal.state = self.state.clone().or(goal.state);
        goal.notes = self.subtasks.notes();
        self.history.show(images);
        let show_options = self.settings.read()?;
        let logged = self.claim_file().and_then(|()| self.conversation.begin_turn(&mut self.history, &text));
        if let Err(error) = logged {
            tracing::warn!("This turn is saved only when it ends. {error}");
        }
        let logging = LoggingWatcher { watcher, log: self.history.log() };
        let relay = Relay::new(&logging, show_options, &host.agent.record, &self.tally);
        let outcome = host.agent.work(goal, &mut self.history, &relay, call).await;
        if let Err(error) = &outcome
            && !relay.has_answered()
        {
            if error.code == Code::CANCELLED {
                self.history.keep_goal(&text);
            }
            self.history.break_off(&relay.into_unfinished(), error);
        }
        let ending =
            outcome.as_ref().ok().map(|outcome| &outcome.ending).filter(|ending| ending.has_answer());
        if let Err(error) = self.save(&text, ending.map(|ending| &*ending.printed)) {
            watcher.see(Seen::Note(Note::Notice, &format!("The conversation is not saved. {error}")));
        }
        self.state = Some(outcome?.state).filter(|_| host.agent.options.steps.state.is_some());
        Ok(())
    }

    pub fn memory_session(&self) -> String {
        self.memory_session.clone().unwrap_or_else(|| self.host.memory_session())
    }

    fn claim_file(&mut self) -> Result<()> {
        if let Some(path) = self.destination.clone() {
            shelf::make_room_for(&path)?;
            self.conversation.keep_at(path)?;
            self.destination = None;
        }
        Ok(())
    }

    fn save(&mut self, goal: &str, answer: Option<&str>) -> Result<()> {
        let claimed = if self.history.has_news() { self.claim_file() } else { Ok(()) };
        claimed.and(self.conversation.save(&mut self.history, goal, answer))
    }

    /// Sets options, or with an empty value clears them. If that fails, all stays as it was.
    pub async fn set(&mut self, changes: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let settings = self.settings.with(changes)?;
        self.adopt(settings).await
    }

    async fn adopt(&mut self, settings: Settings) -> Result<()> {
        if !settings.makes_the_same_agent(&self.settings) {
            // Its ports and files must be free for the next one.
            let is_ended = Arc::strong_count(&self.host) == 1;
            if is_ended {
                self.host.close().await;
            }
            let started = Host::start(&settings);
            if started.is_err() && is_ended {
                self.host = Host::start(&self.settings)?;
            }
            (self.host, self.is_sharing) = (started?, false);
            (self.history, self.state) = (self.conversation.history(), None);
        }
        self.settings = settings;
        Ok(())
    }

    /// What has become of subtasks since this was last asked.
    pub fn news(&self) -> Vec<String> {
        self.subtasks.news()
    }

    pub fn has_running_subtasks(&self) -> bool {
        self.subtasks.are_running()
    }

    pub async fn close(self) {
        self.subtasks.close().await;
        Host::release(self.host).await;
    }
}
