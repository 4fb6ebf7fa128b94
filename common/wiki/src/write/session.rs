//! The wiki as a plan sees it.

use std::sync::Arc;

use common::editable::Editable;
use common::text::quoted;
use common::{Call, Code, Error, Result};
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::disk::Disk;
use super::history::{Kept, Record};
use super::{Original, properties};
use crate::index::{LOG_PAGE, RULES_PAGE, Snapshot};
use crate::locate::{REFERENCE, load_bytes};
use crate::source::unreadable;
use crate::store::while_waiting;
use crate::wiki::{Member, Wiki};
use crate::{dates, path, sections};

pub(crate) struct Session<'e> {
    pub wiki: &'e Wiki,
    pub disk: &'e Disk,
    pub call: &'e Call,
    pub now: Timestamp,
    pub is_managed: bool,
}

pub(crate) enum Located {
    Page {
        /// As the wiki lists it. If that is a symbolic link, the original's path is where it leads.
        path: String,
        original: Original,
        /// It was asked for in another letter case.
        is_other_case: bool,
    },
    /// Nothing is there.
    Vacant(String),
}

impl<'e> Session<'e> {
    pub(super) fn new(wiki: &'e Wiki, disk: &'e Disk, call: &'e Call) -> Result<Session<'e>> {
        let main = &wiki.members[0];
        let has = |page| {
            let found =
                main.store().list(page).map_err(|cause| unreadable(&cause, main.source.is_remote()))?;
            Ok::<_, Error>(found.entries.iter().any(|entry| entry.path == page))
        };
        Ok(Session {
            wiki,
            disk,
            call,
            now: Timestamp::now(),
            is_managed: has(RULES_PAGE)? && has(LOG_PAGE)?,
        })
    }

    /// The newest `count` changes, newest first.
    pub fn history(&self, count: usize) -> Result<Vec<(Kept, Record)>> {
        let kept = self.disk.kept()?.into_par_iter().take(count);
        let read =
            kept.filter_map(|kept| Some(kept.record(self.disk).transpose()?.map(|record| (kept, record))));
        while_waiting(self.member().store(), || read.collect())
    }

    pub fn member(&self) -> &'e Member {
        &self.wiki.members[0]
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.member().source.settled(self.call)
    }

    /// The page at exactly `path`, read just now.
    pub fn read(&self, path: &str) -> Result<Option<Original>> {
        Ok(load_bytes(self.member(), path)?
            .map(|(entry, bytes)| Original { path: entry.location().to_owned(), bytes }))
    }

    /// `typed` as a path in the main wiki.
    pub fn path(&self, typed: &str) -> Result<String> {
        let place = self.wiki.place(Some(typed), &[])?;
        if place.members[0].id != 0 {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("{} is in a mount, and mounts are read-only.", quoted(typed)),
            ));
        }
        Ok(place.path)
    }

    /// `typed` as the path of a page, with `.md` if it has no extension.
    pub fn page_path(&self, typed: &str) -> Result<String> {
        let path = self.path(typed)?;
        let completed = format!("{path}.md");
        let is_bare = !path.is_empty() && path::extension(&path).is_none() && !typed.ends_with('/');
        match path::is_page(&path) {
            true => Ok(path),
            false if self.disk.exists(&completed) || (is_bare && !self.disk.is_folder(&path)) => {
                Ok(completed)
            }
            false => Err(Error::argument(format!(
                "{} is not the path of a page, which ends in `.md`.",
                quoted(typed)
            ))),
        }
    }

    /// Less loose than `read`, since a guess would change the wrong page.
    pub fn locate(&self, typed: &str) -> Result<Located> {
        let wanted = self.page_path(typed)?;
        if let Some(original) = self.read(&wanted)? {
            return Ok(Located::Page { path: wanted, original, is_other_case: false });
        }
        let path = self.disk.spelled(&wanted);
        if let Some(original) = self.read(&path)? {
            return Ok(Located::Page { is_other_case: !path.nfc().eq(wanted.nfc()), path, original });
        }
        self.disk.check_servable(&path, false)?;
        if self.disk.exists(&path) {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("{} is there, but is not a page of this wiki.", quoted(&path)),
            ));
        }
        Ok(Located::Vacant(path))
    }

    pub fn existing(&self, typed: &str) -> Result<(String, Original)> {
        match self.locate(typed)? {
            Located::Page { path, original, .. } => Ok((path, original)),
            Located::Vacant(_) => Err(self.missing("page", typed)),
        }
    }

    pub fn missing(&self, what: &str, typed: &str) -> Error {
        match self.wiki.place(Some(typed), &[]) {
            Ok(place) => self.wiki.missing(what, &place, &[], self.call),
            Err(error) => error,
        }
    }

    /// For a path that is about to be created. A model that sends a path of its own machine does not mean this one.
    pub fn check_relative(typed: &str) -> Result<()> {
        let typed = typed.strip_prefix(REFERENCE).unwrap_or(typed);
        if typed.starts_with(['/', '\\', '~'])
            || typed.get(1..3).is_some_and(|drive| matches!(drive, ":\\" | ":/"))
        {
            let message = format!(
                "{} looks like an absolute path. Give it from the wiki's root, such as `guides/setup.md`.",
                quoted(typed)
            );
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        Ok(())
    }

    pub fn check_unprotected(path: &str) -> Result<()> {
        if sections::is_protected(path) {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("`{path}` is protected. Only a person changes it, in an editor."),
            ));
        }
        Ok(())
    }

    pub fn check_revision(path: &str, original: &Original, expected: Option<&str>) -> Result<()> {
        let revision = crate::page::revision(&original.bytes);
        if expected.is_some_and(|expected| expected != revision) {
            let message = format!(
                "{} has changed since that revision, so nothing was done. Read it again.",
                quoted(path)
            );
            return Err(Error::new(Code::CONFLICT, message).with("revision", revision));
        }
        Ok(())
    }

    /// Sets `updated`, and `timestamp` if the page has it.
    pub fn stamp(&self, file: &mut Editable) -> Result<()> {
        let (fields, _) = properties::read(file.text())?;
        // A date that is a number stays one, in its unit.
        let now = |key| match fields.get(key).and_then(Value::as_i64) {
            Some(100_000_000_000..) => Value::from(self.now.as_millisecond()),
            Some(100_000_000..) => self.now.as_second().into(),
            _ => dates::stamp(self.now).into(),
        };
        let keys = ["updated"].into_iter().chain(fields.get("timestamp").map(|_| "timestamp"));
        let dates: Vec<_> = keys.map(|key| (key, now(key))).collect();
        properties::set(file, dates.iter().map(|(key, date)| (*key, date)))
    }
}
