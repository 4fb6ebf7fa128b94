//! What the passes over raw Markdown share.

use std::ops::Range;

use regex::Regex;

/// A pattern that is written in this crate, and so is known to be valid.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The one of `spans`, which are sorted and apart, that holds `offset`.
pub fn span_at(spans: &[Range<usize>], offset: usize) -> Option<&Range<usize>> {
    spans.get(spans.partition_point(|span| span.end <= offset)).filter(|span| span.start <= offset)
}
