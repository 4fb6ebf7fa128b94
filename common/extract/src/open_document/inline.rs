//! What a paragraph holds: spans, links, fields, notes and comments.

use roxmltree::Node;

use super::styles::Format;
use super::{HIDDEN, Kind, Reader, characters, drawings, forms, has_content};
use crate::Outcome;
use crate::model::{Inline, symbols, underlines};
use crate::xml::{attribute, find, name, number};

/// Of one `text:s`. Code is indented with these.
const MAX_SPACES: usize = 200;

impl<'a> Reader<'a, '_> {
    pub(super) fn add_inlines(
        &mut self,
        parent: Node<'a, 'a>,
        format: Format<'a>,
        line: &mut Vec<Inline>,
    ) -> Outcome<()> {
        for node in parent.children() {
            self.add_inline(node, format, line)?;
        }
        Ok(())
    }

    pub(super) fn add_inline(
        &mut self,
        node: Node<'a, 'a>,
        format: Format<'a>,
        line: &mut Vec<Inline>,
    ) -> Outcome<()> {
        let styled = |text: &str| Inline::Text { text: text.to_owned(), style: format.style };
        let change = || attribute(node, "change-id");
        if matches!(name(node), "variable-set" | "variable-input") {
            self.set_variable(node);
        }
        match name(node) {
            "change-start" => self.open_deletions.extend(change().filter(|id| self.deletions.contains(id))),
            "change-end" => self.open_deletions.retain(|id| Some(*id) != change()),
            "span" => self.add_inlines(node, self.styles.format(node, "text", format), line)?,
            "a" => {
                let mut text = Vec::new();
                // A link's own style gives it a colour.
                self.add_inlines(node, Format { is_white: false, ..format }, &mut text)?;
                underlines::remove(&mut text);
                match attribute(node, "href").filter(|target| !target.starts_with('#') && !text.is_empty()) {
                    Some(target) => add_link(target, text, line),
                    None => line.extend(text),
                }
            }
            _ if !self.open_deletions.is_empty() => {}
            _ if format.is_hidden => {
                if has_content(node) {
                    self.warnings.add(HIDDEN);
                }
            }
            _ if node.is_text() && self.is_white_on_white(node, format) => {
                self.has_lost_white |= has_content(node);
                line.push(Inline::plain(" "));
            }
            _ if node.is_text() => add_text(node.text().unwrap_or_default(), format, line),
            "s" => line.push(styled(&" ".repeat(number(node, "c").unwrap_or(1).min(MAX_SPACES)))),
            "tab" => line.push(styled("\t")),
            "line-break" => line.push(styled("\n")),
            "note" => line.push(self.note(node)?),
            "annotation" => line.push(self.comment(node)?),
            "ruby-text" => line.push(styled(&format!("({})", characters(node)))),
            "fieldmark" | "fieldmark-start" => line.extend(forms::fieldmark(node)),
            "hidden-text" if self.condition_hides(node) => self.warnings.add(HIDDEN),
            "hidden-text" if let Some(text) = attribute(node, "string-value") => line.push(styled(text)),
            "conditional-text" if let Some(holds) = self.condition(node) => {
                line.extend(attribute(node, &format!("string-value-if-{holds}")).map(styled));
            }
            "drop-down" if !has_content(node) => {
                line.extend(forms::selection(node).map(|text| styled(&text)))
            }
            "variable-set" | "user-field-get" | "expression"
                if attribute(node, "display") == Some("none") => {}
            // These differ from page to page, or stand in the file as `???`.
            "page-number" | "page-count" if self.is_in_margin || self.kind == Kind::Slides => {}
            "sheet-name" | "file-name" | "title" | "date" | "time"
                if self.is_in_margin && self.kind == Kind::Sheets => {}
            "number" | "script" | "event-listeners" | "binary-data" => {}
            _ if drawings::is_shape(node) => self.shape(node, line)?,
            // A field holds the text that it last showed.
            _ => self.add_inlines(node, format, line)?,
        }
        Ok(())
    }

    fn note(&mut self, note: Node<'a, 'a>) -> Outcome<Inline> {
        let citation = find(note, &["note-citation"]);
        let label =
            citation.map(|mark| attribute(mark, "label").map_or_else(|| characters(mark), str::to_owned));
        let blocks = find(note, &["note-body"]).map(|body| self.blocks(body)).transpose()?;
        Ok(Inline::Note { label: label.unwrap_or_default(), blocks: blocks.unwrap_or_default() })
    }

    pub(super) fn comment(&mut self, annotation: Node<'a, 'a>) -> Outcome<Inline> {
        let author = find(annotation, &["creator"]).map(characters).unwrap_or_default();
        Ok(Inline::Comment { author, blocks: self.blocks(annotation)? })
    }
}

/// An editor cuts a link wherever its look changes, even within a word.
fn add_link(target: &str, mut text: Vec<Inline>, line: &mut Vec<Inline>) {
    // A relative address starts within the package, as if that were a folder.
    let target = target.strip_prefix("../").unwrap_or(target);
    match line.last_mut() {
        Some(Inline::Link { target: last, text: start }) if last == target => start.append(&mut text),
        _ => line.push(Inline::Link { target: target.to_owned(), text }),
    }
}

/// Any run of white space in the XML is one space.
fn add_text(text: &str, format: Format<'_>, line: &mut Vec<Inline>) {
    if !text.contains(['\n', '\t', '\r']) && !text.contains("  ") {
        return symbols::add_run(line, text, format.font, format.style);
    }
    let mut collapsed = String::with_capacity(text.len());
    for c in text.chars().map(|c| if c.is_ascii_whitespace() { ' ' } else { c }) {
        if c != ' ' || !collapsed.ends_with(' ') {
            collapsed.push(c);
        }
    }
    symbols::add_run(line, &collapsed, format.font, format.style);
}
