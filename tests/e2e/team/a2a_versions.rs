//! A2A 0.3 beside 1.0, and what the specification asks of a server beyond the usual calls.

use super::*;
use crate::support::each;
use crate::support::redis::{PASSWORD, Redis};

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": "r", "method": method, "params": params})
}

fn older_message(script: &Value) -> Value {
    let mut sending = message(script);
    sending["message"]["role"] = "user".into();
    sending["message"]["parts"][0]["kind"] = "text".into();
    sending
}

fn get(server: &HttpServer, path: &str) -> Value {
    server.send("GET", &format!("/a2a/v1/{path}"), &[], "").json()
}

#[test]
fn a_client_of_0_3_is_served_at_the_root_under_the_same_guards() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &["apitoken=sesame", "callerheaders=x-user"]);
    let kim: Headers = &[("Authorization", "Bearer sesame"), ("x-user", "kim")];
    let lee: Headers = &[("Authorization", "Bearer sesame"), ("x-user", "lee")];
    let ask = |who, method: &str, params| post(&server, "/", who, request(method, params)).json();
    let card = server.send("GET", "/.well-known/agent-card.json", &[], "").json();
    assert_eq!((&card["url"], &card["preferredTransport"]), (&json!(server.url("/")), &json!("JSONRPC")));
    assert_eq!(post(&server, "/", &[], request("message/send", older_message(&json!(["Hi."])))).status, 401);
    assert!(model.sent().is_empty());

    let task = ask(kim, "message/send", older_message(&json!(["Hi."])))["result"].take();
    assert_eq!(
        [&task["kind"], &task["status"]["state"], &task["history"][0]["role"]],
        ["task", "completed", "user"]
    );
    assert_eq!(task["artifacts"][0]["parts"], json!([{"kind": "text", "text": "Hi."}]));
    let id = json!({"id": task["id"]});
    assert_eq!(ask(kim, "tasks/get", id.clone())["result"], task);
    task_once(&server, kim, task["id"].as_str().unwrap(), "COMPLETED");
    for method in ["tasks/get", "tasks/cancel", "tasks/resubscribe"] {
        assert_eq!(ask(lee, method, id.clone())["error"]["code"], -32001, "{method}");
    }

    let configured = |configuration| {
        let mut sending = older_message(&json!([null]));
        sending["configuration"] = configuration;
        sending
    };
    let stuck = ask(kim, "message/send", configured(json!({"blocking": false})))["result"].take();
    assert_eq!(ask(kim, "tasks/cancel", json!({"id": stuck["id"]}))["result"]["status"]["state"], "canceled");
    let file = json!({"message": {"parts": [{"kind": "file", "file": {"uri": "file:///x"}}]}});
    for (method, params, code) in [
        ("message/send", configured(json!({"pushNotificationConfig": {"url": "x"}})), -32003),
        ("message/send", configured(json!({"blocking": "no"})), -32602),
        ("message/send", file, -32005),
        ("tasks/pushNotificationConfig/set", json!({}), -32003),
        ("GetTask", id, -32601),
    ] {
        assert_eq!(ask(kim, method, params)["error"]["code"], code, "{method}");
    }
}

#[test]
fn a_stream_of_0_3_is_final_at_an_approval_and_goes_on_with_the_decision() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let server = serve(&folder, &model, &[&with_remote(&tools), "requireapproval=deploy"]);
    let stream = |params| -> Vec<Value> {
        let events = server.events("/", &[], &request("message/stream", params));
        events.map(|(_, mut event)| event["result"].take()).collect()
    };
    let waiting = stream(older_message(&json!([{"deploy": {}}, "Deployed."]))).pop().unwrap();
    assert_eq!((&waiting["status"]["state"], &waiting["final"]), (&json!("input-required"), &json!(true)));
    let parts = &waiting["status"]["message"]["parts"];
    assert_eq!(each(parts, "kind"), ["text", "data"]);

    let decision = json!({"decision_id": parts[1]["data"]["approvals"][0]["decision_id"], "approved": true});
    let events = stream(
        json!({"message": {"taskId": waiting["taskId"], "parts": [{"kind": "data", "data": decision}]}}),
    );
    let [first, .., answer, last] = &events[..] else { panic!("{events:?}") };
    assert_eq!(
        [&first["kind"], &answer["kind"], &last["kind"]],
        ["task", "artifact-update", "status-update"]
    );
    assert_eq!(
        [&answer["artifact"]["parts"][0]["text"], &last["status"]["state"]],
        ["Deployed.", "completed"]
    );
    assert_eq!(calls_of(&tools, "deploy").len(), 1);
}

#[test]
fn a_version_that_the_path_does_not_serve_is_refused() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &[]);
    for (path, method, version, code) in [
        ("/a2a/v1/rpc", "GetTask", "9.0", -32009),
        ("/a2a/v1/rpc", "GetTask", "1.1", -32009),
        ("/a2a/v1/rpc", "GetTask", "0.3", -32009),
        ("/a2a/v1/rpc?A2A-Version=9.0", "GetTask", "", -32009),
        ("/a2a/v1/rpc", "GetTask", "1.0.2", -32001),
        ("/", "tasks/get", "1.0", -32009),
        ("/", "tasks/get", "0.3", -32001),
    ] {
        let reply = post(&server, path, &[("A2A-Version", version)], request(method, json!({"id": "none"})));
        assert_eq!(reply.json()["error"]["code"], code, "{path} {version}");
    }
    let refused = post(&server, "/a2a/v1/message:send", &[("A2A-Version", "9.0")], message(&json!(["Hi."])));
    assert!(refused.status == 400 && model.sent().is_empty());
    for (path, code, status, reason) in [
        ("tasks?a2a-version=2.0", 400, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"),
        ("extendedAgentCard", 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"),
        ("tasks/none", 404, "NOT_FOUND", "TASK_NOT_FOUND"),
        ("tasks/none?historyLength=-1", 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
        ("tasks?status=TASK_STATE_RUNNING", 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
        ("tasks?pageToken=x", 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
    ] {
        let error = get(&server, path)["error"].take();
        assert_eq!(
            json!([error["code"], error["status"], error["details"][0]["reason"]]),
            json!([code, status, reason]),
            "{path}"
        );
    }
}

#[test]
fn tasks_are_listed_by_their_last_update_and_a_page_survives_a_change() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &[]);
    let [first, second, third] = [(); 3].map(|()| start_task(&server, &[], json!([null])));
    let cancel = |id: &str| {
        // Times are in milliseconds, and each change needs one of its own.
        std::thread::sleep(std::time::Duration::from_millis(5));
        assert_eq!(post(&server, &format!("/a2a/v1/tasks/{id}:cancel"), &[], json!({})).status, 200);
    };
    cancel(&third);
    cancel(&first);
    let page = get(&server, "tasks?A2A-Version=1.0&later=1&page_size=1&status=TASK_STATE_CANCELED");
    assert_eq!((each(&page["tasks"], "id"), &page["totalSize"]), (vec![&*first], &json!(2)));
    cancel(&second);
    let rest = get(&server, &format!("tasks?pageToken={}", page["nextPageToken"].as_str().unwrap()));
    assert_eq!((each(&rest["tasks"], "id"), &rest["nextPageToken"]), (vec![&*third], &json!("")));
    assert_eq!(each(&get(&server, "tasks")["tasks"], "id"), [&*second, &*first, &*third]);

    for (length, has_history) in [(0, false), (1, true)] {
        let mut sending = message(&json!(["Hi."]));
        sending["configuration"] = json!({"historyLength": length});
        let sent = post(&server, "/a2a/v1/message:send", &[], sending.clone()).json();
        let (_, streamed) = server.events("/a2a/v1/message:stream", &[], &sending).next().unwrap();
        assert_eq!([sent, streamed].map(|reply| reply["task"]["history"].is_array()), [has_history; 2]);
    }
}

#[test]
#[ignore = "needs Redis"]
fn stored_tasks_of_the_first_format_open_and_list() {
    let redis = Redis::start("redis", &[]);
    let sample: Value = serde_json::from_str(include_str!("../../samples/redis-tasks-v1.json")).unwrap();
    for (key, value) in sample.as_object().unwrap() {
        match value.as_str() {
            Some(text) => redis.ask(&["set", key, text]),
            None => redis.ask(&[vec!["rpush", key], each(value, "")].concat()),
        };
    }
    let (folder, model) = (empty(), puppet());
    let url = format!("sessionstoreurl=redis://:{PASSWORD}@127.0.0.1:{}", redis.port);
    let server = serve(&folder, &model, &["sessionstore=redis", &url]);
    let tasks = get(&server, "tasks?contextId=trip&includeArtifacts=true")["tasks"].take();
    assert_eq!(
        [&tasks[0]["status"]["state"], &tasks[1]["artifacts"][0]["parts"][0]["text"]],
        ["TASK_STATE_CANCELED", "Lisbon."]
    );
    assert_eq!(get(&server, "tasks?includeArtifacts=true")["tasks"], tasks);
    let older = post(&server, "/", &[], request("tasks/get", json!({"id": tasks[1]["id"]}))).json();
    assert_eq!(older["result"]["history"][0]["parts"][0]["text"], "Name the capital of Portugal.");
}
