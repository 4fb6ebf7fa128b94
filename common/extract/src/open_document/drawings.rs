//! Frames and shapes: pictures, text boxes, formulas, charts and embedded documents.

use roxmltree::Node;

use super::{Reader, characters, document, has_content};
use crate::model::pictures::{is_description, is_on_web};
use crate::model::{Block, Inline};
use crate::package::beside;
use crate::xml::{attribute, children, find, name};
use crate::{Failure, Outcome, mathml};

/// Of documents within documents.
const MAX_EMBEDDING: usize = 4;

pub fn is_shape(node: Node<'_, '_>) -> bool {
    node.tag_name()
        .namespace()
        .is_some_and(|space| space.ends_with(":drawing:1.0") || space.ends_with(":dr3d:1.0"))
}

impl<'a> Reader<'a, '_> {
    /// Adds what fits into a line to `line`, and the rest to the floating blocks.
    pub(super) fn shape(&mut self, shape: Node<'a, 'a>, line: &mut Vec<Inline>) -> Outcome<()> {
        if self.is_hidden(shape) || attribute(shape, "placeholder") == Some("true") {
            return Ok(());
        }
        match name(shape) {
            "frame" => self.frame(shape, line)?,
            "control" => line.extend(self.control(shape)),
            "page-thumbnail" => {}
            _ => {
                let blocks = self.blocks(shape)?;
                if blocks.is_empty() {
                    line.extend(
                        description(shape).map(|description| Inline::picture(Some(&description), None)),
                    );
                }
                self.floating.extend(blocks);
            }
        }
        Ok(())
    }

    /// Whether `shape` is hidden, by itself or with its layer. One that holds something is named in the warnings.
    pub(super) fn is_hidden(&mut self, shape: Node<'a, 'a>) -> bool {
        let hides = |node: Node<'_, '_>| matches!(attribute(node, "display"), Some("none" | "printer"));
        let layer = attribute(shape, "layer");
        let layers = find(self.styles.shared, &["master-styles", "layer-set"]);
        let is_hidden = hides(shape)
            || layers
                .iter()
                .flat_map(Node::children)
                .any(|other| attribute(other, "name") == layer && hides(other));
        if is_hidden && has_content(shape) {
            self.warnings.add("Hidden shapes are left out");
        }
        is_hidden
    }

    /// A frame holds one thing in several forms, the best first: a chart, and then a picture of it.
    fn frame(&mut self, frame: Node<'a, 'a>, line: &mut Vec<Inline>) -> Outcome<()> {
        let is_content = |node: &Node<'_, '_>| {
            node.is_element() && !matches!(name(*node), "title" | "desc" | "event-listeners" | "glue-point")
        };
        let Some(content) = frame.children().find(is_content) else { return Ok(()) };
        let description = description(frame);
        let unread = |what: &str| {
            Inline::Unread(description.as_ref().map_or(what.to_owned(), |text| format!("{what}, {text}")))
        };
        let blocks = match name(content) {
            "table" => self.text_table(content)?,
            "image" => {
                let is_outside = |file: &str| {
                    file.starts_with("../") || file.starts_with('/') || file.contains([':', '\\'])
                };
                let file = attribute(content, "href").filter(|file| !is_outside(file) || is_on_web(file));
                line.push(Inline::picture(description.as_deref(), file));
                self.blocks(content)?
            }
            "object" | "object-ole" => match self.object(content)? {
                Some(blocks) => match &blocks[..] {
                    [Block::Formula(latex)] => {
                        line.push(Inline::Formula(latex.clone()));
                        return Ok(());
                    }
                    _ => blocks,
                },
                None => {
                    line.push(unread("embedded object"));
                    return Ok(());
                }
            },
            "plugin" | "applet" | "floating-frame" => {
                line.push(unread(if name(content) == "plugin" { "sound or video" } else { "embedded page" }));
                return Ok(());
            }
            _ => self.blocks(content)?,
        };
        self.floating.extend(blocks);
        Ok(())
    }

    /// An embedded OpenDocument, if that is what `object` is.
    fn object(&mut self, object: Node<'a, 'a>) -> Outcome<Option<Vec<Block>>> {
        if let Some(math) = children(object, "math").next() {
            return Ok(mathml::Element::of_xml(math).latex().map(|latex| vec![Block::Formula(latex)]));
        }
        let folder = beside(self.folder, attribute(object, "href").unwrap_or_default()) + "/";
        let is_within = folder.len() > self.folder.len() + 1 && folder.starts_with(self.folder);
        if !is_within
            || folder.matches('/').count() > MAX_EMBEDDING
            || !self.package.has(&format!("{folder}content.xml"))
        {
            return Ok(None);
        }
        match document(self.package, &folder, self.warnings) {
            Err(Failure::Damaged(_)) => Ok(None),
            outcome => outcome,
        }
    }
}

/// What the author wrote for those who cannot see a shape.
fn description(shape: Node<'_, '_>) -> Option<String> {
    let texts = ["title", "desc"].into_iter().filter_map(|part| find(shape, &[part])).map(characters);
    let mut texts: Vec<_> = texts.filter(|text| is_description(text)).collect();
    texts.dedup();
    (!texts.is_empty()).then(|| texts.join(": "))
}
