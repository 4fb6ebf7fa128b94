//! Markdown tables.

use crate::{MAX_TEXT_BYTES, Outcome, too_much_text};

/// Rows without any text are dropped. A lone cell above wider rows is a title, and the next row the header.
pub fn markdown(rows: Vec<Vec<String>>) -> Outcome<String> {
    let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.trim().is_empty()).count();
    let rows: Vec<_> = rows.into_iter().filter(|row| filled(row) > 0).collect();
    let (titles, rows) =
        rows.split_at(rows.iter().position(|row| filled(row) > 1).filter(|at| *at <= 5).unwrap_or(0));
    let used =
        |row: &Vec<String>| row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
    let width = rows.iter().map(used).max().unwrap_or(0);
    if width * rows.len() * 3 > MAX_TEXT_BYTES {
        return Err(too_much_text());
    }
    let mut text: String = titles.iter().map(|title| format!("{}\n\n", title.concat().trim())).collect();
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
