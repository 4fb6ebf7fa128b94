//! Keeping secrets out of what is recorded: those that the options hold, and those that look like one.

use std::borrow::Cow;
use std::sync::LazyLock;

use common::credentials::{self, REDACTED};
use common::text::prefix_bytes;
use regex::Regex;
use serde_json::Value;

/// A shorter key is a local server's placeholder, and hiding it would garble the text.
const MIN_SECRET_BYTES: usize = 8;
const MAX_TEXT_BYTES: usize = 256 << 10;
const SECRET_NAME: &str = "(?i:password|passwd|secret|token|(?:api|secret)[_-]?key|authorization|cookie)";

static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{SECRET_NAME}$")).expect("a valid pattern"));
/// Arguments, actions and results are JSON within a text.
static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#"({SECRET_NAME}"\s*:\s*")(?:[^"\\]|\\.)+"#)).expect("a valid pattern")
});

/// The same one level further in, where a text is cut short and so no JSON.
static ESCAPED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#"({SECRET_NAME}\\+"\s*:\s*\\+")[^"\\]+"#)).expect("a valid pattern")
});

pub struct Redaction {
    keys: Vec<String>,
    others: Vec<String>,
}

fn without<'t>(secrets: &[String], text: &'t str) -> Cow<'t, str> {
    secrets.iter().fold(text.into(), |text, secret| {
        if text.contains(secret) { text.replace(secret, REDACTED).into() } else { text }
    })
}

impl Redaction {
    pub fn new<'s>(
        keys: impl Iterator<Item = &'s String>,
        others: impl Iterator<Item = &'s String>,
    ) -> Redaction {
        let is_own = |name: &str| name.starts_with("MINI_A_") || name.starts_with("OAF_");
        let ambient = common::options::environment()
            .into_iter()
            .filter(|(name, _)| common::child::is_secret(name) && !is_own(name));
        let long = |mut secrets: Vec<String>| {
            secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
            secrets
        };
        // Placeholders such as `not-needed` are words, which an answer may well hold.
        let keys = keys
            .cloned()
            .partition::<Vec<_>, _>(|key| key.len() > 12 || key.contains(|c: char| c.is_ascii_digit()));
        Redaction {
            keys: long(keys.0),
            others: long(others.cloned().chain(keys.1).chain(ambient.map(|(_, value)| value)).collect()),
        }
    }

    pub fn without_keys<'t>(&self, text: &'t str) -> Cow<'t, str> {
        without(&self.keys, text)
    }

    /// How many of the last bytes of `text` may be the start of a key.
    pub fn begun_key(&self, text: &str) -> usize {
        let begun = |key: &String| {
            (1..key.len()).rev().find(|end| key.get(..*end).is_some_and(|start| text.ends_with(start)))
        };
        self.keys.iter().filter_map(begun).max().unwrap_or(0)
    }

    pub fn text(&self, text: &str) -> String {
        // The escapes of JSON hide quotes and line ends from the patterns.
        let escapes = text.len() <= MAX_TEXT_BYTES && text.starts_with(['{', '[']) && text.contains('\\');
        if let Some(Ok(value)) = escapes.then(|| serde_json::from_str::<Value>(text)) {
            let mut redacted = value.clone();
            self.json(&mut redacted);
            return self.plain(&if redacted == value { text.to_owned() } else { redacted.to_string() });
        }
        self.plain(&ESCAPED.replace_all(text, format!("${{1}}{REDACTED}")))
    }

    fn plain(&self, text: &str) -> String {
        let known = self.without_keys(text);
        let known = without(&self.others, &known);
        let kept = prefix_bytes(&known, MAX_TEXT_BYTES);
        credentials::redact(&MEMBER.replace_all(kept, format!("${{1}}{REDACTED}")))
            + if kept.len() < known.len() { "…" } else { "" }
    }

    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => {
                for (key, member) in members {
                    match member.is_string() && NAME.is_match(key) {
                        true => *member = REDACTED.into(),
                        false => self.json(member),
                    }
                }
            }
            _ => {}
        }
    }
}
