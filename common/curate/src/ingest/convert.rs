//! From a file's bytes to Markdown, without a model.

use common::decode::with_plain_line_ends;
use common::text::quoted;
use common::{Call, Code, Error, Result, decode};
use extract::{Format, View};
use serde::de::IgnoredAny;
use wiki::page::Page;
use wiki::path;

use super::scans::Scans;
use super::secrets;
use super::source::{File, Source, stem};

/// Whether a model may rewrite such a file. It would drop cells, records and code.
pub fn is_prose(format: Format) -> bool {
    matches!(format, Format::Markdown | Format::Text | Format::Markup(_) | Format::Html | Format::Document)
}

/// Whether the text of such a file may link to other files.
pub fn may_link(format: Format) -> bool {
    is_prose(format) || format == Format::Notebook
}

pub struct Converted {
    pub page: Page,
    pub title: String,
    pub warnings: Vec<String>,
    pub scans: Option<Scans>,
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
        let is_converted = matches!(file.format, Format::Document | Format::Notebook | Format::Markup(_));
        let heading = page.headings.iter().find(|heading| heading.level == 1 && is_converted);
        let title = [Some(page.title.clone()), title, heading.map(|heading| heading.title.clone())]
            .into_iter()
            .flatten()
            .find(|title| !title.is_empty());
        Converted {
            title: title.unwrap_or_else(|| path::file_name(name).replace(['-', '_'], " ")),
            page,
            warnings: Vec::new(),
            scans: None,
        }
    }

    /// What the page lacks or may have wrong.
    pub fn final_warnings(&self) -> &[String] {
        self.scans.as_ref().and_then(|scans| scans.warnings.get()).unwrap_or(&self.warnings)
    }

    pub fn body(&self) -> &str {
        &self.page.text[self.page.body_start..]
    }
}

pub fn convert(file: &File, bytes: Vec<u8>, source: &Source, call: &Call) -> Result<Converted> {
    let unreadable = |why: String| Error::new(Code::UNREADABLE, why);
    let name = quoted(path::file_name(&file.id));
    let content_type = source.page().map_or(file.format.content_type(), |page| &page.content_type);
    let text = |bytes: &[u8]| {
        let text = decode::detected(bytes, content_type);
        match text.contains('\0') {
            true => Err(unreadable("It is no text, or UTF-16 without a byte order mark.".into())),
            false => Ok(with_plain_line_ends(text).into_owned()),
        }
    };
    let extracted = |what| {
        let reading = extract::read(&what, &name, call)?;
        let scans = Scans::of(&reading);
        let extract::Converted { mut text, title, mut warnings } = reading.converted;
        if file.format == Format::Notebook {
            let warning;
            (text, warning) = secrets::redacted(&text, file.format);
            warnings.extend(warning);
        }
        Ok(Converted { warnings, scans, ..Converted::of_body(&text, title, file) })
    };
    let listing = |language, text: &str| {
        let (text, warning) = secrets::redacted(text, file.format);
        // `main.rs` and `__init__.py` are in many folders, so only its path tells code apart.
        let title = matches!(file.format, Format::Code(_)).then(|| file.name.clone());
        Ok(Converted {
            warnings: Vec::from_iter(warning),
            ..Converted::of_body(&fenced(language, &text), title, file)
        })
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
                Ok(Converted::of_body(&fenced("text", converted.body()), None, file))
            }
        }
        Format::Html => {
            let url = source.page().map(|page| page.url.to_string());
            extracted(extract::Source::Html { html: text(&bytes)?, url, view: View::Main })
        }
        Format::Document => {
            extracted(extract::Source::Document { bytes, remarks: extract::Remarks::Commented })
        }
        Format::Notebook => extracted(extract::Source::Notebook(text(&bytes)?)),
        Format::Markup(syntax) => extracted(extract::Source::Markup { text: text(&bytes)?, syntax }),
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
        Format::Data(language) | Format::Code(language) => listing(language, &text(&bytes)?),
        Format::Image => Err(Error::internal("an image needs a model")),
    }
}

fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}
