//! CSV and its kin, as spreadsheets save them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Block, Cell, Document, Inline, Remarks, Table};
use crate::{Converted, Outcome, damaged};

const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLED_ROWS: usize = 50;

pub fn convert(text: &str) -> Outcome<Converted> {
    // Excel's way to name the delimiter.
    let declared = text.split_once('\n').and_then(|(first, rest)| {
        match first.trim_end_matches('\r').trim_matches('"').as_bytes() {
            [b's', b'e', b'p', b'=', delimiter] => Some((*delimiter, rest)),
            _ => None,
        }
    });
    let likeliest = || match is_one_column_of_numbers(text) {
        true => b';',
        false => DELIMITERS.into_iter().max_by_key(|&delimiter| regularity(text, delimiter)).unwrap_or(b','),
    };
    let (delimiter, text) = declared.unwrap_or_else(|| (likeliest(), text));
    if let Some(line) = unclosed_quote(text, delimiter) {
        return Err(damaged(format!("a quote in the row at line {line} is never closed")));
    }
    let mut table = Table::with_titles();
    for (row, record) in (0..).zip(reader(text, delimiter).into_records()) {
        for (column, text) in (0..).zip(&record.map_err(damaged)?) {
            table.add(Cell::at(row, column, vec![Inline::plain(text)]));
        }
    }
    Document { blocks: vec![Block::Table(table)], ..Document::default() }.into_markdown(Remarks::Shown)
}

/// A header with no delimiter, over numbers with decimal commas.
fn is_one_column_of_numbers(text: &str) -> bool {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[-+]?[\d. ]+(,\d+)?\s*[%\p{Sc}]?$").expect("a valid pattern"));
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.next().is_some_and(|header| !header.bytes().any(|byte| DELIMITERS.contains(&byte)))
        && lines.all(|line| NUMBER.is_match(line))
}

/// The reader would take the rest of the file for one cell, and so too a row that is added to it.
fn unclosed_quote(text: &str, delimiter: u8) -> Option<u64> {
    let last = reader(&format!("{text}\nend"), delimiter).into_records().last()?.ok()?;
    (last.as_slice() != "end").then(|| last.position().map_or(1, csv::Position::line))
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// How many of the first rows have the same number of cells. On a tie the later delimiter wins, since commas
/// are also in numbers and in prose.
fn regularity(text: &str, delimiter: u8) -> (usize, bool) {
    let mut widths = HashMap::new();
    for row in reader(text, delimiter).into_records().take(SAMPLED_ROWS).flatten().filter(|row| row.len() > 1)
    {
        *widths.entry(row.len()).or_insert(0) += 1;
    }
    let rows = widths.into_values().max().unwrap_or(0);
    (rows, rows > 0 || delimiter == b',')
}

#[cfg(test)]
mod tests {
    #[test]
    fn decimal_commas_and_emphasis_stay_and_an_open_quote_is_named() {
        let convert = |text| {
            super::convert(text).map(|table| table.text + "\n").map_err(|failure| format!("{failure:?}"))
        };
        assert_eq!(convert("Price\n1,50\n2\n").unwrap(), "| Price |\n| --- |\n| 1,50 |\n| 2 |\n");
        let marked = convert("a,b\n__init__ a_b_c,*s* 2*3\n").unwrap();
        assert!(marked.ends_with("| \\_\\_init\\_\\_ a_b_c | \\*s\\* 2*3 |\n"), "{marked}");
        assert!(convert("a,b\n1,\"open\n3,4\n").unwrap_err().contains("line 2"));
    }
}
