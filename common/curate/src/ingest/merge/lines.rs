//! The three-way merge of a body.
//!
//! `similar` finds what each side changed. Its own merge is not used: it needs the base's text, and takes changes that
//! only touch for a conflict, as in two rows of a table. Blank lines are compared as a property of the next line, so
//! that changes to two paragraphs never meet in the blank line between them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use super::base::{HARD_BREAK, Hash, LineHash};
use super::hunks::{self, Hunk};
use super::{Conflict, OnConflict, notes, remake};

/// The level of a line that is no heading, which is below that of every heading.
pub const TEXT_LEVEL: u8 = 7;

/// A line that is not blank.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Line<'t> {
    /// The blank lines before it, with their line ends.
    pub blanks: &'t str,
    pub text: &'t str,
    /// The spaces after the text. They are no part of its hash, since editors strip them unasked.
    pub ending: &'t str,
    pub hash: LineHash,
    pub level: u8,
}

impl Line<'_> {
    pub fn is_heading(&self) -> bool {
        self.level < TEXT_LEVEL
    }

    fn has_hard_break(&self) -> bool {
        self.ending.ends_with("  ")
    }

    /// As a base stores the line.
    pub fn stored(&self) -> LineHash {
        LineHash { text: self.hash.text ^ if self.has_hard_break() { HARD_BREAK } else { 0 }, ..self.hash }
    }
}

#[derive(Default)]
pub struct MergedLines<'t> {
    pub lines: Vec<Line<'t>>,
    /// The source's lines, but the old base's where there is a conflict.
    pub disputed_base: Vec<LineHash>,
    pub conflicts: Vec<Conflict>,
}

/// One side's hunks, and how far they have been merged.
struct Cursor<'l, 't> {
    lines: &'l [Line<'t>],
    hunks: std::iter::Peekable<std::vec::IntoIter<Hunk>>,
    at: usize,
}

/// One place in the three versions.
struct Region<'l, 't> {
    base: &'l [LineHash],
    /// Of the base's lines, without their hard breaks.
    hashes: &'l [Hash],
    page: &'l [Line<'t>],
    source: &'l [Line<'t>],
}

pub fn text_hashes(lines: &[Line<'_>]) -> Vec<Hash> {
    lines.iter().map(|line| line.hash.text).collect()
}

impl<'l, 't> Cursor<'l, 't> {
    fn new(base: &[Hash], lines: &'l [Line<'t>], other: &[Line<'t>]) -> Self {
        Cursor { lines, hunks: hunks::changes(base, lines, other).into_iter().peekable(), at: 0 }
    }

    /// The next hunk, if it belongs to the region that has the base's lines in `range` and the other side's `other`.
    fn next_in(&mut self, range: Range<usize>, other: Option<&Hunk>) -> Option<Hunk> {
        let Range { start, end } = range;
        let displaced = other.filter(|other| other.base.end == end).and_then(|other| other.displaced_level);
        let lines = self.lines;
        self.hunks.next_if(|hunk| {
            let ends_displaced_section = hunk.base == (end..end)
                && displaced.is_some_and(|level| lines[hunk.side.start].level > level);
            hunk.base.start < end || hunk.base == (start..start) || ends_displaced_section
        })
    }

    fn inserts_at(&mut self, place: usize) -> bool {
        self.hunks.peek().is_some_and(|hunk| hunk.base == (place..place))
    }

    /// The side's lines for the base's up to `end`. `last` is the last hunk among them.
    fn take(&mut self, base: Range<usize>, last: Option<Hunk>) -> &'l [Line<'t>] {
        let start = self.at;
        self.at = last.map_or(start + base.len(), |hunk| hunk.side.end + base.end - hunk.base.end);
        &self.lines[start..self.at]
    }
}

/// The base to go by when the real one is lost: every difference between the two sides is then a conflict.
pub fn unknown_base(page: &[Line<'_>], source: &[Line<'_>]) -> Vec<LineHash> {
    let mut base = Vec::new();
    let mut done = 0;
    for hunk in hunks::diff(&text_hashes(source), &text_hashes(page)) {
        base.extend(source[done..hunk.base.start].iter().map(|line| line.hash));
        base.push(LineHash::UNKNOWN);
        done = hunk.base.end;
    }
    base.extend(source[done..].iter().map(|line| line.hash));
    base
}

/// The hashes of the base's lines without their hard breaks, for those that a side still has.
fn plain_hashes(base: &[LineHash], page: &[Line<'_>], source: &[Line<'_>]) -> Vec<Hash> {
    let known: HashSet<_> = page.iter().chain(source).map(|line| line.hash.text).collect();
    let plain = |line: &LineHash| Some(line.text ^ HARD_BREAK).filter(|hash| known.contains(hash));
    base.iter().map(|line| plain(line).unwrap_or(line.text)).collect()
}

/// What both sides have added in one place. Text and subsections come before a heading that would take them over.
fn in_section_order<'t>(sides: [&[Line<'t>]; 2]) -> Vec<Line<'t>> {
    let mut lines = Vec::new();
    for side in sides {
        let mut level = TEXT_LEVEL;
        for line in side {
            level = level.min(line.level);
            lines.push((level, *line));
        }
    }
    lines.sort_by_key(|(level, _)| Reverse(*level));
    lines.into_iter().map(|(_, line)| line).collect()
}

pub fn merge<'t>(
    base: &[LineHash],
    page: &[Line<'t>],
    source: &[Line<'t>],
    on_conflict: OnConflict,
) -> MergedLines<'t> {
    let hashes = plain_hashes(base, page, source);
    let mut sides = [Cursor::new(&hashes, page, source), Cursor::new(&hashes, source, page)];
    let mut merged = MergedLines::default();
    let mut start = 0;
    loop {
        // A region is what the sides insert here, or else the next line with all the changes that overlap it.
        let mut last: [Option<Hunk>; 2] = [None, None];
        let is_insertion = sides.iter_mut().any(|side| side.inserts_at(start));
        if !is_insertion && start == base.len() {
            return merged;
        }
        let mut end = if is_insertion { start } else { start + 1 };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (at, side) in sides.iter_mut().enumerate() {
                if let Some(hunk) = side.next_in(start..end, last[1 - at].as_ref()) {
                    end = end.max(hunk.base.end);
                    last[at] = Some(hunk);
                    has_grown = true;
                }
            }
        }
        let [page_hunk, source_hunk] = last;
        let has_changed = [page_hunk.is_some(), source_hunk.is_some()];
        let region = Region {
            base: &base[start..end],
            hashes: &hashes[start..end],
            page: sides[0].take(start..end, page_hunk),
            source: sides[1].take(start..end, source_hunk),
        };
        match region.agreed(has_changed) {
            Some(lines) => merged.agree(lines, &region),
            None if on_conflict == OnConflict::Remake => merged.remake(&region),
            None => merged.disagree(&region, on_conflict),
        }
        start = end;
    }
}

impl<'t> Region<'_, 't> {
    /// What takes its place, unless the sides disagree.
    fn agreed(&self, [page_has_changed, source_has_changed]: [bool; 2]) -> Option<Vec<Line<'t>>> {
        if let ([base], [page], [source]) = (self.base, self.page, self.source)
            && !(page_has_changed && source_has_changed)
        {
            let keeps_spacing = source.hash.follows_blank == base.follows_blank;
            let blanks = if keeps_spacing { page.blanks } else { source.blanks };
            let had_hard_break = base.text != self.hashes[0];
            let takes_ending =
                source.has_hard_break() != had_hard_break || (source_has_changed && !page.has_hard_break());
            let ending = if takes_ending { source.ending } else { page.ending };
            return Some(vec![Line { blanks, ending, ..if source_has_changed { *source } else { *page } }]);
        }
        if !source_has_changed {
            return Some(self.page.to_vec());
        }
        if !page_has_changed {
            return Some(self.source.to_vec());
        }
        let (page, source) = (text_hashes(self.page), text_hashes(self.source));
        // One side has made the other's change, and added to it. A line of the base is no addition.
        let base: HashSet<_> = self.hashes.iter().collect();
        let from_base = |lines: &[Hash]| lines.iter().filter(|hash| base.contains(hash)).count();
        let holds = |longer: &[Hash], shorter: &[Hash]| {
            shorter.len() >= self.base.len().max(1)
                && from_base(longer) == from_base(shorter)
                && longer.windows(shorter.len()).any(|part| part == shorter)
        };
        if page == source || holds(&page, &source) {
            Some(self.page.to_vec())
        } else if holds(&source, &page) {
            Some(self.source.to_vec())
        } else if self.base.is_empty() {
            // Both have added lines. Those that go on with the block above stay with it.
            let continues = |lines: &[Line<'_>]| lines.first().is_some_and(|line| !line.hash.follows_blank);
            let is_page_first = continues(self.page) && !continues(self.source);
            Some(in_section_order(if is_page_first {
                [self.page, self.source]
            } else {
                [self.source, self.page]
            }))
        } else {
            None
        }
    }
}

fn joined<'l, 't: 'l>(lines: impl Iterator<Item = &'l Line<'t>>) -> String {
    lines.map(|line| line.text).collect::<Vec<_>>().join("\n")
}

impl<'t> MergedLines<'t> {
    fn agree(&mut self, lines: Vec<Line<'t>>, region: &Region<'_, 't>) {
        self.lines.extend(lines);
        self.disputed_base.extend(region.source.iter().map(Line::stored));
    }

    fn remake(&mut self, region: &Region<'_, 't>) {
        let mut start = [0; 3];
        let last = [region.base.len(), region.page.len(), region.source.len()];
        for end in remake::cuts(region.hashes, region.page, region.source).into_iter().chain([last]) {
            let passage = Region {
                base: &region.base[start[0]..end[0]],
                hashes: &region.hashes[start[0]..end[0]],
                page: &region.page[start[1]..end[1]],
                source: &region.source[start[2]..end[2]],
            };
            match remake::resolve(passage.hashes, passage.page, passage.source) {
                Some(lines) => self.agree(lines, &passage),
                None => self.disagree(&passage, OnConflict::Report),
            }
            start = end;
        }
    }

    fn disagree(&mut self, region: &Region<'_, 't>, on_conflict: OnConflict) {
        let is_note = notes::find(region.hashes, region.page, region.source);
        match on_conflict {
            OnConflict::KeepPage => self.agree(region.page.to_vec(), region),
            OnConflict::TakeSource => {
                self.agree(notes::with_notes(region.source, region.page, &is_note), region)
            }
            OnConflict::Report | OnConflict::Remake => {
                self.lines.extend(region.page);
                self.disputed_base.extend(region.base);
                let edited = region.page.iter().zip(is_note).filter(|(_, is_note)| !is_note);
                self.conflicts.push(Conflict {
                    key: None,
                    page: joined(edited.map(|(line, _)| line)),
                    source: joined(region.source.iter()),
                });
            }
        }
    }
}
