//! What passes through a call, and what is checked on the way.

use serde_json::{Value, json};

use super::{TOOL, calling, dispatch, said, start, text, with};
use crate::support::{Folder, eventually, mini_a, mock, run};

#[test]
fn fault_64_arguments_structure_errors_and_images_pass_unchanged() {
    let mut client = start(&[mock("a", &[])], &[]);
    let given = json!({"message": "", "other": null, "deep": {"list": [1.5, "007", {}], "": false}});
    let result = dispatch(&mut client, calling("echo", given.clone()));
    let expected = json!({
        "action": "call",
        "connection": {"id": "a", "alias": "c1", "serverInfo": {"name": "mock", "version": "1"}},
        "tool": "echo",
        "arguments": given,
        "result": {"content": result["content"], "structuredContent": given},
        "resultFormat": "json",
    });
    assert_eq!((text(&result), &result["structuredContent"]), (&*given.to_string(), &expected));

    let failed = dispatch(&mut client, calling("fail", json!({})));
    assert_eq!((&failed["isError"], text(&failed)), (&json!(true), "It went wrong."));
    assert_eq!(failed["structuredContent"]["error"], "It went wrong.");
    assert_eq!(failed["structuredContent"]["result"]["structuredContent"], json!({"code": 5}));

    let picture = dispatch(&mut client, calling("picture", json!({})));
    assert_eq!(picture["content"][1], json!({"type": "image", "data": "R0lGODdh", "mimeType": "image/gif"}));
    assert_eq!(
        (&picture["_meta"], picture.to_string().matches("R0lGODdh").count()),
        (&json!({"trace": 1}), 1)
    );
    assert!(client.failure("upstream-error", TOOL, calling("reject", json!({}))).contains("Not today."));
}

#[test]
fn fault_64_progress_and_cancellation_pass_through() {
    for mode in ["mcpproxymode=dispatch", "mcpproxymode=flat"] {
        let folder = Folder::with([("log", "")]);
        let mut client = start(&[mock("a", &[&format!("log={}", folder.path("log").display())])], &[mode]);
        let request = |tool: &str| match mode.ends_with("flat") {
            true => json!({"name": tool, "_meta": {"progressToken": "p", "trace": "t1"}}),
            false => {
                json!({"name": TOOL, "arguments": with(calling(tool, json!({})), json!({"meta": {"trace": "t1"}})), "_meta": {"progressToken": "p"}})
            }
        };
        let id = client.send("tools/call", request("progress"));
        let before = std::iter::repeat_with(|| client.receive()).take_while(|message| message["id"] != id);
        let notices: Vec<_> = before
            .filter(|message| message["method"] == "notifications/progress")
            .map(|notice| notice["params"].clone())
            .collect();
        assert_eq!(
            notices,
            [1.0, 2.0, 3.0]
                .map(|step| json!({"progressToken": "p", "progress": step, "total": 3.0, "message": "step"}))
        );

        let id = client.send("tools/call", request("hang"));
        eventually("the call arrives", || folder.read("log").contains("hang"));
        client.send_line(
            &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
                .to_string(),
        );
        eventually("the cancellation arrives", || folder.read("log").contains("notifications/cancelled"));
        let log: Vec<Value> = folder
            .read("log")
            .lines()
            .rev()
            .filter(|line| !line.contains("tools/list"))
            .map(|line| line.parse().unwrap())
            .collect();
        assert_eq!(
            (&log[0]["params"]["requestId"], &log[1]["params"]["_meta"]["trace"]),
            (&log[1]["id"], &json!("t1"))
        );
    }
}

#[test]
fn a_reply_that_is_odd_or_unreadable_costs_one_call_at_most() {
    let mut client = start(&[mock("a", &[])], &[]);
    let raw = |result: &str| json!({"result": result});
    assert_eq!(
        said(&mut client, "raw", raw(r#"{"content":[{"type":"text","text":"cut \ud83d"}]}"#)),
        "cut \u{fffd}"
    );
    assert!(
        said(&mut client, "raw", raw(r#"{"content":[{"type":"hologram","depth":3}]}"#)).contains("hologram")
    );
    assert!(
        client
            .failure("upstream-error", TOOL, calling("raw", raw(r#"{"n":NaN}"#)))
            .contains("not valid JSON-RPC")
    );
    assert_eq!(said(&mut client, "search", json!({})), "search of a");
}

#[test]
fn arguments_are_repaired_and_checked_unless_that_is_turned_off() {
    let slipped = json!({"params": {"mesage": "hi", "times": "3", "tags": "[\"a\"]"}});
    let mut client = start(&[mock("a", &[])], &[]);
    let reply = dispatch(&mut client, calling("echo", slipped.clone()))["structuredContent"].take();
    assert_eq!(reply["result"]["structuredContent"], json!({"message": "hi", "times": 3, "tags": ["a"]}));
    assert_eq!(reply["repairs"].as_array().unwrap().len(), 4);
    let refusal = client.attempt(TOOL, calling("echo", json!({"times": 1}))).unwrap_err();
    assert!(refusal["message"].as_str().unwrap().contains("`message`") && refusal["inputSchema"].is_object());
    for stray in [json!({"message": "hi"}), json!({"query": "q"}), json!({"path": "a"})] {
        client.failure("invalid-argument", TOOL, with(json!({"action": "call", "tool": "search"}), stray));
    }

    start(&[mock("a", &[])], &["toolargrepair=false"]).failure(
        "invalid-argument",
        TOOL,
        calling("echo", slipped.clone()),
    );
    let mut lax = start(&[mock("a", &[])], &["toolargrepair=false", "toolargcheck=false"]);
    assert_eq!(said(&mut lax, "echo", slipped.clone()), slipped.to_string());
}

#[test]
fn only_what_is_read_only_and_idempotent_is_cached_and_any_other_call_forgets_it() {
    let mut client = start(&[mock("a", &[]), json!("time")], &["toolcachettl=600000"]);
    let first = said(&mut client, "count", json!({}));
    let again = dispatch(&mut client, calling("count", json!({})));
    assert_eq!((text(&again), &again["structuredContent"]["cached"]), (&*first, &json!(true)));
    assert_ne!(said(&mut client, "count", json!({"other": 1})), first);
    for tool in ["search", "search", "current-time", "current-time"] {
        assert_eq!(dispatch(&mut client, calling(tool, json!({})))["structuredContent"].get("cached"), None);
    }
    assert_ne!(said(&mut client, "count", json!({})), first);

    for option in ["toolcachettl=", "toolcachettl=1"] {
        let mut client = start(&[mock("a", &[])], &[option]);
        let first = said(&mut client, "count", json!({}));
        std::thread::sleep(std::time::Duration::from_millis(5));
        assert_ne!(said(&mut client, "count", json!({})), first);
    }
}

#[test]
fn one_call_from_a_shell_has_a_true_exit_code() {
    let call = |tool: &str| {
        run(&mut mini_a(&["proxy", &format!("mcp={}", mock("a", &[])), "--", TOOL, "action=call", tool]))
    };
    let picture = call("tool=picture");
    assert_eq!((picture.code, &picture.json()["result"]["content"][1]["data"]), (0, &json!("R0lGODdh")));
    assert_eq!((call("tool=fail").code, call("tool=nothing").code, call("tool=echo").code), (1, 1, 2));
}
