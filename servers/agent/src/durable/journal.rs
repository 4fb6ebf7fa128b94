//! What a durable run has asked and done, a line each. A resumed run starts over, and is given those outcomes again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::sync::Arc;

use common::{Code, Error, Result, blocking, durable};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::events::Event;
use crate::record::Record;

pub const JOURNAL: &str = "journal.jsonl";
pub const EVENTS: &str = "events.jsonl";

#[derive(Serialize, Deserialize)]
struct Line<T> {
    key: String,
    /// Without it, the work has only begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<[T; 1]>,
}

pub struct Journal {
    /// What earlier processes left and this one has yet to reach.
    earlier: Mutex<HashMap<String, Option<Value>>>,
    counts: Mutex<HashMap<String, usize>>,
    /// `None` after a failed write, which may have left half a line.
    file: Arc<Mutex<Option<File>>>,
    events: Mutex<File>,
    /// By fingerprint, how often earlier processes logged an event that this one has yet to reach.
    logged: Mutex<HashMap<u64, usize>>,
}

pub struct Entry<'j> {
    journal: &'j Journal,
    stem: String,
    key: String,
    earlier: Option<Option<Value>>,
}

/// Gives each whole line to `each`, and cuts off a last one that a crash has torn.
fn open_lines(path: &Path, mut each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<File> {
    if !path.exists() {
        durable::replace(path, b"", durable::Access::Private)?;
    }
    let file = File::options().read(true).write(true).open(path)?;
    let (mut reader, mut line, mut length) = (BufReader::new(&file), Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        each(&line)?;
        length += std::mem::take(&mut line).len() as u64;
    }
    file.set_len(length)?;
    File::options().append(true).open(path)
}

/// An event as `events.jsonl` has it.
fn event_line(record: &Record, path: &str, event: &Event) -> Value {
    let mut line = record.redacted_json(json!(event));
    line["time"] = crate::shared::iso(crate::now()).into();
    if !path.is_empty() {
        line["subtask"] = path.into();
    }
    line
}

/// Identifies a line of `events.jsonl` by all but its timings, which differ when a run is replayed.
fn fingerprint(mut line: Value) -> u64 {
    if let Some(members) = line.as_object_mut() {
        members.retain(|key, _| key != "time" && key != "ms");
    }
    xxhash_rust::xxh3::xxh3_64(line.to_string().as_bytes())
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Journal> {
        let mut earlier = HashMap::new();
        let note = |line: &[u8]| {
            let Line { key, outcome } =
                serde_json::from_slice(line).map_err(|_| io::Error::other("a line is damaged"))?;
            earlier.insert(key, outcome.map(|[outcome]| outcome));
            Ok(())
        };
        let unreadable = |error| {
            Error::new(
                Code::UNREADABLE,
                format!("The journal in `{}` cannot be used: {error}.", folder.display()),
            )
        };
        let file = open_lines(&folder.join(JOURNAL), note).map_err(unreadable)?;
        let mut logged = HashMap::new();
        let count = |line: &[u8]| {
            if let Ok(event) = serde_json::from_slice(line) {
                *logged.entry(fingerprint(event)).or_default() += 1;
            }
            Ok(())
        };
        let events = open_lines(&folder.join(EVENTS), count).map_err(unreadable)?;
        Ok(Journal {
            earlier: earlier.into(),
            counts: Mutex::default(),
            file: Mutex::new(Some(file)).into(),
            events: events.into(),
            logged: logged.into(),
        })
    }

    /// Whether an earlier process has left the outcome of the entry that [`Journal::next`] would give.
    pub fn has_next(&self, path: &str, kind: &str) -> bool {
        let stem = format!("{path}/{kind}");
        let count = self.counts.lock().get(&stem).copied().unwrap_or_default() + 1;
        self.earlier.lock().get(&format!("{stem}#{count}")).is_some_and(Option::is_some)
    }

    /// The next of its kind for the run or subtask at `path`.
    pub fn next(&self, path: &str, kind: &str) -> Entry<'_> {
        let (stem, mut counts) = (format!("{path}/{kind}"), self.counts.lock());
        let count = counts.entry(stem.clone()).or_default();
        *count += 1;
        let key = format!("{stem}#{count}");
        Entry { earlier: self.earlier.lock().remove(&key), journal: self, stem, key }
    }

    /// Adds the event to `events.jsonl`.
    pub fn trace(&self, record: &Record, path: &str, event: &Event) {
        let line = event_line(record, path, event);
        let _ = self.events.lock().write_all(format!("{line}\n").as_bytes());
    }

    /// Whether an earlier process logged this event. Each logged line answers for one event.
    pub fn take_logged(&self, record: &Record, path: &str, event: &Event) -> bool {
        let mut logged = self.logged.lock();
        if logged.is_empty() {
            return false;
        }
        match logged.get_mut(&fingerprint(event_line(record, path, event))) {
            Some(count @ 1..) => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }
}

impl Entry<'_> {
    pub fn is_done(&self) -> bool {
        matches!(self.earlier, Some(Some(_)))
    }

    pub fn has_begun(&self) -> bool {
        self.earlier.is_some()
    }

    pub fn outcome<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let read = self.earlier.as_ref().and_then(Option::as_ref).map(T::deserialize).transpose();
        read.map_err(|_| Error::new(Code::UNREADABLE, "The run's journal holds a damaged entry."))
    }

    /// Before work that must not be done twice.
    pub async fn begin(&self) -> Result<()> {
        self.append(None::<&()>).await
    }

    pub async fn keep(&self, outcome: &(impl Serialize + Sync)) -> Result<()> {
        self.append(Some(outcome)).await
    }

    /// Work that failed leaves its place to the next try.
    pub fn give_back(&self) {
        self.journal.counts.lock().get_mut(&self.stem).into_iter().for_each(|count| *count -= 1);
    }

    async fn append(&self, outcome: Option<&(impl Serialize + Sync)>) -> Result<()> {
        let line = serde_json::to_string(&Line { key: self.key.clone(), outcome: outcome.map(|own| [own]) })
            .map_err(Error::internal)?;
        let shared = self.journal.file.clone();
        blocking(move || {
            let mut slot = shared.lock();
            let written = slot.take().ok_or_else(|| io::Error::other("an earlier write failed")).and_then(
                |mut file| {
                    file.write_all((line + "\n").as_bytes())?;
                    file.sync_data().map(|()| *slot = Some(file))
                },
            );
            written.map_err(|error| {
                Error::new(Code::UNAVAILABLE, format!("The run's journal cannot be written: {error}."))
            })
        })
        .await
    }
}
