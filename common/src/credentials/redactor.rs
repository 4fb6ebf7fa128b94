//! Taking secrets out of texts and JSON.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::names::{
    FREE_MAPS, is_secret_name, is_secret_parameter, is_secret_variable, is_surely_secret_name, only_describes,
};
use super::{REDACTED, RedactedStream, addresses, assignments, patterns};
use crate::text::prefix_bytes;

/// Hiding a shorter value wherever it occurs would garble the text.
const MIN_SECRET_BYTES: usize = 6;
const MIN_DISTINCT_BYTES: usize = 8;
/// A longer run of letters is hardly a word.
const MAX_WORD_BYTES: usize = 12;
/// A longer text is only searched, and not parsed as JSON.
const MAX_PARSED_BYTES: usize = 256 << 10;
const MAX_LEARNED: usize = 256;
const MAX_LEARNED_BYTES: usize = 4096;
/// A number under a secret's name is a count or a switch unless it is as long as a PIN.
const MIN_PIN_DIGITS: usize = 4;

/// The secrets in this process's environment and command line, which every redactor hides.
///
/// `Error::new` reads this, so nothing that it calls may make an `Error`.
static AMBIENT: LazyLock<Vec<String>> = LazyLock::new(|| {
    let words =
        std::env::args_os().filter_map(|word| word.into_string().ok()).take_while(|word| word != "--");
    let options =
        words.filter_map(|word| word.split_once('=').map(|(key, value)| (key.into(), value.into())));
    let mut secrets = Vec::new();
    for (name, value) in crate::options::environment().into_iter().chain(options) {
        // In a model's definition `key` is a credential, and in a goal it is anything.
        let is_map = value.starts_with(['(', '{', '[']);
        let named = match is_map || !value.contains(char::is_whitespace) {
            true => assignments::value_spans(&value, is_secret_parameter),
            false => Vec::new(),
        };
        secrets.extend(addresses::login_spans(&value).chain(named).map(|span| value[span].to_owned()));
        let is_location = Path::new(&value).is_absolute() && Path::new(&value).exists();
        if is_secret_variable(&name, &value)
            && !only_describes(&name)
            && !is_location
            && (is_surely_secret_name(&name) || !is_readable(&value))
        {
            secrets.push(value);
        }
    }
    spellings(secrets.iter().filter(|secret| secret.len() >= MIN_DISTINCT_BYTES))
});

/// Whether `value` is made of plain words, as a host, a path or a project's name is. Hiding it would garble files.
fn is_readable(value: &str) -> bool {
    value.split(['-', '_', '.', '/', ':', ',']).filter(|part| !part.is_empty()).all(|part| {
        let word = part.trim_end_matches(|c: char| c.is_ascii_digit());
        (1..=MAX_WORD_BYTES).contains(&word.len())
            && part.len() - word.len() <= 1
            && word.chars().all(|c| c.is_ascii_lowercase())
    })
}

/// Each secret as it is, as a JSON string has it, and as a URL that holds it means it.
fn spellings(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut all = Vec::new();
    for secret in secrets {
        let secret = secret.as_ref().trim();
        let json = Value::from(secret).to_string();
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        all.extend([secret, &json[1..json.len() - 1], &decoded].map(str::to_owned));
    }
    all.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
    all.sort();
    all.dedup();
    all
}

/// False for a placeholder such as `not-needed` or `postgres`, which an answer may well hold as a word.
fn is_distinct(secret: &str) -> bool {
    let is_word =
        secret.len() <= MAX_WORD_BYTES && secret.chars().all(|c| c.is_alphabetic() || "-_ ".contains(c));
    secret.len() >= MIN_DISTINCT_BYTES && !is_word
}

pub(super) fn spans_of<'s>(secrets: impl Iterator<Item = &'s String>, text: &str) -> Vec<Range<usize>> {
    let occurrences = secrets.flat_map(|secret| text.match_indices(secret.as_str()));
    occurrences.map(|(at, secret)| at..at + secret.len()).collect()
}

/// `text` with one `replacement` for each run of overlapping spans.
pub(super) fn replace_spans<'t>(
    text: &'t str,
    mut spans: Vec<Range<usize>>,
    replacement: &str,
) -> Cow<'t, str> {
    if spans.is_empty() {
        return text.into();
    }
    spans.sort_by_key(|span| span.start);
    let mut shown = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if let Some(before) = text.get(done..span.start) {
            shown.push_str(before);
            shown.push_str(replacement);
        }
        done = done.max(span.end);
    }
    shown.push_str(text.get(done..).unwrap_or_default());
    shown.into()
}

/// `text` as a log may have it.
pub fn redact(text: &str) -> String {
    Redactor::default().text(text)
}

/// An error's message without this process's secrets and the passwords of URLs. Its advice stays as it is written.
pub fn redact_error(message: String) -> String {
    let mut spans = spans_of(Redactor::default().distinct_values(), &message);
    spans.extend(addresses::login_spans(&message));
    if spans.is_empty() { message } else { replace_spans(&message, spans, REDACTED).into_owned() }
}

/// Hides the secrets that it is given, and those of this process's environment and command line.
///
/// [`text`](Self::text) and [`json`](Self::json) are for logs and records, and also hide what is named or shaped like a
/// secret. [`answer`](Self::answer) and [`stream`](Self::stream) are for text that someone will use, and only hide
/// known values.
#[derive(Clone, Default)]
pub struct Redactor {
    given: Vec<String>,
    /// The values that `learn` has found, oldest first.
    learned: VecDeque<String>,
    max_bytes: Option<usize>,
}

impl Redactor {
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Redactor {
        Redactor { given: spellings(secrets), ..Redactor::default() }
    }

    /// Cuts each text for a log after `max_bytes`, which bounds the work on it.
    pub fn cutting_at(self, max_bytes: usize) -> Redactor {
        Redactor { max_bytes: Some(max_bytes), ..self }
    }

    /// Remembers the values under secret names in a call's arguments, since its result may repeat them bare.
    pub fn learn(&mut self, arguments: &Map<String, Value>) {
        for (name, value) in arguments {
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match value {
                    Value::Object(members) => self.learn(members),
                    Value::String(text) if is_secret_name(name) && !only_describes(name) => {
                        self.remember(text)
                    }
                    _ => {}
                }
            }
        }
    }

    fn remember(&mut self, secret: &str) {
        // A command that was passed off as a secret must not vanish from the records.
        let is_one_word = secret.len() <= MAX_LEARNED_BYTES && !secret.contains(char::is_whitespace);
        if is_one_word && is_distinct(secret) && !self.learned.iter().any(|known| known == secret) {
            if self.learned.len() == MAX_LEARNED {
                self.learned.pop_front();
            }
            self.learned.push_back(secret.to_owned());
        }
    }

    pub(super) fn distinct_values(&self) -> impl Iterator<Item = &String> {
        self.given.iter().chain(&*AMBIENT).filter(|secret| is_distinct(secret))
    }

    /// `text` without the known secrets, and otherwise exact.
    pub fn answer<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replace_spans(text, spans_of(self.distinct_values(), text), REDACTED)
    }

    /// For an answer that arrives in pieces.
    pub fn stream(&self) -> RedactedStream<'_> {
        RedactedStream::new(self)
    }

    /// `text` without anything that is known, named or shaped as a secret.
    pub fn text(&self, text: &str) -> String {
        let text = self.redacted_as_json(text).map_or(Cow::Borrowed(text), Cow::Owned);
        // Known values go before the cut, which could leave the start of one.
        let known = self.given.iter().chain(&self.learned).chain(&*AMBIENT);
        let whole = replace_spans(&text, spans_of(known, &text), REDACTED);
        let kept = prefix_bytes(&whole, self.max_bytes.unwrap_or(whole.len()));
        let mut spans = assignments::value_spans(kept, is_secret_name);
        spans.extend(addresses::login_spans(kept));
        spans.extend(patterns::spans(kept));
        spans.extend(patterns::bearer_spans(kept));
        replace_spans(kept, spans, REDACTED).into_owned() + if kept.len() < whole.len() { "…" } else { "" }
    }

    /// `None` unless `text` is JSON that holds a secret. Escapes would hide its quotes and line ends from the patterns.
    fn redacted_as_json(&self, text: &str) -> Option<String> {
        if text.len() > MAX_PARSED_BYTES || !text.starts_with(['{', '[']) {
            return None;
        }
        let parsed: Value = serde_json::from_str(text).ok()?;
        let mut redacted = parsed.clone();
        self.json(&mut redacted);
        (redacted != parsed).then(|| redacted.to_string())
    }

    /// Hides each member with a secret name, and the secrets in all other strings.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => {
                let mut follows_secret_flag = false;
                for item in items {
                    let flag =
                        item.as_str().filter(|word| word.starts_with("--") && !word.contains(['=', ' ']));
                    let is_secret_flag = flag.is_some_and(is_secret_name);
                    match follows_secret_flag && flag.is_none() {
                        true => *item = REDACTED.into(),
                        false => self.json(item),
                    }
                    follows_secret_flag = is_secret_flag;
                }
            }
            Value::Object(members) => {
                // Variables and headers are often listed as `{name, value}`.
                let label = ["name", "key"].iter().find_map(|label| members.get(*label)?.as_str());
                let is_secret_pair = label.is_some_and(|label| !label.contains(' ') && is_secret_name(label));
                for (name, member) in members {
                    match is_secret_member(name, member) || (is_secret_pair && name == "value") {
                        true => *member = REDACTED.into(),
                        false => self.json(member),
                    }
                }
            }
            _ => {}
        }
    }
}

fn is_secret_member(name: &str, value: &Value) -> bool {
    let is_free_map = FREE_MAPS.iter().any(|map| map.eq_ignore_ascii_case(name));
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::Number(number) => is_secret_name(name) && number.to_string().len() >= MIN_PIN_DIGITS,
        Value::String(text) => is_free_map || is_secret_variable(name, text),
        Value::Array(items) => {
            is_free_map
                || is_secret_name(name)
                || items.iter().filter_map(Value::as_str).any(|text| is_secret_variable(name, text))
        }
        Value::Object(members) => {
            let has_secret_text =
                members.values().filter_map(Value::as_str).any(|text| is_secret_variable(name, text));
            (is_free_map || is_secret_name(name) || has_secret_text) && !is_schema(members)
        }
    }
}

/// A request to a model declares arguments such as `password` and `env`, and gives them no value.
fn is_schema(members: &Map<String, Value>) -> bool {
    const TYPES: [&str; 6] = ["string", "object", "array", "integer", "number", "boolean"];
    const KEYWORDS: [&str; 7] =
        ["type", "description", "title", "items", "properties", "additionalProperties", "required"];
    members.get("type").and_then(Value::as_str).is_some_and(|kind| TYPES.contains(&kind))
        && members.keys().all(|key| KEYWORDS.contains(&key.as_str()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_however_it_is_given_to_its_name() {
        for (text, expected) in [
            ("A=1\nSECRET_KEY_BASE=abc\nB=2", "A=1\nSECRET_KEY_BASE=#\nB=2"),
            ("export GH_PAT='a b' && make", "export GH_PAT='#' && make"),
            ("SSHPASS=abc sshpass -e ssh host", "SSHPASS=# sshpass -e ssh host"),
            ("tool --api-key abc --verbose", "tool --api-key # --verbose"),
            ("db:\n  passphrase: a b c\n  port: 1", "db:\n  passphrase: #\n  port: 1"),
            ("aws_secret_access_key = abc/def", "aws_secret_access_key = #"),
            ("curl -H 'Cookie: a=b; c=d' host", "curl -H 'Cookie: #' host"),
            ("https://host/path?key=abc&sig=def&page=2", "https://host/path?key=#&sig=#&page=2"),
            ("Server=db;UID=me;PWD=abc", "Server=db;UID=me;PWD=#"),
            (r#"got {"accessKey": "a\"b", "n": 1"#, r##"got {"accessKey": "#", "n": 1"##),
            (r#"got "{\"accessKey\":\"a\\\"b\",\"n\":1"#, r##"got "{\"accessKey\":\"#\",\"n\":1"##),
            (r#"cut "A=1\nMYSQL_PWD=abc\nB=2"#, r#"cut "A=1\nMYSQL_PWD=#\nB=2"#),
            (r#"cut {"privateKey": "abc"#, r##"cut {"privateKey": "#"##),
            (r#"TOKEN="a$(id)""#, r##"TOKEN="#$(id)""##),
            (r#"echo "token="a;id;echo """#, r##"echo "token="#;id;echo """##),
            ("refused Bearer abc123.", "refused Bearer #."),
        ] {
            let redacted = redact(text);
            assert_eq!(redacted.replace(REDACTED, "#"), expected);
            assert_eq!(redact(&redacted), redacted);
        }
    }

    #[test]
    fn talk_and_code_about_secrets_stay() {
        for text in [
            "The token: it has expired. Send a Bearer token.",
            "struct A {\n    token: String,\n}\nlet token = read_token(path);\nif token == other {}",
            "grep -rn 'token=' . ; echo seen",
            r#"echo "your password: "; echo seen; echo "x""#,
            "GH_TOKEN=$OTHER max_tokens=4096 PWD=/home/me use_auth=true Secret::new",
            r#"{"tokens": {"inputTokens": 12000}, "password": {"type": "string"}, "key": "colour"}"#,
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn json_is_redacted_by_name_at_any_depth() {
        let mut value = json!({"auth": {"user": "a"}, "pin": 1234, "pass": true, "env": {"A": "b"},
            "args": ["--token", "a", "b"], "list": [{"name": "DB_PASS", "value": "a"}], "text": r#"{"headers":{"X":"a"}}"#});
        Redactor::default().json(&mut value);
        let expected = json!({"auth": REDACTED, "pin": REDACTED, "pass": true, "env": REDACTED,
            "args": ["--token", REDACTED, "b"], "list": [{"name": "DB_PASS", "value": REDACTED}], "text": r#"{"headers":"<redacted>"}"#});
        assert_eq!(value, expected);
    }

    #[test]
    fn known_values_are_hidden_when_escaped_overlapping_or_cut() {
        let redactor = Redactor::new(["one\"two-12", "two-12-three", "p%40ss-word-1", "not-needed"]);
        assert_eq!(
            redactor.answer(r#"one"two-12-three, one\"two-12, p@ss-word-1"#),
            [REDACTED; 3].join(", ")
        );
        assert_eq!(redactor.answer("not-needed"), "not-needed");
        assert_eq!(redactor.text("not-needed"), REDACTED);
        assert_eq!(redactor.cutting_at(6).text("a two-12-three"), "a <red…");
    }

    #[test]
    fn a_secret_argument_is_hidden_when_a_result_repeats_it() {
        let mut redactor = Redactor::default();
        let arguments = json!({"login": [{"apiKey": "abc-12345"}], "token": "rm -r 12345678"});
        redactor.learn(arguments.as_object().unwrap());
        assert_eq!(
            redactor.text("abc-12345 is wrong; rm -r 12345678"),
            "<redacted> is wrong; rm -r 12345678"
        );
    }

    /// Each of these would take many minutes if the scan were quadratic.
    #[test]
    fn repetitive_text_is_redacted() {
        for unit in
            ["token:", "token:a", "token=$", "a://b:", "token: \\\"", "'token: a,", "?key=$a", "\\", " "]
        {
            let redacted = redact(&(unit.repeat(20_000) + "\"\nGH_PAT=planted"));
            assert!(!redacted.contains("planted"), "{unit}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn no_text_breaks_the_scan(text in r#"(token|--pass|Bearer |://|[=:@/?&;"'\\ \né語n1])*"#) {
            let redacted = redact(&format!("GH_PAT=planted {text}"));
            proptest::prop_assert!(redacted.starts_with("GH_PAT=<redacted>"));
        }
    }
}
