//! Values that a text gives to secret names: in `.env` files, command lines, headers, YAML, queries, and JSON
//! that is escaped or cut short.

use std::ops::Range;

use super::names::is_secret_parameter;
use super::patterns::{is_placeholder, is_reference, looks_secret};
use crate::text::{prefix_bytes, suffix_bytes};

const MAX_NAME_BYTES: usize = 100;
const MAX_LOOSE_BYTES: usize = 512;
/// The backslashes before a quote in JSON that lies three levels deep in JSON.
const MAX_ESCAPES: usize = 7;
const SCHEMES: [&str; 4] = ["Bearer ", "Basic ", "Token ", "ApiKey "];

/// Where the values of the names that `is_secret` picks are.
pub(super) fn value_spans(text: &str, is_secret: fn(&str) -> bool) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(gap) = text[at..].find(is_name_char) {
        let start = at + gap;
        at = text[start..].find(|c| !is_name_char(c)).map_or(text.len(), |length| start + length);
        // `*.key=` is a pattern for files, as in `LS_COLORS`.
        if at - start > MAX_NAME_BYTES
            || text[start..].starts_with('.')
            || !text[at..].starts_with(['=', ':', ' ', '\t', '"', '\'', '\\'])
        {
            continue;
        }
        if let Some(value) = value_of(text, start..at, is_secret) {
            at = value.end;
            if !value.is_empty() && !is_reference(&text[value.clone()]) {
                spans.push(value);
            }
        }
    }
    spans
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// How a name is joined to its value.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `NAME=value` or `--name value`, where any word is the value.
    Exact,
    /// `Name: value` or `name = value`, first on its line or in its quotes. The value runs to their end.
    Line,
    /// `name: value` in a sentence or in code, where the value must look like a secret.
    Loose,
}

fn value_of(text: &str, name: Range<usize>, is_secret: fn(&str) -> bool) -> Option<Range<usize>> {
    // In escaped text, the `n` of a line end runs into the next name.
    let follows_line_escape = text[..name.start].ends_with('\\') && text[name.clone()].starts_with('n');
    let before = &text[..name.start];
    let after = &text[name.end..];
    let name = &text[name.start + usize::from(follows_line_escape)..name.end];

    let unquoted = after.trim_start_matches('\\').strip_prefix(['"', '\'']).unwrap_or(after);
    let joint = unquoted.trim_start_matches([' ', '\t']);
    let (form, rest) = if let Some(rest) =
        after.strip_prefix('=').filter(|rest| !rest.starts_with(['=', '>']))
    {
        (Form::Exact, rest)
    } else if let Some(rest) = joint.strip_prefix("=>").or_else(|| joint.strip_prefix([':', '='])) {
        let lead = before.trim_end_matches([' ', '\t']);
        let opens_line = follows_line_escape || lead.is_empty() || lead.ends_with(['\n', '"', '\'']);
        let is_bare = unquoted.len() == after.len();
        // `auth:8080` is a host and its port.
        if after.starts_with(':') && !rest.starts_with([' ', '\t', '"', '\'']) {
            return None;
        }
        (if opens_line && is_bare { Form::Line } else { Form::Loose }, rest.trim_start_matches([' ', '\t']))
    } else if name.starts_with("--") && after.starts_with(' ') && !joint.starts_with('-') {
        (Form::Exact, joint)
    } else {
        return None;
    };
    let is_in_query = before.ends_with(['?', '&']);
    let is_parameter = form == Form::Exact && (is_in_query || before.ends_with(';'));
    if !(is_secret(name) || (is_parameter && is_secret_parameter(name))) || rest.starts_with([':', '=']) {
        return None;
    }

    let (rest, value) = match quoted_value(rest) {
        Some((inside, value)) => (inside, without_commands(value, &text[..text.len() - inside.len()])),
        None => {
            let rest = SCHEMES.iter().find_map(|scheme| rest.strip_prefix(scheme)).unwrap_or(rest);
            (rest, bare_value(rest, form, is_in_query)?)
        }
    };
    let start = text.len() - rest.len();
    Some(start..start + value.len())
}

/// The text after the opening quote, and the part of it before the closing one.
fn quoted_value(text: &str) -> Option<(&str, &str)> {
    let escapes = text.bytes().take(MAX_ESCAPES).take_while(|byte| *byte == b'\\').count();
    let quote = text[escapes..].chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let inside = &text[escapes + 1..];
    let end = inside.match_indices(quote).find_map(|(at, _)| {
        let backslashes = at - inside[..at].trim_end_matches('\\').len();
        // A quote within the value has one more level of escapes than the closing one.
        let closes = backslashes < escapes || backslashes % (2 * escapes + 2) == escapes;
        closes.then_some(at - backslashes.min(escapes))
    });
    Some((inside, &inside[..end.or_else(|| inside.find('\n')).unwrap_or(inside.len())]))
}

/// `value` up to any command that a shell would run, which a record must show. `lead` ends in the quote before it.
fn without_commands<'t>(value: &'t str, lead: &str) -> &'t str {
    let line = suffix_bytes(lead, MAX_LOOSE_BYTES).rsplit('\n').next().unwrap_or_default();
    let quote = &line[line.trim_end_matches(['"', '\'']).trim_end_matches('\\').len()..];
    let unescaped = line.match_indices(quote).filter(|(at, _)| !line[..*at].ends_with('\\'));
    // In `grep 'token=' a; echo 'b'`, the quote closes a word, and what follows is no value.
    let closes = lead.len() <= MAX_LOOSE_BYTES && unescaped.count() % 2 == 0;
    let is_between_words = closes || value.starts_with([' ', ';', '|', '&', ')']);
    let end = if is_between_words { value.find([' ', '\t', '\n', ';', '|', '&', '`', ')']) } else { None };
    &value[..end.into_iter().chain(value.find("$(")).min().unwrap_or(value.len())]
}

fn bare_value(text: &str, form: Form, is_in_query: bool) -> Option<&str> {
    // A loose value may be turned down, and the scan would be quadratic if it read far each time.
    let text = if form == Form::Loose { prefix_bytes(text, MAX_LOOSE_BYTES) } else { text };
    let end = text.char_indices().find(|(at, c)| match c {
        '\n' | '\r' | '"' | '\'' | '`' => true,
        '\\' => text[at + 1..].starts_with(['n', 'r', '"', '\\']),
        '&' => is_in_query,
        _ => c.is_whitespace() && form != Form::Line,
    });
    let whole = text[..end.map_or(text.len(), |(at, _)| at)].trim_end();
    let value = whole.trim_end_matches([',', ';', ')', '}', ']']);
    match form {
        Form::Exact => Some(value),
        // A line that ends in punctuation is code, such as a struct's field.
        Form::Line if value.len() == whole.len() && !value.starts_with(['{', '[', '|', '>']) => Some(value),
        Form::Line => bare_value(text, Form::Loose, is_in_query),
        Form::Loose => (looks_secret(value, true) && !is_placeholder(value)).then_some(value),
    }
}
