//! PowerPoint: each slide's title, text, tables, charts, diagrams, pictures and notes.

use std::collections::BTreeMap;

use common::text::one_line;
use roxmltree::Node;

use crate::package::{Package, Relations, picture};
use crate::xml::{attribute, children, descendants, find, name, parse};
use crate::{Outcome, table};

pub fn convert(package: &mut Package<'_>, main: &str) -> Outcome<String> {
    let (relations, source) = (package.relations(main)?, package.text(main)?);
    let presentation = parse(&source)?;
    let mut blocks = Vec::new();
    for (number, part) in
        descendants(presentation.root(), "sldId").filter_map(|slide| relations.target(slide)).enumerate()
    {
        let (relations, source) = (package.relations(part)?, package.text(part)?);
        blocks.push(format!("<!-- Slide {} -->", number + 1));
        shapes(parse(&source)?.root(), package, &relations, &mut blocks)?;
        let notes = package.related(&relations, "notesSlide")?;
        let notes = parse(&notes)?;
        let notes: String =
            descendants(notes.root(), "sp").filter(|shape| role(*shape) == Some("body")).map(text).collect();
        blocks.extend((!notes.trim().is_empty()).then(|| format!("### Notes\n\n{notes}")));
    }
    Ok(blocks
        .iter()
        .map(|block| block.trim())
        .filter(|block| !block.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n"))
}

fn role<'a>(shape: Node<'a, '_>) -> Option<&'a str> {
    attribute(find(shape, &["nvSpPr", "nvPr", "ph"])?, "type")
}

fn shapes(
    parent: Node<'_, '_>,
    package: &mut Package<'_>,
    relations: &Relations,
    blocks: &mut Vec<String>,
) -> Outcome<()> {
    let is_title = |shape: &Node<'_, '_>| matches!(role(*shape), Some("title" | "ctrTitle"));
    blocks.extend(
        parent
            .children()
            .filter(is_title)
            .map(|title| one_line(&text(title)))
            .filter(|title| !title.is_empty())
            .map(|title| format!("# {title}")),
    );
    for node in parent.children().filter(|node| !is_title(node)) {
        match (name(node), relations.target(node).filter(|part| package.has(part))) {
            ("Fallback", _) => {}
            ("sp", _) if role(node) == Some("sldNum") => {}
            ("sp", _) => blocks.push(text(node)),
            ("pic", _) => {
                let description =
                    find(node, &["nvPicPr", "cNvPr"]).and_then(|properties| attribute(properties, "descr"));
                blocks.push(picture(
                    description,
                    descendants(node, "blip").find_map(|image| relations.target(image)),
                ));
            }
            ("tbl", _) => blocks.push(table::markdown(
                children(node, "tr").map(|row| children(row, "tc").map(text).collect()).collect(),
            )?),
            ("chart", Some(part)) => blocks.push(chart(parse(&package.text(part)?)?.root())?),
            // SmartArt.
            ("relIds", Some(part)) => blocks.push(text(parse(&package.text(part)?)?.root())),
            _ => shapes(node, package, relations, blocks)?,
        }
    }
    Ok(())
}

/// A line for each paragraph, indented by its level.
fn text(shape: Node<'_, '_>) -> String {
    let line = |paragraph: Node<'_, '_>| {
        let level = find(paragraph, &["pPr"])
            .and_then(|properties| attribute(properties, "lvl")?.parse::<u8>().ok())
            .unwrap_or(0);
        let pieces = paragraph.descendants().filter_map(|node| match name(node) {
            "t" => node.text(),
            tag => (tag == "br").then_some("\n"),
        });
        let bullet =
            if level > 0 { format!("{}* ", "  ".repeat(usize::from(level) - 1)) } else { String::new() };
        Some(pieces.collect::<String>())
            .filter(|words| !words.trim().is_empty())
            .map(|words| format!("{bullet}{words}\n"))
    };
    descendants(shape, "p").filter_map(line).collect()
}

/// The figures that the chart was drawn from.
fn chart(root: Node<'_, '_>) -> Outcome<String> {
    let points = |series: Node<'_, '_>, tags: &[&str]| -> BTreeMap<u32, String> {
        let points = series
            .children()
            .filter(|node| tags.contains(&name(*node)))
            .flat_map(|node| descendants(node, "pt"));
        points
            .filter_map(|point| {
                Some((attribute(point, "idx")?.parse().ok()?, find(point, &["v"])?.text()?.to_owned()))
            })
            .collect()
    };
    let (mut header, mut categories, mut columns) =
        (vec!["Category".to_owned()], BTreeMap::new(), Vec::new());
    for series in descendants(root, "ser") {
        header.push(
            points(series, &["tx"])
                .into_values()
                .next()
                .unwrap_or_else(|| format!("Series {}", header.len())),
        );
        let values = points(series, &["val", "yVal"]);
        values.keys().for_each(|at| _ = categories.entry(*at).or_insert_with(String::new));
        categories.extend(points(series, &["cat", "xVal"]));
        columns.push(values);
    }
    let row = |(at, category): (u32, String)| {
        [category]
            .into_iter()
            .chain(columns.iter().map(|values| values.get(&at).cloned().unwrap_or_default()))
            .collect()
    };
    let title = find(root, &["chartSpace", "chart", "title"])
        .map(|title| format!(": {}", one_line(&text(title))))
        .unwrap_or_default();
    Ok(format!(
        "### Chart{title}\n\n{}",
        table::markdown([header].into_iter().chain(categories.into_iter().map(row)).collect())?
    ))
}
