//! Documents and web pages to Markdown. Every conversion runs in a helper process, under limits.

mod delimited;
mod epub;
#[cfg(test)]
mod fixtures;
mod format;
mod html;
mod languages;
mod markup;
mod mathml;
mod model;
mod notebook;
mod office;
mod open_document;
mod package;
mod pdf;
pub mod picture;
mod xml;

use std::time::Duration;

use common::child::Helper;
use common::isolated::Isolated;
use common::{Call, Code, Error, Result};
pub use format::Format;
pub use html::{View, pointers};
pub use markup::Syntax;
pub use model::Remarks;
use office::{sheets, slides, word};
pub use pdf::pages::{self, Reading};
use serde::{Deserialize, Serialize};

/// Raise it whenever a file would give other Markdown than before. `ingest` then makes that file's page again.
pub const VERSION: u64 = 2;
pub const MAX_DOCUMENT_BYTES: u64 = 128 << 20;
/// Model providers refuse larger ones. A tool's reply takes less: see [`picture::fit`].
pub const MAX_IMAGE_BYTES: u64 = 5 << 20;
const MAX_TEXT_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

static CONVERTER: Isolated<Source, Outcome<Reading>> = Isolated::new("extract", read_here, TIMEOUT);

pub const HELPER: Helper = Helper { name: "extract", main: |_| CONVERTER.serve() };
/// A server that converts must list these.
pub const HELPERS: &[Helper] = &[HELPER, pages::HELPER, picture::HELPER];

#[derive(Debug, Serialize, Deserialize)]
pub enum Source {
    /// Word, Excel, PowerPoint, OpenDocument, EPUB or PDF, told apart by content.
    Document {
        bytes: Vec<u8>,
        remarks: Remarks,
    },
    Delimited(String),
    /// The JSON of a Jupyter notebook.
    Notebook(String),
    Markup {
        text: String,
        syntax: Syntax,
    },
    Html {
        html: String,
        url: Option<String>,
        view: View,
    },
}

impl Source {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Source::Document { bytes, .. } => bytes,
            Source::Delimited(text)
            | Source::Notebook(text)
            | Source::Markup { text, .. }
            | Source::Html { html: text, .. } => text.as_bytes(),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Converted {
    pub text: String,
    pub title: Option<String>,
    /// What the text lacks, such as scanned pages.
    pub warnings: Vec<String>,
}

/// The rest of a sentence about the file.
#[derive(Debug, Serialize, Deserialize)]
enum Failure {
    Damaged(String),
    Encrypted,
    NoText(String),
    Unsupported(String),
    TooLarge(String),
}

type Outcome<T> = std::result::Result<T, Failure>;

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::Damaged(common::text::clip(&cause.to_string(), 200).into_owned())
}

impl From<String> for Converted {
    fn from(text: String) -> Converted {
        Converted { text, ..Converted::default() }
    }
}

/// How a file starts that only stands in for one in Git LFS.
pub const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
/// The container of `.xls`, `.doc` and of every encrypted Office file.
const COMPOUND: &[u8] = b"\xd0\xcf\x11\xe0";

/// The type of an image that models can see.
pub fn image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Blocks. `name` is how messages call the file.
pub fn convert(source: &Source, name: &str, call: &Call) -> Result<Converted> {
    read(source, name, call)?.unless_scan(name, "It needs OCR, or a model that sees.")
}

/// As [`convert`], for a caller that can show a model the pages that have no text.
pub fn read(source: &Source, name: &str, call: &Call) -> Result<Reading> {
    explained(CONVERTER.run(source, call)?, name)
}

/// `outcome` is `None` if the helper crashed or took too long.
fn explained<T>(outcome: Option<Outcome<T>>, name: &str) -> Result<T> {
    let gave_up = || {
        Failure::TooLarge(format!(
            "is damaged, or needs more than {} s or too much memory to convert",
            TIMEOUT.as_secs()
        ))
    };
    outcome.unwrap_or_else(|| Err(gave_up())).map_err(|failure| match failure {
        Failure::Damaged(cause) => {
            Error::new(Code::UNREADABLE, format!("{name} is damaged or cut short: {cause}. Get a new copy."))
        }
        Failure::Encrypted => Error::new(
            Code::UNREADABLE,
            format!("{name} is encrypted. Save a copy without a password or DRM."),
        ),
        Failure::NoText(why) => Error::new(Code::UNREADABLE, format!("{name} has no text: {why}.")),
        Failure::Unsupported(what) => Error::new(Code::UNREADABLE, format!("{name} {what}.")),
        Failure::TooLarge(why) => Error::new(Code::TOO_LARGE, format!("{name} {why}.")),
    })
}

fn read_here(source: Source) -> Outcome<Reading> {
    match source {
        _ if source.bytes().trim_ascii().is_empty() => Err(Failure::NoText("it is empty".into())),
        _ if source.bytes().starts_with(LFS_POINTER) => {
            Err(Failure::Unsupported("only points to a file in Git LFS. Run `git lfs pull`".into()))
        }
        Source::Document { bytes, remarks } if is_pdf(&bytes) => pdf::convert(bytes, remarks),
        source => convert_here(source).map(|converted| Reading { converted, ..Reading::default() }),
    }
}

/// Readers allow some bytes before the header. An archive may hold a PDF near its start.
pub fn is_pdf(head: &[u8]) -> bool {
    !head.starts_with(ZIP)
        && !head.starts_with(COMPOUND)
        && head.windows(PDF.len()).take(1024).any(|window| window == PDF)
}

fn convert_here(source: Source) -> Outcome<Converted> {
    let converted = match source {
        Source::Document { bytes, remarks } => document(&bytes, remarks)?,
        Source::Delimited(text) => delimited::convert(&text)?,
        Source::Notebook(text) => notebook::convert(&text)?,
        Source::Markup { text, syntax } => markup::convert(&text, syntax)?,
        Source::Html { html, url, view } => html::convert(&html, url.as_deref(), view)?,
    };
    match converted.text.trim() {
        "" => Err(Failure::NoText("it is empty, or holds only images".into())),
        text if text.len() > MAX_TEXT_BYTES => Err(too_much_text()),
        text => Ok(Converted { text: format!("{text}\n"), ..converted }),
    }
}

fn too_much_text() -> Failure {
    Failure::TooLarge(format!("holds more than {} MiB of text", MAX_TEXT_BYTES >> 20))
}

fn document(bytes: &[u8], remarks: Remarks) -> Outcome<Converted> {
    if bytes.starts_with(COMPOUND) {
        return sheets::legacy(bytes)?.into_markdown(remarks);
    }
    if !bytes.starts_with(ZIP) {
        return Err(damaged("it does not start as its kind of file does"));
    }
    let mut package = package::Package::open(bytes)?;
    if package.has("META-INF/container.xml") {
        return epub::convert(&mut package);
    }
    if open_document::is_one(&mut package) {
        return open_document::read(&mut package)?.into_markdown(remarks);
    }
    let main = package.main_part()?;
    let document = match main.split('/').next() {
        Some("word") => word::read(&mut package, &main)?,
        Some("ppt") => slides::read(&mut package, &main)?,
        _ if main.starts_with("xl/") || main.contains("workbook.") => sheets::packaged(&mut package, &main)?,
        _ => {
            return Err(Failure::Unsupported(
                "is a ZIP archive, and no Word, Excel, PowerPoint, OpenDocument or EPUB file".into(),
            ));
        }
    };
    document.into_markdown(remarks)
}
