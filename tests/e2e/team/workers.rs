//! `workermode`, and a parent's workers.

use super::delegation::delegate;
use super::*;
use crate::support::redis::free_port;
use crate::support::{each, exit_of, terminate};

#[test]
fn the_originals_routes_run_report_and_cancel_a_task() {
    let (folder, model) = (empty(), puppet());
    let mut command = command(
        &folder,
        &model,
        &[
            "workermode=true",
            "onport=0",
            "usetools=true",
            "apitoken=sesame",
            "workerskills=time",
            "maxconcurrent=1",
        ],
    );
    let (server, token) = (HttpServer::spawn(&mut command), &[("Authorization", "Bearer sesame")]);
    let info = server.send("GET", "/info", &[], "").json();
    assert_eq!(
        (each(&info["skills"], "id"), &info["auth"], &info["limits"]["maxConcurrent"]),
        (vec!["run-goal", "time"], &json!("bearer"), &json!(1))
    );
    assert_eq!(server.send("GET", "/.well-known/agent.json", &[], "").json()["protocolVersion"], "0.4.0");
    assert_eq!(post(&server, "/task", &[], json!({"goal": "x"})).status, 401);
    for bad in
        [json!({}), json!({"goal": "x".repeat(10_001)}), json!({"goal": "x", "args": {"useshell": true}})]
    {
        assert_eq!(post(&server, "/task", token, bad).status, 400);
    }
    let submit = |body: Value| json!({"taskId": post(&server, "/task", token, body).json()["taskId"]});
    let reaches = |task: &Value, status: &str| {
        eventually(status, || post(&server, "/status", token, task.clone()).json()["status"] == status)
    };
    let stuck = submit(json!({"goal": "[null]"}));
    reaches(&stuck, "running");
    let next = submit(json!({"goal": r#"["{\"a\": 1}"]"#, "args": {"format": "json", "maxsteps": 3}}));
    reaches(&next, "queued");
    assert_eq!(post(&server, "/result", token, stuck.clone()).status, 400);
    assert_eq!(post(&server, "/cancel", token, stuck).json()["status"], "cancelled");
    reaches(&next, "completed");
    assert_eq!(post(&server, "/result", token, next).json()["result"]["answer"], json!({"a": 1}));
    reaches(&submit(json!({"goal": "[null]", "timeout": 0.2})), "timeout");
    assert_eq!(post(&server, "/status", token, json!({"taskId": "none"})).status, 404);

    let id = post(&server, "/message:send", token, message(&json!(["Carried."]))).json()["task"]["id"].take();
    eventually("its answer", || {
        server
            .send("GET", &format!("/tasks?id={}", id.as_str().unwrap()), token, "")
            .body
            .contains("artifactId")
    });
    assert_eq!(server.send("GET", "/tasks", token, "").json()["tasks"].as_array().unwrap().len(), 4);
}

#[test]
fn apiallow_goes_by_the_connection_and_not_by_a_header() {
    let server = serve(&empty(), &puppet(), &["workermode=true", "apiallow=10.0.0.0/8"]);
    for path in ["/task", "/mcp", "/v1/chat/completions", "/a2a/v1/rpc"] {
        assert_eq!(post(&server, path, &[("X-Forwarded-For", "10.0.0.1")], json!({})).status, 403);
    }
}

#[test]
fn workers_register_are_picked_by_skill_and_take_their_leave() {
    let (folder, model, port) = (empty(), puppet(), free_port());
    let parent = serve(&folder, &model, &[&format!("workerreg={port}"), "workerregtoken=sesame"]);
    let [(mut first, of_first), (_second, of_second)] = ["sql", "time"].map(|skill| {
        let (own, url) = (puppet(), format!("workerregurl=http://127.0.0.1:{port}"));
        (
            serve(
                &folder,
                &own,
                &["workermode=true", &format!("workerskills={skill}"), &url, "workerregtoken=sesame"],
            ),
            own,
        )
    });
    let list = |headers: Headers| {
        crate::support::send("GET", &format!("http://127.0.0.1:{port}/worker-list"), headers, "")
    };
    let count_is = |count: u64| {
        eventually("workers", || {
            list(&[("Authorization", "Bearer sesame")]).json()["metrics"]["total"] == count
        })
    };
    count_is(2);
    assert_eq!(list(&[]).status, 401);
    let wanting = |skill, goal: &str| json!({"delegate-subtask": {"goal": json!([goal]).to_string(), "skills": [skill]}});
    let answer = post(
        &parent,
        "/v1/chat/completions",
        &[],
        said(&json!([wanting("time", "One."), wanting("time", "Two."), wanting("art", "Three.")])),
    );
    assert_has(&answer.body, &["One.", "Two.", "lacks the skill"]);
    assert_eq!((of_first.sent().len(), of_second.sent().len()), (0, 2));
    terminate(&first.child);
    exit_of(&mut first.child);
    count_is(1);
}

#[test]
fn a_task_whose_outcome_is_unknown_is_never_sent_again() {
    for (on_task, on_status, sent, outcome) in
        [(0, 200, 1, "unknown"), (502, 200, 1, "unknown"), (202, 404, 1, "unknown"), (202, 200, 2, "failed")]
    {
        let worker = Endpoint::answering(move |asked| match asked.path().trim_start_matches("/twin") {
            "/info" => (200, json!({"name": "w"})),
            "/task" => (on_task, json!({"taskId": "t"})),
            _ => (on_status, json!({"status": "failed", "result": {"error": "It broke."}})),
        });
        let answer = played(
            &empty(),
            &puppet(),
            json!([delegate(json!([]))]),
            &[&format!("workers={0},{0}/twin", worker.url)],
        );
        assert_has(&answer, &[&format!("status: {outcome}")]);
        assert_eq!(
            worker.received().iter().filter(|asked| asked.path().ends_with("/task")).count(),
            sent,
            "{on_task} {on_status}"
        );
    }
}

#[test]
fn a_worker_keeps_to_its_parents_policy_and_one_that_cannot_gets_nothing() {
    let (folder, model) = (empty(), puppet());
    let worker = serve(&folder, &model, &["workermode=true", "shellworker=true", "readwrite=true"]);
    let (workers, script) = (
        format!("workers={}", worker.url("")),
        json!([delegate(json!([{"shell-exec": {"command": "touch made"}}]))]),
    );
    for narrowing in [
        "policy=(shell: deny)",
        "readwrite=false",
        "checkall=true",
        "shellban=touch",
        "routerdeny=shell_execution",
    ] {
        played(&folder, &model, script.clone(), &[&workers, "adaptiverouting=true", narrowing]);
        assert!(!folder.path("made").exists(), "{narrowing}");
    }
    played(&folder, &model, script.clone(), &[&workers]);
    assert!(folder.path("made").exists());
    let older = Endpoint::answering(|_| (200, json!({"name": "w"})));
    assert_has(
        &played(&folder, &model, script, &[&format!("workers={}", older.url), "policy=(shell: deny)"]),
        &["cannot keep to"],
    );
    assert!(older.received().iter().all(|asked| asked.path() == "/info"));
}

#[test]
fn a_task_that_failed_after_a_change_is_not_sent_again() {
    let (folder, tools) = (empty(), remote_tools());
    let failing =
        Model::choosing(
            |sent| if sent.results().is_empty() { follow(sent) } else { Say::Status(400, "", "Down.") },
        );
    let worker = serve(&folder, &failing, &["workermode=true", &with_remote(&tools)]);
    for (count, transport) in [(1, "usea2a=false"), (2, "usea2a=true")] {
        let answer = played(
            &folder,
            &puppet(),
            json!([delegate(json!([{"deploy": {}}]))]),
            &[&format!("workers={}", worker.url("")), transport],
        );
        assert!(answer.contains("Down.") && calls_of(&tools, "deploy").len() == count, "{answer}");
    }
}
