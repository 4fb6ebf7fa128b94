//! Drawing rows of numbers with characters.

use common::console::style::Ink;
use common::text::one_line;
use serde::Deserialize;

use super::block::{Options, Row};
use crate::line::Line;

const PLOT_ROWS: usize = 10;
const MAX_PLOT_ROWS: usize = 40;
const BINS: usize = 10;
const MAX_BINS: usize = 100;
const INKS: [Ink; 6] = [Ink::Cyan, Ink::Yellow, Ink::Green, Ink::Magenta, Ink::Blue, Ink::Red];

/// How numbers are written.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub enum Unit {
    #[default]
    Plain,
    Decimals(usize),
    Bytes,
    Metric,
    Suffix(String),
}

#[derive(Clone, Copy)]
pub struct Range(pub f64, pub f64);

/// The room and the options of one chart.
pub struct Canvas<'c> {
    pub width: usize,
    pub options: &'c Options,
}

/// A bullet graph's scale, and the marks on it.
pub struct Gauge {
    pub range: Range,
    pub target: Option<f64>,
    pub bands: Vec<f64>,
}

/// The points of one series of a plot.
pub struct Trace {
    pub points: Vec<(f64, f64)>,
    pub ink: Ink,
}

impl From<String> for Unit {
    fn from(name: String) -> Unit {
        match name.as_str() {
            "dec" => Unit::Plain,
            "int" => Unit::Decimals(0),
            "dec1" => Unit::Decimals(1),
            "dec2" => Unit::Decimals(2),
            "dec3" => Unit::Decimals(3),
            "dec4" => Unit::Decimals(4),
            "bytes" => Unit::Bytes,
            "si" => Unit::Metric,
            _ => Unit::Suffix(common::text::prefix_chars(&one_line(&name), 12).to_owned()),
        }
    }
}

impl Unit {
    fn show(&self, value: f64) -> String {
        let scaled = |step: f64, names: [&str; 5]| {
            let power =
                (1..5u8).take_while(|power| value.abs() >= step.powi(i32::from(*power))).last().unwrap_or(0);
            number(value / step.powi(i32::from(power))) + names[usize::from(power)]
        };
        match self {
            Unit::Decimals(places) if value.abs() < 1e15 => format!("{value:.places$}"),
            Unit::Plain | Unit::Decimals(_) => number(value),
            Unit::Bytes => scaled(1024.0, [" B", " KiB", " MiB", " GiB", " TiB"]),
            Unit::Metric => scaled(1000.0, ["", "k", "M", "G", "T"]),
            Unit::Suffix(suffix) => number(value) + suffix,
        }
    }
}

impl Range {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Range {
        let widened = |Range(low, high), value: f64| Range(value.min(low), value.max(high));
        values.into_iter().fold(Range(f64::MAX, f64::MIN), widened)
    }

    /// From 0 to `steps - 1`.
    fn place(self, value: f64, steps: usize) -> usize {
        let share = if self.1 > self.0 { (value - self.0) / (self.1 - self.0) } else { 0.0 };
        ((share * steps.saturating_sub(1) as f64).round() as usize).min(steps.saturating_sub(1))
    }
}

pub fn number(value: f64) -> String {
    match value.abs() {
        size if size != 0.0 && !(0.01..1e15).contains(&size) => format!("{value:.2e}"),
        _ => format!("{value:.2}").trim_end_matches('0').trim_end_matches('.').to_owned(),
    }
}

/// The colour of the series at `at`.
pub fn ink_at(at: usize, row: &Row) -> Ink {
    row.ink.unwrap_or(INKS[at % INKS.len()])
}

fn stretch(from: usize, to: usize) -> String {
    " ".repeat(from.min(to)) + &"█".repeat(from.abs_diff(to))
}

fn all_values(rows: &[Row]) -> impl Iterator<Item = f64> {
    rows.iter().flat_map(|row| &row.values).copied()
}

impl Canvas<'_> {
    /// That of `values`, but for the ends that the options fix.
    fn range(&self, values: impl IntoIterator<Item = f64>) -> Range {
        let Range(low, high) = Range::of(values);
        Range(self.options.min.unwrap_or(low), self.options.max.unwrap_or(high))
    }

    fn extent(&self, Range(low, high): Range) -> String {
        format!("{} to {}", self.options.unit.show(low), self.options.unit.show(high))
    }

    /// Each row's name, padded to one width.
    pub fn names(&self, rows: &[Row]) -> Vec<Line> {
        let names: Vec<_> = rows
            .iter()
            .map(|row| Line::of(Ink::Plain, one_line(&row.name)).clipped(self.width / 3))
            .collect();
        let widest = names.iter().map(Line::width).max().unwrap_or(0);
        let padded = |name: Line| {
            let gap = widest + usize::from(widest > 0) - name.width();
            name.and(Ink::Plain, " ".repeat(gap))
        };
        names.into_iter().map(padded).collect()
    }

    /// Each row's name, what `mark` draws in the room that is left, and `note`. Both are given the row's place.
    fn labelled(
        &self,
        rows: &[Row],
        note: impl Fn(usize) -> String,
        mark: impl Fn(usize, usize) -> String,
    ) -> Vec<Line> {
        let names = self.names(rows);
        let notes: Vec<_> = (0..rows.len()).map(|at| Line::of(Ink::Dim, format!(" {}", note(at)))).collect();
        let taken = names.first().map_or(0, Line::width) + notes.iter().map(Line::width).max().unwrap_or(0);
        let room = self.width.saturating_sub(taken).max(4);
        let line = |(at, name): (usize, Line)| {
            name.and(rows[at].ink.unwrap_or(Ink::Cyan), mark(at, room)).join(&notes[at])
        };
        names.into_iter().enumerate().map(line).collect()
    }

    fn bars_on(&self, range: Range, rows: &[Row], note: impl Fn(f64) -> String) -> Vec<Line> {
        let bar = |at: usize, room: usize| {
            stretch(range.place(0.0, room + 1), range.place(rows[at].values[0], room + 1))
        };
        self.labelled(rows, |at| note(rows[at].values[0]), bar)
    }

    pub fn bars(&self, rows: &[Row]) -> Vec<Line> {
        self.bars_on(self.range(all_values(rows).chain([0.0])), rows, |value| self.options.unit.show(value))
    }

    pub fn shares(&self, rows: &[Row]) -> Vec<Line> {
        let total: f64 = all_values(rows).sum();
        let note = |value: f64| {
            format!(
                "{} ({:.0}%)",
                self.options.unit.show(value),
                if total > 0.0 { value / total * 100.0 } else { 0.0 }
            )
        };
        self.bars_on(Range(0.0, total), rows, note)
    }

    pub fn histogram(&self, series: &Row) -> Vec<Line> {
        let values = &series.values;
        let range = self.range(values.iter().copied());
        let Range(low, high) = range;
        let wanted = self.options.buckets.unwrap_or(BINS.min(values.len().isqrt() + 1));
        let count = if high > low { wanted.clamp(1, MAX_BINS) } else { 1 };
        let edge = |at: usize| low + (high - low) * at as f64 / count as f64;
        let bin = |at: usize| {
            // Values beyond a fixed end count in the outermost bins.
            let is_inside = |value: &&f64| {
                (at == 0 || **value >= edge(at)) && (at + 1 == count || **value < edge(at + 1))
            };
            let values = vec![values.iter().filter(is_inside).count() as f64];
            Row { name: self.extent(Range(edge(at), edge(at + 1))), values, ink: series.ink }
        };
        let bins: Vec<_> = (0..count).map(bin).collect();
        self.bars_on(Range::of(all_values(&bins).chain([0.0])), &bins, number)
    }

    pub fn bullets(&self, rows: &[Row], gauges: &[Gauge]) -> Vec<Line> {
        let unit = &self.options.unit;
        let note = |at: usize| {
            let target = gauges[at].target.map(|target| format!(", target {}", unit.show(target)));
            unit.show(rows[at].values[0]) + &target.unwrap_or_default()
        };
        self.labelled(rows, note, |at, room| {
            let Gauge { range, target, bands } = &gauges[at];
            let filled = range.place(rows[at].values[0], room + 1);
            let mark = |column: usize| match bands
                .iter()
                .filter(|end| range.place(**end, room + 1) <= column)
                .count()
            {
                _ if target.is_some_and(|target| range.place(target, room) == column) => '┃',
                _ if column < filled => '█',
                0 => '·',
                1 => '░',
                _ => '▒',
            };
            (0..room).map(mark).collect()
        })
    }

    pub fn spans(&self, rows: &[Row]) -> Vec<Line> {
        // Seconds since 1970 are far above any count of days or weeks, and milliseconds far above those.
        let shown = |value: f64| {
            let seconds = if value.abs() > 1e11 { value / 1000.0 } else { value };
            match jiff::Timestamp::from_second(seconds as i64) {
                Ok(time) if value.abs() > 1e7 => time.strftime("%Y-%m-%d").to_string(),
                _ => self.options.unit.show(value),
            }
        };
        let range = self.range(all_values(rows));
        let note = |at: usize| format!("{} to {}", shown(rows[at].values[0]), shown(rows[at].values[1]));
        self.labelled(rows, note, |at, room| {
            let Range(start, end) = Range::of(rows[at].values.iter().copied());
            format!("{:room$}", stretch(range.place(start, room), range.place(end, room) + 1))
        })
    }

    /// A character for each value, or for the mean of those that must share one.
    pub fn shades(&self, rows: &[Row], scale: &str, cell: usize) -> Vec<Line> {
        let scale: Vec<_> = scale.chars().collect();
        let range = self.range(all_values(rows));
        let note = |at: usize| self.extent(Range::of(rows[at].values.iter().copied()));
        self.labelled(rows, note, |at, room| {
            let values = &rows[at].values;
            let shade =
                |part: &[f64]| scale[range.place(part.iter().sum::<f64>() / part.len() as f64, scale.len())];
            let cell = (room / values.len()).clamp(1, cell);
            values
                .chunks(values.len().div_ceil(room))
                .flat_map(|part| std::iter::repeat_n(shade(part), cell))
                .collect()
        })
    }

    pub fn boxes(&self, rows: &[Row]) -> Vec<Line> {
        let quartiles = |at: usize| {
            let mut sorted = rows[at].values.clone();
            sorted.sort_by(f64::total_cmp);
            let value_at = |place: f64| {
                sorted[place as usize]
                    + place.fract() * (sorted[place.ceil() as usize] - sorted[place as usize])
            };
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| value_at(share * (sorted.len() - 1) as f64))
        };
        let range = self.range(all_values(rows));
        let note = |at: usize| {
            let extent = self.extent(Range::of(rows[at].values.iter().copied()));
            format!("{extent}, median {}", self.options.unit.show(quartiles(at)[2]))
        };
        self.labelled(rows, note, |at, room| {
            let [low, first, median, third, high] = quartiles(at).map(|value| range.place(value, room));
            let mark = |column| match column {
                _ if column == median => '█',
                _ if (first..=third).contains(&column) => '▒',
                _ if (low..=high).contains(&column) => '─',
                _ => ' ',
            };
            (0..room).map(mark).collect()
        })
    }

    /// In Braille, whose characters have two dots by four.
    pub fn plot(&self, traces: &[Trace], is_joined: bool, [first, last]: [String; 2]) -> Vec<Line> {
        const DOTS: [[u32; 4]; 2] = [[1, 2, 4, 64], [8, 16, 32, 128]];
        let points = || traces.iter().flat_map(|trace| &trace.points);
        let across = Range::of(points().map(|point| point.0));
        let up = self.range(points().map(|point| point.1));
        let [low, high] = [up.0, up.1].map(|end| self.options.unit.show(end));
        let margin = low.chars().count().max(high.chars().count());
        let columns = self.width.saturating_sub(margin + 2).max(4);
        let height = self.options.height.unwrap_or(PLOT_ROWS).clamp(2, MAX_PLOT_ROWS);
        let mut cells = vec![vec![(0, Ink::Plain); columns]; height];
        for Trace { points, ink } in traces {
            let dot = |(x, y): &(f64, f64)| {
                (across.place(*x, 2 * columns), 4 * height - 1 - up.place(*y, 4 * height))
            };
            let dots: Vec<_> = points.iter().map(dot).collect();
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
            let label = match at {
                0 => &*high,
                _ if at == height - 1 => &*low,
                _ => "",
            };
            let dotted =
                |dots: u32| char::from_u32(0x2800 + dots).filter(|_| dots > 0).unwrap_or(' ').to_string();
            let start = Line::of(Ink::Dim, format!("{label:>margin$} │"));
            cells.iter().fold(start, |line, (dots, ink)| line.and(*ink, dotted(*dots)))
        };
        let gap = columns.saturating_sub(first.chars().count());
        let axis = [
            format!("{:margin$} └{}", "", "─".repeat(columns)),
            format!("{:margin$}  {first}{last:>gap$}", ""),
        ];
        let axis =
            axis.into_iter().filter(|text| !text.trim().is_empty()).map(|text| Line::of(Ink::Dim, text));
        cells.iter().enumerate().map(row).chain(axis).collect()
    }
}
