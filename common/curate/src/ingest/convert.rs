//! From a file's bytes to Markdown, without a model.

use common::editable::with_plain_line_ends;
use common::text::quoted;
use common::{Call, Code, Error, Result};
use extract::{View, charset};
use serde::de::IgnoredAny;
use wiki::page::Page;
use wiki::path;

use super::source::{File, Source, stem};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Markdown,
    Text,
    Html,
    Document,
    Delimited,
    Json,
    JsonLines,
    /// With the name of its language.
    Listing(&'static str),
    Image,
}

impl Format {
    pub fn of_name(name: &str) -> Option<Format> {
        Some(match &*path::extension(name)?.to_lowercase() {
            "md" | "markdown" | "mdx" => Format::Markdown,
            "txt" | "text" | "rst" | "adoc" => Format::Text,
            "html" | "htm" | "xhtml" => Format::Html,
            "csv" | "tsv" => Format::Delimited,
            "json" => Format::Json,
            "ndjson" | "jsonl" => Format::JsonLines,
            "yaml" | "yml" => Format::Listing("yaml"),
            "slon" | "ndslon" => Format::Listing("slon"),
            "png" | "jpg" | "jpeg" | "gif" | "webp" => Format::Image,
            "doc" | "xls" | "ppt" => Format::Document,
            _ if extract::is_document(name, &[]) => Format::Document,
            _ => return None,
        })
    }

    pub fn of_reply(content_type: &str, path: &str, bytes: &[u8]) -> Option<Format> {
        let kinds = [
            ("html", Format::Html),
            ("markdown", Format::Markdown),
            ("csv", Format::Delimited),
            ("ndjson", Format::JsonLines),
            ("json", Format::Json),
            ("yaml", Format::Listing("yaml")),
            ("image/", Format::Image),
        ];
        let declared =
            kinds.into_iter().find(|(word, _)| content_type.contains(word)).map(|(_, format)| format);
        let sniffed = extract::is_document("", bytes).then_some(Format::Document);
        sniffed
            .or(declared)
            .or(Format::of_name(path))
            .or(content_type.starts_with("text/").then_some(Format::Text))
    }

    /// Whether its text may link to other files.
    pub fn is_prose(self) -> bool {
        matches!(self, Format::Markdown | Format::Text | Format::Html | Format::Document)
    }
}

pub struct Converted {
    pub page: Page,
    pub title: String,
    pub warnings: Vec<String>,
}

impl Converted {
    /// Only a Markdown file has front matter. Another text may begin with `---` by chance.
    pub fn of_body(body: &str, title: Option<String>, file: &File) -> Converted {
        Converted::of(&format!("---\n---\n{body}"), title, file)
    }

    fn of(text: &str, title: Option<String>, file: &File) -> Converted {
        let page = Page::parse("", text.as_bytes());
        let name = if path::index_rank(&file.name).is_some() && file.name.contains('/') {
            path::parent(&file.name)
        } else {
            stem(&file.name)
        };
        let heading = page.headings.iter().find(|own| own.level == 1 && file.format == Format::Document);
        let title = [Some(page.title.clone()), title, heading.map(|own| own.title.clone())]
            .into_iter()
            .flatten()
            .find(|title| !title.is_empty());
        Converted {
            title: title.unwrap_or_else(|| path::file_name(name).replace(['-', '_'], " ")),
            page,
            warnings: Vec::new(),
        }
    }

    pub fn body(&self) -> &str {
        &self.page.text[self.page.body_start..]
    }
}

pub fn convert(file: &File, bytes: Vec<u8>, source: &Source, call: &Call) -> Result<Converted> {
    let unreadable = |why: String| Error::new(Code::UNREADABLE, why);
    let name = quoted(path::file_name(&file.id));
    let own_type = if file.format == Format::Html { "text/html" } else { "text/plain" };
    let text = |bytes: &[u8]| {
        let text = charset::decode(bytes, source.page().map_or(own_type, |page| &page.content_type));
        match text.contains('\0') {
            true => Err(unreadable("It is no text, or UTF-16 without a byte order mark.".into())),
            false => Ok(with_plain_line_ends(text).into_owned()),
        }
    };
    let extracted = |what| {
        let extract::Converted { text, title, warnings } = extract::convert(&what, &name, call)?;
        Ok(Converted { warnings, ..Converted::of_body(&text, title, file) })
    };
    let listing = |language, text: &str| {
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest + 1));
        Ok(Converted::of_body(&format!("{fence}{language}\n{}\n{fence}\n", text.trim_end()), None, file))
    };
    match file.format {
        Format::Markdown => {
            let converted = Converted::of(&text(&bytes)?, None, file);
            // It may hide a mark such as `private`, which new front matter above it would bury.
            match converted.page.warning.clone().filter(|_| converted.page.has_broken_front_matter) {
                Some(why) => Err(unreadable(format!("It {why}."))),
                None => Ok(converted),
            }
        }
        Format::Text => {
            let converted = Converted::of_body(&text(&bytes)?, None, file);
            // Its `a[i](x)` is no link.
            if converted.page.references.is_empty() {
                Ok(converted)
            } else {
                listing("text", converted.body())
            }
        }
        Format::Html => {
            let url = source.page().map(|page| page.url.to_string());
            extracted(extract::Source::Html { html: text(&bytes)?, url, view: View::Main })
        }
        Format::Document => {
            extracted(extract::Source::Document { bytes, remarks: extract::Remarks::Commented })
        }
        Format::Delimited => extracted(extract::Source::Delimited(text(&bytes)?)),
        Format::Json | Format::JsonLines => {
            let text = text(&bytes)?;
            let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
            values
                .try_for_each(|value| value.map(drop))
                .map_err(|error| unreadable(format!("It is not JSON: {error}.")))?;
            // One long line would be one passage. Indenting must change no number, and drop no repeated key.
            let is_one_line = file.format == Format::Json && !text.trim().contains('\n');
            let value = common::json::parse_exactly(&text).ok().filter(|value| {
                is_one_line && serde_json::to_string(value).is_ok_and(|own| own == text.trim())
            });
            listing("json", &value.map_or(text, |value| format!("{value:#}")))
        }
        Format::Listing(language) => listing(language, &text(&bytes)?),
        Format::Image => Err(Error::internal("an image needs a model")),
    }
}
