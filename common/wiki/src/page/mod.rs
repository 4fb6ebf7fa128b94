//! A Markdown page, parsed. Broken input gives a page and a warning, never a failure.

mod anchors;
mod comments;
mod dialects;
pub(crate) mod embedded;
mod front_matter;
mod headings;
mod link_syntax;
mod loose_links;
mod maths;
mod passages;
mod places;
mod properties;
mod references;
mod structure;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use anchors::Anchors;
use common::decode::{self, Decoded};
use common::text::{clip, one_line};
pub(crate) use dialects::is_no_wikilink;
pub use front_matter::{Fenced, FrontMatter, Placeholders, holds_placeholder};
pub(crate) use front_matter::{Mask, yaml};
pub use headings::{Heading, Part};
pub(crate) use link_syntax::{Form, WrittenLink};
pub use passages::Passage;
pub use references::{Link, LinkKind, Reference, Role};
pub(crate) use structure::{Block, BlockKind, Fence, Structure};

use crate::path;

pub const MAX_PAGE_BYTES: u64 = 8 << 20;
/// Longer titles, headings and descriptions are cut, so that one of them cannot fill a reply.
const MAX_TITLE_BYTES: usize = 300;
const MAX_DESCRIPTION_BYTES: usize = 600;

#[derive(Debug)]
pub struct Page {
    /// The whole file, without a byte order mark and with `\n` line ends.
    pub text: String,
    /// Changes whenever a byte of the file does.
    pub revision: String,
    pub title: String,
    pub front_matter: FrontMatter,
    /// Where the text after the front matter starts.
    pub body_start: usize,
    pub headings: Vec<Heading>,
    pub references: Vec<Reference>,
    /// From front matter, and `#tags` in the text.
    pub tags: Vec<String>,
    pub warning: Option<String>,
    pub has_broken_front_matter: bool,
    /// The targets of links to other pages, which a reader does not see.
    pub(crate) unseen: Vec<Range<usize>>,
    code: Vec<Range<usize>>,
    fences: Vec<Fence>,
    comments: Vec<Range<usize>>,
    maths: Vec<Range<usize>>,
    block_starts: Vec<usize>,
    lines: Lines,
}

pub fn revision(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

/// `markdown` without anything that some renderer takes for a comment.
pub fn without_comments(markdown: &str) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for comment in comment_spans(markdown) {
        text += &markdown[done..comment.start];
        done = comment.end;
    }
    text + &markdown[done..]
}

/// What [`without_comments`] cuts.
pub fn comment_spans(markdown: &str) -> Vec<std::ops::Range<usize>> {
    if comments::may_be_in(markdown) { Structure::cautious(markdown, false).comments } else { Vec::new() }
}

impl Page {
    pub fn parse(path: &str, bytes: &[u8]) -> Page {
        let Decoded { text, is_malformed } = decode::normalized(bytes);
        let lines = Lines::of(&text);
        let block = front_matter::read(&text);
        let structure = Structure::of(&text, block.end);
        let headings = headings::outline(&structure.headings, &lines);

        let mut warning = is_malformed.then(|| "is not UTF-8 text; save it as UTF-8".to_owned());
        // Broken front matter stays in the body, where it can be found and read.
        let has_broken_front_matter = block.fields.is_err();
        let (front_matter, body_start) = match block.fields {
            Ok(fields) => (fields, block.end),
            Err(problem) => {
                warning = Some(format!("has broken front matter: {}", clip(&problem, 200)));
                (FrontMatter::default(), 0)
            }
        };
        let (mut references, mut unseen) = (Vec::new(), Vec::new());
        for written in &structure.links {
            let Some(reference) = written.reference() else { continue };
            if reference.link.role == Role::Page {
                unseen.extend(written.inline_target());
            }
            references.push(reference);
        }
        unseen.sort_by_key(|span| span.start);
        references.extend(properties::references(&text[..body_start], &front_matter));
        let title = front_matter.text("title").or_else(|| structure.title());
        let title = title.unwrap_or_else(|| path::file_name(path::route(path)).to_owned());
        let mut tags = front_matter.tags();
        tags.extend(structure.tags.into_iter().map(|tag| text[tag].to_owned()));
        let mut seen = foldhash::HashSet::default();
        tags.retain(|tag| seen.insert(path::comparable(tag)));
        Page {
            revision: revision(bytes),
            title: clip(&one_line(&title), MAX_TITLE_BYTES).into_owned(),
            references,
            unseen,
            code: structure.code,
            fences: structure.fences,
            comments: structure.comments,
            maths: structure.maths,
            block_starts: structure.block_starts,
            text,
            front_matter,
            body_start,
            headings,
            tags,
            warning,
            has_broken_front_matter,
            lines,
        }
    }

    /// The links that may lead to other pages.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.references.iter().map(|reference| &reference.link).filter(|link| link.role == Role::Page)
    }

    /// Where its code is, inline or in blocks, in order.
    pub(crate) fn code(&self) -> &[Range<usize>] {
        &self.code
    }

    pub(crate) fn fences(&self) -> &[Fence] {
        &self.fences
    }

    /// Where its inline code is, with the backticks, in order.
    pub(crate) fn inline_code(&self) -> Vec<Range<usize>> {
        let fences: foldhash::HashSet<_> = self.fences.iter().map(|fence| fence.start).collect();
        let is_inline = |span: &&Range<usize>| {
            let code = &self.text[(*span).clone()];
            code.starts_with('`') && code.ends_with('`') && !fences.contains(&span.start)
        };
        self.code.iter().filter(is_inline).cloned().collect()
    }

    /// Where its comments are, in order. No reader sees them.
    pub fn comments(&self) -> &[Range<usize>] {
        &self.comments
    }

    /// Where its formulas are, with their dollar signs, in order.
    pub fn maths(&self) -> &[Range<usize>] {
        &self.maths
    }

    /// Whether it is what a move left behind.
    pub fn is_redirect(&self) -> bool {
        self.front_matter.get("superseded_by").is_some()
            && self.text[self.body_start..].trim_start().starts_with("> Superseded")
    }

    pub fn description(&self) -> String {
        clip(&one_line(&self.front_matter.text("description").unwrap_or_default()), MAX_DESCRIPTION_BYTES)
            .into_owned()
    }

    pub fn line_count(&self) -> usize {
        self.lines.count()
    }

    /// The first line after the front matter.
    pub fn body_line(&self) -> usize {
        self.lines.starts.partition_point(|&start| start < self.body_start) + 1
    }

    /// Lines `first` to `last`, counted from 1, without the final line end.
    pub fn lines(&self, first: usize, last: usize) -> &str {
        &self.text[self.line_span(first, last)]
    }

    /// Where `line` starts, or the end of the text if there is no such line.
    pub fn line_start(&self, line: usize) -> usize {
        self.lines.starts.get(line.max(1) - 1).copied().unwrap_or(self.text.len())
    }

    /// The last line up to `last` that is not blank, or `floor` if none after it is.
    pub fn last_filled_line(&self, floor: usize, last: usize) -> usize {
        (floor + 1..=last).rfind(|&line| !self.lines(line, line).trim().is_empty()).unwrap_or(floor)
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.lines.number_at(offset)
    }

    fn line_span(&self, first: usize, last: usize) -> Range<usize> {
        let (start, end) = (self.line_start(first), self.line_start(last.saturating_add(1).max(first)));
        start..end - usize::from(self.text[start..end].ends_with('\n'))
    }
}

#[derive(Debug)]
struct Lines {
    starts: Vec<usize>,
}

impl Lines {
    fn of(text: &str) -> Lines {
        let after_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        Lines { starts: [0].into_iter().chain(after_breaks).filter(|&start| start < text.len()).collect() }
    }

    fn count(&self) -> usize {
        self.starts.len()
    }

    fn number_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset)
    }
}
