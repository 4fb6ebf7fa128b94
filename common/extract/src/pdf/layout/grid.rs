//! A table's words in their cells, however the table was found.

use std::collections::BTreeMap;
use std::ops::Range;

use super::rows::TableLine;
use super::words::{Word, distinct_rows};
use super::{Line, Region, TableCell, bidi};

pub struct GridCell {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub words: Vec<Word>,
}

/// The cells of `lines`, which `rows` groups.
pub fn cells(lines: Vec<TableLine>, rows: &[Range<usize>]) -> Vec<GridCell> {
    let mut cells = BTreeMap::new();
    for (at, line) in lines.into_iter().enumerate() {
        let row = rows.partition_point(|row| row.end <= at);
        for (columns, words) in line.parts {
            let empty = GridCell { rows: row..row + 1, columns: columns.clone(), words: Vec::new() };
            cells.entry((row, columns.start)).or_insert(empty).words.extend(words);
        }
    }
    cells.into_values().collect()
}

/// `is_right_to_left` is the direction of the page. A table in such a script starts at its right.
pub fn table(cells: Vec<GridCell>, is_right_to_left: bool) -> Region {
    let texts = cells.iter().flat_map(|cell| &cell.words).map(|word| &*word.text);
    let is_mirrored = bidi::is_mostly_right_to_left(texts);
    let width = cells.iter().map(|cell| cell.columns.end).max().unwrap_or(0);
    let finished = |GridCell { rows, columns, mut words }| {
        let columns = if is_mirrored { width - columns.end..width - columns.start } else { columns };
        let mut lines = Vec::new();
        while let Some(angle) = words.first().map(|word| word.angle) {
            let rows = distinct_rows(words.extract_if(.., |word| word.angle == angle).collect());
            lines.extend(rows.iter().map(|row| Line::new(row, is_right_to_left || is_mirrored)));
        }
        TableCell {
            rows: rows.start as u32..rows.end as u32,
            columns: columns.start as u32..columns.end as u32,
            lines,
        }
    };
    Region::Table(cells.into_iter().map(finished).collect())
}
