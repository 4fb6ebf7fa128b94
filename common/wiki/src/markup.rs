//! What the passes over raw Markdown share.

use std::ops::Range;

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
