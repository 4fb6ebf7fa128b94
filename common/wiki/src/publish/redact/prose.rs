//! Keeping the text and code that the parser has found, and nothing between them but Markdown's own marks.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::{Captures, Regex};

use super::{Context, Cut, links};
use crate::markup::{joined, pattern, span_at, starts_line};
use crate::page::{Block, BlockKind, Structure};
use crate::path::comparable;

/// The marks of headings, lists, quotes, tables, rules and emphasis.
static MARKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:[ \t#>*_+=|:\\-]|[0-9]{1,9}[.)])*"));

/// Obsidian's name for a paragraph, which it does not show.
static BLOCK_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^| )\^[A-Za-z0-9-]{4,}$"));

pub(super) fn cuts(text: &str, context: &Context<'_>) -> Vec<Cut> {
    let mut structure = Structure::cautious(text, context.is_mdx);
    structure.add_loose_links(text);
    let mut cuts = links::cuts(text, &structure, context);
    cuts.extend(structure.comments.iter().cloned().map(Cut::out));
    cuts.extend(unused_footnotes(text, &structure).into_iter().map(Cut::out));
    let block_ids = BLOCK_ID.find_iter(if text.contains('^') { text } else { "" }).map(|id| id.range());
    cuts.extend(
        block_ids
            .filter(|id| {
                span_at(&structure.code, id.end - 1).is_none()
                    && span_at(&structure.maths, id.end - 1).is_none()
            })
            .map(Cut::out),
    );

    let known = [structure.prose, structure.code, cuts.iter().map(|cut| cut.span.clone()).collect()].concat();
    let mut gap_start = 0;
    for span in joined(known).into_iter().chain(Some(text.len()..text.len())) {
        cuts.extend(unrendered(text, gap_start..span.start).map(Cut::out));
        gap_start = span.end;
    }
    cuts
}

/// A footnote is only rendered if the page refers to it.
fn unused_footnotes(text: &str, structure: &Structure) -> Vec<Range<usize>> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\^([^\[\]\n]+)\](:)?"));
    let is_reference =
        |found: &Captures<'_>| found.get(2).is_none() || !starts_line(text, found.get_match().start());
    let used: HashSet<_> =
        NAME.captures_iter(text).filter(is_reference).map(|found| comparable(&found[1])).collect();
    let is_unused = |block: &&Block| matches!(&block.kind, BlockKind::Footnote(name) if !used.contains(&comparable(name)));
    structure.blocks.iter().filter(is_unused).map(|block| block.span.clone()).collect()
}

/// What a gap holds besides marks: a link's definition, or cells that their table has no column for.
fn unrendered(text: &str, gap: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = gap.start;
    text[gap].split('\n').filter_map(move |line| {
        let marks = if line.is_empty() { 0 } else { MARKS.find(line).map_or(0, |marks| marks.end()) };
        let rest = start + marks..start + line.len();
        start = rest.end + 1;
        (!rest.is_empty()).then_some(rest)
    })
}
