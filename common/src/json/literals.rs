//! Numbers that keep their digits inside a [`Value`].
//!
//! A `Value` holds 64-bit integers and doubles, so it changes `1180591620717411303425` and `1.50`. Such a number is
//! held as a *literal*: a string of its digits behind a marker that only this process knows. Every transport turns
//! literals back into numbers as it writes. Code that shows or stores a value by other means uses [`to_text`].

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

use serde::de::IgnoredAny;
use serde_json::{Number, Value};

/// Any integer this short fits in 64 bits.
const SHORT_INTEGER: usize = 18;
const END: char = '~';

/// It is random, so that no outside string passes for a literal, and has no character that a format would escape.
static MARKER: OnceLock<String> = OnceLock::new();

fn marker() -> &'static str {
    MARKER.get_or_init(|| format!("number{:016x}{END}", RandomState::new().hash_one(0)))
}

/// Parses JSON as [`super::parse_leniently`] does, and holds each number that would change as a literal.
pub fn parse_keeping_digits(text: &str) -> serde_json::Result<Value> {
    let text = crate::decode::without_mark(text);
    let Cow::Owned(marked) = with_literals(text) else { return super::parse_leniently(text) };
    // An error should give its position in the text as it was sent.
    serde_json::from_slice(&super::with_whole_pairs(marked.into()))
        .map_err(|error| serde_json::from_str::<IgnoredAny>(text).err().unwrap_or(error))
}

fn with_literals(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let mut marked = String::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = end_of_string(bytes, at + 1),
            b'-' | b'0'..=b'9' => {
                let start = at;
                at += bytes[at..].iter().take_while(|byte| is_of_number(**byte)).count();
                let token = &text[start..at];
                if would_change(token) && !text[at..].trim_ascii_start().starts_with(':') {
                    if copied == 0 {
                        marked.reserve(text.len() * 3 / 2);
                    }
                    marked.extend([&text[copied..start], "\"", marker(), token]);
                    marked.extend([END, '"']);
                    copied = at;
                }
            }
            _ => at += 1,
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(marked + &text[copied..]) }
}

/// The offset past the quote that closes the string whose content starts at `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}

fn is_of_number(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')
}

fn would_change(token: &str) -> bool {
    if token.len() <= SHORT_INTEGER && token != "-0" && !token.contains(['.', 'e', 'E']) {
        return false;
    }
    match token.parse::<Number>() {
        Ok(number) => number.to_string() != token,
        // It is either past the range of a double, or no number.
        Err(_) => serde_json::from_str::<IgnoredAny>(token).is_ok(),
    }
}

/// The digits of a literal. `None` for any other value.
pub fn literal(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARKER.get()?.as_str())?.strip_suffix(END)
}

/// `value` as compact JSON, with its literals as numbers.
pub fn to_text(value: &Value) -> String {
    restore_digits(value.to_string())
}

/// Turns the literals in a serialised value back into numbers, also in JSON that is nested in its strings.
pub fn restore_digits(text: String) -> String {
    restored(&text).unwrap_or(text)
}

/// What [`restore_digits`] gives, or `None` if `text` has no literal.
pub fn restored(text: &str) -> Option<String> {
    let marker = MARKER.get()?;
    let mut plain = String::new();
    let mut copied = 0;
    for start in memchr::memmem::find_iter(text.as_bytes(), marker) {
        let Some(before) = text.get(copied..start) else { continue };
        let rest = &text[start + marker.len()..];
        let (digits, after) = rest.split_at(rest.bytes().take_while(|byte| is_of_number(*byte)).count());
        let Some(after) = after.strip_prefix(END) else { continue };
        // Each level of nesting puts more backslashes before the quotes.
        let backslashes = after.bytes().take_while(|byte| *byte == b'\\').count();
        let quote = after.get(..=backslashes).filter(|quote| quote.ends_with('"') && before.ends_with(quote));
        let quote_bytes = quote.map_or(0, str::len);
        if copied == 0 {
            plain.reserve(text.len());
        }
        plain.extend([&before[..before.len() - quote_bytes], digits]);
        copied = text.len() - after.len() + quote_bytes;
    }
    (copied > 0).then(|| plain + &text[copied..])
}

/// Makes each literal the nearest double, for a reader that needs a number. One past that range becomes a string.
pub fn round_literals(value: &mut Value) {
    replace_literals(value, &|digits| digits.parse().ok());
}

/// Makes each literal a number where that keeps its value, and otherwise a string of its digits.
pub fn unmark_literals(value: &mut Value) {
    replace_literals(value, &|digits| {
        digits.parse().ok().filter(|number: &Number| significant(&number.to_string()) == significant(digits))
    });
}

/// The digits of a number from the first to the last that is not 0.
fn significant(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

fn replace_literals(value: &mut Value, as_number: &dyn Fn(&str) -> Option<Number>) {
    if MARKER.get().is_none() {
        return;
    }
    match value {
        Value::Array(items) => {
            for item in items {
                replace_literals(item, as_number);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                replace_literals(member, as_number);
            }
        }
        _ => {
            if let Some(digits) = literal(value) {
                *value = as_number(digits).map_or_else(|| digits.into(), Value::Number);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_number_is_written_as_it_was_read(
            number in r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?",
            text in r#"[\\"0-9e.é]{0,30}"#,
        ) {
            let sent = format!(r#"{{"text":{},"list":[{number},{number}]}}"#, json!(text));
            let value = parse_keeping_digits(&sent).unwrap();
            prop_assert_eq!(&to_text(&value), &sent);
            let nested = json!([json!([value.to_string()]).to_string()]);
            prop_assert_eq!(to_text(&nested), json!([json!([sent]).to_string()]).to_string());
        }
    }

    #[test]
    fn what_is_not_json_stays_an_error() {
        for text in ["[01.50]", "[1.50.0]", "{1.50: 1}", "[1.50", "[-]", "[1.50, NaN]"] {
            assert!(parse_keeping_digits(text).is_err(), "{text}");
        }
    }

    #[test]
    fn literals_become_plain_values() {
        let parsed = parse_keeping_digits("[1.50, 1E2, 1180591620717411303425, 1e400, 1e-400, 7]").unwrap();
        let mut unmarked = parsed.clone();
        unmark_literals(&mut unmarked);
        assert_eq!(unmarked, json!([1.5, 100.0, "1180591620717411303425", "1e400", "1e-400", 7]));
        let mut rounded = parsed;
        round_literals(&mut rounded);
        assert_eq!(rounded, json!([1.5, 100.0, 2_f64.powi(70), "1e400", 0.0, 7]));
    }
}
