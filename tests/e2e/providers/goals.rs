//! Runs that several providers must each complete. `options` are further words for the executable.

use std::fs::File;

use serde_json::json;

use super::mock::{Mock, Provider};
use super::script::{Move, Prompt, Script, say};
use crate::agent::{assert_has, with_mock};
use crate::support::run;

const LONG_GOAL: &str = "Find the row, then read each part.";
const PARTS: usize = 8;
/// In tokens. The parts together take half as much again.
const SMALL_WINDOW: usize = 16_000;

/// What the results of the long goal's calls say.
fn facts() -> Vec<String> {
    let parts = (1..=PARTS).map(|number| format!("<part {number}>"));
    ["row é 777".to_owned(), "get-a_b__c of mock".to_owned()].into_iter().chain(parts).collect()
}

fn repeat_facts(prompt: &Prompt) -> Move {
    let known: Vec<_> = facts().into_iter().filter(|fact| prompt.has(fact)).collect();
    say(format!("Known: {}.", known.join(", ")))
}

fn read_kept_result(prompt: &Prompt) -> Move {
    let Some(start) = prompt.last().find("result-") else { return say("No result was kept.") };
    let mut words =
        prompt.last()[start..].split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    prompt.call("readresult", json!({"resultFile": words.next(), "op": "grep", "pattern": "row é 777\""}))
}

/// The model knows only what its prompt holds, so its answers show whatever the agent has lost.
fn long_script() -> Script {
    let mut step = 0;
    let script = Script::new(move |prompt| {
        if prompt.is_for_summary() {
            return repeat_facts(prompt);
        }
        step += 1;
        match step {
            1 => prompt.call("big", json!({"rows": 1000})),
            2 => read_kept_result(prompt),
            3 => prompt.call("get-a_b__c", json!({})),
            _ if step - 3 <= PARTS => prompt
                .call("big", json!({"text": format!("<part {}> and so on and on ", step - 3), "times": 480})),
            _ if prompt.ends_with_result() => repeat_facts(prompt),
            _ => prompt.call("count", json!({})),
        }
    });
    script.with_window(SMALL_WINDOW)
}

/// A result too large to show, a hyphen in a tool's name, and a history that outgrows the window. Then the
/// conversation goes on twice, the second time under another system prompt.
pub fn long_conversation(provider: impl Provider, options: &[&str]) -> Mock {
    let mock = Mock::start(provider, long_script());
    let expected = format!("Known: {}.", facts().join(", "));
    let tools = with_mock(&[]);
    let ask = |words: &[&str]| mock.answer(&[words, &[&tools, "conversation=talk.json"], options].concat());

    assert_eq!(ask(&[&format!("goal={LONG_GOAL}")]), expected);
    let prompts = mock.prompts();
    assert!(prompts.iter().any(Prompt::is_for_summary), "nothing was compacted");
    for prompt in prompts.iter().filter(|prompt| !prompt.is_for_summary()) {
        assert!(prompt.has(LONG_GOAL), "the goal was lost");
        assert!(!prompt.tools.is_empty(), "the tools were not offered natively");
    }

    assert_eq!(ask(&["goal=Count, and say it again."]), expected);
    assert_eq!(ask(&["goal=Once more.", "rules=Never use a semicolon."]), expected);
    assert!(mock.last_prompt().has("Never use a semicolon."));
    mock
}

/// For a provider whose window the agent learns only from a refusal, and which has no cause for any other refusal.
pub fn long_conversation_with_overflow(provider: impl Provider, options: &[&str]) -> Mock {
    let mock = long_conversation(provider, options);
    assert!(mock.overflows() > 0);
    mock.assert_refused_only_overflows();
    mock
}

/// Calls `tool`, and then answers with the last thing that it was told.
pub fn call_and_repeat(tool: &'static str) -> Script {
    let mut has_called = false;
    Script::new(move |prompt| match std::mem::replace(&mut has_called, true) {
        false => prompt.call(tool, json!({})),
        true => say(format!("Told: {}", prompt.last())),
    })
}

/// One call, natively or in the JSON protocol, whose result reaches the model.
pub fn one_call(provider: impl Provider, options: &[&str]) -> Mock {
    let mock = Mock::start(provider, call_and_repeat("get-a_b__c"));
    let answer = mock.answer(&[&["goal=Fetch it.", &with_mock(&[])], options].concat());
    assert_has(&answer, &["get-a_b__c of mock"]);
    mock
}

/// A conversation that has calls goes on in a run that has no tools.
pub fn going_on_without_tools(provider: impl Provider) {
    let mock = Mock::start(provider, call_and_repeat("get-a_b__c"));
    mock.answer(&["goal=Fetch it.", &with_mock(&[]), "conversation=talk.json"]);
    let ran = mock.run(&["goal=And now?", "conversation=talk.json"]);
    assert!(ran.code == 0 && ran.stderr.contains("this run has none"), "{}", ran.stderr);
    assert!(mock.last_prompt().has("get-a_b__c of mock"));
}

/// An image of the user's, and one in a tool's result.
pub fn two_images(provider: impl Provider, options: &[&str]) -> Mock {
    let mock = Mock::start(provider, call_and_repeat("picture"));
    mock.folder.write("mine.gif", "GIF89a");
    // Only the console attaches files.
    mock.folder.write("typed", "Compare @mine.gif with the picture.");
    let typed = File::open(mock.folder.path("typed")).unwrap();
    let ran = run(mock.command(&[&[with_mock(&[]).as_str()], options].concat()).stdin(typed));
    assert!(ran.stdout.starts_with("Told:"), "{}", ran.stderr);
    assert_eq!(mock.last_prompt().images.len(), 2);
    mock.assert_refused_only_overflows();
    mock
}

/// The reasoning before each call is in every later request, also in one of the next process.
pub fn reasoning_comes_back(provider: impl Provider, options: &[&str]) -> Mock {
    let mut step = 0;
    let script = Script::new(move |prompt| {
        step += 1;
        if step <= 2 { prompt.call("echo", json!({"message": format!("Step {step}")})) } else { say("Done") }
    });
    let mock = Mock::start(provider, script);
    for goal in ["goal=Echo twice.", "goal=Go on."] {
        mock.answer(&[&[goal, &with_mock(&[]), "conversation=talk.json"], options].concat());
    }
    let thoughts: Vec<_> = mock.prompts().iter().map(|prompt| prompt.thoughts).collect();
    assert!(thoughts[..3] == [0, 1, 2] && thoughts[3] >= 2, "{thoughts:?}");
    mock.assert_refused_only_overflows();
    mock
}

/// A repeated call gets a warning, and the limit on steps a request for a last answer. Both follow a result.
pub fn notes_after_results(provider: impl Provider, options: &[&str]) -> Mock {
    let script = Script::new(|prompt| match prompt.has("no more tools") {
        true => say("My best answer"),
        false => prompt.call("search", json!({})),
    });
    let mock = Mock::start(provider, script);
    let ran = mock.run(&[&["goal=Search.", &with_mock(&[]), "maxtotalsteps=4"], options].concat());
    assert_eq!((ran.code, ran.stdout.trim()), (3, "My best answer"), "{}", ran.stderr);
    assert!(mock.last_prompt().has("search of mock"));
    mock.assert_refused_only_overflows();
    mock
}

/// The model says nothing after a result, however often it is asked, until the user speaks.
pub fn silence_after_a_result(provider: impl Provider, options: &[&str]) {
    let script = Script::new(|prompt| match prompt.has("search of mock") {
        false => prompt.call("search", json!({})),
        true if prompt.ends_with_result() => Move::Silence,
        true => say("Found it"),
    });
    let mock = Mock::start(provider, script);
    assert_eq!(mock.answer(&[&["goal=Search.", &with_mock(&[])], options].concat()), "Found it");
    assert_eq!(mock.prompts().len(), 3);
    mock.assert_refused_only_overflows();
}

/// The model reasons for 20,000 tokens before it answers, and those count towards the limit on output.
pub fn long_reasoning(provider: impl Provider, options: &[&str]) {
    let script = Script::new(|prompt| match prompt.max_output {
        Some(..20_000) => Move::CutOff(String::new()),
        _ => say("Proved"),
    });
    let mock = Mock::start(provider, script);
    assert_eq!(mock.answer(&[&["goal=Prove it."], options].concat()), "Proved");
    assert_eq!(mock.prompts().len(), 1);
}

/// An answer that stops halfway is continued, and not asked for anew. The model has tools, and calls none.
pub fn answer_in_two_pieces(provider: impl Provider, options: &[&str]) {
    let script = Script::new(|prompt| match prompt.has("The first half") {
        false => Move::CutOff("The first half, ".to_owned()),
        true => say("and the second."),
    });
    let mock = Mock::start(provider, script);
    let answer = mock.answer(&[&["goal=Tell it all.", &with_mock(&[])], options].concat());
    assert_eq!(answer, "The first half, and the second.");
    mock.assert_refused_only_overflows();
}

/// `model` is the option that names a model called `no-such-model`.
pub fn unknown_model(provider: impl Provider, model: &str, offered: &[&str]) {
    let mock = Mock::start(provider, Script::saying("Done"));
    let message = mock.failure(&["goal=Say hello.", model]);
    assert_has(&message, &["no-such-model"]);
    assert_has(&message, offered);
}
