//! Collects what a page draws, and takes out the text that a reader cannot see.
//!
//! Places are in points, from the top left corner of the page as it is displayed.

use std::rc::Rc;

use hayro::kurbo::{Affine, Point, Rect};

use super::Face;
use super::path::Path;
use super::shapes::Shapes;

const MAX_RULE_THICKNESS: f64 = 3.0;
const BULLET_SIDE: std::ops::Range<f64> = 2.0..8.0;
/// In points. A smaller picture is a logo or an icon.
const MIN_FIGURE_SIDE: f64 = 72.0;
const MAX_FIGURES: usize = 50;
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
    /// Whether the glyph's line is not quite level, as in a scan.
    pub is_askew: bool,
    pub face: Face,
    pub ink: Ink,
    /// The marked content that holds it, which ties it to the structure tree.
    pub content_id: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ink {
    Coloured,
    Black,
    White,
    Invisible,
    /// On a hidden layer, under an opaque shape, or on a ground of its own colour.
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
    pub shapes: Shapes,
    pub pictures: Vec<Rect>,
    /// The pictures that have one bit for each pixel.
    pub bilevel_pictures: Vec<Rect>,
    /// Shapes that are no lines or rectangles. Very many, and no text, suggest letters drawn as outlines.
    pub curves: usize,
    pub is_damaged: bool,
    /// Everything on which white text would show.
    backdrops: Vec<Rect>,
    /// Opaque rectangles, each with the number of glyphs that were drawn before it.
    covers: Vec<(Rect, usize)>,
    /// Whatever is painted from the first black box on.
    grounds: Vec<Ground>,
}

struct Ground {
    area: Rect,
    glyphs_before: usize,
    is_black_box: bool,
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

    /// Whether `area` is large enough to hide the glyph, and no mere line through it.
    fn fits_in(&self, area: Rect) -> bool {
        area.size().min_side() > 0.6 * self.size
    }

    pub fn is_space(&self) -> bool {
        self.text.bytes().all(|byte| byte == b' ')
    }
}

/// The extent of the glyphs' centres.
fn extent(glyphs: &[Glyph]) -> Rect {
    let centres = glyphs.iter().map(|glyph| Rect::from_origin_size(glyph.centre(), (0.0, 0.0)));
    centres.reduce(|all, centre| all.union(centre)).unwrap_or_default()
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
                self.backdrop(part.bounds.inflate(width / 2.0, width / 2.0));
            }
        }
    }

    pub(super) fn fill(&mut self, path: &Path, ink: Ink, is_opaque: bool, clip: Rect) {
        let is_box = is_opaque && path.is_rectangle();
        for part in path.parts.iter().filter(|part| part.bounds.overlaps(clip)) {
            let area = part.bounds.intersect(clip);
            self.note_shape(area, part.is_square_cornered);
            let is_thin = area.size().min_side() <= MAX_RULE_THICKNESS;
            self.ground(area, is_box && !is_thin && ink == Ink::Black);
            // Printer drivers draw a gradient as many thin strips.
            if ink != Ink::White {
                add(&mut self.backdrops, area);
            }
            if is_thin {
                if part.sides <= 6 {
                    add(&mut self.rules, area);
                }
                continue;
            }
            if ink != Ink::White && part.is_square_cornered {
                add(&mut self.shades, area);
            }
            if is_box && self.covers.len() < MAX_SHAPES {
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

    pub(super) fn picture(&mut self, area: Rect, is_bilevel: bool) {
        // A scanner may draw its text first, then blank the page, and then draw the scan.
        if self.covers.last().is_some_and(|(cover, _)| cover.intersect(area).area() > 0.8 * cover.area()) {
            self.covers.pop();
        }
        add(&mut self.pictures, area);
        if is_bilevel {
            add(&mut self.bilevel_pictures, area);
        }
        self.shapes.blot(area);
        self.backdrop(area);
    }

    /// The pictures that are no logos or icons. One that is stored in strips comes whole.
    pub fn figures(&self) -> impl Iterator<Item = Rect> {
        let mut areas = Vec::<Rect>::new();
        for picture in &self.pictures {
            match areas.last_mut().filter(|last| last.inflate(0.5, 0.5).overlaps(*picture)) {
                Some(last) => *last = last.union(*picture),
                None => areas.push(*picture),
            }
        }
        areas.into_iter().filter(|area| area.size().min_side() >= MIN_FIGURE_SIDE).take(MAX_FIGURES)
    }

    pub(super) fn backdrop(&mut self, area: Rect) {
        add(&mut self.backdrops, area);
        self.ground(area, false);
    }

    fn ground(&mut self, area: Rect, is_black_box: bool) {
        if (is_black_box || !self.grounds.is_empty()) && self.grounds.len() < MAX_SHAPES {
            self.grounds.push(Ground { area, glyphs_before: self.glyphs.len(), is_black_box });
        }
    }

    /// Lays the opaque rectangles of `above` over all that is drawn so far.
    pub(super) fn cover_with(&mut self, above: &Drawing) {
        let room = MAX_SHAPES.saturating_sub(self.covers.len());
        self.covers.extend(above.covers.iter().take(room).map(|(area, _)| (*area, self.glyphs.len())));
    }

    /// Hides black text on a black box, which is what a word processor's black highlighter gives.
    fn hide_blacked_out(&mut self) {
        if self.grounds.is_empty() || self.grounds.len() == MAX_SHAPES {
            return;
        }
        for (batch, glyphs) in self.glyphs.chunks_mut(GLYPHS_PER_BATCH).enumerate() {
            let extent = extent(glyphs);
            let near: Vec<_> = self.grounds.iter().filter(|ground| ground.area.overlaps(extent)).collect();
            if near.len() > MAX_NEAR_COVERS {
                continue;
            }
            for (at, glyph) in (batch * GLYPHS_PER_BATCH..).zip(glyphs) {
                let centre = glyph.centre();
                let under =
                    near.iter().rfind(|ground| ground.glyphs_before <= at && ground.area.contains(centre));
                let hides = under.is_some_and(|ground| ground.is_black_box && glyph.fits_in(ground.area));
                if glyph.ink == Ink::Black && hides {
                    glyph.ink = Ink::Hidden;
                }
            }
        }
    }

    /// Removes the glyphs that do not show, and tells how many there were. Invisible text stays where it is the
    /// text of a picture, as OCR programs write it, or most of the page's text.
    pub fn remove_hidden(&mut self) -> usize {
        let with_ink = |ink| self.glyphs.iter().filter(|glyph| glyph.ink == ink).count();
        let invisible = with_ink(Ink::Invisible);
        let is_main_text = invisible > with_ink(Ink::Coloured) + with_ink(Ink::Black);
        let knows_all_backdrops = self.backdrops.len() < MAX_SHAPES;
        self.hide_blacked_out();
        for (batch, glyphs) in self.glyphs.chunks_mut(GLYPHS_PER_BATCH).enumerate() {
            let extent = extent(glyphs);
            let lies_on = |areas: &[Rect], centre: Point| areas.iter().any(|area| area.contains(centre));
            let near = |areas: &[Rect]| -> Vec<Rect> {
                areas.iter().copied().filter(|area| area.overlaps(extent)).collect()
            };
            let is_plain = glyphs.iter().all(|glyph| glyph.ink != Ink::White);
            let backdrops = if is_plain { Vec::new() } else { near(&self.backdrops) };
            let pictures = near(&self.pictures);
            let first = batch * GLYPHS_PER_BATCH;
            let covers: Vec<_> = self
                .covers
                .iter()
                .filter(|(area, before)| *before > first && area.overlaps(extent))
                .take(MAX_NEAR_COVERS)
                .collect();
            for (at, glyph) in (first..).zip(glyphs) {
                let centre = glyph.centre();
                let is_covered = |(area, before): &&(Rect, usize)| {
                    at < *before && area.contains(centre) && glyph.fits_in(*area)
                };
                let shows = match glyph.ink {
                    Ink::Hidden => false,
                    Ink::Invisible => is_main_text || lies_on(&pictures, centre),
                    Ink::White if knows_all_backdrops && !lies_on(&backdrops, centre) => false,
                    Ink::White | Ink::Black | Ink::Coloured => !covers.iter().any(is_covered),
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
