//! A2A, served and used.

use std::collections::HashSet;
use std::sync::Barrier;

use super::*;
use crate::support::{Client, each};

fn rpc(server: &HttpServer, headers: Headers, method: &str, params: Value) -> Value {
    post(
        server,
        "/a2a/v1/rpc",
        headers,
        json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}),
    )
    .json()
}

#[test]
fn a_context_carries_history_for_its_own_caller_only() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &[]);
    let (kim, lee) = (&[("Authorization", "Bearer kim")], &[("Authorization", "Bearer lee")]);
    let send = |who: Headers, answer: &str| {
        let mut sending = message(&json!([answer]));
        sending["message"]["contextId"] = "shared-name".into();
        rpc(&server, who, "SendMessage", sending)["result"]["task"].take()
    };
    let first = send(kim, "The code is 4711.");
    assert_eq!(
        (&first["status"]["state"], &first["artifacts"][0]["parts"]),
        (&json!("TASK_STATE_COMPLETED"), &json!([{"text": "The code is 4711."}]))
    );
    for (who, remembers) in [(lee, false), (kim, true)] {
        send(who, "Next.");
        assert_eq!(model.sent().pop().unwrap().has("4711"), remembers);
    }
    for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
        assert_eq!(rpc(&server, lee, method, json!({"id": first["id"]}))["error"]["code"], -32001);
    }
    let page = rpc(&server, kim, "ListTasks", json!({"pageSize": 1}))["result"].take();
    let last = rpc(&server, kim, "ListTasks", json!({"pageToken": page["nextPageToken"]}))["result"].take();
    assert_eq!(
        (&page["totalSize"], each(&last["tasks"], "id"), &last["nextPageToken"]),
        (&json!(2), vec![first["id"].as_str().unwrap()], &json!(""))
    );
    for (method, params, code) in [
        ("CancelTask", json!({"id": first["id"]}), -32002),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
        ("SendMessage", json!({"message": {"parts": [{"url": "file:///x"}]}}), -32005),
        ("SendMessage", json!({"message": {"parts": []}}), -32602),
        ("Nothing", json!({}), -32601),
    ] {
        assert_eq!(rpc(&server, kim, method, params)["error"]["code"], code, "{method}");
    }
}

#[test]
fn a_task_waits_for_an_approval_that_only_a_data_part_gives() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let server = serve(&folder, &model, &[&with_remote(&tools), "requireapproval=deploy"]);
    let task = rpc(&server, &[], "SendMessage", message(&json!([{"deploy": {}}])))["result"]["task"].take();
    assert_eq!(task["status"]["state"], "TASK_STATE_INPUT_REQUIRED");
    let reply = |part: Value| {
        rpc(&server, &[], "SendMessage", json!({"message": {"taskId": task["id"], "parts": [part]}}))
    };
    let decision = json!({"decision_id": task["metadata"]["approvals"][0]["decision_id"], "approved": true});
    assert_eq!(
        (&reply(json!({"text": decision.to_string()}))["error"]["code"], calls_of(&tools, "deploy").len()),
        (&json!(-32004), 0)
    );
    assert_eq!(
        reply(json!({"data": decision}))["result"]["task"]["artifacts"][0]["parts"][0]["text"],
        "Got user=none"
    );
}

#[test]
fn the_a2a_server_offers_an_agent_as_tools_and_does_not_repeat_a_slow_task() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &["apitoken=sesame"]);
    let mut command = folder.command(&["a2a", &format!("agents={}", server.url("")), "apitoken=sesame"]);
    let mut client = Client::connect(&mut command).checking("a2a");
    assert_eq!(each(&client.call("a2a-agents", json!({}))["agents"], "name"), ["mini-a"]);
    let done =
        client.call("a2a-task", json!({"agent": "mini-a", "input": "[\"Hello.\"]", "skill": "run-goal"}));
    assert_eq!(
        (&done["state"], &done["output"], &done["artifacts"]),
        (&json!("completed"), &json!("Hello."), &json!(1))
    );
    assert_has(
        &client.failure("timeout", "a2a-task", json!({"agent": "mini-a", "input": "[null]", "timeout": 1})),
        &["Do not send it again"],
    );
    client.failure("not-found", "a2a-task", json!({"agent": "other", "input": "x"}));
    assert_eq!(model.sent().len(), 2);
}

#[test]
fn the_a2a_server_puts_an_approval_to_its_user() {
    let (folder, tools) = (empty(), remote_tools());
    let server = serve(&folder, &puppet(), &[&with_remote(&tools), "requireapproval=deploy"]);
    let mut client = Client::connect_able(
        &mut folder.command(&["a2a", &format!("agents={}", server.url(""))]),
        json!({"elicitation": {}}),
    );
    let waiting = client.call(
        "a2a-task",
        json!({"agent": "mini-a", "input": json!([{"deploy": {"to": "prod"}}]).to_string()}),
    );
    client.send(
        "tools/call",
        json!({"name": "a2a-task", "arguments": {"agent": "mini-a", "taskId": waiting["taskId"]}}),
    );
    let question = client.receive();
    assert_has(question["params"]["message"].as_str().unwrap(), &["deploy", "prod"]);
    client.send_line(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {}}})
            .to_string(),
    );
    assert_eq!(client.receive()["result"]["structuredContent"]["output"], "Got user=none");
}

/// Sends one message to each of `servers` at once, and gives the ids of the tasks that they answer with.
pub fn send_at_once(servers: &[&HttpServer], headers: Headers, sending: &Value) -> HashSet<String> {
    let start = Barrier::new(servers.len());
    let urls: Vec<_> = servers.iter().map(|server| server.url("/a2a/v1/message:send")).collect();
    let send = |url: &String| {
        start.wait();
        let reply = crate::support::send("POST", url, headers, &sending.to_string()).json();
        assert_eq!(reply["task"]["status"]["state"], "TASK_STATE_COMPLETED", "{reply}");
        reply["task"]["id"].as_str().unwrap().to_owned()
    };
    std::thread::scope(|scope| {
        let senders: Vec<_> = urls.iter().map(|url| scope.spawn(|| send(url))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    })
}

#[test]
fn a_repeated_message_id_starts_no_second_task() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let server = serve(&folder, &model, &[&with_remote(&tools)]);
    let mut sending = message(&json!([{"deploy": {}}]));
    let ids = send_at_once(&[&server; 8], &[], &sending);
    assert_eq!(ids.len(), 1);
    let later = rpc(&server, &[], "SendMessage", sending.clone());
    assert!(ids.contains(later["result"]["task"]["id"].as_str().unwrap()));
    let streamed: Vec<_> = server.events("/a2a/v1/message:stream", &[], &sending).collect();
    assert_eq!(streamed.last().unwrap().1["statusUpdate"]["status"]["state"], "TASK_STATE_COMPLETED");
    assert_eq!(calls_of(&tools, "deploy").len(), 1);

    let of_another_caller = send_at_once(&[&server], &[("Authorization", "Bearer lee")], &sending);
    assert!(of_another_caller.is_disjoint(&ids));
    sending["message"]["parts"][0]["text"] = json!([{"deploy": {"to": "prod"}}]).to_string().into();
    let refused = rpc(&server, &[], "SendMessage", sending);
    assert_has(refused["error"]["message"].as_str().unwrap(), &["`messageId`"]);
    assert_eq!(calls_of(&tools, "deploy").len(), 2);
}

/// An agent whose card names `url`, and which answers each message with `task`, or with 404 if that is null.
fn agent_with(url: &str, task: Value) -> Endpoint {
    let url = url.to_owned();
    Endpoint::answering(move |received| match received.path() {
        path if path.contains("agent-card.json") => {
            let interface = json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
            (200, json!({"name": "other", "supportedInterfaces": [interface]}))
        }
        path if path.starts_with("/rpc") && !task.is_null() => {
            (200, json!({"jsonrpc": "2.0", "id": 1, "result": {"task": task}}))
        }
        _ => (404, Value::Null),
    })
}

fn client_of(address: &str) -> Client {
    Client::connect(&mut crate::support::mini_a(&["a2a", &format!("agents={address}")]))
}

fn finished(artifacts: Value) -> Value {
    json!({"id": "t", "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": artifacts})
}

fn output_of(task: Value) -> String {
    let done =
        client_of(&agent_with("/rpc", task).url).call("a2a-task", json!({"agent": "other", "input": "x"}));
    done["output"].as_str().unwrap().to_owned()
}

#[test]
fn the_output_of_an_aura_agent_is_its_answer_once() {
    let artifact = |id: &str, name: &str, texts: &[&str]| json!({"artifactId": id, "name": name, "parts": Value::from_iter(texts.iter().map(|text| json!({"text": text})))});
    let thought = artifact("reasoning_1", "reasoning", &["Pods, then."]);
    let call = artifact("tool_call_7", "pods", &["Tool was called: pods"]);
    let usage = artifact("scratchpad_main", "Scratchpad Usage", &[]);
    let pieces = artifact("response", "Response", &["I will look. ", "Two are ", "down."]);
    let whole = artifact("final", "Final Info", &["Two are down."]);
    for (artifacts, expected) in [
        (json!([thought, pieces, call, usage, whole]), "Two are down."),
        (json!([thought, pieces, call]), "I will look. Two are down."),
        (json!([pieces, artifact("final", "Final Info", &[""])]), "I will look. Two are down."),
        // Another agent may use the same ids for results that differ.
        (
            json!([artifact("response", "", &["Yes."]), artifact("final", "", &["The draft."])]),
            "Yes.\nThe draft.",
        ),
        (json!([artifact("reasoning_1", "", &["A proof."])]), "A proof."),
    ] {
        assert_eq!(output_of(finished(artifacts)), expected);
    }
}

#[test]
fn each_file_of_a_result_is_named_and_one_of_text_is_shown() {
    let link =
        json!({"url": "https://files.example/r.pdf", "filename": "r.pdf", "mediaType": "application/pdf"});
    let named = "[file: r.pdf, application/pdf, at https://files.example/r.pdf]";
    for (part, expected) in [
        (link.clone(), named),
        (
            json!({"kind": "file", "file": {"uri": "https://files.example/r.pdf", "name": "r.pdf", "mimeType": "application/pdf"}}),
            named,
        ),
        (
            json!({"raw": "YSxiCjEsMgo=", "filename": "t.csv"}),
            "[file: t.csv, 8 bytes]\na,b\n1,2\n[end of file]",
        ),
        (json!({"url": "data:text/plain;base64,aGk"}), "[file: 2 bytes]\nhi\n[end of file]"),
        (
            json!({"file": {"bytes": "_wD-", "name": "c.png"}}),
            "[file: c.png, 3 bytes that are not text, and so are not shown]",
        ),
        (json!({"raw": "?"}), "[file: with content that is not valid base64]"),
    ] {
        assert_eq!(output_of(finished(json!([{"parts": [part]}]))), expected);
    }
    let mut task = finished(json!([{"parts": [{"text": "Done."}]}]));
    task["status"]["message"] = json!({"parts": [link]});
    assert_eq!(output_of(task), format!("Done.\n{named}"));
    let mut task = finished(json!([{"parts": [link]}]));
    task["status"] =
        json!({"state": "TASK_STATE_INPUT_REQUIRED", "message": {"parts": [{"text": "Sign it?"}]}});
    assert_eq!(output_of(task), format!("Sign it?\n{named}"));

    let worker = agent_with("/rpc", finished(json!([{"parts": [link]}])));
    let script = json!([super::delegation::delegate(json!("Report."))]);
    assert_has(
        &played(&empty(), &puppet(), script, &[&format!("workers={}", worker.url), "usea2a=true"]),
        &[named],
    );
}

#[test]
fn the_query_of_a_card_is_kept_and_its_other_host_is_named() {
    let elsewhere = Endpoint::answering(|_| (500, Value::Null));
    let agent = agent_with(&format!("{}/rpc?agent=a%20b&key=card", elsewhere.url), Value::Null);
    let mut client = client_of(&format!("{}?key=given", agent.url));
    let listed = client.call("a2a-agents", json!({}));
    let failure = client.failure("upstream-error", "a2a-task", json!({"agent": "other", "input": "x"}));
    for said in [listed["agents"][0]["notice"].as_str().unwrap(), &failure] {
        assert_has(said, &[&format!("names {}", elsewhere.url), &format!("requests go to {}", agent.url)]);
    }
    assert_eq!(agent.received().pop().unwrap().path(), "/rpc?key=given&agent=a%20b");
    assert!(elsewhere.received().is_empty());
}

#[test]
fn long_cards_and_outputs_stay_within_what_a_client_takes() {
    let reply = |client: &mut Client, tool: &str, arguments: Value| {
        let mut reply = client.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(reply["result"]["content"][0]["text"].as_str().unwrap().len() < 50_000);
        reply["result"]["structuredContent"].take()
    };
    let wordy = Endpoint::answering(|_| {
        let skill = json!({"id": "a", "description": "word ".repeat(200), "examples": vec!["word"; 100]});
        let interface = json!({"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
        (200, json!({"name": "wordy", "skills": vec![skill; 50], "supportedInterfaces": [interface]}))
    });
    let listed = reply(&mut client_of(&[&*wordy.url; 5].join(",")), "a2a-agents", json!({}));
    assert_eq!(
        (&listed["agents"][4]["skillCount"], &listed["agents"][4]["skills"][0]["id"]),
        (&json!(50), &json!("a"))
    );

    let long = agent_with(
        "/rpc",
        finished(json!([{"artifactId": "a", "parts": [{"text": "\"1\",".repeat(30_000)}]}])),
    );
    let done = reply(&mut client_of(&long.url), "a2a-task", json!({"agent": "other", "input": "x"}));
    assert_eq!(done["nextOffset"], done["output"].as_str().unwrap().len());
}

#[test]
fn a_long_answer_that_has_no_task_can_be_read_to_its_end() {
    let answer = "word ".repeat(14_000) + "énd";
    let message =
        json!({"messageId": "m", "contextId": "c", "role": "ROLE_AGENT", "parts": [{"text": answer}]});
    let agent = Endpoint::answering(move |received| match received.path().contains("agent-card.json") {
        true => {
            let interface = json!({"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
            (200, json!({"name": "other", "supportedInterfaces": [interface]}))
        }
        false => (200, json!({"jsonrpc": "2.0", "id": 1, "result": {"message": message}})),
    });
    let mut client = client_of(&agent.url);
    let asking = json!({"agent": "other", "input": "x"});
    let mut reply = |arguments: &Value| {
        client.request("tools/call", json!({"name": "a2a-task", "arguments": arguments}))["result"]["structuredContent"].take()
    };
    let start = reply(&asking);
    let requests = agent.received().len();
    let reading = json!({"agent": "other", "taskId": start["taskId"], "offset": start["nextOffset"]});
    let rest = reply(&reading);
    assert_eq!((&start["nextOffset"], &rest["nextOffset"]), (&json!(48_000), &Value::Null));
    assert!([&start, &rest].map(|part| part["output"].as_str().unwrap()).concat() == answer);
    assert_eq!(agent.received().len(), requests);
    for _ in 0..100 {
        reply(&asking);
    }
    client.failure("not-found", "a2a-task", reading);

    let once = ["a2a", &format!("agents={}", agent.url), "--", "a2a-task", "agent=other", "input=x"];
    assert!(run(&mut crate::support::mini_a(&once)).json()["output"] == answer);
}
