//! A segment as one run of bytes, the same in memory and on disk.
//!
//! `MAGIC`, the files one after another, their table (postcard), the table's length (8 bytes), and the XXH3
//! checksum of all that (8 bytes). Numbers are little-endian.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tantivy::directory::error::{DeleteError, OpenReadError, OpenWriteError};
use tantivy::directory::{Directory, FileHandle, OwnedBytes, WatchCallback, WatchHandle, WritePtr};
use xxhash_rust::xxh3::xxh3_64;

/// Raised whenever the layout, the records, the fields or the analysis change.
pub const FORMAT_VERSION: u32 = 2;
const MAGIC: &[u8] = b"mini-a wiki segment\n";

pub fn pack(files: &[(String, OwnedBytes)]) -> io::Result<Vec<u8>> {
    let mut packed = Vec::with_capacity(
        files.iter().map(|(name, bytes)| name.len() + bytes.len() + 32).sum::<usize>() + 64,
    );
    packed.extend(MAGIC);
    packed.extend(FORMAT_VERSION.to_le_bytes());
    let mut table: Vec<(&str, Range<usize>)> = Vec::new();
    for (name, bytes) in files {
        table.push((name, packed.len()..packed.len() + bytes.len()));
        packed.extend_from_slice(bytes);
    }
    let table = postcard::to_stdvec(&table).map_err(io::Error::other)?;
    packed.extend(&table);
    packed.extend((table.len() as u64).to_le_bytes());
    packed.extend(xxh3_64(&packed).to_le_bytes());
    Ok(packed)
}

/// Whether these bytes are a segment as it was written.
pub fn is_intact(bytes: &[u8]) -> bool {
    bytes.split_last_chunk().is_some_and(|(content, sum)| xxh3_64(content) == u64::from_le_bytes(*sum))
}

/// The files of a packed segment, as a read-only tantivy directory.
#[derive(Debug, Clone)]
pub struct Packed(Arc<HashMap<String, OwnedBytes>>);

impl Packed {
    pub fn open(bytes: &OwnedBytes) -> io::Result<Packed> {
        let files = || {
            let content = bytes.strip_prefix(MAGIC)?.strip_prefix(&FORMAT_VERSION.to_le_bytes())?;
            let (rest, table_length) = content.split_last_chunk::<8>()?.0.split_last_chunk()?;
            let table = &rest[rest.len().checked_sub(u64::from_le_bytes(*table_length) as usize)?..];
            let table: Vec<(String, Range<usize>)> = postcard::from_bytes(table).ok()?;
            table
                .into_iter()
                .map(|(name, span)| bytes.get(span.clone()).map(|_| (name, bytes.slice(span))))
                .collect::<Option<_>>()
        };
        files()
            .map(|files| Packed(Arc::new(files)))
            .ok_or_else(|| io::Error::other("not a segment of this version"))
    }

    pub fn file(&self, name: impl AsRef<Path>) -> Result<&OwnedBytes, OpenReadError> {
        let name = name.as_ref();
        name.to_str()
            .and_then(|name| self.0.get(name))
            .ok_or_else(|| OpenReadError::FileDoesNotExist(name.to_owned()))
    }
}

impl Directory for Packed {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.file(path)?.clone()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.file(path).is_ok())
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        Ok(self.file(path)?.to_vec())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::IoError { io_error: Arc::new(read_only()), filepath: path.to_owned() })
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(read_only(), path.to_owned()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

fn read_only() -> io::Error {
    io::ErrorKind::ReadOnlyFilesystem.into()
}
