//! Rules about the source tree itself.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, each, files_below, mini_a, project, run};

#[test]
fn generated_files_are_current() {
    let fresh = tempfile::tempdir().unwrap();
    assert_eq!(run(&mut mini_a(&["catalog", &format!("out={}", fresh.path().display())])).code, 0);
    for generated in ["catalog.yaml", "schemas", "docs/reference"] {
        let (committed, fresh) =
            (files_below(&project().join(generated)), files_below(&fresh.path().join(generated)));
        assert!(
            !fresh.is_empty() && committed == fresh,
            "{generated} is stale. Run `cargo run -- catalog out=.`"
        );
    }
}

#[test]
fn only_one_module_turns_a_file_s_bytes_into_text() {
    let by_hand = [
        "UTF_8.decode",
        "encoding.decode(",
        "for_bom",
        "chardetng",
        "_matches('\\u{feff}')",
        "_prefix('\\u{feff}')",
    ];
    for folder in ["common", "servers"] {
        for (path, bytes) in files_below(&project().join(folder)) {
            let is_checked =
                path.extension().is_some_and(|ending| ending == "rs") && !path.ends_with("src/decode.rs");
            let source = String::from_utf8_lossy(&bytes);
            let found = by_hand.iter().find(|call| is_checked && source.contains(**call));
            assert_eq!(found, None, "{} must call `common::decode`", path.display());
        }
    }
}

#[test]
fn servers_do_not_import_each_other_and_libraries_do_not_know_the_protocol() {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata =
        run(cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(project()))
            .json();
    let is_in = |path: &Value, folder| {
        path.as_str().is_some_and(|path| std::path::Path::new(path).starts_with(project().join(folder)))
    };
    let has_program = |package: &&Value| {
        package["targets"].as_array().unwrap().iter().any(|target| target["kind"][0] == "bin")
    };
    let programs = metadata["packages"].as_array().unwrap().iter().filter(has_program).count();
    assert_eq!(programs, 1, "`cargo install --git` would not know which to take");
    let mut checked = BTreeSet::new();
    for package in metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|package| package["name"] != "mini-a" && package["name"] != "mini-a-fuzz")
    {
        let name = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let allowed = [("agent", "proxy-server"), ("console", "agent"), ("webui", "agent")];
            let is_excepted = allowed.iter().any(|(user, used)| {
                name == format!("mini-a-{user}") && dependency["name"] == format!("mini-a-{used}")
            });
            assert!(
                is_excepted || !is_in(&dependency["path"], "servers"),
                "{name} imports {}",
                dependency["name"]
            );
            assert!(dependency["name"] != "rmcp" || name == "mini-a-common", "{name} imports rmcp");
            let serves =
                dependency["name"] == "mini-a-common" && each(&dependency["features"], "").contains(&"serve");
            assert!(
                !serves || is_in(&package["manifest_path"], "servers"),
                "the library {name} takes the protocol"
            );
        }
        checked.insert(name);
    }
    assert!(checked.contains("mini-a-wiki") && checked.contains("mini-a-time-server"));
}

#[test]
fn the_manual_is_a_sound_wiki_that_answers_the_readme() {
    let mut client = Client::connect(&mut mini_a(&["wiki"]));
    assert_eq!(client.call("context", json!({})).get("warnings"), None);
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let query = readme.split_once("query=\"").unwrap().1.split('"').next().unwrap();
    let best = client.call("search", json!({"query": query}))["results"][0].take();
    assert_eq!((&best["path"], &best["heading"]), (&json!("wiki.md"), &json!("Keeping the index")));
}
