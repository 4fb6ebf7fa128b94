//! What a sentence model is given of a page: each passage under its title, in pieces that fit a small window.

use std::io;
use std::sync::LazyLock;

use common::text::one_line;
use meaning::{Key, key_of};
use rayon::prelude::*;
use regex::Regex;
use tantivy::DocId;

use super::{Record, Segment, Stored};
use crate::markup::pattern;
use crate::page::Passage;
use crate::store::Store;

/// About 250 tokens of English.
const PIECE_BYTES: usize = 1000;
/// A longer passage is one line, and mostly data.
const MAX_PIECES_OF_PASSAGE: usize = 64;
/// How far a cut may move to fall after a sentence or a word.
const SLACK_BYTES: usize = 200;

#[derive(Clone, Copy)]
pub struct Piece {
    pub key: Key,
    pub doc: DocId,
    pub passage: u32,
}

/// Of one segment.
pub struct Pieces {
    by_page: Vec<Piece>,
    by_key: Vec<Piece>,
    /// When each page was changed, in seconds, or 0.
    pub times: Vec<i64>,
}

impl Pieces {
    pub fn of(segment: &Segment, store: &dyn Store) -> io::Result<Pieces> {
        let of_page = |(doc, record): (usize, &Record)| {
            let texts = texts(record, &segment.stored(doc as DocId)?).into_iter();
            Ok(texts
                .map(|(passage, text)| Piece { key: key_of(&text), doc: doc as DocId, passage })
                .collect())
        };
        let by_page = segment
            .records
            .par_iter()
            .enumerate()
            .map(of_page)
            .collect::<io::Result<Vec<Vec<_>>>>()?
            .concat();
        let mut by_key = by_page.clone();
        by_key.sort_unstable_by_key(|piece| piece.key);
        let time = |record: &Record| {
            let said = || record.updated.get(..10)?.parse::<jiff::civil::Date>().ok()?.in_tz("UTC").ok();
            store
                .changed_at(&record.path)
                .or_else(|| Some(said()?.timestamp()))
                .unwrap_or_default()
                .as_second()
        };
        Ok(Pieces { by_page, by_key, times: segment.records.iter().map(time).collect() })
    }

    pub fn of_page(&self, doc: DocId) -> &[Piece] {
        let from = &self.by_page[self.by_page.partition_point(|piece| piece.doc < doc)..];
        &from[..from.partition_point(|piece| piece.doc == doc)]
    }

    pub fn with_key(&self, key: Key) -> impl Iterator<Item = &Piece> {
        self.by_key[self.by_key.partition_point(|piece| piece.key < key)..]
            .iter()
            .take_while(move |piece| piece.key == key)
    }
}

/// The title and the heading, and the text below them without the targets of its links.
pub fn readable(record: &Record, text: &str, passage: &Passage) -> (String, String) {
    static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"!?\[([^\[\]]*)\]\([^()\n]*\)"));
    let context = match passage.heading.as_str() {
        heading if heading.is_empty() || heading == record.title => record.title.clone(),
        heading => format!("{}: {heading}", record.title),
    };
    let content =
        text.get(passage.content_start.max(passage.span.start)..passage.span.end).unwrap_or_default();
    (context, one_line(&LINK.replace_all(content, "$1")))
}

/// Each with the place of its passage.
pub fn texts(record: &Record, stored: &Stored) -> Vec<(u32, String)> {
    let mut all = Vec::new();
    for (place, passage) in (0..).zip(&stored.passages) {
        let (context, mut content) = readable(record, &stored.text, passage);
        if place == 0 && !content.starts_with(&record.description) {
            content = format!("{} {content}", record.description);
        }
        all.extend(
            cut(&content)
                .filter(|piece| !piece.trim().is_empty())
                .take(MAX_PIECES_OF_PASSAGE)
                .map(|piece| (place, format!("{context}\n{}", piece.trim()))),
        );
    }
    all
}

/// Pieces of about one size, and at least one.
fn cut(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        if text.len() <= PIECE_BYTES {
            return Some(text);
        }
        let even = text.len() / text.len().div_ceil(PIECE_BYTES);
        let start = text.floor_char_boundary(even - SLACK_BYTES);
        let around = &text[start..text.floor_char_boundary(PIECE_BYTES.min(even + SLACK_BYTES))];
        let after = |mark: &str| {
            let ends = around.match_indices(mark).map(|(at, _)| start + at + mark.len());
            ends.min_by_key(|end| end.abs_diff(even))
        };
        let end =
            [". ", "。", " "].into_iter().find_map(after).unwrap_or_else(|| text.floor_char_boundary(even));
        rest = Some(&text[end..]);
        Some(&text[..end])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_fit_and_lose_nothing() {
        for unit in ["A short sentence. ", "語", "word ", "é。"] {
            for count in [0, 1, 56, 201, 334, 2000] {
                let text = unit.repeat(count);
                let pieces: Vec<_> = cut(&text).collect();
                assert_eq!(pieces.concat(), text);
                assert!(
                    pieces
                        .iter()
                        .all(|piece| piece.len() <= PIECE_BYTES && piece.ends_with(unit) == (count > 0))
                );
            }
        }
    }
}
