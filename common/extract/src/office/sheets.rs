//! Spreadsheets: a table for each sheet, with the values that were last calculated.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use calamine::{Data, Reader, Sheets, Xls, XlsError};

use crate::{Failure, MAX_TEXT_BYTES, Outcome, damaged, table, too_much_text};

type Workbook<'b> = Sheets<Cursor<&'b [u8]>>;

/// `main` is the name of the workbook's part, which OpenDocument does not have.
pub fn packaged(bytes: &[u8], main: &str) -> Outcome<String> {
    let file = Cursor::new(bytes);
    convert(match main.rsplit('.').next() {
        Some("xml") => Sheets::Xlsx(Reader::new(file).map_err(damaged)?),
        Some("bin") => Sheets::Xlsb(Reader::new(file).map_err(damaged)?),
        _ => Sheets::Ods(Reader::new(file).map_err(damaged)?),
    })
}

pub fn legacy(bytes: &[u8]) -> Outcome<String> {
    let has_stream = |name: &str| {
        let name: Vec<_> = name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        // A stream's name opens an entry of the directory.
        bytes.chunks(128).any(|entry| entry.starts_with(&name))
    };
    if has_stream("EncryptedPackage") {
        return Err(Failure::Encrypted);
    }
    match Xls::new(Cursor::new(bytes)) {
        Ok(workbook) => convert(Sheets::Xls(workbook)),
        Err(XlsError::Password) => Err(Failure::Encrypted),
        Err(_) if has_stream("WordDocument") || has_stream("PowerPoint Document") => {
            Err(Failure::Unsupported("is in the format of Office 2003. Save it as .docx or .pptx".into()))
        }
        Err(error) => Err(damaged(error)),
    }
}

fn convert(mut workbook: Workbook<'_>) -> Outcome<String> {
    let mut text = String::new();
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    for sheet in sheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let cells = cells(&mut workbook, &sheet)?;
        // Only columns that are used, so that one stray cell does not make a vast table.
        let columns: BTreeSet<_> = cells.values().flatten().map(|(column, _)| *column).collect();
        let columns: Vec<_> = columns.into_iter().collect();
        if text.len() + 3 * columns.len() * cells.len() > MAX_TEXT_BYTES {
            return Err(too_much_text());
        }
        let rows = cells.into_values().map(|cells| {
            let mut row = vec![String::new(); columns.len()];
            cells
                .into_iter()
                .for_each(|(column, text)| row[columns.partition_point(|own| *own < column)] = text);
            row
        });
        text += &format!("## {sheet}\n\n{}\n", table::with_titles(rows.collect())?);
    }
    Ok(text)
}

/// By row: each filled cell's column and text.
fn cells(workbook: &mut Workbook<'_>, sheet: &str) -> Outcome<BTreeMap<u32, Vec<(u32, String)>>> {
    let (mut rows, mut bytes) = (BTreeMap::<_, Vec<_>>::new(), 0);
    let mut add = |(row, column), value: &Data| {
        let text = shown(value);
        bytes += text.len();
        if !text.is_empty() {
            rows.entry(row).or_default().push((column, text));
        }
        if bytes > MAX_TEXT_BYTES { Err(too_much_text()) } else { Ok(()) }
    };
    if let Sheets::Xlsx(workbook) = workbook {
        let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
        while let Some(cell) = reader.next_cell().map_err(damaged)? {
            add(cell.get_position(), &cell.get_value().clone().into())?;
        }
    } else {
        let range = workbook.worksheet_range(sheet).map_err(damaged)?;
        range.used_cells().try_for_each(|(row, column, value)| add((row as u32, column as u32), value))?;
    }
    Ok(rows)
}

fn shown(value: &Data) -> String {
    match value {
        // Excel shows 15 digits, which hides the error in 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::Bool(flag) => flag.to_string().to_uppercase(),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64().abs() * 86_400.0).round() as u64;
            format!(
                "{}{:02}:{:02}:{:02}",
                if time.as_f64() < 0.0 { "-" } else { "" },
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            )
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}
