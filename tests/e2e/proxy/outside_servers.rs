//! The proxy and the tester against servers that were not written here.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{TOOL, calling, command, dispatch, said, start, text};
use crate::support::{Client, Folder, each, eventually, has_own_network, installed, mini_a, project, run};

/// The network is the test's own, so any port is free.
const PORT: u16 = 3900;

struct Listening(Child);

impl Listening {
    fn start(command: &mut Command) -> Listening {
        let child = Listening(
            command
                .env("PORT", PORT.to_string())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually("it listens", || TcpStream::connect(("127.0.0.1", PORT)).is_ok());
        child
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn tester(server: &Value, words: &[&str]) -> Value {
    let ran = run(mini_a(&[&["mcptest", &format!("mcp={server}")], words].concat())
        .env("PATH", std::env::var_os("PATH").unwrap()));
    assert_eq!(ran.code, 0, "{words:?}: {}{}", ran.stdout, ran.stderr);
    ran.json()
}

#[test]
#[ignore = "needs server-everything"]
fn server_everything_works_on_all_three_transports() {
    if !has_own_network() {
        return;
    }
    let program = installed("node_modules/.bin/mcp-server-everything");
    for (mode, transport, server) in [
        ("stdio", "stdio", json!({"command": program})),
        (
            "streamableHttp",
            "streamable-http",
            json!({"type": "remote", "url": format!("http://127.0.0.1:{PORT}/mcp")}),
        ),
        ("sse", "sse", json!({"type": "sse", "url": format!("http://127.0.0.1:{PORT}/sse")})),
        ("sse", "sse", json!({"url": format!("http://127.0.0.1:{PORT}/sse")})),
    ] {
        let listen = || (mode != "stdio").then(|| Listening::start(Command::new(&program).arg(mode)));
        let listening = listen();
        let listed = tester(&server, &["list=true"]);
        assert!(
            listed["transport"] == transport && each(&listed["prompts"], "name").contains(&"simple-prompt"),
            "{listed}"
        );
        assert!(text(&tester(&server, &["--", "get-sum", "a=2", "b=3.5"])).contains("5.5"));

        let servers = [server];
        let mut client = Client::connect_able(&mut command(&servers, &[]), json!({"elicitation": {}}));
        let found = client.call(TOOL, json!({"action": "search", "query": "sum of numbers"}));
        assert_eq!(found["results"][0]["tool"]["name"], "get-sum");
        assert_eq!(
            dispatch(&mut client, calling("get-tiny-image", json!({})))["content"][1]["type"],
            "image"
        );
        client.answer = json!({"action": "accept", "content": {"name": "Grace"}});
        assert!(
            dispatch(&mut client, calling("trigger-elicitation-request", json!({})))
                .to_string()
                .contains("Grace")
        );

        let mut flat = start(&servers, &["mcpproxymode=flat"]);
        assert_eq!(each(&flat.tools(), "name"), each(&listed["tools"], "name"));
        let long = json!({"name": "trigger-long-running-operation", "arguments": {"duration": 0.4, "steps": 4}, "_meta": {"progressToken": 1}});
        let id = flat.send("tools/call", long);
        let before = std::iter::repeat_with(|| flat.receive()).take_while(|message| message["id"] != id);
        assert!(
            before.filter(|message| message["method"] == "notifications/progress").count() >= 3,
            "{mode}"
        );
        let read = flat.request("resources/read", json!({"uri": "demo://resource/dynamic/text/1"}));
        assert!(read["result"]["contents"][0]["text"].is_string(), "{read}");
        let completion = json!({"ref": {"type": "ref/prompt", "name": "completable-prompt"}, "argument": {"name": "department", "value": "Eng"}});
        assert_eq!(
            flat.request("completion/complete", completion)["result"]["completion"]["values"],
            json!(["Engineering"])
        );

        // Fault 63, in the middle of a call.
        let long = json!({"name": "trigger-long-running-operation", "arguments": {"duration": 600, "steps": 3000}, "_meta": {"progressToken": 2}});
        let id = flat.send("tools/call", long);
        while flat.receive()["params"]["progressToken"] != 2 {}
        if listening.is_some() {
            drop(listening);
            let reply =
                std::iter::repeat_with(|| flat.receive()).find(|message| message["id"] == id).unwrap();
            assert!(text(&reply["result"]).contains("was not repeated"), "{reply}");
        }
        let _listening = listen();
        assert_eq!(said(&mut client, "echo", json!({"message": "again"})), "Echo: again", "{mode}");
    }
}

#[test]
#[ignore = "needs the reference filesystem and time servers"]
fn the_reference_filesystem_and_time_servers_work() {
    let folder = Folder::with([("a.txt", "one\ntwo\n")]);
    let files =
        json!({"command": installed("node_modules/.bin/mcp-server-filesystem"), "args": [folder.path("")]});
    let time = json!({"command": installed("venv/bin/mcp-server-time")});
    let path = folder.path("a.txt").display().to_string();
    assert_eq!(text(&tester(&files, &["--", "read_text_file", &format!("path={path}"), "head=1"])), "one");
    assert!(text(&tester(&time, &["--", "get_current_time", "timezone=Asia/Tokyo"])).contains("+09:00"));
    assert_eq!(tester(&time, &["check=true"])["tools"], 2);

    let mut client = start(&[files, time], &[]);
    assert_eq!(said(&mut client, "read_text_file", json!({"path": path})), "one\ntwo\n");
    assert!(said(&mut client, "get_current_time", json!({"time_zone": "Asia/Tokyo"})).contains("+09:00"));
    let kept = client.call(TOOL, json!({"action": "call", "tool": "read_text_file", "arguments": {"path": path}, "resultToFile": true}));
    assert_eq!(kept["preview"], "one\ntwo\n");
}

#[test]
#[ignore = "needs the Python MCP SDK"]
fn a_server_on_the_python_sdk_works_in_both_revisions() {
    if !has_own_network() {
        return;
    }
    let (python, script) = (installed("venv/bin/python"), project().join("tests/servers/python_server.py"));
    let _listening = Listening::start(Command::new(&python).arg(&script).arg(PORT.to_string()));
    for mut server in
        [json!({"cmd": [python, script]}), json!({"url": format!("http://127.0.0.1:{PORT}/mcp")})]
    {
        for protocol in ["2025-06-18", "2026-07-28"] {
            server["protocol"] = protocol.into();
            assert_eq!(tester(&server, &["list=true"])["protocolVersion"], protocol);
            assert_eq!(
                tester(&server, &["--", "shift", "point=(x: 1)", "by=2"])["structuredContent"],
                json!({"x": 3, "y": 0})
            );
            let mut flat = start(std::slice::from_ref(&server), &["mcpproxymode=flat"]);
            let shifted =
                flat.request("tools/call", json!({"name": "shift", "arguments": {"point": "{\"x\": 1}"}}));
            assert_eq!(shifted["result"]["structuredContent"]["x"], 2);
            assert_eq!(
                flat.request("resources/read", json!({"uri": "notes://rust"}))["result"]["contents"][0]["text"],
                "A note on rust."
            );
        }
    }
}

#[test]
#[ignore = "needs the MCP conformance suite"]
fn the_conformance_suites_client_scenarios_pass() {
    if !has_own_network() {
        return;
    }
    let scenarios = "initialize tools_call sse-retry elicitation-sep1034-client-defaults auth/metadata-default auth/metadata-var1 \
        auth/metadata-var2 auth/metadata-var3 auth/basic-cimd auth/scope-from-www-authenticate auth/scope-from-scopes-supported \
        auth/scope-omitted-when-undefined auth/scope-step-up auth/scope-retry-limit auth/token-endpoint-auth-basic \
        auth/token-endpoint-auth-post auth/token-endpoint-auth-none auth/pre-registration auth/2025-03-26-oauth-metadata-backcompat \
        auth/2025-03-26-oauth-endpoint-fallback auth/resource-mismatch auth/offline-access-scope auth/offline-access-not-supported \
        auth/client-credentials-jwt auth/client-credentials-basic";
    let (script, mut failed) = (project().join("tests/clients/conformance_client.py"), Vec::new());
    for mode in ["mcptest", "proxy"] {
        // The proxy leaves a form's defaults to its own client.
        for scenario in
            scenarios.split_whitespace().filter(|name| mode == "mcptest" || !name.contains("elicitation"))
        {
            let (folder, client) = (
                tempfile::tempdir().unwrap(),
                format!("python3 {} {} {mode}", script.display(), env!("CARGO_BIN_EXE_mini-a")),
            );
            let mut suite = Command::new(installed("node_modules/.bin/conformance"));
            let ran = run(suite
                .args(["client", "--command", &client, "--scenario", scenario])
                .current_dir(folder.path()));
            let report = ran.stdout + &ran.stderr;
            failed.extend(
                (ran.code != 0 || !report.contains(" 0 failed"))
                    .then(|| format!("{mode} {scenario}: {report}")),
            );
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}
