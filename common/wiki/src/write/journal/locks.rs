//! What keeps the writers of a folder apart.
//!
//! The first lock is on the root itself, which cannot be deleted without the wiki. The second is on a file in the
//! history. That one reaches across the machines of a network disk, and is all that Windows has, where it cannot be
//! deleted while it is open.

use std::fs::{File, TryLockError};
use std::io;

use cap_std::fs::OpenOptions;
use common::confined::Root;
use common::{Call, Result, durable, lock};

use super::{create_private_folder, unwritable};
use crate::write::history::STORE;

pub(super) struct Locks {
    _root: Option<File>,
    _file: Option<File>,
}

impl Locks {
    pub fn take(root: &Root, call: &Call) -> Result<Locks> {
        let on_root = match try_root(root) {
            RootLock::Tried(folder) => folder,
            RootLock::Busy(folder) => Some(lock::acquire(folder, call)?),
        };
        let file = lock_file(root, on_root.is_some())?.map(|file| lock::acquire(file, call)).transpose()?;
        Ok(Locks { _root: on_root, _file: file })
    }

    /// `None` if another writer has them.
    pub fn take_if_free(root: &Root) -> Result<Option<Locks>> {
        let RootLock::Tried(on_root) = try_root(root) else { return Ok(None) };
        let file = lock_file(root, on_root.is_some())?;
        let is_free = file.as_ref().is_none_or(|file| file.try_lock().is_ok());
        Ok(is_free.then_some(Locks { _root: on_root, _file: file }))
    }
}

enum RootLock {
    /// The locked root, or `None` where the system cannot lock a folder.
    Tried(Option<File>),
    /// Another writer has the lock.
    Busy(File),
}

fn try_root(root: &Root) -> RootLock {
    let Some(folder) = open_root(root) else { return RootLock::Tried(None) };
    match folder.try_lock() {
        Ok(()) => RootLock::Tried(Some(folder)),
        Err(TryLockError::WouldBlock) => RootLock::Busy(folder),
        Err(TryLockError::Error(_)) => RootLock::Tried(None),
    }
}

/// The root as a file, where the system allows that.
pub(super) fn open_root(root: &Root) -> Option<File> {
    if cfg!(unix) { root.dir().open(".").ok().map(cap_std::fs::File::into_std) } else { None }
}

/// `None` if the history is being deleted just now, and the lock on the root will do.
fn lock_file(root: &Root, is_root_locked: bool) -> Result<Option<File>> {
    let open = || -> io::Result<File> {
        create_private_folder(root.dir(), STORE)?;
        let mut options = OpenOptions::new();
        // FILE_SHARE_READ and FILE_SHARE_WRITE, without FILE_SHARE_DELETE.
        #[cfg(windows)]
        cap_std::fs::OpenOptionsExt::share_mode(&mut options, 0x1 | 0x2);
        let file =
            root.dir().open_with(format!("{STORE}/lock"), options.write(true).create(true))?.into_std();
        durable::share_with_writers(&file, &root.dir().dir_metadata()?);
        Ok(file)
    };
    match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound && is_root_locked => Ok(None),
        file => file.map(Some).map_err(|error| unwritable(STORE, &error)),
    }
}
