//! Kills and a full disk, in the middle of a change.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use super::{MANAGED, PENDING, STORE, content, errors, move_to, serve};
use crate::support::{Client, Folder, PATIENCE, Random, exit_of, files_below, terminate};

type Files = BTreeMap<String, String>;

/// 500 links into `old/`, from 25 pages outside it, and one out of each page in it.
fn linked_pages() -> Vec<(String, String)> {
    let inside =
        (0..20).map(|number| (format!("old/p{number}.md"), format!("# P{number}\n[out](../links/l0.md)\n")));
    let links: String = (0..20).map(|number| format!("[p](../old/p{number}.md)\n")).collect();
    let outside = (0..25).map(|number| (format!("links/l{number}.md"), links.clone()));
    inside.chain(outside).chain(MANAGED.map(|(path, text)| (path.to_owned(), text.to_owned()))).collect()
}

fn the_move() -> Value {
    json!({"op": "move", "path": "old", "to": "new/deep", "leaveRedirect": true})
}

/// Starts the call, and returns when its journal is there or it is done.
fn begin(folder: &Folder, client: &mut Client, tool: &str, arguments: Value) {
    let (pending, log, since) = (folder.path(PENDING), folder.read("log.md"), Instant::now());
    client.send("tools/call", json!({"name": tool, "arguments": arguments}));
    while !pending.exists() && folder.read("log.md") == log {
        assert!(since.elapsed() < PATIENCE);
        std::thread::yield_now();
    }
}

fn undated(files: Files) -> Files {
    let without_date =
        |text: String| text.split_inclusive('\n').filter(|line| !line.starts_with("updated: ")).collect();
    files.into_iter().map(|(path, text)| (path, without_date(text))).collect()
}

/// Kills a call at 100 seeded moments of its commit. Gives how many of them left the wiki half changed.
fn kill_often(tool: &str, arguments: Value, seed: u64) -> usize {
    let folder = Folder::with(linked_pages());
    let mut client = serve(&folder, &[]);
    let old = content(&folder);
    begin(&folder, &mut client, tool, arguments.clone());
    let since = Instant::now();
    client.receive();
    let (commit, new) = (since.elapsed(), undated(content(&folder)));
    client.call("maintain", json!({"op": "undo"}));

    let (mut random, mut cut_short) = (Random(seed), 0);
    for point in 0..100 {
        let log = folder.read("log.md");
        begin(&folder, &mut client, tool, arguments.clone());
        // Half of the kills wait for the first rename, since those are a small part of the time.
        let (since, pending) = (Instant::now(), folder.path(PENDING));
        if point % 2 == 0 {
            std::thread::sleep(commit.mul_f64(random.below(1000) as f64 / 1000.0));
        } else {
            let staged = pending.join(format!("new-{}", if tool == "edit" { 0 } else { random.below(65) }));
            while pending.exists() && (!pending.join("change.json").exists() || staged.exists()) {
                assert!(since.elapsed() < PATIENCE);
            }
        }
        drop(client);
        let found = undated(content(&folder));
        for (path, text) in &found {
            let versions = [old.get(path), new.get(path), old.get(&path.replace("new/deep", "old"))];
            assert!(versions.contains(&Some(text)), "{path} at point {point}: {text}");
        }
        let is_pending = pending.exists();
        cut_short += usize::from(is_pending && found != old);

        client = serve(&folder, &[]);
        assert!(!pending.exists());
        assert_eq!(errors(&mut client), json!([]), "point {point}");
        if is_pending {
            assert_eq!((&content(&folder), folder.read("log.md")), (&old, log), "point {point}");
        } else {
            assert_eq!(undated(content(&folder)), new, "point {point}");
            client.call("maintain", json!({"op": "undo"}));
        }
    }
    cut_short
}

#[test]
fn a_killed_folder_move_is_whole_or_rolled_back() {
    assert!(kill_often("maintain", the_move(), 1) > 0, "no kill fell between the renames");
}

#[test]
fn a_killed_edit_is_whole_or_rolled_back() {
    let keys = json!({"path": "links/l0.md", "append": true, "content": "long line ".repeat(2000), "frontmatter": {"a": 1}});
    assert!(kill_often("edit", keys, 2) > 0, "no kill fell between the renames");
}

#[test]
fn a_running_writer_recovers_for_a_killed_one_and_a_persons_edit_survives_that() {
    let folder = Folder::with(linked_pages());
    let mut survivor = serve(&folder, &[]);
    let mut old = content(&folder);
    let pending = folder.path(PENDING);
    while !pending.exists() {
        let mut client = serve(&folder, &[]);
        begin(&folder, &mut client, "maintain", the_move());
        while pending.exists() && !folder.path("new/deep").exists() {}
        drop(client);
        if !pending.exists() {
            survivor.call("maintain", json!({"op": "undo"}));
        }
    }
    folder.write("links/l1.md", "by hand");
    folder.write("old/saved.md", "from an open editor");
    old.insert("old/saved.md".to_owned(), "from an open editor".to_owned());
    survivor.call("maintain", json!({"op": "delete", "path": "links/l2.md"}));
    old.remove("links/l2.md");
    old.insert("links/l1.md".to_owned(), "by hand".to_owned());
    assert_eq!(content(&folder), old);
}

#[test]
fn a_request_to_end_lets_the_change_finish() {
    let folder = Folder::with(linked_pages());
    let mut client = serve(&folder, &[]);
    begin(&folder, &mut client, "maintain", the_move());
    terminate(&client.child);
    assert!(exit_of(&mut client.child).success());
    assert!(folder.path("new/deep/p0.md").exists() && !folder.path(PENDING).exists());
}

#[test]
#[ignore = "needs a user namespace, for a small disk"]
fn a_full_disk_changes_nothing() {
    let folder = Folder::with(linked_pages());
    std::fs::create_dir(folder.path("../disk")).unwrap();
    let script = r#"mount -t tmpfs -o size=1m,nr_inodes=400 small disk && cp -r wiki disk && cd disk && exec "$0" wiki-ops wikiroot=wiki"#;
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_mini-a")]);
    let mut client = Client::connect(command.current_dir(folder.path("../"))).checking("wiki-ops");
    let disk = std::path::PathBuf::from(format!("/proc/{}/cwd", client.child.id()));
    let pages = || {
        files_below(&disk.join("wiki"))
            .into_iter()
            .filter(|(path, _)| !path.starts_with(STORE))
            .collect::<Vec<_>>()
    };
    let before = pages();

    // Blocks and then inodes run out, and are given back one by one until the move fits.
    for filler in [&[0; 4096][..], &[]] {
        let mut fillers: Vec<_> = (0..)
            .map(|number| disk.join(format!("filler{number}")))
            .take_while(|path| std::fs::write(path, filler).is_ok())
            .collect();
        let edit = json!({"path": "links/l0.md", "append": true, "content": "x"});
        assert!(client.failure("unavailable", "edit", edit).contains("Free some space"));
        let (mut failures, log) = (0, std::fs::read(disk.join("wiki/log.md")).unwrap());
        let current = pages();
        while let Err(error) = client.attempt("maintain", the_move()) {
            assert!(error["message"].as_str().unwrap().contains("Free some space"), "{error}");
            assert!(pages() == current && std::fs::read(disk.join("wiki/log.md")).unwrap() == log);
            std::fs::remove_file(fillers.pop().unwrap()).unwrap();
            failures += 1;
        }
        assert!(failures > 50 && errors(&mut client) == json!([]));
        fillers.iter().for_each(|path| std::fs::remove_file(path).unwrap());
        client.call("maintain", json!({"op": "undo"}));
        std::fs::remove_dir_all(disk.join("wiki").join(STORE)).unwrap();
    }
    assert_eq!(pages().len(), before.len());
    move_to(&mut client, "old", "new");
}
