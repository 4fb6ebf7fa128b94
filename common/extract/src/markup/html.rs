//! The HTML within a line of a manual. It is cut from its line, so its spaces count and its tags may be open.
//! Whole blocks of HTML go to the reader of web pages.

use dom_query::NodeRef;

use super::{bold, italic, restyled};
use crate::model::{Inline, Position};

pub fn inlines(html: &str) -> Vec<Inline> {
    if !html.contains(['<', '&']) {
        return vec![Inline::plain(html.replace('\n', " "))];
    }
    content(&dom_query::Document::fragment(html).root(), false)
}

fn content(parent: &NodeRef<'_>, keeps_lines: bool) -> Vec<Inline> {
    parent.children().iter().flat_map(|node| element(node, keeps_lines)).collect()
}

fn element(node: &NodeRef<'_>, keeps_lines: bool) -> Vec<Inline> {
    if node.is_text() {
        let text = node.text();
        return vec![Inline::plain(if keeps_lines { text.to_string() } else { text.replace('\n', " ") })];
    }
    let name = node.node_name().unwrap_or_default();
    let mut text = content(node, keeps_lines || &*name == "pre");
    match &*name {
        _ if crate::html::is_hidden(node) => Vec::new(),
        "script" | "style" | "template" => Vec::new(),
        "b" | "strong" => bold(text),
        "i" | "em" => italic(text),
        "code" | "kbd" | "tt" => restyled(text, &|style| style.code = true),
        "del" | "s" => restyled(text, &|style| style.struck = true),
        "sup" => restyled(text, &|style| style.position = Position::Superscript),
        "sub" => restyled(text, &|style| style.position = Position::Subscript),
        "a" => match node.attr("href").filter(|target| !target.starts_with('#')) {
            Some(target) => vec![Inline::Link { target: target.to_string(), text }],
            None => text,
        },
        "img" => vec![Inline::picture(node.attr("alt").as_deref(), node.attr("src").as_deref())],
        "iframe" | "video" | "audio" | "object" | "embed" | "svg" | "canvas" => {
            vec![Inline::Unread(format!("embedded {name}"))]
        }
        "td" | "th" if node.next_element_sibling().is_some() => [text, vec![Inline::plain("; ")]].concat(),
        "br" | "p" | "div" | "li" | "tr" | "dt" | "dd" | "pre" | "summary" | "caption" | "blockquote"
        | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
            text.push(Inline::plain("\n"));
            text
        }
        _ => text,
    }
}
