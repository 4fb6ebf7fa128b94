//! Small questions about parsed markup.

use common::text::one_line;
use dom_query::{LocalName, NodeRef, Selection};
use url::Url;

/// A selector that is parsed once.
macro_rules! selector {
    ($text:expr) => {{
        static MATCHER: std::sync::LazyLock<dom_query::Matcher> =
            std::sync::LazyLock::new(|| dom_query::Matcher::new($text).expect("a valid selector"));
        &*MATCHER
    }};
}
pub(super) use selector;

/// An element, with what nearly every rule asks of it.
pub struct Element<'a> {
    pub node: NodeRef<'a>,
    pub tag: LocalName,
    pub class: String,
}

impl<'a> Element<'a> {
    pub fn of(node: NodeRef<'a>) -> Element<'a> {
        Element { node, tag: tag(&node), class: attribute(&node, "class") }
    }

    pub fn attribute(&self, name: &str) -> String {
        attribute(&self.node, name)
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.class.split_ascii_whitespace()
    }

    pub fn has_class(&self, wanted: &[&str]) -> bool {
        self.classes().any(|class| wanted.contains(&class))
    }

    /// The value of a property in the `style` attribute, in lower case.
    pub fn style(&self, property: &str) -> String {
        let Some(style) = self.node.attr("style") else { return String::new() };
        let mut rules = style.split(';').filter_map(|rule| rule.split_once(':'));
        let value = rules.rfind(|(name, _)| name.trim().eq_ignore_ascii_case(property));
        value.map_or("", |(_, value)| value.split('!').next().unwrap_or_default().trim()).to_lowercase()
    }

    /// The `width` or the `height` in pixels.
    pub fn pixels(&self, side: &str) -> Option<f32> {
        self.node.attr(side)?.trim().trim_end_matches("px").parse().ok()
    }
}

/// Empty for a node that is no element.
pub fn tag(node: &NodeRef<'_>) -> LocalName {
    node.qual_name_ref().map(|name| name.local.clone()).unwrap_or_default()
}

/// Empty if there is none.
pub fn attribute(node: &NodeRef<'_>, name: &str) -> String {
    node.attr(name).map(|value| value.trim().to_owned()).unwrap_or_default()
}

pub fn words(node: &NodeRef<'_>) -> String {
    one_line(&node.text())
}

pub fn find_all<'a>(within: &NodeRef<'a>, matcher: &dom_query::Matcher) -> Vec<NodeRef<'a>> {
    Selection::from(*within).select_matcher(matcher).nodes().to_vec()
}

pub fn find<'a>(within: &NodeRef<'a>, matcher: &dom_query::Matcher) -> Option<NodeRef<'a>> {
    within.descendants_it().find(|node| node.is_match(matcher))
}

/// The words of a class or an id, in lower case: `relatedPosts__list` has three.
pub fn name_words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut last = ' ';
    for c in name.chars() {
        if c.is_ascii_alphabetic() {
            let starts_word =
                !last.is_ascii_alphabetic() || last.is_ascii_lowercase() && c.is_ascii_uppercase();
            match words.last_mut().filter(|_| !starts_word) {
                Some(word) => word.push(c.to_ascii_lowercase()),
                None => words.push(c.to_ascii_lowercase().to_string()),
            }
        }
        last = c;
    }
    words
}

/// `None` for scripts and embedded data, which are of no use to a reader.
pub fn absolute(address: &str, base: Option<&Url>) -> Option<String> {
    match Url::options().base_url(base).parse(address) {
        Ok(url) => (!matches!(url.scheme(), "javascript" | "data" | "about" | "blob")).then(|| url.into()),
        Err(_) => Some(address.trim().to_owned()),
    }
}
