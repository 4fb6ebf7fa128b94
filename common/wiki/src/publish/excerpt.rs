//! Choosing the few lines of a page that one read discloses.

use std::ops::Range;

use common::text::prefix_chars;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::page::{Page, Passage};
use crate::path::comparable;

/// Where a query matched. It is stored with a reference, possibly for another replica to use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Focus {
    /// The passage's lines.
    first: usize,
    last: usize,
    /// The match's line, and the characters before it there.
    line: usize,
    column: usize,
}

impl Focus {
    /// `before` is the passage's text up to the match.
    pub(super) fn of(passage: &Passage, before: &str) -> Focus {
        Focus {
            first: passage.line_start,
            last: passage.line_end,
            line: passage.line_start + before.matches('\n').count(),
            column: before.rsplit('\n').next().unwrap_or_default().chars().count(),
        }
    }
}

/// A line of a redacted page, and the characters before a place in that line.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Position(u32, u32);

impl Position {
    /// The column of a line's end, wherever an edit moves that.
    const END_OF_LINE: u32 = u32::MAX;

    /// The place after `before`, which starts at the start of `first_line`.
    fn after(before: &str, first_line: usize) -> Position {
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count();
        Position((first_line + before.matches('\n').count()) as u32, column as u32)
    }

    fn offset_in(self, page: &Page) -> usize {
        let line = self.0 as usize;
        page.line_start(line) + prefix_chars(page.lines(line, line), self.1 as usize).len()
    }
}

/// The part of a page that a text was taken from. It is kept in lines, so that it outlasts an edit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    start: Position,
    end: Position,
    /// A hash of an excerpt's first line, by which it is found after an edit above it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opening: Option<u32>,
}

impl Extent {
    /// `text` is whole lines, from `first_line` on. Empty lines at either end of `span` are left out.
    pub(super) fn of(text: &str, first_line: usize, span: Range<usize>) -> Extent {
        let filled = text[span.clone()].trim_start_matches('\n');
        let start = span.end - filled.len();
        let end = start + filled.trim_end_matches('\n').len();
        let mut extent = Extent {
            start: Position::after(&text[..start], first_line),
            end: Position::after(&text[..end], first_line),
            opening: None,
        };
        if text[end..].chars().next().is_none_or(|next| next == '\n') {
            extent.end.1 = Position::END_OF_LINE;
        }
        extent
    }

    /// Where its text is now: at the nearest line that is like its first, or else where it was.
    fn relocated(mut self, page: &Page) -> Extent {
        let first = self.start.0;
        let lines = page.body_line() as u32..=page.line_count() as u32;
        let alike = lines.filter(|line| self.opening == Some(line_hash(page, *line)));
        if let Some(line) = alike.min_by_key(|line| line.abs_diff(first)) {
            self.end.0 = line.saturating_add(self.end.0.saturating_sub(first));
            self.start.0 = line;
        }
        self
    }

    pub fn contains(&self, other: &Extent) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

#[derive(Debug)]
pub struct Excerpt {
    pub content: String,
    pub extent: Extent,
    /// The part of `extent` that was asked for, without the lines that only surround it.
    pub core: Extent,
}

#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub lines: usize,
    pub chars: usize,
}

#[derive(Debug)]
pub enum Selection {
    Around(Focus),
    /// The first with exactly this heading, in any case.
    Section(String),
    /// Counted from 1 at the start of the body.
    Lines {
        first: i64,
        last: Option<i64>,
    },
    /// The place of an earlier excerpt.
    Again(Extent),
}

impl Selection {
    /// `None` if the page has no such part, or no text in it.
    pub(super) fn of(&self, page: &Page, size: Size) -> Option<Excerpt> {
        let span = clipped(&page.text, self.span(page, size)?, size);
        let content = &page.text[span.clone()];
        if content.trim().is_empty() {
            return None;
        }
        let mut core = span.clone();
        if let Selection::Around(focus) = self {
            let passage = line_span(page, focus.first, focus.last);
            core = passage.start.clamp(span.start, span.end)..passage.end.clamp(span.start, span.end);
        }
        let extent = Extent::of(&page.text, 1, span);
        Some(Excerpt {
            content: content.to_owned(),
            extent: Extent { opening: Some(line_hash(page, extent.start.0)), ..extent },
            core: Extent::of(&page.text, 1, core),
        })
    }

    fn span(&self, page: &Page, size: Size) -> Option<Range<usize>> {
        match self {
            Selection::Around(focus) => Some(around(page, *focus, size)),
            Selection::Section(name) => {
                // Also as an excerpt shows it, with its `##`.
                let spellings = [name.trim(), name.trim_start_matches(['#', ' ']).trim_end()].map(comparable);
                let heading =
                    page.headings.iter().find(|heading| spellings.contains(&comparable(&heading.title)))?;
                Some(line_span(page, heading.line_start, heading.line_end))
            }
            Selection::Lines { first, last } => {
                let in_file =
                    |line: i64| usize::try_from(line.checked_sub(1)?).ok()?.checked_add(page.body_line());
                let first = in_file(*first)?;
                let last = last.map_or(Some(usize::MAX), in_file)?.min(page.line_count());
                (first <= last).then(|| line_span(page, first, last))
            }
            Selection::Again(extent) => {
                let extent = extent.relocated(page);
                let start = extent.start.offset_in(page).max(page.body_start);
                Some(start..extent.end.offset_in(page).max(start))
            }
        }
    }
}

fn line_hash(page: &Page, line: u32) -> u32 {
    xxh3_64(page.lines(line as usize, line as usize).as_bytes()) as u32
}

fn line_span(page: &Page, first: usize, last: usize) -> Range<usize> {
    let start = page.line_start(first);
    start..start + page.lines(first, last).len()
}

/// As much of the start of `span` as `size` allows.
fn clipped(text: &str, span: Range<usize>, size: Size) -> Range<usize> {
    let kept = prefix_chars(&text[span.clone()], size.chars);
    let length = kept.match_indices('\n').nth(size.lines - 1).map_or(kept.len(), |(at, _)| at);
    span.start..span.start + length
}

/// Grows from the matching line, up and down in turn: to the whole passage, to its section, and then beyond.
fn around(page: &Page, focus: Focus, size: Size) -> Range<usize> {
    let top = page.body_line();
    let bottom = page.line_count().max(top);
    let line = focus.line.clamp(top, bottom);
    let length = |line| page.lines(line, line).chars().count();
    let Some(mut room) = size.chars.checked_sub(length(line)) else {
        let skipped = focus.column.saturating_sub(size.chars / 2).min(length(line) - size.chars);
        let whole = line_span(page, line, line);
        return whole.start + prefix_chars(page.lines(line, line), skipped).len()..whole.end;
    };
    let passage = focus.first.max(top)..=focus.last.min(bottom);
    let sections = page.headings.iter().rev().map(|heading| heading.line_start..=heading.line_end);
    let enclosing = sections.filter(|section| section.contains(&line));
    let mut first = line;
    let mut last = line;
    for bounds in [passage].into_iter().chain(enclosing).chain([top..=bottom]) {
        let mut before = None;
        while before.replace((first, last)) != Some((first, last)) {
            for next in [last + 1, first - 1] {
                if bounds.contains(&next) && last - first + 1 < size.lines && length(next) < room {
                    room -= length(next) + 1;
                    first = first.min(next);
                    last = last.max(next);
                }
            }
        }
    }
    // A heading or a fence's opening with nothing after it promises what the excerpt does not hold.
    let is_heading = |line| page.headings.iter().any(|heading| heading.line_start == line);
    let opens_fence = |line| {
        page.lines(line, line)
            .trim_start()
            .strip_prefix("```")
            .is_some_and(|info| info.contains(char::is_alphabetic))
    };
    while last > line && (length(last) == 0 || is_heading(last) || opens_fence(last)) {
        last -= 1;
    }
    let filled = page.lines(first, last).trim_start_matches('\n');
    let start = line_span(page, first, last).end - filled.len();
    start..start + filled.trim_end_matches('\n').len()
}
