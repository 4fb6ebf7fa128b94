//! The path that is being drawn, reduced to what layout needs: its straight lines and its extent.

use std::ops::Range;

use hayro::kurbo::{Line, ParamCurveNearest, Point, Rect};

/// How far a line may slope, in points, and still be level or upright.
const MAX_SLOPE: f64 = 1.0;

#[derive(Default)]
pub struct Path {
    pub parts: Vec<Subpath>,
    /// The level and upright lines, as rectangles without thickness.
    pub lines: Vec<Rect>,
    /// The corners and control points of all parts.
    points: Vec<Point>,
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
    /// What its corners and control points enclose. The sign tells which way round it runs.
    pub area: f64,
    pub is_closed: bool,
    points: Range<usize>,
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
        self.points.clear();
    }

    pub fn bounds(&self) -> Option<Rect> {
        self.parts.iter().map(|part| part.bounds).reduce(|all, part| all.union(part))
    }

    pub fn is_rectangle(&self) -> bool {
        matches!(self.parts[..], [Subpath { sides: 3 | 4, is_square_cornered: true, .. }])
    }

    /// How near `part` comes to the centre of its bounds, in shares of their width and height.
    pub fn clearance(&self, part: &Subpath) -> f64 {
        let scaled = |point: Point| {
            let offset = point - part.bounds.center();
            Point::new(offset.x / part.bounds.width(), offset.y / part.bounds.height())
        };
        let distance = |pair: &[Point]| {
            Line::new(scaled(pair[0]), scaled(pair[1])).nearest(Point::ZERO, 0.0).distance_sq
        };
        self.points[part.points.clone()].windows(2).map(distance).reduce(f64::min).unwrap_or(0.0).sqrt()
    }

    fn extend(&mut self, point: Point, is_straight: bool) {
        if std::mem::take(&mut self.is_lifted) || self.parts.is_empty() {
            let bounds = Rect::from_points(self.pen, self.pen);
            let points = self.points.len()..self.points.len();
            self.points.push(self.pen);
            self.parts.push(Subpath {
                bounds,
                sides: 0,
                is_square_cornered: true,
                area: 0.0,
                is_closed: false,
                points,
            });
        }
        if let Some(part) = self.parts.last_mut() {
            part.bounds = part.bounds.union_pt(point);
            part.sides += 1;
            self.points.push(point);
            part.points.end = self.points.len();
            part.is_square_cornered &= is_straight;
            part.area += (self.pen - self.start).cross(point - self.start) / 2.0;
            part.is_closed = (point - self.start).hypot2() <= MAX_SLOPE;
        }
        self.pen = point;
    }
}
