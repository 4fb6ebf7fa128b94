//! Tables: drawn as a grid, ruled with `=`, or written as lists or CSV.

use std::ops::Range;

use super::Reader;
use super::directives::Directive;
use super::lines::{dedented, width};
use crate::markup::included;
use crate::model::{Block, Cell, Inline, Table, flatten};

/// A line, addressed by the columns that it takes in an editor.
struct Row<'t> {
    text: &'t str,
    /// Where each column starts in `text`. A wide character's second column starts at its end.
    offsets: Vec<usize>,
}

impl<'t> Row<'t> {
    fn new(text: &'t str) -> Row<'t> {
        let columns = |(at, c): (usize, char)| [at, at + c.len_utf8()].into_iter().take(width(c));
        Row { text, offsets: text.char_indices().flat_map(columns).collect() }
    }

    fn slice(&self, columns: Range<usize>) -> &'t str {
        let offset = |column: usize| self.offsets.get(column).copied().unwrap_or(self.text.len());
        &self.text[offset(columns.start)..offset(columns.end)]
    }

    fn has(&self, column: usize, marks: &[&str]) -> bool {
        marks.contains(&self.slice(column..column + 1))
    }
}

/// A cell of a grid, by the places of its borders.
struct Frame {
    lines: Range<usize>,
    columns: Range<usize>,
}

impl Reader {
    pub(super) fn table(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> Option<usize> {
        let first = lines[0];
        if first.starts_with("+-") && first.ends_with("-+") && first.chars().all(|c| "+-".contains(c)) {
            let drawn = &lines[..lines.iter().take_while(|line| line.starts_with(['+', '|'])).count()];
            let rows: Vec<_> = drawn.iter().map(|line| Row::new(line)).collect();
            // A drawing whose borders do not meet still reads well as it is.
            blocks.push(match frames(&rows) {
                Some(frames) => self.grid_table(&rows, frames),
                None => Block::Code { language: String::new(), text: drawn.join("\n") },
            });
            return Some(drawn.len());
        }
        if !is_rule(first, '=') || !first.contains(' ') {
            return None;
        }
        let is_end =
            |at: &usize| is_rule(lines[*at], '=') && lines.get(at + 1).is_none_or(|next| next.is_empty());
        let borders = (1..lines.len()).filter(|at| is_rule(lines[*at], '=')).take(2);
        let end = borders.clone().find(is_end).or(borders.last())?;
        blocks.push(self.simple_table(&lines[..=end]));
        Some(end + 1)
    }

    fn cell(&mut self, rows: &[Row<'_>], columns: Range<usize>) -> Vec<Inline> {
        let lines: Vec<_> = rows.iter().map(|row| row.slice(columns.clone()).trim_end()).collect();
        self.cell_text(&lines)
    }

    fn cell_text(&mut self, lines: &[&str]) -> Vec<Inline> {
        // A lone sign in a cell is a value, though Docutils takes it for an empty list.
        match lines.concat().trim() {
            sign @ ("-" | "+" | "*") => vec![Inline::plain(sign)],
            _ => flatten(self.blocks(&dedented(lines, usize::MAX))),
        }
    }

    fn grid_table(&mut self, rows: &[Row<'_>], frames: Vec<Frame>) -> Block {
        let mut tops: Vec<_> = frames.iter().map(|frame| frame.lines.start).collect();
        tops.dedup();
        let row = |line: usize| tops.partition_point(|top| *top < line) as u32;
        let mut table = Table::default();
        for Frame { lines, columns } in frames {
            let text = self.cell(&rows[lines.start + 1..lines.end], columns.start + 1..columns.end);
            table.add(Cell {
                rows: row(lines.start)..row(lines.end),
                columns: columns.start as u32..columns.end as u32,
                text,
            });
        }
        Block::Table(table)
    }

    fn simple_table(&mut self, lines: &[&str]) -> Block {
        let columns = column_starts(lines[0]);
        let rows: Vec<_> = lines.iter().map(|line| Row::new(line)).collect();
        let is_border = |at: usize| {
            is_rule(lines[at], '=') || (is_rule(lines[at], '-') && lines[at].len() == lines[0].len())
        };
        let mut table = Table::default();
        let mut number = 0;
        let mut start = 1;
        while start < lines.len() {
            if is_border(start) || lines[start].is_empty() {
                start += 1;
                continue;
            }
            // A line whose first column is blank continues the row, and a rule below a row joins its columns.
            let is_next = |at: &usize| is_border(*at) || !rows[*at].slice(0..columns[1]).trim().is_empty();
            let end = (start + 1..lines.len()).find(is_next).unwrap_or(lines.len());
            let starts =
                if end < lines.len() && is_border(end) { column_starts(lines[end]) } else { columns.clone() };
            for (at, left) in starts.iter().enumerate() {
                let right = starts.get(at + 1).copied().unwrap_or(u32::MAX as usize);
                let text = self.cell(&rows[start..end], *left..right);
                table.add(Cell { rows: number..number + 1, columns: *left as u32..right as u32, text });
            }
            number += 1;
            start = end;
        }
        Block::Table(table)
    }

    pub(super) fn list_table(&mut self, directive: &Directive<'_>) -> Vec<Block> {
        let content = |block| match block {
            Block::Item { blocks, .. } => blocks,
            other => vec![other],
        };
        let caption = self.caption(&directive.argument());
        let rows = self.blocks(&directive.content).into_iter().map(content);
        let rows = rows.map(|cells| cells.into_iter().map(|cell| flatten(content(cell))).collect());
        vec![caption, Block::Table(Table::of_rows(rows))]
    }

    pub(super) fn csv_table(&mut self, directive: &Directive<'_>) -> Vec<Block> {
        let sign = |name| match directive.option(name)? {
            "tab" | "space" => Some(' '),
            sign => sign.chars().next(),
        };
        let dialect = Dialect {
            delimiter: sign("delim").unwrap_or(','),
            quote: sign("quote").unwrap_or('"'),
            escape: sign("escape"),
        };
        let header = directive.option("header").unwrap_or_default();
        let delimiter = if header.contains(dialect.delimiter) { dialect.delimiter } else { ',' };
        let mut records = Dialect { delimiter, ..dialect }.records(header);
        records.extend(dialect.records(&dedented(&directive.content, usize::MAX).join("\n")));
        let mut blocks = vec![self.caption(&directive.argument())];
        let mut cell = |field: &String| self.cell_text(&field.lines().map(str::trim_end).collect::<Vec<_>>());
        blocks.push(Block::Table(Table::of_rows(
            records.iter().map(|record| record.iter().map(&mut cell).collect()),
        )));
        let file = directive.option("file").or(directive.option("url"));
        blocks.extend(file.map(|file| Block::Paragraph(vec![included(file)])));
        blocks
    }
}

/// The cells of a grid, from the top left, or nothing if they do not fill it.
fn frames(rows: &[Row<'_>]) -> Option<Vec<Frame>> {
    const ACROSS: [&str; 3] = ["-", "=", "+"];
    const DOWN: [&str; 2] = ["|", "+"];
    let last_column = rows[0].offsets.len() - 1;
    // For each column, the line down to which cells have been found.
    let mut filled = vec![0; last_column];
    let mut frames = Vec::new();
    for top in 0..rows.len() - 1 {
        for left in 0..last_column {
            if filled[left] != top {
                continue;
            }
            let is_corner = |row: &Row<'_>| row.has(left, &["+"]) && row.has(left + 1, &ACROSS[..2]);
            let bottom = (top + 1..rows.len()).find(|at| is_corner(&rows[*at]))?;
            let is_side = |column: &usize| {
                rows[top].has(*column, &["+"])
                    && rows[bottom].has(*column, &["+"])
                    && rows[top..bottom].iter().all(|row| row.has(*column, &DOWN))
            };
            let right = (left + 1..=last_column).find(is_side)?;
            if !(left..right).all(|column| rows[bottom].has(column, &ACROSS)) {
                return None;
            }
            filled[left..right].fill(bottom);
            frames.push(Frame { lines: top..bottom, columns: left..right });
        }
    }
    let is_flush = rows.iter().all(|row| row.offsets.len() == last_column + 1);
    (is_flush && !frames.is_empty()).then_some(frames)
}

fn is_rule(line: &str, mark: char) -> bool {
    line.starts_with(mark) && line.chars().all(|c| c == mark || c == ' ')
}

fn column_starts(rule: &str) -> Vec<usize> {
    let bytes = rule.as_bytes();
    (0..bytes.len()).filter(|at| bytes[*at] != b' ' && (*at == 0 || bytes[at - 1] == b' ')).collect()
}

/// The CSV of `csv-table`, which allows spaces before a quote, as the `csv` crate does not.
#[derive(Clone, Copy)]
struct Dialect {
    delimiter: char,
    quote: char,
    escape: Option<char>,
}

impl Dialect {
    fn records(self, text: &str) -> Vec<Vec<String>> {
        let mut records = Vec::new();
        let mut record = Vec::new();
        let mut field = String::new();
        let mut is_quoted = false;
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            match c {
                _ if Some(c) == self.escape => field.extend(characters.next()),
                _ if is_quoted && c == self.quote => match characters.next_if_eq(&c) {
                    Some(quote) => field.push(quote),
                    None => is_quoted = false,
                },
                _ if is_quoted => field.push(c),
                _ if c == self.quote && field.is_empty() => is_quoted = true,
                ' ' if field.is_empty() => {}
                _ if c == self.delimiter => record.push(std::mem::take(&mut field)),
                '\n' => {
                    record.push(std::mem::take(&mut field));
                    records.push(std::mem::take(&mut record));
                }
                _ => field.push(c),
            }
        }
        record.push(field);
        records.push(record);
        records
    }
}
