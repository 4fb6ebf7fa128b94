//! The text of a shape, a cell or a title: paragraphs, lists and runs.

use roxmltree::Node;
use unicode_normalization::char::decompose_compatible;

use super::bullets::Numbering;
use super::text_style::{LEVELS, ListStyle, RunStyle};
use crate::model::paragraphs::{is_listing, is_monospaced};
use crate::model::{Block, Inline, Position, Style, is_blank, symbols, words};
use crate::office::math;
use crate::package::Relations;
use crate::xml::{attribute, elements, find, flag, name, number};

pub struct TextReader<'a> {
    pub relations: &'a Relations,
    pub inherited: Option<&'a ListStyle>,
    /// What a field of a type, such as `slidenum`, shows. `None` leaves the text that was stored with it.
    pub field: &'a dyn Fn(&str) -> Option<String>,
    /// Whether a run that nothing sets off is white on white, and so to be left out.
    pub is_unseen: &'a dyn Fn(Node<'_, '_>) -> bool,
}

/// The text of a shape outside a slide, which inherits nothing.
pub fn text_body(body: Node<'_, '_>, relations: &Relations) -> Vec<Block> {
    TextReader::new(relations).body(body)
}

impl<'a> TextReader<'a> {
    pub fn new(relations: &'a Relations) -> TextReader<'a> {
        TextReader { relations, inherited: None, field: &|_| None, is_unseen: &|_| false }
    }

    pub fn body(&self, body: Node<'_, '_>) -> Vec<Block> {
        let mut list_style = ListStyle::read(find(body, &["lstStyle"]));
        if let Some(inherited) = self.inherited {
            list_style = list_style.inheriting(inherited);
        }
        let mut numbering = Numbering::default();
        let mut blocks = Vec::new();
        for paragraph in elements(body).into_iter().filter(|node| name(*node) == "p") {
            let properties = find(paragraph, &["pPr"]);
            let level =
                properties.and_then(|properties| number(properties, "lvl")).unwrap_or(0).min(LEVELS - 1);
            let style = list_style.paragraph(level, properties);
            let mut line = Vec::new();
            self.add_runs(paragraph, &style.run, &mut line);
            if is_blank(&line) {
                numbering.skip(level, &style);
                continue;
            }
            blocks.push(match (numbering.label(level, &style), line.as_slice()) {
                (Some(label), _) => Block::item(level, label, line),
                (None, [Inline::Formula(latex)]) => Block::Formula(latex.clone()),
                (None, _) => Block::Paragraph(line),
            });
        }
        listing(&blocks).map_or(blocks, |listing| vec![listing])
    }

    fn add_runs(&self, parent: Node<'_, '_>, inherited: &RunStyle, line: &mut Vec<Inline>) {
        for node in elements(parent) {
            match name(node) {
                "pPr" | "endParaRPr" => {}
                "br" => line.push(Inline::plain("\n")),
                "r" | "fld" => self.add_run(node, inherited, line),
                "oMath" => {
                    if node.prev_sibling_element().is_some_and(|before| name(before) == "oMath") {
                        line.push(Inline::plain("\n"));
                    }
                    line.push(Inline::Formula(with_plain_letters(&math::latex(node))));
                }
                "t" => line.push(Inline::plain(node.text().unwrap_or_default())),
                _ => self.add_runs(node, inherited, line),
            }
        }
    }

    fn add_run(&self, run: Node<'_, '_>, inherited: &RunStyle, line: &mut Vec<Inline>) {
        let computed = attribute(run, "type").and_then(self.field);
        let text = computed.as_deref().or_else(|| find(run, &["t"])?.text()).unwrap_or_default();
        let properties = find(run, &["rPr"]);
        let mut run_style = RunStyle::read(properties);
        run_style.inherit(inherited);
        if !run_style.is_set_off && !text.trim().is_empty() && (self.is_unseen)(run) {
            return line.push(Inline::plain(" "));
        }
        let font = run_style.font.as_deref().unwrap_or_default();
        let is_set = |key| properties.and_then(|properties| flag(properties, key)) == Some(true);
        let style = Style {
            bold: is_set("b"),
            italic: is_set("i"),
            struck: run_style.is_struck == Some(true),
            underlined: run_style.is_underlined == Some(true) && find(run, &["rPr", "hlinkClick"]).is_none(),
            code: is_monospaced(font),
            position: match run_style.baseline.unwrap_or_default() {
                rise if rise > 0.0 => Position::Superscript,
                rise if rise < 0.0 => Position::Subscript,
                _ => Position::Baseline,
            },
        };
        let mut pieces = Vec::new();
        // A theme's font, such as `+mn-lt`, has no symbols.
        let symbol_font =
            run_style.symbol_font.as_deref().filter(|font| !font.starts_with('+')).unwrap_or(font);
        for piece in text.split_inclusive(is_symbol) {
            let (letters, symbol) = piece.split_at(piece.trim_end_matches(is_symbol).len());
            for (text, font) in [(letters, font), (symbol, symbol_font)] {
                if !text.is_empty() {
                    symbols::add_run(&mut pieces, text, font, style);
                }
            }
        }
        match (properties.and_then(|properties| link(properties, self.relations)), line.last_mut()) {
            (Some(address), Some(Inline::Link { target, text })) if target == address => text.extend(pieces),
            (Some(address), _) => line.push(Inline::Link { target: address.to_owned(), text: pieces }),
            (None, _) => line.extend(pieces),
        }
    }
}

/// The address that a click on a run or a shape opens. A jump to a slide, or a macro, has none.
pub fn link<'r>(properties: Node<'_, '_>, relations: &'r Relations) -> Option<&'r str> {
    let click = find(properties, &["hlinkClick"])?;
    let action = attribute(click, "action").unwrap_or_default();
    let opens_address = action.is_empty() || action.contains("hlinkfile") || action.contains("hlinkpres");
    relations.target(click).filter(|target| opens_address && !target.starts_with('#'))
}

/// DrawingML stores a formula's `x` as `𝑥`, which no search finds. LaTeX slants the plain letter by itself.
fn with_plain_letters(latex: &str) -> String {
    let mut plain = String::with_capacity(latex.len());
    for c in latex.chars() {
        match c {
            '\u{1d434}'..='\u{1d467}' | '\u{1d6e2}'..='\u{1d71b}' | 'ℎ' => {
                decompose_compatible(c, |letter| plain.push(letter))
            }
            _ => plain.push(c),
        }
    }
    plain
}

fn is_symbol(c: char) -> bool {
    ('\u{f000}'..='\u{f0ff}').contains(&c)
}

/// `blocks` as a listing, which keeps its indentation, if they are several lines in a font for code.
fn listing(blocks: &[Block]) -> Option<Block> {
    let line = |block: &Block| match block {
        Block::Paragraph(line) if is_listing(line) => Some(words(line)),
        _ => None,
    };
    let text = blocks.iter().map(line).collect::<Option<Vec<_>>>()?.join("\n");
    text.trim().contains('\n').then(|| Block::Code { language: String::new(), text })
}
