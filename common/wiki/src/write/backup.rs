//! A second copy of the change under way, in the user's home, where no tidying of the wiki reaches it.
//!
//! The file is a [`Header`] as a line of JSON, and then the change in postcard's encoding. So any change to the types
//! that are saved needs a new format.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use common::durable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::page::revision;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// Of the rest, which a crash may have cut short.
    #[serde(default)]
    checksum: String,
}

/// Has no path if the user has no home.
pub(super) struct Backup(Option<PathBuf>);

/// The file in which `home` keeps one kind of fact about a wiki. Models' tools are kept out of its folder.
pub(super) fn file_in(home: &Path, identity: &str, extension: &str) -> Option<PathBuf> {
    let name = format!("wiki-{}.{extension}", revision(identity.as_bytes()));
    home.is_absolute().then(|| home.join("write-journal").join(name))
}

impl Backup {
    pub fn of(home: &Path, identity: &str) -> Backup {
        Backup(file_in(home, identity, "change"))
    }

    pub fn exists(&self) -> bool {
        self.0.as_deref().is_some_and(Path::exists)
    }

    pub fn age(&self) -> Option<Duration> {
        Some(self.0.as_ref()?.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
    }

    /// A change goes ahead without its backup, since many containers have no home that can be written.
    pub fn save(&self, change: &impl Serialize) {
        let Some(path) = &self.0 else { return };
        if let Err(error) = write(path, change) {
            tracing::debug!("the change has no backup in {}: {error}", path.display());
            self.remove();
        }
    }

    /// `None` if there is none, or if a crash cut it short, which was before the change began.
    pub fn load<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let Some(path) = self.0.as_ref().filter(|path| path.exists()) else { return Ok(None) };
        let bytes = std::fs::read(path)?;
        let Some(line_end) = memchr::memchr(b'\n', &bytes) else { return Ok(None) };
        let change = &bytes[line_end + 1..];
        match serde_json::from_slice::<Header>(&bytes[..line_end]) {
            Ok(header) if header.format > FORMAT => {
                Err(io::Error::other(format!("a newer version of mini-a wrote {}", path.display())))
            }
            Ok(header) if header.checksum == revision(change) => {
                postcard::from_bytes(change).map(Some).map_err(io::Error::other)
            }
            _ => Ok(None),
        }
    }

    /// Needs no sync: a backup is only used while no later change has been made.
    pub fn remove(&self) {
        if let Some(path) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn write(path: &Path, change: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    if !folder.is_dir() {
        durable::private_folder(folder)?;
        // The program's own folder in the home may be new as well.
        folder.ancestors().skip(1).take(2).try_for_each(durable::sync_folder_at)?;
    }
    let change = postcard::to_stdvec(change).map_err(io::Error::other)?;
    let header = serde_json::to_string(&Header { format: FORMAT, checksum: revision(&change) })? + "\n";
    let mut file = File::create(path)?;
    file.write_all(header.as_bytes())?;
    file.write_all(&change)?;
    file.sync_all()?;
    durable::sync_folder_at(folder)
}
