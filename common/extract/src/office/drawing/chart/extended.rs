//! The charts that Office 2016 added ("chartex"): waterfalls, funnels, treemaps, sunbursts, histograms, box plots
//! and maps.

use std::collections::HashMap;

use roxmltree::Node;

use super::points::{self, Formats, unit_format, unlinked_format};
use super::{Chart, Column, HIDDEN_SERIES, Series, caption, title};
use crate::model::{Block, Warnings};
use crate::package::Relations;
use crate::xml::{attribute, children, descendants, find, flag, name, number, value};

pub fn read(
    space: Node<'_, '_>,
    data: Node<'_, '_>,
    relations: &Relations,
    warnings: &mut Warnings,
) -> Chart {
    let mut chart = Chart::default();
    let Some(area) = find(space, &["chart", "plotArea"]) else { return chart };
    chart.title = area.parent().map(|owner| title(owner, relations)).unwrap_or_default();
    let mut axis_format = None;
    for axis in children(area, "axis") {
        let is_for_values = find(axis, &["valScaling"]).is_some();
        axis_format = axis_format.or(unit_format(axis).filter(|_| is_for_values));
        let title = title(axis, relations);
        if !title.is_empty() {
            let subject = if is_for_values { "Value axis" } else { "Category axis" };
            chart.remarks.push(Block::paragraph(format!("{subject}: {title}")));
        }
    }
    let data: HashMap<_, _> = children(data, "data").map(|set| (attribute(set, "id"), set)).collect();
    for (at, node) in descendants(area, "series").enumerate() {
        let name = Some(caption(node, relations)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("Series{}", at + 1));
        let set = data.get(&value(node, &["dataId"]));
        if flag(node, "hidden") == Some(true) {
            warnings.name(HIDDEN_SERIES, name);
            continue;
        }
        chart.kinds.insert(kind(node).to_owned());
        let shown = find(node, &["dataLabels"]).and_then(unlinked_format);
        let formats = Formats { shown, fallback: axis_format, ..Formats::default() };
        // A Pareto line has no data of its own.
        chart.series.extend(set.map(|set| series(node, name, *set, formats)));
    }
    chart
}

fn kind<'a>(series: Node<'a, '_>) -> &'a str {
    match attribute(series, "layoutId").unwrap_or_default() {
        "clusteredColumn" if find(series, &["layoutPr", "binning"]).is_some() => "histogram of these values",
        "clusteredColumn" if find(series, &["layoutPr", "aggregation"]).is_some() => {
            "column of sums by category"
        }
        "clusteredColumn" => "column",
        "boxWhisker" => "box plot of these values",
        "paretoLine" => "Pareto line",
        "regionMap" => "map",
        kind => kind,
    }
}

fn series(node: Node<'_, '_>, series_name: String, set: Node<'_, '_>, formats: Formats<'_>) -> Series {
    let mut series = Series { name: series_name, ..Series::default() };
    series.categories.header = "Category".to_owned();
    for dimension in set.children().filter(|child| matches!(name(*child), "strDim" | "numDim")) {
        let role = attribute(dimension, "type").unwrap_or_default();
        let formats = if role == "cat" { Formats::default() } else { formats };
        let mut levels: Vec<_> =
            children(dimension, "lvl").map(|level| points::displayed(level, formats)).collect();
        levels.retain(|level| !level.is_empty());
        match role {
            // A map's keys for its regions.
            "entityId" => {}
            _ if levels.is_empty() => {
                let what = if role == "cat" { "categories" } else { "values" };
                let cells = find(dimension, &["f"]).and_then(|formula| formula.text());
                series.references.extend(cells.map(|cells| format!("{what} in {cells}")));
            }
            "cat" => series.categories.levels = levels.into_iter().rev().collect(),
            _ => series.columns.extend(levels.into_iter().map(|level| (series.name.clone(), level))),
        }
    }
    let totals =
        find(node, &["layoutPr", "subtotals"]).into_iter().flat_map(|totals| children(totals, "idx"));
    let totals: Column =
        totals.filter_map(|point| Some((number(point, "val")?, "total".to_owned()))).collect();
    if !totals.is_empty() && !series.columns.is_empty() {
        series.columns.push((format!("{} (kind)", series.name), totals));
    }
    series
}
