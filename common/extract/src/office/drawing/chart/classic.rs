//! The charts of ECMA-376: bars, lines, areas, pies, scatters, bubbles, radars, stocks and surfaces.

use roxmltree::Node;

use super::labels::{self, is_on};
use super::points::{self, Formats, unit_format, unlinked_format};
use super::{Categories, Chart, HIDDEN_SERIES, Series, caption, title};
use crate::model::{Block, Inline, Warnings};
use crate::package::Relations;
use crate::xml::{attribute, children, descendants, elements, find, name, value};

const FILTERED_CATEGORIES: &str = "Categories that a chart's filter hides are left out";

/// The series of one kind, such as a `c:barChart`, with their axes.
struct Plot<'a, 'x> {
    node: Node<'a, 'x>,
    category_axis: Option<Node<'a, 'x>>,
    value_axis: Option<Node<'a, 'x>>,
    is_1904: bool,
    relations: &'a Relations,
}

pub fn read(space: Node<'_, '_>, relations: &Relations, warnings: &mut Warnings) -> Chart {
    let mut chart = Chart::default();
    let Some(area) = find(space, &["chart", "plotArea"]) else { return chart };
    chart.title = area.parent().map(|owner| title(owner, relations)).unwrap_or_default();
    let parts = elements(area);
    let axes: Vec<_> = parts.iter().copied().filter(|node| name(*node).ends_with("Ax")).collect();
    let mut users_of_axes = vec![Vec::new(); axes.len()];
    let mut category_axes = Vec::new();
    for node in parts.into_iter().filter(|node| name(*node).ends_with("Chart")) {
        let ids: Vec<_> = children(node, "axId").map(|id| value(id, &[])).collect();
        let mut used: Vec<_> = ids
            .iter()
            .filter_map(|id| axes.iter().copied().find(|axis| value(*axis, &["axId"]) == *id))
            .collect();
        // A scatter's two axes are both for values, and the first is its x.
        used.sort_by_key(|axis| {
            ["catAx", "dateAx", "valAx", "serAx"].iter().position(|tag| *tag == name(*axis))
        });
        let plot = Plot {
            node,
            category_axis: used.first().copied(),
            value_axis: used.get(1).copied(),
            is_1904: is_on(space, "date1904"),
            relations,
        };
        let first = chart.series.len();
        plot.add_to(&mut chart, warnings);
        let added = &chart.series[first..];
        if added.iter().any(|series| series.references.is_empty()) {
            category_axes.extend(plot.category_axis);
        }
        if let Some(at) = axes.iter().position(|axis| Some(*axis) == plot.value_axis) {
            users_of_axes[at].extend(added.iter().map(|series| series.name.clone()));
        }
    }
    let has_two_scales = users_of_axes.iter().filter(|users| !users.is_empty()).count() > 1;
    // The title of a category axis heads its column.
    let remarks = axes.iter().zip(users_of_axes).filter(|(axis, _)| !category_axes.contains(axis));
    let remarks = remarks.filter_map(|(axis, users)| axis_remark(*axis, &users, has_two_scales, relations));
    chart.remarks.splice(..0, remarks);
    // Office fills a title that was never typed with the name of the only series.
    if let [only] = &chart.series[..]
        && find(space, &["chart", "title"]).is_some_and(|title| find(title, &["tx"]).is_none())
    {
        chart.title.clone_from(&only.name);
    }
    chart
}

fn axis_remark(
    axis: Node<'_, '_>,
    users: &[String],
    has_two_scales: bool,
    relations: &Relations,
) -> Option<Block> {
    let mut text = title(axis, relations);
    if let Some(units) = find(axis, &["dispUnits"]) {
        let unit = value(units, &["builtInUnit"]).or(value(units, &["custUnit"])).unwrap_or("thousands");
        let label = find(units, &["dispUnitsLbl"]).map(|label| caption(label, relations)).unwrap_or_default();
        text += &format!(" {label} (drawn in {}, given here in full)", spelled(unit));
    }
    let subject = match name(axis) {
        "serAx" => "Series axis".to_owned(),
        _ if users.is_empty() => "Axis".to_owned(),
        _ if has_two_scales => format!("Value axis of {}", users.join(", ")),
        _ => "Value axis".to_owned(),
    };
    let text = common::text::one_line(&text);
    (!text.is_empty()).then(|| Block::paragraph(format!("{subject}: {text}")))
}

/// `tenThousands` as `ten thousands`.
fn spelled(token: &str) -> String {
    let mut words = String::new();
    for letter in token.chars() {
        if letter.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}

impl Plot<'_, '_> {
    fn kind(&self) -> String {
        let shape = match name(self.node).trim_end_matches("Chart").trim_end_matches("3D") {
            "bar" if value(self.node, &["barDir"]) != Some("bar") => "column",
            "ofPie" => "pie",
            shape => shape,
        };
        match value(self.node, &["grouping"]) {
            Some("stacked") => format!("stacked {shape}"),
            Some("percentStacked") => format!("100% stacked {shape}"),
            _ => shape.to_owned(),
        }
    }

    fn add_to(&self, chart: &mut Chart, warnings: &mut Warnings) {
        let kind = self.kind();
        let mut shown: Vec<_> = elements(self.node).into_iter().filter(|node| name(*node) == "ser").collect();
        shown.sort_by_key(|series| value(*series, &["order"]).and_then(|order| order.parse::<u32>().ok()));
        // A pie draws its first series only, and series that a filter hides are kept in an extension.
        let undrawn = shown.split_off(if kind == "pie" { shown.len().min(1) } else { shown.len() });
        let filtered = children(self.node, "extLst").flat_map(|list| descendants(list, "ser"));
        for series in undrawn.into_iter().chain(filtered) {
            warnings.name(HIDDEN_SERIES, self.series_name(series));
        }
        let is_scatter = matches!(kind.as_str(), "scatter" | "bubble");
        let shared_categories = shown.iter().find_map(|series| find(*series, &["cat"]));
        for node in shown {
            let categories =
                if is_scatter { find(node, &["xVal"]) } else { find(node, &["cat"]).or(shared_categories) };
            if categories.is_some_and(|source| descendants(source, "fullRef").next().is_some()) {
                warnings.add(FILTERED_CATEGORIES);
            }
            let mut series = self.series(node, categories, if is_scatter { "X" } else { "Category" });
            labels::add_columns(
                node,
                matches!(kind.as_str(), "pie" | "doughnut"),
                self.value_formats(node),
                &mut series,
                self.relations,
            );
            for bars in children(node, "errBars") {
                self.add_error_bars(bars, &mut series, &mut chart.remarks);
            }
            chart.remarks.extend(children(node, "trendline").map(|line| self.trend_line(line, &series.name)));
            chart.series.push(series);
            chart.kinds.insert(kind.clone());
        }
    }

    fn value_formats<'f>(&'f self, series: Node<'f, '_>) -> Formats<'f> {
        Formats {
            shown: labels::of_series(series).and_then(labels::value_format),
            fallback: self.value_axis.and_then(unit_format),
            is_1904: self.is_1904,
            omits_exact: false,
        }
    }

    fn series_name(&self, series: Node<'_, '_>) -> String {
        let name = caption(series, self.relations);
        if !name.is_empty() {
            return name;
        }
        let index: u32 = value(series, &["idx"]).and_then(|index| index.parse().ok()).unwrap_or(0);
        format!("Series{}", index.saturating_add(1))
    }

    fn series(&self, node: Node<'_, '_>, categories: Option<Node<'_, '_>>, usual_header: &str) -> Series {
        let plain = Formats { is_1904: self.is_1904, ..Formats::default() };
        let category_formats = match self.category_axis {
            Some(axis) if name(axis) == "valAx" => Formats { fallback: unit_format(axis), ..plain },
            Some(axis) => {
                let stated = find(axis, &["numFmt"]).and_then(|format| attribute(format, "formatCode"));
                Formats {
                    shown: unlinked_format(axis),
                    fallback: stated.filter(|_| name(axis) == "dateAx"),
                    ..plain
                }
            }
            None => plain,
        };

        let header =
            self.category_axis.map(|axis| title(axis, self.relations)).filter(|title| !title.is_empty());
        let mut series = Series {
            name: self.series_name(node),
            categories: Categories {
                header: header.unwrap_or_else(|| usual_header.to_owned()),
                levels: categories.map(|source| points::levels(source, category_formats)).unwrap_or_default(),
            },
            ..Series::default()
        };
        let values = find(node, &["val"]).or(find(node, &["yVal"]));
        let sizes = find(node, &["bubbleSize"]);
        let displayed = |source: Option<Node<'_, '_>>, formats| {
            source.and_then(points::cache).map(|cache| points::displayed(cache, formats)).unwrap_or_default()
        };
        series.columns.push((series.name.clone(), displayed(values, self.value_formats(node))));
        if sizes.is_some() {
            series.columns.push((format!("{} (size)", series.name), displayed(sizes, plain)));
        }
        let sources =
            [("name", find(node, &["tx"])), ("categories", categories), ("values", values), ("sizes", sizes)];
        for (what, source) in sources {
            let Some(source) = source.filter(|source| points::cache(*source).is_none()) else { continue };
            let cells = descendants(source, "f").find_map(|formula| formula.text());
            series.references.extend(cells.map(|cells| format!("{what} in {cells}")));
        }
        series
    }

    fn add_error_bars(&self, bars: Node<'_, '_>, series: &mut Series, remarks: &mut Vec<Block>) {
        let direction = if value(bars, &["errDir"]) == Some("x") { "x " } else { "" };
        let amount = value(bars, &["val"]).unwrap_or("1");
        let size = match value(bars, &["errValType"]).unwrap_or("fixedVal") {
            "fixedVal" => amount.to_owned(),
            "percentage" => format!("{amount}%"),
            "stdDev" => format!("{amount} × the standard deviation"),
            "stdErr" => "the standard error".to_owned(),
            _ => {
                let sides = value(bars, &["errBarType"]).unwrap_or("both");
                for side in ["plus", "minus"].into_iter().filter(|side| sides == "both" || sides == *side) {
                    let cache = find(bars, &[side]).and_then(points::cache);
                    let errors = cache.map(|cache| points::displayed(cache, Formats::default()));
                    series.columns.extend(
                        errors.map(|errors| (format!("{} ({direction}error {side})", series.name), errors)),
                    );
                }
                return;
            }
        };
        remarks.push(Block::paragraph(format!("Error bars of {}: {direction}{size}", series.name)));
    }

    fn trend_line(&self, line: Node<'_, '_>, series: &str) -> Block {
        let kind = match value(line, &["trendlineType"]).unwrap_or("linear") {
            "exp" => "exponential",
            "log" => "logarithmic",
            "movingAvg" => "moving average",
            "poly" => "polynomial",
            kind => kind,
        };
        let name = find(line, &["name"]).and_then(|name| name.text()).unwrap_or_default();
        let label =
            find(line, &["trendlineLbl"]).map(|label| caption(label, self.relations)).unwrap_or_default();
        let said: Vec<_> = [kind, name, &label].into_iter().filter(|text| !text.is_empty()).collect();
        let mut text = vec![Inline::plain(format!("Trend line of {series}: {} ", said.join(", ")))];
        if label.is_empty() && (is_on(line, "dispEq") || is_on(line, "dispRSqr")) {
            text.push(Inline::Unread("equation of a trend line".into()));
        }
        Block::Paragraph(text)
    }
}
