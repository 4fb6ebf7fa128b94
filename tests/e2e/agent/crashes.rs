//! A `conversation` whose process ends in the middle of a turn.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{assert_has, command, empty, work, worked};
use crate::support::model::{Model, Say, call, calls, text};
use crate::support::{Folder, eventually, exit_of, files_below, project};

#[test]
fn each_call_of_a_step_that_was_cut_short_is_kept_with_what_is_known_of_it() {
    crate::support::let_children_hear_hangups();
    for (signal, of_the_slow_call, of_the_last_call) in
        [(Signal::KILL, "may have had its effect", "did not run"), (Signal::HUP, "cancelled", "cancelled")]
    {
        let folder = empty();
        let shell = |command: &str| ("shell-exec", json!({"command": command}));
        let model = Model::saying([
            call("shell-exec", json!({"command": "echo first"})),
            calls([shell("echo second"), shell("touch began; sleep 60"), shell("touch never")]),
        ]);
        let options =
            ["goal=Deploy it", "usetools=true", "useshell=true", "readwrite=true", "conversation=../c.json"];
        let mut child = command(&folder, &model, &options).stderr(Stdio::null()).spawn().unwrap();
        eventually("the slow call runs", || folder.path("began").exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        exit_of(&mut child);

        let sent = worked(&folder, &["conversation=../c.json"], [text("Done")]);
        assert!(sent[0].has("Deploy it"));
        let results = sent[0].results();
        assert_eq!(results.len(), 4);
        for (result, part) in results.iter().zip(["first", "second", of_the_slow_call, of_the_last_call]) {
            assert_has(result, &[part]);
        }
        assert!(!folder.path("never").exists());
        assert!(!folder.path("../c.json.turn").exists());
    }
}

#[test]
fn a_goal_is_kept_though_its_plan_was_still_being_made() {
    for signal in [Signal::KILL, Signal::TERM] {
        let (folder, model) = (empty(), Model::always(Say::Silence));
        let options = ["goal=Deploy it", "useplanning=true", "forceplanning=true", "conversation=c.json"];
        let mut child = command(&folder, &model, &options).stderr(Stdio::null()).spawn().unwrap();
        eventually("the model is asked", || !model.sent().is_empty());
        kill_process(Pid::from_child(&child), signal).unwrap();
        exit_of(&mut child);
        assert!(worked(&folder, &["conversation=c.json"], [text("Done")])[0].has("Deploy it"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_under_nohup_outlasts_its_terminal() {
    let folder = empty();
    let go = folder.path("go");
    let model = Model::choosing(move |_| {
        eventually("the signal has been sent", || go.exists());
        text("Done")
    });
    let goal = command(&folder, &model, &["goal=Wait", "usetools=true"]);
    let mut nohup = std::process::Command::new("nohup");
    nohup.arg(goal.get_program()).args(goal.get_args()).current_dir(folder.path(""));
    nohup.envs(goal.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut child = nohup.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the model is asked", || !model.sent().is_empty());
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    folder.write("go", "");
    assert!(exit_of(&mut child).success());
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    assert_eq!(u64::from_str_radix(ignored.trim(), 16).unwrap() & 1, 1);
}

#[test]
fn a_log_of_the_first_format_is_recovered_and_a_newer_one_is_left_alone() {
    let sample = || {
        let files = files_below(&project().join("tests/samples/turn-log-v1"));
        Folder::with(files.into_iter().map(|(path, bytes)| (path.display().to_string(), bytes)))
    };
    let folder = sample();
    for _ in 0..2 {
        let sent = worked(&folder, &["conversation=c.json"], [text("Done")]);
        assert_eq!(sent[0].results().len(), 3, "the turn is added once");
        assert!(sent[0].has("The program ended during this turn"));
    }

    let folder = sample();
    let newer = folder.read("c.json.turn").replacen("\"version\":1", "\"version\":2", 1);
    folder.write("c.json.turn", &newer);
    assert_has(&work(&folder, &["conversation=c.json"], []).0.stderr, &["newer format"]);
    assert_eq!(folder.read("c.json.turn"), newer);

    std::fs::remove_file(folder.path("c.json")).unwrap();
    let sent = worked(&folder, &["conversation=c.json"], [text("Done")]);
    assert!(sent[0].results().is_empty(), "a conversation that is deleted stays so");
}
