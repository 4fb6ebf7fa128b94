//! Spreadsheets. The text that their cells display goes into the workbook of Excel's reader, which lays it out.

use std::ops::Range;

use roxmltree::Node;

use super::styles::Format;
use super::tables::{self, Placed, is_collapsed};
use super::{Reader, drawings, has_content, values};
use crate::Outcome;
use crate::model::{Block, Inline, flatten, is_blank, words};
use crate::office::sheets::address::{Address, Area, MAX_ROWS};
use crate::office::sheets::sheet::Sheet;
use crate::office::sheets::workbook::{DefinedName, Workbook};
use crate::xml::{attribute, children, descendants, find, name, number};

impl<'a> Reader<'a, '_> {
    pub(super) fn sheets(&mut self, body: Node<'a, 'a>) -> Outcome<Vec<Block>> {
        for changes in children(body, "tracked-changes") {
            self.accept_changes(changes);
        }
        let mut workbook = Workbook::default();
        for table in children(body, "table") {
            let title = attribute(table, "name").unwrap_or_default();
            // The cells of other files that formulas refer to are kept as sheets that nobody sees.
            if find(table, &["table-source"]).is_some() && title.starts_with("'file:") {
                continue;
            }
            if self.styles.property(table, "table", "display") == Some("false") {
                self.warnings.name("Hidden sheets are left out", title);
                continue;
            }
            self.note_master_page(table, "table");
            let mut sheet = workbook.new_sheet(title);
            self.sheet(table, &mut sheet)?;
            workbook.sheets.push(sheet);
        }
        let defined = |node: Node<'_, '_>| {
            let range = attribute(node, "cell-range-address").map(values::reference);
            let formula = range.or_else(|| attribute(node, "expression").map(values::formula))?;
            Some(DefinedName { name: attribute(node, "name")?.to_owned(), formula })
        };
        workbook.names = children(body, "named-expressions")
            .flat_map(|names| names.children())
            .filter_map(defined)
            .collect();
        if workbook.sheets.is_empty() {
            return Ok(Vec::new());
        }
        workbook.warnings = std::mem::take(self.warnings);
        let document = workbook.into_document()?;
        *self.warnings = document.warnings;
        Ok(document.blocks)
    }

    fn sheet(&mut self, table: Node<'a, 'a>, sheet: &mut Sheet) -> Outcome<()> {
        for part in table.children().filter(|part| matches!(name(*part), "forms" | "shapes")) {
            self.add_block(part, &mut sheet.objects)?;
        }
        let columns = tables::columns(table);
        for (places, _) in columns.iter().filter(|(_, column)| is_collapsed(*column)) {
            sheet.hide_columns(places.start, places.end - 1);
        }
        sheet.is_painted = !self.is_plain_sheet(table);
        for (rows, row) in tables::rows(table) {
            if is_collapsed(row) {
                for hidden in rows.start..rows.end.min(MAX_ROWS) {
                    sheet.hide_row(hidden);
                }
            }
            self.row(row, rows, &columns, sheet)?;
            for shape in
                row.children().flat_map(|cell| cell.children()).filter(|node| drawings::is_shape(*node))
            {
                if is_collapsed(row) {
                    sheet.has_hidden_objects |= has_content(shape);
                } else {
                    self.add_block(shape, &mut sheet.objects)?;
                }
            }
            sheet.check_size()?;
        }
        Ok(())
    }

    /// The sheet takes cells row by row, so a row is read once and then put in each place that it is repeated in.
    fn row(
        &mut self,
        row: Node<'a, 'a>,
        rows: Range<u32>,
        sheet_columns: &[Placed<'a, 'a>],
        sheet: &mut Sheet,
    ) -> Outcome<()> {
        let mut cells = Vec::new();
        for (columns, cell) in tables::places(row).filter(|(_, cell)| may_show(*cell)) {
            let address = Address { row: rows.start, column: columns.start };
            let text = self.cell(cell, style_of(cell, row, &columns, sheet_columns), address, sheet)?;
            for annotation in children(cell, "annotation") {
                sheet.annotate(address, vec![self.comment(annotation)?]);
            }
            let spans = tables::spans(cell);
            if !is_blank(&text) || spans != [1, 1] {
                self.pay_for_copies(cell, &rows, &columns)?;
                cells.push((columns, text, spans));
            }
        }
        if cells.is_empty() {
            return Ok(());
        }
        for row in rows {
            for (columns, text, [down, across]) in &cells {
                for column in columns.clone() {
                    let first = Address { row, column };
                    let last = Address {
                        row: row.saturating_add(down - 1),
                        column: column.saturating_add(across - 1),
                    };
                    if first != last {
                        sheet.merges.push((Area::new(first, last), ()));
                    }
                    sheet.put(first, text.clone());
                }
            }
        }
        Ok(())
    }

    fn cell(
        &mut self,
        cell: Node<'a, 'a>,
        style: Option<&'a str>,
        address: Address,
        sheet: &mut Sheet,
    ) -> Outcome<Vec<Inline>> {
        // Of a whole cell's look, only a line through it and a symbol font change what it says.
        let mut format = self.styles.format_as(cell, "table-cell", style, Format::default());
        format.style.bold = false;
        format.style.italic = false;
        self.white_grounds.clear();
        // Only a cell in white, or one with spans, can hold white text.
        let may_be_white = format.is_white || descendants(cell, "span").next().is_some();
        if may_be_white
            && style.is_some()
            && !sheet.is_painted
            && !format.is_set_off
            && !self.may_be_recoloured(cell, style)
        {
            self.white_grounds.insert(cell);
        }
        let mut text = Vec::new();
        let mut has_paragraph = false;
        let is_text = |node: &Node<'_, '_>| {
            node.is_element()
                && !drawings::is_shape(*node)
                && !matches!(name(*node), "annotation" | "detective")
        };
        for node in cell.children().filter(is_text) {
            if has_paragraph {
                text.push(Inline::plain("\n"));
            }
            match name(node) {
                "p" | "h" => self.add_inlines(node, format, &mut text)?,
                _ => text.extend(flatten(self.blocks(node)?)),
            }
            has_paragraph = true;
        }
        let is_zero = || number(cell, "value").unwrap_or(0.0) == 0.0;
        // Programs that cannot calculate store no value for a formula, or zero.
        let lacks_result = || match attribute(cell, "value-type") {
            Some("float" | "percentage" | "currency") => is_zero(),
            _ => values::plain(cell).is_none(),
        };
        let has_value = || attribute(cell, "formula").is_some() || values::plain(cell).is_some();
        let is_white = format.is_white && self.white_grounds.contains(&cell);
        if std::mem::take(&mut self.has_lost_white) || (is_white && !has_paragraph && has_value()) {
            sheet.white_cells.insert(address, text.clone());
            return Ok(text);
        }
        match attribute(cell, "formula") {
            Some(formula) if !has_paragraph && lacks_result() => {
                let formula = values::formula(formula);
                sheet.note_formula(&formula);
                text.push(Inline::code(formula));
            }
            _ if !has_paragraph => text.extend(values::plain(cell).map(Inline::plain)),
            _ if is_blank(&text) => sheet.masked_cells.extend((!is_zero()).then_some(address)),
            _ => {
                let exact = values::exact(cell, words(&text).trim());
                text.extend(exact.map(|exact| Inline::plain(format!(" ({exact})"))));
            }
        }
        Ok(text)
    }
}

/// The name of a cell's style, which its row or its column may give. There is none for a cell that is repeated
/// over columns of several kinds.
fn style_of<'a>(
    cell: Node<'a, 'a>,
    row: Node<'a, 'a>,
    places: &Range<u32>,
    columns: &[Placed<'a, 'a>],
) -> Option<&'a str> {
    const INHERITED: &str = "default-cell-style-name";
    attribute(cell, "style-name").or_else(|| attribute(row, INHERITED)).or_else(|| {
        match columns.get(columns.partition_point(|(column, _)| column.end <= places.start)) {
            Some((covered, _)) if covered.end < places.end => None,
            column => Some(column.and_then(|(_, column)| attribute(*column, INHERITED)).unwrap_or("Default")),
        }
    })
}

fn may_show(cell: Node<'_, '_>) -> bool {
    let counts = |name: &str| matches!(name, "value-type" | "formula") || name.ends_with("-spanned");
    cell.has_children() || cell.attributes().any(|attribute| counts(attribute.name()))
}
