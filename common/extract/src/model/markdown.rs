//! A document's blocks as Markdown.

use std::collections::HashMap;

use common::text::{is_plain, one_line};

use super::{Block, Document, Inline, Label, Remarks, Warnings, escape, flatten};
use crate::{Converted, MAX_TEXT_BYTES, Outcome, too_much_text};

pub(super) struct Writer {
    pub remarks: Remarks,
    pub warnings: Warnings,
    /// The definitions of footnotes, which end the document.
    pub notes: Vec<String>,
    pub note_labels: HashMap<String, usize>,
    pub comment_count: usize,
    /// HTML comments wait for the end of their block, since one inside a heading would become part of a title.
    pub pending_comments: Vec<String>,
}

/// A level of the list that is being written.
struct Level {
    depth: usize,
    /// The columns before its markers, and before its items' text.
    indent: usize,
    text_indent: usize,
    /// The number of its last item, if Markdown counts that.
    number: Option<u32>,
}

impl Document {
    pub fn into_markdown(self, remarks: Remarks) -> Outcome<Converted> {
        let mut writer = Writer::new(remarks, self.warnings);
        let text = writer.document(self.blocks)?;
        Ok(Converted { text, title: self.title, warnings: writer.warnings.into_sentences() })
    }
}

impl Writer {
    fn new(remarks: Remarks, warnings: Warnings) -> Writer {
        let (notes, note_labels, pending_comments) = Default::default();
        Writer { remarks, warnings, notes, note_labels, comment_count: 0, pending_comments }
    }

    fn document(&mut self, blocks: Vec<Block>) -> Outcome<String> {
        let mut text = self.blocks(blocks)?;
        for note in self.notes.drain(..).chain(self.pending_comments.drain(..)) {
            text.extend(["\n\n", &note]);
        }
        Ok(text)
    }

    /// The text of an HTML comment. The notes within it are written apart, so that none reaches the page's end.
    pub(super) fn private(&mut self, blocks: Vec<Block>) -> String {
        let mut inner = Writer::new(Remarks::Shown, std::mem::take(&mut self.warnings));
        let mut text = inner.inline(flatten(blocks));
        for note in &inner.notes {
            text.extend([" ", note]);
        }
        self.warnings = inner.warnings;
        text
    }

    fn blocks(&mut self, blocks: Vec<Block>) -> Outcome<String> {
        let mut text = String::new();
        let mut list = Vec::new();
        let mut typed_number = None;
        for block in blocks {
            let continues_list = !list.is_empty() && matches!(block, Block::Item { .. });
            if !matches!(block, Block::Item { .. }) {
                list.clear();
            }
            let markdown = match block {
                Block::Heading { level, text } => self.heading(level, text),
                Block::Paragraph(text) => self.paragraph(text, &mut typed_number),
                Block::Item { depth, label, blocks } => item(&mut list, depth, label, &self.blocks(blocks)?),
                Block::Table(table) => self.table(table)?,
                Block::Code { language, text } => code(&language, &text),
                Block::Formula(latex) if latex.trim().is_empty() => continue,
                Block::Formula(latex) => format!("$${}$$", escape::formula(&latex)),
                Block::Quote(blocks) => prefixed(&self.blocks(blocks)?, "> ", "> "),
                Block::Markdown(markdown) => markdown.trim().to_owned(),
                Block::Place(place) => escape::comment(&place),
                Block::SpeakerNotes(blocks) => self.speaker_notes(blocks)?,
            };
            let comments = self.pending_comments.drain(..).map(|comment| (comment, false));
            for (markdown, is_tight) in [(markdown, continues_list)].into_iter().chain(comments) {
                if !text.is_empty() && !markdown.is_empty() {
                    text += if is_tight { "\n" } else { "\n\n" };
                }
                text += &markdown;
            }
            if text.len() > MAX_TEXT_BYTES {
                return Err(too_much_text());
            }
        }
        Ok(text)
    }

    fn heading(&mut self, level: usize, mut text: Vec<Inline>) -> String {
        for inline in &mut text {
            if let Inline::Text { style, .. } = inline {
                (style.bold, style.italic) = (false, false);
            }
        }
        match one_line(&self.inline(text)) {
            text if text.is_empty() => text,
            text => format!("{} {}", "#".repeat(level.clamp(1, 6)), escape::heading(text)),
        }
    }

    /// `typed_number` is the number that the last paragraph started with.
    fn paragraph(&mut self, text: Vec<Inline>, typed_number: &mut Option<u32>) -> String {
        let text = self.inline(text);
        let mut lines = Vec::new();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let label = line.split(char::is_whitespace).next().unwrap_or_default();
            let number = markdown_number(label);
            lines.push(match number {
                Some(_) if !follows(*typed_number, number) => line.replacen(label, &uncounted(label), 1),
                Some(_) => {
                    let item = line[label.len()..].trim_start();
                    format!("{}{}", &line[..line.len() - item.len()], escape::line_start(item))
                }
                None => escape::line_start(line).into_owned(),
            });
            *typed_number = number;
        }
        lines.join("\n")
    }

    fn speaker_notes(&mut self, blocks: Vec<Block>) -> Outcome<String> {
        let text = match self.remarks {
            Remarks::Shown => self.blocks(blocks)?,
            Remarks::Commented => self.private(blocks),
        };
        Ok(match self.remarks {
            _ if text.trim().is_empty() => String::new(),
            Remarks::Shown => format!("### Notes\n\n{text}"),
            Remarks::Commented => escape::comment(&format!("Speaker notes: {text}")),
        })
    }
}

/// An item whose label Markdown cannot count, such as `2.1` or `(b)`, is a bullet that starts with that label.
fn item(list: &mut Vec<Level>, depth: usize, label: Label, text: &str) -> String {
    if text.is_empty() && label == Label::Bullet {
        return String::new();
    }
    let mut sibling = None;
    while list.last().is_some_and(|level| level.depth >= depth) {
        sibling = list.pop();
    }
    let indent = sibling.as_ref().map(|level| level.indent).or(list.last().map(|level| level.text_indent));
    let indent = indent.unwrap_or(0);
    let label = match label {
        Label::Bullet => String::new(),
        Label::Text(label) => one_line(&label),
    };
    let number = markdown_number(&label);
    let is_in_sequence = follows(sibling.and_then(|level| level.number), number);
    // A comment ends a list, so that the next one can start at another number.
    let separator =
        if number.is_some() && !is_in_sequence && list.is_empty() { "\n<!-- -->\n\n" } else { "" };
    let is_counted = number.is_some() && (is_in_sequence || list.is_empty());
    let (marker, label) = match number {
        _ if label.is_empty() => ("* ".to_owned(), label),
        Some(_) if is_counted => (format!("{label} "), String::new()),
        Some(_) => ("* ".to_owned(), format!("{} ", uncounted(&label))),
        None => ("* ".to_owned(), format!("{} ", escape::line_start(&escape::text(&label)))),
    };
    let text_indent = indent + marker.len();
    list.push(Level { depth, indent, text_indent, number: number.filter(|_| is_counted) });
    let first = format!("{separator}{}{marker}", " ".repeat(indent));
    prefixed(&format!("{label}{text}"), &first, &" ".repeat(text_indent))
}

/// The number of a label that starts a list in Markdown: `3.` or `3)`.
fn markdown_number(label: &str) -> Option<u32> {
    let digits = label.strip_suffix(['.', ')'])?;
    (digits.len() <= 9 && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.parse().ok())?
}

/// Markdown renumbers a list from its first item, so it shows `number` only if that starts or continues one.
fn follows(previous: Option<u32>, number: Option<u32>) -> bool {
    previous.is_none_or(|previous| Some(previous + 1) == number)
}

fn uncounted(label: &str) -> String {
    escape::with_backslashes(label, |c| !c.is_ascii_digit())
}

fn prefixed(text: &str, first: &str, rest: &str) -> String {
    if text.is_empty() {
        return if first == rest { String::new() } else { first.trim_end().to_owned() };
    }
    let lines = text.lines().enumerate().map(|(at, line)| {
        let prefix = if at == 0 { first } else { rest };
        if line.is_empty() { prefix.trim_end().to_owned() } else { format!("{prefix}{line}") }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn code(language: &str, text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let language = if is_plain(language, "+#-_.") { language } else { "" };
    let fence = escape::fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end().trim_start_matches(['\r', '\n']))
}
