//! Results of this program's servers as plain text. In JSON, code is escaped, so it costs more tokens and a model
//! cannot copy it into an edit as it stands.

mod fields;
mod files;
mod shell;

use common::Members;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// What made a result, as far as its text depends on that.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A tool of one of this program's servers.
    Suite { server: &'a str, tool: &'a str },
    /// A tool that reports on a subtask.
    Subtask,
    /// `readresult`.
    KeptResult,
    /// Any other tool. Its author has chosen its text, so only the agent's refusal to call it is rewritten.
    Other,
}

/// What a model reads of `text`. A server's JSON is on the first line, and notes such as a hook's may follow it.
pub fn render(source: Source, text: &str, is_error: bool) -> String {
    let (first_line, notes) = text.split_at(text.find('\n').unwrap_or(text.len()));
    let Ok(Value::Object(members)) = common::json::parse_exactly(first_line) else {
        return text.to_owned();
    };
    let rendered = match source {
        _ if is_error && is_failure(&members) => Some(failure(members)),
        Source::Suite { server, tool } => {
            let particular = match server {
                "files" => files::render(tool, &members),
                "shell" => shell::render(&members),
                _ => None,
            };
            particular.or_else(|| Some(fields::render(&members)))
        }
        Source::Subtask => {
            let given = members.into_iter().filter(|(_, value)| !value.is_null());
            Some(fields::render(&given.collect()))
        }
        Source::KeptResult => Some(kept_part(members)),
        Source::Other => None,
    };
    match rendered {
        Some(rendered) if !rendered.is_empty() => rendered + notes,
        _ => text.to_owned(),
    }
}

fn is_failure(members: &Members) -> bool {
    let is_text = |key| members.get(key).is_some_and(Value::is_string);
    members.get("ok") == Some(&Value::Bool(false)) && is_text("error") && is_text("message")
}

fn failure(mut members: Members) -> String {
    let mut take =
        |key| members.shift_remove(key).map(|value| common::json::plain(&value)).unwrap_or_default();
    let code = take("error");
    let mut text = format!("Error ({code}): {}", take("message"));
    // A command that was refused has not run, so its exit code says nothing.
    let repeated: &[&str] = if code == "blocked" { &["ok", "blocked", "exitcode"] } else { &["ok"] };
    members.retain(|key, value| !repeated.contains(&key.as_str()) && value != "");
    push_line(&mut text, &fields::render(&members));
    text
}

fn kept_part(mut members: Members) -> String {
    members.retain(|key, _| !["action", "op", "resultFile"].contains(&key.as_str()));
    fields::render(&members)
}

/// `members` as `T`, if they have its shape.
fn shaped<T: DeserializeOwned>(members: &Members) -> Option<T> {
    T::deserialize(members).ok()
}

/// Adds `line` to `text` on a line of its own, unless it is empty.
fn push_line(text: &mut String, line: &str) {
    if !line.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}

/// Ends `text` with the members that it does not show, so that none is lost.
fn with_footer(mut text: String, rest: &Members) -> String {
    if !rest.is_empty() {
        push_line(&mut text, &format!("({})", fields::inline(rest.iter())));
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(server: &str, tool: &str, result: Value) -> String {
        render(Source::Suite { server, tool }, &result.to_string(), result["ok"] == false)
    }

    #[test]
    fn code_is_unescaped_and_numbered_from_its_first_line() {
        let whole = json!({"content": "say(\"a\\n\")\n\n\tend\n", "linesTotal": 3});
        assert_eq!(of("files", "read-file", whole), "1\tsay(\"a\\n\")\n\n3\t\tend\n");
        let part = json!({"content": "x\ny", "lineStart": 9, "lineEnd": 10, "truncated": true, "next": {"startLine": 11}});
        assert_eq!(
            of("files", "my-read-file", part),
            "9\tx\n10\ty\n(truncated: true; next: {\"startLine\":11})"
        );
        assert_eq!(of("files", "read-file", json!({"content": ""})), "(No lines.)");
    }

    #[test]
    fn a_command_gives_its_output_and_then_its_outcome() {
        assert_eq!(of("shell", "shell-exec", json!({"stdout": "a\n", "exitcode": 0})), "a\n(exit 0)");
        let failed = json!({"stdout": "", "stderr": "no", "exitcode": 2, "truncated": true, "id": 1});
        assert_eq!(of("shell", "shell-exec", failed), "stderr:\nno\n(exit 2; truncated: true; id: 1)");
        let coloured = json!({"stdout": "\u{1b}[1;32mok\u{1b}[0m", "exitcode": 0});
        assert_eq!(of("shell", "shell-exec", coloured), "ok\n(exit 0; colours: removed)");
        let batch = json!({"results": [{"stdout": "a", "exitcode": 0}, {"stdout": {"n": 1}, "exitcode": 0}]});
        assert_eq!(
            of("shell", "shell-batch", batch),
            "Command 1:\na\n(exit 0)\nCommand 2:\n{\"n\":1}\n(exit 0)"
        );
    }

    #[test]
    fn a_refusal_says_why_once() {
        let refusal = json!({"ok": false, "error": "blocked", "message": "No.", "blocked": true, "exitcode": 1, "stdout": ""});
        assert_eq!(of("shell", "shell-exec", refusal), "Error (blocked): No.");
    }

    #[test]
    fn a_listing_names_a_time_that_its_entries_share_once() {
        let entry =
            |path, ms: i64| json!({"relativePath": path, "size": 6, "isFile": true, "lastModified": ms});
        let listing = json!({"entries": [entry("a", 0), entry("b", 1), entry("c", 400 * 86_400_000)]});
        let text = of("files", "list-directory", listing);
        assert!(text.starts_with("a\t6\nb\t6\nc\t6\t1971-") && text.lines().count() == 4, "{text}");
    }

    #[test]
    fn other_results_keep_every_member_and_their_texts_unescaped() {
        let found =
            json!({"passages": [{"path": "a.md", "text": "# A\n\"b\""}], "pages": [], "next": {"offset": 2}});
        assert_eq!(
            of("wiki", "retrieve", found),
            "pages: []\nnext: {\"offset\":2}\npassages:\n- path: a.md\ntext:\n# A\n\"b\""
        );
    }

    #[test]
    fn what_is_not_ours_or_would_change_stays_as_it_is() {
        let foreign = r#"{"stdout":"a\nb"}"#;
        assert_eq!(render(Source::Other, foreign, false), foreign);
        let shell = Source::Suite { server: "shell", tool: "shell-exec" };
        let huge = r#"{"stdout":[123456789012345678901234567890],"exitcode":0}"#;
        assert_eq!(render(shell, huge, false), huge);
        assert_eq!(
            render(shell, "{\"stdout\":\"a\",\"exitcode\":0}\nA hook.", false),
            "a\n(exit 0)\nA hook."
        );
    }
}
