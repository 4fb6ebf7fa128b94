//! One conversation: its session, which works one prompt at a time, and all that pages and streams are told of it.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use agent::session::{Fate, Host, Message, Note, PlanItem, Reply, Seen, Session, Shelf, Watcher, fenced};
use common::{Call, Code, Error, Result, blocking, random};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OwnedMutexGuard, watch};
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::questions::Asker;
use crate::stream::Queue;
use crate::transcript::{State, Transcript};

/// `None` once the chat is closed.
type Held = OwnedMutexGuard<Option<Session>>;

pub struct Chat {
    pub id: String,
    /// It tells this opening of the conversation from others, whose revisions count anew.
    pub epoch: String,
    pub transcript: watch::Sender<Transcript>,
    pub queue: Arc<Queue>,
    /// It ends the streams.
    pub closed: CancellationToken,
    session: Arc<tokio::sync::Mutex<Option<Session>>>,
    standing: Mutex<Standing>,
}

struct Standing {
    /// What stops the turn that runs.
    turn: Option<CancellationToken>,
    host: Weak<Host>,
    visited: Instant,
    changed: SystemTime,
}

pub fn busy() -> Error {
    Error::new(Code::BUSY, "session busy")
}

/// As the original has it.
pub fn plan_of(items: &[PlanItem], is_running: bool) -> Value {
    let (total, completed) = (items.len(), items.iter().filter(|item| item.status == "done").count());
    json!({
        "active": is_running && total > 0,
        "items": items,
        "total": total,
        "completed": completed,
        "overall": 100 * completed / total.max(1),
        "checkpoints": {"reached": completed, "total": total},
    })
}

/// The original's name for a line of activity. A call is no note.
pub fn event_of(note: Option<Note>) -> &'static str {
    match note {
        None => "⚙️",
        Some(Note::Thought | Note::Thinking) => "💭",
        Some(Note::Notice) => "⚠️",
        Some(Note::Detail) => "ℹ️",
    }
}

impl Watcher for Chat {
    fn see(&self, seen: Seen) {
        self.transcript.send_modify(|transcript| transcript.take(&seen));
        let interaction = |event: &str, message: &str| {
            self.queue.push("interaction", json!({"event": event, "message": message}))
        };
        match seen {
            Seen::Text(text) => self.queue.push("stream", json!({"message": text})),
            Seen::Planning(true) => self.queue.push("planner_stream", json!({"message": ""})),
            Seen::Plan(items) => self.queue.push("plan", plan_of(&items, true)),
            Seen::Note(kind, text) => interaction(event_of(Some(kind)), text),
            Seen::Call { tool, .. } => interaction(event_of(None), tool),
            Seen::Answer { text, .. } => interaction("final", text),
            Seen::Subtask { .. } => {
                let all = self.transcript.borrow().entries.last().map(|entry| entry.subtasks.clone());
                self.queue.push("subagents", json!({"items": all}));
            }
            Seen::Result { .. } | Seen::Planning(false) | Seen::Tokens(_) => {}
        }
    }
}

impl Chat {
    pub fn new(id: &str, session: Session, closed: CancellationToken) -> Result<Arc<Chat>> {
        let changed = session
            .path()
            .and_then(|path| path.metadata().ok()?.modified().ok())
            .unwrap_or_else(SystemTime::now);
        let chat = Chat {
            id: id.to_owned(),
            epoch: random::handle()?,
            transcript: watch::Sender::default(),
            queue: Arc::default(),
            closed,
            standing: Mutex::new(Standing {
                turn: None,
                host: Arc::downgrade(session.host()),
                visited: Instant::now(),
                changed,
            }),
            session: Arc::default(),
        };
        chat.recall(&session)?;
        Ok(Arc::new(Chat { session: Arc::new(Some(session).into()), ..chat }))
    }

    /// Makes the transcript anew from what the session has saved.
    pub fn recall(&self, session: &Session) -> Result<()> {
        self.transcript.send_modify(|transcript| {
            (transcript.entries, transcript.revision) = (Vec::new(), transcript.revision + 1)
        });
        for exchange in session.exchanges() {
            self.transcript.send_modify(|transcript| transcript.begin(&Message::of_exchange(&exchange)));
            session.replay(&exchange, self)?;
            self.transcript.send_modify(|transcript| {
                transcript.take(&Seen::Text(&exchange.answer));
                match exchange.fate {
                    Fate::Answered => transcript.break_off(State::Answered, None),
                    Fate::Stopped => transcript.break_off(State::Stopped, None),
                    Fate::Failed(why) => transcript.break_off(State::Failed, Some(why)),
                }
            });
        }
        Ok(())
    }

    pub fn visit(&self) {
        self.standing.lock().visited = Instant::now();
    }

    pub fn idle_time(&self) -> Duration {
        self.standing.lock().visited.elapsed()
    }

    pub fn changed(&self) -> SystemTime {
        self.standing.lock().changed
    }

    pub fn host(&self) -> Option<Arc<Host>> {
        self.standing.lock().host.upgrade()
    }

    pub fn title(&self) -> Option<String> {
        let transcript = self.transcript.borrow();
        let goal = transcript
            .entries
            .iter()
            .find(|entry| !Session::is_command(&entry.text))
            .or(transcript.entries.first())?;
        Some(
            Some(Shelf::title_of(&goal.text))
                .filter(|title| !title.is_empty())
                .unwrap_or_else(|| "Files".to_owned()),
        )
    }

    pub fn is_busy(&self) -> bool {
        self.standing.lock().turn.is_some()
    }

    pub fn stop(&self) {
        self.standing.lock().turn.iter().for_each(CancellationToken::cancel);
    }

    pub fn hold(&self) -> Result<Held> {
        self.session.clone().try_lock_owned().ok().filter(|held| held.is_some()).ok_or_else(busy)
    }

    /// Waits for the turn that runs.
    pub async fn close(&self) {
        let session = self.session.lock().await.take();
        if let Some(session) = session {
            session.close().await;
        }
    }

    fn touch(&self) {
        self.transcript.send_modify(|transcript| transcript.revision += 1);
    }

    /// Returns at once.
    pub fn start(
        self: Arc<Self>,
        app: Arc<App>,
        message: Message,
        memory_session: Option<String>,
    ) -> Result<()> {
        let (cancel, mut standing) = (app.stop.child_token(), self.standing.lock());
        let mut held = self.hold()?;
        (standing.turn, standing.changed) = (Some(cancel.clone()), SystemTime::now());
        drop(standing);
        let is_command =
            app.options.webadvanced && message.attachments.is_empty() && Session::is_command(&message.text);
        let mut shown = Message::of_goal(&message.text);
        shown.attachments.extend(message.attachments.iter().cloned());
        if let Some(session) = held.as_mut() {
            session.memory_session = memory_session;
            shown.text = if is_command { session.without_secrets(&message.text) } else { shown.text };
        }
        self.queue.begin();
        self.transcript.send_modify(|transcript| transcript.begin(&shown));
        let own = self.clone();
        let asker = Asker {
            questions: app.questions.clone(),
            owner: self.id.clone(),
            on_change: Box::new(move || own.touch()),
        };
        let call = Call::new(cancel, None).with_client(Arc::new(asker));
        tokio::spawn(async move {
            let Some(session) = held.as_mut() else { return };
            let work =
                std::panic::AssertUnwindSafe(Box::pin(self.work(&app, session, message, is_command, call)));
            let outcome = futures_util::FutureExt::catch_unwind(work)
                .await
                .unwrap_or_else(|_| Err(Error::internal("the turn panicked")));
            if let Err(error) = outcome {
                let is_stopped = error.code == Code::CANCELLED;
                (!is_stopped).then(|| self.queue.push("error", json!({"message": error.message})));
                let (state, remark) =
                    if is_stopped { (State::Stopped, None) } else { (State::Failed, Some(error.message)) };
                self.transcript.send_modify(|transcript| transcript.break_off(state, remark));
            }
            app.keeping.note(&self.id, session);
            let mut standing = self.standing.lock();
            (standing.turn, standing.host, standing.visited) =
                (None, Arc::downgrade(session.host()), Instant::now());
            self.queue.end();
            drop((held, standing));
            self.touch();
        });
        Ok(())
    }

    async fn work(
        &self,
        app: &App,
        session: &mut Session,
        mut message: Message,
        is_command: bool,
        call: Call,
    ) -> Result<()> {
        session.news().iter().for_each(|news| self.see(Seen::Note(Note::Notice, news)));
        if is_command {
            let text = match Box::pin(session.command(&message.text, &call)).await? {
                Reply::Goal(goal) => {
                    return Box::pin(self.work(app, session, Message { text: goal, ..message }, false, call))
                        .await;
                }
                Reply::Markdown(text) => text,
                Reply::Source(text) => fenced("markdown", &text),
                Reply::Restore(_) => "Pick a conversation from the list beside this one.".to_owned(),
                Reply::PickModel(_) | Reply::ManageModels => {
                    "`mini-a modelman` saves models, and `/model lc NAME` uses one.".to_owned()
                }
                Reply::Clear | Reply::ClearScreen | Reply::Exit => {
                    "**New chat** starts another conversation.".to_owned()
                }
            };
            self.see(Seen::Answer { text: &text, reason: None });
            return Ok(());
        }
        // Otherwise the server's files are not the visitor's to name.
        if app.options.webadvanced && Message::of_goal(&message.text).attachments.is_empty() {
            let (text, reader) = (message.text, call.clone());
            let own = blocking(move || Message::with_mentioned_files(&text, &reader)).await?;
            message =
                Message { text: own.text, attachments: [message.attachments, own.attachments].concat() };
        }
        Box::pin(session.ask(message, self, call)).await
    }
}
