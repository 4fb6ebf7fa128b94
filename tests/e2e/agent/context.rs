//! Staying within a context.

use serde_json::json;

use super::{assert_has, command, empty, with_mock, work, worked};
use crate::support::model::{Model, Say, Sent, call, text};
use crate::support::run;

const TOO_LONG: Say = Say::Status(400, "", "This model's maximum context length is 4096 tokens.");

fn read_back(sent: &Sent) -> Say {
    let handle = &sent.last()[sent.last().find("result-").unwrap()..][..39];
    call("readresult", json!({"resultFile": handle, "op": "grep", "pattern": "row é 777\""}))
}

#[test]
fn a_large_result_is_kept_and_read_in_parts() {
    let script = [call("big", json!({"rows": 2000})), Say::With(read_back), text("Done")];
    let sent = worked(&empty(), &[&with_mock(&[]), "contextguard=true"], script);
    assert!(
        sent[1].last().len() < 2000
            && !sent[0].tools().contains(&"readresult")
            && sent[1].tools().contains(&"readresult")
    );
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
