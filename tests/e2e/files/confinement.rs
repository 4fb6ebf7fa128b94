//! Nothing outside is read or changed.

use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{read, serve, start};
use crate::support::{Client, Folder, each, files_below, new_revision, refusal};

#[test]
fn fault_49_no_tool_leaves_the_root() {
    let (folder, mut client) = start([("a.txt", "inside"), ("../wiki2/x", "secret"), ("../x", "secret")]);
    for (target, link) in [("../wiki2", "out"), ("../x", "file"), ("../absent", "dangling"), ("loop", "loop")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    let before = files_below(&folder.path("../wiki2"));
    let absolute = folder.path("../wiki2/x").display().to_string();
    for path in [
        "../x",
        "../absent",
        "../wiki2/x",
        &absolute,
        "out/x",
        "out/new/deep",
        "absent/../../x",
        "file",
        "dangling",
        "loop",
    ] {
        let mut calls = vec![
            ("read-file", json!({"path": path})),
            ("get-file-info", json!({"path": path})),
            ("list-directory", json!({"path": path})),
            ("glob", json!({"path": path, "pattern": "*"})),
            ("search-content", json!({"path": path, "pattern": "secret"})),
            ("write-file", json!({"path": path, "content": "x"})),
            ("edit-file", json!({"path": path, "oldText": "secret", "newText": "x"})),
        ];
        if path.contains('/') {
            calls.push(("move-file", json!({"path": path, "to": "b.txt"})));
            calls.push(("move-file", json!({"path": "a.txt", "to": path, "overwrite": true})));
            calls.push(("delete-file", json!({"path": path, "confirm": true})));
        }
        calls.into_iter().for_each(|(tool, arguments)| drop(client.failure("forbidden", tool, arguments)));
    }
    client.failure("forbidden", "delete-file", json!({"path": ".", "confirm": true, "recursive": true}));
    assert_eq!(client.call("search-content", json!({"pattern": "secret"}))["matches"], json!([]));
    assert_eq!(client.call("glob", json!({"pattern": "../**"}))["paths"], json!([]));
    client.call("delete-file", json!({"path": "out", "confirm": true, "recursive": true}));
    assert!(
        files_below(&folder.path("../wiki2")) == before
            && folder.read("../x") == "secret"
            && !folder.path("../absent").exists()
    );
}

#[test]
fn fault_49_a_root_that_is_a_link_works_by_both_spellings() {
    let folder = Folder::with([("a.txt", "inside"), ("../a.txt", "in the working folder")]);
    symlink("wiki", folder.path("../link")).unwrap();
    symlink(folder.path("a.txt"), folder.path("absolute")).unwrap();
    let mut client = Client::connect(&mut folder.command(&["files", "root=link"]));
    for path in ["a.txt".into(), "absolute".into(), folder.path("a.txt"), folder.path("../link/a.txt")] {
        assert_eq!(read(&mut client, path.to_str().unwrap()), "inside");
    }
    assert_eq!(
        each(&client.tools(), "name"),
        ["read-file", "list-directory", "glob", "search-content", "get-file-info"]
    );
}

#[test]
fn a_folder_that_is_swapped_for_a_link_mid_call_leads_nowhere() {
    let (folder, mut client) = start([("d/f", "inside"), ("../out/f", "secret")]);
    symlink("../out", folder.path("link")).unwrap();
    let is_done = AtomicBool::new(false);
    let seen = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                use rustix::fs::{CWD, RenameFlags, renameat_with};
                renameat_with(CWD, folder.path("d"), CWD, folder.path("link"), RenameFlags::EXCHANGE)
                    .unwrap();
            }
        });
        let calls = [
            json!({"name": "read-file", "arguments": {"path": "d/f"}}),
            json!({"name": "search-content", "arguments": {"pattern": "e"}}),
            json!({"name": "write-file", "arguments": {"path": "d/f", "content": "inside"}}),
        ];
        let seen: String = calls
            .iter()
            .cycle()
            .take(900)
            .map(|call| client.request("tools/call", call.clone()).to_string())
            .collect();
        is_done.store(true, Ordering::Relaxed);
        seen
    });
    assert!(seen.contains("inside") && seen.contains("forbidden") && !seen.contains("secret"));
    assert_eq!(files_below(&folder.path("../out")).into_values().collect::<Vec<_>>(), [b"secret"]);
}

#[test]
fn fileallow_narrows_the_root() {
    let folder = Folder::with([("a/one", "x"), ("a/two", "x"), ("b/three", "x"), ("four", "x")]);
    symlink("../four", folder.path("b/link")).unwrap();
    let mut client = serve(&folder, &["fileallow=a/one,b"]);
    assert_eq!(
        each(&client.call("list-directory", json!({"recursive": true}))["entries"], "relativePath"),
        ["a", "a/one", "b", "b/link", "b/three"]
    );
    assert_eq!(
        each(&client.call("search-content", json!({"pattern": "x"}))["matches"], "relativePath"),
        ["a/one", "b/three"]
    );
    client.call("write-file", json!({"path": "a/one", "content": "y"}));
    for path in ["a/two", "four", "b/link", "a/new"] {
        client.failure("forbidden", "read-file", json!({"path": path}));
    }
    client.failure("forbidden", "move-file", json!({"path": "a", "to": "b/a"}));
    serve(&folder, &["fileallow=[]"]).failure("forbidden", "list-directory", json!({}));
    assert!(refusal(&["files", "root=.", "fileallow=../tests"]).contains("fileallow"));
}

#[test]
fn the_clients_roots_narrow_a_root_and_stand_in_for_none() {
    let folder = Folder::with([("a b/one", "1"), ("two", "2"), ("../other/three", "3")]);
    let roots = |paths: &[&str]| {
        let uri = |path: &&str| json!({"uri": format!("file://{}", folder.path(path).display()).replace(' ', "%20")});
        json!({"roots": paths.iter().map(uri).collect::<Value>()})
    };
    let connect = |options: &[&str], paths| {
        let mut client =
            Client::connect_able(&mut folder.command(&[&["files"], options].concat()), json!({"roots": {}}));
        client.answer = roots(paths);
        client
    };
    let mut client = connect(&["root=wiki"], &["a b", "../other"]);
    assert_eq!(read(&mut client, "a b/one"), "1");
    client.failure("forbidden", "read-file", json!({"path": "two"}));
    client.failure("forbidden", "read-file", json!({"path": "../other/three"}));
    client.answer = roots(&["../other"]);
    assert!(client.failure("forbidden", "read-file", json!({"path": "a b/one"})).contains("clientroots"));
    assert_eq!(read(&mut connect(&["root=wiki", "clientroots=false"], &["../other"]), "two"), "2");
    assert_eq!(read(&mut connect(&[], &["../other"]), "three"), "3");

    let mut client = Client::spawn(&mut folder.command(&["files", "root=wiki"]));
    let mut call = json!({"name": "read-file", "arguments": {"path": "two"}, "_meta": new_revision(json!({"roots": {}}))});
    let asked = client.request("tools/call", call.clone())["result"]["inputRequests"].take();
    call["inputResponses"] = json!({asked.as_object().unwrap().keys().next().unwrap(): roots(&["a b"])});
    assert!(client.request("tools/call", call).to_string().contains("forbidden"));
}
