//! Taking back a change that failed or was cut short.
//!
//! Any staged file may have been deleted, so its presence is proof of a step's state and its absence is none. Each step
//! looks at the wiki before it acts, which also lets a rollback be cut short and run again.

use std::io;

use common::durable::{self, in_place};

use super::copies::Copies;
use super::rescue::Rescue;
use super::{Journal, checkpoint};
use crate::page::revision;
use crate::path;
use crate::write::Rename;
use crate::write::history::{Record, Staged, Version, Written};

/// Whether each step of a record may have been made.
pub(super) struct Progress {
    pub removals: Vec<bool>,
    pub renames: Vec<bool>,
    pub writes: Vec<bool>,
}

impl Progress {
    pub fn none(record: &Record) -> Progress {
        Progress {
            removals: vec![false; record.removals.len()],
            renames: vec![false; record.renames.len()],
            writes: vec![false; record.writes.len()],
        }
    }

    pub fn is_begun(&self) -> bool {
        self.removals.iter().chain(&self.renames).chain(&self.writes).any(|is_made| *is_made)
    }
}

pub(super) struct Rollback<'r> {
    pub journal: &'r Journal<'r>,
    pub record: &'r Record,
    /// Where the change was staged.
    pub folder: &'r str,
    pub copies: &'r Copies<'r>,
    /// After a crash, when a file that looks like the change's work may be a person's.
    pub rescue: Option<&'r Rescue<'r>>,
}

impl Rollback<'_> {
    /// How far a writer that died had come.
    pub fn found_progress(&self) -> Progress {
        let Record { removals, renames, writes, .. } = self.record;
        let renamed: Vec<_> = renames.iter().map(|rename| self.is_renamed(rename)).collect();
        let steps = || renames.iter().zip(&renamed);
        let is_removed = |(number, removal): (usize, &Version)| {
            self.is_removed(number, removal)
                || steps().any(|(rename, is_made)| *is_made && path::is_within(&removal.path, &rename.to))
        };
        let is_written = |(number, Written { old, new, .. }): (usize, &Written)| {
            let is_staged = [Staged::New, Staged::Rewrite].iter().any(|kind| self.has_staged(*kind, number));
            !self.awaits_rename(&new.path, &renamed)
                && !is_staged
                && !self.is_as_before(&new.path, old.as_ref())
        };
        Progress {
            removals: removals.iter().enumerate().map(is_removed).collect(),
            writes: writes.iter().enumerate().map(is_written).collect(),
            renames: renamed.clone(),
        }
    }

    /// Until a rename is made, the file at a write's path is another one.
    pub fn awaits_rename(&self, written: &str, renamed: &[bool]) -> bool {
        self.record.renames.iter().zip(renamed).any(|(Rename { from, to }, is_made)| {
            !is_made && (path::is_within(written, from) || path::is_within(written, to))
        })
    }

    /// Whether `found` is what an interrupted overwrite can leave.
    pub fn is_torn(&self, write: &Written, found: &[u8]) -> bool {
        let old = write.old.as_ref().and_then(|old| self.copies.get(old));
        old.zip(self.copies.get(&write.new)).is_some_and(|(old, new)| in_place::is_torn(found, old, new))
    }

    /// Gives the paths that are not as they were, because somebody has changed or deleted them since.
    pub fn run(&self, progress: &Progress) -> io::Result<Vec<String>> {
        let (journal, record) = (self.journal, self.record);
        let mut left = Vec::new();
        for (number, write) in record.writes.iter().enumerate().rev() {
            checkpoint();
            if progress.writes[number] && !self.take_back_write(number, write)? {
                left.push(write.new.path.clone());
            }
        }
        journal.remove_empty_folders(record.writes.iter().map(|write| &*write.new.path));
        for (number, rename) in record.renames.iter().enumerate().rev() {
            checkpoint();
            if progress.renames[number] && !self.take_back_rename(rename)? {
                left.push(rename.from.clone());
            }
        }
        for (number, removal) in record.removals.iter().enumerate() {
            checkpoint();
            if progress.removals[number] && !self.take_back_removal(number, removal)? {
                left.push(removal.path.clone());
            }
        }
        checkpoint();
        journal.sync_folders(record)?;
        journal.remove_empty_folders(record.paths());
        Ok(left)
    }

    pub fn staged(&self, kind: Staged, number: usize) -> String {
        kind.path(self.folder, number)
    }

    pub fn has_staged(&self, kind: Staged, number: usize) -> bool {
        self.journal.disk.exists(&self.staged(kind, number))
    }

    fn keep(&self, path: &str, found: Option<&[u8]>) -> io::Result<()> {
        self.rescue.zip(found).map_or(Ok(()), |(rescue, found)| rescue.keep(path, found))
    }

    pub fn is_as_before(&self, path: &str, old: Option<&Version>) -> bool {
        old.map_or_else(|| !self.journal.disk.exists(path), |old| self.journal.holds(path, old))
    }

    fn is_removed(&self, number: usize, removal: &Version) -> bool {
        self.has_staged(Staged::Removed, number) || !self.journal.holds(&removal.path, removal)
    }

    fn is_renamed(&self, Rename { from, to }: &Rename) -> bool {
        let disk = self.journal.disk;
        if !disk.exists(to) || disk.is_respelling(from, to) {
            return false;
        }
        if !disk.exists(from) || disk.is_respelling(to, from) {
            return true;
        }
        if self.is_folder_without_files(to) {
            return false;
        }
        // Both places are taken: the new one by what is yet to be removed, or the old one by a stub or a person's file.
        let is_stub = |Written { old, new, .. }: &Written| {
            old.is_none() && path::is_within(&new.path, from) && self.journal.holds(&new.path, new)
        };
        let mut in_the_way =
            self.record.removals.iter().enumerate().filter(|(_, removal)| path::is_within(&removal.path, to));
        in_the_way.all(|(number, removal)| self.is_removed(number, removal))
            || self.record.writes.iter().any(is_stub)
    }

    /// False if the file is no longer as it was written.
    fn take_back_write(&self, number: usize, write: &Written) -> io::Result<bool> {
        let (journal, path) = (self.journal, &write.new.path);
        let found = journal.read(path).ok();
        let found_revision = found.as_deref().map(revision);
        let is_new = found_revision.as_ref() == Some(&write.new.revision);
        let Some(old) = &write.old else {
            if is_new {
                self.keep(path, found.as_deref())?;
                journal.dir().remove_file(path)?;
            }
            return Ok(!journal.disk.exists(path));
        };
        if found_revision.as_ref() == Some(&old.revision) {
            return Ok(true);
        }
        let is_torn = found.as_deref().is_some_and(|found| self.is_torn(write, found));
        if is_new || is_torn {
            self.keep(path, found.as_deref())?;
        }
        let staged = self.staged(Staged::Old, number);
        if !write.in_place && journal.disk.exists(&staged) {
            if !is_new {
                // An editor that had the page open has written to the old file.
                if !journal.holds(&staged, old) {
                    self.put_back(&staged, &journal.vacant_near(path))?;
                }
                return Ok(false);
            }
            if self.put_back(&staged, path)? {
                return Ok(true);
            }
        }
        let Some(old_bytes) = self.copies.get(old) else { return Ok(false) };
        if let Some(found) = found.filter(|_| is_new || is_torn) {
            in_place::overwrite(&in_place::open(journal.dir(), path)?, &found, old_bytes)?;
            return Ok(true);
        }
        // The person may have edited a torn page, so its old content is kept beside it.
        if write.in_place && journal.disk.exists(path) {
            let attributes = journal.attributes_of(path)?;
            durable::create_like(journal.dir(), journal.vacant_near(path), old_bytes, &attributes)?;
        } else if write.in_place {
            self.put_back(&staged, path)?;
        }
        Ok(false)
    }

    /// False if somebody has taken the old place, or deleted what was moved.
    fn take_back_rename(&self, Rename { from, to }: &Rename) -> io::Result<bool> {
        let disk = self.journal.disk;
        if !disk.exists(to) {
            return Ok(false);
        }
        // A record of format 1 names no root, so it may have come with a clone, and must not make a script of a text.
        if self.rescue.is_some() && !disk.is_folder(to) && !is_same_kind(from, to) {
            return Ok(false);
        }
        if !disk.exists(from) || disk.is_respelling(to, from) {
            return self.put_back(to, from);
        }
        if disk.is_folder(to) && disk.is_folder(from) {
            return self.merge(to, from);
        }
        Ok(false)
    }

    /// False if the file could not get its own place back.
    fn take_back_removal(&self, number: usize, removal: &Version) -> io::Result<bool> {
        let (journal, path) = (self.journal, &removal.path);
        if !self.is_removed(number, removal) {
            return Ok(true);
        }
        let (staged, place) = (self.staged(Staged::Removed, number), journal.vacant_near(path));
        if journal.disk.exists(&staged) && self.put_back(&staged, &place)? {
            return Ok(place == *path);
        }
        let Some(bytes) = self.copies.get(removal) else { return Ok(false) };
        let was_cut_short = journal.read(path).is_ok_and(|found| bytes.starts_with(&found));
        let place = if was_cut_short { path } else { &place };
        journal.create_folder_of(place)?;
        self.copies.recreate(removal, journal.dir(), place)?;
        Ok(place == path)
    }

    /// False if `from` has been deleted just now.
    fn put_back(&self, from: &str, to: &str) -> io::Result<bool> {
        checkpoint();
        match self.journal.rename(from, to) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// For a folder whose old place an editor has made again, by saving a page that it had open. False if two
    /// versions of a file meet.
    fn merge(&self, from: &str, to: &str) -> io::Result<bool> {
        let (journal, mut is_clean) = (self.journal, true);
        for name in journal.disk.names(from)? {
            let (from, to) = (path::join(from, &name), path::join(to, &name));
            if journal.disk.is_folder(&from) && journal.disk.is_folder(&to) {
                is_clean &= self.merge(&from, &to)?;
            } else {
                is_clean &= !journal.disk.exists(&to);
                journal.rename(&from, &journal.vacant_near(&to))?;
            }
        }
        let _ = journal.dir().remove_dir(from);
        durable::sync_folder(journal.dir(), to).map(|()| is_clean)
    }
}

fn is_same_kind(first: &str, second: &str) -> bool {
    let extension = |file| path::extension(file).map(str::to_ascii_lowercase);
    (path::is_page(first) && path::is_page(second)) || extension(first) == extension(second)
}

impl Journal<'_> {
    /// `path`, or a name beside it if somebody has put a file there.
    pub(super) fn vacant_near(&self, path: &str) -> String {
        let extension_length = path::extension(path).map_or(0, |extension| extension.len() + 1);
        let (stem, extension) = path.split_at(path.len() - extension_length);
        let beside = (1..).map(|number| format!("{stem}.recovered-{number}{extension}"));
        let mut names = [path.to_owned()].into_iter().chain(beside);
        names.find(|name| !self.disk.exists(name)).unwrap_or_default()
    }
}
