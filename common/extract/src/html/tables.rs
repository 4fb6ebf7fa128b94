//! Where the cells of a table stand, once those above and before them have taken their places.

use super::tree::{Kind, Part};
use crate::model::{Cell, Inline, Table};

/// HTML's own bound on `colspan`. Past this column no cell spans others.
const MAX_SPANNED_COLUMNS: u32 = 1000;

pub fn grid(table: &Part, mut text_of: impl FnMut(&Part) -> Vec<Inline>) -> Table {
    let mut grid = Table::default();
    // For each column, the first row that no cell above reaches.
    let mut free_from: Vec<u32> = Vec::new();
    for (row, cells) in (0..).zip(&table.children) {
        let mut column = 0;
        for cell in &cells.children {
            let Kind::Cell { rows, columns } = cell.kind else { continue };
            while free_from.get(column as usize).is_some_and(|free| *free > row) {
                column += 1;
            }
            let end = column + columns.min(MAX_SPANNED_COLUMNS.saturating_sub(column)).max(1);
            free_from.resize(free_from.len().max(end as usize), 0);
            free_from[column as usize..end as usize].fill(row + rows);
            grid.add(Cell::at(row, column, text_of(cell)).spanning(rows, end - column));
            column = end;
        }
    }
    grid
}
