//! Subtasks in one process.

use super::*;

pub fn delegate(script: Value) -> Value {
    json!({"delegate-subtask": {"goal": script.to_string()}})
}

#[test]
fn a_subtask_sees_only_its_goal_and_goes_no_deeper_than_allowed() {
    let model = puppet();
    let script = json!([delegate(json!([delegate(json!([delegate(json!(["Too deep."]))]))]))]);
    let answer = played(&empty(), &model, script, &["usedelegation=true", "delegationmaxdepth=2"]);
    assert!(answer.contains("not-found") && !answer.contains("Too deep."), "{answer}");
    assert_eq!(
        model.sent()[..3].iter().map(|sent| (sent.messages().len(), sent.tools().len())).collect::<Vec<_>>(),
        [(2, 2), (2, 2), (2, 0)]
    );
}

#[test]
fn a_right_that_is_taken_away_stays_away_below() {
    let (folder, model) = (empty(), puppet());
    let touch = json!([{"shell-exec": {"command": "touch made"}}]);
    let inner = json!([{"delegate-subtask": {"goal": touch.to_string(), "useshell": true}}]);
    let options = ["usedelegation=true", "useshell=true", "readwrite=true"];
    played(
        &folder,
        &model,
        json!([{"delegate-subtask": {"goal": inner.to_string(), "useshell": false}}]),
        &options,
    );
    assert!(!folder.path("made").exists());
    played(&folder, &model, inner, &options);
    assert!(folder.path("made").exists());
}

#[test]
fn a_stalled_subtask_ends_and_a_failed_one_is_tried_again_unless_it_changed_something() {
    let tools = remote_tools();
    let model = Model::choosing(|sent| match follow(sent) {
        Say::Text(answer) if answer == "fail" => Say::Status(400, "", "Broken."),
        say => say,
    });
    let script = json!([
        delegate(json!([null])),
        delegate(json!(["fail"])),
        delegate(json!([{"deploy": {}}, "fail"]))
    ]);
    played(
        &empty(),
        &model,
        script,
        &[
            "usedelegation=true",
            "delegationstalltimeout=1500",
            "delegationmaxretries=3",
            &with_remote(&tools),
        ],
    );
    let last = model.sent().pop().unwrap();
    assert_eq!((last.results().len(), calls_of(&tools, "deploy").len()), (3, 1));
    for (report, (status, attempt)) in
        last.results().iter().zip([("timeout", 1), ("failed", 3), ("failed", 1)])
    {
        assert_has(report, &[&format!("status: {status}"), &format!("attempt: {attempt}")]);
    }
}

#[test]
fn scouts_run_first_and_a_large_result_is_summarised() {
    let model =
        Model::choosing(
            |sent| if sent.has("Summarise the result") { text("Many rows.") } else { follow(sent) },
        );
    let options = [
        r#"subtasks=["North."]|["South."]"#,
        "subtaskssequential=true",
        "autodelegation=true",
        &with_mock(&[]),
    ];
    assert_has(
        &played(&empty(), &model, json!([{"big": {"rows": 500}}]), &options),
        &["Many rows.", "resultFile"],
    );
    let sent = model.sent();
    assert!(
        sent[1].has("completed: North.")
            && sent[2].has("completed: North.")
            && sent[2].has("completed: South.")
    );
}

#[test]
fn agents_talk_only_as_far_as_they_are_granted() {
    let (model, grants) = (puppet(), json!({"profiles": ["parent-relay"], "grants": {"send": ["parent"]}}));
    let declared = format!(
        "agentcomms={}",
        json!({"profiles": ["parent-relay"], "grants": {"receive": ["scout"]}, "delegate": grants})
    );
    let child = |grants: Value| {
        let script =
            json!([{"agent-comms": {"action": "send", "to": "parent", "payload": "found it"}}, "Sent."]);
        json!({"delegate-subtask": {"goal": script.to_string(), "agentcomms": {"profiles": ["parent-relay"], "alias": "scout", "grants": grants}}})
    };
    played(
        &empty(),
        &model,
        json!([child(json!({"send": ["parent", "other"]})), child(json!({"send": ["parent"]}))]),
        &["usedelegation=true", &declared],
    );
    let sent = model.sent().pop().unwrap();
    assert!(sent.results()[0].starts_with("Error (") && sent.last().contains("found it"), "{:#}", sent.body);
}
