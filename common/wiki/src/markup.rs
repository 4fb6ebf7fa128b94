//! What the passes over raw Markdown share.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A pattern that is written in this crate, and so is known to be valid.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// `text` on one line, and with no markup in it.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in common::text::one_line(text).chars().filter(|c| !c.is_control()) {
        // A brace starts the tags of site generators, and an escape does not stop those.
        match c {
            '{' => escaped += "&#123;",
            '#' if escaped.is_empty() || escaped.ends_with(' ') => escaped += "\\#",
            '\\' | '[' | ']' | '<' | '|' | '`' | '*' => escaped.extend(['\\', c]),
            c => escaped.push(c),
        }
    }
    escaped
}

/// The one of `spans`, which are sorted and apart, that holds `offset`.
pub fn span_at(spans: &[Range<usize>], offset: usize) -> Option<&Range<usize>> {
    spans.get(spans.partition_point(|span| span.end <= offset)).filter(|span| span.start <= offset)
}

/// `spans` in order, with those that overlap or touch joined.
pub fn joined(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// Whether only indentation and the marks of quotes and lists stand before `offset` in its line.
pub fn starts_line(text: &str, offset: usize) -> bool {
    const MAX_MARKS: usize = 64;
    let mut before = text[..offset].bytes().rev().chain([b'\n']).take(MAX_MARKS);
    let follows_number = text[..offset].ends_with(|c: char| c.is_ascii_digit() || c == '.');
    !follows_number && before.find(|byte| !b" \t>*+-.)0123456789".contains(byte)) == Some(b'\n')
}

/// Whether nothing but spaces follows `offset` in its line.
pub fn ends_line(text: &str, offset: usize) -> bool {
    text[offset..].chars().find(|c| !matches!(c, ' ' | '\t')).is_none_or(|c| c == '\n')
}

/// Whether `word` is one of the words of `list`, in any letter case.
pub fn lists(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|known| known.eq_ignore_ascii_case(word.as_bytes()))
}

pub static BLANK_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n[ \t>]*\n"));

/// A search that moves forward through one text. Many openings may wait for one closing, which is found only once.
pub struct Lookahead<'a> {
    pattern: &'a Regex,
    text: &'a str,
    has_searched: bool,
    found: Option<Range<usize>>,
}

impl<'a> Lookahead<'a> {
    pub fn new(pattern: &'a Regex, text: &'a str) -> Self {
        Lookahead { pattern, text, has_searched: false, found: None }
    }

    /// The first match at or after `offset`, which must not be below that of an earlier call.
    pub fn next_from(&mut self, offset: usize) -> Option<Range<usize>> {
        if !self.has_searched || self.found.as_ref().is_some_and(|found| found.start < offset) {
            self.has_searched = true;
            self.found = self.pattern.find_at(self.text, offset).map(|found| found.range());
        }
        self.found.clone()
    }

    /// Where the first match at or after `offset` starts, or else the end of the text.
    pub fn start_from(&mut self, offset: usize) -> usize {
        self.next_from(offset).map_or(self.text.len(), |found| found.start)
    }
}
