//! JSON as models write it: fenced, amid talk, or a little off. What is cut off is never completed.

use std::ops::Range;

use common::{json, slon};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each failure costs a pass over the rest of the text.
const MAX_FALSE_STARTS: usize = 64;

pub struct Found {
    pub span: Range<usize>,
    /// Or why what looks like JSON is none.
    pub value: Result<Value, String>,
}

/// What is inside, if all of `text` is one fenced block.
pub fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inside = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"))
        .map(|inside| inside.trim_matches('`'));
    inside.map_or(text, |inside| {
        inside
            .split_once('\n')
            .filter(|(info, _)| !info.contains(['{', '[']))
            .map_or(inside, |(_, body)| body)
            .trim()
    })
}

/// The outermost maps and lists in `text`.
pub fn all(text: &str) -> Vec<Found> {
    let (mut found, mut from, mut false_starts) = (Vec::new(), 0, 0);
    while false_starts < MAX_FALSE_STARTS
        && let Some(start) = text[from..].find(['{', '[']).map(|at| from + at)
    {
        let is_meant = is_opening(&text[start..]);
        let (end, value) = match closing(&text[start..]).map(|length| start + length) {
            Some(end) => (end, parsed(&text[start..end], is_meant)),
            None => (text.len(), Err("its JSON is cut off".to_owned())),
        };
        if value.is_ok() || is_meant {
            found.push(Found { span: start..end, value });
            from = end;
        } else {
            false_starts += usize::from(end - start > 200);
            from = start + 1;
        }
    }
    found
}

/// The value that `text` is, or the largest in it, unless any is broken.
pub fn only(text: &str) -> Option<Value> {
    json::parse_leniently(unfenced(text)).ok().or_else(|| {
        let found = all(text);
        let is_sound = found.iter().all(|found| found.value.is_ok());
        // A citation such as [1] is no answer.
        let is_meant = |found: &Found| {
            is_opening(&text[found.span.clone()])
                || text[..found.span.start].trim_end_matches(' ').ends_with('\n')
        };
        found
            .into_iter()
            .filter(|found| is_sound && is_meant(found))
            .max_by_key(|found| found.span.len())?
            .value
            .ok()
    })
}

pub fn typed<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(only(text)?).ok()
}

/// The largest object in `text` that is a `T`, also if a list has it as its one item. `None` if any JSON is broken.
pub fn object<T: DeserializeOwned>(text: &str) -> Option<T> {
    let mut found = all(text);
    found.sort_by_key(|found| std::cmp::Reverse(found.span.len()));
    let values = found.into_iter().map(|found| found.value.ok()).collect::<Option<Vec<_>>>()?;
    values.iter().find_map(|value| match value.as_array().map(Vec::as_slice) {
        Some([item @ Value::Object(_)]) => T::deserialize(item).ok(),
        Some(_) => None,
        None => T::deserialize(value).ok(),
    })
}

/// Whether a bracket starts JSON, and not prose or code.
fn is_opening(text: &str) -> bool {
    let Some(rest) = text.trim_start_matches(|c: char| c == '[' || c.is_whitespace()).strip_prefix('{')
    else {
        return false;
    };
    let rest = rest.trim_start();
    rest.starts_with(['"', '\'']) || ["action", "thought"].iter().any(|key| rest.starts_with(key))
}

/// Calls `visit` with each character, and whether it is inside a string.
fn walk(text: &str, mut visit: impl FnMut(usize, char, bool) -> bool) {
    let (mut quote, mut is_escaped, mut last) = (None, false, ' ');
    for (at, c) in text.char_indices() {
        if !visit(at, c, quote.is_some()) {
            return;
        }
        match quote {
            Some(_) if is_escaped => is_escaped = false,
            Some(_) if c == '\\' => is_escaped = true,
            Some(open) if c == open => quote = None,
            None if c == '"' || (c == '\'' && "{[,:".contains(last)) => quote = Some(c),
            _ => {}
        }
        last = if c.is_whitespace() { last } else { c };
    }
}

fn closing(text: &str) -> Option<usize> {
    let (mut depth, mut end) = (0, None);
    walk(text, |at, c, is_quoted| {
        depth += i32::from(!is_quoted && "{[".contains(c)) - i32::from(!is_quoted && "}]".contains(c));
        end = (depth == 0).then_some(at + 1);
        end.is_none()
    });
    end
}

fn parsed(text: &str, is_meant: bool) -> Result<Value, String> {
    json::parse_leniently(text).or_else(|error| {
        let mended = || json::parse_leniently(&mended(text)).ok().or_else(|| slon::parse(text).ok());
        is_meant.then(mended).flatten().ok_or_else(|| format!("its JSON is invalid ({error})"))
    })
}

/// Without trailing commas, and with line ends inside strings escaped. Neither changes what is meant.
fn mended(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    walk(text, |at, c, is_quoted| {
        match c {
            '\0'..' ' if is_quoted => mended += &format!("\\u{:04x}", c as u32),
            ',' if !is_quoted && text[at + 1..].trim_start().starts_with(['}', ']']) => {}
            c => mended.push(c),
        }
        true
    });
    mended
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_found_amid_prose_with_braces() {
        #[derive(serde::Deserialize)]
        struct Verdict {
            keep: bool,
        }
        for text in [
            r#"For {each} page: {"keep": true}"#,
            r#"{"keep": true} That is all :-}"#,
            r#"Given {"title": "a longer object"}, see [1]: {"keep": true}"#,
            r#"An open { brace. [{"keep": true}]"#,
        ] {
            assert!(object::<Verdict>(text).is_some_and(|verdict| verdict.keep), "{text}");
        }
        assert!(object::<Verdict>(r#"{"items": [{"keep": true}, {"ke"#).is_none());
    }

    #[test]
    fn a_value_is_found_however_it_is_wrapped_and_never_completed() {
        for text in [
            r#"{"a": "x\ny"}"#,
            "```json\n{\"a\": \"x\\ny\"}\n```",
            "Here it's [1], as {asked}:\n{\"a\": \"x\ny\",}\nThat's all :-}",
            r"{'a': 'x\ny'}",
        ] {
            assert_eq!(only(text), Some(json!({"a": "x\ny"})), "{text}");
        }
        for text in [
            r#"{"a": {"b": 1}"#,
            r#"[{"a": 1}, {"a""#,
            "See [1].",
            r#"{"a": 1} {"b": "#,
            &"{[".repeat(50_000),
        ] {
            assert_eq!(only(text), None);
        }
    }
}
