//! An `oafPrintChart` block as it is written, and the rows of numbers that its many shapes of `data` stand for.

use common::console::style::Ink;
use common::text::quoted;
use common::{Error, Members, Result, json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::marks::Unit;

pub const MAX_VALUES: usize = 10_000;
const TYPES: [(&str, Shape); 20] = [
    ("line", Shape::Line),
    ("chart", Shape::Line),
    ("bars", Shape::Bars),
    ("bar", Shape::Bars),
    ("printbars", Shape::Bars),
    ("divergingbars", Shape::Bars),
    ("stackedcolumns", Shape::Bars),
    ("pie", Shape::Shares),
    ("donut", Shape::Shares),
    ("stackedbar", Shape::Shares),
    ("treemap", Shape::Shares),
    ("sparkline", Shape::Sparkline),
    ("histogram", Shape::Histogram),
    ("heatmap", Shape::Heatmap),
    ("scatter", Shape::Scatter),
    ("boxplot", Shape::Boxplot),
    ("timeline", Shape::Timeline),
    ("bullet", Shape::Bullet),
    ("statusmatrix", Shape::Statuses),
    ("status-matrix", Shape::Statuses),
];

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Shape {
    #[default]
    Line,
    Bars,
    /// Parts of a whole, as bars with their percentages.
    Shares,
    Sparkline,
    Histogram,
    Heatmap,
    Scatter,
    Boxplot,
    Timeline,
    Bullet,
    Statuses,
}

#[derive(Deserialize)]
pub struct Chart {
    #[serde(default, rename = "type")]
    pub shape: Shape,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub labels: Vec<Value>,
    #[serde(alias = "values", alias = "series")]
    pub data: Value,
    #[serde(default)]
    pub options: Options,
    #[serde(alias = "x_axis", alias = "xLabel")]
    pub xlabel: Option<String>,
    #[serde(alias = "y_axis", alias = "yLabel")]
    pub ylabel: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub width: Option<usize>,
    pub height: Option<usize>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub unit: Unit,
    pub buckets: Option<usize>,
    pub x_labels: Vec<Value>,
    pub target: Option<f64>,
    pub ranges: Vec<f64>,
    label: Option<String>,
    labels: Vec<Value>,
    #[serde(alias = "yLabels")]
    series_labels: Vec<Value>,
    color: Option<String>,
    colors: Vec<String>,
    x_label: Option<String>,
    y_label: Option<String>,
    /// Palettes, characters and the like, which choose how the original draws.
    #[serde(flatten)]
    pub unused: Members,
}

#[derive(Clone, Default)]
pub struct Row {
    pub name: String,
    pub values: Vec<f64>,
    pub ink: Option<Ink>,
}

impl TryFrom<String> for Shape {
    type Error = String;

    fn try_from(name: String) -> Result<Shape, String> {
        let found = TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let known = || TYPES.map(|(known, _)| known).join(", ");
        found
            .map(|(_, shape)| *shape)
            .ok_or_else(|| format!("the type {} is none of {}", quoted(&name), known()))
    }
}

/// A date counts as its seconds.
pub fn read_number(value: &Value) -> Option<f64> {
    let of_time = |text: &str| {
        let time = text.parse::<jiff::Timestamp>().ok();
        time.or_else(|| jiff::tz::TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())
            .map(|time| time.as_second() as f64)
    };
    let number = value
        .as_f64()
        .or_else(|| value.as_str().and_then(|text| text.parse().ok().or_else(|| of_time(text))));
    number.filter(|number| number.is_finite())
}

/// By a colour's name or first letter, or by a status.
pub fn ink_of(name: &str) -> Option<Ink> {
    let name = name.trim().to_lowercase();
    let inks = [
        (Ink::Red, "red", "error fail failed down"),
        (Ink::Green, "green", "ok up success done"),
        (Ink::Yellow, "yellow", "warn warning"),
        (Ink::Blue, "blue", ""),
        (Ink::Magenta, "magenta", ""),
        (Ink::Cyan, "cyan", ""),
    ];
    let is_meant = |(_, colour, statuses): &(Ink, &str, &str)| {
        name.contains(colour)
            || name == colour[..1]
            || statuses.split_whitespace().any(|status| status == name)
    };
    inks.into_iter().find(is_meant).map(|(ink, ..)| ink)
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn text_at(texts: &[Value], at: usize) -> Option<String> {
    texts.get(at).map(json::plain)
}

impl Chart {
    /// Brings the shapes that only the original has to those that both have.
    pub fn read(given: &Value) -> Result<Chart> {
        let mut chart = Chart::deserialize(given)
            .map_err(|error| Error::argument(format!("That is no chart: {error}.")))?;
        let options = &mut chart.options;
        chart.xlabel = options.x_label.take().or(chart.xlabel);
        chart.ylabel = options.y_label.take().or(chart.ylabel);
        if chart.labels.is_empty() {
            chart.labels = std::mem::take(&mut options.labels);
        }
        if chart.labels.is_empty() && chart.shape == Shape::Line {
            chart.labels = std::mem::take(&mut options.x_labels);
        }
        match chart.shape {
            Shape::Bars if chart.data.is_string() => chart.read_bars_text()?,
            Shape::Bars => chart.read_columns(),
            Shape::Heatmap | Shape::Statuses => chart.read_matrix(),
            Shape::Line => chart.read_records(),
            _ => {}
        }
        Ok(chart)
    }

    /// `int 42:red:CPU 87:yellow:Mem -max:100`.
    fn read_bars_text(&mut self) -> Result<()> {
        let text = json::plain(&self.data);
        let mut words = text.split_whitespace();
        self.options.unit = Unit::from(words.next().unwrap_or_default().to_owned());
        if matches!(self.options.unit, Unit::Suffix(_)) {
            return Err(Error::argument(
                "As a text, `data` is a unit such as `int`, and then `value:color:label` for each bar.",
            ));
        }
        let mut bars = Vec::new();
        for word in words {
            let mut parts = word.splitn(3, ':');
            match (parts.next().unwrap_or_default(), parts.next()) {
                ("-max", Some(most)) => self.options.max = read_number(&most.into()),
                ("-min", Some(least)) => self.options.min = read_number(&least.into()),
                ("-hsize", Some(width)) => self.options.width = width.parse().ok(),
                (value, color) => bars
                    .push(json!({"value": value, "color": color, "label": parts.next().unwrap_or_default()})),
            }
        }
        self.data = bars.into();
        Ok(())
    }

    /// `{label, values: {part: number}}` becomes a bar for each part.
    fn read_columns(&mut self) {
        let parts = |column: &Value| {
            let label = column["label"].as_str().unwrap_or_default();
            let bar = |(part, value): (&String, &Value)| json!({"label": format!("{label} {part}"), "value": value});
            Some(column["values"].as_object()?.iter().map(bar).collect::<Vec<_>>())
        };
        if let Some(columns) = items(&self.data).iter().map(parts).collect::<Option<Vec<_>>>() {
            self.data = columns.concat().into();
        }
    }

    /// `{values, xLabels, yLabels}`.
    fn read_matrix(&mut self) {
        if !self.data["values"][0].is_array() {
            return;
        }
        for (key, labels) in
            [("xLabels", &mut self.options.x_labels), ("yLabels", &mut self.options.series_labels)]
        {
            if labels.is_empty() {
                *labels = self.data[key].as_array().cloned().unwrap_or_default();
            }
        }
        self.data = self.data["values"].take();
    }

    /// Points such as `{x, y}` become one series, and other records a series for each member that is a number.
    fn read_records(&mut self) {
        let Some(records) = self.data.as_array() else { return };
        let Some(first) = records.first().and_then(Value::as_object) else { return };
        let is_number = |value: &Value| {
            value.is_number() || value.as_str().is_some_and(|text| text.parse::<f64>().is_ok())
        };
        if first.values().any(Value::is_array) {
            return;
        }
        let main = ["y", "value", "val"].into_iter().find(|key| first.contains_key(*key));
        let numeric = first
            .iter()
            .filter(|(key, value)| is_number(value) && !["label", "name"].contains(&key.as_str()));
        let keys: Vec<_> =
            main.map_or_else(|| numeric.map(|(key, _)| key.as_str()).collect(), |key| vec![key]);
        let column = |key: &str| records.iter().map(|record| record[key].clone()).collect::<Vec<_>>();
        let naming = first.keys().find(|key| !keys.contains(&key.as_str()) && *key != "color");
        if let Some(key) = naming.filter(|_| self.labels.is_empty()) {
            self.labels = column(key);
        }
        self.data = match keys[..] {
            [only] => column(only).into(),
            _ => Value::Object(keys.iter().map(|key| ((*key).to_owned(), column(key).into())).collect()),
        };
    }

    pub fn label(&self, at: usize) -> String {
        text_at(&self.labels, at).unwrap_or_default()
    }

    /// The name and the colour of the item at `at`.
    pub fn row(&self, at: usize, key: Option<&String>, item: &Value) -> Row {
        let options = &self.options;
        let name = (["label", "name"].iter().find_map(|key| item.get(key)).map(json::plain))
            .or_else(|| key.cloned())
            .or_else(|| text_at(&options.series_labels, at).filter(|_| item.is_array()))
            .or_else(|| text_at(&self.labels, at))
            .or_else(|| options.label.clone());
        let colour = ["color", "status"].iter().find_map(|key| item[key].as_str());
        let colour = colour.or(options.colors.get(at).or(options.color.as_ref()).map(String::as_str));
        let status = item["status"].as_str().map(|status| format!(" ({status})")).unwrap_or_default();
        Row { name: name.unwrap_or_default() + &status, values: Vec::new(), ink: colour.and_then(ink_of) }
    }

    /// The numbers of a flat list as one series.
    pub fn series(&self, rows: &[Row]) -> Row {
        let values = rows.iter().flat_map(|row| &row.values).copied().collect();
        let name = text_at(&self.options.series_labels, 0).or_else(|| self.options.label.clone());
        Row { name: name.unwrap_or_default(), values, ink: rows.first().and_then(|row| row.ink) }
    }

    /// One for each item of the list or the map in `data`.
    pub fn rows(&self) -> Result<Vec<Row>> {
        let row = |at: usize, key: Option<&String>, item: &Value| {
            let keys = ["value", "values", "data", "x", "y", "start", "end"];
            let members: Vec<_> = if item.is_object() {
                keys.iter().filter_map(|key| item.get(key)).collect()
            } else {
                vec![item]
            };
            let values: Vec<_> =
                members.into_iter().flat_map(items).map(read_number).collect::<Option<_>>()?;
            (!values.is_empty()).then(|| Row { values, ..self.row(at, key, item) })
        };
        let rows: Option<Vec<_>> = match &self.data {
            Value::Array(items) => items.iter().enumerate().map(|(at, item)| row(at, None, item)).collect(),
            single if self.shape == Shape::Bullet => row(0, None, single).map(|row| vec![row]),
            Value::Object(members) => {
                members.iter().enumerate().map(|(at, (key, item))| row(at, Some(key), item)).collect()
            }
            _ => None,
        };
        let is_bounded =
            |rows: &Vec<Row>| (1..=MAX_VALUES).contains(&rows.iter().map(|row| row.values.len()).sum());
        rows.filter(is_bounded).ok_or_else(|| {
            Error::argument(format!("`data` must hold from 1 to {MAX_VALUES} numbers, and nothing else."))
        })
    }
}
