//! What lies over a sheet's cells: text boxes, pictures, charts and diagrams.

use roxmltree::Node;

use super::address::Address;
use super::formulas;
use super::sheet::Sheet;
use crate::Outcome;
use crate::model::{Block, Inline, Warnings, flatten, words};
use crate::office::drawing;
use crate::package::{Package, Relations};
use crate::xml::{self, descendants, find, flag, name};

struct Reader<'r, 'b> {
    package: &'r mut Package<'b>,
    relations: Relations,
    warnings: &'r mut Warnings,
    has_hidden: bool,
}

/// Adds the objects of the drawing `part`, from the top of the sheet down.
pub fn add(part: &str, package: &mut Package, sheet: &mut Sheet, warnings: &mut Warnings) -> Outcome<()> {
    let source = package.text(part)?;
    let document = xml::parse(&source)?;
    let mut reader = Reader { relations: package.relations(part)?, package, warnings, has_hidden: false };
    let mut anchors: Vec<_> = document.root_element().children().filter(Node::is_element).collect();
    anchors.sort_by_cached_key(|anchor| corner(*anchor, "from"));
    for anchor in anchors {
        let mut blocks = Vec::new();
        reader.read(anchor, &mut blocks)?;
        // A chart with no copy of its values names their cells, and those sheets then need their labels.
        for block in &blocks {
            if let Block::Paragraph(line) = block
                && words(line).contains("!$")
            {
                sheet.mentions.extend(formulas::mentions(&words(line)).filter(|word| word.ends_with('!')));
            }
        }
        // A picture within one row, as in a catalogue, belongs to that row.
        let is_picture =
            matches!(&blocks[..], [Block::Paragraph(line)] if matches!(line[..], [Inline::Picture { .. }]));
        match (corner(anchor, "from"), corner(anchor, "to")) {
            (Some(from), Some(to)) if is_picture && from.row == to.row => {
                sheet.annotate(from, flatten(blocks))
            }
            _ => sheet.objects.extend(blocks),
        }
    }
    sheet.has_hidden_objects |= reader.has_hidden;
    Ok(())
}

fn corner(anchor: Node, which: &str) -> Option<Address> {
    let corner = descendants(anchor, which).next()?;
    let number = |name| find(corner, &[name])?.text()?.trim().parse().ok();
    Some(Address { row: number("row")?, column: number("col")? })
}

impl Reader<'_, '_> {
    fn read(&mut self, node: Node, blocks: &mut Vec<Block>) -> Outcome<()> {
        let properties = node.children().find(|child| name(*child).starts_with("nv"));
        let properties = properties.and_then(|properties| find(properties, &["cNvPr"]));
        if let Some(properties) = properties {
            // A control's or an embedded object's twin, which the sheet's VML drawing describes.
            if descendants(properties, "compatExt").next().is_some() {
                return Ok(());
            }
            if flag(properties, "hidden") == Some(true) {
                self.has_hidden |=
                    node.descendants().any(|it| matches!(name(it), "t" | "blip" | "graphicData"));
                return Ok(());
            }
        }
        let link =
            properties.and_then(|properties| self.relations.target(find(properties, &["hlinkClick"])?));
        let link = link.filter(|target| target.contains(':')).map(str::to_owned);
        let linked = |text: Vec<Inline>| match &link {
            Some(target) => Block::Paragraph(vec![Inline::Link { target: target.clone(), text }]),
            None => Block::Paragraph(text),
        };
        match name(node) {
            "sp" | "cxnSp" => {
                let text = find(node, &["txBody"]).map(|body| drawing::text_body(body, &self.relations));
                match text {
                    Some(text) if link.is_some() => blocks.push(linked(flatten(text))),
                    text => blocks.extend(text.unwrap_or_default()),
                }
            }
            "pic" => blocks.push(linked(vec![drawing::picture(node, &self.relations)])),
            "graphicData" => {
                blocks.extend(drawing::graphic(node, self.package, &self.relations, self.warnings)?)
            }
            "contentPart" => blocks.push(Block::unread("ink")),
            "AlternateContent" => {
                if let Some(choice) = node.first_element_child() {
                    self.read(choice, blocks)?;
                }
            }
            _ => {
                for child in node.children().filter(Node::is_element) {
                    self.read(child, blocks)?;
                }
            }
        }
        Ok(())
    }
}
