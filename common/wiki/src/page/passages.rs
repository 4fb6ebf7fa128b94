//! Cutting a page into passages: whole lines, within one section, and whole blocks where they fit.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Page;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// The nearest heading above its text, if any.
    pub heading: String,
    pub line_start: usize,
    pub line_end: usize,
    /// Its place in the page's text.
    pub span: Range<usize>,
    /// Where the text after its opening headings starts.
    pub content_start: usize,
}

/// Lines that stay together if they can.
struct Block<'a> {
    first: usize,
    last: usize,
    heading: Option<&'a str>,
}

impl Page {
    /// Passages of about `target` bytes at most, in order. Every page has one.
    pub fn passages(&self, target: usize) -> Vec<Passage> {
        let mut passages: Vec<Passage> = Vec::new();
        let mut heading = "";
        for block in self.blocks(target) {
            let span = self.line_span(block.first, block.last);
            heading = block.heading.unwrap_or(heading);
            let content_start = if block.heading.is_some() { span.end } else { span.start };
            match passages.last_mut() {
                // Headings belong to the text that follows them.
                Some(open) if open.content_start == open.span.end && open.span.len() < target => {
                    (open.line_end, open.span.end, open.content_start) =
                        (block.last, span.end, content_start);
                    heading.clone_into(&mut open.heading);
                }
                Some(open) if block.heading.is_none() && span.end - open.span.start <= target => {
                    (open.line_end, open.span.end) = (block.last, span.end);
                }
                _ => passages.push(Passage {
                    heading: heading.to_owned(),
                    line_start: block.first,
                    line_end: block.last,
                    span,
                    content_start,
                }),
            }
        }
        if passages.is_empty() {
            let line_end = self.line_count().max(1);
            passages.push(Passage {
                line_start: 1,
                line_end,
                span: self.line_span(1, line_end),
                ..Passage::default()
            });
        }
        passages
    }

    /// The body's blocks, without blank lines around them. One over `target` comes line by line.
    fn blocks(&self, target: usize) -> Vec<Block<'_>> {
        let mut starts: Vec<usize> =
            self.block_starts.iter().map(|&offset| self.lines.number_at(offset)).collect();
        starts.extend(self.headings.iter().map(|heading| heading.line_start));
        starts.extend([self.body_line(), self.line_count() + 1]);
        starts.sort_unstable();
        starts.dedup();

        let has_text = |line: &usize| !self.lines(*line, *line).trim().is_empty();
        let mut headings = self.headings.iter().peekable();
        let mut blocks = Vec::new();
        for bounds in starts.windows(2) {
            let mut heading =
                headings.next_if(|heading| heading.line_start < bounds[1]).map(|heading| &*heading.title);
            let lines = bounds[0]..bounds[1];
            let (Some(first), Some(last)) = (lines.clone().find(has_text), lines.clone().rfind(has_text))
            else {
                continue;
            };
            if self.line_span(first, last).len() <= target {
                blocks.push(Block { first, last, heading });
            } else {
                blocks.extend(lines.filter(has_text).map(|line| Block {
                    first: line,
                    last: line,
                    heading: heading.take(),
                }));
            }
        }
        blocks
    }
}
