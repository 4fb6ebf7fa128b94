//! Running text as Markdown.

use std::borrow::Cow;
use std::sync::LazyLock;

use common::text::one_line;
use regex::Regex;

use super::markdown::Writer;
use super::{Block, Inline, Position, Remarks, Style, escape, flatten, underlines, words};

const UNREAD: &str = "What cannot be given as text is marked [not read] at its place";

/// Neighbouring text in one style, or Markdown that is complete.
enum Piece {
    Run(String, Style),
    Markdown(String),
}

impl Writer {
    pub(super) fn inline(&mut self, text: Vec<Inline>) -> String {
        let mut pieces: Vec<Piece> = Vec::with_capacity(text.len());
        for inline in underlines::resolved(text) {
            let markdown = match inline {
                Inline::Text { text, style } => {
                    add_run(&mut pieces, text, style);
                    continue;
                }
                Inline::Link { target, text } => self.link(&target, text),
                Inline::Formula(latex) if latex.trim().is_empty() => continue,
                Inline::Formula(latex) => format!("${}$", escape::formula(&latex)),
                Inline::Picture { description, name } => {
                    let description = one_line(&description.replace(['[', ']'], " "));
                    format!("![{}]({})", escape::text(&description), escape::address(&name))
                }
                Inline::Note { label, blocks } => self.note(&label, "", blocks),
                Inline::Comment { author, blocks } => self.comment(&author, blocks),
                Inline::Unread(what) => {
                    let what = one_line(&what.replace(['[', ']'], " "));
                    self.warnings.name(UNREAD, &what);
                    format!("[not read: {}]", escape::text(&what))
                }
            };
            if !markdown.is_empty() {
                pieces.push(Piece::Markdown(markdown));
            }
        }
        if pieces.len() > 1 {
            pieces = without_marks_inside_words(pieces);
        }
        let stars_pair = stars_could_pair(&pieces);
        let mut markdown = String::new();
        for (at, piece) in pieces.iter().enumerate() {
            let joint = markdown.len();
            match piece {
                Piece::Markdown(text) => markdown += text,
                Piece::Run(text, style) => {
                    let previous = pieces[..at].last();
                    write_run(&mut markdown, text, *style, [previous, pieces.get(at + 1)], stars_pair);
                }
            }
            escape::joint(&mut markdown, joint);
        }
        markdown
    }

    fn link(&mut self, target: &str, mut text: Vec<Inline>) -> String {
        underlines::remove(&mut text);
        let is_bare = words(&text).trim() == target.trim_start_matches("mailto:");
        let label = self.inline(text);
        let scheme = target.trim().split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        let is_useless = matches!(scheme.as_deref(), Some("javascript" | "vbscript" | "data"));
        let shown = label.trim();
        if is_bare || is_useless || shown.is_empty() || target.trim().is_empty() {
            return label;
        }
        let is_balanced = shown.matches('[').count() == shown.matches(']').count();
        let inner = if is_balanced { shown.to_owned() } else { shown.replace('[', "(").replace(']', ")") };
        label.replacen(shown, &format!("[{}]({})", inner.replace('\n', " "), escape::address(target)), 1)
    }

    /// Gives the mark, and keeps the note for the end of the document.
    fn note(&mut self, label: &str, prefix: &str, blocks: Vec<Block>) -> String {
        let label: String = label.chars().filter(|c| !c.is_whitespace() && !"[]^\\|".contains(*c)).collect();
        let label = if label.is_empty() { "note".to_owned() } else { label };
        // Numbering may restart in each section, and Markdown's labels ignore case.
        let uses = self.note_labels.entry(label.to_lowercase()).or_default();
        *uses += 1;
        let mark = if *uses == 1 { format!("[^{label}]") } else { format!("[^{label}-{uses}]") };
        let text = one_line(&self.inline(flatten(blocks)));
        self.notes.push(format!("{mark}: {prefix}{text}"));
        mark
    }

    fn comment(&mut self, author: &str, blocks: Vec<Block>) -> String {
        let author = one_line(author);
        match self.remarks {
            Remarks::Shown => {
                self.comment_count += 1;
                let prefix = if author.is_empty() { author } else { format!("{}: ", escape::text(&author)) };
                self.note(&format!("comment-{}", self.comment_count), &prefix, blocks)
            }
            Remarks::Commented => {
                let by = if author.is_empty() { author } else { format!(" by {author}") };
                let text = self.private(vec![Block::Paragraph(flatten(blocks))]);
                self.pending_comments.push(escape::comment(&format!("Comment{by}: {text}")));
                String::new()
            }
        }
    }
}

/// Editors cut text into runs at will, so those of one style are joined. A space alone has no style to speak of,
/// but parts two names in code.
fn add_run(pieces: &mut Vec<Piece>, mut text: String, style: Style) {
    if text.contains(is_noise) {
        text = text.replace("\r\n", "\n").replace(['\r', '\x0b', '\x0c', '\u{2028}', '\u{2029}'], "\n");
        text.retain(|c| !is_noise(c));
    }
    match pieces.last_mut() {
        _ if text.is_empty() => {}
        Some(Piece::Run(last, last_style))
            if *last_style == style || (text.trim().is_empty() && !last_style.code) =>
        {
            *last += &text
        }
        _ => pieces.push(Piece::Run(text, style)),
    }
}

/// Characters that show nothing, and would split a word for whoever searches for it.
fn is_noise(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{ad}' | '\u{200b}' | '\u{feff}' | '\u{2028}' | '\u{2029}')
}

/// Bold or italics on a part of a word are dropped, since their marks would make two words of it.
fn without_marks_inside_words(pieces: Vec<Piece>) -> Vec<Piece> {
    let splits_word = |pair: &[Piece]| match pair {
        [Piece::Run(before, left), Piece::Run(after, right)] => {
            (left.bold, left.italic) != (right.bold, right.italic)
                && before.ends_with(char::is_alphanumeric)
                && after.starts_with(char::is_alphanumeric)
        }
        _ => false,
    };
    let splits: Vec<_> = pieces.windows(2).map(splits_word).collect();
    let mut joined = Vec::with_capacity(pieces.len());
    for (at, piece) in pieces.into_iter().enumerate() {
        let is_split =
            splits.get(at) == Some(&true) || at.checked_sub(1).is_some_and(|before| splits[before]);
        match piece {
            Piece::Run(text, style) if is_split => {
                add_run(&mut joined, text, Style { bold: false, italic: false, ..style });
            }
            Piece::Run(text, style) => add_run(&mut joined, text, style),
            markdown => joined.push(markdown),
        }
    }
    joined
}

/// Whether a typed asterisk could open emphasis that one on another line or in another run would close.
fn stars_could_pair(pieces: &[Piece]) -> bool {
    let mut is_open = false;
    for piece in pieces {
        let Piece::Run(text, style) = piece else { continue };
        if style.code || !text.contains('*') {
            continue;
        }
        for line in text.lines().map(escape::text) {
            for at in escape::stars(&line) {
                if is_open {
                    return true;
                }
                is_open = line[at + 1..].starts_with(|c: char| !c.is_whitespace() && c != '*');
            }
        }
    }
    false
}

fn write_run(
    markdown: &mut String,
    text: &str,
    style: Style,
    [previous, next]: [Option<&Piece>; 2],
    stars_pair: bool,
) {
    let emphasis = ["", "*", "**", "***"][usize::from(style.italic) + 2 * usize::from(style.bold)];
    let strike = if style.struck { "~~" } else { "" };
    // Runs that differ only in their position or font share their marks, since `**CO****2**` would be no emphasis.
    let is_joined = |before: &str, after: &str, other: &Style| {
        let is_ink = |c: char| !c.is_whitespace();
        (other.bold, other.italic, other.struck) == (style.bold, style.italic, style.struck)
            && before.ends_with(is_ink)
            && after.starts_with(is_ink)
    };
    let mut is_open = matches!(previous, Some(Piece::Run(before, other)) if is_joined(before, text, other));
    let stays_open = matches!(next, Some(Piece::Run(after, other)) if is_joined(text, after, other));
    let next = match next {
        Some(Piece::Run(next, _)) => next.as_str(),
        _ => "",
    };
    // Marks cannot span lines, or have a space on their inner side.
    for line in text.split_inclusive('\n') {
        let shown = line.trim();
        let (before, after) = line.split_at(line.len() - line.trim_start().len());
        *markdown += before;
        if shown.is_empty() {
            continue;
        }
        let after = &after[shown.len()..];
        let mut body =
            if style.code { code(shown) } else { escape::text(&without_padding(shown)).into_owned() };
        if (stars_pair || !emphasis.is_empty()) && !style.code {
            body = escape::lone_stars(&body);
        }
        let body = positioned(body, style.position, markdown, if after.is_empty() { next } else { after });
        if !std::mem::take(&mut is_open) {
            markdown.extend([strike, emphasis]);
        }
        *markdown += &body;
        if !(stays_open && after.is_empty()) {
            markdown.extend([emphasis, strike, after]);
        }
    }
}

/// Spaces that only push text across the page cost tokens. Two stay, to show the gap.
fn without_padding(text: &str) -> Cow<'_, str> {
    static PADDING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[ \t]{3,}").expect("a valid pattern"));
    if text.contains("   ") || text.contains("\t\t") {
        PADDING.replace_all(text, "  ")
    } else {
        Cow::Borrowed(text)
    }
}

fn code(text: &str) -> String {
    let fence = escape::fence(text, 1);
    let padding = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Raised and lowered text is marked where it would otherwise say something else: 10^6, but 1st and CO2.
fn positioned(text: String, position: Position, before: &str, after: &str) -> String {
    const ORDINALS: [&str; 12] = ["st", "nd", "rd", "th", "er", "re", "ère", "e", "ème", "eme", "o", "a"];
    let last = before.trim_end_matches(['*', '~']).chars().next_back().unwrap_or(' ');
    let mark = match position {
        Position::Baseline => return text,
        _ if !text.contains(char::is_alphanumeric) && !text.contains(['+', '-', '−']) => return text,
        Position::Superscript if last.is_numeric() && ORDINALS.contains(&&*text.to_lowercase()) => {
            return text;
        }
        Position::Subscript
            if last.is_alphabetic()
                && text.chars().all(char::is_numeric)
                && !after.starts_with(char::is_numeric) =>
        {
            return text;
        }
        Position::Superscript => '^',
        Position::Subscript => '_',
    };
    let is_one_term = text.trim_start_matches(['-', '−']).chars().all(char::is_alphanumeric);
    if is_one_term && !after.starts_with(char::is_alphanumeric) {
        format!("{mark}{text}")
    } else {
        format!("{mark}({text})")
    }
}
