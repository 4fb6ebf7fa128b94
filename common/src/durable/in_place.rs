//! Changing the content of a file that must stay the same file.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

/// Opens a regular file to be read and overwritten. It follows no final link.
pub fn open(dir: &Dir, path: impl AsRef<Path>) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).follow(FollowSymlinks::No).nonblock(true);
    let file = dir.open_with(path, &options)?.into_std();
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// Turns a file that holds `old` into one that holds `new`, and syncs it. A crash can leave it [torn](is_torn), so
/// the caller must have both versions in a synced journal.
pub fn overwrite(mut file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let shared = old.len().min(new.len());
    let unchanged = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    // The file grows first, so that a full disk is met before any old byte is gone.
    for range in [shared..new.len(), unchanged..shared] {
        file.seek(SeekFrom::Start(range.start as u64))?;
        file.write_all(&new[range])?;
    }
    file.set_len(new.len() as u64)?;
    file.sync_all()
}

/// Whether `found` is what an interrupted [`overwrite`] between `old` and `new` can leave, in either direction.
/// Anything else is somebody's later edit.
pub fn is_torn(found: &[u8], old: &[u8], new: &[u8]) -> bool {
    let shared = old.len().min(new.len());
    let is_from_either = |(at, byte): (usize, &u8)| {
        // After a power cut, a part that was added may read as zeros.
        old.get(at) == Some(byte) || new.get(at) == Some(byte) || (at >= shared && *byte == 0)
    };
    found != old
        && found != new
        && (shared..=old.len().max(new.len())).contains(&found.len())
        && found.iter().enumerate().all(is_from_either)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_file_is_told_from_an_edited_one() {
        let (old, new) = (b"one two", b"ONE TWO THREE");
        for torn in ["one two TH", "one two THREE", "ONE two THREE", "one TWO\0\0\0\0\0\0"] {
            assert!(is_torn(torn.as_bytes(), old, new), "{torn}");
        }
        for whole in ["one two", "ONE TWO THREE", "one", "", "one six", "ONE TWO THREE FOUR"] {
            assert!(!is_torn(whole.as_bytes(), old, new), "{whole}");
        }
    }

    #[test]
    fn a_file_grows_shrinks_and_empties() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut old = "";
        for new in ["one two", "one 2 three", "one", "six", ""] {
            overwrite(file.as_file_mut(), old.as_bytes(), new.as_bytes()).unwrap();
            assert_eq!(std::fs::read_to_string(file.path()).unwrap(), new);
            old = new;
        }
    }
}
