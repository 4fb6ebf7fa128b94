//! `.xls`: the records of Excel 5 to 2003, which [MS-XLS] defines.

mod objects;
mod records;
mod worksheet;

use std::io::{Cursor, Read};
use std::rc::Rc;

use calamine::Reader;
use records::*;

use super::colours::Colour;
use super::fields::{self, Fields};
use super::styles::{Font, RichText, Styles};
use super::workbook::{DefinedName, Workbook};
use crate::{Failure, Outcome, damaged};

/// The records before the first sheet.
struct Globals {
    version: Version,
    styles: Styles,
    strings: Vec<RichText>,
    sheets: Vec<SheetEntry>,
    /// Excel and LibreOffice record that they calculated the workbook.
    is_calculated: bool,
    has_damaged_format: bool,
}

struct SheetEntry {
    name: String,
    offset: usize,
    is_hidden: bool,
}

pub fn read(bytes: &[u8]) -> Outcome<Workbook> {
    let incomplete = |_| damaged("some of its data is missing or out of place");
    let mut file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(incomplete)?;
    let name = if file.is_stream("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    let source = file.open_stream(name).map_err(|_| damaged("it holds no workbook"))?;
    source.take(bytes.len() as u64).read_to_end(&mut stream).map_err(incomplete)?;
    let globals = Globals::read(&stream)?;

    // Formulas are stored as tokens, which calamine turns back into text.
    let lacks_results = !globals.is_calculated && has_only_placeholders(&stream);
    let mut formulas = lacks_results.then(|| calamine::Xls::new(Cursor::new(bytes)).ok());
    let mut workbook = Workbook::default();
    if globals.has_damaged_format {
        workbook.warnings.add("A damaged number format is not applied");
    }
    if let Some(Some(formulas)) = &formulas {
        let names = formulas.defined_names().iter().cloned();
        workbook.names.extend(names.map(|(name, formula)| DefinedName { name, formula }));
    }
    for entry in &globals.sheets {
        if entry.is_hidden {
            workbook.leave_out(&entry.name);
            continue;
        }
        let formulas = formulas.as_mut().map(|formulas| {
            formulas
                .as_mut()
                .and_then(|formulas| formulas.worksheet_formula(&entry.name).ok())
                .unwrap_or_default()
        });
        let records = Records(stream.get(entry.offset..).unwrap_or_default());
        let mut sheet = workbook.new_sheet(&entry.name);
        worksheet::read(records, &globals, formulas, &mut sheet, &mut workbook.warnings)?;
        workbook.sheets.push(sheet);
    }
    Ok(workbook)
}

/// Whether there are formulas, and each stores the zero or the empty text that libraries write for a result.
fn has_only_placeholders(stream: &[u8]) -> bool {
    let mut formulas = Records(stream).filter(|(kind, _)| *kind == FORMULA).peekable();
    let is_placeholder = |(_, fields): (u16, Fields)| {
        matches!(fields.rest.get(6..14), Some([0, 0, 0, 0, 0, 0, 0, 0] | [3, .., 0xff, 0xff]))
    };
    formulas.peek().is_some() && formulas.all(is_placeholder)
}

impl Globals {
    fn read(stream: &[u8]) -> Outcome<Globals> {
        let mut records = Records(stream);
        let version = match records.next() {
            Some((BOF, fields)) if fields.rest.get(1) == Some(&5) => {
                Version::Biff5(encoding_rs::WINDOWS_1252)
            }
            Some((BOF, _)) => Version::Biff8,
            _ => return Err(Failure::Unsupported("is older than Excel 5. Save it as .xlsx".into())),
        };
        let mut globals = Globals {
            version,
            styles: Styles::default(),
            strings: Vec::new(),
            sheets: Vec::new(),
            is_calculated: false,
            has_damaged_format: false,
        };
        for (kind, mut fields) in records {
            match kind {
                EOF | BOF => return Ok(globals),
                FILE_PASS => return Err(Failure::Encrypted),
                NUMBER_FORMAT => {
                    globals.has_damaged_format |= globals.read_record(kind, &mut fields).is_none()
                }
                _ => {
                    globals.read_record(kind, &mut fields).ok_or_else(|| damaged("a record is too short"))?
                }
            }
        }
        Err(damaged("its workbook ends too soon"))
    }

    fn read_record(&mut self, kind: u16, fields: &mut Fields) -> Option<()> {
        match kind {
            CODE_PAGE => {
                const MAC_ROMAN: u16 = 0x8000;
                let page = fields.u16()?;
                if let Version::Biff5(encoding) = &mut self.version {
                    let named = if page == MAC_ROMAN {
                        Some(encoding_rs::MACINTOSH)
                    } else {
                        codepage::to_encoding(page)
                    };
                    *encoding = named.filter(|named| named.is_ascii_compatible()).unwrap_or(encoding);
                }
            }
            DATE_1904 => self.styles.is_1904 = fields.u16()? == 1,
            RECALC_ID => self.is_calculated = true,
            FONT => {
                let font = Rc::new(self.font(fields).unwrap_or_default());
                // No font has the index 4.
                if self.styles.fonts.len() == 4 {
                    self.styles.fonts.push(font.clone());
                }
                self.styles.fonts.push(font);
            }
            NUMBER_FORMAT => self.styles.add_number_format(fields.u16()?.into(), &self.version.code(fields)?),
            CELL_FORMAT => {
                let [font, number_id] = [fields.u16()?, fields.u16()?];
                let fill = self.fill(fields).unwrap_or_default();
                self.styles.add_cell_format(number_id.into(), font.into(), fill, false);
            }
            MORE_CELL_FORMAT => {
                if let Some(index) = fields.skip(14).and_then(|()| fields.u16())
                    && has_only_whites(fields) != Some(true)
                {
                    self.styles.set_off(index.into());
                }
            }
            PALETTE => {
                // The first eight places are fixed, and the second of them is white.
                let fixed = (0..8).map(|index| index == 1);
                let stored = fields.rest.get(2..).unwrap_or_default().chunks(4);
                self.styles.palette.whites =
                    fixed.chain(stored.map(|rgb| Colour::of_rgb(rgb) == Colour::White)).collect();
            }
            BOUND_SHEET => {
                const VISUAL_BASIC: u8 = 6;
                let offset = fields.u32()? as usize;
                let is_hidden = fields.u8()? & 3 != 0;
                if fields.u8()? != VISUAL_BASIC {
                    self.sheets.push(SheetEntry { name: self.version.name(fields)?, offset, is_hidden });
                }
            }
            SHARED_STRINGS => {
                // The counts that come first are often wrong. A cell that names a missing string is reported.
                fields.skip(8)?;
                while let Some(string) = self.version.long_text(fields, &self.styles) {
                    self.strings.push(string);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn font(&self, fields: &mut Fields) -> Option<Font> {
        let [_height, flags, colour, weight, script] =
            [fields.u16()?, fields.u16()?, fields.u16()?, fields.u16()?, fields.u16()?];
        let underline = fields.u8()?;
        fields.skip(3)?;
        Some(fields::font(
            self.version.name(fields)?,
            flags,
            weight,
            script,
            underline,
            Colour::Indexed(colour.into()),
        ))
    }

    /// `fields` are those of a cell's format, after its font and its number format.
    fn fill(&self, fields: &mut Fields) -> Option<Colour> {
        let (pattern, colour) = match self.version {
            Version::Biff5(_) => {
                fields.skip(4)?;
                let [colours, pattern] = [fields.u16()?, fields.u16()?];
                (pattern & 0x3f, colours)
            }
            Version::Biff8 => {
                fields.skip(12)?;
                (fields.u16()? >> 10, fields.u16()?)
            }
        };
        Some(Colour::Indexed((colour & 0x7f).into()).in_pattern(pattern.into()))
    }
}

/// Since 2007, Excel stores the nearest colours of the palette in a cell's format, and the true ones in these fields.
fn has_only_whites(fields: &mut Fields) -> Option<bool> {
    const FILL: u16 = 4;
    const GRADIENT: u16 = 6;
    const TEXT: u16 = 13;
    fields.skip(2)?;
    for _ in 0..fields.u16()? {
        let [property, size] = [fields.u16()?, fields.u16()?];
        let value = fields.bytes(size.checked_sub(4)?.into())?;
        let is_white = match (property, value) {
            // A kind of colour, a tint that does not darken, and then white or the theme's light colour.
            (FILL | TEXT, [2, 0, _, ..0x80, 0xff, 0xff, 0xff, ..] | [3, 0, _, ..0x80, 0, ..]) => true,
            _ => !matches!(property, FILL | GRADIENT | TEXT),
        };
        if !is_white {
            return Some(false);
        }
    }
    Some(true)
}
