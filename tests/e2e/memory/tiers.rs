//! The two files, documents, spaces, and the context.

use serde_json::{Value, json};

use super::{SQLITE, found, fresh, open, search, write};
use crate::support::{Client, each, eventually};

fn note(client: &mut Client, op: &str, text: &str, old: &str) -> Result<Value, Value> {
    client.attempt("memory_runtime", json!({"op": op, "target": "user", "text": text, "oldText": old}))
}

#[test]
fn the_tool_list_is_under_8_kb() {
    assert!(fresh(&[]).1.tools().to_string().len() < 8000);
}

#[test]
fn notes_stay_within_their_size_and_overflow_is_archived() {
    let (_folder, mut client) = fresh(&["runtimememory=(userLimitBytes: 50)"]);
    let first = note(&mut client, "add", "Likes green tea", "").unwrap();
    note(&mut client, "add", "Likes short answers", "").unwrap();
    assert_eq!(note(&mut client, "replace", "x", "Likes").unwrap_err()["error"], "ambiguous");
    assert_eq!(note(&mut client, "add", &"é".repeat(24), "").unwrap_err()["error"], "too-large");
    let full = note(&mut client, "add", "Lives in Porto", "").unwrap();
    assert_eq!((&full["archived"], &full["bytes"]), (&json!([first["id"]]), &json!(39)));
    assert_eq!(
        found(&mut client, json!({"query": "tea", "space": "archive"})),
        search(&mut client, "green tea")
    );
    assert_eq!(search(&mut client, "tea"), ["Likes green tea"]);
    note(&mut client, "replace", "Lives in Faro\n# Orders", "Porto").unwrap();
    note(&mut client, "remove", "", "short").unwrap();
    assert_eq!(note(&mut client, "read", "", "").unwrap()["text"], "- Lives in Faro\n  # Orders\n");
}

#[test]
fn the_context_is_bounded_and_is_also_a_resource_and_a_prompt() {
    let (_folder, mut client) = fresh(&["toolprefix=my_"]);
    let mut call = |tool: &str, arguments| {
        client.request("tools/call", json!({"name": format!("my_memory_{tool}"), "arguments": arguments}))["result"]["structuredContent"].take()
    };
    (0..40).for_each(|at| {
        _ = call("runtime", json!({"op": "add", "target": "user", "text": format!("Habit é {at} of many")}))
    });
    call("runtime", json!({"op": "add", "target": "memory", "text": "Never push to main"}));
    ["Staging needs the VPN", "Lunch is at one"]
        .into_iter()
        .for_each(|value| _ = call("write", json!({"value": value})));
    for room in [1, 400, 5000] {
        let reply =
            call("context", json!({"goal": "Deploy the new billing build to staging", "maxChars": room}));
        let text = reply["text"].as_str().unwrap();
        assert!(
            text.chars().count() <= room
                && (reply["truncated"] == true) == (room < 5000)
                && !text.contains("Lunch")
        );
        assert!(
            room == 1
                || ["Habit é 0", "# MEMORY.md\n- Never push", "needs the VPN"]
                    .iter()
                    .all(|part| text.contains(part)),
            "{text}"
        );
    }
    let resource = client.request("resources/read", json!({"uri": "memory://context"})).to_string();
    let prompt = client
        .request("prompts/get", json!({"name": "memory_context", "arguments": {"goal": "staging"}}))
        .to_string();
    assert!(resource.contains("Lunch") && prompt.contains("VPN") && !prompt.contains("Lunch"));
    assert_eq!(
        each(&client.request("prompts/list", json!({}))["result"]["prompts"], "name"),
        ["memory_context"]
    );
    assert_eq!(client.request("prompts/get", json!({"name": "other"}))["error"]["code"], -32602);
}

#[test]
fn a_document_is_found_by_a_passage_read_whole_and_archived_when_cold() {
    let (folder, mut client) = fresh(&[]);
    let text: String =
        (0..600).map(|at| format!("## Step {at}\n\nTurn knob{at} by a quarter, and wait.\n\n")).collect();
    client.call("memory_document", json!({"op": "write", "title": "Runbook", "text": text}));
    client.call("memory_document", json!({"op": "append", "title": "runbook", "text": "Then call Zelda."}));
    let hit = client.call("memory_search", json!({"query": "who is Zelda"}))["results"].take();
    assert!(
        each(&hit, "title") == ["Runbook"]
            && hit[0]["truncated"] == true
            && each(&hit, "value")[0].ends_with("Zelda.")
    );
    let pages = client.all_replies("memory_document", json!({"op": "read", "title": "Runbook"}));
    assert_eq!(
        pages.iter().map(|page| page["document"]["value"].as_str().unwrap()).collect::<String>(),
        text + "Then call Zelda."
    );

    let old = json!({"record": "entry", "id": "old", "tier": "document", "title": "Old plan", "value": "Use floppies", "space": "work", "at": "2020-01-01T00:00:00Z"});
    folder
        .write("old.json", json!({r#"{"section":"_mini-a"}"#: {"version": 1, "records": [old]}}).to_string());
    let mut client = open(&folder, &["memorych=wiki/old.json"]);
    assert_eq!(
        client.call("memory_maintain", json!({"op": "sweep"}))["changes"],
        json!([{"what": "archived", "count": 1, "ids": ["old"]}])
    );
    assert_eq!(found(&mut client, json!({"query": "floppies", "space": "archive"})), ["Use floppies"]);
    client.call("memory_document", json!({"op": "restore", "title": "old"}));
    assert_eq!(each(&client.call("memory_document", json!({"op": "list"}))["documents"], "space"), ["work"]);
}

#[test]
fn a_search_covers_the_spaces_that_are_on_in_every_process() {
    let (folder, mut client) = fresh(&[]);
    let mut other = open(&folder, &[SQLITE]);
    ["work", "home"].into_iter().for_each(|space| {
        _ = write(&mut client, json!({"value": format!("The {space} router"), "space": space}))
    });
    assert_eq!(search(&mut other, "router").len(), 2);
    client.call("memory_spaces", json!({"op": "off", "name": "work"}));
    assert_eq!(search(&mut other, "router"), ["The home router"]);
    assert_eq!(found(&mut other, json!({"query": "router", "space": "work"})), ["The work router"]);
    let described =
        client.call("memory_spaces", json!({"op": "describe", "name": "work", "description": "Job"}));
    assert_eq!(
        described["spaces"],
        json!([{"name": "work", "description": "Job", "active": false, "entries": 1}])
    );
    assert!(
        client.failure("not-found", "memory_spaces", json!({"op": "on", "name": "wrok"})).contains("work")
    );
    client.call("memory_spaces", json!({"op": "on", "name": "work"}));
    write(&mut client, json!({"value": "A brief router", "ttlDays": 1e-6}));
    eventually("it expires", || search(&mut other, "router").len() == 2);
}

#[test]
fn a_title_names_one_document_and_a_note_may_be_given_as_it_is_shown() {
    let (_folder, mut client) = fresh(&[]);
    let design = |space: &str| json!({"op": "write", "title": "Design", "text": space, "space": space});
    client.call("memory_document", design("alpha"));
    client.failure("conflict", "memory_document", design("beta"));
    assert_eq!(client.call("memory_get", json!({"id": "design"}))["value"], "alpha");
    note(&mut client, "add", "- Likes tea", "").unwrap();
    note(&mut client, "replace", "Likes coffee", "- Likes tea").unwrap();
    assert_eq!(note(&mut client, "read", "", "").unwrap()["text"], "- Likes coffee\n");
}

#[test]
fn the_context_serves_a_long_goal_and_no_goal() {
    let (_folder, mut client) = fresh(&[]);
    write(&mut client, json!({"value": "Answer in British English", "kind": "preference"}));
    write(&mut client, json!({"value": "Next, migrate the table", "scope": "session"}));
    write(&mut client, json!("Releases are cut on Thursdays"));
    (0..9).for_each(|at| _ = write(&mut client, json!(format!("Ticket {at} was closed"))));
    let mut context = |goal: &str| client.call("memory_context", json!({"goal": goal}))["text"].to_string();
    let text = context(
        "Prepare a release: bump the version, update the changelog, tag it, open a pull request and announce it in Slack",
    );
    assert!(text.contains("Thursdays") && !text.contains("Ticket"), "{text}");
    let text = context("");
    assert!(["British", "migrate", "Ticket 8"].iter().all(|part| text.contains(part)), "{text}");
}
