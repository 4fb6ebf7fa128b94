use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Client, Folder, SERVERS, eventually, exit_of, hello, mini_a, terminate};

const LONG_SLEEP: &str =
    r#"{"name": "sleep", "arguments": {"milliseconds": 600000}, "_meta": {"progressToken": "p"}}"#;

pub fn modern_meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    })
}

fn sleeping_client() -> Client {
    let mut client = Client::connect(&mut mini_a(&["time"]));
    client.send("tools/call", serde_json::from_str(LONG_SLEEP).unwrap());
    assert!(client.request("ping", json!({}))["result"].is_object());
    client
}

#[test]
fn every_revision_is_spoken() {
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Client::spawn(&mut mini_a(&["time"]));
        let result = client.request("initialize", hello(version))["result"].take();
        assert_eq!(
            (&result["protocolVersion"], &result["serverInfo"]["name"]),
            (&json!(version), &json!("mini-a-time"))
        );
        assert_eq!(client.call("sleep", json!({"milliseconds": 1})), json!({"sleptMilliseconds": 1}));
    }
    let mut client = Client::spawn(&mut mini_a(&["time"]));
    let versions =
        client.request("server/discover", json!({"_meta": modern_meta()}))["result"]["supportedVersions"]
            .take();
    assert!(versions.as_array().unwrap().contains(&json!("2026-07-28")));
    let reply = client.request(
        "tools/call",
        json!({"name": "sleep", "arguments": {"milliseconds": 1}, "_meta": modern_meta()}),
    );
    assert_eq!(
        (&reply["result"]["resultType"], &reply["result"]["structuredContent"]["sleptMilliseconds"]),
        (&json!("complete"), &json!(1))
    );
}

#[test]
fn fault_9_tools_are_listed_before_the_index_is_ready_and_logs_stay_off_stdout() {
    let folder = Folder::with(
        (0..1500).map(|n| (format!("p{n}.md"), format!("page{n} {}", "some filler text. ".repeat(200)))),
    );
    let mut client = Client::spawn(&mut folder.command(&["wiki", "wikiroot=wiki", "loglevel=trace"]));
    client.request("initialize", hello("2025-06-18"));
    let search = client.send("tools/call", json!({"name": "search", "arguments": {"query": "page999"}}));
    let list = client.send("tools/list", json!({}));
    assert_eq!(client.receive()["id"], list);
    // The search waited for the whole index: this page is the last to be read.
    let found = client.receive();
    assert_eq!(
        (&found["id"], &found["result"]["structuredContent"]["results"][0]["path"]),
        (&json!(search), &json!("p999.md"))
    );
    assert!(client.log().contains("indexed"));
}

#[test]
fn fault_10_every_malformed_request_is_answered_and_the_next_one_works() {
    let huge =
        format!(r#"{{"jsonrpc":"2.0","id":99,"method":"ping","params":{{"x":"{}"}}}}"#, "x".repeat(17 << 20));
    let deep = format!(r#"{{"jsonrpc":"2.0","id":99,"method":"ping","params":{}}}"#, "[".repeat(10_000));
    let half_meta = r#"{"jsonrpc":"2.0","id":99,"method":"tools/list","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}"#;
    let requests = [
        ("{not json", json!(null)),
        ("[]", json!(null)),
        (&deep, json!(null)),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, json!(null)),
        (r#"{"jsonrpc":"2.0","id":99,"method":"no/such"}"#, json!(99)),
        (r#"{"jsonrpc":"2.0","id":99,"method":"tools/call","params":null}"#, json!(99)),
        (r#"{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{}}"#, json!(99)),
        (r#"{"jsonrpc":"2.0","id":99,"method":"tools/list","params":7}"#, json!(99)),
        (r#"{"jsonrpc":"2.0","id":99,"method":"initialize","params":{}}"#, json!(99)),
        (r#"{"id":"a","method":"ping"}"#, json!("a")),
        (r#"{"jsonrpc":"2.0","id":99,"method":"server/discover"}"#, json!(99)),
        (half_meta, json!(99)),
        (&huge, json!(99)),
    ];
    for server in SERVERS {
        let mut client = Client::spawn(&mut mini_a(&[server]));
        for _before_and_after_initialize in 0..2 {
            client.send_line(r#"{"jsonrpc":"2.0","id":5,"result":{}}"#);
            client.send_line("");
            for (line, id) in &requests {
                client.send_line(line);
                let reply = client.receive();
                assert!(reply["id"] == *id && reply["error"]["code"].is_i64(), "{:.80}: {reply}", line);
            }
            assert!(client.request("initialize", hello("2025-06-18"))["result"].is_object());
        }
        assert!(client.request("tools/list", json!(null))["result"]["tools"].is_array());
    }
}

#[test]
fn null_arguments_and_a_last_line_without_a_line_end_are_understood() {
    let mut client = Client::connect(&mut mini_a(&["time"]));
    let line =
        r#"{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"current-time","arguments":null}}"#;
    client.child.stdin.take().unwrap().write_all(line.as_bytes()).unwrap();
    assert_eq!(client.receive()["result"]["isError"], false);
}

#[test]
fn fault_11_the_server_ends_with_its_input_or_on_a_signal() {
    for server in SERVERS {
        for mut client in [Client::spawn(&mut mini_a(&[server])), Client::connect(&mut mini_a(&[server]))] {
            client.child.stdin = None;
            assert!(exit_of(&mut client.child).success());
        }
    }
    let mut client = sleeping_client();
    client.child.stdin = None;
    assert!(exit_of(&mut client.child).success());

    let mut client = sleeping_client();
    terminate(&client.child);
    assert!(exit_of(&mut client.child).success());
}

#[test]
fn fault_11_an_idle_server_ends_when_its_output_is_closed() {
    let mut child = mini_a(&["wiki"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout = None;
    assert!(exit_of(&mut child).success());
}

#[test]
fn fault_11_the_server_ends_when_its_parent_is_killed_and_the_pipes_stay_open() {
    let mut parent = Command::new("sh");
    parent
        .args(["-c", "\"$0\" time; :", env!("CARGO_BIN_EXE_mini-a")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut parent = parent.spawn().unwrap();
    let (mut stdin, mut stdout) =
        (parent.stdin.take().unwrap(), BufReader::new(parent.stdout.take().unwrap()));
    writeln!(stdin, r#"{{"jsonrpc":"2.0","id":1,"method":"ping"}}"#).unwrap();
    assert!(stdout.read_line(&mut String::new()).unwrap() > 0);
    parent.kill().unwrap();
    parent.wait().unwrap();
    let end_of_output = std::thread::spawn(move || stdout.lines().count());
    eventually("the server closes its output", || end_of_output.is_finished());
}

#[test]
fn fault_17_a_long_call_reports_progress_blocks_nothing_and_can_be_cancelled() {
    let mut client = Client::connect(&mut mini_a(&["time", "audit=true"]));
    let id = client.send("tools/call", serde_json::from_str(LONG_SLEEP).unwrap());
    let (first, second) = (client.receive(), client.receive());
    assert_eq!(
        (&first["method"], &first["params"]["progressToken"]),
        (&json!("notifications/progress"), &json!("p"))
    );
    assert!(second["params"]["progress"].as_f64() > first["params"]["progress"].as_f64());
    client.call("current-time", json!({}));

    client.send_line(
        &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
            .to_string(),
    );
    eventually("the call stops", || client.log().contains(r#""outcome":"cancelled""#));
    client.call("current-time", json!({}));
}

#[test]
fn toon_is_the_same_result_as_text_only() {
    let folder = Folder::with([("a.md", "# A: b, c\n\nalpha \"one\"\n"), ("b.md", "alpha")]);
    let expected = folder.serve(&[]).call("search", json!({"query": "alpha"}));
    let mut client = folder.serve(&["toon=true"]);
    let result =
        client.request("tools/call", json!({"name": "search", "arguments": {"query": "alpha"}}))["result"]
            .take();
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(result.get("structuredContent").is_none() && text.contains("results[2]"), "{result}");
    assert_eq!(toon_format::decode_default::<Value>(text).unwrap(), expected);
    assert!(client.tools()[0].get("outputSchema").is_none());
}
