//! `read`: a page, a range of its lines, or a section.

use std::borrow::Cow;

use common::paging::Budget;
use common::text::prefix_chars;
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DEFAULT_CHARS, MAX_CHARS};
use crate::citation::{Citation, Cited, Extent};
use crate::locate::reference;
use crate::page::Page;
use crate::provenance::{conflict_of, with_base_elided};
use crate::wiki::Wiki;

pub const DESCRIPTION: &str = "Read a wiki page, a range of its lines or one section. It reads no other files. If truncated, call again with next.";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadArgs {
    /// A page's path or ref
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: String,
    /// A hit's lineStart
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["lineStart"]))]
    pub start_line: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["lineEnd"]))]
    pub end_line: Option<usize>,
    /// A heading or its id
    #[serde(skip_serializing_if = "is_default")]
    pub section: Option<String>,
    /// Up to 32000
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_CHARS))]
    pub max_chars: Option<usize>,
    /// Characters to skip
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
    /// Fail if the page has changed since this one
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// Only count the lines
    #[serde(default, skip_serializing_if = "is_default")]
    pub count_lines: bool,
    /// Only path, title and body
    #[serde(default, skip_serializing_if = "is_default")]
    pub compact: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadResult {
    /// The page disagrees with the file that it was ingested from, so its text may be stale.
    #[serde(skip_serializing_if = "is_default")]
    pub source_conflict: Option<String>,
    #[serde(flatten)]
    pub text: Option<PageText>,
    #[serde(flatten)]
    pub details: Option<ReadDetails>,
    #[serde(skip_serializing_if = "is_default")]
    pub lines_total: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<ReadArgs>,
    #[serde(flatten)]
    pub citation: Citation,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PageText {
    pub path: String,
    pub title: String,
    pub body: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadDetails {
    pub r#ref: String,
    pub line_start: usize,
    pub line_end: usize,
    pub chars: usize,
    /// Changes whenever the file does.
    pub revision: String,
}

impl Wiki {
    pub fn read(&self, args: ReadArgs, call: &Call) -> Result<ReadResult> {
        let found = self.page(&args.path, &args.wiki, call)?;
        let (page, path) = (&found.page, found.address());
        if args.revision.as_ref().is_some_and(|revision| *revision != page.revision) {
            let message =
                "The page has changed since that revision. Read it again from the start, without `revision`.";
            return Err(Error::new(Code::CONFLICT, message).with("revision", page.revision.as_str()));
        }
        if args.count_lines {
            return Ok(ReadResult { lines_total: Some(page.line_count()), ..ReadResult::default() });
        }
        let part = args.section.as_ref().or(found.anchor.as_ref()).map(|name| page.part(name)).transpose()?;
        let extent = part.as_ref().and_then(|part| part.heading).map_or(Extent::Page, Extent::Section);
        let (first, last) = line_range(page, part.map(|part| (part.first, part.last)), &args)?;
        let revision = page.revision.clone();
        let elided = match (first < page.body_line()).then(|| with_base_elided(&page.text)) {
            Some(Cow::Owned(text)) => Some(Page::parse(&found.path, text.as_bytes())),
            _ => None,
        };
        let page = elided.as_ref().unwrap_or(page);
        let lines = page.lines(first, last.unwrap_or(page.line_count()));
        // A read that is not bounded ends as the file does, so its parts add up to the file.
        let has_final_break = last.is_none() && first <= page.line_count() && page.text.ends_with('\n');
        let wanted = if has_final_break { &page.text[page.text.len() - lines.len() - 1..] } else { lines };

        let skipped = prefix_chars(wanted, args.offset);
        if args.offset > 0 && skipped.len() == wanted.len() {
            return Err(Error::argument(
                "`offset` is past the end of the text. Pass `next` from the last reply.",
            ));
        }
        let rest = &wanted[skipped.len()..];
        let max_chars = args.max_chars.unwrap_or(DEFAULT_CHARS).min(MAX_CHARS);
        let body = fitting(rest, max_chars, Budget::raised_if(max_chars > DEFAULT_CHARS));
        let line_start = first + skipped.matches('\n').count();
        let line_end = (line_start + body.matches('\n').count()).min(page.line_count().max(line_start));

        let unread = &rest[body.len()..];
        let is_done = unread.is_empty() || (has_final_break && unread == "\n");
        let next = (!is_done).then(|| {
            let ends_line = unread.starts_with('\n');
            let read_of_line = wanted[..skipped.len() + body.len()].rsplit('\n').next().unwrap_or_default();
            ReadArgs {
                path: path.clone(),
                start_line: Some(line_end + usize::from(ends_line)),
                end_line: last,
                max_chars: Some(max_chars),
                offset: if ends_line { 0 } else { read_of_line.chars().count() },
                revision: Some(revision.clone()),
                compact: args.compact,
                ..ReadArgs::default()
            }
        });
        let chars = body.chars().count();
        Ok(ReadResult {
            source_conflict: conflict_of(&page.text),
            details: (!args.compact).then(|| ReadDetails {
                r#ref: reference(&path),
                line_start,
                line_end,
                chars,
                revision,
            }),
            text: Some(PageText { path, title: page.title.clone(), body: body.to_owned() }),
            lines_total: (!args.compact).then_some(page.line_count()),
            truncated: next.is_some(),
            next,
            citation: self.citation(found.member, Cited { path: &found.path, title: &page.title, extent }),
        })
    }
}

/// The first line, and the last unless the read runs to the end. A 0 counts as not given, as models mean it.
fn line_range(
    page: &Page,
    section: Option<(usize, usize)>,
    args: &ReadArgs,
) -> Result<(usize, Option<usize>)> {
    let (start, end) = (args.start_line.filter(|line| *line > 0), args.end_line.filter(|line| *line > 0));
    let (low, high) = section.unwrap_or((1, page.line_count()));
    if section.is_none() && start.is_none() && end.is_none() {
        return Ok((page.body_line(), None));
    }
    let (first, last) = (start.unwrap_or(low).max(low), end.unwrap_or(high).min(high));
    // An empty page still has the one line that a search hit names.
    if first > last && (first, high) != (1, 0) {
        let whole = if section.is_some() { "section" } else { "page" };
        return Err(Error::argument(format!(
            "`startLine` and `endLine` select nothing. The {whole} has lines {low} to {high}, and the start cannot follow the end."
        )));
    }
    Ok((first, (section.is_some() || end.is_some()).then_some(last)))
}

/// The start of `text` that fits, cut at a line end unless the first line alone is too long.
fn fitting(text: &str, max_chars: usize, budget: Budget) -> &str {
    let part = budget.prefix(text, max_chars);
    let rest = &text[part.len()..];
    if rest.is_empty() || rest.starts_with('\n') {
        part
    } else {
        part.rfind('\n').map_or(part, |end| &part[..end])
    }
}
