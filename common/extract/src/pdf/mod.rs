//! PDF. A file says only where its glyphs stand, so there are three steps: `read` finds what each page draws,
//! `layout` finds lines, columns and tables in that, and `compose` makes the document's blocks of those.

mod compose;
mod garbled;
mod layout;
pub mod pages;
mod pictures;
mod read;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use compose::Composer;
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::kurbo::Rect;
use layout::Region;
use memchr::memmem;
use pages::Reading;
use read::tags::Tags;
use read::{Interpreter, annotations, encryption};

use crate::model::{Block, Document, Remarks, Warnings};
use crate::{Failure, MAX_TEXT_BYTES, Outcome, damaged, too_much_text};

/// Fewer hidden glyphs are a program's filler.
const MIN_HIDDEN_GLYPHS: usize = 4;
const ATTACHED: &str = "Attached files are not read";

/// Why the text of a page is not all that a reader sees on it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Blank,
    Scanned,
    /// The page has text of its own too, which a transcript must not replace.
    Pictured,
    Garbled,
    Damaged,
}

struct PageText {
    regions: Vec<Region>,
    fault: Option<Fault>,
}

impl Fault {
    fn warning(self) -> &'static str {
        match self {
            Fault::Blank => "These pages are blank",
            Fault::Scanned => "These pages are scans or pictures, with little or no text",
            Fault::Pictured => "These pages have large pictures, and any text in those is not read",
            Fault::Garbled => "The text of these pages looks garbled, and may not be what they show",
            Fault::Damaged => "These pages are damaged, and could not be read in full",
        }
    }

    /// The mark is plain text, since `Inline::Unread` would add a second warning, without the pages' numbers.
    fn mark(self) -> &'static str {
        match self {
            Fault::Blank => "(blank page)",
            Fault::Scanned => "[not read: scanned page]",
            Fault::Pictured => "[not read: what the pictures on this page show]",
            Fault::Garbled => "[not read: this page's text looks garbled]",
            Fault::Damaged => "[not read: a damaged part of this page]",
        }
    }
}

fn open(bytes: Vec<u8>) -> Outcome<Pdf> {
    // The parser makes what it can of half a file, and nothing would tell what is missing.
    let end = ["%%EOF", "startxref", "trailer"]
        .iter()
        .filter_map(|mark| memmem::rfind(&bytes, mark.as_bytes()))
        .max();
    if end.is_none_or(|end| memmem::find(&bytes[end..], b"endobj").is_some()) {
        return Err(damaged("its end is missing"));
    }
    let bytes = Arc::new(bytes);
    let load = || {
        Pdf::new(bytes.clone())
            .or_else(|error| Pdf::new(encryption::without_idle_encryption(&bytes).ok_or(error)?))
    };
    match catch_unwind(load) {
        Ok(Ok(pdf)) if !pdf.pages().is_empty() => Ok(pdf),
        Ok(Err(LoadPdfError::Decryption(_))) => Err(Failure::Encrypted),
        _ => Err(damaged("its pages cannot be found")),
    }
}

fn place(number: u32) -> String {
    format!("Page {number}")
}

pub fn convert(bytes: Vec<u8>, remarks: Remarks) -> Outcome<Reading> {
    let pdf = open(bytes)?;
    let catalog = read::catalog(pdf.xref());
    let mut warnings = Warnings::default();
    let mut interpreter = Interpreter::new(&catalog);
    let tags = Tags::new(&catalog);
    let mut pages = Vec::new();
    let mut length = 0;
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let read = catch_unwind(AssertUnwindSafe(|| {
            read_page(page, number, &mut interpreter, &tags, &mut warnings)
        }));
        let page = read.unwrap_or(PageText { regions: Vec::new(), fault: Some(Fault::Damaged) });
        length += compose::lines(&page.regions)
            .flat_map(|line| &line.runs)
            .map(|run| run.text.len())
            .sum::<usize>();
        if length > MAX_TEXT_BYTES {
            return Err(too_much_text());
        }
        pages.push(page);
    }
    let has = |fault| pages.iter().any(|page| page.fault == Some(fault));
    if length == 0 && !has(Fault::Scanned) {
        return Err(match has(Fault::Damaged) {
            true => damaged("none of its pages can be read"),
            false => Failure::NoText("its pages are blank".into()),
        });
    }
    warn_of_rest(&catalog, pages.len(), &mut warnings);

    let composer = Composer::new(&pages.iter().map(|page| &page.regions[..]).collect::<Vec<_>>());
    let mut blocks = Vec::new();
    let mut unread_pages = Vec::new();
    let mut pictured_pages = Vec::new();
    for (number, PageText { regions, fault }) in (1..).zip(pages) {
        blocks.push(Block::Place(place(number)));
        if let Some(fault) = fault {
            warnings.name(fault.warning(), number);
            blocks.push(Block::paragraph(fault.mark()));
            match fault {
                Fault::Scanned | Fault::Garbled => unread_pages.push(number),
                Fault::Pictured => pictured_pages.push(number),
                Fault::Blank | Fault::Damaged => {}
            }
        }
        blocks.extend(composer.blocks(regions));
    }
    let mut converted = Document { title: None, blocks, warnings }.into_markdown(remarks)?;
    converted.text.push('\n');
    Ok(Reading { converted, unread_pages, pictured_pages, is_scan: length == 0 })
}

fn read_page<'a>(
    page: &Page<'a>,
    number: u32,
    interpreter: &mut Interpreter<'a>,
    tags: &Tags,
    warnings: &mut Warnings,
) -> PageText {
    let mut drawing = interpreter.page(page);
    let annotations = annotations::read(page, interpreter, &mut drawing);
    if drawing.remove_hidden() >= MIN_HIDDEN_GLYPHS {
        warnings.name("Text that is hidden or covered is left out of these pages", number);
    }
    for file in &annotations.files {
        warnings.name(ATTACHED, file);
    }
    let has_values = !annotations.values.is_empty();
    let mut regions = layout::regions(&drawing, annotations, |id| tags.get(page.raw().obj_id(), id));
    let text = compose::lines(&regions).map(|line| line.text() + "\n").collect::<String>();
    let (width, height) = page.render_dimensions();
    let whole = Rect::new(0.0, 0.0, width.into(), height.into());
    let fault = match () {
        () if drawing.is_damaged => Some(Fault::Damaged),
        () if pictures::is_scanned(&drawing, whole) && !(has_values && drawing.pictures.is_empty()) => {
            Some(Fault::Scanned)
        }
        () if text.trim().is_empty() => Some(Fault::Blank),
        () if garbled::is_garbled(&text) => Some(Fault::Garbled),
        () => pictures::are_large(&drawing, whole).then_some(Fault::Pictured),
    };
    if fault == Some(Fault::Scanned) {
        regions.retain(|region| !matches!(region, Region::Picture));
    }
    PageText { regions, fault }
}

/// Names what the document has beside the pages that were found.
fn warn_of_rest(catalog: &Dict, page_count: usize, warnings: &mut Warnings) {
    for file in annotations::attached_files(catalog) {
        warnings.name(ATTACHED, file);
    }
    if catalog.get::<bool>("NeedsRendering") == Some(true) {
        warnings
            .add("This is an XFA form, whose fields only Adobe Reader shows. Print it to a new PDF there");
    }
    let stated = catalog.get::<Dict>("Pages").and_then(|tree| tree.get::<usize>("Count"));
    if stated.is_some_and(|stated| stated > page_count) {
        warnings.add(
            "The file is damaged: it lists pages that cannot be found, so later page numbers may be too low",
        );
    }
}
