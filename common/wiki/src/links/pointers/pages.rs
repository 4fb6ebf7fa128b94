//! Pointers within Markdown: bases, queries, Templater's commands, imports and includes.

use std::sync::LazyLock;

use regex::Regex;

use super::excerpt::{Excerpt, Quoting};
use super::{Kind, Origin, Pointer, base, expression, includes, scalars, search};
use crate::markup::{pattern, span_at};
use crate::page::{LinkKind, Page, Role};

/// Of excerpts, which allows for six admonitions within each other.
const MAX_DEPTH: usize = 12;

/// `source` has the text of `page`. The page's own references are left out.
pub(super) fn read(page: &Page, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    let mut embedded = Vec::new();
    media_in_properties(&source.part(0..page.body_start, Quoting::Verbatim), &mut embedded);
    read_code(page, source, &mut embedded);
    read_templater(source, &mut embedded);
    includes::read_page(page, source, &mut embedded);
    // A placeholder keeps a Markdown link from being repaired as a link.
    let templated = page.references.iter().filter(|reference| {
        reference.link.kind == LinkKind::Markdown && reference.link.place().contains('{')
    });
    found.extend(
        templated
            .map(|reference| source.pointer(reference.place_span(&page.text), Kind::Mention(Origin::Page))),
    );
    if embedded.is_empty() {
        return;
    }
    let mut taken: Vec<_> = page
        .references
        .iter()
        .map(|reference| source.pointer(reference.span.clone(), Kind::Path).span)
        .collect();
    taken.sort_by_key(|span| span.start);
    found.extend(embedded.into_iter().filter(|pointer| span_at(&taken, pointer.span.start).is_none()));
}

/// Markdown that is no page, such as a canvas's card. Its links are pointers too.
pub(super) fn read_markdown(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    let page = Page::parse("", source.text.as_bytes());
    references(&page, source, found);
    read(&page, source, found);
}

/// The wikilinks in a text that is no Markdown.
pub(super) fn wikilinks(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static BRACKETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\[[^\[\]\n]+\]\]"));
    for brackets in BRACKETS.find_iter(&source.text) {
        let link = source.part(brackets.range(), Quoting::Verbatim);
        references(&Page::parse("", link.text.as_bytes()), &link, found);
    }
}

fn references(page: &Page, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    for reference in page.references.iter().filter(|reference| reference.link.role != Role::Anchor) {
        let kind = Kind::Link { link: reference.link.clone(), is_enclosed: reference.is_enclosed };
        found.push(source.pointer(reference.place_span(&page.text), kind));
    }
}

fn read_code(page: &Page, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    for fence in page.fences() {
        let content = || source.joined(&fence.lines);
        match &*fence.language {
            "base" => base::read(&content(), found),
            "dataview" => expression::read_dataview(&content(), found),
            "dataviewjs" => expression::read(&content(), &[], found),
            "query" => search::read(&content(), found),
            "tasks" => search::read_tasks(&content(), found),
            // The Admonition plugin renders its blocks as Markdown.
            language if language.starts_with("ad-") && source.depth() < MAX_DEPTH => {
                let content = content();
                read_markdown(&content.part(0..content.text.len(), Quoting::Verbatim), found);
            }
            _ => {}
        }
    }
    for span in page.inline_code() {
        let written = &source.text[span.clone()];
        let start = span.end - written.trim_start_matches('`').len();
        let inside = start..start + written.trim_matches('`').len();
        let content = source.text[inside.clone()].trim_start();
        if content.starts_with("$=") {
            expression::read(&source.part(inside, Quoting::Verbatim), &[], found);
        } else if content.starts_with('=') && !content.starts_with("==") && !content.starts_with("=>") {
            expression::read_dataview(&source.part(inside, Quoting::Verbatim), found);
        }
    }
}

/// Templater runs its commands wherever they are, in code too. EJS and ERB have the same brackets.
fn read_templater(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<%.*?%>"));
    static SIGN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A<%[-_]?\*|(?-u:\b)tp\."));
    for command in COMMAND.find_iter(&source.text) {
        if SIGN.is_match(command.as_str()) {
            expression::read(&source.part(command.range(), Quoting::Verbatim), &[], found);
        }
    }
}

/// A key such as `cover: img/a.png`, whose path each theme and plugin reads in its own way.
fn media_in_properties(properties: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    const EXTENSION: &str = r"\.(?i-u:png|jpe?g|gif|svg|webp|avif|bmp|ico|pdf|mp[34]|wav|ogg|webm|mov|zip)";
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(EXTENSION));
    static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\A[^:\n]+{EXTENSION}\z")));
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r#"(?m)(?:["']|[:=,] +|\[|^ *- +)([^\s"'\[:#,][^\n"':,\[]*{EXTENSION})"#))
    });
    if !ANY.is_match(&properties.text) {
        return;
    }
    let kind = Kind::Mention(Origin::Page);
    let is_yaml = properties.text.starts_with("---")
        && scalars::yaml(properties, &mut |_, value| {
            if FILE.is_match(&value.text) {
                found.push(value.as_pointer(kind.clone()));
            }
        });
    if !is_yaml {
        let files = VALUE.captures_iter(&properties.text).filter_map(|value| value.get(1));
        found.extend(files.map(|file| properties.pointer(file.range(), kind.clone())));
    }
}
