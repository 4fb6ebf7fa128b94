//! The audit log: lines of JSON on stderr.

use std::io::Write;
use std::sync::OnceLock;

use serde_json::{Map, Value, json};

struct Log {
    server: &'static str,
    now: fn() -> String,
}

static FETCHES: OnceLock<Log> = OnceLock::new();

/// From now on, [`fetch`] writes its lines.
pub fn log_fetches(server: &'static str, now: fn() -> String) {
    FETCHES.get_or_init(|| Log { server, now });
}

/// For something that was read from another machine.
pub fn fetch(backend: &str, location: impl FnOnce() -> String, bytes: usize) {
    if let Some(Log { server, now }) = FETCHES.get()
        && let Value::Object(line) =
            json!({"audit": server, "time": now(), "backend": backend, "fetched": location(), "bytes": bytes})
    {
        write(line);
    }
}

pub fn write(mut line: Map<String, Value>) {
    // A call's arguments are redacted by name before they get here. What a server adds may hold a secret too.
    for value in line.values_mut() {
        redact_strings(value);
    }
    // One write, so that the lines of parallel calls do not mix.
    let _ = std::io::stderr().write_all(format!("{}\n", Value::Object(line)).as_bytes());
}

fn redact_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = crate::credentials::redact(text),
        Value::Array(items) => items.iter_mut().for_each(redact_strings),
        Value::Object(members) => members.values_mut().for_each(redact_strings),
        _ => {}
    }
}
