//! `log.md`: a line for each change to a managed wiki.

use common::editable::{Editable, Splice};
use common::{Error, Result};

use super::disk::unavailable;
use super::{Change, ChangeKind, Original, Session, Write};
use crate::index::LOG_PAGE;
use crate::markup::escaped;
use crate::{dates, path};

/// Takes the older entries. The log is rewritten and indexed with each change, so it has to stay small.
const ARCHIVE: &str = ".mini-a-wiki-log";
const ARCHIVE_PAST_BYTES: usize = 1 << 20;
const KEPT_BYTES: usize = 64 << 10;
pub const MAX_BYTES: u64 = 64 << 20;
const ENTRY: &str = "\n## [";

pub fn owns(path: &str) -> bool {
    path == LOG_PAGE || path::parent(path) == ARCHIVE
}

pub(super) fn add_entry(change: &mut Change, session: &Session<'_>) -> Result<()> {
    let is_init = change.kind == ChangeKind::Init;
    let mut write = match change.writes.iter().position(|write| is_init && write.path == LOG_PAGE) {
        Some(at) => change.writes.remove(at),
        None if session.is_managed || (is_init && session.disk.exists(LOG_PAGE)) => {
            let bytes =
                session.disk.read(LOG_PAGE, MAX_BYTES).map_err(|error| unavailable("`log.md`", &error))?;
            Write::over(Original { path: LOG_PAGE.to_owned(), bytes: bytes.clone() }, bytes)
        }
        None => return Ok(()),
    };
    let mut log = Editable::new(std::mem::take(&mut write.bytes));
    let text = log.text();
    let gap =
        if text.is_empty() { 0 } else { 2 - text.chars().rev().take(2).take_while(|c| *c == '\n').count() };
    let entry = format!(
        "{}## [{}] {} | {} — {}\n",
        "\n".repeat(gap),
        dates::day(session.now),
        format!("{:?}", change.kind).to_lowercase(),
        plain(&change.title),
        plain(if change.path.is_empty() { "/" } else { &change.path }),
    );
    let mut splices = vec![Splice::new(text.len()..text.len(), entry)];
    if text.len() > ARCHIVE_PAST_BYTES
        && let recent = text.floor_char_boundary(text.len() - KEPT_BYTES)
        && let Some((first, end)) = text.find(ENTRY).zip(text[..recent].rfind(ENTRY))
        && first < end
        && session.disk.is_direct(&format!("{ARCHIVE}/_"))
    {
        let name = format!("{ARCHIVE}/{}.md", session.now.strftime("%Y-%m-%d-%H%M%S"));
        change.writes.push(Write { like: write.like.clone(), ..Write::new(name, &text[first + 1..end]) });
        splices.push(Splice::new(first..end, ""));
    }
    log.splice(splices)
        .map_err(|error| Error::new(error.code, format!("`log.md` cannot take its entry. {error}")))?;
    change.writes.push(Write { bytes: log.into_bytes(), ..write });
    Ok(())
}

/// As it is, so that it can be copied, unless it would be a link or a tag.
fn plain(text: &str) -> String {
    let has_markup = ["](", "][", "[[", "<", "{{", "{%"].iter().any(|mark| text.contains(mark));
    if has_markup || text.contains(char::is_control) { escaped(text) } else { text.to_owned() }
}
