//! The folders that a model's own calls have made, such as a clone. What lies in them is not yet the user's.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

/// A folder's device, inode and time of birth. The last tells it from a later folder that gets the same inode.
type Identity = [u8; 24];

#[derive(Debug, Default)]
pub struct MadeFolders {
    known: Mutex<HashSet<Identity>>,
    /// The file to append to and the same file to read from, if other processes make folders too.
    shared: OnceLock<(File, File)>,
}

impl MadeFolders {
    pub fn share_through(&self, path: &std::path::Path) -> std::io::Result<()> {
        let writer = File::options().create(true).append(true).open(path)?;
        let _ = self.shared.set((writer, File::open(path)?));
        Ok(())
    }

    pub fn add(&self, folder: &Metadata) {
        let identity = identity(folder);
        self.known.lock().insert(identity);
        if let Some((writer, _)) = self.shared.get() {
            // Without its record, the folder is only protected like the user's.
            let _ = (&*writer).write_all(&identity);
        }
    }

    pub(super) fn contains(&self, folder: &Metadata) -> bool {
        let mut known = self.known.lock();
        let mut added = Vec::new();
        if let Some((_, reader)) = self.shared.get()
            && (&*reader).read_to_end(&mut added).is_ok()
        {
            known.extend(added.as_chunks().0);
        }
        known.contains(&identity(folder))
    }
}

fn identity(folder: &Metadata) -> Identity {
    #[cfg(unix)]
    let (device, inode) = {
        use std::os::unix::fs::MetadataExt;
        (folder.dev(), folder.ino())
    };
    #[cfg(not(unix))]
    let (device, inode) = (0, 0);
    let age = folder.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
    let numbers: [u64; 3] = [device, inode, age.map_or(0, |age| age.as_nanos() as u64)];
    std::array::from_fn(|index| numbers[index / 8].to_le_bytes()[index % 8])
}
