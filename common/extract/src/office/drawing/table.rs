//! A DrawingML table.

use roxmltree::Node;

use super::{TextReader, picture};
use crate::model::{Block, Cell, Table, Warnings, flatten};
use crate::xml::{children, elements, find, flag, name, number};

const COVERED: &str = "Text that a merged cell covers is left out";

pub fn table(grid: Node<'_, '_>, reader: &TextReader, warnings: &mut Warnings) -> Block {
    let width = find(grid, &["tblGrid"]).map_or(0, |columns| children(columns, "gridCol").count());
    let mut table = Table::default();
    // For each column, the row below the last cell that was placed in it.
    let mut free_from = vec![0; width];
    for (row, cells) in (0_u32..).zip(named(grid, "tr")) {
        let cells = named(cells, "tc");
        // Office writes a cell for each place that a merged cell covers. Some libraries write none.
        let lacks_covered_cells = cells.len() < width && !cells.iter().copied().any(is_covered);
        let mut column = 0_u32;
        for cell in cells {
            while lacks_covered_cells && free_from.get(column as usize).is_some_and(|free| *free > row) {
                column += 1;
            }
            let mut text = flatten(find(cell, &["txBody"]).map(|body| reader.body(body)).unwrap_or_default());
            text.extend(find(cell, &["tcPr", "blipFill"]).map(|fill| picture(fill, reader.relations)));
            let span = |key| number(cell, key).unwrap_or(1);
            let placed = Cell::at(row, column, text).spanning(span("rowSpan"), span("gridSpan"));
            column = if lacks_covered_cells { placed.columns.end } else { column + 1 };
            if !is_covered(cell) {
                for free in
                    free_from.iter_mut().skip(placed.columns.start as usize).take(placed.columns.len())
                {
                    *free = placed.rows.end;
                }
                table.add(placed);
            } else if !placed.text.is_empty() {
                warnings.add(COVERED);
            }
        }
    }
    Block::Table(table)
}

fn named<'a, 'x>(parent: Node<'a, 'x>, wanted: &str) -> Vec<Node<'a, 'x>> {
    elements(parent).into_iter().filter(|node| name(*node) == wanted).collect()
}

fn is_covered(cell: Node<'_, '_>) -> bool {
    flag(cell, "hMerge") == Some(true) || flag(cell, "vMerge") == Some(true)
}
