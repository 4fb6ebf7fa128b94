//! A row of words as text, in the order of reading.

use std::rc::Rc;

use super::bidi;
use super::words::{Word, extent, main_spot};
use crate::model::{Inline, Position, Style};

/// More spaces in a listing say no more.
const MAX_SPACES: usize = 60;
const MAX_SCRIPT_LETTERS: usize = 11;
/// No justified line has so wide a space.
const WIDE_GAP: f64 = 2.0;

#[derive(Clone)]
pub struct Run {
    pub text: String,
    pub style: Style,
    pub link: Option<Rc<str>>,
    /// The comments that follow the run's text.
    pub comments: Vec<Inline>,
}

pub struct Line {
    pub runs: Vec<Run>,
    /// Where reading starts and ends. Both are negated in right-to-left text, so that `start` is always less.
    pub start: f64,
    pub end: f64,
    pub baseline: f64,
    pub size: f64,
    pub first_word_width: f64,
    /// Whether the line's parts stand far apart, as a label and its value do.
    pub has_wide_gap: bool,
    /// The width of a character, if all are monospaced.
    pub pitch: Option<f64>,
    /// The level that the structure tree gives it.
    pub heading: Option<u8>,
}

fn style(word: &Word, baseline: f64, size: f64) -> Style {
    let rise = (baseline - word.spot.baseline) / size;
    let position = match rise {
        _ if word.spot.size > 0.9 * size => Position::Baseline,
        0.2.. => Position::Superscript,
        ..-0.08 => Position::Subscript,
        _ => Position::Baseline,
    };
    let face = word.face;
    let is_on_line = position == Position::Baseline;
    Style {
        bold: face.is_bold && is_on_line,
        italic: face.is_italic && is_on_line,
        struck: word.is_struck,
        underlined: false,
        code: face.is_monospaced,
        position,
    }
}

fn styles(row: &[Word], baseline: f64, size: f64) -> Vec<Style> {
    let mut styles: Vec<_> = row.iter().map(|word| style(word, baseline, size)).collect();
    let touches_next = |at: usize| row.get(at + 1).is_some_and(|next| row[at].gap_to(next) < 0.6);
    let mut start = 0;
    for run in styles.chunk_by_mut(|a, b| a.position == b.position) {
        let end = start + run.len();
        let letters: usize = row[start..end].iter().map(|word| word.spot.letters).sum();
        // Small text that is long or stands apart is not raised, but only set higher.
        if letters > MAX_SCRIPT_LETTERS
            || !(start.checked_sub(1).is_some_and(touches_next) || touches_next(end - 1))
        {
            for (style, word) in run.iter_mut().zip(&row[start..]) {
                *style = Style {
                    bold: word.face.is_bold,
                    italic: word.face.is_italic,
                    position: Position::Baseline,
                    ..*style
                };
            }
        }
        start = end;
    }
    styles
}

impl Line {
    /// `row` is not empty. `is_right_to_left` is the direction of the page.
    pub fn new(row: &[Word], is_right_to_left: bool) -> Line {
        let (main, bounds) = (main_spot(row), extent(row));
        let characters = row.iter().map(|word| word.text.chars().count()).sum::<usize>();
        let pitch = row.iter().map(|word| word.spot.bounds.width()).sum::<f64>() / characters as f64;
        let pitch =
            Some(pitch).filter(|pitch| *pitch > 0.0 && row.iter().all(|word| word.face.is_monospaced));
        let spaces_before = |at: usize| match (at.checked_sub(1).map(|before| &row[before]), pitch) {
            (Some(before), _) if !before.is_apart_from(&row[at]) => 0,
            (Some(before), Some(pitch)) => {
                (((row[at].spot.bounds.x0 - before.spot.bounds.x1) / pitch).round() as usize)
                    .clamp(1, MAX_SPACES)
            }
            (before, _) => usize::from(before.is_some()),
        };
        let styles = styles(row, main.baseline, main.size);

        let mut runs = Vec::new();
        let has_right_to_left = row.iter().any(|word| word.text.contains(bidi::is_right_to_left));
        if has_right_to_left {
            let mut line = Vec::new();
            for (at, word) in row.iter().enumerate() {
                line.extend(std::iter::repeat_n((' ', None), spaces_before(at)));
                line.extend(word.text.chars().map(|c| (c, Some(at))));
            }
            let texts = row.iter().map(|word| &*word.text);
            bidi::reorder(&mut line, bidi::is_line_right_to_left(texts, is_right_to_left));
            let mut comments: Vec<_> = row.iter().map(|word| &word.comments[..]).collect();
            for part in line.chunk_by(|a, b| a.1 == b.1) {
                let text: String = part.iter().map(|(c, _)| c).collect();
                match part[0].1 {
                    Some(at) => {
                        add(&mut runs, &text, styles[at], &row[at], std::mem::take(&mut comments[at]))
                    }
                    None => add_spaces(&mut runs, part.len()),
                }
            }
        } else {
            for (at, word) in row.iter().enumerate() {
                add_spaces(&mut runs, spaces_before(at));
                add(&mut runs, &word.text, styles[at], word, &word.comments);
            }
        }
        let (start, end) = if is_right_to_left { (-bounds.x1, -bounds.x0) } else { (bounds.x0, bounds.x1) };
        let first_word = match row.chunk_by(|a, b| !a.is_apart_from(b)) {
            mut words if is_right_to_left => words.next_back(),
            mut words => words.next(),
        };
        Line {
            runs,
            start,
            end,
            baseline: main.baseline,
            size: main.size,
            first_word_width: first_word.map_or(0.0, |word| extent(word).width()),
            has_wide_gap: row.windows(2).skip(1).any(|pair| pair[0].gap_to(&pair[1]) > WIDE_GAP)
                || matches!(row, [first, second, ..] if first.spot.letters > 3 && first.gap_to(second) > WIDE_GAP),
            pitch,
            heading: row.iter().find_map(|word| word.tag.heading),
        }
    }

    pub fn chars(&self) -> impl DoubleEndedIterator<Item = char> + '_ {
        self.runs.iter().flat_map(|run| run.text.chars())
    }

    pub fn text(&self) -> String {
        self.runs.iter().map(|run| &*run.text).collect()
    }

    pub fn is_bold(&self) -> bool {
        self.runs.iter().all(|run| {
            run.style.bold
                || run.style.code
                || run.style.position != Position::Baseline
                || !run.text.contains(char::is_alphabetic)
        }) && self.runs.iter().any(|run| run.style.bold)
    }
}

fn add_spaces(runs: &mut [Run], count: usize) {
    if let Some(last) = runs.last_mut() {
        last.text.extend(std::iter::repeat_n(' ', count));
    }
}

fn add(runs: &mut Vec<Run>, text: &str, style: Style, word: &Word, comments: &[Inline]) {
    match runs
        .last_mut()
        .filter(|last| last.style == style && last.link == word.link && last.comments.is_empty())
    {
        Some(last) => {
            last.text += text;
            last.comments = comments.to_vec();
        }
        None => runs.push(Run {
            text: text.to_owned(),
            style,
            link: word.link.clone(),
            comments: comments.to_vec(),
        }),
    }
}
