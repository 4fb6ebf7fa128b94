//! What a command printed, and then how it ended.

use std::borrow::Cow;
use std::sync::LazyLock;

use common::Members;
use common::json::plain;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{fields, push_line, shaped, with_footer};

#[derive(Deserialize)]
struct Output {
    /// Any JSON with `parseJson`.
    stdout: Value,
    #[serde(default)]
    stderr: String,
    exitcode: Option<i64>,
    #[serde(flatten)]
    rest: Members,
}

#[derive(Deserialize)]
struct Batch {
    results: Vec<Output>,
    #[serde(flatten)]
    rest: Members,
}

pub fn render(members: &Members) -> Option<String> {
    shaped(members).map(output).or_else(|| shaped(members).map(batch))
}

/// A program that is told to always use colour can spend most of its output on that.
fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;:]*m").ok());
    COLOUR.as_ref().map_or(Cow::Borrowed(text), |colour| colour.replace_all(text, ""))
}

fn output(mut output: Output) -> String {
    let mut text = plain(&output.stdout);
    if !output.stderr.is_empty() {
        push_line(&mut text, "stderr:");
        push_line(&mut text, &output.stderr);
    }
    if let Cow::Owned(uncoloured) = without_colours(&text) {
        text = uncoloured;
        output.rest.insert("colours".to_owned(), "removed".into());
    }
    let Some(code) = output.exitcode else { return with_footer(text, &output.rest) };
    let separator = if output.rest.is_empty() { "" } else { "; " };
    push_line(&mut text, &format!("(exit {code}{separator}{})", fields::inline(output.rest.iter())));
    text
}

fn batch(batch: Batch) -> String {
    let mut text = String::new();
    for (number, result) in (1..).zip(batch.results) {
        push_line(&mut text, &format!("Command {number}:"));
        push_line(&mut text, &output(result));
    }
    with_footer(text, &batch.rest)
}
