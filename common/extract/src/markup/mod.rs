//! reStructuredText and AsciiDoc, as the reader of the built manual sees them. One file is read alone: what it
//! includes is marked, and never opened.

mod asciidoc;
mod html;
pub mod markdown;
mod rst;

use common::decode;
use serde::{Deserialize, Serialize};

use crate::model::{Block, Inline, Label, Remarks, Style};
use crate::{Converted, Failure, Outcome};

/// Of lists, quotations and directives within each other.
const MAX_NESTING: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Syntax {
    ReStructuredText,
    AsciiDoc,
}

pub fn convert(text: &str, syntax: Syntax) -> Outcome<Converted> {
    let text = decode::with_plain_line_ends(decode::without_mark(text));
    let document = match syntax {
        Syntax::ReStructuredText => rst::read(&text)?,
        Syntax::AsciiDoc => asciidoc::read(&text)?,
    };
    // A built manual shows none of its authors' remarks.
    document.into_markdown(Remarks::Commented)
}

fn too_deep() -> Failure {
    Failure::TooLarge(format!("nests blocks more than {MAX_NESTING} deep"))
}

fn included(file: &str) -> Inline {
    Inline::Unread(format!("included file {}", file.trim()))
}

fn bold(text: Vec<Inline>) -> Vec<Inline> {
    restyled(text, &|style| style.bold = true)
}

fn italic(text: Vec<Inline>) -> Vec<Inline> {
    restyled(text, &|style| style.italic = true)
}

fn restyled(text: Vec<Inline>, change: &dyn Fn(&mut Style)) -> Vec<Inline> {
    let restyle = |inline| match inline {
        Inline::Text { text, mut style } => {
            change(&mut style);
            Inline::Text { text, style }
        }
        Inline::Link { target, text } => Inline::Link { target, text: restyled(text, change) },
        other => other,
    };
    text.into_iter().map(restyle).collect()
}

/// `blocks` after a label such as `Note`, which shares the line of their first paragraph.
fn labelled(mut label: Vec<Inline>, mut blocks: Vec<Block>) -> Vec<Block> {
    if !blocks.is_empty() && !crate::model::words(&label).ends_with([':', '.', '?', '!']) {
        label.push(Inline::plain(":"));
    }
    let mut line = bold(label);
    match blocks.first_mut() {
        Some(Block::Paragraph(text)) => {
            line.push(Inline::plain(" "));
            text.splice(..0, line);
        }
        _ => blocks.insert(0, Block::Paragraph(line)),
    }
    blocks
}

fn admonition(label: &str, blocks: Vec<Block>) -> Block {
    Block::Quote(labelled(vec![Inline::plain(label)], blocks))
}

/// A term and what is said of it, as an item, so that it is clear where the description ends.
fn definition(term: Vec<Inline>, mut blocks: Vec<Block>) -> Block {
    match blocks.first_mut() {
        Some(Block::Paragraph(text)) => {
            text.splice(..0, term.into_iter().chain([Inline::plain("\n")]));
        }
        _ => blocks.insert(0, Block::Paragraph(term)),
    }
    item(Label::Bullet, blocks)
}

fn item(label: Label, blocks: Vec<Block>) -> Block {
    Block::Item { depth: 0, label, blocks }
}
