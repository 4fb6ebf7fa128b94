//! Excel's workbooks: a table for each sheet, of its cells as they are displayed. A reader for each of the three
//! formats streams values into a [`sheet::Sheet`], which alone decides how they read.

pub mod address;
mod colours;
mod comments;
mod controls;
mod drawings;
mod fields;
mod formulas;
mod layout;
mod margins;
mod parts;
pub mod sheet;
mod stream;
mod styles;
#[cfg(test)]
mod tests;
pub mod workbook;
mod xls;
mod xlsb;
mod xlsx;

use crate::model::Document;
use crate::package::Package;
use crate::{Failure, Outcome};

/// `main` is the name of the workbook's part.
pub fn packaged(package: &mut Package, main: &str) -> Outcome<Document> {
    let workbook = if main.ends_with(".bin") { xlsb::read(package, main) } else { xlsx::read(package, main) };
    workbook?.into_document()
}

/// A compound file, which is also the container of Office 2003's other formats and of every encrypted Office file.
pub fn legacy(bytes: &[u8]) -> Outcome<Document> {
    let has_stream = |name: &str| {
        let name: Vec<_> = name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        // A stream's name opens an entry of the directory.
        bytes.chunks(128).any(|entry| entry.starts_with(&name))
    };
    if has_stream("EncryptedPackage") {
        return Err(Failure::Encrypted);
    }
    match xls::read(bytes) {
        Err(Failure::Damaged(_)) if has_stream("WordDocument") || has_stream("PowerPoint Document") => {
            Err(Failure::Unsupported("is in the format of Office 2003. Save it as .docx or .pptx".into()))
        }
        workbook => workbook?.into_document(),
    }
}
