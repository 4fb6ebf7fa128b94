//! What the glyphs of a line are to each other: accents, copies, spaced letters and leaders.

use std::ops::Range;

use unicode_normalization::char::{compose, is_combining_mark};

use super::bidi;
use crate::pdf::read::Glyph;

/// The most that letters are set apart for emphasis.
const MAX_TRACKING: f64 = 0.45;
/// The gaps, in ems, between glyphs in neighbouring columns of a listing. An empty column takes over half an em.
const MIN_COLUMN_SLACK: f64 = 0.02;
pub const MAX_COLUMN_SLACK: f64 = 0.3;
const MIN_LEADER_DOTS: usize = 5;

pub fn gap(before: &Glyph, glyph: &Glyph) -> f64 {
    (glyph.left - before.left - before.width) / before.size.max(glyph.size)
}

pub fn share_a_line(before: &Glyph, glyph: &Glyph) -> bool {
    let tolerance = if glyph.is_askew { 0.3 } else { 0.12 };
    before.angle == glyph.angle && (before.baseline - glyph.baseline).abs() <= tolerance * glyph.size
}

/// The mark that a glyph is, or that TeX uses it as.
fn accent(glyph: &Glyph) -> Option<char> {
    const SPACING: &str = "`´ˆ˜¯˘˙¨˚˝ˇ¸˛";
    const COMBINING: &str =
        "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}\u{328}";
    let mut characters = glyph.text.chars();
    let c = characters.next().filter(|c| (!c.is_ascii() || *c == '`') && characters.next().is_none())?;
    let spacing = SPACING.chars().zip(COMBINING.chars()).find(|(spacing, _)| *spacing == c);
    spacing.map(|(_, mark)| mark).or(is_combining_mark(c).then_some(c))
}

/// Without the copies that fake a bold face, and with each accent joined to the letter under it.
pub fn clusters(glyphs: &[Glyph]) -> Vec<Glyph> {
    let with_mark = |base: &mut Glyph, mark: char| {
        let letter = base.text.chars().next().map(|c| if c == 'ı' { 'i' } else { c });
        let composed = letter.filter(|_| base.text.chars().count() == 1).and_then(|c| compose(c, mark));
        base.text = composed.map_or_else(|| format!("{}{mark}", base.text), String::from).into();
    };
    let mut clusters = Vec::<Glyph>::with_capacity(glyphs.len());
    let mut waiting = Vec::new();
    for (at, glyph) in glyphs.iter().enumerate() {
        if let Some(mark) = accent(glyph) {
            let is_combining = glyph.text.starts_with(mark);
            let is_over = |base: &Glyph| {
                let middle = glyph.left + glyph.width / 2.0 + 0.05 * glyph.size;
                (base.left..base.left + base.width).contains(&middle)
                    && (base.baseline - glyph.baseline).abs() < base.size
                    && !base.is_space()
            };
            let next = glyphs[at + 1..].iter().take(4).find(|next| accent(next).is_none());
            // In a script that runs to the right, a mark without width is drawn after its letter.
            let may_lead = |next: &Glyph| !is_combining || next.text.contains(bidi::is_right_to_left);
            if next.is_some_and(|next| is_over(next) && may_lead(next)) {
                waiting.push(mark);
                continue;
            }
            let is_beside = |base: &Glyph| is_combining && !base.is_space() && gap(base, glyph).abs() < 1.0;
            if let Some(base) = clusters.last_mut().filter(|base| is_over(base) || is_beside(base)) {
                with_mark(base, mark);
                base.width += if is_over(base) { 0.0 } else { glyph.width };
                continue;
            }
        }
        let is_copy = |last: &Glyph| {
            (last.left - glyph.left).abs() < 0.3 * glyph.width
                && last.text == glyph.text
                && share_a_line(last, glyph)
        };
        if !clusters.last().is_some_and(is_copy) {
            let mut cluster = glyph.clone();
            for mark in waiting.drain(..).rev() {
                with_mark(&mut cluster, mark);
            }
            clusters.push(cluster);
        }
    }
    clusters
}

/// The gap, in ems, that all letters of a stretch of text keep, as in a s p a c e d heading.
pub fn tracking(glyphs: &[Glyph]) -> f64 {
    let is_letter = |glyph: &Glyph| glyph.text.starts_with(char::is_alphabetic) && !glyph.face.is_math;
    let pairs = glyphs.windows(2).filter(|pair| is_letter(&pair[0]) && is_letter(&pair[1]));
    let mut gaps: Vec<_> = pairs.map(|pair| gap(&pair[0], &pair[1])).collect();
    if gaps.len() < 3 || 2 * gaps.len() < glyphs.len() {
        return 0.0;
    }
    let quartile = gaps.len() / 4;
    let usual = *gaps.select_nth_unstable_by(quartile, f64::total_cmp).1;
    if (0.04..MAX_TRACKING).contains(&usual) { usual } else { 0.0 }
}

/// Whether monospaced text is set in columns that are wider than its glyphs, as LaTeX's listings are. Each token is
/// then centred in its columns, so two that touch, as `a` and `.txt` do, stand as far apart as squeezed words.
pub fn has_wide_columns(glyphs: &[Glyph]) -> bool {
    let pairs = glyphs.windows(2).filter(|pair| pair.iter().all(|glyph| glyph.face.is_monospaced));
    let gaps = pairs.map(|pair| gap(&pair[0], &pair[1])).filter(|gap| *gap < MAX_COLUMN_SLACK);
    let (loose, tight): (Vec<_>, Vec<_>) = gaps.partition(|gap| *gap > MIN_COLUMN_SLACK);
    loose.len() >= 3 && loose.len() > 3 * tight.len()
}

/// The runs of dots that lead the eye along a row, and say nothing.
pub fn leaders(glyphs: &[Glyph]) -> Vec<Range<usize>> {
    let is_dot = |glyph: &Glyph| matches!(&*glyph.text, "." | "…" | "·");
    let mut leaders = Vec::new();
    let mut start = 0;
    for run in glyphs.chunk_by(|a, b| [a, b].iter().all(|glyph| is_dot(glyph) || glyph.is_space())) {
        if run.iter().filter(|glyph| is_dot(glyph)).count() >= MIN_LEADER_DOTS {
            let end = start + run.len();
            let touches_digit = glyphs.get(end).is_some_and(|next| {
                next.text.starts_with(|c: char| c.is_ascii_digit()) && gap(&glyphs[end - 1], next) < 0.1
            });
            // The last dot of `........ .05` is a decimal point, which is out of step with the others.
            let dots: Vec<_> = run.iter().rev().filter(|glyph| is_dot(glyph)).take(3).collect();
            let is_out_of_step = (gap(dots[1], dots[0]) - gap(dots[2], dots[1])).abs() > 0.1;
            let is_point = touches_digit && is_out_of_step && is_dot(&glyphs[end - 1]);
            leaders.push(start..end - usize::from(is_point));
        }
        start += run.len();
    }
    leaders
}
