//! `mcpprogcall`.

use serde_json::{Value, json};

use super::{calling, command, dispatch, start};
use crate::support::{Client, Folder, each, eventually, exit_of, mock, send};

struct Bridge {
    proxy: Client,
    port: String,
}

impl Bridge {
    fn start(servers: &[Value], options: &[&str]) -> Bridge {
        let options = [&["mcpprogcall=true", "mcpproxywait=30000"], options].concat();
        let mut proxy = Client::connect(command(servers, &options).env("MINI_A_PTC_TOKEN", "hunter2"));
        let port = proxy.log().split("127.0.0.1:").nth(1).unwrap().trim().to_owned();
        Bridge { proxy, port }
    }

    fn ask(&self, path: &str, body: Value) -> (u16, Value) {
        let (method, url) =
            (if body.is_null() { "GET" } else { "POST" }, format!("http://127.0.0.1:{}{path}", self.port));
        let response = send(method, &url, &[("X-Mini-A-Token", "hunter2")], &body.to_string());
        (response.status, response.json())
    }
}

#[test]
fn scripts_list_search_and_call_with_the_token_only() {
    let mut bridge = Bridge::start(&[mock("a", &[])], &["mcpprogcallbatchmax=3", "mcpprogcallresultttl=2"]);
    let url = format!("http://127.0.0.1:{}/list-tools", bridge.port);
    for (header, status) in [
        (("X-Other", "hunter2"), 403),
        (("X-Mini-A-Token", "wrong"), 403),
        (("Authorization", "Bearer hunter2"), 200),
    ] {
        assert_eq!(send("GET", &url, &[header], "").status, status);
    }
    assert!(bridge.ask("/list-tools?schema=1", Value::Null).1["tools"][0]["inputSchema"].is_object());
    assert_eq!(
        each(&bridge.ask("/search-tools?q=open+tickets", Value::Null).1["tools"], "name"),
        ["list_issues"]
    );
    let (_, echoed) = bridge.ask("/call-tool", json!({"name": "echo", "params": {"mesage": "hi"}}));
    assert_eq!(
        (&echoed["ok"], &echoed["result"]["structuredContent"]),
        (&json!(true), &json!({"message": "hi"}))
    );

    let calls = json!([{"id": "x", "name": "fail"}, {"name": "nothing"}, {"name": "big", "params": {"text": "é", "times": 5000}}]);
    let results = bridge.ask("/call-tools-batch", json!({"calls": calls})).1["results"].take();
    assert_eq!(
        (&results[0]["id"], &results[0]["ok"], &results[1]["error"]),
        (&json!("x"), &json!(false), &json!("not-found"))
    );
    let kept = format!("/result/{}", results[2]["resultId"].as_str().unwrap());
    assert_eq!(bridge.ask(&kept, Value::Null).1["result"]["content"][0]["text"], "é".repeat(5000));
    bridge.proxy.failure(
        "not-found",
        super::TOOL,
        json!({"action": "readresult", "resultFile": results[2]["resultId"]}),
    );
    assert_eq!(bridge.ask("/call-tools-batch", json!({"calls": vec![json!({"name": "crash"}); 4]})).0, 400);
    eventually("the result expires", || {
        std::thread::sleep(std::time::Duration::from_millis(2100));
        bridge.ask(&kept, Value::Null).0 == 404
    });
    assert!(!bridge.proxy.log().contains("hunter2"));
}

#[test]
fn fault_15_filters_and_approvals_hold_for_scripts() {
    let bridge = Bridge::start(
        &[mock("a", &[]), json!("shell checkall=true")],
        &["mcpproxydeny=env", "mcpprogcalltools=e*,shell-exec"],
    );
    assert_eq!(each(&bridge.ask("/list-tools", Value::Null).1["tools"], "name"), ["echo", "shell-exec"]);
    for name in ["env", "crash", "a__crash"] {
        assert_eq!(bridge.ask("/call-tool", json!({"name": name})).0, 403);
    }
    let (_, refused) = bridge.ask("/call-tool", json!({"name": "shell-exec", "params": {"command": "true"}}));
    assert!(
        refused["ok"] == false && refused["message"].as_str().unwrap().contains("cannot ask"),
        "{refused}"
    );
}

#[test]
fn a_random_token_is_told_to_the_shell_and_to_a_private_file() {
    use std::os::unix::fs::PermissionsExt;
    let mut proxy = start(&[json!("shell 'env=(OWN: kept)'"), mock("a", &[])], &["mcpprogcall=true"]);
    let path = proxy.log().split("its token is in ").nth(1).unwrap().trim().to_owned();
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let token = std::fs::read_to_string(&path).unwrap().rsplit('=').next().unwrap().to_owned();
    let ran = dispatch(&mut proxy, calling("shell-exec", json!({"command": "echo $OWN $MINI_A_PTC_TOKEN"})));
    assert_eq!(ran["structuredContent"]["result"]["structuredContent"]["stdout"], format!("kept {token}"));
    assert!(!super::said(&mut proxy, "env", json!({})).contains(token.trim()));
    proxy.child.stdin.take();
    exit_of(&mut proxy.child);
    assert!(!std::path::Path::new(&path).exists());
}

#[test]
fn a_scripts_numbers_keep_their_digits() {
    let folder = Folder::with([("log", "")]);
    let bridge = Bridge::start(&[mock("a", &[&format!("log={}", folder.path("log").display())])], &[]);
    let url = format!("http://127.0.0.1:{}/call-tool", bridge.port);
    let call = r#"{"name": "echo", "params": {"message": "a", "count": 1180591620717411303425}}"#;
    send("POST", &url, &[("X-Mini-A-Token", "hunter2")], call);
    assert!(folder.read("log").contains(r#""count":1180591620717411303425"#), "{}", folder.read("log"));
}
