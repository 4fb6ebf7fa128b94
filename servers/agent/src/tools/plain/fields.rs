//! Any result as lines of `key: value`. Texts of several lines come last, unescaped and without indentation.

use common::Members;
use common::json::{plain, to_text};
use serde_json::Value;

use super::push_line;

/// Whether `value` needs lines of its own.
fn is_block(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(Value::is_object) || has_lines(value),
        other => has_lines(other),
    }
}

fn has_lines(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\n'),
        Value::Array(items) => items.iter().any(has_lines),
        Value::Object(members) => members.values().any(has_lines),
        _ => false,
    }
}

/// `value` within a line. A text is quoted if it could not be told from what is around it.
fn word(value: &Value) -> String {
    match value {
        Value::String(text) if text.is_empty() || text.contains('\n') || text.trim() != text => {
            to_text(value)
        }
        other => plain(other),
    }
}

/// `members` on one line.
pub fn inline<'m>(members: impl Iterator<Item = (&'m String, &'m Value)>) -> String {
    members.map(|(key, value)| format!("{key}: {}", word(value))).collect::<Vec<_>>().join("; ")
}

pub fn render(members: &Members) -> String {
    let mut text = String::new();
    for (key, value) in members.iter().filter(|(_, value)| !is_block(value)) {
        push_line(&mut text, &format!("{key}: {}", word(value)));
    }
    push_blocks(&mut text, members.iter().filter(|(_, value)| is_block(value)));
    text
}

fn push_blocks<'m>(text: &mut String, blocks: impl Iterator<Item = (&'m String, &'m Value)>) {
    for (key, value) in blocks {
        push_line(text, &format!("{key}:"));
        match value {
            Value::Array(items) => {
                for item in items {
                    push_item(text, item);
                }
            }
            Value::Object(members) => push_line(text, &render(members)),
            other => push_line(text, &plain(other)),
        }
    }
}

/// Lists and maps within an item stay JSON, since lines without indentation could not show what belongs to which.
fn push_item(text: &mut String, item: &Value) {
    let Value::Object(members) = item else {
        return push_line(text, &format!("- {}", plain(item)));
    };
    let is_text = |(_, value): &(&String, &Value)| value.is_string() && has_lines(value);
    push_line(text, &format!("- {}", inline(members.iter().filter(|member| !is_text(member)))));
    push_blocks(text, members.iter().filter(is_text));
}
