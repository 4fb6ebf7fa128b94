//! What the wiki, memory and tools pages may do.

use serde_json::{Value, json};

use super::Web;
use crate::agent::{assert_has, empty};
use crate::support::model::{Model, text};
use crate::support::{Folder, each, eventually, files_below, mini_a, mock, run};

fn call(server: &str, name: &str, arguments: Value) -> Value {
    json!({"server": server, "name": name, "arguments": arguments})
}

#[test]
fn a_server_gets_the_same_check_as_in_the_tester() {
    let (folder, mcp) = (empty(), format!("mcp={}", mock("a", &["odd"])));
    let report = run(&mut mini_a(&["mcptest", &mcp, "check=true"])).json();
    let web = Web::start(&folder, &Model::always(text("")), &[&mcp]);
    let described = web.post("/api/server", json!({"server": "a"}));
    assert_has(&each(&described["findings"], "rule").join(" "), &["duplicate", "root", "boolean-schema"]);
    // Only the tester compiles schemas.
    let portability =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] != "invalid-schema");
    assert_eq!(
        (&described["findings"], &described["tokens"]),
        (&Value::from_iter(portability.cloned()), &report["schemaTokens"])
    );
}

#[test]
fn a_page_keeps_to_the_policy_and_cannot_write_a_read_only_wiki() {
    let folder = Folder::with([("a.md", "# A\n[b](b.md)")]);
    let before = files_below(&folder.path(""));
    let web = Web::start(
        &folder,
        &Model::always(text("")),
        &["usewiki=true", "mcp=time", "policy=(deniedTools: [current-time])"],
    );
    assert_eq!(
        web.post("/api/servers", json!({})),
        json!({"servers": ["wiki", "time"], "guests": ["wiki-ops"]})
    );
    assert!(
        !each(&web.post("/api/server", json!({"server": "time"}))["tools"], "name").contains(&"current-time")
    );
    assert!(web.post("/api/call", call("time", "current-time", json!({})))["error"].is_string());
    assert_eq!(
        web.post("/api/call", call("wiki-ops", "lint", json!({})))["result"]["structuredContent"]["summary"]
            ["errors"],
        1
    );
    assert!(
        web.post("/api/call", call("wiki-ops", "edit", json!({"path": "b.md", "content": "B"})))["error"]
            .is_string()
    );
    assert_has(
        web.post("/api/connect", json!({"mcp": "shell"}))["error"].as_str().unwrap(),
        &["webadvanced"],
    );

    let address = format!("/{}", web.post("/api/atlas", json!({}))["url"].as_str().unwrap());
    let atlas = web.server.send("GET", &address, &[], "");
    assert!(
        atlas.body.contains("\"a.md\"")
            && atlas.headers["content-security-policy"].to_str().unwrap().contains("sandbox")
    );
    assert_eq!(web.server.send("GET", &address, &[], "").status, 404, "its address works once");
    assert_eq!(files_below(&folder.path("")), before);
}

#[test]
fn a_header_keeps_peoples_memories_apart() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let web =
        Web::start(&folder, &model, &["usememory=true", "memorysessionheader=X-User", "memoryreflect=false"]);
    let note = json!({"value": "The parrot is called Polly", "scope": "session", "SESSION": "bob"});
    web.post_with(&[("x-user", "ada")], "/api/call", call("memory", "memory_write", note));
    for (user, knows) in [("ada", true), ("bob", false), ("", false)] {
        let found = web.post_with(
            &[("x-user", user)],
            "/api/call",
            call("memory", "memory_search", json!({"session": "ada"})),
        );
        web.post_with(
            &[("x-user", user)],
            "/prompt",
            json!({"uuid": format!("of-{user}"), "prompt": "What is the parrot called?"}),
        );
        web.finished(&format!("of-{user}"));
        assert_eq!(
            (found.to_string().contains("Polly"), model.sent().pop().unwrap().has("Polly")),
            (knows, knows),
            "{user}"
        );
    }
    assert_eq!(web.post("/api/memory-pack", json!({}))["code"], "forbidden");
    assert_eq!(
        web.post("/api/call", call("memory", "memory_pack", json!({"op": "export", "file": "a.zip"})))["code"],
        "forbidden"
    );
}

#[test]
fn the_memory_page_needs_the_approvals_that_the_operator_asks_for() {
    let (folder, options) = (
        empty(),
        [
            "usememory=true",
            "requireapproval=memory_write",
            "approvaltimeout=1",
            "policy=(deniedTools: [memory_forget])",
        ],
    );
    let web = Web::start(&folder, &Model::always(text("")), &options);
    assert_eq!(
        web.post("/api/call", call("memory", "memory_write", json!({"value": "Unapproved"})))["code"],
        "timeout"
    );
    assert_eq!(
        web.post("/api/call", call("memory", "memory_forget", json!({"id": "a"})))["code"],
        "forbidden"
    );
    assert_eq!(
        web.post("/api/call", call("memory", "memory_search", json!({})))["result"]["structuredContent"]["results"],
        json!([])
    );
}

#[test]
fn advanced_commands_change_one_conversation_and_last() {
    let (folder, model) = (Folder::with([("notes.txt", "on the server")]), Model::always(text("Fine")));
    let web = Web::start(&folder, &model, &["webadvanced=true"]);
    assert_has(&web.ask("a", "/set rules Speak softly"), &["Speak softly"]);
    web.ask("a", "/set workertoken hush-0123456789");
    assert_has(&web.ask("a", "/set webtoken x"), &["only on the command line"]);
    web.ask("a", "/sett model (key: hush-too)");
    web.ask("a", "Read @notes.txt");
    web.ask("b", "Hello");
    assert!(!web.finished("a").to_string().contains("hush"));
    assert_eq!(web.post("/api/connect", json!({"mcp": "time"}))["added"], json!(["time"]));
    assert_eq!(web.post("/api/call", call("time", "current-time", json!({})))["result"]["isError"], false);
    web.stop();

    let stored = files_below(&folder.path("../home"));
    assert!(stored.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("hush")));
    Web::start(&folder, &model, &["webadvanced=true"]).ask("a", "Again");
    let heard = |text| model.sent().iter().map(|sent| sent.has(text)).collect::<Vec<_>>();
    assert_eq!(
        (heard("Speak softly"), heard("on the server")),
        (vec![true, false, true], vec![true, false, true])
    );
}

/// Each route that reaches a server, with the tool and the connection by which a rule names what it does.
fn routes_to_servers() -> [(&'static str, Value, &'static str, &'static str); 5] {
    let of_kind =
        |server: &str, kind: &str, name: &str| json!({"server": server, "kind": kind, "name": name});
    [
        ("/api/memory-pack", json!({}), "memory_pack", "memory"),
        ("/api/atlas", json!({}), "graph", "wiki"),
        ("/api/call", of_kind("wiki", "resource", "wiki:a.md"), "read", "wiki"),
        ("/api/call", of_kind("memory", "resource", "memory://context"), "memory_context", "memory"),
        ("/api/call", of_kind("mock", "prompt", "any"), "prompts/get", "mock"),
    ]
}

fn with_guard(folder: &Folder, guard: &str) -> Web {
    let mcp = format!("mcp={}", mock("mock", &[]));
    let options = ["usewiki=true", "wikiaccess=rw", "usememory=true", "webadvanced=true", &mcp, guard];
    Web::start(folder, &Model::always(text("")), &options)
}

#[test]
fn every_route_to_a_server_waits_for_its_approval() {
    let folder = Folder::with([("a.md", "# A")]);
    let tools = routes_to_servers().map(|(_, _, tool, _)| tool).join(",");
    let web = with_guard(&folder, &format!("requireapproval={tools}"));
    for (path, mut body, ..) in routes_to_servers() {
        body["ticket"] = "t".into();
        let url = web.server.url(path);
        let request = std::thread::spawn(move || {
            crate::support::send("POST", &url, &[("x-mini-a-token", super::TOKEN)], &body.to_string())
        });
        let question = || web.post("/api/questions", json!({"owner": "t"}))["questions"][0]["id"].clone();
        eventually(path, || question().is_string());
        web.post("/api/answer", json!({"id": question(), "action": "decline"}));
        assert_has(&request.join().unwrap().body, &["has denied it"]);
    }
}

#[test]
fn every_route_and_command_keeps_to_a_policy_that_denies_its_server() {
    let folder = Folder::with([("a.md", "# A")]);
    let web = with_guard(&folder, "policy=(deniedTools: [wiki, wiki-ops, memory, mock])");
    for (path, body, _, connection) in routes_to_servers() {
        assert_eq!(web.post(path, body)["code"], "forbidden", "{path} to {connection}");
    }
    assert_eq!(web.post("/api/server", json!({"server": "wiki"}))["resources"], json!([]));
    for command in
        ["/wiki read a.md", "/wiki reindex", "/graph stats", "/stats memory", "/ingest a.md", "/dream memory"]
    {
        web.ask("a", command);
        let history = web.finished("a")["history"].take();
        assert_eq!(history.as_array().unwrap().last().unwrap()["event"], "❌", "{command}: {history}");
    }
}

#[test]
fn numbers_keep_their_digits_on_the_way_to_a_tool() {
    let (folder, recorder) = (empty(), super::recorder());
    let mcp = format!("mcp={}", json!({"id": "recorder", "url": recorder.url, "auth": {"type": "none"}}));
    let web = Web::start(&folder, &Model::always(text("")), &[&mcp]);
    let arguments = r#"{"id":123456789012345678901234567890,"price":1.10,"more":[1234567890123456789,1e3]}"#;
    let body = format!(r#"{{"server":"recorder","name":"record","arguments":{arguments}}}"#);
    let reply = web.server.send("POST", "/api/call", &[("x-mini-a-token", super::TOKEN)], &body).json();
    assert_has(
        reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}")),
        &[arguments],
    );
}
