//! How the model makes its calls with no option set, and replies that are empty or cut off.

use serde_json::json;

use super::{assert_has, command, empty, with_mock};
use crate::support::model::{Model, Say, Sent, call, text};
use crate::support::{Ran, run};

const NO_TOOLS: Say = Say::Status(400, "", "registry.ollama.ai/library/small:latest does not support tools");

fn work(options: &[&str], script: impl IntoIterator<Item = Say>) -> (Ran, Vec<Sent>) {
    let model = Model::saying(script);
    let mock = with_mock(&[]);
    let ran = run(&mut command(&empty(), &model, &[&["goal=Do the job", &mock], options].concat()));
    (ran, model.sent())
}

#[test]
fn calls_are_native_unless_an_option_says_otherwise() {
    let (ran, sent) = work(&[], [call("echo", json!({"message": "hi"})), text("Done.")]);
    assert_eq!((ran.code, &*ran.stdout, sent.len()), (0, "Done.\n", 2));
    assert!(sent[0].tools().contains(&"echo") && !sent[0].system().contains("JSON"));
    for option in ["usetools=false", "usejsontool=true", "usetoolslc=true"] {
        let (ran, sent) = work(&[option], [text("Done.")]);
        assert_eq!((ran.code, &*ran.stdout, sent.len()), (0, "Done.\n", 1), "{option}");
        assert!(sent[0].tools().is_empty() && sent[0].system().contains("- echo:"), "{option}");
    }
}

#[test]
fn a_model_that_refuses_tools_gets_the_json_protocol() {
    let action = text(r#"Let me try. {"action": "echo", "params": {"message": "hi"}}"#);
    let (ran, sent) = work(&[], [NO_TOOLS, action, text("It said hi.")]);
    assert_eq!((ran.code, &*ran.stdout, sent.len()), (0, "It said hi.\n", 3), "{}", ran.stderr);
    assert!(sent[1].tools().is_empty() && sent[2].tools().is_empty());
    assert_has(sent[2].last(), &["Result of echo", "hi"]);
}

#[test]
fn a_call_that_is_written_as_text_is_made_and_is_no_answer() {
    for written in [
        r#"{"name": "echo", "arguments": {"message": "hi"}}"#,
        "<tool_call>\n{\"name\": \"echo\", \"arguments\": {\"message\": \"hi\"}}\n</tool_call>",
    ] {
        let (ran, sent) = work(&[], [text(written), text("Done.")]);
        assert_eq!((ran.code, &*ran.stdout), (0, "Done.\n"), "{}", ran.stderr);
        assert!(sent[1].last().ends_with(r#"{"message":"hi"}"#), "{}", sent[1].last());
    }
}

#[test]
fn a_resumed_run_reads_its_replies_in_the_protocol_that_they_were_asked_in() {
    let folder = empty();
    let action = text(r#"Let me try. {"action": "echo", "params": {"message": "hi"}}"#);
    let mock = with_mock(&[]);
    let first = Model::saying([NO_TOOLS, action, Say::Status(401, "", "Bad key")]);
    let ran = run(&mut command(&folder, &first, &["goal=x", &mock, "durable=true", "runid=r"]));
    assert_eq!((ran.code, first.sent().len()), (1, 3), "{}", ran.stderr);
    let second = Model::saying([NO_TOOLS, text("Done.")]);
    let ran = run(&mut command(&folder, &second, &["resumerun=r", &mock]));
    assert_eq!((ran.code, &*ran.stdout), (0, "Done.\n"), "{}", ran.stderr);
    assert_has(second.sent()[1].last(), &["Result of echo"]);
}

#[test]
fn an_empty_reply_is_met_with_a_new_message_a_few_times() {
    let echo = || call("echo", json!({"message": "found"}));
    let (ran, sent) = work(&[], [echo(), text(""), Say::Unfinished(""), text("Done.")]);
    assert_eq!((ran.code, &*ran.stdout), (0, "Done.\n"), "{}", ran.stderr);
    assert_has(sent[2].last(), &["was empty"]);
    assert_has(sent[3].last(), &["still thinking"]);

    let (ran, sent) = work(&[], [echo()].into_iter().chain(std::iter::repeat_n(text(""), 9)));
    assert_eq!((ran.code, sent.len()), (3, 5));
    assert!(ran.stdout.contains("found") && ran.stderr.contains("empty replies"), "{}", ran.stderr);
}

#[test]
fn an_answer_that_is_cut_off_within_its_action_is_continued() {
    let start = Say::Unfinished(r#"{"thought": "t", "action": "final", "answer": "One \"two\"\nthr"#);
    let (ran, sent) = work(&["usetools=false"], [start, text("ee.")]);
    assert_eq!((ran.code, &*ran.stdout, sent.len()), (0, "One \"two\"\nthree.\n", 2));

    let cut_call = Say::Unfinished(r#"{"action": "echo", "params": {"answer": "no"#);
    let (ran, sent) = work(&["usetools=false"], [cut_call, text("Done.")]);
    assert_eq!(ran.stdout, "Done.\n");
    assert_has(sent[1].last(), &["shorter"]);
}

#[test]
fn no_request_has_more_tools_than_providers_take() {
    let model = Model::saying([text("Done.")]);
    let mock = with_mock(&["many=200"]);
    let options = [
        "goal=extra",
        &mock,
        "useutils=true",
        "usedelegation=true",
        "historyvm=true",
        "requireapproval=echo",
    ];
    let ran = run(&mut command(&empty(), &model, &options));
    let sent = model.sent();
    assert!((100..=128).contains(&sent[0].tools().len()), "{:?} {}", sent[0].tools(), ran.stderr);
}
