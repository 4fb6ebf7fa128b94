use serde_json::json;

use crate::support::{Client, Folder, each, eventually};

const MOUNTS: &str = "wikimounts=[(name: big, root: big) | (name: small, root: small, description: Few) | (name: none, root: none)]";

fn mounted(big_pages: usize) -> Folder {
    let folder = Folder::with([("own.md", "otter"), ("../none/x.txt", "")]);
    (0..big_pages).for_each(|n| folder.write(&format!("../big/{n}.md"), "otter otter"));
    (0..3).for_each(|n| folder.write(&format!("../small/s/{n}.md"), "An otter among many other words."));
    folder
}

#[test]
fn fault_25_a_small_mount_is_not_crowded_out() {
    let folder = mounted(2000);
    let mut client = folder.serve(&[MOUNTS]);
    let small = client.call("search", json!({"query": "otter", "wiki": "small", "limit": 3}));
    assert_eq!(each(&small["results"], "path"), ["@small/s/0.md", "@small/s/1.md", "@small/s/2.md"]);
    assert_eq!(each(&small["results"], "mount"), ["small"; 3]);
    assert_eq!(client.find_with(json!({"query": "otter", "path": "@small/s"})).len(), 3);
    assert_eq!(client.find_with(json!({"query": "otter", "wiki": ["none", "primary"]})), ["own.md"]);

    let unselected = client.call("search", json!({"query": "otter"}));
    for all in [json!("*"), json!(["none", "small", "big", "primary"])] {
        assert_eq!(client.call("search", json!({"query": "otter", "wiki": all})), unselected);
    }
}

#[test]
fn every_tool_keeps_the_mounts_name_in_paths() {
    let folder = mounted(1);
    let mut client = folder.serve(&[MOUNTS]);
    assert_eq!(
        client.call("context", json!({}))["mounts"][1],
        json!({"name": "small", "pages": 3, "description": "Few"})
    );
    assert_eq!(client.call("list", json!({}))["total"], 5);
    assert_eq!(client.call("list", json!({"path": "@big"}))["pages"], json!(["@big/0.md"]));
    assert_eq!(client.call("read", json!({"path": "0.md", "wiki": "big"}))["ref"], "wiki:@big/0.md");
    assert_eq!(
        client.call("grep", json!({"path": "@big", "pattern": "otter"}))["matches"][0]["path"],
        "@big/0.md"
    );
    let root = client.call("browse", json!({}));
    assert_eq!(
        (each(&root["child_sections"], "path"), &root["child_sections"][0]["mount"]),
        (vec!["@big/", "@small/", "@none/"], &json!(true))
    );
    assert_eq!(client.call("tree", json!({"wiki": "small"}))["child_sections"][0]["path"], "@small/s/");
}

#[test]
fn a_bad_selector_is_refused() {
    let folder = mounted(1);
    let mut client = folder.serve(&[MOUNTS]);
    assert!(
        client
            .failure("invalid-argument", "search", json!({"query": "a", "wiki": "smal"}))
            .contains("any of: small")
    );
    for wiki in [json!(["big", "big"]), json!(["*", "big"])] {
        client.failure("invalid-argument", "search", json!({"query": "a", "wiki": wiki}));
    }
    client.failure("invalid-argument", "read", json!({"path": "@big/0.md", "wiki": "small"}));
    client.failure("ambiguous", "read", json!({"path": "0.md", "wiki": ["big", "small"]}));
}

#[test]
fn with_only_mounts_the_working_folder_is_not_served() {
    let folder = mounted(1);
    let mut client = Client::connect(&mut folder.command(&["wiki", "wikimounts=(name: big, root: big)"]));
    assert_eq!(client.call("list", json!({}))["pages"], json!(["@big/0.md"]));
    assert_eq!(client.call("read", json!({"path": "0.md"}))["path"], "@big/0.md");
    client.failure("not-found", "read", json!({"path": "wiki/own.md"}));
}

#[test]
fn a_folder_with_a_mounts_name_is_skipped_with_a_warning() {
    let folder = mounted(1);
    folder.write("@big/shadowed.md", "otter");
    let mut client = folder.serve(&[MOUNTS]);
    assert_eq!(
        client.call("context", json!({}))["warnings"],
        json!(["@big is skipped: a mount has its name"])
    );
    assert_eq!(client.find_with(json!({"query": "otter", "wiki": "primary"})), ["own.md"]);
}

#[test]
fn a_mount_that_vanishes_is_named_and_comes_back() {
    let folder = mounted(1);
    let mut client = folder.serve(&[MOUNTS]);
    assert_eq!(client.find("otter").len(), 5);
    folder.rename("../small", "../away");
    eventually("its pages go", || client.find("otter").len() == 2);
    assert!(
        client.call("search", json!({"query": "otter"}))["warnings"][0]
            .as_str()
            .unwrap()
            .starts_with("`small` is left out")
    );
    client.failure("unavailable", "search", json!({"query": "otter", "wiki": "small"}));
    folder.rename("../away", "../small");
    eventually("its pages return", || client.find("otter").len() == 5);
}
