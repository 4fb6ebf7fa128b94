//! Colour, for a terminal that wants it. Whatever is painted is first made harmless, since a server wrote it.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use crate::launch::terminal::harmless;
use serde_json::Value;

static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| {
    io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
});

pub fn has_colour() -> bool {
    *HAS_COLOUR
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
    Magenta = 35,
    Cyan = 36,
}

impl Ink {
    pub fn on(self, text: impl AsRef<str>) -> String {
        let text = harmless(&text.as_ref().replace("\r\n", "\n"));
        if !*HAS_COLOUR || matches!(self, Ink::Plain) || text.is_empty() {
            return text;
        }
        // Line by line, so that any of the lines can be shown alone.
        text.split('\n')
            .map(|line| format!("\x1b[{}m{line}\x1b[0m", self as u8))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

pub fn say(painted: impl AsRef<str>) {
    let _ = writeln!(io::stdout(), "{}", painted.as_ref());
}

pub fn note(painted: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", painted.as_ref());
}

/// Indented and coloured. A short list or map of plain values stays on one line.
pub fn json(value: &Value) -> String {
    nested(value, 0)
}

fn nested(value: &Value, depth: usize) -> String {
    const SHORT: usize = 60;
    let (ends, entries, inner): (_, Vec<_>, Vec<_>) = match value {
        Value::Array(items) => {
            (["[", "]"], items.iter().map(|item| nested(item, depth + 1)).collect(), items.iter().collect())
        }
        Value::Object(members) => {
            let entry = |(key, value): (&String, _)| {
                format!(
                    "{}: {}",
                    Ink::Cyan.on(Value::from(key.as_str()).to_string()),
                    nested(value, depth + 1)
                )
            };
            (["{", "}"], members.iter().map(entry).collect(), members.values().collect())
        }
        Value::String(_) => return Ink::Green.on(value.to_string()),
        Value::Number(_) => return Ink::Yellow.on(value.to_string()),
        _ => return Ink::Magenta.on(value.to_string()),
    };
    if inner.iter().all(|item| !item.is_array() && !item.is_object())
        && crate::paging::json_size(value) <= SHORT
    {
        return format!("{}{}{}", ends[0], entries.join(", "), ends[1]);
    }
    let indent = "  ".repeat(depth);
    format!("{}\n{indent}  {}\n{indent}{}", ends[0], entries.join(&format!(",\n{indent}  ")), ends[1])
}

pub fn time(elapsed: Duration) -> String {
    match elapsed.as_secs_f64() * 1000.0 {
        ms @ ..10.0 => format!("{ms:.1} ms"),
        ms @ ..1000.0 => format!("{ms:.0} ms"),
        ms => format!("{:.1} s", ms / 1000.0),
    }
}

pub fn size(bytes: usize) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} KB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
