//! The formats that set white text in a white cell, by which authors hide a value.

use std::collections::HashSet;

use crate::office::sheets::stream::{Item, Tag};
use crate::xml::{attribute, descendants, parse};

/// The built-in number formats that show negative numbers in red.
const RED_FORMATS: [u32; 4] = [6, 8, 38, 40];

#[derive(Default)]
pub struct Colours {
    has_white_theme: bool,
    /// For each font, whether it is white, and for each fill, whether it leaves its cell white.
    fonts: Vec<bool>,
    fills: Vec<bool>,
    is_solid: bool,
    /// The number formats that may have colours of their own.
    coloured_numbers: HashSet<u32>,
    /// For each format of cells, whether it is white on white.
    formats: Vec<bool>,
}

impl Colours {
    /// `theme` is the source of the workbook's theme.
    pub fn new(theme: &str) -> Colours {
        let is_white = |colour| attribute(colour, "lastClr").or(attribute(colour, "val")) == Some("FFFFFF");
        let theme = parse(theme).ok();
        let light =
            theme.as_ref().and_then(|theme| descendants(theme.root(), "lt1").next()?.first_element_child());
        Colours {
            has_white_theme: light.is_some_and(is_white),
            coloured_numbers: RED_FORMATS.into(),
            ..Colours::default()
        }
    }

    /// `list` is the list of the styles' part in which `item` stands.
    pub fn read(&mut self, list: &str, item: &Item) {
        let Item::Open(name, tag) = item else { return };
        match (list, *name) {
            ("numFmts", "numFmt") if tag.text("formatCode").is_some_and(|code| code.contains('[')) => {
                self.coloured_numbers.extend(tag.number::<u32>("numFmtId"));
            }
            ("fonts", "font") => self.fonts.push(false),
            ("fonts", "color") => set_last(self.is_white(tag), &mut self.fonts),
            ("fills", "fill") => self.fills.push(false),
            ("fills", "patternFill") => {
                let pattern = tag.text("patternType");
                self.is_solid = pattern.as_deref() == Some("solid");
                set_last(matches!(pattern.as_deref(), None | Some("none")), &mut self.fills);
            }
            ("fills", "fgColor") if self.is_solid => set_last(self.is_white(tag), &mut self.fills),
            ("cellXfs", "xf") => {
                let is_white =
                    |all: &[bool], id| all.get(tag.number::<usize>(id).unwrap_or(0)) == Some(&true);
                self.formats.push(
                    is_white(&self.fonts, "fontId")
                        && is_white(&self.fills, "fillId")
                        && !self.coloured_numbers.contains(&tag.number("numFmtId").unwrap_or(0)),
                );
            }
            _ => {}
        }
    }

    pub fn is_white_on_white(&self, format: u32) -> bool {
        self.formats.get(format as usize) == Some(&true)
    }

    fn is_white(&self, colour: &Tag) -> bool {
        let is_white = match colour.number::<u32>("theme") {
            Some(index) => index == 0 && self.has_white_theme,
            None => colour.text("rgb").is_some_and(|rgb| rgb.to_ascii_uppercase().ends_with("FFFFFF")),
        };
        is_white && colour.number::<f64>("tint").is_none_or(|tint| tint >= 0.0)
    }
}

fn set_last(is_white: bool, all: &mut [bool]) {
    if let Some(last) = all.last_mut() {
        *last = is_white;
    }
}
