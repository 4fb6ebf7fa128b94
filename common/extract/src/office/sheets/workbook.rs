//! A workbook's sheets as one document.

use std::collections::HashSet;

use super::address::Address;
use super::controls::Choice;
use super::formulas;
use super::sheet::Sheet;
use crate::model::{Block, Document, Inline, Label, Warnings};
use crate::{Failure, MAX_TEXT_BYTES, Outcome};

const UNCALCULATED: &str =
    "Formulas with no stored result are shown as formulas, with row numbers and column letters, in";

#[derive(Default)]
pub struct Workbook {
    /// The visible ones.
    pub sheets: Vec<Sheet>,
    pub names: Vec<DefinedName>,
    pub warnings: Warnings,
}

pub struct DefinedName {
    pub name: String,
    pub formula: String,
}

impl Workbook {
    pub fn new_sheet(&self, name: &str) -> Sheet {
        let room = self.sheets.last().map_or(MAX_TEXT_BYTES, |sheet| sheet.room);
        Sheet { name: name.to_owned(), room, ..Sheet::default() }
    }

    pub fn leave_out(&mut self, hidden_sheet: &str) {
        self.warnings.name("Hidden sheets are left out", hidden_sheet);
    }

    pub fn into_document(mut self) -> Outcome<Document> {
        if self.sheets.is_empty() {
            return Err(Failure::NoText("it has no visible sheet".into()));
        }
        for at in 0..self.sheets.len() {
            for choice in std::mem::take(&mut self.sheets[at].choices) {
                let unread =
                    || vec![Inline::Unread(format!("item {} of the list {}", choice.item, choice.source))];
                let text = self.chosen(&self.sheets[at], &choice).unwrap_or_else(unread);
                self.sheets[at].annotate(choice.address, text);
            }
        }
        let mut mentions: HashSet<_> =
            self.sheets.iter_mut().flat_map(|sheet| sheet.mentions.drain()).collect();
        self.names.retain(|name| mentions.contains(&name.name.to_lowercase()));
        mentions.extend(self.names.iter().flat_map(|name| formulas::mentions(&name.formula)));

        let mut blocks = Vec::new();
        for sheet in self.sheets {
            if sheet.shows_formulas {
                self.warnings.name(UNCALCULATED, &sheet.name);
            }
            let is_labelled =
                sheet.shows_formulas || mentions.contains(&format!("{}!", sheet.name.to_lowercase()));
            blocks.extend(sheet.into_blocks(is_labelled, &mut self.warnings)?);
        }
        if !self.names.is_empty() {
            blocks.push(Block::heading(2, "Names in formulas"));
        }
        for DefinedName { name, formula } in self.names {
            let text = vec![Inline::plain(format!("{name}: ")), Inline::code(formulas::as_typed(&formula))];
            blocks.push(Block::item(0, Label::Bullet, text));
        }
        Ok(Document { title: None, blocks, warnings: self.warnings })
    }

    /// The text of the cell that a list control on `sheet` has chosen.
    fn chosen(&self, sheet: &Sheet, choice: &Choice) -> Option<Vec<Inline>> {
        let named = self.names.iter().find(|name| name.name.eq_ignore_ascii_case(&choice.source));
        let source = named.map_or(&choice.source, |name| &name.formula);
        let (sheet, area) = match source.rsplit_once('!') {
            Some((name, area)) => {
                let name = formulas::unquoted(name);
                (self.sheets.iter().find(|sheet| sheet.name == name)?, area)
            }
            None => (sheet, source.as_str()),
        };
        let first = Address::parse(area.split(':').next()?)?;
        sheet.cells.text_at(first.row.checked_add(choice.item - 1)?, first.column)
    }
}
