//! Where shapes stand on a slide, in EMU (914,400 to the inch).

use roxmltree::Node;

use crate::xml::{find, flag, number};

/// Lengths are in Office's English Metric Units.
pub const EMU_PER_POINT: f64 = 12_700.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rectangle {
    pub across: Span,
    pub down: Span,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

/// The frames of the groups around a shape, the outermost first.
#[derive(Default)]
pub struct Groups(Vec<Option<Frame>>);

/// An `a:xfrm`.
#[derive(Clone, Copy)]
struct Frame {
    outer: Rectangle,
    /// For a group: `outer` in the coordinates of its members.
    inner: Rectangle,
    /// Clockwise, in radians.
    rotation: f64,
    flips_across: bool,
    flips_down: bool,
}

impl Point {
    pub fn distance(self, other: Point) -> f64 {
        (self.x - other.x).hypot(self.y - other.y)
    }

    /// The cosine of the turn that a way from `from` makes at this point, to go on to `to`.
    pub fn alignment(self, from: Point, to: Point) -> f64 {
        let product = (self.x - from.x) * (to.x - self.x) + (self.y - from.y) * (to.y - self.y);
        product / (self.distance(from) * self.distance(to))
    }
}

impl Span {
    fn around(middle: f64, length: f64) -> Span {
        Span { start: middle - length / 2.0, end: middle + length / 2.0 }
    }

    pub fn length(self) -> f64 {
        self.end - self.start
    }

    pub fn middle(self) -> f64 {
        self.start.midpoint(self.end)
    }

    fn union(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    fn is_outside(self, page: Span) -> bool {
        self.start >= page.end || (self.start < page.start && self.end <= page.start)
    }

    /// This span of `inner`, as an offset from the middle of `outer`, to which `inner` is stretched.
    fn stretched(self, inner: Span, outer: Span, is_flipped: bool) -> Span {
        let scale = if inner.length() > 0.0 { outer.length() / inner.length() } else { 1.0 };
        let offset = (self.middle() - inner.middle()) * scale;
        Span::around(if is_flipped { -offset } else { offset }, self.length() * scale)
    }
}

impl Rectangle {
    /// From the origin to the `cx` and `cy` of `size`.
    pub fn of_size(size: Node<'_, '_>) -> Option<Rectangle> {
        let span =
            |key| Some(Span { start: 0.0, end: coordinate(size, key).filter(|length| *length > 0.0)? });
        Some(Rectangle { across: span("cx")?, down: span("cy")? })
    }

    /// The upright rectangle around a shape, in its parent's coordinates, if it states its place.
    pub fn of_shape(shape: Node<'_, '_>) -> Option<Rectangle> {
        Frame::of_shape(shape).map(|frame| frame.place(frame.inner))
    }

    /// The start and the end of a line, as rectangles without size, in its parent's coordinates.
    pub fn ends_of_line(line: Node<'_, '_>) -> Option<[Rectangle; 2]> {
        let frame = Frame::of_shape(line)?;
        let Rectangle { across, down } = frame.inner;
        let point =
            |x, y| frame.place(Rectangle { across: Span::around(x, 0.0), down: Span::around(y, 0.0) });
        Some([point(across.start, down.start), point(across.end, down.end)])
    }

    pub fn middle(self) -> Point {
        Point { x: self.across.middle(), y: self.down.middle() }
    }

    pub fn holds(self, point: Point) -> bool {
        self.nearest(point) == point
    }

    /// The point of this rectangle that is nearest to `point`.
    pub fn nearest(self, point: Point) -> Point {
        let within = |span: Span, place: f64| place.max(span.start).min(span.end);
        Point { x: within(self.across, point.x), y: within(self.down, point.y) }
    }

    /// From within or from without.
    pub fn distance_of_edge(self, point: Point) -> f64 {
        let depth = |span: Span, place: f64| (place - span.start).min(span.end - place);
        depth(self.across, point.x).min(depth(self.down, point.y)).max(self.nearest(point).distance(point))
    }

    /// Whether this rectangle is centred on `ground`, and is not much the larger.
    pub fn lies_on(self, ground: Rectangle) -> bool {
        ground.holds(self.middle()) && self.area() <= 2.0 * ground.area()
    }

    pub fn overlaps(self, other: Rectangle) -> bool {
        let overlap = |one: Span, other: Span| one.start < other.end && other.start < one.end;
        overlap(self.across, other.across) && overlap(self.down, other.down)
    }

    /// This box, grown on every side by as much as its text may stick out of it. Each of `lines` is a number of
    /// characters, and their size in points if that is known. The guess errs on the large side.
    pub fn with_overflow(self, lines: impl Iterator<Item = (usize, Option<f64>)>, wraps: bool) -> Rectangle {
        const LARGE_TEXT: f64 = 32.0;
        let (mut width, mut height) = (0.0_f64, 0.0);
        for (characters, size) in lines {
            let size = size.unwrap_or(LARGE_TEXT) * EMU_PER_POINT;
            let length = 0.6 * size * characters as f64;
            let rows = if wraps { (length / self.across.length().max(size)).ceil() } else { 1.0 };
            width = width.max(if wraps { size } else { length });
            height += 1.3 * size * rows.max(1.0);
        }
        self.grown((width - self.across.length()).max(height - self.down.length()).max(0.0))
    }

    pub fn grown(self, margin: f64) -> Rectangle {
        let grown = |span: Span| Span::around(span.middle(), span.length() + 2.0 * margin);
        Rectangle { across: grown(self.across), down: grown(self.down) }
    }

    pub fn area(self) -> f64 {
        self.across.length() * self.down.length()
    }

    pub fn union(self, other: Rectangle) -> Rectangle {
        Rectangle { across: self.across.union(other.across), down: self.down.union(other.down) }
    }

    pub fn is_outside(self, page: Rectangle) -> bool {
        self.across.is_outside(page.across) || self.down.is_outside(page.down)
    }

    pub fn mirrored(self) -> Rectangle {
        Rectangle { across: Span { start: -self.across.end, end: -self.across.start }, ..self }
    }
}

impl Groups {
    pub fn enter(&mut self, group: Node<'_, '_>) {
        self.0.push(Frame::of_shape(group));
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }

    /// Where on the slide a member of the innermost group is.
    pub fn place(&self, member: Rectangle) -> Rectangle {
        self.0.iter().rev().flatten().fold(member, |member, frame| frame.place(member))
    }
}

impl Frame {
    fn of_shape(shape: Node<'_, '_>) -> Option<Frame> {
        let paths = [&["spPr", "xfrm"][..], &["grpSpPr", "xfrm"], &["xfrm"]];
        let frame = paths.into_iter().find_map(|path| find(shape, path))?;
        let rectangle = |offset, extent| {
            let (offset, extent) = (find(frame, &[offset])?, find(frame, &[extent])?);
            let span = |start, length| {
                let start = coordinate(offset, start)?;
                let end = start + coordinate(extent, length)?;
                Some(Span { start: start.min(end), end: start.max(end) })
            };
            Some(Rectangle { across: span("x", "cx")?, down: span("y", "cy")? })
        };
        let outer = rectangle("off", "ext")?;
        Some(Frame {
            outer,
            inner: rectangle("chOff", "chExt").unwrap_or(outer),
            rotation: (coordinate(frame, "rot").unwrap_or(0.0) / 60_000.0).to_radians(),
            flips_across: flag(frame, "flipH") == Some(true),
            flips_down: flag(frame, "flipV") == Some(true),
        })
    }

    fn place(&self, member: Rectangle) -> Rectangle {
        let across = member.across.stretched(self.inner.across, self.outer.across, self.flips_across);
        let down = member.down.stretched(self.inner.down, self.outer.down, self.flips_down);
        let (sin, cos) = self.rotation.sin_cos();
        Rectangle {
            across: Span::around(
                self.outer.across.middle() + across.middle() * cos - down.middle() * sin,
                across.length() * cos.abs() + down.length() * sin.abs(),
            ),
            down: Span::around(
                self.outer.down.middle() + across.middle() * sin + down.middle() * cos,
                across.length() * sin.abs() + down.length() * cos.abs(),
            ),
        }
    }
}

fn coordinate(node: Node<'_, '_>, wanted: &str) -> Option<f64> {
    number(node, wanted).filter(|value: &f64| value.is_finite())
}
