//! A Markdown page, parsed. Broken input gives a page and a warning, never a failure.

mod dialects;
mod front_matter;
mod headings;
mod passages;
mod structure;
#[cfg(test)]
mod tests;

use std::ops::Range;

use common::text::{clip, one_line};
pub use front_matter::FrontMatter;
pub use headings::Heading;
pub use passages::Passage;
pub use structure::{Link, LinkKind};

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
    pub links: Vec<Link>,
    /// From front matter, and `#tags` in the text.
    pub tags: Vec<String>,
    pub warning: Option<String>,
    /// The targets of links to other pages, which a reader does not see.
    pub(crate) unseen: Vec<Range<usize>>,
    block_starts: Vec<usize>,
    lines: Lines,
}

impl Page {
    pub fn parse(path: &str, bytes: &[u8]) -> Page {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.into_owned()
        };
        let lines = Lines::of(&text);
        let block = front_matter::read(&text);
        let mut structure = structure::read(&text, block.end);
        let headings = headings::outline(&structure.headings, &lines);

        let mut warning =
            (malformed || text.contains('\0')).then(|| "is not UTF-8 text; save it as UTF-8".to_owned());
        // Broken front matter stays in the body, where it can be found and read.
        let (front_matter, body_start) = match block.fields {
            Ok(fields) => (fields, block.end),
            Err(problem) => {
                warning = Some(format!("has broken front matter: {}", clip(&problem, 200)));
                (FrontMatter::default(), 0)
            }
        };
        for target in
            front_matter.values_except(&[]).iter().rev().filter_map(|value| dialects::property_target(value))
        {
            structure.link(target, LinkKind::Wiki);
        }
        let title = front_matter.text("title").or_else(|| structure.title(&text, block.end));
        let title = title.unwrap_or_else(|| path::file_name(path::route(path)).to_owned());
        let mut tags = [front_matter.tags(), structure.tags].concat();
        let mut seen = foldhash::HashSet::default();
        tags.retain(|tag| seen.insert(path::comparable(tag)));
        Page {
            revision: format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes)),
            title: clip(&one_line(&title), MAX_TITLE_BYTES).into_owned(),
            links: structure.links,
            unseen: structure.unseen,
            block_starts: structure.block_starts,
            text,
            front_matter,
            body_start,
            headings,
            tags,
            warning,
            lines,
        }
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

    fn line_span(&self, first: usize, last: usize) -> Range<usize> {
        let start_of =
            |line: usize| self.lines.starts.get(line.max(1) - 1).copied().unwrap_or(self.text.len());
        let (start, end) = (start_of(first), start_of(last.saturating_add(1).max(first)));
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
