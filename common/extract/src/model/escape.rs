//! Keeps a document's text from being read as Markdown. Only what a parser would act on is escaped, since each
//! backslash costs a model a token.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// So that no part of `text` is taken for a link, a tag, a comment, emphasis, code, maths or an escape. Even
/// a lone backtick is escaped, since it could pair with one in a comment after it, and so show that comment.
pub fn text(text: &str) -> Cow<'_, str> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"\\[[:punct:]]|\[[\[^]|\][(\[]|<[A-Za-z/!?]|%%|~~|&#?[[:alnum:]]+;",
            r"`|\*+[^*\s][^*]*\*+|\b_+[^_\s][^_]*_+\b|\$\$|\$[^\s$\d](?:[^$]*[^\s$])?\$",
        ];
        Regex::new(&forms.join("|")).expect("a valid pattern")
    });
    if !text.contains(['\\', '[', ']', '<', '%', '~', '&', '`', '*', '_', '$']) {
        return Cow::Borrowed(text);
    }
    MARKUP.replace_all(text, |found: &Captures| {
        let found = &found[0];
        if found.starts_with('\\') {
            return with_backslashes(found, |c| "\\[]<*_`$%~&".contains(c));
        }
        // A pair of marks may enclose other markup.
        let is_pair = found.starts_with(['*', '_', '$']);
        let holds_markup = is_pair && MARKUP.is_match(found.trim_matches(char::from(found.as_bytes()[0])));
        let marks = if holds_markup { "\\[]<*_`$%~&" } else { "\\[]<`%" };
        with_backslashes(found, |c| found.starts_with(c) || marks.contains(c))
    })
}

/// The places of the asterisks in `escaped` that could still open or close emphasis. One between spaces cannot.
pub fn stars(escaped: &str) -> impl Iterator<Item = usize> {
    let is_ink = |c: char| !c.is_whitespace();
    escaped.match_indices('*').map(|(at, _)| at).filter(move |at| {
        let touches = escaped[..*at].ends_with(is_ink) || escaped[at + 1..].starts_with(is_ink);
        touches && !ends_with_escape(&escaped.as_bytes()[..*at])
    })
}

/// `escaped` with a backslash before each of its [`stars`].
pub fn lone_stars(escaped: &str) -> String {
    let mut text = String::with_capacity(escaped.len() + 2);
    let mut done = 0;
    for at in stars(escaped) {
        text.extend([&escaped[done..at], "\\"]);
        done = at;
    }
    text + &escaped[done..]
}

fn ends_with_escape(markdown: &[u8]) -> bool {
    markdown.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// `latex` on one line, and with no tag, comment or code in it for a renderer that knows no formulas.
pub fn formula(latex: &str) -> String {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<([!/?]|[A-Za-z][^<>]*>)").expect("a valid pattern"));
    TAG.replace_all(&common::text::one_line(latex), "< $1").replace("\\`", "\\grave ").replace('`', "‘")
}

/// So that the number signs that end a heading are not taken for its closing marks.
pub fn heading(mut text: String) -> String {
    let before = text.trim_end_matches('#').len();
    if before < text.len() && (before == 0 || text[..before].ends_with(' ')) {
        text.insert(before, '\\');
    }
    text
}

/// So that two pieces that meet at `at` make no markup between them, as `Look!` and a link would make a picture.
pub fn joint(markdown: &mut String, at: usize) {
    let (before, after) = markdown.split_at(at);
    let is_escaped = ends_with_escape(&before.as_bytes()[..at.saturating_sub(1)]);
    match (before.bytes().next_back(), after.bytes().next()) {
        _ if is_escaped => {}
        (Some(b'!' | b'['), Some(b'['))
        | (Some(b'['), Some(b'^'))
        | (Some(b'%'), Some(b'%'))
        | (Some(b'<'), Some(b'!')) => markdown.insert(at - 1, '\\'),
        (Some(b'\\'), Some(next)) if next.is_ascii_punctuation() => markdown.insert(at - 1, '\\'),
        (Some(b']'), Some(b'(')) => markdown.insert(at, '\\'),
        _ => {}
    }
}

pub fn with_backslashes(text: &str, is_mark: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len() + 2);
    for c in text.chars() {
        if is_mark(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// So that `line` starts no heading, quotation, rule, fence or definition. A typed bullet stays, since it reads
/// the same as a list, unless it is the sign of a number.
pub fn line_start(line: &str) -> Cow<'_, str> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:#{1,6}(?:\s|$)|>|[-=_*+|:\s]+$|[-+]\s+\d|[-+*]\s+(?:>|#{1,6}\s)|```|\[[^\]]+\]:)")
            .expect("a valid pattern")
    });
    if BLOCK.is_match(line) { Cow::Owned(format!("\\{line}")) } else { Cow::Borrowed(line) }
}

/// Backticks that `code` does not hold, at least `least` of them.
pub fn fence(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// `text` as an HTML comment, on one line.
pub fn comment(text: &str) -> String {
    let text = common::text::one_line(text).replace("-->", "--&gt;").replace("--!>", "--!&gt;");
    format!("<!-- {} -->", text.replace("<!--", "&lt;!--"))
}

/// An address, as the target of a link.
pub fn address(target: &str) -> String {
    let mut address = String::with_capacity(target.len());
    for c in target.trim().chars() {
        match c {
            ' ' | '(' | ')' | '<' | '>' | '\\' | '\0'..='\x1f' => {
                address += &format!("%{:02X}", u32::from(c))
            }
            _ => address.push(c),
        }
    }
    address
}
