//! The strings of JSON, YAML and program code, each with its place.

use std::ops::Range;
use std::sync::LazyLock;

use jsonc_parser::ast::{ObjectPropName, StringLit, Value};
use regex::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::excerpt::{Excerpt, Quoting};
use super::{Kind, Origin, Pointer};
use crate::markup::pattern;
use crate::path;

/// How far the words that say what a string means may lie before it.
const CONTEXT_BYTES: usize = 80;

/// Gets the keys above a string, without the places in lists, and the string.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&[String], &Excerpt<'_>);

/// Visits each string of JSON. A key is visited with the keys above it. False if it is no JSON.
pub(super) fn json(source: &Excerpt<'_>, with_keys: bool, visit: Visit<'_>) -> bool {
    let Ok(parsed) = jsonc_parser::parse_to_ast(&source.text, &Default::default(), &Default::default())
    else {
        return false;
    };
    if let Some(value) = &parsed.value {
        walk(value, source, with_keys, &mut Vec::new(), visit);
    }
    true
}

fn walk(value: &Value<'_>, source: &Excerpt<'_>, with_keys: bool, keys: &mut Vec<String>, visit: Visit<'_>) {
    let content = |string: &StringLit<'_>| unquoted(source, string.range.start..string.range.end);
    match value {
        Value::StringLit(string) => visit(keys, &content(string)),
        Value::Array(array) => {
            for element in &array.elements {
                walk(element, source, with_keys, keys, visit);
            }
        }
        Value::Object(object) => {
            for property in &object.properties {
                if with_keys && let ObjectPropName::String(name) = &property.name {
                    visit(keys, &content(name));
                }
                keys.push(property.name.as_str().to_owned());
                walk(&property.value, source, with_keys, keys, visit);
                keys.pop();
            }
        }
        _ => {}
    }
}

/// Visits each scalar of YAML that is no key. False, with none visited, if it is no YAML.
pub(super) fn yaml(source: &Excerpt<'_>, visit: Visit<'_>) -> bool {
    enum Open {
        Sequence,
        AwaitingKey,
        AwaitingValue,
    }
    if Parser::new_from_str(&source.text).any(|event| event.is_err()) {
        return false;
    }
    let mut open = Vec::new();
    let mut keys = Vec::new();
    for (event, span) in Parser::new_from_str(&source.text).flatten() {
        let mut key = String::new();
        match event {
            Event::MappingStart { .. } => {
                open.push(Open::AwaitingKey);
                continue;
            }
            Event::SequenceStart { .. } => {
                open.push(Open::Sequence);
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            Event::Scalar { value, .. } if matches!(open.last(), Some(Open::AwaitingKey)) => {
                key = value.into_owned();
            }
            Event::Scalar { value, style, .. } => {
                if let Some(span) = span.byte_range().filter(|_| !value.is_empty()) {
                    visit(&keys, &scalar(source, span, &style));
                }
            }
            Event::Alias { .. } => {}
            _ => continue,
        }
        // A node has ended.
        match open.last_mut() {
            Some(mapping @ Open::AwaitingKey) => {
                keys.push(key);
                *mapping = Open::AwaitingValue;
            }
            Some(mapping @ Open::AwaitingValue) => {
                keys.pop();
                *mapping = Open::AwaitingKey;
            }
            _ => {}
        }
    }
    true
}

fn scalar<'e>(source: &'e Excerpt<'_>, span: Range<usize>, style: &ScalarStyle) -> Excerpt<'e> {
    match style {
        ScalarStyle::DoubleQuoted { .. } => unquoted(source, span),
        ScalarStyle::SingleQuoted { .. } => source.part(span.start + 1..span.end - 1, Quoting::Doubled),
        _ => source.part(span, Quoting::Plain),
    }
}

/// The content of the string at `span`, which takes in its quotes.
pub(super) fn unquoted<'e>(source: &'e Excerpt<'_>, span: Range<usize>) -> Excerpt<'e> {
    let quote = char::from(source.text.as_bytes()[span.start]);
    source.part(span.start + 1..span.end - 1, Quoting::Backslash(quote))
}

/// The strings of program code, with their quotes. One ends with its line, unless a backslash continues it.
pub(super) fn literals(code: &str) -> impl Iterator<Item = Range<usize>> {
    static LITERAL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`"#));
    LITERAL.find_iter(code).map(|found| found.range())
}

/// The code just before `offset`.
pub(super) fn before(code: &str, offset: usize) -> &str {
    &code[code.floor_char_boundary(offset.saturating_sub(CONTEXT_BYTES))..offset]
}

/// Whether `text` is more than a word, which a note or a folder might share by chance.
pub(super) fn looks_like_path(text: &str) -> bool {
    text.contains('/') || path::extension(text).is_some()
}

/// For a file that cannot be parsed: each of its strings that looks like a path.
pub(super) fn mentions(source: &Excerpt<'_>, origin: Origin, found: &mut Vec<Pointer>) {
    for span in literals(&source.text) {
        let string = unquoted(source, span);
        if looks_like_path(&string.text) {
            found.push(string.as_pointer(Kind::Mention(origin)));
        }
    }
}
