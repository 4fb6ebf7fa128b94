//! What a series' data labels say beyond its values: shares of a pie, text from cells, and text that was typed.

use roxmltree::Node;

use super::points::{self, Formats, unlinked_format};
use super::{Column, Series, caption, marked_words};
use crate::model::flatten;
use crate::office::drawing::TextReader;
use crate::office::number_format;
use crate::package::Relations;
use crate::xml::{children, descendants, find, flag, name, number};

/// Whether the switch `wanted` of `owner` is on. One without a value is.
pub fn is_on(owner: Node<'_, '_>, wanted: &str) -> bool {
    find(owner, &[wanted]).is_some_and(|switch| flag(switch, "val") != Some(false))
}

/// The `c:dLbls` of a series, or else of its plot.
pub fn of_series<'a, 'x>(series: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    find(series, &["dLbls"])
        .or_else(|| find(series.parent()?, &["dLbls"]))
        .filter(|labels| !is_on(*labels, "delete"))
}

/// The number format in which `labels` show values. Beside a share, a percent format is the share's.
pub fn value_format<'a>(labels: Node<'a, '_>) -> Option<&'a str> {
    unlinked_format(labels)
        .filter(|code| is_on(labels, "showVal") && !(is_on(labels, "showPercent") && code.contains('%')))
}

/// Adds the columns for the labels of the `c:ser` `node` to `series`. `formats` are those of its values.
pub fn add_columns(
    node: Node<'_, '_>,
    is_pie: bool,
    formats: Formats<'_>,
    series: &mut Series,
    relations: &Relations,
) {
    let Some(labels) = of_series(node) else { return };
    let cache = find(node, &["val"]).or(find(node, &["yVal"])).and_then(points::cache);
    let values = cache
        .map(|cache| points::displayed(cache, Formats { omits_exact: true, ..formats }))
        .unwrap_or_default();
    let shares = if is_pie { shares(node, labels) } else { Column::new() };
    let from_cells = descendants(node, "dlblRangeCache").next().map(points::texts).unwrap_or_default();
    let shows_cells = find(labels, &["extLst"])
        .is_some_and(|list| list.children().any(|extension| is_on(extension, "showDataLabelsRange")));
    let mut texts = if shows_cells { from_cells.clone() } else { Column::new() };
    let mut shows_shares = is_on(labels, "showPercent");
    for label in children(labels, "dLbl") {
        let Some(point) = find(label, &["idx"]).and_then(|index| number(index, "val")) else { continue };
        if is_on(label, "delete") {
            texts.remove(&point);
            continue;
        }
        shows_shares |= is_on(label, "showPercent");
        let value = values.get(&point);
        let field = |kind: &str| {
            let shown = match kind {
                "VALUE" | "YVALUE" => value,
                "CATEGORYNAME" | "XVALUE" => {
                    series.categories.levels.last().and_then(|level| level.get(&point))
                }
                "SERIESNAME" => Some(&series.name),
                "PERCENTAGE" => shares.get(&point),
                "BUBBLESIZE" => series.columns.get(1).and_then(|(_, sizes)| sizes.get(&point)),
                "CELLRANGE" => from_cells.get(&point),
                "CELLREF" => return linked_cell(label),
                _ => return None,
            };
            Some(shown.cloned().unwrap_or_default())
        };
        let text = match find(label, &["tx", "rich"]) {
            Some(body) => {
                marked_words(flatten(TextReader { field: &field, ..TextReader::new(relations) }.body(body)))
            }
            None => caption(label, relations),
        };
        if !text.trim().is_empty() && Some(&text) != value {
            texts.insert(point, text);
        }
    }
    if shows_shares && !shares.is_empty() {
        series.columns.push((format!("{} (share)", series.name), shares));
    }
    if !texts.is_empty() {
        series.columns.push((format!("{} (label)", series.name), texts));
    }
}

/// The text of the cell that a label's field refers to. Of several such fields, each keeps its stored text.
fn linked_cell(label: Node<'_, '_>) -> Option<String> {
    let mut cells = label.descendants().filter(|node| name(*node) == "dlblFieldTableCache");
    let only = cells.next().filter(|_| cells.next().is_none())?;
    points::texts(only).into_values().next()
}

/// Each slice's part of the pie, which Office computes as it draws.
fn shares(series: Node<'_, '_>, labels: Node<'_, '_>) -> Column {
    let values = find(series, &["val"]).and_then(points::cache).map(points::numbers).unwrap_or_default();
    let total: f64 = values.values().map(|value| value.abs()).sum();
    let code = unlinked_format(labels).filter(|code| code.contains('%')).unwrap_or("0%");
    let share = |value: f64| number_format::display(value.abs() / total, code, false);
    values.into_iter().filter(|_| total > 0.0).map(|(point, value)| (point, share(value))).collect()
}
