//! One key of YAML front matter, changed by its lines.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::MAX_KEYS;
use crate::markup::pattern;
use crate::page::{Mask, holds_placeholder, yaml};

/// Older parsers take these for true and false.
const FLAGS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];
const MAX_COMMENT_MARKS: usize = 16;

/// A top-level key.
pub struct Entry {
    pub key: String,
    /// Without the comments and blank lines after it.
    lines: Range<usize>,
    after_colon: usize,
}

impl Entry {
    /// From the colon to the end of the value, before any comment on a value of one line.
    pub fn value(&self, source: &str) -> Range<usize> {
        let text = source[self.after_colon..self.lines.end].trim_end();
        let meaning = |text: &str| yaml(&format!("k:{text}")).ok();
        let marks =
            text.match_indices('#').map(|(at, _)| &text[..at]).filter(|before| before.ends_with([' ', '\t']));
        let value = marks
            .take(MAX_COMMENT_MARKS)
            .find(|before| !text.contains('\n') && meaning(before) == meaning(text));
        self.after_colon..self.after_colon + value.unwrap_or(text).trim_end().len()
    }
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(' ').len()]
}

fn margin(source: &str) -> &str {
    source.lines().find(|line| is_content(line)).map_or("", indent)
}

pub fn entries(source: &str) -> Vec<Entry> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^(?:("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')|((?:[^\s#\-\[\]{}"']|-\S).*?))[ \t]*(:)(?:\s|$)"#)
    });
    let (margin, mut entries, mut end) = (margin(source), Vec::<Entry>::new(), 0);
    for line in source.split_inclusive('\n') {
        let start = end;
        end += line.len();
        if let Some(found) = line.strip_prefix(margin).and_then(|line| KEY.captures(line)) {
            let unquoted =
                found.get(1).and_then(|quoted| yaml(quoted.as_str()).ok()?.as_str().map(str::to_owned));
            let key = unquoted.or_else(|| Some(found.get(2)?.as_str().to_owned())).unwrap_or_default();
            let after_colon = start + margin.len() + found.get(3).map_or(0, |colon| colon.end());
            entries.push(Entry { key, lines: start..end, after_colon });
        } else if let Some(entry) = entries.last_mut() {
            let is_block_text = source[entry.after_colon..].trim_start_matches(' ').starts_with(['|', '>']);
            if is_content(line) || (is_block_text && indent(line).len() > margin.len()) {
                entry.lines.end = end;
            }
        }
    }
    entries
}

/// Whether a template may give `key` another value than the one that is read: the key stands twice, as in the branches
/// of an `if`, or within a placeholder, or its value is a placeholder on the next line.
pub fn depends_on_placeholder(source: &str, key: &str) -> bool {
    let with_key =
        |source: &str| entries(source).into_iter().filter(|entry| entry.key == key).collect::<Vec<_>>();
    match &with_key(source)[..] {
        [] => false,
        [entry] => {
            let below = source[entry.after_colon..].trim_start_matches(' ').strip_prefix('\n');
            below.is_some_and(|below| below.starts_with(['{', '<']))
                || Mask::of(source)
                    .is_some_and(|mask| with_key(&mask.text).is_empty() && !holds_placeholder(key))
        }
        _ => true,
    }
}

/// `source` with `key` set or removed. `written` is what follows the colon, if its author gave that.
/// `None` if a template would lose a placeholder that has a line to itself.
pub fn with(source: &str, key: &str, value: Option<&Value>, written: Option<&str>) -> Option<String> {
    let Some(mut mask) = Mask::of(source) else { return Some(with_key(source, key, value, written)) };
    let key = mask.hide(key)?;
    let value = match value {
        Some(value) => Some(mask.hide_in(value)?),
        None => None,
    };
    let written = written.and_then(|written| mask.hide(written));
    mask.unmask(&with_key(&mask.text, &key, value.as_ref(), written.as_deref()))
}

fn with_key(source: &str, key: &str, value: Option<&Value>, written: Option<&str>) -> String {
    let entries: Vec<_> = entries(source).into_iter().filter(|entry| entry.key == key).collect();
    let mut changed = source.to_owned();
    match (value, entries.last()) {
        (None, _) => entries.iter().rev().for_each(|entry| changed.replace_range(entry.lines.clone(), "")),
        (Some(value), Some(entry)) => {
            let old = entry.value(source);
            let new = written.map_or_else(|| like(&source[old.clone()], value), str::to_owned);
            changed.replace_range(old, &new);
        }
        (Some(value), None) => {
            let new = written.map_or_else(|| like("", value), str::to_owned);
            changed += &format!("{}{}:{new}\n", margin(source), flow(&key.into(), None, true));
        }
    }
    changed
}

/// What follows the colon for `value`, in the style of `old`.
fn like(old: &str, value: &Value) -> String {
    let (head, below) = old.split_once('\n').unwrap_or((old, ""));
    let first_item =
        below.lines().find(|line| is_content(line)).filter(|line| line.trim_start().starts_with("- "));
    match (value, first_item.filter(|_| !is_content(head))) {
        (Value::Array(items), Some(first)) if !items.is_empty() => {
            let old_items = block_items(below, indent(first));
            let item = |item: &Value| match old_items.iter().find(|(old, _)| old == item) {
                Some((_, lines)) => format!("\n{}", lines.trim_end_matches('\n')),
                None => {
                    format!("\n{}- {}", indent(first), flow(item, quote(&first.trim_start()[2..]), false))
                }
            };
            head.to_owned() + &items.iter().map(item).collect::<String>()
        }
        (Value::Object(members), None)
            if !members.is_empty() && !is_content(head) && !entries(below).is_empty() =>
        {
            let (source, old) = (format!("{below}\n"), yaml(below).unwrap_or_default());
            let gone = old
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !members.contains_key(*key))
                .map(|(key, _)| (key, None));
            let changed = members
                .iter()
                .filter(|(key, value)| old.get(key) != Some(value))
                .map(|(key, value)| (key, Some(value)));
            let source = changed
                .chain(gone)
                .take(MAX_KEYS)
                .fold(source, |source, (key, value)| with_key(&source, key, value, None));
            format!("{head}\n{}", source.trim_end_matches('\n'))
        }
        _ => {
            let space =
                Some(indent(old)).filter(|space| !space.is_empty() && is_content(head)).unwrap_or(" ");
            format!("{space}{}", flow(value, quote(head.trim_start().trim_start_matches('[')), false))
        }
    }
}

/// Each item of a block list, and its lines with the comments above them.
fn block_items(list: &str, margin: &str) -> Vec<(Value, String)> {
    let (mut items, mut comments) = (Vec::<String>::new(), String::new());
    for line in list.split_inclusive('\n') {
        comments += line;
        match items.last_mut() {
            _ if !is_content(line) => {}
            Some(item) if indent(line) != margin => *item += &std::mem::take(&mut comments),
            _ => items.push(std::mem::take(&mut comments)),
        }
    }
    items.into_iter().filter_map(|lines| Some((yaml(&lines).ok()?.get(0)?.clone(), lines))).collect()
}

fn quote(old: &str) -> Option<char> {
    old.trim_start().chars().next().filter(|c| matches!(c, '"' | '\''))
}

/// `value` on one line. `is_nested` says that it stands where a comma or a bracket would end it.
fn flow(value: &Value, quote: Option<char>, is_nested: bool) -> String {
    match value {
        Value::String(text) => {
            let is_plain = || {
                let is_unsafe = text.contains(char::is_control)
                    || (is_nested && text.contains([',', '[', ']', '{', '}', ':']));
                let is_other_type = FLAGS.iter().any(|flag| flag.eq_ignore_ascii_case(text))
                    || text.bytes().all(|byte| byte.is_ascii_digit() || b"_:.".contains(&byte));
                !(is_unsafe || is_other_type)
                    && yaml(&format!("k: {text}")).is_ok_and(|read| read["k"] == *value)
            };
            // A template is filled in before it is parsed, so an escape would change its placeholder.
            let quote = match (text.contains(['"', '\\']), text.contains('\'')) {
                (true, false) if holds_placeholder(text) && (quote.is_some() || !is_plain()) => Some('\''),
                (false, true) if holds_placeholder(text) => quote.and(Some('"')),
                _ => quote,
            };
            match quote {
                Some('\'') if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', "''")),
                None if is_plain() => text.clone(),
                _ => value.to_string(),
            }
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| flow(item, quote, true)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) => {
            let member = |(key, value): (&String, _)| {
                format!("{}: {}", flow(&key.as_str().into(), None, true), flow(value, None, true))
            };
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}
