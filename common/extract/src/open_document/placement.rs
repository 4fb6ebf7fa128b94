//! Where shapes stand on a slide, in the unit of PowerPoint's reader, whose reading order is used.

use roxmltree::Node;

use super::drawings;
use crate::office::slides::geometry::{EMU_PER_POINT, Point, Rectangle, Span};
use crate::office::slides::order::reading_order;
use crate::xml::{attribute, name};

const EMU_PER_UNIT: [(&str, f64); 6] = [
    ("cm", 360_000.0),
    ("mm", 36_000.0),
    ("in", 914_400.0),
    ("pt", EMU_PER_POINT),
    ("pc", 152_400.0),
    ("px", 9525.0),
];

pub fn length(text: &str) -> Option<f64> {
    let in_unit = |(unit, emu): &(&str, f64)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * emu);
    EMU_PER_UNIT.iter().find_map(in_unit).filter(|length| length.is_finite())
}

/// `properties` are those of a page's layout.
pub fn page(properties: Node<'_, '_>) -> Option<Rectangle> {
    let side = |name| Some(Span { start: 0.0, end: length(attribute(properties, name)?)? });
    Some(Rectangle { across: side("page-width")?, down: side("page-height")? })
}

pub fn is_group(shape: Node<'_, '_>) -> bool {
    matches!(name(shape), "g" | "a")
}

pub fn ends(line: Node<'_, '_>) -> Option<[Point; 2]> {
    let point = |x, y| Some(Point { x: length(attribute(line, x)?)?, y: length(attribute(line, y)?)? });
    Some([point("x1", "y1")?, point("x2", "y2")?])
}

pub fn bounds(shape: Node<'_, '_>) -> Option<Rectangle> {
    if is_group(shape) {
        return shape
            .children()
            .filter(|member| drawings::is_shape(*member))
            .filter_map(bounds)
            .reduce(Rectangle::union);
    }
    let measure = |name| length(attribute(shape, name)?);
    let point =
        |(x, y): (f64, f64)| Rectangle { across: Span { start: x, end: x }, down: Span { start: y, end: y } };
    if let Some([start, end]) = ends(shape) {
        return Some(point((start.x, start.y)).union(point((end.x, end.y))));
    }
    // A shape that is turned stands at the origin, and is then rotated and moved.
    let arguments = |step| {
        let (_, rest) = attribute(shape, "transform")?.split_once(step)?;
        Some(rest.split(')').next()?.split(['(', ' ', ',']).filter(|argument| !argument.is_empty()))
    };
    let angle = arguments("rotate")
        .and_then(|mut angle| angle.next()?.parse::<f64>().ok())
        .filter(|angle| angle.is_finite());
    let (sine, cosine) = angle.unwrap_or(0.0).sin_cos();
    let offset =
        arguments("translate").and_then(|mut offset| length(offset.next()?).zip(length(offset.next()?)));
    let (left, top) = offset.or(measure("x").zip(measure("y")))?;
    let (width, height) = measure("width").zip(measure("height"))?;
    let corners = [(0.0, 0.0), (width, 0.0), (0.0, height), (width, height)];
    let placed = corners.map(|(x, y)| point((left + x * cosine + y * sine, top - x * sine + y * cosine)));
    placed.into_iter().reduce(Rectangle::union)
}

/// The things in the order in which a reader takes their places. Those without a place come last.
pub fn in_reading_order<T>(things: Vec<(Option<Rectangle>, T)>) -> Vec<T> {
    let (placed, loose): (Vec<_>, Vec<_>) = things.into_iter().partition(|(place, _)| place.is_some());
    let order = reading_order(&placed.iter().filter_map(|(place, _)| *place).collect::<Vec<_>>());
    let mut placed: Vec<_> = placed.into_iter().map(|(_, thing)| Some(thing)).collect();
    let ordered = order.into_iter().filter_map(|at| placed[at].take());
    ordered.chain(loose.into_iter().map(|(_, thing)| thing)).collect()
}
