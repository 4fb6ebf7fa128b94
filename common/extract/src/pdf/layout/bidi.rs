//! Right-to-left scripts. A PDF has their letters from the left, so the order of reading has to be found again.

use unicode_normalization::char::is_combining_mark;

const BRACKETS: [(char, char); 4] = [('(', ')'), ('[', ']'), ('{', '}'), ('«', '»')];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Left,
    Right,
    Number,
    Neutral,
}

pub fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
        && !c.is_numeric()
        && !matches!(c, '\u{60c}' | '\u{66a}'..='\u{66c}')
}

fn class(c: char) -> Class {
    match () {
        () if is_right_to_left(c) => Class::Right,
        () if c.is_numeric() => Class::Number,
        () if c.is_alphabetic() || is_combining_mark(c) => Class::Left,
        () => Class::Neutral,
    }
}

pub fn is_mostly_right_to_left<'t>(texts: impl Iterator<Item = &'t str>) -> bool {
    let weight = |c| match class(c) {
        Class::Right => 1,
        Class::Left => -1,
        _ => 0,
    };
    texts.flat_map(str::chars).map(weight).sum::<i64>() > 0
}

/// Whether a line is read from the right. On a right-to-left page, only a Latin sentence around a few other words
/// is not. Its words in lower case tell it from a row of names.
pub fn is_line_right_to_left<'t>(
    words: impl Iterator<Item = &'t str> + Clone,
    is_page_right_to_left: bool,
) -> bool {
    if is_mostly_right_to_left(words.clone()) {
        return true;
    }
    let mut letters = words.clone().flat_map(str::chars).filter(|c| c.is_alphabetic());
    let has_latin_ends = letters.next().into_iter().chain(letters.last()).all(|c| class(c) == Class::Left);
    let in_lower_case = words.clone().filter(|word| word.starts_with(char::is_lowercase)).count();
    let quoted = words.filter(|word| word.contains(is_right_to_left)).count();
    is_page_right_to_left && !(has_latin_ends && in_lower_case > quoted)
}

/// From the order on the page to that of reading, or back.
pub fn reordered_text(text: &str, is_right_to_left: bool) -> String {
    let mut line: Vec<_> = text.chars().map(|c| (c, ())).collect();
    reorder(&mut line, is_right_to_left);
    line.into_iter().map(|(c, ())| c).collect()
}

/// Puts a line that is given from the left in the order of reading. Numbers and Latin words within right-to-left
/// text keep their own order.
pub fn reorder<T>(line: &mut [(char, T)], is_right_to_left: bool) {
    if is_right_to_left {
        return reverse(line);
    }
    let mut at = 0;
    while let Some(start) = (at..line.len()).find(|at| class(line[*at].0) == Class::Right) {
        let limit = (start..line.len()).find(|at| class(line[*at].0) == Class::Left).unwrap_or(line.len());
        let last = (start..limit).rfind(|at| class(line[*at].0) == Class::Right).unwrap_or(start);
        reverse(&mut line[start..=last]);
        at = last + 1;
    }
}

fn reverse<T>(text: &mut [(char, T)]) {
    let mut is_kept = vec![false; text.len()];
    let mut at = 0;
    while at < text.len() {
        let Some(end) = left_to_right_end(text, at) else {
            at += 1;
            continue;
        };
        text[at..end].reverse();
        is_kept[at..end].fill(true);
        at = end;
    }
    text.reverse();
    is_kept.reverse();
    // Some programs state the bracket that was typed, and others the mirror image that is drawn.
    for (open, close) in BRACKETS {
        let mut brackets: Vec<_> = text.iter_mut().zip(&is_kept).filter(|(_, is_kept)| !**is_kept).collect();
        brackets.retain(|((c, _), _)| *c == open || *c == close);
        if matches!(&brackets[..], [(first, _), .., (last, _)] if first.0 == close && last.0 == open) {
            for ((c, _), _) in brackets {
                *c = if *c == open { close } else { open };
            }
        }
    }
}

/// The end of the number or the Latin phrase that starts at `start`, if one does.
fn left_to_right_end<T>(text: &[(char, T)], start: usize) -> Option<usize> {
    let class_at = |at: usize| text.get(at).map(|(c, _)| class(*c));
    let is_unit = |at: usize| text.get(at).is_some_and(|(c, _)| "%$€£₪°#".contains(*c));
    let mut end = start + usize::from(is_unit(start) && text[start].0 != '%');
    if !matches!(class_at(end)?, Class::Left | Class::Number) {
        return None;
    }
    let mut has_letters = false;
    loop {
        while let Some(class @ (Class::Left | Class::Number)) = class_at(end) {
            has_letters |= class == Class::Left;
            end += 1;
        }
        let next = (end..text.len()).find(|at| class_at(*at) != Some(Class::Neutral)).unwrap_or(text.len());
        let goes_on = match class_at(next) {
            Some(Class::Left | Class::Number) if has_letters => true,
            Some(Class::Left | Class::Number) => next == end + 1 && ".,:/-+٫٬".contains(text[end].0),
            _ => false,
        };
        if !goes_on {
            return Some(end + usize::from(is_unit(end)));
        }
        end = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latin_sentence_on_a_right_to_left_page_is_read_from_the_left() {
        let is_from_right = |line: &str| is_line_right_to_left(line.split(' '), true);
        assert!(!is_from_right("The word םולש means peace"));
        assert!(is_from_right("Red Hat Linux וא Microsoft Windows"));
        assert!(is_from_right("git commit amend ץרה"));
    }
}
