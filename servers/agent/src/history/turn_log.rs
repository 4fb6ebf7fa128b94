//! The write-ahead log of the turn that is running, beside its conversation's file.
//!
//! A conversation is rewritten only when a turn ends. Until then each step, and the start and result of each call,
//! is appended here as a line of JSON, so that a process that dies loses none of them. The first line is a [`Header`].

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use common::durable::{self, Access};
use model::{Step, ToolCall, ToolResult, Turn};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::exchanges::INTERRUPTED;
use super::goal_turn_text;

const VERSION: u32 = 1;
const NOT_STARTED: &str = "The program ended before this call, so it did not run.";
const UNFINISHED: &str = "The program ended during this call, so it may have had its effect. Check whether it did \
    before you make it again.";

/// The state of the conversation's file that a log continues. A log of any other state is stale.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Base {
    pub messages: usize,
    pub updated_at: Option<Value>,
}

#[derive(Serialize, Deserialize)]
struct Header<'h> {
    version: u32,
    base: Base,
    /// What the user asked, in case the process dies before the loop has begun.
    goal: Cow<'h, str>,
    /// The images that go with the goal.
    attached: Cow<'h, [Turn]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line<'l> {
    /// A whole turn. It supersedes the lines since the last one.
    Turn(Cow<'l, Turn>),
    /// A step whose calls are about to be made. Each holds the result that it has if it never starts.
    Calls(Step),
    /// The call at this index has started.
    Started(usize),
    Result(usize, Cow<'l, ToolResult>),
    /// A piece of an answer that is being streamed.
    Text(Cow<'l, str>),
    /// The pieces so far were no answer.
    Withdrawn,
}

pub struct TurnLog {
    /// `None` after a failed write, which may have left half a line.
    file: Mutex<Option<File>>,
}

fn failed(text: &str) -> ToolResult {
    ToolResult { text: text.to_owned(), images: Vec::new(), is_error: true }
}

impl TurnLog {
    pub const EXTENSION: &str = "turn";

    /// The log of the conversation in that file. It lies beside the target of a link, as the lock does.
    pub fn path_of(conversation: &Path) -> PathBuf {
        conversation
            .canonicalize()
            .unwrap_or_else(|_| conversation.to_owned())
            .with_added_extension(TurnLog::EXTENSION)
    }

    pub fn create(conversation: &Path, base: Base, goal: &str, attached: &[Turn]) -> io::Result<TurnLog> {
        let path = TurnLog::path_of(conversation);
        let header = Header { version: VERSION, base, goal: goal.into(), attached: attached.into() };
        let line = serde_json::to_string(&header)? + "\n";
        durable::replace_through(&path, "tmp", line.as_bytes(), Access::Private)?;
        Ok(TurnLog { file: Mutex::new(Some(File::options().append(true).open(path)?)) })
    }

    /// A failure does not stop the turn, which is still saved if it ends in good order.
    fn with_file(&self, write: impl FnOnce(&mut File) -> io::Result<()>) {
        let mut slot = self.file.lock();
        if let Some(Err(error)) = slot.as_mut().map(write) {
            tracing::warn!("The rest of this turn is saved only when it ends: {error}.");
            *slot = None;
        }
    }

    fn append(&self, line: &Line) {
        self.with_file(|file| file.write_all((serde_json::to_string(line)? + "\n").as_bytes()));
    }

    pub fn turn(&self, turn: &Turn) {
        self.append(&Line::Turn(Cow::Borrowed(turn)));
    }

    pub fn calls<'c>(&self, step: &Step, calls: impl Iterator<Item = &'c ToolCall>) {
        let calls = calls.map(|call| (call.clone(), failed(NOT_STARTED))).collect();
        self.append(&Line::Calls(Step { calls, ..step.clone() }));
    }

    pub fn started(&self, index: usize) {
        self.append(&Line::Started(index));
    }

    pub fn result(&self, index: usize, result: &ToolResult) {
        self.append(&Line::Result(index, Cow::Borrowed(result)));
    }

    pub fn text(&self, piece: &str) {
        self.append(&Line::Text(piece.into()));
    }

    pub fn withdraw_text(&self) {
        self.append(&Line::Withdrawn);
    }

    /// Makes the log so far outlast a power cut, and not only the process.
    pub async fn sync(self: &Arc<Self>) {
        let log = self.clone();
        let _ = tokio::task::spawn_blocking(move || log.with_file(|file| file.sync_data())).await;
    }

    /// The turns of the log that continues `base`, closed with a note that they were interrupted. Without such a
    /// log there are none.
    pub fn recover(conversation: &Path, base: &Base) -> io::Result<Vec<Turn>> {
        let file = match File::open(TurnLog::path_of(conversation)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            file => file?,
        };
        let mut lines = BufReader::new(file).split(b'\n');
        let first: Value = serde_json::from_slice(&lines.next().transpose()?.unwrap_or_default())?;
        if first["version"].as_u64() > Some(VERSION.into()) {
            return Err(io::Error::other("it is of a newer format"));
        }
        let header = Header::deserialize(first)?;
        if header.base != *base {
            return Ok(Vec::new());
        }
        let mut recovery = Recovery::default();
        for line in lines {
            // A crash may have torn the last line.
            let Ok(line) = serde_json::from_slice(&line?) else { break };
            recovery.apply(line);
        }
        Ok(recovery.into_turns(header))
    }
}

#[derive(Default)]
struct Recovery {
    turns: Vec<Turn>,
    /// The step whose calls were under way.
    open_step: Option<Step>,
    draft: String,
}

impl Recovery {
    fn apply(&mut self, line: Line) {
        match line {
            Line::Turn(turn) => {
                self.turns.push(turn.into_owned());
                self.open_step = None;
                self.draft.clear();
            }
            Line::Calls(step) => self.open_step = Some(step),
            Line::Started(index) => self.set_result(index, failed(UNFINISHED)),
            Line::Result(index, result) => self.set_result(index, result.into_owned()),
            Line::Text(piece) => self.draft += &piece,
            Line::Withdrawn => self.draft.clear(),
        }
    }

    fn set_result(&mut self, index: usize, result: ToolResult) {
        if let Some((_, slot)) = self.open_step.as_mut().and_then(|step| step.calls.get_mut(index)) {
            *slot = result;
        }
    }

    fn into_turns(mut self, header: Header) -> Vec<Turn> {
        if self.turns.is_empty() {
            self.turns.push(Turn::User(goal_turn_text(&header.goal, &[])));
            self.turns.extend(header.attached.into_owned());
        }
        if let Some(step) = self.open_step {
            self.turns.push(Turn::Model(step));
            // The step holds what was streamed before its calls.
            self.draft.clear();
        }
        let is_answered = matches!(self.turns.last(), Some(Turn::Model(step)) if step.calls.is_empty());
        if !is_answered {
            let text = format!("{}\n\n{INTERRUPTED}", self.draft).trim_start().to_owned();
            self.turns.push(Turn::Model(Step { text, ..Step::default() }));
        }
        self.turns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base() -> Base {
        Base { messages: 2, updated_at: None }
    }

    #[test]
    fn a_log_that_is_cut_at_any_byte_keeps_the_goal_and_never_denies_a_started_call() {
        let folder = tempfile::tempdir().unwrap();
        let conversation = folder.path().join("c.json");
        let path = TurnLog::path_of(&conversation);
        let length = || path.metadata().unwrap().len() as usize;
        let log = TurnLog::create(&conversation, base(), "Déploie", &[]).unwrap();
        let after_header = length();
        log.turn(&Turn::User(goal_turn_text("Déploie", &[])));
        log.calls(&Step::default(), [ToolCall::default()].iter());
        log.started(0);
        let after_start = length();
        log.result(0, &ToolResult { text: "done".to_owned(), ..ToolResult::default() });

        let whole = std::fs::read(&path).unwrap();
        for end in after_header..=whole.len() {
            std::fs::write(&path, &whole[..end]).unwrap();
            let turns = TurnLog::recover(&conversation, &base()).unwrap();
            assert!(matches!(&turns[0], Turn::User(goal) if goal.starts_with("Déploie")));
            assert!(matches!(turns.last(), Some(Turn::Model(step)) if step.text == INTERRUPTED));
            if end >= after_start {
                let Turn::Model(step) = &turns[1] else { panic!("no step at {end}") };
                let expected = if end + 1 >= whole.len() { "done" } else { UNFINISHED };
                assert_eq!(step.calls[0].1.text, expected);
            }
        }
        let saved_since = Base { messages: 5, updated_at: None };
        assert_eq!(TurnLog::recover(&conversation, &saved_since).unwrap(), []);
    }
}
