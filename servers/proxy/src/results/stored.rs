//! A text in a file that has no name, so that no other user can open it and no crash leaves it behind.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use common::{Code, Error, Result};
use parking_lot::Mutex;

use super::json;
use super::payload::{Format, Payload};

const BLOCK: usize = 64 << 10;

pub struct Stored {
    /// The text to read, and after it the JSON that a TOON text was made from.
    file: Mutex<File>,
    source: Range<u64>,
    pub format: Format,
    pub bytes: u64,
    pub lines: usize,
    /// The path of a text of many lines that makes up most of the JSON, as a command's output does.
    pub main_text: Option<String>,
    /// The number of line ends up to the end of each block.
    ends: Vec<usize>,
}

fn failed(error: std::io::Error) -> Error {
    let message = format!("The tool ran, but its result cannot be kept in the temporary folder: {error}.");
    Error::new(Code::UNAVAILABLE, message)
}

impl Stored {
    pub fn write(payload: &Payload) -> Result<Stored> {
        let shown = payload.toon.as_ref().unwrap_or(&payload.text);
        let mut file = tempfile::tempfile().map_err(failed)?;
        payload
            .toon
            .iter()
            .chain([&payload.text])
            .try_for_each(|text| file.write_all(text.as_bytes()))
            .map_err(failed)?;
        let mut count = 0;
        let running_count = |block| {
            count += memchr::memchr_iter(b'\n', block).count();
            count
        };
        let ends = shown.as_bytes().chunks(BLOCK).map(running_count).collect();
        let start = payload.toon.as_ref().map_or(0, String::len) as u64;
        Ok(Stored {
            file: Mutex::new(file),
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
        Stored::write(&Payload { text, is_json: true, toon: None })
    }

    pub fn bytes_at(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut file, mut bytes) =
            (self.file.lock(), vec![0; range.end.saturating_sub(range.start) as usize]);
        file.seek(SeekFrom::Start(range.start))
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
