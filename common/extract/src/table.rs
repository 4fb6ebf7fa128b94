//! Markdown tables.

use crate::{MAX_TEXT_BYTES, Outcome, too_much_text};

const MAX_TITLES: usize = 5;

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// For a sheet, where a lone first cell above wider rows is a title, and the next row the header.
pub fn with_titles(mut rows: Vec<Vec<String>>) -> Outcome<String> {
    rows.retain(|row| filled(row) > 0);
    let is_title = |row: &Vec<String>| filled(row) == 1 && filled(&row[..1]) == 1;
    let count = rows.iter().position(|row| !is_title(row)).filter(|count| *count <= MAX_TITLES).unwrap_or(0);
    let titles: String = rows.drain(..count).map(|title| format!("{}\n\n", title[0].trim())).collect();
    Ok(titles + &markdown(rows)?)
}

/// The first row is the header. Rows without any text are dropped.
pub fn markdown(mut rows: Vec<Vec<String>>) -> Outcome<String> {
    rows.retain(|row| filled(row) > 0);
    let used =
        |row: &Vec<String>| row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
    let width = rows.iter().map(used).max().unwrap_or(0);
    if width * rows.len() * 3 > MAX_TEXT_BYTES {
        return Err(too_much_text());
    }
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        for column in 0..width {
            let cell = row.get(column).map_or("", |cell| cell.trim());
            text += &format!(
                "| {} ",
                cell.replace('|', "\\|")
                    .replace("\r\n", "\n")
                    .replace("\n\n", "\n")
                    .replace(['\n', '\r'], "<br>")
            );
        }
        text += "|\n";
        if number == 0 {
            text += &format!("{}|\n", "| --- ".repeat(width));
        }
    }
    Ok(text)
}
