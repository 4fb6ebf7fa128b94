//! Making all of a change, or none of it.
//!
//! New content, links to the old files and a record go to `pending/` and are synced. Only renames touch the wiki
//! after that, so each page is always whole, and rolling back needs no free space. Renaming `pending/` to its
//! place in the history is the commit. The exception is a page that would lose something by a rename: see [`staging`].

mod staging;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write as _};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};
use common::confined::{RelativePath, Root};
use common::text::quoted;
use common::{Call, Code, Error, Result, durable, lock};
use jiff::Timestamp;
use rayon::prelude::*;

use super::disk::Disk;
use super::history::{self, Bounds, FORMAT, Kept, RECORD, Record, STORE, Version, Written};
use super::{Change, Failure, Rename, log};
use crate::links::pointers::is_repairable;
use crate::page::revision;
use crate::{dates, path};

pub(crate) const PENDING: &str = ".mini-a-wiki-history/pending";

/// The store, locked.
pub(crate) struct Journal<'d> {
    disk: &'d Disk,
    root: &'d Root,
    _lock: File,
}

type Step<T = ()> = std::result::Result<T, Failure>;

fn failure(path: &str) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::Error(unwritable(path, &error))
}

pub(super) fn unwritable(path: &str, error: &io::Error) -> Error {
    let advice = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some space",
        io::ErrorKind::CrossesDevices => "A wiki must lie on one file system",
        _ => "Check its folder and its permissions",
    };
    Error::new(
        Code::UNAVAILABLE,
        format!("{} cannot be written: {error}. Nothing was changed. {advice}.", quoted(path)),
    )
}

fn staged(name: &str, number: usize) -> String {
    format!("{PENDING}/{name}-{number}")
}

impl<'d> Journal<'d> {
    /// Waits for the lock. `None` if there is no store, and `may_create` is false.
    pub(super) fn open(disk: &'d Disk, may_create: bool, call: &Call) -> Result<Option<Journal<'d>>> {
        let Disk::Folder(root) = disk else { return Ok(None) };
        if !may_create && !disk.exists(STORE) {
            return Ok(None);
        }
        let journal = Journal { disk, root, _lock: lock::acquire(lock_file(root)?, call)? };
        if !history::check_format(disk)? {
            journal.label().map_err(|error| unwritable(STORE, &error))?;
        }
        Ok(Some(journal))
    }

    /// For a start, which cannot wait. Whoever holds the lock has already recovered.
    pub fn recover_at(root: &Path) -> Result<()> {
        let disk = Disk::open(root)?;
        history::check_format(&disk)?;
        if let Disk::Folder(root) = &disk
            && disk.exists(PENDING)
            && let file = lock_file(root)?
            && file.try_lock().is_ok()
        {
            Journal { disk: &disk, root, _lock: file }.recover()?;
        }
        Ok(())
    }

    /// Rolls back a change that was cut short, and gives its paths.
    pub(super) fn recover(&self) -> Result<Vec<String>> {
        if !self.disk.exists(PENDING) {
            return Ok(Vec::new());
        }
        let failed = |error| {
            let message = format!(
                "An interrupted change in `{PENDING}` cannot be rolled back: {error}. Mend that, and try again."
            );
            Error::new(Code::UNAVAILABLE, message)
        };
        let record = Record::read(self.disk, PENDING).map_err(failed)?;
        for path in self.roll_back(record.as_ref(), true).map_err(failed)? {
            tracing::warn!(
                "{path} was changed after the crash, and is left as it is; run lint to check its links"
            );
        }
        record
            .iter()
            .for_each(|record| tracing::warn!("rolled back an interrupted change: {}", record.title));
        Ok(record.iter().flat_map(Record::paths).map(str::to_owned).collect())
    }

    pub(super) fn commit(&self, change: &Change, now: Timestamp, bounds: Bounds) -> Step<u64> {
        let mut all = self.disk.kept().map_err(Failure::Error)?;
        let record = Record::of(change, dates::stamp(now));
        let kept_writes =
            record.page_writes().filter_map(|(number, _)| change.writes[number].original.as_ref());
        let bytes = kept_writes.chain(&change.removals).map(|original| original.bytes.len() as u64).sum();
        let kept = Kept::new(all.first().map_or(1, |newest| newest.id + 1), bytes);

        let _exit = common::exit::postpone();
        if let Err(failure) = self.stage(change, &record).and_then(|()| self.apply(&record, &kept)) {
            let (code, message) = match self.roll_back(Some(&record), false).as_deref() {
                Ok([]) => return Err(failure),
                Ok([path, ..]) => (
                    Code::CONFLICT,
                    format!(
                        "Another program wrote {} during the change, which may be in it. Read it before you try again.",
                        quoted(path)
                    ),
                ),
                Err(error) => (
                    Code::UNAVAILABLE,
                    format!(
                        "The change failed, and is not fully rolled back: {error}. The next change or start tries again."
                    ),
                ),
            };
            return Err(Failure::Error(Error::new(code, message)));
        }
        self.tidy(change, &kept);
        self.remove_empty_folders(record.paths());
        all.insert(0, kept);
        for kept in &all[history::within(&all, bounds)..] {
            // Without its record, what a crash leaves of the rest is never read.
            let _ = self.dir().remove_file(format!("{}/{RECORD}", kept.folder()));
            if let Err(error) = self.dir().remove_dir_all(kept.folder()) {
                tracing::warn!("cannot remove {}: {error}", kept.folder());
            }
        }
        Ok(all[0].id)
    }

    /// Writes one whole file, outside the history.
    pub(super) fn put_file(&self, path: &str, bytes: &[u8], may_replace: bool) -> io::Result<()> {
        if !may_replace && self.disk.exists(path) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let draft = format!("{STORE}/draft-{}", revision(path.as_bytes()));
        if !path::parent(path).is_empty() {
            self.dir().create_dir_all(path::parent(path))?;
        }
        let target = durable::Target {
            dir: self.dir(),
            path: path.as_ref(),
            real: &self.root.path().join(path),
            draft: draft.as_ref(),
            access: durable::Access::Usual,
        };
        target.replace(bytes, || true).map(drop)
    }

    fn dir(&self) -> &Dir {
        self.root.dir()
    }

    fn label(&self) -> io::Result<()> {
        for (name, text) in [(".gitignore", "*\n".to_owned()), ("format", format!("{FORMAT}\n"))] {
            let path = format!("{STORE}/{name}");
            let _ = self.dir().remove_file(&path);
            durable::create(self.dir(), &path, text.as_bytes())?;
        }
        durable::sync_folder(self.dir(), "")
    }

    fn stage(&self, change: &Change, record: &Record) -> Step {
        create_private_folder(self.dir(), PENDING).map_err(failure(STORE))?;
        change.writes.par_iter().enumerate().try_for_each(|(number, write)| {
            self.stage_write(number, write).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => Failure::Overtaken,
                _ => failure(&write.path)(error),
            })
        })?;
        let save = || {
            durable::sync_folder(self.dir(), PENDING)?;
            let mut file = self.dir().create(format!("{PENDING}/{RECORD}"))?;
            file.write_all(&serde_json::to_vec(record)?)?;
            file.sync_all()?;
            durable::sync_folder(self.dir(), PENDING)?;
            durable::sync_folder(self.dir(), STORE)
        };
        save().map_err(failure(STORE))
    }

    fn apply(&self, record: &Record, kept: &Kept) -> Step {
        let expect = |holds: bool| if holds { Ok(()) } else { Err(Failure::Overtaken) };
        for (number, removal) in record.removals.iter().enumerate() {
            expect(self.holds(&removal.path, removal))?;
            self.rename(&removal.path, &staged("removed", number)).map_err(failure(&removal.path))?;
        }
        self.remove_empty_folders(record.removals.iter().map(|removal| &*removal.path));
        for Rename { from, to } in &record.renames {
            // On a disk that ignores letter case, the new spelling of a name is there already.
            expect(self.disk.exists(from) && (!self.disk.exists(to) || self.disk.is_respelling(from, to)))?;
            self.rename(from, to).map_err(failure(to))?;
        }
        for number in 0..record.writes.len() {
            self.make_write(number, record)?;
        }
        self.sync_folders(record).map_err(failure(&record.path))?;
        // An editor that had opened a page before it was replaced has written to the old file.
        for (number, write) in record.writes.iter().enumerate() {
            expect(write.old.as_ref().is_none_or(|old| self.holds(&staged("old", number), old)))?;
        }
        self.dir().rename(PENDING, self.dir(), kept.folder()).map_err(failure(STORE))?;
        durable::sync_folder(self.dir(), STORE).map_err(|error| {
            let _ = self.dir().rename(kept.folder(), self.dir(), PENDING);
            failure(STORE)(error)
        })
    }

    /// It can be cut short and run again. Gives the pages that it leaves, because somebody has changed them since.
    fn roll_back(&self, record: Option<&Record>, is_after_crash: bool) -> io::Result<Vec<String>> {
        let mut left = Vec::new();
        if let Some(record) = record.filter(|_| self.disk.exists(&format!("{PENDING}/{RECORD}"))) {
            self.check_paths(record)?;
            for (number, write) in record.writes.iter().enumerate().rev() {
                left.extend((!self.take_back(number, write)?).then(|| write.new.path.clone()));
            }
            self.remove_empty_folders(record.writes.iter().map(|write| &*write.new.path));
            let has_begun_renames =
                (0..record.removals.len()).all(|number| self.disk.exists(&staged("removed", number)));
            for Rename { from, to } in
                record.renames.iter().rev().filter(|rename| has_begun_renames && self.disk.exists(&rename.to))
            {
                if !self.disk.exists(from) || self.disk.is_respelling(to, from) {
                    self.rename(to, from)?;
                } else if is_after_crash && self.disk.is_folder(to) && self.disk.is_folder(from) {
                    self.merge(to, from)?;
                }
            }
            for (number, Version { path, .. }) in record.removals.iter().enumerate() {
                if self.disk.exists(&staged("removed", number)) {
                    self.rename(&staged("removed", number), &self.vacant_near(path))?;
                }
            }
            self.sync_folders(record)?;
            self.remove_empty_folders(record.paths());
            self.dir().remove_file(format!("{PENDING}/{RECORD}"))?;
            durable::sync_folder(self.dir(), PENDING)?;
        }
        match self.dir().remove_dir_all(PENDING) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(left),
        }
    }

    /// False if the page is no longer as it was written.
    fn take_back(&self, number: usize, write: &Written) -> io::Result<bool> {
        let (path, old, new) = (&write.new.path, staged("old", number), staged("new", number));
        match &write.old {
            _ if self.has_begun_rewrite(number) => return self.take_back_rewrite(number, path),
            _ if self.disk.exists(&new) || self.disk.exists(&staged("rewrite", number)) => {}
            Some(_) if !self.disk.exists(&old) => {}
            version if !self.holds(path, &write.new) => {
                if version.as_ref().is_some_and(|version| !self.holds(&old, version)) {
                    self.rename(&old, &self.vacant_near(path))?;
                }
                return Ok(false);
            }
            Some(_) => self.rename(&old, path)?,
            // Moved, not deleted, so that a second run knows this step to be undone.
            None => self.rename(path, &new)?,
        }
        Ok(true)
    }

    /// For a folder whose old place an editor has made again, by saving a page that it had open.
    fn merge(&self, from: &str, to: &str) -> io::Result<()> {
        for name in self.disk.names(from)? {
            let (from, to) = (path::join(from, &name), path::join(to, &name));
            if self.disk.is_folder(&from) && self.disk.is_folder(&to) {
                self.merge(&from, &to)?;
            } else {
                self.rename(&from, &self.vacant_near(&to))?;
            }
        }
        let _ = self.dir().remove_dir(from);
        durable::sync_folder(self.dir(), to)
    }

    /// The store may have come with a cloned repository, so its record must not reach `.git` or the like.
    fn check_paths(&self, record: &Record) -> io::Result<()> {
        let is_plain = |path: &str| {
            RelativePath::parse(path).is_ok_and(|parsed| parsed.as_str() == path && !path.is_empty())
                && (!path::has_dot_name(path) || log::owns(path) || is_repairable(path))
                && self.disk.is_direct(path)
        };
        let written = record.writes.iter().map(|write| &write.new);
        let are_pages = written
            .chain(&record.removals)
            .all(|version| path::is_page(&version.path) || is_repairable(&version.path));
        match are_pages && record.paths().all(is_plain) {
            true => Ok(()),
            false => Err(io::Error::other("it names files that are not part of the wiki")),
        }
    }

    /// `path`, or a name beside it if somebody has put a file there.
    fn vacant_near(&self, path: &str) -> String {
        let (stem, extension) =
            path.split_at(path.len() - path::extension(path).map_or(0, |own| own.len() + 1));
        let beside = (1..).map(|number| format!("{stem}.recovered-{number}{extension}"));
        [path.to_owned()].into_iter().chain(beside).find(|path| !self.disk.exists(path)).unwrap_or_default()
    }

    fn holds(&self, path: &str, version: &Version) -> bool {
        self.root.read(path, log::MAX_BYTES).is_ok_and(|bytes| revision(&bytes) == version.revision)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        match self.dir().rename(from, self.dir(), to) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.dir().create_dir_all(path::parent(to))?;
                self.dir().rename(from, self.dir(), to)
            }
            outcome => outcome,
        }
    }

    fn sync_folders(&self, record: &Record) -> io::Result<()> {
        // Any folder on the way to a new path may be new itself.
        let created = record.writes.iter().filter(|write| write.old.is_none()).map(|write| &write.new.path);
        let new = created
            .chain(record.renames.iter().map(|rename| &rename.to))
            .flat_map(|path| path::ancestors(path));
        let folders: BTreeSet<_> = record.paths().chain(new).map(path::parent).chain([PENDING]).collect();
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

fn lock_file(root: &Root) -> Result<File> {
    let open = || {
        create_private_folder(root.dir(), STORE)?;
        let path = format!("{STORE}/lock");
        let file = root.dir().open_with(&path, OpenOptions::new().write(true).create(true))?.into_std();
        durable::share_with_writers(&file, &root.dir().dir_metadata()?);
        Ok(file)
    };
    open().map_err(|error: io::Error| unwritable(STORE, &error))
}

/// Old versions are for those who may change the wiki, whatever folder a page was in.
fn create_private_folder(dir: &Dir, path: &str) -> io::Result<()> {
    let is_folder = || dir.symlink_metadata(path).is_ok_and(|found| found.is_dir());
    match dir.create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && is_folder() => return Ok(()),
        outcome => outcome?,
    }
    if let Ok(folder) = dir.open(path) {
        durable::share_with_writers(&folder.into_std(), &dir.dir_metadata()?);
    }
    Ok(())
}
