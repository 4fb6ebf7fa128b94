//! Results as a person reads them.

use serde_json::Value;

/// `text` without control characters, which a page could use to command the terminal.
pub fn harmless(text: &str) -> String {
    text.chars()
        .flat_map(|c| match c {
            '\n' | '\t' => vec![c],
            c if c.is_control() => c.escape_default().collect(),
            c => vec![c],
        })
        .collect()
}

/// An indented outline, with no quotes or brackets.
pub fn outline(value: &Value) -> String {
    lines(value).join("\n")
}

fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().flat_map(|(key, value)| member(key, value)).collect()
        }
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(item).collect(),
        Value::Object(_) | Value::Array(_) | Value::Null => vec!["(none)".to_owned()],
        Value::String(text) => text.split('\n').map(str::to_owned).collect(),
        scalar => vec![scalar.to_string()],
    }
}

fn member(key: &str, value: &Value) -> Vec<String> {
    let nested = value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|members| !members.is_empty());
    match lines(value).as_slice() {
        [only] if !nested => vec![format!("{key}: {only}")],
        block => {
            [format!("{key}:")].into_iter().chain(block.iter().map(|line| format!("  {line}"))).collect()
        }
    }
}

fn item(value: &Value) -> impl Iterator<Item = String> {
    lines(value)
        .into_iter()
        .enumerate()
        .map(|(at, line)| format!("{} {line}", if at == 0 { '-' } else { ' ' }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_is_indented_and_escapes_are_disarmed() {
        let value = serde_json::json!({"a": 1, "b": [{"c": "x\ny", "d": []}], "e": "\u{1b}[2J"});
        assert_eq!(
            harmless(&outline(&value)),
            "a: 1\nb:\n  - c:\n      x\n      y\n    d: (none)\ne: \\u{1b}[2J"
        );
    }
}
