//! What an element's `style` attribute, or a class of the common frameworks, does to the meaning of its text.

use crate::html::dom::{Element, tag};
use crate::html::tree::{Kind, Part};
use crate::model::{Position, Style};

/// A longer text that is moved up or down is a box, and no power or index.
const MAX_SCRIPT_BYTES: usize = 12;

/// `children` as `element` shows them.
pub fn applied(element: &Element<'_>, mut children: Vec<Part>) -> Vec<Part> {
    let has_layout = matches!(&*element.style("display"), "flex" | "inline-flex" | "grid" | "inline-grid")
        || element.has_class(&["flex", "inline-flex", "grid", "d-flex", "d-inline-flex", "d-grid"]);
    if has_layout {
        children = set_apart(children);
    }
    let is_struck = element.has_class(&["line-through", "text-decoration-line-through"])
        || ["text-decoration", "text-decoration-line"]
            .iter()
            .any(|name| element.style(name).contains("line-through"));
    let style = Style { struck: is_struck, position: position(element, &children), ..Style::default() };
    if style == Style::default() { children } else { vec![Part::new(Kind::Styled(style), children)] }
}

/// Whether `element` shows to the right of the heading that follows it, as a version or a price does. In the order
/// of the markup it would be taken for the end of the section before.
pub fn floats_beside_heading(element: &Element<'_>) -> bool {
    let floats = element.has_class(&["rightside", "float-right", "float-end", "pull-right"])
        || element.style("float") == "right";
    let is_heading = |node| matches!(&*tag(&node), "h1" | "h2" | "h3" | "h4" | "h5" | "h6");
    floats && element.node.next_element_sibling().is_some_and(is_heading)
}

/// The items of a flex or a grid box stand apart without any space in the markup. The pieces of a price, and
/// letters that are animated one by one, stay together.
fn set_apart(items: Vec<Part>) -> Vec<Part> {
    let mut parts = Vec::with_capacity(items.len());
    let mut before = String::new();
    for item in items {
        if item.size.blocks > 0 {
            before.clear();
        } else if item.size.text > 0 {
            let words = item.words();
            let is_letter = |text: &str| text.len() == 1 && text.starts_with(char::is_alphabetic);
            let is_joined = before.is_empty()
                || before.ends_with(['$', '€', '£', '¥', '(', '/', '-', '+', '−', '.', ','])
                    && words.starts_with(char::is_numeric)
                || words.starts_with(['.', ',', ':', ';', '%', ')', '/'])
                || is_letter(&before) && is_letter(&words);
            if !is_joined {
                parts.push(Part::text(" "));
            }
            before = words;
        }
        parts.push(item);
    }
    parts
}

/// The symbol font within `element`, where `outer` is that around it. Word's pages set `m` in Symbol for µ.
pub fn symbol_font(element: &Element<'_>, outer: Option<&'static str>) -> Option<&'static str> {
    const FONTS: [&str; 5] = ["symbol", "wingdings", "wingdings 2", "wingdings 3", "webdings"];
    let face = if element.tag == *"font" { element.attribute("face") } else { String::new() };
    let stated = [element.style("font-family"), element.style("font"), face];
    let Some(families) = stated.iter().find(|families| !families.is_empty()) else { return outer };
    let first = families.split(',').next()?.trim().trim_matches(['"', '\'']);
    FONTS.into_iter().find(|font| font.eq_ignore_ascii_case(first))
}

/// Word processors and the tools for company filings raise text by its style, and not by `sup`.
fn position(element: &Element<'_>, children: &[Part]) -> Position {
    if !matches!(&*element.tag, "span" | "font") || !element.node.has_attr("style") {
        return Position::Baseline;
    }
    let is_short = children.iter().map(|child| child.size.text).sum::<usize>() <= MAX_SCRIPT_BYTES;
    let is_lifted = element.style("position") == "relative"
        && element.style("top").starts_with('-')
        && !element.style("font-size").is_empty();
    match &*element.style("vertical-align") {
        "super" => Position::Superscript,
        "sub" => Position::Subscript,
        _ if is_lifted && is_short => Position::Superscript,
        _ => Position::Baseline,
    }
}
