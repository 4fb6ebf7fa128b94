//! Spreadsheets: a table for each sheet, of the text that its cells display.

use std::ops::Range;

use roxmltree::Node;

use super::styles::Format;
use super::tables::{self, Placed, is_collapsed};
use super::{Reader, drawings, has_content, values};
use crate::Outcome;
use crate::model::numerals::{Numerals, UPPER_LATIN};
use crate::model::{Block, Inline, Table, flatten, is_blank, words};
use crate::xml::{attribute, children, find, name, number};

/// The hidden rows or columns of a sheet, as runs in order.
struct Hidden(Vec<Range<u32>>);

impl Hidden {
    fn among(members: &[Placed<'_, '_>]) -> Hidden {
        let mut runs: Vec<Range<u32>> = Vec::new();
        for (places, _) in members.iter().filter(|(_, member)| is_collapsed(*member)) {
            match runs.last_mut() {
                Some(last) if last.end == places.start => last.end = places.end,
                _ => runs.push(places.clone()),
            }
        }
        Hidden(runs)
    }

    /// Parts the places of a cell that covers `span` into the ranges in which it shows, and the runs that hide it.
    fn split(&self, places: &Range<u32>, span: u32) -> (Vec<Range<u32>>, Vec<Range<u32>>) {
        let mut shown = Vec::new();
        let mut hiding = Vec::new();
        let mut start = places.start;
        let runs = &self.0[self.0.partition_point(|run| run.end <= places.start)..];
        // A merged cell shows as long as a part of it does.
        for run in runs.iter().take_while(|run| run.start < places.end) {
            if run.start.max(start).saturating_add(span) <= run.end {
                shown.push(start..run.start.max(start));
                hiding.push(run.clone());
                start = run.end.min(places.end);
            }
        }
        shown.push(start..places.end);
        shown.retain(|range| !range.is_empty());
        (shown, hiding)
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn sheets(&mut self, body: Node<'a, 'a>) -> Outcome<Vec<Block>> {
        for changes in children(body, "tracked-changes") {
            self.accept_changes(changes);
        }
        let mut blocks = Vec::new();
        for sheet in children(body, "table") {
            let title = attribute(sheet, "name").unwrap_or_default();
            // The cells of other files that formulas refer to are kept as sheets that nobody sees.
            if find(sheet, &["table-source"]).is_some() && title.starts_with("'file:") {
                continue;
            }
            if self.styles.property(sheet, "table", "display") == Some("false") {
                self.warnings.name("Hidden sheets are left out", title);
                continue;
            }
            let content = self.sheet(sheet, title)?;
            if !content.is_empty() {
                self.note_master_page(sheet, "table");
                blocks.push(Block::heading(2, title));
                blocks.extend(content);
            }
        }
        Ok(blocks)
    }

    fn sheet(&mut self, sheet: Node<'a, 'a>, title: &str) -> Outcome<Vec<Block>> {
        let mut drawn = Vec::new();
        for part in sheet.children().filter(|part| matches!(name(*part), "forms" | "shapes")) {
            self.add_block(part, &mut drawn)?;
        }
        let rows = tables::rows(sheet);
        let hidden_rows = Hidden::among(&rows);
        let hidden_columns = Hidden::among(&tables::columns(sheet));
        let mut table = Table::with_titles();
        let mut is_empty = true;
        for (places, row) in rows {
            for (columns, cell) in tables::cells(row).filter(|(_, cell)| may_show(*cell)) {
                let [down, across] = tables::spans(cell);
                let (shown_rows, hiding_rows) = hidden_rows.split(&places, down);
                let (shown_columns, hiding_columns) = hidden_columns.split(&columns, across);
                for run in hiding_rows {
                    self.warnings.name("Hidden rows are left out", place(title, &run, Numerals::Decimal(1)));
                }
                for run in hiding_columns {
                    self.warnings.name(
                        "Hidden columns are left out",
                        place(title, &run, Numerals::Alphabetic(UPPER_LATIN)),
                    );
                }
                if shown_rows.is_empty() || shown_columns.is_empty() {
                    continue;
                }
                let text = self.cell(cell)?;
                is_empty &= is_blank(&text);
                for rows in &shown_rows {
                    for columns in &shown_columns {
                        self.fill(&mut table, cell, text.clone(), rows.clone(), columns.clone())?;
                    }
                }
            }
            // A shape may be anchored in a cell that is covered by another.
            for shape in
                row.children().flat_map(|cell| cell.children()).filter(|node| drawings::is_shape(*node))
            {
                if !is_collapsed(row) {
                    self.add_block(shape, &mut drawn)?;
                } else if has_content(shape) {
                    self.warnings.add("Hidden shapes are left out");
                }
            }
        }
        Ok((!is_empty).then_some(Block::Table(table)).into_iter().chain(drawn).collect())
    }

    fn cell(&mut self, cell: Node<'a, 'a>) -> Outcome<Vec<Inline>> {
        // Of a whole cell's look, only a line through it and a symbol font change what it says.
        let mut format = self.styles.format(cell, "table-cell", Format::default());
        format.style.bold = false;
        format.style.italic = false;
        let mut text = Vec::new();
        let mut has_paragraph = false;
        for node in cell.children().filter(|node| node.is_element() && !drawings::is_shape(*node)) {
            if has_paragraph && name(node) != "annotation" {
                text.push(Inline::plain("\n"));
            }
            match name(node) {
                "annotation" | "detective" => continue,
                "p" | "h" => self.add_inlines(node, format, &mut text)?,
                _ => text.extend(flatten(self.blocks(node)?)),
            }
            has_paragraph = true;
        }
        // Programs that cannot calculate store no value for a formula, or zero.
        let lacks_result = match attribute(cell, "value-type") {
            _ if !is_blank(&text) => false,
            Some("float" | "percentage" | "currency") => {
                !has_paragraph && number(cell, "value").unwrap_or(0.0) == 0.0
            }
            _ => !has_paragraph && values::plain(cell).is_none(),
        };
        match attribute(cell, "formula").filter(|_| lacks_result) {
            Some(formula) => {
                self.warnings.add("Formulas with no stored result are shown as formulas");
                text = vec![Inline::plain(values::formula(formula))];
            }
            None if !has_paragraph => text.extend(values::plain(cell).map(Inline::plain)),
            None if is_blank(&text) => {
                if number(cell, "value").is_some_and(|value: f64| value != 0.0) {
                    self.warnings.add("Values that their format hides are left out");
                }
            }
            None => {
                let exact = values::exact(cell, words(&text).trim());
                text.extend(exact.map(|exact| Inline::plain(format!(" ({exact})"))));
            }
        }
        for annotation in children(cell, "annotation") {
            text.push(self.comment(annotation)?);
        }
        Ok(text)
    }
}

fn may_show(cell: Node<'_, '_>) -> bool {
    cell.has_children()
        || cell.attributes().any(|attribute| matches!(attribute.name(), "value-type" | "formula"))
}

/// Such as `Prices!3:5` or `Prices!C`.
fn place(sheet: &str, run: &Range<u32>, numerals: Numerals) -> String {
    let first = numerals.format(run.start.saturating_add(1));
    if run.len() == 1 {
        format!("{sheet}!{first}")
    } else {
        format!("{sheet}!{first}:{}", numerals.format(run.end))
    }
}
