//! A template's placeholders: `{{date}}`, `{% if %}`, and Templater's `<% tp.date.now() %>`.
//!
//! A template becomes YAML only once it is filled in. So each placeholder gives way to a token that YAML takes
//! for a word, and comes back after the text has been parsed or edited.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{MAX_BYTES, yaml};
use crate::markup::pattern;

const MAX_PLACEHOLDERS: usize = 500;
/// YAML's aliases could repeat a long placeholder without end.
const MAX_RESTORED_BYTES: usize = 4 * MAX_BYTES;

/// Unicode keeps these three for a program's internal use, so no text has them.
const WORD_START: char = '\u{fdd0}';
const LINE_START: char = '\u{fdd1}';
const TOKEN_END: char = '\u{fdd2}';

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\{\{\{.*?\}\}\}|\{\{.*?\}\}|\{%.*?%\}|<%(?s:.*?)%>"));

/// How much of a front matter is unknown until it is filled in.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Placeholders {
    #[default]
    None,
    /// Every key is known. A value shows its placeholders as they are written.
    InValues,
    /// A placeholder is in a key, has a line to itself or spans lines, so there may be keys that are not shown.
    MayHideKeys,
}

pub fn holds_placeholder(text: &str) -> bool {
    PLACEHOLDER.is_match(text)
}

/// `text` with `{{}}` for each placeholder, so that no comma or space within one splits a list.
pub(super) fn emptied(text: &str) -> Cow<'_, str> {
    PLACEHOLDER.replacen(text, MAX_PLACEHOLDERS, "{{}}")
}

/// The value of YAML that may be a template.
pub(super) fn parse(source: &str) -> Result<(Value, Placeholders), String> {
    let (value, mask) = parse_masked(source)?;
    let hides_lines = mask.as_ref().is_some_and(Mask::hides_lines);
    let value = match mask {
        Some(mask) => {
            let mut room = MAX_RESTORED_BYTES;
            map_texts(&value, &mut |text| mask.restore(text, &mut room))
                .ok_or("it repeats its placeholders too often")?
        }
        None => value,
    };
    let placeholders = if !holds_placeholder(source) {
        Placeholders::None
    } else if hides_lines || has_placeholder_in_key(&value) {
        Placeholders::MayHideKeys
    } else {
        Placeholders::InValues
    };
    Ok((value, placeholders))
}

/// The mask is `None` if `source` can be read as it stands, and else the value holds its tokens.
fn parse_masked(source: &str) -> Result<(Value, Option<Mask>), String> {
    let as_written = yaml(source);
    if as_written.is_ok() && !has_unquoted_command(source) {
        return as_written.map(|value| (value, None));
    }
    let mut problem = None;
    // An indented placeholder is the value of the key above it, if it can be.
    for comments_out_indented in [false, true] {
        let Some(mask) = Mask::over(source, comments_out_indented) else { break };
        match yaml(&mask.text) {
            Ok(value) => return Ok((value, Some(mask))),
            Err(found) => problem = Some(found),
        }
    }
    as_written.map(|value| (value, None)).map_err(|found| problem.unwrap_or(found))
}

/// YAML takes `<% f(a, b) %>` without complaint, but cuts it at a comma, a colon or a `#`.
fn has_unquoted_command(source: &str) -> bool {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^|[\[,:-])[ \t]*<%.*%>"));
    COMMAND.is_match(source)
}

fn has_placeholder_in_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_placeholder_in_key),
        Value::Object(members) => {
            members.iter().any(|(key, value)| holds_placeholder(key) || has_placeholder_in_key(value))
        }
        _ => false,
    }
}

/// `value` with `change` applied to each string and key.
fn map_texts(value: &Value, change: &mut impl FnMut(&str) -> Option<String>) -> Option<Value> {
    Some(match value {
        Value::String(text) => change(text)?.into(),
        Value::Array(items) => items.iter().map(|item| map_texts(item, change)).collect::<Option<_>>()?,
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| Some((change(key)?, map_texts(value, change)?)))
            .collect::<Option<_>>()?,
        other => other.clone(),
    })
}

/// YAML with a token in the place of each placeholder.
pub(crate) struct Mask {
    pub text: String,
    /// By the number in a token.
    originals: Vec<String>,
}

impl Mask {
    /// `None` unless `source` is a template that must be masked to be read.
    pub fn of(source: &str) -> Option<Mask> {
        parse_masked(source).ok()?.1
    }

    /// A line of nothing but placeholders becomes a comment, since it is no key.
    fn over(source: &str, comments_out_indented: bool) -> Option<Mask> {
        let mut mask = Mask { text: String::new(), originals: Vec::new() };
        let words = mask.hide(source).filter(|_| !mask.originals.is_empty())?;
        static BARE_LINE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(r"(?m)^([ \t]*)((?:{WORD_START}\d+{TOKEN_END}[ \t]*)+(?:#.*)?)$"))
        });
        let comment_out = |line: &Captures<'_>| match line[1].is_empty() || comments_out_indented {
            true => format!("{}#{LINE_START}{}", &line[1], &line[2]),
            false => line[0].to_owned(),
        };
        mask.text = BARE_LINE.replace_all(&words, comment_out).into_owned();
        Some(mask)
    }

    fn hides_lines(&self) -> bool {
        self.text.contains(LINE_START) || self.originals.iter().any(|original| original.contains('\n'))
    }

    /// `text` with tokens for its placeholders. Equal placeholders get equal tokens.
    pub fn hide(&mut self, text: &str) -> Option<String> {
        if text.contains([WORD_START, LINE_START, TOKEN_END]) {
            return None;
        }
        let mut hidden = String::with_capacity(text.len());
        let mut copied = 0;
        for (count, found) in PLACEHOLDER.find_iter(text).enumerate() {
            if count.max(self.originals.len()) >= MAX_PLACEHOLDERS {
                return None;
            }
            let known = self.originals.iter().position(|original| original == found.as_str());
            let number = known.unwrap_or(self.originals.len());
            if known.is_none() {
                self.originals.push(found.as_str().to_owned());
            }
            hidden += &format!("{}{WORD_START}{number}{TOKEN_END}", &text[copied..found.start()]);
            copied = found.end();
        }
        Some(hidden + &text[copied..])
    }

    pub fn hide_in(&mut self, value: &Value) -> Option<Value> {
        map_texts(value, &mut |text| self.hide(text))
    }

    /// An edited copy of `text` with its placeholders back. `None` if the edit dropped a line of them.
    pub fn unmask(&self, edited: &str) -> Option<String> {
        if edited.matches(LINE_START).count() != self.text.matches(LINE_START).count() {
            return None;
        }
        let mut room = MAX_RESTORED_BYTES;
        self.restore(edited, &mut room)
    }

    fn restore(&self, text: &str, room: &mut usize) -> Option<String> {
        let uncommented = text.replace(&format!("#{LINE_START}"), "");
        let mut pieces = uncommented.split(WORD_START);
        let mut restored = pieces.next()?.to_owned();
        for piece in pieces {
            let (number, rest) = piece.split_once(TOKEN_END)?;
            let original = self.originals.get(number.parse::<usize>().ok()?)?;
            *room = room.checked_sub(original.len())?;
            restored += original;
            restored += rest;
        }
        Some(restored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::page::FrontMatter;

    fn read(source: &str) -> Result<FrontMatter, String> {
        FrontMatter::read(&format!("---\n{source}\n---\n")).map(|(fields, _)| fields)
    }

    #[test]
    fn placeholders_that_may_hide_keys_are_told_from_those_in_values() {
        for (source, expected) in [
            ("a: {b: {c: 1}}", Placeholders::None),
            ("draft: {{x}}", Placeholders::InValues),
            ("draft: \"{{x}}\"", Placeholders::InValues),
            ("a: |\n  {{x}}", Placeholders::InValues),
            ("{{x}}", Placeholders::MayHideKeys),
            ("a: 1\n<% x %>", Placeholders::MayHideKeys),
            ("a: 1\n{% if x %}", Placeholders::MayHideKeys),
            ("{{x}}: true", Placeholders::MayHideKeys),
            ("a: {{x}}\nb: \"<%\"\nprivate: true\nc: \"%>\"", Placeholders::MayHideKeys),
        ] {
            assert_eq!(read(source).unwrap().placeholders(), expected, "{source}");
        }
    }

    #[test]
    fn a_placeholder_is_no_tag() {
        assert_eq!(read("tags: a <% f(1 + 2) %> y/{{date}} b").unwrap().tags(), ["a", "b"]);
    }

    #[test]
    fn placeholders_are_bounded() {
        let list = |count| format!("a: [{}]", "{{x}}, ".repeat(count));
        assert!(read(&list(MAX_PLACEHOLDERS)).is_ok());
        assert!(read(&list(MAX_PLACEHOLDERS + 1)).is_err());
        let repeated = format!("a: &a {{{{{}}}}}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(20));
        assert!(read(&repeated).unwrap_err().contains("too often"));
    }
}
