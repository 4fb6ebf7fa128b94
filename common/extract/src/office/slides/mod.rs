//! PowerPoint: each slide as its audience sees it, then its comments and its speaker's notes.

mod comments;
pub mod connectors;
pub mod geometry;
pub mod ground;
pub mod order;
mod shapes;
mod templates;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use self::geometry::Rectangle;
use self::shapes::{Role, Shape, ShapeReader};
use self::templates::{Template, Templates};
use super::drawing::{self, ListStyle};
use crate::model::{Block, Document, Warnings};
use crate::package::{Package, Relations};
use crate::xml::{attribute, children, descendants, find, flag, number, parse};
use crate::{Failure, Outcome, damaged};

const HIDDEN_SLIDES: &str = "Hidden slides are left out";

/// What the slides of one file share.
struct Deck<'p, 'b> {
    package: &'p mut Package<'b>,
    warnings: Warnings,
    /// The slides' size.
    page: Option<Rectangle>,
    is_right_to_left: bool,
    /// The number that the first slide shows.
    first_number: i64,
    /// The style of text outside placeholders.
    default_style: ListStyle,
    templates: Templates,
    /// The layouts and masters whose own shapes have been written.
    written_templates: HashSet<String>,
    /// The footers, and the texts of layouts and masters, that have been written.
    written_texts: HashSet<String>,
    authors: comments::Authors,
}

pub fn read(package: &mut Package<'_>, main: &str) -> Outcome<Document> {
    let relations = package.relations(main)?;
    let source = package.text(main)?;
    let document = parse(&source)?;
    let presentation = document.root_element();
    let mut deck = Deck {
        authors: comments::Authors::read(package, &relations)?,
        package,
        warnings: Warnings::default(),
        page: find(presentation, &["sldSz"]).and_then(Rectangle::of_size),
        is_right_to_left: flag(presentation, "rtl") == Some(true),
        first_number: number::<i32>(presentation, "firstSlideNum").unwrap_or(1).into(),
        default_style: ListStyle::read(find(presentation, &["defaultTextStyle"])),
        templates: Templates::default(),
        written_templates: HashSet::new(),
        written_texts: HashSet::new(),
    };
    let sections = sections(presentation);
    let mut last_section = None;
    let mut blocks = Vec::new();
    let slides: Vec<_> =
        children(presentation, "sldIdLst").flat_map(|list| children(list, "sldId")).collect();
    for (position, slide) in (1..).zip(&slides) {
        let part =
            relations.target(*slide).ok_or_else(|| damaged(format!("its slide {position} is missing")))?;
        let Some(content) = deck.slide(part, position)? else {
            deck.warnings.name(HIDDEN_SLIDES, position);
            continue;
        };
        // A slide has both an `id` and an `r:id`.
        let id = slide.attributes().find(|id| id.name() == "id" && id.namespace().is_none());
        let section = id.and_then(|id| sections.get(id.value())).copied();
        if std::mem::replace(&mut last_section, section) != section
            && let Some(name) = section.and_then(|section| attribute(section, "name"))
        {
            blocks.push(Block::Place(format!("Section: {name}")));
        }
        blocks.push(Block::Place(format!("Slide {position}")));
        blocks.extend(content);
    }
    if blocks.is_empty() {
        let why = if slides.is_empty() { "it has no slides" } else { "all of its slides are hidden" };
        return Err(Failure::NoText(why.into()));
    }
    Ok(Document { title: None, blocks, warnings: deck.warnings })
}

/// The section of each slide, by the slide's id. A lone section divides nothing.
fn sections<'a, 'x>(presentation: Node<'a, 'x>) -> HashMap<&'a str, Node<'a, 'x>> {
    let sections: Vec<_> = descendants(presentation, "section").collect();
    if sections.len() < 2 {
        return HashMap::new();
    }
    let slides_of = |section: Node<'a, 'x>| {
        descendants(section, "sldId").filter_map(move |slide| Some((attribute(slide, "id")?, section)))
    };
    sections.into_iter().flat_map(slides_of).collect()
}

impl Deck<'_, '_> {
    /// `None` for a hidden slide. `position` counts from 1.
    fn slide(&mut self, part: &str, position: u32) -> Outcome<Option<Vec<Block>>> {
        let relations = self.package.relations(part)?;
        let source = self.package.text(part)?;
        let document = parse(&source)?;
        let slide = document.root_element();
        if flag(slide, "show") == Some(false) {
            return Ok(None);
        }
        let layout = self.templates.layout(self.package, &relations)?;
        let mut reader = ShapeReader::new(self, slide, &relations, &layout, position);
        reader.ground = Some(layout.ground.clone().under(slide, &relations, Some(&layout)));
        let mut shapes = reader.shapes()?;
        let connections = reader.connectors.into_blocks();
        shapes.sort_by_key(|shape| shape.role);
        let comments = comments::read(self.package, &relations, &self.authors)?;
        let loose_comments = comments::attach(comments, &mut shapes);
        let footers = shapes.split_off(shapes.partition_point(|shape| shape.role < Role::Footer));

        let mut blocks = joined(shapes);
        if blocks.is_empty() {
            // A slide that was exported as an image.
            let background = find(slide, &["cSld", "bg", "bgPr", "blipFill"]);
            blocks.extend(background.map(|fill| Block::Paragraph(vec![drawing::picture(fill, &relations)])));
        }
        blocks.extend(connections);
        let mut repeated = Vec::new();
        if flag(slide, "showMasterSp") != Some(false) {
            for part in &layout.shown_parts {
                repeated.extend(self.template_shapes(part, position)?);
            }
        }
        repeated.extend(footers);
        repeated.retain(|shape| !shape.key.is_empty() && self.written_texts.insert(shape.key.clone()));
        blocks.extend(joined(repeated));
        blocks.push(Block::Paragraph(loose_comments));
        blocks.push(Block::SpeakerNotes(self.notes(&relations, position)?));
        Ok(Some(blocks))
    }

    /// What a layout or a master draws on its slides, the first time that one shows it.
    fn template_shapes(&mut self, part: &str, position: u32) -> Outcome<Vec<Shape>> {
        if !self.written_templates.insert(part.to_owned()) {
            return Ok(Vec::new());
        }
        let relations = self.package.relations(part)?;
        let source = self.package.text(part)?;
        let document = parse(&source)?;
        ShapeReader::new(self, document.root_element(), &relations, &Template::default(), position).shapes()
    }

    fn notes(&mut self, slide_relations: &Relations, position: u32) -> Outcome<Vec<Block>> {
        let Some(part) = slide_relations.of_type("notesSlide").find(|part| self.package.has(part)) else {
            return Ok(Vec::new());
        };
        let relations = self.package.relations(part)?;
        let source = self.package.text(part)?;
        let document = parse(&source)?;
        let mut shapes =
            ShapeReader::new(self, document.root_element(), &relations, &Template::default(), position)
                .shapes()?;
        shapes.retain(|shape| shape.role != Role::Footer);
        Ok(joined(shapes))
    }
}

fn joined(mut shapes: Vec<Shape>) -> Vec<Block> {
    // Each stroke of a pen is a shape.
    let ink = [Block::unread("ink")];
    shapes.dedup_by(|next, last| next.blocks == ink && last.blocks == ink);
    let mut blocks = Vec::new();
    for shape in shapes {
        // An empty paragraph ends a list, which the next shape's items do not continue.
        if matches!(blocks.last(), Some(Block::Item { .. })) {
            blocks.push(Block::Paragraph(Vec::new()));
        }
        blocks.extend(shape.blocks);
    }
    blocks
}
