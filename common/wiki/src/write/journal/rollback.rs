//! Taking back a change that failed or was cut short.
//!
//! Any staged file may have been deleted, so its presence is proof of a step's state and its absence is none. Each step
//! looks at the wiki before it acts, which also lets a rollback be cut short and run again.

use std::io;

use common::durable::{self, in_place};

use super::copies::Copies;
use super::{Journal, checkpoint};
use crate::page::revision;
use crate::path;
use crate::write::Rename;
use crate::write::history::{Record, Version, Written};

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
}

pub(super) struct Rollback<'r> {
    pub journal: &'r Journal<'r>,
    pub record: &'r Record,
    /// Where the change was staged.
    pub folder: &'r str,
    pub copies: &'r Copies<'r>,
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
            // Until a rename is made, the file at a write's path is another one.
            let awaits_rename = steps().any(|(Rename { from, to }, is_made)| {
                !is_made && (path::is_within(&new.path, from) || path::is_within(&new.path, to))
            });
            let is_staged = ["new", "rewrite"].iter().any(|name| self.has_staged(name, number));
            !awaits_rename && !is_staged && !self.is_as_before(&new.path, old.as_ref())
        };
        Progress {
            removals: removals.iter().enumerate().map(is_removed).collect(),
            writes: writes.iter().enumerate().map(is_written).collect(),
            renames: renamed.clone(),
        }
    }

    /// Whether the wiki is just as the whole change leaves it.
    pub fn is_complete(&self, progress: &Progress) -> bool {
        progress.removals.iter().chain(&progress.renames).all(|is_made| *is_made)
            && self.record.writes.iter().all(|write| self.journal.holds(&write.new.path, &write.new))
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

    fn staged(&self, name: &str, number: usize) -> String {
        format!("{}/{name}-{number}", self.folder)
    }

    fn has_staged(&self, name: &str, number: usize) -> bool {
        self.journal.disk.exists(&self.staged(name, number))
    }

    fn is_as_before(&self, path: &str, old: Option<&Version>) -> bool {
        old.map_or_else(|| !self.journal.disk.exists(path), |old| self.journal.holds(path, old))
    }

    fn is_removed(&self, number: usize, removal: &Version) -> bool {
        self.has_staged("removed", number) || !self.journal.holds(&removal.path, removal)
    }

    fn is_renamed(&self, Rename { from, to }: &Rename) -> bool {
        let disk = self.journal.disk;
        if !disk.exists(to) || disk.is_respelling(from, to) {
            return false;
        }
        if !disk.exists(from) || disk.is_respelling(to, from) {
            return true;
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
                journal.dir().remove_file(path)?;
            }
            return Ok(!journal.disk.exists(path));
        };
        if found_revision.as_ref() == Some(&old.revision) {
            return Ok(true);
        }
        let staged = self.staged("old", number);
        if !write.in_place && journal.disk.exists(&staged) {
            if !is_new {
                // An editor that had the page open has written to the old file.
                if !journal.holds(&staged, old) {
                    self.put_back(&staged, &self.vacant_near(path))?;
                }
                return Ok(false);
            }
            if self.put_back(&staged, path)? {
                return Ok(true);
            }
        }
        let Some(old_bytes) = self.copies.get(old) else { return Ok(false) };
        let is_torn = |found: &[u8]| {
            self.copies.get(&write.new).is_some_and(|new| in_place::is_torn(found, old_bytes, new))
        };
        if let Some(found) = found.filter(|found| is_new || is_torn(found)) {
            in_place::overwrite(&in_place::open(journal.dir(), path)?, &found, old_bytes)?;
            return Ok(true);
        }
        // The person may have edited a torn page, so its old content is kept beside it.
        if write.in_place && journal.disk.exists(path) {
            let attributes = journal.attributes_of(path)?;
            durable::create_like(journal.dir(), self.vacant_near(path), old_bytes, &attributes)?;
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
        let (staged, place) = (self.staged("removed", number), self.vacant_near(path));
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
                journal.rename(&from, &self.vacant_near(&to))?;
            }
        }
        let _ = journal.dir().remove_dir(from);
        durable::sync_folder(journal.dir(), to).map(|()| is_clean)
    }

    /// `path`, or a name beside it if somebody has put a file there.
    fn vacant_near(&self, path: &str) -> String {
        let extension_length = path::extension(path).map_or(0, |extension| extension.len() + 1);
        let (stem, extension) = path.split_at(path.len() - extension_length);
        let beside = (1..).map(|number| format!("{stem}.recovered-{number}{extension}"));
        let mut names = [path.to_owned()].into_iter().chain(beside);
        names.find(|name| !self.journal.disk.exists(name)).unwrap_or_default()
    }
}
