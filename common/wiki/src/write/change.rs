//! What one operation does to files.

use std::collections::BTreeMap;

use common::paging::{self, Budget};
use common::text::clip;
use common::{Result, decode, diff, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DIFF_BYTES: usize = 10_000;
const DIFF_LINE_BYTES: usize = 2000;

/// Removals come first, then renames, then writes.
pub(crate) struct Change {
    pub kind: ChangeKind,
    /// For the log: a page's title, or what was done.
    pub title: String,
    pub path: String,
    pub removals: Vec<Original>,
    pub renames: Vec<Rename>,
    pub writes: Vec<Write>,
    /// The revisions of pages that stay as they are, though a link of theirs now leads to a moved page.
    pub affected: BTreeMap<String, String>,
    pub undoes: Option<u64>,
    /// The first change of the same ingestion, with which this one is undone.
    pub continues: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Write,
    Move,
    Delete,
    Init,
    Indexes,
    Repair,
    Undo,
    Copy,
    Ingest,
    Absorb,
    Dream,
}

/// A page as a plan found it. The change is only made if it is still so.
#[derive(Clone)]
pub(crate) struct Original {
    pub path: String,
    pub bytes: Vec<u8>,
}

/// Of a file or a whole folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rename {
    pub from: String,
    pub to: String,
}

pub(crate) struct Write {
    /// After the renames, while the original's path is from before them.
    pub path: String,
    pub original: Option<Original>,
    pub bytes: Vec<u8>,
    /// The file or object whose attributes it gets: permissions and owner, or metadata and tags.
    pub like: Option<String>,
}

impl Write {
    pub fn new(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Write {
        Write { path: path.into(), original: None, bytes: bytes.into(), like: None }
    }

    pub fn over(original: Original, bytes: Vec<u8>) -> Write {
        Write {
            path: original.path.clone(),
            like: Some(original.path.clone()),
            original: Some(original),
            bytes,
        }
    }
}

impl Change {
    pub fn new(kind: ChangeKind, title: impl Into<String>, path: impl Into<String>) -> Change {
        Change {
            kind,
            title: title.into(),
            path: path.into(),
            removals: Vec::new(),
            renames: Vec::new(),
            writes: Vec::new(),
            affected: BTreeMap::new(),
            undoes: None,
            continues: None,
        }
    }

    /// Adds `write`, unless it changes nothing.
    pub fn write(&mut self, write: Write) {
        if write.original.as_ref().is_none_or(|original| original.bytes != write.bytes) {
            self.writes.push(write);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths().next().is_none()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let renamed = self.renames.iter().flat_map(|rename| [&rename.from, &rename.to]);
        let removed = self.removals.iter().map(|removal| &removal.path);
        removed.chain(renamed).chain(self.writes.iter().map(|write| &write.path)).map(String::as_str)
    }

    /// The part of its diff that starts at line `offset` and fits in a reply.
    pub fn diff(&self, offset: usize) -> Result<Diff> {
        Diff::of(&self.unified(), offset)
    }

    pub fn unified(&self) -> String {
        let unified = |old: Option<&Original>, new: Option<&Write>| {
            let old = old.map(|old| (old.path.as_str(), decode::normalized(&old.bytes).text));
            let new = new.map(|new| (new.path.as_str(), decode::normalized(&new.bytes).text));
            let [old, new] =
                [&old, &new].map(|side| side.as_ref().map(|(path, text)| (*path, text.as_str())));
            diff::unified(old, new)
        };
        let removals = self.removals.iter().map(|removal| unified(Some(removal), None));
        let renames =
            self.renames.iter().map(|Rename { from, to }| format!("rename from {from}\nrename to {to}\n"));
        let writes = self.writes.iter().map(|write| match crate::path::is_hidden(&write.path) {
            true => format!("change {} (hidden, so its text is not shown)\n", write.path),
            false => unified(write.original.as_ref(), Some(write)),
        });
        removals.chain(renames).chain(writes).collect()
    }
}

impl Diff {
    pub fn of(whole: &str, offset: usize) -> Result<Diff> {
        let lines: Vec<_> = whole.lines().collect();
        let shown = |line: &&str| format!("{}\n", clip(line, DIFF_LINE_BYTES));
        let part = paging::slice(&lines, offset, usize::MAX, Budget::of(DIFF_BYTES), shown)?;
        Ok(Diff { diff: part.items.concat(), dry_run: true, next_offset: part.next })
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub dry_run: bool,
    pub diff: String,
    /// If the diff is cut: the `offset` to add to the same arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub next_offset: Option<usize>,
}
