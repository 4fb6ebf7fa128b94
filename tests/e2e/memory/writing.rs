//! Writing, changing and forgetting.

use serde_json::json;

use super::{FILE, SQLITE, empty, found, fresh, is_on_disk, open, search, write};
use crate::support::{Random, each};

#[test]
fn a_key_supersedes_and_keeps_history() {
    let (_folder, mut client) = fresh(&[]);
    let id = write(
        &mut client,
        json!({"key": "editor", "value": "Ada edits in Vim", "tags": ["tools"], "at": "7 May 2023"}),
    );
    let reply = client.call("memory_write", json!({"key": "editor", "value": "Ada edits in Helix"}));
    assert_eq!(
        (&reply["id"], &reply["status"], &reply["tier"]),
        (&json!(id), &json!("superseded"), &json!("durable"))
    );
    assert_eq!(
        (search(&mut client, "Ada"), search(&mut client, "Vim").len()),
        (vec!["Ada edits in Helix".into()], 0)
    );
    let earlier = client.call("memory_get", json!({"key": "editor", "version": 1}));
    assert_eq!(
        (&earlier["value"], &earlier["at"], &earlier["tags"]),
        (&json!("Ada edits in Vim"), &json!("2023-05-07T00:00:00Z"), &json!(["tools"]))
    );
    write(&mut client, json!({"key": "editor", "value": "Eva edits in Zed", "space": "Home"}));
    client.failure("ambiguous", "memory_forget", json!({"key": "editor"}));
    assert!(
        client
            .failure("invalid-argument", "memory_write", json!({"value": "x", "at": "03/04/2025"}))
            .contains("month first")
    );
}

#[test]
fn fault_41_an_update_changes_only_what_is_given() {
    let (_folder, mut client) = fresh(&[]);
    let id = write(
        &mut client,
        json!({"value": "Builds use make", "kind": "procedure", "tags": ["ci"], "key": "build"}),
    );
    let before = client.call("memory_get", json!({"id": id}));
    write(&mut client, json!({"id": id, "value": "Builds use just", "tags": []}));
    let after = client.call("memory_get", json!({"id": id}));
    ["id", "key", "kind", "tags", "at", "createdAt"]
        .into_iter()
        .for_each(|key| assert_eq!(after[key], before[key]));
    write(&mut client, json!({"id": id, "tags": ["tools"]}));
    assert_eq!(
        (found(&mut client, json!({"tags": ["tools"]})), found(&mut client, json!({"tags": ["ci"]})).len()),
        (vec!["Builds use just".into()], 0)
    );
}

#[test]
fn fault_42_only_what_says_the_same_is_merged_and_the_reply_says_so() {
    let (_folder, mut client) = fresh(&[]);
    let long = |port| {
        format!("The gateway of the staging cluster, which all of the teams share, listens on port {port}")
    };
    let mut status = |arguments| client.call("memory_write", arguments)["status"].take();
    for (arguments, expected) in [
        (json!({"value": long(8080)}), "stored"),
        (json!({"value": long(8080)}), "duplicate"),
        (json!({"value": long(8080).to_lowercase() + "."}), "duplicate"),
        (json!({"value": long(9090)}), "stored"),
        (json!({"value": long(8080), "key": "a"}), "stored"),
        (json!({"value": long(8080), "key": "b"}), "stored"),
        (json!({"value": long(8080), "key": "b"}), "duplicate"),
        (json!({"value": long(8080), "scope": "session"}), "stored"),
        (json!({"value": "Went for a run", "at": "2026-01-01"}), "stored"),
        (json!({"value": "Went for a run", "at": "2026-01-02"}), "stored"),
    ] {
        assert_eq!(status(arguments.clone()), expected, "{arguments}");
    }
    let (_folder, mut keeping) = fresh(&["memorydedup=false"]);
    assert_ne!(write(&mut keeping, json!("Twice")), write(&mut keeping, json!("Twice")));
}

#[test]
fn a_credential_reaches_no_store_reply_or_log() {
    let (folder, mut client) = fresh(&["audit=true", "loglevel=trace"]);
    let text = "The staging password is hunter2-x9";
    for (tool, arguments) in [
        ("memory_write", json!({"value": text})),
        ("memory_write", json!({"value": "x", "tags": [text]})),
        ("memory_runtime", json!({"op": "add", "target": "user", "content": text})),
        ("memory_document", json!({"op": "write", "title": "Keys", "text": text})),
    ] {
        assert!(!client.failure("forbidden", tool, arguments).contains("hunter2"));
    }
    assert!(
        client.log().contains("memory_write")
            && !client.log().contains("hunter2")
            && !folder.path("store").exists()
    );
}

#[test]
fn fault_40_forgetting_keeps_to_its_scope_and_says_what_it_did() {
    let (_folder, mut client) = fresh(&[]);
    let id = write(&mut client, json!("A global walrus"));
    ["a", "b"].into_iter().for_each(|session| {
        _ = write(
            &mut client,
            json!({"value": format!("A walrus of {session}"), "scope": "session", "session": session}),
        )
    });
    client.failure("invalid-argument", "memory_forget", json!({"all": true}));
    let clear = |dry| json!({"all": true, "scope": "session", "session": "a", "dryRun": dry});
    [true, false]
        .into_iter()
        .for_each(|dry| assert_eq!(client.call("memory_forget", clear(dry))["count"], 1));
    assert_eq!(
        ["a", "b"].map(|session| found(&mut client, json!({"query": "walrus", "session": session})).len()),
        [1, 2]
    );
    client.failure("not-found", "memory_forget", json!({"id": "unknown"}));
    let reply = client.call("memory_forget", json!({"ids": [id, "unknown"]}));
    assert_eq!((&reply["forgotten"], &reply["notFound"]), (&json!([id]), &json!(["unknown"])));
}

#[test]
fn what_is_forgotten_leaves_the_disk_while_others_have_the_store_open() {
    for (options, count) in [(&[SQLITE][..], 600), (&[FILE], 30), (&[FILE, "memorymd=true"], 30)] {
        let (folder, mut random) = (empty(), Random(7));
        let (mut client, mut other) = (open(&folder, options), open(&folder, options));
        let mut word = || (0..12).map(|_| random.pick(&['b', 'k', 'q', 'v', 'x', 'z'])).collect::<String>();
        let words: Vec<_> = (0..count).map(|_| [(); 4].map(|()| word())).collect();
        for (at, [key, old, new, tag]) in words.iter().enumerate() {
            write(&mut other, json!({"key": key, "value": format!("{old} {}", "pad ".repeat(at % 50 * 30))}));
            write(&mut client, json!({"key": key, "value": new, "tags": [tag]}));
        }
        client.call("memory_link", json!({"from": words[0][0], "to": words[1][0]}));
        let gone: Vec<_> = words.iter().step_by(3).collect();
        gone.iter().for_each(|[key, ..]| _ = client.call("memory_forget", json!({"key": key})));
        let files =
            crate::support::files_below(&folder.path("store")).into_values().collect::<Vec<_>>().concat();
        let files = String::from_utf8_lossy(&files);
        assert!(
            gone.iter().copied().flatten().all(|word| !files.contains(word))
                && is_on_disk(&folder, "store", &words[1][1])
        );
        assert!(search(&mut other, &words[0][2]).is_empty());
        assert!(each(&other.call("memory_related", json!({"id": words[1][0]}))["results"], "id").is_empty());
    }
}

#[test]
fn a_durable_value_is_not_lost_through_its_key() {
    let (_folder, mut client) = fresh(&[]);
    let id = write(&mut client, json!({"key": "db", "value": "We chose Postgres"}));
    for passing in [
        json!({"key": "db", "value": "Redis for now", "ttlDays": 1}),
        json!({"key": "db", "value": "Maybe MySQL", "section": "hypotheses"}),
    ] {
        assert!(client.failure("conflict", "memory_write", passing).contains(&id));
    }
    for run in ["1", "2"] {
        let guess = json!({"key": "db", "value": "Maybe MySQL", "scope": "session", "run": run});
        assert_eq!(client.call("memory_write", guess)["scope"], "session");
    }
    client.failure("ambiguous", "memory_forget", json!({"key": "db"}));
    client.call("memory_forget", json!({"key": "db", "scope": "session"}));
    assert_eq!(found(&mut client, json!({})), ["We chose Postgres"]);
}
