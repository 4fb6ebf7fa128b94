//! Results that hold a picture or a sound. They go without structured content, since some clients show a model
//! nothing else once there is any.

use serde_json::{Value, json};

use super::relay::Members;

/// Stands where the structured content repeated the bytes of a block.
const IN_BLOCK: &str = "(in a content block of this result)";

/// Whether a content block is a picture or a sound, by itself or as an embedded resource.
pub fn is_media(block: &Value) -> bool {
    let resource = &block["resource"];
    let kind = resource["mimeType"].as_str().filter(|_| resource["blob"].is_string()).unwrap_or_default();
    block["type"] == "image"
        || block["type"] == "audio"
        || kind.starts_with("image/")
        || kind.starts_with("audio/")
}

/// A block's bytes, in Base64.
pub fn data(block: &Value) -> &str {
    block["data"].as_str().or(block["resource"]["blob"].as_str()).unwrap_or_default()
}

pub fn has_media(result: &Members) -> bool {
    result.get("content").and_then(Value::as_array).is_some_and(|blocks| blocks.iter().any(is_media))
}

/// Moves the structured content of a result that has media into a text block, unless one says the same already.
pub fn keep_blocks_only(result: &mut Members) {
    if !has_media(result) {
        return;
    }
    let structure = result.shift_remove("structuredContent").filter(|structure| !structure.is_null());
    let (Some(mut structure), Some(Value::Array(blocks))) = (structure, result.get_mut("content")) else {
        return;
    };
    // Some libraries put a function's value, or the blocks themselves, under one key.
    let wrapped =
        structure.as_object().filter(|members| members.len() == 1).and_then(|only| only.values().next());
    let says_it = |text: &str| {
        wrapped.is_some_and(|inner| inner == text)
            || crate::json::parse_keeping_digits(text)
                .is_ok_and(|said| said == structure || Some(&said) == wrapped)
    };
    if wrapped.and_then(Value::as_array) == Some(&*blocks)
        || blocks.iter().filter_map(|block| block["text"].as_str()).any(says_it)
    {
        return;
    }
    let shown: Vec<_> = blocks.iter().filter(|block| is_media(block)).map(data).collect();
    drop_copies(&mut structure, &shown);
    blocks.push(json!({"type": "text", "text": crate::json::to_text(&structure)}));
}

/// As text, a picture's bytes would cost a model thousands of tokens and show it nothing.
fn drop_copies(value: &mut Value, shown: &[&str]) {
    match value {
        Value::String(text) => {
            let bytes = text.rsplit_once(";base64,").map_or(text.as_str(), |(_, bytes)| bytes);
            if !bytes.is_empty() && shown.contains(&bytes) {
                *text = IN_BLOCK.to_owned();
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_copies(item, shown);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                drop_copies(member, shown);
            }
        }
        _ => {}
    }
}
