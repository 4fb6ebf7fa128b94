//! DrawingML, which Word, Excel and PowerPoint share: the text of shapes, tables, charts and SmartArt.

mod bullets;
mod chart;
mod diagram;
mod table;
#[cfg(test)]
pub mod tests;
mod text;
mod text_style;

pub use chart::chart;
use roxmltree::Node;
pub use table::table;
pub use text::{TextReader, link, text_body};
pub use text_style::{ListStyle, has_effect};

use crate::Outcome;
use crate::model::pictures::is_description;
use crate::model::{Block, Inline, Warnings};
use crate::package::{Package, Relations};
use crate::xml::{attribute, descendants, elements, name};

/// What an `a:graphicData` shows. `relations` are those of the part that holds it.
pub fn graphic(
    graphic_data: Node<'_, '_>,
    package: &mut Package<'_>,
    relations: &Relations,
    warnings: &mut Warnings,
) -> Outcome<Vec<Block>> {
    let mut blocks = Vec::new();
    for content in elements(graphic_data) {
        match name(content) {
            "tbl" => blocks.push(table(content, &TextReader::new(relations), warnings)),
            "chart" => {
                blocks.extend(chart(relations.target(content).unwrap_or_default(), package, warnings)?)
            }
            "relIds" => blocks.extend(diagram::diagram(content, package, relations, warnings)?),
            "oleObj" => blocks.push(Block::unread(embedded_object(content))),
            "pic" => blocks.push(Block::Paragraph(vec![picture(content, relations)])),
            "lockedCanvas" => blocks.extend(loose_shapes(content, relations)),
            unknown => {
                blocks.push(Block::unread(match unknown {
                    "contentPart" => "ink",
                    "model3d" => "3D model",
                    "slicer" | "timeslicer" => "slicer",
                    "webextensionref" => "add-in",
                    _ => "drawing",
                }));
                blocks.extend(loose_shapes(content, relations));
            }
        }
    }
    Ok(blocks)
}

/// The text for those who cannot see a shape, from its `cNvPr`.
pub fn description<'a>(properties: Node<'a, '_>) -> Option<&'a str> {
    ["descr", "title"]
        .into_iter()
        .filter_map(|key| attribute(properties, key))
        .find(|text| is_description(text))
}

/// A `pic`, or anything else that is filled with an image.
pub fn picture(shape: Node<'_, '_>, relations: &Relations) -> Inline {
    Inline::picture(
        descendants(shape, "cNvPr").next().and_then(description),
        descendants(shape, "blip").find_map(|image| relations.target(image)),
    )
}

fn embedded_object(object: Node<'_, '_>) -> String {
    match attribute(object, "progId").or(attribute(object, "name")).filter(|program| !program.is_empty()) {
        Some(program) => format!("embedded object ({program})"),
        None => "embedded object".to_owned(),
    }
}

/// The text and the pictures of shapes that are drawn over a chart or on a canvas.
fn loose_shapes(parent: Node<'_, '_>, relations: &Relations) -> Vec<Block> {
    let blocks_of = |node: Node<'_, '_>| match name(node) {
        "txBody" => text_body(node, relations),
        "pic" => vec![Block::Paragraph(vec![picture(node, relations)])],
        _ => loose_shapes(node, relations),
    };
    elements(parent).into_iter().flat_map(blocks_of).collect()
}
