//! Keeping obvious credentials out. A memory is sent to every model that asks.

use std::sync::LazyLock;

use common::{Code, Error, Result};
use regex::bytes::{Regex, RegexBuilder};

const TOKENS: [&str; 12] = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY",
    r"\b(AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(gh[pousr]_|hf_|npm_)[A-Za-z0-9]{20}",
    r"\b(github_pat_|glpat-|pypi-AgE)[\w-]{20}",
    r"\bsk-(ant|proj|or)-[\w-]{16}",
    r"\bsk-[A-Za-z0-9]{20}",
    r"\b[sr]k_(live|test)_[A-Za-z0-9]{12}",
    r"\bxox[abeprs]-[\w-]{10}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{12}",
    r"\bAIza[\w-]{30}",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8}",
    r"(?i:authorization): *Basic [A-Za-z0-9+/]{12}",
];
/// Each captures a value, which is judged by its looks.
const ASSIGNMENTS: [&str; 3] = [
    r#"(?i)(?:pass(?:word|wd|phrase)|[_-]pass|secret|(?:api|access|secret|private)[ _-]?key|token)["'`]?(?: (?:for|of|to) [\w .-]{1,40}?)? *(?:=>?|:| is:? ) *["'`]?([^\s"'`]+)"#,
    r"://[^\s/:@]*:([^\s/@]+)@",
    r"\bBearer ([^\s]{16,})",
];
const MIN_SECRET_BYTES: usize = 6;

fn compiled(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

pub fn holds_credential(text: &str) -> bool {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| compiled(&TOKENS.join("|")));
    static ASSIGNED: LazyLock<[Regex; 3]> = LazyLock::new(|| ASSIGNMENTS.map(compiled));
    let is_assigned = |pattern: &Regex| {
        pattern.captures_iter(text.as_bytes()).any(|found| {
            let (whole, value) = (String::from_utf8_lossy(&found[0]), String::from_utf8_lossy(&found[1]));
            let value = value.trim_end_matches(['.', ',', ';', ')']);
            // In prose a plain word may follow, while after `=` or in an address any word is the value.
            let is_code =
                whole.starts_with("://") || (whole.contains('=') && whole.to_lowercase().contains("pass"));
            !is_placeholder(value) && (is_code || looks_secret(value, whole.to_lowercase().contains("pass")))
        })
    };
    TOKEN.is_match(text.as_bytes()) || ASSIGNED.iter().any(is_assigned)
}

/// It says where a secret is, or stands in for one.
fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 9] =
        ["password", "pass", "secret", "true", "false", "null", "none", "1password", "changeme"];
    let is_variable = value.contains('_')
        && value.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    value.starts_with(['$', '<', '{', '[', '%', '*', '/', '~', '.'])
        || value.chars().all(|c| "xX".contains(c))
        || value.contains("://")
        || value.contains(['(', '['])
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
        || is_variable
}

fn looks_secret(value: &str, is_password: bool) -> bool {
    const MIN_KEY_BYTES: usize = 12;
    let (has_letter, has_digit) =
        (value.contains(char::is_alphabetic), value.contains(|c: char| c.is_ascii_digit()));
    match is_password {
        true => {
            value.len() >= MIN_SECRET_BYTES
                && (has_digit || value.trim_end_matches('!').contains(['!', '@', '#', '$', '&']))
        }
        false => value.len() >= MIN_KEY_BYTES && has_letter && has_digit,
    }
}

/// The message never repeats the text.
pub fn refuse<'t>(texts: impl IntoIterator<Item = &'t String>) -> Result<()> {
    if texts.into_iter().any(|text| holds_credential(text)) {
        let message = "It seems to hold a password, a key or a token, so nothing was stored. Write where the credential is kept instead.";
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::holds_credential;

    #[test]
    fn credentials_are_told_from_talk_about_them() {
        let filler = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
        for secret in [
            format!("use ghp_{filler}"),
            format!("sk-ant-api03-{filler}"),
            format!("AKIA{}", "A1".repeat(8)),
            format!("AWS_SECRET_ACCESS_KEY={filler}"),
            format!(r#"{{"apiKey": "{filler}"}}"#),
            format!("Authorization: Bearer {filler}"),
            "-----BEGIN RSA PRIVATE KEY-----".into(),
            "The password for the staging db is hunter22.".into(),
            "DB_PASSWORD=swordfish".into(),
            "postgres://app:swordfish@db/prod".into(),
        ] {
            assert!(holds_credential(&secret), "{secret}");
        }
        for talk in [
            "The password is in 1Password, under staging",
            "The API key is rotated monthly. The token is short-lived.",
            "password=$DB_PASSWORD, token: <your token>, secret: /run/secrets/db1234567",
            "The api key is OPENAI_API_KEY_2",
            "postgres://user:password@host:5432/db and http://localhost:8080/a@b",
            "max_token: 4096; commit 4f2a9c1b22d4e5f60f3a9c1b22d4e5f6; sk-learn-based-classification-pipeline",
            "password = os.getenv(name)",
        ] {
            assert!(!holds_credential(talk), "{talk}");
        }
    }
}
