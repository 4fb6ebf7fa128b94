//! What one side has changed, cut into the pieces that can merge with the other side's changes.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::base::Hash;
use super::lines::{Line, TEXT_LEVEL, text_hashes};
use super::words::Words;

/// After this, a difference is still right but no longer the smallest.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// Lines of the base, and those that one side has in their place.
pub struct Hunk {
    pub base: Range<usize>,
    pub side: Range<usize>,
    /// The level of the section in which `base` ends, if the side has moved or removed that section. What the other
    /// side adds to its end then has no place.
    pub displaced_level: Option<u8>,
}

impl Hunk {
    fn new(base: Range<usize>, side: Range<usize>) -> Hunk {
        Hunk { base, side, displaced_level: None }
    }
}

/// The base, whose lines are only known where a side still has them.
struct Known<'l, 't> {
    base: &'l [Hash],
    lines: HashMap<Hash, &'l Line<'t>>,
}

impl<'l, 't> Known<'l, 't> {
    fn line(&self, at: usize) -> Option<&'l Line<'t>> {
        self.lines.get(&self.base[at]).copied()
    }

    /// The place and the level of the last heading in `range`.
    fn last_heading(&self, range: Range<usize>) -> Option<(usize, u8)> {
        range.rev().find_map(|at| self.line(at).filter(|line| line.is_heading()).map(|line| (at, line.level)))
    }
}

/// The changes of `side`, in order. `other` is the other side.
pub fn changes<'t>(base: &[Hash], side: &[Line<'t>], other: &[Line<'t>]) -> Vec<Hunk> {
    let known = Known { base, lines: side.iter().chain(other).map(|line| (line.hash.text, line)).collect() };
    let hashes = text_hashes(side);
    let hunks = diff(base, &hashes);
    let mut all = reordered_spans(base, &hashes, &hunks);
    for span in &mut all {
        let level = known.last_heading(span.base.clone()).map(|(_, level)| level);
        span.displaced_level = Some(level.unwrap_or(TEXT_LEVEL - 1));
    }
    let is_in_span = |hunk: &Hunk| {
        let next = all.partition_point(|span| span.base.end < hunk.base.end);
        all.get(next).is_some_and(|span| span.base.start <= hunk.base.start)
    };
    let others = hunks.into_iter().filter(|hunk| !is_in_span(hunk));
    let others: Vec<_> = others.flat_map(|hunk| by_section(hunk, side, &known)).collect();
    all.extend(others);
    all.sort_by_key(|hunk| (hunk.base.start, hunk.base.end));
    all
}

pub fn diff(base: &[Hash], side: &[Hash]) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut base_at, mut side_at) = (0, 0);
    for step in capture_diff_slices_deadline(Algorithm::Myers, base, side, Some(Instant::now() + DIFF_TIME)) {
        let hunk =
            Hunk::new(base_at..base_at + step.old_range().len(), side_at..side_at + step.new_range().len());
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

/// The place of each line, or `None` for one that is there more than once.
pub fn places(lines: &[Hash]) -> HashMap<Hash, Option<usize>> {
    let mut places = HashMap::new();
    for (at, hash) in lines.iter().enumerate() {
        places.entry(*hash).and_modify(|place| *place = None).or_insert(Some(at));
    }
    places
}

/// One hunk for each stretch in which lines have changed places.
///
/// Among moved lines, a diff pairs a repeated line with any of its copies. So a stretch goes on, in both directions,
/// up to an anchor: a line that both texts have once, and that has not moved.
fn reordered_spans(base: &[Hash], side: &[Hash], hunks: &[Hunk]) -> Vec<Hunk> {
    let (in_base, in_side) = (places(base), places(side));
    let (mut anchors, mut moved) = (Vec::new(), Vec::new());
    for (at, hash) in base.iter().enumerate() {
        if let (Some(Some(_)), Some(Some(side_at))) = (in_base.get(hash), in_side.get(hash)) {
            let hunk = hunks.get(hunks.partition_point(|hunk| hunk.base.end <= at));
            let list =
                if hunk.is_some_and(|hunk| hunk.base.contains(&at)) { &mut moved } else { &mut anchors };
            list.push([at, *side_at]);
        }
    }
    // The gaps between anchors that a line has left and entered. A gap has the number of the anchor after it.
    let gaps = |line: &[usize; 2]| {
        let [from, to] = [0, 1].map(|text| anchors.partition_point(|anchor| anchor[text] < line[text]));
        (from.min(to), from.max(to))
    };
    let mut stretches: Vec<_> = moved.iter().map(gaps).collect();
    stretches.sort_unstable();
    stretches.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    let span = |(first, last): (usize, usize)| {
        let start = first.checked_sub(1).map_or([0, 0], |anchor| anchors[anchor].map(|at| at + 1));
        let end = anchors.get(last).copied().unwrap_or([base.len(), side.len()]);
        Hunk::new(start[0]..end[0], start[1]..end[1])
    };
    stretches.into_iter().map(span).collect()
}

/// Parts a change to a section from the sections that were added after it, and notes the removal of a section.
fn by_section(hunk: Hunk, side: &[Line<'_>], known: &Known<'_, '_>) -> Vec<Hunk> {
    let new_lines = &side[hunk.side.clone()];
    let new_heading = new_lines.iter().position(Line::is_heading);
    if let Some((heading, level)) = known.last_heading(hunk.base.clone()) {
        let old_lines = (heading..hunk.base.end).filter_map(|at| known.line(at));
        let is_renamed = new_heading.is_some()
            && (heading + 1 == hunk.base.end || Words::of(old_lines).is_related_to(&Words::of(new_lines)));
        // A heading that goes alone leaves its text, and whatever is added to that text.
        let is_bare = heading + 1 == hunk.base.end
            && hunk.base.end < known.base.len()
            && known.line(hunk.base.end).is_some_and(|line| !line.is_heading());
        if !is_renamed && !is_bare {
            return vec![Hunk { displaced_level: Some(level), ..hunk }];
        }
    } else if let Some(heading) = new_heading
        && new_lines.len() > 1
        && !hunk.base.is_empty()
        && hunk.base.clone().all(|at| known.line(at).is_some())
    {
        let (end, heading) = (hunk.base.end, hunk.side.start + heading);
        let mut hunks = line_by_line(Hunk::new(hunk.base, hunk.side.start..heading));
        hunks.push(Hunk::new(end..end, heading..hunk.side.end));
        return hunks;
    }
    line_by_line(hunk)
}

/// Lines that were changed one for one, as rows of a table are, are each a change of their own.
fn line_by_line(hunk: Hunk) -> Vec<Hunk> {
    match hunk.base.len() == hunk.side.len() {
        true => {
            hunk.base.zip(hunk.side).map(|(base, side)| Hunk::new(base..base + 1, side..side + 1)).collect()
        }
        false => vec![hunk],
    }
}
