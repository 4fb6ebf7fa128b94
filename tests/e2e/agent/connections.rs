//! What the agent calls its connections, and how a model reads their resources.

use serde_json::{Value, json};

use super::{assert_has, command, empty, with_mock, worked};
use crate::proxy::names::{hashed, unnamed};
use crate::support::model::{Model, call, text};
use crate::support::{Folder, run};

const DISPATCH: &str = "proxy-dispatch";

fn result_of(folder: &Folder, options: &[&str], tool: &str, arguments: Value) -> String {
    worked(folder, options, [call(tool, arguments), text("Done")])[1].last().to_owned()
}

#[test]
fn a_model_sees_a_servers_name_and_every_name_of_it_guards() {
    let servers = format!("mcp={}", json!([unnamed("a", "deploy", &[]), unnamed("b", "tickets", &[])]));
    let sent = worked(&empty(), &[&servers], [call("deploy__search", json!({})), text("Done")]);
    assert!(sent[0].tools().contains(&"tickets__echo"));
    assert_has(sent[1].last(), &["search of a"]);
    for name in ["deploy/search", "deploy__search", "deploy", "mock-upstream/*"] {
        let guard = format!("requireapproval={name}");
        assert_has(
            &result_of(&empty(), &[&servers, &guard], "deploy__search", json!({})),
            &["nobody to ask"],
        );
    }
}

#[test]
fn a_rule_and_a_stored_run_may_name_a_connection_by_its_hash() {
    let (mcp, hash, path) = hashed();
    let folder = empty();
    let model = Model::saying([call("search", json!({})), text("Done"), text("Done")]);
    let options = [mcp, &format!("requireapproval={hash}/*"), "usetools=true"];
    let start =
        |more: &[&str]| run(command(&folder, &model, &[&options[..], more].concat()).env("PATH", &path));
    assert_eq!(start(&["goal=Search", "runid=r1"]).code, 0);
    assert_has(model.sent()[1].last(), &["nobody to ask"]);

    let file = "home/.openaf-mini-a/runs/r1/state.json";
    let mut state: Value = folder.read(file).parse().unwrap();
    assert_eq!(state["servers"], json!(["mock-upstream"]));
    folder.write("home/.openaf-mini-a/runs/r1/goal.txt", "Search");
    folder.write("home/.openaf-mini-a/runs/r1/journal.jsonl", "");
    for (stored, code) in [("s00000", 2), (hash, 0)] {
        state["servers"] = json!([stored]);
        state["status"] = "running".into();
        state["answer"] = Value::Null;
        folder.write(file, state.to_string());
        let resumed = start(&["resumerun=r1"]);
        assert_eq!(resumed.code, code, "{}", resumed.stderr);
    }
}

#[test]
fn a_models_reading_of_a_resource_passes_the_gate() {
    let folder = Folder::with([("a.md", "# The plan\n")]);
    folder
        .write("../hooks/a.yaml", "event: before_tool\ntoolFilter: read\nfailBlocks: true\ncommand: exit 1");
    let wiki = ["usewiki=true", "wikiroot=.", "mcpproxy=true"];
    let listed = result_of(&folder, &wiki, DISPATCH, json!({"action": "listresources"}));
    let uri = listed.split('"').find(|part| part.starts_with("wiki:") && part.ends_with("a.md")).unwrap();
    let reading = json!({"action": "readresource", "uri": uri});
    assert_has(&result_of(&folder, &wiki, DISPATCH, reading.clone()), &["# The plan"]);

    let nested = format!("mcp={}", json!({"id": "p", "cmd": ["mini-a", "proxy", "mcp=wiki"]}));
    for (guard, refusal) in [
        ("requireapproval=read", "nobody to ask"),
        ("requireapproval=resources/read", "nobody to ask"),
        ("policy=(deniedTools: [read])", "policy denies"),
        ("extrahooks=../hooks", "blocked this"),
    ] {
        assert_has(
            &result_of(&folder, &[&wiki[..], &[guard]].concat(), DISPATCH, reading.clone()),
            &[refusal],
        );
        assert_has(&result_of(&folder, &[&nested, guard], "p__proxy-dispatch", reading.clone()), &[refusal]);
    }
    let closed = [&*with_mock(&[]), "mcpproxy=true", "policy=(deniedTools: ['resources/read'])"];
    assert!(!result_of(&folder, &closed, DISPATCH, json!({"action": "listresources"})).contains("mock://"));

    let of_another_session = json!({"action": "readresource", "uri": "memory://context"});
    assert_has(
        &result_of(&folder, &["usememory=true", "mcpproxy=true"], DISPATCH, of_another_session),
        &["policy denies"],
    );
}

#[test]
fn a_rule_by_a_servers_own_name_guards_its_resources_too() {
    let folder = Folder::with([("a.md", "# The plan\n")]);
    let wiki = format!(
        "mcp={}",
        json!({"cmd": ["/usr/bin/env", env!("CARGO_BIN_EXE_mini-a"), "wiki", "wikiroot=."]})
    );
    let reading = json!({"action": "readresource", "uri": "wiki:a.md"});
    for (guard, expected) in [
        ("requireapproval=other/read", "# The plan"),
        ("requireapproval=mini-a-wiki/read", "nobody to ask"),
        ("policy=(deniedTools: ['mini-a-wiki/read'])", "policy denies"),
    ] {
        assert_has(
            &result_of(&folder, &[&wiki, "mcpproxy=true", guard], DISPATCH, reading.clone()),
            &[expected],
        );
    }
}
