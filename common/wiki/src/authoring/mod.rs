//! For programs that write many pages: reading them all, and changing them as one entry of the history.

mod linking;
mod markers;
pub mod seal;

use std::path::Path;

use common::confined::RelativePath;
use common::editable::Editable;
use common::text::quoted;
use common::{Call, Code, Error, Result};
pub use linking::{Known, Sources};
use model::Adviser;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::graph::Stats;
pub use crate::index::is_control_page;
pub use crate::markup::escaped;
use crate::page::{Fenced, FrontMatter, MAX_PAGE_BYTES, revision};
use crate::publish::Inheritance;
use crate::source::unreadable;
use crate::store::while_waiting;
pub use crate::write::versions::EarlierVersion;
use crate::write::{Change, Original, Session, Write, properties};
pub use crate::write::{ChangeKind, Diff};
use crate::{Editor, path};

const READ_AT_ONCE: usize = 64;

/// A page as it is to be.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rewrite {
    pub path: String,
    /// The revision that it must still have, or `None` if it must not exist.
    pub before: Option<String>,
    /// `None` removes it.
    pub text: Option<String>,
}

/// What the log and the history call a change.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub kind: ChangeKind,
    pub title: &'a str,
    pub path: &'a str,
    /// The first change of the same ingestion, with which this one is undone.
    pub continues: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnRefusal {
    ChangeNothing,
    ChangeTheRest,
}

pub struct Rewritten {
    /// In the history, unless nothing changed.
    pub id: Option<u64>,
    /// By their places in the list.
    pub refused: Vec<(usize, Error)>,
}

enum Step {
    Write(Write),
    Remove(Original),
    Done,
}

impl Editor {
    /// What `look` makes of each page of the main wiki, as it is now. It needs no index.
    pub fn scan<T: Send>(
        &self,
        call: &Call,
        look: impl Fn(&str, &[u8]) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        let main = &self.wiki(call).members[0];
        let failed = |cause| unreadable(&cause, main.source.is_remote());
        let mut entries = main.store().list_now("").map_err(failed)?.entries;
        entries.retain(|entry| entry.location.is_none());
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let chunks = entries.par_chunks(READ_AT_ONCE).map(|chunk| {
            call.check()?;
            let read = chunk.iter().zip(main.store().read_all(chunk).map_err(failed)?);
            Ok(read.filter_map(|(entry, bytes)| look(&entry.path, &bytes.ok()?)).collect())
        });
        let all: Vec<Vec<T>> = while_waiting(main.store(), || chunks.collect::<Result<_>>())?;
        Ok(all.into_iter().flatten().collect())
    }

    /// The marks that the main wiki's pages inherit, as they are now.
    pub fn inheritance(&self, call: &Call) -> Result<Inheritance> {
        Inheritance::of_member(&self.wiki(call).members[0], "")
    }

    /// The page of the main wiki at exactly this path.
    pub fn bytes_of(&self, page: &str, call: &Call) -> Result<Option<Vec<u8>>> {
        Ok(crate::locate::load_bytes(&self.wiki(call).members[0], page)?.map(|(_, bytes)| bytes))
    }

    /// A page that already is as it should be is passed over.
    pub fn rewrite(
        &self,
        pages: &[Rewrite],
        label: Label<'_>,
        on: OnRefusal,
        call: &Call,
    ) -> Result<Rewritten> {
        if self.defers_starter_pages {
            self.prepare(call)?;
            self.tidy_up(true)?;
        }
        let done = self.transact(false, call, |session| {
            let steps: Vec<_> = while_waiting(session.member().store(), || {
                pages.par_iter().map(|page| step(page, session)).collect()
            });
            let (mut change, mut refused) = (Change::new(label.kind, label.title, label.path), Vec::new());
            change.continues = label.continues;
            for (at, step) in steps.into_iter().enumerate() {
                match step {
                    Ok(Step::Write(write)) => change.write(write),
                    Ok(Step::Remove(original)) => change.removals.push(original),
                    Ok(Step::Done) => {}
                    Err(error) if on == OnRefusal::ChangeNothing => return Err(error),
                    Err(error) => refused.push((at, error)),
                }
            }
            for (twin, error) in session.take_out_captors(&mut change)? {
                if on == OnRefusal::ChangeNothing {
                    return Err(error);
                }
                refused.extend(pages.iter().position(|page| page.path == twin).map(|at| (at, error)));
            }
            Ok((change, refused))
        })?;
        Ok(Rewritten { id: done.id, refused: done.facts })
    }

    /// Whether it is managed, and its last change was of this kind, so that its index pages may lag.
    pub fn indexes_lag_behind(&self, kind: ChangeKind, call: &Call) -> Result<bool> {
        let done = self.transact(true, call, |session| {
            let lag = session.is_managed && session.history(1)?.iter().any(|(_, record)| record.op == kind);
            Ok((Change::new(kind, "", ""), lag))
        })?;
        Ok(done.facts)
    }

    /// The main wiki's folder, if it has one.
    pub fn folder(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// `None` if no model is set.
    pub fn adviser(&self) -> Result<Option<Adviser>> {
        self.building.has_model().then(|| Ok(Adviser::new(self.building.model()?, None))).transpose()
    }

    /// How many changes can be undone.
    pub fn history_length(&self) -> usize {
        self.bounds.changes
    }

    pub fn publishes(&self) -> bool {
        self.outlets.is_some()
    }

    /// Of the graph as it is, which is not saved for that.
    pub fn graph_stats(&self, call: &Call) -> Result<Option<Stats>> {
        let view = self.wiki(call).members[0].view(call)?;
        Ok(Some(self.wiki.graph_of(&view, &mut Vec::new())?.stats()))
    }

    pub fn builds_concepts(&self) -> bool {
        self.building.wikigraphsemantic
    }
}

/// Fails unless `page` is a plain path from the root to a page that a program may write.
pub fn check_path(page: &str) -> Result<()> {
    let is_plain = RelativePath::parse(page).is_ok_and(|parsed| parsed.as_str() == page);
    if !is_plain || !path::is_page(page) || path::is_hidden(page) || page.starts_with(['@', '~']) {
        return Err(Error::new(
            Code::FORBIDDEN,
            format!("{} is not the path of a page in this wiki.", quoted(page)),
        ));
    }
    Session::check_relative(page).and(Session::check_unprotected(page))
}

fn step(page: &Rewrite, session: &Session<'_>) -> Result<Step> {
    let Rewrite { path, before, text } = page;
    let refusal = |code, why: &str| Err(Error::new(code, format!("{} {why}.", quoted(path))));
    check_path(path)?;
    let current = session.read(path)?;
    if current.as_ref().map(|own| &own.bytes[..]) == text.as_deref().map(str::as_bytes) {
        return Ok(Step::Done);
    }
    match (current, text) {
        (current, _) if current.as_ref().map(|own| revision(&own.bytes)) != *before => {
            refusal(Code::CONFLICT, "has changed meanwhile")
        }
        (_, Some(text)) if text.len() as u64 > MAX_PAGE_BYTES => {
            refusal(Code::TOO_LARGE, "would be too large for a page")
        }
        (Some(own), _) if own.path != *path || session.disk.is_read_only(path) => {
            refusal(Code::FORBIDDEN, "is a symbolic link or a read-only file")
        }
        (Some(own), Some(text)) => Ok(Step::Write(Write::over(own, text.clone().into_bytes()))),
        (Some(own), None) => Ok(Step::Remove(own)),
        (None, _) if session.disk.exists(path) => {
            refusal(Code::CONFLICT, "is taken by a file that is no page")
        }
        (None, text) => {
            session.disk.check_servable(path, false)?;
            Ok(Step::Write(Write::new(path, text.as_deref().unwrap_or_default())))
        }
    }
}

/// `text` with these keys in its front matter, and its other keys as they were written.
pub fn with_keys(text: &str, keys: &[(&str, Value)]) -> Result<String> {
    let (fields, end) = FrontMatter::read(text)
        .map_err(|problem| Error::new(Code::UNREADABLE, format!("Its front matter is broken: {problem}.")))?;
    // Setting keys one by one parses the block once for each, which is most of the time of a large ingestion.
    if let Some(block) = Fenced::of(text).filter(|block| end > 0 && !block.is_toml)
        && keys.iter().all(|(key, _)| fields.get(key).is_none())
    {
        let lines: String = keys.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
        let added = [&text[..block.source.end], &lines, &text[block.source.end..]].concat();
        let is_as_meant = |(read, _): (FrontMatter, usize)| {
            let meant = fields.0.iter().map(|(key, value)| (key.as_str(), value));
            meant
                .chain(keys.iter().map(|(key, value)| (*key, value)))
                .all(|(key, value)| read.0.get(key) == Some(value))
        };
        if FrontMatter::read(&added).is_ok_and(is_as_meant) {
            return Ok(added);
        }
    }
    with_keys_in_place(text, keys)
}

/// The same for a file's own text, whose line ends and byte order mark stay.
pub fn with_keys_in_place(text: &str, keys: &[(&str, Value)]) -> Result<String> {
    let mut file = Editable::new(text.into());
    properties::set(&mut file, keys.iter().map(|(key, value)| (*key, value)))?;
    String::from_utf8(file.into_bytes()).map_err(Error::internal)
}

/// A file's own text, with the one `old` in its body replaced.
pub fn with_replacement(text: &str, old: &str, new: &str) -> Result<String> {
    let mut file = Editable::new(text.into());
    let (fields, end) = properties::read(file.text())?;
    file.replace(end..file.text().len(), old, new, false, MAX_PAGE_BYTES)?;
    if properties::read(file.text())?.0.0 != fields.0 {
        return Err(Error::argument("The replacement would make front matter."));
    }
    String::from_utf8(file.into_bytes()).map_err(Error::internal)
}
