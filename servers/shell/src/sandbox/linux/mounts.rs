//! Guards made of mounts, for a system on which the broker cannot be had.
//!
//! A mount covers only what exists, and has to be told where that is. So these guard less than the broker does, and
//! the tool's description promises less.

use std::io;
use std::path::{Path, PathBuf};

use common::protected::{Protected, has_env_name, nearest_files, shared_inode};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use super::sys;
use crate::sandbox::Confinement;

/// How many folders of the workspace are searched for `.env` files before each command, nearest first.
const MAX_SEARCHED_FOLDERS: usize = 2000;

/// Gives the calling process, which must still have one thread, mounts of its own with the guards among them.
pub fn apply(confinement: &Confinement) -> io::Result<()> {
    let protected = &confinement.sandbox.protected;
    let roots = confinement.writable_roots();
    unshare(CloneFlags::CLONE_NEWNS)?;
    // A read-only mount refuses `chmod`, `chown` and `truncate`, which Landlock does not see.
    sys::restrict_mounts(Path::new("/"), libc::MOUNT_ATTR_RDONLY)?;
    for root in &roots {
        bind(root, root)?;
        sys::make_mount_writable(root)?;
    }
    for cache in &confinement.private {
        sys::make_mount_writable(cache)?;
    }
    let is_writable = |path: &Path| roots.iter().any(|root| path.starts_with(root));
    let mut hidden = credentials_in(&confinement.sandbox.workspace, protected);
    hidden.extend(protected.stores().map(Path::to_owned));
    hidden.retain(|path| path.exists() && !path.is_symlink() && !protected.is_unprotected(path));
    let settings: Vec<_> = protected
        .settings()
        .filter(|path| is_writable(path) && path.exists() && !path.is_symlink())
        .collect();

    // A mount point cannot be renamed. Otherwise a command could move `.git` aside and make another.
    let guarded = settings.iter().copied().chain(hidden.iter().map(PathBuf::as_path));
    let mut folders: Vec<_> =
        guarded.flat_map(|path| path.ancestors().skip(1)).filter(|folder| is_writable(folder)).collect();
    folders.sort();
    folders.dedup();
    for folder in folders {
        bind(folder, folder)?;
    }
    for setting in settings {
        bind(setting, setting)?;
        sys::restrict_mounts(setting, libc::MOUNT_ATTR_RDONLY)?;
    }
    for path in &hidden {
        hide(path)?;
    }
    Ok(())
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    Ok(mount(Some(source), target, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?)
}

fn hide(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::MS_RDONLY, Some("mode=000"))?;
    } else if path.exists() {
        // Not even root can open a device on a mount without devices, so the file is unreadable and not empty.
        bind(Path::new("/dev/null"), path)?;
        sys::restrict_mounts(path, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV)?;
    }
    Ok(())
}

/// The `.env` files, and the second names of other credentials.
fn credentials_in(workspace: &Path, protected: &Protected) -> Vec<PathBuf> {
    let linked = protected.hard_linked_credentials();
    let is_second_name = |path: &Path| {
        !linked.is_empty()
            && path
                .metadata()
                .ok()
                .and_then(|file| shared_inode(&file))
                .is_some_and(|inode| linked.contains(&inode))
    };
    let found =
        nearest_files(workspace, MAX_SEARCHED_FOLDERS, |path| has_env_name(path) || is_second_name(path));
    found.iter().filter_map(|path| path.canonicalize().ok()).filter(|real| real.is_file()).collect()
}
