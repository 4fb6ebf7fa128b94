//! The columns of a table, from where its text stands.

use std::ops::Range;

use super::header;
use super::rules::{Rules, separates};
use super::words::{Word, extent};

/// A wider gap parts two cells. Two numbers are parted by less.
const CELL_GAP: f64 = 0.85;
const NUMBER_GAP: f64 = 0.45;
/// A row with more phrases is part of a chart or a map.
pub const MAX_COLUMNS: usize = 200;

/// Words of one row that stand close together.
#[derive(Debug, Clone)]
pub struct Phrase {
    pub words: Range<usize>,
    pub left: f64,
    pub right: f64,
    pub is_number: bool,
}

pub fn is_number(words: &[Word]) -> bool {
    let letters: usize = words.iter().map(|word| word.spot.letters).sum();
    let digits = words.iter().flat_map(|word| word.text.chars()).filter(|c| c.is_numeric()).count();
    digits > 0 && letters <= digits.min(3) && letters < digits + usize::from(letters == 0)
}

pub fn is_bullet(text: &str) -> bool {
    let mut characters = text.chars();
    characters.next().is_some_and(|c| "•●○◦▪■□‣⁃∙·◆◇❖➢➤►▶▸➔⬧⧫❍❑\u{fffd}".contains(c))
        && characters.next().is_none()
}

/// Such as `3.`, `(b)` and `2.1`.
fn is_item_label(text: &str) -> bool {
    let bare = text.trim_start_matches(['(', '[']).trim_end_matches(['.', ')', ']']);
    let is_short =
        |part: &str| (1..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_letter = bare.len() == 1 || (bare.len() <= 4 && bare.chars().all(|c| "ivxIVX".contains(c)));
    matches!(text, "-" | "–" | "*" | "o" | "✓" | "✔" | "☐" | "☒")
        || (bare.len() < text.len() && is_letter)
        || (bare.split('.').all(is_short) && (bare.len() < text.len() || bare.contains('.')))
}

impl Phrase {
    pub fn new(row: &[Word], words: Range<usize>) -> Phrase {
        let bounds = extent(&row[words.clone()]);
        Phrase { left: bounds.x0, right: bounds.x1, is_number: is_number(&row[words.clone()]), words }
    }
}

pub fn phrases(row: &[Word], rules: &Rules) -> Vec<Phrase> {
    let is_parted = |before: &Word, word: &Word| {
        let (gap, from, to) = (before.gap_to(word), before.spot.bounds, word.spot.bounds);
        if gap < 0.2 {
            return false;
        }
        let is_lead = is_bullet(&before.text) || matches!(&*before.text, "$" | "€" | "£" | "¥");
        separates(&rules.upright, from.x1, to.x0, to.center().y)
            || (gap > CELL_GAP && !(is_lead && (word.spot.letters == 0 || gap < 3.0)))
            || (gap > NUMBER_GAP
                && [before, word].into_iter().all(|word| is_number(std::slice::from_ref(word))))
    };
    let mut phrases = Vec::new();
    let mut start = 0;
    for words in row.chunk_by(|before, word| !is_parted(before, word)) {
        phrases.push(Phrase::new(row, start..start + words.len()));
        start += words.len();
    }
    // The label of a list's item is no column.
    if let [label, text] = &phrases[..]
        && label.words.len() == 1
        && is_item_label(&row[0].text)
        && !text.is_number
        && row[0].gap_to(&row[1]) < 4.0
    {
        return vec![Phrase::new(row, 0..row.len())];
    }
    phrases
}

/// Stretches across, from the left, which do not overlap.
#[derive(Default, Clone)]
pub struct Columns(pub Vec<(f64, f64)>);

impl Columns {
    /// The rows with the most cells come first, since a cell of a shorter row may span columns. The top of a
    /// header comes last and from below, so that no head of a group widens a column into its neighbour.
    pub fn of<'r>(rows: impl Iterator<Item = &'r [Phrase]>) -> Columns {
        let mut rows: Vec<_> = rows.collect();
        let most = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let is_head = |row: &&&[Phrase]| {
            5 * row.len() <= 4 * most && !row.iter().skip(1).any(|phrase| phrase.is_number)
        };
        let heads = rows.iter().take(header::MAX_LINES).take_while(is_head).count();
        let width = |row: &[Phrase]| row.iter().map(|phrase| phrase.right - phrase.left).sum::<f64>();
        rows[heads..].sort_by(|a, b| b.len().cmp(&a.len()).then(width(a).total_cmp(&width(b))));
        rows[..heads].reverse();
        rows.rotate_left(heads);
        let mut columns = Columns::default();
        for row in &rows {
            columns.add(row);
        }
        columns.join_halves(&rows);
        columns
    }

    pub fn add(&mut self, row: &[Phrase]) {
        for phrase in row {
            let covered = self.covered(phrase.left, phrase.right);
            match &mut self.0[covered.clone()] {
                [] => self.0.insert(covered.start, (phrase.left, phrase.right)),
                [(left, right)] => (*left, *right) = (left.min(phrase.left), right.max(phrase.right)),
                _ => {}
            }
        }
    }

    /// The columns that a stretch overlaps. If there is none, the range is empty, at the next column.
    pub fn covered(&self, from: f64, to: f64) -> Range<usize> {
        let first = self.0.partition_point(|(_, right)| *right <= from);
        first..self.0.partition_point(|(left, _)| *left < to).max(first)
    }

    /// Never empty.
    pub fn of_phrase(&self, phrase: &Phrase) -> Range<usize> {
        let covered = self.covered(phrase.left, phrase.right);
        covered.start..covered.end.max(covered.start + 1)
    }

    /// A header that is centred or set left need not overlap the numbers under it, and so makes a column of its
    /// own. That is joined to the nearer neighbour with which it shares no row.
    fn join_halves(&mut self, rows: &[&[Phrase]]) {
        let mut used = vec![Vec::new(); self.0.len() + 1];
        for (number, row) in rows.iter().enumerate() {
            for column in row.iter().map(|phrase| self.of_phrase(phrase)).filter(|span| span.len() == 1) {
                used[column.start].push(number);
            }
        }
        loop {
            let are_halves = |at: &usize| {
                let (left, right) = (&used[*at], &used[at + 1]);
                left.len().min(right.len()) <= 2.max(rows.len() / 8)
                    && left.iter().all(|row| right.binary_search(row).is_err())
            };
            let gap = |at: &usize| self.0[at + 1].0 - self.0[*at].1;
            let pairs = (0..self.0.len().saturating_sub(1)).filter(are_halves);
            let Some(at) = pairs.min_by(|a, b| gap(a).total_cmp(&gap(b))) else { return };
            self.0[at].1 = self.0.remove(at + 1).1;
            let right = used.remove(at + 1);
            used[at].extend(right);
            used[at].sort_unstable();
        }
    }
}
