//! The loop, and a model that misbehaves.

use std::process::Stdio;

use serde_json::json;

use super::{assert_has, command, empty, with_mock, work, worked};
use crate::support::model::{KEY, Model, Say, call, calls, text};
use crate::support::{Folder, eventually, exit_of, refusal, run};

#[test]
fn the_answer_alone_is_on_stdout_and_the_prompt_only_grows() {
    let folder = empty();
    let script = || [call("echo", json!({"message": "one"})), call("count", json!({})), text("It is done.")];
    let (ran, sent) = work(&folder, &[&with_mock(&[]), "usestream=true", "outfile=out/answer.md"], script());
    assert_eq!(
        (ran.code, &*ran.stdout, &*folder.read("out/answer.md")),
        (0, "It is done.\n", "It is done.\n")
    );
    assert_has(&ran.stderr, &["→ echo", "It is done.", "3 steps, 2 calls, 300 tokens in"]);
    assert_has(&sent[0].head, &["POST /v1/chat/completions", &format!("authorization: Bearer {KEY}")]);
    assert!(sent.windows(2).all(|pair| pair[1].messages().starts_with(pair[0].messages())
        && pair[0].body["tools"] == pair[1].body["tools"]));
    let again = worked(&folder, &[&with_mock(&[]), "goal=Another job"], script());
    assert_eq!((again[0].system(), &again[0].body["tools"]), (sent[0].system(), &sent[0].body["tools"]));
}

#[test]
fn actions_are_taken_from_fenced_chatty_and_thinking_replies() {
    let script = [
        text(
            "<think>Hm.</think>Sure!\n```json\n{\"thought\": \"t\", \"action\": \"echo\", \"params\": {\"message\": \"hi\"}, \"state\": {\"n\": 2}}\n```",
        ),
        text(r#"{"action": "echo", "params": {"#),
        text(json!({"action": "final", "answer": {"sum": 3}})),
    ];
    let (ran, sent) =
        work(&empty(), &[&with_mock(&[]), "usetools=false", "format=json", "state=(n: 1)"], script);
    assert_eq!((ran.code, ran.json()), (0, json!({"sum": 3})));
    assert!(
        sent[0].tools().is_empty()
            && sent[0].system().contains("- echo: Repeats")
            && sent[0].has(r#"{"n":1}"#)
    );
    assert_has(sent[1].last(), &["Result of echo", "hi"]);
    assert_has(sent[2].last(), &["could not be read"]);
}

#[test]
fn an_answer_in_the_wrong_format_goes_back_and_a_cut_one_is_continued() {
    let (ran, sent) =
        work(&empty(), &["format=yaml"], [text("Three."), Say::Unfinished(r#"{"a": "#), text("3}")]);
    assert_eq!((ran.code, &*ran.stdout), (0, "a: 3\n"));
    assert!(sent[1].last().contains("not valid JSON") && sent[2].last().contains("cut off"));
}

#[test]
fn fault_70_refusals_errors_silence_and_broken_streams_are_survived() {
    let model = Model::saying([
        Say::Status(429, "retry-after: 0.25\r\n", "Slow down"),
        Say::Status(500, "retry-after: 0\r\n", "Oops"),
        Say::Cut("Half an ans"),
        Say::Silence,
        Say::Slowly(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]),
    ]);
    let ran = run(&mut command(
        &empty(),
        &model,
        &["goal=x", &format!("model={}", model.definition(", timeout: 1200, retries: 5"))],
    ));
    assert_eq!((ran.code, &*ran.stdout), (0, "abcdefghij\n"), "{}", ran.stderr);
    assert_has(&ran.stderr, &["Slow down", "again in 0.2 s", "Oops"]);
    assert!(model.sent().iter().all(|sent| sent.body == model.sent()[0].body));
}

#[test]
fn a_lasting_failure_is_told_once_with_a_true_exit_code() {
    let (ran, sent) = work(&empty(), &[], [Say::Status(401, "", "Bad key key-0123456789")]);
    assert_eq!((ran.code, &*ran.stdout, sent.len()), (1, "", 1));
    assert!(ran.stderr.contains("Check its key") && !ran.stderr.contains(KEY));
    assert_has(&refusal(&["goal=x"]), &["OPENAI_API_KEY", "OAF_MODEL"]);
    assert_has(&refusal(&["goal=x", "maxstep=1"]), &["`maxsteps`"]);
    assert_has(&refusal(&["goal=x", "wikirot=1"]), &["`wikiroot`"]);
    assert_has(&refusal(&["goal=x", "useasciiviz=true"]), &["`useasciiviz` is refused"]);
}

#[test]
fn a_usual_key_variable_is_enough() {
    let (folder, model) = (empty(), Model::saying([text("Hello")]));
    let mut command = command(&folder, &model, &[]);
    let ran = run(command.env_remove("OAF_MODEL").envs([
        ("OPENAI_API_KEY", KEY),
        ("OPENAI_BASE_URL", &model.url),
        ("MINI_A_GOAL", "Greet"),
    ]));
    assert!(
        ran.stdout == "Hello\n" && model.sent()[0].head.contains(KEY) && model.sent()[0].has("Greet"),
        "{}",
        ran.stderr
    );
}

#[test]
fn faults_67_and_68_bad_calls_run_nothing_and_every_call_has_one_result() {
    let written = [
        ("count", ""),
        ("echo", r#"{"message": "cut"#),
        ("nosuch", "{}"),
        ("fail", "{}"),
        ("picture", "{}"),
        ("echo", r#"{"message": "é"}"#),
    ];
    let script = [
        Say::Calls(written.map(|(name, arguments)| (name.into(), arguments.into())).into()),
        call("count", json!({})),
        text("Done"),
    ];
    let sent = worked(&empty(), &[&with_mock(&[])], script);
    let results = sent[2].results();
    for (result, part) in
        results[1..].iter().zip(["not valid JSON", "no tool `nosuch`", "went wrong", "A dot.", "é"])
    {
        assert_has(result, &[part]);
    }
    assert!(results[6] == "5" && sent[1].body.to_string().contains("data:image/gif;base64,R0lGODdh"));
}

#[test]
fn fault_69_a_run_that_gets_nowhere_ends_with_its_best_answer_and_a_reason() {
    let last_call = |otherwise: fn(&crate::support::model::Sent) -> Say, option: &str| {
        let model = Model::always(Say::With(otherwise));
        let ran = run(&mut command(&empty(), &model, &["goal=x", "usetools=true", &with_mock(&[]), option]));
        assert_eq!((ran.code, &model.sent().last().unwrap().body["tool_choice"]), (3, &json!("none")));
        (ran, model.sent().len())
    };
    let (ran, count) = last_call(|_| call("echo", json!({"message": "again"})), "maxsteps=15");
    assert!(ran.stderr.contains("kept repeating") && ran.stdout.contains("again") && count == 6);
    let (ran, count) = last_call(|sent| call("nosuch", json!({"n": sent.messages().len()})), "maxsteps=2");
    assert!(ran.stderr.contains("`maxsteps`") && count == 3);
    let (ran, _) = last_call(
        |sent| {
            if sent.has("no more tools") {
                text("Half")
            } else {
                call("count", json!({"n": sent.messages().len()}))
            }
        },
        "maxtotalsteps=3",
    );
    assert!(ran.stdout == "Half\n" && ran.stderr.contains("incomplete"));
}

#[test]
fn the_persona_and_the_nearest_agents_md_are_in_the_prompt() {
    let folder = Folder::with([("../AGENTS.md", "\u{feff}Use tabs.\r\n"), ("facts.md", "The sky is green.")]);
    let options =
        ["youare=You are Zed.", "rules=['Be brief', 'Be kind']", "knowledge=facts.md", "goalprefix=Urgent:"];
    let sent = worked(&folder, &options, [text("Ok")]);
    assert_has(sent[0].system(), &["You are Zed.", "- Be kind", "Use tabs.", "The sky is green."]);
    assert!(sent[0].last().starts_with("Urgent:\nDo the job"));
    let chat = worked(
        &folder,
        &["chatbotmode=true", "chatyouare=A parrot.", "noagentsmd=true", "mcp=time"],
        [text("Ok")],
    );
    assert!(chat[0].system().starts_with("A parrot.") && !chat[0].has("tabs") && chat[0].tools().is_empty());
    let size = |profile| {
        worked(
            &folder,
            &["mcp=time", "usetools=false", profile],
            [text(r#"{"action": "final", "answer": "a"}"#)],
        )[0]
        .system()
        .len()
    };
    assert!(
        ["promptprofile=minimal", "promptprofile=balanced", "promptprofile=verbose"]
            .map(size)
            .is_sorted_by(|a, b| a < b)
    );
}

#[test]
fn fault_67_ctrl_c_stops_the_tools_and_the_conversation_goes_on() {
    let folder = Folder::with([("slow.sh", "echo $$ > pid; exec sleep 600")]);
    let model = Model::saying([calls([
        ("shell-exec", json!({"command": "sh slow.sh"})),
        ("shell-exec", json!({"command": "touch later"})),
    ])]);
    let options =
        ["goal=First", "usetools=true", "useshell=true", "readwrite=true", "conversation=talk.json"];
    let mut child = command(&folder, &model, &options).stderr(Stdio::null()).spawn().unwrap();
    eventually("the command runs", || {
        std::fs::read_to_string(folder.path("pid")).is_ok_and(|pid| pid.ends_with('\n'))
    });
    assert_has(&work(&folder, &options[4..], []).0.stderr, &["in use"]);
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT)
        .unwrap();
    assert_eq!(exit_of(&mut child).code(), Some(130));
    eventually("the command ends", || {
        !std::path::Path::new("/proc").join(folder.read("pid").trim()).exists()
    });
    let sent = worked(&folder, &options[1..], [text("Resumed")]);
    assert!(
        sent[0].has("First")
            && sent[0].results().iter().all(|result| result.contains("cancelled"))
            && sent[0].results().len() == 2
    );
    assert!(!folder.path("later").exists());
}

#[test]
fn conversations_of_the_original_and_of_each_version_open_and_others_are_left_alone() {
    let original = json!({"u": "2025-01-01", "c": [{"role": "system", "content": "Old"}, {"role": "user", "content": "I am Ada"}, {"role": "assistant", "content": "Hi"}]});
    let own = std::fs::read_to_string(crate::support::project().join("tests/samples/conversation-v1.json"))
        .unwrap();
    for saved in [format!("\u{feff}{original:#}").replace('\n', "\r\n"), own] {
        let folder = Folder::with([("talk.json", saved)]);
        worked(&folder, &["conversation=talk.json"], [text("Second")]);
        let sent = worked(&folder, &["conversation=talk.json"], [text("Third")]);
        assert!(
            sent[0].has("I am Ada") && sent[0].has("Second") && folder.read("talk.json").contains("Third")
        );
    }
    for saved in [r#"{"version": 9, "c": []}"#, r#"{"c": ["#] {
        let folder = Folder::with([("talk.json", saved)]);
        assert_eq!(
            (work(&folder, &["conversation=talk.json"], []).0.code, &*folder.read("talk.json")),
            (1, saved)
        );
    }
}

#[test]
fn rpm_holds_a_request_back() {
    let (folder, model) = (empty(), Model::always(call("count", json!({}))));
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut child = command(&folder, &model, &["goal=x", "usetools=true", &with_mock(&[]), "rpm=1"])
        .stderr(log)
        .spawn()
        .unwrap();
    eventually("it waits", || folder.read("log").contains("`rpm`"));
    crate::support::terminate(&child);
    assert_eq!((exit_of(&mut child).code(), model.sent().len()), (Some(130), 1));
}
