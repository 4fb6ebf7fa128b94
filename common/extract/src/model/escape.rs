//! Keeps a document's text from being read as Markdown. Only what a parser would act on is escaped, since each
//! backslash costs a model a token.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// So that no part of `text` is taken for a link, a tag, a comment, emphasis, code, maths or an escape.
pub fn text(text: &str) -> Cow<'_, str> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"\\[[:punct:]]|\[[\[^]|\][(\[]|<[A-Za-z/!?]|%%|~~|&#?[[:alnum:]]+;",
            r"`+[^`]*`+|\*+[^*\s][^*]*\*+|\b_+[^_\s][^_]*_+\b|\$\$|\$[^\s$\d](?:[^$]*[^\s$])?\$",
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
        with_backslashes(found, |c| found.starts_with(c) || "\\[]<`%".contains(c))
    })
}

/// So that two pieces that meet at `at` make no markup between them, as `Look!` and a link would make a picture.
pub fn joint(markdown: &mut String, at: usize) {
    let (before, after) = markdown.split_at(at);
    let is_escaped = before.bytes().rev().skip(1).take_while(|byte| *byte == b'\\').count() % 2 == 1;
    match (before.bytes().next_back(), after.bytes().next()) {
        _ if is_escaped => {}
        (Some(b'!' | b'['), Some(b'[')) | (Some(b'%'), Some(b'%')) | (Some(b'<'), Some(b'!')) => {
            markdown.insert(at - 1, '\\')
        }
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
        Regex::new(r"^(?:#{1,6}(?:\s|$)|>|[-=_*+|:\s]+$|[-+]\s+\d|```|\[[^\]]+\]:)").expect("a valid pattern")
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
