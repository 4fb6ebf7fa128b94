//! Elicitation, between any two protocol revisions.

use serde_json::{Value, json};

use super::{TOOL, calling, command, dispatch, said, start, text};
use crate::support::{Client, mock, new_revision};

fn accepted() -> Value {
    json!({"action": "accept", "content": {"name": "Grace"}})
}

#[test]
fn a_question_reaches_a_client_of_an_older_revision() {
    for switches in [&[][..], &["modern"]] {
        let mut client =
            Client::connect_able(&mut command(&[mock("a", switches)], &[]), json!({"elicitation": {}}));
        client.answer = accepted();
        assert_eq!(said(&mut client, "ask", json!({})), accepted().to_string());
        assert_eq!(client.asked[0]["params"]["message"], "Who? (1)");
        assert_eq!(said(&mut start(&[mock("a", switches)], &[]), "ask", json!({})), r#"{"action":"cancel"}"#);
    }
}

#[test]
fn a_client_of_the_new_revision_answers_without_the_call_running_twice() {
    for (switches, calls) in [(&[][..], "2"), (&["modern"], "3")] {
        let mut client = Client::spawn(&mut command(&[mock("a", switches)], &["mcpproxymode=flat"]));
        let mut params = json!({"name": "ask", "_meta": new_revision(json!({"elicitation": {}}))});
        let asked = client.request("tools/call", params.clone())["result"].take();
        let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(question["params"]["message"], "Who? (1)");
        (params["requestState"], params["inputResponses"]) =
            (asked["requestState"].clone(), json!({key: accepted()}));
        let answered = client.request("tools/call", params.clone())["result"].take();
        assert_eq!(
            (text(&answered), &answered["resultType"]),
            (&*accepted().to_string(), &json!("complete"))
        );
        assert_eq!(client.request("tools/call", params.clone())["result"]["isError"], true);
        assert_eq!(
            text(&client.request("tools/call", json!({"name": "count", "_meta": params["_meta"]}))["result"]),
            calls
        );
    }
}

#[test]
fn the_shells_approval_holds_behind_the_proxy() {
    let (shell, echo) =
        ([json!("shell checkall=true")], calling("shell-exec", json!({"command": "echo hi"})));
    let mut client = Client::connect_able(&mut command(&shell, &[]), json!({"elicitation": {}}));
    for (action, expected) in [("accept", "hi\\n"), ("decline", "declined")] {
        client.answer = json!({"action": action});
        assert!(text(&dispatch(&mut client, echo.clone())).contains(expected));
    }
    let unable = start(&shell, &[]).request("tools/call", json!({"name": TOOL, "arguments": echo}));
    assert!(text(&unable["result"]).contains("cannot ask"));
}
