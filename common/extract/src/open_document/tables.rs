//! The grid that tables and sheets share. A row or a cell may stand for a million like it, so places are ranges.

use std::ops::Range;

use roxmltree::Node;

use super::{HIDDEN, Reader, characters, has_content};
use crate::model::{Block, Cell, Table, flatten, is_blank};
use crate::xml::{attribute, name, number};
use crate::{Failure, MAX_TEXT_BYTES, Outcome};

/// What a copy of a cell costs beside its text.
const CELL_BYTES: usize = 32;

pub type Placed<'a, 'x> = (Range<u32>, Node<'a, 'x>);

pub fn rows<'a, 'x>(table: Node<'a, 'x>) -> Vec<Placed<'a, 'x>> {
    placed(grouped(table, "table-row").into_iter(), "number-rows-repeated").collect()
}

pub fn columns<'a, 'x>(table: Node<'a, 'x>) -> Vec<Placed<'a, 'x>> {
    placed(grouped(table, "table-column").into_iter(), "number-columns-repeated").collect()
}

/// Without the cells that a merged one covers.
pub fn cells<'a, 'x>(row: Node<'a, 'x>) -> impl Iterator<Item = Placed<'a, 'x>> {
    places(row).filter(|(_, cell)| name(*cell) == "table-cell")
}

/// With the cells that a merged one covers.
pub fn places<'a, 'x>(row: Node<'a, 'x>) -> impl Iterator<Item = Placed<'a, 'x>> {
    placed(row.children().filter(|cell| name(*cell).ends_with("table-cell")), "number-columns-repeated")
}

/// The rows or the columns of a table, which may stand in groups within groups.
fn grouped<'a, 'x>(parent: Node<'a, 'x>, tag: &str) -> Vec<Node<'a, 'x>> {
    let mut members = Vec::new();
    for node in parent.children() {
        match name(node) {
            found if found == tag => members.push(node),
            "table-rows"
            | "table-header-rows"
            | "table-row-group"
            | "table-columns"
            | "table-header-columns"
            | "table-column-group" => members.extend(grouped(node, tag)),
            _ => {}
        }
    }
    members
}

fn placed<'a, 'x: 'a>(
    nodes: impl Iterator<Item = Node<'a, 'x>>,
    repeat: &'static str,
) -> impl Iterator<Item = Placed<'a, 'x>> {
    nodes.scan(0_u32, move |next, node| {
        let start = *next;
        *next = start.saturating_add(number(node, repeat).unwrap_or(1).max(1));
        Some((start..*next, node))
    })
}

/// How many rows and columns `cell` covers.
pub fn spans(cell: Node<'_, '_>) -> [u32; 2] {
    ["number-rows-spanned", "number-columns-spanned"].map(|span| number(cell, span).unwrap_or(1).max(1))
}

pub fn is_collapsed(row_or_column: Node<'_, '_>) -> bool {
    matches!(attribute(row_or_column, "visibility"), Some("collapse" | "filter"))
}

impl<'a> Reader<'a, '_> {
    /// A table in a text or on a slide.
    pub(super) fn text_table(&mut self, source: Node<'a, 'a>) -> Outcome<Vec<Block>> {
        self.note_master_page(source, "table");
        let is_hidden = self.styles.property(source, "table", "display") == Some("false");
        let rows = rows(source);
        let mut table = Table::default();
        for (places, row) in &rows {
            if is_hidden || is_collapsed(*row) {
                if has_content(*row) {
                    self.warnings.add(HIDDEN);
                }
                continue;
            }
            for (columns, cell) in cells(*row) {
                let blocks = self.blocks(cell)?;
                // A table of one cell is a box around text.
                if rows.len() == 1
                    && row.children().filter(Node::is_element).count() == 1
                    && columns.len() == 1
                {
                    return Ok(blocks);
                }
                let text = flatten(blocks);
                if is_blank(&text) {
                    continue;
                }
                self.pay_for_copies(cell, places, &columns)?;
                let [down, across] = spans(cell);
                for row in places.clone() {
                    for column in columns.clone() {
                        table.add(Cell::at(row, column, text.clone()).spanning(down, across));
                    }
                }
            }
        }
        Ok(vec![Block::Table(table)])
    }

    /// Refuses a cell that is repeated in more places than there is room for.
    pub(super) fn pay_for_copies(
        &mut self,
        cell: Node<'_, '_>,
        rows: &Range<u32>,
        columns: &Range<u32>,
    ) -> Outcome<()> {
        let copies = rows.len().saturating_mul(columns.len()).saturating_sub(1);
        if copies > 0 {
            let bytes = CELL_BYTES + characters(cell).len();
            let excess =
                || Failure::TooLarge(format!("repeats cells for more than {} MiB", MAX_TEXT_BYTES >> 20));
            self.room = self.room.checked_sub(copies.saturating_mul(bytes)).ok_or_else(excess)?;
        }
        Ok(())
    }
}
