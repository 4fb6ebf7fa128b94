mod astray;
#[cfg(target_os = "linux")]
mod attributes;
mod crashes;
mod deleted_history;
mod edits;
mod erasing;
mod front_matter;
mod history;
mod indexes;
mod lint;
mod lint_faults;
mod moves;
mod moving_attachments;
mod moving_references;
mod offloaded;
mod pointers;
mod properties;
mod real_vault;
mod stale_changes;
mod starting;
mod templates;
mod withheld_rows;
mod writers;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Client, Folder, files_below};

const STORE: &str = ".mini-a-wiki-history";
const PENDING: &str = ".mini-a-wiki-pending";
const RECOVERED: &str = ".mini-a-wiki-recovered";
const MANAGED: [(&str, &str); 2] = [("AGENTS.md", "# Rules\n"), ("log.md", "# Log\n")];

fn serve(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut folder.command(&[&["wiki-ops", "wikiroot=wiki"], options].concat()))
}

fn start<P: AsRef<str>, T: AsRef<[u8]>>(files: impl IntoIterator<Item = (P, T)>) -> (Folder, Client) {
    let folder = Folder::with(files);
    let client = serve(&folder, &[]);
    (folder, client)
}

fn start_managed(files: &[(&str, &str)]) -> (Folder, Client) {
    start(MANAGED.iter().chain(files).copied())
}

/// Every file but the history and the log, with bytes that are no text escaped.
fn content(folder: &Folder) -> BTreeMap<String, String> {
    let files = files_below(&folder.path("")).into_iter();
    let shown = |bytes: Vec<u8>| {
        String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string())
    };
    let files = files.map(|(path, bytes)| (path.to_str().unwrap().to_owned(), shown(bytes)));
    files
        .filter(|(path, _)| {
            ![STORE, PENDING, RECOVERED].iter().any(|hidden| path.starts_with(hidden)) && path != "log.md"
        })
        .collect()
}

#[track_caller]
fn move_to(client: &mut Client, from: &str, to: &str) -> Value {
    client.call("maintain", json!({"op": "move", "path": from, "to": to}))
}

#[track_caller]
fn errors(client: &mut Client) -> Value {
    client.call("lint", json!({"severity": "error"}))["issues"].take()
}

/// What `a.md` holds after one edit.
#[track_caller]
fn edited(before: &str, mut arguments: Value) -> String {
    let (folder, mut client) = start([("a.md", before)]);
    arguments["path"] = "a.md".into();
    client.call("edit", arguments);
    folder.read("a.md")
}

/// The message of an edit to `a.md` that must fail and leave no trace.
#[track_caller]
fn refused(before: &str, code: &str, mut arguments: Value) -> String {
    let (folder, mut client) = start([("a.md", before)]);
    arguments["path"] = "a.md".into();
    let message = client.failure(code, "edit", arguments);
    assert_eq!((folder.read("a.md").as_str(), files_below(&folder.path("")).len()), (before, 1));
    message
}
