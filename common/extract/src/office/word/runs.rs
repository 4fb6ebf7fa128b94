//! What a paragraph holds.

use roxmltree::Node;

use super::notes::NoteKind;
use super::styles::RunFormat;
use super::{HIDDEN, Reader, TRACKED, switch};
use crate::Outcome;
use crate::model::{Inline, Style, Warnings, is_blank, symbols, underlines, words};
use crate::office::math;
use crate::xml::{self, attribute, descendants, find, flag, name};

/// What a run may hold that shows no text. A note's own mark is written from its reference.
const UNSEEN: [&str; 9] = [
    "rPr",
    "softHyphen",
    "lastRenderedPageBreak",
    "delText",
    "delInstrText",
    "footnoteRef",
    "endnoteRef",
    "annotationRef",
    "separator",
];

impl Reader<'_, '_> {
    /// `inherited` is the format of the paragraph's style.
    pub(super) fn add_inlines(
        &mut self,
        parent: Node<'_, '_>,
        inherited: &RunFormat,
        line: &mut Vec<Inline>,
    ) -> Outcome<()> {
        for node in xml::elements(parent) {
            self.add_inline(node, inherited, line)?;
        }
        Ok(())
    }

    pub(super) fn add_inline(
        &mut self,
        node: Node<'_, '_>,
        inherited: &RunFormat,
        line: &mut Vec<Inline>,
    ) -> Outcome<()> {
        let start = line.len();
        match name(node) {
            "r" => self.add_run(node, &self.styles.of_run_in_line(node, inherited), line)?,
            "del" | "moveFrom" => self.warnings.add(TRACKED),
            "ins" | "moveTo" => {
                self.warnings.add(TRACKED);
                self.add_inlines(node, inherited, line)?;
            }
            "oMath" | "oMathPara" => line.extend(self.formula(node, inherited)),
            "hyperlink" => {
                self.add_inlines(node, inherited, line)?;
                underlines::remove(line.get_mut(start..).unwrap_or_default());
                if let Some(address) = self.relations.target(node) {
                    link(line, start, address, attribute(node, "anchor"));
                }
            }
            "fldSimple" => {
                self.fields.begin(node, start);
                self.fields.add_code(attribute(node, "instr").unwrap_or_default());
                self.fields.separate(start);
                self.add_inlines(node, inherited, line)?;
                self.fields.end(node.has_children(), line);
            }
            "sdt" => self.add_control(node, inherited, line)?,
            "subDoc" => line.push(Inline::Unread("subdocument".into())),
            // Some programs put a paragraph's breaks and text straight into it.
            "t" | "br" | "drawing" => self.add_content(node, inherited, line)?,
            tag if tag.ends_with("Pr") => {}
            _ => self.add_inlines(node, inherited, line)?,
        }
        Ok(())
    }

    fn formula(&mut self, node: Node<'_, '_>, inherited: &RunFormat) -> Option<Inline> {
        let is_hidden = |run: Node<'_, '_>| self.styles.of_run(run, inherited).is_hidden();
        if descendants(node, "r").any(is_hidden) {
            self.warnings.add(HIDDEN);
        }
        let shows_something = !descendants(node, "r").all(is_hidden);
        shows_something.then(|| Inline::Formula(math::latex_without(node, &is_hidden)))
    }

    /// A content control. Its content is what it shows, unless data or a tick overrules that.
    fn add_control(
        &mut self,
        control: Node<'_, '_>,
        inherited: &RunFormat,
        line: &mut Vec<Inline>,
    ) -> Outcome<()> {
        let start = line.len();
        self.add_inlines(control, inherited, line)?;
        let start = start.min(line.len());
        let shown = match find(control, &["sdtPr", "checkbox"]) {
            _ if is_blank(&line[start..]) && control.descendants().any(|node| name(node) == "vanish") => None,
            Some(checkbox) if words(&line[start..]).trim().chars().count() <= 1 => {
                Some(Inline::checkbox(switch(checkbox, "checked") == Some(true)))
            }
            _ => self.bound.text_of(control).map(Inline::plain),
        };
        if let Some(shown) = shown {
            line.truncate(start);
            line.push(shown);
        }
        Ok(())
    }

    fn add_run(&mut self, run: Node<'_, '_>, format: &RunFormat, line: &mut Vec<Inline>) -> Outcome<()> {
        let mut nodes = xml::elements(run).into_iter();
        while let Some(node) = nodes.next() {
            match name(node) {
                "fldChar" => self.fields.mark(node, format.is_hidden(), line),
                "instrText" => self.fields.add_code(node.text().unwrap_or_default()),
                "t" if self.fields.is_in_code() => self.fields.add_code(node.text().unwrap_or_default()),
                tag if UNSEEN.contains(&tag) || self.fields.is_in_code() => {}
                // Some versions of Word hide a comment's reference, and still show the comment.
                "commentReference" => line.extend(self.notes.comment(node)),
                "t" | "tab" | "br"
                    if format.is_hidden() && node.text().is_none_or(|text| text.trim().is_empty()) => {}
                _ if format.is_hidden() => self.warnings.add(HIDDEN),
                "t" | "sym" if self.is_white_on_white(run, format) => {
                    if name(node) == "sym" || node.text().is_some_and(|text| !text.trim().is_empty()) {
                        self.warnings.add(Warnings::WHITE_TEXT);
                    }
                    line.push(Inline::plain(" "));
                }
                tag @ ("footnoteReference" | "endnoteReference") => {
                    let kind =
                        if tag == "footnoteReference" { NoteKind::Footnote } else { NoteKind::Endnote };
                    let mut mark = Vec::new();
                    let has_mark = flag(node, "customMarkFollows") == Some(true);
                    if has_mark && let Some(next) = nodes.next() {
                        self.add_content(next, format, &mut mark)?;
                    }
                    line.push(self.notes.note(
                        kind,
                        node,
                        has_mark.then(|| words(&mark)),
                        &mut self.warnings,
                    ));
                }
                _ => self.add_content(node, format, line)?,
            }
        }
        Ok(())
    }

    fn add_content(&mut self, node: Node<'_, '_>, format: &RunFormat, line: &mut Vec<Inline>) -> Outcome<()> {
        let style = format.style();
        match name(node) {
            // Only `br` breaks a line.
            "t" => symbols::add_run(
                line,
                &node.text().unwrap_or_default().replace('\n', " "),
                format.font(),
                style,
            ),
            "sym" => {
                let code = attribute(node, "char").and_then(|code| u32::from_str_radix(code, 16).ok());
                match code.and_then(char::from_u32) {
                    Some(sign) => {
                        let font = attribute(node, "font").unwrap_or(format.font());
                        symbols::add_run(line, &sign.to_string(), font, style);
                    }
                    None => line.push(Inline::Unread("symbol".into())),
                }
            }
            "tab" | "ptab" => {
                let style = Style { underlined: style.underlined, ..Style::default() };
                line.push(Inline::Text { text: "\t".into(), style });
            }
            "br" | "cr" => line.push(Inline::plain("\n")),
            "noBreakHyphen" => line.push(Inline::Text { text: "-".into(), style }),
            "pgNum" => line.push(Inline::plain(super::fields::PAGE_NUMBER)),
            "ruby" => {
                for (part, before, after) in [("rubyBase", "", ""), ("rt", "(", ")")] {
                    let Some(part) = find(node, &[part]) else { continue };
                    line.push(Inline::plain(before));
                    self.add_inlines(part, format, line)?;
                    line.push(Inline::plain(after));
                }
            }
            "drawing" | "pict" | "object" => {
                let floating = self.floating.len();
                self.add_drawing(node, line)?;
                // A box within the line parts the words around it, though its text comes after the paragraph.
                if self.floating.len() > floating && find(node, &["anchor"]).is_none() {
                    line.push(Inline::plain(" "));
                }
            }
            "contentPart" => line.push(Inline::Unread("ink".into())),
            "symEx" => {
                let code = attribute(node, "char").and_then(|code| u32::from_str_radix(code, 16).ok());
                line.extend(code.and_then(char::from_u32).map(Inline::plain));
            }
            _ if node.has_children() => self.add_inline(node, format, line)?,
            "continuationSeparator"
            | "bookmarkStart"
            | "bookmarkEnd"
            | "commentRangeStart"
            | "commentRangeEnd"
            | "proofErr" => {}
            tag => line.push(Inline::Unread(format!("element {tag}"))),
        }
        Ok(())
    }
}

/// Makes a link of `line` from `start` onwards.
pub fn link(line: &mut Vec<Inline>, start: usize, address: &str, anchor: Option<&str>) {
    let text = line.split_off(start.min(line.len()));
    let target = anchor.map_or_else(|| address.to_owned(), |anchor| format!("{address}#{anchor}"));
    line.push(Inline::Link { target, text });
}
