//! A sheet's table: merged cells, links and annotations are joined to the values, and what is hidden is left out.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::address::{Address, Area, Sweep, column_letters, row_number};
use super::sheet::{Hidden, Sheet, append};
use crate::model::{Block, Cell, Inline, Table, Warnings, is_blank, words};
use crate::{MAX_TEXT_BYTES, Outcome, too_much_text};

const MAX_LISTED: usize = 4;

/// The table that is being built, and what it lacks.
struct Grid<'s> {
    table: Table,
    hidden_rows: &'s Hidden,
    hidden_columns: &'s Hidden,
    /// The rows and columns in which a cell starts, if they are to be labelled.
    labels: Option<(BTreeSet<u32>, BTreeSet<u32>)>,
    lost_rows: BTreeSet<u32>,
    lost_columns: BTreeSet<u32>,
}

impl Sheet {
    /// `is_labelled` adds the rows' numbers and the columns' letters, without which no formula can be followed,
    /// since a table has no empty rows or columns.
    pub fn into_blocks(mut self, is_labelled: bool, warnings: &mut Warnings) -> Outcome<Vec<Block>> {
        let mut grid = Grid {
            table: if is_labelled { Table::default() } else { Table::with_titles() },
            hidden_rows: &self.hidden_rows,
            hidden_columns: &self.hidden_columns,
            labels: is_labelled.then(Default::default),
            lost_rows: BTreeSet::new(),
            lost_columns: BTreeSet::new(),
        };
        let mut annotations = by_first_cell(self.annotations, &self.merges);
        let mut merges = Sweep::new(&self.merges);
        let mut links = Sweep::new(&self.links);
        let mut link_room = MAX_TEXT_BYTES;
        let mut merged_words = HashMap::new();
        let mut covered = Vec::new();
        if self.is_painted {
            self.white_cells.clear();
        }
        let white = Vec::from_iter(self.white_cells.keys().copied());
        for Cell { rows, columns, mut text } in self.cells.into_cells() {
            let address = Address { row: rows.start, column: columns.start };
            let area = area_of(&mut merges, address);
            if address != area.first {
                // Some programs fill every place of a merged cell with its value, and then nothing is lost.
                if merged_words.get(&area.first) != Some(&words(&text)) {
                    covered.push(address);
                }
                continue;
            }
            if address != area.last {
                merged_words.insert(address, words(&text));
            }
            if let Some(rest) = self.white_cells.remove(&address) {
                if is_blank(&rest) {
                    continue;
                }
                text = rest;
            }
            if let Some((_, target)) =
                links.at(address).filter(|_| !matches!(text[..], [Inline::Link { .. }]))
            {
                link_room = link_room.checked_sub(target.len()).ok_or_else(too_much_text)?;
                text = vec![Inline::Link { target: target.clone(), text }];
            }
            if let Some((_, annotation)) = annotations.remove(&address) {
                append(&mut text, annotation);
            }
            grid.add(area, text);
        }
        for (area, annotation) in annotations.into_values() {
            grid.add(area, annotation);
        }

        let cells = |cells: &[Address]| list(cells.iter().map(Address::to_string));
        let losses = [
            ("Hidden or filtered rows are left out", runs(&grid.lost_rows, row_number)),
            ("Hidden columns are left out", runs(&grid.lost_columns, column_letters)),
            ("Values that their number format hides are left out", cells(&self.masked_cells)),
            (Warnings::WHITE_TEXT, cells(&white)),
            ("Values that a merged cell covers are left out", cells(&covered)),
        ];
        for (cause, places) in losses.into_iter().filter(|(_, places)| !places.is_empty()) {
            warnings.name(cause, format!("{} ({places})", self.name));
        }
        if self.has_unshown_zeros {
            warnings.name("Zeros are displayed as empty cells in", &self.name);
        }
        if self.has_hidden_objects {
            warnings.name("Hidden shapes and controls are left out", &self.name);
        }
        let mut blocks = vec![Block::heading(2, &self.name)];
        blocks.extend(self.margins.headers(&self.name));
        blocks.push(Block::Table(grid.into_table()));
        blocks.extend(self.objects);
        blocks.extend(self.margins.footers(&self.name));
        Ok(blocks)
    }
}

fn area_of(merges: &mut Sweep<()>, address: Address) -> Area {
    merges.at(address).map_or(Area::new(address, address), |(area, ())| *area)
}

/// Moves the annotations within a merged cell to its first place.
fn by_first_cell(
    annotations: BTreeMap<Address, Vec<Inline>>,
    merges: &[(Area, ())],
) -> BTreeMap<Address, (Area, Vec<Inline>)> {
    let mut merges = Sweep::new(merges);
    let mut moved = BTreeMap::new();
    for (address, annotation) in annotations {
        let area = area_of(&mut merges, address);
        let (_, line) = moved.entry(area.first).or_insert((area, Vec::new()));
        append(line, annotation);
    }
    moved
}

impl Grid<'_> {
    /// A merged cell is shown as long as any part of it is.
    fn add(&mut self, Area { first, last }: Area, text: Vec<Inline>) {
        let Some(row) = self.hidden_rows.first_shown(first.row..=last.row) else {
            self.lost_rows.insert(first.row);
            return;
        };
        let Some(column) = self.hidden_columns.first_shown(first.column..=last.column) else {
            self.lost_columns.insert(first.column);
            return;
        };
        if let Some((rows, columns)) = &mut self.labels {
            rows.insert(row);
            columns.insert(column);
        }
        // The table's row 0 and column 0 are kept free for the labels.
        let cell = Cell::at(row.saturating_add(1), column.saturating_add(1), text);
        self.table
            .add(cell.spanning((last.row - row).saturating_add(1), (last.column - column).saturating_add(1)));
    }

    fn into_table(mut self) -> Table {
        let (rows, columns) = self.labels.unwrap_or_default();
        for row in rows {
            self.table.add(Cell::at(row.saturating_add(1), 0, vec![Inline::plain(row_number(row))]));
        }
        for column in columns {
            self.table.add(Cell::at(
                0,
                column.saturating_add(1),
                vec![Inline::plain(column_letters(column))],
            ));
        }
        self.table
    }
}

/// Such as `3-5, 9`.
fn runs(lines: &BTreeSet<u32>, label: fn(u32) -> String) -> String {
    let lines = Vec::from_iter(lines.iter().copied());
    let runs = Vec::from_iter(lines.chunk_by(|line, next| line + 1 == *next));
    list(runs.into_iter().map(|run| match run {
        [first, .., last] => format!("{}-{}", label(*first), label(*last)),
        _ => label(run[0]),
    }))
}

fn list(places: impl ExactSizeIterator<Item = String>) -> String {
    let more = if places.len() > MAX_LISTED { " and more" } else { "" };
    places.take(MAX_LISTED).collect::<Vec<_>>().join(", ") + more
}
