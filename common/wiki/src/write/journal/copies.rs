//! The content that a rollback needs where its staged files have been deleted.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use cap_std::fs::{Dir, OpenOptions};
use common::durable::in_place;
use serde::{Deserialize, Serialize};

use crate::page::revision;
use crate::write::Change;
use crate::write::history::{Record, Version};

/// Saved with postcard, in a [`Backup`](crate::write::backup::Backup).
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Copies<'c> {
    by_revision: BTreeMap<String, Cow<'c, [u8]>>,
    /// Of each removed file, by its path.
    ownerships: BTreeMap<String, Ownership>,
}

#[derive(Serialize, Deserialize)]
struct Ownership {
    mode: u32,
    user: u32,
    group: u32,
}

impl<'c> Copies<'c> {
    pub fn of(change: &'c Change, record: &Record, dir: &Dir) -> Copies<'c> {
        let mut copies = Copies::default();
        let mut add = |version: &Version, bytes: &'c [u8]| {
            copies.by_revision.insert(version.revision.clone(), Cow::Borrowed(bytes));
        };
        for (write, written) in change.writes.iter().zip(&record.writes) {
            add(&written.new, &write.bytes);
            if let Some((original, old)) = write.original.as_ref().zip(written.old.as_ref()) {
                add(old, &original.bytes);
            }
        }
        for (original, removal) in change.removals.iter().zip(&record.removals) {
            add(removal, &original.bytes);
        }
        for removal in &record.removals {
            copies.add_ownership(removal, dir, &removal.path);
        }
        copies
    }

    pub fn add(&mut self, bytes: Vec<u8>) {
        self.by_revision.insert(revision(&bytes), Cow::Owned(bytes));
    }

    /// Notes the mode and owner of a file to be removed, which is now at `path`.
    pub fn add_ownership(&mut self, removal: &Version, dir: &Dir, path: &str) {
        if let Some(ownership) = Ownership::of(dir, path) {
            self.ownerships.insert(removal.path.clone(), ownership);
        }
    }

    pub fn get(&self, version: &Version) -> Option<&[u8]> {
        self.by_revision.get(&version.revision).map(|bytes| &**bytes)
    }

    /// Makes the removed file anew at `path`, where nothing is, or only its beginning from an earlier attempt.
    pub fn recreate(&self, removal: &Version, dir: &Dir, path: &str) -> io::Result<()> {
        let bytes = self.get(removal).ok_or(io::ErrorKind::NotFound)?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = match dir.open_with(path, options.write(true).create_new(true)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => in_place::open(dir, path)?,
            file => file?.into_std(),
        };
        if let Some(ownership) = self.ownerships.get(&removal.path) {
            ownership.give_to(&file)?;
        }
        in_place::overwrite(&file, &[], bytes)
    }
}

#[cfg(unix)]
impl Ownership {
    fn of(dir: &Dir, path: &str) -> Option<Ownership> {
        use cap_std::fs::MetadataExt;
        let metadata = dir.symlink_metadata(path).ok()?;
        Some(Ownership { mode: metadata.mode() & 0o777, user: metadata.uid(), group: metadata.gid() })
    }

    fn give_to(&self, file: &std::fs::File) -> io::Result<()> {
        use std::os::unix::fs::{PermissionsExt, fchown};
        // Only root may give a file away, while a member of its group may keep that.
        let has_group =
            fchown(file, Some(self.user), Some(self.group)).or_else(|_| fchown(file, None, Some(self.group)));
        let mode = if has_group.is_ok() { self.mode } else { self.mode & !0o070 };
        file.set_permissions(std::fs::Permissions::from_mode(mode))
    }
}

#[cfg(not(unix))]
impl Ownership {
    fn of(_: &Dir, _: &str) -> Option<Ownership> {
        None
    }

    fn give_to(&self, _: &std::fs::File) -> io::Result<()> {
        Ok(())
    }
}
