//! A channel in a file that several processes add to: lines of JSON, or the original's one object.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::channel::Item;

const TAIL_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct LogFile {
    pub path: PathBuf,
    pub has_lines: bool,
}

fn open(path: &Path, appends: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).write(true).read(!appends).append(appends).open(path)
}

impl LogFile {
    /// It is opened each time, so that it can be rotated. With no items, it is only made and checked.
    pub fn add(&self, items: &[Item]) -> io::Result<()> {
        let mut file = open(&self.path, self.has_lines)?;
        if self.has_lines {
            return file.write_all(
                items.iter().map(|item| format!("{}\n", item.json)).collect::<String>().as_bytes(),
            );
        }
        file.lock()?;
        let (length, mut tail) = (file.metadata()?.len(), Vec::new());
        let start = file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
        file.read_to_end(&mut tail)?;
        let inside = match tail.trim_ascii_end() {
            [] if start == 0 => &[][..],
            [inside @ .., b'}'] => inside.trim_ascii_end(),
            _ => {
                return Err(io::Error::other(
                    "it does not hold one JSON object. For lines, end its name in .jsonl",
                ));
            }
        };
        if items.is_empty() && !inside.is_empty() {
            return Ok(());
        }
        let members: Vec<_> = items
            .iter()
            .map(|item| format!("\n{}: {}", json!(json!({"id": item.id}).to_string()), item.json))
            .collect();
        let lead = inside.last().map_or("{", |last| if *last == b'{' { "" } else { "," });
        let (at, text) = (start + inside.len() as u64, format!("{lead}{}\n}}\n", members.join(",")));
        let mut put = |bytes: &[u8]| {
            file.seek(SeekFrom::Start(at))?;
            file.write_all(bytes)?;
            file.set_len(at + bytes.len() as u64)
        };
        // On a full disk, the file gets its old end back.
        put(text.as_bytes()).inspect_err(|_| drop(put(&tail[inside.len()..])))
    }
}
