//! Whether the wiki is still as a crash left it. People may have finished the change since, or gone on without it.

use super::rollback::{Progress, Rollback};
use crate::path;
use crate::write::Rename;
use crate::write::history::{Staged, Version, Written};

impl Rollback<'_> {
    /// Whether nothing of the change is left to do, but perhaps for its line in the log.
    pub fn is_complete(&self, progress: &Progress) -> bool {
        let is_to_do = |(_, write): (usize, &Written)| self.is_as_before(&write.new.path, write.old.as_ref());
        progress.removals.iter().chain(&progress.renames).all(|is_made| *is_made)
            && !self.record.page_writes().any(is_to_do)
            && !self.has_torn_page()
    }

    /// Whether it is complete, and a page has new content that the writer never put there.
    pub fn is_completed_by_others(&self, progress: &Progress) -> bool {
        let is_by_others = |(number, Written { new, .. }): (usize, &Written)| {
            [Staged::New, Staged::Rewrite].iter().any(|kind| self.has_staged(*kind, number))
                && self.journal.holds(&new.path, new)
        };
        self.record.page_writes().any(is_by_others) && self.is_complete(progress)
    }

    /// Whether the change has done nothing but add pages, which harm nothing, and which a person may have added too.
    pub fn only_adds_pages(&self) -> bool {
        self.record.removals.is_empty()
            && self.record.renames.is_empty()
            && self.record.page_writes().all(|(_, write)| write.old.is_none())
            && !self.has_torn_page()
    }

    /// Whether every path is just as before its step, as after it, or torn by it.
    pub fn is_untouched_since(&self, progress: &Progress) -> bool {
        let (journal, record) = (self.journal, self.record);
        let is_removal_known = |removal: &Version| {
            let is_restored_in_part =
                |found: Vec<u8>| self.copies.get(removal).is_some_and(|whole| whole.starts_with(&found));
            !journal.disk.exists(&removal.path)
                || record.renames.iter().any(|rename| path::is_within(&removal.path, &rename.to))
                || record.writes.iter().any(|write| write.new.path == removal.path)
                || journal.read(&removal.path).is_ok_and(is_restored_in_part)
        };
        let is_rename_known = |Rename { from, to }: &Rename| {
            let may_both_exist = || {
                path::comparable(from) == path::comparable(to)
                    || self.is_folder_without_files(from)
                    || record.removals.iter().any(|removal| path::is_within(&removal.path, to))
                    || record.writes.iter().any(|Written { old, new, .. }| {
                        old.is_none() && path::is_within(&new.path, from) && journal.holds(&new.path, new)
                    })
            };
            match (journal.disk.exists(from), journal.disk.exists(to)) {
                (true, true) => may_both_exist(),
                (at_old_place, at_new_place) => at_old_place || at_new_place,
            }
        };
        let is_write_known = |write: &Written| {
            let Written { old, new, .. } = write;
            if self.awaits_rename(&new.path, &progress.renames) {
                return old.as_ref().is_none_or(|old| journal.holds(&old.path, old));
            }
            self.is_as_before(&new.path, old.as_ref())
                || journal.holds(&new.path, new)
                || self.is_left_torn(write)
        };
        record.removals.iter().all(is_removal_known)
            && record.renames.iter().all(is_rename_known)
            && record.writes.iter().all(is_write_known)
    }

    /// A crash may come after the removal of files, and before that of their folders.
    pub fn is_folder_without_files(&self, folder: &str) -> bool {
        let disk = self.journal.disk;
        let is_bare = |name: &String| self.is_folder_without_files(&path::join(folder, name));
        disk.is_folder(folder) && disk.names(folder).is_ok_and(|names| names.iter().all(is_bare))
    }

    fn has_torn_page(&self) -> bool {
        self.record.writes.iter().any(|write| self.is_left_torn(write))
    }

    fn is_left_torn(&self, write: &Written) -> bool {
        self.journal.read(&write.new.path).is_ok_and(|found| self.is_torn(write, &found))
    }
}
