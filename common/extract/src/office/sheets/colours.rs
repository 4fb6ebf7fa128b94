//! Which colours of a workbook are white. Authors hide a value by setting it in white in a white cell.

use crate::xml::{attribute, descendants, parse};

/// The places of white in the palette of a workbook that defines none.
const USUAL_WHITES: [u32; 2] = [1, 9];

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Colour {
    #[default]
    Other,
    White,
    /// A place in the palette.
    Indexed(u32),
    /// The theme's first light colour, which is the one of backgrounds.
    Light,
}

#[derive(Debug, Default)]
pub struct Palette {
    has_white_theme: bool,
    /// For each place of the workbook's own palette, whether it is white.
    pub whites: Vec<bool>,
}

impl Colour {
    pub fn of_rgb(rgb: &[u8]) -> Colour {
        if rgb.starts_with(&[0xff; 3]) { Colour::White } else { Colour::Other }
    }

    pub fn of_theme(index: u32) -> Colour {
        if index == 0 { Colour::Light } else { Colour::Other }
    }

    /// A tint below zero darkens.
    pub fn tinted(self, tint: f64) -> Colour {
        if tint < 0.0 { Colour::Other } else { self }
    }

    /// The ground of a cell in `.xls` and `.xlsb`, whose pattern has this colour.
    pub fn in_pattern(self, pattern: u32) -> Colour {
        const NONE: u32 = 0;
        const SOLID: u32 = 1;
        match pattern {
            NONE => Colour::White,
            SOLID => self,
            _ => Colour::Other,
        }
    }
}

impl Palette {
    /// `theme` is the source of the workbook's theme.
    pub fn of_theme(theme: &str) -> Palette {
        let is_white = |colour| {
            attribute(colour, "lastClr")
                .or(attribute(colour, "val"))
                .is_some_and(|rgb| rgb.eq_ignore_ascii_case("FFFFFF"))
        };
        let theme = parse(theme).ok();
        let light =
            theme.as_ref().and_then(|theme| descendants(theme.root(), "lt1").next()?.first_element_child());
        Palette { has_white_theme: light.is_some_and(is_white), whites: Vec::new() }
    }

    pub fn is_white(&self, colour: Colour) -> bool {
        match colour {
            Colour::Other => false,
            Colour::White => true,
            Colour::Indexed(index) => {
                self.whites.get(index as usize).copied().unwrap_or(USUAL_WHITES.contains(&index))
            }
            Colour::Light => self.has_white_theme,
        }
    }
}
