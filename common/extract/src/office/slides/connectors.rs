//! The lines that join shapes, without which a flow chart is a heap of words.

use std::collections::HashMap;

use common::text::{clip, one_line};
use indexmap::IndexSet;
use roxmltree::Node;

use super::geometry::{Groups, Rectangle};
use crate::model::{Block, Inline, Label, flatten, words};
use crate::xml::{attribute, find, name};

/// The start of a shape's text is enough to name it.
const MAX_LABEL_BYTES: usize = 80;
/// An arrow that ends within a sixteenth of an inch of a shape's edge points at that shape.
const REACH: f64 = 57_150.0;
/// Among more shapes than this, only ends that are fixed to a shape with text count, which needs no search.
const MAX_SEARCHED_SHAPES: usize = 500;

#[derive(Default)]
pub struct Connectors {
    /// The text and the places of shapes, by their ids.
    labels: HashMap<String, String>,
    places: HashMap<String, Rectangle>,
    lines: Vec<Line>,
}

struct Line {
    from: End,
    sign: char,
    to: End,
}

enum End {
    /// Fixed to the shape with this id.
    Fixed(String),
    Loose(Rectangle),
}

/// Whether `shape` is a connector, or a line that was drawn as a plain shape.
pub fn is_line(shape: Node<'_, '_>) -> bool {
    let outline = find(shape, &["spPr", "prstGeom"]).and_then(|outline| attribute(outline, "prst"));
    name(shape) == "cxnSp"
        || outline.is_some_and(|outline| {
            outline == "line" || outline.contains("Connector") && !outline.starts_with("flowChart")
        })
}

impl Connectors {
    pub fn label(&mut self, id: &str, text: &[Block]) {
        let label = one_line(&words(&flatten(text.to_vec())));
        self.labels.insert(id.to_owned(), clip(&label, MAX_LABEL_BYTES).into_owned());
    }

    pub fn add_place(&mut self, id: &str, bounds: Rectangle) {
        self.places.insert(id.to_owned(), bounds);
    }

    pub fn add_line(&mut self, line: Node<'_, '_>, groups: &Groups) {
        let is_arrow = |end| {
            let tip = find(line, &["spPr", "ln", end]).and_then(|tip| attribute(tip, "type"));
            matches!(tip, Some("arrow" | "triangle" | "stealth"))
        };
        let arrows = [is_arrow("headEnd"), is_arrow("tailEnd")];
        // A loose line without a tip may be a rule or an axis.
        let points = Rectangle::ends_of_line(line).filter(|_| arrows.contains(&true));
        let end = |tag, at: usize| match find(line, &["nvCxnSpPr", "cNvCxnSpPr", tag])
            .and_then(|fixing| attribute(fixing, "id"))
        {
            Some(id) => Some(End::Fixed(id.to_owned())),
            None => points.map(|points| End::Loose(groups.place(points[at]))),
        };
        let Some((start, end)) = end("stCxn", 0).zip(end("endCxn", 1)) else { return };
        self.add_between(start, end, arrows);
    }

    /// Keeps a line between the shapes with these ids. `arrows` says whether it points to the one and to the other.
    pub fn join(&mut self, start: &str, end: &str, arrows: [bool; 2]) {
        self.add_between(End::Fixed(start.to_owned()), End::Fixed(end.to_owned()), arrows);
    }

    fn add_between(&mut self, start: End, end: End, arrows: [bool; 2]) {
        self.lines.push(match arrows {
            [false, false] => Line { from: start, sign: '—', to: end },
            [false, true] => Line { from: start, sign: '→', to: end },
            [true, false] => Line { from: end, sign: '→', to: start },
            [true, true] => Line { from: start, sign: '↔', to: end },
        });
    }

    /// A list of the lines between shapes that have text.
    pub fn into_blocks(self) -> Vec<Block> {
        let said = |line: &Line| {
            let (from, to) = (self.label_at(&line.from)?, self.label_at(&line.to)?);
            let is_fixed = matches!((&line.from, &line.to), (End::Fixed(_), End::Fixed(_)));
            (is_fixed || from != to).then(|| format!("{from} {} {to}", line.sign))
        };
        let lines: IndexSet<_> = self.lines.iter().filter_map(said).collect();
        if lines.is_empty() {
            return Vec::new();
        }
        let items = lines.into_iter().map(|line| Block::item(0, Label::Bullet, vec![Inline::plain(line)]));
        [Block::paragraph("Connections:")].into_iter().chain(items).collect()
    }

    fn searched(&self) -> impl Iterator<Item = (&String, &Rectangle)> {
        self.places.iter().take(if self.places.len() > MAX_SEARCHED_SHAPES { 0 } else { usize::MAX })
    }

    fn label_at(&self, end: &End) -> Option<&str> {
        match end {
            End::Fixed(id) => self.label_of(id),
            End::Loose(point) => {
                let touched = self.searched().filter(|(_, bounds)| bounds.has_on_edge(*point, REACH));
                only(touched.filter_map(|(id, _)| self.label_of(id)))
            }
        }
    }

    /// A shape's own text, or that of the one text box which lies on it.
    fn label_of(&self, id: &str) -> Option<&str> {
        if let Some(label) = self.labels.get(id) {
            return Some(label);
        }
        let ground = self.places.get(id)?;
        let on_it = self.searched().filter(|(_, bounds)| bounds.lies_on(*ground));
        only(on_it.filter_map(|(id, _)| self.labels.get(id).map(String::as_str)))
    }
}

/// The label that all of `labels` agree on. A doubtful connection is worse than none.
fn only<'l>(mut labels: impl Iterator<Item = &'l str>) -> Option<&'l str> {
    let first = labels.next()?;
    labels.all(|label| label == first).then_some(first)
}
