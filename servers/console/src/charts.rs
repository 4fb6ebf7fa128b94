//! `oafPrintChart`: charts made of characters.

use common::console::style::Ink;
use common::{Error, Result, json, slon};
use serde::Deserialize;
use serde_json::Value;

use crate::line::Line;

const MAX_WIDTH: usize = 100;
const PLOT_ROWS: usize = 10;
const BINS: usize = 10;
const MAX_VALUES: usize = 10_000;
const INKS: [Ink; 6] = [Ink::Cyan, Ink::Yellow, Ink::Green, Ink::Magenta, Ink::Blue, Ink::Red];

#[derive(Deserialize)]
struct Chart {
    r#type: Shape,
    #[serde(default)]
    title: String,
    #[serde(default)]
    labels: Vec<Value>,
    #[serde(alias = "values", alias = "series")]
    data: Value,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Line,
    #[serde(alias = "bar")]
    Bars,
    Sparkline,
    Histogram,
    Heatmap,
    Scatter,
    Boxplot,
    Timeline,
}

/// A name, and its numbers.
type Row = (String, Vec<f64>);

#[derive(Clone, Copy)]
struct Range(f64, f64);

impl Range {
    fn of(values: impl IntoIterator<Item = f64>) -> Range {
        values
            .into_iter()
            .fold(Range(f64::MAX, f64::MIN), |Range(low, high), own| Range(low.min(own), high.max(own)))
    }

    fn of_rows(rows: &[Row]) -> Range {
        Range::of(rows.iter().flat_map(|(_, values)| values).copied())
    }

    /// From 0 to `steps - 1`.
    fn place(self, value: f64, steps: usize) -> usize {
        let share = if self.1 > self.0 { (value - self.0) / (self.1 - self.0) } else { 0.0 };
        ((share * steps.saturating_sub(1) as f64).round() as usize).min(steps.saturating_sub(1))
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size != 0.0 && !(0.01..1e15).contains(&size) => format!("{value:.2e}"),
        _ => format!("{value:.2}").trim_end_matches('0').trim_end_matches('.').to_owned(),
    }
}

/// A date counts as its seconds.
fn read_number(value: &Value) -> Option<f64> {
    let of_time = |text: &str| {
        let time = text.parse::<jiff::Timestamp>().ok();
        time.or_else(|| jiff::tz::TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())
            .map(|time| time.as_second() as f64)
    };
    let own = value
        .as_f64()
        .or_else(|| value.as_str().and_then(|text| text.parse().ok().or_else(|| of_time(text))));
    own.filter(|own| own.is_finite())
}

impl Chart {
    fn label(&self, at: usize) -> String {
        self.labels.get(at).map(json::plain).unwrap_or_default()
    }

    /// One for each item of the list or the map in `data`.
    fn rows(&self) -> Option<Vec<Row>> {
        let row = |name: String, item: &Value| {
            let named = ["label", "name"].iter().find_map(|key| item.get(key)).map_or(name, json::plain);
            let keys = ["value", "values", "data", "x", "y", "start", "end"];
            let members: Vec<_> = if item.is_object() {
                keys.iter().filter_map(|key| item.get(key)).collect()
            } else {
                vec![item]
            };
            let flat = members
                .into_iter()
                .flat_map(|own| own.as_array().map_or(std::slice::from_ref(own), Vec::as_slice));
            Some((named, flat.map(read_number).collect::<Option<Vec<_>>>().filter(|own| !own.is_empty())?))
        };
        match &self.data {
            Value::Array(items) => {
                items.iter().enumerate().map(|(at, item)| row(self.label(at), item)).collect()
            }
            Value::Object(members) => members.iter().map(|(name, item)| row(name.clone(), item)).collect(),
            _ => None,
        }
    }
}

pub fn of_text(text: &str, width: usize) -> Result<Vec<Line>> {
    draw(&slon::parse(text.trim()).map_err(|error| Error::argument(error.to_string()))?, width)
}

pub fn draw(given: &Value, width: usize) -> Result<Vec<Line>> {
    let chart =
        Chart::deserialize(given).map_err(|error| Error::argument(format!("That is no chart: {error}.")))?;
    let is_bounded =
        |rows: &Vec<Row>| (1..=MAX_VALUES).contains(&rows.iter().map(|(_, values)| values.len()).sum());
    let rows = chart.rows().filter(is_bounded);
    let rows = rows.ok_or_else(|| {
        Error::argument(format!("`data` must hold from 1 to {MAX_VALUES} numbers, and nothing else."))
    })?;
    if matches!(chart.r#type, Shape::Scatter | Shape::Timeline)
        && rows.iter().any(|(_, values)| values.len() != 2)
    {
        return Err(Error::argument("For this type, each item of `data` is a pair."));
    }
    let (width, is_flat) = (width.clamp(20, MAX_WIDTH), rows.iter().all(|(_, values)| values.len() == 1));
    let all: Vec<_> = rows.iter().flat_map(|(_, values)| values).copied().collect();
    let series = if is_flat { vec![(String::new(), all.clone())] } else { rows.clone() };
    let ends = |rows: &[Row]| [0, rows.len() - 1].map(|at| rows[at].0.clone());
    let body = match chart.r#type {
        Shape::Bars => bars(&spread(&chart, rows), width),
        Shape::Histogram => bars(&bins(&all), width),
        Shape::Sparkline => shades(&series, "▁▂▃▄▅▆▇█", 1, width),
        Shape::Heatmap => shades(&series, "·░▒▓█", 3, width),
        Shape::Boxplot => boxes(&series, width),
        Shape::Timeline => spans(&rows, width),
        Shape::Scatter => {
            let Range(left, right) = Range::of(rows.iter().map(|(_, pair)| pair[0]));
            plot(
                &[rows.iter().map(|(_, pair)| (pair[0], pair[1])).collect()],
                false,
                [left, right].map(number),
                width,
            )
        }
        Shape::Line => {
            let points =
                series.iter().map(|(_, values)| (0..).map(f64::from).zip(values.iter().copied()).collect());
            let ends = if is_flat {
                ends(&rows)
            } else {
                [0, chart.labels.len().saturating_sub(1)].map(|at| chart.label(at))
            };
            let key = series
                .iter()
                .zip(INKS.iter().cycle())
                .filter(|((name, _), _)| !is_flat && chart.labels.iter().all(|own| own != name));
            let key = key.fold(Line::default(), |line, ((name, _), ink)| {
                line.and(*ink, "● ").and(Ink::Plain, format!("{name}  "))
            });
            [
                plot(&points.collect::<Vec<_>>(), true, ends, width),
                Vec::from_iter(Some(key).filter(|key| !key.is_empty())),
            ]
            .concat()
        }
    };
    let title = Some(Line::of(Ink::Bold, &chart.title)).filter(|title| !title.is_empty());
    Ok(title.into_iter().chain(body).flat_map(|line| line.split()).map(|line| line.clipped(width)).collect())
}

/// A row for each number.
fn spread(chart: &Chart, rows: Vec<Row>) -> Vec<Row> {
    let each = |(name, values): Row| match values.len() {
        1 => vec![(name, values)],
        _ => values
            .iter()
            .enumerate()
            .map(|(at, own)| (format!("{name} {}", chart.label(at)), vec![*own]))
            .collect(),
    };
    rows.into_iter().flat_map(each).collect()
}

fn bins(values: &[f64]) -> Vec<Row> {
    let Range(low, high) = Range::of(values.iter().copied());
    let count = if high > low { BINS.min(values.len().isqrt() + 1) } else { 1 };
    let edge = |at: usize| low + (high - low) * at as f64 / count as f64;
    let bin = |at: usize| {
        let inside =
            values.iter().filter(|own| **own >= edge(at) && (**own < edge(at + 1) || at + 1 == count));
        (format!("{} to {}", number(edge(at)), number(edge(at + 1))), vec![inside.count() as f64])
    };
    (0..count).map(bin).collect()
}

/// Each row's name, what `mark` draws in the room that is left, and `note`.
fn labelled(
    rows: &[Row],
    width: usize,
    note: impl Fn(&[f64]) -> String,
    mark: impl Fn(&[f64], usize) -> String,
) -> Vec<Line> {
    let names: Vec<_> = rows
        .iter()
        .map(|(name, _)| Line::of(Ink::Plain, common::text::one_line(name)).clipped(width / 3))
        .collect();
    let left = names.iter().map(Line::width).max().filter(|own| *own > 0).map_or(0, |own| own + 1);
    let right = rows.iter().map(|(_, values)| note(values).len()).max().unwrap_or(0);
    let room = width.saturating_sub(left + right + 1).max(4);
    let line = |(name, (_, values)): (Line, &Row)| {
        let gap = " ".repeat(left - name.width());
        name.and(Ink::Plain, gap)
            .and(Ink::Cyan, mark(values, room))
            .and(Ink::Dim, format!(" {}", note(values)))
    };
    names.into_iter().zip(rows).map(line).collect()
}

fn stretch(from: usize, to: usize) -> String {
    " ".repeat(from.min(to)) + &"█".repeat(from.abs_diff(to))
}

fn bars(rows: &[Row], width: usize) -> Vec<Line> {
    let range = Range::of(rows.iter().map(|(_, values)| values[0]).chain([0.0]));
    labelled(
        rows,
        width,
        |values| number(values[0]),
        |values, room| stretch(range.place(0.0, room + 1), range.place(values[0], room + 1)),
    )
}

fn spans(rows: &[Row], width: usize) -> Vec<Line> {
    // Seconds since 1970 are far above any count of days or weeks.
    let shown = |own: f64| match jiff::Timestamp::from_second(own as i64) {
        Ok(time) if own.abs() > 1e7 => time.strftime("%Y-%m-%d").to_string(),
        _ => number(own),
    };
    let range = Range::of_rows(rows);
    labelled(
        rows,
        width,
        |pair| format!("{} to {}", shown(pair[0]), shown(pair[1])),
        |pair, room| {
            let (from, to) =
                (range.place(pair[0].min(pair[1]), room), range.place(pair[0].max(pair[1]), room));
            format!("{:room$}", stretch(from, to + 1))
        },
    )
}

fn extent(values: &[f64]) -> String {
    let Range(low, high) = Range::of(values.iter().copied());
    format!("{} to {}", number(low), number(high))
}

/// A character for each value, or for the mean of those that must share one.
fn shades(rows: &[Row], scale: &str, cell: usize, width: usize) -> Vec<Line> {
    let (scale, range): (Vec<_>, _) = (scale.chars().collect(), Range::of_rows(rows));
    labelled(rows, width, extent, |values, room| {
        let shade =
            |part: &[f64]| scale[range.place(part.iter().sum::<f64>() / part.len() as f64, scale.len())];
        let cell = (room / values.len()).clamp(1, cell);
        values
            .chunks(values.len().div_ceil(room))
            .flat_map(|part| std::iter::repeat_n(shade(part), cell))
            .collect()
    })
}

fn boxes(rows: &[Row], width: usize) -> Vec<Line> {
    let quartiles = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let at = |place: f64| {
            sorted[place as usize] + place.fract() * (sorted[place.ceil() as usize] - sorted[place as usize])
        };
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| at(share * (sorted.len() - 1) as f64))
    };
    let range = Range::of_rows(rows);
    labelled(
        rows,
        width,
        |values| format!("{}, median {}", extent(values), number(quartiles(values)[2])),
        |values, room| {
            let [low, first, median, third, high] = quartiles(values).map(|own| range.place(own, room));
            let mark = |at| match at {
                _ if at == median => '█',
                _ if (first..=third).contains(&at) => '▒',
                _ if (low..=high).contains(&at) => '─',
                _ => ' ',
            };
            (0..room).map(mark).collect()
        },
    )
}

/// In Braille, whose characters have two dots by four.
fn plot(series: &[Vec<(f64, f64)>], is_joined: bool, [first, last]: [String; 2], width: usize) -> Vec<Line> {
    const DOTS: [[u32; 4]; 2] = [[1, 2, 4, 64], [8, 16, 32, 128]];
    let (across, up) = (
        Range::of(series.iter().flatten().map(|own| own.0)),
        Range::of(series.iter().flatten().map(|own| own.1)),
    );
    let (low, high) = (number(up.0), number(up.1));
    let margin = low.len().max(high.len());
    let columns = width.saturating_sub(margin + 2).max(4);
    let mut cells = vec![vec![(0, Ink::Plain); columns]; PLOT_ROWS];
    for (points, ink) in series.iter().zip(INKS.iter().cycle()) {
        let dots: Vec<_> = points
            .iter()
            .map(|(x, y)| (across.place(*x, 2 * columns), 4 * PLOT_ROWS - 1 - up.place(*y, 4 * PLOT_ROWS)))
            .collect();
        for (at, from) in dots.iter().enumerate() {
            let to = dots.get(at + 1).filter(|_| is_joined).unwrap_or(from);
            let steps = from.0.abs_diff(to.0).max(from.1.abs_diff(to.1)).max(1);
            for step in 0..=steps {
                let between =
                    |from: usize, to: usize| (from * (steps - step) + to * step + steps / 2) / steps;
                let (x, y) = (between(from.0, to.0), between(from.1, to.1));
                let cell = &mut cells[y / 4][x / 2];
                *cell = (cell.0 | DOTS[x % 2][y % 4], *ink);
            }
        }
    }
    let row = |(at, cells): (usize, &Vec<(u32, Ink)>)| {
        let label = if at == 0 {
            &*high
        } else if at == PLOT_ROWS - 1 {
            &*low
        } else {
            ""
        };
        let dotted =
            |dots: u32| char::from_u32(0x2800 + dots).filter(|_| dots > 0).unwrap_or(' ').to_string();
        cells.iter().fold(Line::of(Ink::Dim, format!("{label:>margin$} │")), |line, (dots, ink)| {
            line.and(*ink, dotted(*dots))
        })
    };
    let gap = columns.saturating_sub(first.chars().count());
    let axis =
        [format!("{:margin$} └{}", "", "─".repeat(columns)), format!("{:margin$}  {first}{last:>gap$}", "")];
    let axis = axis.into_iter().filter(|text| !text.trim().is_empty()).map(|text| Line::of(Ink::Dim, text));
    cells.iter().enumerate().map(row).chain(axis).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bars_are_in_proportion_and_start_at_zero() {
        let lines = of_text("(type: bars, title: Sales, data: (a: 10, bb: 5, c: -5))", 22).unwrap();
        let expected = ["Sales", "a       ███████████ 10", "bb      ██████ 5", "c  █████ -5"];
        assert_eq!(lines.iter().map(Line::text).collect::<Vec<_>>(), expected);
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
        for shape in ["line", "bars", "sparkline", "histogram", "heatmap", "scatter", "boxplot", "timeline"] {
            for (data, width) in samples.iter().flat_map(|data| [20, 33, 200].map(|width| (data, width))) {
                let lines = draw(&json!({"type": shape, "data": data}), width).unwrap();
                assert!(!lines.is_empty() && lines.iter().all(|line| line.width() <= width), "{shape}");
            }
            assert!(draw(&json!({"type": shape, "data": ["x"]}), 80).is_err());
        }
        let of_size = |size| draw(&json!({"type": "line", "data": vec![1; size]}), 80).is_ok();
        assert!(of_size(MAX_VALUES) && !of_size(MAX_VALUES + 1));
    }
}
