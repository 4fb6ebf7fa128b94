//! A chart, as its titles and a table of the figures that it was drawn from.

mod classic;
mod extended;
mod labels;
mod points;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use common::text::one_line;
use indexmap::{IndexMap, IndexSet};
use roxmltree::Node;

use super::{loose_shapes, text_body};
use crate::Outcome;
use crate::model::{Block, Cell, Inline, Position, Table, Warnings, flatten, words};
use crate::package::{Package, Relations};
use crate::xml::{descendants, find, parse};

const HIDDEN_SERIES: &str = "Series that a chart does not show are left out";

/// What is displayed for each point, by the point's index.
type Column = BTreeMap<u32, String>;

#[derive(Default)]
struct Chart {
    title: String,
    kinds: IndexSet<String>,
    /// Lines about axes, trend lines and the like.
    remarks: Vec<Block>,
    series: Vec<Series>,
}

#[derive(Default)]
struct Series {
    name: String,
    categories: Categories,
    /// The values and what goes with them, each under its header.
    columns: Vec<(String, Column)>,
    /// The cells that hold the series, for when the chart has no copy of them.
    references: Vec<String>,
}

#[derive(Default, PartialEq, Eq, Hash)]
struct Categories {
    header: String,
    /// The outermost first.
    levels: Vec<Column>,
}

/// The chart in `part`, which is of the classic kinds or of those that Office 2016 added.
pub fn chart(part: &str, package: &mut Package<'_>, warnings: &mut Warnings) -> Outcome<Vec<Block>> {
    if !package.has(part) {
        return Ok(vec![Block::unread("chart")]);
    }
    let relations = package.relations(part)?;
    let source = package.text(part)?;
    let document = parse(&source)?;
    let space = document.root_element();
    let chart = match find(space, &["chartData"]) {
        Some(data) => extended::read(space, data, &relations, warnings),
        None => classic::read(space, &relations, warnings),
    };
    let mut blocks = chart.into_blocks(part.starts_with("xl/"));
    if let Some(part) = relations.of_type("chartUserShapes").find(|part| package.has(part)) {
        let relations = package.relations(part)?;
        blocks.extend(loose_shapes(parse(&package.text(part)?)?.root(), &relations));
    }
    Ok(blocks)
}

impl Chart {
    /// In a workbook, the cells that a series refers to are in the text too.
    fn into_blocks(self, is_in_workbook: bool) -> Vec<Block> {
        let mut caption = "Chart".to_owned();
        if !self.kinds.is_empty() {
            caption += &format!(" ({})", Vec::from_iter(self.kinds).join(", "));
        }
        let mut blocks = vec![Block::paragraph(format!("{caption}: {}", self.title))];
        blocks.extend(self.remarks);
        let mut tables: IndexMap<Categories, Vec<(String, Column)>> = IndexMap::new();
        for series in self.series {
            let lacks_values = series.columns.first().is_none_or(|(_, values)| values.is_empty());
            if !series.references.is_empty() {
                let mut line =
                    vec![Inline::plain(format!("{}: {} ", series.name, series.references.join(", ")))];
                if !is_in_workbook {
                    line.push(Inline::Unread("chart data that is stored outside the chart".into()));
                }
                blocks.push(Block::Paragraph(line));
            }
            if !lacks_values || series.references.is_empty() || !series.categories.levels.is_empty() {
                tables.entry(series.categories).or_default().extend(series.columns);
            }
        }
        blocks.extend(tables.into_iter().map(|(categories, columns)| table(categories, columns)));
        blocks
    }
}

/// The series that share `categories`, with a row for each point.
fn table(mut categories: Categories, columns: Vec<(String, Column)>) -> Block {
    let filled = categories.levels.last().into_iter().chain(columns.iter().map(|(_, column)| column));
    let points: BTreeSet<u32> = filled.flat_map(Column::keys).copied().collect();
    // Office numbers the points of a chart that has no categories.
    let innermost = categories.levels.pop().unwrap_or_else(|| {
        points.iter().map(|point| (*point, (u64::from(*point) + 1).to_string())).collect()
    });
    let groups = categories.levels.into_iter().map(|level| ("Group".to_owned(), level));
    let mut table = Table::default();
    for (at, (header, column)) in (0..).zip(groups.chain([(categories.header, innermost)]).chain(columns)) {
        table.add(Cell::at(0, at, vec![Inline::plain(header)]));
        for (point, text) in column {
            table.add(Cell::at(point.saturating_add(1), at, vec![Inline::plain(text)]));
        }
    }
    Block::Table(table)
}

/// The words of the title of a chart or an axis. One that was never typed has none.
fn title(owner: Node<'_, '_>, relations: &Relations) -> String {
    find(owner, &["title"]).map(|title| caption(title, relations)).unwrap_or_default()
}

/// The `tx` of a title, a label or a series, which is typed, or copied from cells.
fn caption(owner: Node<'_, '_>, relations: &Relations) -> String {
    let Some(text) = find(owner, &["tx"]) else { return String::new() };
    one_line(&match find(text, &["rich"]) {
        Some(body) => marked_words(flatten(text_body(body, relations))),
        None => descendants(text, "v").filter_map(|value| value.text()).collect::<Vec<_>>().join(" "),
    })
}

/// The words of `text`, in which `10` and a raised `6` do not become `106`.
fn marked_words(text: Vec<Inline>) -> String {
    let words_of = |inline: Inline| match inline {
        Inline::Text { text, style }
            if style.position == Position::Superscript
                && text.starts_with(|c: char| c.is_numeric() || matches!(c, '-' | '−')) =>
        {
            format!("^{text}")
        }
        Inline::Formula(latex) => format!("${latex}$"),
        Inline::Unread(_) => char::REPLACEMENT_CHARACTER.to_string(),
        other => words(&[other]),
    };
    text.into_iter().map(words_of).collect()
}
