//! Where in a page an anchor leads.

use percent_encoding::percent_decode_str;

use super::anchors::{loose, marks};
use super::headings::slug;
use super::{Heading, Page};

impl Page {
    /// The line of the heading, HTML id, `^block` or `L12` that `anchor` names.
    pub fn line_of(&self, anchor: &str) -> Option<usize> {
        let decoded = percent_decode_str(anchor).decode_utf8_lossy();
        let name = decoded.trim_start_matches("user-content-");
        if let Some(heading) = self.headings.iter().find(|heading| heading.id == name) {
            return Some(heading.line_start);
        }
        // Obsidian writes a heading below another as `outer#inner`.
        let nested = || name.split('#').try_fold(0, |outer, name| self.heading_after(outer, name));
        let innermost = name.rsplit('#').next().unwrap_or_default();
        let line_number = || name.strip_prefix('L')?.split('-').next()?.parse().ok();
        nested()
            .or_else(|| self.heading_after(0, name))
            .or_else(|| self.heading_after(0, innermost))
            .or_else(|| self.marked_line(innermost))
            .or_else(line_number)
    }

    /// The line of the first heading below `line` that is called `name`.
    fn heading_after(&self, line: usize, name: &str) -> Option<usize> {
        let later = || self.headings.iter().filter(|heading| heading.line_start > line);
        let wanted = loose(name);
        let is_alike = |heading: &&Heading| {
            let ascii_id = slug(&heading.title, |c| c.is_ascii_alphanumeric());
            !wanted.is_empty()
                && [&heading.id, &heading.title, &ascii_id].iter().any(|name| loose(name) == wanted)
        };
        let found = later().find(|heading| heading.title == name).or_else(|| later().find(is_alike));
        found.map(|heading| heading.line_start)
    }

    fn marked_line(&self, name: &str) -> Option<usize> {
        let wanted = loose(name);
        let mark = marks(&self.text).find(|mark| loose(mark.as_str()) == wanted)?;
        if !name.starts_with('^') {
            return Some(self.line_at(mark.start()));
        }
        // A block's mark ends the block, or has a paragraph to itself below a table, a list or a quotation.
        let end = self.text[..mark.start()].trim_end().len();
        let start = self.block_starts.iter().rfind(|&&start| start < end);
        Some(self.line_at(start.copied().unwrap_or(mark.start())))
    }
}
