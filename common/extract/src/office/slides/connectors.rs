//! The lines that join shapes, without which a flow chart is a heap of words.

use std::collections::HashMap;

use common::text::{clip, one_line};
use indexmap::IndexSet;
use roxmltree::Node;

use super::geometry::{Groups, Point, Rectangle};
use crate::model::{Block, Inline, Label, flatten, words};
use crate::xml::{attribute, find, name};

/// The start of a shape's text is enough to name it.
const MAX_LABEL_BYTES: usize = 80;
/// An end within a sixteenth of an inch of a shape's edge, or of another line's end, touches that.
const TOUCH: f64 = 57_150.0;
/// People let arrows stop short of their shapes, by up to a third of an inch.
const REACH: f64 = 304_800.0;
/// The cosine of the widest angle between an arrow's course and the way to the shape that it stops short of.
const MIN_ALIGNMENT: f64 = 0.2;
/// Of the plain lines that lead up to one arrow.
const MAX_SEGMENTS: usize = 4;
/// Among more shapes than this, only ends that are fixed to a shape with text count, which needs no search.
const MAX_SEARCHED_SHAPES: usize = 500;

#[derive(Default)]
pub struct Connectors {
    /// The text and the places of shapes, by their ids.
    labels: HashMap<String, String>,
    places: HashMap<String, Rectangle>,
    lines: Vec<Line>,
    /// The ends of the lines without a tip. One may be a rule or an axis, or lead up to an arrow.
    segments: Vec<[Point; 2]>,
    /// Arrows whose ends are not known, such as broad or curved ones.
    other_arrows: usize,
}

struct Line {
    from: End,
    sign: char,
    to: End,
}

enum End {
    /// Fixed to the shape with this id.
    Fixed(String),
    Loose {
        at: Point,
        other_end: Point,
        is_tip: bool,
    },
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
        // One bullet alone makes no list.
        let text = match text {
            [Block::Item { label: Label::Bullet, blocks, .. }] => blocks,
            text => text,
        };
        let label = one_line(&words(&flatten(text.to_vec())));
        if !label.is_empty() {
            self.labels.insert(id.to_owned(), clip(&label, MAX_LABEL_BYTES).into_owned());
        }
    }

    pub fn add_place(&mut self, id: &str, bounds: Rectangle) {
        self.places.insert(id.to_owned(), bounds);
    }

    pub fn add_line(&mut self, line: Node<'_, '_>, groups: &Groups) {
        let fixed =
            ["stCxn", "endCxn"].map(|end| attribute(find(line, &["nvCxnSpPr", "cNvCxnSpPr", end])?, "id"));
        let points = Rectangle::ends_of_line(line).map(|ends| ends.map(|end| groups.place(end).middle()));
        self.join(fixed, points, tips(line));
    }

    /// Counts `shape`, which is no line, if it is an arrow all the same.
    pub fn note_arrow(&mut self, shape: Node<'_, '_>) {
        let outline = find(shape, &["spPr", "prstGeom"]).and_then(|outline| attribute(outline, "prst"));
        let is_curve = matches!(outline, None | Some("arc")) && tips(shape).contains(&true);
        if is_curve || outline.is_some_and(|outline| outline.ends_with("Arrow")) {
            self.add_other_arrow();
        }
    }

    pub fn add_other_arrow(&mut self) {
        self.other_arrows += 1;
    }

    /// Keeps a line. For its start and its end, the arguments give the id of the shape that it is fixed to, its
    /// place, and whether it has a tip.
    pub fn join(&mut self, fixed: [Option<&str>; 2], points: Option<[Point; 2]>, tips: [bool; 2]) {
        if !tips.contains(&true) && fixed.contains(&None) {
            return self.segments.extend(points);
        }
        let end = |at: usize| match fixed[at] {
            Some(id) => Some(End::Fixed(id.to_owned())),
            None => points.map(|points| End::Loose {
                at: points[at],
                other_end: points[1 - at],
                is_tip: tips[at],
            }),
        };
        let Some((start, end)) = end(0).zip(end(1)) else { return self.add_other_arrow() };
        self.lines.push(match tips {
            [false, false] => Line { from: start, sign: '—', to: end },
            [false, true] => Line { from: start, sign: '→', to: end },
            [true, false] => Line { from: end, sign: '→', to: start },
            [true, true] => Line { from: start, sign: '↔', to: end },
        });
    }

    /// A list of the lines between shapes that have text. It counts the others, so as not to look complete.
    pub fn into_blocks(self) -> Vec<Block> {
        let said = |line: &Line| {
            let (from, to) = (self.label_at(&line.from)?, self.label_at(&line.to)?);
            let is_fixed = matches!((&line.from, &line.to), (End::Fixed(_), End::Fixed(_)));
            (is_fixed || from != to).then(|| format!("{from} {} {to}", line.sign))
        };
        let tied: Vec<_> = self.lines.iter().filter_map(said).collect();
        if tied.is_empty() {
            return Vec::new();
        }
        let untied = self.lines.len() - tied.len() + self.other_arrows;
        let rest = (untied > 0).then(|| {
            vec![
                Inline::plain(format!("{untied} more: ")),
                Inline::Unread("connection with an unclear end".into()),
            ]
        });
        let lines = IndexSet::<String>::from_iter(tied).into_iter().map(|line| vec![Inline::plain(line)]);
        let items = lines.chain(rest).map(|line| Block::item(0, Label::Bullet, line));
        [Block::paragraph("Connections:")].into_iter().chain(items).collect()
    }

    fn searched(&self) -> impl Iterator<Item = (&String, &Rectangle)> {
        self.places.iter().take(if self.places.len() > MAX_SEARCHED_SHAPES { 0 } else { usize::MAX })
    }

    fn label_at(&self, end: &End) -> Option<&str> {
        let (mut at, mut other_end, is_tip) = match *end {
            End::Fixed(ref id) => return self.label_of(id),
            End::Loose { at, other_end, is_tip } => (at, other_end, is_tip),
        };
        for _ in 0..=MAX_SEGMENTS {
            let touched = self.searched().filter(|(_, bounds)| bounds.distance_of_edge(at) <= TOUCH);
            let mut labels = touched.filter_map(|(id, _)| self.label_of(id)).peekable();
            if labels.peek().is_some() {
                return only(labels);
            }
            match self.continuations(at, other_end)[..] {
                [] => return self.label_ahead(at, other_end),
                [next] if !is_tip => (at, other_end) = (next, at),
                _ => return None,
            }
        }
        None
    }

    /// The far ends of the plain lines that go on from `at`, other than back to `other_end`.
    fn continuations(&self, at: Point, other_end: Point) -> Vec<Point> {
        let segments = self.segments.iter().take(MAX_SEARCHED_SHAPES);
        let both_ways = segments.flat_map(|[start, end]| [(*start, *end), (*end, *start)]);
        both_ways
            .filter(|(near, far)| near.distance(at) <= TOUCH && far.distance(other_end) > TOUCH)
            .map(|(_, far)| far)
            .collect()
    }

    /// The label of the shape that a line from `other_end` stops just short of, or just within. Any other such
    /// shape must be over twice as far away, either as it stands or along the line's course.
    fn label_ahead(&self, at: Point, other_end: Point) -> Option<&str> {
        let mut ahead = Vec::new();
        for (id, bounds) in self.searched().filter(|(_, bounds)| !bounds.holds(other_end)) {
            let alignment = if bounds.holds(at) { 1.0 } else { at.alignment(other_end, bounds.nearest(at)) };
            if alignment >= MIN_ALIGNMENT {
                let gap = bounds.distance_of_edge(at);
                ahead.push((id, gap, gap / alignment));
            }
        }
        let (_, least_gap, its_way) =
            *ahead.iter().min_by(|one, other| one.1.total_cmp(&other.1).then(one.2.total_cmp(&other.2)))?;
        if least_gap > REACH {
            return None;
        }
        let rivals = ahead.iter().filter(|(_, gap, way)| *gap <= 2.0 * least_gap && *way <= 2.0 * its_way);
        only(rivals.map(|(id, ..)| self.label_of(id))).flatten()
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

/// Whether a shape's outline has an arrow's tip at its start, and at its end.
fn tips(shape: Node<'_, '_>) -> [bool; 2] {
    ["headEnd", "tailEnd"].map(|end| {
        let tip = find(shape, &["spPr", "ln", end]).and_then(|tip| attribute(tip, "type"));
        matches!(tip, Some("arrow" | "triangle" | "stealth"))
    })
}

/// The label that all of `labels` agree on. A doubtful connection is worse than none.
fn only<T: PartialEq>(mut labels: impl Iterator<Item = T>) -> Option<T> {
    let first = labels.next()?;
    labels.all(|label| label == first).then_some(first)
}
