//! The parts beside a sheet's cells, which `.xlsx` and `.xlsb` share.

use std::collections::{HashMap, HashSet};

use super::comments::{self, Note};
use super::sheet::Sheet;
use super::{controls, drawings};
use crate::model::{Block, Warnings};
use crate::package::{Package, Relations, beside};
use crate::{Failure, Outcome};

/// The workbook's part of that kind. Some programs write it under its usual name, and no relation to it.
pub fn of_workbook(package: &Package, main: &str, relations: &Relations, kind: &str) -> Option<String> {
    let usual = beside(main, &format!("{kind}.{}", main.rsplit('.').next().unwrap_or_default()));
    relations.of_type(kind).map(str::to_owned).chain([usual]).find(|part| package.has(part))
}

pub struct SheetParts {
    persons: HashMap<String, String>,
}

impl SheetParts {
    /// `relations` are the workbook's.
    pub fn new(package: &mut Package, relations: &Relations) -> Outcome<SheetParts> {
        // Comments are worth reading without their authors.
        Ok(SheetParts {
            persons: comments::persons(&package.related(relations, "person")?).unwrap_or_default(),
        })
    }

    /// `relations` are the sheet's. `notes` reads a part of notes, whose form differs between the formats.
    pub fn add_to(
        &self,
        sheet: &mut Sheet,
        package: &mut Package,
        relations: &Relations,
        warnings: &mut Warnings,
        notes: impl Fn(&mut Package, &str) -> Outcome<Vec<Note>>,
    ) -> Outcome<()> {
        for part in relations.of_type("drawing") {
            let outcome = drawings::add(part, package, sheet, warnings);
            or_marked(outcome, "damaged drawing", sheet)?;
        }
        for part in relations.of_type("vmlDrawing") {
            let outcome = package.text(part).and_then(|source| controls::add_from_vml(&source, sheet));
            or_marked(outcome, "damaged controls", sheet)?;
        }
        let mut threads = HashSet::new();
        for part in relations.of_type("threadedComment") {
            let cells =
                package.text(part).and_then(|source| comments::add_threads(&source, &self.persons, sheet));
            threads.extend(or_marked(cells, "damaged comments", sheet)?);
        }
        for part in relations.of_type("comments") {
            let notes = or_marked(notes(package, part), "damaged notes", sheet)?;
            for note in notes.into_iter().filter(|note| !threads.contains(&note.address)) {
                note.add_to(sheet);
            }
        }
        sheet.is_painted |=
            relations.of_type("table").chain(relations.of_type("pivotTable")).next().is_some();
        // Libraries write a pivot table's definition alone, and Excel fills its cells on opening the file.
        if sheet.cells.is_empty() && relations.of_type("pivotTable").next().is_some() {
            sheet.objects.push(Block::unread("pivot table with no stored result"));
        }
        sheet.check_size()
    }
}

/// Damage in a part beside the cells costs that part alone.
fn or_marked<T: Default>(outcome: Outcome<T>, what: &str, sheet: &mut Sheet) -> Outcome<T> {
    match outcome {
        Err(Failure::Damaged(_)) => {
            sheet.objects.push(Block::unread(what));
            Ok(T::default())
        }
        outcome => outcome,
    }
}
