//! Tables that the structure tree names, as word processors and browsers write it.

use std::collections::BTreeMap;

use super::Item;
use super::columns::{Columns, MAX_COLUMNS, Phrase};
use super::grid::{self, GridCell};
use super::words::{Spot, Word, extent};

/// A table with a longer cell lays out a page.
const MAX_CELL_WORDS: usize = 200;

/// Takes the words of each table out of `words`.
pub fn take_tables(words: &mut Vec<Word>, is_right_to_left: bool) -> Vec<Item> {
    let mut tagged: Vec<_> = words.extract_if(.., |word| word.tag.cell.is_some()).collect();
    tagged.sort_by_key(|word| word.tag.cell);
    let mut tables = Vec::new();
    for table in
        tagged.chunk_by(|a, b| a.tag.cell.map(|cell| cell.table) == b.tag.cell.map(|cell| cell.table))
    {
        match cells(table) {
            Some(cells) => {
                tables
                    .push(Item::Figure(Spot::of_figure(extent(table)), grid::table(cells, is_right_to_left)));
            }
            None => words.extend_from_slice(table),
        }
    }
    tables
}

/// Not every program states which cells span, so the columns are found from where the cells stand.
fn cells(table: &[Word]) -> Option<Vec<GridCell>> {
    let mut rows = BTreeMap::<u32, Vec<Phrase>>::new();
    let mut start = 0;
    for cell in table.chunk_by(|a, b| a.tag.cell == b.tag.cell) {
        rows.entry(cell[0].tag.cell?.row).or_default().push(Phrase::new(table, start..start + cell.len()));
        start += cell.len();
    }
    let widest = rows.values().map(Vec::len).max()?;
    let is_layout = rows.values().flatten().any(|cell| cell.words.len() > MAX_CELL_WORDS);
    if rows.len() < 2 || !(2..=MAX_COLUMNS).contains(&widest) || is_layout {
        return None;
    }
    let columns = Columns::of(rows.values().map(Vec::as_slice));
    let mut cells = Vec::<GridCell>::new();
    for (row, mut phrases) in rows.into_values().enumerate() {
        phrases.sort_by(|a, b| a.left.total_cmp(&b.left));
        let mut free = 0;
        for phrase in phrases {
            let span = columns.of_phrase(&phrase);
            if span.start < free {
                return None;
            }
            free = span.end;
            cells.push(GridCell { rows: row..row + 1, columns: span, words: table[phrase.words].to_vec() });
        }
    }
    Some(cells)
}
