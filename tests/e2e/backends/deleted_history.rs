//! Deleting and erasing the history of a bucket or a cluster, and what a failure says of the changes before it.

use serde_json::json;

use super::front::Fate;
use super::homes::{Bucket, Home, Index, Served, pages};
use super::writers::{is_moved, linked_pages, writes};
use super::{assert_has, serve};
use crate::support::{Folder, eventually, files_below, project};

trait HasHistory: Served {
    /// All that is stored in the history.
    fn history(&self) -> String;

    fn delete_history(&self);
}

impl Bucket {
    fn history_keys(&self) -> Vec<String> {
        let listing = self.send("GET", "?list-type=2&prefix=wiki%2F.mini-a-wiki-history%2F", b"").1;
        let listing = String::from_utf8(listing).unwrap();
        listing.split("<Key>wiki/").skip(1).map(|rest| rest.split_once('<').unwrap().0.to_owned()).collect()
    }
}

impl HasHistory for Bucket {
    fn history(&self) -> String {
        self.history_keys()
            .iter()
            .map(|key| String::from_utf8_lossy(&self.get(key).unwrap()).into_owned())
            .collect()
    }

    fn delete_history(&self) {
        for key in self.history_keys() {
            assert_eq!(self.object("DELETE", &key, b"").0, 204);
        }
    }
}

impl HasHistory for Index {
    fn history(&self) -> String {
        use base64::Engine;
        self.send("POST", "-history/_refresh", "");
        let found = self.send("POST", "-history/_search", r#"{"size": 1000}"#);
        let documents = found["hits"]["hits"].as_array().unwrap().iter();
        let fields = documents.flat_map(|hit| hit["_source"].as_object().unwrap().values());
        let decoded =
            fields.filter_map(|field| base64::prelude::BASE64_STANDARD.decode(field.as_str()?).ok());
        decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }

    fn delete_history(&self) {
        assert_eq!(self.send("DELETE", "-history", "")["acknowledged"], true);
    }
}

fn a_move_outlasts_its_history<H: HasHistory>(new: impl Fn() -> H) {
    for (cut_at, is_killed) in [("new/3.md", false), ("new/3.md", true), ("old/3.md", true)] {
        let (home, user) = (new(), Folder::with([("../unused", "")]));
        home.put(&linked_pages());
        let homedir = format!("homedir={}", user.path("").display());
        let (front, options) = home.behind_a_front();
        let mut ops = serve("wiki-ops", &options, &[&homedir]);
        let first = ops.call("edit", json!({"path": "first.md", "content": "First"}))["id"].take();
        let (reach, reached) = std::sync::mpsc::sync_channel(0);
        let mut is_past = false;
        front.decide(move |request| {
            if !is_past && writes(request, cut_at) {
                is_past = true;
                // The second send returns once the history is gone.
                reach.send(()).and_then(|()| reach.send(())).unwrap();
            }
            if is_past && is_killed { Fate::Drop } else { Fate::Pass }
        });
        let arguments = json!({"op": "move", "path": "old", "to": "new"});
        ops.send("tools/call", json!({"name": "maintain", "arguments": arguments}));
        reached.recv().unwrap();
        home.delete_history();
        if is_killed {
            ops.child.kill().unwrap();
            reached.recv().unwrap();
            assert!(!is_moved(&home));
            front.always(Fate::Pass);
            ops = serve("wiki-ops", &options, &[&homedir]);
            eventually("the next start finishes it", || is_moved(&home));
        } else {
            // Longer than a writer trusts its lease, so that it notices the loss.
            std::thread::sleep(std::time::Duration::from_secs(5));
            reached.recv().unwrap();
            assert_eq!(ops.receive()["result"]["isError"], false);
        }
        ops.call("edit", json!({"path": "later.md", "content": "Later"}));
        assert!(is_moved(&home));
        ops.failure("not-found", "maintain", json!({"op": "undo", "id": first}));
    }
}

fn an_erased_page_leaves_the_history(home: &dyn HasHistory) {
    home.put(&pages([("a.md", "heron one\n"), ("b.md", "stork\n")]));
    let mut ops = serve("wiki-ops", &home.options(), &[]);
    ops.call("edit", json!({"path": "a.md", "content": "# Heron\n\nheron two"}));
    let other = ops.call("edit", json!({"path": "b.md", "content": "crane"}))["id"].take();
    ops.call("maintain", json!({"op": "move", "path": "a.md", "to": "d/c.md"}));
    let deletion = ops.call("maintain", json!({"op": "delete", "path": "d/c.md"}))["id"].take();
    assert_has(&home.history(), "heron one");

    let erased = ops.call("maintain", json!({"op": "erase", "path": "d/c.md"}));
    assert_eq!(erased["copies_erased"], 2);
    assert_has(&erased["not_erased"].to_string(), "old versions");
    assert!(!home.history().to_lowercase().contains("heron"));
    assert_has(&ops.failure("conflict", "maintain", json!({"op": "undo", "id": deletion})), "erased");
    ops.call("maintain", json!({"op": "undo", "id": other}));
    assert_eq!(home.text("b.md").unwrap(), "stork\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_move_in_a_bucket_outlasts_its_history() {
    a_move_outlasts_its_history(Bucket::new);
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_move_in_a_cluster_outlasts_its_history() {
    a_move_outlasts_its_history(Index::new);
}

#[test]
#[ignore = "needs MinIO"]
fn an_erased_page_leaves_a_buckets_history() {
    an_erased_page_leaves_the_history(&Bucket::new());
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_erased_page_leaves_a_clusters_history() {
    an_erased_page_leaves_the_history(&Index::new());
}

#[test]
#[ignore = "needs MinIO"]
fn a_move_that_is_given_up_names_the_copies_that_it_cannot_remove() {
    let bucket = Bucket::new();
    bucket.put(&linked_pages());
    let (front, options) = bucket.behind_a_front();
    front.decide(|request| {
        let is_denied =
            writes(request, "new/3.md") || (request.starts_with("DELETE") && writes(request, "new/"));
        if is_denied { Fate::Status(403) } else { Fate::Pass }
    });
    let error = serve("wiki-ops", &options, &[])
        .attempt("maintain", json!({"op": "move", "path": "old", "to": "new"}));
    let message = error.unwrap_err()["message"].to_string();
    assert!(bucket.get("new/0.md").is_some() && !message.contains("not made"), "{message}");
    assert_has(&message, "4 cannot be removed");
}

#[test]
#[ignore = "needs MinIO"]
fn a_copy_that_fails_late_names_the_changes_that_it_has_made() {
    let (bucket, old) = (Bucket::new(), Folder::with([("a.md", "a"), ("b.png", "b")]));
    bucket.put(&pages([("c.md", "c")]));
    let (front, options) = bucket.behind_a_front();
    front.decide(|request| if writes(request, "b.png") { Fate::Status(403) } else { Fate::Pass });
    let mount = format!("wikimounts=[(name: old, root: '{}')]", old.path("").display());
    let error =
        serve("wiki-ops", &options, &[&mount]).attempt("maintain", json!({"op": "copy", "path": "@old"}));
    assert_has(&error.unwrap_err()["message"].to_string(), "The changes [1] were made");
    assert_eq!(bucket.text("a.md").unwrap(), "a");
}

#[test]
#[ignore = "needs MinIO"]
fn the_stored_sample_of_a_backup_finishes_its_move() {
    let (bucket, user) = (Bucket::new(), Folder::with([("../unused", "")]));
    bucket.put(&linked_pages());
    let mut ops = serve("wiki-ops", &bucket.options(), &[&format!("homedir={}", user.path("").display())]);
    ops.call("edit", json!({"path": "first.md", "content": "First"}));
    bucket.delete_history();
    let last_id =
        files_below(&user.path("")).into_keys().find(|path| path.extension() == Some("last-id".as_ref()));
    let backup = user.path("").join(last_id.unwrap()).with_extension("change");
    std::fs::copy(project().join("tests/samples/wiki-backup-v1/bucket.change"), backup).unwrap();
    ops.call("edit", json!({"path": "later.md", "content": "Later"}));
    assert!(is_moved(&bucket));
}
