//! `.xlsx` and `.xlsm`: SpreadsheetML, as ECMA-376 defines it.

mod conditions;
mod rich_values;
mod worksheet;

use std::collections::HashMap;
use std::io::Read;
use std::rc::Rc;

use conditions::Conditions;

use super::colours::{Colour, Palette};
use super::comments;
use super::parts::{self, SheetParts};
use super::sheet::Sheet;
use super::stream::{self, Item, RichTextReader, set_font_property, unescaped};
use super::styles::{Font, RichText, Styles};
use super::workbook::{DefinedName, Workbook};
use crate::Outcome;
use crate::model::{Block, Inline};
use crate::office::number_format::{NumberFormat, built_in, is_general};
use crate::package::Package;
use crate::xml::{self, attribute, descendants};

/// What the sheets of a workbook share.
#[derive(Default)]
struct Shared {
    styles: Styles,
    strings: Vec<RichText>,
    /// By a cell's `vm`, less one.
    rich_values: Vec<Option<Inline>>,
    /// The number formats that differential formats set, by the index of those.
    differential_formats: HashMap<u32, Rc<NumberFormat>>,
    /// Libraries ask for this since they cannot calculate, and XlsxWriter stores 0 as every formula's result.
    recalculates_on_load: bool,
    /// Whether a cell with no style takes its row's or its column's, as libraries intend and LibreOffice shows.
    /// Excel gives each cell its style, and means the default by none.
    inherits_styles: bool,
}

pub fn read(package: &mut Package, main: &str) -> Outcome<Workbook> {
    let source = package.text(main)?;
    let document = xml::parse(&source)?;
    let root = document.root_element();
    let relations = package.relations(main)?;
    let is_set = |element, name| descendants(root, element).any(|node| xml::flag(node, name) == Some(true));
    let mut shared = Shared {
        rich_values: rich_values::read(package, &relations)?,
        recalculates_on_load: is_set("calcPr", "fullCalcOnLoad"),
        inherits_styles: xml::find(root, &["fileVersion"]).is_none(),
        ..Shared::default()
    };
    shared.styles.palette = Palette::of_theme(&package.related(&relations, "theme").unwrap_or_default());
    shared.styles.is_1904 = is_set("workbookPr", "date1904");
    if let Some(part) = parts::of_workbook(package, main, &relations, "styles") {
        shared.read_styles(package.reader(&part)?)?;
    }
    if let Some(part) = parts::of_workbook(package, main, &relations, "sharedStrings") {
        shared.read_strings(package.reader(&part)?)?;
    }

    let mut workbook = Workbook::default();
    workbook.names.extend(descendants(root, "definedName").filter_map(|node| {
        Some(DefinedName { name: attribute(node, "name")?.to_owned(), formula: node.text()?.to_owned() })
    }));
    let sheet_parts = SheetParts::new(package, &relations)?;
    for node in descendants(root, "sheet") {
        let name = unescaped(attribute(node, "name").unwrap_or_default());
        if matches!(attribute(node, "state"), Some("hidden" | "veryHidden")) {
            workbook.leave_out(&name);
            continue;
        }
        let mut sheet = workbook.new_sheet(&name);
        if let Some(part) = relations.target(node) {
            let relations = package.relations(part)?;
            let mut read = |conditions: &Conditions, sheet: &mut Sheet| {
                worksheet::read(package.reader(part)?, &shared, &relations, conditions, sheet)
            };
            let conditions = read(&Conditions::default(), &mut sheet)?;
            // Conditions follow the cells, so the rare sheet whose numbers depend on them is read again.
            if !conditions.is_empty() {
                sheet = workbook.new_sheet(&name);
                read(&conditions, &mut sheet)?;
            }
            if conditions.has_unapplied {
                workbook.warnings.name("Number formats that depend on a formula are not applied", &name);
            }
            let notes = |package: &mut Package, part: &str| comments::notes(&package.text(part)?);
            sheet_parts.add_to(&mut sheet, package, &relations, &mut workbook.warnings, notes)?;
        } else {
            sheet.objects.push(Block::unread("sheet that the file lacks"));
        }
        workbook.sheets.push(sheet);
    }
    Ok(workbook)
}

impl Shared {
    fn read_strings(&mut self, source: impl Read) -> Outcome<()> {
        let mut text = RichTextReader::default();
        stream::read(source, |item| {
            match item {
                Item::Close("si", _) => self.strings.push(text.take()),
                item => text.read(&item),
            }
            Ok(())
        })
    }

    fn read_styles(&mut self, source: impl Read) -> Outcome<()> {
        const LISTS: [&str; 6] = ["numFmts", "fonts", "fills", "cellXfs", "dxfs", "indexedColors"];
        let mut list = "";
        let mut is_fallback = false;
        let mut font = Font::default();
        let mut fills = Vec::new();
        let mut fill = Colour::Other;
        let mut is_solid = false;
        let mut formats = Vec::new();
        let mut dxf_count = 0;
        stream::read(source, |item| {
            match (list, item) {
                // A fallback repeats the entry before it, and counting both would shift all that follow.
                (_, Item::Open("Fallback", _)) => is_fallback = true,
                (_, Item::Close("Fallback", _)) => is_fallback = false,
                _ if is_fallback => {}
                ("", Item::Open(name, _)) => {
                    list = LISTS.into_iter().find(|list| *list == name).unwrap_or("")
                }
                (_, Item::Close(name, _)) if name == list => list = "",
                ("numFmts", Item::Open("numFmt", tag)) => {
                    if let (Some(id), Some(code)) = (tag.number("numFmtId"), tag.text("formatCode")) {
                        self.styles.add_number_format(id, &code);
                    }
                }
                ("fonts", Item::Open(name, tag)) => set_font_property(&mut font, name, &tag),
                ("fonts", Item::Close("font", _)) => {
                    self.styles.fonts.push(Rc::new(std::mem::take(&mut font)))
                }
                ("fills", Item::Open("patternFill", tag)) => {
                    let pattern = tag.text("patternType");
                    is_solid = pattern.as_deref() == Some("solid");
                    if matches!(pattern.as_deref(), None | Some("none")) {
                        fill = Colour::White;
                    }
                }
                ("fills", Item::Open("fgColor", tag)) if is_solid => fill = stream::colour(&tag),
                ("fills", Item::Close("fill", _)) => fills.push(std::mem::take(&mut fill)),
                ("indexedColors", Item::Open("rgbColor", tag)) => {
                    self.styles.palette.whites.push(stream::colour(&tag) == Colour::White);
                }
                ("cellXfs", Item::Open("xf", tag)) => {
                    formats.push((
                        tag.number("numFmtId").unwrap_or(0),
                        tag.number("fontId").unwrap_or(0),
                        tag.number::<usize>("fillId").unwrap_or(0),
                        false,
                    ));
                }
                // A checkbox is the only complement that Excel has.
                ("cellXfs", Item::Open("xfComplement", _)) => {
                    if let Some((.., is_checkbox)) = formats.last_mut() {
                        *is_checkbox = true;
                    }
                }
                ("dxfs", Item::Open("numFmt", tag)) => {
                    let code = tag
                        .text("formatCode")
                        .unwrap_or_else(|| built_in(tag.number("numFmtId").unwrap_or(0)).into());
                    if !is_general(&code) {
                        self.differential_formats.insert(dxf_count, Rc::new(NumberFormat::parse(&code)));
                    }
                }
                ("dxfs", Item::Close("dxf", _)) => dxf_count += 1,
                _ => {}
            }
            Ok(())
        })?;
        for (number_id, font, fill, is_checkbox) in formats {
            self.styles.add_cell_format(
                number_id,
                font,
                fills.get(fill).copied().unwrap_or_default(),
                is_checkbox,
            );
        }
        Ok(())
    }
}
