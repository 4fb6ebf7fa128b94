//! Where a memory lives, and what becomes of it.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{
    FILE, SQLITE, assert_furnished, assert_no_acknowledged_write_is_lost, command, empty, found, fresh,
    furnish, open, search, write,
};
use crate::support::{Client, Folder, each, files_below, project, refusal, run};

const STORE: &str = "store/memory.sqlite";

fn write_once(folder: &Folder, options: &[&str], value: &str) {
    let ran = run(command(folder, options).args(["--", "memory_write", &format!("value={value}")]));
    assert_eq!(ran.code, 0, "{}", ran.stdout);
}

#[test]
fn fault_39_eight_processes_lose_nothing_though_one_is_killed() {
    assert_no_acknowledged_write_is_lost(SQLITE, 500);
    assert_no_acknowledged_write_is_lost(FILE, 12);
}

#[test]
fn fault_39_parallel_calls_and_maintenance_lose_nothing() {
    for option in [SQLITE, FILE] {
        let folder = empty();
        let mut clients = [(); 2].map(|()| open(&folder, &[option]));
        for at in 0..50 {
            clients[at % 2].send(
                "tools/call",
                json!({"name": "memory_write", "arguments": {"value": format!("Entry {at}")}}),
            );
            clients[at % 2]
                .send("tools/call", json!({"name": "memory_maintain", "arguments": {"op": "compact"}}));
        }
        (0..100).for_each(|at| assert_eq!(clients[at % 2].receive()["result"]["isError"], false));
        assert_eq!(found(&mut clients[0], json!({})).len(), 50);
    }
}

#[test]
fn fault_44_a_store_is_made_by_the_first_write_and_is_private() {
    for (option, file) in
        [("datadir=wiki/a/b ?%#", "a/b ?%#/memory.sqlite"), ("memorych=wiki/a/m.json", "a/m.json")]
    {
        let folder = empty();
        let mut client = open(&folder, &[option]);
        client.call("memory_context", json!({"goal": "anything"}));
        client.failure("not-found", "memory_forget", json!({"key": "none"}));
        assert!(!folder.path("a").exists());
        write(&mut client, json!("First"));
        let mode = |path: &str| folder.path(path).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode("a"), mode(file)), (0o700, 0o600));
    }
}

#[test]
fn fault_44_a_damaged_or_newer_store_is_refused_untouched() {
    let folder = empty();
    write_once(&folder, &[SQLITE], "Precious");
    let good = std::fs::read(folder.path(STORE)).unwrap();
    let changed = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    for (option, path, bytes, word) in [
        (SQLITE, STORE, Vec::new(), "damaged"),
        (SQLITE, STORE, b"plain text".repeat(100), "damaged"),
        (SQLITE, STORE, good[..good.len() / 2].to_vec(), "damaged"),
        (SQLITE, STORE, changed(good.len() - 4096, &[0xff; 4096]), "damaged"),
        (SQLITE, STORE, changed(63, &[2]), "newer"),
        (FILE, "store/memory.json", br#"{"cut": ["#.to_vec(), "damaged"),
        (
            FILE,
            "store/memory.json",
            json!({r#"{"section":"_meta"}"#: {"schemaVersion": 9}}).to_string().into(),
            "newer",
        ),
        (
            FILE,
            "store/memory.json",
            json!({r#"{"section":"_mini-a"}"#: {"version": 2}}).to_string().into(),
            "newer",
        ),
    ] {
        folder.write(path, &bytes);
        let before = files_below(&folder.path("store"));
        let mut client = open(&folder, &[option]);
        for (tool, arguments) in
            [("memory_search", json!({"query": "precious"})), ("memory_write", json!({"value": "New"}))]
        {
            let message = client.failure("unreadable", tool, arguments);
            assert!(message.contains(word) && message.contains(path), "{message}");
        }
        assert!(files_below(&folder.path("store")) == before, "{option} {word}");
    }
}

#[test]
fn a_reader_touches_no_file_and_sees_each_write() {
    let folder = empty();
    let mut reader = open(&folder, &[SQLITE, "writeenabled=false"]);
    assert_eq!(
        each(&reader.tools(), "name"),
        ["memory_context", "memory_search", "memory_get", "memory_related"]
    );
    let mut sees = |count: usize| {
        let state = || {
            (
                files_below(&folder.path("")),
                folder.path("store").metadata().and_then(|own| own.modified()).ok(),
            )
        };
        let before = state();
        assert!(search(&mut reader, "walrus").len() == count && state() == before, "{count}");
    };
    sees(0);
    for count in 1..3 {
        write_once(&folder, &[SQLITE], &format!("walrus {count}"));
        sees(count);
    }
    let mut writer = open(&folder, &[SQLITE]);
    write(&mut writer, json!("walrus 3"));
    sees(3);
    drop(writer);
    sees(3);
}

#[test]
fn a_store_that_is_moved_away_is_not_written_to() {
    let (folder, mut client) = fresh(&[]);
    write(&mut client, json!("Before"));
    folder.rename("store", "backup");
    write(&mut client, json!("After"));
    assert_eq!(
        ["datadir=wiki/backup", SQLITE].map(|option| found(&mut open(&folder, &[option]), json!({}))),
        [["Before"], ["After"]]
    );
}

#[test]
fn workspaces_are_apart_and_may_share_the_users_file() {
    for scope in ["storagescope=workspace", "storagescope=workspaces"] {
        let folder = Folder::with([("a/x", ""), ("b/x", ""), ("home/.mnemon/x", "")]);
        let start = |project: &str, more: &str| {
            let mut command = folder.command(&["memory", scope, more]);
            Client::connect(
                command
                    .current_dir(folder.path(project))
                    .env("HOME", folder.path("home"))
                    .env("MNEMON_DATA_DIR", folder.path("home/.mnemon")),
            )
        };
        let mut client = start("a", "runtimeuserscope=global");
        ["user", "memory"].into_iter().for_each(|target| {
            _ = client.call("memory_runtime", json!({"op": "add", "target": target, "text": target}))
        });
        assert_eq!(found(&mut start("b", "runtimeuserscope=global"), json!({})), ["user"]);
        assert_eq!(found(&mut start("a", "runtimeuserscope=storage"), json!({})), ["memory"]);
        assert!(
            folder.path("home/.openaf-mini-a/memory/memory.sqlite").exists()
                && files_below(&folder.path("home/.mnemon")).len() == 1
        );
    }
    for (words, key) in [
        (&["storagescope=custom"][..], "datadir"),
        (&["storagescope=global", "datadir=x"], "datadir"),
        (&["memorymd=true"], "memorych"),
        (&["memorych=(type: mvs)"], "type"),
        (&["memorych=(options: (host: a))"], "redis"),
    ] {
        assert!(refusal(&[&["memory"], words].concat()).contains(key));
    }
}

#[test]
fn every_store_keeps_everything() {
    for options in [&[SQLITE][..], &[FILE], &[FILE, "memorymd=true"], &["memoryuser=true"]] {
        let folder = empty();
        furnish(&mut open(&folder, options));
        assert_furnished(&mut open(&folder, options));
    }
    let mut alone = open(&empty(), &["memorych=(type: simple)"]);
    furnish(&mut alone);
    assert_furnished(&mut alone);
}

#[test]
fn the_samples_of_each_format_open() {
    let folder = Folder::with(
        files_below(&project().join("tests/samples/memory-v1"))
            .into_iter()
            .map(|(name, bytes)| (name.display().to_string(), bytes)),
    );
    for option in
        ["datadir=wiki", "memorych=wiki/channel.json", "memorych=wiki/markdown.json", "datadir=wiki/new"]
    {
        let mut client = open(&folder, &[option, "packdir=wiki"]);
        if option.ends_with("new") {
            client.call("memory_pack", json!({"op": "import", "file": "pack.zip"}));
        }
        assert_furnished(&mut client);
        write(&mut client, json!("One more"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_past_the_file_size_limit_fails_alone() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let (_folder, mut client) = fresh(&[]);
    write(&mut client, json!("Before the limit."));
    let server = Pid::from_child(&client.child);
    let usual = getrlimit(Resource::Fsize);
    prlimit(Some(server), Resource::Fsize, Rlimit { current: Some(100_000), ..usual }).unwrap();
    client.failure(
        "unavailable",
        "memory_document",
        json!({"op": "write", "title": "t", "text": "word ".repeat(50_000)}),
    );
    prlimit(Some(server), Resource::Fsize, usual).unwrap();
    write(&mut client, json!("After the limit."));
    assert_eq!(search(&mut client, "limit").len(), 2);
}
