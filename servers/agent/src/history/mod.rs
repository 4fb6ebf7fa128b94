//! What has been said, and how it is kept within a model's context.

mod archive;
mod exchanges;
mod file;
mod images;
mod lookup;
mod outline;
mod room;
mod summary;
mod turn_log;

use std::borrow::Cow;
use std::sync::Arc;

use common::text::clip;
use model::{Step, Turn};
use serde_json::{Value, json};

pub use self::archive::Archive;
pub use self::exchanges::{Exchange, Fate};
pub use self::file::{Conversation, Message, text_of, turns_of};
pub use self::images::ImageFilter;
pub use self::lookup::Lookup;
pub use self::room::{ContextOptions, Room};
pub use self::turn_log::TurnLog;
use crate::reply::{self, Protocol};

pub const NO_ANSWER: &str = "No answer was reached.";
pub const UNSEEN: &str = "(The user attached an image, which you cannot be shown.)";
/// It tells a goal from the agent's own notes to the model.
const CONTEXT: &str = "\n\n<context>\n";
const FINDINGS_BYTES: usize = 2000;
/// Of one text in a transcript, however many there are.
const MIN_SHARE_BYTES: usize = 200;

#[derive(Default, Clone)]
pub struct History {
    /// What stands for the turns that were folded away.
    summary: Option<String>,
    folded: usize,
    turns: Vec<Turn>,
    /// The turn that states the goal, and its place among all turns.
    goal: (String, usize),
    /// Every turn as it was, if they are to be saved.
    journal: Option<Vec<Turn>>,
    /// The turns that were folded away before this process, until an archive takes them.
    shelved: Vec<Turn>,
    /// What was done for the goal before the caller ran its own tools.
    carried: Vec<Turn>,
    vm: Option<archive::Vm>,
    /// Where the running turn is written ahead of the conversation's file.
    log: Option<Arc<TurnLog>>,
    /// Whether the saved turns, too, are to lose their reasoning, so that the next run is not refused for it.
    has_dropped_reasoning: bool,
    pub images: ImageFilter,
}

/// The text of the turn that states a goal.
fn goal_turn_text(goal: &str, notes: &[String]) -> String {
    let today = format!("Today is {}.", jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d"));
    let context = [today].into_iter().chain(notes.iter().cloned()).collect::<Vec<_>>().join("\n\n");
    format!("{goal}{CONTEXT}{context}\n</context>")
}

impl History {
    /// `carried` follows the goal.
    pub fn of(earlier: Vec<Turn>, carried: Vec<Turn>) -> History {
        History { turns: earlier, carried, journal: Some(Vec::new()), ..History::default() }
    }

    /// All that has followed the goal, as it was said.
    pub fn into_work(self) -> Vec<Turn> {
        self.journal.into_iter().flatten().skip(1).collect()
    }

    pub fn begin(&mut self, goal: &str, notes: &[String]) {
        self.goal = (goal_turn_text(goal, notes), self.folded + self.turns.len());
        self.images.reset();
        self.push(Turn::User(self.goal.0.clone()));
        std::mem::take(&mut self.carried).into_iter().for_each(|turn| self.push(turn));
    }

    pub fn log(&self) -> Option<Arc<TurnLog>> {
        self.log.clone()
    }

    fn push(&mut self, turn: Turn) {
        if let Some(log) = &self.log {
            log.turn(&turn);
        }
        self.journal.iter_mut().for_each(|journal| journal.push(turn.clone()));
        self.vm.iter().for_each(|vm| vm.archive.add(turn.clone()));
        self.turns.push(turn);
    }

    pub fn step(&mut self, step: Step) {
        self.push(Turn::Model(step));
    }

    pub fn say(&mut self, note: &str) {
        self.push(Turn::User(note.to_owned()));
    }

    pub fn reply(&mut self, step: Step, note: &str) {
        self.step(step);
        self.say(note);
    }

    fn fold_away(&mut self, turns: usize, summary: String) {
        self.turns.drain(..turns);
        (self.summary, self.folded) = (Some(summary), self.folded + turns);
    }

    /// What stands before the kept turns. The goal is never folded away.
    fn opening(&self) -> Option<Turn> {
        let summary = format!("<summary of the conversation so far>\n{}\n</summary>", self.summary.as_ref()?);
        Some(Turn::User(if self.goal.1 < self.folded && !self.goal.0.is_empty() {
            format!("{}\n\n{summary}", self.goal.0)
        } else {
            summary
        }))
    }

    /// The turns of a request.
    pub fn sent(&self, protocol: Protocol) -> Cow<'_, [Turn]> {
        if protocol == Protocol::Native && self.summary.is_none() {
            return Cow::Borrowed(&self.turns);
        }
        let mut sent = Vec::from_iter(self.opening());
        for (at, turn) in (self.folded..).zip(&self.turns) {
            let said = |text| Turn::Model(Step { text, ..Step::default() });
            match turn {
                Turn::Model(step) if protocol == Protocol::Actions && !step.calls.is_empty() => {
                    let (actions, results) = reply::written(step);
                    sent.extend([said(actions), Turn::User(results)]);
                }
                // An earlier goal's answer in prose would teach the model to drop the protocol.
                Turn::Model(step)
                    if protocol == Protocol::Actions && at < self.goal.1 && !step.text.starts_with('{') =>
                {
                    sent.push(said(json!({"action": "final", "answer": step.text}).to_string()));
                }
                other => sent.push(other.clone()),
            }
        }
        Cow::Owned(sent)
    }

    fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.turns.iter().filter_map(|turn| if let Turn::Model(step) = turn { Some(step) } else { None })
    }

    fn steps_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Step> {
        self.turns.iter_mut().filter_map(|turn| if let Turn::Model(step) = turn { Some(step) } else { None })
    }

    pub fn has_calls(&self) -> bool {
        self.steps().any(|step| !step.calls.is_empty())
    }

    /// Drops the signed reasoning that a provider no longer takes back. Returns whether there was any.
    pub fn drop_reasoning(&mut self) -> bool {
        let has_any = self.steps().any(|step| step.opaque.is_some());
        for turn in self.turns.iter_mut().chain(self.journal.iter_mut().flatten()) {
            if let Turn::Model(step) = turn {
                step.opaque = None;
            }
        }
        self.has_dropped_reasoning |= has_any;
        has_any
    }

    /// The best answer when the model gives none.
    pub fn last_findings(&self) -> String {
        let found = self.steps().flat_map(|step| &step.calls).rfind(|(_, result)| !result.is_error);
        let found = found.map(|(call, result)| {
            format!(" The last result, from {}:\n\n{}", call.name, clip(&result.text, FINDINGS_BYTES))
        });
        format!("{NO_ANSWER}{}", found.unwrap_or_default())
    }

    /// All that the model has been given so far.
    pub fn given(&self) -> impl Iterator<Item = &str> {
        let said =
            self.turns.iter().filter_map(|turn| if let Turn::User(text) = turn { Some(text) } else { None });
        let results = self.steps().flat_map(|step| &step.calls).map(|(_, result)| &result.text);
        self.summary.iter().chain(said).chain(results).map(String::as_str)
    }

    /// The goal and the work on it, in about `bytes`, for another model to read.
    pub fn transcript(&self, bytes: usize) -> String {
        let own = &self.turns[(self.goal.1 + 1).saturating_sub(self.folded).min(self.turns.len())..];
        let earlier = self.summary.iter().map(|summary| format!("Earlier: {}\n", clip(summary, bytes / 4)));
        format!(
            "Goal: {}\n{}{}",
            clip(&self.goal.0, bytes / 4),
            earlier.collect::<String>(),
            transcript(own, bytes / 2)
        )
    }
}

/// Each message, call and result of `turns`, whole, with its speaker.
fn transcript_lines(turns: &[Turn]) -> Vec<String> {
    let mut lines = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(text) => lines.push(format!("User: {text}")),
            Turn::Shown(_) => lines.push(format!("User: {UNSEEN}")),
            Turn::Model(step) => {
                lines.extend((!step.text.is_empty()).then(|| format!("Agent: {}", step.text)));
                for (call, result) in &step.calls {
                    lines.push(format!("Call: {} {}", call.name, Value::from(call.arguments.clone())));
                    lines.push(format!(
                        "{}: {}",
                        if result.is_error { "Error" } else { "Result" },
                        result.text
                    ));
                }
            }
        }
    }
    lines
}

/// Long texts are cut to equal shares. If that is not enough, the start is left out.
fn transcript(turns: &[Turn], bytes: usize) -> String {
    let lines = transcript_lines(turns);
    let share = common::paging::fair_share(lines.iter().map(String::len).collect(), bytes);
    let text = lines.iter().map(|line| clip(line, share.max(MIN_SHARE_BYTES))).collect::<Vec<_>>().join("\n");
    common::text::suffix_bytes(&text, bytes + 4 * lines.len().min(100)).to_owned()
}
