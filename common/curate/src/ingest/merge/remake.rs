//! Merging into a page that an older converter made. Any of its lines may differ from the new conversion, and each
//! one that the person has left alone is to give way.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use common::text::prefix_chars;
use regex::Regex;

use super::Version;
use super::base::{Base, HARD_BREAK, Hash, hash};
use super::hunks::{diff, places};
use super::lines::{Line, text_hashes};
use super::words::Words;

/// Enough letters to tell one line from the others.
const OPENING_CHARS: usize = 24;

/// What takes the place of lines in which the page and the new conversion differ. `None` if the person has changed
/// text that the converter has changed too.
pub fn resolve<'t>(base: &[Hash], page: &[Line<'t>], source: &[Line<'t>]) -> Option<Vec<Line<'t>>> {
    let new = text_hashes(source);
    if new == base || new == text_hashes(page) {
        return Some(if text_hashes(page) == base { source } else { page }.to_vec());
    }
    with_additions(base, page, source)
        .or_else(|| page.iter().chain(source).all(is_comment).then(|| page.to_vec()))
}

/// Where a stretch can be cut so that an edit disputes no more than its own passage: at each line that the person has
/// left alone and that opens with the same letters as one new line. A cut is a place in `base`, `page` and `source`.
pub fn cuts(base: &[Hash], page: &[Line<'_>], source: &[Line<'_>]) -> Vec<[usize; 3]> {
    let letters = |line: &Line<'_>| line.text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let openings = |lines: &[Line<'_>]| -> Vec<Hash> {
        lines.iter().map(|line| hash(prefix_chars(&letters(line), OPENING_CHARS))).collect()
    };
    let [old, new] = [openings(page), openings(source)];
    let [in_old, in_new] = [places(&old), places(&new)];
    let in_base: HashMap<_, _> = same_lines(&text_hashes(page), base).into_iter().collect();
    let mut cuts = Vec::new();
    for (page_at, source_at) in same_lines(&old, &new) {
        let is_unique = in_old[&old[page_at]].is_some() && in_new[&new[source_at]].is_some();
        let Some(&base_at) = in_base.get(&page_at).filter(|_| is_unique) else { continue };
        cuts.push([base_at, page_at, source_at]);
        // The new line may instead be several old ones, joined.
        if letters(&page[page_at]) == letters(&source[source_at]) {
            cuts.push([base_at + 1, page_at + 1, source_at + 1]);
        }
    }
    cuts
}

/// The places in `old` and in `new` of each line that both have.
fn same_lines(old: &[Hash], new: &[Hash]) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for hunk in diff(old, new) {
        pairs.extend((old_at..hunk.base.start).zip(new_at..));
        old_at = hunk.base.end;
        new_at = hunk.side.end;
    }
    pairs.extend((old_at..old.len()).zip(new_at..));
    pairs
}

fn is_comment(line: &Line<'_>) -> bool {
    line.text.trim_start().starts_with("<!--") && line.text.ends_with("-->")
}

/// The source's lines with those that the person has added. An edited comment counts as added, since it is no claim of
/// the page that could be out of date. `None` if the person has changed or removed another line.
fn with_additions<'t>(base: &[Hash], page: &[Line<'t>], source: &[Line<'t>]) -> Option<Vec<Line<'t>>> {
    let words: Vec<_> = source.iter().map(|line| Words::of([line])).collect();
    let mut merged = Vec::new();
    let mut copied = 0;
    for edit in diff(base, &text_hashes(page)) {
        let added = &page[edit.side.clone()];
        let first = added.first().filter(|_| edit.base.is_empty() || added.iter().all(is_comment))?;
        let mut end = copied;
        if edit.base.end == base.len() {
            end = source.len();
        } else if let Some(above) = page[..edit.side.start].last() {
            // An addition goes below the new line that is most like the one that it stood below.
            let above = Words::of([above]);
            let expected = (edit.base.start * source.len()).div_ceil(base.len());
            let likeness = |at: &usize| (above.count_in(&words[*at]), Reverse(expected.abs_diff(at + 1)));
            end = (copied..source.len()).max_by_key(likeness).map_or(copied, |at| at + 1);
            // A paragraph does not go into a table or a list.
            while first.hash.follows_blank && source.get(end).is_some_and(|next| !next.hash.follows_blank) {
                end += 1;
            }
        }
        merged.extend(&source[copied..end]);
        merged.extend(added);
        copied = end;
    }
    merged.extend(&source[copied..]);
    Some(merged)
}

/// The first converter wrote speaker notes as a section, and comments as footnotes, which `wiki-safe` shows. This gives
/// the numbers of such lines in `page`, each with the text that it must have if the merge keeps it.
pub fn hidden_remarks(base: &Base, page: &Version<'_>, source: &Version<'_>) -> Vec<(usize, String)> {
    static FOOTNOTE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[\^comment-\d+\](: *)?").expect("a valid pattern"));
    let hashes =
        |lines: &[Line<'_>]| lines.iter().map(|line| line.hash.text | HARD_BREAK).collect::<HashSet<_>>();
    let [in_page, in_source] = [hashes(&page.lines), hashes(&source.lines)];
    let in_base: HashSet<_> = base.lines.iter().map(|line| line.text | HARD_BREAK).collect();
    let has_changed_lines = !in_base.is_subset(&in_page);
    let remarks: Vec<_> =
        source.lines.iter().filter(|line| is_comment(line)).map(|line| Words::of([line])).collect();
    // What a person has added below the last notes is no part of them.
    let is_note = |line: &Line<'_>| {
        let words = Words::of([line]);
        in_base.contains(&(line.hash.text | HARD_BREAK))
            || (has_changed_lines && remarks.iter().any(|remark| words.is_mostly_in(remark)))
    };

    let mut hidden = Vec::new();
    let mut is_in_slide = false;
    let mut is_in_notes = false;
    for (at, line) in page.lines.iter().enumerate() {
        if line.text.starts_with("<!-- Slide ") {
            is_in_slide = true;
            is_in_notes = false;
        }
        let starts_notes = is_in_slide && line.text == "### Notes";
        is_in_notes |= starts_notes;
        if is_comment(line) || in_source.contains(&(line.hash.text | HARD_BREAK)) {
            continue;
        }
        let footnote = FOOTNOTE.captures(line.text);
        let is_definition =
            line.text.starts_with("[^") && footnote.as_ref().is_some_and(|found| found.get(1).is_some());
        let text = FOOTNOTE.replace_all(line.text, |found: &regex::Captures| {
            found.get(1).filter(|_| !is_definition).map_or(String::new(), |colon| colon.as_str().to_owned())
        });
        if is_definition || starts_notes || (is_in_notes && is_note(line)) {
            hidden.push((at, format!("<!-- {} -->", text.replace("-->", "--&gt;"))));
        } else if footnote.is_some() {
            hidden.push((at, text.into_owned()));
        }
    }
    hidden
}

impl<'p> Version<'p> {
    /// With other texts for some lines, which are still compared as they were.
    pub fn with_texts(mut self, texts: &'p [(usize, String)]) -> Version<'p> {
        for (at, text) in texts {
            self.lines[*at].text = text;
        }
        self
    }
}
