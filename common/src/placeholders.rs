//! `{{args}}` and its kin, in commands and skills.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{\s*(args|argv|argc|arg[1-9]\d*)\s*\}\}|\$ARGUMENTS\b").expect("a valid pattern")
});
/// Quotes only count around a whole word, and a backslash is a character like any other.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"]*)"(?:\s|$)|'([^']*)'(?:\s|$)|(\S+)"#).expect("a valid pattern"));

pub fn are_in(template: &str) -> bool {
    PLACEHOLDER.is_match(template)
}

pub fn words(arguments: &str) -> Vec<String> {
    let word = |found: Captures| found.iter().skip(1).flatten().map(|text| text.as_str()).collect::<String>();
    WORD.captures_iter(arguments).map(word).collect()
}

/// With no placeholder in it, the arguments are appended.
pub fn filled(template: &str, arguments: &str) -> String {
    if !are_in(template) {
        return format!("{}\n\n{arguments}", template.trim()).trim_end().to_owned();
    }
    let words = words(arguments);
    let value = |found: &Captures| match found.get(1).map_or("args", |name| name.as_str()) {
        "args" => arguments.to_owned(),
        "argv" => serde_json::json!(words).to_string(),
        "argc" => words.len().to_string(),
        numbered => numbered[3..]
            .parse()
            .ok()
            .and_then(|number: usize| words.get(number - 1))
            .cloned()
            .unwrap_or_default(),
    };
    PLACEHOLDER.replace_all(template.trim(), value).into_owned()
}
