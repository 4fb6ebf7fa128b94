//! The order in which a reader takes the shapes of a slide: it is cut into rows or columns along the gaps between
//! shapes, and each piece again.

use super::geometry::{Rectangle, Span};

/// More shapes than this are a drawing, and are taken from the top down, which is quicker.
const MAX_CUT_SHAPES: usize = 500;
/// Text boxes are larger than their text, so neighbours may overlap by this part of their size, up to a third of
/// an inch.
const OVERLAP: f64 = 0.25;
const MAX_OVERLAP: f64 = 304_800.0;

#[derive(Clone, Copy)]
struct Placed {
    /// The shape's place in the order in which the author made them.
    index: usize,
    bounds: Rectangle,
}

/// The indices of `shapes`, in reading order.
pub fn reading_order(shapes: &[Rectangle]) -> Vec<usize> {
    let mut placed: Vec<_> =
        shapes.iter().enumerate().map(|(index, bounds)| Placed { index, bounds: *bounds }).collect();
    if placed.len() > MAX_CUT_SHAPES {
        placed.sort_by(|a, b| {
            let leftmost = a.bounds.across.start.total_cmp(&b.bounds.across.start);
            a.bounds.down.start.total_cmp(&b.bounds.down.start).then(leftmost)
        });
    } else {
        placed = ordered(placed);
    }
    placed.into_iter().map(|shape| shape.index).collect()
}

fn ordered(shapes: Vec<Placed>) -> Vec<Placed> {
    if shapes.len() < 2 {
        return shapes;
    }
    let rows = cut(&shapes, |bounds| bounds.down);
    let columns = cut(&shapes, |bounds| bounds.across);
    let pieces = match (rows.len(), columns.len()) {
        (1, 1) => return overlapping(shapes),
        (1, _) => columns,
        (_, 1) => with_columns_kept_whole(rows),
        _ if columns.iter().all(|column| has_heading(column)) || cohesion(&columns) > cohesion(&rows) => {
            columns
        }
        _ => rows,
    };
    pieces.into_iter().flat_map(ordered).collect()
}

/// `shapes` in the bands that the gaps along one direction leave, each in the author's order.
fn cut(shapes: &[Placed], direction: fn(Rectangle) -> Span) -> Vec<Vec<Placed>> {
    let core = |shape: &Placed| {
        let span = direction(shape.bounds);
        let margin = MAX_OVERLAP.min(span.length() * OVERLAP);
        Span { start: span.start + margin, end: span.end - margin }
    };
    let mut sorted = shapes.to_vec();
    sorted.sort_by(|a, b| core(a).start.total_cmp(&core(b).start));
    let mut bands: Vec<Vec<Placed>> = Vec::new();
    let mut end = f64::NEG_INFINITY;
    for shape in sorted {
        match bands.last_mut() {
            Some(band) if core(&shape).start <= end => band.push(shape),
            _ => bands.push(vec![shape]),
        }
        end = end.max(core(&shape).end);
    }
    for band in &mut bands {
        band.sort_by_key(|shape| shape.index);
    }
    bands
}

/// Joins neighbouring rows that share columns, which a wide shape above or below them had kept from showing.
fn with_columns_kept_whole(rows: Vec<Vec<Placed>>) -> Vec<Vec<Placed>> {
    let has_columns = |shapes: &[Placed]| cut(shapes, |bounds| bounds.across).len() > 1;
    let mut joined: Vec<Vec<Placed>> = Vec::new();
    for row in rows {
        match joined.last_mut() {
            Some(last) if has_columns(last) && has_columns(&[&last[..], &row].concat()) => last.extend(row),
            _ => joined.push(row),
        }
    }
    joined
}

/// Whether `column` starts with a low shape above a much higher one.
fn has_heading(column: &[Placed]) -> bool {
    let mut spans: Vec<_> = column.iter().map(|shape| shape.bounds.down).collect();
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    matches!(spans[..], [heading, body] if heading.length() * 2.0 < body.length())
}

/// Of the neighbours within `bands`, the part that the author made one after the other. Where shapes form a grid,
/// this tells cards that are read downwards from lines that are read across.
fn cohesion(bands: &[Vec<Placed>]) -> f64 {
    let mut made: Vec<_> = (0..)
        .zip(bands)
        .flat_map(|(band, shapes)| shapes.iter().map(move |shape| (shape.index, band)))
        .collect();
    made.sort_unstable();
    let together = made.windows(2).filter(|pair: &&[(usize, usize)]| pair[0].1 == pair[1].1).count();
    together as f64 / (made.len() - bands.len()).max(1) as f64
}

/// Where no gap parts `shapes`, the largest is taken for the ground of the others, and read before those on it.
fn overlapping(mut shapes: Vec<Placed>) -> Vec<Placed> {
    // Of equal shapes, the first made is the lowest.
    let largest =
        (0..shapes.len()).rev().max_by(|a, b| shapes[*a].bounds.area().total_cmp(&shapes[*b].bounds.area()));
    let ground = shapes.remove(largest.unwrap_or_default());
    let mut shapes = ordered(shapes);
    let above =
        shapes.iter().take_while(|shape| shape.bounds.down.middle() < ground.bounds.down.start).count();
    shapes.insert(above, ground);
    shapes
}
