//! The history is deleted while servers use it. `journal/faults.rs` does that at each step of a change.

use std::fs;

use serde_json::json;

use super::stale_changes::{backup_path, crashed_move};
use super::{PENDING, STORE, content, errors, move_to, serve, start};
use crate::support::{Folder, files_below, project, run};

/// Deletes the history over and over while `work` runs.
fn while_deleting(folder: &Folder, work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            let _ = fs::remove_dir_all(folder.path(STORE));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    });
}

#[test]
fn two_writers_lose_no_edit_and_share_no_id() {
    let folder = Folder::with([("a.md", "# A\n")]);
    let append = |writer: usize| {
        let mut client = serve(&folder, &[]);
        let edit = |number| json!({"path": "a.md", "append": true, "content": format!("w{writer}-{number}")});
        (0..40).map(|number| client.call("edit", edit(number))["id"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    while_deleting(&folder, || {
        let ids = std::thread::scope(|scope| {
            [0, 1].map(|writer| scope.spawn(move || append(writer))).map(|thread| thread.join().unwrap())
        });
        assert_eq!(std::collections::BTreeSet::from_iter(ids.concat()).len(), 80);
    });
    assert_eq!(folder.read("a.md").split_whitespace().filter(|word| word.starts_with('w')).count(), 80);
}

#[test]
fn every_move_is_made_whole() {
    let pages = (0..30).map(|number| (format!("f/p{number}.md"), "[h](../hub.md)\n"));
    let (folder, mut client) = start(pages.chain([("hub.md".to_owned(), "[p](f/p0.md)\n")]));
    let before = content(&folder);
    while_deleting(&folder, || {
        for (from, to) in [("f", "g/h"), ("g/h", "f")].repeat(3) {
            move_to(&mut client, from, to);
            assert_eq!(errors(&mut client), json!([]));
        }
    });
    assert_eq!(content(&folder), before);
    assert!(!folder.path(PENDING).exists());
}

#[test]
fn an_id_from_before_the_deletion_undoes_nothing() {
    for is_whole in [true, false] {
        let (folder, mut client) = start([("a.md", "a"), ("b.md", "b")]);
        client.call("edit", json!({"path": "a.md", "content": "one"}));
        let old = client.call("edit", json!({"path": "a.md", "content": "two"}))["id"].as_u64().unwrap();
        let newest = files_below(&folder.path(STORE)).into_keys().rfind(|path| path.ends_with("change.json"));
        let newest = folder.path(STORE).join(newest.unwrap().parent().unwrap());
        fs::remove_dir_all(if is_whole { folder.path(STORE) } else { newest }).unwrap();

        let mut client = serve(&folder, &[]);
        for text in ["three", "four"] {
            assert!(client.call("edit", json!({"path": "b.md", "content": text}))["id"].as_u64() > Some(old));
        }
        client.failure("not-found", "maintain", json!({"op": "undo", "id": old}));
        assert_eq!(folder.read("b.md").trim(), "four");
    }
}

#[test]
fn a_newer_or_forged_staged_change_is_refused_untouched() {
    let forged = |path: &str| {
        json!({"format": 2, "time": "", "op": "delete", "title": "", "path": "", "renames": [], "writes": [],
            "removals": [{"path": path, "revision": ""}]})
    };
    let history = format!("{STORE}/format");
    for record in [json!({"format": 3}), forged(".git/hooks/x"), forged(".obsidian/.git/x"), forged(&history)]
    {
        let folder = Folder::with([
            ("a.md".to_owned(), "a"),
            (format!("{PENDING}/change.json"), &record.to_string()),
            (format!("{PENDING}/removed-0"), "x"),
            (format!("{STORE}/lock"), ""),
        ]);
        let before = files_below(&folder.path(""));
        let ran =
            run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", "--", "edit", "path=a.md", "content=b"]));
        assert!(ran.code == 1 && ran.stderr.contains(PENDING), "{}", ran.stderr);
        assert_eq!(files_below(&folder.path("")), before);
    }
}

#[test]
fn the_stored_sample_of_format_2_is_recovered_and_undone() {
    let folder = crashed_move();
    let mut client = serve(&folder, &[]);
    assert_eq!(errors(&mut client), json!([]));
    assert!(client.failure("conflict", "maintain", json!({"op": "undo"})).contains("erased"));
    client.call("maintain", json!({"op": "undo", "id": 1}));
    let expected = [("f/a.md", "[h](../hub.md)\n"), ("f/b.md", "b\n"), ("hub.md", "[a](f/a.md)\n")];
    assert_eq!(content(&folder), expected.map(|(path, text)| (path.to_owned(), text.to_owned())).into());
}

#[test]
fn the_stored_sample_of_a_backup_rolls_back_after_git_clean() {
    let folder = crashed_move();
    for hidden in [STORE, PENDING] {
        fs::remove_dir_all(folder.path(hidden)).unwrap();
    }
    let backup = backup_path(&folder);
    let homedir = format!("homedir={}", folder.path("../home").display());

    folder.write(&backup, "{\"format\": 2}\n");
    let ran = run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", &homedir, "--", "lint"]));
    assert!(ran.stderr.contains("a newer version") && folder.path("g/h/a.md").exists(), "{}", ran.stderr);

    folder.write(&backup, fs::read(project().join("tests/samples/wiki-backup-v1/folder.change")).unwrap());
    assert_eq!(errors(&mut serve(&folder, &[&homedir])), json!([]));
    assert_eq!(folder.read("f/a.md"), "[h](../hub.md)\n");
    assert!(!folder.path("g").exists() && !folder.path(&backup).exists());
}
