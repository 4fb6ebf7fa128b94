//! Fonts, the formats of cells, and text in several fonts.

use std::collections::HashMap;
use std::rc::Rc;

use crate::model::{Inline, Style, symbols};
use crate::office::number_format::{NumberFormat, built_in};

#[derive(Debug, Default)]
pub struct Font {
    pub name: String,
    pub style: Style,
}

#[derive(Debug, Default, Clone)]
pub struct CellFormat {
    pub number: Rc<NumberFormat>,
    pub font: Rc<Font>,
    /// TRUE and FALSE are drawn as a checkbox.
    pub is_checkbox: bool,
}

#[derive(Debug, Default)]
pub struct Styles {
    pub is_1904: bool,
    pub fonts: Vec<Rc<Font>>,
    number_formats: HashMap<u32, Rc<NumberFormat>>,
    cell_formats: Vec<CellFormat>,
    fallback: CellFormat,
}

impl Styles {
    pub fn add_number_format(&mut self, id: u32, code: &str) {
        self.number_formats.insert(id, Rc::new(NumberFormat::parse(code)));
    }

    /// The fonts and number formats must be known by now.
    pub fn add_cell_format(&mut self, number_id: u32, font: usize, is_checkbox: bool) {
        let number = self.number_formats.entry(number_id);
        let number = number.or_insert_with(|| Rc::new(NumberFormat::parse(built_in(number_id)))).clone();
        let font = self.fonts.get(font).cloned().unwrap_or_default();
        self.cell_formats.push(CellFormat { number, font, is_checkbox });
    }

    pub fn cell_format(&self, index: u32) -> &CellFormat {
        self.cell_formats.get(index as usize).unwrap_or(&self.fallback)
    }
}

#[derive(Debug, Default)]
pub struct RichText {
    pub text: String,
    /// Where each run starts in `text`. A run without a font, and text before the first run, has the cell's.
    runs: Vec<(usize, Option<Rc<Font>>)>,
}

impl From<String> for RichText {
    fn from(text: String) -> RichText {
        RichText { text, runs: Vec::new() }
    }
}

impl RichText {
    /// `runs` are places in `units`, each with an index into `fonts`.
    pub fn of_utf16(units: &[u16], runs: &[(u16, u16)], fonts: &[Rc<Font>]) -> RichText {
        let mut text = RichText::default();
        let mut start = 0;
        let mut font = None;
        for (next_start, next_font) in runs {
            let end = usize::from(*next_start).clamp(start, units.len());
            text.push(&String::from_utf16_lossy(&units[start..end]), font);
            start = end;
            font = fonts.get(usize::from(*next_font)).cloned();
        }
        text.push(&String::from_utf16_lossy(&units[start..]), font);
        text
    }

    pub fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    pub fn push(&mut self, text: &str, font: Option<Rc<Font>>) {
        if !text.is_empty() && (font.is_some() || !self.runs.is_empty()) {
            self.runs.push((self.text.len(), font));
        }
        self.text += text;
    }

    /// Bold and italics are kept only where they set a part of the text off from the rest. On whole cells they
    /// are decoration, and their marks would fill the table.
    pub fn add_to(&self, line: &mut Vec<Inline>, cell_font: &Font) {
        let first = (0, None);
        let starts = || [&first].into_iter().chain(&self.runs);
        let runs = || {
            let ends = self.runs.iter().map(|(start, _)| *start).chain([self.text.len()]);
            let runs = starts().zip(ends).filter(|((start, _), end)| start < end);
            runs.map(|((start, font), end)| (&self.text[*start..end], font.as_deref().unwrap_or(cell_font)))
        };
        let is_on_all =
            |is_on: fn(Style) -> bool| runs().all(|(text, font)| is_on(font.style) || text.trim().is_empty());
        let is_all_bold = is_on_all(|style| style.bold);
        let is_all_italic = is_on_all(|style| style.italic);
        for (text, Font { name, style }) in runs() {
            let style =
                Style { bold: style.bold && !is_all_bold, italic: style.italic && !is_all_italic, ..*style };
            symbols::add_run(line, text, name, style);
        }
    }
}
