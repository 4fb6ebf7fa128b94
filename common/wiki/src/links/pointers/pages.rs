//! Pointers within Markdown: bases, queries, Templater's commands, imports and includes.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::code::Code;
use super::excerpt::{Excerpt, Quoting};
use super::{Kind, Origin, Pointer, base, expression, includes};
use crate::markup::{pattern, span_at};
use crate::page::{Page, Role};

/// `source` has the text of `page`. The page's own references are left out.
pub(super) fn read(page: &Page, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    // Every page is looked at when it is indexed, and few have any of these.
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:```|~~~) ?(?:base|data|query|tasks)|`\$?= |`\$=|<%|\{%|\{\{[<#]|-8<-|@include|<<< ",
            r#"|(?:from |import |require\()["'](?:\.|@site|!)"#
        ))
    });
    let mut embedded = Vec::new();
    pictures_in_properties(source, page.body_start, &mut embedded);
    if SIGNS.is_match(&page.text) {
        let code = Code::of(&page.text, page.body_start);
        read_code(&code, source, &mut embedded);
        read_templater(source, &mut embedded);
        includes::read(&code, source, &mut embedded);
    }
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

fn read_code(code: &Code, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    for block in &code.blocks {
        let content = || source.joined(&block.lines);
        match &*block.language {
            "base" => base::read(&content(), found),
            "dataview" => expression::read_dataview(&content(), found),
            "dataviewjs" => expression::read(&content(), &[], found),
            "query" | "tasks" => expression::read_search(&content(), found),
            _ => {}
        }
    }
    for span in &code.inline {
        let content = source.text[span.clone()].trim_start_matches('`');
        let inside = |span: &Range<usize>| {
            let ticks = span.len() - content.len();
            source.part(span.start + ticks..span.end - ticks, Quoting::Verbatim)
        };
        if content.starts_with("$=") {
            expression::read(&inside(span), &[], found);
        } else if content.starts_with("= ") {
            expression::read_dataview(&inside(span), found);
        }
    }
}

/// Templater runs its commands wherever they are, in code too. EJS and ERB have the same brackets.
fn read_templater(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<%.*?%>"));
    for command in COMMAND.find_iter(&source.text) {
        if command.as_str().starts_with("<%*") || command.as_str().contains("tp.") {
            expression::read(&source.part(command.range(), Quoting::Verbatim), &[], found);
        }
    }
}

/// A key such as `cover: img/a.png`, whose path each theme and plugin reads in its own way.
fn pictures_in_properties(source: &Excerpt<'_>, body_start: usize, found: &mut Vec<Pointer>) {
    static PICTURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(?:[:=]|^ *-) +["']?([^\s"'\[:#][^\n"':]*\.(?i:png|jpe?g|gif|svg|webp|avif))["']? *$"#)
    });
    for picture in PICTURE.captures_iter(&source.text[..body_start]).filter_map(|value| value.get(1)) {
        found.push(source.pointer(picture.range(), Kind::Mention(Origin::Page)));
    }
}
