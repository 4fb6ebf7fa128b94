//! Tables, whose cells may span columns, continue the cell above or beside them, or start further in.

use std::collections::HashMap;

use roxmltree::Node;

use super::{HIDDEN, Reader, TRACKED, count};
use crate::Outcome;
use crate::model::{Block, Cell, Inline, Table, flatten, is_blank};
use crate::xml::{self, attribute, find, name};

/// A cell, before its blocks become lines.
struct Placed {
    place: Cell,
    blocks: Vec<Block>,
}

impl Reader<'_, '_> {
    pub(super) fn table(&mut self, table: Node<'_, '_>) -> Outcome<Vec<Block>> {
        let mut cells: Vec<Placed> = Vec::new();
        // By column: the cell that one in this row would continue.
        let mut above: HashMap<u32, usize> = HashMap::new();
        let rows = self.kept(table, "tr", ["trPr", "del"]);
        for (row, node) in (0..).zip(rows) {
            let mut column = find(node, &["trPr"]).and_then(|row| count(row, "gridBefore")).unwrap_or(0);
            let mut in_row = HashMap::new();
            let mut left = None;
            for cell in self.kept(node, "tc", ["tcPr", "cellDel"]) {
                let span = find(cell, &["tcPr"]).and_then(|cell| count(cell, "gridSpan")).unwrap_or(1).max(1);
                let place = Cell::at(row, column, Vec::new()).spanning(1, span);
                let end = place.columns.end;
                let blocks = self.blocks(cell)?;
                let continued = above.get(&column).copied().filter(|_| continues(cell, "vMerge"));
                let origin = match continued.or(left.filter(|_| continues(cell, "hMerge"))) {
                    Some(origin) => {
                        let merged = &mut cells[origin].place;
                        (merged.rows.end, merged.columns.end) = (row + 1, merged.columns.end.max(end));
                        // Word shows only the first cell of a merged range.
                        if blocks != cells[origin].blocks && !is_blank(&flatten(blocks)) {
                            self.warnings.add(HIDDEN);
                        }
                        origin
                    }
                    None => {
                        cells.push(Placed { place, blocks });
                        cells.len() - 1
                    }
                };
                in_row.insert(column, origin);
                (left, column) = (Some(origin), end);
            }
            above = in_row;
        }
        Ok(if lays_out_page(&cells) {
            cells.into_iter().flat_map(|cell| cell.blocks).collect()
        } else {
            grid(cells)
        })
    }

    /// The rows of a table or the cells of a row, out of any content controls, and without those that `deletion` marks.
    fn kept<'a, 'x>(&mut self, parent: Node<'a, 'x>, tag: &str, deletion: [&'a str; 2]) -> Vec<Node<'a, 'x>> {
        let mut kept = Vec::new();
        for node in xml::elements(parent) {
            match name(node) {
                "del" | "moveFrom" => self.warnings.add(TRACKED),
                found if found == tag && find(node, &deletion).is_some() => self.warnings.add(TRACKED),
                found if found == tag => kept.push(node),
                _ => kept.extend(self.kept(node, tag, deletion)),
            }
        }
        kept
    }
}

fn continues(cell: Node<'_, '_>, direction: &str) -> bool {
    let tracked = find(cell, &["tcPr", "cellMerge"]).and_then(|merge| attribute(merge, direction));
    let stated = find(cell, &["tcPr", direction]);
    tracked == Some("cont") || stated.is_some_and(|merge| attribute(merge, "val") != Some("restart"))
}

/// Whether the table is a frame around a text, and holds no data.
fn lays_out_page(cells: &[Placed]) -> bool {
    let has_structure = |cell: &Placed| {
        let is_structure =
            |block: &Block| matches!(block, Block::Heading { .. } | Block::Table(_) | Block::Code { .. });
        cell.blocks.iter().any(is_structure)
    };
    let is_one_column = cells.iter().all(|cell| cell.place.columns.start == 0);
    let is_one_row = cells.iter().all(|cell| cell.place.rows.start == 0);
    cells.len() == 1 || ((is_one_column || is_one_row) && cells.iter().any(has_structure))
}

/// The table, and after it each table from within a cell, since Markdown cannot nest them.
fn grid(cells: Vec<Placed>) -> Vec<Block> {
    let mut table = Table::default();
    let mut inner = Vec::new();
    for Placed { place, mut blocks } in cells {
        for block in blocks.iter_mut().filter(|block| matches!(block, Block::Table(_))) {
            let number = inner.len() / 2 + 1;
            let pointer = Block::Paragraph(vec![Inline::plain(format!("(inner table {number}, below)"))]);
            inner.extend([
                Block::paragraph(format!("Inner table {number}:")),
                std::mem::replace(block, pointer),
            ]);
        }
        table.add(Cell { text: flatten(blocks), ..place });
    }
    [Block::Table(table)].into_iter().chain(inner).collect()
}
