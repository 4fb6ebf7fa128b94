//! Which lines are one paragraph, and which of its line ends the author meant.

use crate::model::Label;
use crate::pdf::layout::{Line, is_unspaced};

pub const BULLETS: &str = "•●○◦▪■‣⁃∙·◆◇❖➢➤►▶▸➔⬧⧫❍❑";
/// Between baselines, in ems, where a column has too few lines to tell.
const USUAL_PITCH: f64 = 1.3;
/// In points.
const DISPLAY_SIZE: f64 = 14.0;
/// A narrower text that ends evenly does so by chance, as an address may.
const MIN_WRAPPED_WIDTH: f64 = 18.0;

/// How a line follows the one before it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Join {
    /// The line before was full.
    Wrapped,
    Broken,
}

pub struct Paragraph {
    pub lines: Vec<(Line, Join)>,
}

/// The label that starts `line` as an item of a list, with the number of characters that it takes.
fn label(line: &Line) -> Option<(Label, usize)> {
    let start: String = line.chars().take(8).collect();
    let first = start.chars().next()?;
    if BULLETS.contains(first) {
        return Some((Label::Bullet, 1));
    }
    let (mark, rest) = start.split_once(' ')?;
    if matches!(mark, "-" | "–" | "\u{fffd}") {
        return rest.starts_with(char::is_alphabetic).then_some((Label::Bullet, 1));
    }
    let bare = mark.strip_suffix(['.', ')'])?.trim_start_matches('(');
    let is_number = (1..=3).contains(&bare.len()) && bare.bytes().all(|byte| byte.is_ascii_digit());
    let is_letter = !bare.is_empty() && (bare.chars().all(|c| "ivx".contains(c)) || bare.len() == 1);
    (is_number || (is_letter && bare.starts_with(char::is_lowercase)))
        .then(|| (Label::Text(mark.into()), mark.len()))
}

fn starts_in_lower_case(line: &Line) -> bool {
    line.chars().next().is_some_and(char::is_lowercase)
}

fn ends_sentence(line: &Line) -> bool {
    line.chars().next_back().is_some_and(|c| ".!?:;。！？：".contains(c))
}

/// Whether the first word of `line` would not have fitted between `above` and `edge`.
fn is_full(above: &Line, line: &Line, edge: f64) -> bool {
    // Chinese and Japanese break anywhere, and have no spaces to tell a word by.
    let needed = line
        .first_word_width
        .min(if line.chars().next().is_some_and(is_unspaced) { 2.0 } else { 20.0 } * line.size);
    above.end + needed + 0.6 * line.size > edge
}

/// Adds the lines of one column. The first may go on with the last paragraph of the column before.
pub fn add(paragraphs: &mut Vec<Paragraph>, lines: Vec<Line>) {
    let mut pitches: Vec<_> =
        lines.windows(2).map(|pair| (pair[1].baseline - pair[0].baseline) / pair[1].size).collect();
    pitches.retain(|pitch| *pitch > 0.9);
    pitches.sort_by(f64::total_cmp);
    let usual_pitch =
        if pitches.len() < 3 { USUAL_PITCH } else { pitches[pitches.len() / 4].clamp(1.1, 2.5) };
    let column_edge = lines.iter().map(|line| line.end).fold(f64::MIN, f64::max);

    let mut groups = Vec::<Vec<Line>>::new();
    for line in lines {
        match groups.last_mut().filter(|group| goes_on(group, &line, usual_pitch, column_edge)) {
            Some(group) => group.push(line),
            None => groups.push(vec![line]),
        }
    }
    for (at, group) in groups.into_iter().enumerate() {
        let mut paragraph = Paragraph::new(group, false);
        let first = &paragraph.lines[0].0;
        let is_cut_off = |last: &Line| {
            !ends_sentence(last)
                && (last.size - first.size).abs() < 0.05 * first.size
                && last.baseline > first.baseline
        };
        let before = paragraphs
            .last_mut()
            .filter(|_| at == 0 && starts_in_lower_case(first) && label(first).is_none());
        match before
            .filter(|before| before.lines.len() > 1 && is_cut_off(&before.lines[before.lines.len() - 1].0))
        {
            Some(before) => {
                paragraph.lines[0].1 = Join::Wrapped;
                before.lines.append(&mut paragraph.lines);
            }
            None => paragraphs.push(paragraph),
        }
    }
}

fn goes_on(group: &[Line], line: &Line, usual_pitch: f64, column_edge: f64) -> bool {
    let above = &group[group.len() - 1];
    let pitch = (line.baseline - above.baseline) / line.size;
    if (line.size - above.size).abs() > 0.09 * line.size || line.heading != above.heading {
        return false;
    }
    let is_full = is_full(above, line, column_edge);
    if line.pitch.is_some() != above.pitch.is_some() && !is_full {
        return false;
    }
    // Lines that are set wide, as in a manuscript, are one paragraph only where they are full.
    let widest = if is_full || usual_pitch < 1.7 { usual_pitch * 1.12 + 0.08 } else { 1.7 };
    let is_running_on = is_full && !ends_sentence(above);
    // A formula or a raised mark pushes lines apart, and a title has spacing of its own.
    if pitch > widest.max(if is_running_on || line.size >= DISPLAY_SIZE { 1.55 } else { 0.0 }) {
        return false;
    }
    if line.pitch.is_some() && above.pitch.is_some() {
        return true;
    }
    match label(line) {
        Some((Label::Bullet, _)) if line.chars().next().is_some_and(|c| BULLETS.contains(c)) => return false,
        Some(_)
            if !is_running_on || (label(&group[0]).is_some() && line.start <= group[0].start + line.size) =>
        {
            return false;
        }
        _ => {}
    }
    if line.is_bold() != above.is_bold() && !(is_running_on && starts_in_lower_case(line)) {
        return false;
    }
    let indent = (line.start - above.start) / line.size;
    let is_centred = (line.start + line.end - above.start - above.end).abs() < line.size;
    let is_second_line =
        group.len() == 1 && line.end > above.start && (is_full || starts_in_lower_case(line));
    let ends_item = label(&group[0]).is_some() && !is_full && indent < 0.5 && group.len() == 1;
    !ends_item
        && (indent.abs() < 0.7 || is_centred || is_second_line || is_running_on && starts_in_lower_case(line))
}

impl Paragraph {
    /// A line end is kept unless it is clearly a wrap, since joining two lines of an address or a receipt would
    /// change what they say, and keeping one in a sentence does not.
    fn new(lines: Vec<Line>, is_cell: bool) -> Paragraph {
        let edge = lines.iter().map(|line| line.end).fold(f64::MIN, f64::max);
        let full_lines = lines.windows(2).filter(|pair| is_full(&pair[0], &pair[1], edge)).count();
        let is_prose = 4 * full_lines >= 3 * lines.len().saturating_sub(1);
        let is_long = lines.len() > 2;
        let is_wrap = |above: &Line, line: &Line| {
            let has_letters = |line: &Line| line.chars().any(char::is_alphabetic);
            let starts_with_label = || line.chars().take(30).any(|c| c == ':') && !starts_in_lower_case(line);
            if above.has_wide_gap || matches!(label(line), Some((Label::Bullet, _))) {
                return false;
            }
            let is_full = is_full(above, line, edge);
            if starts_in_lower_case(line) && above.chars().next_back() == Some('-') {
                return true;
            }
            if is_cell && line.baseline - above.baseline > 1.9 * line.size {
                return false;
            }
            if is_cell {
                let goes_on = starts_in_lower_case(line) && !ends_sentence(above);
                return goes_on
                    || (is_full && (has_letters(above) || has_letters(line)) && !starts_with_label());
            }
            // Many full lines are wrapped even in a narrow column.
            let width = (above.end - above.start) / line.size * if full_lines > 3 { 1.5 } else { 1.0 };
            let is_unspaced = line.chars().next().is_some_and(is_unspaced);
            match starts_in_lower_case(line) || is_unspaced {
                true => is_full && width >= MIN_WRAPPED_WIDTH / 2.0 || is_prose && width >= MIN_WRAPPED_WIDTH,
                false if ends_sentence(above) || starts_with_label() => {
                    is_full && is_prose && is_long && width >= MIN_WRAPPED_WIDTH
                }
                false => is_full && is_prose && width >= MIN_WRAPPED_WIDTH,
            }
        };
        let join = |pair: &[Line]| if is_wrap(&pair[0], &pair[1]) { Join::Wrapped } else { Join::Broken };
        let joins: Vec<_> = [Join::Broken].into_iter().chain(lines.windows(2).map(join)).collect();
        Paragraph { lines: lines.into_iter().zip(joins).collect() }
    }

    pub fn of_cell(lines: Vec<Line>) -> Paragraph {
        Paragraph::new(lines, true)
    }

    /// Removes the label, if the paragraph is an item of a list.
    pub fn take_label(&mut self) -> Option<Label> {
        let line = &mut self.lines.first_mut()?.0;
        let (label, mut length) = label(line)?;
        for run in &mut line.runs {
            let end = run.text.char_indices().nth(length).map_or(run.text.len(), |(at, _)| at);
            length -= run.text.drain(..end).count();
        }
        Some(label)
    }
}
