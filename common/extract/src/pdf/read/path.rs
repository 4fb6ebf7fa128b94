//! The path that is being drawn, reduced to what layout needs: its straight lines and its extent.

use hayro::kurbo::{Point, Rect};

/// How far a line may slope, in points, and still be level or upright.
const MAX_SLOPE: f64 = 1.0;

#[derive(Default)]
pub struct Path {
    pub parts: Vec<Subpath>,
    /// The level and upright lines, as rectangles without thickness.
    pub lines: Vec<Rect>,
    start: Point,
    pen: Point,
    /// The pen has moved, and drawn nothing since.
    is_lifted: bool,
}

pub struct Subpath {
    pub bounds: Rect,
    pub sides: usize,
    /// All its sides are level or upright.
    pub is_square_cornered: bool,
}

impl Path {
    pub fn move_to(&mut self, point: Point) {
        self.start = point;
        self.pen = point;
        self.is_lifted = true;
    }

    pub fn line_to(&mut self, point: Point) {
        let line = Rect::from_points(self.pen, point);
        let is_straight = line.width().min(line.height()) <= MAX_SLOPE;
        if is_straight {
            self.lines.push(line);
        }
        self.extend(point, is_straight);
    }

    /// `points` are the control points, and the end.
    pub fn curve_to(&mut self, points: impl Iterator<Item = Point>) {
        for point in points {
            self.extend(point, false);
        }
    }

    pub fn close(&mut self) {
        if self.pen != self.start {
            self.line_to(self.start);
        }
    }

    pub fn clear(&mut self) {
        self.parts.clear();
        self.lines.clear();
    }

    pub fn bounds(&self) -> Option<Rect> {
        self.parts.iter().map(|part| part.bounds).reduce(|all, part| all.union(part))
    }

    pub fn is_rectangle(&self) -> bool {
        matches!(self.parts[..], [Subpath { sides: 3 | 4, is_square_cornered: true, .. }])
    }

    fn extend(&mut self, point: Point, is_straight: bool) {
        if std::mem::take(&mut self.is_lifted) || self.parts.is_empty() {
            let bounds = Rect::from_points(self.pen, self.pen);
            self.parts.push(Subpath { bounds, sides: 0, is_square_cornered: true });
        }
        if let Some(part) = self.parts.last_mut() {
            part.bounds = part.bounds.union_pt(point);
            part.sides += 1;
            part.is_square_cornered &= is_straight;
        }
        self.pen = point;
    }
}
