//! The records of a workbook's stream, and the strings in them.

use encoding_rs::Encoding;

use crate::office::sheets::fields::{Fields, utf16_units};
use crate::office::sheets::styles::{RichText, Styles};

pub const FORMULA: u16 = 0x06;
pub const EOF: u16 = 0x0a;
pub const HEADER: u16 = 0x14;
pub const FOOTER: u16 = 0x15;
pub const NOTE: u16 = 0x1c;
pub const DATE_1904: u16 = 0x22;
pub const FILE_PASS: u16 = 0x2f;
pub const FONT: u16 = 0x31;
pub const CONTINUE: u16 = 0x3c;
pub const CODE_PAGE: u16 = 0x42;
pub const OBJECT: u16 = 0x5d;
pub const COLUMNS: u16 = 0x7d;
pub const BOUND_SHEET: u16 = 0x85;
pub const PALETTE: u16 = 0x92;
pub const PIVOT_TABLE: u16 = 0xb0;
pub const MULTIPLE_RK: u16 = 0xbd;
pub const RICH_LABEL: u16 = 0xd6;
pub const CELL_FORMAT: u16 = 0xe0;
pub const MERGED_CELLS: u16 = 0xe5;
pub const BACKGROUND: u16 = 0xe9;
pub const DRAWING: u16 = 0xec;
pub const SHARED_STRINGS: u16 = 0xfc;
pub const SHARED_LABEL: u16 = 0xfd;
pub const CONDITION: u16 = 0x1b1;
pub const TEXT_OBJECT: u16 = 0x1b6;
pub const HYPERLINK: u16 = 0x1b8;
pub const VALIDATION: u16 = 0x1be;
pub const RECALC_ID: u16 = 0x1c1;
pub const NUMBER: u16 = 0x203;
pub const LABEL: u16 = 0x204;
pub const BOOLEAN_OR_ERROR: u16 = 0x205;
pub const STRING: u16 = 0x207;
pub const ROW: u16 = 0x208;
pub const WINDOW: u16 = 0x23e;
pub const RK: u16 = 0x27e;
pub const NUMBER_FORMAT: u16 = 0x41e;
pub const BOF: u16 = 0x809;
pub const TABLE: u16 = 0x872;
pub const NEWER_TABLE: u16 = 0x878;
pub const NEWER_CONDITION: u16 = 0x87a;
pub const MORE_CELL_FORMAT: u16 = 0x87d;
pub const MORE_MARGINS: u16 = 0x89c;
pub const SERIES_TEXT: u16 = 0x100d;

/// Each record's kind and fields. They end early at one that is cut short.
#[derive(Clone)]
pub struct Records<'s>(pub &'s [u8]);

impl<'s> Records<'s> {
    fn take_one(&mut self) -> Option<(u16, &'s [u8])> {
        let mut fields = Fields::new(self.0);
        let [kind, size] = [fields.u16()?, fields.u16()?];
        let body = fields.bytes(size.into())?;
        self.0 = fields.rest;
        Some((kind, body))
    }
}

impl<'s> Iterator for Records<'s> {
    type Item = (u16, Fields<'s>);

    fn next(&mut self) -> Option<Self::Item> {
        let (kind, rest) = self.take_one()?;
        let after = self.0;
        while self.0.starts_with(&CONTINUE.to_le_bytes()) && self.take_one().is_some() {}
        Some((kind, Fields { rest, continued: &after[..after.len() - self.0.len()] }))
    }
}

/// How strings are stored.
#[derive(Clone, Copy)]
pub enum Version {
    /// Excel 5 and 95: bytes in the workbook's code page.
    Biff5(&'static Encoding),
    /// Excel 97 to 2003: Latin-1 or UTF-16, with runs.
    Biff8,
}

impl Version {
    /// A string of `count` characters, which the caller has read.
    pub fn text(self, fields: &mut Fields, count: usize, styles: &Styles) -> Option<RichText> {
        const HAS_PHONETICS: u8 = 4;
        const HAS_RUNS: u8 = 8;
        if let Version::Biff5(encoding) = self {
            return Some(encoding.decode_without_bom_handling(fields.bytes(count)?).0.into_owned().into());
        }
        if count == 0 && fields.is_empty() {
            return Some(RichText::default());
        }
        let flags = fields.u8()?;
        let run_count = if flags & HAS_RUNS != 0 { fields.u16()? } else { 0 };
        let phonetic_bytes = if flags & HAS_PHONETICS != 0 { fields.u32()? } else { 0 };
        let units = characters(fields, count, flags)?;
        let runs = fields.runs(run_count.into())?;
        fields.skip(phonetic_bytes as usize)?;
        Some(RichText::of_utf16(&units, &runs, &styles.fonts))
    }

    /// A string whose length takes two bytes.
    pub fn long_text(self, fields: &mut Fields, styles: &Styles) -> Option<RichText> {
        let count = fields.u16()?;
        self.text(fields, count.into(), styles)
    }

    /// A string whose length takes one byte.
    pub fn name(self, fields: &mut Fields) -> Option<String> {
        let count = fields.u8()?;
        Some(self.text(fields, count.into(), &Styles::default())?.text)
    }

    /// A number format's or a header's code, whose length grew to two bytes in Excel 97.
    pub fn code(self, fields: &mut Fields) -> Option<String> {
        match self {
            Version::Biff5(_) => self.name(fields),
            Version::Biff8 => Some(self.long_text(fields, &Styles::default())?.text),
        }
    }
}

/// Each piece of a string that is continued says anew, in `flags`, whether its characters take two bytes.
pub fn characters(fields: &mut Fields, count: usize, mut flags: u8) -> Option<Vec<u16>> {
    let mut units = Vec::with_capacity(count);
    loop {
        let width = 1 + usize::from(flags & 1);
        let bytes = fields.bytes((count - units.len()).min(fields.rest.len() / width) * width)?;
        match width {
            1 => units.extend(bytes.iter().map(|byte| u16::from(*byte))),
            _ => units.extend(utf16_units(bytes)),
        }
        if units.len() == count {
            return Some(units);
        }
        fields.next_piece()?;
        flags = fields.u8()?;
    }
}
