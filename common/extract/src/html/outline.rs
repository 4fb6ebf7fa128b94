//! The headings and links of a page.

use std::collections::HashSet;

use dom_query::Document;
use url::Url;

use super::dom::{absolute, tag, words};
use crate::model::escape;

pub fn write(page: &Document, base: Option<&Url>) -> String {
    page.select("script, style, svg").remove();
    let is_permalink = |words: &str| !words.contains(char::is_alphanumeric);
    for link in page.select("a[href^='#']").nodes().iter().filter(|link| is_permalink(&link.text())) {
        link.remove_from_parent();
    }
    let mut seen = HashSet::new();
    let found = page.select("h1, h2, h3, h4, h5, h6, a[href]");
    let lines = found.nodes().iter().filter_map(|node| {
        let words = words(node);
        match tag(node).strip_prefix('h') {
            Some(level) => Some(format!("{} {}\n", "#".repeat(level.parse().ok()?), escape::text(&words))),
            None if words.is_empty() && !node.is("a:has(img)") => None,
            None => absolute(&node.attr("href")?, base).filter(|url| seen.insert(url.clone())).map(|url| {
                let label = words.replace('[', "(").replace(']', ")");
                format!("* [{}]({})\n", escape::text(&label), escape::address(&url))
            }),
        }
    });
    lines.collect()
}
