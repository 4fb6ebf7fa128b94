//! Slides, and the pages of a drawing.

use std::collections::HashSet;

use roxmltree::Node;

use super::{Reader, characters, drawings, has_content, placement};
use crate::model::{Block, Warnings, flatten};
use crate::office::slides::connectors::Connectors;
use crate::office::slides::geometry::Rectangle;
use crate::xml::{attribute, children, descendants, find, name};
use crate::{Failure, Outcome};

/// The slide that is being read.
struct Slide {
    /// From 1.
    position: usize,
    /// Nothing if an animation may bring shapes onto the slide from beside it.
    page: Option<Rectangle>,
    connectors: Connectors,
}

/// What many slides repeat is given once, where it first shows.
#[derive(Default)]
struct Repeated<'a> {
    masters: HashSet<&'a str>,
    texts: HashSet<String>,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn slides(&mut self, body: Node<'a, 'a>) -> Outcome<Vec<Block>> {
        let unit = if name(body) == "drawing" { "Page" } else { "Slide" };
        let mut blocks = Vec::new();
        let mut repeated = Repeated::default();
        let mut has_content = false;
        for (position, page) in (1..).zip(children(body, "page")) {
            if self.styles.property(page, "drawing-page", "visibility") == Some("hidden") {
                self.warnings.name("Hidden slides are left out", position);
                continue;
            }
            self.white_grounds = self.shapes_on_white(page).into_iter().collect();
            let mut content = self.titles(page)?;
            let mut slide =
                Slide { position, page: self.page_bounds(page), connectors: Connectors::default() };
            content.extend(self.shapes(page, &mut slide)?);
            content.extend(slide.connectors.into_blocks());
            if std::mem::take(&mut self.has_lost_white) {
                self.warnings.name(Warnings::WHITE_TEXT, format!("{} {position}", unit.to_lowercase()));
            }
            self.add_repeated(page, &mut repeated, &mut content)?;
            for comment in children(page, "annotation") {
                self.add_block(comment, &mut content)?;
            }
            let mut spoken = Vec::new();
            for shape in children(page, "notes").flat_map(|notes| notes.children()) {
                if drawings::is_shape(shape) && matches!(class(shape), None | Some("notes")) {
                    self.add_block(shape, &mut spoken)?;
                }
            }
            has_content |= !content.is_empty() || !spoken.is_empty();
            blocks.push(Block::Place(format!("{unit} {position}")));
            blocks.extend(content);
            blocks.push(Block::SpeakerNotes(spoken));
        }
        if !has_content && self.folder.is_empty() {
            return Err(Failure::NoText("its pages are empty or hidden".into()));
        }
        Ok(blocks)
    }

    fn page_bounds(&self, page: Node<'a, 'a>) -> Option<Rectangle> {
        let wanted =
            attribute(self.styles.master_page(attribute(page, "master-page-name")?)?, "page-layout-name");
        let mut layouts = children(find(self.styles.shared, &["automatic-styles"])?, "page-layout");
        let layout = layouts.find(|layout| attribute(*layout, "name") == wanted)?;
        let is_still = descendants(page, "animateMotion").next().is_none();
        placement::page(find(layout, &["page-layout-properties"])?).filter(|_| is_still)
    }

    fn titles(&mut self, page: Node<'a, 'a>) -> Outcome<Vec<Block>> {
        let mut headings = Vec::new();
        for title in page.children().filter(|shape| class(*shape) == Some("title")) {
            let mut lines = Vec::new();
            self.add_block(title, &mut lines)?;
            let unlisted = lines.into_iter().flat_map(|line| match line {
                Block::Item { blocks, .. } => blocks,
                other => vec![other],
            });
            let text = flatten(unlisted.collect());
            headings.extend((!text.is_empty()).then_some(Block::Heading { level: 1, text }));
        }
        Ok(headings)
    }

    /// The shapes of a page or a group in reading order, without titles.
    fn shapes(&mut self, parent: Node<'a, 'a>, slide: &mut Slide) -> Outcome<Vec<Block>> {
        for forms in children(parent, "forms") {
            self.register_controls(forms);
        }
        let mut placed = Vec::new();
        for shape in parent.children().filter(|node| drawings::is_shape(*node)) {
            let is_title = class(shape) == Some("title") && name(parent) == "page";
            if is_title || class(shape) == Some("page-number") || self.is_hidden(shape) {
                continue;
            }
            let bounds = placement::bounds(shape);
            if bounds.zip(slide.page).is_some_and(|(bounds, page)| bounds.is_outside(page)) {
                if has_content(shape) {
                    self.warnings.name(
                        "Shapes that lie beside the slide are left out, on these slides",
                        slide.position,
                    );
                }
                continue;
            }
            let mut blocks = Vec::new();
            if placement::is_group(shape) && descendants(shape, "p").any(has_content) {
                blocks = self.shapes(shape, slide)?;
            } else {
                self.add_block(shape, &mut blocks)?;
                self.add_connections(shape, &mut slide.connectors);
            }
            if !blocks.is_empty() {
                slide.connectors.label(&id(shape), &blocks);
                placed.push((bounds, blocks));
            }
        }
        Ok(placement::in_reading_order(placed).into_iter().flatten().collect())
    }

    /// Keeps the lines in `shape`, which may be a group, and the places that they may point at.
    fn add_connections(&self, shape: Node<'a, 'a>, connectors: &mut Connectors) {
        let is_tip =
            |end| self.styles.property(shape, "graphic", end).is_some_and(|marker| !marker.is_empty());
        let tips = ["marker-start", "marker-end"].map(is_tip);
        let outline = find(shape, &["enhanced-geometry"]).and_then(|outline| attribute(outline, "type"));
        match name(shape) {
            _ if placement::is_group(shape) => {
                for member in shape.children().filter(|member| drawings::is_shape(*member)) {
                    self.add_connections(member, connectors);
                }
            }
            "line" | "connector" => {
                let fixed = ["start-shape", "end-shape"].map(|end| attribute(shape, end));
                connectors.join(fixed, placement::ends(shape), tips);
            }
            "path" | "polyline" if tips.contains(&true) => connectors.add_other_arrow(),
            _ => {
                if outline.is_some_and(|outline| outline.to_ascii_lowercase().ends_with("arrow")) {
                    connectors.add_other_arrow();
                }
                if let Some(bounds) = placement::bounds(shape).filter(|_| class(shape).is_none()) {
                    connectors.add_place(&id(shape), bounds);
                }
            }
        }
    }

    /// The text that the page has from its master, and its footer.
    fn add_repeated(
        &mut self,
        page: Node<'a, 'a>,
        repeated: &mut Repeated<'a>,
        blocks: &mut Vec<Block>,
    ) -> Outcome<()> {
        let is_on = |setting: &str| self.styles.property(page, "drawing-page", setting) != Some("false");
        let declarations = page
            .parent()
            .into_iter()
            .flat_map(|body| body.children())
            .take_while(|node| name(*node) != "page");
        let mut footers = Vec::new();
        for kind in ["footer", "date-time"].into_iter().filter(|kind| is_on(&format!("display-{kind}"))) {
            let used = attribute(page, &format!("use-{kind}-name"));
            let declaration =
                declarations.clone().find(|node| used.is_some() && attribute(*node, "name") == used);
            footers.extend(declaration.map(characters).filter(|text| !text.is_empty()));
        }
        let master = attribute(page, "master-page-name").unwrap_or_default();
        if is_on("background-objects-visible") && repeated.masters.insert(master) {
            for shape in self.styles.master_page(master).iter().flat_map(Node::children) {
                let has_text = descendants(shape, "p").any(has_content);
                if drawings::is_shape(shape)
                    && class(shape).is_none()
                    && has_text
                    && repeated.texts.insert(characters(shape))
                {
                    self.add_block(shape, blocks)?;
                }
            }
        }
        blocks.extend(
            footers.into_iter().filter(|text| repeated.texts.insert(text.clone())).map(Block::paragraph),
        );
        Ok(())
    }
}

/// Only a shape that a connector is fixed to has an id of its own.
fn id(shape: Node<'_, '_>) -> String {
    attribute(shape, "id").map_or_else(|| format!("#{}", shape.id().get()), str::to_owned)
}

/// The part that a shape plays in its slide's layout.
fn class<'a>(shape: Node<'a, '_>) -> Option<&'a str> {
    attribute(shape, "class")
}
