//! One connection, and the record of what passed on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use common::connect::{Connection, Definition, Event, FLUSH_HINT, Failure, Frame, Listing, Observer, Target};
use common::json::{round_literals, to_text};
use common::text::clip;
use common::{Call, Code, Error, Members, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::answers::Answers;
use crate::conformance::{Inspector, Rejection};
use crate::{Elicit, show};
use common::console::style::{Ink, note};

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 8000;
/// How long the right reply may take after one with a wrong id, and a line end after its message.
const GRACE: Duration = Duration::from_secs(2);
/// A server that has not answered its handshake by then gets a notice.
const SLOW_START: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Sent,
    Received,
    Noise,
    Stderr,
}

#[derive(Clone)]
pub struct Line {
    pub source: Source,
    pub text: String,
    at: Duration,
}

impl Line {
    pub fn painted(&self) -> String {
        let (mark, ink) =
            [("→", Ink::Cyan), ("←", Ink::Green), ("stdout", Ink::Red), ("stderr", Ink::Yellow)]
                [self.source as usize];
        format!(
            "{} {} {}",
            Ink::Dim.on(format!("{:8.3}", self.at.as_secs_f64())),
            ink.on(mark),
            Ink::Plain.on(&self.text)
        )
    }
}

pub struct Record {
    pub is_live: AtomicBool,
    /// Apart, so that a flood of one kind does not push out the others.
    lines: Mutex<[VecDeque<Line>; 4]>,
    began: Instant,
    inspector: Mutex<Inspector>,
}

impl Record {
    pub fn new(is_live: bool) -> Arc<Record> {
        Arc::new(Record {
            is_live: is_live.into(),
            lines: Mutex::default(),
            began: Instant::now(),
            inspector: Mutex::default(),
        })
    }

    pub fn of(&self, sources: &[Source]) -> Vec<Line> {
        let all = self.lines.lock();
        let mut lines: Vec<_> =
            sources.iter().flat_map(|source| all[*source as usize].iter().cloned()).collect();
        lines.sort_by_key(|line| line.at);
        lines
    }

    /// The messages that an official SDK refuses, since this was last called. No secret of `definition` is in them.
    pub async fn rejections(&self, definition: &Definition) -> Vec<Rejection> {
        let began = Instant::now();
        while self.inspector.lock().awaits_line_end() && began.elapsed() < GRACE {
            tokio::time::sleep(POLL).await;
        }
        let mut rejections = self.inspector.lock().take();
        for rejection in &mut rejections {
            rejection.received = definition.scrub(&rejection.received);
            for fault in &mut rejection.faults {
                fault.message = definition.scrub(&fault.message);
            }
        }
        rejections
    }

    /// Ends `work` at Ctrl-C, or once its reply has come with a wrong id. Dropping `work` tells the server to stop.
    async fn watch<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let misanswered = async {
            loop {
                let suspect = self.inspector.lock().misanswered();
                tokio::time::sleep(if suspect.is_some() { GRACE } else { POLL }).await;
                if suspect.is_some() && suspect == self.inspector.lock().misanswered() {
                    return;
                }
            }
        };
        let wrong_id =
            || Error::new(Code::UPSTREAM, "The server replied, but not with the id of the request.");
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = misanswered => Err(wrong_id().into()),
            _ = tokio::signal::ctrl_c() => Err(Error::new(Code::CANCELLED, "Cancelled.").into()),
        };
        let mut inspector = self.inspector.lock();
        let is_misanswered = inspector.misanswered().is_some();
        inspector.abandon();
        match outcome {
            Err(failure) if is_misanswered && failure.error.code == Code::TIMEOUT => Err(wrong_id().into()),
            outcome => outcome,
        }
    }

    fn add(&self, source: Source, text: &str) {
        let line = Line { source, text: clip(text, MAX_LINE_BYTES).into(), at: self.began.elapsed() };
        if self.is_live.load(Ordering::Relaxed) {
            common::console::prompts::note_between(line.painted());
        }
        let lines = &mut self.lines.lock()[source as usize];
        lines.push_back(line);
        if lines.len() > MAX_LINES {
            lines.pop_front();
        }
    }
}

impl Observer for Record {
    fn see(&self, event: Event<'_>) {
        match event {
            Event::Sent(json) => {
                self.inspector.lock().sent(json);
                self.add(Source::Sent, &to_text(json));
            }
            Event::Received(json) => self.add(Source::Received, &to_text(json)),
            Event::Noise(text) => self.add(Source::Noise, text),
            Event::Stderr(text) => self.add(Source::Stderr, text),
            Event::SignIn(address) => note(format!("To sign in, open {}", Ink::Cyan.on(address))),
            Event::Changed(_) => {}
        }
    }

    fn see_frame(&self, frame: Frame<'_>) {
        self.inspector.lock().received(frame);
    }

    fn wants_stderr_lines(&self) -> bool {
        true
    }

    fn wants_traffic(&self) -> bool {
        true
    }

    fn wants_literals(&self) -> bool {
        true
    }
}

pub struct Session {
    pub definition: Arc<Definition>,
    pub connection: Connection,
    pub record: Arc<Record>,
    pub start_time: Duration,
    call: Call,
}

impl Session {
    pub async fn open(definition: Arc<Definition>, record: Arc<Record>, elicit: Elicit) -> Result<Session> {
        let began = Instant::now();
        let opening = async {
            let mut opening = Box::pin(Connection::open(definition.clone(), record.clone()));
            let wait = definition.timeout.map_or(SLOW_START, |timeout| SLOW_START.min(timeout / 2));
            if let Ok(outcome) = tokio::time::timeout(wait, &mut opening).await {
                return outcome.map_err(Failure::from);
            }
            if matches!(definition.target, Target::Process { .. })
                && record.of(&[Source::Received]).is_empty()
            {
                note(format!("mini-a: still waiting for the server's first reply. {FLUSH_HINT}"));
            }
            opening.await.map_err(Failure::from)
        };
        let connection = record.watch(opening).await.map_err(|Failure { error, .. }| {
            // A server whose handshake is malformed has been reached.
            let is_malformed = error.code == Code::UNAVAILABLE && record.inspector.lock().has_rejections();
            if is_malformed { Error::new(Code::UPSTREAM, error.message) } else { error }
        })?;
        record.inspector.lock().connected();
        let call = Call::default().with_client(Arc::new(Answers(elicit)));
        Ok(Session { definition, connection, record, start_time: began.elapsed(), call })
    }

    pub async fn rejections(&self) -> Vec<Rejection> {
        self.record.rejections(&self.definition).await
    }

    pub async fn list(&self, listing: Listing) -> Result<Vec<Value>> {
        let mut items = self
            .record
            .watch(self.connection.list(listing, &self.call))
            .await
            .map_err(|failure| failure.error)?;
        items.retain(|item| listing != Listing::Tools || !self.definition.hides(show::text(&item["name"])));
        // Forms read a schema's bounds and defaults as numbers.
        for item in &mut items {
            round_literals(item);
        }
        Ok(items)
    }

    /// With the tools that a client would drop.
    pub async fn tool_pages(&self) -> Result<Vec<Vec<Value>>> {
        self.record
            .watch(self.connection.pages(Listing::Tools, &self.call))
            .await
            .map_err(|failure| failure.error)
    }

    pub async fn request(&self, method: &str, params: Value) -> (Result<Members, Failure>, Duration) {
        let (began, params) = (Instant::now(), params.as_object().cloned().unwrap_or_default());
        (self.record.watch(self.connection.request(method, params, &self.call)).await, began.elapsed())
    }
}
