//! Secrets that are written into source code or settings. Unlike a log, such a text must stay whole otherwise, and
//! most of what it calls a token or a password is a variable.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{is_secret_name, is_surely_secret_name, only_describes};
use super::patterns::{self, is_placeholder, is_reference, looks_secret};
use super::redactor::replace_spans;
use super::{REDACTED, addresses};

/// What a word without quotes is, after `=` or `:`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BareWords {
    /// As in a program.
    Expressions,
    /// As in settings and shell scripts.
    Values,
}

const LITERAL: &str = r#"(?:[A-Za-z@]{1,2})?(?:"{1,3}([^"\n]+)"|'{1,3}([^'\n]+)'|`([^`\n]+)`)"#;
/// A shorter value under a secret's name is a switch or an abbreviation.
const MIN_VALUE_BYTES: usize = 4;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// A name, then `link`, then a word that ends its line.
fn bare(link: &str) -> Regex {
    pattern(&format!(r#"(?m)([A-Za-z0-9_.-]+){link}([^\s"'`|>]\S*)[ \t]*(?:$|[ \t][#\\])"#))
}

/// `source` with `<redacted>` for each secret, and how many there were.
pub fn without_secrets(source: &str, bare_words: BareWords) -> (String, usize) {
    let mut spans: Vec<_> = patterns::token_spans(source).collect();
    spans.extend(addresses::login_spans(source).filter(|span| !is_stand_in(&source[span.clone()])));
    spans.extend(private_keys(source));
    spans.extend(named_values(source, bare_words));
    spans.extend(patterns::spans(source).filter(|span| is_secret_in_words(source, span)));
    let text = replace_spans(source, spans, REDACTED).into_owned();
    let count = text.matches(REDACTED).count().saturating_sub(source.matches(REDACTED).count());
    (text, count)
}

/// Whole keys, also where a program joins one from a string for each line.
fn private_keys(source: &str) -> impl Iterator<Item = Range<usize>> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.)*?-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----")
    });
    static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{60}"));
    KEY.find_iter(source).filter(|key| BASE64.is_match(key.as_str())).map(|key| key.range())
}

/// The values that `source` gives to the names of secrets.
fn named_values(source: &str, bare_words: BareWords) -> Vec<Range<usize>> {
    // `name = "value"`, also with a quoted name, an index or a type.
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
        let kind = r"(?:\[\d*\]|[ \t]*:[ \t]*[A-Za-z&][A-Za-z&'\[\]<>|? ]{0,30}?| string)?";
        pattern(&format!(r#"([A-Za-z0-9_.-]+)["']?\]?{kind}[ \t]*(?:(?::=|=>|<-|=)[\s(]*|:[ \t]*){LITERAL}"#))
    });
    // `define("NAME", "value")`, `getenv("NAME") || "value"` and `key="NAME" value="value"`.
    static PAIRED: LazyLock<Regex> = LazyLock::new(|| {
        let link = r#"(?:["'],|["']?[\])]?[ \t]*(?:\|\||\?\?| or )|["']?,?\s+"?value"?[ \t]*[:=])"#;
        pattern(&format!(r"([A-Za-z0-9_.-]+){link}[ \t]*{LITERAL}"))
    });
    static ELEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([A-Za-z0-9_.:-]+)>([^<>\s]+)</"));
    static BARE: LazyLock<Regex> = LazyLock::new(|| bare(r"(?:[ \t]*=[ \t]*|:[ \t]+|:[ \t]+[|>][+-]?\s+)"));
    static BARE_PAIRED: LazyLock<Regex> = LazyLock::new(|| bare(r"\s+value:[ \t]+"));
    let mut forms = vec![(&*ASSIGNED, true), (&*PAIRED, false), (&*ELEMENT, true)];
    if bare_words == BareWords::Values {
        forms.extend([(&*BARE, true), (&*BARE_PAIRED, true)]);
    }
    let mut spans = Vec::new();
    for (form, is_assignment) in forms {
        for found in form.captures_iter(source) {
            let Some(value) = found.iter().skip(2).flatten().next() else { continue };
            if is_secret_value(&found[1], value.as_str(), is_assignment) {
                spans.push(value.range());
            }
        }
    }
    spans
}

fn is_secret_value(name: &str, value: &str, is_assignment: bool) -> bool {
    if value.len() < MIN_VALUE_BYTES || !is_secret_name(name) || only_describes(name) || is_stand_in(value) {
        return false;
    }
    let name = name.to_lowercase();
    let last_name = name.rsplit('.').next().unwrap_or_default();
    let is_password =
        ["password", "passwd", "passphrase", "pwd", "_pass"].iter().any(|word| last_name.ends_with(word));
    if value.contains(char::is_whitespace) {
        // A sentence under such a name is a label or a message.
        return is_assignment && last_name.ends_with("passphrase");
    }
    // A parser's token or a table's key may be any word, while a password is one whatever it looks like.
    let is_any_word = is_assignment
        && is_surely_secret_name(&name)
        && (is_password
            || ["secret", "secret_key", "api_key", "apikey"].iter().any(|end| name.ends_with(end)));
    let repeats_name = ["password", "secret", "key"]
        .iter()
        .any(|word| name.contains(word) && value.to_lowercase().contains(word))
        && value.chars().all(|c| c.is_ascii_alphabetic() || "_.".contains(c));
    (is_any_word && !repeats_name) || looks_secret(value, is_password)
}

/// Whether `value` refers to a secret, or names its type in a schema.
fn is_stand_in(value: &str) -> bool {
    // Generated secrets hold any character, also those that else mark a call, a variable or a path.
    let is_generated = value.len() >= 16
        && !value.contains(['{', '<', ' '])
        && !value.contains("://")
        && !value.starts_with("$(")
        && value.contains(|c: char| c.is_ascii_lowercase())
        && value
            .as_bytes()
            .windows(2)
            .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
            .count()
            >= 5;
    let is_type = ["string", "required", "optional"].contains(&value);
    !is_generated && (is_type || is_reference(value) || is_placeholder(value) || value.contains('{'))
}

/// Whether what [`patterns::spans`] has found in a comment or a command is a secret, and no expression.
fn is_secret_in_words(source: &str, span: &Range<usize>) -> bool {
    let value = &source[span.clone()];
    let before = &source[..span.start];
    let is_option = ["-p", "-p ", "-a "].iter().any(|option| before.ends_with(option));
    // As in `"Server=db;Password=word;"`.
    let is_in_connection_string = before.ends_with("assword=")
        && before.trim_end_matches(char::is_alphabetic).strip_suffix('=').is_some_and(|before| {
            before.trim_end_matches(char::is_alphabetic).trim_end_matches(' ').ends_with(';')
        });
    let is_expression = value.contains(['.', '_', ':', '<'])
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "._:<>&*?".contains(c));
    !is_stand_in(value)
        && (is_option || is_in_connection_string || (!is_expression && looks_secret(value, true)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_however_it_is_written() {
        let key = "Zq81xT4mWv7Lp2Rk9Yb3";
        let body = key.repeat(4);
        for source in [
            "DB_PASSWORD = 'swordfish'".to_owned(),
            "connect(user=\"app\", password=\"swordfish\")".into(),
            "{\"client_secret\": \"swordfish\"}".into(),
            "url = \"postgres://app:swordfish@db/prod\"".into(),
            "var db = \"Server=db;Password=swordfish;\";".into(),
            "<password>swordfish</password>".into(),
            "os.system(\"mysql -u root -pswordfish\")".into(),
            "# The password is swordfish22.".into(),
            format!("const API_KEY: &str = \"{key}\";"),
            format!("token := \"{key}\""),
            format!("os.environ[\"SERVICE_TOKEN\"] = \"{key}\""),
            format!("SECRET_KEY = (\n    'django-(#{key}'\n)"),
            format!("define('AUTH_KEY', '{key}');"),
            format!("const key = process.env.API_KEY || '{key}';"),
            format!("<add key=\"ApiKey\" value=\"{key}\"/>"),
            format!("headers = {{'Authorization': 'Bearer {key}'}}"),
            format!("client = Client(\"ghp_{key}\")"),
            format!(
                "k = \"-----BEGIN PRIVATE KEY-----\\n\" +\n \"{body}\\n\" +\n \"-----END PRIVATE KEY-----\""
            ),
        ] {
            let (text, count) = without_secrets(&source, BareWords::Expressions);
            assert!(count == 1 && !text.contains("swordfish") && !text.contains(key), "{text}");
        }
        for source in [
            "export DB_PASSWORD=swordfish".to_owned(),
            "db:\n  password: swordfish # rotated\n".into(),
            "spring.datasource.password = swordfish".into(),
            format!("- name: API_TOKEN\n  value: {key}\n"),
        ] {
            let (text, count) = without_secrets(source.as_str(), BareWords::Values);
            assert!(count == 1 && !text.contains("swordfish") && !text.contains(key), "{text}");
        }
    }

    #[test]
    fn code_about_secrets_stays_as_it_is() {
        let program = r#"
            self.password = password
            login(user=name, password=form.password2)
            token = lexer.next_token()
            END_TOKEN = "eof"
            PASSWORD = "password"
            fields = ["password", "username"]
            api_key = os.environ["OPENAI_API_KEY"]
            labels = {"password": "Enter your password"}
            token_url = "https://login.example/oauth2/v2/token"
            url = f"postgres://{user}:{password}@db/prod"
            if not password:
                "Nothing"
        "#;
        assert_eq!(without_secrets(program, BareWords::Expressions), (program.to_owned(), 0));
        let settings = "password: ${DB_PASSWORD}\ntoken: ${{ secrets.TOKEN }}\npassword:\n  type: string\nuse_password: true\n";
        assert_eq!(without_secrets(settings, BareWords::Values), (settings.to_owned(), 0));
    }
}
