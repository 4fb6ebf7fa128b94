//! What a scenario starts from: its files, and a conversation so far.

use std::io;
use std::path::Path;

use common::confined::Root;
use common::{Error, Members, Result, json};
use indexmap::IndexMap;
use model::Turn;
use serde::Deserialize;
use serde_json::Value;

use crate::artifact;
use crate::history::{Conversation, History};

const MAX_REPEATS: usize = 1000;
const MAX_HISTORY_BYTES: usize = 64 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Setup {
    pub context: Option<String>,
    pub state: Option<Members>,
    pub args: Members,
    /// A list of messages, or a conversation's file.
    conversation: Option<Value>,
    repeat_history: Option<Repetition>,
    context_objects: Vec<ContextObject>,
    /// Whether to run once before, so that a contract is kept for the run that counts.
    pub warmup: bool,
    workspace: Option<Workspace>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Repetition {
    messages: Vec<Value>,
    count: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ContextObject {
    kind: String,
    key: Option<String>,
    content: Value,
    count: Option<usize>,
    metadata: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Workspace {
    #[serde(default)]
    files: IndexMap<String, Value>,
}

/// Replaces `placeholder` in each text within `value`.
pub fn fill(value: &mut Value, placeholder: &str, text: &str) {
    match value {
        Value::String(written) => *written = written.replace(placeholder, text),
        Value::Array(items) => {
            for item in items {
                fill(item, placeholder, text);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                fill(member, placeholder, text);
            }
        }
        _ => {}
    }
}

impl Setup {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.workspace.iter().flat_map(|workspace| workspace.files.keys())
    }

    pub fn check(&self) -> Result<(), String> {
        let repeated =
            self.repeat_history.iter().map(|repeat| (repeat.count, Value::from(repeat.messages.clone())));
        let objects =
            self.context_objects.iter().map(|object| (object.count.unwrap_or(1), object.text(0).into()));
        let mut bytes = 0;
        for (count, content) in repeated.chain(objects) {
            if !(1..=MAX_REPEATS).contains(&count) {
                return Err(format!("In `setup`, a `count` is from 1 to {MAX_REPEATS}"));
            }
            bytes += count * content.to_string().len();
        }
        if bytes > MAX_HISTORY_BYTES {
            return Err(format!("`setup` makes a history of more than {} MiB", MAX_HISTORY_BYTES >> 20));
        } else if self.warmup && self.workspace.is_none() {
            return Err("`setup.warmup` needs `setup.workspace`, which it resets".to_owned());
        }
        self.history(false).map(drop).map_err(|error| error.message.trim_end_matches('.').to_owned())
    }

    /// Context objects are old turns here, which only a run that `virtualizes` its context is given.
    pub fn history(&self, virtualizes: bool) -> Result<History> {
        let mut messages = Vec::new();
        if let Some(repeat) = &self.repeat_history {
            for iteration in 0..repeat.count {
                for mut message in repeat.messages.iter().cloned() {
                    fill(&mut message, "{{iteration}}", &iteration.to_string());
                    messages.push(message);
                }
            }
        }
        if let Some(conversation) = &self.conversation {
            let given = conversation.as_array().or_else(|| conversation["c"].as_array());
            let given = given.ok_or_else(|| {
                Error::option("`setup.conversation` is a list of messages, or has one in `c`.")
            })?;
            messages.extend(given.iter().cloned());
        }
        let conversation = Conversation::parse(&Value::from(messages).to_string(), Path::new("in `setup`"))?;
        let mut turns = Vec::new();
        for object in self.context_objects.iter().filter(|_| virtualizes) {
            turns.extend((0..object.count.unwrap_or(1)).map(|number| Turn::User(object.text(number))));
        }
        turns.extend(conversation.turns());
        Ok(History::of(turns, Vec::new()))
    }

    /// Makes `folder` anew, with the scenario's files and nothing else.
    pub fn make_workspace(&self, folder: &Path) -> Result<()> {
        let make = || {
            if folder.symlink_metadata().is_ok() {
                std::fs::remove_dir_all(folder)?;
            }
            std::fs::create_dir(folder)?;
            let root = Root::open(folder)?;
            for (path, content) in self.workspace.iter().flat_map(|workspace| &workspace.files) {
                let path = artifact::within(folder, path).map_err(io::Error::other)?;
                if let Some((parent, _)) = path.as_str().rsplit_once('/') {
                    root.dir().create_dir_all(parent)?;
                }
                root.dir().write(path.as_str(), json::plain(content))?;
            }
            io::Result::Ok(())
        };
        make().map_err(|error| Error::option(format!("`setup.workspace` cannot be made: {error}.")))
    }
}

impl ContextObject {
    fn text(&self, number: usize) -> String {
        let key = self.key.as_deref().unwrap_or("fixture");
        let metadata = self.metadata.as_ref().map(|metadata| format!(" {metadata}")).unwrap_or_default();
        format!("[{} {key}:{number}{metadata}]\n{}", self.kind, json::plain(&self.content))
    }
}
