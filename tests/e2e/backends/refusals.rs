//! A bucket that denies single objects, or holds several wikis.

use serde_json::json;

use super::front::Fate;
use super::homes::{Bucket, Home, Served, pages};
use super::{assert_has, serve, warnings};
use crate::support::Folder;

const BUNDLE: &str = "wikis3artifactprefix=index/";

fn denying(method: &'static str, key: &'static str) -> impl FnMut(&str) -> Fate {
    move |request| {
        let line = request.lines().next().unwrap_or_default();
        if line.starts_with(method) && line.contains(key) { Fate::Status(403) } else { Fate::Pass }
    }
}

#[test]
#[ignore = "needs MinIO"]
fn what_cannot_be_read_is_not_taken_for_absent() {
    let bucket = Bucket::new();
    bucket.put(&pages([("a.md", "A heron"), ("hidden.md", "A heron"), (".gitignore", "hidden.md")]));
    let (front, options) = bucket.behind_a_front();
    front.decide(denying("GET", "/.gitignore"));
    assert_has(
        &serve("wiki", &options, &[]).failure("unavailable", "search", json!({"query": "heron"})),
        ".gitignore",
    );

    front.decide(denying("GET", "/a.md"));
    assert_has(
        &warnings(&serve("wiki-ops", &options, &[BUNDLE]).call("reindex", json!({}))),
        "cannot be read",
    );
    let found = serve("wiki", &bucket.options(), &[BUNDLE]).call("search", json!({"query": "heron"}));
    assert_has(&warnings(&found), "cannot be read");
}

#[test]
#[ignore = "needs MinIO"]
fn a_move_that_is_partly_denied_changes_nothing() {
    let bucket = Bucket::new();
    let before = [("d/x.md", "X"), ("d/y.md", "Y"), ("l.md", "[x](d/x.md) [y](d/y.md)")];
    bucket.put(&pages(before));
    let (front, options) = bucket.behind_a_front();
    front.decide(denying("PUT", "/e/y.md"));
    serve("wiki-ops", &options, &[]).failure(
        "forbidden",
        "maintain",
        json!({"op": "move", "path": "d", "to": "e"}),
    );
    assert!(
        before.iter().all(|(path, text)| bucket.text(path).as_deref() == Some(text))
            && bucket.get("e/x.md").is_none()
    );
}

#[test]
#[ignore = "needs MinIO"]
fn another_wikis_bundle_is_neither_served_nor_replaced_and_a_copy_does_not_go_by_one() {
    let bucket = Bucket::new();
    bucket.put(&pages([("a.md", "A heron")]));
    serve("wiki-ops", &bucket.options(), &[BUNDLE]).call("reindex", json!({}));
    let mut other = bucket.options();
    other.retain(|option| !option.starts_with("wikiprefix="));
    serve("wiki-ops", &other, &[BUNDLE, "wikiprefix=other/"]).failure("conflict", "reindex", json!({}));
    let found =
        serve("wiki", &other, &[BUNDLE, "wikiprefix=other/"]).call("search", json!({"query": "heron"}));
    assert_eq!(found["results"], json!([]));
    assert_has(&warnings(&found), "its own artifact prefix");

    bucket.put(&pages([("new.md", "A pelican")]));
    let keys = bucket.options().into_iter().chain([BUNDLE.to_owned()]);
    let keys = keys.map(|option| {
        option.split_once('=').map(|(key, value)| (key["wiki".len()..].to_owned(), json!(value))).unwrap()
    });
    let mount: serde_json::Map<_, _> = keys.chain([("name".to_owned(), json!("old"))]).collect();
    let folder = Folder::with([("kept.md", "Kept")]);
    let options =
        [format!("wikiroot={}", folder.path("").display()), format!("wikimounts={}", json!([mount]))];
    let outlet = format!("wikiretrievalconfig=(bundlePath: '{}')", folder.path("../new/folder").display());
    let mut writer = serve("wiki-ops", &options, &[&outlet]);
    writer.call("maintain", json!({"op": "copy", "path": "@old"}));
    writer.call("reindex", json!({}));
    assert!(
        folder.read("new.md") == "A pelican" && folder.path("../new/folder/mini-a-wiki-index.zip").is_file()
    );
}
