//! The server's temporary folder, and the confinement and variables that go with it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::{Confinement, Sandbox, caches};

const PREFIX: &str = "mini-a-shell-";

/// Dropping it removes the folder.
pub struct Scratch {
    root: PathBuf,
    pub confinement: Confinement,
    /// They point commands at the private folders.
    pub variables: BTreeMap<OsString, OsString>,
    #[cfg(target_os = "linux")]
    namespace: Option<super::linux::namespace::Namespace>,
    /// It tells other servers, and systemd-tmpfiles, that the folder is in use.
    lock: Option<std::fs::File>,
}

impl Scratch {
    pub fn create(sandbox: &Sandbox) -> io::Result<Scratch> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX);
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        // A container with a read-only root may have no other place.
        let made = builder.tempdir().or_else(|error| builder.tempdir_in("/dev/shm").map_err(|_| error))?;
        let root = made.keep().canonicalize()?;
        let mut scratch = Scratch {
            confinement: Confinement::new(
                Sandbox {
                    protected: sandbox.protected.clone().with_env_files(&sandbox.workspace),
                    ..sandbox.clone()
                },
                root.clone(),
            ),
            variables: BTreeMap::new(),
            #[cfg(target_os = "linux")]
            namespace: None,
            lock: std::fs::File::open(&root).ok().filter(|folder| folder.try_lock_shared().is_ok()),
            root,
        };
        for folder in scratch.folders() {
            std::fs::create_dir(folder)?;
        }
        #[cfg(target_os = "linux")]
        if sandbox.means == super::Means::Landlock {
            match scratch.confinement.isolate() {
                Err(error) if sandbox.has_mount_guards => return Err(error),
                namespace => scratch.namespace = namespace.ok(),
            }
        }
        if sandbox.is_enforced() {
            scratch.variables = caches::variables(&scratch.confinement)?;
        }
        scratch.variables.insert("TMPDIR".into(), scratch.confinement.temporary_folder().into());
        #[cfg(unix)]
        if scratch.lock.is_some() {
            let root = scratch.root.clone();
            std::thread::spawn(move || remove_abandoned_beside(&root));
        }
        Ok(scratch)
    }

    fn folders(&self) -> [PathBuf; 3] {
        [
            self.confinement.temporary_folder(),
            self.confinement.cache_folder(),
            self.confinement.denials_folder(),
        ]
    }

    /// Systems clear out their temporary folder while a server runs for weeks.
    pub fn is_intact(&self) -> bool {
        self.folders().iter().all(|folder| folder.symlink_metadata().is_ok_and(|found| found.is_dir()))
    }

    #[cfg(target_os = "linux")]
    pub fn has_namespace(&self) -> bool {
        self.namespace.is_some()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.root);
    }
}

fn remove(root: &Path) {
    if std::fs::remove_dir_all(root).is_err() {
        open_folders(root);
        let _ = std::fs::remove_dir_all(root);
    }
}

/// Clients often kill their servers, and what such a server leaves can hold gigabytes of caches.
#[cfg(unix)]
fn remove_abandoned_beside(root: &Path) {
    use std::os::unix::fs::MetadataExt;
    let is_ours =
        |found: std::fs::Metadata| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    for entry in root.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten() {
        let path = entry.path();
        // A server makes `denials` only once it holds the lock.
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_ours)
            && path.join("denials").is_dir()
            && let Ok(folder) = std::fs::File::open(&path)
            && folder.try_lock().is_ok()
        {
            remove(&path);
        }
    }
}

/// Go and overlays leave folders that even their owner cannot empty.
fn open_folders(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        #[cfg(unix)]
        let _ = std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        pending.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
}
