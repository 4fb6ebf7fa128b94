//! The row, item, paragraph or section that is about the page behind a link, as in an index.

use std::ops::Range;
use std::sync::LazyLock;

use common::text::prefix_bytes;
use regex::Regex;

use crate::markup::{BLANK_LINE, pattern};
use crate::page::{Block, BlockKind};

/// How much text beside a link is looked at to tell an entry from a sentence.
const NEAR_BYTES: usize = 120;
/// A cell such as "See also [Title](page)" only points to the page.
const MAX_LEADING_WORDS: usize = 2;

/// The blocks around links that come in the order of the text.
pub(super) struct Entries<'s> {
    text: &'s str,
    /// The page stands for its folder, so each of its items and rows is taken for an entry.
    is_index: bool,
    ahead: &'s [Block],
    /// The innermost comes last.
    open: Vec<&'s Block>,
}

impl<'s> Entries<'s> {
    pub fn new(text: &'s str, blocks: &'s [Block], is_index: bool) -> Self {
        Entries { text, is_index, ahead: blocks, open: Vec::new() }
    }

    /// `None` if the link at `link` is part of a sentence.
    pub fn around(&mut self, link: Range<usize>) -> Option<Range<usize>> {
        let (begun, ahead) =
            self.ahead.split_at(self.ahead.partition_point(|block| block.span.start <= link.start));
        self.ahead = ahead;
        self.open.extend(begun);
        self.open.retain(|block| block.span.end > link.start);

        let block = self.open.last()?;
        let item = self.open.iter().rfind(|block| block.kind == BlockKind::Item);
        let near = self.text.ceil_char_boundary(link.start.saturating_sub(NEAR_BYTES)).max(block.span.start);
        let boundary: &[char] = if block.kind == BlockKind::Row { &['|'] } else { &['\n'] };
        let before = self.text[near..link.start].rsplit(boundary).next().unwrap_or_default();
        let words_before = word_count(before);
        let after = prefix_bytes(&self.text[link.end..], NEAR_BYTES).trim_start_matches([' ', '*', '_']);
        let ends_line = after.is_empty() || after.starts_with('\n');
        let has_separator = after.starts_with([':', '-', '–', '—', '(', '|', '：']);
        let opens = words_before == 0;
        match (&block.kind, item) {
            (BlockKind::Row, _) => {
                // A cell with a figure in it says more than "see there".
                let is_pointer =
                    words_before <= MAX_LEADING_WORDS && !before.contains(|c: char| c.is_ascii_digit());
                (opens || is_pointer || self.is_index).then(|| block.span.clone())
            }
            (BlockKind::Heading(level), _) if opens && (*level > 1 || ends_line) => {
                let is_next =
                    |next: &&Block| matches!(next.kind, BlockKind::Heading(other) if other <= *level);
                Some(
                    block.span.start
                        ..ahead.iter().find(is_next).map_or(self.text.len(), |next| next.span.start),
                )
            }
            (_, Some(item)) => {
                let is_entry = self.is_index || opens || has_separator;
                is_entry.then(|| item.span.clone())
            }
            (BlockKind::Paragraph, None) if opens && (ends_line || has_separator || self.is_index) => {
                Some(link.start..self.with_definition(block.span.end))
            }
            _ => None,
        }
    }

    /// The end of the definition that follows a term which ends at `end`, or `end` if none does.
    fn with_definition(&self, end: usize) -> usize {
        let rest = self.text[end..].trim_start();
        if !rest.starts_with(": ") {
            return end;
        }
        BLANK_LINE
            .find_at(self.text, self.text.len() - rest.len())
            .map_or(self.text.len(), |blank| blank.start())
    }
}

/// The words of `text`, without a task's box, a callout's kind and the names of icons.
fn word_count(text: &str) -> usize {
    static DECORATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[xX]\]|\[![\w-]+\]|:[a-z0-9_-]+:"));
    DECORATION
        .replace_all(text, "")
        .split_whitespace()
        .filter(|word| word.contains(char::is_alphabetic))
        .count()
}
