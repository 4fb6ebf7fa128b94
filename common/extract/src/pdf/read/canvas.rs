//! Collects what a page draws, and takes out the text that a reader cannot see.
//!
//! Places are in points, from the top left corner of the page as it is displayed.

use std::rc::Rc;

use hayro::kurbo::{Affine, Point, Rect};

use super::Face;
use super::path::Path;

const MAX_RULE_THICKNESS: f64 = 3.0;
const BULLET_SIDE: std::ops::Range<f64> = 2.0..8.0;
/// Of each kind. A page with more is a map or a chart, whose lines say nothing about its text.
const MAX_SHAPES: usize = 50_000;
/// Glyphs that are drawn one after the other lie close together, so a shape is first compared with their extent.
const GLYPHS_PER_BATCH: usize = 64;
/// Labels that are strewn over a map have all its shapes near them, and only the first so many are compared.
const MAX_NEAR_COVERS: usize = 1000;

/// `left` and `baseline` are measured on the page after it is turned so that the glyph stands upright.
#[derive(Clone)]
pub struct Glyph {
    pub text: Rc<str>,
    pub left: f64,
    pub baseline: f64,
    pub width: f64,
    pub size: f64,
    /// The direction of writing, in degrees clockwise.
    pub angle: i16,
    /// Its line is not quite level, as in a scan.
    pub is_askew: bool,
    pub face: Face,
    pub ink: Ink,
    /// The marked content that holds it, which ties it to the structure tree.
    pub content_id: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ink {
    Coloured,
    White,
    Invisible,
    /// On a hidden layer, or under an opaque shape.
    Hidden,
}

#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    /// Level and upright lines.
    pub rules: Vec<Rect>,
    /// Coloured rectangles, such as the stripes of a table.
    pub shades: Vec<Rect>,
    /// Small discs and squares. Browsers draw bullets so.
    pub dots: Vec<Rect>,
    pub pictures: Vec<Rect>,
    /// Shapes that are no lines or rectangles. Very many, and no text, suggest letters drawn as outlines.
    pub curves: usize,
    pub is_damaged: bool,
    /// Everything on which white text would show.
    backdrops: Vec<Rect>,
    /// Opaque rectangles, each with the number of glyphs that were drawn before it.
    covers: Vec<(Rect, usize)>,
}

/// From the page to the frame in which text written at `angle` is upright.
pub fn turned(angle: i16) -> Affine {
    if angle == 0 { Affine::IDENTITY } else { Affine::rotate(-f64::from(angle).to_radians()) }
}

impl Glyph {
    /// On the page.
    pub fn centre(&self) -> Point {
        turned(-self.angle) * Point::new(self.left + self.width / 2.0, self.baseline - 0.3 * self.size)
    }

    pub fn is_space(&self) -> bool {
        self.text.bytes().all(|byte| byte == b' ')
    }
}

fn add(shapes: &mut Vec<Rect>, shape: Rect) {
    if shapes.len() < MAX_SHAPES && shape.is_finite() {
        shapes.push(shape);
    }
}

impl Drawing {
    pub(super) fn stroke(&mut self, path: &Path, width: f64, clip: Rect) {
        for line in path.lines.iter().filter(|line| line.overlaps(clip.inflate(1.0, 1.0))) {
            add(&mut self.rules, line.intersect(clip.inflate(1.0, 1.0)));
        }
        for part in &path.parts {
            self.note_shape(part.bounds, part.is_square_cornered);
            if width > MAX_RULE_THICKNESS {
                add(&mut self.backdrops, part.bounds.inflate(width / 2.0, width / 2.0));
            }
        }
    }

    pub(super) fn fill(&mut self, path: &Path, is_white: bool, is_opaque: bool, clip: Rect) {
        for part in path.parts.iter().filter(|part| part.bounds.overlaps(clip)) {
            let area = part.bounds.intersect(clip);
            self.note_shape(area, part.is_square_cornered);
            if area.width().min(area.height()) <= MAX_RULE_THICKNESS {
                if part.sides <= 6 {
                    add(&mut self.rules, area);
                }
                continue;
            }
            if !is_white {
                add(&mut self.backdrops, area);
                if part.is_square_cornered {
                    add(&mut self.shades, area);
                }
            }
            if is_opaque && path.is_rectangle() && self.covers.len() < MAX_SHAPES {
                self.covers.push((area, self.glyphs.len()));
            }
        }
    }

    fn note_shape(&mut self, area: Rect, is_square_cornered: bool) {
        self.curves += usize::from(!is_square_cornered);
        if BULLET_SIDE.contains(&area.width()) && (area.width() - area.height()).abs() < 0.3 {
            add(&mut self.dots, area);
        }
    }

    pub(super) fn picture(&mut self, area: Rect) {
        // A scanner may draw its text first, then blank the page, and then draw the scan.
        if self.covers.last().is_some_and(|(cover, _)| cover.intersect(area).area() > 0.8 * cover.area()) {
            self.covers.pop();
        }
        add(&mut self.pictures, area);
        self.backdrop(area);
    }

    pub(super) fn backdrop(&mut self, area: Rect) {
        add(&mut self.backdrops, area);
    }

    /// Removes the glyphs that do not show, and tells how many there were. Invisible text stays where it is the
    /// text of a picture, as OCR programs write it, or most of the page's text.
    pub fn remove_hidden(&mut self) -> usize {
        let centres: Vec<_> = self.glyphs.iter().map(Glyph::centre).collect();
        let with_ink = |ink| self.glyphs.iter().filter(|glyph| glyph.ink == ink).count();
        let invisible = with_ink(Ink::Invisible);
        let is_main_text = invisible > with_ink(Ink::Coloured);
        for (batch, (glyphs, centres)) in
            self.glyphs.chunks_mut(GLYPHS_PER_BATCH).zip(centres.chunks(GLYPHS_PER_BATCH)).enumerate()
        {
            let extent =
                centres.iter().fold(Rect::from_points(centres[0], centres[0]), |all, at| all.union_pt(*at));
            let lies_on = |areas: &[Rect], centre: Point| areas.iter().any(|area| area.contains(centre));
            let near = |areas: &[Rect]| -> Vec<Rect> {
                areas.iter().copied().filter(|area| area.overlaps(extent)).collect()
            };
            let is_plain = glyphs.iter().all(|glyph| glyph.ink == Ink::Coloured);
            let backdrops = if is_plain { Vec::new() } else { near(&self.backdrops) };
            let pictures = near(&self.pictures);
            let first = batch * GLYPHS_PER_BATCH;
            let covers: Vec<_> = self
                .covers
                .iter()
                .filter(|(area, before)| *before > first && area.overlaps(extent))
                .take(MAX_NEAR_COVERS)
                .collect();
            for (at, (glyph, centre)) in (first..).zip(glyphs.iter_mut().zip(centres)) {
                let is_covered = |(area, before): &&(Rect, usize)| {
                    at < *before && area.contains(*centre) && area.size().min_side() > 0.6 * glyph.size
                };
                let shows = match glyph.ink {
                    Ink::Hidden => false,
                    Ink::Invisible => is_main_text || lies_on(&pictures, *centre),
                    Ink::White if !lies_on(&backdrops, *centre) => false,
                    Ink::White | Ink::Coloured => !covers.iter().any(is_covered),
                };
                if !shows {
                    glyph.ink = Ink::Hidden;
                }
            }
        }
        let hidden = self.glyphs.iter().filter(|glyph| glyph.ink == Ink::Hidden && !glyph.is_space()).count();
        self.glyphs.retain(|glyph| glyph.ink != Ink::Hidden);
        hidden
    }
}
