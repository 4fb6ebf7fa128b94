//! Cutting text safely, and finding the name that was probably meant.

use std::borrow::Cow;

/// The longest prefix of at most `bytes` bytes.
pub fn prefix_bytes(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The longest prefix of at most `chars` characters.
pub fn prefix_chars(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// The longest suffix of at most `bytes` bytes.
pub fn suffix_bytes(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// `text`, or its first `bytes` bytes and an ellipsis.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", prefix_bytes(text, bytes).trim_end()).into()
    }
}

/// Outside text as a message shows it: short, and in backticks.
pub fn quoted(text: &str) -> String {
    format!("`{}`", clip(text, 200))
}

/// `text` with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether `name` has only ASCII letters, digits and `marks`.
pub fn is_plain(name: &str, marks: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Whether `host` is `domain` or lies below it.
pub fn is_within(host: &str, domain: &str) -> bool {
    host.trim_end_matches('.').strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// The outer errors of an HTTP client only repeat the address, with any secret in it.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// Whether one name may be a slip for the other.
pub fn is_near(a: &str, b: &str) -> bool {
    likeness(&prefix_chars(a, 100).to_lowercase(), &b.to_lowercase()) >= 0.65
}

/// Up to `count` of `names`, most like `wanted` first.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>, count: usize) -> Vec<&'a str> {
    let wanted = prefix_chars(wanted, 100).to_lowercase();
    let mut scored: Vec<_> =
        names.into_iter().map(|name| (likeness(&wanted, &name.to_lowercase()), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(count).map(|(_, name)| name).collect()
}

/// From 0 to 1. A name that holds the other one counts as close, as `root` is to `wikiroot`.
fn likeness(a: &str, b: &str) -> f64 {
    let by_edits = strsim::normalized_damerau_levenshtein(a, prefix_chars(b, 200));
    let nested = a.len().min(b.len()) >= 3 && (a.contains(b) || b.contains(a));
    if nested { by_edits.max(0.6 + by_edits * 0.3) } else { by_edits }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_never_split_a_character() {
        assert_eq!(prefix_bytes("a語b", 3), "a");
        assert_eq!(prefix_chars("é🦀語", 2), "é🦀");
        assert_eq!(clip("ab→cd", 4), "ab…");
        assert_eq!(clip("ab→", 5), "ab→");
    }

    #[test]
    fn nearest_prefers_typos_and_parts() {
        let names = ["host", "wikiroot", "onport", "wikimounts"];
        assert_eq!(nearest("wikirot", names, 1), ["wikiroot"]);
        assert_eq!(nearest("ROOT", names, 1), ["wikiroot"]);
        assert_eq!(nearest("port", names, 1), ["onport"]);
    }
}
