//! The original's file, and Redis.

use serde_json::{Value, json};

use super::{
    FILE, assert_furnished, assert_no_acknowledged_write_is_lost, empty, found, furnish, open, search, write,
};
use crate::support::redis::{PASSWORD, Redis};

const PATH: &str = "store/memory.json";

fn originals() -> Value {
    let fact = json!({"id": "0f3a9c1b22d4e5f6", "value": "Builds use make", "key": "build", "status": "active", "confirmCount": 3,
        "updatedAt": "2025-01-02T03:04:05.000Z", "provenance": {"source": "tool"}, "meta": {"n": 1.5}, "later": [null]});
    json!({
        r#"{"ns":"","section":"_meta"}"#: {"schemaVersion": 2, "revision": 7},
        r#"{"ns":"","section":"facts"}"#: [fact, {"id": "2", "value": "Builds use make", "key": "other"}, {"text": "Café opens at 9"}],
        "(section: risks, ns: '')": [{"id": "3", "summary": "Disk is full", "status": "superseded"}, {"id": "4", "value": "Over", "expiresAt": "2020-01-01T00:00:00Z"}],
        r#"{"ns":"chat","section":"_meta"}"#: {"schemaVersion": 2},
        r#"{"ns":"chat","section":"facts"}"#: [{"id": "2", "value": "Of the chat"}],
        r#"{"ns":"orphan","section":"facts"}"#: [{"id": "5", "value": "Not loaded"}],
        "another program's": {"keep": true},
    })
}

#[test]
fn the_originals_file_opens_whole_and_keeps_what_was_not_changed() {
    let text = serde_json::to_string_pretty(&originals()).unwrap();
    for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let folder = empty();
        folder.write(PATH, &saved);
        let mut client =
            open(&folder, &["memorych=(name: m, type: file, options: (file: 'wiki/store/memory.json'))"]);
        let mut all = found(&mut client, json!({"session": "chat"}));
        all.sort();
        assert_eq!(
            all,
            ["Builds use make", "Builds use make", "Café opens at 9", "Disk is full", "Of the chat"]
        );
        let fact = client.call("memory_get", json!({"id": "build"}));
        assert_eq!(
            (&fact["updatedAt"], &fact["original"]["later"]),
            (&json!("2025-01-02T03:04:05Z"), &json!([null]))
        );
        assert_eq!(folder.read(PATH), saved);

        write(&mut client, json!({"value": "Builds use just", "key": "other", "section": "facts"}));
        let (before, after): (_, Value) = (originals(), folder.read(PATH).parse().unwrap());
        let (facts, meta) = (r#"{"ns":"","section":"facts"}"#, r#"{"ns":"","section":"_meta"}"#);
        assert_eq!(
            (&after[facts][0], &after[facts][1]["confirmCount"], &after[meta]["revision"]),
            (&before[facts][0], &json!(2), &json!(8))
        );
        for name in ["(section: risks, ns: '')", r#"{"ns":"orphan","section":"facts"}"#, "another program's"]
        {
            assert_eq!(after[name], before[name]);
        }
        assert_eq!(found(&mut open(&folder, &[FILE]), json!({"session": "chat"})).len(), 5);
    }
}

#[test]
fn markdown_records_can_be_edited_by_hand() {
    let folder = empty();
    let mut client = open(&folder, &[FILE, "memorymd=true"]);
    let id = write(&mut client, json!({"value": "Use [tabs]", "kind": "preference", "section": "decisions"}));
    let mut file: Value = folder.read(PATH).parse().unwrap();
    assert!(
        file[r#"{"path":"MEMORY.md"}"#]["content"]
            .as_str()
            .unwrap()
            .contains(&format!(r"- [Use \[tabs\]](decisions/{id}.md)"))
    );
    let page = &mut file[format!(r#"{{"path":"decisions/{id}.md"}}"#)]["content"];
    *page = page.as_str().unwrap().replace("[tabs]", "spaces").replace('\n', "\r\n").into();
    file[r#"{"path":"facts/bad.md"}"#] = json!({"content": "---\n: [\n---\nBroken"});
    folder.write(PATH, file.to_string());
    assert_eq!(found(&mut client, json!({"kind": "preference"})), ["Use spaces"]);
    write(&mut client, json!("Another"));
    assert!(client.log().contains("facts/bad.md") && folder.read(PATH).contains("Broken"));
}

#[test]
fn a_file_that_is_foreign_emptied_or_read_only_is_left_alone() {
    let folder = empty();
    let refused = |code: &str| {
        let before = folder.read(PATH);
        open(&folder, &[FILE]).failure(code, "memory_write", json!({"value": "x"}));
        assert_eq!(folder.read(PATH), before);
    };
    folder.write(PATH, r#"{"name": "a-package"}"#);
    refused("unreadable");
    folder.write(PATH, "");
    write(&mut open(&folder, &[FILE]), json!("The first"));
    folder.write(PATH, "");
    refused("unreadable");
    folder.write(PATH, "{}");
    std::fs::set_permissions(folder.path(PATH), std::os::unix::fs::PermissionsExt::from_mode(0o400)).unwrap();
    refused("unavailable");
}

fn option(redis: &Redis) -> String {
    format!(
        "memorych=(name: team, type: redis, options: (host: 127.0.0.1, port: {}, password: {PASSWORD}))",
        redis.port
    )
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn eight_processes_lose_nothing_in_redis_though_one_is_killed() {
    assert_no_acknowledged_write_is_lost(&option(&Redis::start("redis", &[])), 500);
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn redis_and_valkey_are_shared_outlast_a_restart_and_are_never_started_afresh() {
    for flavour in ["redis", "valkey"] {
        let (mut redis, folder) = (Redis::start(flavour, &[]), empty());
        let [mut client, mut other] = [(); 2].map(|()| open(&folder, &[&option(&redis)]));
        assert!(search(&mut other, "releases").is_empty());
        furnish(&mut client);
        assert_furnished(&mut other);
        redis.kill();
        assert!(!client.failure("unavailable", "memory_write", json!({"value": "Lost"})).contains(PASSWORD));
        redis.restart();
        assert_furnished(&mut open(&folder, &[&option(&redis)]));
        other.call("memory_forget", json!({"key": "release-day"}));
        let key = |name: &str| format!("mini-a:memory:{{team}}:{name}");
        assert!(!redis.ask(&["hvals", &key("records")]).contains("Releases"));
        crate::support::eventually("it reconnects", || {
            client
                .attempt("memory_search", json!({"query": "releases"}))
                .is_ok_and(|reply| reply["results"] == json!([]))
        });

        redis.ask(&["hset", &key("about"), "version", "2"]);
        assert!(client.failure("unreadable", "memory_write", json!({"value": "x"})).contains("newer"));
        redis.ask(&["del", &key("about")]);
        assert!(
            open(&folder, &[&option(&redis)])
                .failure("unreadable", "memory_write", json!({"value": "x"}))
                .contains("damaged")
        );
        redis.ask(&["flushall"]);
        client.failure("unreadable", "memory_write", json!({"value": "x"}));
        assert!(redis.ask(&["dbsize"]).trim() == "0" && !folder.path("home").exists());
    }
}
