//! The shapes of lines by which reStructuredText's blocks are told apart. Lines hold no tab and end in no space.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthChar;

const TAB_STOP: usize = 8;

pub fn normalised(line: &str) -> String {
    let mut plain = String::with_capacity(line.len());
    let mut column = 0;
    for c in line.trim_end().chars() {
        let width = if c == '\t' { TAB_STOP - column % TAB_STOP } else { 1 };
        plain.extend(std::iter::repeat_n(if matches!(c, '\t' | '\x0b' | '\x0c') { ' ' } else { c }, width));
        column += width;
    }
    plain
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The columns that `c` takes in a table or above an underline.
pub fn width(c: char) -> usize {
    c.width().unwrap_or(1)
}

/// How many of the first lines are blank or indented.
pub fn indented(lines: &[&str]) -> usize {
    lines.iter().take_while(|line| line.is_empty() || line.starts_with(' ')).count()
}

/// How many lines come before the first blank one.
pub fn unbroken(lines: &[&str]) -> usize {
    lines.iter().take_while(|line| !line.is_empty()).count()
}

/// `lines` without the indent that they share, or at most `most` columns of it.
pub fn dedented<'t>(lines: &[&'t str], most: usize) -> Vec<&'t str> {
    let shared = lines.iter().filter(|line| !line.is_empty()).map(|line| indent(line)).fold(most, usize::min);
    lines.iter().map(|line| line.get(shared..).unwrap_or_default()).collect()
}

/// The body of what starts with a marker: `first`, which is the rest of the first line, and the indented lines
/// below. Its length is the number of lines that it takes.
pub fn hanging<'t>(first: &'t str, lines: &[&'t str], most: usize) -> Vec<&'t str> {
    let below = &lines[1..];
    let mut body = dedented(&below[..indented(below)], most);
    body.insert(0, first.trim_start());
    body
}

/// Whether `line` is one mark repeated, as above or below a title.
pub fn adornment(line: &str) -> Option<char> {
    let mark = line.chars().next().filter(char::is_ascii_punctuation)?;
    line.chars().all(|c| c == mark).then_some(mark)
}

/// The text after a bullet.
pub fn bullet(line: &str) -> Option<&str> {
    line.strip_prefix(['*', '-', '+', '•', '‣', '⁃']).filter(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// A label such as `2.`, `(b)` or `#.`, and the text after it.
pub fn enumerator(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.split_at(line.find(' ').unwrap_or(line.len()));
    let ordinal = match label.strip_prefix('(') {
        Some(inner) => inner.strip_suffix(')')?,
        None => label.strip_suffix(['.', ')'])?,
    };
    let is_of = |signs: &str| !ordinal.is_empty() && ordinal.chars().all(|c| signs.contains(c));
    let is_letter = ordinal.len() == 1 && ordinal.starts_with(|c: char| c.is_ascii_alphabetic() || c == '#');
    (is_letter || is_of("0123456789") || is_of("ivxlcdm") || is_of("IVXLCDM")).then_some((label, rest))
}

/// The name and the first line of `:name: text`.
pub fn field(line: &str) -> Option<(&str, &str)> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^:[^: ](?:[^:\\]|\\.|:[^ `])*:(?: |$)").expect("a valid pattern"));
    let marker = line.starts_with(':').then(|| FIELD.find(line))??.as_str().trim_end();
    Some((&marker[1..marker.len() - 1], line[marker.len()..].trim_start()))
}

/// A program's options such as `-o FILE, --output=FILE`, and the first line of their description.
pub fn options(line: &str) -> Option<(&str, &str)> {
    static OPTIONS: LazyLock<Regex> = LazyLock::new(|| {
        let option = r"(?:--|[-+/])[A-Za-z0-9][A-Za-z0-9_-]*(?:[ =]?(?:[A-Za-z][A-Za-z0-9_-]*|<[^<>]+>))?";
        Regex::new(&format!("^{option}(?:, {option})*(?:  |$)")).expect("a valid pattern")
    });
    let found = line.starts_with(['-', '+', '/']).then(|| OPTIONS.find(line))??;
    Some((found.as_str().trim_end(), &line[found.end()..]))
}
