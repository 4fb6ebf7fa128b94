//! Tables. A Markdown table is a plain grid under one header row, so a merged cell is repeated in each place
//! that it covers: a row then says the same when it is read alone.

use std::ops::Range;

use super::markdown::Writer;
use super::{Inline, Style, escape, is_blank};
use crate::{MAX_TEXT_BYTES, Outcome, too_much_text};

const MAX_TITLES: usize = 5;
/// A longer merged cell is referred to, and not repeated.
const MAX_REPEATED_BYTES: usize = 120;
/// The limit for a merged cell that is in its row already. Forms are laid out with such cells.
const MAX_REPEATED_ACROSS_BYTES: usize = 40;

/// Only cells that show something are kept, so a stray cell far from the rest costs one row and one column.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Table {
    cells: Vec<StoredCell>,
    has_titles: bool,
}

#[derive(Debug, Clone, PartialEq)]
struct StoredCell {
    rows: Range<u32>,
    columns: Range<u32>,
    text: StoredText,
}

/// Nearly all of a large sheet's cells are plain text, which takes half the memory when it is kept as that.
#[derive(Debug, Clone, PartialEq)]
enum StoredText {
    Plain(Box<str>),
    Rich(Box<[Inline]>),
}

impl StoredText {
    fn new(mut text: Vec<Inline>) -> StoredText {
        match &mut text[..] {
            [Inline::Text { text, style }] if *style == Style::default() => {
                StoredText::Plain(std::mem::take(text).into())
            }
            _ => StoredText::Rich(text.into()),
        }
    }

    fn into_inlines(self) -> Vec<Inline> {
        match self {
            StoredText::Plain(text) => vec![Inline::plain(text)],
            StoredText::Rich(text) => text.into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cell {
    /// The rows and columns that it covers.
    pub rows: Range<u32>,
    pub columns: Range<u32>,
    pub text: Vec<Inline>,
}

impl Cell {
    pub fn at(row: u32, column: u32, text: Vec<Inline>) -> Cell {
        Cell { rows: row..row.saturating_add(1), columns: column..column.saturating_add(1), text }
    }

    pub fn spanning(mut self, rows: u32, columns: u32) -> Cell {
        self.rows.end = self.rows.start.saturating_add(rows.max(1));
        self.columns.end = self.columns.start.saturating_add(columns.max(1));
        self
    }
}

impl Table {
    /// For a sheet, where a lone first cell above wider rows is a title, and the next row the header.
    pub fn with_titles() -> Table {
        Table { cells: Vec::new(), has_titles: true }
    }

    /// For rows without merged cells.
    pub fn of_rows(rows: impl IntoIterator<Item = Vec<Vec<Inline>>>) -> Table {
        let mut table = Table::default();
        for (row, cells) in (0..).zip(rows) {
            for (column, text) in (0..).zip(cells) {
                table.add(Cell::at(row, column, text));
            }
        }
        table
    }

    pub fn add(&mut self, cell: Cell) {
        if !is_blank(&cell.text) {
            let Cell { rows, columns, text } = cell;
            self.cells.push(StoredCell { rows, columns, text: StoredText::new(text) });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The text of the cell that starts there. It is found only if the cells were added row by row.
    pub fn text_at(&self, row: u32, column: u32) -> Option<Vec<Inline>> {
        let at =
            self.cells.binary_search_by_key(&(row, column), |cell| (cell.rows.start, cell.columns.start));
        Some(self.cells[at.ok()?].text.clone().into_inlines())
    }

    /// Row by row.
    pub fn into_cells(mut self) -> impl Iterator<Item = Cell> {
        self.cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
        let cells = self.cells.into_iter();
        cells.map(|StoredCell { rows, columns, text }| Cell { rows, columns, text: text.into_inlines() })
    }

    /// A line for each row, for a table within a cell.
    pub(super) fn into_lines(self) -> Vec<Inline> {
        let mut lines = Vec::new();
        let mut last_row = None;
        for cell in self.into_cells() {
            if let Some(row) = last_row.replace(cell.rows.start) {
                lines.push(Inline::plain(if row == cell.rows.start { "; " } else { "\n" }));
            }
            lines.extend(cell.text);
        }
        lines
    }

    /// The rows or the columns in which a cell starts, in order.
    fn starts(&self, of: impl Fn(&StoredCell) -> u32) -> Vec<u32> {
        let mut starts: Vec<_> = self.cells.iter().map(of).collect();
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    /// How many of the first cells stand alone in their rows, as titles above the header.
    fn titles(&self, columns: &[u32]) -> usize {
        let is_title = |row: &[StoredCell]| match row {
            [cell] if covered(columns, &cell.columns).start == 0 && cell.rows.len() == 1 => {
                self.has_titles || covered(columns, &cell.columns).end == columns.len()
            }
            _ => false,
        };
        let mut rows = self.cells.chunk_by(|a, b| a.rows.start == b.rows.start).take(MAX_TITLES + 1);
        rows.position(|row| !is_title(row)).filter(|_| columns.len() > 1).unwrap_or(0)
    }
}

/// The places among `starts` that `span` covers.
fn covered(starts: &[u32], span: &Range<u32>) -> Range<usize> {
    let first = starts.partition_point(|start| *start < span.start);
    first..starts.partition_point(|start| *start < span.end).max(first + 1)
}

impl Writer {
    pub(super) fn table(&mut self, mut table: Table) -> Outcome<String> {
        table.cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
        let mut text = String::new();
        let titles = table.titles(&table.starts(|cell| cell.columns.start));
        for title in table.cells.drain(..titles) {
            text += &format!("{}\n\n", escape::line_start(&self.cell(title.text)));
        }
        let rows = table.starts(|cell| cell.rows.start);
        let columns = table.starts(|cell| cell.columns.start);
        let mut room =
            MAX_TEXT_BYTES.checked_sub(3 * rows.len() * columns.len()).ok_or_else(too_much_text)?;
        let mut grid = vec![String::new(); rows.len() * columns.len()];
        for cell in table.cells {
            let (down, mut across) = (covered(&rows, &cell.rows), covered(&columns, &cell.columns));
            // A cell as wide as the table heads the rows below it.
            if across.len() == columns.len() {
                across.end = 1;
            }
            let shown = self.cell(cell.text);
            for row in down.clone() {
                for column in across.clone().filter(|column| (row, *column) != (down.start, across.start)) {
                    let repeated = repetition(&shown, down.start == 0, column > across.start);
                    room = room.checked_sub(repeated.len() + 1).ok_or_else(too_much_text)?;
                    grid[row * columns.len() + column] = repeated;
                }
            }
            grid[down.start * columns.len() + across.start] = shown;
        }
        for (number, row) in grid.chunks(columns.len().max(1)).enumerate() {
            for cell in row {
                text.extend(["| ", cell, " "]);
            }
            text += "|\n";
            if number == 0 {
                text += &format!("{}|\n", "| --- ".repeat(columns.len()));
            }
        }
        text.truncate(text.trim_end().len());
        Ok(text)
    }

    fn cell(&mut self, text: StoredText) -> String {
        let mut text = match text {
            // Most cells hold a number or a few words, in which nothing needs an escape.
            StoredText::Plain(text)
                if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" .,:-/()".contains(&byte)) =>
            {
                text.into()
            }
            text => self.inline(text.into_inlines()),
        };
        for comment in self.pending_comments.drain(..) {
            text.extend([" ", &comment]);
        }
        if !text.contains(['\n', '|']) && text.trim().len() == text.len() {
            return text;
        }
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        lines.join("<br>").replace('|', "\\|")
    }
}

/// What stands in the other places of a merged cell. An amount says that it is merged, so that no sum counts it
/// twice.
fn repetition(text: &str, is_header: bool, is_across: bool) -> String {
    let limit = if is_across && !is_header { MAX_REPEATED_ACROSS_BYTES } else { MAX_REPEATED_BYTES };
    if text.len() > limit {
        return if is_across { "(as left)" } else { "(as above)" }.to_owned();
    }
    // A letter before the digits makes a name, such as Q1.
    let starts_number =
        text.split_once(char::is_numeric).is_some_and(|(before, _)| !before.ends_with(char::is_alphabetic));
    let is_amount = starts_number && text.chars().filter(|c| c.is_alphabetic()).count() <= 3;
    if is_amount && !is_header { format!("{text} (merged)") } else { text.to_owned() }
}
