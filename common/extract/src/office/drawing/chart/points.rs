//! The copies of cells that a chart keeps.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::Column;
use crate::office::number_format::{NumberFormat, general, is_general};
use crate::xml::{attribute, children, find, flag, name, number};

#[derive(Clone, Copy, Default)]
pub struct Formats<'a> {
    /// The number format of the labels that show the points, which overrides that of their cells.
    pub shown: Option<&'a str>,
    /// The number format for cells that have none.
    pub fallback: Option<&'a str>,
    pub is_1904: bool,
    /// Whether a rounded number stands without its exact value.
    pub omits_exact: bool,
}

/// The number format of an axis or of labels, unless they take that of the cells.
pub fn unlinked_format<'a>(owner: Node<'a, '_>) -> Option<&'a str> {
    let format = find(owner, &["numFmt"]).filter(|format| flag(*format, "sourceLinked") != Some(true))?;
    attribute(format, "formatCode").filter(|code| !is_general(code))
}

/// The format of a value axis, if it gives the values a unit and does not only round its ticks.
pub fn unit_format<'a>(axis: Node<'a, '_>) -> Option<&'a str> {
    unlinked_format(axis).filter(|code| code.contains(|c| !"0#,._-();\\ ".contains(c)))
}

/// The element that holds the points of a `c:cat`, a `c:val` or the like.
pub fn cache<'a, 'x>(source: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    let holder = source.first_element_child()?;
    match name(holder) {
        "numLit" | "strLit" => Some(holder),
        _ => holder.children().find(|child| name(*child).ends_with("Cache")),
    }
}

fn stored<'a, 'x>(cache: Node<'a, 'x>) -> impl Iterator<Item = (u32, &'a str, Node<'a, 'x>)> {
    children(cache, "pt").filter_map(|point| {
        let text = find(point, &["v"]).unwrap_or(point).text().unwrap_or_default();
        Some((number(point, "idx")?, text.trim(), point))
    })
}

pub fn texts(cache: Node<'_, '_>) -> Column {
    stored(cache).map(|(index, text, _)| (index, text.to_owned())).collect()
}

pub fn numbers(cache: Node<'_, '_>) -> BTreeMap<u32, f64> {
    stored(cache).filter_map(|(index, text, _)| Some((index, finite(text)?))).collect()
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The points as they are displayed.
pub fn displayed(cache: Node<'_, '_>, formats: Formats<'_>) -> Column {
    let holds_numbers =
        [Some(cache), cache.parent()].into_iter().flatten().any(|node| name(node).starts_with("num"));
    if !holds_numbers {
        return texts(cache);
    }
    let cache_format =
        find(cache, &["formatCode"]).and_then(|code| code.text()).or(attribute(cache, "formatCode"));
    let mut parsed = BTreeMap::new();
    let display = |(index, text, point): (u32, &str, Node<'_, '_>)| {
        let cell_format = attribute(point, "formatCode").or(cache_format).filter(|code| !is_general(code));
        let code = formats.shown.or(cell_format).or(formats.fallback).unwrap_or("General");
        let format = parsed.entry(code.to_owned()).or_insert_with(|| NumberFormat::parse(code));
        let Some(value) = finite(text) else { return (index, text.to_owned()) };
        let shown = format.show(value, formats.is_1904);
        let text = match shown.text.as_str() {
            // A format may hide a label, while its point is still drawn.
            "" => general(value),
            _ if formats.omits_exact => shown.text,
            _ => shown.with_exact(),
        };
        (index, text)
    };
    stored(cache).map(display).collect()
}

/// The levels of a `c:cat` or a `c:xVal`, the outermost first.
pub fn levels(source: Node<'_, '_>, formats: Formats<'_>) -> Vec<Column> {
    let Some(cache) = cache(source) else { return Vec::new() };
    let mut levels: Vec<_> = children(cache, "lvl").map(texts).collect();
    if levels.is_empty() {
        levels.push(displayed(cache, formats));
    }
    // A group is stored at its first point only.
    let points: Vec<u32> = levels.iter().flat_map(Column::keys).copied().collect();
    for level in &mut levels[1..] {
        let group = |point: &u32| Some((*point, level.range(..=point).next_back()?.1.clone()));
        *level = points.iter().filter_map(group).collect();
    }
    levels.retain(|level| !level.is_empty());
    levels.reverse();
    levels
}
