//! What a reply means.

mod actions;
mod showing;

use common::Members;
pub use model::json;
use model::{Finish, Reply, Step, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::actions::{CAPTURE, rest_of_action, written};
pub use self::showing::Showing;

const TAGS: [&str; 5] = ["think", "thinking", "thought", "reasoning", "reflection"];
/// How models write a call when they should have made one.
const CALL_MARKS: [&str; 4] = ["<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>"];

/// A durable run's journal stores these names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Protocol {
    /// The provider's own tool calls. Any other reply is the answer.
    Native,
    /// Calls are JSON in the reply's text. A reply that names no action is the answer.
    Actions,
}

#[derive(Debug, Default, PartialEq)]
pub enum Intent {
    Calls(Vec<ToolCall>),
    Answer(String),
    /// The start of an answer.
    CutOff(String),
    /// The start of an answer, taken out of an action that has no end.
    CutOffFinal(String),
    /// The start of a call, which cannot be continued.
    CutOffAction,
    /// Neither text nor calls, and how the reply ended.
    Empty(Finish),
    #[default]
    Think,
    Unreadable(String),
}

#[derive(Default)]
pub struct Read {
    /// For the history. It has no calls yet.
    pub step: Step,
    pub thinking: String,
    pub thought: String,
    pub state: Option<Members>,
    pub intent: Intent,
}

pub trait Names {
    fn has(&self, tool: &str) -> bool;
}

/// The reasoning that opens `text`, and the rest. Tags further on may be part of an answer.
pub fn without_thinking(text: &str) -> (&str, &str) {
    let start = text.trim_start();
    for tag in TAGS {
        if let Some(rest) = start.strip_prefix(&format!("<{tag}>")) {
            let (thinking, said) = rest.split_once(&format!("</{tag}>")).unwrap_or((rest, ""));
            return (thinking.trim(), said.trim());
        }
    }
    // Some chat templates open the tag themselves.
    let unopened = text
        .split_once("\n</think>\n")
        .filter(|(before, _)| !before.contains("<think>") && !before.contains("```"));
    unopened.map_or(("", text), |(thinking, said)| (thinking.trim(), said.trim()))
}

/// A call that a reply has as text, where a real one was due.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WrittenCall {
    /// The reply is only JSON that names a tool and its arguments.
    Bare,
    /// The reply ends with an action, or with a call in a chat template's marks.
    Marked,
    /// Prose follows the call, so the model may only be quoting it.
    Followed,
}

pub fn written_call(reply: &Reply, tools: &impl Names) -> Option<WrittenCall> {
    if !reply.calls.is_empty() {
        return None;
    }
    let said = without_thinking(&reply.text).1.trim();
    let whole = json::unfenced(said);
    if has_call_marks(said) || actions::opens_with_a_call(whole, tools) {
        let is_at_the_end = whole.trim_end().ends_with(['}', ']', '>']);
        return Some(if is_at_the_end { WrittenCall::Marked } else { WrittenCall::Followed });
    }
    actions::is_only_calls(whole, tools).then_some(WrittenCall::Bare)
}

fn has_call_marks(said: &str) -> bool {
    let mut lines = said.lines().take_while(|line| !line.contains("```"));
    lines.any(|line| CALL_MARKS.iter().any(|mark| line.trim_start().starts_with(mark)))
}

/// With native calls, no call that is written as text is made. [`written_call`] finds those.
pub fn read(reply: Reply, protocol: Protocol, tools: &impl Names) -> Read {
    let (tagged, said) = without_thinking(&reply.text);
    let mut read = Read {
        step: Step { text: said.to_owned(), calls: Vec::new(), opaque: reply.opaque },
        thinking: [reply.thinking.trim(), tagged].join("\n").trim().to_owned(),
        ..Read::default()
    };
    // gpt-oss wraps an action in a call of a tool that does not exist.
    let wrapped = |call: &ToolCall| ["json", CAPTURE].contains(&call.name.as_str()) && !tools.has(&call.name);
    match &reply.calls[..] {
        [] if reply.finish == Finish::MalformedCall => {
            read.step.opaque = None;
            read.intent = Intent::Unreadable("its call of a tool is malformed".to_owned());
        }
        [] if said.trim().is_empty() => {
            // Providers refuse reasoning that is sent back without what it led to.
            read.step.opaque = None;
            read.intent = Intent::Empty(reply.finish);
        }
        [] if protocol == Protocol::Native && actions::opens_with_a_call(json::unfenced(said), tools) => {
            read.intent = Intent::Answer(said.to_owned())
        }
        [] => match actions::in_text(said, protocol, tools) {
            Some(Ok(found)) => actions::apply(found, tools, &mut read),
            Some(Err(_)) if reply.finish == Finish::Length => match actions::begun_answer(said) {
                Some(start) => {
                    read.step = Step { text: start.clone(), ..Step::default() };
                    read.intent = Intent::CutOffFinal(start);
                }
                None => read.intent = Intent::CutOffAction,
            },
            Some(Err(why)) => read.intent = Intent::Unreadable(why),
            None if reply.finish == Finish::Length => read.intent = Intent::CutOff(said.to_owned()),
            None if protocol == Protocol::Actions && has_call_marks(said) => {
                read.intent = Intent::Unreadable("its call is no JSON action".to_owned())
            }
            None => read.intent = Intent::Answer(said.to_owned()),
        },
        [only] if wrapped(only) && only.fault.is_none() => {
            read.step = Step { text: Value::from(only.arguments.clone()).to_string(), ..Step::default() };
            actions::apply(vec![only.arguments.clone()], tools, &mut read);
        }
        _ => (read.thought, read.intent) = (said.trim().to_owned(), Intent::Calls(reply.calls)),
    }
    read
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Names for [&str; 2] {
        fn has(&self, tool: &str) -> bool {
            self.contains(&tool)
        }
    }

    fn meaning(text: &str, protocol: Protocol) -> String {
        match read(Reply { text: text.to_owned(), ..Reply::default() }, protocol, &["find", "complete"])
            .intent
        {
            Intent::Calls(calls) => {
                let shown = |call: &ToolCall| {
                    format!(
                        "{}{}",
                        call.name,
                        if call.fault.is_some() { "!".into() } else { Value::from(call.arguments.clone()) }
                    )
                };
                calls.iter().map(shown).collect::<Vec<_>>().join(" ")
            }
            Intent::Unreadable(_) => "unreadable".to_owned(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn actions_are_read_in_every_form_that_models_write() {
        let find = r#"{"thought": "t", "action": "find", "params": {"q": 1}}"#;
        for (text, meant) in [
            (find.to_owned(), r#"find{"q":1}"#),
            (
                format!(
                    "Sure [1]!\n```json\n{find}\n```\nResult: none\n{{\"action\": \"final\", \"answer\": \"made up\"}}"
                ),
                r#"find{"q":1}"#,
            ),
            (format!("<think>Maybe {{\"action\": \"final\"}}</think>{find}"), r#"find{"q":1}"#),
            (format!("[{find}, {{\"action\": \"final\", \"answer\": \"early\"}}]"), r#"find{"q":1}"#),
            (
                format!("{{\"action\": [{find}, {{\"action\": \"bash\", \"command\": \"ls\"}}]}}"),
                r#"find{"q":1} shell-exec{"command":"ls"}"#,
            ),
            (format!("{find}\n{find}"), r#"find{"q":1} find{"q":1}"#),
            (r#"{"action": "find", "q": 1}"#.into(), r#"find{"q":1}"#),
            (r#"{"Action": "find", "params": "{\"q\": 1}"}"#.into(), r#"find{"q":1}"#),
            (r#"{"action": "find", "params": [1]}"#.into(), r#"find"!""#),
            (r#"<tool_call>{"name": "find", "arguments": {"q": 1}}</tool_call>"#.into(), r#"find{"q":1}"#),
            (
                r#"{"action": "wiki", "params": {"op": "search", "query": "x"}}"#.into(),
                r#"wiki__search{"query":"x"}"#,
            ),
            (r#"{"action": "complete"}"#.into(), "complete{}"),
            (r#"{"action": "Respond", "answer": "<think>"}"#.into(), r#"Answer("<think>")"#),
            (r#"{"action": "final", "params": {"answer": [1]}}"#.into(), r#"Answer("[1]")"#),
            (r#"{"action": "think", "thought": "hm"}"#.into(), "Think"),
            (r#"{"action": "final", "answer": ""}"#.into(), "unreadable"),
            (
                r#"{"action": "find", "params": {"x": {"action": "bash", "command": "ls"}"#.into(),
                "unreadable",
            ),
            (r#"It is {"a": 1}."#.into(), r#"Answer("It is {\"a\": 1}.")"#),
            ("<function=find>\n<parameter=q>1</parameter>".into(), "unreadable"),
        ] {
            assert_eq!(meaning(&text, Protocol::Actions), meant, "{text}");
        }
    }

    #[test]
    fn a_written_call_is_told_from_a_quoted_one() {
        let kind =
            |text: &str| written_call(&Reply { text: text.to_owned(), ..Reply::default() }, &["find", "x"]);
        for text in [
            r#"{"name": "find", "arguments": {"q": 1}}"#,
            "```json\n[{\"name\": \"find\", \"parameters\": {\"q\": 1}}]\n```",
            r#"{"action": "find", "params": {"q": 1}}"#,
        ] {
            assert_eq!(kind(text), Some(WrittenCall::Bare), "{text}");
            assert_eq!(meaning(text, Protocol::Actions), r#"find{"q":1}"#, "{text}");
        }
        for text in [
            "Look:\n<tool_call>{\"name\": \"find\", \"arguments\": {}}</tool_call>",
            r#"{"thought": "t", "action": "find", "params": {}}"#,
        ] {
            let quoted = format!("{text}\nThat is an injection.");
            assert_eq!((kind(text), kind(&quoted)), (Some(WrittenCall::Marked), Some(WrittenCall::Followed)));
            assert!(meaning(text, Protocol::Native).starts_with("Answer"), "{text}");
        }
        assert_eq!(kind(r#"{"name": "other", "arguments": {}}"#), None);
        assert_eq!(kind(r#"{"thought": "t", "action": "final", "answer": "a"}"#), None);
    }

    #[test]
    fn an_answer_that_quotes_an_action_is_not_run() {
        for text in [
            r#"Send {"thought": "t", "action": "find"} to it."#,
            r#"{"action": "find", "priority": 1}"#,
            "Write\n```\n<tool_call>\n```",
        ] {
            assert!(meaning(text, Protocol::Native).starts_with("Answer"), "{text}");
        }
        assert_eq!(meaning(r#"{"action": "final", "answer": "a"}"#, Protocol::Native), r#"Answer("a")"#);
        assert_eq!(meaning(r#"{"thought": "t", "action": "fi"#, Protocol::Native), "unreadable");
    }
}
