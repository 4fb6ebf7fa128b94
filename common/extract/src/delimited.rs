//! CSV and its kin, as spreadsheets save them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::{Outcome, damaged, table};

const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLED_ROWS: usize = 50;

pub fn convert(text: &str) -> Outcome<String> {
    let text = text.trim_start_matches('\u{feff}');
    // Excel's way to name the delimiter.
    let declared = text.split_once('\n').and_then(|(first, rest)| {
        match first.trim_end_matches('\r').trim_matches('"').as_bytes() {
            [b's', b'e', b'p', b'=', delimiter] => Some((*delimiter, rest)),
            _ => None,
        }
    });
    let likeliest =
        || DELIMITERS.into_iter().max_by_key(|&delimiter| regularity(text, delimiter)).unwrap_or(b',');
    let (delimiter, text) = declared.unwrap_or_else(|| (likeliest(), text));
    let rows = reader(text, delimiter)
        .into_records()
        .map(|row| Ok(row.map_err(damaged)?.iter().map(as_text).collect()));
    table::with_titles(rows.collect::<Outcome<_>>()?)
}

/// So that no part of a cell is taken for a link, a tag or an escape.
fn as_text(cell: &str) -> String {
    static MARKUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\[[:punct:]]|\[\[|\][(\[]|<[A-Za-z/!?]").expect("a valid pattern"));
    let escaped = |found: &Captures| {
        found[0].replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('<', "\\<")
    };
    MARKUP.replace_all(cell, escaped).into_owned()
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
