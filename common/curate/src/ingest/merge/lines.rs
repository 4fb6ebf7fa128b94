//! The three-way merge of a body.
//!
//! `similar` finds what each side changed. Its own merge is not used: it needs the base's text, and takes changes that
//! only touch for a conflict, as in two rows of a table. Blank lines are compared as a property of the next line, so
//! that changes to two paragraphs never meet in the blank line between them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::base::{Hash, LineHash, UNKNOWN};
use super::{Conflict, OnConflict};
use crate::pages::share_in;

/// After this, a difference is still right but no longer the smallest.
const DIFF_TIME: Duration = Duration::from_secs(2);
/// A paragraph with a smaller share of its words in another is on something else.
const UNRELATED_SHARE: f64 = 0.25;

/// A line that is not blank.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Line<'t> {
    /// The blank lines before it, with their line ends.
    pub blanks: &'t str,
    pub text: &'t str,
    pub hash: LineHash,
}

#[derive(Default)]
pub struct MergedLines<'t> {
    pub lines: Vec<Line<'t>>,
    /// The source's lines, but the old base's where there is a conflict.
    pub disputed_base: Vec<LineHash>,
    pub conflicts: Vec<Conflict>,
}

/// Lines of the base, and those that one side has in their place.
struct Hunk {
    base: Range<usize>,
    side: Range<usize>,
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
    page: &'l [Line<'t>],
    source: &'l [Line<'t>],
}

fn text_hashes(lines: &[Line<'_>]) -> Vec<Hash> {
    lines.iter().map(|line| line.hash.text).collect()
}

fn hunks(base: &[Hash], side: &[Hash]) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut base_at, mut side_at) = (0, 0);
    for step in capture_diff_slices_deadline(Algorithm::Myers, base, side, Some(Instant::now() + DIFF_TIME)) {
        let hunk = Hunk {
            base: base_at..base_at + step.old_range().len(),
            side: side_at..side_at + step.new_range().len(),
        };
        base_at = hunk.base.end;
        side_at = hunk.side.end;
        match hunks.last_mut() {
            _ if step.tag() == DiffTag::Equal => {}
            Some(last) if last.base.end == hunk.base.start && last.side.end == hunk.side.start => {
                last.base.end = base_at;
                last.side.end = side_at;
            }
            _ => hunks.push(hunk),
        }
    }
    hunks
}

/// Lines that were changed one for one, as rows of a table are, are each a change of their own.
fn line_by_line(hunk: Hunk) -> Vec<Hunk> {
    match hunk.base.len() == hunk.side.len() {
        true => hunk
            .base
            .zip(hunk.side)
            .map(|(base, side)| Hunk { base: base..base + 1, side: side..side + 1 })
            .collect(),
        false => vec![hunk],
    }
}

impl<'l, 't> Cursor<'l, 't> {
    fn new(base: &[Hash], lines: &'l [Line<'t>]) -> Self {
        let hunks: Vec<_> = hunks(base, &text_hashes(lines)).into_iter().flat_map(line_by_line).collect();
        Cursor { lines, hunks: hunks.into_iter().peekable(), at: 0 }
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
    for hunk in hunks(&text_hashes(source), &text_hashes(page)) {
        base.extend(source[done..hunk.base.start].iter().map(|line| line.hash));
        base.push(LineHash::UNKNOWN);
        done = hunk.base.end;
    }
    base.extend(source[done..].iter().map(|line| line.hash));
    base
}

/// The base's lines that only one side still has. If that side has moved one, the other's change to it would be lost.
fn kept_by_one_side(base: &[Hash], page: &[Line<'_>], source: &[Line<'_>]) -> HashSet<Hash> {
    let mut counts: HashMap<Hash, [usize; 2]> = HashMap::new();
    for hash in base {
        counts.entry(*hash).or_default()[0] += 1;
    }
    for line in page.iter().chain(source) {
        counts.entry(line.hash.text).or_default()[1] += 1;
    }
    counts.into_iter().filter(|(_, counts)| *counts == [1, 1]).map(|(hash, _)| hash).collect()
}

pub fn merge<'t>(
    base: &[LineHash],
    page: &[Line<'t>],
    source: &[Line<'t>],
    on_conflict: OnConflict,
) -> MergedLines<'t> {
    let hashes: Vec<_> = base.iter().map(|line| line.text).collect();
    let lone = kept_by_one_side(&hashes, page, source);
    let mut sides = [page, source].map(|lines| Cursor::new(&hashes, lines));
    let mut merged = MergedLines::default();
    let mut start = 0;
    loop {
        // A region is what the sides insert here, or else the next line with all the changes that overlap it.
        let mut last = [None, None];
        let is_insertion = sides.iter_mut().any(|side| side.inserts_at(start));
        if !is_insertion && start == base.len() {
            return merged;
        }
        let mut end = if is_insertion { start } else { start + 1 };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (side, last) in sides.iter_mut().zip(&mut last) {
                if let Some(hunk) =
                    side.hunks.next_if(|hunk| hunk.base.start < end || hunk.base == (start..start))
                {
                    end = end.max(hunk.base.end);
                    *last = Some(hunk);
                    has_grown = true;
                }
            }
        }
        let [page_hunk, source_hunk] = last;
        let has_changed = [page_hunk.is_some(), source_hunk.is_some()];
        let region = Region {
            base: &base[start..end],
            page: sides[0].take(start..end, page_hunk),
            source: sides[1].take(start..end, source_hunk),
        };
        let is_moved =
            |line: &Line<'_>| lone.contains(&line.hash.text) && !hashes[start..end].contains(&line.hash.text);
        let has_moved_line = region.page.iter().chain(region.source).any(is_moved);
        match region.agreed(has_changed).filter(|_| !has_moved_line) {
            Some(lines) => merged.agree(lines, &region),
            None => merged.disagree(&region, has_moved_line, on_conflict),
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
            return Some(vec![Line { blanks, ..if source_has_changed { *source } else { *page } }]);
        }
        if !source_has_changed {
            return Some(self.page.to_vec());
        }
        if !page_has_changed {
            return Some(self.source.to_vec());
        }
        let (page, source) = (text_hashes(self.page), text_hashes(self.source));
        // One side has made the other's change, and added to it.
        let holds = |longer: &[Hash], shorter: &[Hash]| {
            shorter.len() >= self.base.len().max(1)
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
            Some(if is_page_first { [self.page, self.source] } else { [self.source, self.page] }.concat())
        } else {
            None
        }
    }

    /// The page's lines without those on something else that were added below them, and those additions.
    fn split_off_additions(&self) -> (&[Line<'t>], &[Line<'t>]) {
        let is_known = !self.base.is_empty() && self.base.iter().all(|line| line.text != UNKNOWN);
        // A line that goes on with a sentence is a part of the edit.
        let starts_anew = |at: &usize| {
            self.page[*at].hash.follows_blank
                || self.page[at - 1].text.trim_end().ends_with(['.', '!', '?', '|', '。'])
        };
        let start = (self.base.len()..self.page.len()).find(|at| is_known && starts_anew(at));
        let (edited, added) = self.page.split_at(start.unwrap_or(self.page.len()));
        let is_related = |lines| share_in(&joined(lines), &joined(self.source)) >= UNRELATED_SHARE;
        if is_related(edited) && !is_related(added) { (edited, added) } else { (self.page, &[]) }
    }
}

fn joined(lines: &[Line<'_>]) -> String {
    lines.iter().map(|line| line.text).collect::<Vec<_>>().join("\n")
}

impl<'t> MergedLines<'t> {
    fn agree(&mut self, lines: Vec<Line<'t>>, region: &Region<'_, 't>) {
        self.lines.extend(lines);
        self.disputed_base.extend(region.source.iter().map(|line| line.hash));
    }

    fn disagree(&mut self, region: &Region<'_, 't>, has_moved_line: bool, on_conflict: OnConflict) {
        let (edited, added) = region.split_off_additions();
        match on_conflict {
            OnConflict::KeepPage => self.agree(region.page.to_vec(), region),
            OnConflict::TakeSource => self.agree([region.source, added].concat(), region),
            OnConflict::Report => {
                self.lines.extend(region.page);
                self.disputed_base.extend(region.base);
                // The next merge could not tell that the line was moved.
                self.disputed_base.extend(has_moved_line.then_some(LineHash::UNKNOWN));
                self.conflicts.push(Conflict {
                    key: None,
                    page: joined(edited),
                    source: joined(region.source),
                });
            }
        }
    }
}
