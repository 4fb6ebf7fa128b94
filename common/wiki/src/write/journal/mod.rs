//! Making all of a change, or none of it.
//!
//! New content, links to the old files and a record go to [`PENDING`] and are synced. Only renames touch the wiki
//! after that, so each page is always whole, and a living writer rolls back without free space. Renaming that folder to its
//! place in the history is the commit. The exception is a page that would lose something by a rename: see [`staging`].
//!
//! People may delete the history at any moment, so a change only needs it at its very end, and does without it then.
//! `git clean` also deletes what is staged. The writer then rolls back from its memory, and after a crash the next one
//! does so from the [`Backup`].

mod copies;
#[cfg(test)]
#[cfg(unix)]
mod faults;
mod locks;
mod recovery;
mod rescue;
mod resemblance;
mod rollback;
mod staging;

use std::collections::BTreeSet;
use std::io::{self, Write as _};
use std::path::Path;
use std::time::UNIX_EPOCH;

use cap_std::fs::Dir;
use common::confined::Root;
use common::text::quoted;
use common::{Call, Code, Error, Result, durable, home};
use copies::Copies;
#[cfg(all(test, unix))]
use faults::checkpoint;
use jiff::Timestamp;
use locks::Locks;
use rayon::prelude::*;
use recovery::Saved;
pub(crate) use rescue::RECOVERED;
use rollback::{Progress, Rollback};

use super::backup::Backup;
use super::disk::Disk;
use super::history::{self, Bounds, FORMAT, Kept, RECORD, Record, STORE, Staged, Version};
use super::ids::Ids;
use super::{Change, Erasure, Failure, NOT_MADE, Rename, log};
use crate::page::revision;
use crate::{dates, path};

/// There only while a change is being made, or after one was cut short.
const PENDING: &str = ".mini-a-wiki-pending";
const PENDING_OF_FORMAT_1: &str = ".mini-a-wiki-history/pending";
const IGNORE_ALL: &str = "*\n";
/// At a history that is deleted again each time.
const KEEP_ATTEMPTS: usize = 3;

/// A folder, locked for writing.
pub(crate) struct Journal<'d> {
    disk: &'d Disk,
    root: &'d Root,
    backup: Backup,
    ids: Ids,
    _locks: Locks,
}

type Step<T = ()> = std::result::Result<T, Failure>;

/// A moment between two steps, at which tests delete files or cut the change short.
#[cfg(not(all(test, unix)))]
fn checkpoint() {}

fn failure(path: &str) -> impl Fn(io::Error) -> Failure {
    move |error| match error.kind() {
        // Somebody has deleted a page or a staged file.
        io::ErrorKind::NotFound => Failure::Overtaken,
        _ => Failure::Error(unwritable(path, &error)),
    }
}

pub(super) fn unwritable(path: &str, error: &io::Error) -> Error {
    let advice = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some space",
        io::ErrorKind::CrossesDevices => "A wiki must lie on one file system",
        _ => "Check its folder and its permissions",
    };
    Error::new(Code::UNAVAILABLE, format!("{} cannot be written: {error}. {advice}.", quoted(path)))
}

/// For work on files that anyone may delete meanwhile.
fn unless_deleted(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn staged(kind: Staged, number: usize) -> String {
    kind.path(PENDING, number)
}

/// When the root was made, in nanoseconds, if the disk knows that.
fn birth(root: &Root) -> Option<u128> {
    let created = root.path().metadata().ok()?.created().ok()?;
    Some(created.duration_since(UNIX_EPOCH).ok()?.as_nanos()).filter(|time| *time > 0)
}

/// Tells the root from a clone or a restored copy of it, wherever it is mounted. An inode's number is the weaker mark,
/// since a new folder often gets that of a deleted one.
fn mark(root: &Root) -> String {
    #[cfg(unix)]
    let inode = root.dir().dir_metadata().map_or(0, |metadata| cap_std::fs::MetadataExt::ino(&metadata));
    #[cfg(not(unix))]
    let inode = 0;
    birth(root).map_or_else(|| format!("inode {inode}"), |time| format!("born {time}"))
}

/// Tells the root from another that has had its path, as in two containers with one home.
fn identity(root: &Root) -> String {
    format!("{} {}", mark(root), root.path().display())
}

fn ids_of(root: &Root, home: &Path) -> Ids {
    Ids::of(locks::open_root(root), home, &identity(root))
}

fn has_unfinished_change(root: &Root, home: &Path) -> bool {
    Journal::has_staged_change(root.path()) || Backup::of(home, &identity(root)).exists()
}

impl<'d> Journal<'d> {
    /// Waits for the lock. `None` if nothing was ever written, and `may_create` is false.
    pub(super) fn open(disk: &'d Disk, may_create: bool, call: &Call) -> Result<Option<Journal<'d>>> {
        Journal::open_with_home(disk, may_create, &home::folder(), call)
    }

    fn open_with_home(
        disk: &'d Disk,
        may_create: bool,
        home: &Path,
        call: &Call,
    ) -> Result<Option<Journal<'d>>> {
        let Disk::Folder(root) = disk else { return Ok(None) };
        if !may_create && !disk.exists(STORE) && !has_unfinished_change(root, home) {
            return Ok(None);
        }
        let journal = Journal::locked(disk, root, home, Locks::take(root, call)?);
        history::check_format(disk)?;
        unless_deleted(journal.prepare_history()).map_err(|error| unwritable(STORE, &error))?;
        Ok(Some(journal))
    }

    fn locked(disk: &'d Disk, root: &'d Root, home: &Path, locks: Locks) -> Journal<'d> {
        Journal {
            disk,
            root,
            backup: Backup::of(home, &identity(root)),
            ids: ids_of(root, home),
            _locks: locks,
        }
    }

    /// For a start, which cannot wait. Whoever holds the lock has already recovered.
    pub fn recover_at(root: &Path) -> Result<()> {
        let (disk, home) = (Disk::open(root)?, home::folder());
        history::check_format(&disk)?;
        let Disk::Folder(root) = &disk else { return Ok(()) };
        // A history of format 1 has no id noted outside it, and neither has a copied one.
        let ids = ids_of(root, &home);
        if let Some(newest) = disk.kept().unwrap_or_default().first().filter(|_| ids.last() == 0) {
            ids.note(newest.id);
        }
        if has_unfinished_change(root, &home)
            && let Some(locks) = Locks::take_if_free(root)?
        {
            let journal = Journal::locked(&disk, root, &home, locks);
            journal.recover()?;
            // Taking the lock may have created the history, which git must not list. The next change reports a failure.
            let _ = journal.prepare_history();
        }
        Ok(())
    }

    /// Whether a change to the folder is being made, or was cut short.
    pub fn has_staged_change(root: &Path) -> bool {
        [PENDING, PENDING_OF_FORMAT_1].iter().any(|folder| root.join(folder).exists())
    }

    pub(super) fn commit(&self, change: &Change, now: Timestamp, bounds: Bounds) -> Step<u64> {
        let mut all = self.disk.kept().map_err(Failure::Error)?;
        let mut record = Record { root: mark(self.root), ..Record::of(change, dates::stamp(now)) };
        let kept_writes =
            record.page_writes().filter_map(|(number, _)| change.writes[number].original.as_ref());
        let bytes = kept_writes.chain(&change.removals).map(|original| original.bytes.len() as u64).sum();
        let kept = Kept::new(self.ids.next(all.first().map_or(0, |newest| newest.id)), bytes);
        let copies = Copies::of(change, &record, self.dir());
        let mut progress = Progress::none(&record);

        let _exit = common::exit::postpone();
        let made = self
            .stage(change, &mut record)
            .and_then(|()| self.save_record(&record, kept.id, &copies).map_err(failure(PENDING)))
            .and_then(|()| self.apply(&record, &mut progress))
            .and_then(|()| self.keep(&kept).map_err(failure(STORE)));
        if let Err(cause) = made {
            let rollback =
                Rollback { journal: self, record: &record, folder: PENDING, copies: &copies, rescue: None };
            return Err(self.give_up(cause, &rollback, &progress));
        }
        checkpoint();
        self.backup.remove();
        self.tidy(change, &kept);
        self.remove_empty_folders(record.paths());
        all.insert(0, kept);
        for kept in &all[history::within(&all, bounds)..] {
            // Without its record, what a crash leaves of the rest is never read.
            let _ = self.dir().remove_file(format!("{}/{RECORD}", kept.folder()));
            if let Err(error) = unless_deleted(self.dir().remove_dir_all(kept.folder())) {
                tracing::warn!("cannot remove {}: {error}", kept.folder());
            }
        }
        Ok(all[0].id)
    }

    /// Rolls back. Only if that leaves no trace is the change planned again, or said not to be made.
    fn give_up(&self, cause: Failure, rollback: &Rollback<'_>, progress: &Progress) -> Failure {
        let left = match rollback.run(progress).and_then(|left| self.discard(PENDING).map(|()| left)) {
            Ok(left) => left,
            Err(error) => {
                let message = format!(
                    "The change failed, and is not fully rolled back: {error}. The next change or start tries again."
                );
                return Failure::Error(Error::new(Code::UNAVAILABLE, message));
            }
        };
        self.backup.remove();
        match (left.first(), cause) {
            (None, Failure::Overtaken) => Failure::Overtaken,
            (None, Failure::Error(error)) => {
                Failure::Error(Error::new(error.code, format!("{error} {NOT_MADE}")))
            }
            (Some(path), _) => {
                let others =
                    if left.len() > 1 { format!(" and {} more", left.len() - 1) } else { String::new() };
                let message = format!(
                    "Another program wrote or deleted {}{others} during the change, which is rolled back everywhere else. Read it and run `lint` before you try again.",
                    quoted(path)
                );
                Failure::Error(Error::new(Code::CONFLICT, message))
            }
        }
    }

    /// Writes one whole file, outside the history.
    pub(super) fn put_file(&self, path: &str, bytes: &[u8], may_replace: bool) -> io::Result<()> {
        if !may_replace && self.disk.exists(path) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        create_private_folder(self.dir(), PENDING)?;
        let draft = format!("{PENDING}/draft-{}", revision(path.as_bytes()));
        self.create_folder_of(path)?;
        let target = durable::Target {
            dir: self.dir(),
            path: path.as_ref(),
            real: &self.root.path().join(path),
            draft: draft.as_ref(),
            access: durable::Access::Usual,
        };
        target.replace(bytes, || true).map(drop)
    }

    /// The records go first, so that an undo never takes a half erased change for a whole one.
    pub(super) fn erase(&self, erasure: &Erasure) -> io::Result<()> {
        for (kept, record) in &erasure.records {
            let path = format!("{}/{RECORD}", kept.folder());
            let (draft, bytes) = (format!("{path}.new"), serde_json::to_vec(record)?);
            let _ = self.dir().remove_file(&draft);
            let written = durable::create(self.dir(), &draft, &bytes);
            unless_deleted(written.and_then(|()| self.dir().rename(&draft, self.dir(), &path)))?;
        }
        let mut folders: BTreeSet<_> = erasure.records.iter().map(|(kept, _)| kept.folder()).collect();
        for file in &erasure.files {
            let path = format!("{STORE}/{file}");
            unless_deleted(self.dir().remove_file(&path))?;
            folders.insert(path::parent(&path).to_owned());
        }
        for folder in &folders {
            unless_deleted(durable::sync_folder(self.dir(), folder))?;
            // This succeeds only for what was left of a change without its record.
            let _ = self.dir().remove_dir(folder);
        }
        Ok(())
    }

    fn dir(&self) -> &Dir {
        self.root.dir()
    }

    /// Creates the history, or whatever it lacks to name its format and be ignored by git.
    fn prepare_history(&self) -> io::Result<()> {
        create_private_folder(self.dir(), STORE)?;
        let mut is_new = false;
        for (name, text) in [(".gitignore", IGNORE_ALL.to_owned()), ("format", format!("{FORMAT}\n"))] {
            let path = format!("{STORE}/{name}");
            if !self.root.read(&path, 100).is_ok_and(|found| found == text.as_bytes()) {
                let _ = self.dir().remove_file(&path);
                durable::create(self.dir(), &path, text.as_bytes())?;
                is_new = true;
            }
        }
        if is_new { durable::sync_folder(self.dir(), STORE) } else { Ok(()) }
    }

    fn stage(&self, change: &Change, record: &mut Record) -> Step {
        checkpoint();
        create_private_folder(self.dir(), PENDING).map_err(failure(PENDING))?;
        self.dir().write(format!("{PENDING}/.gitignore"), IGNORE_ALL).map_err(failure(PENDING))?;
        checkpoint();
        let writes = change.writes.par_iter().zip(&mut record.writes).enumerate();
        writes.try_for_each(|(number, (write, written))| {
            written.in_place = self.stage_write(number, write).map_err(failure(&write.path))?;
            Ok(())
        })
    }

    fn save_record(&self, record: &Record, id: u64, copies: &Copies<'_>) -> io::Result<()> {
        checkpoint();
        let bytes = serde_json::to_vec(record)?;
        let mut file = self.dir().create(format!("{PENDING}/{RECORD}"))?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        durable::sync_folder(self.dir(), PENDING)?;
        durable::sync_folder(self.dir(), "")?;
        checkpoint();
        // One rename is whole by itself, and at worst lacks its line in the log.
        let steps = record.removals.len() + record.renames.len() + record.page_writes().count();
        if steps > 1 || record.writes.iter().any(|write| write.in_place) {
            self.backup.save(&Saved { id, record: bytes, copies });
        }
        Ok(())
    }

    fn apply(&self, record: &Record, progress: &mut Progress) -> Step {
        let expect = |holds: bool| if holds { Ok(()) } else { Err(Failure::Overtaken) };
        for (number, removal) in record.removals.iter().enumerate() {
            checkpoint();
            expect(self.holds(&removal.path, removal))?;
            let removed = self.dir().rename(&removal.path, self.dir(), staged(Staged::Removed, number));
            removed.map_err(failure(&removal.path))?;
            progress.removals[number] = true;
        }
        checkpoint();
        self.remove_empty_folders(record.removals.iter().map(|removal| &*removal.path));
        for (number, Rename { from, to }) in record.renames.iter().enumerate() {
            checkpoint();
            // On a disk that ignores letter case, the new spelling of a name is there already.
            expect(self.disk.exists(from) && (!self.disk.exists(to) || self.disk.is_respelling(from, to)))?;
            self.rename(from, to).map_err(failure(to))?;
            progress.renames[number] = true;
        }
        for (number, is_begun) in progress.writes.iter_mut().enumerate() {
            checkpoint();
            self.make_write(number, record, is_begun)?;
        }
        checkpoint();
        self.sync_folders(record).map_err(failure(&record.path))?;
        if !record.removals.is_empty() {
            unless_deleted(durable::sync_folder(self.dir(), PENDING)).map_err(failure(PENDING))?;
        }
        // An editor that had opened a page before it was replaced has written to the old file.
        for (number, write) in record.writes.iter().enumerate() {
            let old = staged(Staged::Old, number);
            expect(
                write.old.as_ref().is_none_or(|version| self.holds(&old, version) || !self.disk.exists(&old)),
            )?;
        }
        Ok(())
    }

    /// Commits. If the history or the staged files are being deleted, the change stands without being kept.
    fn keep(&self, kept: &Kept) -> io::Result<()> {
        for _ in 0..KEEP_ATTEMPTS {
            checkpoint();
            let moved = self.prepare_history().and_then(|()| {
                checkpoint();
                self.dir().rename(PENDING, self.dir(), kept.folder())
            });
            if moved.is_ok() {
                break;
            }
            unless_deleted(moved)?;
        }
        checkpoint();
        self.discard(PENDING)?;
        self.ids.note(kept.id);
        let synced = unless_deleted(durable::sync_folder(self.dir(), STORE))
            .and_then(|()| durable::sync_folder(self.dir(), ""));
        synced.inspect_err(|_| drop(self.dir().rename(kept.folder(), self.dir(), PENDING)))
    }

    /// Removes a staged change, so that nobody rolls it back.
    fn discard(&self, folder: &str) -> io::Result<()> {
        if !self.disk.is_folder(folder) {
            return unless_deleted(self.dir().remove_file(folder));
        }
        let removed = self.dir().remove_file(format!("{folder}/{RECORD}"));
        unless_deleted(removed.and_then(|()| durable::sync_folder(self.dir(), folder)))?;
        checkpoint();
        unless_deleted(self.dir().remove_dir_all(folder))
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.root.read(path, log::MAX_BYTES)
    }

    fn holds(&self, path: &str, version: &Version) -> bool {
        self.read(path).is_ok_and(|bytes| revision(&bytes) == version.revision)
    }

    fn create_folder_of(&self, path: &str) -> io::Result<()> {
        match path::parent(path) {
            "" => Ok(()),
            folder => self.dir().create_dir_all(folder),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        match self.dir().rename(from, self.dir(), to) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.disk.exists(from) => {
                self.create_folder_of(to)?;
                self.dir().rename(from, self.dir(), to)
            }
            outcome => outcome,
        }
    }

    fn sync_folders(&self, record: &Record) -> io::Result<()> {
        let mut folders = BTreeSet::new();
        // Any folder on the way to a new path may be new itself.
        let created = record.writes.iter().filter(|write| write.old.is_none()).map(|write| &write.new.path);
        for new in created.chain(record.renames.iter().map(|rename| &rename.to)) {
            for folder in path::ancestors(new).map(path::parent) {
                if !folders.insert(folder) {
                    break;
                }
            }
        }
        folders.extend(record.paths().map(path::parent));
        let existing = folders.into_par_iter().filter(|folder| self.disk.is_folder(folder));
        existing.try_for_each(|folder| durable::sync_folder(self.dir(), folder))
    }

    fn remove_empty_folders<'p>(&self, paths: impl Iterator<Item = &'p str>) {
        for gone in paths.filter(|path| !self.disk.exists(path)) {
            let mut above = path::ancestors(gone).skip(1).filter(|folder| self.disk.exists(folder));
            let _ = above.try_for_each(|folder| self.dir().remove_dir(folder));
        }
    }
}

impl Drop for Journal<'_> {
    /// [`Journal::put_file`] leaves the folder of its drafts behind, empty.
    fn drop(&mut self) {
        let _ = self.dir().remove_dir(PENDING);
    }
}

/// Old versions are for those who may change the wiki, whatever folder a page was in.
fn create_private_folder(dir: &Dir, path: &str) -> io::Result<()> {
    match dir.create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            return if dir.symlink_metadata(path)?.is_dir() { Ok(()) } else { Err(error) };
        }
        outcome => outcome?,
    }
    if let Ok(folder) = dir.open(path) {
        durable::share_with_writers(&folder.into_std(), &dir.dir_metadata()?);
    }
    Ok(())
}
