//! A channel in one JSON file, which is replaced whole under a lock.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use common::confined::read_file;
use common::durable::{self, Access};
use common::{Call, Code, Error, Result};
use xxhash_rust::xxh3::xxh3_128;

use super::{Channel, Layout, Update};
use crate::store::db::{Changes, damaged, unusable};

const MAX_BYTES: u64 = 256 << 20;

pub struct FileChannel {
    path: PathBuf,
    name: String,
    as_markdown: bool,
    /// With the hash of its bytes. A file's time and size can stay the same through a change.
    known: Option<(u128, Layout)>,
}

impl FileChannel {
    pub fn new(path: PathBuf, name: String, as_markdown: bool) -> FileChannel {
        FileChannel { path, name, as_markdown, known: None }
    }

    fn lock_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).with_added_extension("lock")
    }

    /// The first write leaves a mark in the lock, by which an emptied file is told from a new one.
    fn was_written(&self) -> bool {
        self.lock_path().metadata().is_ok_and(|lock| lock.len() > 0)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        match read_file(&self.path, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Ok(bytes) if bytes.trim_ascii().is_empty() && self.was_written() => {
                Err(damaged(&self.name, "it has been emptied"))
            }
            outcome => outcome.map_err(|error| unusable(&self.name, error)),
        }
    }
}

impl Channel for FileChannel {
    fn lock(&self, call: &Call) -> Result<Option<File>> {
        let path = self.lock_path();
        if self.path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(unusable(&self.name, "it is read-only"));
        }
        if !path.exists() {
            // A file that is refused gets no lock beside it.
            Layout::read(&self.bytes()?, &self.name)?;
        }
        let open = || {
            self.path.parent().map_or(Ok(()), durable::private_folder)?;
            durable::lock_file_of(&self.path)
        };
        common::lock::acquire(open().map_err(|error| unusable(&self.name, error))?, call).map(Some)
    }

    fn fetch(&mut self, _: Duration) -> Result<Vec<Update>> {
        let bytes = self.bytes()?;
        let hash = xxh3_128(&bytes);
        if self.known.as_ref().is_some_and(|(known, _)| *known == hash) {
            return Ok(Vec::new());
        }
        let (layout, records) = Layout::read(&bytes, &self.name)?;
        self.known = Some((hash, layout));
        Ok(vec![Update::Whole(records)])
    }

    fn commit(&mut self, changes: &Changes) -> Result<bool> {
        // If this fails, the next fetch reads the file afresh.
        let Some((_, mut layout)) = self.known.take() else { return Ok(false) };
        let is_as_known = layout.apply(changes, self.as_markdown)?;
        let bytes = layout.bytes()?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("{} would pass {MAX_BYTES} bytes. Move to SQLite with a pack.", self.name),
            ));
        }
        durable::replace_through(&self.path, "tmp", &bytes, Access::Private)
            .map_err(|error| unusable(&self.name, error))?;
        if !self.was_written() {
            let _ = std::fs::write(self.lock_path(), "\n");
        }
        self.known = is_as_known.then(|| (xxh3_128(&bytes), layout));
        Ok(true)
    }

    fn start_over(&mut self) {
        self.known = None;
    }
}
