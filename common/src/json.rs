//! JSON that is passed on.

mod count;
mod literals;

use serde_json::Value;

pub use self::count::{MAX_REQUEST_VALUES, ValueCounter, count_values};
pub use self::literals::{
    literal, parse_keeping_digits, restore_digits, restored, round_literals, to_text, unmark_literals,
};
use crate::memory;

/// More than a double holds.
const MAX_DIGITS: usize = 17;

/// A string as it is, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    literal(value).or(value.as_str()).map_or_else(|| to_text(value), str::to_owned)
}

/// `text` parsed, unless that could change a number in it. The error says why not.
pub fn parse_exactly(text: &str) -> Result<Value, String> {
    let value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let unescaped = text.replace("\\\\", "").replace("\\\"", "");
    let mut numbers = unescaped
        .split('"')
        .step_by(2)
        .flat_map(|outside| outside.split(|c: char| !c.is_ascii_digit() && !"-.".contains(c)));
    let is_inexact = |number: &str| {
        let digits = number.trim_start_matches(['-', '0', '.']).replace('.', "");
        digits.len() > MAX_DIGITS && number.parse::<i64>().is_err() && number.parse::<u64>().is_err()
    };
    if numbers.any(is_inexact) { Err("it has a number that would lose digits".to_owned()) } else { Ok(value) }
}

/// Also takes a BOM, and half of a surrogate pair, which JavaScript writes when it cuts a text inside an emoji.
pub fn parse_leniently(text: &str) -> serde_json::Result<Value> {
    let text = crate::decode::without_mark(text);
    serde_json::from_str(text).or_else(|error| {
        memory::release_after(text.len());
        serde_json::from_slice(&with_whole_pairs(text.into())).map_err(|_| error)
    })
}

/// `json` with each escape of half a surrogate pair replaced by that of U+FFFD.
fn with_whole_pairs(mut json: Vec<u8>) -> Vec<u8> {
    let unit = |json: &[u8], at: usize| {
        u16::from_str_radix(str::from_utf8(json.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match (unit(&json, at), unit(&json, at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                json[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 2,
        };
    }
    json
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_pair_is_replaced() {
        let parsed = super::parse_leniently(r#"["\ud83d\ude00\ud83d", "\\ud83d\ude00"]"#).unwrap();
        assert_eq!(parsed, serde_json::json!(["😀\u{fffd}", "\\ud83d\u{fffd}"]));
    }

    #[test]
    fn long_numbers_are_not_rounded() {
        assert!(
            super::parse_exactly(
                r#"[18446744073709551615, 0.30000000000000004, "\\\" 12345678901234567890123"]"#
            )
            .is_ok()
        );
        assert!(
            super::parse_exactly("[12345678901234567890123]").is_err()
                && super::parse_exactly("0.1234567890123456789").is_err()
        );
    }
}
