//! SLON, the notation of structured options: `(name: team, tags: [a | b])`.
//!
//! One parser reads SLON, JSON and relaxed JSON, in any mixture. Errors give a position and never the
//! text, which may hold a secret.

use serde_json::{Map, Number, Value};

pub const MAX_DEPTH: usize = 64;
pub const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SlonError {
    #[error("expected {expected} at character {at}")]
    Syntax { expected: &'static str, at: usize },
    #[error("nested deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("longer than {MAX_BYTES} bytes")]
    TooLong,
}

type Parsed<T> = Result<T, SlonError>;

pub fn parse(text: &str) -> Parsed<Value> {
    if text.len() > MAX_BYTES {
        return Err(SlonError::TooLong);
    }
    let mut parser = Parser { text, at: 0 };
    let value = parser.value(0, None)?;
    match parser.peek() {
        None => Ok(value),
        Some(_) => Err(parser.expected("the end")),
    }
}

/// Writes `value` so that [`parse`] gives it back.
pub fn to_string(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", items.iter().map(to_string).collect::<Vec<_>>().join(" | ")),
        Value::Object(members) => {
            let members: Vec<_> =
                members.iter().map(|(key, value)| format!("{}: {}", string(key), to_string(value))).collect();
            format!("({})", members.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn string(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./ ".contains(c);
    if !text.is_empty() && text.chars().all(plain) && text.trim() == text && scalar(text).is_string() {
        return text.to_owned();
    }
    let mut quoted = String::from("'");
    for c in text.chars() {
        match c {
            '\'' | '\\' => quoted.extend(['\\', c]),
            c if c.is_control() => quoted.push_str(&format!("\\u{:04x}", c as u32)),
            c => quoted.push(c),
        }
    }
    quoted + "'"
}

fn scalar(token: &str) -> Value {
    match token {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        _ => token.parse::<Number>().map_or_else(|_| token.into(), Value::Number),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn peek(&mut self) -> Option<char> {
        self.at = self.text.len() - self.rest().trim_start().len();
        self.rest().chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, expected: &'static str) -> SlonError {
        SlonError::Syntax { expected, at: self.text[..self.at].chars().count() + 1 }
    }

    /// `closer` ends the enclosing map or array, and so also a bare string.
    fn value(&mut self, depth: usize, closer: Option<char>) -> Parsed<Value> {
        match self.peek() {
            Some('(' | '{' | '[') if depth == MAX_DEPTH => Err(SlonError::TooDeep),
            Some('(') => self.map(depth + 1, ')'),
            Some('{') => self.map(depth + 1, '}'),
            Some('[') => self.array(depth + 1),
            Some(quote @ ('\'' | '"')) => self.quoted(quote).map(Value::String),
            _ => match self.date() {
                Some(date) => Ok(date.into()),
                None => self.bare(closer, "a value").map(scalar),
            },
        }
    }

    fn map(&mut self, depth: usize, closer: char) -> Parsed<Value> {
        self.at += 1;
        let mut members = Map::new();
        while !self.eat(closer) {
            let key = match self.peek() {
                Some(quote @ ('\'' | '"')) => self.quoted(quote)?,
                _ => self.bare(Some(closer), "a key")?.to_owned(),
            };
            if !self.eat(':') {
                return Err(self.expected("`:` after the key"));
            }
            members.insert(key, self.value(depth, Some(closer))?);
            if !self.eat(',') && self.peek() != Some(closer) {
                return Err(
                    self.expected("`,` or the closing bracket (quote a text that holds `:`, `,` or `(`)")
                );
            }
        }
        Ok(members.into())
    }

    fn array(&mut self, depth: usize) -> Parsed<Value> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat(']') {
            items.push(self.value(depth, Some(']'))?);
            if !self.eat('|') && !self.eat(',') && self.peek() != Some(']') {
                return Err(self.expected("`|`, `,` or `]` (quote a text that holds `:` or `(`)"));
            }
        }
        Ok(items.into())
    }

    fn bare(&mut self, closer: Option<char>, what: &'static str) -> Parsed<&'a str> {
        let ends =
            |c| matches!(c, ':' | ',' | '(' | ')') || Some(c) == closer || (c == '|' && closer == Some(']'));
        let rest = self.rest();
        let token = rest[..rest.find(ends).unwrap_or(rest.len())].trim_end();
        if token.is_empty() {
            return Err(self.expected(what));
        }
        self.at += token.len();
        Ok(token)
    }

    /// `2026-08-21/17:38:12.000` is a local time, which becomes ISO 8601 text without an offset.
    fn date(&mut self) -> Option<String> {
        const SHAPE: &str = "0000-00-00/00:00:00.000";
        let token = self.rest().get(..SHAPE.len())?;
        let fits =
            |(found, shape): (u8, u8)| if shape == b'0' { found.is_ascii_digit() } else { found == shape };
        token.bytes().zip(SHAPE.bytes()).all(fits).then(|| {
            self.at += SHAPE.len();
            token.replace('/', "T")
        })
    }

    fn quoted(&mut self, quote: char) -> Parsed<String> {
        self.at += 1;
        let mut text = String::new();
        loop {
            match self.next_char().ok_or_else(|| self.expected("the closing quote"))? {
                '\\' => text.push(
                    self.escape().ok_or_else(|| self.expected("an escape (write `\\\\` for a backslash)"))?,
                ),
                c if c == quote => return Ok(text),
                c => text.push(c),
            }
        }
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    fn escape(&mut self) -> Option<char> {
        match self.next_char()? {
            c @ ('"' | '\'' | '\\' | '/') => Some(c),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'u' => {
                let first = self.code_unit()?;
                char::from_u32(first.into()).or_else(|| {
                    self.rest().starts_with("\\u").then(|| self.at += 2)?;
                    char::decode_utf16([first, self.code_unit()?]).next()?.ok()
                })
            }
            _ => None,
        }
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest().get(..4).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
        self.at += 4;
        u16::from_str_radix(digits, 16).ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_slon_json_and_relaxed_json() {
        for (text, expected) in [
            ("(a: 1, b: (c: true), d: ())", json!({"a": 1, "b": {"c": true}, "d": {}})),
            (
                "(m: 4o-mini, p: mcps/a.yaml, w: two words )",
                json!({"m": "4o-mini", "p": "mcps/a.yaml", "w": "two words"}),
            ),
            (
                r#"(u: 'http://h:1/mcp', q: "it\'s", a: 1, a: 2)"#,
                json!({"u": "http://h:1/mcp", "q": "it's", "a": 2}),
            ),
            ("[-1.5e3 | null | '1' | 007 | a b]", json!([-1500.0, null, "1", "007", "a b"])),
            ("[(cmd: x | y), (cmd: 'z')]", json!([{"cmd": "x | y"}, {"cmd": "z"}])),
            ("[{name: 'team', root: docs},]", json!([{"name": "team", "root": "docs"}])),
            (r#"{"crab": "\ud83e\udd80\n"}"#, json!({"crab": "🦀\n"})),
            ("(at: 2026-08-21/17:38:12.000)", json!({"at": "2026-08-21T17:38:12.000"})),
        ] {
            assert_eq!(parse(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn errors_give_a_position_and_no_text() {
        for text in ["", "(a", "(a: )", "(a: 'x)", "[a", "(a: 1) x", r"'\q'", r"'\ud83e'", "[a||b]"] {
            assert!(matches!(parse(text), Err(SlonError::Syntax { .. })), "{text}");
        }
        let message = parse("(key: hunter2:x)").unwrap_err().to_string();
        assert!(message.ends_with("at character 14") && !message.contains("hunter2"), "{message}");
    }

    #[test]
    fn nesting_and_length_are_limited() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(&nested(MAX_DEPTH)).is_ok());
        assert_eq!(parse(&nested(MAX_DEPTH + 1)), Err(SlonError::TooDeep));
        assert_eq!(parse(&"(a:".repeat(100_000)), Err(SlonError::TooDeep));
        assert_eq!(parse(&"a".repeat(MAX_BYTES + 1)), Err(SlonError::TooLong));
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = || prop_oneof![any::<String>(), r#"[a-c0-9 .:,|()\[\]{}'"\\\n-]{0,8}"#, "true|null|1e3"];
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 32, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_value_round_trips_as_slon_and_as_json(value in any_value()) {
            prop_assert_eq!(&parse(&to_string(&value))?, &value);
            prop_assert_eq!(&parse(&value.to_string())?, &value);
        }

        #[test]
        fn whatever_parses_also_round_trips(text in r#"[a1é :,|()\[\]{}'"\\u]{0,12}"#) {
            if let Ok(value) = parse(&text) {
                prop_assert_eq!(parse(&to_string(&value))?, value);
            }
        }
    }
}
