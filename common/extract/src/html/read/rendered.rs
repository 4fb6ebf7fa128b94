//! Formulas of which a page has only the rendering. `None` is for a layout that cannot be told back for sure.

use dom_query::NodeRef;

use crate::html::dom::{attribute, find, selector, tag};
use crate::mathml::Element;

/// MathJax's HTML and SVG keep the names of MathML's elements, in the order in which they are drawn.
pub fn mathjax(node: &NodeRef<'_>) -> Option<Element> {
    let name = mathml_name(node)?;
    if matches!(&*name, "mi" | "mn" | "mo" | "mtext" | "ms") {
        return Some(Element::token(&name, characters(node)));
    }
    let nodes = mathml_children(node);
    let mut parts = nodes.iter().map(mathjax).collect::<Option<Vec<_>>>()?;
    let is_svg = node.has_attr("data-mml-node");
    let starts_above = node.first_element_child().is_some_and(|first| first.has_name("mjx-over"));
    let mut attributes = Vec::new();
    match (&*name, parts.len()) {
        ("mmultiscripts" | "menclose", _) => return None,
        ("msqrt", _) if is_svg => parts.retain(|part| part.name != "mo" || !part.text.contains(['√', '⎷'])),
        ("mroot", 2) if !is_svg => parts.swap(0, 1),
        ("mover", 2) if starts_above => parts.swap(0, 1),
        ("munderover", 2) if starts_above => {
            let lower = parts.pop()?;
            parts.splice(0..0, lower.children);
        }
        ("msubsup" | "munderover", 3) if !is_svg || height(&nodes[1]) > height(&nodes[2]) => parts.swap(1, 2),
        ("mfrac", _) => {
            let has_no_bar = match node.first_element_child() {
                _ if is_svg => !node.children_it(false).any(|child| child.has_name("rect")),
                first => first.is_some_and(|first| first.has_attr("atop")),
            };
            if has_no_bar {
                attributes.push(("linethickness".to_owned(), "0".to_owned()));
            }
        }
        _ => {}
    }
    // An equation's number is drawn apart from its row.
    let name = if name == "mlabeledtr" { "mtr" } else { &name };
    Some(Element { attributes, ..Element::new(name, parts) })
}

fn mathml_name(node: &NodeRef<'_>) -> Option<String> {
    let name = tag(node).strip_prefix("mjx-").map_or_else(|| attribute(node, "data-mml-node"), str::to_owned);
    (name.starts_with('m') && name != "mark" || name.eq_ignore_ascii_case("texatom")).then_some(name)
}

/// The children, through the boxes that only place them.
fn mathml_children<'a>(node: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    let children = node.element_children().into_iter().filter(|child| !child.has_name("mjx-surd"));
    children
        .flat_map(|child| if mathml_name(&child).is_some() { vec![child] } else { mathml_children(&child) })
        .collect()
}

/// The second number of `translate(x,y)`.
fn height(node: &NodeRef<'_>) -> f32 {
    let transform = attribute(node, "transform");
    transform
        .split([',', ' ', ')'])
        .filter(|piece| !piece.is_empty())
        .nth(1)
        .and_then(|y| y.parse().ok())
        .unwrap_or(0.0)
}

fn characters(token: &NodeRef<'_>) -> String {
    let code = |node: NodeRef<'_>| {
        let class = attribute(&node, "class");
        let in_class = class.split(' ').find_map(|class| class.strip_prefix("mjx-c")).map(str::to_owned);
        char::from_u32(u32::from_str_radix(&in_class.unwrap_or_else(|| attribute(&node, "data-c")), 16).ok()?)
    };
    let drawn: String = token.descendants_it().filter_map(code).collect();
    // A tall bracket is drawn in pieces.
    match drawn.chars().next() {
        None => token.text().to_string(),
        Some('⎛') => "(".into(),
        Some('⎞') => ")".into(),
        Some('⎡') => "[".into(),
        Some('⎤') => "]".into(),
        Some('⎧') => "{".into(),
        Some('⎫') => "}".into(),
        Some(_) => drawn,
    }
}

/// KaTeX stacks the parts of a construct from the bottom up.
pub fn katex(node: &NodeRef<'_>) -> Option<Element> {
    if node.is_text() {
        let is_prose = node.ancestors_it(Some(2)).any(|outer| outer.has_class("text"));
        return Some(Element::token(if is_prose { "mtext" } else { "mi" }, node.text().to_string()));
    }
    let stack = || -> Option<Vec<Element>> {
        let list = node.element_children().into_iter().find(|child| child.has_class("vlist-t"))?;
        let layers = find(&list, selector!(".vlist"))?.element_children();
        layers.iter().filter(|layer| !layer.text().trim().is_empty()).map(katex).collect()
    };
    if node.has_class("mfrac") {
        let parts: Vec<_> = stack()?.into_iter().rev().collect();
        return (parts.len() == 2 && find(node, selector!(".frac-line")).is_some())
            .then(|| Element::new("mfrac", parts));
    }
    if node.has_class("sqrt") {
        let mut parts = vec![Element::new("mrow", stack()?)];
        let index = node.first_element_child().filter(|first| attribute(first, "class").contains("root"));
        parts.extend(index.map(|index| Element::token("mn", index.text().to_string())));
        return Some(Element::new(if parts.len() == 2 { "mroot" } else { "msqrt" }, parts));
    }
    if node.has_class("msupsub") {
        return Some(Element::new("scripts", stack()?));
    }
    if node.has_class("vlist-t") {
        return None;
    }
    let mut parts: Vec<Element> = Vec::new();
    for child in node.children_it(false) {
        let mut part = katex(&child)?;
        if part.name == "scripts" {
            let is_lowered = child.first_element_child().is_some_and(|list| list.has_class("vlist-t2"));
            part.name = match part.children.len() {
                2 => "msubsup",
                _ if is_lowered => "msub",
                _ => "msup",
            }
            .to_owned();
            part.children.insert(0, parts.pop().unwrap_or_default());
        }
        parts.push(part);
    }
    let variants = [("mathbb", "double-struck"), ("mathbf", "bold"), ("mathcal", "script")];
    if let (Some((_, variant)), [only]) =
        (variants.iter().find(|(class, _)| node.has_class(class)), &mut parts[..])
    {
        only.attributes.push(("mathvariant".to_owned(), (*variant).to_owned()));
    }
    Some(Element::new("mrow", parts))
}
