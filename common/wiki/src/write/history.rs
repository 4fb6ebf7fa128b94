//! The hidden store: its layout, and the changes that it keeps.
//!
//! | In `.mini-a-wiki-history/` | What |
//! |---|---|
//! | `format`, `lock`, `.gitignore` | The layout's version; one of the writers' locks; `*` |
//! | `pending/` | Only in format 1: the change that was being made, which is now staged outside. See `journal/` |
//! | `<id>-<bytes>/` | A change that was made: `change.json`, `old-<n>` for each write, `removed-<n>` for each removal |

use std::collections::BTreeMap;
use std::io;

use common::text::quoted;
use common::{Code, Error, Result, is_default};
use serde::{Deserialize, Serialize};

use super::disk::{Disk, unavailable};
use super::{Change, ChangeKind, MAX_FILE_BYTES, Original, Rename, ids, log};
use crate::page::revision;

pub const STORE: &str = ".mini-a-wiki-history";
pub const RECORD: &str = "change.json";
pub const FORMAT: u32 = 2;
const MAX_RECORD_BYTES: u64 = 1 << 30;

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub changes: usize,
    pub bytes: u64,
}

/// The files of a change. Each has the number of its write or removal, and the history keeps `Old` and `Removed`.
#[derive(Debug, Clone, Copy)]
pub enum Staged {
    /// What a write replaces.
    Old,
    Removed,
    /// The content of a write, until it is renamed into place.
    New,
    /// The content of a write in place, until that begins.
    Rewrite,
    /// The content of a write in place, once the page may differ from `Old`.
    Rewriting,
}

impl Staged {
    pub fn prefix(self) -> &'static str {
        match self {
            Staged::Old => "old-",
            Staged::Removed => "removed-",
            Staged::New => "new-",
            Staged::Rewrite => "rewrite-",
            Staged::Rewriting => "rewriting-",
        }
    }

    pub fn name(self, number: usize) -> String {
        format!("{}{number}", self.prefix())
    }

    pub fn path(self, folder: &str, number: usize) -> String {
        format!("{folder}/{}", self.name(number))
    }
}

/// A change, with revisions in place of content.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    /// A staged change must say it by itself, since the history may be gone. Format 1 did not.
    #[serde(default)]
    pub format: u32,
    /// The mark of the folder in which it was staged, which a clone or a copy of that folder does not have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub root: String,
    pub time: String,
    pub op: ChangeKind,
    pub title: String,
    pub path: String,
    pub removals: Vec<Version>,
    pub renames: Vec<Rename>,
    pub writes: Vec<Written>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub affected: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Version {
    pub path: String,
    pub revision: String,
    /// `op=erase` has removed the history's copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Written {
    pub old: Option<Version>,
    pub new: Version,
    /// The file is overwritten, and not replaced by a rename.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_place: bool,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Record {
    pub fn of(change: &Change, time: String) -> Record {
        let version = |path: &str, bytes: &[u8]| Version {
            path: path.to_owned(),
            revision: revision(bytes),
            erased: false,
        };
        let original = |original: &Original| version(&original.path, &original.bytes);
        let writes = change.writes.iter().map(|write| Written {
            old: write.original.as_ref().map(original),
            new: version(&write.path, &write.bytes),
            in_place: false,
        });
        Record {
            format: FORMAT,
            root: String::new(),
            time,
            op: change.kind,
            title: change.title.clone(),
            path: change.path.clone(),
            removals: change.removals.iter().map(original).collect(),
            renames: change.renames.clone(),
            writes: writes.collect(),
            affected: change.affected.clone(),
            undoes: change.undoes,
            continues: change.continues,
        }
    }

    /// `None` if there is none, or if a crash cut it short.
    pub fn read(disk: &Disk, folder: &str) -> io::Result<Option<Record>> {
        match disk.read(&format!("{folder}/{RECORD}"), MAX_RECORD_BYTES) {
            Ok(bytes) => {
                let record: Option<Record> = serde_json::from_slice(&bytes).ok();
                let format_alone = || serde_json::from_slice(&bytes).ok().map(|Versioned { format }| format);
                match record.as_ref().map(|record| record.format).or_else(format_alone) > Some(FORMAT) {
                    true => Err(io::Error::other(newer_format())),
                    false => Ok(record),
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let renamed = self.renames.iter().flat_map(|rename| [&rename.from, &rename.to]);
        let removed = self.removals.iter().map(|removal| &removal.path);
        removed.chain(renamed).chain(self.writes.iter().map(|write| &write.new.path)).map(String::as_str)
    }

    /// Whether `op=erase` has removed one of its copies.
    pub fn is_erased(&self) -> bool {
        self.writes.iter().flat_map(|write| &write.old).chain(&self.removals).any(|version| version.erased)
    }

    /// The writes that were asked for, each with its number. The log only ever grows.
    pub fn page_writes(&self) -> impl Iterator<Item = (usize, &Written)> {
        self.writes.iter().enumerate().filter(|(_, write)| !log::owns(&write.new.path))
    }
}

/// A change in the store.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept {
    pub id: u64,
    pub bytes: u64,
    /// Of its folder.
    pub name: String,
}

impl Kept {
    pub fn new(id: u64, bytes: u64) -> Kept {
        Kept { id, bytes, name: format!("{id:08}-{bytes}") }
    }

    /// Newest first.
    pub(super) fn in_folder(disk: &Disk) -> Result<Vec<Kept>> {
        check_format(disk)?;
        let names = match disk.names(STORE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            names => names.map_err(|error| unavailable("The history", &error))?,
        };
        let parse = |name: &String| {
            let (id, bytes) = name.split_once('-')?;
            Some(Kept::new(id.parse().ok()?, bytes.parse().ok()?))
                .filter(|kept| kept.name == *name && ids::is_plausible(kept.id))
        };
        let mut all: Vec<_> = names.iter().filter_map(parse).collect();
        all.sort_by_key(|kept| std::cmp::Reverse(kept.id));
        Ok(all)
    }

    pub fn folder(&self) -> String {
        format!("{STORE}/{}", self.name)
    }

    pub fn record(&self, disk: &Disk) -> Result<Option<Record>> {
        Record::read(disk, &self.folder()).map_err(|error| unavailable("The history", &error))
    }

    /// The files that an undo of it may read, by their paths in the store.
    pub fn files(&self, record: &Record) -> Vec<String> {
        let old = record.page_writes().map(|(number, _)| Staged::Old.name(number));
        let removed = (0..record.removals.len()).map(|number| Staged::Removed.name(number));
        let names =
            [RECORD, super::remote::ATTRIBUTES].map(str::to_owned).into_iter().chain(old).chain(removed);
        names.map(|name| format!("{}/{name}", self.name)).collect()
    }

    /// What write `number` replaced. Its path is that of the copy.
    pub fn old(&self, disk: &Disk, number: usize, version: &Version) -> Result<Original> {
        self.copy(disk, &Staged::Old.name(number), version)
    }

    pub fn removed(&self, disk: &Disk, number: usize, version: &Version) -> Result<Original> {
        self.copy(disk, &Staged::Removed.name(number), version)
    }

    fn copy(&self, disk: &Disk, name: &str, version: &Version) -> Result<Original> {
        if version.erased {
            let message = format!(
                "Change {} cannot be undone, since its copy of {} has been erased. To undo another, give its `id`.",
                self.id,
                quoted(&version.path)
            );
            return Err(Error::new(Code::CONFLICT, message));
        }
        let path = format!("{}/{name}", self.folder());
        let bytes = disk.read(&path, MAX_FILE_BYTES).ok();
        let missing = || format!("The history's copy of {}, `{path}`, is missing.", quoted(&version.path));
        Ok(Original { bytes: bytes.ok_or_else(|| Error::new(Code::UNAVAILABLE, missing()))?, path })
    }
}

/// Fails if a newer version has written the store.
pub fn check_format(disk: &Disk) -> Result<()> {
    let text =
        disk.read(&format!("{STORE}/format"), 100).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    match text.and_then(|text| text.trim().parse::<u32>().ok()) {
        Some(format) if format > FORMAT => Err(newer_format()),
        _ => Ok(()),
    }
}

pub fn newer_format() -> Error {
    let message =
        format!("A newer version of mini-a wrote `{STORE}`. Upgrade, or use `wikiopsreadonly=true`.");
    Error::new(Code::UNAVAILABLE, message)
}

/// How many changes are within `bounds`. The newest always is.
pub fn within(newest_first: &[Kept], bounds: Bounds) -> usize {
    let mut total = 0_u64;
    let fits = |(at, kept): &(usize, &Kept)| {
        total = total.saturating_add(kept.bytes);
        *at == 0 || (*at < bounds.changes && total <= bounds.bytes)
    };
    newest_first.iter().enumerate().take_while(fits).count()
}
