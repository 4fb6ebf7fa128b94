//! What passes the proxy is what was sent, and what cannot pass is an error.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::scripted_remote::{ScriptedRemote, Transport};
use super::{TOOL, calling, command, said, start, with};
use crate::support::{Folder, HttpServer, hello, mock, run};

const NUMBERS: &str =
    "[1180591620717411303425,-9223372036854775809,0.1234567890123456789012,1.50,1E+2,1e-400,-0,7,0.25]";
const REMOTES: [Transport; 3] = [Transport::Json, Transport::Events, Transport::LegacySse];

/// The proxy's reply to one request, as text, on STDIO, in an HTTP session, and over stateless HTTP.
fn replies(server: &Value, options: &[&str], request: &str) -> Vec<String> {
    let servers = std::slice::from_ref(server);
    let mut child = command(servers, options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello("2025-06-18")});
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "{greeting}\n{request}").unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    let mut replies: Vec<_> =
        lines.filter(|line| line.starts_with(r#"{"jsonrpc":"2.0","id":1,"#)).take(1).collect();
    drop(stdin);
    child.wait().unwrap();
    for state in ["stateless=false", "stateless=true"] {
        let proxy = HttpServer::spawn(&mut command(servers, &[options, &["onport=0", state]].concat()));
        let greeted = proxy.request(&[], "initialize", hello("2025-06-18"));
        let session =
            greeted.headers.get("mcp-session-id").map(|id| ("Mcp-Session-Id", id.to_str().unwrap()));
        replies.push(proxy.send("POST", "/mcp", session.as_slice(), request).body);
    }
    assert_eq!(replies.len(), 3);
    replies
}

fn assert_numbers_pass(server: &Value, received: impl Fn() -> String) {
    let block = r#"{"type":"text","text":"t","annotations":{"priority":0.50}}"#;
    let line = format!(
        r#"{{"jsonrpc":"2.0","id":ID,"result":{{"content":[{block}],"structuredContent":{{"out":{NUMBERS}}}}}}}"#
    );
    let arguments = format!(r#"{{"in":{NUMBERS},"line":{}}}"#, json!(format!("{line}\n")));
    let dispatched = format!(r#"{{"action":"call","tool":"raw","arguments":{arguments}}}"#);
    for (mode, tool, arguments) in [("flat", "raw", &arguments), ("dispatch", TOOL, &dispatched)] {
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
        );
        for reply in replies(server, &[&format!("mcpproxymode={mode}")], &request) {
            assert!(
                reply.contains(&format!(r#""out":{NUMBERS}"#)) && reply.contains(r#""text":"t""#),
                "{reply}"
            );
        }
    }
    assert_eq!(received().matches(&format!(r#""in":{NUMBERS}"#)).count(), 6, "{}", received());
}

#[test]
fn every_number_keeps_its_digits_both_ways_in_both_modes_on_every_transport() {
    let folder = Folder::with([("log", "")]);
    assert_numbers_pass(&mock("a", &[&format!("log={}", folder.path("log").display())]), || {
        folder.read("log")
    });
    for transport in REMOTES {
        let remote = ScriptedRemote::start(transport);
        assert_numbers_pass(&remote.entry, || remote.received());
    }
}

#[test]
fn numbers_keep_their_digits_in_kept_results_errors_and_single_calls() {
    let folder = Folder::with([("log", "")]);
    let servers = [mock("a", &[&format!("log={}", folder.path("log").display())])];
    let result = format!(r#"{{"content":[],"structuredContent":{{"message":"m","n":{NUMBERS}}}}}"#);
    let mut client = start(&servers, &[]);
    let spilling = with(calling("raw", json!({"result": result})), json!({"resultToFile": true}));
    let file = client.call(TOOL, spilling)["resultFile"].take();
    let read = super::dispatch(&mut client, json!({"action": "readresult", "resultFile": file, "path": "n"}));
    assert!(super::text(&read).contains(NUMBERS), "{read}");
    super::dispatch(&mut client, json!({"action": "call", "tool": "echo", "argumentsFile": file}));
    assert!(folder.read("log").contains(&format!(r#"{{"message":"m","n":{NUMBERS}}}"#)));

    let error = format!(r#"{{"jsonrpc":"2.0","id":ID,"error":{{"code":1,"message":"m","data":{NUMBERS}}}}}"#);
    let refused = super::dispatch(&mut client, calling("raw", json!({"line": error})));
    assert!(super::text(&refused).contains(NUMBERS), "{refused}");

    let arguments = format!(r#"arguments={{"result":{},"in":{NUMBERS}}}"#, json!(result));
    let printed = run(&mut command(&servers, &["--", TOOL, "action=call", "tool=raw", &arguments])).stdout;
    assert!(printed.contains(&format!(r#""n":{NUMBERS}"#)), "{printed}");
    assert!(folder.read("log").contains(&format!(r#""in":{NUMBERS}"#)));
}

#[test]
fn a_spoilt_reply_fails_its_call_and_no_other_on_every_transport() {
    let deep =
        format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"a":{}{}}}}}"#, "[".repeat(200), "]".repeat(200));
    let remotes = REMOTES.map(ScriptedRemote::start);
    for server in remotes.iter().map(|remote| remote.entry.clone()).chain([mock("a", &[])]) {
        let mut client = start(std::slice::from_ref(&server), &[]);
        for line in [
            r#"{"id": ID, "result": {"structuredContent": {"a": NaN}}, "jsonrpc": "2.0"}"#,
            r#"{"result":{"a":Infinity},"id":ID,"jsonrpc":"2.0"}"#,
            r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"te"#,
            "{\"result\":{\"content\":[{\"text\":\"two\nlines\"}]},\"jsonrpc\":\"2.0\",\"id\":ID}",
            "{'jsonrpc': '2.0', 'id': ID, 'result': {'content': []}}",
            r#"{"id":ID,"result":{"content":[]}}"#,
            r#"{"jsonrpc":"2.0","id":ID}"#,
            r#"{"jsonrpc":"2.0","id":ID,"result":null}"#,
            r#"{"jsonrpc":"2.0","id":ID,"result":{"content":"no list"}}"#,
            r#"{"jsonrpc":"2.0","id":ID,"error":"no map"}"#,
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
            &deep,
        ] {
            let outcome = client.attempt(TOOL, calling("raw", json!({"line": format!("{line}\n")})));
            assert_eq!(outcome.unwrap_err()["error"], "upstream-error", "{server} {line}");
        }
        let fine = r#"{"content":[{"type":"text","text":"fine"}]}"#;
        assert_eq!(said(&mut client, "raw", json!({"result": fine})), "fine");
    }
}

#[test]
fn a_reply_is_found_among_what_else_a_server_prints() {
    let reply = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"fine"}]}}"#;
    let mut client = start(&[mock("a", &[])], &[]);
    for line in [
        format!("Loading...{reply}\n"),
        format!("{reply}done\n"),
        format!("{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/message\"}}{reply}\n"),
        format!("Sending {}...\n{reply}\n", &reply[..45]),
        reply.replace("ID", "\"ID\"") + "\n",
        reply.to_owned(),
    ] {
        assert_eq!(said(&mut client, "raw", json!({"line": line})), "fine", "{line}");
    }
}

#[test]
fn a_request_that_ends_without_its_reply_is_an_error() {
    let remote = ScriptedRemote::start(Transport::Json);
    let mut client = start(std::slice::from_ref(&remote.entry), &[]);
    let ok = |kind: &str, body: &str| {
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: {kind}\r\n\r\n{body}")
    };
    let other = r#"{"jsonrpc":"2.0","id":9999,"result":{}}"#;
    for response in [
        "HTTP/1.1 202 Accepted\r\nconnection: close\r\n\r\n".to_owned(),
        ok("application/json", ""),
        ok("application/json", other),
        ok("application/json", r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#),
        ok("text/event-stream", ""),
        ok("text/event-stream", &format!("data: {other}\n\n")),
        ok("text/event-stream", "id: 5\nretry: 10\ndata:\n\n"),
    ] {
        assert!(client.attempt(TOOL, calling("raw", json!({"response": response}))).is_err(), "{response}");
        assert_eq!(said(&mut client, "raw", json!({})), "fine", "{response}");
    }
}
