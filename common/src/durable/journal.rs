//! The journal behind a write in place, from which a file that a crash has torn gets its old content back.
//!
//! It lies in the home, and not beside the file: there nobody else can read or forge it, the file's folder need not be
//! writable, and the next start finds it.
//!
//! | In `write-journal/` | What |
//! |---|---|
//! | `lock` | Held for a whole write, and for a recovery |
//! | `pending` | A [`Header`] as a line of JSON, then the old content, then the new |
//! | `kept-<id>` | A `pending` that could not be rolled back |

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::{Access, in_place, private_folder, sync_folder_at};
use crate::confined::read_limited;
use crate::home;

const FORMAT: u32 = 1;
const PENDING: &str = "pending";
/// The largest file that is written in place, since its old content is held in memory.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format: u32,
    path: PathBuf,
    /// Tells the file from one that has since taken its name.
    inode: u64,
    old_bytes: u64,
}

/// The journal's folder, locked.
struct Journal {
    folder: PathBuf,
    _lock: File,
}

/// Where the journal may be. The second place is for a user without a writable home, as in many containers.
pub fn folders() -> Vec<PathBuf> {
    let in_home = home::folder().join("write-journal");
    #[cfg(unix)]
    let spare = Some(
        std::env::temp_dir().join(format!("mini-a-write-journal-{}", rustix::process::geteuid().as_raw())),
    );
    #[cfg(not(unix))]
    let spare = None;
    [in_home].into_iter().chain(spare).collect()
}

/// Another user could have made a folder of this name, to have a forged journal rolled back.
fn is_this_users(folder: &Path) -> bool {
    folder.symlink_metadata().is_ok_and(|metadata| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&metadata) != rustix::process::geteuid().as_raw() {
            return false;
        }
        metadata.is_dir()
    })
}

fn inode_of(file: &File) -> io::Result<u64> {
    Ok(cap_fs_ext::MetadataExt::ino(&cap_std::fs::Metadata::from_file(file)?))
}

/// Gives a file that a crash has torn its old content back. Call it before reading a file in order to change it.
pub fn recover() -> io::Result<()> {
    for folder in folders() {
        if folder.join(PENDING).exists() && is_this_users(&folder) {
            Journal::open(folder)?;
        }
    }
    Ok(())
}

/// Puts `new` into `file`, whose real path is `path`. False, with nothing changed, if `is_current` fails.
pub(super) fn write(file: &File, path: &Path, new: &[u8], is_current: impl Fn() -> bool) -> io::Result<bool> {
    let journal = Journal::open_any()?;
    let old = read_limited(file, file.metadata()?.len(), MAX_BYTES)?;
    let header =
        Header { format: FORMAT, path: path.to_owned(), inode: inode_of(file)?, old_bytes: old.len() as u64 };
    journal.begin(&header, &old, new)?;
    if !is_current() {
        return journal.end().map(|()| false);
    }
    if let Err(error) = in_place::overwrite(file, &old, new) {
        // If this fails too, the journal stays for the next write or start.
        let _ = journal.roll_back();
        return Err(error);
    }
    journal.end().map(|()| true)
}

impl Journal {
    fn open_any() -> io::Result<Journal> {
        let is_usable = |folder: &PathBuf| {
            private_folder(folder).is_ok() && is_this_users(folder) && lock_file(folder).is_ok()
        };
        let folder = folders().into_iter().find(is_usable).ok_or_else(|| {
            io::Error::other(
                "it must be written in place, and no folder can hold the journal; set HOME or TMPDIR",
            )
        })?;
        folder.parent().map_or(Ok(()), sync_folder_at)?;
        Journal::open(folder)
    }

    /// Waits for the lock, and rolls back what its last holder left.
    fn open(folder: PathBuf) -> io::Result<Journal> {
        let lock = lock_file(&folder)?;
        lock.lock()?;
        let journal = Journal { folder, _lock: lock };
        journal.roll_back()?;
        Ok(journal)
    }

    fn begin(&self, header: &Header, old: &[u8], new: &[u8]) -> io::Result<()> {
        let draft = self.folder.join("draft");
        let write = || {
            let mut file = super::options(Access::Private).create(true).truncate(true).open(&draft)?;
            for part in [&serde_json::to_vec(header)?[..], b"\n", old, new] {
                file.write_all(part)?;
            }
            file.sync_all()?;
            std::fs::rename(&draft, self.folder.join(PENDING))
        };
        write().inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
        sync_folder_at(&self.folder)
    }

    fn end(&self) -> io::Result<()> {
        std::fs::remove_file(self.folder.join(PENDING))?;
        sync_folder_at(&self.folder)
    }

    fn roll_back(&self) -> io::Result<()> {
        let pending = self.folder.join(PENDING);
        let mut stored = match File::open(&pending) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            file => BufReader::new(file?),
        };
        let mut line = Vec::new();
        stored.read_until(b'\n', &mut line)?;
        let header: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
        if header["format"].as_u64() > Some(FORMAT.into()) {
            return Err(io::Error::other(format!("a newer version of mini-a wrote {}", pending.display())));
        }
        let path = header["path"].as_str().unwrap_or("a file").to_owned();
        let Err(why) = restore(header, stored) else { return self.end() };
        let kept = self.folder.join(format!("kept-{}", super::unique_name()));
        std::fs::rename(&pending, &kept)?;
        tracing::warn!(
            "An interrupted write to {path} is not rolled back: {why}. Both versions are in {}.",
            kept.display()
        );
        Ok(())
    }
}

fn lock_file(folder: &Path) -> io::Result<File> {
    super::options(Access::Private).create(true).open(folder.join("lock"))
}

/// Leaves the file that `header` names with one whole version, or says why not.
fn restore(header: serde_json::Value, mut contents: impl Read) -> io::Result<()> {
    let Header { path, inode, old_bytes, .. } = serde_json::from_value(header)?;
    let mut both = Vec::new();
    contents.read_to_end(&mut both)?;
    let (old, new) = both.split_at_checked(old_bytes as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    let file = in_place::open(&Dir::open_ambient_dir(folder, cap_std::ambient_authority())?, name)?;
    let found = read_limited(&file, file.metadata()?.len(), both.len() as u64 + MAX_BYTES)?;
    if found == old || found == new {
        return file.sync_all();
    }
    if inode_of(&file)? != inode || !in_place::is_torn(&found, old, new) {
        return Err(io::Error::other("it has been changed since"));
    }
    in_place::overwrite(&file, &found, old)?;
    tracing::warn!("rolled back an interrupted write to {}", path.display());
    Ok(())
}
