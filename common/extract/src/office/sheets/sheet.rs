//! A sheet while it is read, whatever its format: how each value is displayed, and what else belongs to it.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use super::address::{Address, Area, MAX_COLUMNS, MAX_ROWS};
use super::controls::Choice;
use super::formulas;
use super::margins::Margins;
use super::styles::{CellFormat, RichText, Styles};
use crate::model::{Block, Cell, Inline, Style, Table};
use crate::{Outcome, too_much_text};

/// The bar and spaces around a cell in Markdown.
const CELL_BYTES: usize = 3;

pub enum Value<'v> {
    Number(f64),
    Text(&'v RichText),
    Boolean(bool),
    /// Such as `#DIV/0!`.
    Error(&'v str),
}

#[derive(Default)]
pub struct Sheet {
    pub name: String,
    /// By their places in the sheet, hidden ones included, since merged cells are known only at the end.
    pub cells: Table,
    /// Comments, controls and small pictures, which follow the value of their cell.
    pub annotations: BTreeMap<Address, Vec<Inline>>,
    pub merges: Vec<(Area, ())>,
    pub links: Vec<(Area, String)>,
    pub choices: Vec<Choice>,
    pub hidden_rows: Hidden,
    pub hidden_columns: Hidden,
    pub hides_zeros: bool,
    pub margins: Margins,
    /// Text boxes, pictures and charts, which follow the table.
    pub objects: Vec<Block>,
    /// The cells whose number format displays nothing.
    pub masked_cells: Vec<Address>,
    /// The cells that have white text on white, each with the rest of its text.
    pub white_cells: BTreeMap<Address, Vec<Inline>>,
    /// Whether a condition, a table's style or a picture may colour cells, so that white text is seen after all.
    pub is_painted: bool,
    pub has_unshown_zeros: bool,
    pub has_hidden_objects: bool,
    pub shows_formulas: bool,
    /// The sheets and defined names that those formulas mention, in lower case.
    pub mentions: HashSet<String>,
    /// How much more text the workbook may hold.
    pub room: usize,
}

/// Which rows, or which columns, are hidden.
#[derive(Default)]
pub struct Hidden(Vec<bool>);

impl Hidden {
    fn add(&mut self, first: u32, last: u32) {
        if first <= last {
            self.0.resize(self.0.len().max(last as usize + 1), false);
            self.0[first as usize..=last as usize].fill(true);
        }
    }

    pub fn first_shown(&self, mut lines: RangeInclusive<u32>) -> Option<u32> {
        lines.find(|line| self.0.get(*line as usize) != Some(&true))
    }
}

impl Sheet {
    pub fn hide_row(&mut self, row: u32) {
        self.hidden_rows.add(row, row.min(MAX_ROWS - 1));
    }

    pub fn hide_columns(&mut self, first: u32, last: u32) {
        self.hidden_columns.add(first, last.min(MAX_COLUMNS - 1));
    }

    /// `format` is the index of the cell's format in `styles`.
    pub fn add(&mut self, address: Address, value: Value, format: u32, styles: &Styles) {
        self.add_as(address, value, styles.cell_format(format), styles);
    }

    pub fn add_as(&mut self, address: Address, value: Value, format: &CellFormat, styles: &Styles) {
        let style = Style { bold: false, italic: false, ..format.font.style };
        let text = match value {
            Value::Text(text) => return self.add_text(address, text, format, styles),
            Value::Boolean(is_true) if format.is_checkbox => {
                return self.put(address, vec![Inline::checkbox(is_true)]);
            }
            Value::Boolean(is_true) => if is_true { "TRUE" } else { "FALSE" }.to_owned(),
            Value::Error(code) => code.to_owned(),
            Value::Number(number) => {
                let text = format.number.show(number, styles.is_1904).with_exact();
                // A format's own section for zero overrides the sheet's setting.
                let hides_zero = self.hides_zeros && !format.number.has_section_for_zero();
                if number == 0.0 && (text.is_empty() || hides_zero) {
                    self.has_unshown_zeros = true;
                    return;
                }
                if text.is_empty() {
                    self.masked_cells.push(address);
                }
                text
            }
        };
        if !text.is_empty() {
            self.note_white(address, format, styles);
        }
        self.put(address, vec![Inline::Text { text, style }]);
    }

    fn note_white(&mut self, address: Address, format: &CellFormat, styles: &Styles) {
        if styles.hides(&format.font, format) {
            self.white_cells.insert(address, Vec::new());
        }
    }

    fn add_text(&mut self, address: Address, text: &RichText, format: &CellFormat, styles: &Styles) {
        if text.text.trim().is_empty() {
            return;
        }
        let (before, after) = format.number.around_text();
        let affix = |text: String| (!text.is_empty()).then(|| Inline::plain(text));
        let mut line = Vec::from_iter(affix(before));
        match after {
            Some(after) => {
                text.add_to(&mut line, &format.font);
                line.extend(affix(after));
                if let Some(rest) = text.without_white(format, styles) {
                    rest.add_to(self.white_cells.entry(address).or_default(), &format.font);
                }
            }
            None => self.masked_cells.push(address),
        }
        self.put(address, line);
    }

    /// For a formula that has no stored result. `array` is what it fills, if it is an array formula.
    pub fn add_formula(
        &mut self,
        address: Address,
        formula: &str,
        array: Option<Area>,
        format: u32,
        styles: &Styles,
    ) {
        let format = styles.cell_format(format);
        if format.number.hides_everything() {
            return self.masked_cells.push(address);
        }
        self.note_white(address, format, styles);
        if let Some((target, Some(label))) = formulas::hyperlink(formula) {
            return self.put(address, vec![Inline::Link { target, text: vec![Inline::plain(label)] }]);
        }
        let formula = formulas::as_typed(formula);
        self.note_formula(&formula);
        let mut line = vec![Inline::code(if array.is_some() { format!("{{{formula}}}") } else { formula })];
        if let Some(Area { first, last }) = array.filter(|area| area.first != area.last) {
            line.push(Inline::plain(format!(" fills {first}:{last}")));
        }
        self.put(address, line);
    }

    /// Keeps what is needed to follow a formula that is shown in place of its result.
    pub fn note_formula(&mut self, formula: &str) {
        self.shows_formulas = true;
        self.mentions.extend(formulas::mentions(formula));
    }

    pub fn put(&mut self, address: Address, text: Vec<Inline>) {
        self.spend(&text);
        self.cells.add(Cell::at(address.row, address.column, text));
    }

    pub fn annotate(&mut self, address: Address, text: Vec<Inline>) {
        self.spend(&text);
        append(self.annotations.entry(address).or_default(), text);
    }

    /// `location` is a place within `target`. A link within the workbook has no target, and stays plain text.
    pub fn link(&mut self, area: Area, target: &str, location: &str) {
        match (target, location) {
            _ if target.is_empty() || target.starts_with('#') => {}
            (_, "") => self.links.push((area, target.to_owned())),
            _ => self.links.push((area, format!("{target}#{location}"))),
        }
    }

    fn spend(&mut self, text: &[Inline]) {
        let bytes = |inline: &Inline| if let Inline::Text { text, .. } = inline { text.len() } else { 0 };
        self.room = self.room.saturating_sub(CELL_BYTES + text.iter().map(bytes).sum::<usize>());
    }

    /// Readers call this as they go, since a small file can repeat one long string in many cells.
    pub fn check_size(&self) -> Outcome<()> {
        if self.room == 0 { Err(too_much_text()) } else { Ok(()) }
    }
}

/// Adds `more` after a space. A comment's mark needs none.
pub fn append(line: &mut Vec<Inline>, more: Vec<Inline>) {
    if !line.is_empty() && !matches!(more.first(), None | Some(Inline::Comment { .. })) {
        line.push(Inline::plain(" "));
    }
    line.extend(more);
}
