//! The expressions of bases and Dataview, and the scripts of Dataview and Templater. They speak of files alike, and
//! what a string means follows from the words around it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::excerpt::{Excerpt, Quoting};
use super::filter::{Filter, Subject, Test};
use super::{Kind, Origin, Pointer, pages, scalars};
use crate::markup::{pattern, span_at};
use crate::page::Link;

#[derive(Clone)]
enum Meaning {
    /// The target of a wikilink.
    Link,
    /// Dataview's choice of pages, such as `"Books" or #film`.
    Sources,
    Other(Kind),
}

/// `sources` are the `FROM` clauses of a Dataview query.
pub(super) fn read(code: &Excerpt<'_>, sources: &[Range<usize>], found: &mut Vec<Pointer>) {
    // The end of the last string, if it was an argument that more of its kind may follow.
    let mut listing: Option<(usize, Meaning)> = None;
    for span in scalars::literals(&code.text) {
        let before = scalars::before(&code.text, span.start);
        let after = code.text[span.end..].trim_start();
        let continued = listing.take().filter(|(end, _)| code.text[*end..span.start].trim() == ",");
        let meaning = match continued {
            _ if span_at(sources, span.start).is_some() => Some(Meaning::Other(Kind::Source)),
            Some((_, meaning)) => Some(meaning),
            None => meaning(before, after),
        };
        if let Some(meaning @ Meaning::Other(Kind::Filter(_))) = &meaning
            && before.trim_end().ends_with(['(', ','])
        {
            listing = Some((span.end, meaning.clone()));
        }
        let string = scalars::unquoted(code, span);
        // Of a path that is put together, only the folders at its start are known.
        let known = string.text.find("${").or_else(|| after.starts_with('+').then_some(string.text.len()));
        match (meaning, known) {
            (Some(Meaning::Sources), _) => {
                read_sources(&string, found);
                pages::wikilinks(&string, found);
            }
            _ if string.text.contains("[[") => {
                pages::wikilinks(&string, found);
                read_kept_query(&string, found);
            }
            _ if string.text.contains("://") => {}
            (Some(_), Some(end)) => {
                let folder = string.text[..end].rfind('/');
                found.extend(folder.map(|end| string.pointer(0..end, Kind::Location { must_exist: false })));
            }
            (Some(Meaning::Link), None) => found.extend(link(&string)),
            (Some(Meaning::Other(kind)), None) => found.push(string.as_pointer(kind)),
            (None, _) if string.text.contains('"') => read_kept_query(&string, found),
            (None, _) if scalars::looks_like_path(&string.text) || announces_path(before) => {
                found.push(string.as_pointer(Kind::Mention(Origin::Vault)));
            }
            (None, _) => {}
        }
    }
}

fn meaning(before: &str, after: &str) -> Option<Meaning> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:(?:^|[^.\w])(link|file|image)|\b(hasLink|linksTo|inFolder|find_tfile|getFirstLinkpathDest|dv\.(?:pages?|fileLink|view)))\s*\(\s*$",
        )
    });
    static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\bfile\.(?<subject>name|basename|path|folder)\s*(?:[!=]=*|\.(?<test>\w+)\s*\()\s*$")
    });
    static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\b(?<test>\w+)\s*\(\s*file\.(?<subject>name|basename|path|folder)\s*,\s*$")
    });
    static REVERSED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[!=]=*\s*(?:\w+\.)?file\.(?<subject>name|basename|path|folder)\b"));
    if let Some(call) = CALL.captures(before) {
        return Some(match call.get(2).map(|function| function.as_str()) {
            Some("inFolder") => Meaning::Other(Kind::Path),
            Some("dv.view") => Meaning::Other(Kind::Source),
            Some("dv.pages") => Meaning::Sources,
            _ => Meaning::Link,
        });
    }
    let comparison = COMPARED
        .captures(before)
        .or_else(|| ARGUMENT.captures(before))
        .or_else(|| REVERSED.captures(after))?;
    let subject = match &comparison["subject"] {
        "path" => Subject::Path,
        "folder" => Subject::Folder,
        _ => Subject::Name,
    };
    let test = match comparison.name("test").map(|test| test.as_str().to_ascii_lowercase()).as_deref() {
        None if subject != Subject::Name => return Some(Meaning::Other(Kind::Path)),
        None => Test::Equals,
        Some("startswith") => Test::StartsWith,
        Some("endswith") => Test::EndsWith,
        Some(test) if test.contains("contains") || test == "includes" => Test::Contains,
        Some(_) => return None,
    };
    Some(Meaning::Other(Kind::Filter(Filter { subject, test })))
}

/// Whether the code before a string says that it is a path, as `folder = ` and `getAbstractFileByPath(` do.
fn announces_path(before: &str) -> bool {
    static HINT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:folder|path|template|\bdir|\bmove)\w*\s*(?:[(:]|[!=]=*)\s*$"));
    HINT.is_match(before)
}

fn link(string: &Excerpt<'_>) -> Option<Pointer> {
    let link = Link::wiki(&string.text)?;
    let start = string.text.len() - string.text.trim_start().len();
    Some(string.pointer(start..start + link.place().len(), Kind::Link { link, is_enclosed: false }))
}

fn read_sources(string: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    for span in scalars::literals(&string.text) {
        found.push(scalars::unquoted(string, span).as_pointer(Kind::Source));
    }
}

/// A script's string that may be a query or its sources. What becomes of it is not known, so it is never changed.
fn read_kept_query(string: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    let query = string.part(0..string.text.len(), Quoting::Unknown);
    if query.text.starts_with('"') {
        return read_sources(&query, found);
    }
    for clause in from_clauses(&query.text) {
        read_sources(&query.part(clause, Quoting::Verbatim), found);
    }
}

/// A query in Dataview's own language.
pub(super) fn read_dataview(query: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    read(query, &from_clauses(&query.text), found);
    pages::wikilinks(query, found);
}

fn from_clauses(query: &str) -> Vec<Range<usize>> {
    static FROM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#""[^"\n]*"|(?i)\bfrom\s((?:[-!()\s]|"[^"\n]*"|\[\[[^\]\n]*\]\]|#[^\s()]+|(?:and|or|outgoing|csv)\b)+)"#,
        )
    });
    FROM.captures_iter(query).filter_map(|from| Some(from.get(1)?.range())).collect()
}
