//! What a person has added among the lines of a conflict. Such a note is not in dispute, so it stays when the source's
//! text is taken.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::base::{Hash, UNKNOWN};
use super::hunks::diff;
use super::lines::{Line, text_hashes};
use super::words::Words;

/// For each line of `page`, whether it is a part of a note.
pub fn find(base: &[Hash], page: &[Line<'_>], source: &[Line<'_>]) -> Vec<bool> {
    let mut is_note = vec![false; page.len()];
    if base.contains(&UNKNOWN) || source.is_empty() {
        return is_note;
    }
    let (mut blocks, replaced) = new_blocks(base, page);
    let in_source: HashSet<Hash> = text_hashes(source).into_iter().collect();
    let mut in_page = counts(text_hashes(page));
    // The base has no text, so the person's versions of the replaced lines are known by their likeness to the source's.
    let disputed = Words::of(source.iter().filter(|line| !take_one(&mut in_page, line)));
    blocks.sort_by_cached_key(|block| Reverse(Words::of(&page[block.clone()]).count_in(&disputed)));
    let mut edited = 0;
    for block in blocks {
        let lines = &page[block.clone()];
        let is_shared = lines.iter().all(|line| in_source.contains(&line.hash.text))
            && lines.iter().any(|line| line.text.contains(char::is_alphanumeric));
        if is_shared || (edited < replaced && Words::of(lines).is_related_to(&disputed)) {
            edited += lines.len();
        } else {
            is_note[block].fill(true);
        }
    }
    if replaced > 0 && edited == 0 {
        // Any of the lines may be the edit.
        is_note.fill(false);
    }
    // A note goes with its section, rather than join the one above.
    let lost_heading = page.iter().zip(&is_note).position(|(line, is_note)| line.is_heading() && !is_note);
    if let Some(heading) = lost_heading.filter(|_| !source.iter().any(Line::is_heading)) {
        is_note[heading..].fill(false);
    }
    is_note
}

fn counts(hashes: impl IntoIterator<Item = Hash>) -> HashMap<Hash, usize> {
    let mut counts = HashMap::new();
    for hash in hashes {
        *counts.entry(hash).or_default() += 1;
    }
    counts
}

/// Whether a copy of `line` was left in `counts`.
fn take_one(counts: &mut HashMap<Hash, usize>, line: &Line<'_>) -> bool {
    let Some(count) = counts.get_mut(&line.hash.text).filter(|count| **count > 0) else { return false };
    *count -= 1;
    true
}

/// The page's new text, by sentences and items, and the number of the base's lines that the page has nowhere.
fn new_blocks(base: &[Hash], page: &[Line<'_>]) -> (Vec<Range<usize>>, usize) {
    let hunks = diff(base, &text_hashes(page));
    let mut removed = counts(hunks.iter().flat_map(|hunk| &base[hunk.base.clone()]).copied());
    let goes_on = |at: usize| {
        !page[at].hash.follows_blank
            && page[at].text.trim_start().starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
            && !page[at - 1].text.ends_with(['.', '!', '?', '|', '。'])
    };
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for at in hunks.into_iter().flat_map(|hunk| hunk.side) {
        if take_one(&mut removed, &page[at]) {
            continue;
        }
        if let Some(block) = blocks.last_mut().filter(|block| block.end == at && goes_on(at)) {
            block.end += 1;
        } else {
            blocks.push(at..at + 1);
        }
    }
    (blocks, removed.values().sum())
}

/// The source's lines with the page's notes. A note stays above them all, or else ends the section that it was in.
pub fn with_notes<'t>(source: &[Line<'t>], page: &[Line<'t>], is_note: &[bool]) -> Vec<Line<'t>> {
    let mut section_ends = HashMap::new();
    let mut end = source.len();
    for (at, line) in source.iter().enumerate().rev().filter(|(_, line)| line.is_heading()) {
        section_ends.insert(line.hash.text, end);
        end = at;
    }
    let first_section_end = end;

    let mut placed: Vec<_> = source.iter().enumerate().map(|(at, line)| (at, true, *line)).collect();
    let mut place = None;
    for (at, (line, is_note)) in page.iter().zip(is_note).enumerate() {
        if *is_note {
            placed.push((place.unwrap_or(0), false, *line));
            continue;
        }
        if let Some((.., first)) = placed.first_mut().filter(|_| place.is_none() && at > 0) {
            // The person has chosen the space below the note.
            first.blanks = line.blanks;
        }
        place = Some(match line.is_heading() {
            true => section_ends.get(&line.hash.text).copied().unwrap_or(source.len()),
            false => place.unwrap_or(first_section_end),
        });
    }
    placed.sort_by_key(|(place, is_source, _)| (*place, *is_source));
    placed.into_iter().map(|(.., line)| line).collect()
}
