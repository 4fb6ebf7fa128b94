//! Where a page has code, since some code is run by Obsidian and other code only shows an example.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::markup::span_at;

pub(super) struct Block {
    pub language: String,
    /// Its content, without the marks of the quotes and lists around it.
    pub lines: Vec<Range<usize>>,
}

#[derive(Default)]
pub(super) struct Code {
    /// Fenced ones. MDX and MkDocs indent prose.
    pub blocks: Vec<Block>,
    /// With their backticks.
    pub inline: Vec<Range<usize>>,
    block_spans: Vec<Range<usize>>,
}

impl Code {
    /// Of the Markdown that begins at `start`.
    pub fn of(text: &str, start: usize) -> Code {
        let mut code = Code::default();
        let mut open = None;
        for (event, span) in Parser::new_ext(&text[start..], Options::ENABLE_FOOTNOTES).into_offset_iter() {
            let span = start + span.start..start + span.end;
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    let language = info.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
                    open = Some(Block { language, lines: Vec::new() });
                    code.block_spans.push(span);
                }
                Event::Text(_) => {
                    if let Some(block) = &mut open {
                        block.lines.push(span);
                    }
                }
                Event::End(TagEnd::CodeBlock) => code.blocks.extend(open.take()),
                Event::Code(_) => code.inline.push(span),
                _ => {}
            }
        }
        code
    }

    pub fn is_inline(&self, offset: usize) -> bool {
        span_at(&self.inline, offset).is_some()
    }

    pub fn holds(&self, offset: usize) -> bool {
        self.is_inline(offset) || span_at(&self.block_spans, offset).is_some()
    }
}
