//! A run on a terminal: the answer on stdout, and all else on stderr.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use common::console::prompts::Left;
use common::console::style::{Ink, count, note, size, time};
use common::console::{has_terminal, questions};
use common::launch::terminal::harmless;
use common::text::{clip, one_line};
use common::{Asked, Client, Error, Result, launch};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::events::{Event, View};
use crate::record::Record;

const LINE_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub struct TerminalOptions {
    /// Show the answer on stderr as it arrives.
    #[serde(default)]
    usestream: bool,
    /// Show the model's reasoning.
    #[serde(default)]
    showthinking: bool,
    /// Show each step's model, and each call's result.
    #[serde(default)]
    verbose: bool,
    /// Show the calls of subtasks too.
    #[serde(default)]
    showdelegate: bool,
    /// Do not cut long lines.
    #[serde(default)]
    nologtrunc: bool,
}

pub struct Terminal {
    options: TerminalOptions,
    record: Arc<Record>,
    /// The text since the last other event.
    streamed: Mutex<String>,
    /// Why the answer did not reach stdout.
    pub failure: Mutex<Option<Error>>,
    has_answered: AtomicBool,
}

impl Terminal {
    pub fn new(options: TerminalOptions, record: Arc<Record>) -> Terminal {
        Terminal {
            options,
            record,
            streamed: Mutex::default(),
            failure: Mutex::default(),
            has_answered: AtomicBool::new(false),
        }
    }

    fn brief(&self, text: &str) -> String {
        let text = self.record.redacted(text);
        if self.options.nologtrunc { text } else { clip(&one_line(&text), LINE_BYTES).into() }
    }

    fn answer(&self, answer: &str, streamed: &str) -> Result<()> {
        self.has_answered.store(true, Ordering::Relaxed);
        match std::io::stdout().is_terminal() {
            true if std::io::stderr().is_terminal() && streamed.trim() == answer.trim() => Ok(()),
            true => launch::print(&harmless(answer)).map(drop),
            false => launch::print(answer).map(drop),
        }
    }
}

impl View for Terminal {
    fn streams(&self) -> bool {
        self.options.usestream
    }

    fn show(&self, event: &Event) {
        if let Event::Within { subtask, inner } = event {
            match inner {
                Event::Within { .. } => self.show(inner),
                Event::Call { tool, .. } if self.options.showdelegate => {
                    note(Ink::Dim.on(format!("[{subtask}] → {tool}")))
                }
                Event::Notice { message }
                | Event::Thought { text: message }
                | Event::Subtask { message, .. }
                    if self.options.showdelegate =>
                {
                    note(Ink::Dim.on(format!("[{subtask}] {}", self.brief(message))))
                }
                _ => {}
            }
            return;
        }
        if let Event::Text { text } = event {
            self.streamed.lock().push_str(text);
            let _ = write!(std::io::stderr(), "{}", harmless(text));
            return;
        }
        let streamed = std::mem::take(&mut *self.streamed.lock());
        if !streamed.is_empty() && !streamed.ends_with('\n') {
            note("");
        }
        let TerminalOptions { verbose, showthinking, .. } = self.options;
        match *event {
            Event::Step { step, model } if verbose => note(Ink::Dim.on(format!("Step {step}, by {model}"))),
            Event::Thought { text } if streamed.trim() != text => {
                note(Ink::Dim.on(format!("· {}", self.brief(text))))
            }
            Event::Thinking { text } if showthinking => note(Ink::Dim.on(self.record.redacted(text))),
            Event::Call { tool, arguments, .. } => {
                let arguments = self.record.redacted_json(arguments.clone().into());
                note(format!(
                    "{} {}",
                    Ink::Cyan.on(format!("→ {tool}")),
                    Ink::Dim.on(self.brief(&arguments.to_string()))
                ));
            }
            Event::Result { tool, ok: false, text, .. } => {
                let message = serde_json::from_str::<Value>(text)
                    .ok()
                    .and_then(|error| Some(error["message"].as_str()?.to_owned()));
                note(Ink::Red.on(format!("✗ {tool}: {}", self.brief(message.as_deref().unwrap_or(text)))));
            }
            Event::Result { tool, ms, text, .. } => {
                let shown = if verbose { self.brief(text) } else { size(text.len()) };
                note(Ink::Dim.on(format!("✓ {tool}, {}: {shown}", time(Duration::from_millis(ms)))));
            }
            Event::Subtask { id, worker, status, message } => {
                note(Ink::Dim.on(format!("[{id}] {worker}, {}: {}", status.name(), self.brief(message))))
            }
            Event::Plan { text } => note(Ink::Dim.on(self.record.redacted(text))),
            Event::Notice { message } => note(Ink::Yellow.on(self.record.redacted(message))),
            Event::Answer { answer, reason, .. } => {
                *self.failure.lock() = self.answer(answer, &streamed).err();
                reason.into_iter().for_each(|reason| {
                    note(
                        Ink::Yellow.on(format!("The answer is incomplete. {}", self.record.redacted(reason))),
                    )
                });
            }
            Event::End { metrics } if metrics.requests > 0 && self.has_answered.load(Ordering::Relaxed) => {
                let (steps, calls, tokens) = (
                    count(metrics.steps as usize, "step"),
                    count(metrics.tool_calls as usize, "call"),
                    metrics.tokens,
                );
                let took = time(Duration::from_millis(metrics.elapsed_ms));
                note(Ink::Dim.on(format!(
                    "{steps}, {calls}, {} tokens in and {} out, {took}",
                    tokens.input_tokens, tokens.output_tokens
                )));
            }
            _ => {}
        }
    }
}

/// Whoever is at the terminal. Ctrl-C in a menu cancels the run.
pub struct Person(pub CancellationToken);

impl Client for Person {
    fn can_elicit(&self) -> bool {
        has_terminal()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        Box::pin(async move {
            if !has_terminal() {
                return Ok(None);
            }
            // The menu outlives a question that times out, and must not take the keys meant for the next one.
            let turn = TURN.lock().await;
            let answer =
                tokio::task::spawn_blocking(move || (questions::ask("Question:", &params), drop(turn)).0)
                    .await
                    .map_err(Error::internal)?;
            if matches!(answer, Err(Left::Quit)) {
                self.0.cancel();
            }
            Ok(Some(answer.unwrap_or_else(|_| json!({"action": "cancel"}))))
        })
    }
}
