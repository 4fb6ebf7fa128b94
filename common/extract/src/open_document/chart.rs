//! A chart, as its titles and the table of figures that it keeps.

use indexmap::IndexSet;
use roxmltree::Node;

use super::tables::{cells, rows};
use super::{characters, drawings, values};
use crate::model::{Block, Cell, Inline, Table};
use crate::office::number_format::general;
use crate::xml::{attribute, children, descendants, find, name, number};

pub fn read(chart: Node<'_, '_>) -> Vec<Block> {
    let text_of = |owner, part| find(owner, &[part]).map(characters).filter(|text| !text.is_empty());
    let classes = descendants(chart, "series")
        .filter_map(|series| attribute(series, "class").or(attribute(chart, "class")));
    let kinds: IndexSet<_> = classes.map(kind).collect();
    let kinds =
        if kinds.is_empty() { String::new() } else { format!(" ({})", Vec::from_iter(kinds).join(", ")) };
    let mut blocks =
        vec![Block::paragraph(format!("Chart{kinds}: {}", text_of(chart, "title").unwrap_or_default()))];
    blocks.extend(
        ["subtitle", "footer"].into_iter().filter_map(|part| text_of(chart, part)).map(Block::paragraph),
    );
    let mut categories = "Category".to_owned();
    for axis in descendants(chart, "axis") {
        match (attribute(axis, "dimension"), text_of(axis, "title")) {
            (Some("x"), Some(title)) if find(axis, &["categories"]).is_some() => categories = title,
            (Some("x"), Some(title)) => blocks.push(Block::paragraph(format!("X axis: {title}"))),
            (Some("z"), Some(title)) => blocks.push(Block::paragraph(format!("Series axis: {title}"))),
            (_, Some(title)) => blocks.push(Block::paragraph(format!("Value axis: {title}"))),
            (_, None) => {}
        }
    }
    match find(chart, &["table"]) {
        Some(source) => blocks.push(figures(source, categories)),
        None => blocks.extend(references(chart)),
    }
    let labels = descendants(chart, "data-point").filter(|point| find(*point, &["data-label"]).is_some());
    let shapes = chart.children().filter(|node| drawings::is_shape(*node));
    blocks.extend(labels.chain(shapes).map(|node| Block::paragraph(characters(node))));
    blocks
}

/// Excel keeps no figures in a chart, but only the addresses of the cells that hold them.
fn references(chart: Node<'_, '_>) -> Vec<Block> {
    let line = |node: Node<'_, '_>| {
        let (subject, cells) = match name(node) {
            "categories" => ("Categories".to_owned(), attribute(node, "cell-range-address")?),
            "domain" => ("X values".to_owned(), attribute(node, "cell-range-address")?),
            "series" => (
                attribute(node, "label-cell-address").map_or("Series".to_owned(), |cell| {
                    format!("Series named in {}", values::reference(cell))
                }),
                attribute(node, "values-cell-range-address")?,
            ),
            _ => return None,
        };
        Some(Block::paragraph(format!("{subject}: {}", values::reference(cells)).replace('$', "")))
    };
    let lines: Vec<_> = chart.descendants().filter_map(line).collect();
    if lines.is_empty() { vec![Block::unread("chart data that is stored outside the chart")] } else { lines }
}

fn kind(class: &str) -> &str {
    match class.rsplit(':').next().unwrap_or(class) {
        "circle" => "pie",
        "ring" => "doughnut",
        kind => kind,
    }
}

fn figures(source: Node<'_, '_>, categories: String) -> Block {
    let mut table = Table::default();
    table.add(Cell::at(0, 0, vec![Inline::plain(categories)]));
    for (rows, row) in rows(source) {
        for (columns, cell) in cells(row) {
            // A category of several levels is a list. A shape in a cell only names the range that it came from.
            let levels = children(cell, "list").flat_map(|list| descendants(list, "p"));
            let texts: Vec<_> =
                children(cell, "p").chain(levels).map(characters).filter(|text| !text.is_empty()).collect();
            let text = match number::<f64>(cell, "value") {
                Some(value) if !value.is_finite() => continue,
                Some(value) => general(value),
                None => texts.join(" / "),
            };
            table.add(Cell::at(rows.start, columns.start, vec![Inline::plain(text)]));
        }
    }
    Block::Table(table)
}
