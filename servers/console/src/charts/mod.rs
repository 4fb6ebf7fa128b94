//! `oafPrintChart`: charts made of characters.

mod block;
mod marks;

use common::console::style::Ink;
use common::text::one_line;
use common::{Error, Result, json, slon};
use serde_json::Value;

use self::block::{Chart, MAX_VALUES, Row, Shape, ink_of, items, read_number};
use self::marks::{Canvas, Gauge, Range, Trace, ink_at, number};
use crate::line::Line;

const MIN_WIDTH: usize = 20;
const MAX_WIDTH: usize = 100;
const MAX_BANDS: usize = 10;

pub fn of_text(text: &str, width: usize) -> Result<Vec<Line>> {
    draw(&slon::parse(text.trim()).map_err(|error| Error::argument(error.to_string()))?, width)
}

pub fn draw(given: &Value, width: usize) -> Result<Vec<Line>> {
    let chart = Chart::read(given)?;
    let options = &chart.options;
    let width = width.min(options.width.unwrap_or(MAX_WIDTH)).clamp(MIN_WIDTH, MAX_WIDTH);
    let caption = |text: &str| Line::of(Ink::Dim, one_line(text));
    let mut lines = vec![Line::of(Ink::Bold, &chart.title)];
    lines.extend(chart.ylabel.iter().map(|label| caption(&format!("↑ {label}"))));
    lines.extend(body(&chart, &Canvas { width, options })?);
    if !options.x_labels.is_empty() {
        let labels: Vec<_> = options.x_labels.iter().map(json::plain).collect();
        lines.extend(caption(&format!("Columns: {}", labels.join(", "))).wrapped(width));
    }
    lines.extend(chart.xlabel.iter().map(|label| caption(&format!("→ {label}"))));
    if !options.unused.is_empty() {
        let keys: Vec<_> = options.unused.keys().map(String::as_str).collect();
        lines.push(caption(&format!("Without effect here: {}", keys.join(", "))));
    }
    Ok(lines
        .iter()
        .filter(|line| !line.is_empty())
        .flat_map(Line::split)
        .map(|line| line.clipped(width))
        .collect())
}

fn body(chart: &Chart, canvas: &Canvas) -> Result<Vec<Line>> {
    if chart.shape == Shape::Statuses {
        return statuses(chart, canvas);
    }
    let rows = chart.rows()?;
    let is_flat = rows.iter().all(|row| row.values.len() == 1);
    let series = if is_flat { vec![chart.series(&rows)] } else { rows.clone() };
    Ok(match chart.shape {
        Shape::Scatter | Shape::Timeline if rows.iter().any(|row| row.values.len() != 2) => {
            return Err(Error::argument("For this type, each item of `data` is a pair."));
        }
        Shape::Shares if rows.iter().flat_map(|row| &row.values).any(|value| *value < 0.0) => {
            return Err(Error::argument("For this type, no number is negative."));
        }
        Shape::Bullet if !is_flat => {
            return Err(Error::argument("For this type, each item of `data` has one `value`."));
        }
        Shape::Bars => canvas.bars(&spread(chart, rows)),
        Shape::Shares => canvas.shares(&spread(chart, rows)),
        Shape::Histogram => canvas.histogram(&chart.series(&rows)),
        Shape::Sparkline => canvas.shades(&series, "▁▂▃▄▅▆▇█", 1),
        Shape::Heatmap | Shape::Statuses => canvas.shades(&series, "·░▒▓█", 3),
        Shape::Boxplot => canvas.boxes(&series),
        Shape::Timeline => canvas.spans(&rows),
        Shape::Bullet => {
            let gauges: Vec<_> =
                items(&chart.data).iter().zip(&rows).map(|(item, row)| gauge(chart, item, row)).collect();
            canvas.bullets(&rows, &gauges)
        }
        Shape::Scatter => {
            let Range(left, right) = Range::of(rows.iter().map(|row| row.values[0]));
            let point =
                |row: &Row| Trace { points: vec![(row.values[0], row.values[1])], ink: ink_at(0, row) };
            canvas.plot(&rows.iter().map(point).collect::<Vec<_>>(), false, [left, right].map(number))
        }
        Shape::Line if is_flat => {
            line_plot(chart, canvas, &series, [0, rows.len() - 1].map(|at| rows[at].name.clone()))
        }
        Shape::Line => line_plot(
            chart,
            canvas,
            &series,
            [0, chart.labels.len().saturating_sub(1)].map(|at| chart.label(at)),
        ),
    })
}

fn line_plot(chart: &Chart, canvas: &Canvas, series: &[Row], ends: [String; 2]) -> Vec<Line> {
    let mut traces = Vec::new();
    let mut key = Line::default();
    for (at, row) in series.iter().enumerate() {
        let ink = ink_at(at, row);
        traces.push(Trace { points: (0..).map(f64::from).zip(row.values.iter().copied()).collect(), ink });
        if !row.name.is_empty() && chart.labels.iter().all(|label| *label != row.name) {
            key = key.and(ink, "● ").and(Ink::Plain, format!("{}  ", row.name));
        }
    }
    let mut lines = canvas.plot(&traces, true, ends);
    lines.push(key);
    lines
}

/// A row for each number.
fn spread(chart: &Chart, rows: Vec<Row>) -> Vec<Row> {
    let each = |row: Row| {
        let single = |(at, value): (usize, &f64)| Row {
            name: format!("{} {}", row.name, chart.label(at)),
            values: vec![*value],
            ink: row.ink,
        };
        if row.values.len() == 1 {
            vec![row.clone()]
        } else {
            row.values.iter().enumerate().map(single).collect()
        }
    };
    rows.into_iter().flat_map(each).collect()
}

fn gauge(chart: &Chart, item: &Value, row: &Row) -> Gauge {
    let options = &chart.options;
    let target = read_number(&item["target"]).or(options.target);
    let usual_end = row.values[0].max(target.unwrap_or_default()).max(100.0);
    let range = Range(
        read_number(&item["min"]).or(options.min).unwrap_or_default(),
        read_number(&item["max"]).or(options.max).unwrap_or(usual_end),
    );
    let bands = match item["ranges"].as_array() {
        Some(ends) => ends.iter().filter_map(read_number).take(MAX_BANDS).collect(),
        None => options.ranges.iter().copied().take(MAX_BANDS).collect(),
    };
    Gauge { range, target, bands }
}

/// Each status has a shape as well as a colour.
fn statuses(chart: &Chart, canvas: &Canvas) -> Result<Vec<Line>> {
    let matrix =
        chart.data.as_array().and_then(|rows| rows.iter().map(Value::as_array).collect::<Option<Vec<_>>>());
    let matrix = matrix.filter(|rows| (1..=MAX_VALUES).contains(&rows.iter().map(|row| row.len()).sum()));
    let matrix = matrix.ok_or_else(|| {
        Error::argument(format!("`data` must be rows of statuses, with 1 to {MAX_VALUES} in all."))
    })?;
    let rows: Vec<_> =
        items(&chart.data).iter().enumerate().map(|(at, item)| chart.row(at, None, item)).collect();
    let mut lines = Vec::new();
    for (name, cells) in canvas.names(&rows).into_iter().zip(matrix) {
        let indent = name.width();
        let mut line = name;
        for (at, cell) in cells.iter().enumerate() {
            // A row that is too long goes on below, since a cut could hide a failure.
            if at > 0 && at % ((canvas.width - indent) / 2) == 0 {
                lines.push(std::mem::replace(&mut line, Line::of(Ink::Plain, " ".repeat(indent))));
            }
            line = match cell.as_str().and_then(ink_of) {
                Some(Ink::Green) => line.and(Ink::Green, "● "),
                Some(Ink::Yellow) => line.and(Ink::Yellow, "▲ "),
                Some(Ink::Red) => line.and(Ink::Red, "■ "),
                _ => line.and(Ink::Dim, "· "),
            };
        }
        lines.push(line);
    }
    lines.push(Line::of(Ink::Dim, "● ok  ▲ warning  ■ error  · other"));
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drawn(given: Value, width: usize) -> Vec<String> {
        draw(&given, width).unwrap().iter().map(|line| line.text().trim_end().to_owned()).collect()
    }

    #[test]
    fn bars_are_in_proportion_and_start_at_zero() {
        let lines = of_text("(type: bars, title: Sales, data: (a: 10, bb: 5, c: -5))", 22).unwrap();
        let expected = ["Sales", "a       ███████████ 10", "bb      ██████ 5", "c  █████ -5"];
        assert_eq!(lines.iter().map(Line::text).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn the_originals_types_show_their_numbers() {
        let bars = json!({"type": "printbars", "data": "bytes 1024:red:in 2048:b:out -max:4096"});
        assert_eq!(drawn(bars, 22), ["in  ███ 1 KiB", "out ██████ 2 KiB"]);
        let bullet = json!({"type": "Bullet", "data": {"value": 2, "target": 9, "max": 10, "ranges": [5]}});
        assert_eq!(drawn(bullet, 22), ["██···░░░┃░ 2, target 9"]);
        let pie = json!({"type": "pie", "data": {"a": 3, "b": 1}});
        assert_eq!(drawn(pie, 22), ["a █████████ 3 (75%)", "b ███ 1 (25%)"]);
        let columns =
            json!({"type": "stackedcolumns", "data": [{"label": "Q1", "values": {"a": 1, "b": 2}}]});
        assert_eq!(drawn(columns, 21), ["Q1 a ███████ 1", "Q1 b ██████████████ 2"]);
        let matrix = |values| json!({"values": values, "xLabels": ["x", "y"], "yLabels": ["a", "b"]});
        let statuses =
            json!({"type": "status-matrix", "data": matrix(json!([["ok", "DOWN"], ["warn", null]]))});
        assert_eq!(
            drawn(statuses, 40),
            ["a ● ■", "b ▲ ·", "● ok  ▲ warning  ■ error  · other", "Columns: x, y"]
        );
        let heatmap = json!({"type": "heatmap", "data": matrix(json!([[0, 2], [4, 4]]))});
        assert_eq!(drawn(heatmap, 40), ["a ···▒▒▒ 0 to 2", "b ██████ 4 to 4", "Columns: x, y"]);
        assert!(
            draw(&json!({"type": "dashboard", "data": []}), 80)
                .is_err_and(|error| error.message.contains("`dashboard`"))
        );
    }

    #[test]
    fn a_chart_is_a_line_unless_it_says_otherwise_and_keeps_to_its_options() {
        let line = drawn(json!({"type": "line", "data": [1, 3], "labels": ["Mon", "Tue"]}), 40);
        assert_eq!(drawn(json!({"data": [{"x": "Mon", "y": 1}, {"x": "Tue", "y": 3}]}), 40), line);
        let options = json!({"height": 3, "width": 30, "min": 0, "max": 10, "unit": "dec1", "seriesLabels": ["in", "out"], "palette": "x"});
        let lines =
            drawn(json!({"data": [[1, 2], [3, 4]], "options": options, "x_axis": "day", "ylabel": "GB"}), 80);
        assert!(
            lines[1].starts_with("10.0 │")
                && lines[3].starts_with(" 0.0 │")
                && lines[4].chars().count() == 30,
            "{lines:?}"
        );
        assert_eq!(
            [&lines[..1], &lines[5..]].concat(),
            ["↑ GB", "● in  ● out", "→ day", "Without effect here: palette"]
        );
        let histogram = json!({"type": "histogram", "data": [1, 2, 3, 4], "options": {"buckets": 4}});
        assert_eq!(drawn(histogram, 40).len(), 4);
    }

    #[test]
    fn every_type_fits_any_width_with_any_numbers() {
        let samples = [
            json!([[1, 2]]),
            json!([[0, 0], [0, 0]]),
            json!({"a": [1e308, -1e308], "long ".repeat(40): [3, 4]}),
            json!([["2026-01-01", "2026-03-01"], ["2026-02-01T10:00:00Z", "2026-02-02"]]),
            (0..2000).map(|at| json!([at, at % 7])).collect(),
        ];
        let odd = json!({"min": 5, "max": -5, "height": 0, "buckets": 0, "unit": "界".repeat(50), "width": 1_000_000});
        for shape in ["line", "bars", "sparkline", "histogram", "heatmap", "scatter", "boxplot", "timeline"] {
            for (data, width) in samples.iter().flat_map(|data| [20, 33, 200].map(|width| (data, width))) {
                for options in [&json!({}), &odd] {
                    let lines =
                        draw(&json!({"type": shape, "data": data, "options": options}), width).unwrap();
                    assert!(!lines.is_empty() && lines.iter().all(|line| line.width() <= width), "{shape}");
                }
            }
            assert!(draw(&json!({"type": shape, "data": ["x"]}), 80).is_err());
        }
        let of_size = |size| draw(&json!({"type": "line", "data": vec![1; size]}), 80).is_ok();
        assert!(of_size(MAX_VALUES) && !of_size(MAX_VALUES + 1));
    }
}
