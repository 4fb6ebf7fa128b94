//! `read-file`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use common::confined::{open_within, read_limited};
use common::paging::{Budget, DEFAULT_REPLY_BYTES};
use common::text::quoted;
use common::{Call, Code, Error, Image, Result, decode, is_default};
use encoding_rs::UTF_8;
use extract::{Converted, Format, MAX_DOCUMENT_BYTES, Source, picture};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FilesServer;
use crate::scope::{Place, Scope, Want};
use crate::text::{self, Unfit, Wanted};

const KEPT_CONVERSIONS: usize = 4;
const EXACT_NOTEBOOK: &str = "`markdown=false` gives the notebook's JSON, which edits and searches work on.";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadArgs {
    path: String,
    /// From 1
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["lineStart"]))]
    start_line: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["lineEnd"]))]
    end_line: Option<usize>,
    /// Bytes of startLine to skip, from next
    #[serde(default, skip_serializing_if = "is_default")]
    offset: usize,
    /// Up to 64000
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_REPLY_BYTES))]
    max_chars: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("default" = "utf-8"))]
    encoding: Option<String>,
    /// Convert CSV, HTML, rst or AsciiDoc; false gives a notebook's JSON
    #[serde(skip_serializing_if = "is_default")]
    markdown: Option<bool>,
    /// Show this PDF page as an image
    #[serde(skip_serializing_if = "is_default")]
    page: Option<u32>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadResult {
    /// The file, if it is not the one that `path` spells, as behind a link.
    #[serde(skip_serializing_if = "is_default")]
    relative_path: Option<String>,
    /// An image has none.
    #[serde(skip_serializing_if = "is_default")]
    content: Option<String>,
    /// Absent for the first line.
    #[serde(skip_serializing_if = "is_default")]
    line_start: Option<usize>,
    /// Absent when the content is the whole file.
    #[serde(skip_serializing_if = "is_default")]
    line_end: Option<usize>,
    /// Known once the end is reached.
    #[serde(skip_serializing_if = "is_default")]
    lines_total: Option<usize>,
    /// Of an image, which comes as a content block.
    #[serde(skip_serializing_if = "is_default")]
    mime_type: Option<&'static str>,
    /// Of a PDF, one of whose pages is shown.
    #[serde(skip_serializing_if = "is_default")]
    pages_total: Option<usize>,
    /// The file's bytes, where its lines are not counted.
    #[serde(skip_serializing_if = "is_default")]
    size: Option<u64>,
    /// The encoding, if a byte order mark has overruled the one that was asked for.
    #[serde(skip_serializing_if = "is_default")]
    encoding: Option<String>,
    /// The content and its lines are those of Markdown made from the file.
    #[serde(skip_serializing_if = "is_default")]
    converted: bool,
    #[serde(skip_serializing_if = "is_default")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<ReadArgs>,
    #[serde(skip)]
    pub image: Option<Image>,
}

/// The hash of a file's content, and the format that it is read as.
type ConversionKey = (u128, Format);

/// The last documents, so that reading on converts nothing again.
#[derive(Default)]
pub struct Conversions(Mutex<VecDeque<(ConversionKey, Arc<Converted>)>>);

impl Conversions {
    fn of(&self, source: Source, format: Format, name: &str, call: &Call) -> Result<Arc<Converted>> {
        let key = (xxhash_rust::xxh3::xxh3_128(source.bytes()), format);
        if let Some((_, known)) = self.0.lock().iter().find(|(kept, _)| *kept == key) {
            return Ok(known.clone());
        }
        let converted = Arc::new(extract::read(&source, name, call)?.with_page_advice(name)?);
        let mut kept = self.0.lock();
        kept.push_front((key, converted.clone()));
        kept.truncate(KEPT_CONVERSIONS);
        Ok(converted)
    }
}

pub fn read(server: &FilesServer, scope: &Scope, args: ReadArgs, call: &Call) -> Result<ReadResult> {
    let place = scope.place(&args.path, Want::Target)?;
    let (wanted, asked) = (args.wanted()?, text::encoding(args.encoding.as_deref())?);
    // Merely opening a device can have effects.
    place.check_regular(&place.metadata()?)?;
    let file =
        place.open_parent(false).and_then(|(dir, name)| open_within(&dir, name)).map_err(place.failure())?;
    let metadata = cap_std::fs::Metadata::from_file(&file).map_err(place.failure())?;
    place.check_regular(&metadata)?;
    let mut file = BufReader::with_capacity(64 << 10, file);
    let result = ReadResult {
        relative_path: place.redirection(),
        size: Some(metadata.len()),
        ..ReadResult::default()
    };
    let head = file.fill_buf().map_err(place.failure())?;
    let whole =
        |file: BufReader<File>, limit| read_limited(file, metadata.len(), limit).map_err(place.failure());
    let format = Format::of(&place.real.to_string_lossy(), "", head).unwrap_or(Format::Text);
    let page = format.page_to_draw(args.page);
    if format == Format::Image || page.is_some() {
        let bytes = whole(file, MAX_DOCUMENT_BYTES)?;
        let name = quoted(&place.shown);
        let (picture, pages_total) = match page {
            Some(number) => {
                let shown = extract::pages::image(&bytes, number, picture::REPLY_BYTES, &name, call)?;
                (shown.picture, Some(shown.page_count))
            }
            None => (picture::fit(bytes, picture::REPLY_BYTES, &name, call)?, None),
        };
        let picture::Picture { mime_type, bytes, warning } = picture;
        let image = Some(Image { mime_type, bytes });
        return Ok(ReadResult {
            mime_type: Some(mime_type),
            pages_total,
            warnings: Vec::from_iter(warning),
            image,
            ..result
        });
    }

    let encoding = decode::mark(head).map_or(asked, |(marked, _)| marked);
    let result = ReadResult { encoding: text::overruling(encoding, asked), ..result };
    // The exact text is what an edit needs. A table in another encoding cannot be edited, and most of a notebook's
    // JSON is pictures and escapes.
    let as_markdown = args
        .markdown
        .unwrap_or(format == Format::Notebook || (format == Format::Delimited && asked != UTF_8));
    let source = if format == Format::Document {
        Source::Document { bytes: whole(file, MAX_DOCUMENT_BYTES)?, remarks: extract::Remarks::Shown }
    } else if as_markdown && format.is_convertible_text() {
        let bytes = whole(file, MAX_DOCUMENT_BYTES)?;
        let text = if format == Format::Html && args.encoding.is_none() {
            decode::detected(&bytes, format.content_type())
        } else {
            decode::strict_in(&bytes, encoding).ok_or_else(|| unfit(Unfit::Malformed(bytes), &place))?
        };
        format.source(text).map_err(|_| Error::internal("the format has no converter"))?
    } else {
        let window = text::window(file, encoding, wanted, call).map_err(|why| unfit(why, &place))?;
        return Ok(result.with_text(window, args));
    };
    let is_unasked = format == Format::Notebook && args.markdown.is_none();
    let converted =
        server.conversions.of(source, format, &quoted(&place.shown), call).map_err(|mut error| {
            if is_unasked {
                error.message = format!("{} {EXACT_NOTEBOOK}", error.message);
            }
            error
        })?;
    let mut window =
        text::window(converted.text.as_bytes(), UTF_8, wanted, call).map_err(|why| unfit(why, &place))?;
    window.total = Some(converted.text.lines().count());
    let mut warnings = converted.warnings.clone();
    // A line's number may have come from a search, which counts the lines of the JSON.
    if is_unasked && (server.is_writable || args.start_line.is_some()) {
        warnings.push(EXACT_NOTEBOOK.to_owned());
    }
    let args = ReadArgs { markdown: args.markdown.or(is_unasked.then_some(true)), ..args };
    Ok(ReadResult { converted: true, warnings, ..result.with_text(window, args) })
}

fn unfit(why: Unfit, place: &Place) -> Error {
    let name = quoted(&place.shown);
    match why {
        Unfit::Malformed(bytes) => {
            let guess = decode::guess(&bytes).name().to_lowercase();
            Error::new(
                Code::UNREADABLE,
                format!(
                    "{name} is not UTF-8, or not in the encoding that was given. Read it with `encoding=`, perhaps `encoding={guess}`."
                ),
            )
        }
        Unfit::NotIn(encoding) => Error::new(
            Code::UNREADABLE,
            format!("{name} is not {}. Read it without `encoding` for a guess.", encoding.name()),
        ),
        Unfit::Binary => Error::new(
            Code::UNREADABLE,
            format!(
                "{name} is binary, and no image or document that can be shown. If it is text, try `encoding=utf-16le`."
            ),
        ),
        Unfit::Io(error) => place.failure()(error),
        Unfit::Other(error) => error,
    }
}

impl ReadArgs {
    fn wanted(&self) -> Result<Wanted> {
        let (first, last) = (self.start_line.unwrap_or(1).max(1), self.end_line.filter(|line| *line > 0));
        if last.is_some_and(|last| last < first) {
            return Err(Error::argument("`startLine` cannot follow `endLine`."));
        }
        let max_chars = self.max_chars.unwrap_or(DEFAULT_REPLY_BYTES);
        Ok(Wanted {
            first,
            last,
            offset: self.offset,
            max_chars,
            budget: Budget::raised_if(max_chars > DEFAULT_REPLY_BYTES),
        })
    }
}

impl ReadResult {
    fn with_text(self, window: text::Window, args: ReadArgs) -> ReadResult {
        let line_start = args.start_line.filter(|line| *line > 1);
        let is_whole = line_start.is_none()
            && args.offset == 0
            && window.rest.is_none()
            && window.total == Some(window.last);
        ReadResult {
            content: Some(window.text),
            line_start,
            line_end: (!is_whole).then_some(window.last),
            lines_total: window.total.filter(|total| *total > 0),
            size: self.size.filter(|_| window.total.is_none()),
            truncated: window.rest.is_some(),
            next: window.rest.map(|(line, offset)| ReadArgs { start_line: Some(line), offset, ..args }),
            ..self
        }
    }
}

pub fn show(result: &ReadResult) -> String {
    let Some(content) = &result.content else {
        return format!(
            "An image of type {}. {}",
            result.mime_type.unwrap_or_default(),
            result.warnings.concat()
        );
    };
    let more = result.next.as_ref().map(|next| {
        format!("There is more: add startLine={} offset={}", next.start_line.unwrap_or(1), next.offset)
    });
    result.warnings.iter().chain(&more).fold(content.clone(), |shown, note| format!("{shown}\n({note})"))
}
