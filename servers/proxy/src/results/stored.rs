//! A text in a file that has no name, so that no other user can open it and no crash leaves it behind.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use common::{Code, Error, Result};
use parking_lot::Mutex;

use super::json;
use super::payload::{Format, Payload};

const BLOCK: usize = 64 << 10;
/// A file this large takes no more results.
const VOLUME_BYTES: u64 = 64 << 20;
/// Of all files together.
pub const MAX_DISK_BYTES: u64 = 8 << 30;

static DISK_BYTES: AtomicU64 = AtomicU64::new(0);

/// A file of results, one after another. Its space is freed when the last of them is dropped.
struct Volume {
    file: Mutex<File>,
    bytes: AtomicU64,
}

impl Volume {
    fn create() -> io::Result<Arc<Volume>> {
        Ok(Arc::new(Volume { file: Mutex::new(tempfile::tempfile()?), bytes: AtomicU64::new(0) }))
    }

    /// Gives the offset of the first text.
    fn append(&self, texts: [&str; 2]) -> io::Result<u64> {
        let size = texts.iter().map(|text| text.len() as u64).sum();
        if DISK_BYTES.load(Ordering::Relaxed) + size > MAX_DISK_BYTES {
            return Err(io::Error::other(format!(
                "results that have yet to expire take {} GiB",
                MAX_DISK_BYTES >> 30
            )));
        }
        let mut file = self.file.lock();
        let offset = file.seek(SeekFrom::Start(self.bytes.load(Ordering::Relaxed)))?;
        for text in texts {
            file.write_all(text.as_bytes())?;
        }
        self.bytes.fetch_add(size, Ordering::Relaxed);
        DISK_BYTES.fetch_add(size, Ordering::Relaxed);
        Ok(offset)
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        DISK_BYTES.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

pub struct Stored {
    volume: Arc<Volume>,
    /// Where the text to read starts. After it comes the JSON that a TOON text was made from.
    offset: u64,
    source: Range<u64>,
    pub format: Format,
    pub bytes: u64,
    pub lines: usize,
    /// The path of a text of many lines that makes up most of the JSON, as a command's output does.
    pub main_text: Option<String>,
    /// The number of line ends up to the end of each block.
    ends: Vec<usize>,
}

fn failed(error: io::Error) -> Error {
    let message = format!("The tool ran, but its result cannot be kept in the temporary folder: {error}.");
    Error::new(Code::UNAVAILABLE, message)
}

impl Stored {
    /// For a result that is kept. It shares its file, so that many results need few handles.
    pub fn write(payload: &Payload) -> Result<Stored> {
        static LATEST: Mutex<Weak<Volume>> = Mutex::new(Weak::new());
        let mut latest = LATEST.lock();
        let volume =
            match latest.upgrade().filter(|volume| volume.bytes.load(Ordering::Relaxed) < VOLUME_BYTES) {
                Some(volume) => volume,
                None => Volume::create().map_err(failed)?,
            };
        *latest = Arc::downgrade(&volume);
        drop(latest);
        Stored::write_to(volume, payload)
    }

    /// For a text that is needed for one call only, and whose space should not outlast it.
    pub fn write_apart(payload: &Payload) -> Result<Stored> {
        Stored::write_to(Volume::create().map_err(failed)?, payload)
    }

    fn write_to(volume: Arc<Volume>, payload: &Payload) -> Result<Stored> {
        let shown = payload.toon.as_ref().unwrap_or(&payload.text);
        let offset =
            volume.append([payload.toon.as_deref().unwrap_or_default(), &payload.text]).map_err(failed)?;
        let mut count = 0;
        let running_count = |block| {
            count += memchr::memchr_iter(b'\n', block).count();
            count
        };
        let ends = shown.as_bytes().chunks(BLOCK).map(running_count).collect();
        let start = payload.toon.as_ref().map_or(0, String::len) as u64;
        Ok(Stored {
            volume,
            offset,
            source: start..start + payload.text.len() as u64,
            format: match payload {
                Payload { toon: Some(_), .. } => Format::Toon,
                Payload { is_json: true, .. } => Format::Json,
                _ => Format::Text,
            },
            main_text: payload.is_json.then(|| json::main_text(&payload.text)).flatten(),
            bytes: shown.len() as u64,
            lines: count + usize::from(!shown.is_empty() && !shown.ends_with('\n')),
            ends,
        })
    }

    pub fn of_json(text: String) -> Result<Stored> {
        Stored::write(&Payload { text: common::json::restore_digits(text), is_json: true, toon: None })
    }

    pub fn bytes_at(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut file, mut bytes) =
            (self.volume.file.lock(), vec![0; range.end.saturating_sub(range.start) as usize]);
        file.seek(SeekFrom::Start(self.offset + range.start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(Error::internal)?;
        Ok(bytes)
    }

    pub fn text(&self) -> Result<String> {
        String::from_utf8(self.bytes_at(0..self.bytes)?).map_err(Error::internal)
    }

    /// The text before any TOON was made of it.
    pub fn source(&self) -> Result<String> {
        String::from_utf8(self.bytes_at(self.source.clone())?).map_err(Error::internal)
    }

    /// Where a line starts, counting from 1. Past the last one, that is the end.
    pub fn start_of(&self, line: usize) -> Result<u64> {
        let Some(skipped) = line.checked_sub(2) else { return Ok(0) };
        let block = self.ends.partition_point(|ends| *ends <= skipped);
        let start = ((block * BLOCK) as u64).min(self.bytes);
        let before = block.checked_sub(1).map_or(0, |earlier| self.ends[earlier]);
        let bytes = self.bytes_at(start..(start + BLOCK as u64).min(self.bytes))?;
        Ok(memchr::memchr_iter(b'\n', &bytes)
            .nth(skipped - before)
            .map_or(self.bytes, |end| start + end as u64 + 1))
    }
}
