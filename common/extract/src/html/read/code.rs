//! Blocks of code as their bare text, without line numbers, buttons and the markup of highlighting.

use common::text::is_plain;
use dom_query::NodeRef;

use super::hidden::is_hidden;
use crate::html::dom::{Element, attribute, find, find_all, name_words, selector, tag, words};
use crate::html::tree::{Kind, Part};

pub fn read(element: &Element<'_>) -> Option<Part> {
    let is_listing = match &*element.tag {
        "table" => return numbered_table(element),
        "pre" | "xmp" | "listing" => true,
        "code" => is_block(element) && find(&element.node, selector!("pre")).is_none(),
        "div" => element.has_class(&["cm-content", "CodeMirror-code"]) || is_styled_as_code(element),
        _ => false,
    };
    is_listing.then(|| {
        // An editor within a `pre` brings its toolbar along.
        let inner = find(&element.node, selector!(".cm-content, .CodeMirror-code"));
        listing(&element.node, &[inner.unwrap_or(element.node)])
    })
}

/// The line numbers and the language's name that stand beside a block of code.
pub fn is_trimming(element: &Element<'_>) -> bool {
    let is_pre = |node: Option<NodeRef<'_>>| node.is_some_and(|node| node.has_name("pre"));
    let is_beside =
        || is_pre(element.node.next_element_sibling()) || is_pre(element.node.prev_element_sibling());
    !element.class.is_empty()
        && is_beside()
        && (element.has_class(&["lang", "tooltip"])
            || is_named_gutter(element) && is_numbers(&element.node.text()))
}

/// Some generators, and code that is pasted from an editor, have no `pre`.
fn is_styled_as_code(block: &Element<'_>) -> bool {
    let is_bare = || block.node.first_element_child().is_none() && !block.node.text().trim().is_empty();
    block.has_class(&["code-block"]) && is_bare()
        || block.style("white-space").starts_with("pre") && block.style("font-family").contains("monospace")
}

fn is_block(code: &Element<'_>) -> bool {
    let is_set_apart =
        code.has_class(&["block"]) || code.style("display") == "block" || code.style("white-space") == "pre";
    let is_alone = || code.node.parent().is_some_and(|parent| words(&parent) == words(&code.node));
    let has_breaks = || code.node.children_it(false).any(|child| child.has_name("br"));
    is_set_apart && code.node.text().contains('\n') || has_breaks() && is_alone()
}

/// A table whose rows each have line numbers, and then code.
fn numbered_table(table: &Element<'_>) -> Option<Part> {
    let rows = table.node.element_children().into_iter().flat_map(|group| group.element_children());
    let mut parts = Vec::new();
    let mut lines = Vec::new();
    for row in rows {
        match &row.element_children()[..] {
            [title] if lines.is_empty() && title.has_name("th") => {
                parts.push(Part::new(Kind::Paragraph, vec![Part::text(words(title))]));
            }
            [numbers, code] if is_gutter_cell(numbers, code) => {
                let listings = find_all(code, selector!("pre"));
                lines.extend(if listings.is_empty() { vec![*code] } else { listings });
            }
            _ => return None,
        }
    }
    parts.push(listing(lines.first()?, &lines));
    Some(Part::new(Kind::Box, parts))
}

fn is_gutter_cell(numbers: &NodeRef<'_>, code: &NodeRef<'_>) -> bool {
    let has_pre = |cell| find(cell, selector!("pre")).is_some();
    let is_code = || has_pre(code) || attribute(code, "class").contains("code");
    let is_marked = is_named_gutter(&Element::of(*numbers)) && is_code() || has_pre(numbers) && has_pre(code);
    is_marked && is_numbers(&numbers.text())
}

fn is_named_gutter(element: &Element<'_>) -> bool {
    const NAMES: [&str; 8] = ["gutter", "ln", "lnt", "lineno", "linenos", "linenumber", "linenum", "lnum"];
    let words = name_words(&element.class);
    words.iter().any(|word| NAMES.contains(&&**word))
        || words.windows(2).any(|pair| matches!(&*pair[0], "line" | "blob") && pair[1].starts_with("num"))
        || element.node.has_attr("data-nosnippet")
}

fn is_numbers(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || c == ':' || c == '|')
}

fn listing(block: &NodeRef<'_>, sources: &[NodeRef<'_>]) -> Part {
    let mut listing = Listing::default();
    for source in sources {
        listing.add_line(source);
    }
    let text = listing.text.replace('\u{a0}', " ").replace('\u{200b}', "");
    Part::leaf(Kind::Code { language: language(block), text })
}

#[derive(Default)]
struct Listing {
    text: String,
    /// An element that is a line has ended without a line end of its own.
    owes_line_end: bool,
}

impl Listing {
    fn add_children(&mut self, node: &NodeRef<'_>) {
        for child in node.children_it(false) {
            if child.is_text() {
                self.add_text(&child.text());
            } else if child.is_element() {
                self.add_element(&Element::of(child));
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        if std::mem::take(&mut self.owes_line_end) && !text.starts_with('\n') {
            self.text.push('\n');
        }
        self.text += text;
    }

    fn add_element(&mut self, element: &Element<'_>) {
        let is_line = matches!(&*element.tag, "div" | "p" | "li" | "tr" | "pre")
            || element.has_class(&["line", "code-line", "token-line"]) && element.tag != *"code"
            || element.tag == *"span" && element.node.has_attr("data-line")
            || element.tag == *"code"
                && element.node.prev_sibling().is_some_and(|before| before.has_name("code"));
        if is_furniture(element) {
            return;
        }
        if element.tag == *"br" {
            self.add_text("\n");
        } else if is_line {
            self.add_line(&element.node);
        } else {
            self.add_children(&element.node);
        }
    }

    fn add_line(&mut self, line: &NodeRef<'_>) {
        let is_within_line = !self.text.is_empty() && !self.text.ends_with('\n');
        if std::mem::take(&mut self.owes_line_end) || is_within_line {
            self.text.push('\n');
        }
        let start = self.text.len();
        self.add_children(line);
        self.owes_line_end |= !self.text[start..].ends_with('\n');
    }
}

/// What stands within a block of code, and is no part of the code.
fn is_furniture(element: &Element<'_>) -> bool {
    if matches!(&*element.tag, "button" | "style" | "script" | "svg" | "template") || is_hidden(element) {
        return true;
    }
    let is_block = matches!(&*element.tag, "div" | "header" | "figcaption");
    let is_bar = || {
        let names = name_words(&element.class);
        let is_named =
            names.iter().any(|word| ["header", "toolbar", "buttons", "copy", "popup"].contains(&&**word));
        is_named && find_all(&element.node, selector!("pre, .line")).is_empty()
    };
    if is_block && is_bar()
        || element.has_class(&["copy-button", "copybtn", "twoslash-popup-container", "hover-container"])
    {
        return true;
    }
    let starts_row = || {
        element.node.prev_sibling().is_none()
            && element.node.next_sibling().is_some_and(|next| tag(&next) == *"div")
            && element.tag == *"span"
    };
    let is_unselectable = element.style("user-select") == "none" || element.has_class(&["select-none"]);
    // Plain highlighting has no line in its names, and most of the elements are that.
    let may_be_named = element.class.contains(['l', 'L', 'g']) || element.node.has_attr("data-nosnippet");
    let is_gutter = is_unselectable || may_be_named && is_named_gutter(element) || starts_row();
    is_gutter && element.tag != *"code" && !element.has_class(&["line"]) && {
        let text = element.node.text();
        is_numbers(&text) && (is_block || text.contains(|c: char| c.is_ascii_digit()))
    }
}

fn language(block: &NodeRef<'_>) -> String {
    const PREFIXES: [&str; 5] = ["language-", "lang-", "highlight-source-", "highlight-", "src-"];
    let inner = find(block, selector!("code"));
    let near = inner.into_iter().chain([*block]).chain(block.ancestors_it(Some(7)).take_while(is_wrapper));
    let stated = |node: NodeRef<'_>| {
        let element = Element::of(node);
        let classes: Vec<_> = element.classes().collect();
        let prefixed =
            classes.iter().find_map(|class| PREFIXES.iter().find_map(|start| class.strip_prefix(start)));
        let second = match classes[..] {
            ["sourceCode" | "highlight" | "brush:" | "hl" | "hljs", name, ..] => {
                Some(name.trim_end_matches(';'))
            }
            [name @ ("rust" | "mermaid"), ..] => Some(name),
            _ => None,
        };
        let attributes = ["data-language", "data-lang", "language"].map(|name| element.attribute(name));
        let mut names = attributes.iter().map(String::as_str).chain(prefixed).chain(second);
        let is_name = |name: &&str| {
            !name.is_empty()
                && is_plain(name, "+#-")
                && !["notranslate", "default", "none", "tab-size"].contains(name)
        };
        names.find(is_name).map(str::to_owned)
    };
    near.filter_map(stated).next().unwrap_or_default()
}

/// Further out, `lang-en` is the language of the page.
fn is_wrapper(node: &NodeRef<'_>) -> bool {
    matches!(&*tag(node), "div" | "figure" | "code" | "td" | "tr" | "tbody" | "table")
        && node.children_it(false).take(20).all(|child| !matches!(&*tag(&child), "p" | "h1" | "h2" | "h3"))
}
