//! `get-url`.

use std::sync::Arc;

use common::paging::{Budget, DEFAULT_REPLY_BYTES};
use common::text::{clip, prefix_chars, quoted};
use common::{Call, Code, Error, Image, Result, is_default};
use extract::{Converted, Format, Source, View, picture};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::content::Text;
use crate::fetch::{HTTP_ERROR, Response};
use crate::{WebServer, guard, page};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// the main content as Markdown.
    #[default]
    Basic,
    /// the same as plain text.
    Text,
    /// the whole page as Markdown.
    Full,
    /// its headings and links.
    Map,
    /// its source, unchanged.
    Html,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetArgs {
    pub url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub style: Style,
    /// The same as style=html
    #[serde(default, skip_serializing)]
    #[schemars(extend("x-unlisted" = true))]
    pub raw: bool,
    /// Up to 64000
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_REPLY_BYTES))]
    pub max_chars: Option<usize>,
    /// Characters to skip, from next
    #[serde(default)]
    pub offset: usize,
    /// From next
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// Show this PDF page as an image
    #[serde(skip_serializing_if = "is_default")]
    pub page: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetResult {
    /// After redirects.
    url: String,
    status: u16,
    content_type: String,
    #[serde(skip_serializing_if = "is_default")]
    title: Option<String>,
    /// Empty for an image, which comes as a content block.
    content: String,
    total_chars: usize,
    #[serde(skip_serializing_if = "is_default")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<GetArgs>,
    #[serde(skip)]
    pub image: Option<Image>,
}

pub async fn get(server: Arc<WebServer>, args: GetArgs, call: Call) -> Result<GetResult> {
    let (url, style) = (guard::parse(&args.url)?, if args.raw { Style::Html } else { args.style });
    let (asked, mut image) = (guard::shown(&url), None);
    // A model that fills every argument sends `page` with each `offset`, as 0 or 1.
    let pdf_page = args.page.filter(|_| args.offset == 0);
    if args.page > Some(1) && args.offset > 0 {
        return Err(Error::argument("`page` gives an image, which has no `offset`. Pass one of the two."));
    }
    let kept =
        (args.offset > 0).then(|| server.texts.find(&asked, style, args.revision.as_deref())).flatten();
    let (text, revision) = match kept {
        Some((text, revision)) => (text, Some(revision)),
        None => {
            let response = page::fetch(&server.fetcher, url, style, &call).await?;
            let (text, found) = common::blocking(move || read(response, style, pdf_page, &call)).await?;
            if args.revision.as_ref().is_some_and(|revision| *revision != text.revision()) {
                return Err(Error::new(
                    Code::CONFLICT,
                    "That text is no longer kept, and the address gives another. Start again, without `offset` and `revision`.",
                ));
            }
            image = found;
            (Arc::new(text), None)
        }
    };

    let rest = &text.content[prefix_chars(&text.content, args.offset).len()..];
    if rest.is_empty() && args.offset > 0 {
        return Err(Error::argument(
            "`offset` is past the end of the text. Pass `next` from the last reply.",
        ));
    }
    let max_chars = args.max_chars.unwrap_or(DEFAULT_REPLY_BYTES);
    let part = part(rest, max_chars, Budget::raised_if(max_chars > DEFAULT_REPLY_BYTES));
    let next = (part.len() < rest.len()).then(|| GetArgs {
        revision: revision.or_else(|| Some(server.texts.keep(&asked, Some(style), text.clone()))),
        url: asked,
        style,
        offset: args.offset + part.chars().count(),
        ..args
    });
    Ok(GetResult {
        url: clip(&text.url, 2000).into_owned(),
        status: text.status,
        content_type: text.media_type.clone(),
        title: text.title.as_deref().map(|title| clip(title, 300).into_owned()),
        content: part.to_owned(),
        total_chars: text.content.chars().count(),
        warnings: text.warnings.clone(),
        truncated: next.is_some(),
        next,
        image,
    })
}

/// The start of `text` that fits, up to a line's end if one is near.
pub fn part(text: &str, max_chars: usize, budget: Budget) -> &str {
    let part = budget.prefix(text, max_chars);
    let line_end = part.rfind('\n').filter(|end| part.len() < text.len() && *end > part.len() * 3 / 4);
    line_end.map_or(part, |end| &part[..=end])
}

fn read(
    response: Response,
    style: Style,
    pdf_page: Option<u32>,
    call: &Call,
) -> Result<(Text, Option<Image>)> {
    if !response.status.is_success() {
        return Err(response.failure(HTTP_ERROR, ""));
    }
    let (url, media_type) = (guard::shown(&response.url), response.media_type());
    let name = quoted(&url);
    let about = Text {
        url: url.clone(),
        status: response.status.as_u16(),
        media_type: media_type.clone(),
        ..Text::default()
    };
    let format = Format::of(response.url.path(), &media_type, &response.body).unwrap_or(Format::Text);
    let pdf_page = format.page_to_draw(pdf_page);
    if format == Format::Image || pdf_page.is_some() {
        let picture::Picture { mime_type, bytes, warning } = match pdf_page {
            Some(number) => {
                extract::pages::image(&response.body, number, picture::REPLY_BYTES, &name, call)?.picture
            }
            None => picture::fit(response.body, picture::REPLY_BYTES, &name, call)?,
        };
        return Ok((Text { warnings: Vec::from_iter(warning), ..about }, Some(Image { mime_type, bytes })));
    }
    let converted: Converted = if format == Format::Document {
        let source = Source::Document { bytes: response.body, remarks: extract::Remarks::Shown };
        extract::read(&source, &name, call)?.with_page_advice(&name)?
    } else {
        let text = response.text();
        let view = match style {
            Style::Basic => Some(View::Main),
            Style::Text => Some(View::MainText),
            Style::Full => Some(View::Whole),
            Style::Map => Some(View::Outline),
            Style::Html => None,
        };
        match (format, view) {
            // A browser shows the source of a page that is served as plain text.
            (Format::Html, Some(view)) if media_type != "text/plain" => {
                extract::convert(&Source::Html { html: text, url: Some(url), view }, &name, call)?
            }
            (Format::Notebook, Some(_)) => extract::convert(&Source::Notebook(text), &name, call)?,
            (Format::Markup(syntax), Some(_)) => {
                extract::convert(&Source::Markup { text, syntax }, &name, call)?
            }
            _ if is_binary(&text) => {
                return Err(Error::new(
                    Code::UNREADABLE,
                    format!("{name} is binary ({media_type}), and no image or document that can be shown."),
                ));
            }
            _ if text.is_empty() => return Err(Error::new(Code::UNREADABLE, format!("{name} is empty."))),
            _ => text.into(),
        }
    };
    Ok((
        Text { title: converted.title, content: converted.text, warnings: converted.warnings, ..about },
        None,
    ))
}

pub fn is_binary(text: &str) -> bool {
    prefix_chars(text, 8000).contains('\0')
}

pub fn show(result: &GetResult) -> String {
    let more = result.next.as_ref().map(|next| format!("There is more: add offset={}", next.offset));
    result
        .warnings
        .iter()
        .chain(&more)
        .fold(result.content.clone(), |shown, note| format!("{shown}\n({note})"))
}
