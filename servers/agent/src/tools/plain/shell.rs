//! What a command printed, and then how it ended.

use common::Members;
use common::json::plain;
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

fn output(output: Output) -> String {
    let mut text = plain(&output.stdout);
    if !output.stderr.is_empty() {
        push_line(&mut text, "stderr:");
        push_line(&mut text, &output.stderr);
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
