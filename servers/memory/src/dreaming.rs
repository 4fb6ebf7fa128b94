//! The memory's half of `mini-a dream`.

use std::io::{Read, Seek, SeekFrom};

use common::confined::read_file;
use common::options::{Unsupported, UserPath, number};
use common::{Call, Error, Result, credentials, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dream::review::{Message, ReviewArgs, Reviewed};
use crate::dream::{DreamArgs, DreamReport, Mode};
use crate::memory::Memory;
use crate::options::{self, MemoryOptions};
use crate::record::{Part, Scope};
use crate::tools::Caller;

const MAX_CONVERSATION_BYTES: u64 = 256 << 20;
const AUDIT_BYTES: u64 = 4 << 20;
const ACTIVITY_BYTES: usize = 16_000;
const RECORD_BYTES: usize = 400;

#[derive(Deserialize, JsonSchema)]
pub struct MemoryDream {
    #[serde(default)]
    dreammemorymode: Mode,
    /// For `undo`: the id in the dream's report.
    dreammemoryid: Option<String>,
    /// Review this `conversation` file of the agent's, in place of dreaming.
    dreamreview: Option<UserPath>,
    /// The file of the agent's audit log, whose latest records the model sees too.
    auditch: Option<UserPath>,
    /// How many of them.
    #[serde(default = "number::<200>")]
    maxauditrecords: u64,
    #[serde(flatten)]
    memory: MemoryOptions,
}

#[derive(Default, Serialize)]
pub struct Dreamt {
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<DreamReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<DreamReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<Reviewed>,
}

impl Dreamt {
    pub fn is_ok(&self) -> bool {
        self.memory.iter().chain(&self.session).all(|report| report.ok)
    }
}

impl MemoryDream {
    pub const UNSUPPORTED: &'static [Unsupported] = options::UNSUPPORTED;

    /// Whether the options name a memory, or something to do with one.
    pub fn is_named(&self) -> bool {
        let MemoryOptions {
            memorych,
            memorysessionch,
            datadir,
            storagescope,
            memoryuser,
            memoryusersession,
            ..
        } = &self.memory;
        let given = [
            memorych.is_some(),
            memorysessionch.is_some(),
            datadir.is_some(),
            storagescope.is_some(),
            *memoryuser,
            *memoryusersession,
        ];
        given.contains(&true) || self.dreamreview.is_some() || self.dreammemorymode != Mode::Apply
    }

    pub fn run(self, dry_run: bool, call: &Call) -> Result<Dreamt> {
        let activity =
            self.auditch.as_ref().map(|file| latest(file, self.maxauditrecords as usize)).transpose()?;
        let has_session = self.memory.memorysessionid.is_some();
        let memory = Memory::new(self.memory, true)?;
        let dream = |scope| {
            let (mode, id, activity) = (self.dreammemorymode, self.dreammemoryid.clone(), activity.clone());
            memory.dream(DreamArgs { mode, dry_run, id, scope, activity, caller: Caller::default() }, call)
        };
        let work = || match &self.dreamreview {
            Some(_) if dry_run || self.dreammemorymode != Mode::Apply => {
                Err(Error::option("`dreamreview` has no dry run, and no other mode."))
            }
            Some(file) => {
                let args = ReviewArgs { messages: messages(file)?, caller: Caller::default() };
                Ok(Dreamt { review: Some(memory.review(args, call)?), ..Dreamt::default() })
            }
            None => {
                let has_both = [Part::Global, Part::Session].iter().all(|part| memory.store(*part).is_ok());
                let takes_session = has_session && has_both && self.dreammemorymode != Mode::Undo;
                Ok(Dreamt {
                    memory: Some(dream(None)?),
                    session: takes_session.then(|| dream(Some(Scope::Session))).transpose()?,
                    review: None,
                })
            }
        };
        let outcome = work();
        memory.stores.iter().for_each(|store| store.close());
        outcome
    }
}

fn latest(file: &UserPath, count: usize) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(&**file).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(AUDIT_BYTES)))?;
        file.take(AUDIT_BYTES).read_to_end(&mut bytes)
    });
    read.map_err(|error| {
        Error::option(format!("`auditch` must be a file here, and cannot be read: {error}."))
    })?;
    let text = common::decode::lossy(&bytes).text;
    let shown = |line| common::text::clip(&credentials::redact(line), RECORD_BYTES).into_owned();
    let mut lines: Vec<_> =
        text.lines().rev().filter(|line| line.starts_with('{')).take(count).map(shown).collect();
    lines.reverse();
    Ok(common::text::suffix_bytes(&lines.join("\n"), ACTIVITY_BYTES).to_owned())
}

/// The agent's file, or a bare list of messages.
fn messages(file: &UserPath) -> Result<Vec<Message>> {
    let bad =
        |why: &dyn std::fmt::Display| Error::option(format!("`dreamreview` is no conversation: {why}."));
    let text =
        common::decode::normalized(&read_file(file, MAX_CONVERSATION_BYTES).map_err(|error| bad(&error))?)
            .text;
    let value = json::parse_leniently(&text).map_err(|error| bad(&error))?;
    let all =
        value.get("c").unwrap_or(&value).as_array().ok_or_else(|| bad(&"it has no list of messages"))?;
    let message = |message: &Value| {
        let content = match &message["content"] {
            Value::Array(parts) => {
                parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
            }
            content => content.as_str()?.to_owned(),
        };
        Some(Message { role: message["role"].as_str().filter(|role| *role != "system")?.to_owned(), content })
    };
    Ok(all.iter().filter_map(message).collect())
}
