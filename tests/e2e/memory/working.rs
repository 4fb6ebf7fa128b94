//! Sessions, caps, lifetimes and promotion.

use serde_json::{Value, json};

use super::{FILE, SQLITE, empty, found, fresh, open, search, write};
use crate::support::{HttpServer, each, eventually};

#[test]
fn caps_evict_working_entries_only() {
    let (folder, mut client) = fresh(&["memorymaxpersection=2", "memorymaxentries=3"]);
    for at in 0..5 {
        write(&mut client, json!(format!("Durable {at}")));
        write(
            &mut client,
            json!({"value": format!("Typed {at}"), "kind": "pitfall", "section": "artifacts"}),
        );
    }
    write(&mut client, json!({"value": "Of a session", "scope": "session", "section": "artifacts"}));
    let mut put =
        |value: &str, section: &str| client.call("memory_write", json!({"value": value, "section": section}));
    let [oldest, _, third] = ["Fact 1", "Fact 2", "Fact 3"].map(|value| put(value, "facts"));
    assert_eq!(third["evicted"], json!([oldest["id"]]));
    let guess = put("Guess", "hypotheses");
    assert_eq!(put("Choice", "decisions")["evicted"], json!([guess["id"]]));
    assert_eq!(
        found(&mut client, json!({"tier": "working"})),
        ["Choice", "Fact 3", "Fact 2", "Of a session"]
    );

    let mut tighter = open(&folder, &[SQLITE, "memorymaxentries=1"]);
    for dry in [true, false] {
        assert_eq!(
            tighter.call("memory_maintain", json!({"op": "compact", "dryRun": dry}))["changes"][0]["count"],
            2
        );
    }
    let status = tighter.call("memory_maintain", json!({}));
    assert_eq!(
        (&status["tiers"]["durable"], &status["working"]),
        (&json!(10), &json!({"global": {"decisions": 1}, "session": {"artifacts": 1}}))
    );
}

#[test]
fn a_session_is_its_name_and_not_its_connection() {
    let folder = empty();
    let server =
        HttpServer::spawn(&mut super::command(&folder, &[SQLITE, "onport=0", "memorysessionid=main"]));
    server.attempt("", "memory_write", json!({"value": "Mine", "scope": "session"})).unwrap();
    let secret = server
        .attempt("", "memory_write", json!({"value": "Theirs", "scope": "session", "session": "other"}))
        .unwrap();
    assert_eq!(each(&server.attempt("", "memory_search", json!({})).unwrap()["results"], "value"), ["Mine"]);
    for tool in ["memory_get", "memory_forget", "memory_write", "memory_related"] {
        assert_eq!(server.attempt("", tool, json!({"id": secret["id"]})).unwrap_err()["error"], "not-found");
    }
    let mut alone = open(&folder, &[SQLITE, "memoryscope=session", "memorysessionid=other"]);
    server.attempt("", "memory_write", json!({"value": "Global"})).unwrap();
    write(&mut alone, json!("Stays here"));
    assert_eq!(found(&mut alone, json!({})), ["Stays here", "Theirs"]);
    alone.failure("forbidden", "memory_write", json!({"value": "x", "scope": "global"}));
}

#[test]
fn two_runs_promote_a_keyed_value() {
    for options in [
        &[SQLITE][..],
        &[SQLITE, "memorysessionch=wiki/s.json"],
        &[FILE, "memorysessionch=wiki/store/memory.json"],
    ] {
        let folder = empty();
        let mut client = open(&folder, options);
        let mut put = |value: &str, session: &str, run: Value| {
            let arguments = json!({"value": value, "key": "linter", "kind": "environment", "scope": "session", "session": session, "run": run});
            client.call("memory_write", arguments)["scope"].take()
        };
        for (value, session, run) in [
            ("Uses ruff", "a", json!("1")),
            ("Uses ruff", "a", json!("1")),
            ("Uses ruff", "a", Value::Null),
            ("Uses flake8", "b", json!("2")),
        ] {
            assert_eq!(put(value, session, run), "session");
        }
        assert_eq!(put("Uses ruff", "c", json!("3")), "global");
        let seen = ["a", "b", "d"].map(|session| found(&mut client, json!({"session": session})));
        assert_eq!(
            seen,
            [vec!["Uses ruff"], vec!["Uses ruff", "Uses flake8"], vec!["Uses ruff"]],
            "{options:?}"
        );
    }
}

#[test]
fn the_named_sections_are_promoted_on_request() {
    let (_folder, mut client) = fresh(&["memorypromote=facts"]);
    for more in [
        json!({"value": "A fact"}),
        json!({"value": "A risk", "section": "risks"}),
        json!({"value": "A model's", "kind": "pitfall", "section": "facts"}),
    ] {
        let mut arguments = more;
        (arguments["scope"], arguments["session"]) = ("session".into(), "a".into());
        write(&mut client, arguments);
    }
    client.call("memory_maintain", json!({"op": "promote", "session": "a"}));
    assert_eq!(
        (found(&mut client, json!({})), found(&mut client, json!({"session": "a"})).len()),
        (vec!["A fact".into()], 3)
    );
}

#[test]
fn entries_expire_go_stale_and_are_swept() {
    let folder = empty();
    let old = |value: &str| json!([{"id": value, "value": value, "confirmedAt": "2020-01-01T00:00:00Z"}]);
    let file = json!({
        r#"{"section":"_meta"}"#: {}, r#"{"section":"facts"}"#: old("walrus"),
        r#"{"ns":"gone","section":"_meta"}"#: {}, r#"{"ns":"gone","section":"facts"}"#: old("idle"),
    });
    folder.write("store/memory.json", file.to_string());
    let mut client = open(&folder, &[FILE, "memorystaledays=30", "memoryindexttldays=0.000001"]);
    assert!(
        client.call("memory_write", json!({"value": "A page", "section": "artifacts"}))["expiresAt"]
            .is_string()
    );
    let brief = write(&mut client, json!({"value": "A listing", "section": "artifacts", "tags": ["index"]}));
    eventually("it expires", || search(&mut client, "listing").is_empty());
    assert_eq!(client.call("memory_search", json!({"query": "walrus"}))["results"][0]["stale"], true);
    assert_eq!(client.call("memory_context", json!({"goal": "walrus"}))["text"], "");
    let changes = client.call("memory_maintain", json!({"op": "sweep"}))["changes"].take();
    assert_eq!(
        (each(&changes, "what"), &changes[0]["ids"]),
        (vec!["expired", "idle", "stale"], &json!([brief]))
    );
    write(&mut client, json!({"value": "walrus", "section": "facts"}));
    assert_ne!(client.call("memory_context", json!({"goal": "walrus"}))["text"], "");
    assert!(!folder.read("store/memory.json").contains("listing"));
}

#[test]
fn a_write_to_an_overfull_store_evicts_only_what_it_displaces() {
    let (folder, mut client) = fresh(&[]);
    (0..5).for_each(|at| _ = write(&mut client, json!({"value": format!("Fact {at}"), "section": "facts"})));
    let mut tighter = open(&folder, &[SQLITE, "memorymaxpersection=2"]);
    let mut evicted = |section| {
        tighter.call("memory_write", json!({"value": section, "section": section}))["evicted"]
            .as_array()
            .map(Vec::len)
    };
    assert_eq!([evicted("risks"), evicted("facts")], [None, Some(1)]);
}
