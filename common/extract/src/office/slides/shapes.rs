//! The shapes of a slide, a layout, a master or a page of notes, in reading order.

use std::cell::{Cell, LazyCell};
use std::collections::HashSet;

use common::text::one_line;
use roxmltree::Node;

use super::Deck;
use super::connectors::{Connectors, is_line};
use super::geometry::{Groups, Rectangle};
use super::ground::Ground;
use super::order::reading_order;
use super::templates::{Inherited, Template, family, placeholder};
use crate::Outcome;
use crate::model::{Block, Inline, Warnings, flatten};
use crate::office::drawing::{self, TextReader};
use crate::package::Relations;
use crate::xml::{attribute, descendants, elements, find, flag, name};

const HIDDEN_SHAPES: &str = "Hidden shapes are left out, on these slides";
const OUTSIDE_SHAPES: &str = "Shapes that lie beside the slide are left out, on these slides";

/// In the order in which they are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Title,
    Content,
    /// Also a header, a date and a slide's number.
    Footer,
}

/// A shape that shows something.
pub struct Shape {
    pub id: String,
    pub role: Role,
    pub blocks: Vec<Block>,
    /// For a footer or a template's shape: what it says, apart from a slide's number, to tell whether it repeats.
    pub key: String,
}

/// A shape, or the shapes of a group, which are read together.
struct Unit {
    bounds: Option<Rectangle>,
    shapes: Vec<Shape>,
}

pub struct ShapeReader<'r, 'p, 'b> {
    deck: &'r mut Deck<'p, 'b>,
    root: Node<'r, 'r>,
    relations: &'r Relations,
    layout: &'r Template,
    /// Of the slide, from 1.
    position: u32,
    groups: Groups,
    /// The shapes that an animation moves along a path, which may bring them onto the slide.
    moving: HashSet<&'r str>,
    pub connectors: Connectors,
    /// Only a slide has one. Notes are shown in black, and a template lies on the grounds of many slides.
    pub ground: Option<Ground>,
}

impl<'r, 'p, 'b> ShapeReader<'r, 'p, 'b> {
    pub fn new(
        deck: &'r mut Deck<'p, 'b>,
        root: Node<'r, 'r>,
        relations: &'r Relations,
        layout: &'r Template,
        position: u32,
    ) -> ShapeReader<'r, 'p, 'b> {
        let targets = descendants(root, "animMotion").flat_map(|motion| descendants(motion, "spTgt"));
        ShapeReader {
            deck,
            root,
            relations,
            layout,
            position,
            groups: Groups::default(),
            moving: targets.filter_map(|target| attribute(target, "spid")).collect(),
            connectors: Connectors::default(),
            ground: None,
        }
    }

    pub fn shapes(&mut self) -> Outcome<Vec<Shape>> {
        let Some(content) = find(self.root, &["cSld"]) else { return Ok(Vec::new()) };
        let mut units = Vec::new();
        for list in elements(content).into_iter().filter(|node| matches!(name(*node), "spTree" | "controls"))
        {
            units.extend(self.members(list)?);
        }
        Ok(self.in_order(units))
    }

    fn is_template(&self) -> bool {
        matches!(name(self.root), "sldLayout" | "sldMaster")
    }

    fn members(&mut self, group: Node<'_, '_>) -> Outcome<Vec<Unit>> {
        let mut units = Vec::new();
        for node in elements(group) {
            let is_property = matches!(name(node), "nvGrpSpPr" | "grpSpPr" | "extLst");
            // A template's placeholders hold prompts for the author.
            if is_property || is_add_in_state(node) || (self.is_template() && placeholder(node).is_some()) {
                continue;
            }
            if identity(node).is_some_and(|identity| flag(identity, "hidden") == Some(true)) {
                self.leave_out(node, HIDDEN_SHAPES);
            } else if name(node) == "grpSp" {
                units.extend(self.group(node)?);
            } else {
                units.extend(self.shape(node)?);
            }
        }
        Ok(units)
    }

    /// Lines and boxes without text are no loss, and neither are the guides that designers leave in templates.
    fn leave_out(&mut self, shape: Node<'_, '_>, cause: &'static str) {
        let is_content = |node: Node<'_, '_>| match name(node) {
            "t" => node.text().is_some_and(|text| !text.trim().is_empty()),
            tag => matches!(tag, "blip" | "graphicData" | "contentPart"),
        };
        if !self.is_template() && shape.descendants().any(is_content) {
            self.deck.warnings.name(cause, self.position);
        }
    }

    fn group(&mut self, group: Node<'_, '_>) -> Outcome<Option<Unit>> {
        self.groups.enter(group);
        let members = self.members(group)?;
        self.groups.leave();
        let bounds = members.iter().filter_map(|member| member.bounds).reduce(Rectangle::union);
        let mut shapes = self.in_order(members);
        if let Some(description) = identity(group).and_then(drawing::description) {
            let bounds = Rectangle::of_shape(group).map(|bounds| self.groups.place(bounds));
            if !self.is_outside(group, bounds) {
                let blocks = vec![Block::Paragraph(vec![Inline::picture(Some(description), None)])];
                shapes.insert(0, self.described(group, Role::Content, blocks));
                return Ok(Some(Unit { bounds, shapes }));
            }
        }
        Ok((!shapes.is_empty()).then_some(Unit { bounds, shapes }))
    }

    fn is_outside(&self, shape: Node<'_, '_>, bounds: Option<Rectangle>) -> bool {
        // A page of notes has another size, and its text is shown in a pane too.
        name(self.root) != "notes"
            && bounds.zip(self.deck.page).is_some_and(|(bounds, page)| bounds.is_outside(page))
            && !shape.ancestors().any(|moved| self.moving.contains(id(moved)))
    }

    fn shape(&mut self, node: Node<'_, '_>) -> Outcome<Option<Unit>> {
        let mark = placeholder(node);
        let inherited = match mark {
            Some(mark) => self.layout.inherited(mark),
            None => Inherited { style: self.deck.default_style.clone(), ..Inherited::default() },
        };
        let bounds = Rectangle::of_shape(node).map(|bounds| self.groups.place(bounds)).or(inherited.bounds);
        if self.is_outside(node, bounds) {
            self.leave_out(node, OUTSIDE_SHAPES);
            return Ok(None);
        }
        let role = match mark.map(family) {
            Some("title") if name(node) == "sp" => Role::Title,
            Some("dt" | "ftr" | "hdr" | "sldNum" | "sldImg") => Role::Footer,
            _ if is_slide_number(node) => Role::Footer,
            _ => Role::Content,
        };
        if is_line(node) {
            self.connectors.add_line(node, &self.groups);
        } else if let Some(bounds) =
            bounds.filter(|_| matches!(name(node), "sp" | "pic") && (mark.is_none() || is_box(node)))
        {
            self.connectors.note_arrow(node);
            self.connectors.add_place(id(node), bounds);
        }
        let blocks = match name(node) {
            "graphicFrame" => self.frame(node, bounds)?,
            "pic" => self.picture(node),
            "contentPart" => vec![Block::unread("ink")],
            "control" => vec![Block::unread("ActiveX control")],
            "cxnSp" => Vec::new(),
            _ => self.text_shape(node, role, &inherited, bounds),
        };
        Ok((!blocks.is_empty()).then(|| Unit { bounds, shapes: vec![self.described(node, role, blocks)] }))
    }

    fn described(&self, node: Node<'_, '_>, role: Role, blocks: Vec<Block>) -> Shape {
        let is_repeated = role == Role::Footer || self.is_template();
        let key = if is_repeated { key(node) } else { String::new() };
        Shape { id: id(node).to_owned(), role, blocks, key }
    }

    /// What `read` makes of the text of `shape`, without the runs that are white on white.
    fn seen_text<T>(
        &mut self,
        shape: Node<'_, '_>,
        bounds: Option<Rectangle>,
        read: impl FnOnce(TextReader, &mut Warnings) -> T,
    ) -> T {
        let ground = self.ground.as_ref();
        let is_on_white = LazyCell::new(|| ground.is_some_and(|ground| ground.is_white_under(shape, bounds)));
        let has_unseen = Cell::new(false);
        let is_unseen = |run: Node<'_, '_>| {
            let is_unseen = ground.is_some_and(|ground| ground.is_white_run(run)) && *is_on_white;
            has_unseen.set(has_unseen.get() || is_unseen);
            is_unseen
        };
        let text = read(
            TextReader { is_unseen: &is_unseen, ..TextReader::new(self.relations) },
            &mut self.deck.warnings,
        );
        if has_unseen.get() {
            self.deck.warnings.name(Warnings::WHITE_TEXT, format!("slide {}", self.position));
        }
        text
    }

    fn text_shape(
        &mut self,
        shape: Node<'_, '_>,
        role: Role,
        inherited: &Inherited,
        bounds: Option<Rectangle>,
    ) -> Vec<Block> {
        let number = self.deck.first_number + i64::from(self.position) - 1;
        let field = |kind: &str| (kind == "slidenum").then(|| number.to_string());
        let mut blocks: Vec<_> = self.seen_text(shape, bounds, |reader, _| {
            let reader = TextReader { inherited: Some(&inherited.style), field: &field, ..reader };
            descendants(shape, "txBody").flat_map(|body| reader.body(body)).collect()
        });
        if blocks.is_empty() {
            let is_described = identity(shape).and_then(drawing::description).is_some();
            return match name(shape) {
                "sp" if find(shape, &["spPr", "blipFill"]).is_some() => self.picture(shape),
                "sp" if is_described && placeholder(shape).is_none() => self.picture(shape),
                "sp" => blocks,
                unknown => vec![Block::unread(format!("shape of the kind {unknown}"))],
            };
        }
        self.connectors.label(id(shape), &blocks);
        if role == Role::Title {
            return vec![Block::Heading { level: 1, text: flatten(blocks) }];
        }
        if let Some(target) = identity(shape).and_then(|identity| drawing::link(identity, self.relations)) {
            match &mut blocks[..] {
                [Block::Paragraph(text)]
                    if text.iter().all(|inline| matches!(inline, Inline::Text { .. })) =>
                {
                    *text = vec![Inline::Link { target: target.to_owned(), text: std::mem::take(text) }];
                }
                _ => blocks.push(Block::paragraph(target)),
            }
        }
        blocks
    }

    fn picture(&self, shape: Node<'_, '_>) -> Vec<Block> {
        let medium = descendants(shape, "nvPr").flat_map(|properties| properties.children()).find_map(
            |node| match name(node) {
                "videoFile" | "quickTimeFile" => Some("video"),
                "audioFile" | "wavAudioFile" | "audioCd" => Some("sound"),
                _ => None,
            },
        );
        if let Some(medium) = medium {
            return [Block::unread(medium)].into_iter().chain(caption(shape)).collect();
        }
        if descendants(shape, "decorative").any(|mark| flag(mark, "val") == Some(true)) {
            return Vec::new();
        }
        let picture = drawing::picture(shape, self.relations);
        vec![Block::Paragraph(vec![match identity(shape)
            .and_then(|identity| drawing::link(identity, self.relations))
        {
            Some(target) => Inline::Link { target: target.to_owned(), text: vec![picture] },
            None => picture,
        }])]
    }

    fn frame(&mut self, frame: Node<'_, '_>, bounds: Option<Rectangle>) -> Outcome<Vec<Block>> {
        let mut blocks = match find(frame, &["graphic", "graphicData"]) {
            Some(data) if let Some(table) = find(data, &["tbl"]) => {
                vec![
                    self.seen_text(frame, bounds, |reader, warnings| {
                        drawing::table(table, &reader, warnings)
                    }),
                ]
            }
            Some(data) => drawing::graphic(data, self.deck.package, self.relations, &mut self.deck.warnings)?,
            None => vec![Block::unread("drawing")],
        };
        blocks.extend(caption(frame));
        Ok(blocks)
    }

    /// Titles and footers have their places by their roles, and would only blur the gaps between the others.
    fn in_order(&self, units: Vec<Unit>) -> Vec<Shape> {
        let mut placed = Vec::new();
        let mut all_bounds = Vec::new();
        let mut others = Vec::new();
        for unit in units {
            match unit.bounds.filter(|_| unit.shapes.iter().any(|shape| shape.role == Role::Content)) {
                Some(bounds) => {
                    all_bounds.push(if self.deck.is_right_to_left { bounds.mirrored() } else { bounds });
                    placed.push(unit.shapes);
                }
                None => others.extend(unit.shapes),
            }
        }
        let ordered = reading_order(&all_bounds).into_iter().flat_map(|at| std::mem::take(&mut placed[at]));
        ordered.chain(others).collect()
    }
}

/// The `p:cNvPr`, which names and describes a shape of any kind.
fn identity<'a, 'x>(shape: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    find(shape.first_element_child()?, &["cNvPr"])
}

fn id<'a>(shape: Node<'a, '_>) -> &'a str {
    identity(shape).and_then(|identity| attribute(identity, "id")).unwrap_or_default()
}

/// Whether a placeholder has been given a fill, without which nobody sees its edges.
fn is_box(shape: Node<'_, '_>) -> bool {
    [&["style"][..], &["spPr", "solidFill"], &["spPr", "gradFill"]]
        .into_iter()
        .any(|path| find(shape, path).is_some())
}

/// The description of a chart, a table, an object or a film.
fn caption(shape: Node<'_, '_>) -> Option<Block> {
    let description = identity(shape).and_then(drawing::description)?;
    Some(Block::paragraph(format!("Description: {}", one_line(description))))
}

/// Whether `shape` is a text box that holds the slide's number and nothing else.
fn is_slide_number(shape: Node<'_, '_>) -> bool {
    descendants(shape, "fld").any(|field| attribute(field, "type") == Some("slidenum"))
        && key(shape).is_empty()
}

/// Whether `shape` is the unseen object in which the add-in think-cell keeps its state, on each slide it touched.
fn is_add_in_state(shape: Node<'_, '_>) -> bool {
    let is_state =
        |object| attribute(object, "progId").is_some_and(|program| program.starts_with("TCLayout."));
    name(shape) == "graphicFrame" && descendants(shape, "oleObj").any(is_state)
}

/// Empty for a slide's number alone, and for a picture that has no description.
fn key(shape: Node<'_, '_>) -> String {
    let is_number =
        |text: &Node<'_, '_>| text.parent().and_then(|run| attribute(run, "type")) == Some("slidenum");
    let texts = descendants(shape, "t").filter(|text| !is_number(text)).filter_map(|text| text.text());
    let description = identity(shape).and_then(drawing::description);
    let is_graphic = name(shape) == "graphicFrame";
    let graphic = identity(shape).and_then(|identity| attribute(identity, "name")).filter(|_| is_graphic);
    one_line(&texts.chain(description).chain(graphic).collect::<String>())
}
