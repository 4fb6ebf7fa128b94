use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::stdio::modern_meta;
use crate::support::{HttpServer, Response, eventually, exit_of, hello, mini_a, refusal, run, terminate};

fn nap(server: &HttpServer, headers: &[(&str, &str)]) -> Response {
    server.request(headers, "tools/call", json!({"name": "sleep", "arguments": {"milliseconds": 1}}))
}

fn metrics(server: &HttpServer) -> String {
    server.send("GET", "/metrics", &[], "").body
}

/// Sends a POST's head and `body`, and leaves the connection open.
pub fn open_post(server: &HttpServer, length: usize, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    write!(stream, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
    stream
}

#[test]
fn health_and_metrics_are_served_beside_the_protocol() {
    let server = HttpServer::start("time", &[]);
    assert_eq!(server.send("GET", "/healthz", &[], "").json(), json!({"status": "ok"}));
    assert_eq!(nap(&server, &[]).json()["result"]["structuredContent"], json!({"sleptMilliseconds": 1}));
    server.request(&[], "tools/call", json!({"name": "sleep"}));
    server.request(&[], "tools/call", json!({"name": "made-up"}));
    let metrics = metrics(&server);
    for line in [
        r#"mini_a_tool_calls_total{tool="sleep",outcome="ok"} 1"#,
        r#"mini_a_tool_calls_total{tool="sleep",outcome="invalid-argument"} 1"#,
        r#"mini_a_tool_call_seconds_count{tool="sleep"} 2"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    assert!(!metrics.contains("made-up"));
}

#[test]
fn the_newest_revision_needs_no_handshake() {
    let server = HttpServer::start("wiki", &[]);
    let headers =
        [("MCP-Protocol-Version", "2026-07-28"), ("Mcp-Method", "tools/call"), ("Mcp-Name", "context")];
    let reply =
        server.request(&headers, "tools/call", json!({"name": "context", "_meta": modern_meta()})).json();
    assert_eq!(reply["result"]["structuredContent"]["access"], "ro", "{reply}");
}

#[test]
fn a_token_guards_the_protocol_and_reaches_no_log() {
    let mut server = HttpServer::start("time", &["apitoken=hunter2", "loglevel=trace", "audit=true"]);
    for wrong in ["Bearer hunter", "Bearer hunter22", "Basic hunter2", "hunter2", "Bearer "] {
        assert_eq!(nap(&server, &[("Authorization", wrong)]).status, 401, "{wrong}");
    }
    assert_eq!(nap(&server, &[]).headers["WWW-Authenticate"], "Bearer");
    assert_eq!(nap(&server, &[("Authorization", "bearer hunter2")]).status, 200);
    assert_eq!(server.send("GET", "/healthz", &[], "").status, 200);

    terminate(&server.child);
    assert!(exit_of(&mut server.child).success());
    eventually("the call is audited", || server.log().contains(r#""tool":"sleep""#));
    assert!(!server.log().contains("hunter"), "{}", server.log());
}

#[test]
fn host_and_origin_must_be_allowed() {
    let server = HttpServer::start("time", &["allowedhosts=wiki.example,other.example"]);
    for (header, status) in [
        (("Host", "evil.example"), 403),
        (("Origin", "https://evil.example"), 403),
        (("Origin", "null"), 403),
        (("Host", "wiki.example:8443"), 200),
        (("Origin", "https://other.example"), 200),
        (("Origin", "http://localhost:6274"), 200),
    ] {
        assert_eq!(nap(&server, &[header]).status, status, "{header:?}");
        assert_eq!(server.send("GET", "/metrics", &[header], "").status, status, "{header:?}");
    }
}

#[test]
fn an_open_address_needs_a_token_and_a_taken_port_is_named() {
    for server in ["wiki", "time"] {
        assert!(
            refusal(&[server, "onport=0", "host=0.0.0.0"])
                .contains("Set `apitoken`, or `allowanonymous=true`")
        );
    }
    let first = HttpServer::start("time", &[]);
    let second = run(&mut mini_a(&["time", &format!("onport={}", first.port)]));
    assert!(second.code == 1 && second.stderr.contains("Cannot listen"), "{}", second.stderr);
}

#[test]
fn fault_10_bad_bodies_get_errors() {
    let server = HttpServer::start("time", &[]);
    let not_json = server.send("POST", "/mcp", &[], "{not json");
    assert_eq!((not_json.status, &not_json.json()["error"]["code"]), (400, &json!(-32700)));
    assert_eq!(server.request(&[], "no/such", json!({})).json()["error"]["code"], -32601);
    assert_eq!(server.request(&[], "tools/call", json!(null)).json()["error"]["code"], -32602);

    let mut status = String::new();
    BufReader::new(open_post(&server, 1 << 30, "")).read_line(&mut status).unwrap();
    assert!(status.contains("413"), "{status}");
    assert_eq!(nap(&server, &[]).status, 200);
}

#[test]
fn fault_16_a_client_outlives_a_restart() {
    let first = HttpServer::start("time", &[]);
    assert!(!first.request(&[], "initialize", hello("2025-06-18")).headers.contains_key("Mcp-Session-Id"));
    drop(first);
    let second = HttpServer::start("time", &[]);
    let reply = nap(&second, &[("MCP-Protocol-Version", "2025-06-18"), ("Mcp-Session-Id", "from-before")]);
    assert_eq!((reply.status, &reply.json()["result"]["isError"]), (200, &json!(false)));
}

#[test]
fn fault_17_progress_is_streamed_and_a_disconnect_cancels() {
    let server = HttpServer::start("time", &[]);
    let call = |milliseconds: u64| json!({"name": "sleep", "arguments": {"milliseconds": milliseconds}, "_meta": {"progressToken": 1}});
    let streamed = server.request(&[], "tools/call", call(1800)).body;
    assert!(
        streamed.contains("notifications/progress") && streamed.contains("sleptMilliseconds"),
        "{streamed}"
    );

    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call(600_000)}).to_string();
    let connection = open_post(&server, body.len(), &body);
    eventually("the call runs", || metrics(&server).contains("mini_a_tool_calls_running 1"));
    drop(connection);
    eventually("the call stops", || metrics(&server).contains("mini_a_tool_calls_running 0"));
}
