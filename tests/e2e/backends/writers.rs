//! Several writers, other programs, lost answers and crashes.

use std::sync::Barrier;

use serde_json::json;

use super::front::Fate;
use super::homes::{Bucket, Home, Index, Pages, Served, pages};
use super::{assert_has, serve};
use crate::support::{each, eventually, project};

fn append(line: &str) -> serde_json::Value {
    json!({"path": "shared.md", "content": line, "append": true})
}

/// Whether it writes this page, and not the history.
pub fn writes(request: &str, page: &str) -> bool {
    let line = request.lines().next().unwrap_or_default();
    let is_bulk = line.contains("/_bulk") && !line.contains("-history/") && request.contains(page);
    is_bulk
        || (line.contains(&format!("/wiki/{page}"))
            && (line.starts_with("PUT") || line.starts_with("DELETE")))
}

fn two_writers_lose_nothing(home: &dyn Home) {
    let has_page = &Barrier::new(2);
    std::thread::scope(|scope| {
        for writer in ["a", "b"] {
            scope.spawn(move || {
                let mut ops = serve("wiki-ops", &home.options(), &[]);
                let first = ops.attempt("edit", json!({"path": "shared.md", "content": "# Shared"}));
                has_page.wait();
                first.unwrap();
                (0..100).for_each(|number| drop(ops.call("edit", append(&format!("- {writer}{number}")))));
            });
        }
    });
    let text = home.text("shared.md").unwrap();
    for writer in ["a", "b"] {
        let own: Vec<u32> =
            text.lines().filter_map(|line| line.strip_prefix(&format!("- {writer}"))?.parse().ok()).collect();
        assert_eq!(own, Vec::from_iter(0..100));
    }
    let log = home.text("log.md").unwrap();
    assert!(log.matches("shared.md").count() >= 200 && log.matches("] init |").count() == 1, "{log}");
}

fn another_programs_write_is_kept(home: impl Served) {
    home.put(&pages([("shared.md", "One\n")]));
    let (front, options) = home.behind_a_front();
    let (ask, asked) = std::sync::mpsc::sync_channel(0);
    let mut times = 0;
    front.decide(move |request| {
        times += usize::from(writes(request, "shared.md"));
        if times == 1 && writes(request, "shared.md") {
            // The second send returns once the other program has written.
            ask.send(()).and_then(|()| ask.send(())).unwrap();
        }
        if times == 2 && writes(request, "shared.md") { Fate::LoseAnswer } else { Fate::Pass }
    });
    std::thread::scope(|scope| {
        scope.spawn(|| serve("wiki-ops", &options, &[]).call("edit", append("Three")));
        asked.recv().unwrap();
        home.put(&pages([("shared.md", "One\nTwo\n")]));
        asked.recv().unwrap();
    });
    assert_eq!(Vec::from_iter(home.text("shared.md").unwrap().split_whitespace()), ["One", "Two", "Three"]);
}

pub fn linked_pages() -> Pages {
    let mut all = pages([("home.md", "[First](old/0.md)\n")]);
    all.extend((0..5).map(|at| (format!("old/{at}.md"), format!("# Page {at}\n\n[Home](../home.md)\n"))));
    all
}

pub fn is_moved(home: &dyn Home) -> bool {
    let has_moved = |(path, text): &(String, String)| {
        home.get(path).is_none() && home.text(&path.replace("old", "new")).as_ref() == Some(text)
    };
    linked_pages()[1..].iter().all(has_moved) && home.text("home.md").unwrap() == "[First](new/0.md)\n"
}

fn an_interrupted_move_is_resumed<H: Served>(new: impl Fn() -> H) {
    // Before any page has arrived, among the links, and among the deletes.
    for (cut_at, is_killed) in [("new/3.md", false), ("home.md", false), ("old/3.md", true)] {
        let home = new();
        home.put(&linked_pages());
        let (front, options) = home.behind_a_front();
        let mut is_down = false;
        front.decide(move |request| {
            is_down |= writes(request, cut_at) && (cut_at != "home.md" || request.contains("[First]"));
            if is_down { Fate::Drop } else { Fate::Pass }
        });
        let mut ops = serve("wiki-ops", &options, &[]);
        let message =
            ops.failure("unavailable", "maintain", json!({"op": "move", "path": "old", "to": "new"}));
        assert_has(&message, "Change 1 is recorded");
        assert!(
            (0..5)
                .all(|at| home.get(&format!("old/{at}.md")).or(home.get(&format!("new/{at}.md"))).is_some())
        );
        front.always(Fate::Pass);
        if is_killed {
            ops = serve("wiki-ops", &home.options(), &[]);
            eventually("the next start finishes it", || is_moved(&home));
        }
        ops.call("edit", json!({"path": "later.md", "content": "Later"}));
        assert!(is_moved(&home));
        assert_eq!(each(&ops.call("maintain", json!({"op": "history"}))["changes"], "op"), ["write", "move"]);
        ops.call("maintain", json!({"op": "undo", "id": 1}));
        linked_pages().into_iter().for_each(|(path, text)| assert_eq!(home.text(&path), Some(text)));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn two_writers_on_s3_lose_nothing() {
    two_writers_lose_nothing(&Bucket::new());
}

#[test]
#[ignore = "needs OpenSearch"]
fn two_writers_on_opensearch_lose_nothing() {
    two_writers_lose_nothing(&Index::new());
}

#[test]
#[ignore = "needs MinIO and OpenSearch"]
fn neither_another_programs_write_nor_a_lost_answer_changes_the_outcome() {
    another_programs_write_is_kept(Bucket::new());
    another_programs_write_is_kept(Index::new());
}

#[test]
#[ignore = "needs MinIO and OpenSearch"]
fn an_interrupted_move_is_finished_by_the_next_change_or_start() {
    an_interrupted_move_is_resumed(Bucket::new);
    an_interrupted_move_is_resumed(Index::new);
}

#[test]
#[ignore = "needs MinIO"]
fn a_stored_history_with_an_unfinished_move_opens() {
    let bucket = Bucket::new();
    for (path, bytes) in crate::support::files_below(&project().join("tests/samples/wiki-bucket-v1")) {
        bucket.object("PUT", &path.to_string_lossy().replace("history/", ".mini-a-wiki-history/"), &bytes);
    }
    let mut ops = serve("wiki-ops", &bucket.options(), &[]);
    assert_eq!(each(&ops.call("maintain", json!({"op": "history"}))["changes"], "op"), ["move", "write"]);
    assert_eq!((bucket.get("a.md"), bucket.text("home.md").unwrap().as_str()), (None, "[A](b.md)\n"));
    [(); 2].iter().for_each(|()| drop(ops.call("maintain", json!({"op": "undo"}))));
    assert_eq!(bucket.text("a.md").unwrap(), "# A\n");

    bucket.object("PUT", ".mini-a-wiki-history/head.json", br#"{"format": 2}"#);
    assert_has(&ops.failure("unavailable", "edit", append("x")), "newer version");
}

#[test]
#[ignore = "needs MinIO"]
fn a_folder_in_a_bucket_moves_with_its_files_and_keeps_to_its_ignore_rules() {
    let bucket = Bucket::new();
    let files = [
        ("a/.gitignore", "secret.md\n"),
        ("a/secret.md", "heron"),
        ("a/page.md", "![](p+1.png)"),
        ("a/p+1.png", "PNG"),
    ];
    bucket.put(&pages(files));
    let mut ops = serve("wiki-ops", &bucket.options(), &[]);
    ops.failure("not-found", "read", json!({"path": "a/secret.md"}));
    ops.failure("forbidden", "edit", json!({"path": "a/secret.md", "content": "x"}));
    ops.call("maintain", json!({"op": "move", "path": "a", "to": "b"}));
    for (path, text) in files {
        assert_eq!(
            (bucket.get(path), bucket.text(&path.replacen('a', "b", 1)).as_deref()),
            (None, Some(text))
        );
    }
    assert!(
        ops.find("heron").is_empty() && ops.call("lint", json!({"severity": "error"}))["issues"] == json!([])
    );
}

#[test]
#[ignore = "needs MinIO"]
fn a_server_that_ignores_conditions_is_not_written_to() {
    let bucket = Bucket::new();
    bucket.put(&pages([("shared.md", "One\n")]));
    let resource = format!("arn:aws:s3:::{}/*", bucket.name);
    let open = json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "s3:PutObject", "Resource": resource}]});
    bucket.send("PUT", "?policy=", open.to_string().as_bytes());
    let (front, options) = bucket.behind_a_front();
    front.decide(|request| if request.starts_with("PUT") { Fate::Unconditional } else { Fate::Pass });
    assert_has(
        &serve("wiki-ops", &options, &[]).failure("unavailable", "edit", append("Two")),
        "ignores the conditions",
    );
    assert_eq!(bucket.text("shared.md").unwrap(), "One\n");
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_document_keeps_its_id_and_other_fields_and_a_refused_item_is_named() {
    let index = Index::new();
    index.send(
        "PUT",
        "/_doc/7?refresh=true",
        &json!({"path": "shared.md", "raw": "One\n", "owner": "ana"}).to_string(),
    );
    index.send("PUT", "/_doc/8?refresh=true", &json!({"other": "document"}).to_string());
    let mut ops = serve("wiki-ops", &index.options(), &[]);
    ops.call("edit", append("Two"));
    let document = index.documents("shared.md").remove(0);
    assert_eq!((&document["_id"], &document["_source"]["owner"]), (&json!("7"), &json!("ana")));

    index.send("PUT", "/_settings", r#"{"index.blocks.write": true}"#);
    assert_has(&ops.failure("forbidden", "edit", append("Three")), "cluster_block_exception");
    index.send("PUT", "/_settings", r#"{"index.blocks.write": false}"#);
    ops.call("edit", append("Four"));
    assert_eq!(Vec::from_iter(index.text("shared.md").unwrap().split_whitespace()), ["One", "Two", "Four"]);
}
