//! Pictures, text boxes, charts and embedded objects, in DrawingML and in the older VML.

use roxmltree::Node;

use super::Reader;
use crate::Outcome;
use crate::model::Inline;
use crate::model::pictures::is_description;
use crate::office::drawing;
use crate::xml::{self, attribute, descendants, find, flag, name};

/// The kinds of `graphicData` that are made of shapes and pictures.
const SHAPES: [&str; 5] =
    ["picture", "wordprocessingShape", "wordprocessingGroup", "wordprocessingCanvas", "lockedCanvas"];

impl Reader<'_, '_> {
    pub(super) fn add_drawing(&mut self, node: Node<'_, '_>, line: &mut Vec<Inline>) -> Outcome<()> {
        if is_hidden(node) {
            self.warnings.add("Hidden shapes are left out");
            return Ok(());
        }
        match name(node) {
            "txbxContent" => {
                let blocks = self.story(node)?;
                self.floating.extend(blocks);
            }
            "txBody" => self.floating.extend(drawing::text_body(node, &self.relations)),
            "graphicData" if !is_shapes(node) => {
                let blocks = drawing::graphic(node, self.package, &self.relations, &mut self.warnings)?;
                self.floating.extend(blocks);
            }
            "pic" => {
                let part = descendants(node, "blip").find_map(|image| self.relations.target(image));
                line.push(Inline::picture(description(node), part));
            }
            "imagedata" if let Some(part) = self.relations.target(node) => {
                line.push(Inline::picture(
                    node.parent().and_then(|shape| attribute(shape, "alt")),
                    Some(part),
                ));
            }
            // WordArt, and watermarks.
            "textpath" => {
                line.extend(attribute(node, "string").map(|text| Inline::plain(format!("{text}\n"))))
            }
            "object" | "pict" if let Some(what) = embedded(node) => line.push(Inline::Unread(what)),
            "contentPart" | "ink" => line.push(Inline::Unread("ink".into())),
            _ => {
                for child in xml::elements(node) {
                    self.add_drawing(child, line)?;
                }
            }
        }
        Ok(())
    }
}

fn is_shapes(graphic: Node<'_, '_>) -> bool {
    attribute(graphic, "uri")
        .and_then(|uri| uri.rsplit('/').next())
        .is_some_and(|kind| SHAPES.contains(&kind))
}

/// The element that names and describes a frame, a shape or a picture.
fn identity<'a, 'x>(shape: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    [&["docPr"][..], &["cNvPr"], &["nvPicPr", "cNvPr"]].into_iter().find_map(|path| find(shape, path))
}

fn is_hidden(shape: Node<'_, '_>) -> bool {
    // Word writes a hidden, empty shape of its own wherever it defines a kind of shape.
    let has_content = || {
        shape
            .descendants()
            .any(|node| matches!(name(node), "t" | "blip" | "imagedata" | "textpath" | "chart"))
    };
    let is_off = identity(shape).is_some_and(|identity| flag(identity, "hidden") == Some(true))
        || attribute(shape, "style")
            .is_some_and(|style| style.replace(' ', "").contains("visibility:hidden"));
    is_off && has_content()
}

fn description<'a>(picture: Node<'a, '_>) -> Option<&'a str> {
    let frame = picture.ancestors().nth(3).filter(|frame| matches!(name(*frame), "inline" | "anchor"));
    let identities = || frame.into_iter().chain([picture]).filter_map(identity);
    let stated = |field| {
        identities().filter_map(|identity| attribute(identity, field)).find(|text| is_description(text))
    };
    stated("descr").or_else(|| stated("title"))
}

/// What another program draws in `object`, of which the file has only a picture.
fn embedded(object: Node<'_, '_>) -> Option<String> {
    object.children().find_map(|node| match name(node) {
        "OLEObject" | "objectEmbed" | "objectLink" => {
            let program = attribute(node, "ProgID").or(attribute(node, "progId"));
            Some(program.map_or("embedded object".to_owned(), |program| format!("embedded object {program}")))
        }
        "control" => Some("ActiveX control".to_owned()),
        _ => None,
    })
}
