//! Finding the change that a crash cut short: in the wiki, or in the backup if the wiki has been tidied since.

use std::io;

use common::confined::RelativePath;
use common::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::copies::Copies;
use super::rollback::Rollback;
use super::{Journal, PENDING, PENDING_OF_FORMAT_1};
use crate::links::pointers::is_repairable;
use crate::path;
use crate::write::history::{Record, Version};
use crate::write::log;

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
        let mut paths = Vec::new();
        for folder in [PENDING_OF_FORMAT_1, PENDING] {
            if self.disk.exists(folder) {
                let recovered = self.recover_staged(folder, &mut saved);
                paths.extend(recovered.map_err(|error| failed(&format!("`{folder}`"), error))?);
            }
        }
        if let Some(saved) = saved {
            let newest_kept = self.disk.kept()?.first().map_or(0, |newest| newest.id);
            // After a later change, a page that looks like the interrupted one's work may be that change's.
            if saved.id > newest_kept.max(self.ids.last()) {
                paths.extend(self.recover_saved(&saved).map_err(in_backup)?);
            }
        }
        self.backup.remove();
        Ok(paths)
    }

    /// Takes `saved` if it is the same change.
    fn recover_staged(&self, folder: &str, saved: &mut Option<Saved<Copies<'_>>>) -> io::Result<Vec<String>> {
        let Some(mut record) = Record::read(self.disk, folder)? else {
            return self.discard(folder).map(|()| Vec::new());
        };
        let as_saved = serde_json::to_vec(&record)?;
        let mut copies =
            saved.take_if(|saved| saved.record == as_saved).map(|saved| saved.copies).unwrap_or_default();
        self.check_paths(&record)?;
        // Read at once, since the staged files may be deleted during the rollback.
        let mut add = |name: &str, number: usize| {
            if let Ok(bytes) = self.read(&format!("{folder}/{name}-{number}")) {
                copies.add(bytes);
            }
        };
        for (number, write) in record.writes.iter_mut().enumerate() {
            add("old", number);
            add("rewriting", number);
            // Format 1 tells a write in place only by this file.
            write.in_place |= self.disk.exists(&format!("{folder}/rewriting-{number}"));
        }
        for number in 0..record.removals.len() {
            add("removed", number);
        }
        for (number, removal) in record.removals.iter().enumerate() {
            copies.add_ownership(removal, self.dir(), &format!("{folder}/removed-{number}"));
        }
        let rollback = Rollback { journal: self, record: &record, folder, copies: &copies };
        let left = rollback.run(&rollback.found_progress())?;
        self.discard(folder)?;
        Ok(announce(&record, &left))
    }

    fn recover_saved(&self, saved: &Saved<Copies<'_>>) -> io::Result<Vec<String>> {
        let record: Record = serde_json::from_slice(&saved.record)?;
        self.check_paths(&record)?;
        let rollback = Rollback { journal: self, record: &record, folder: PENDING, copies: &saved.copies };
        let progress = rollback.found_progress();
        // The change may have been committed, just before the history was deleted.
        if rollback.is_complete(&progress) {
            self.ids.note(saved.id);
            return Ok(record.paths().map(str::to_owned).collect());
        }
        Ok(announce(&record, &rollback.run(&progress)?))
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
