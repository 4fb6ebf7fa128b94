//! The one text that stands for a result, with nothing of it lost.

use common::paging::{DEFAULT_REPLY_BYTES, json_size};
use common::{Members, json, media};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// TOON is made from a parsed value, which takes many times its size in memory.
const MAX_TOON_BYTES: usize = 32 << 20;
/// Deeper levels are not indented further, so that the text grows by a bounded factor.
const MAX_INDENT: usize = 8;

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Toon,
}

impl Format {
    pub fn name(self) -> &'static str {
        ["text", "json", "toon"][self as usize]
    }
}

pub struct Payload {
    pub text: String,
    pub is_json: bool,
    pub toon: Option<String>,
}

pub struct Parts {
    texts: Vec<String>,
    structure: Option<Value>,
}

fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().or(block["resource"]["text"].as_str())
}

/// Of its text blocks, and of the resources embedded in it.
pub fn texts(result: &Members) -> impl Iterator<Item = &str> {
    result.get("content").and_then(Value::as_array).into_iter().flatten().filter_map(text_of)
}

/// A link, or an embedded file that is no text, picture or sound.
fn is_attachment(block: &Value) -> bool {
    text_of(block).is_none() && !media::is_media(block)
}

pub fn attachment_bytes(result: &Members) -> usize {
    let blocks = result.get("content").and_then(Value::as_array).into_iter().flatten();
    blocks.filter(|block| is_attachment(block)).map(json_size).sum()
}

/// Pictures and sounds stay in `result`. An attachment that is taken becomes a line of JSON.
pub fn take(result: &mut Members, with_attachments: bool) -> Parts {
    let blocks = result.get_mut("content").and_then(Value::as_array_mut).into_iter();
    let text = |mut block: Value| match (block.get_mut("text").map(Value::take), text_of(&block)) {
        (Some(Value::String(text)), _) => text,
        (_, Some(text)) => format!("{}\n{text}", block["resource"]["uri"].as_str().unwrap_or_default()),
        _ => json::to_text(&block),
    };
    let is_taken = |block: &mut Value| text_of(block).is_some() || (with_attachments && is_attachment(block));
    let texts = blocks.flat_map(|blocks| blocks.extract_if(.., is_taken)).map(text).collect();
    Parts {
        texts,
        structure: result.shift_remove("structuredContent").filter(|structure| !structure.is_null()),
    }
}

/// Takes out the members beside the content, such as `_meta`, that would by themselves make a reply too large.
pub fn take_large_members(result: &mut Members) -> Vec<Value> {
    let mut taken = Vec::new();
    result.retain(|key, value| {
        let stays = key == "content" || json_size(value) <= DEFAULT_REPLY_BYTES;
        if !stays {
            taken.push(json!({key: value.take()}));
        }
        stays
    });
    taken
}

impl Parts {
    /// Adds each of `values` as a line of JSON.
    pub fn append(&mut self, values: Vec<Value>) {
        self.texts.extend(values.iter().map(json::to_text));
    }

    pub fn into_payload(self, as_toon: bool) -> Payload {
        let mut text = self.merged();
        let is_json =
            text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(&text).is_ok();
        let toon = (as_toon && is_json && text.len() <= MAX_TOON_BYTES).then(|| {
            toon_format::encode_default(&json::parse_keeping_digits(&text).ok()?)
                .ok()
                .map(json::restore_digits)
        });
        // JSON on one line would give `head`, `slice` and `grep` nothing to go by.
        if is_json && !text.trim().contains('\n') {
            text = indented(&text);
        }
        Payload { text, is_json, toon: toon.flatten() }
    }

    /// Most servers say the same thing twice, as text and as structure.
    fn merged(mut self) -> String {
        let text = if self.texts.len() == 1 { self.texts.remove(0) } else { self.texts.join("\n") };
        let Some(structure) = self.structure else { return text };
        let wrapped = structure
            .as_object()
            .filter(|members| members.len() == 1)
            .and_then(|members| members.values().next());
        if wrapped.is_some_and(|inner| *inner == *text) {
            return text;
        }
        let compact = json::to_text(&structure);
        if text.is_empty() || text == compact {
            return compact;
        }
        let said: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text)
            .into_iter::<&RawValue>()
            .map(|value| json::parse_keeping_digits(value?.get()))
            .collect();
        match said.as_deref() {
            Ok([only]) if *only == structure || Some(only) == wrapped => text,
            Ok(items) if wrapped.and_then(Value::as_array).is_some_and(|list| list == items) => compact,
            _ => format!(r#"{{"text":{},"structuredContent":{compact}}}"#, json!(text)),
        }
    }
}

/// Valid JSON with one value a line. It is not parsed, so numbers keep their digits.
fn indented(json: &str) -> String {
    let (mut out, mut depth, mut chars) =
        (String::with_capacity(json.len() * 3 / 2), 0, json.chars().peekable());
    let new_line = |out: &mut String, depth: usize| {
        out.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', depth.min(MAX_INDENT))))
    };
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                out.push(c);
                while let Some(c) = chars.next() {
                    out.push(c);
                    match c {
                        '\\' => out.extend(chars.next()),
                        '"' => break,
                        _ => {}
                    }
                }
            }
            '{' | '[' => {
                out.push(c);
                match chars.next_if(|next| matches!(next, '}' | ']')) {
                    Some(end) => out.push(end),
                    None => {
                        depth += 1;
                        new_line(&mut out, depth);
                    }
                }
            }
            '}' | ']' => {
                depth -= 1;
                new_line(&mut out, depth);
                out.push(c);
            }
            ',' => {
                out.push(c);
                new_line(&mut out, depth);
            }
            ':' => out.push_str(": "),
            _ if c.is_whitespace() => {}
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payload(texts: &[&str], structure: Value) -> String {
        let blocks: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let mut result = json!({"content": blocks, "structuredContent": structure});
        take(result.as_object_mut().unwrap(), false).into_payload(false).text
    }

    #[test]
    fn indenting_changes_no_value() {
        let text = payload(&[r#"{"a":[12345678901234567890123,{},[ ]],"b\\":"x\", {y: z}"}"#], Value::Null);
        assert!(
            text.contains("  12345678901234567890123,\n") && text.contains(r#""b\\": "x\", {y: z}""#),
            "{text}"
        );
        assert!(serde_json::from_str::<IgnoredAny>(&text).is_ok());
    }

    #[test]
    fn what_is_said_twice_is_kept_once_and_nothing_else_is_dropped() {
        assert_eq!(payload(&["a\nb"], json!({"content": "a\nb"})), "a\nb");
        assert_eq!(payload(&["{\n\"n\": 1}"], json!({"n": 1})), "{\n\"n\": 1}");
        assert_eq!(payload(&["1", "2"], json!({"result": [1, 2]})), "{\n \"result\": [\n  1,\n  2\n ]\n}");
        let both: Value = serde_json::from_str(&payload(&["One row."], json!({"n": 1}))).unwrap();
        assert_eq!(both, json!({"text": "One row.", "structuredContent": {"n": 1}}));
    }
}
