//! All that a stream has carried, so that what a reply has left out can be read back.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use common::paging::Budget;
use common::text::clip;
use common::{Code, Error, Result};
use regex::bytes::Regex;
use tempfile::SpooledTempFile;

use crate::capture::without_open_end;

const MAX_BYTES: u64 = 64 << 20;
/// More than this goes to a temporary file without a name, which no command can open.
const IN_MEMORY_BYTES: usize = 32 << 10;
const MAX_MATCH_BYTES: usize = 500;

pub struct Spool {
    bytes: SpooledTempFile,
    length: u64,
    /// Whether the stream has gone on past what could be kept.
    is_full: bool,
}

pub struct Part {
    pub text: String,
    /// The offset at which to read on.
    pub next: Option<u64>,
    pub note: Option<String>,
}

impl Spool {
    pub fn new() -> Spool {
        Spool { bytes: SpooledTempFile::new(IN_MEMORY_BYTES), length: 0, is_full: false }
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let mut append = || self.bytes.seek(SeekFrom::End(0)).and_then(|_| self.bytes.write_all(bytes));
        self.is_full = self.is_full || self.length >= MAX_BYTES || append().is_err();
        if !self.is_full {
            self.length += bytes.len() as u64;
        }
    }

    /// About `limit` bytes from `offset` on: all of them, or the lines that match `pattern`, each after its offset.
    pub fn read(&mut self, offset: u64, pattern: Option<&str>, limit: usize) -> Result<Part> {
        let pattern = pattern.map(Regex::new).transpose();
        let pattern = pattern.map_err(|error| {
            Error::argument(format!("`grep` is no regex: {}", clip(&error.to_string(), 400)))
        })?;
        let note = self.is_full.then(|| format!("Only the first {} bytes were kept.", self.length));
        if offset > self.length {
            let message = format!(
                "`offset` is past the end, which is at {}. {}",
                self.length,
                note.unwrap_or_default()
            );
            return Err(Error::argument(message.trim_end()));
        }
        let length = self.length;
        let read = self.bytes.seek(SeekFrom::Start(offset)).and_then(|_| {
            let source = Read::by_ref(&mut self.bytes).take(length - offset);
            match &pattern {
                Some(pattern) => matching_lines(BufReader::new(source), offset, pattern, limit),
                None => window(source, limit),
            }
        });
        let (text, consumed) = read.map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("The output cannot be read back: {error}."))
        })?;
        let next = Some(offset + consumed).filter(|next| *next < length);
        Ok(Part { text, next, note: note.filter(|_| next.is_none()) })
    }
}

/// The text, and how many bytes of `source` it stands for.
fn window(source: impl Read, limit: usize) -> io::Result<(String, u64)> {
    let mut bytes = Vec::new();
    source.take(limit as u64).read_to_end(&mut bytes)?;
    // JSON spells a control character in six bytes.
    while common::paging::json_size(&String::from_utf8_lossy(&bytes)) > limit + limit / 6 + 100 {
        bytes.truncate(bytes.len() / 2);
    }
    let whole = Some(without_open_end(&bytes)).filter(|whole| !whole.is_empty()).unwrap_or(&bytes);
    Ok((String::from_utf8_lossy(whole).into_owned(), whole.len() as u64))
}

fn matching_lines(
    mut source: impl BufRead,
    offset: u64,
    pattern: &Regex,
    limit: usize,
) -> io::Result<(String, u64)> {
    let mut budget = Budget::of(limit);
    let mut text = String::new();
    let mut line = Vec::new();
    let mut consumed = 0;
    while source.read_until(b'\n', &mut line)? > 0 {
        if let Some(found) = pattern.find(line.trim_ascii_end()) {
            let start = if found.end() > MAX_MATCH_BYTES {
                found.start().saturating_sub(MAX_MATCH_BYTES / 4)
            } else {
                0
            };
            let part = String::from_utf8_lossy(&line[start..line.len().min(start + MAX_MATCH_BYTES + 4)]);
            let shown =
                format!("{}:{}\n", offset + consumed + start as u64, clip(part.trim_end(), MAX_MATCH_BYTES));
            if !budget.admit(&shown) {
                break;
            }
            text += &shown;
        }
        consumed += line.len() as u64;
        line.clear();
    }
    Ok((text, consumed))
}
