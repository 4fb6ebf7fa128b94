//! Over HTTP, a job belongs to the session that has started it.

use serde_json::json;

use super::command;
use crate::support::{Folder, HttpServer, eventually, hello};

#[test]
fn a_job_is_seen_by_its_session_alone_and_ends_with_it() {
    let folder = Folder::with([("a", "")]);
    let server = HttpServer::spawn(&mut command(&folder, &["onport=0", "readwrite=true"]));
    let [first, second] = [(); 2].map(|()| {
        let reply = server.request(&[], "initialize", hello("2025-06-18"));
        let session = reply.headers["Mcp-Session-Id"].to_str().unwrap().to_owned();
        let initialized = r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#;
        server.send("POST", "/mcp", &[("Mcp-Session-Id", &session)], initialized);
        session
    });
    let call = |session: &str, tool: &str, arguments| {
        server
            .request(
                &[("Mcp-Session-Id", session)],
                "tools/call",
                json!({"name": tool, "arguments": arguments}),
            )
            .body
    };
    call(
        &first,
        "shell-start",
        json!({"command": "trap 'touch ended' TERM; touch started; sleep 600 & wait"}),
    );
    call(&first, "shell-exec", json!({"command": "seq 30000"}));
    eventually("the job starts", || folder.path("started").exists());
    assert!(call(&first, "shell-output", json!({})).contains("sleep 600"));
    assert!(call(&second, "shell-output", json!({})).contains(r#""jobs":[]"#));
    for (tool, arguments) in [
        ("shell-output", json!({"id": 1})),
        ("shell-output", json!({"id": 2, "offset": 0})),
        ("shell-input", json!({"id": 1, "text": "x"})),
        ("shell-stop", json!({"id": 1})),
    ] {
        assert!(call(&second, tool, arguments).contains("not-found"), "{tool}");
    }
    assert!(!folder.path("ended").exists());
    server.send("DELETE", "/mcp", &[("Mcp-Session-Id", &first)], "");
    eventually("the job ends", || folder.path("ended").exists());
}
