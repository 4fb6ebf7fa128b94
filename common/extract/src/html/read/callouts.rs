//! Notes, tips and warnings, as quotations that start with their kind and title.

use dom_query::NodeRef;

use super::{Context, Reader};
use crate::html::dom::{Element, attribute, name_words, words};
use crate::html::tree::{Kind, Part};

const KINDS: [&str; 22] = [
    "note",
    "tip",
    "hint",
    "info",
    "important",
    "warning",
    "caution",
    "danger",
    "attention",
    "error",
    "success",
    "example",
    "question",
    "abstract",
    "bug",
    "failure",
    "quote",
    "deprecated",
    "todo",
    "faq",
    "experimental",
    "warn",
];
/// These kinds make a callout of an element by themselves.
const PLAIN_KINDS: [&str; 7] = ["note", "tip", "important", "warning", "caution", "danger", "hint"];
/// The classes by which generators mark a callout.
const MARKS: [&str; 13] = [
    "admonition",
    "admonitionblock",
    "theme-admonition",
    "callout",
    "markdown-alert",
    "custom-block",
    "starlight-aside",
    "notecard",
    "alert",
    "notice",
    "hint",
    "admonish",
    "blockquote-tag",
];
const MAX_TITLE_BYTES: usize = 200;

impl Reader<'_> {
    pub(super) fn callout(&self, element: &Element<'_>, context: Context) -> Option<Part> {
        if !matches!(&*element.tag, "div" | "aside" | "details" | "section" | "blockquote" | "p") {
            return None;
        }
        let is_marked = element.has_class(&MARKS);
        let is_plain = element.has_class(&PLAIN_KINDS) && !context.in_callout
            || element.tag == *"details" && element.has_class(&KINDS);
        if !is_marked
            && !is_plain
            && !element.node.has_attr("data-callout")
            && !element.node.has_attr("data-callout-type")
        {
            return None;
        }
        let kind = kind(element);
        let title = title(&element.node);
        if kind.is_none() && title.is_none() {
            return None;
        }
        let context = Context { in_callout: true, ..context };
        let title_words = title.as_ref().map(words).unwrap_or_default();
        let mut label = title
            .map(|title| self.children(&title, Context { in_control: true, ..context }))
            .unwrap_or_default();
        let skipped = title.map(|title| title.id);
        let mut body = Part::new(Kind::Callout, self.children(&element.node, Context { skipped, ..context }));
        let start = if title.is_some() { title_words } else { body.words() };
        let start = start.trim_start().to_lowercase();
        let is_said = |kind: &str| start.starts_with(kind) || title.is_some() && start.contains(kind);
        if let Some(kind) = kind.filter(|kind| !is_said(kind)) {
            let mut letters = kind.chars();
            let kind: String =
                letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
            label.insert(0, Part::text(if title.is_some() { format!("{kind}: ") } else { kind }));
        }
        if body.size.is_empty() && title.is_none() {
            return Some(Part::default());
        }
        body.children.insert(0, Part::label(label));
        body.measure();
        Some(body)
    }
}

fn kind(element: &Element<'_>) -> Option<String> {
    let stated =
        ["data-callout", "data-callout-type", "data-type"].map(|name| element.attribute(name).to_lowercase());
    let stated = stated
        .into_iter()
        .find(|kind| kind.len() < 20 && kind.starts_with(char::is_alphabetic) && kind != "true");
    // Docusaurus has both `theme-admonition-tip` and the colour `alert--success`, in this order.
    stated.or_else(|| name_words(&element.class).into_iter().find(|word| KINDS.contains(&&**word)))
}

/// An element that is named a title, and holds the callout's first text.
fn title<'a>(callout: &NodeRef<'a>) -> Option<NodeRef<'a>> {
    let is_shown = |text: &NodeRef<'_>| {
        text.is_nonempty_text()
            && !text.parent().is_some_and(|parent| parent.has_name("title") || parent.has_name("style"))
    };
    let first = callout.descendants_it().find(is_shown)?;
    let is_title = |node: &NodeRef<'_>| {
        let names = name_words(&attribute(node, "class"));
        let is_named = names.iter().any(|word| ["title", "heading", "header", "label"].contains(&&**word));
        (node.has_name("summary") || is_named) && words(node).len() <= MAX_TITLE_BYTES
    };
    let around = first.ancestors_it(None).take_while(|node| node.id != callout.id);
    around.filter(is_title).last()
}
