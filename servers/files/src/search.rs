//! `search-content`, on ripgrep's matcher and searcher.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::confined::open_within;
use common::paging::{self, Budget};
use common::text::{clip, prefix_bytes, suffix_bytes};
use common::{Call, Code, Error, Result, is_default};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FilesServer;
use crate::scope::{Scope, Want};
use crate::walk::{Entry, Walk, globs};

/// More than a reply can hold.
const MATCHES: usize = 400;
const PREVIEW_BYTES: usize = 240;
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchArgs {
    #[schemars(length(max = 4000))]
    pattern: String,
    /// A folder or file
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("default" = "."))]
    path: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    regex: bool,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("default" = true))]
    case_sensitive: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("default" = true))]
    recursive: Option<bool>,
    /// Only files that match one of these globs, such as *.rs
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["glob"]))]
    include: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    include_hidden: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    include_ignored: bool,
    /// In one reply; 0 for as many as fit
    #[serde(default, skip_serializing_if = "is_default")]
    max_results: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Match {
    relative_path: String,
    line: u64,
    preview: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchResult {
    matches: Vec<Match>,
    /// Links, special files, and what could not be read.
    #[serde(skip_serializing_if = "is_default")]
    skipped: usize,
    /// Documents and other files that hold a NUL, and so were not searched past it.
    #[serde(skip_serializing_if = "is_default")]
    binary_files: usize,
    /// Files that hold credentials, and so were not searched.
    #[serde(skip_serializing_if = "is_default")]
    credential_files: usize,
    /// Given when nothing matches a plain pattern that looks like a regex.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<SearchArgs>,
}

thread_local! {
    static SEARCHER: RefCell<Searcher> =
        SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build().into();
}

pub fn search(_: &FilesServer, scope: &Scope, args: SearchArgs, call: &Call) -> Result<SearchResult> {
    let mut builder = RegexMatcherBuilder::new();
    builder.fixed_strings(!args.regex).case_insensitive(args.case_sensitive == Some(false)).multi_line(true);
    // In this order, `$` also matches before CRLF while lines still end at LF.
    builder.crlf(true).line_terminator(Some(b'\n'));
    let matcher = builder.build(&args.pattern).map_err(|error| {
        Error::argument(format!(
            "`pattern` is unusable, and matches within one line: {}.",
            clip(&error.to_string(), 400)
        ))
    })?;
    let (included, limit) =
        (globs(&args.include)?, if args.max_results == 0 { MATCHES } else { args.max_results.min(MATCHES) });
    let walk = Walk {
        scope,
        call,
        max_depth: if args.recursive == Some(false) { 1 } else { usize::MAX },
        includes_hidden: args.include_hidden,
        includes_ignored: args.include_ignored,
        excluded: globs(&args.exclude)?,
        wanted: args.offset.saturating_add(limit + 1),
    };
    let (start, binary_files) =
        (scope.place(args.path.as_deref().unwrap_or("."), Want::Listing)?, AtomicUsize::new(0));
    scope.guard.check_read(&start.real)?;
    let credential_files = AtomicUsize::new(0);
    let found = walk.run(&start, |entry| match entry.is_folder {
        _ if !included.is_empty() && !entry.relative.ancestors().any(|path| included.is_match(path)) => {
            Ok(Vec::new())
        }
        Some(false) if scope.allows(entry.real) => {
            let file = open_within(entry.dir, entry.name)?;
            if !scope.guard.may_read(entry.real, &file.metadata()?) {
                credential_files.fetch_add(1, Ordering::Relaxed);
                return Ok(Vec::new());
            }
            let mut sink = Matches {
                entry,
                matcher: &matcher,
                walk: &walk,
                binary_files: &binary_files,
                found: Vec::new(),
            };
            let file = Cancellable(file, call);
            SEARCHER
                .with_borrow_mut(|searcher| searcher.search_reader(&matcher, file, &mut sink))
                .map(|()| sink.found)
        }
        Some(_) => Ok(Vec::new()),
        None => Err(io::ErrorKind::Unsupported.into()),
    })?;
    let binary_files = binary_files.into_inner();
    if binary_files > 0 && found.items.is_empty() && start.metadata()?.is_file() {
        return Err(Error::new(
            Code::UNREADABLE,
            "The file is binary, and was not searched. `read-file` can read a document.",
        ));
    }
    let part = paging::take(found.items, args.offset, limit, Budget::default())?;
    let may_be_mistaken = part.items.is_empty() && !args.regex && looks_like_regex(&args.pattern);
    Ok(SearchResult {
        hint: may_be_mistaken
            .then_some("The pattern was taken as plain text. If it is a regex, add regex=true."),
        matches: part.items,
        skipped: found.skipped,
        binary_files,
        credential_files: credential_files.into_inner(),
        truncated: part.next.is_some(),
        next: part.next.map(|offset| SearchArgs { offset, ..args }),
    })
}

fn looks_like_regex(pattern: &str) -> bool {
    pattern.starts_with('^')
        || pattern.ends_with('$')
        || ["|", ".*", ".+", "\\", "]+", "]*", "(?"].iter().any(|sign| pattern.contains(sign))
}

/// The matches of one file.
struct Matches<'m> {
    entry: &'m Entry<'m>,
    matcher: &'m RegexMatcher,
    walk: &'m Walk<'m>,
    binary_files: &'m AtomicUsize,
    found: Vec<Match>,
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        let start = self.matcher.find(line.bytes()).ok().flatten().map_or(0, |found| found.start());
        self.found.push(Match {
            relative_path: self.walk.scope.shown(self.entry.real),
            line: line.line_number().unwrap_or_default(),
            preview: preview(line.bytes(), start),
        });
        Ok(self.found.len() < self.walk.wanted)
    }

    fn finish(&mut self, _: &Searcher, end: &grep_searcher::SinkFinish) -> io::Result<()> {
        self.binary_files.fetch_add(end.binary_byte_offset().is_some().into(), Ordering::Relaxed);
        Ok(())
    }
}

/// So that a search of one vast file can be stopped.
struct Cancellable<'c>(std::fs::File, &'c Call);

impl io::Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

/// The line, or of a long one the part around the match at `start`.
fn preview(line: &[u8], start: usize) -> String {
    if line.len() <= PREVIEW_BYTES {
        return String::from_utf8_lossy(line).trim_end().to_owned();
    }
    let before = String::from_utf8_lossy(&line[start.saturating_sub(PREVIEW_BYTES)..start]);
    let after = String::from_utf8_lossy(&line[start..line.len().min(start + 2 * PREVIEW_BYTES)]);
    let lead = suffix_bytes(&before, PREVIEW_BYTES / 4);
    let rest = prefix_bytes(after.trim_end(), PREVIEW_BYTES - lead.len());
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{lead}{rest}{}", mark(lead.len() < start), mark(rest.len() < after.trim_end().len()))
}

pub fn show(result: &SearchResult) -> String {
    let lines: String = result
        .matches
        .iter()
        .map(|found| format!("{}:{}: {}\n", found.relative_path, found.line, found.preview))
        .collect();
    match &result.next {
        Some(next) => format!("{lines}\n(There is more: add offset={})", next.offset),
        None if lines.is_empty() => "Nothing found.".to_owned(),
        None => lines,
    }
}
