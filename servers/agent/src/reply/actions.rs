//! The JSON action protocol: `{thought, action, params, answer, state}`.

use common::json::plain;
use common::{Members, random};
use model::{Step, ToolCall};
use serde_json::{Value, json};

use super::{Intent, Names, Protocol, Read, Showing, json};

/// The tool whose arguments are an action.
pub const CAPTURE: &str = "submit_reply";

const FINAL: [&str; 7] = ["final", "final_answer", "answer", "respond", "reply", "complete", "finish"];
const SHELL: [&str; 7] = ["shell", "bash", "sh", "exec", "execute", "run_command", "command"];
const PARAMS: [&str; 5] = ["params", "arguments", "args", "parameters", "action_input"];

fn take(object: &mut Members, key: &str) -> Option<Value> {
    let own = object.keys().find(|own| own.eq_ignore_ascii_case(key))?.clone();
    object.shift_remove(&own).filter(|value| !value.is_null())
}

fn has(object: &Members, key: &str) -> bool {
    object.keys().any(|own| own.eq_ignore_ascii_case(key))
}

/// The objects in `value` that are actions.
fn actions_of(value: Value, tools: &impl Names) -> Vec<Members> {
    let is_action = |object: &Members| {
        let is_call = object.get("name").and_then(Value::as_str).is_some_and(|name| tools.has(name))
            && PARAMS.iter().any(|key| has(object, key));
        is_call || has(object, "action") || has(object, "thought")
    };
    let items = if let Value::Array(items) = value { items } else { vec![value] };
    items
        .into_iter()
        .filter_map(|item| if let Value::Object(object) = item { Some(object) } else { None })
        .filter(is_action)
        .collect()
}

/// Whether `text` is JSON for calls of offered tools and nothing else, which is how many local models make them.
pub fn is_only_calls(text: &str, tools: &impl Names) -> bool {
    let is_call = |value: &Value| {
        let name = value["name"].as_str().or(value["action"].as_str());
        name.is_some_and(|name| tools.has(name)) && PARAMS.iter().any(|key| value.get(key).is_some())
    };
    let are_calls = |value: Value| match &value {
        Value::Array(items) => !items.is_empty() && items.iter().all(is_call),
        other => is_call(other),
    };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    !text.is_empty() && values.all(|value| value.is_ok_and(are_calls))
}

/// Whether `text` starts with an action in this protocol's very shape, which calls a tool.
pub fn opens_with_a_call(text: &str, tools: &impl Names) -> bool {
    let Some(Ok(found)) = in_text(text, Protocol::Native, tools) else { return false };
    let mut read = Read::default();
    apply(found, tools, &mut read);
    matches!(read.intent, Intent::Calls(_))
}

/// As much of the answer as has come, if `text` is a final action that was cut off within it.
pub fn begun_answer(text: &str) -> Option<String> {
    let (before, _) = text.split_once("\"answer\"")?;
    let is_final = FINAL.iter().any(|word| before.to_lowercase().contains(&format!("\"{word}\"")))
        || !before.contains("\"action\"");
    let mut showing = Showing::new(Protocol::Actions);
    let start = showing.take(text);
    (is_final && showing.is_within_answer() && !start.is_empty()).then_some(start)
}

/// The rest of an answer, if `text` goes on within the JSON string of a final action and then closes both.
pub fn rest_of_action(text: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{}", text.trim_end().strip_suffix('}')?)).ok()
}

/// `None` if `text` makes no attempt at an action.
pub fn in_text(text: &str, protocol: Protocol, tools: &impl Names) -> Option<Result<Vec<Members>, String>> {
    if protocol == Protocol::Native {
        // An answer may be JSON, or quote an action, so only a whole reply in the protocol's very shape counts.
        let whole = json::unfenced(text);
        let opening: String = whole.chars().filter(|c| !c.is_whitespace()).take(40).collect();
        let is_shaped = opening.starts_with(r#"{"action":"final""#)
            || (opening.starts_with(r#"{"thought""#) && whole.contains(r#""action""#));
        return is_shaped.then(|| in_text(whole, Protocol::Actions, tools)).flatten();
    }
    let (mut actions, mut end) = (Vec::new(), None);
    for found in json::all(text) {
        // What follows talk is the model imagining the results.
        let is_filler = |gap: &str| {
            gap.replace("</tool_call>", "")
                .replace("<tool_call>", "")
                .replace("```json", "")
                .trim_matches(|c: char| c.is_whitespace() || ",`".contains(c))
                .is_empty()
        };
        if end.is_some_and(|end| !is_filler(&text[end..found.span.start])) {
            break;
        }
        let source = &text[found.span.clone()];
        match found.value {
            Ok(value) => actions.extend(actions_of(value, tools)),
            Err(why) if found.span.start == 0 || source.contains("action") || source.contains("thought") => {
                return Some(Err(why));
            }
            Err(_) => {}
        }
        end = (!actions.is_empty()).then_some(found.span.end);
    }
    (!actions.is_empty()).then_some(Ok(actions))
}

/// An answer beside calls was made before their results, and does not count.
pub fn apply(mut pending: Vec<Members>, tools: &impl Names, read: &mut Read) {
    let (mut calls, mut answer, mut thoughts) = (Vec::new(), None, Vec::new());
    pending.reverse();
    while let Some(mut object) = pending.pop() {
        thoughts.extend(take(&mut object, "thought").map(|thought| plain(&thought)));
        if let Some(Value::Object(state)) = take(&mut object, "state") {
            read.state.get_or_insert_default().extend(state);
        }
        let implied = || if has(&object, "answer") { "final" } else { "think" }.into();
        let implied = implied();
        let name = match take(&mut object, "action").or_else(|| take(&mut object, "name")).unwrap_or(implied)
        {
            Value::String(name) => name.trim().to_owned(),
            nested => {
                pending.extend(actions_of(nested, tools).into_iter().rev());
                continue;
            }
        };
        let (params, word) = (PARAMS.iter().find_map(|key| take(&mut object, key)), name.to_lowercase());
        let is_word = |words: &[&str]| !tools.has(&name) && words.contains(&word.as_str());
        if is_word(&FINAL) {
            let inner = params.map(|params| params.get("answer").cloned().unwrap_or(params));
            answer =
                Some(take(&mut object, "answer").or(inner).map(|answer| plain(&answer)).unwrap_or_default());
        } else if !is_word(&["think", ""]) {
            object.retain(|_, value| !value.is_null() && value != "");
            let command = object.get("command").cloned();
            let mut call = call(name.clone(), params.unwrap_or(object.into()));
            if is_word(&SHELL) || (name == "bash" && command.is_some()) {
                call.name = if tools.has("bash") { "bash" } else { "shell-exec" }.to_owned();
                call.arguments.extend(command.map(|command| ("command".to_owned(), command)));
            } else if is_word(&["wiki"])
                && let Some(op) = take(&mut call.arguments, "op")
            {
                call.name = wiki_tool(&plain(&op), &mut call.arguments);
            } else if is_word(&["graph"]) {
                call.name = graph_tool(&mut call.arguments).to_owned();
            }
            calls.push(call);
        }
    }
    read.thought = thoughts.join(" ");
    read.intent = match answer {
        _ if !calls.is_empty() => {
            // A signed reply has no such calls in it, and so cannot go back with them.
            read.step = Step { text: read.thought.clone(), ..Step::default() };
            Intent::Calls(calls)
        }
        Some(answer) if answer.trim().is_empty() => Intent::Unreadable("its `answer` is empty".to_owned()),
        Some(answer) => Intent::Answer(answer),
        None => Intent::Think,
    };
}

fn call(name: String, params: Value) -> ToolCall {
    let id = format!("call{}", &random::handle().unwrap_or_else(|_| "0".repeat(8))[..8]);
    ToolCall::parsed(id, name, &params.to_string())
}

/// The tool for an `op` of the original's action `wiki`.
fn wiki_tool(op: &str, arguments: &mut Members) -> String {
    match op {
        "write" | "edit" => "wiki-ops__edit".to_owned(),
        "lint" | "reindex" => format!("wiki-ops__{op}"),
        "move" | "delete" | "init" => {
            arguments.insert("op".into(), op.into());
            "wiki-ops__maintain".to_owned()
        }
        _ => format!("wiki__{op}"),
    }
}

/// The tool for the original's action `graph`.
fn graph_tool(arguments: &mut Members) -> &'static str {
    let tool = match arguments.get("op").and_then(Value::as_str) {
        Some("build") => "wiki-ops__graph_build",
        Some("falkor") => "wiki-ops__graph_falkor",
        _ => return "wiki__graph",
    };
    arguments.shift_remove("op");
    tool
}

/// A step with calls as this protocol has it, and their results.
pub fn written(step: &Step) -> (String, String) {
    let action = |(at, (call, _)): (usize, &(ToolCall, _))| json!({"thought": if at == 0 { step.text.as_str() } else { "" }, "action": call.name, "params": call.arguments});
    let mut actions: Vec<_> = step.calls.iter().enumerate().map(action).collect();
    let results = step.calls.iter().map(|(call, result)| {
        let images = if result.images.is_empty() {
            ""
        } else {
            "\n(An image came with it, which you cannot be shown.)"
        };
        format!(
            "{} {}: {}{images}",
            if result.is_error { "Error from" } else { "Result of" },
            call.name,
            result.text
        )
    });
    let said = if actions.len() == 1 { actions.remove(0) } else { actions.into() };
    (said.to_string(), results.collect::<Vec<_>>().join("\n\n"))
}
