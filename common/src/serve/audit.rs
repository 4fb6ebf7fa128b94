//! A call's line in the audit log.

use std::time::Duration;

use serde_json::{Map, Value};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};

use crate::Call;
use crate::credentials::{FREE_MAPS, REDACTED, is_secret_name, redact};
use crate::text::{clip, prefix_bytes};

const MAX_TEXT_BYTES: usize = 512;
const MAX_MEMBERS: usize = 32;

/// A copy of `arguments` that is short and holds no credentials.
pub fn redacted(arguments: &Map<String, Value>) -> Value {
    let is_secret = |key: &str| {
        FREE_MAPS.contains(&key.to_lowercase().as_str())
            || is_secret_name(key.trim_end_matches(['s', 'S']))
            || is_secret_name(key)
    };
    let member = |(key, value): (&String, &Value)| {
        let shown = if is_secret(key) { REDACTED.into() } else { shortened(value) };
        (clip(key, MAX_TEXT_BYTES).into_owned(), shown)
    };
    arguments.iter().take(MAX_MEMBERS).map(member).collect()
}

fn shortened(value: &Value) -> Value {
    match value {
        Value::String(text) => clip(&redact(prefix_bytes(text, 4 * MAX_TEXT_BYTES)), MAX_TEXT_BYTES).into(),
        Value::Array(items) => items.iter().take(MAX_MEMBERS).map(shortened).collect(),
        Value::Object(members) => redacted(members),
        scalar => scalar.clone(),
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
        let within = json!({"command": "curl -u app:swordfish", "tokens": ["1"]});
        let expected = json!({"command": "curl -u app:<redacted>", "tokens": "<redacted>"});
        assert_eq!(redacted(within.as_object().unwrap()), expected);
    }
}
