//! From a run's events to what a person is shown of them, without secrets.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use common::options::yes;
use common::text::clip;
use common::{Members, Result};
use model::{ToolCall, ToolResult, Usage};
use parking_lot::Mutex;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::events::{Event, View};
use crate::metrics::Metrics;
use crate::record::Record;

/// Of a call's arguments, or its result.
const SHOWN_BYTES: usize = 4000;

/// A line of a plan, or of `todowrite`'s list.
static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\d+\. )?(?:\[(.)\] )?(.*?)(?: \[(DONE|IN PROGRESS|SKIPPED|BLOCKED)(: .*)?\])?$")
        .expect("a valid pattern")
});

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct ShowOptions {
    /// Show an answer as it arrives.
    #[serde(default = "yes")]
    pub usestream: bool,
    /// Show the model's reasoning.
    #[serde(default)]
    showthinking: bool,
    /// Show each step's model and, in the console, each call's result.
    #[serde(default)]
    pub verbose: bool,
    /// Show the calls of subtasks too.
    #[serde(default)]
    showdelegate: bool,
    /// Do not cut long arguments and results.
    #[serde(default)]
    pub nologtrunc: bool,
}

pub enum Seen<'a> {
    /// A piece of what may become the answer. Anything else but `Tokens` ends it.
    Text(&'a str),
    Note(Note, &'a str),
    Call {
        id: &'a str,
        tool: &'a str,
        arguments: &'a Value,
    },
    /// Of a failure, `text` is the message.
    Result {
        id: &'a str,
        ok: bool,
        ms: Option<u64>,
        bytes: usize,
        text: &'a str,
    },
    Planning(bool),
    Plan(Vec<PlanItem>),
    Subtask {
        id: &'a str,
        status: &'a str,
        message: &'a str,
    },
    /// All of the turn so far.
    Tokens(Usage),
    /// `reason` says why it is incomplete.
    Answer {
        text: &'a str,
        reason: Option<&'a str>,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Note {
    Thought,
    Thinking,
    Notice,
    /// What was asked for with `verbose` or `showdelegate`.
    Detail,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct PlanItem {
    pub title: String,
    /// `pending`, `in_progress`, `done`, `skipped` or `blocked`.
    pub status: &'static str,
}

pub trait Watcher: Sync {
    fn see(&self, seen: Seen);

    /// Whether it draws `oafPrintChart` blocks.
    fn draws_charts(&self) -> bool {
        false
    }

    fn draw(&self, _chart: &Members) -> Result<()> {
        Ok(())
    }
}

/// What a conversation has used.
#[derive(Default, Serialize)]
pub(super) struct Tally {
    pub goals: u64,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub tools: BTreeMap<String, ToolTally>,
}

#[derive(Default, Clone, Copy, Serialize)]
pub(super) struct ToolTally {
    pub calls: u64,
    pub errors: u64,
    pub ms: u64,
}

impl Tally {
    pub fn count(&mut self, tool: &str, is_ok: bool, ms: u64) {
        let own = self.tools.entry(tool.to_owned()).or_default();
        (own.calls, own.errors, own.ms) = (own.calls + 1, own.errors + u64::from(!is_ok), own.ms + ms);
    }
}

pub(super) struct Relay<'a> {
    watcher: &'a dyn Watcher,
    options: ShowOptions,
    record: &'a Record,
    tally: &'a Mutex<Tally>,
    /// The text that has been shown since the last other event.
    streamed: Mutex<String>,
    has_answered: AtomicBool,
}

impl<'a> Relay<'a> {
    pub fn new(
        watcher: &'a dyn Watcher,
        options: ShowOptions,
        record: &'a Record,
        tally: &'a Mutex<Tally>,
    ) -> Relay<'a> {
        Relay {
            watcher,
            options,
            record,
            tally,
            streamed: Mutex::default(),
            has_answered: AtomicBool::new(false),
        }
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// What was shown of an answer that did not end.
    pub fn into_unfinished(self) -> String {
        self.streamed.into_inner()
    }

    pub fn replay(&self, call: &ToolCall, result: &ToolResult) {
        self.show(&Event::Call { id: &call.id, tool: &call.name, arguments: &call.arguments });
        self.result(&call.id, !result.is_error, None, &result.text);
    }

    fn text(&self, piece: &str) {
        self.streamed.lock().push_str(piece);
        self.watcher.see(Seen::Text(piece));
    }

    fn brief(&self, text: &str) -> String {
        let text = self.record.redacted(text);
        if self.options.nologtrunc { text } else { clip(&text, SHOWN_BYTES).into() }
    }

    fn note(&self, kind: Note, text: &str) {
        self.watcher.see(Seen::Note(kind, &self.record.redacted(text)));
    }

    fn result(&self, id: &str, ok: bool, ms: Option<u64>, text: &str) {
        let failure = (!ok).then(|| serde_json::from_str::<Value>(text).ok()).flatten().unwrap_or_default();
        let shown = self.brief(failure["message"].as_str().unwrap_or(text));
        self.watcher.see(Seen::Result { id, ok, ms, bytes: text.len(), text: &shown });
    }

    fn within(&self, subtask: &str, event: &Event) {
        match *event {
            Event::Within { subtask, inner } => self.within(subtask, inner),
            Event::Call { tool, .. } => self.note(Note::Detail, &format!("[{subtask}] {tool}")),
            Event::Notice { message } | Event::Thought { text: message } | Event::Subtask { message, .. } => {
                self.note(Note::Detail, &format!("[{subtask}] {message}"))
            }
            _ => {}
        }
    }
}

fn plan_item(line: &str) -> Option<PlanItem> {
    let found = ITEM.captures(line).filter(|_| !line.trim().is_empty())?;
    let status = match found.get(1).or(found.get(3)).map(|mark| mark.as_str()) {
        Some("x" | "DONE") => "done",
        Some(">" | "IN PROGRESS") => "in_progress",
        Some("-" | "SKIPPED") => "skipped",
        Some("BLOCKED") => "blocked",
        _ => "pending",
    };
    Some(PlanItem { title: found[2].to_owned() + found.get(4).map_or("", |why| why.as_str()), status })
}

impl View for Relay<'_> {
    fn streams(&self) -> bool {
        self.options.usestream
    }

    fn planning(&self, is_on: bool) {
        self.watcher.see(Seen::Planning(is_on));
    }

    fn spent(&self, tokens: Usage) {
        self.watcher.see(Seen::Tokens(tokens));
    }

    fn draws_charts(&self) -> bool {
        self.watcher.draws_charts()
    }

    fn draw(&self, chart: &Members) -> Result<()> {
        self.watcher.draw(chart)
    }

    fn show(&self, event: &Event) {
        let ShowOptions { verbose, showthinking, showdelegate, .. } = self.options;
        let streamed = match event {
            Event::Text { text } => return self.text(text),
            Event::Thinking { .. } | Event::Within { .. } | Event::Failed { .. } | Event::End { .. } => {
                String::new()
            }
            _ => std::mem::take(&mut *self.streamed.lock()),
        };
        match *event {
            Event::Goal { .. } => self.tally.lock().goals += 1,
            Event::Step { step, model } if verbose => {
                self.note(Note::Detail, &format!("Step {step}, by {model}"))
            }
            Event::Thought { text } if streamed.trim() != text => self.note(Note::Thought, text),
            Event::Thinking { text } if showthinking => self.note(Note::Thinking, text),
            Event::Call { id, tool, arguments } => self.watcher.see(Seen::Call {
                id,
                tool,
                arguments: &self.record.redacted_json(arguments.clone().into()),
            }),
            Event::Result { id, tool, ok, ms, text } => {
                self.tally.lock().count(tool, ok, ms);
                self.result(id, ok, Some(ms), text);
            }
            Event::Plan { text } => self
                .watcher
                .see(Seen::Plan(self.record.redacted(text).lines().filter_map(plan_item).collect())),
            Event::Notice { message } => self.note(Note::Notice, message),
            Event::Subtask { id, status, message, .. } => {
                self.watcher.see(Seen::Subtask { id, status: &status.name(), message: &self.brief(message) })
            }
            Event::Within { subtask, inner } if showdelegate => self.within(subtask, inner),
            Event::Answer { answer, reason, .. } => {
                self.has_answered.store(true, Ordering::Relaxed);
                self.watcher.see(Seen::Answer { text: answer, reason });
            }
            Event::End { metrics } => {
                self.tally.lock().metrics.add(metrics);
                self.spent(metrics.tokens);
            }
            _ => {}
        }
    }
}
