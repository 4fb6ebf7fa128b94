//! What readers and editors need to know of the keys that an ingestion keeps in a page.

use std::borrow::Cow;
use std::ops::Range;

use common::Result;
use common::decode;
use common::editable::{Editable, Splice};
use common::text::{clip, one_line, quoted};

use crate::page::{Fenced, FrontMatter};

/// Hashes of the page as its source last gave it, for a three-way merge. No reader has a use for them.
pub const BASE: &str = "source_base";
/// Says where the page and its source disagree.
pub const CONFLICT: &str = "source_conflict";
/// What a reply shows in place of the hashes.
const ELIDED: &str = "…";
const MAX_CONFLICT_BYTES: usize = 2000;

/// The place of the value, if `line` sets the key of the base in YAML or TOML.
fn base_in_line(line: &str) -> Option<Range<usize>> {
    let rest = line.strip_prefix(BASE)?.trim_start().strip_prefix([':', '='])?;
    let rest = rest.trim_start_matches([' ', '"', '\'']);
    let value = rest.trim_end_matches([' ', '"', '\'', '\n']);
    let is_hashes = value.starts_with('v') && value.contains(':') && !value.contains(' ');
    let start = line.len() - rest.len();
    (is_hashes || value == ELIDED).then(|| start..start + value.len())
}

fn base_in_page(text: &str) -> Option<Range<usize>> {
    let block = Fenced::of(text)?.source;
    let mut start = block.start;
    for line in text[block].split_inclusive('\n') {
        if let Some(value) = base_in_line(line) {
            return Some(start + value.start..start + value.end);
        }
        start += line.len();
    }
    None
}

/// Whether `line` holds a page's base, in which any short word may turn up by chance.
pub(crate) fn is_base_line(line: &str) -> bool {
    base_in_line(line).is_some()
}

/// `text` as a reply shows it. Every line keeps its number.
pub(crate) fn with_base_elided(text: &str) -> Cow<'_, str> {
    elided(text, base_in_page(text))
}

pub(crate) fn line_with_base_elided(line: &str) -> Cow<'_, str> {
    elided(line, base_in_line(line))
}

fn elided(text: &str, base: Option<Range<usize>>) -> Cow<'_, str> {
    match base {
        Some(base) => [&text[..base.start], ELIDED, &text[base.end..]].concat().into(),
        None => text.into(),
    }
}

/// What the page says of a conflict with its source.
pub(crate) fn conflict_of(text: &str) -> Option<String> {
    // Most pages are spared the parse.
    Fenced::of(text).filter(|block| text[block.source.clone()].contains(CONFLICT))?;
    let conflict = FrontMatter::read(text).ok()?.0.text(CONFLICT)?;
    Some(clip(&one_line(&conflict), MAX_CONFLICT_BYTES).into_owned())
}

/// Gives the notice for an edit of an ingested page, and puts back a base that was copied from a reply.
pub(crate) fn after_edit(original: &[u8], file: &mut Editable) -> Result<Option<String>> {
    if let Some(place) = base_in_page(file.text()).filter(|base| &file.text()[base.clone()] == ELIDED) {
        let before = decode::normalized(original).text;
        let restored = base_in_page(&before).map(|base| Splice::new(place, &before[base]));
        file.splice(restored.into_iter().collect())?;
    }
    if file.bytes() == original || !file.text().contains("source_id") {
        return Ok(None);
    }
    let fields = FrontMatter::read(file.text()).map(|(fields, _)| fields).unwrap_or_default();
    let source = fields.text("source").filter(|_| fields.text("source_id").is_some());
    Ok(source.map(|source| match fields.text(CONFLICT) {
        Some(_) => format!(
            "The page is in conflict with {}. Once its text is right, remove the key `{CONFLICT}`.",
            quoted(&source)
        ),
        None => format!(
            "The page is ingested from {}, whose changes will be merged with this edit.",
            quoted(&source)
        ),
    }))
}
