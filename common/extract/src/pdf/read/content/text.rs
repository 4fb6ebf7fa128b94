//! The operators that place and show text.

use hayro::hayro_syntax::content::Instruction;
use hayro::hayro_syntax::object::{Dict, Object};
use hayro::kurbo::{Affine, Point, Vec2};

use super::super::canvas::{Glyph, Ink, turned};
use super::{MAX_GLYPHS, Painter};

/// Text that is within this many degrees of a right angle is taken to be at that angle.
const MAX_SKEW: f64 = 4.0;
/// The mode that fills a glyph and strokes its outline, which is how a font without a bold face is made bold.
const FILL_AND_STROKE: u8 = 2;
const FIRST_CLIPPING_MODE: u8 = 4;

#[derive(Clone)]
pub struct Settings {
    pub size: f64,
    pub mode: u8,
    character_spacing: f64,
    word_spacing: f64,
    scale: f64,
    leading: f64,
    rise: f64,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            size: 1.0,
            mode: 0,
            character_spacing: 0.0,
            word_spacing: 0.0,
            scale: 1.0,
            leading: 0.0,
            rise: 0.0,
        }
    }
}

/// In whole degrees, and whether that is only roughly so.
fn angle_of(direction: Vec2) -> (i16, bool) {
    if direction.y == 0.0 && direction.x > 0.0 {
        return (0, false);
    }
    let exact = direction.atan2().to_degrees();
    let right_angle = (exact / 90.0).round() * 90.0;
    let angle = if (exact - right_angle).abs() < MAX_SKEW { right_angle } else { exact.round() };
    ((angle as i16).rem_euclid(360), (exact - angle).abs() > 0.02)
}

impl Painter<'_, '_> {
    pub(super) fn obey_text(&mut self, instruction: &Instruction, numbers: &[f64]) {
        let text = &mut self.state.text;
        match (&instruction.operator[..], numbers) {
            (b"BT", _) => self.start_line(Affine::IDENTITY),
            (b"Tc", &[.., spacing]) => text.character_spacing = spacing,
            (b"Tw", &[.., spacing]) => text.word_spacing = spacing,
            (b"Tz", &[.., percent]) => text.scale = percent / 100.0,
            (b"TL", &[.., leading]) => text.leading = leading,
            (b"Ts", &[.., rise]) => text.rise = rise,
            (b"Tr", &[.., mode]) => {
                text.mode = mode as u8;
                // What is painted next shows only within the letters, and so does not cover them.
                self.state.may_show_through |= text.mode >= FIRST_CLIPPING_MODE;
            }
            (b"Tm", &[.., a, b, c, d, e, f]) => self.start_line(Affine::new([a, b, c, d, e, f])),
            (b"Td", &[.., x, y]) => self.start_line(self.line_matrix * Affine::translate((x, y))),
            (b"TD", &[.., x, y]) => {
                text.leading = -y;
                self.start_line(self.line_matrix * Affine::translate((x, y)));
            }
            (operator @ (b"T*" | b"'" | b"\""), _) => {
                if let (b"\"", &[word_spacing, character_spacing]) = (operator, numbers) {
                    text.word_spacing = word_spacing;
                    text.character_spacing = character_spacing;
                }
                let down = Affine::translate((0.0, -text.leading));
                self.start_line(self.line_matrix * down);
                self.show(instruction);
            }
            (b"Tj" | b"TJ", _) => self.show(instruction),
            _ => {}
        }
    }

    fn start_line(&mut self, matrix: Affine) {
        self.line_matrix = matrix;
        self.text_matrix = matrix;
    }

    fn show(&mut self, instruction: &Instruction) {
        match instruction.operands().last() {
            Some(Object::Array(parts)) => self.show_parts(parts.iter::<Object>()),
            Some(text @ Object::String(_)) => self.show_parts([text.clone()].into_iter()),
            _ => {}
        }
    }

    /// `parts` are strings, and numbers that move the pen back.
    fn show_parts<'o>(&mut self, parts: impl Iterator<Item = Object<'o>>) {
        let Some(font) = self.state.font.clone().or_else(|| self.shared.fonts.get(Dict::default())) else {
            return;
        };
        let settings = &self.state.text;
        let is_horizontal = font.program.is_horizontal();
        let matrix = self.state.transform * self.text_matrix;
        let origin = matrix * Point::new(0.0, settings.rise);
        let axis = if is_horizontal { Vec2::new(settings.scale, 0.0) } else { Vec2::new(0.0, 1.0) };
        let step = matrix * axis.to_point() - matrix * Point::ZERO;
        let forwards = if is_horizontal { settings.size } else { -settings.size };
        let (angle, is_askew) = angle_of(step * forwards);
        let height = matrix.determinant() * axis.length() / step.length();
        let size = (height * settings.size * font.em).abs();
        let (frame, ink) = (turned(angle), self.ink());
        let mut face = font.face;
        face.is_bold |= settings.mode == FILL_AND_STROKE;
        let content_id = self.marked.last().and_then(|marked| marked.content_id);

        let glyphs = &mut self.drawing.glyphs;
        let first = glyphs.len();
        let mut pen = 0.0;
        for part in parts {
            let bytes = match &part {
                Object::String(text) => text.as_bytes(),
                Object::Number(back) => {
                    pen -= back.as_f64() / 1000.0 * settings.size;
                    continue;
                }
                _ => continue,
            };
            let mut at = 0;
            while at < bytes.len() && glyphs.len() <= MAX_GLYPHS {
                let code = font.program.read_code(bytes, at);
                at += usize::from(code.len.max(1));
                let sign = font.sign(code);
                let start = frame * (origin + step * pen);
                let width = (sign.advance * settings.size).abs() * step.length();
                if start.is_finite() && width.is_finite() && size.is_normal() {
                    glyphs.push(Glyph {
                        text: sign.text,
                        left: start.x,
                        // Text that runs down the page is placed by its middle.
                        baseline: if is_horizontal { start.y } else { start.y + 0.3 * size },
                        width,
                        size,
                        angle,
                        is_askew: is_askew || ink == Ink::Invisible,
                        face,
                        ink,
                        content_id,
                    });
                }
                let is_space = code.len == 1 && code.value == 32;
                pen += sign.advance * settings.size + settings.character_spacing;
                pen += if is_space { settings.word_spacing } else { 0.0 };
            }
        }
        self.text_matrix *= Affine::translate(axis * pen);
        // Text that is cut off in part stays whole, since half a number would be a wrong one.
        let visible = self.state.clip.inflate(0.2 * size, 0.2 * size);
        if !glyphs[first..].iter().any(|glyph| visible.contains(glyph.centre())) {
            glyphs.truncate(first);
        }
    }

    /// Makes one glyph of those from `first` on, which stands for `text`.
    pub(super) fn replace_text(&mut self, first: usize, text: &str) {
        let glyphs = &mut self.drawing.glyphs;
        let Some(all @ [glyph, ..]) = glyphs.get(first..) else { return };
        let is_one_line = |other: &Glyph| {
            other.angle == glyph.angle && (other.baseline - glyph.baseline).abs() < 0.8 * glyph.size
        };
        // A hyphen that is marked as saying nothing still tells layout that a word goes on.
        let says_nothing = text.chars().all(|c| c.is_control() || c.is_whitespace() || c == '\u{ad}');
        let is_private = text.contains(|c| matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fffd}'));
        if says_nothing || is_private || !all.iter().all(is_one_line) {
            return;
        }
        let left = all.iter().map(|glyph| glyph.left).fold(f64::MAX, f64::min);
        let right = all.iter().map(|glyph| glyph.left + glyph.width).fold(f64::MIN, f64::max);
        let widest = all.iter().max_by(|a, b| a.width.total_cmp(&b.width)).unwrap_or(glyph);
        let text = super::super::fonts::plain(text, true).into();
        let whole = Glyph { text, left, width: right - left, ..widest.clone() };
        glyphs.truncate(first);
        glyphs.push(whole);
    }
}
