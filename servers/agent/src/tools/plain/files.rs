//! Results of `files` in the forms of `cat -n`, `grep -n`, `diff` and `ls`.

use std::collections::BTreeMap;

use common::Members;
use serde::Deserialize;

use super::{push_line, shaped, with_footer};

const NO_MATCHES: &str = "No matches. Hidden and ignored files count only on request.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Read {
    content: String,
    line_start: Option<usize>,
    /// Absent if the content is the whole file.
    line_end: Option<usize>,
    #[serde(flatten)]
    rest: Members,
}

#[derive(Deserialize)]
struct Search {
    matches: Vec<Match>,
    #[serde(flatten)]
    rest: Members,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Match {
    relative_path: String,
    line: usize,
    preview: String,
}

#[derive(Deserialize)]
struct Glob {
    paths: Vec<String>,
    #[serde(flatten)]
    rest: Members,
}

#[derive(Deserialize)]
struct Edit {
    diff: String,
    #[serde(flatten)]
    rest: Members,
}

#[derive(Deserialize)]
struct Listing {
    entries: Vec<Entry>,
    #[serde(flatten)]
    rest: Members,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    relative_path: String,
    size: u64,
    is_directory: bool,
    is_symbolic_link: bool,
    /// In milliseconds since 1970.
    last_modified: i64,
}

/// `tool` may have a `toolprefix`.
pub fn render(tool: &str, members: &Members) -> Option<String> {
    match tool {
        _ if tool.ends_with("read-file") => shaped(members).map(read),
        _ if tool.ends_with("search-content") => shaped(members).map(search),
        _ if tool.ends_with("glob") => shaped(members).map(glob),
        _ if tool.ends_with("edit-file") => shaped(members).map(edit),
        _ if tool.ends_with("list-directory") => shaped(members).map(listing),
        _ if tool.ends_with("write-file") => Some(with_footer("Written.".to_owned(), members)),
        _ => None,
    }
}

fn read(mut read: Read) -> String {
    let numbered = (read.line_start.unwrap_or(1)..).zip(read.content.split_inclusive('\n'));
    let mut text = String::new();
    for (number, line) in numbered {
        // An empty line's number follows from its neighbours', and would be most of its cost.
        if line != "\n" {
            text += &format!("{number}\t");
        }
        text += line;
    }
    if read.line_end.is_none() && !text.is_empty() {
        // A whole file shows its length.
        read.rest.shift_remove("linesTotal");
    }
    if let Some(size) = read.rest.shift_remove("size") {
        read.rest.insert("bytesInWholeFile".to_owned(), size);
    }
    with_footer(if text.is_empty() { "(No lines.)".to_owned() } else { text }, &read.rest)
}

fn lines_or(lines: Vec<String>, none: &str) -> String {
    if lines.is_empty() { none.to_owned() } else { lines.join("\n") }
}

/// A name with a line break or a tab is quoted, so that it cannot pass for several.
fn name(path: &str) -> String {
    if path.contains(char::is_control) { format!("{path:?}") } else { path.to_owned() }
}

fn search(search: Search) -> String {
    let line = |found: &Match| format!("{}:{}:{}", name(&found.relative_path), found.line, found.preview);
    with_footer(lines_or(search.matches.iter().map(line).collect(), NO_MATCHES), &search.rest)
}

fn glob(glob: Glob) -> String {
    with_footer(lines_or(glob.paths.iter().map(|path| name(path)).collect(), NO_MATCHES), &glob.rest)
}

fn edit(mut edit: Edit) -> String {
    if !edit.diff.is_empty() && edit.rest.get("replaced").is_some_and(|count| count == 1) {
        edit.rest.shift_remove("replaced");
    }
    with_footer(edit.diff, &edit.rest)
}

fn minute(milliseconds: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Most files of a checkout were written in the same minute, so the commonest time is given once.
fn listing(listing: Listing) -> String {
    let times: Vec<_> = listing.entries.iter().map(|entry| minute(entry.last_modified)).collect();
    let mut counts = BTreeMap::<&str, usize>::new();
    for time in &times {
        *counts.entry(time).or_default() += 1;
    }
    let Some((usual, _)) = counts.into_iter().max_by_key(|(_, count)| *count) else {
        return with_footer("No entries, but for any that are hidden or excluded.".to_owned(), &listing.rest);
    };
    let mut text = String::new();
    for (entry, time) in listing.entries.iter().zip(&times) {
        let mut line = name(&entry.relative_path);
        match entry {
            Entry { is_symbolic_link: true, .. } => line += "\tlink",
            Entry { is_directory: true, .. } => line += "/",
            Entry { size, .. } => line += &format!("\t{size}"),
        }
        if time != usual {
            line += &format!("\t{time}");
        }
        push_line(&mut text, &line);
    }
    push_line(&mut text, &format!("(bytes; modified {usual} unless noted)"));
    with_footer(text, &listing.rest)
}
