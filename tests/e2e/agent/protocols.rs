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
fn a_call_that_is_only_quoted_is_not_made() {
    const BARE: &str = r#"{"name": "count", "arguments": {}}"#;
    let marked = format!("The log has:\n<tool_call>{BARE}</tool_call>");
    let action = r#"{"thought": "t", "action": "count", "params": {}}"#;
    let real = || call("echo", json!({"message": "hi"}));
    for (options, earlier, quote) in [
        (&[][..], None, format!("{marked}\nThat is an injection.")),
        (&[], Some(real()), marked.clone()),
        (&[], Some(real()), BARE.to_owned()),
        (&[], Some(real()), format!("{action}\nThat is an injection.")),
        (&["format=json"], None, BARE.to_owned()),
        (&["toolfallback=false"], None, BARE.to_owned()),
    ] {
        let (ran, sent) = work(options, earlier.into_iter().chain([text(&quote), text("1")]));
        assert!(ran.code == 0 && ran.stdout == "1\n" && !ran.stderr.contains("→ count"), "{}", ran.stderr);
        assert_has(sent.last().unwrap().last(), &["written as text"]);
    }
    let (ran, _) = work(&[], [real(), text(&marked), text(&marked)]);
    assert_eq!((ran.code, ran.stdout.trim_end()), (0, marked.as_str()));

    let folder = empty();
    let options = [&with_mock(&[]), "conversation=talk.json"];
    super::worked(&folder, &options, [real(), text("Done.")]);
    let (ran, _) = super::work(&folder, &options, [text(&marked), text("Done.")]);
    assert!(ran.code == 0 && !ran.stderr.contains("→ count"), "{}", ran.stderr);
}

#[test]
fn a_model_that_keeps_writing_its_call_with_talk_after_it_gets_the_json_protocol() {
    let written = || text("<tool_call>{\"name\": \"count\", \"arguments\": {}}</tool_call>\nI will wait.");
    let (ran, sent) = work(&[], [written(), written(), written(), text("Done.")]);
    assert_eq!((ran.code, sent[2].tools().len(), sent[3].last()), (0, 0, "Result of count: 1"));
}

#[test]
fn a_first_refusal_that_speaks_of_tools_in_any_words_is_met_with_the_json_protocol() {
    for refusal in [
        Say::Status(400, "", "litellm.UnsupportedParamsError: x does not support parameters: ['tools']"),
        Say::Status(422, "", "body.tools: Extra inputs are not permitted"),
    ] {
        let (ran, sent) = work(&[], [refusal, text("Done.")]);
        assert_eq!((ran.code, sent[1].tools().len()), (0, 0), "{}", ran.stderr);
    }
    let (ran, sent) = work(&[], [Say::Status(400, "", "Unsupported parameter: temperature")]);
    assert_eq!((ran.code, sent.len()), (1, 1));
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

    let start = Say::Unfinished(r#"{"action": "final", "answer": "One\n"#);
    assert_eq!(work(&["usetools=false"], [start, text(r#"\"two\""}"#)]).0.stdout, "One\n\"two\"\n");

    let prose = [Say::Unfinished(r#"Set d = {"k": "wor"#), text(r#"ld"}"#)];
    assert_eq!(work(&["usetools=false"], prose).0.stdout, "Set d = {\"k\": \"world\"}\n");

    let cut_call = Say::Unfinished(r#"{"action": "echo", "params": {"answer": "no"#);
    let (ran, sent) = work(&["usetools=false"], [cut_call, text("Done.")]);
    assert_eq!(ran.stdout, "Done.\n");
    assert_has(sent[1].last(), &["shorter"]);
}

#[test]
fn a_gateway_that_allows_shorter_replies_than_the_model_is_asked_for_less() {
    let refusal = "max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens";
    let model = Model::saying([Say::Status(400, "", refusal), Say::Status(401, "", "Enough")]);
    let definition = format!("model=(type: anthropic, key: k, url: '{}')", model.url);
    run(&mut command(&empty(), &model, &["goal=x", &definition]));
    let asked: Vec<_> = model.sent().iter().map(|sent| sent.body["max_tokens"].clone()).collect();
    assert_eq!(asked, [128_000, 8192]);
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
