//! Which format a file is. `files`, `ingest`, `web` and attachments all ask here, and differ only in which text
//! formats they convert unasked.

use common::decode;

use crate::{COMPOUND, PDF, Source, Syntax, View, ZIP, image_type, languages};

const DOCUMENTS: &str = "pdf epub docx docm dotx dotm xlsx xlsm xlsb xltx xltm pptx pptm potx potm ppsx ppsm odt ott ods ots odp otp";
/// Programs also give these endings to text, HTML and CSV, so the content decides where it is known.
const OLD_DOCUMENTS: &str = "doc xls ppt";
/// Enough for white space and a document type.
const SNIFFED_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    /// A picture that models can see.
    Image,
    /// Office, OpenDocument, EPUB or PDF, for [`Source::Document`].
    Document,
    Notebook,
    Markup(Syntax),
    Html,
    /// CSV and its kin.
    Delimited,
    Markdown,
    Text,
    Json,
    JsonLines,
    /// YAML or SLON, with the name of its language.
    Data(&'static str),
    /// A program or its settings, with the name of its language.
    Code(&'static str),
}

fn extension(name: &str) -> String {
    file_name(name).rsplit_once('.').map_or("", |(_, extension)| extension).to_lowercase()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn lists(list: &str, extension: &str) -> bool {
    list.split(' ').any(|listed| listed == extension)
}

impl Format {
    /// The format of a file that starts with `head`. Its content counts first, then the `media_type` that a server
    /// gave it, if any, then its name.
    pub fn of(name: &str, media_type: &str, head: &[u8]) -> Option<Format> {
        if image_type(head).is_some() {
            return Some(Format::Image);
        }
        if [PDF, ZIP, COMPOUND].iter().any(|magic| head.starts_with(magic)) {
            return Some(Format::Document);
        }
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
        let is_text = media_type.starts_with("text/");
        let named = Format::of_name(name).filter(|format| match format {
            Format::Image => false,
            Format::Document => !is_text && !lists(OLD_DOCUMENTS, &extension(name)),
            _ => true,
        });
        match (Format::of_media_type(&media_type), named) {
            (Some(Format::Json), Some(Format::Notebook)) => named,
            (None, None | Some(Format::Code(_))) if media_type.is_empty() && starts_as_html(head) => {
                Some(Format::Html)
            }
            (declared, named) => declared.or(named).or(is_text.then_some(Format::Text)),
        }
    }

    /// For a file that has not been opened.
    pub fn of_name(name: &str) -> Option<Format> {
        if let Some(language) = languages::of_file_name(file_name(name)) {
            return Some(Format::Code(language));
        }
        Some(match &*extension(name) {
            "png" | "jpg" | "jpeg" | "gif" | "webp" => Format::Image,
            "ipynb" => Format::Notebook,
            "rst" => Format::Markup(Syntax::ReStructuredText),
            "adoc" | "asciidoc" => Format::Markup(Syntax::AsciiDoc),
            "html" | "htm" | "xhtml" => Format::Html,
            "csv" | "tsv" => Format::Delimited,
            "md" | "markdown" | "mdx" => Format::Markdown,
            "txt" | "text" => Format::Text,
            "json" => Format::Json,
            "ndjson" | "jsonl" => Format::JsonLines,
            "yaml" | "yml" => Format::Data("yaml"),
            "slon" | "ndslon" => Format::Data("slon"),
            extension if lists(DOCUMENTS, extension) || lists(OLD_DOCUMENTS, extension) => Format::Document,
            extension => Format::Code(languages::of_extension(extension)?),
        })
    }

    fn of_media_type(media_type: &str) -> Option<Format> {
        let words = [
            ("/pdf", Format::Document),
            ("ipynb", Format::Notebook),
            ("html", Format::Html),
            ("markdown", Format::Markdown),
            ("/x-rst", Format::Markup(Syntax::ReStructuredText)),
            ("fallenstein.rst", Format::Markup(Syntax::ReStructuredText)),
            ("asciidoc", Format::Markup(Syntax::AsciiDoc)),
            ("csv", Format::Delimited),
            ("tab-separated", Format::Delimited),
            ("ndjson", Format::JsonLines),
            ("json", Format::Json),
            ("yaml", Format::Data("yaml")),
        ];
        words.into_iter().find(|(word, _)| media_type.contains(word)).map(|(_, format)| format)
    }

    /// The page to draw, of the one that a call names. Some models fill every argument, with 0 or 1 for a number
    /// that they do not mean, and a text or a picture is its own first page.
    pub fn page_to_draw(self, asked: Option<u32>) -> Option<u32> {
        asked.filter(|page| *page > u32::from(self != Format::Document))
    }

    /// Whether [`Format::source`] takes the text of such a file.
    pub fn is_convertible_text(self) -> bool {
        matches!(self, Format::Notebook | Format::Markup(_) | Format::Html | Format::Delimited)
    }

    /// What converts the whole `text` of such a file. The text comes back if the format is read as it is.
    pub fn source(self, text: String) -> Result<Source, String> {
        match self {
            Format::Notebook => Ok(Source::Notebook(text)),
            Format::Markup(syntax) => Ok(Source::Markup { text, syntax }),
            Format::Html => Ok(Source::Html { html: text, url: None, view: View::Whole }),
            Format::Delimited => Ok(Source::Delimited(text)),
            _ => Err(text),
        }
    }

    /// The type by which to find the encoding of such a file, where no server has given one.
    pub fn content_type(self) -> &'static str {
        if self == Format::Html { "text/html" } else { "text/plain" }
    }
}

fn starts_as_html(head: &[u8]) -> bool {
    let start = decode::lossy(&head[..head.len().min(SNIFFED_BYTES)]).text.to_lowercase();
    ["<!doctype html", "<html"].iter().any(|opening| start.trim_start().starts_with(opening))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_counts_before_the_declared_type_and_that_before_the_name() {
        let rst = Format::Markup(Syntax::ReStructuredText);
        for (name, media_type, head, format) in [
            ("notes.txt", "text/plain", &b"%PDF-1.7"[..], Some(Format::Document)),
            ("photo.pdf", "", b"\x89PNG\r\n", Some(Format::Image)),
            ("blob/main/a.ipynb", "text/html; charset=utf-8", b"<p>", Some(Format::Html)),
            ("raw/main/A.IPYNB", "text/plain", b"{", Some(Format::Notebook)),
            ("a.ipynb", "application/json", b"{", Some(Format::Notebook)),
            ("download", "application/x-ipynb+json", b"{", Some(Format::Notebook)),
            ("docs/index.rst", "application/octet-stream", b"Title", Some(rst)),
            ("cut.ppsx", "", b"", Some(Format::Document)),
            ("gone.pdf", "text/plain", b"Not found", Some(Format::Text)),
            ("export.xls", "", b"a\tb", None),
            ("page", "", b"\xef\xbb\xbf <!DOCTYPE html>", Some(Format::Html)),
            ("graph.dot", "", b"digraph", None),
            ("v1.pdf/notes", "", b"text", None),
            ("ci/Dockerfile", "", b"FROM", Some(Format::Code("dockerfile"))),
            ("src/main.rs", "", b"fn", Some(Format::Code("rust"))),
        ] {
            assert_eq!(Format::of(name, media_type, head), format, "{name}");
        }
    }
}
