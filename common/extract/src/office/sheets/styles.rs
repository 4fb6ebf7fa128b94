//! Fonts, the formats of cells, and text in several fonts.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::colours::{Colour, Palette};
use crate::model::{Inline, Style, symbols};
use crate::office::number_format::{NumberFormat, built_in};

/// The built-in number formats that show negative numbers in red.
const RED_FORMATS: [u32; 4] = [6, 8, 38, 40];

#[derive(Debug, Default)]
pub struct Font {
    pub name: String,
    pub style: Style,
    pub colour: Colour,
}

#[derive(Debug, Default, Clone)]
pub struct CellFormat {
    pub number: Rc<NumberFormat>,
    pub font: Rc<Font>,
    /// What lies behind the text. It is `Other` too where the text may get another colour than its font's.
    ground: Colour,
    /// TRUE and FALSE are drawn as a checkbox.
    pub is_checkbox: bool,
}

#[derive(Debug, Default)]
pub struct Styles {
    pub is_1904: bool,
    pub fonts: Vec<Rc<Font>>,
    pub palette: Palette,
    /// The number formats that may have colours of their own.
    coloured_numbers: HashSet<u32>,
    number_formats: HashMap<u32, Rc<NumberFormat>>,
    cell_formats: Vec<CellFormat>,
    fallback: CellFormat,
}

impl Styles {
    pub fn add_number_format(&mut self, id: u32, code: &str) {
        // `[$` starts a currency or a language.
        if code.split('[').skip(1).any(|bracket| !bracket.starts_with('$')) {
            self.coloured_numbers.insert(id);
        }
        self.number_formats.insert(id, Rc::new(NumberFormat::parse(code)));
    }

    /// The fonts and number formats must be known by now.
    pub fn add_cell_format(&mut self, number_id: u32, font: usize, fill: Colour, is_checkbox: bool) {
        let number = self.number_formats.entry(number_id);
        let number = number.or_insert_with(|| Rc::new(NumberFormat::parse(built_in(number_id)))).clone();
        let font = self.fonts.get(font).cloned().unwrap_or_default();
        let is_coloured =
            is_checkbox || RED_FORMATS.contains(&number_id) || self.coloured_numbers.contains(&number_id);
        let ground = if is_coloured { Colour::Other } else { fill };
        self.cell_formats.push(CellFormat { number, font, ground, is_checkbox });
    }

    /// For a format whose colours are not quite those that it was added with.
    pub fn set_off(&mut self, index: usize) {
        if let Some(format) = self.cell_formats.get_mut(index) {
            format.ground = Colour::Other;
        }
    }

    /// Whether text in `font` is white on white in a cell of that format.
    pub fn hides(&self, font: &Font, format: &CellFormat) -> bool {
        self.palette.is_white(font.colour) && self.palette.is_white(format.ground)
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

    /// Each run that is not empty, with its own font.
    fn runs(&self) -> impl Iterator<Item = (&str, Option<&Rc<Font>>)> {
        let starts = self.runs.iter().map(|(start, font)| (*start, font.as_ref()));
        let ends = self.runs.iter().map(|(start, _)| *start).chain([self.text.len()]);
        let runs = [(0, None)].into_iter().chain(starts).zip(ends).filter(|((start, _), end)| start < end);
        runs.map(|((start, font), end)| (&self.text[start..end], font))
    }

    /// This text with a space for each run that is white on white in a cell of that format, if it has such a run.
    pub fn without_white(&self, format: &CellFormat, styles: &Styles) -> Option<RichText> {
        let is_white = |font: Option<&Rc<Font>>| styles.hides(font.unwrap_or(&format.font), format);
        if !self.runs().any(|(text, font)| is_white(font) && !text.trim().is_empty()) {
            return None;
        }
        let mut rest = RichText::default();
        for (text, font) in self.runs() {
            rest.push(if is_white(font) { " " } else { text }, font.cloned());
        }
        Some(rest)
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
        let runs = || self.runs().map(|(text, font)| (text, font.map_or(cell_font, |font| &**font)));
        let is_on_all =
            |is_on: fn(Style) -> bool| runs().all(|(text, font)| is_on(font.style) || text.trim().is_empty());
        let is_all_bold = is_on_all(|style| style.bold);
        let is_all_italic = is_on_all(|style| style.italic);
        for (text, Font { name, style, .. }) in runs() {
            let style =
                Style { bold: style.bold && !is_all_bold, italic: style.italic && !is_all_italic, ..*style };
            symbols::add_run(line, text, name, style);
        }
    }
}
