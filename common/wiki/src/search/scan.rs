//! Matching a literal text or a regular expression, line by line.

use std::ops::Range;

use common::text::clip;
use common::{Error, Result};
use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::provenance::{is_base_line, line_with_base_elided};

const CONTEXT_LINE_BYTES: usize = 200;

pub struct Pattern(Regex);

pub struct LineMatch<'t> {
    pub number: usize,
    pub line: &'t str,
    /// Where the line starts in the text.
    pub offset: usize,
    /// Within the line.
    pub span: Range<usize>,
}

impl Pattern {
    pub fn new(pattern: &str, is_regex: bool, case_sensitive: bool) -> Result<Pattern> {
        let literal = || {
            let mut forms = vec![pattern.to_owned(), pattern.nfc().collect(), pattern.nfd().collect()];
            forms.dedup();
            forms.iter().map(|form| regex::escape(form)).collect::<Vec<_>>().join("|")
        };
        let source = if is_regex { pattern.to_owned() } else { literal() };
        RegexBuilder::new(&source)
            .case_insensitive(!case_sensitive)
            .multi_line(true)
            .build()
            .map(Pattern)
            .map_err(|error| {
                let text = error.to_string();
                let cause = text
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .trim_end_matches('.');
                Error::argument(format!(
                    "The pattern is not usable: {}. Mend it, or leave `regex` off.",
                    clip(cause, 200)
                ))
            })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// The first match of each line that has one.
    pub fn lines<'t>(&self, text: &'t str) -> impl Iterator<Item = LineMatch<'t>> {
        let candidates = if self.is_in(text) { text } else { "" };
        let mut next_offset = 0;
        (1..).zip(candidates.split_terminator('\n')).filter_map(move |(number, line)| {
            let offset = next_offset;
            next_offset += line.len() + 1;
            let found = self.0.find(line).filter(|_| !is_base_line(line))?;
            Some(LineMatch { number, line, offset, span: found.range() })
        })
    }
}

/// Up to `count` lines before, and after, the line that `offset` is in.
pub fn context(text: &str, offset: usize, count: usize) -> (Vec<String>, Vec<String>) {
    let shown = |line: &str| clip(&line_with_base_elided(line), CONTEXT_LINE_BYTES).into_owned();
    let mut before: Vec<_> = text[..offset].rsplit('\n').skip(1).take(count).map(shown).collect();
    before.reverse();
    (before, text[offset..].split_terminator('\n').skip(1).take(count).map(shown).collect())
}
