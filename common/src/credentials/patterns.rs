//! Telling credentials in free text by their shape, or by the words around them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::REDACTED;

const TOKENS: [&str; 15] = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY[\w\s+/=\\:,-]*",
    r"\b(AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(gh[pousr]_|hf_|npm_)[A-Za-z0-9]{20}",
    r"\b(github_pat_|glpat-|pypi-AgE)[\w-]{20}",
    r"\bsk-(ant|proj|or)-[\w-]{16}",
    r"\bsk-[A-Za-z0-9]{20}",
    r"\b[sr]k_(live|test)_[A-Za-z0-9]{12}",
    r"\bxox[abeprs]-[\w-]{10}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{12}",
    r"discord(app)?\.com/api/webhooks/\d+/[\w-]{12}",
    r"\bAGE-SECRET-KEY-1[A-Z0-9]{20}",
    r"\b(hvs\.|ya29\.|dop_v1_|shpat_|xapp-\d-)[\w-]{20}",
    r"\bAIza[\w-]{30}",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8}",
    r"(?i:authorization): *Basic [A-Za-z0-9+/]{12}",
];
/// Each captures a value, which is judged by its looks.
const ASSIGNMENTS: [&str; 6] = [
    r#"(?i)(?:pass(?:word|wd|phrase)|[_-]pass|secret|(?:api|access|secret|private)[ _-]?key|token)["'`]?(?: (?:for|of|to) [\w .-]{1,40}?)? *(?:=>?|:| is:? ) *["'`]?([^\s"'`]+)"#,
    r"://[^\s/:@]*:([^\s/@]+)@",
    r"\bBearer ([^\s]{16,})",
    r#"\bcurl\b.* (?:-u|--user) *["']?[^\s:]+:([^\s"']+)"#,
    r#"\b(?:mysql|mysqldump|mariadb)\b.* -p["']?([^\s"']+)"#,
    r#"\b(?:sshpass -p *|docker login\b[^;&|\n]* -p +|redis-cli\b[^;&|\n]* -a +)["']?([^\s"']+)"#,
];
/// How a secret is made or kept.
const METHOD: &str = r"(?i)^(base\d\d|argon2i?d?|(sha|aes|rsa|utf)-?\d+|pbkdf2|oauth2|md5|[hre]s\d{3}|ed25519|\d+[a-z]?-[a-z]+)(-[a-z]+)*$";
/// Every JDK has it, and it guards only public certificates.
const JAVAS_TRUST_STORE_PASSWORD: &str = "changeit";
const MIN_PASSWORD_BYTES: usize = 6;
/// No pattern in `TOKENS` matches less.
const MIN_TOKEN_BYTES: usize = 15;

fn compiled(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

/// Where `text` has tokens in the formats of well-known services.
pub(super) fn token_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| compiled(&format!(r"(?:{})[\w+/=-]*", TOKENS.join("|"))));
    let searched = (text.len() >= MIN_TOKEN_BYTES).then_some(text.as_bytes());
    searched.into_iter().flat_map(|text| TOKEN.find_iter(text)).map(|found| found.range())
}

/// Where `text` has anything but a plain word after `Bearer`.
pub(super) fn bearer_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    const MAX_WORD_BYTES: usize = 19;
    text.match_indices("Bearer ").filter_map(|(at, scheme)| {
        let start = at + scheme.len();
        let token =
            text[start..].split(|c: char| !c.is_ascii_alphanumeric() && !"-._~+/=".contains(c)).next()?;
        let token = token.trim_end_matches('.');
        let is_word = token.len() <= MAX_WORD_BYTES && !token.contains(|c: char| c.is_ascii_digit());
        (!is_word).then_some(start..start + token.len())
    })
}

/// Where `text` evidently has a credential.
pub(super) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    static ASSIGNED: LazyLock<[Regex; 6]> = LazyLock::new(|| ASSIGNMENTS.map(compiled));
    let assigned =
        ASSIGNED.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes())).filter_map(|found| {
            let (start, span) = (found.get(0)?.start(), found.get(1)?.range());
            let (lead, value) = (
                text.get(start..span.start)?.to_lowercase(),
                text.get(span.clone())?.trim_end_matches(['.', ',', ';', ')']),
            );
            let is_password = lead.contains("pass");
            // In prose a plain word may follow, while in code, a command or an address any word is the value.
            let is_code = ["://", "curl", "mysql", "mariadb", "sshpass", "docker", "redis-cli"]
                .iter()
                .any(|start| lead.starts_with(start))
                || (is_password && (lead.contains('=') || lead.replace(' ', "").ends_with(r#"":""#)));
            (!is_placeholder(value) && (is_code || looks_secret(value, is_password)))
                .then(|| span.start..span.start + value.len())
        });
    token_spans(text).chain(assigned)
}

/// Whether `text` evidently holds a credential. It errs towards no, since a caller refuses such a text.
pub fn holds_credential(text: &str) -> bool {
    spans(text).next().is_some()
}

/// Whether `value` refers to a secret elsewhere, is a switch, or is hidden already.
pub(super) fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    ["${", "$(", "{{"].iter().any(|start| value.starts_with(start))
        || value == REDACTED
        || value.strip_prefix('$').is_some_and(is_variable)
        || ["true", "false", "yes", "no", "null", "none", "...", JAVAS_TRUST_STORE_PASSWORD]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(value))
}

/// Whether `value` says where a secret is, or stands in for one.
pub(super) fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 9] =
        ["password", "pass", "secret", "true", "false", "null", "none", "1password", "changeme"];
    static IS_METHOD: LazyLock<Regex> = LazyLock::new(|| compiled(METHOD));
    let is_variable = value.contains('_')
        && value.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    value.starts_with(['$', '<', '{', '[', '%', '*', '/', '~', '.'])
        || value.chars().all(|c| "xX".contains(c))
        || value.contains("://")
        || value.contains(['(', '['])
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
        || is_variable
        || IS_METHOD.is_match(value.as_bytes())
}

pub(super) fn looks_secret(value: &str, is_password: bool) -> bool {
    const MIN_KEY_BYTES: usize = 12;
    let (has_letter, has_digit) =
        (value.contains(char::is_alphabetic), value.contains(|c: char| c.is_ascii_digit()));
    match is_password {
        true => {
            value.len() >= MIN_PASSWORD_BYTES
                && (has_digit || value.trim_end_matches('!').contains(['!', '@', '#', '$', '&']))
        }
        false => value.len() >= MIN_KEY_BYTES && has_letter && has_digit,
    }
}

#[cfg(test)]
mod tests {
    use crate::credentials::{holds_credential, redact};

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
            r#"{"password": "swordfish"}"#.into(),
            "curl -s -u app:swordfish https://a.example".into(),
            "mysql -u root -pswordfish".into(),
            "sshpass -p swordfish ssh host".into(),
            "docker login -u app -p swordfish".into(),
            "redis-cli -h db -a swordfish ping".into(),
            "postgres://app:swordfish@db/prod".into(),
        ] {
            assert!(holds_credential(&secret), "{secret}");
            assert!(
                ["swordfish", "hunter", "Q7R8"]
                    .iter()
                    .all(|part| !redact(&secret).to_lowercase().contains(&part.to_lowercase())),
                "{secret}"
            );
        }
        for talk in [
            "The password is in 1Password, under staging",
            "The API key is rotated monthly. The token is short-lived.",
            "password=$DB_PASSWORD, token: <your token>, secret: /run/secrets/db1234567",
            "The api key is OPENAI_API_KEY_2",
            "postgres://user:password@host:5432/db and http://localhost:8080/a@b",
            "max_token: 4096; commit 4f2a9c1b22d4e5f60f3a9c1b22d4e5f6; sk-learn-based-classification-pipeline",
            "password = os.getenv(name)",
            "The token is base64-encoded, and the password is argon2id hashed",
            "curl -u app:$PASSWORD, or mysql -u root -p mydb",
        ] {
            assert!(!holds_credential(talk), "{talk}");
        }
    }
}
