//! `checkall`.

use serde_json::{Value, json};

use super::command;
use crate::support::{Client, Folder, new_revision};

const OPTIONS: [&str; 2] = ["checkall=true", "readwrite=true"];

#[test]
fn the_user_is_asked_and_a_client_that_cannot_ask_is_denied() {
    let folder = Folder::with([("a", "")]);
    let touch = json!({"command": "touch x # \u{1b}[2K", "stdin": "fed"});
    assert!(
        Client::connect(&mut command(&folder, &OPTIONS))
            .failure("blocked", "shell-exec", touch.clone())
            .contains("cannot ask")
    );
    let mut client = Client::connect_able(&mut command(&folder, &OPTIONS), json!({"elicitation": {}}));
    for action in ["decline", "cancel"] {
        client.answer = json!({"action": action});
        client.failure("blocked", "shell-exec", touch.clone());
        client.failure("blocked", "shell-start", json!({"command": "touch x"}));
        client.failure("blocked", "shell-batch", json!({"commands": ["true", "touch x"]}));
    }
    let question = client.asked[0]["params"]["message"].as_str().unwrap();
    assert!(
        question.contains("touch x # \\u{1b}") && question.contains("fed") && !folder.path("x").exists(),
        "{question}"
    );
    client.answer = json!({"action": "accept", "content": {}});
    client.call("shell-exec", touch.clone());
    assert!(folder.path("x").exists() && client.asked.len() == 7);
    Client::connect(&mut command(&folder, &["checkall=true", "shellbatch=true"]))
        .call("shell-exec", json!({"command": "true"}));
}

#[test]
fn in_the_new_revision_an_answer_holds_only_for_its_own_command() {
    let folder = Folder::with([("a", "")]);
    let mut client = Client::spawn(&mut command(&folder, &OPTIONS));
    let mut call = |command: &str, answers: &Value| {
        let meta = new_revision(json!({"elicitation": {"form": {}}}));
        client.request("tools/call", json!({"name": "shell-exec", "arguments": {"command": command}, "inputResponses": answers, "_meta": meta}))["result"].take()
    };
    let asked = call("touch x", &json!({}));
    let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert!(asked["resultType"] == "input_required" && question["method"] == "elicitation/create");
    let answers = json!({key: {"action": "accept", "content": {}}});
    assert_eq!(call("touch y", &answers)["resultType"], "input_required");
    assert!(!folder.path("x").exists() && !folder.path("y").exists());
    assert_eq!(call("touch x", &answers)["structuredContent"]["exitcode"], 0);
    assert!(folder.path("x").exists());
}
