//! A document as its reader sees it. Each format's reader builds this, and one writer turns it into Markdown, so
//! that lists, tables, notes and escapes are the same in every format.

pub mod escape;
mod inline;
mod markdown;
pub mod numerals;
pub mod paragraphs;
pub mod pictures;
pub mod symbols;
mod table;
#[cfg(test)]
mod tests;
pub mod underlines;
mod warnings;

use serde::{Deserialize, Serialize};
pub use table::{Cell, Table};
pub use warnings::Warnings;

#[derive(Debug, Default)]
pub struct Document {
    pub title: Option<String>,
    pub blocks: Vec<Block>,
    pub warnings: Warnings,
}

/// How comments and speaker notes are written. Their authors did not mean them for a document's audience.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Remarks {
    /// As footnotes and sections, for whoever could open the file anyway.
    Shown,
    /// As HTML comments, which `wiki-safe` and site generators leave out.
    Commented,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Block {
    /// `level` counts from 1.
    Heading {
        level: usize,
        text: Vec<Inline>,
    },
    Paragraph(Vec<Inline>),
    /// An item of a list. It nests under the last item before it that has a lower `depth`.
    Item {
        depth: usize,
        label: Label,
        blocks: Vec<Block>,
    },
    Table(Table),
    Code {
        language: String,
        text: String,
    },
    /// LaTeX, on a line of its own.
    Formula(String),
    Quote(Vec<Block>),
    /// Where the text that follows stands in the original, such as `Slide 3`.
    Place(String),
    SpeakerNotes(Vec<Block>),
    /// What another converter has written.
    Markdown(String),
}

/// What stands before an item of a list.
#[derive(Debug, Clone, PartialEq)]
pub enum Label {
    Bullet,
    /// As it is displayed: `3.`, `2.1`, `(b)`, `☑`.
    Text(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Inline {
    /// A line end in `text` breaks the line.
    Text {
        text: String,
        style: Style,
    },
    Link {
        target: String,
        text: Vec<Inline>,
    },
    /// LaTeX.
    Formula(String),
    /// `name` is the picture's file within the document.
    Picture {
        description: String,
        name: String,
    },
    /// A footnote or an endnote, at its mark. `label` is the mark that a reader sees.
    Note {
        label: String,
        blocks: Vec<Block>,
    },
    /// A reviewer's comment, at the end of what it is about.
    Comment {
        author: String,
        blocks: Vec<Block>,
    },
    /// Something visible that cannot be given as text, such as `embedded object`. The writer marks the place and
    /// adds the warning.
    Unread(String),
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    /// Never written as such. It only makes ±, ≤ or ≥ of a lone sign.
    pub underlined: bool,
    pub code: bool,
    pub position: Position,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Position {
    #[default]
    Baseline,
    Superscript,
    Subscript,
}

impl Block {
    pub fn paragraph(text: impl Into<String>) -> Block {
        Block::Paragraph(vec![Inline::plain(text)])
    }

    pub fn heading(level: usize, text: impl Into<String>) -> Block {
        Block::Heading { level, text: vec![Inline::plain(text)] }
    }

    pub fn item(depth: usize, label: Label, text: Vec<Inline>) -> Block {
        Block::Item { depth, label, blocks: vec![Block::Paragraph(text)] }
    }

    pub fn unread(what: impl Into<String>) -> Block {
        Block::Paragraph(vec![Inline::Unread(what.into())])
    }
}

impl Inline {
    pub fn plain(text: impl Into<String>) -> Inline {
        Inline::Text { text: text.into(), style: Style::default() }
    }

    pub fn code(text: impl Into<String>) -> Inline {
        Inline::Text { text: text.into(), style: Style { code: true, ..Style::default() } }
    }

    pub fn checkbox(is_ticked: bool) -> Inline {
        Inline::plain(if is_ticked { "☒" } else { "☐" })
    }

    /// `part` is the picture's path within the document.
    pub fn picture(description: Option<&str>, part: Option<&str>) -> Inline {
        Inline::Picture {
            description: description
                .filter(|text| pictures::is_description(text))
                .unwrap_or_default()
                .to_owned(),
            name: part
                .and_then(|part| part.rsplit(['/', '\\']).next())
                .filter(|name| !name.is_empty())
                .unwrap_or("image")
                .to_owned(),
        }
    }
}

/// Whether `text` shows nothing.
pub fn is_blank(text: &[Inline]) -> bool {
    text.iter().all(|inline| match inline {
        Inline::Text { text, .. } | Inline::Formula(text) => text.trim().is_empty(),
        Inline::Link { text, .. } => is_blank(text),
        _ => false,
    })
}

/// The words of `text`, without its styles, pictures and notes.
pub fn words(text: &[Inline]) -> String {
    if text.iter().any(underlines::is_underlined) {
        return words(&underlines::resolved(text.to_vec()));
    }
    let words_of = |inline: &Inline| match inline {
        Inline::Text { text, .. } | Inline::Formula(text) => text.clone(),
        Inline::Link { text, .. } => words(text),
        _ => String::new(),
    };
    text.iter().map(words_of).collect()
}

/// `blocks` as lines of running text, for a place that cannot hold blocks, such as a table's cell.
pub fn flatten(blocks: Vec<Block>) -> Vec<Inline> {
    flatten_within(0, blocks)
}

/// Such lines cannot be indented, so an item's bullet tells how deep it lies: `•`, `◦`, `▪`, `▪▪` and so on.
fn bullet_of_level(level: usize) -> String {
    const MAX_SIGNS: usize = 8;
    match level {
        0 => "•".to_owned(),
        1 => "◦".to_owned(),
        _ => "▪".repeat((level - 1).min(MAX_SIGNS)),
    }
}

/// `outer_levels` counts the items that hold `blocks`.
fn flatten_within(outer_levels: usize, blocks: Vec<Block>) -> Vec<Inline> {
    let mut lines = Vec::new();
    // The depths of the items that the next one may nest under.
    let mut parents = Vec::new();
    for block in blocks {
        if !matches!(block, Block::Item { .. }) {
            parents.clear();
        }
        let line = match block {
            Block::Heading { text, .. } | Block::Paragraph(text) => text,
            Block::Item { depth, label, blocks } => {
                parents.truncate(parents.partition_point(|parent| *parent < depth));
                let level = outer_levels + parents.len();
                parents.push(depth);
                let label = match label {
                    Label::Bullet => format!("{} ", bullet_of_level(level)),
                    Label::Text(label) if level == 0 => format!("{label} "),
                    Label::Text(label) => format!("{} {label} ", bullet_of_level(level)),
                };
                [Inline::plain(label)].into_iter().chain(flatten_within(level + 1, blocks)).collect()
            }
            Block::Table(table) => table.into_lines(),
            Block::Code { text, .. } => vec![Inline::code(text)],
            Block::Formula(latex) => vec![Inline::Formula(latex)],
            Block::Quote(blocks) => flatten_within(outer_levels, blocks),
            Block::SpeakerNotes(blocks) => vec![Inline::Comment { author: String::new(), blocks }],
            Block::Markdown(text) => vec![Inline::plain(text)],
            Block::Place(_) => continue,
        };
        if !is_blank(&line) {
            if !lines.is_empty() {
                lines.push(Inline::plain("\n"));
            }
            lines.extend(line);
        }
    }
    lines
}
