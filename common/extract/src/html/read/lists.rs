//! Lists, with the numbers that they show.

use super::{Context, Reader};
use crate::html::dom::Element;
use crate::html::tree::{Kind, Part};
use crate::model::Label;
use crate::model::numerals::{LOWER_LATIN, Numerals, UPPER_LATIN};

impl Reader<'_> {
    pub(super) fn list(&self, list: &Element<'_>, context: Context) -> Option<Part> {
        if !matches!(&*list.tag, "ul" | "ol" | "menu" | "dir") {
            return None;
        }
        if list.tag != *"ol" && numerals(list).is_none() {
            return Some(Part::new(Kind::List, self.children(&list.node, context)));
        }
        let mut items = Vec::new();
        let mut parts = Vec::new();
        for child in list.node.children_it(false) {
            let element = Element::of(child);
            if child.is_element() {
                parts.extend(self.element(&element, context));
            } else if child.is_nonempty_text() {
                parts.push(Part::text(child.text().replace('\n', " ")));
            }
            if element.tag == *"li" && parts.last().is_some_and(|part| matches!(part.kind, Kind::Item(_))) {
                items.push((parts.len() - 1, element));
            }
        }
        items.dedup_by_key(|(at, _)| *at);
        let step = if list.node.has_attr("reversed") { -1 } else { 1 };
        let first = if step < 0 { items.len() as i64 } else { 1 };
        let mut number = list.attribute("start").parse().unwrap_or(first);
        for (at, item) in items {
            number = item.attribute("value").parse().unwrap_or(number);
            let numerals = numerals(&item).or_else(|| numerals(list)).unwrap_or(Numerals::Decimal(1));
            let shown = u32::try_from(number).map_or_else(|_| number.to_string(), |n| numerals.format(n));
            parts[at].kind = Kind::Item(Label::Text(format!("{shown}.")));
            number = number.saturating_add(step);
        }
        Some(Part::new(Kind::List, parts))
    }
}

/// By the style, the `type`, or the class that Docutils and Asciidoctor give.
fn numerals(element: &Element<'_>) -> Option<Numerals> {
    let styles = [element.style("list-style-type"), element.style("list-style"), element.attribute("type")];
    let classes = element.classes().filter(|class| class.len() > 1 && element.tag == *"ol");
    styles.iter().flat_map(|style| style.split(' ')).chain(classes).find_map(|name| {
        Some(match name {
            "1" | "decimal" => Numerals::Decimal(1),
            "decimal-leading-zero" => Numerals::Decimal(2),
            "a" | "lower-alpha" | "lower-latin" | "loweralpha" => Numerals::Alphabetic(LOWER_LATIN),
            "A" | "upper-alpha" | "upper-latin" | "upperalpha" => Numerals::Alphabetic(UPPER_LATIN),
            "i" | "lower-roman" | "lowerroman" => Numerals::LowerRoman,
            "I" | "upper-roman" | "upperroman" => Numerals::UpperRoman,
            "lower-greek" | "lowergreek" => Numerals::Alphabetic("αβγδεζηθικλμνξοπρστυφχψω"),
            _ => return None,
        })
    })
}
