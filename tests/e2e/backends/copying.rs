//! `maintain op=copy`, and `s3fs`.

use serde_json::{Value, json};

use super::front::Fate;
use super::homes::{Archive, Bucket, Home, Index, Served, folder, pages};
use super::{assert_has, serve, warnings};
use crate::support::{Folder, files_below, project};

fn managed() -> Folder {
    let files: [(&str, &[u8]); 8] = [
        ("AGENTS.md", b"# Our rules\n"),
        ("log.md", b"# Log\n"),
        ("index.md", b"# Our index\n"),
        ("a b/é+%.md", b"\xEF\xBB\xBF# Windows\r\n"),
        ("latin.md", b"caf\xE9\n"),
        ("a b/picture.png", b"\x89PNG"),
        (".gitignore", b"secret.*\n"),
        ("secret.png", b"x"),
    ];
    Folder::with(files)
}

/// The mount that stands for these options.
fn mount(options: &[String]) -> String {
    let key = |key: &str| key.strip_prefix("wiki").unwrap().replace("essearch", "search");
    let members =
        options.iter().map(|option| option.split_once('=').unwrap()).map(|(name, value)| (key(name), value));
    format!("wikimounts=[{}]", Value::from_iter(members.chain([("name".to_owned(), "old")])))
}

fn copy(from: &dyn Home, to: &dyn Home, more: Value) -> Result<Value, Value> {
    let mut arguments = json!({"op": "copy", "path": "@old"});
    more.as_object().unwrap().iter().for_each(|(key, value)| arguments[key] = value.clone());
    serve("wiki-ops", &to.options(), &[&mount(&from.options())]).attempt("maintain", arguments)
}

fn assert_carried(source: &Folder, copy: &Folder) {
    for page in ["AGENTS.md", "index.md", "a b/é+%.md", "latin.md"] {
        assert_eq!(copy.get(page), source.get(page), "{page}");
    }
    assert!(copy.read("log.md").starts_with("# Log\n") && copy.get("secret.png").is_none());
}

#[test]
fn a_wiki_is_carried_byte_for_byte_and_a_second_run_changes_nothing() {
    let (source, target) = (managed(), folder());
    assert_has(
        copy(&source, &target, json!({"dryRun": true})).unwrap()["diff"].as_str().unwrap(),
        "copy to latin.md",
    );
    assert_eq!(target.get("latin.md"), None);
    let copied = copy(&source, &target, json!({})).unwrap();
    assert_eq!(
        (&copied["pages_copied"], &copied["files_copied"], warnings(&copied)),
        (&json!(5), &json!(1), String::new())
    );
    assert_carried(&source, &target);
    let before = files_below(&target.path(""));
    assert_eq!(copy(&source, &target, json!({})).unwrap()["unchanged"], 6);
    assert!(files_below(&target.path("")) == before);
}

#[test]
fn a_copy_replaces_a_page_only_when_told_to_and_can_be_undone() {
    let (source, target) = (Archive(folder()), Folder::with([("in/a.md", "Mine"), ("in/p.png", "Mine")]));
    source.put(&pages([
        ("docs/a.md", "Theirs"),
        ("docs/b.md", "B"),
        ("docs/p.png", "Theirs"),
        ("other.md", ""),
    ]));
    let mut arguments = json!({"path": "@old/docs", "to": "in"});
    assert_eq!(copy(&source, &target, arguments.clone()).unwrap_err()["error"], "conflict");
    assert_eq!(target.get("in/b.md"), None);
    arguments["overwrite"] = true.into();
    assert_has(&warnings(&copy(&source, &target, arguments).unwrap()), "@old/docs/p.png is not copied");
    assert_eq!(["in/a.md", "in/b.md", "in/p.png"].map(|path| target.read(path)), ["Theirs", "B", "Mine"]);
    serve("wiki-ops", &target.options(), &[]).call("maintain", json!({"op": "undo"}));
    assert_eq!((target.read("in/a.md").as_str(), target.get("in/b.md")), ("Mine", None));
    assert_eq!(copy(&source, &target, json!({"path": "in"})).unwrap_err()["error"], "invalid-argument");
}

#[test]
#[ignore = "needs MinIO and OpenSearch"]
fn a_wiki_goes_through_a_bucket_and_an_index_and_comes_back_the_same() {
    let (source, bucket, index, back) = (managed(), Bucket::new(), Index::new(), folder());
    copy(&source, &bucket, json!({})).unwrap();
    assert_eq!(bucket.get("a b/picture.png"), source.get("a b/picture.png"));
    assert_has(&warnings(&copy(&bucket, &index, json!({})).unwrap()), "an index holds only pages");
    copy(&index, &back, json!({})).unwrap();
    assert_carried(&source, &back);
}

#[test]
#[ignore = "needs MinIO"]
fn s3fs_copies_down_and_never_overwrites_a_local_change() {
    let (bucket, local) = (Bucket::new(), Folder::with([("mine.md", "Mine")]));
    let all =
        |text| pages(["plain.md", "edited.md", "deleted.md", "mine.md", "a/p.png"].map(|path| (path, text)));
    bucket.put(&all("First"));
    let (front, options) = bucket.behind_a_front();
    let options = [options, vec!["wikibackend=s3fs".to_owned()], local.options()].concat();
    let mut ops = serve("wiki-ops", &options, &[]);
    ops.call("edit", json!({"path": "edited.md", "content": "Local"}));
    ops.call("maintain", json!({"op": "delete", "path": "deleted.md"}));
    assert_eq!((bucket.text("edited.md").unwrap().as_str(), local.get("AGENTS.md")), ("First", None));

    bucket.put(&all("Second"));
    let context = serve("wiki", &options, &[]).call("context", json!({}));
    assert_has(&warnings(&context), "`deleted.md`, `edited.md`, `mine.md`");
    let texts =
        ["plain.md", "a/p.png", "edited.md", "mine.md"].map(|path| local.read(path).trim().to_owned());
    assert_eq!(
        (texts, local.get("deleted.md")),
        (["Second", "Second", "Local", "Mine"].map(String::from), None)
    );

    front.always(Fate::Drop);
    let found = serve("wiki", &options, &[]).call("search", json!({"query": "second"}));
    assert!(
        found["results"][0]["path"] == "plain.md" && warnings(&found).contains("cannot be reached"),
        "{found}"
    );
}

#[test]
#[ignore = "needs MinIO"]
fn a_stored_state_of_s3fs_still_tells_which_files_are_untouched() {
    let (bucket, local) = (Bucket::new(), Folder::with([("a.md", "# A\n")]));
    bucket.put(&pages([("a.md", "Newer")]));
    let state = std::fs::read_to_string(project().join("tests/samples/wiki-s3fs-v1.json")).unwrap();
    let state = state
        .replace("//team/", &format!("//{}/", bucket.name))
        .replace(":9000", &format!(":{}", bucket.port()));
    local.write(".mini-a-wiki-history/s3fs.json", state);
    let options = [bucket.options(), vec!["wikibackend=s3fs".to_owned()], local.options()].concat();
    assert_eq!(serve("wiki", &options, &[]).find("newer"), ["a.md"]);
}
