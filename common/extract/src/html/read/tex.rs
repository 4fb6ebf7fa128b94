//! TeX that stands in a page's text, for a script to render.

use std::sync::LazyLock;

use dom_query::Document;
use regex::Regex;

use super::formulas::formula;
use crate::html::dom::{attribute, find_all, selector};
use crate::html::tree::Part;

pub fn is_rendered(page: &Document) -> bool {
    find_all(&page.root(), selector!("script, link[rel=stylesheet]")).iter().any(|node| {
        let names = ["src", "href", "type"].map(|name| attribute(node, name)).concat().to_lowercase();
        let is_setting = || {
            node.has_name("script")
                && node.text().trim_start().trim_start_matches("window.").starts_with("MathJax")
        };
        names.contains("mathjax") || names.contains("katex") || is_setting()
    })
}

/// Adds `text` to `parts`, with its formulas apart. Unless they are `expected`, they must look like TeX, since
/// prices, shell variables and patterns use the same marks.
pub fn split(text: String, expected: bool, parts: &mut Vec<Part>) {
    static DELIMITED: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"\$\$([^$]+)\$\$",
            r"\\\[(.+?)\\\]",
            r"(\\begin\{(?:equation|align|gather|multline|eqnarray)[a-z*]*\}.+?\\end\{(?:equation|align|gather|multline|eqnarray)[a-z*]*\})",
            r"\\\((.+?)\\\)",
            r"\$([^\s$](?:[^$\n]*[^\s$\\])?)\$\B",
        ];
        Regex::new(&format!("(?s){}", forms.join("|").replace(r"\B", r"(?-u:\B)"))).expect("a valid pattern")
    });
    const LAST_DISPLAY_FORM: usize = 3;
    if !text.contains(['$', '\\']) {
        return parts.push(Part::text(text));
    }
    let mut end = 0;
    for found in DELIMITED.captures_iter(&text) {
        let whole = found.get_match();
        let Some((form, latex)) =
            (1..).zip(found.iter().skip(1)).find_map(|(form, latex)| Some((form, latex?)))
        else {
            continue;
        };
        if expected || looks_like_tex(latex.as_str()) {
            parts.push(Part::text(&text[end..whole.start()]));
            parts.push(formula(latex.as_str(), form <= LAST_DISPLAY_FORM));
            end = whole.end();
        }
    }
    parts.push(Part::text(&text[end..]));
}

pub fn looks_like_tex(text: &str) -> bool {
    let has_command =
        text.split('\\').skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_alphabetic).count() > 1);
    let has_power = text.split_once('^').is_some_and(|(base, _)| base.ends_with(char::is_alphanumeric));
    has_command && !text.contains(":\\") || has_power || text.contains("_{")
}
