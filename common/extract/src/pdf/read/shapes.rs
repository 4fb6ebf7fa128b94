//! The shapes of a page with their colours, from which check boxes are told.

use hayro::kurbo::Rect;

use super::path::{Path, Subpath};

/// A page with more is a map or a chart.
const MAX_SHAPES: usize = 20_000;
/// In points. A thinner shape with square corners is a line, and a shorter line is the corner of a border.
const MAX_LINE_THICKNESS: f64 = 2.0;
const MIN_LINE_LENGTH: f64 = 4.0;
/// How much of its bounds a shape takes. A circle's control points enclose 0.9, and a diamond has 0.5.
const MIN_SQUARE_SHARE: f64 = 0.94;
const MIN_ROUND_SHARE: f64 = 0.75;
const MAX_RIM_SHARE: f64 = 0.35;
const MIN_RIM_CLEARANCE: f64 = 0.3;
/// The least that a frame's hole takes of its width.
const MIN_HOLE_SHARE: f64 = 0.65;
const MIN_PALE_LEVEL: u8 = 215;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Colour {
    Rgb([u8; 3]),
    /// A pattern, a tint or an index.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// A rectangle may have rounded corners.
    Rectangle,
    Oval,
    /// One or two straight strokes, as of a cross or a tick.
    Slant,
    /// An arc or an angle round an empty middle, as the halves of a bevelled border are.
    Rim,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct Paint {
    pub colour: Colour,
    /// Otherwise only the outline is painted.
    pub is_solid: bool,
    /// The marked content that holds the shape.
    pub content_id: Option<i32>,
}

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub bounds: Rect,
    pub form: Form,
    pub paint: Paint,
}

#[derive(Default)]
pub struct Shapes {
    /// In the order of painting, and without level and upright lines.
    pub all: Vec<Shape>,
    /// The latest four lines, which may be the sides of a frame.
    lines: Vec<Rect>,
}

impl Colour {
    pub const BLACK: Colour = Colour::Rgb([0; 3]);

    /// What an operator for fills or for strokes sets.
    pub(super) fn set_by(operator: &[u8], numbers: &[f64]) -> Colour {
        let levels = match *numbers {
            [grey] if !operator.eq_ignore_ascii_case(b"scn") => [grey; 3],
            [red, green, blue] => [red, green, blue],
            [cyan, magenta, yellow, black] => [cyan, magenta, yellow].map(|ink| 1.0 - ink - black),
            _ => return Colour::Unknown,
        };
        Colour::Rgb(levels.map(|level| (255.0 * level) as u8))
    }

    /// White, or nearly so.
    pub fn is_pale(self) -> bool {
        matches!(self, Colour::Rgb(levels) if levels.iter().all(|level| *level >= MIN_PALE_LEVEL))
    }
}

fn form(path: &Path, part: &Subpath, is_solid: bool) -> Form {
    if part.bounds.area() == 0.0 {
        return Form::Other;
    }
    let share = if part.is_closed || is_solid { part.area.abs() / part.bounds.area() } else { 0.0 };
    match share {
        MIN_SQUARE_SHARE.. => Form::Rectangle,
        MIN_ROUND_SHARE.. => Form::Oval,
        _ if part.sides <= 2 && !part.is_square_cornered => Form::Slant,
        ..MAX_RIM_SHARE if path.clearance(part) > MIN_RIM_CLEARANCE => Form::Rim,
        _ => Form::Other,
    }
}

/// The outer part of a path that is one shape with a large hole, which is how a fill draws an outline.
fn ring(path: &Path) -> Option<&Subpath> {
    let [one, other] = &path.parts[..] else { return None };
    let (outer, hole) = if one.bounds.area() > other.bounds.area() { (one, other) } else { (other, one) };
    let is_ring = outer.bounds.contains_rect(hole.bounds)
        && hole.bounds.width() >= MIN_HOLE_SHARE * outer.bounds.width()
        && matches!(form(path, hole, true), Form::Rectangle | Form::Oval);
    is_ring.then_some(outer)
}

/// The rectangle whose four sides are `lines`.
fn frame(lines: &[Rect]) -> Option<Rect> {
    let bounds = lines.iter().copied().reduce(|all, line| all.union(line))?;
    let Rect { x0, y0, x1, y1 } = bounds;
    let is_drawn = |&(x0, y0, x1, y1): &(f64, f64, f64, f64)| {
        let side = Rect::new(x0, y0, x1, y1);
        lines.iter().any(|line| line.inflate(1.0, 1.0).contains_rect(side))
    };
    let sides = [(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)];
    (bounds.size().min_side() >= MIN_LINE_LENGTH && sides.iter().all(is_drawn)).then_some(bounds)
}

impl Shapes {
    pub(super) fn paint(&mut self, path: &Path, paint: Paint, clip: Rect) {
        let outline = Paint { is_solid: false, ..paint };
        if let Some(outer) = ring(path).filter(|outer| paint.is_solid && outer.bounds.overlaps(clip)) {
            return self.add(Shape { bounds: outer.bounds, form: form(path, outer, true), paint: outline });
        }
        for part in path.parts.iter().filter(|part| part.bounds.overlaps(clip)) {
            let bounds = part.bounds.intersect(clip);
            if !part.is_square_cornered || bounds.size().min_side() > MAX_LINE_THICKNESS {
                self.add(Shape { bounds, form: form(path, part, paint.is_solid), paint });
            } else if bounds.size().max_side() >= MIN_LINE_LENGTH {
                self.lines.drain(..self.lines.len().saturating_sub(3));
                self.lines.push(bounds);
                if let Some(bounds) = frame(&self.lines) {
                    self.lines.clear();
                    self.add(Shape { bounds, form: Form::Rectangle, paint: outline });
                }
            }
        }
    }

    /// For a picture or a scribble, whose form is not known.
    pub(super) fn blot(&mut self, bounds: Rect) {
        let paint = Paint { colour: Colour::Unknown, is_solid: false, content_id: None };
        self.add(Shape { bounds, form: Form::Other, paint });
    }

    fn add(&mut self, shape: Shape) {
        if !self.is_full() && shape.bounds.is_finite() {
            self.all.push(shape);
        }
    }

    /// Whether shapes may have been left out.
    pub fn is_full(&self) -> bool {
        self.all.len() >= MAX_SHAPES
    }
}
