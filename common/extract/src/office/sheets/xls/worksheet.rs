//! The records of one sheet.

use super::Globals;
use super::objects::Objects;
use super::records::*;
use crate::model::{Block, Inline, Warnings};
use crate::office::sheets::address::{Address, Area};
use crate::office::sheets::comments::Note;
use crate::office::sheets::fields::{self, DAMAGED, Fields, SHOWS_PROMPT, UNAPPLIED};
use crate::office::sheets::sheet::{Sheet, Value};
use crate::{Outcome, damaged};

struct Reader<'r> {
    globals: &'r Globals,
    sheet: &'r mut Sheet,
    /// The formulas' texts, if their stored results are placeholders.
    formulas: Option<calamine::Range<String>>,
    /// The place and format of the formula whose text result follows in a record of its own.
    awaits_string: Option<(Address, u32)>,
    objects: Objects,
}

pub fn read(
    records: Records,
    globals: &Globals,
    formulas: Option<calamine::Range<String>>,
    sheet: &mut Sheet,
    warnings: &mut Warnings,
) -> Outcome<()> {
    const CHART: [u8; 2] = [0x20, 0];
    const SETS_NUMBER_FORMAT: u32 = 1 << 25;
    const SHOWS_ZEROS: u16 = 0x10;
    if !matches!(records.clone().next(), Some((BOF, _))) {
        return Err(damaged(format!("its sheet {} is missing", sheet.name)));
    }
    // The window's settings follow the cells.
    let mut depth = 0;
    for (kind, mut fields) in records.clone() {
        depth += i32::from(kind == BOF) - i32::from(kind == EOF);
        if depth == 0 || (depth == 1 && kind == WINDOW) {
            sheet.hides_zeros = fields.u16().is_some_and(|flags| flags & SHOWS_ZEROS == 0);
            break;
        }
    }

    let mut reader = Reader { globals, sheet, formulas, awaits_string: None, objects: Objects::default() };
    // For the sheet and each part within it that is open, whether it is a chart.
    let mut charts = Vec::new();
    for (kind, mut fields) in records {
        let is_chart = charts.last() == Some(&true);
        reader.sheet.is_painted |=
            matches!(kind, CONDITION | NEWER_CONDITION | BACKGROUND | TABLE | NEWER_TABLE | PIVOT_TABLE);
        match kind {
            BOF => {
                charts.push(fields.rest.get(2..4) == Some(&CHART));
                reader.sheet.objects.extend((charts.last() == Some(&true)).then(|| Block::unread("chart")));
            }
            EOF if charts.len() == 1 => {
                reader.objects.finish(reader.sheet);
                return Ok(());
            }
            EOF => charts.truncate(charts.len() - 1),
            SERIES_TEXT => {
                let title = fields.skip(2).and_then(|()| globals.version.name(&mut fields));
                reader.sheet.objects.extend(title.map(Block::paragraph));
            }
            CONDITION => {
                if fields
                    .skip(6)
                    .and_then(|()| fields.u32())
                    .is_some_and(|flags| flags & SETS_NUMBER_FORMAT != 0)
                {
                    warnings.name(UNAPPLIED, &reader.sheet.name);
                }
            }
            // A chart keeps copies of its values in the records of cells.
            _ if is_chart && !matches!(kind, DRAWING | OBJECT | TEXT_OBJECT) => {}
            _ => {
                if reader.read(kind, &mut fields).is_none() {
                    warnings.name(DAMAGED, &reader.sheet.name);
                }
            }
        }
        reader.sheet.check_size()?;
    }
    Err(damaged(format!("its sheet {} ends too soon", reader.sheet.name)))
}

fn address(fields: &mut Fields) -> Option<Address> {
    Some(Address { row: fields.u16()?.into(), column: fields.u16()?.into() })
}

fn area(fields: &mut Fields) -> Option<Area> {
    Some(Area::of_bounds([fields.u16()?, fields.u16()?, fields.u16()?, fields.u16()?].map(u32::from)))
}

impl Reader<'_> {
    fn read(&mut self, kind: u16, fields: &mut Fields) -> Option<()> {
        let Globals { version, styles, .. } = self.globals;
        match kind {
            NUMBER | RK | SHARED_LABEL | LABEL | RICH_LABEL | BOOLEAN_OR_ERROR | FORMULA => {
                self.read_cell(kind, fields)?
            }
            MULTIPLE_RK => {
                let mut address = address(fields)?;
                while fields.rest.len() >= 6 {
                    let format = fields.u16()?.into();
                    self.sheet.add(address, Value::Number(fields.rk()?), format, styles);
                    address.column += 1;
                }
            }
            STRING => {
                if let Some((address, format)) = self.awaits_string.take() {
                    self.sheet.add(address, Value::Text(&version.long_text(fields, styles)?), format, styles);
                }
            }
            ROW => {
                const HIDDEN: u16 = 0x20;
                const OWN_HEIGHT: u16 = 0x40;
                let row = fields.u16()?;
                fields.skip(4)?;
                let height = fields.u16()?;
                fields.skip(4)?;
                let flags = fields.u16()?;
                if flags & HIDDEN != 0 || (height == 0 && flags & OWN_HEIGHT != 0) {
                    self.sheet.hide_row(row.into());
                }
            }
            COLUMNS => {
                let [first, last, width, _format] =
                    [fields.u16()?, fields.u16()?, fields.u16()?, fields.u16()?];
                if fields.u8()? & 1 != 0 || width == 0 {
                    self.sheet.hide_columns(first.into(), last.into());
                }
            }
            MERGED_CELLS => {
                for _ in 0..fields.u16()? {
                    self.sheet.merges.push((area(fields)?, ()));
                }
            }
            HYPERLINK => self.read_link(fields)?,
            VALIDATION => self.read_prompt(fields)?,
            MORE_MARGINS => self.read_more_margins(fields)?,
            HEADER if !fields.is_empty() => self.sheet.margins.headers.push(version.code(fields)?),
            FOOTER if !fields.is_empty() => self.sheet.margins.footers.push(version.code(fields)?),
            DRAWING | OBJECT | TEXT_OBJECT | NOTE => {
                self.objects.read(kind, fields, self.globals, self.sheet)?
            }
            _ => {}
        }
        Some(())
    }

    fn read_cell(&mut self, kind: u16, fields: &mut Fields) -> Option<()> {
        let Globals { version, styles, strings, .. } = self.globals;
        let address = address(fields)?;
        let format = fields.u16()?.into();
        if kind == FORMULA
            && let Some(formulas) = &self.formulas
        {
            match formulas.get_value((address.row, address.column)) {
                Some(formula) if !formula.is_empty() && !formula.starts_with("Unrecognised formula") => {
                    self.sheet.add_formula(address, formula, None, format, styles);
                }
                _ => self.sheet.put(address, vec![Inline::Unread("formula with no stored result".into())]),
            }
            return Some(());
        }
        let text;
        let value = match (kind, fields.rest) {
            (FORMULA, [result, _, code, _, _, _, 0xff, 0xff, ..]) => match result {
                1 => Value::Boolean(*code != 0),
                2 => Value::Error(fields::error(*code)),
                _ => {
                    self.awaits_string = Some((address, format));
                    return Some(());
                }
            },
            (NUMBER | FORMULA, _) => Value::Number(fields.f64()?),
            (RK, _) => Value::Number(fields.rk()?),
            (BOOLEAN_OR_ERROR, [value, 0, ..]) => Value::Boolean(*value != 0),
            (BOOLEAN_OR_ERROR, _) => Value::Error(fields::error(fields.u8()?)),
            (SHARED_LABEL, _) => Value::Text(strings.get(fields.u32()? as usize)?),
            _ => {
                text = version.long_text(fields, styles)?;
                Value::Text(&text)
            }
        };
        self.sheet.add(address, value, format, styles);
        Some(())
    }

    fn read_prompt(&mut self, fields: &mut Fields) -> Option<()> {
        if fields.u32()? & SHOWS_PROMPT == 0 {
            return Some(());
        }
        let mut string = || self.globals.version.code(fields);
        let [title, _error_title, message, _error] = [string()?, string()?, string()?, string()?];
        for _formula in 0..2 {
            let size = fields.u16()?;
            fields.skip(2 + usize::from(size))?;
        }
        if fields.u16()? > 0 {
            Note::prompt(area(fields)?.first, &title, &message).add_to(self.sheet);
        }
        Some(())
    }

    /// The headers and footers of even pages and of the first page.
    fn read_more_margins(&mut self, fields: &mut Fields) -> Option<()> {
        fields.skip(12)?;
        let is_of_saved_view = fields.bytes(16)? != [0; 16];
        let flags = fields.u16()?;
        for (at, length) in fields.utf16(4)?.into_iter().enumerate() {
            let code = if length > 0 { self.globals.version.code(fields)? } else { continue };
            if !is_of_saved_view && flags & (1 << (at / 2)) != 0 {
                let margins = &mut self.sheet.margins;
                let codes = if at % 2 == 0 { &mut margins.headers } else { &mut margins.footers };
                codes.push(code);
            }
        }
        Some(())
    }

    /// The record holds a Hyperlink Object of [MS-OSHARED].
    fn read_link(&mut self, fields: &mut Fields) -> Option<()> {
        const HAS_TARGET: u32 = 1;
        const HAS_LOCATION: u32 = 8;
        const HAS_LABEL: u32 = 0x10;
        const HAS_FRAME: u32 = 0x80;
        const TARGET_IS_STRING: u32 = 0x100;
        let string = |fields: &mut Fields| {
            let count = fields.u32()?;
            Some(until_null(&fields.utf16(count as usize)?))
        };
        let area = area(fields)?;
        fields.skip(20)?;
        let flags = fields.u32()?;
        if flags & HAS_TARGET == 0 {
            return Some(());
        }
        for _ in 0..(flags & (HAS_LABEL | HAS_FRAME)).count_ones() {
            string(fields)?;
        }
        let target = if flags & TARGET_IS_STRING != 0 { string(fields)? } else { moniker(fields)? };
        let location = if flags & HAS_LOCATION != 0 { string(fields)? } else { String::new() };
        self.sheet.link(area, &target, &location);
        Some(())
    }
}

fn until_null(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|unit| *unit == 0).next().unwrap_or_default())
}

/// A web address or a file's path.
fn moniker(fields: &mut Fields) -> Option<String> {
    const URL_CLASS: [u8; 4] = [0xe0, 0xc9, 0xea, 0x79];
    if fields.bytes(16)?.starts_with(&URL_CLASS) {
        let bytes = fields.u32()?;
        return Some(until_null(&fields.utf16(bytes as usize / 2)?));
    }
    let parents = "../".repeat(fields.u16()?.min(100).into());
    let bytes = fields.u32()?;
    let mut path: Vec<u16> = fields.bytes(bytes as usize)?.iter().map(|byte| u16::from(*byte)).collect();
    fields.skip(24)?;
    // The path follows in Unicode if it needs that.
    if fields.u32()? > 0 {
        let bytes = fields.u32()?;
        fields.skip(2)?;
        path = fields.utf16(bytes as usize / 2)?;
    }
    Some(parents + &until_null(&path))
}
