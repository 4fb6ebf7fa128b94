//! Finding the change that a crash cut short: in the wiki, or in the backup if the wiki has been tidied since.

use std::io;
use std::time::Duration;

use common::confined::RelativePath;
use common::{Code, Error, Result, durable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::copies::Copies;
use super::rescue::Rescue;
use super::rollback::Rollback;
use super::{Journal, PENDING, PENDING_OF_FORMAT_1, birth, mark};
use crate::links::pointers::is_repairable;
use crate::path;
use crate::write::history::{Record, Staged, Version, Written};
use crate::write::log;

/// After this long, people have gone on with the wiki as it is.
const MAX_BACKUP_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const LATER_CHANGE: &str = "a later change has been made";

/// A change in its backup.
#[derive(Serialize, Deserialize)]
pub(super) struct Saved<C> {
    /// The id that the change was to get.
    pub id: u64,
    /// As in `change.json`.
    pub record: Vec<u8>,
    pub copies: C,
}

impl Journal<'_> {
    /// Rolls back a change that was cut short, and gives its paths.
    pub(in crate::write) fn recover(&self) -> Result<Vec<String>> {
        let failed = |place: &str, error: io::Error| {
            let message = format!(
                "An interrupted change in {place} cannot be rolled back: {error}. Mend that, and try again."
            );
            Error::new(Code::UNAVAILABLE, message)
        };
        let in_backup = |error| failed("the home's `write-journal`", error);
        let mut saved: Option<Saved<Copies<'_>>> = self.backup.load().map_err(in_backup)?;
        let rescue = Rescue::new(self);
        let mut recover_all = || -> Result<Vec<String>> {
            let mut paths = Vec::new();
            for folder in [PENDING_OF_FORMAT_1, PENDING] {
                if self.disk.exists(folder) {
                    let recovered = self.recover_staged(folder, &mut saved, &rescue);
                    paths.extend(recovered.map_err(|error| failed(&format!("`{folder}`"), error))?);
                }
            }
            if let Some(saved) = &saved {
                paths.extend(self.recover_saved(saved, &rescue).map_err(in_backup)?);
            }
            self.backup.remove();
            Ok(paths)
        };
        let outcome = recover_all();
        rescue.announce();
        outcome
    }

    /// Takes `saved` if it is the same change.
    fn recover_staged(
        &self,
        folder: &str,
        saved: &mut Option<Saved<Copies<'_>>>,
        rescue: &Rescue<'_>,
    ) -> io::Result<Vec<String>> {
        let Some(mut record) = Record::read(self.disk, folder)? else {
            // Somebody may have deleted the record of a change that had begun.
            let names = if self.disk.is_folder(folder) {
                self.disk.names(folder).unwrap_or_default()
            } else {
                Vec::new()
            };
            for name in names.iter().filter(|name| name.starts_with(Staged::Removed.prefix())) {
                rescue.take(&path::join(folder, name), name)?;
            }
            return self.discard(folder).map(|()| Vec::new());
        };
        let as_saved = serde_json::to_vec(&record)?;
        let mut copies =
            saved.take_if(|saved| saved.record == as_saved).map(|saved| saved.copies).unwrap_or_default();
        self.check_paths(&record)?;
        if folder == PENDING && record.root != mark(self.root) {
            rescue.take(folder, "staged")?;
            return Ok(decline(
                &record,
                "it was staged in another folder, of which this is a clone or a copy",
            ));
        }
        // Read at once, since the staged files may be deleted during the rollback.
        let mut add = |kind: Staged, number: usize| {
            if let Ok(bytes) = self.read(&kind.path(folder, number)) {
                copies.add(bytes);
            }
        };
        for (number, write) in record.writes.iter_mut().enumerate() {
            add(Staged::Old, number);
            add(Staged::Rewriting, number);
            // Format 1 tells a write in place only by this file.
            write.in_place |= self.disk.exists(&Staged::Rewriting.path(folder, number));
        }
        for number in 0..record.removals.len() {
            add(Staged::Removed, number);
        }
        for (number, removal) in record.removals.iter().enumerate() {
            copies.add_ownership(removal, self.dir(), &Staged::Removed.path(folder, number));
        }
        let rollback =
            Rollback { journal: self, record: &record, folder, copies: &copies, rescue: Some(rescue) };
        let progress = rollback.found_progress();
        let paths = if rollback.is_completed_by_others(&progress) {
            decline(&record, "somebody has completed it")
        } else if folder == PENDING && self.has_older_version_written_since(&record) {
            decline(&record, LATER_CHANGE)
        } else {
            announce(&record, &rollback.run(&progress)?)
        };
        self.keep_staged(&record, folder, rescue)?;
        self.discard(folder)?;
        Ok(paths)
    }

    /// Keeps the old versions that have not gone back into the wiki.
    fn keep_staged(&self, record: &Record, folder: &str, rescue: &Rescue<'_>) -> io::Result<()> {
        for (number, Written { old, new, .. }) in record.writes.iter().enumerate() {
            let staged = Staged::Old.path(folder, number);
            let Some(old) = old.as_ref().filter(|_| self.disk.exists(&staged)) else { continue };
            let is_at = |page: &str| {
                durable::is_same_file(self.dir(), &staged, page)
                    || (self.holds(page, old) && self.holds(&staged, old))
            };
            if !is_at(&old.path) && !is_at(&new.path) {
                rescue.take(&staged, &new.path)?;
            }
        }
        for (number, removal) in record.removals.iter().enumerate() {
            let staged = Staged::Removed.path(folder, number);
            if self.disk.exists(&staged) {
                rescue.take(&staged, &removal.path)?;
            }
        }
        Ok(())
    }

    fn recover_saved(&self, saved: &Saved<Copies<'_>>, rescue: &Rescue<'_>) -> io::Result<Vec<String>> {
        let record: Record = serde_json::from_slice(&saved.record)?;
        let copies = &saved.copies;
        let rollback =
            Rollback { journal: self, record: &record, folder: PENDING, copies, rescue: Some(rescue) };
        let progress = rollback.found_progress();
        let newest_kept = self.disk.kept().map_err(io::Error::other)?.first().map_or(0, |newest| newest.id);
        let is_latest = saved.id > newest_kept.max(self.ids.last());
        // The change may have been committed, just before the history was deleted.
        if rollback.is_complete(&progress) {
            if is_latest {
                self.ids.note(saved.id);
            }
            return Ok(record.paths().map(str::to_owned).collect());
        }
        if !progress.is_begun() {
            self.remove_empty_folders(record.paths());
            return Ok(Vec::new());
        }
        let obstacle = if !is_latest || self.has_older_version_written_since(&record) {
            LATER_CHANGE
        } else if birth(self.root).is_none() {
            "this disk cannot tell the wiki from a restored copy of it"
        } else if self.backup.age().is_none_or(|age| age > MAX_BACKUP_AGE) {
            "its backup is more than a day old"
        } else if rollback.only_adds_pages() {
            "it only added pages"
        } else if self.check_paths(&record).is_err() || !rollback.is_untouched_since(&progress) {
            "its files have been changed since"
        } else {
            return Ok(announce(&record, &rollback.run(&progress)?));
        };
        // The backup may have the only whole version of a page that was being overwritten.
        for Written { old, new, .. } in record.writes.iter().filter(|write| write.in_place) {
            if let Some(old) = old
                && let Some(bytes) = copies.get(old)
                && self.disk.exists(&new.path)
                && !self.holds(&new.path, old)
                && !self.holds(&new.path, new)
            {
                rescue.keep(&new.path, bytes)?;
            }
        }
        // After a later change, a removed page may have been erased for good.
        for removal in
            record.removals.iter().filter(|removal| is_latest && !self.holds(&removal.path, removal))
        {
            if let Some(bytes) = copies.get(removal) {
                rescue.keep(&removal.path, bytes)?;
            }
        }
        Ok(decline(&record, obstacle))
    }

    /// A writer of format 1 sees neither the staged change nor its backup, and numbers its changes from 1 again.
    fn has_older_version_written_since(&self, record: &Record) -> bool {
        let time = |record: &Record| record.time.parse::<Timestamp>().ok();
        let kept = self.disk.kept().unwrap_or_default();
        let newest = kept.first().and_then(|newest| newest.record(self.disk).ok().flatten());
        newest.is_some_and(|newest| newest.format < record.format && time(&newest) > time(record))
    }

    /// A staged change may have come with a cloned repository, so its record must not reach `.git` or the like.
    fn check_paths(&self, record: &Record) -> io::Result<()> {
        let is_plain = |path: &str| {
            RelativePath::parse(path).is_ok_and(|parsed| parsed.as_str() == path && !path.is_empty())
                && (!path::has_dot_name(path) || log::owns(path) || is_repairable(path))
                && self.disk.is_direct(path)
        };
        let may_be_written = |version: &Version| path::is_page(&version.path) || is_repairable(&version.path);
        let mut written = record.writes.iter().map(|write| &write.new).chain(&record.removals);
        match written.all(may_be_written) && record.paths().all(is_plain) {
            true => Ok(()),
            false => Err(io::Error::other("it names files that are not part of the wiki")),
        }
    }
}

/// Logs why a change is left as it is, and gives its paths.
fn decline(record: &Record, reason: &str) -> Vec<String> {
    tracing::warn!(
        "an interrupted change is not rolled back, since {reason}; run lint to check the links: {}",
        record.title
    );
    record.paths().map(str::to_owned).collect()
}

/// Logs a rollback, and gives the paths of its change.
fn announce(record: &Record, left: &[String]) -> Vec<String> {
    for path in left {
        tracing::warn!(
            "{path} was changed after the crash, and is left as it is; run lint to check its links"
        );
    }
    tracing::warn!("rolled back an interrupted change: {}", record.title);
    record.paths().map(str::to_owned).collect()
}
