//! What a reader cannot see. What a click unfolds is not hidden. Style sheets are not read.

use dom_query::NodeRef;

use super::Context;
use crate::html::dom::{Element, attribute, name_words, tag, words};

pub enum Visibility {
    Shown,
    Hidden,
    /// For screen readers only, and no label of an icon.
    Spoken,
    WithoutScripts,
}

const SPOKEN: [&str; 9] = [
    "off-screen",
    "sr-only",
    "visually-hidden",
    "visuallyhidden",
    "screen-reader-text",
    "screenreader-only",
    "element-invisible",
    "show-for-sr",
    "offscreen",
];

pub fn visibility(element: &Element<'_>, context: Context) -> Visibility {
    if element.tag == *"noscript" {
        return Visibility::WithoutScripts;
    }
    if element.has_class(&SPOKEN) && element.tag != *"input" {
        return if is_label(&element.node, context) { Visibility::Shown } else { Visibility::Spoken };
    }
    if is_hidden(element) && !unfolds(element) { Visibility::Hidden } else { Visibility::Shown }
}

pub fn is_hidden(element: &Element<'_>) -> bool {
    // `hidden md:block` is hidden on telephones only.
    let is_responsive =
        || element.classes().any(|class| class.contains(':') || class.starts_with("d-") && class != "d-none");
    element.node.has_attr("hidden")
        || element.style("display") == "none"
        || element.style("visibility") == "hidden"
        || element.has_class(&["hidden", "d-none", "is-hidden"]) && !is_responsive()
        || element.tag == *"dialog" && !element.node.has_attr("open")
}

fn unfolds(element: &Element<'_>) -> bool {
    const FOLDS: [&str; 12] = [
        "tab",
        "pane",
        "accordion",
        "collapse",
        "collapsible",
        "collapsed",
        "spoiler",
        "callout",
        "admonition",
        "faq",
        "answer",
        "tabcontent",
    ];
    let id = element.attribute("id");
    let is_opener = |node: NodeRef<'_>| {
        node.has_attr("aria-expanded") && !node.has_attr("aria-haspopup")
            || !id.is_empty() && attribute(&node, "aria-controls") == id
    };
    // React streams the rest of a page in such elements, and a script moves them into place.
    id.starts_with("S:")
        || element.attribute("hidden") == "until-found"
        || matches!(&*element.attribute("role"), "tabpanel" | "region")
        || name_words(&element.class).iter().any(|word| FOLDS.contains(&&**word))
        || element
            .node
            .prev_element_sibling()
            .is_some_and(|before| is_opener(before) || before.first_element_child().is_some_and(is_opener))
}

/// Whether spoken text says what an icon beside it, or an empty cell, shows.
fn is_label(node: &NodeRef<'_>, context: Context) -> bool {
    let has_words = |sibling: Option<NodeRef<'_>>| sibling.is_some_and(|sibling| !words(&sibling).is_empty());
    let is_icon = |sibling: Option<NodeRef<'_>>| {
        sibling
            .is_some_and(|icon| matches!(&*tag(&icon), "svg" | "i" | "span") && icon.text().trim().is_empty())
    };
    let is_alone = || !has_words(node.prev_sibling()) && !has_words(node.next_sibling());
    !context.in_control
        && !context.in_heading
        && (is_icon(node.prev_element_sibling())
            || is_icon(node.next_element_sibling())
            || context.in_cell && is_alone())
}
