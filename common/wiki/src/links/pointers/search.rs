//! The queries of Obsidian's search and of the Tasks plugin. Both match any part of a path.

use std::sync::LazyLock;

use regex::Regex;

use super::excerpt::{Excerpt, Quoting};
use super::filter::{Filter, Subject, Test};
use super::{Kind, Pointer, expression, pages};
use crate::markup::pattern;

pub(super) fn read(query: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static TERM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)\b(path|file): ?(?:"([^"\n]+)"|([^\s"()]+))"#));
    read_terms(&TERM, query, found);
}

pub(super) fn read_tasks(query: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    // A filter runs to the end of its line. Filters that are combined each stand between delimiters.
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        const FIELD: &str = r"[ \t]*(path|folder|filename|root) (?:includes|does not include) +";
        let enclosed = [("\"", "\""), (r"\(", r"\)"), (r"\[", r"\]"), (r"\{", r"\}")]
            .map(|(open, close)| format!(r"{open}{FIELD}([^\n{close}]*[^\s{close}])"));
        pattern(&format!(r"(?im)^{FIELD}(.*\S)|{}", enclosed.join("|")))
    });
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)by function .*"));
    read_terms(&TERM, query, found);
    for script in SCRIPT.find_iter(&query.text) {
        expression::read(&query.part(script.range(), Quoting::Verbatim), &[], found);
    }
}

/// A match of `term` has two groups: a field, and the text that it must hold.
fn read_terms(term: &Regex, query: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    pages::wikilinks(query, found);
    for term in term.captures_iter(&query.text) {
        let mut groups = term.iter().skip(1).flatten();
        let (Some(field), Some(text)) = (groups.next(), groups.next()) else { continue };
        let subject = match &*field.as_str().to_ascii_lowercase() {
            "file" | "filename" => Subject::Name,
            "root" => Subject::TopFolder,
            _ => Subject::Path,
        };
        found.push(query.pointer(text.range(), Kind::Filter(Filter { subject, test: Test::Contains })));
    }
}
