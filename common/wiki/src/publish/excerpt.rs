//! Choosing the few lines of a page that one read discloses.

use common::text::prefix_chars;
use serde::{Deserialize, Serialize};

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
}

impl Selection {
    pub(super) fn of(&self, page: &Page, size: Size) -> Option<String> {
        let (first, last) = match self {
            Selection::Around(focus) => return Some(around(page, *focus, size)),
            Selection::Section(name) => {
                // Also as an excerpt shows it, with its `##`.
                let spellings = [name.trim(), name.trim_start_matches(['#', ' ']).trim_end()].map(comparable);
                let heading =
                    page.headings.iter().find(|heading| spellings.contains(&comparable(&heading.title)))?;
                (heading.line_start, heading.line_end)
            }
            Selection::Lines { first, last } => {
                let in_file =
                    |line: i64| usize::try_from(line.checked_sub(1)?).ok()?.checked_add(page.body_line());
                (in_file(*first)?, last.map_or(Some(usize::MAX), in_file)?.min(page.line_count()))
            }
        };
        (first <= last)
            .then(|| prefix_chars(page.lines(first, last.min(first + size.lines - 1)), size.chars).to_owned())
    }
}

/// Grows from the matching line, up and down in turn: first to the whole passage, then beyond it.
fn around(page: &Page, focus: Focus, size: Size) -> String {
    let (top, bottom) = (page.body_line(), page.line_count().max(page.body_line()));
    let line = focus.line.clamp(top, bottom);
    let length = |line| page.lines(line, line).chars().count();
    let Some(mut room) = size.chars.checked_sub(length(line)) else {
        let skipped = focus.column.saturating_sub(size.chars / 2).min(length(line) - size.chars);
        return page.lines(line, line).chars().skip(skipped).take(size.chars).collect();
    };
    let (mut first, mut last) = (line, line);
    for (highest, lowest) in [(focus.first.max(top), focus.last.min(bottom)), (top, bottom)] {
        let mut before = None;
        while before.replace((first, last)) != Some((first, last)) {
            for next in [last + 1, first - 1] {
                if (highest..=lowest).contains(&next) && last - first + 1 < size.lines && length(next) < room
                {
                    room -= length(next) + 1;
                    (first, last) = (first.min(next), last.max(next));
                }
            }
        }
    }
    page.lines(first, last).trim_matches('\n').to_owned()
}
