//! Glyphs into words, and words into rows.

use std::rc::Rc;

use hayro::kurbo::{Point, Rect};

use super::bidi;
use super::glyphs::{MAX_COLUMN_SLACK, clusters, gap, has_wide_columns, leaders, share_a_line, tracking};
use crate::model::Inline;
use crate::pdf::read::tags::Tag;
use crate::pdf::read::{Face, Glyph, turned};

/// A wider gap between two letters is a space. Kerning stays below it, and a squeezed space above.
const SPACE: f64 = 0.13;
/// The parts of the size that letters take above and below their baseline, without the room between lines.
const ASCENT: f64 = 0.7;
const DESCENT: f64 = 0.1;
/// Each link is compared with each glyph.
const MAX_LINKS: usize = 2000;

#[derive(Debug, Clone, Copy)]
pub struct Spot {
    pub bounds: Rect,
    pub baseline: f64,
    pub size: f64,
    /// When it is drawn. Columns are mostly drawn one after the other, and tables row by row.
    pub order: usize,
    /// How many letters it has, and how many other characters. A figure has neither.
    pub letters: usize,
    pub signs: usize,
}

/// A word, or as much of one as has the same look.
#[derive(Clone)]
pub struct Word {
    /// From the left, whichever way its script runs.
    pub text: String,
    pub spot: Spot,
    pub angle: i16,
    pub face: Face,
    pub tag: Tag,
    pub link: Option<Rc<str>>,
    /// A space is drawn before it.
    pub follows_space: bool,
    /// The gap that its letters keep, in points.
    pub tracking: f64,
    pub is_struck: bool,
    /// Whether the word is a form field's value, which the page itself does not draw.
    pub is_value: bool,
    pub comments: Vec<Inline>,
}

pub trait Placed {
    fn spot(&self) -> &Spot;
}

impl Placed for Word {
    fn spot(&self) -> &Spot {
        &self.spot
    }
}

impl Placed for Spot {
    fn spot(&self) -> &Spot {
        self
    }
}

impl<T: Placed> Placed for &T {
    fn spot(&self) -> &Spot {
        (**self).spot()
    }
}

impl Spot {
    pub fn of_figure(bounds: Rect) -> Spot {
        Spot { bounds, baseline: bounds.center().y, size: 0.0, order: 0, letters: 0, signs: 0 }
    }

    pub fn is_figure(&self) -> bool {
        self.size == 0.0
    }

    fn set_line(&mut self, baseline: f64, size: f64) {
        self.baseline = baseline;
        self.size = size;
        self.bounds.y0 = baseline - ASCENT * size;
        self.bounds.y1 = baseline + DESCENT * size;
    }
}

impl Word {
    /// `across` is where it starts and ends.
    pub fn new(text: &str, across: (f64, f64), baseline: f64, size: f64, angle: i16) -> Word {
        let mut spot = Spot::of_figure(Rect::new(across.0, 0.0, across.1, 0.0));
        spot.set_line(baseline, size);
        let mut word = Word {
            text: String::new(),
            spot,
            angle,
            face: Face::default(),
            tag: Tag::default(),
            link: None,
            follows_space: true,
            tracking: 0.0,
            is_struck: false,
            is_value: false,
            comments: Vec::new(),
        };
        word.push(text);
        word
    }

    fn push(&mut self, text: &str) {
        // The letters of a ligature are stated in the order of reading.
        if text.len() > 3 && text.contains(bidi::is_right_to_left) {
            self.text += &bidi::reordered_text(text, !text.contains(|c: char| c.is_ascii_alphabetic()));
        } else {
            self.text += text;
        }
        for c in text.chars() {
            if c.is_alphabetic() {
                self.spot.letters += if is_unspaced(c) { 2 } else { 1 };
            } else {
                self.spot.signs += 1;
            }
        }
    }

    /// On the page.
    pub fn centre(&self) -> Point {
        turned(-self.angle) * self.spot.bounds.center()
    }

    /// The gap to `next`, in ems.
    pub fn gap_to(&self, next: &Word) -> f64 {
        (next.spot.bounds.x0 - self.spot.bounds.x1) / self.spot.size.max(next.spot.size)
    }

    /// Whether a space stands between this and `next`, which is to its right.
    pub fn is_apart_from(&self, next: &Word) -> bool {
        let gap = self.gap_to(next) - self.tracking / self.spot.size;
        if next.follows_space && next.spot.order == self.spot.order + 1 {
            return true;
        }
        let is_unspaced = self.text.ends_with(is_unspaced) && next.text.starts_with(is_unspaced);
        gap > if is_unspaced { 0.6 } else { SPACE } || gap < -0.9
    }
}

/// Of a script that puts no spaces between words and has square signs.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
        || matches!(c, '\u{ff01}'..='\u{ff20}' | '\u{ff61}'..='\u{ff9f}')
}

/// The words of a page, in the order in which they are drawn.
pub fn of(glyphs: &[Glyph], links: &[(Rect, Rc<str>)], tag: impl Fn(Option<i32>) -> Tag) -> Vec<Word> {
    let links = &links[..links.len().min(MAX_LINKS)];
    let mut words = Vec::<Word>::new();
    let clusters = clusters(glyphs);
    for stretch in clusters.chunk_by(|a, b| share_a_line(a, b) && (-0.5..1.5).contains(&gap(a, b))) {
        let slack = if has_wide_columns(stretch) { MAX_COLUMN_SLACK - SPACE } else { 0.0 };
        let tracking = tracking(stretch);
        let mut before: Option<&Glyph> = None;
        let mut follows_space = false;
        let leaders = leaders(stretch);
        for (at, glyph) in stretch.iter().enumerate() {
            if leaders
                .get(leaders.partition_point(|leader| leader.end <= at))
                .is_some_and(|next| next.start <= at)
            {
                follows_space = true;
                continue;
            }
            if glyph.is_space() && !glyph.text.is_empty() {
                // Some programs draw a space and then move back over it.
                let is_undone = before.zip(stretch.get(at + 1)).is_some_and(|(before, next)| {
                    gap(before, next) < 0.03 && gap(glyph, next) < -0.1 && !next.is_space()
                });
                follows_space |= !is_undone;
                continue;
            }
            let link = links.iter().find(|(area, _)| area.contains(glyph.centre())).map(|(_, target)| target);
            let tracking = if glyph.face.is_monospaced { tracking.max(slack) } else { tracking };
            let goes_on = before.is_some_and(|before| {
                !follows_space
                    && gap(before, glyph) <= SPACE + tracking
                    && glyph.left > before.left - 0.02 * glyph.size
                    && before.face == glyph.face
                    && (before.size - glyph.size).abs() < 0.05 * glyph.size
            });
            match words.last_mut().filter(|word| goes_on && word.link.as_ref() == link) {
                Some(word) => {
                    word.push(&glyph.text);
                    word.spot.bounds.x1 = word.spot.bounds.x1.max(glyph.left + glyph.width);
                }
                None => {
                    // The words of a line that slopes are put on the level of its first.
                    let baseline = if glyph.is_askew { stretch[0].baseline } else { glyph.baseline };
                    let across = (glyph.left, glyph.left + glyph.width);
                    let mut word = Word::new(&glyph.text, across, baseline, glyph.size, glyph.angle);
                    word.spot.order = words.len();
                    words.push(Word {
                        face: glyph.face,
                        tag: tag(glyph.content_id),
                        link: link.cloned(),
                        follows_space,
                        tracking: tracking * glyph.size,
                        ..word
                    });
                }
            }
            before = Some(glyph);
            follows_space = false;
        }
    }
    words.retain(|word| !word.text.trim().is_empty());
    lift_drop_capitals(&mut words);
    words
}

/// A large initial stands on the baseline of a later line, but belongs to the first.
fn lift_drop_capitals(words: &mut [Word]) {
    for at in 1..words.len() {
        let next = words[at].spot;
        let initial = &mut words[at - 1];
        let drop = initial.spot.baseline - next.baseline;
        if initial.spot.letters == 1
            && initial.spot.size > 2.0 * next.size
            && (0.8 * next.size..initial.spot.size).contains(&drop)
            && (next.bounds.x0 - initial.spot.bounds.x1).abs() < next.size
        {
            initial.spot.set_line(next.baseline, next.size);
            initial.spot.bounds.x1 = next.bounds.x0;
        }
    }
}

/// The word that gives a row its baseline and size: the largest, but for a quarter of the characters.
pub fn main_spot<T: Placed>(row: &[T]) -> Spot {
    let first = *row[0].spot();
    if row.iter().all(|word| word.spot().size == first.size) {
        return first;
    }
    let mut spots: Vec<_> = row.iter().map(Placed::spot).collect();
    spots.sort_by(|a, b| b.size.total_cmp(&a.size));
    let mut left = spots.iter().map(|spot| spot.letters + spot.signs).sum::<usize>() / 4;
    for spot in spots {
        match left.checked_sub(spot.letters + spot.signs) {
            Some(rest) => left = rest,
            None => return *spot,
        }
    }
    first
}

pub fn extent<T: Placed>(words: &[T]) -> Rect {
    words.iter().map(|word| word.spot().bounds).reduce(|all, bounds| all.union(bounds)).unwrap_or_default()
}

/// The words that stand side by side, from the top and from the left. No row is empty.
pub fn rows<T: Placed>(mut words: Vec<T>) -> Vec<Vec<T>> {
    words.sort_by(|a, b| a.spot().baseline.total_cmp(&b.spot().baseline));
    let mut levels = Vec::<Vec<T>>::new();
    for word in words {
        let is_level =
            |first: &Spot| word.spot().baseline - first.baseline <= 0.2 * first.size.min(word.spot().size);
        match levels.last_mut().filter(|level| is_level(level[0].spot())) {
            Some(level) => level.push(word),
            None => levels.push(vec![word]),
        }
    }
    // Raised and lowered text is on a level of its own.
    let mut rows = Vec::<Vec<T>>::new();
    for level in levels {
        let lower = main_spot(&level);
        let is_beside = |row: &[T]| {
            let upper = main_spot(row);
            let (small, large) = (upper.size.min(lower.size), upper.size.max(lower.size));
            let reach = if upper.size < lower.size { 0.55 } else { 0.4 };
            lower.baseline - upper.baseline
                < (reach * large).min(if small < 0.4 * large { small } else { large })
        };
        match rows.last_mut().filter(|row| is_beside(row)) {
            Some(row) => row.extend(level),
            None => rows.push(level),
        }
    }
    for row in &mut rows {
        row.sort_by(|a, b| a.spot().bounds.x0.total_cmp(&b.spot().bounds.x0));
    }
    rows
}

/// As [`rows`], without words that are drawn twice at one place, for a shadow or a bold look.
pub fn distinct_rows(words: Vec<Word>) -> Vec<Vec<Word>> {
    let mut rows = rows(words);
    for row in &mut rows {
        row.dedup_by(|copy, word| {
            let shift = copy.spot.bounds.origin() - word.spot.bounds.origin();
            let is_copy = shift.x < (0.25 * word.spot.size).min(0.4 * word.spot.bounds.width())
                && shift.y.abs() < 0.25 * word.spot.size
                && copy.text == word.text;
            if is_copy {
                word.comments.append(&mut copy.comments);
            }
            is_copy
        });
    }
    rows
}
