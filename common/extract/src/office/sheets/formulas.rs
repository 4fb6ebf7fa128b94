//! The text of formulas. None is ever calculated.

use std::sync::LazyLock;

use regex::Regex;

use super::address::Address;

/// With its `=`, and without the prefixes that files give to newer functions.
pub fn as_typed(formula: &str) -> String {
    let mut typed = format!("={}", formula.trim().trim_start_matches('='));
    if typed.contains("_xl") {
        for prefix in ["_xlfn.", "_xlws.", "_xlpm."] {
            typed = typed.replace(prefix, "");
        }
    }
    typed
}

/// A sheet's name as a formula writes it, such as `'Q1 sales'`.
pub fn unquoted(name: &str) -> String {
    let quoted = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\''));
    quoted.unwrap_or(name).replace("''", "'")
}

/// The words of `formula` that may be defined names, and its sheets with a `!` after each, in lower case.
pub fn mentions(formula: &str) -> impl Iterator<Item = String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|'(?:[^']|'')+'!|[\w.\\$]+[!(]?"#).expect("a valid pattern"));
    WORD.find_iter(formula).filter_map(|word| match word.as_str() {
        word if word.ends_with('!') => Some(format!("{}!", unquoted(&word[..word.len() - 1]).to_lowercase())),
        word if word.ends_with(['"', '(']) || Address::parse(word).is_some() => None,
        word => Some(word.to_lowercase()),
    })
}

/// The address of a formula that is a call of `HYPERLINK` with a fixed one, and its label if that is fixed too.
pub fn hyperlink(formula: &str) -> Option<(String, Option<String>)> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)^=?HYPERLINK\(\s*"([^"\#][^"]*)"\s*(?:,\s*"([^"]*)"\s*\)$|(\))$|,)"#)
            .expect("a valid pattern")
    });
    if !formula.trim_start_matches('=').starts_with(['H', 'h']) {
        return None;
    }
    let call = CALL.captures(formula)?;
    let label = call.get(2).or(call.get(3).and(call.get(1)));
    Some((call[1].to_owned(), label.map(|label| label.as_str().to_owned())))
}
