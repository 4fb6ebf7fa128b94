//! Whether a page's pictures may say what its text does not.

use hayro::kurbo::Rect;

use super::read::{Drawing, Glyph, Ink};

/// Of a page: what a scan covers at least, and what each margin takes.
const SCANNED_SHARE: f64 = 0.5;
const MARGIN_SHARE: f64 = 0.1;
const MAX_STAMP_GLYPHS: usize = 100;
const MAX_STAMP_SIZE: f64 = 14.0;
/// So many curved shapes on a page without text are taken for letters or a drawing.
const MIN_DRAWING_CURVES: usize = 200;
/// Of a page: what large pictures take together, and what a background takes.
const LARGE_SHARE: f64 = 0.25;
const BACKGROUND_SHARE: f64 = 0.85;
/// Of a page's width. A picture in pure black and white that is so wide is mostly scanned print.
const EXCERPT_WIDTH: f64 = 0.5;
/// Of a picture. Labels and stamps cover less, and the text of an OCR program or over a background more.
const MAX_LABEL_SHARE: f64 = 0.01;

/// Whether the page is a picture, with no more text than a stamp, a header or a watermark.
pub fn is_scanned(drawing: &Drawing, page: Rect) -> bool {
    let glyphs = || drawing.glyphs.iter().filter(|glyph| !glyph.is_space());
    if glyphs().next().is_none() {
        return !drawing.pictures.is_empty() || drawing.curves > 0;
    }
    let pictured: f64 = drawing.pictures.iter().map(Rect::area).sum();
    let is_outlined = drawing.curves > MIN_DRAWING_CURVES + 20 * glyphs().count();
    if pictured < SCANNED_SHARE * page.area() && !is_outlined {
        return false;
    }
    let body = page.inflate(-MARGIN_SHARE * page.width(), -MARGIN_SHARE * page.height());
    let in_body: Vec<_> = glyphs().filter(|glyph| body.contains(glyph.centre())).collect();
    // Large level type over a picture is the title of a slide or a cover.
    let is_stamp = |glyph: &&Glyph| {
        glyph.ink != Ink::Invisible && (glyph.size <= MAX_STAMP_SIZE || glyph.angle % 90 != 0)
    };
    in_body.len() < MAX_STAMP_GLYPHS && in_body.iter().all(is_stamp)
}

/// Whether pictures take much of the page, or one looks like an excerpt from a scan. A picture does not count if
/// it is the ground of the page's text, or if an OCR program has read it.
pub fn are_large(drawing: &Drawing, page: Rect) -> bool {
    let mut pictured = 0.0;
    for area in drawing.figures() {
        let over =
            || drawing.glyphs.iter().filter(|glyph| !glyph.is_space() && area.contains(glyph.centre()));
        let covered: f64 =
            over().filter(|glyph| glyph.angle % 90 == 0).map(|glyph| glyph.width * glyph.size).sum();
        if covered > MAX_LABEL_SHARE * area.area() || over().any(|glyph| glyph.ink == Ink::Invisible) {
            continue;
        }
        let bilevel: f64 = drawing.bilevel_pictures.iter().map(|part| part.intersect(area).area()).sum();
        if bilevel > 0.9 * area.area() && area.width() >= EXCERPT_WIDTH * page.width() {
            return true;
        }
        if area.area() < BACKGROUND_SHARE * page.area() || over().next().is_none() {
            pictured += area.area();
        }
    }
    pictured >= LARGE_SHARE * page.area()
}
