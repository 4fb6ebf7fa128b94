//! What a program printed, as its screen shows it in the end.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Without colours, and with each line as its last overwriting left it, as a progress bar's is.
pub fn shown(printed: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?")
            .expect("a valid pattern")
    });
    let mut screen = String::with_capacity(printed.len());
    for line in ESCAPE.replace_all(printed, "").split('\n') {
        if line.contains(|c: char| c.is_control() && c != '\t') {
            screen += overwritten(line).trim_end();
        } else {
            screen += line.trim_end();
        }
        screen.push('\n');
    }
    without_embedded_files(screen.trim_end()).into_owned()
}

fn overwritten(line: &str) -> String {
    let mut cells = Vec::new();
    let mut cursor = 0_usize;
    for c in line.chars() {
        match c {
            '\r' => cursor = 0,
            '\x08' => cursor = cursor.saturating_sub(1),
            _ if c.is_control() && c != '\t' => {}
            _ => {
                match cells.get_mut(cursor) {
                    Some(cell) => *cell = c,
                    None => cells.push(c),
                }
                cursor += 1;
            }
        }
    }
    cells.into_iter().collect()
}

/// `text` with only the type of each file that a `data:` address holds.
pub fn without_embedded_files(text: &str) -> Cow<'_, str> {
    static DATA: LazyLock<Regex> = LazyLock::new(|| {
        // Encoders wrap at up to 76 characters. A longer line is the whole file, and other text follows it.
        Regex::new(r"(data:[A-Za-z0-9./+=;-]*);base64, ?(?:[A-Za-z0-9+/=%]{60,76}\r?\n)*[A-Za-z0-9+/=%]*")
            .expect("a valid pattern")
    });
    DATA.replace_all(text, "$1")
}
