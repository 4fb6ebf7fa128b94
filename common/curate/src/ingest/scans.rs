//! The pages of a PDF that have no usable text, as a model reads them from their images.

use std::sync::OnceLock;

use common::text::quoted;
use common::{Call, Code, Error, Result};
use extract::{Remarks, Source, pages};
use model::Adviser;
use wiki::path;

use super::distil;
use super::source::File;

/// Of one file. Each takes a request.
const MAX_PAGES: usize = 200;
/// In Base64 this is within what every provider takes.
const MAX_IMAGE_BYTES: usize = 3 << 20;

/// What the conversion of a PDF lacks.
pub struct Scans {
    page_count: usize,
    /// The file has no text at all.
    pub is_whole_file: bool,
    /// The file's warnings once the model has read its pages.
    pub warnings: OnceLock<Vec<String>>,
}

impl Scans {
    pub fn of(reading: &extract::Reading) -> Option<Scans> {
        let page_count = reading.unread_pages.len();
        (page_count > 0).then(|| Scans {
            page_count,
            is_whole_file: reading.is_scan,
            warnings: OnceLock::new(),
        })
    }

    pub fn requests(&self) -> usize {
        self.page_count.min(MAX_PAGES)
    }

    /// The file's text, with the model's reading of these pages. A page that the model refuses, or that cannot be
    /// drawn, keeps its mark, so a model that does not see costs none of the text that the file has.
    pub fn transcribed(&self, file: &File, bytes: Vec<u8>, adviser: &Adviser, call: &Call) -> Result<String> {
        let name = quoted(path::file_name(&file.id));
        let source = Source::Document { bytes: bytes.clone(), remarks: Remarks::Commented };
        let mut reading = extract::read(&source, &name, call)?;
        let mut read = Vec::new();
        let mut refusal = None;
        for number in reading.unread_pages.clone().into_iter().take(MAX_PAGES) {
            let image = pages::image(&bytes, number, MAX_IMAGE_BYTES, &name, call);
            match image.and_then(|image| distil::transcribed(&image.picture.bytes, adviser, call)) {
                Ok(text) => {
                    reading.transcribe(number, &text);
                    read.push(number.to_string());
                }
                Err(error) if [model::REJECTED, Code::UNREADABLE, Code::TOO_LARGE].contains(&error.code) => {
                    let is_blind =
                        error.code == model::REJECTED && read.is_empty() && model::blames_images(&error);
                    refusal = Some(error);
                    if is_blind {
                        break;
                    }
                }
                Err(error) => return Err(error),
            }
        }
        if let Some(refusal) = refusal.clone().filter(|_| reading.is_scan) {
            return Err(refusal);
        }
        let mut warnings = reading.converted.warnings;
        if !read.is_empty() {
            warnings.push(format!(
                "A model has read these pages from their images, and may have erred: {}.",
                read.join(", ")
            ));
        }
        if self.page_count > MAX_PAGES {
            warnings
                .push(format!("A model reads only the first {MAX_PAGES} such pages of a file. Split it."));
        }
        warnings.extend(
            refusal.map(|why| format!("A page was not read, and `ingestforce=true` tries again. {why}")),
        );
        self.warnings.get_or_init(|| warnings);
        Ok(reading.converted.text)
    }
}

pub fn needs_model(file: &File) -> Error {
    let name = quoted(path::file_name(&file.id));
    let advice = "Give a `model` that sees, and the mode `auto` or `distill`.";
    Error::new(Code::UNREADABLE, format!("{name} has no text: it is a scanned PDF. {advice}"))
}
