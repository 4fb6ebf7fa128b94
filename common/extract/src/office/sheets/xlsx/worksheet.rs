//! A worksheet's part, read as a stream.

use std::collections::HashMap;
use std::io::Read;

use super::Shared;
use super::conditions::Conditions;
use crate::Outcome;
use crate::model::Inline;
use crate::office::number_format::serial;
use crate::office::sheets::address::{Address, Area, MAX_COLUMNS};
use crate::office::sheets::comments::Note;
use crate::office::sheets::formulas;
use crate::office::sheets::sheet::{Sheet, Value};
use crate::office::sheets::stream::{self, Item, RichTextReader, Tag, unescaped};
use crate::office::sheets::styles::RichText;
use crate::package::Relations;
use crate::xml::is_true;

#[derive(Default, Clone, Copy, PartialEq)]
enum Kind {
    #[default]
    Number,
    SharedString,
    /// The cell's own string, or a formula's.
    String,
    Boolean,
    Error,
    Date,
}

#[derive(Default)]
struct OpenCell {
    address: Address,
    kind: Kind,
    format: Option<u32>,
    value_metadata: Option<usize>,
    has_value: bool,
    formula: Option<Formula>,
}

#[derive(Default)]
struct Formula {
    /// Empty in all but the first cell of a shared formula.
    text: String,
    shared_id: Option<u32>,
    array: Option<Area>,
}

struct Reader<'r> {
    shared: &'r Shared,
    relations: &'r Relations,
    sheet: &'r mut Sheet,
    conditions: &'r Conditions,
    /// Where the next row and the next cell stand if they do not say.
    next_row: u32,
    next_cell: Address,
    row_format: Option<u32>,
    column_formats: Vec<Option<u32>>,
    cell: Option<OpenCell>,
    /// The open cell's `v`.
    value: String,
    string: RichTextReader,
    shared_formulas: HashMap<u32, (Address, String)>,
    /// The array formulas without a result that reach into this row.
    open_arrays: Vec<Area>,
    is_in_custom_view: bool,
    is_in_sparkline: bool,
    has_even_pages: bool,
    has_first_page: bool,
}

/// Applies `conditions`, and gives those that the sheet has.
pub fn read(
    source: impl Read,
    shared: &Shared,
    relations: &Relations,
    conditions: &Conditions,
    sheet: &mut Sheet,
) -> Outcome<Conditions> {
    let mut found = Conditions::default();
    let mut reader = Reader {
        shared,
        relations,
        sheet,
        conditions,
        next_row: 0,
        next_cell: Address::default(),
        row_format: None,
        column_formats: Vec::new(),
        cell: None,
        value: String::new(),
        string: RichTextReader::default(),
        shared_formulas: HashMap::new(),
        open_arrays: Vec::new(),
        is_in_custom_view: false,
        is_in_sparkline: false,
        has_even_pages: false,
        has_first_page: false,
    };
    stream::read(source, |item| {
        if reader.cell.is_some() {
            reader.read_in_cell(item);
        } else {
            found.read(&item, &shared.differential_formats);
            reader.read(item);
        }
        reader.sheet.check_size()
    })?;
    Ok(found)
}

impl Reader<'_> {
    fn read(&mut self, item: Item) {
        let area = |tag: &Tag| tag.text("ref").as_deref().and_then(Area::parse);
        match item {
            Item::Open("c", tag) => self.open_cell(&tag),
            Item::Open("row", tag) => self.open_row(&tag),
            // A saved view has settings of its own, which hold only once a reader chooses it.
            Item::Open("customSheetViews", _) => self.is_in_custom_view = true,
            Item::Close("customSheetViews", _) => self.is_in_custom_view = false,
            _ if self.is_in_custom_view => {}
            Item::Open("conditionalFormatting" | "picture", _) => self.sheet.is_painted = true,
            Item::Open("col", tag) => self.read_columns(&tag),
            Item::Open("sheetView", tag) => self.sheet.hides_zeros = tag.flag("showZeros") == Some(false),
            Item::Open("mergeCell", tag) => self.sheet.merges.extend(area(&tag).map(|area| (area, ()))),
            Item::Open("hyperlink", tag) => {
                let target = tag.text("id").and_then(|id| self.relations.by_id(&id));
                if let (Some(area), Some(target)) = (area(&tag), target) {
                    self.sheet.link(area, target, &tag.text("location").unwrap_or_default());
                }
            }
            Item::Open("headerFooter", tag) => {
                self.has_even_pages = tag.flag("differentOddEven") == Some(true);
                self.has_first_page = tag.flag("differentFirst") == Some(true);
            }
            Item::Close("evenHeader" | "evenFooter", _) if !self.has_even_pages => {}
            Item::Close("firstHeader" | "firstFooter", _) if !self.has_first_page => {}
            Item::Close("oddHeader" | "evenHeader" | "firstHeader", code) => {
                self.sheet.margins.headers.push(unescaped(code).into_owned());
            }
            Item::Close("oddFooter" | "evenFooter" | "firstFooter", code) => {
                self.sheet.margins.footers.push(unescaped(code).into_owned());
            }
            Item::Open("dataValidation", tag) => self.add_prompt(&tag),
            Item::Open("sparkline", _) => self.is_in_sparkline = true,
            Item::Close("sqref", place) if std::mem::take(&mut self.is_in_sparkline) => {
                if let Some(address) = Address::parse(place.trim()) {
                    self.sheet.annotate(address, vec![Inline::Unread("sparkline".into())]);
                }
            }
            _ => {}
        }
    }

    fn read_columns(&mut self, tag: &Tag) {
        let first = tag.number("min").unwrap_or(1u32).saturating_sub(1);
        let last = tag.number("max").unwrap_or(first + 1).clamp(1, MAX_COLUMNS) - 1;
        if tag.flag("hidden") == Some(true) || tag.number("width") == Some(0.0) {
            self.sheet.hide_columns(first, last);
        }
        if let Some(format) = tag.number("style").filter(|_| first <= last) {
            self.column_formats.resize(self.column_formats.len().max(last as usize + 1), None);
            self.column_formats[first as usize..=last as usize].fill(Some(format));
        }
    }

    fn open_row(&mut self, tag: &Tag) {
        let mut row = self.next_row;
        let mut format = None;
        let [mut is_hidden, mut is_flat, mut has_height, mut has_format] = [false; 4];
        for (name, value) in tag.attributes() {
            match name {
                "r" => row = value.parse::<u32>().map_or(row, |number| number.saturating_sub(1)),
                "s" => format = value.parse().ok(),
                "customFormat" => has_format = is_true(&value),
                "hidden" => is_hidden = is_true(&value),
                "ht" => is_flat = value.parse() == Ok(0.0),
                "customHeight" => has_height = is_true(&value),
                _ => {}
            }
        }
        if is_hidden || (is_flat && has_height) {
            self.sheet.hide_row(row);
        }
        self.row_format = format.filter(|_| has_format);
        self.next_cell = Address { row, column: 0 };
        self.next_row = row.saturating_add(1);
        self.open_arrays.retain(|area| area.last.row >= row);
    }

    fn add_prompt(&mut self, tag: &Tag) {
        let Some(prompt) = tag.text("prompt").filter(|_| tag.flag("showInputMessage") == Some(true)) else {
            return;
        };
        let Some(area) = tag.text("sqref").and_then(|areas| Area::parse(areas.split(' ').next()?)) else {
            return;
        };
        let title = unescaped(&tag.text("promptTitle").unwrap_or_default()).into_owned();
        Note::prompt(area.first, &title, &unescaped(&prompt)).add_to(self.sheet);
    }

    fn open_cell(&mut self, tag: &Tag) {
        let mut cell = OpenCell { address: self.next_cell, ..OpenCell::default() };
        for (name, value) in tag.attributes() {
            match (name, &*value) {
                ("r", address) => cell.address = Address::parse(address).unwrap_or(cell.address),
                ("s", format) => cell.format = format.parse().ok(),
                ("vm", index) => cell.value_metadata = index.parse().ok(),
                ("t", "s") => cell.kind = Kind::SharedString,
                ("t", "str" | "inlineStr") => cell.kind = Kind::String,
                ("t", "b") => cell.kind = Kind::Boolean,
                ("t", "e") => cell.kind = Kind::Error,
                ("t", "d") => cell.kind = Kind::Date,
                _ => {}
            }
        }
        self.next_cell = Address { column: cell.address.column.saturating_add(1), ..cell.address };
        self.value.clear();
        self.cell = Some(cell);
    }

    fn read_in_cell(&mut self, item: Item) {
        let Some(cell) = &mut self.cell else { return };
        match item {
            Item::Close("v", value) => {
                self.value += value;
                // An empty string is a result, but an empty number is none.
                cell.has_value = cell.kind == Kind::String || !value.trim().is_empty();
            }
            Item::Open("f", tag) => {
                let mut formula = Formula::default();
                match tag.text("t").as_deref() {
                    Some("shared") => formula.shared_id = tag.number("si"),
                    Some("array") => formula.array = tag.text("ref").as_deref().and_then(Area::parse),
                    _ => {}
                }
                cell.formula = Some(formula);
            }
            Item::Close("f", text) => {
                let formula = cell.formula.get_or_insert_default();
                formula.text = unescaped(text.trim()).into_owned();
                if let Some(id) = formula.shared_id.filter(|_| !formula.text.is_empty()) {
                    self.shared_formulas.insert(id, (cell.address, formula.text.clone()));
                }
            }
            Item::Close("c", _) => self.close_cell(),
            item => self.string.read(&item),
        }
    }

    fn close_cell(&mut self) {
        let Some(cell) = self.cell.take() else { return };
        let Shared { styles, strings, rich_values, .. } = self.shared;
        let address = cell.address;
        let inherited =
            || self.row_format.or(*self.column_formats.get(address.column as usize).unwrap_or(&None));
        let format = cell.format.or_else(|| inherited().filter(|_| self.shared.inherits_styles)).unwrap_or(0);
        let mut text = self.string.take();
        let value = self.value.trim();
        let is_placeholder = self.shared.recalculates_on_load
            && matches!((cell.kind, value), (Kind::Number, "0" | "0.0") | (Kind::String, ""));
        let has_result = !text.text.is_empty() || (cell.has_value && !is_placeholder);

        if let Some(formula) = &cell.formula {
            if !has_result && let Some(text) = self.formula_text(address, formula) {
                self.open_arrays.extend(formula.array.filter(|area| area.first != area.last));
                return self.sheet.add_formula(address, &text, formula.array, format, styles);
            }
            if !has_result && !is_placeholder {
                return self.sheet.put(address, vec![Inline::Unread("formula with no stored result".into())]);
            }
            if let Some((target, _)) = formulas::hyperlink(&formula.text) {
                self.sheet.link(Area::new(address, address), &target, "");
            }
        } else if !has_result && self.open_arrays.iter().any(|area| area.contains(address)) {
            return;
        }
        if let Some(rich_value) =
            cell.value_metadata.and_then(|index| rich_values.get(index.checked_sub(1)?)?.clone())
        {
            return self.sheet.put(address, vec![rich_value]);
        }
        let typed = match cell.kind {
            _ if !text.text.is_empty() => Some(Value::Text(&text)),
            _ if value.is_empty() => return,
            Kind::SharedString => match value.parse().ok().and_then(|index: usize| strings.get(index)) {
                Some(string) => Some(Value::Text(string)),
                None => {
                    return self.sheet.put(address, vec![Inline::Unread("text that the file lacks".into())]);
                }
            },
            Kind::Number => value.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Number),
            Kind::Boolean => Some(Value::Boolean(is_true(value))),
            Kind::Error => Some(Value::Error(value)),
            // A date in a cell without a date's format stays as it is written.
            Kind::Date if styles.cell_format(format).number.is_date() => {
                serial(value, styles.is_1904).map(Value::Number)
            }
            Kind::Date | Kind::String => None,
        };
        if let Some(Value::Number(value)) = typed
            && let Some(number) = self.conditions.format(address, value)
        {
            let mut format = styles.cell_format(format).clone();
            format.number = number.clone();
            return self.sheet.add_as(address, Value::Number(value), &format, styles);
        }
        if let Some(typed) = typed {
            return self.sheet.add(address, typed, format, styles);
        }
        text = RichText::from(unescaped(value).into_owned());
        self.sheet.add(address, Value::Text(&text), format, styles);
    }

    /// A shared formula's references move with the cell.
    fn formula_text(&self, address: Address, formula: &Formula) -> Option<String> {
        if !formula.text.is_empty() {
            return Some(formula.text.clone());
        }
        let (origin, text) = self.shared_formulas.get(&formula.shared_id?)?;
        calamine::expand_shared_formula(text, (origin.row, origin.column), (address.row, address.column)).ok()
    }
}
