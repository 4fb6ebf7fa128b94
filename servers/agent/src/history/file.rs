//! `conversation=`: the history in the original's file, with messages as OpenAI has them.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use common::{Code, Error, Members, Result, durable};
use model::{Image, Opaque, Step, ToolCall, ToolResult, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::History;
use super::turn_log::{Base, TurnLog};
use crate::custom::files;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// The original's files have none.
    #[serde(default)]
    version: u32,
    u: Option<Value>,
    /// Kept as they were read, with whatever another program put into them.
    c: Vec<Value>,
    created_at: Option<Value>,
    updated_at: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compacted: Option<Compacted>,
    #[serde(flatten)]
    others: Members,
}

#[derive(Serialize, Deserialize)]
struct Compacted {
    summary: String,
    /// How many of the first turns it stands for.
    turns: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    #[serde(default, alias = "parts")]
    pub content: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_calls: Option<Vec<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(default, skip_serializing_if = "common::is_default")]
    is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opaque: Option<Opaque>,
}

/// It is this process's alone until it is dropped.
#[derive(Default)]
pub struct Conversation {
    /// With its lock. Without one, the conversation is only in memory.
    file: Option<(PathBuf, File)>,
    stored: Stored,
    /// Whether `stored` has something that the file lacks.
    is_unsaved: bool,
    /// Whether the file was made only for a turn's log to stand beside, and holds nothing yet.
    is_placeholder: bool,
}

fn unusable(path: &Path, code: Code, why: impl std::fmt::Display) -> Error {
    Error::new(code, format!("The conversation {} {why}.", files::shown(path)))
}

impl Conversation {
    pub fn lock(path: &Path) -> Result<File> {
        let lock = durable::lock_file_of(path)
            .map_err(|error| unusable(path, Code::INVALID_OPTION, format!("cannot be written: {error}")))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => unusable(path, Code::BUSY, "is in use by another run"),
            TryLockError::Error(error) => {
                unusable(path, Code::UNAVAILABLE, format!("cannot be locked: {error}"))
            }
        })?;
        Ok(lock)
    }

    pub fn open(path: &Path) -> Result<Conversation> {
        // A file that is no conversation gets no lock beside it.
        if !path.with_added_extension("lock").exists() {
            Conversation::read(path)?;
        }
        let lock = Conversation::lock(path)?;
        let mut conversation =
            Conversation { file: Some((path.to_owned(), lock)), ..Conversation::read(path)? };
        if conversation.is_unsaved {
            conversation.write()?;
        }
        Ok(conversation)
    }

    /// A copy in memory, with the turn that a process has left unfinished.
    pub fn read(path: &Path) -> Result<Conversation> {
        if !path.exists() {
            return Ok(Conversation::default());
        }
        let mut conversation = Conversation::parse(&files::text_within(path, MAX_BYTES)?, path)?;
        let recovered = TurnLog::recover(path, &conversation.base()).map_err(|error| {
            let log = files::shown(&TurnLog::path_of(path));
            unusable(path, Code::UNREADABLE, format!("is left as it is, since {log} cannot be read: {error}"))
        })?;
        if !recovered.is_empty() {
            conversation.extend(recovered);
        }
        Ok(conversation)
    }

    fn base(&self) -> Base {
        Base { messages: self.stored.c.len(), updated_at: self.stored.updated_at.clone() }
    }

    /// `path` is for messages.
    pub fn parse(text: &str, path: &Path) -> Result<Conversation> {
        let damaged = |error: serde_json::Error| {
            unusable(path, Code::UNREADABLE, format!("is damaged, and is left as it is: {error}"))
        };
        let whole = if text.trim().is_empty() {
            json!([])
        } else {
            common::json::parse_leniently(text).map_err(damaged)?
        };
        if whole["version"].as_u64() > Some(VERSION.into()) {
            return Err(unusable(path, Code::UNREADABLE, "is of a newer format, and is left as it is"));
        }
        let stored = Stored::deserialize(if whole.is_array() { json!({"c": whole}) } else { whole })
            .map_err(damaged)?;
        stored.c.iter().try_for_each(|message| Message::deserialize(message).map(drop)).map_err(damaged)?;
        Ok(Conversation { stored, ..Conversation::default() })
    }

    /// To carry on from.
    pub fn history(&self) -> History {
        let mut turns = self.turns();
        let compacted = self.stored.compacted.as_ref().filter(|compacted| compacted.turns <= turns.len());
        let folded = compacted.map_or(0, |compacted| compacted.turns);
        History {
            turns: turns.split_off(folded),
            shelved: turns,
            summary: compacted.map(|compacted| compacted.summary.clone()),
            folded,
            journal: Some(Vec::new()),
            ..History::default()
        }
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| &**path)
    }

    /// Gives up the conversation, and keeps other processes out of its file.
    pub fn into_lock(self) -> Option<File> {
        self.file.map(|(_, lock)| lock)
    }

    pub fn keep_at(&mut self, path: PathBuf) -> Result<()> {
        let lock = Conversation::lock(&path)?;
        self.file = Some((path, lock));
        Ok(())
    }

    /// In place of its own.
    pub fn replace(&mut self, turns: Vec<Turn>) {
        let c = turns.into_iter().flat_map(messages).map(|message| json!(message)).collect();
        self.stored = Stored { version: VERSION, c, ..Stored::default() };
        self.is_unsaved = true;
    }

    /// Every turn, also those that are folded away.
    pub fn turns(&self) -> Vec<Turn> {
        turns_of(self.stored.c.iter().filter_map(|message| Message::deserialize(message).ok()).collect())
    }

    pub fn starts_with(&self, earlier: &Conversation) -> bool {
        self.stored.c.starts_with(&earlier.stored.c)
    }

    pub fn changed(&self) -> Option<std::time::SystemTime> {
        self.stored.updated_at.as_ref()?.as_str()?.parse::<jiff::Timestamp>().ok()?.try_into().ok()
    }

    /// Has `history` log the coming turn beside the file, until the next [`Conversation::save`].
    pub fn begin_turn(&mut self, history: &mut History, goal: &str) -> Result<()> {
        let Some(path) = self.path().map(Path::to_owned) else { return Ok(()) };
        // A log counts only beside the file that it continues, so that deleting a conversation deletes all of it.
        let is_missing = !path.exists();
        if is_missing || self.is_unsaved {
            self.stored.version = VERSION;
            self.write()?;
            self.is_placeholder = is_missing && self.stored.c.is_empty();
        }
        let log = TurnLog::create(&path, self.base(), goal, &history.carried)
            .map_err(|error| unusable(&path, Code::UNAVAILABLE, format!("cannot be written: {error}")))?;
        history.log = Some(Arc::new(log));
        Ok(())
    }

    fn extend(&mut self, turns: Vec<Turn>) {
        let now = Value::from(format!("{:.3}", jiff::Timestamp::now()));
        let stored = &mut self.stored;
        stored.c.extend(turns.into_iter().flat_map(messages).map(|message| json!(message)));
        stored.version = VERSION;
        stored.created_at.get_or_insert_with(|| now.clone());
        stored.u = Some(now.clone());
        stored.updated_at = Some(now);
        self.is_unsaved = true;
    }

    /// Adds the turns since the last save.
    pub fn save(&mut self, history: &mut History, goal: &str, answer: Option<&str>) -> Result<()> {
        let was_logged = history.log.take().is_some();
        let was_placeholder = std::mem::take(&mut self.is_placeholder);
        let new = history.journal.as_mut().map(std::mem::take).unwrap_or_default();
        let is_folded =
            self.stored.compacted.as_ref().map_or(0, |compacted| compacted.turns) == history.folded;
        if new.is_empty() && is_folded {
            if let Some(path) = self.path().filter(|_| was_logged) {
                let _ = std::fs::remove_file(TurnLog::path_of(path));
                if was_placeholder {
                    let _ = std::fs::remove_file(path);
                }
            }
            return Ok(());
        }
        if std::mem::take(&mut history.has_dropped_reasoning) {
            for message in self.stored.c.iter_mut().filter_map(Value::as_object_mut) {
                message.shift_remove("opaque");
            }
        }
        self.extend(new);
        let stored = &mut self.stored;
        stored.last = answer
            .map(|answer| json!({"goal": goal, "result": answer, "original": answer}))
            .or(stored.last.take());
        stored.compacted =
            history.summary.clone().map(|summary| Compacted { summary, turns: history.folded });
        self.write()
    }

    /// Replaces the file, which makes the log of a turn stale.
    pub fn write(&mut self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let text = serde_json::to_string_pretty(&self.stored).map_err(Error::internal)?;
        files::write(path, &text, durable::Access::Private)?;
        let _ = std::fs::remove_file(TurnLog::path_of(path));
        self.is_unsaved = false;
        Ok(())
    }
}

fn messages(turn: Turn) -> Vec<Message> {
    let said = |role: &str, text: String| Message {
        role: role.to_owned(),
        content: text.into(),
        ..Message::default()
    };
    let step = match turn {
        Turn::User(text) => return vec![said("user", text)],
        Turn::Shown(images) => return vec![Message { images, ..said("user", String::new()) }],
        Turn::Model(step) => step,
    };
    let (calls, results): (Vec<_>, Vec<_>) = step.calls.into_iter().map(|(call, result)| {
        let made = json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json!(call.arguments).to_string()}});
        (made, Message { tool_call_id: Some(call.id), is_error: result.is_error, images: result.images, ..said("tool", result.text) })
    }).unzip();
    let own = Message {
        tool_calls: Some(calls).filter(|calls| !calls.is_empty()),
        opaque: step.opaque,
        ..said("assistant", step.text)
    };
    [own].into_iter().chain(results).collect()
}

/// A call whose result is missing gets an error, and a result without its call becomes the user's text.
pub fn turns_of(messages: Vec<Message>) -> Vec<Turn> {
    let missing = ToolResult { text: "The result was lost.".to_owned(), images: Vec::new(), is_error: true };
    let mut turns = Vec::new();
    for message in messages {
        let text = text_of(&message.content);
        let awaited = match turns.last_mut() {
            Some(Turn::Model(step)) => step
                .calls
                .iter_mut()
                .find(|(call, result)| Some(&call.id) == message.tool_call_id.as_ref() && *result == missing),
            _ => None,
        };
        match (message.role.to_lowercase().as_str(), awaited) {
            (_, Some((_, result))) => {
                *result = ToolResult { text, images: message.images, is_error: message.is_error }
            }
            // The prompt is made anew for each run.
            ("system" | "developer", _) => {}
            ("assistant" | "model", _) => {
                let call = |made: &Value| {
                    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                    let arguments = made["function"]["arguments"].to_string();
                    (
                        ToolCall::parsed(text(&made["id"]), text(&made["function"]["name"]), &arguments),
                        missing.clone(),
                    )
                };
                let calls = message
                    .tool_calls
                    .iter()
                    .flatten()
                    .filter(|made| made["id"].is_string())
                    .map(call)
                    .collect();
                turns.push(Turn::Model(Step { text, calls, opaque: message.opaque }));
            }
            _ if text.is_empty() && !message.images.is_empty() => turns.push(Turn::Shown(message.images)),
            _ => turns.push(Turn::User(text)),
        }
    }
    turns
}

/// Blocks other than text, as other providers' clients keep them, stay as their JSON.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        part => part["text"].as_str().map_or_else(|| part.to_string(), str::to_owned),
    }
}
