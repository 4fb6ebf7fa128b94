//! A folder of conversations, each in a file `c-<id>.json`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use common::text::{is_plain, one_line, prefix_chars};
use common::{Code, Error, Result, durable};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Message;
use crate::custom::files;
use crate::history::{Conversation, Exchange, TurnLog};

const MAX_ID_BYTES: usize = 128;
const TITLE_CHARS: usize = 100;

#[derive(Default, Clone, Copy, Deserialize, JsonSchema)]
pub struct Retention {
    /// Delete kept conversations that have not changed for so many minutes.
    #[schemars(range(min = 1))]
    pub historykeepperiod: Option<u32>,
    /// Keep only so many, the newest.
    #[schemars(range(min = 1))]
    pub historykeepcount: Option<usize>,
}

#[derive(Clone)]
pub struct Kept {
    pub id: String,
    pub path: PathBuf,
    pub changed: SystemTime,
}

/// How another copy of a conversation stands to the one on a shelf.
pub enum Received {
    /// The copy has replaced the shelf's.
    Taken,
    /// The shelf's has all of the copy, and more.
    Behind,
    /// Each has turns that the other lacks.
    Forked,
}

pub struct Shelf {
    folder: PathBuf,
    retention: Retention,
    /// By id, with the time of the file that it was read from.
    titles: Mutex<HashMap<String, (SystemTime, String)>>,
}

pub(super) fn make_room_for(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), durable::private_folder).map_err(|error| {
        Error::new(
            Code::UNAVAILABLE,
            format!("The folder of {} cannot be made: {error}.", files::shown(path)),
        )
    })
}

impl Kept {
    pub fn is_in_use(&self) -> bool {
        Conversation::lock(&self.path).is_err_and(|error| error.code == Code::BUSY)
    }
}

impl Retention {
    pub fn is_set(self) -> bool {
        self.historykeepperiod.is_some() || self.historykeepcount.is_some()
    }
}

impl Shelf {
    pub fn new(folder: PathBuf, retention: Retention) -> Shelf {
        Shelf { folder, retention, titles: Mutex::default() }
    }

    /// The console's, and that of the web UI unless it is told of another.
    pub fn usual_folder() -> PathBuf {
        common::home::folder().join("history")
    }

    pub fn is_id(text: &str) -> bool {
        (1..=MAX_ID_BYTES).contains(&text.len()) && is_plain(text, "-_")
    }

    pub fn name_of(id: &str) -> String {
        format!("c-{id}.json")
    }

    pub fn id_in(name: &str) -> Option<&str> {
        name.strip_prefix("c-")?.strip_suffix(".json").filter(|id| Shelf::is_id(id))
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.folder.join(Shelf::name_of(id))
    }

    /// The newest first.
    pub fn list(&self) -> Result<Vec<Kept>> {
        let kept = |path: PathBuf| {
            let id = Shelf::id_in(path.file_name()?.to_str()?)?.to_owned();
            let modified = |path: &Path| path.metadata().ok()?.modified().ok();
            let saved = modified(&path)?;
            let logged = modified(&path.with_added_extension(TurnLog::EXTENSION));
            Some(Kept { id, changed: logged.map_or(saved, |logged| logged.max(saved)), path })
        };
        let mut all: Vec<_> = files::listing(&self.folder)?.into_iter().filter_map(kept).collect();
        all.sort_by_key(|kept| std::cmp::Reverse(kept.changed));
        Ok(all)
    }

    pub fn title_of(goal: &str) -> String {
        let Message { text, attachments } = Message::of_goal(goal);
        let named = attachments.into_iter().map(|own| own.name).next().filter(|_| text.trim().is_empty());
        one_line(prefix_chars(named.as_ref().unwrap_or(&text).trim(), TITLE_CHARS))
    }

    /// The start of its first goal. It is empty if there is none.
    pub fn title(&self, kept: &Kept) -> String {
        if let Some((_, title)) = self.titles.lock().get(&kept.id).filter(|(read, _)| *read == kept.changed) {
            return title.clone();
        }
        let title = match Conversation::read(&kept.path) {
            Ok(own) => Exchange::all(own.turns())
                .first()
                .map(|first| Shelf::title_of(&first.goal))
                .unwrap_or_default(),
            Err(_) => "(unreadable)".to_owned(),
        };
        self.titles.lock().insert(kept.id.clone(), (kept.changed, title.clone()));
        title
    }

    /// Takes `bytes` for that conversation if they carry on from what is here, or if that `is_expendable`. It
    /// fails if the conversation is in use.
    pub fn receive(&self, id: &str, bytes: &[u8], is_expendable: bool) -> Result<Received> {
        let path = self.path(id);
        let text = common::decode::lossy(bytes).text;
        let other = Conversation::parse(&text, &path)?;
        make_room_for(&path)?;
        // Opening it moves an unfinished turn into the file, and no other copy can have that turn.
        let has_log = TurnLog::path_of(&path).exists();
        let _lock = if is_expendable && !has_log {
            Conversation::lock(&path)?
        } else {
            let local = Conversation::open(&path)?;
            if !other.starts_with(&local) {
                return Ok(if local.starts_with(&other) { Received::Behind } else { Received::Forked });
            }
            local.into_lock().ok_or_else(|| Error::internal("an open conversation has no lock"))?
        };
        files::write(&path, &text, durable::Access::Private)?;
        // The order of the list and the retention go by it.
        let file = std::fs::File::options().write(true).open(&path).ok();
        file.zip(other.changed()).into_iter().for_each(|(file, changed)| _ = file.set_modified(changed));
        Ok(Received::Taken)
    }

    /// Gives a conversation another id, so that its own is free.
    pub fn rename(&self, id: &str, new: &str) -> Result<()> {
        let (path, _lock) = (self.path(id), Conversation::lock(&self.path(id))?);
        let log = TurnLog::path_of(&path);
        let moved = std::fs::rename(&path, self.path(new)).and_then(|()| {
            if log.exists() { std::fs::rename(&log, TurnLog::path_of(&self.path(new))) } else { Ok(()) }
        });
        moved.map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("{} cannot be moved: {error}.", files::shown(&path)))
        })
    }

    /// Fails if a process has it open.
    pub fn remove(&self, id: &str) -> Result<()> {
        let path = self.path(id);
        if !path.exists() {
            return Ok(());
        }
        let _lock = Conversation::lock(&path)?;
        let _ = std::fs::remove_file(TurnLog::path_of(&path));
        std::fs::remove_file(&path).map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("{} cannot be deleted: {error}.", files::shown(&path)))
        })?;
        let _ = std::fs::remove_file(path.with_added_extension("lock"));
        self.titles.lock().remove(id);
        Ok(())
    }

    /// Deletes those that are past the retention and not in use, and gives their ids.
    pub fn prune(&self) -> Vec<String> {
        let Retention { historykeepperiod, historykeepcount } = self.retention;
        let period = historykeepperiod.map(|minutes| Duration::from_mins(minutes.into()));
        let is_past = |(at, kept): &(usize, Kept)| {
            historykeepcount.is_some_and(|count| *at >= count)
                || period.is_some_and(|period| kept.changed.elapsed().is_ok_and(|age| age > period))
        };
        let all = self.retention.is_set().then(|| self.list().ok()).flatten().unwrap_or_default();
        all.into_iter()
            .enumerate()
            .filter(is_past)
            .map(|(_, kept)| kept.id)
            .filter(|id| self.remove(id).is_ok())
            .collect()
    }
}
