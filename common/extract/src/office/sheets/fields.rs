//! The fields of a record in `.xls` and `.xlsb`, which encode numbers, errors and fonts alike.

use super::colours::Colour;
use super::styles::Font;
use crate::model::{Position, Style};

pub const DAMAGED: &str = "Damaged records are left out";
pub const UNAPPLIED: &str = "Number formats that a condition sets are not applied";
/// The flag of a validation that shows its prompt.
pub const SHOWS_PROMPT: u32 = 1 << 18;

/// Each method takes a field from the front, and gives none if the record is too short.
#[derive(Default, Clone)]
pub struct Fields<'r> {
    pub rest: &'r [u8],
    /// In `.xls`, the `Continue` records that carry on a long record, with their headers.
    pub continued: &'r [u8],
}

impl<'r> Fields<'r> {
    pub fn new(body: &'r [u8]) -> Fields<'r> {
        Fields { rest: body, continued: &[] }
    }

    /// Drops the rest of this piece of the record, and moves to the next.
    pub fn next_piece(&mut self) -> Option<()> {
        let ([_, _, low, high], after) = self.continued.split_first_chunk()?;
        (self.rest, self.continued) = after.split_at_checked(u16::from_le_bytes([*low, *high]).into())?;
        Some(())
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty() && self.continued.is_empty()
    }

    pub fn bytes(&mut self, count: usize) -> Option<&'r [u8]> {
        self.rest.split_off(..count)
    }

    pub fn skip(&mut self, mut count: usize) -> Option<()> {
        while count > self.rest.len() {
            count -= self.rest.len();
            self.next_piece()?;
        }
        self.bytes(count).map(drop)
    }

    pub fn u8(&mut self) -> Option<u8> {
        while self.rest.is_empty() {
            self.next_piece()?;
        }
        self.rest.split_off_first().copied()
    }

    pub fn u16(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes([self.u8()?, self.u8()?]))
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from(self.u16()?) | u32::from(self.u16()?) << 16)
    }

    pub fn f64(&mut self) -> Option<f64> {
        Some(f64::from_le_bytes(self.bytes(8)?.try_into().ok()?))
    }

    /// A number in 30 bits: an integer or the top of a double, in ones or in hundredths.
    pub fn rk(&mut self) -> Option<f64> {
        let bits = self.u32()?;
        let number = if bits & 2 != 0 {
            f64::from(bits as i32 >> 2)
        } else {
            f64::from_bits(u64::from(bits & !3) << 32)
        };
        Some(if bits & 1 != 0 { number / 100.0 } else { number })
    }

    pub fn utf16(&mut self, count: usize) -> Option<Vec<u16>> {
        Some(utf16_units(self.bytes(count.checked_mul(2)?)?).collect())
    }

    /// The starts of a text's runs, each with the index of its font.
    pub fn runs(&mut self, count: u32) -> Option<Vec<(u16, u16)>> {
        (0..count).map(|_| Some((self.u16()?, self.u16()?))).collect()
    }
}

pub fn utf16_units(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair))
}

pub fn error(code: u8) -> &'static str {
    match code {
        0x00 => "#NULL!",
        0x07 => "#DIV/0!",
        0x17 => "#REF!",
        0x1d => "#NAME?",
        0x24 => "#NUM!",
        0x2a => "#N/A",
        0x2b => "#GETTING_DATA",
        _ => "#VALUE!",
    }
}

pub fn font(name: String, flags: u16, weight: u16, script: u16, underline: u8, colour: Colour) -> Font {
    let position = match script {
        1 => Position::Superscript,
        2 => Position::Subscript,
        _ => Position::Baseline,
    };
    let style = Style {
        bold: weight >= 600,
        italic: flags & 2 != 0,
        struck: flags & 8 != 0,
        underlined: underline != 0,
        position,
        ..Style::default()
    };
    Font { name, style, colour }
}
