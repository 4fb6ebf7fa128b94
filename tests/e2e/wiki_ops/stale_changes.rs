//! Interrupted changes that are found after people have gone on, or that were never this folder's.

use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{PENDING, RECOVERED, STORE, content, serve, start};
use crate::support::{Folder, files_below, project, run};

fn mark(folder: &Folder) -> String {
    let born = folder.path("").metadata().unwrap().created().unwrap();
    format!("born {}", born.duration_since(UNIX_EPOCH).unwrap().as_nanos())
}

fn revision(text: &str) -> String {
    let folder = Folder::with([("a.md", text)]);
    folder.serve(&[]).call("read", json!({"path": "a.md"}))["revision"].as_str().unwrap().to_owned()
}

/// The sample has an edit, an erased deletion, and a move of `f` that was killed half-way.
pub(super) fn crashed_move() -> Folder {
    let sample = files_below(&project().join("tests/samples/wiki-history-v2"));
    let in_place = |path: &std::path::Path| {
        let path = path.to_str().unwrap();
        path.replace("history/", &format!("{STORE}/")).replace("pending/", &format!("{PENDING}/"))
    };
    let folder = Folder::with(sample.iter().map(|(path, bytes)| (in_place(path), bytes)));
    let path = format!("{PENDING}/change.json");
    let mut record: Value = serde_json::from_str(&folder.read(&path)).unwrap();
    record["root"] = mark(&folder).into();
    folder.write(&path, record.to_string());
    folder
}

/// A backup is named by the revision of its root's mark and path.
pub(super) fn backup_path(folder: &Folder) -> String {
    let identity = format!("{} {}", mark(folder), folder.path("").canonicalize().unwrap().display());
    format!("../home/.openaf-mini-a/write-journal/wiki-{}.change", revision(&identity))
}

/// The crashed move after `git clean`.
fn only_the_backup() -> Folder {
    let folder = crashed_move();
    for hidden in [STORE, PENDING] {
        fs::remove_dir_all(folder.path(hidden)).unwrap();
    }
    let sample = fs::read(project().join("tests/samples/wiki-backup-v1/folder.change")).unwrap();
    folder.write(&backup_path(&folder), sample);
    folder
}

/// Starts a writer, and gives what it logs.
fn recover(folder: &Folder) -> String {
    let home = format!("homedir={}", folder.path("../home").display());
    let ran = run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", &home, "--", "search", "query=a"]));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stderr
}

#[track_caller]
fn assert_left_alone(folder: &Folder, reason: &str) {
    let before = content(folder);
    let log = recover(folder);
    assert!(log.contains(reason) && !log.contains("rolled back an"), "{log}");
    assert_eq!(content(folder), before);
    assert!(!folder.path(PENDING).exists());
}

fn rescued(folder: &Folder) -> Vec<String> {
    let files = files_below(&folder.path(RECOVERED)).into_iter();
    let pages = files.filter(|(path, _)| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|(_, bytes)| String::from_utf8(bytes).unwrap()).collect()
}

fn staged(folder: &Folder, root: &str, renames: Value, created: &[(&str, &str)]) -> String {
    let write =
        |(path, text): &(&str, &str)| json!({"old": null, "new": {"path": path, "revision": revision(text)}});
    let root = if root.is_empty() { mark(folder) } else { root.to_owned() };
    json!({"format": 2, "root": root, "time": "", "op": "copy", "title": "", "path": "", "removals": [],
        "renames": renames, "writes": created.iter().map(write).collect::<Vec<_>>()})
    .to_string()
}

#[test]
fn a_recovery_keeps_and_names_what_it_removes_or_replaces() {
    for folder in [crashed_move(), only_the_backup()] {
        let replaced = folder.read("g/h/a.md");
        assert!(recover(&folder).contains(RECOVERED));
        assert_eq!((rescued(&folder), folder.read("f/a.md").as_str()), (vec![replaced], "[h](../hub.md)\n"));
    }
    let folder = Folder::with([("c/a.md", "by hand"), ("z.md", "z")]);
    let record = staged(&folder, "", json!([]), &[("c/a.md", "by hand"), ("c/b.md", "b")]);
    folder.write(&format!("{PENDING}/change.json"), record);
    assert!(recover(&folder).contains(RECOVERED) && !folder.path("c").exists());
    assert_eq!(rescued(&folder), ["by hand"]);
    assert!(serve(&folder, &[]).call("context", json!({}))["warnings"].to_string().contains(RECOVERED));
}

#[test]
fn a_change_that_people_have_completed_stays() {
    let folder = crashed_move();
    let hub = folder.read(&format!("{PENDING}/new-1"));
    folder.write("hub.md", &hub);
    assert_left_alone(&folder, "somebody has completed it");
    for text in [hub.as_str(), "Merged: [a](g/h/a.md)"] {
        let folder = only_the_backup();
        folder.write("hub.md", text);
        assert_left_alone(&folder, "");
        assert!(!folder.path(&backup_path(&folder)).exists());
    }
}

#[test]
fn a_backup_is_not_applied_to_changed_files_or_after_a_day() {
    for path in ["g/h/a.md", "f/new.md"] {
        let folder = only_the_backup();
        folder.write(path, "by hand");
        assert_left_alone(&folder, "have been changed since");
    }
    let folder = only_the_backup();
    let backup = fs::File::options().write(true).open(folder.path(&backup_path(&folder))).unwrap();
    backup.set_modified(SystemTime::now() - Duration::from_secs(25 * 60 * 60)).unwrap();
    assert_left_alone(&folder, "more than a day old");
}

#[test]
fn a_backup_is_not_applied_to_a_restored_root() {
    let folder = only_the_backup();
    let (files, before) = (content(&folder), mark(&folder));
    while mark(&folder) == before {
        fs::remove_dir_all(folder.path("")).unwrap();
        fs::create_dir(folder.path("")).unwrap();
    }
    for (path, text) in &files {
        folder.write(path, text);
    }
    assert_left_alone(&folder, "");
}

#[test]
fn nothing_is_rolled_back_after_a_change_by_a_writer_of_format_1() {
    let later = json!({"time": "2999-01-01T00:00:00.000Z", "op": "write", "title": "", "path": "",
        "removals": [], "renames": [], "writes": []});
    for folder in [crashed_move(), only_the_backup()] {
        let _ = fs::remove_dir_all(folder.path(STORE));
        folder.write(&format!("{STORE}/00000001-0/change.json"), later.to_string());
        assert_left_alone(&folder, "a later change has been made");
    }
}

#[test]
fn a_staged_change_that_came_with_a_clone_changes_no_file() {
    let folder = Folder::with([("keep.md", "keep"), ("data.txt", "data")]);
    let renames = json!([{"from": "conftest.py", "to": "data.txt"}]);
    let record = staged(&folder, "born 1", renames.clone(), &[("keep.md", "keep")]);
    folder.write(&format!("{PENDING}/change.json"), record);
    assert_left_alone(&folder, "staged in another folder");

    folder.write(&format!("{STORE}/pending/change.json"), staged(&folder, "none", renames, &[]));
    recover(&folder);
    assert!(folder.path("data.txt").exists() && !folder.path("conftest.py").exists());
}

#[test]
fn absurd_numbers_in_the_history_stop_no_write() {
    let most = u64::MAX;
    let names = [format!("{most}-0"), format!("{}-0", 1_u64 << 53), format!("00000001-{most}")];
    let strays = names.map(|name| (format!("{STORE}/{name}/x"), ""));
    let (_folder, mut client) = start(strays.into_iter().chain([("a.md".to_owned(), "a")]));
    for id in 2..5 {
        assert_eq!(client.call("edit", json!({"path": "a.md", "content": format!("text {id}")}))["id"], id);
    }
}

#[test]
fn a_plain_folder_stays_plain_when_its_last_page_is_deleted() {
    let (folder, mut client) = start([("a.md", "a")]);
    client.call("maintain", json!({"op": "delete", "path": "a.md"}));
    serve(&folder, &[]).call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder).into_keys().collect::<Vec<_>>(), ["a.md"]);
}
