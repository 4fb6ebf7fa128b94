mod channels;
mod dreams;
mod manager;
mod packs;
mod recall;
mod stores;
mod tiers;
mod working;
mod writing;

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Folder, each, files_below};

const SQLITE: &str = "datadir=wiki/store";
const FILE: &str = "memorych=wiki/store/memory.json";

fn empty() -> Folder {
    Folder::with([("unused", "")])
}

fn command(folder: &Folder, options: &[&str]) -> Command {
    folder.command(&[&["memory", "homedir=wiki/home"], options].concat())
}

fn open(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut command(folder, options))
}

/// A new memory in SQLite.
fn fresh(options: &[&str]) -> (Folder, Client) {
    let folder = empty();
    let client = open(&folder, &[&[SQLITE], options].concat());
    (folder, client)
}

/// Gives the id.
#[track_caller]
fn write(client: &mut Client, arguments: Value) -> String {
    let arguments = if arguments.is_string() { json!({"value": arguments}) } else { arguments };
    client.call("memory_write", arguments)["id"].as_str().unwrap().to_owned()
}

/// The values of all pages, in order.
#[track_caller]
fn found(client: &mut Client, arguments: Value) -> Vec<String> {
    let pages = client.all_replies("memory_search", arguments);
    pages.iter().flat_map(|page| each(&page["results"], "value")).map(str::to_owned).collect()
}

#[track_caller]
fn search(client: &mut Client, query: &str) -> Vec<String> {
    found(client, json!({"query": query}))
}

/// Whether any file below `path` has `text`.
fn is_on_disk(folder: &Folder, path: &str, text: &str) -> bool {
    files_below(&folder.path(path)).values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

/// One of everything that a store can hold.
fn furnish(client: &mut Client) {
    write(client, json!({"value": "Releases are cut on Mondays", "key": "release-day", "at": "2026-01-05"}));
    write(
        client,
        json!({"value": "Releases are cut on Thursdays", "key": "release-day", "kind": "procedure", "tags": ["Ops", "é %"]}),
    );
    write(
        client,
        json!({"value": "  The freeze starts\r\n---\nat noon: \"語\"\n", "key": "freeze", "space": "work"}),
    );
    write(
        client,
        json!({"value": "The cache may be cold", "section": "hypotheses", "scope": "session", "session": "s 1", "run": "r"}),
    );
    client.call("memory_link", json!({"from": "freeze", "to": "release-day", "type": "precedes"}));
    client.call("memory_runtime", json!({"op": "add", "target": "user", "text": "Goes by Ada"}));
    client.call(
        "memory_document",
        json!({"op": "write", "title": "Handoff", "text": "# Handoff\n\nRotate the pager weekly."}),
    );
    client.call("memory_spaces", json!({"op": "off", "name": "work", "description": "The day job"}));
}

#[track_caller]
fn assert_furnished(client: &mut Client) {
    let release = client.call("memory_get", json!({"id": "release-day"}));
    assert_eq!(
        (&release["tags"], each(&release["history"], "value")),
        (&json!(["Ops", "é %"]), vec!["Releases are cut on Mondays"])
    );
    let related = client.call("memory_related", json!({"id": "release-day"}));
    assert_eq!(each(&related["results"], "value"), ["  The freeze starts\r\n---\nat noon: \"語\"\n"]);
    assert!(search(client, "freeze").is_empty() && search(client, "cache").is_empty());
    assert_eq!(found(client, json!({"query": "cache", "session": "s 1"})), ["The cache may be cold"]);
    assert!(search(client, "pager")[0].starts_with("# Handoff"));
    assert!(
        client.call("memory_context", json!({}))["text"]
            .as_str()
            .unwrap()
            .starts_with("# USER.md\n- Goes by Ada\n")
    );
}

/// Eight processes write `count` memories each, and the first is killed in mid-write.
fn assert_no_acknowledged_write_is_lost(option: &str, count: usize) {
    let folder = empty();
    let writer = |number: usize| {
        let (mut client, mut acknowledged) = (open(&folder, &[option]), Vec::new());
        for value in (0..count).map(|at| format!("Writer {number} saw {at}")) {
            if number == 0 && acknowledged.len() == count / 2 {
                (0..20).for_each(|at| {
                    _ = client.send(
                        "tools/call",
                        json!({"name": "memory_write", "arguments": {"value": format!("Unsure {at}")}}),
                    )
                });
                client.receive();
                client.child.kill().unwrap();
                break;
            }
            write(&mut client, json!(value));
            acknowledged.push(value);
        }
        acknowledged
    };
    let acknowledged: BTreeSet<_> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|number| scope.spawn(move || writer(number))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let mut stored = found(&mut open(&folder, &[option]), json!({"limit": 100}));
    stored.retain(|value| !value.starts_with("Unsure"));
    assert_eq!((stored.len(), BTreeSet::from_iter(stored)), (7 * count + count / 2, acknowledged));
}
