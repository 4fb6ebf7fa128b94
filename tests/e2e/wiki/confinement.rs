use std::os::unix::fs::symlink;

use serde_json::json;

use super::NOTHING;
use crate::support::{Client, Folder, each, eventually, files_below};

/// No tool shows the word `classified`, whichever of `paths` it is given.
fn assert_sealed(client: &mut Client, paths: &[&str]) {
    assert_eq!(client.find("classified"), NOTHING);
    assert_eq!(client.call("grep", json!({"pattern": "classified"}))["matches"], json!([]));
    for path in paths {
        for tool in ["read", "open", "navigate", "backlinks", "related", "browse", "tree"] {
            assert!(client.attempt(tool, json!({"path": path})).is_err(), "{tool} {path}");
        }
        assert!(client.attempt("grep", json!({"path": path, "pattern": "classified"})).is_err(), "{path}");
        assert!(
            client.request("resources/read", json!({"uri": format!("wiki:{path}")}))["error"].is_object(),
            "{path}"
        );
    }
}

#[test]
fn no_path_or_link_leads_outside_the_root() {
    let folder = Folder::with([
        ("a/page.md", "public"),
        ("../outside/x.md", "classified"),
        ("../wiki2/x.md", "classified"),
    ]);
    symlink("../outside/x.md", folder.path("relative.md")).unwrap();
    symlink(folder.path("../outside/x.md"), folder.path("absolute.md")).unwrap();
    symlink("../outside", folder.path("door")).unwrap();
    symlink(".", folder.path("a/loop")).unwrap();
    symlink(folder.path("a/page.md"), folder.path("inner.md")).unwrap();
    let mut client = folder.serve(&[]);
    let absolute = folder.path("../outside/x.md");
    let paths = [
        "../outside/x.md",
        "a/../../wiki2/x.md",
        "..\\outside\\x.md",
        "%2e%2e/outside/x.md",
        "relative.md",
        "absolute.md",
        "door/x.md",
    ];
    assert_sealed(&mut client, &[&paths[..], &["door", absolute.to_str().unwrap()]].concat());
    assert_eq!(client.call("list", json!({}))["pages"], json!(["a/page.md", "inner.md"]));
    assert_eq!(each(&client.call("context", json!({}))["warnings"], "").len(), 4);

    folder.write("a/page.md", "rewritten");
    eventually("a link follows its target", || client.find("rewritten").len() == 2);
    folder.rename("a/page.md", "a/aside.txt");
    eventually("a link goes with its target", || client.find("rewritten").is_empty());
    folder.rename("a/aside.txt", "a/page.md");
    eventually("and comes back with it", || client.find("rewritten").len() == 2);
    folder.rename("a", "../moved");
    folder.write("../outside/page.md", "classified");
    symlink("../outside", folder.path("a")).unwrap();
    eventually("the swap is seen", || client.call("list", json!({}))["count"] == 0);
    assert_sealed(&mut client, &["a/page.md", "inner.md"]);
}

#[test]
fn a_root_that_is_a_link_is_served() {
    let folder = Folder::with([("a.md", "public")]);
    symlink("wiki", folder.path("../current")).unwrap();
    assert_eq!(folder.serve(&["wikiroot=current"]).find("public"), ["a.md"]);
}

#[test]
fn fault_26_hidden_and_ignored_files_stay_out_of_every_tool() {
    let secret = "classified [[page]]";
    let hidden = [
        ".git/x.md",
        ".obsidian/x.md",
        "a/.trash/x.md",
        ".x.md",
        "build/x.md",
        "a/draft-1.md",
        "a/private/x.md",
    ];
    let folder = Folder::with(hidden.map(|path| (path, secret)));
    folder.write("a/page.md", "public");
    folder.write("a/draft-kept.md", "public");
    folder.write(".gitignore", "\u{feff}build/\r\ndraft-*\r\n");
    folder.write("a/.gitignore", "/private\n!draft-kept.md\n");

    symlink(".git/x.md", folder.path("peek.md")).unwrap();
    symlink("build", folder.path("side")).unwrap();
    let mut client = folder.serve(&[]);
    assert_sealed(
        &mut client,
        &[&hidden[..], &["/.git/x.md", "a/../.git/x.md", ".GIT/x.md", "BUILD/x.md", "peek.md", "side/x.md"]]
            .concat(),
    );
    assert_eq!(client.call("list", json!({}))["pages"], json!(["a/draft-kept.md", "a/page.md"]));
    assert_eq!(client.call("backlinks", json!({"path": "a/page.md"}))["count"], 0);

    folder.write("build/new.md", secret);
    folder.write("a/.gitignore", "/private\n");
    eventually("a new rule holds", || client.find("public") == ["a/page.md"]);
    assert_sealed(&mut client, &["build/new.md", "a/draft-kept.md"]);
}

#[test]
fn the_repositorys_rules_hold_unless_they_ignore_the_root() {
    let folder =
        Folder::with([("a.md", "public"), ("node_modules/x.md", "classified"), ("../.git/HEAD", "")]);
    ["{draft}.md", "local.md"].iter().for_each(|path| folder.write(path, "classified"));
    folder.write("draft.md", "kept");
    folder.write("../.gitignore", "node_modules\n{draft}.md\n");
    folder.write("../.git/info/exclude", "local.md\n");
    let mut client = folder.serve(&[]);
    assert_sealed(&mut client, &["node_modules/x.md", "{draft}.md", "local.md"]);
    assert_eq!(client.find("kept"), ["draft.md"]);
    folder.write("../.git/info/exclude", "local.md\ndraft.md\n");
    std::thread::sleep(std::time::Duration::from_secs(1));
    client.failure("not-found", "read", json!({"path": "draft.md"}));
    folder.write("../.gitignore", "*\n");
    assert_eq!(folder.serve(&[]).find("public"), ["a.md"]);
}

#[test]
fn reading_writes_nothing() {
    let folder = Folder::with([("a.md", "public")]);
    let everything = folder.path("../.");
    let before = files_below(&everything);
    let mut client = Client::connect(
        folder.command(&["wiki", "wikiroot=wiki"]).env("HOME", &everything).env("TMPDIR", &everything),
    );
    assert_eq!(client.find("public"), ["a.md"]);
    client.call("related", json!({"path": "a.md"}));
    assert_eq!(files_below(&everything), before);
}
