//! Fences that are no plain code: those that a site runs or hides, and those that hold Markdown.

use std::ops::Range;

use super::{Context, Cut, elements, visibility};
use crate::markup::lists;

/// Fences that a site runs and does not show.
const PROGRAMS: &str =
    "base button dataview dataviewjs datacorejsx eval_rst mdx-code-block meta-bind query tasks";
/// Quarto and R Markdown show the code of these chunks, unless an option says otherwise.
const CHUNKS: &str = "bash js julia ojs python r sh sql";
const MAX_NESTING: usize = 4;

/// `nesting` counts the fences that `text` is within.
pub(super) fn cuts(
    text: &str,
    info: &str,
    span: Range<usize>,
    context: &Context<'_>,
    nesting: usize,
) -> Vec<Cut> {
    let fence = &text[span.clone()];
    let mut words = info.split([' ', ',', '}']);
    let language = words.next().unwrap_or_default();
    if lists(PROGRAMS, language) || words.any(|word| word == "hidden") {
        return vec![Cut::out(span)];
    }
    // MyST and Obsidian's admonitions put Markdown into fences.
    match language.strip_prefix('{').or_else(|| language.strip_prefix("ad-")) {
        None if language == "mermaid" => {
            let is_unseen = |line: &str| line.starts_with("%%") || line.starts_with("click ");
            let unseen = lines(text, span)
                .filter(|line| is_unseen(text[line.clone()].trim_start_matches([' ', '\t', '>'])));
            unseen.map(Cut::out).collect()
        }
        None => Vec::new(),
        Some(name)
            if name.is_empty()
                || name.starts_with('.')
                || name.starts_with("code")
                || lists(CHUNKS, name) =>
        {
            let is_hidden =
                ["echo", "include", "remove-", "hide-"].iter().any(|option| has_option(fence, option));
            Vec::from_iter(is_hidden.then(|| Cut::out(span)))
        }
        Some(name) if visibility::frames_text(name) && nesting < MAX_NESTING => {
            markdown(text, span, context, nesting)
        }
        Some(_) => vec![Cut::out(span)],
    }
}

/// Whether the first line of a chunk, or one of its lines of options, has `name`.
fn has_option(fence: &str, name: &str) -> bool {
    let mut lines = fence.lines();
    let first = lines.next().into_iter();
    first
        .chain(lines.take_while(|line| line.trim_start().starts_with(['#', ':', '/', '-'])))
        .any(|line| line.contains(name))
}

/// Removes the two lines of a fence, so that the next step reads its content as Markdown.
fn markdown(text: &str, span: Range<usize>, context: &Context<'_>, nesting: usize) -> Vec<Cut> {
    let fence = text[span.clone()].trim_end();
    let Some((first, last)) = fence.find('\n').zip(fence.rfind('\n')) else { return vec![Cut::out(span)] };
    let Some(options) = elements::directive_options(&fence[first..last], context) else {
        return vec![Cut::out(span)];
    };
    let content = span.start + first + options..span.start + last;
    let mut cuts = elements::nested_cuts(&text[content.clone()], context, nesting + 1);
    for cut in &mut cuts {
        cut.span = content.start + cut.span.start..content.start + cut.span.end;
    }
    cuts.extend([Cut::out(span.start..content.start), Cut::out(content.end..span.end)]);
    cuts
}

fn lines(text: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    text[span.clone()].split_inclusive('\n').scan(span.start, |end, line| {
        *end += line.len();
        Some(*end - line.len()..*end)
    })
}
