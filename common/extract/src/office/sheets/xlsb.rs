//! `.xlsb`: the parts of `.xlsx` as binary records, which [MS-XLSB] defines.

use std::io::{BufRead, BufReader, Read};
use std::rc::Rc;

use super::address::{Address, Area};
use super::colours::{Colour, Palette};
use super::comments::Note;
use super::fields::{self, DAMAGED, Fields, SHOWS_PROMPT, UNAPPLIED};
use super::parts::{self, SheetParts};
use super::sheet::{Sheet, Value};
use super::styles::{RichText, Styles};
use super::workbook::Workbook;
use crate::model::Inline;
use crate::package::{Package, Relations, broken_part};
use crate::{Outcome, damaged};

const ROW: u32 = 0;
const CELL_BLANK: u32 = 1;
const CELL_RK: u32 = 2;
const CELL_ERROR: u32 = 3;
const CELL_BOOLEAN: u32 = 4;
const CELL_REAL: u32 = 5;
const CELL_STRING: u32 = 6;
const CELL_SHARED_STRING: u32 = 7;
const FORMULA_STRING: u32 = 8;
const FORMULA_NUMBER: u32 = 9;
const FORMULA_BOOLEAN: u32 = 10;
const FORMULA_ERROR: u32 = 11;
/// The records from `CELL_BLANK` to `CELL_SHARED_STRING` again, for the next column and without its number.
const SHORT_BLANK: u32 = 12;
const SHORT_SHARED_STRING: u32 = 18;
const SHARED_STRING: u32 = 19;
const FONT: u32 = 43;
const NUMBER_FORMAT: u32 = 44;
const FILL: u32 = 45;
const CELL_FORMAT: u32 = 47;
const VALUE_METADATA: u32 = 50;
const COLUMNS: u32 = 60;
const CELL_RICH_STRING: u32 = 62;
const VALIDATION: u32 = 64;
const SHEET_VIEW: u32 = 137;
const WORKBOOK_PROPERTIES: u32 = 153;
const SHEET: u32 = 156;
const MERGED_CELL: u32 = 176;
const CONDITION: u32 = 463;
const PALETTE_COLOUR: u32 = 475;
const HEADER_FOOTER: u32 = 479;
const HYPERLINK: u32 = 494;
const DIFFERENTIAL_FORMAT: u32 = 507;
const BACKGROUND: u32 = 562;
const BEGIN_CELL_FORMATS: u32 = 617;
const END_CELL_FORMATS: u32 = 618;
const NOTE_AUTHOR: u32 = 632;
const BEGIN_NOTE: u32 = 635;
const NOTE_TEXT: u32 = 637;
const SPARKLINE: u32 = 1043;
const NEWER_CONDITIONS: u32 = 1046;

pub fn read(package: &mut Package, main: &str) -> Outcome<Workbook> {
    let relations = package.relations(main)?;
    let mut styles = Styles::default();
    styles.palette = Palette::of_theme(&package.related(&relations, "theme").unwrap_or_default());
    let mut entries = Vec::new();
    read_whole(package.reader(main)?, |kind, fields| {
        match kind {
            WORKBOOK_PROPERTIES => styles.is_1904 = fields.u32()? & 1 != 0,
            SHEET => {
                let is_hidden = fields.u32()? != 0;
                fields.skip(4)?;
                entries.push((is_hidden, string(fields)?, string(fields)?));
            }
            _ => {}
        }
        Some(())
    })?;
    let sets_number_format = match parts::of_workbook(package, main, &relations, "styles") {
        Some(part) => read_styles(package.reader(&part)?, &mut styles)?,
        None => Vec::new(),
    };
    let mut strings = Vec::new();
    if let Some(part) = parts::of_workbook(package, main, &relations, "sharedStrings") {
        read_whole(package.reader(&part)?, |kind, fields| {
            if kind == SHARED_STRING {
                strings.push(rich_text(fields, &styles)?);
            }
            Some(())
        })?;
    }

    let mut workbook = Workbook::default();
    let sheet_parts = SheetParts::new(package, &relations)?;
    for (is_hidden, id, name) in entries {
        if is_hidden {
            workbook.leave_out(&name);
            continue;
        }
        let part = relations.by_id(&id).ok_or_else(|| damaged(format!("its sheet {name} is missing")))?;
        let relations = package.relations(part)?;
        let mut reader = SheetReader {
            sheet: workbook.new_sheet(&name),
            styles: &styles,
            strings: &strings,
            relations: &relations,
            next_cell: Address::default(),
            has_rich_value: false,
        };
        read_records(package.reader(part)?, |kind, fields| {
            reader.sheet.is_painted |= matches!(kind, CONDITION | NEWER_CONDITIONS | BACKGROUND);
            if kind == CONDITION {
                let format = fields.skip(8).and_then(|()| fields.u32());
                if format.and_then(|index| sets_number_format.get(index as usize)) == Some(&true) {
                    workbook.warnings.name(UNAPPLIED, &name);
                }
            } else if reader.read(kind, fields).is_none() {
                workbook.warnings.name(DAMAGED, &name);
            }
            reader.sheet.check_size()
        })?;
        let notes = |package: &mut Package, part: &str| notes(package.reader(part)?, &styles);
        sheet_parts.add_to(&mut reader.sheet, package, &relations, &mut workbook.warnings, notes)?;
        workbook.sheets.push(reader.sheet);
    }
    Ok(workbook)
}

fn read_records(
    source: impl Read,
    mut on_record: impl FnMut(u32, &mut Fields) -> Outcome<()>,
) -> Outcome<()> {
    let mut source = BufReader::new(source);
    let mut body = Vec::new();
    while !source.fill_buf().map_err(|_| broken_part())?.is_empty() {
        let kind = varint(&mut source)?;
        let size = varint(&mut source)?;
        body.clear();
        if source.by_ref().take(size.into()).read_to_end(&mut body).map_err(|_| broken_part())?
            < size as usize
        {
            return Err(damaged("a part of it ends too soon"));
        }
        on_record(kind, &mut Fields::new(&body))?;
    }
    Ok(())
}

/// For a part in which one lost record would shift the meaning of all the others.
fn read_whole(source: impl Read, mut on_record: impl FnMut(u32, &mut Fields) -> Option<()>) -> Outcome<()> {
    read_records(source, |kind, fields| {
        on_record(kind, fields).ok_or_else(|| damaged("a record is too short"))
    })
}

fn varint(source: &mut impl Read) -> Outcome<u32> {
    let mut number = 0;
    for shift in [0, 7, 14, 21] {
        let mut byte = [0];
        source.read_exact(&mut byte).map_err(|_| damaged("a part of it ends too soon"))?;
        number |= u32::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(number)
}

fn units(fields: &mut Fields) -> Option<Vec<u16>> {
    match fields.u32()? {
        u32::MAX => Some(Vec::new()),
        count => fields.utf16(count as usize),
    }
}

fn string(fields: &mut Fields) -> Option<String> {
    Some(String::from_utf16_lossy(&units(fields)?))
}

fn rich_text(fields: &mut Fields, styles: &Styles) -> Option<RichText> {
    let has_runs = fields.u8()? & 1 != 0;
    let units = units(fields)?;
    let count = if has_runs { fields.u32()? } else { 0 };
    Some(RichText::of_utf16(&units, &fields.runs(count)?, &styles.fonts))
}

fn area(fields: &mut Fields) -> Option<Area> {
    Some(Area::of_bounds([fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?]))
}

fn colour(fields: &mut Fields) -> Option<Colour> {
    let [kind, index] = [fields.u8()? >> 1, fields.u8()?];
    let tint = fields.u16()? as i16;
    let rgb = fields.bytes(4)?;
    let colour = match kind {
        1 => Colour::Indexed(index.into()),
        2 => Colour::of_rgb(rgb),
        3 => Colour::of_theme(index.into()),
        _ => Colour::Other,
    };
    Some(colour.tinted(tint.into()))
}

/// Gives, for each differential format, whether it sets a number format.
fn read_styles(source: impl Read, styles: &mut Styles) -> Outcome<Vec<bool>> {
    let mut differential = Vec::new();
    let mut fills = Vec::new();
    let mut is_for_cells = false;
    read_whole(source, |kind, fields| {
        match kind {
            NUMBER_FORMAT => styles.add_number_format(fields.u16()?.into(), &string(fields)?),
            FONT => {
                let [_height, flags, weight, script] =
                    [fields.u16()?, fields.u16()?, fields.u16()?, fields.u16()?];
                let underline = fields.u8()?;
                fields.skip(3)?;
                let colour = colour(fields)?;
                fields.skip(1)?;
                styles.fonts.push(Rc::new(fields::font(
                    string(fields)?,
                    flags,
                    weight,
                    script,
                    underline,
                    colour,
                )));
            }
            FILL => {
                let pattern = fields.u32()?;
                fills.push(colour(fields)?.in_pattern(pattern));
            }
            PALETTE_COLOUR => styles.palette.whites.push(Colour::of_rgb(fields.rest) == Colour::White),
            BEGIN_CELL_FORMATS | END_CELL_FORMATS => is_for_cells = kind == BEGIN_CELL_FORMATS,
            CELL_FORMAT if is_for_cells => {
                fields.skip(2)?;
                let [number_id, font] = [fields.u16()?, fields.u16()?];
                let fill = fields.u16().and_then(|index| fills.get(usize::from(index)).copied());
                styles.add_cell_format(number_id.into(), font.into(), fill.unwrap_or_default(), false);
            }
            DIFFERENTIAL_FORMAT => differential.push(has_number_format(fields) == Some(true)),
            _ => {}
        }
        Some(())
    })?;
    Ok(differential)
}

fn has_number_format(fields: &mut Fields) -> Option<bool> {
    const FORMAT_CODE: u16 = 24;
    fields.skip(4)?;
    for _ in 0..fields.u16()? {
        let [property, size] = [fields.u16()?, fields.u16()?];
        if property == FORMAT_CODE {
            return Some(true);
        }
        fields.skip(size.checked_sub(4)?.into())?;
    }
    Some(false)
}

fn notes(source: impl Read, styles: &Styles) -> Outcome<Vec<Note>> {
    let mut notes: Vec<Note> = Vec::new();
    let mut authors = Vec::new();
    read_whole(source, |kind, fields| {
        match kind {
            NOTE_AUTHOR => authors.push(string(fields)?),
            BEGIN_NOTE => {
                let author = authors.get(fields.u32()? as usize).cloned().unwrap_or_default();
                notes.push(Note { address: area(fields)?.first, author, text: RichText::default() });
            }
            NOTE_TEXT => notes.last_mut()?.text = rich_text(fields, styles)?,
            _ => {}
        }
        Some(())
    })?;
    Ok(notes)
}

struct SheetReader<'r> {
    sheet: Sheet,
    styles: &'r Styles,
    strings: &'r [RichText],
    relations: &'r Relations,
    next_cell: Address,
    /// The next cell's error stands for a picture or a linked data type.
    has_rich_value: bool,
}

impl SheetReader<'_> {
    fn read(&mut self, kind: u32, fields: &mut Fields) -> Option<()> {
        match kind {
            ROW => {
                const HIDDEN: u16 = 0x1000;
                const OWN_HEIGHT: u16 = 0x2000;
                self.next_cell = Address { row: fields.u32()?, column: 0 };
                fields.skip(4)?;
                let [height, flags] = [fields.u16()?, fields.u16()?];
                if flags & HIDDEN != 0 || (height == 0 && flags & OWN_HEIGHT != 0) {
                    self.sheet.hide_row(self.next_cell.row);
                }
            }
            CELL_BLANK..=FORMULA_ERROR | CELL_RICH_STRING => {
                self.next_cell.column = fields.u32()?;
                self.read_cell(kind, fields)?;
            }
            SHORT_BLANK..=SHORT_SHARED_STRING => self.read_cell(kind - SHORT_BLANK + CELL_BLANK, fields)?,
            VALUE_METADATA => self.has_rich_value = true,
            COLUMNS => {
                let [first, last, width, _format] =
                    [fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?];
                if fields.u16()? & 1 != 0 || width == 0 {
                    self.sheet.hide_columns(first, last);
                }
            }
            SHEET_VIEW => self.sheet.hides_zeros = fields.u16()? & 0x10 == 0,
            MERGED_CELL => self.sheet.merges.push((area(fields)?, ())),
            HYPERLINK => {
                let area = area(fields)?;
                let target = self.relations.by_id(&string(fields)?).unwrap_or_default();
                self.sheet.link(area, target, &string(fields)?);
            }
            VALIDATION if fields.u32()? & SHOWS_PROMPT != 0 => {
                let areas: Vec<_> = (0..fields.u32()?).map(|_| area(fields)).collect::<Option<_>>()?;
                let [_error_title, _error, title, message] =
                    [string(fields)?, string(fields)?, string(fields)?, string(fields)?];
                Note::prompt(areas.first()?.first, &title, &message).add_to(&mut self.sheet);
            }
            SPARKLINE => {
                // The cell follows the header's flags, the count of its lists of areas, and the one list's flags and count.
                fields.skip(16)?;
                self.sheet.annotate(area(fields)?.first, vec![Inline::Unread("sparkline".into())]);
            }
            HEADER_FOOTER => {
                let flags = fields.u16()?;
                // The codes for odd pages, even pages and the first page.
                for is_used in [true, flags & 1 != 0, flags & 2 != 0] {
                    let [header, footer] = [string(fields)?, string(fields)?];
                    if is_used {
                        self.sheet.margins.headers.push(header);
                        self.sheet.margins.footers.push(footer);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    fn read_cell(&mut self, kind: u32, fields: &mut Fields) -> Option<()> {
        let address = self.next_cell;
        self.next_cell.column = address.column.saturating_add(1);
        let format = fields.u32()? & 0xff_ffff;
        let has_rich_value = std::mem::take(&mut self.has_rich_value);
        let text;
        let value = match kind {
            CELL_ERROR | FORMULA_ERROR if has_rich_value => {
                self.sheet.put(address, vec![Inline::Unread("picture or linked data type".into())]);
                return Some(());
            }
            CELL_RK => Value::Number(fields.rk()?),
            CELL_REAL | FORMULA_NUMBER => Value::Number(fields.f64()?),
            CELL_ERROR | FORMULA_ERROR => Value::Error(fields::error(fields.u8()?)),
            CELL_BOOLEAN | FORMULA_BOOLEAN => Value::Boolean(fields.u8()? != 0),
            CELL_SHARED_STRING => Value::Text(self.strings.get(fields.u32()? as usize)?),
            CELL_STRING | FORMULA_STRING => {
                text = string(fields)?.into();
                Value::Text(&text)
            }
            CELL_RICH_STRING => {
                text = rich_text(fields, self.styles)?;
                Value::Text(&text)
            }
            _ => return Some(()),
        };
        self.sheet.add(address, value, format, self.styles);
        Some(())
    }
}
