//! Runs that outlive their process.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::delegation::delegate;
use super::*;
use crate::support::{files_below, project};

fn script() -> Value {
    let deploy = |number: u64| json!({"deploy": {"n": number}});
    json!([deploy(1), {"deploy": {"n": 2}, "deploy ": {"n": 3}}, delegate(json!([deploy(4), deploy(5)])), deploy(1)])
}

fn deployed(tools: &Endpoint) -> Vec<u64> {
    let mut numbers: Vec<_> =
        calls_of(tools, "deploy").iter().map(|own| own["n"].as_u64().unwrap()).collect();
    numbers.sort();
    numbers
}

fn status(folder: &Folder, model: &Model) -> Value {
    run(&mut command(folder, model, &["runstatus=r1"])).json()
}

#[test]
fn killed_at_each_step_in_turn_a_run_resumes_to_the_same_answer_and_repeats_nothing() {
    let (clean, reference) = (remote_tools(), puppet());
    let answer = played(&empty(), &reference, script(), &[&with_remote(&clean), "usedelegation=true"]);
    let requests = reference.sent().len();
    for fatal in 0..requests {
        let (folder, tools, count) = (empty(), remote_tools(), AtomicUsize::new(0));
        let model = Model::choosing(move |sent| {
            if count.fetch_add(1, Ordering::SeqCst) == fatal { Say::Silence } else { follow(sent) }
        });
        let options = [&*with_remote(&tools), "usedelegation=true", "usetools=true"];
        let mut child = goal_command(&folder, &model, &script(), &options)
            .arg("runid=r1")
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the step is reached", || model.sent().len() > fatal);
        assert_eq!(status(&folder, &model)["status"], "running");
        assert_has(&run(command(&folder, &model, &options).arg("resumerun=r1")).stderr, &["another process"]);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(status(&folder, &model)["status"], "interrupted");
        for _ in 0..2 {
            let resumed = run(command(&folder, &model, &options).arg("resumerun=r1"));
            assert_eq!((resumed.code, &resumed.stdout), (0, &answer), "{}", resumed.stderr);
        }
        assert_eq!(
            (deployed(&tools), model.sent().len()),
            (vec![1, 1, 2, 3, 4, 5], requests + 1),
            "killed at {fatal}"
        );
        assert_eq!(status(&folder, &model)["status"], "completed");
    }
}

#[test]
fn a_call_that_was_cut_short_is_reported_and_not_repeated() {
    let (folder, model) = (empty(), puppet());
    let script = json!([{"shell-exec": {"command": "echo once >> log; sleep 20"}}]);
    let start = || goal_command(&folder, &model, &script, &["useshell=true", "readwrite=true", "runid=r1"]);
    let mut child = start().stderr(Stdio::null()).spawn().unwrap();
    eventually("the command runs", || folder.path("log").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    let journal = "home/.openaf-mini-a/runs/r1/journal.jsonl";
    folder.write(journal, folder.read(journal) + "{\"key\":\"torn");
    assert_has(&run(&mut command(&folder, &model, &["resumerun=r1"])).stderr, &["had the server `shell`"]);
    assert_has(&run(&mut command(&folder, &model, &["goal=Another", "runid=r1"])).stderr, &["another goal"]);
    assert_has(&run(&mut start()).stdout, &["may have had its effect"]);
    assert_eq!(folder.read("log"), "once\n");
}

#[test]
fn a_failed_run_resumes_and_a_finished_one_keeps_no_secret() {
    let (folder, is_up) = (empty(), Arc::new(AtomicUsize::new(0)));
    let seen = is_up.clone();
    let model = Model::choosing(move |sent| {
        if sent.results().len() > seen.load(Ordering::SeqCst) {
            Say::Status(400, "", "Down.")
        } else {
            follow(sent)
        }
    });
    let (script, options) = (
        json!([{"echo": {"message": "hi", "password": "hush-hush-1"}}, "Done."]),
        [&*with_mock(&[]), "runid=r1"],
    );
    assert_eq!(play(&folder, &model, script.clone(), &options).code, 1);
    assert_eq!(status(&folder, &model)["status"], "failed");
    is_up.store(1, Ordering::SeqCst);
    assert_eq!(played(&folder, &model, script, &options), "Done.\n");
    let kept: String =
        files_below(&folder.path("home")).values().map(|bytes| String::from_utf8_lossy(bytes)).collect();
    assert!(
        kept.contains("\"tool\":\"echo\"") && !kept.contains("hush-hush") && !kept.contains(KEY),
        "{kept}"
    );
}

#[test]
fn a_run_of_the_first_format_resumes_and_a_newer_one_is_left_alone() {
    let (sample, model) = (files_below(&project().join("tests/samples/run-v1")), puppet());
    let folder =
        Folder::with(sample.iter().map(|(path, bytes)| (format!("runs/r1/{}", path.display()), bytes)));
    let resume = || {
        run(&mut command(
            &folder,
            &model,
            &["resumerun=r1", "runroot=runs", "usetools=true", &with_mock(&[])],
        ))
    };
    assert_eq!((resume().stdout, model.sent().len()), ("Got 41\n".to_owned(), 1));
    let newer = folder.read("runs/r1/state.json").replace("\"version\": 1", "\"version\": 2");
    folder.write("runs/r1/state.json", &newer);
    assert!(resume().stderr.contains("newer format") && folder.read("runs/r1/state.json") == newer);
}

#[test]
fn a_subtask_that_had_failed_stays_failed_and_a_kept_result_keeps_its_handle() {
    let (folder, tools, is_up) = (empty(), remote_tools(), Arc::new(AtomicUsize::new(0)));
    let seen = is_up.clone();
    let model = Model::choosing(move |sent| match sent.results()[..] {
        _ if sent.has("Summarise the result") => text("Short."),
        [] if sent.last().starts_with("[{\"deploy") && seen.load(Ordering::SeqCst) == 0 => {
            Say::Status(400, "", "Down.")
        }
        [_, _] if seen.load(Ordering::SeqCst) == 0 => Say::Status(400, "", "Down."),
        [_, kept] => {
            let handle = kept.split("\"resultFile\":\"").nth(1).unwrap().split('"').next().unwrap();

            calls([("readresult", json!({"resultFile": handle, "op": "head"}))])
        }
        _ => follow(sent),
    });
    let script = json!([delegate(json!([{"deploy": {"n": 1}}])), {"deploy": {"n": 2}}]);
    let options =
        [&*with_remote(&tools), "usedelegation=true", "autodelegation=true", "noisytools=deploy", "runid=r1"];
    assert_eq!(play(&folder, &model, script.clone(), &options).code, 1);
    let before = model.sent().pop().unwrap();
    is_up.store(1, Ordering::SeqCst);
    played(&folder, &model, script, &options);
    assert_has(model.sent().pop().unwrap().last(), &["user=none"]);
    assert_eq!(
        (deployed(&tools), &model.sent().pop().unwrap().results()[..2]),
        (vec![2], &before.results()[..])
    );
}

fn logged_events(folder: &Folder) -> Vec<Value> {
    let path = folder.path("home/.openaf-mini-a/runs/r1/events.jsonl");
    let lines = std::fs::read_to_string(path).unwrap_or_default();
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn a_resumed_run_logs_each_step_and_each_result_once() {
    for is_killed in [true, false] {
        let (folder, model) = (empty(), puppet());
        let is_up = Arc::new(AtomicUsize::new(0));
        let seen = is_up.clone();
        let tools = remote_tools_that(move |tool| {
            if tool == "deploy" {
                eventually("the run is resumed", || seen.load(Ordering::SeqCst) == 1);
            }
        });
        let script = json!([{"deploy": {}, "whoami": {}}, {"whoami": {}}]);
        let start = || goal_command(&folder, &model, &script, &[&with_remote(&tools), "runid=r1"]);
        let mut child = start().stderr(Stdio::null()).spawn().unwrap();
        eventually("the quick call has its result", || {
            logged_events(&folder).iter().any(|event| event["event"] == "result")
        });
        if is_killed {
            child.kill().unwrap();
        } else {
            crate::support::terminate(&child);
        }
        child.wait().unwrap();
        is_up.store(1, Ordering::SeqCst);
        assert_has(&run(&mut start()).stderr, &["✗ deploy: The run was interrupted"]);

        let events = logged_events(&folder);
        let steps = events.iter().filter(|event| event["event"] == "step");
        assert_eq!(steps.map(|event| &event["step"]).collect::<Vec<_>>(), [1, 2, 3]);
        let results_with = |part: &str| {
            let results = events.iter().filter(|event| event["event"] == "result");
            results.filter(|event| event["text"].as_str().unwrap().contains(part)).count()
        };
        assert_eq!(results_with("The run was interrupted"), 1);
        assert_eq!(results_with("user=none"), 2);
    }
}

#[test]
fn a_run_resumes_in_the_folder_where_it_began() {
    let (folder, is_up) = (Folder::with([("a/docs/x", ""), ("b/x", "")]), Arc::new(AtomicUsize::new(0)));
    let seen = is_up.clone();
    let model = Model::choosing(move |sent| match sent.results().len() {
        1 if seen.load(Ordering::SeqCst) == 0 => Say::Status(400, "", "Down."),
        _ => follow(sent),
    });
    let write = |path: &str| json!({"write-file": {"path": path, "content": "x"}});
    let script = json!([write("one.txt"), write("two.txt")]);
    let run_in = |place: &str, options: &[&str]| {
        let usual = ["useutils=true", "readwrite=true", "runid=r1", "runroot=../runs"];
        run(goal_command(&folder, &model, &script, &[&usual, options].concat())
            .current_dir(folder.path(place)))
    };
    assert_eq!(run_in("a", &["utilsroot=docs"]).code, 1);
    is_up.store(1, Ordering::SeqCst);

    assert_has(&run_in("b", &[]).stderr, &["The run's `utilsroot` was"]);
    folder.rename("a", "moved");
    assert_has(&run_in("b", &["utilsroot=docs"]).stderr, &["cannot be entered"]);
    folder.rename("moved", "a");
    let resumed = run_in("b", &["utilsroot=docs"]);
    assert_eq!(resumed.code, 0, "{}", resumed.stderr);
    assert_has(&resumed.stderr, &["/a`, where it began"]);
    assert_eq!(folder.read("a/docs/two.txt"), "x");
    assert_eq!(files_below(&folder.path("b")).len(), 1);
}
