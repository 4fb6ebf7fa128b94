//! `mini-a agent`.

use serde_json::{Value, json};

use super::{assert_has, command, empty, with_mock, worked};
use crate::support::model::{Model, Say, call, text};
use crate::support::{Client, Folder, HttpServer, eventually, new_revision};

fn serve(folder: &Folder, model: &Model, options: &[&str]) -> std::process::Command {
    command(folder, model, &[&["agent", "usetools=true"], options].concat())
}

fn goal(text: &str) -> Value {
    json!({"name": "run-goal", "arguments": {"goal": text}})
}

#[test]
fn one_mini_a_calls_another_as_a_tool() {
    let inner = Model::saying([
        call("current-time", json!({"timezone": "Asia/Tokyo"})),
        Say::With(|sent| text(sent.last())),
    ]);
    let words =
        ["mini-a", "agent", "mcp=time", "usetools=true", "toolprefix=clock-", "tooldesc=Knows the time"];
    let server = format!("mcp={}", json!({"cmd": words, "env": {"OAF_MODEL": inner.definition("")}}));
    let sent =
        worked(&empty(), &[&server], [call("clock-run-goal", json!({"goal": "Tokyo?"})), text("Done")]);
    assert_eq!(sent[0].body["tools"][0]["function"]["description"], "Knows the time");
    assert_has(sent[1].last(), &["+09:00", "status: completed"]);
    assert!(!inner.sent()[0].has("Do the job"));
    assert!(worked(&empty(), &[&server, "policy=(delegation: deny)"], [text("Done")])[0].tools().is_empty());
}

#[test]
fn a_caller_widens_nothing_and_chooses_no_path() {
    let (folder, model) = (empty(), Model::always(text(json!({"steps": ["Rest"]}))));
    let mut client = Client::spawn(&mut serve(
        &folder,
        &model,
        &["mcp=time", "chatbotmode=true", "servername=helper", "servertitle=Helper", "runroot=runs"],
    ));
    let info =
        client.request("initialize", crate::support::hello("2025-06-18"))["result"]["serverInfo"].take();
    assert_eq!((&info["name"], &info["title"]), (&json!("helper"), &json!("Helper")));
    for wider in ["useshell", "readwrite", "mcp", "model", "outfile", "conversation"] {
        client.failure("invalid-argument", "run-goal", json!({"goal": "x", wider: "true"}));
    }
    ["../log", "/tmp/log", ".hidden"]
        .into_iter()
        .for_each(|name| _ = client.failure("forbidden", "run-goal", json!({"goal": "x", "planlog": name})));
    let reply = client.call("run-goal", json!({"goal": "x", "chatbotmode": false, "format": "json"}));
    assert!(
        reply["answer"] == json!({"steps": ["Rest"]})
            && reply["metrics"]["tokens"]["inputTokens"] == 100
            && model.sent()[0].tools().is_empty()
    );
    let reply = client.call("run-goal", json!({"goal": "x", "planmode": true, "planlog": "mine.log"}));
    assert!(
        reply["answer"] == "# Plan: x\n\n1. Rest"
            && reply["planning"]["enabled"] == true
            && folder.read("runs/mine.log").contains("planned")
    );
}

#[test]
fn concurrent_goals_share_their_servers_and_nothing_else() {
    let model = Model::always(Say::With(|sent| match sent.results()[..] {
        [] => call("env", json!({})),
        [env] => text(format!(
            "{} {}",
            sent.messages()[1]["content"].as_str().unwrap().lines().next().unwrap(),
            env.parse::<Value>().unwrap()["pid"]
        )),
        _ => text("Mixed up"),
    }));
    let folder = empty();
    let server =
        HttpServer::spawn(&mut serve(&folder, &model, &[&with_mock(&[]), "onport=0", "stateless=true"]));
    let ask = |number: usize| {
        server.attempt("", "run-goal", json!({"goal": number.to_string()})).unwrap()["answer"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        (0..20)
            .map(|number| scope.spawn(move || ask(number)))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|asking| asking.join().unwrap())
            .collect()
    });
    let pid = answers[0].split_once(' ').unwrap().1;
    assert_eq!(answers, (0..20).map(|number| format!("{number} {pid}")).collect::<Vec<_>>());
}

#[test]
fn a_goal_reaches_no_other_goals_job_and_leaves_none_running() {
    let folder = Folder::with([("slow.sh", "echo $$ > pid; exec sleep 600")]);
    let model = Model::saying([
        call("shell-start", json!({"command": "sh slow.sh"})),
        Say::Silence,
        call("shell-stop", json!({"id": 1})),
        text("Done"),
    ]);
    let mut client = Client::connect(&mut serve(&folder, &model, &["useshell=true", "readwrite=true"]));
    let mut first = goal("First");
    first["_meta"] = json!({"progressToken": "p"});
    let id = client.send("tools/call", first);
    let notices = [(); 3].map(|()| client.receive()["params"]["message"].take());
    assert_eq!(notices, ["Step 1", "Calling `shell-start`", "Step 2"]);
    eventually("the job runs", || {
        model.sent().len() == 2
            && std::fs::read_to_string(folder.path("pid")).is_ok_and(|pid| pid.ends_with('\n'))
    });
    client.call("run-goal", json!({"goal": "Second"}));
    let process = std::path::Path::new("/proc").join(folder.read("pid").trim());
    assert!(model.sent()[3].last().contains("not-found") && process.exists());
    client.send_line(
        &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
            .to_string(),
    );
    eventually("the job ends", || !process.exists());
}

#[test]
fn with_no_model_it_borrows_the_clients_in_both_revisions() {
    let folder = empty();
    let alone = || {
        let mut command = serve(&folder, &Model::saying([]), &[&with_mock(&[])]);
        command.env_remove("OAF_MODEL");
        command
    };
    let said = |action: Value| json!({"role": "assistant", "model": "theirs", "content": {"type": "text", "text": action.to_string()}});
    assert_has(
        &Client::connect(&mut alone()).failure("invalid-option", "run-goal", json!({"goal": "x"})),
        &["OAF_MODEL"],
    );
    let mut old = Client::connect_able(&mut alone(), json!({"sampling": {}}));
    old.answer = said(json!({"action": "final", "answer": "Lent"}));
    assert_eq!(old.call("run-goal", json!({"goal": "x"}))["answer"], "Lent");
    assert_has(&old.asked[0].to_string(), &["sampling/createMessage", "- echo: Repeats"]);

    let (mut new, mut params) = (Client::spawn(&mut alone()), goal("x"));
    params["_meta"] = new_revision(json!({"sampling": {}}));
    let mut reply = new.request("tools/call", params.clone())["result"].take();
    for action in [json!({"action": "count"}), json!({"action": "final", "answer": "Lent"})] {
        assert_eq!(reply["inputRequests"]["answer"]["method"], "sampling/createMessage");
        (params["requestState"], params["inputResponses"]) =
            (reply["requestState"].take(), json!({"answer": said(action)}));
        reply = new.request("tools/call", params.clone())["result"].take();
    }
    assert_eq!(
        (&reply["structuredContent"]["answer"], &reply["structuredContent"]["metrics"]["toolCalls"]),
        (&json!("Lent"), &json!(1))
    );
}

#[test]
fn a_long_goal_runs_as_a_task_that_can_ask_and_be_cancelled() {
    let model = Model::saying([
        call("question", json!({"question": "Which?"})),
        Say::With(|sent| text(sent.last())),
        Say::Silence,
    ]);
    let folder = empty();
    let mut client = Client::spawn(&mut serve(&folder, &model, &["useutils=true"]));
    let mut ask = |method: &str, mut params: Value| {
        params["_meta"] =
            new_revision(json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}));
        client.request(method, params)["result"].take()
    };
    let mut task = json!({"taskId": ask("tools/call", goal("x"))["taskId"]});
    eventually("it asks", || {
        ask("tasks/get", task.clone())["inputRequests"]["question-1"]["params"]["message"] == "Which?"
    });
    ask(
        "tasks/update",
        json!({"taskId": task["taskId"], "inputResponses": {"question-1": {"action": "accept", "content": {"answer": "That"}}}}),
    );
    eventually("it ends", || {
        ask("tasks/get", task.clone())["result"]["structuredContent"]["answer"] == "The user answers: That"
    });
    task["taskId"] = ask("tools/call", goal("y"))["taskId"].take();
    eventually("it works", || ask("tasks/get", task.clone())["statusMessage"] == "Step 1");
    ask("tasks/cancel", task.clone());
    eventually("it stops", || ask("tasks/get", task.clone())["status"] == "cancelled");
}

#[test]
fn an_option_reaches_only_the_server_that_it_is_meant_for() {
    let folder = Folder::with([("proj/src/a.txt", "a")]);
    let options = [
        "useshell=true",
        "useutils=true",
        "usestdutils=true",
        "timeout=900000",
        "utilsroot=proj",
        "fileallow=src",
    ];
    let sent = worked(&folder, &options, [text("done")]);
    assert_eq!(sent.len(), 1);
}
