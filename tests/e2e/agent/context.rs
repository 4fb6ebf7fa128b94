//! Staying within a context.

use std::collections::BTreeSet;

use serde_json::json;

use super::{assert_has, command, empty, with_mock, work, worked};
use crate::support::model::{Model, Say, Sent, call, text};
use crate::support::{Folder, run};

const TOO_LONG: Say = Say::Status(400, "", "This model's maximum context length is 4096 tokens.");

fn read_back(sent: &Sent) -> Say {
    let handle = &sent.last()[sent.last().find("result-").unwrap()..][..39];
    call("readresult", json!({"resultFile": handle, "op": "grep", "pattern": "row é 777\""}))
}

#[test]
fn a_large_result_is_kept_and_read_in_parts() {
    let script = [call("big", json!({"rows": 2000})), Say::With(read_back), text("Done")];
    let sent = worked(&empty(), &[&with_mock(&[]), "contextguard=true"], script);
    assert!(sent[1].last().len() < 2000 && sent[0].tools().contains(&"readresult"));
    assert_has(sent[2].last(), &["row é 777"]);
}

#[test]
fn fault_67_compaction_keeps_the_goal_and_each_call_with_its_result() {
    let model = Model::always(Say::With(|sent| {
        let number = sent.results().last().map_or(0, |last| last[..2].parse().unwrap());
        match number {
            _ if sent.system().starts_with("Summarise") => text("So far so good."),
            20 => text("Done"),
            _ => call("big", json!({"text": format!("{:02} and so on ", number + 1), "times": 150})),
        }
    }));
    let ran = run(&mut command(
        &empty(),
        &model,
        &["goal=Count to twenty", "usetools=true", &with_mock(&[]), "maxcontext=5000"],
    ));
    assert!(ran.code == 0 && ran.stderr.contains("compacted"), "{}", ran.stderr);
    assert!(
        model.sent().iter().all(|sent| sent.has("Count to twenty") && sent.body.to_string().len() < 20_000)
    );
    assert!(model.sent().last().unwrap().has("So far so good."));
}

#[test]
fn fault_69_an_overflow_is_recovered_from_and_a_hopeless_prompt_is_sent_once() {
    let sent = worked(
        &empty(),
        &[&with_mock(&[])],
        [call("big", json!({"rows": 300})), TOO_LONG, Say::With(|_| text("Done"))],
    );
    assert!(
        sent[2].body.to_string().len() * 4 < sent[1].body.to_string().len()
            && sent[2].last().contains("resultFile")
    );
    let (ran, sent) = work(&empty(), &[], [TOO_LONG]);
    assert!(ran.code == 1 && sent.len() == 1 && ran.stderr.contains("Shorten the goal"));
    let (ran, sent) = work(&empty(), &["maxcontext=100", &format!("knowledge={}", "word ".repeat(500))], []);
    assert!(ran.code == 1 && sent.is_empty() && ran.stderr.contains("`maxcontext`"));
}

#[test]
fn a_long_goal_is_shortened_on_request() {
    let sent = worked(
        &empty(),
        &["compressgoal=true", &format!("goal={}", "Please ".repeat(200))],
        [text("Be polite"), text("Done")],
    );
    assert!(sent[1].last().starts_with("Be polite"));
}

const MARKS: usize = 300;

/// A conversation far over any test's context. Its marks are spread over many short turns and one very long one.
fn long_conversation() -> Folder {
    let marked = |number: usize| format!("<m{number}> {}\n", "lorem ipsum é ".repeat(30));
    let mut texts: Vec<String> = vec![(0..MARKS / 2).map(marked).collect()];
    texts.extend((MARKS / 2..MARKS).map(marked));
    let message = |(at, text): (usize, String)| json!({"role": if at % 2 == 0 { "user" } else { "assistant" }, "content": text});
    let messages: Vec<_> = texts.into_iter().enumerate().map(message).collect();
    Folder::with([("c.json", json!({"version": 1, "c": messages}).to_string())])
}

fn marks_in(sent: &Sent) -> BTreeSet<usize> {
    let body = sent.body.to_string();
    body.split("<m").filter_map(|rest| rest.split_once('>')?.0.parse().ok()).collect()
}

fn is_for_a_summary(sent: &Sent) -> bool {
    sent.system().starts_with("Summarise")
}

#[test]
fn every_turn_that_compaction_drops_reaches_the_summary() {
    for summarisers_context in [usize::MAX, 22_000] {
        let model = Model::choosing(move |sent| match sent {
            _ if !is_for_a_summary(sent) => text("Done"),
            _ if sent.last().len() > summarisers_context => TOO_LONG,
            _ => text(marks_in(sent).iter().map(|number| format!("<m{number}>")).collect::<String>()),
        });
        let options = ["goal=Go on", "usetools=true", "conversation=c.json", "maxcontext=12000"];
        let ran = run(&mut command(&long_conversation(), &model, &options));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        let sent = model.sent();
        assert_eq!(marks_in(sent.last().unwrap()).len(), MARKS);
        assert!(sent.iter().all(|sent| sent.body.to_string().len() < 48_000));
    }
}

#[test]
fn without_a_summary_no_turn_is_dropped() {
    for no_summary in [Say::Status(400, "", "Down."), text("")] {
        let (folder, model) = (long_conversation(), Model::always(no_summary));
        let options = ["goal=Go on", "usetools=true", "conversation=c.json", "maxcontext=12000"];
        let ran = run(&mut command(&folder, &model, &options));
        assert_eq!(ran.code, 1);
        assert_has(&ran.stderr, &["could not be summarised"]);
        assert!(model.sent().iter().all(is_for_a_summary));
        assert!(!folder.read("c.json").contains("compacted"));
    }
}

#[test]
fn the_compact_command_summarises_every_turn() {
    let (folder, model) = (long_conversation(), Model::always(text("Brief.")));
    folder.write("input", "/compact 0\n");
    let mut console = command(&folder, &model, &["conversation=c.json"]);
    let ran = run(console.stdin(std::fs::File::open(folder.path("input")).unwrap()));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert_eq!(model.sent().iter().flat_map(marks_in).collect::<BTreeSet<_>>().len(), MARKS);
}
