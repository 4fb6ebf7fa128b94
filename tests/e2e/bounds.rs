//! No request, and no number of them, takes more than its share of memory.

use serde_json::json;

use crate::http::open_post;
use crate::support::{Client, HttpServer, eventually, hello, mini_a, peak_mib};

const BYTES: usize = 15_000_000;

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

fn call(arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"name":"sleep","arguments":{arguments}}},"id":9}}"#
    )
}

/// Requests of about 15 MB, each with what its refusal says.
fn shapes() -> Vec<(String, &'static str)> {
    let long = "x".repeat(BYTES);
    let nested = format!("{}{}", "[".repeat(100), "]".repeat(100));
    let small = list("0", BYTES / 2);
    vec![
        (call(&format!(r#"{{"milliseconds":"{long}"}}"#)), "whole number"),
        (call(&format!(r#"{{"milliseconds":"{}"}}"#, r"\n".repeat(BYTES / 2))), "whole number"),
        (call(&format!(r#"{{"{long}":1}}"#)), "Unknown argument"),
        (
            call(&format!(r#"{{"milliseconds":[{},"{}"]}}"#, list(&nested, 990), &long[200_000..])),
            "whole number",
        ),
        (call(&format!(r#"{{"milliseconds":{small}}}"#)), "100000 JSON values"),
        (call(&format!(r#"{{"a":{{"$serde_json::private::RawValue":"{small}"}}}}"#)), "100000 JSON values"),
        (list(&call("{}"), BYTES / 100), "100000 JSON values"),
        (format!(r#"{{"jsonrpc":"2.0","id":9,"method":"{long}"}}"#), "at most 4194304 bytes"),
    ]
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_request_of_any_shape_is_answered_within_150_mb() {
    for (request, answer) in shapes() {
        let server = HttpServer::start("time", &[]);
        let reply = server.send("POST", "/mcp", &[], &request).body;
        assert!(reply.contains(answer) && reply.len() < 2000, "{answer}: {}", &reply[..200]);
        assert!(peak_mib(&server.child) < 143, "{answer}: {}", peak_mib(&server.child));

        let mut client = Client::connect(&mut mini_a(&["time"]));
        client.send_line(&request);
        let reply = client.receive();
        assert!(
            reply.to_string().contains(answer) && (reply["id"] == 9 || request.starts_with('[')),
            "{reply}"
        );
        assert!(peak_mib(&client.child) < 143, "{answer}: {}", peak_mib(&client.child));
    }
}

#[test]
fn unfinished_bodies_share_one_quota_and_leave_small_calls_alone() {
    let server = HttpServer::start("time", &[]);
    let padding = " ".repeat(BYTES);
    let held: Vec<_> = (0..8).map(|_| open_post(&server, BYTES + 1, &padding)).collect();
    let large = call(r#"{"milliseconds":1}"#) + &padding;
    eventually("the quota is used up", || server.send("POST", "/mcp", &[], &large).status == 503);
    assert_eq!(server.send("POST", "/mcp", &[], &call(r#"{"milliseconds":1}"#)).status, 200);
    drop(held);
    eventually("the quota is free again", || server.send("POST", "/mcp", &[], &large).status == 200);
}

#[test]
fn the_routes_beside_the_protocol_count_values_too() {
    let model = "model=(type: openai, model: m, key: k, url: 'http://127.0.0.1:1')";
    let server = HttpServer::start("agent", &[model]);
    let body = format!(r#"{{"messages":{}}}"#, list("{}", 100_000));
    let refused = server.send("POST", "/v1/chat/completions", &[], &body);
    assert_eq!((refused.status, &refused.json()["error"]), (413, &json!("too-large")));
}

#[test]
fn abandoned_sessions_make_room_and_a_working_one_stays() {
    let server = HttpServer::start("proxy", &["mcp=time", "mcplazy=true"]);
    let open = || {
        let greeted = server.request(&[], "initialize", hello("2025-06-18"));
        greeted.headers["mcp-session-id"].to_str().unwrap().to_owned()
    };
    let status =
        |session: &str| server.request(&[("Mcp-Session-Id", session)], "tools/list", json!({})).status;
    let working = open();
    assert_eq!(status(&working), 200);
    let abandoned: Vec<_> = (0..1030).map(|_| open()).collect();
    assert_eq!([&working, &abandoned[0], &abandoned[1029]].map(|session| status(session)), [200, 404, 200]);

    let mut heavy = hello("2025-06-18");
    heavy["clientInfo"]["title"] = "x".repeat(20_000).into();
    assert_eq!(server.request(&[], "initialize", heavy).status, 400);
}
