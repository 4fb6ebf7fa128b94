//! One connection, and the record of what passed on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use common::connect::{Connection, Definition, Event, Failure, Listing, Observer};
use common::json::{round_literals, to_text};
use common::text::clip;
use common::{Call, Code, Error, Members, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::answers::Answers;
use crate::{Elicit, show};
use common::console::style::{Ink, note};

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 8000;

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
}

impl Record {
    pub fn new(is_live: bool) -> Arc<Record> {
        Arc::new(Record { is_live: is_live.into(), lines: Mutex::default(), began: Instant::now() })
    }

    pub fn of(&self, sources: &[Source]) -> Vec<Line> {
        let all = self.lines.lock();
        let mut lines: Vec<_> =
            sources.iter().flat_map(|source| all[*source as usize].iter().cloned()).collect();
        lines.sort_by_key(|line| line.at);
        lines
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
            Event::Sent(json) => self.add(Source::Sent, &to_text(json)),
            Event::Received(json) => self.add(Source::Received, &to_text(json)),
            Event::Noise(text) => self.add(Source::Noise, text),
            Event::Stderr(text) => self.add(Source::Stderr, text),
            Event::SignIn(address) => note(format!("To sign in, open {}", Ink::Cyan.on(address))),
            Event::Changed(_) => {}
        }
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

/// Ctrl-C drops `work`, which tells the server to stop.
async fn interruptible<T, E: From<Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    tokio::select! {
        outcome = work => outcome,
        _ = tokio::signal::ctrl_c() => Err(Error::new(Code::CANCELLED, "Cancelled.").into()),
    }
}

impl Session {
    pub async fn open(definition: Arc<Definition>, record: Arc<Record>, elicit: Elicit) -> Result<Session> {
        let began = Instant::now();
        let connection = interruptible(Connection::open(definition.clone(), record.clone())).await?;
        let call = Call::default().with_client(Arc::new(Answers(elicit)));
        Ok(Session { definition, connection, record, start_time: began.elapsed(), call })
    }

    pub async fn list(&self, listing: Listing) -> Result<Vec<Value>> {
        let mut items = interruptible(self.connection.list(listing, &self.call))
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
        interruptible(self.connection.pages(Listing::Tools, &self.call))
            .await
            .map_err(|failure| failure.error)
    }

    pub async fn request(&self, method: &str, params: Value) -> (Result<Members, Failure>, Duration) {
        let (began, params) = (Instant::now(), params.as_object().cloned().unwrap_or_default());
        (interruptible(self.connection.request(method, params, &self.call)).await, began.elapsed())
    }
}
