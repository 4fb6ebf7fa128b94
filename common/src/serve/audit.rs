//! A call's line in the audit log.

use std::time::Duration;

use serde_json::{Map, Value};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};

use crate::Call;
use crate::credentials::Redactor;
use crate::text::clip;

const MAX_TEXT_BYTES: usize = 512;
const MAX_MEMBERS: usize = 32;

/// A copy of `arguments` that is short and holds no credentials.
pub fn redacted(arguments: &Map<String, Value>) -> Value {
    let mut shown = first_members(arguments);
    Redactor::default().cutting_at(4 * MAX_TEXT_BYTES).json(&mut shown);
    clip_strings(&mut shown);
    shown
}

fn first_members(members: &Map<String, Value>) -> Value {
    let member =
        |(key, value): (&String, &Value)| (clip(key, MAX_TEXT_BYTES).into_owned(), first_items(value));
    members.iter().take(MAX_MEMBERS).map(member).collect()
}

fn first_items(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().take(MAX_MEMBERS).map(first_items).collect(),
        Value::Object(members) => first_members(members),
        scalar => scalar.clone(),
    }
}

/// Strings are clipped after they are redacted, since a pattern does not know the start of a secret.
fn clip_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = clip(text, MAX_TEXT_BYTES).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(clip_strings),
        Value::Object(members) => members.values_mut().for_each(clip_strings),
        _ => {}
    }
}

pub fn now() -> String {
    let mut time = String::new();
    let _ = SystemTime.format_time(&mut Writer::new(&mut time));
    time
}

pub fn record(server: &str, tool: &str, call: &Call, outcome: &str, elapsed: Duration) {
    let time = now();
    let ms = elapsed.as_micros() as f64 / 1000.0;
    let mut line = Map::from_iter(
        [("audit", server), ("time", &time), ("tool", tool)].map(|(key, text)| (key.to_owned(), text.into())),
    );
    line.extend(call.caller().map(|caller| ("caller".to_owned(), caller.into())));
    line.extend(call.take_audited());
    line.extend([("outcome".to_owned(), outcome.into()), ("ms".to_owned(), ms.into())]);
    crate::audit::write(line);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_left_out_at_any_depth() {
        let arguments = json!({"query": "q", "headers": {"X": "1"}, "data": [{"apiToken": "2", "n": 3}]});
        let expected =
            json!({"query": "q", "headers": "<redacted>", "data": [{"apiToken": "<redacted>", "n": 3}]});
        assert_eq!(redacted(arguments.as_object().unwrap()), expected);
        let within = json!({"command": "curl -u app:swordfish", "tokens": ["a1"]});
        let expected = json!({"command": "curl -u app:<redacted>", "tokens": "<redacted>"});
        assert_eq!(redacted(within.as_object().unwrap()), expected);
    }
}
