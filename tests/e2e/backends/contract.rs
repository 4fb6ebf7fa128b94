//! What holds on every backend. Only the home differs.

use serde_json::{Value, json};

use super::homes::{Archive, Bucket, Home, Index, Pages, Site, folder, pages};
use super::{assert_has, command, serve, text_of, warnings};
use crate::support::{each, eventually, run, services};

/// More than one answer of any server lists.
const MANY: usize = 10_100;
const FEW: usize = 30;
const ODD_NAMES: [&str; 6] =
    ["two words.md", "c++/a+b.md", "100%/50%25.md", "Ελληνικά/日本語.md", "what?&#=.md", "quote'\"<&>.md"];

fn long_name() -> String {
    format!("{}page.md", "a-long-folder-name/".repeat(16))
}

fn wiki(filler: usize) -> Pages {
    let mut all = pages([
        (
            "guides/deploy.md",
            "---\ntags: [ops]\n---\n# Deploying\n\nIntro.\n\n## Rollback\n\nRevert the canary releases.\n",
        ),
        ("guides/index.md", "# Guides\n\nSee [deploying](deploy.md#rollback) and [nothing](gone.md).\n"),
        (
            "windows.md",
            "\u{feff}# Windows\r\n\r\nA canary with other line ends. [Deploy](guides/deploy.md)\r\n",
        ),
        ("private.md", "---\ndraft: true\n---\n# Salaries\n\nThe canary earns most.\n"),
        ("empty.md", ""),
        (".hidden/canary.md", "canary"),
        ("notes.txt", "canary"),
    ]);
    let odd = ODD_NAMES.map(str::to_owned).into_iter().chain([long_name()]);
    all.extend(odd.enumerate().map(|(at, name)| (name, format!("# Odd\n\noddword{at}\n"))));
    all.extend((0..filler).map(|at| (format!("many/{at:05}.md"), format!("# Item\n\nitem{at}\n"))));
    all
}

fn reading(home: &dyn Home, filler: usize) {
    home.put(&wiki(filler));
    let mut wiki = serve("wiki", &home.options(), &[]);
    let hit = wiki.call("search", json!({"query": "reverting a release"}))["results"][0].take();
    assert_eq!(
        (&hit["path"], &hit["heading"], &hit["lineEnd"]),
        (&json!("guides/deploy.md"), &json!("Rollback"), &json!(10))
    );
    assert_has(
        wiki.call("retrieve", json!({"query": "canary rollback"}))["passages"][0]["text"].as_str().unwrap(),
        "Revert",
    );
    let drafts = usize::from(home.holds_drafts());
    assert_eq!(wiki.find("canary").len(), 2 + drafts);
    assert_eq!(wiki.find_with(json!({"query": "canary", "tag": "ops"})), ["guides/deploy.md"]);
    assert_eq!(wiki.find_with(json!({"query": "canary", "path": "guides"})), ["guides/deploy.md"]);
    assert_eq!(wiki.find("\"other line ends\""), ["windows.md"]);
    assert_eq!(wiki.find("rolback")[0], "guides/deploy.md");
    assert_eq!(wiki.find(&format!("item{}", filler - 1)), [format!("many/{:05}.md", filler - 1)]);
    for (at, name) in ODD_NAMES.into_iter().chain([&*long_name()]).enumerate() {
        assert_eq!(wiki.find(&format!("oddword{at}")), [name]);
        assert_has(&text_of(&mut wiki, name), &format!("oddword{at}"));
    }
    assert_eq!(text_of(&mut wiki, "empty.md"), "");
    assert_has(&text_of(&mut wiki, "Windows"), "other line ends");
    assert_has(&wiki.failure("not-found", "read", json!({"path": "guides/deplo.md"})), "guides/deploy.md");
    wiki.failure("forbidden", "read", json!({"path": ".hidden/canary.md"}));
    // Only a backend that can list its other files knows that this one is there.
    let no_page = wiki.attempt("read", json!({"path": "notes.txt"})).unwrap_err();
    assert!(no_page["error"] == "not-found" || no_page.to_string().contains("no Markdown page"), "{no_page}");

    let context = wiki.call("context", json!({}));
    assert_eq!((&context["pages"], warnings(&context)), (&json!(filler + 11 + drafts), String::new()));
    let listed = wiki.all_replies("list", json!({"path": "many", "limit": 1000}));
    assert_eq!(listed.iter().map(|part| part["pages"].as_array().unwrap().len()).sum::<usize>(), filler);
    let backlinks = wiki.call("backlinks", json!({"path": "guides/deploy.md"}));
    assert_eq!(each(&backlinks["pages"], "path"), ["guides/index.md", "windows.md"]);
    assert_eq!(
        wiki.find_with(json!({"query": r"Rev\w+ the", "regex": true, "path": "guides"})),
        ["guides/deploy.md"]
    );
    assert_eq!(wiki.call("grep", json!({"pattern": "canary", "path": "guides"}))["matches"][0]["line"], 10);
}

fn publishing(home: &dyn Home) {
    home.put(&wiki(FEW));
    let mut safe = serve("wiki-safe", &home.options(), &["wikirestrictprofile=relaxed"]);
    assert_eq!(safe.call("search", json!({"query": "salaries earns"}))["results"], json!([]));
    let found = safe.call("search", json!({"query": "revert releases"}))["results"][0].take();
    let excerpt = safe.call("read", json!({"path": found["reference"]}));
    assert_has(excerpt["content"].as_str().unwrap(), "Revert the canary");
}

fn linting(home: &dyn Home) {
    let lint = run(&mut command(
        "wiki-ops",
        &home.options(),
        &["wikiopsreadonly=true", "--", "lint", "severity=error"],
    ));
    assert_eq!((lint.code, each(&lint.json()["issues"], "page")), (1, vec!["guides/index.md"]));
}

fn writing(home: &dyn Home) {
    let before = wiki(FEW);
    home.put(&before);
    let mut ops = serve("wiki-ops", &home.options(), &["wikihistory=20"]);
    let maintain = |ops: &mut crate::support::Client, arguments: Value| ops.call("maintain", arguments);
    let is_as_before =
        || before.iter().for_each(|(path, text)| assert_eq!(home.text(path).as_ref(), Some(text), "{path}"));

    let revision = ops.call("read", json!({"path": "windows.md"}))["revision"].take();
    let edit = json!({"path": "windows.md", "oldText": "other", "newText": "pelican", "revision": revision});
    ops.call("edit", edit.clone());
    assert_eq!(home.text("windows.md"), Some(before[2].1.replace("other", "pelican")));
    assert_eq!(ops.find("pelican"), ["windows.md"]);
    ops.failure("conflict", "edit", edit);
    ops.failure("forbidden", "edit", json!({"path": "windows.md/below.md", "content": "x"}));
    assert_eq!(
        ops.call("edit", json!({"path": "GUIDES/new.md", "content": "# New\n"}))["path"],
        "guides/new.md"
    );
    maintain(&mut ops, json!({"op": "undo"}));
    maintain(&mut ops, json!({"op": "undo"}));
    assert_eq!(home.get("guides/new.md"), None);

    for name in ODD_NAMES.into_iter().chain([&*long_name()]) {
        ops.call("edit", json!({"path": name, "content": "More.", "append": true}));
        assert_has(&home.text(name).unwrap(), "More.");
        maintain(&mut ops, json!({"op": "undo"}));
    }
    is_as_before();

    let moved = maintain(&mut ops, json!({"op": "move", "path": "guides", "to": "run books+/é"}));
    assert_eq!((&moved["pages_moved"], each(&moved["changed_pages"], "")), (&json!(2), vec!["windows.md"]));
    assert_eq!(
        (home.get("guides/deploy.md"), home.text("run books+/é/deploy.md")),
        (None, Some(before[0].1.clone()))
    );
    assert_eq!(ops.find("revert"), ["run books+/é/deploy.md"]);
    assert_eq!(
        each(&ops.call("lint", json!({"severity": "error"}))["issues"], "page"),
        ["run books+/é/index.md"]
    );
    maintain(&mut ops, json!({"op": "undo"}));

    maintain(
        &mut ops,
        json!({"op": "move", "path": "guides/deploy.md", "to": "empty.md", "overwrite": true, "leaveRedirect": true}),
    );
    assert_has(&home.text("guides/deploy.md").unwrap(), "Superseded");
    assert_eq!(home.text("empty.md"), Some(before[0].1.clone()));
    maintain(&mut ops, json!({"op": "undo"}));
    maintain(&mut ops, json!({"op": "delete", "path": "two words.md"}));
    assert_eq!(home.get("two words.md"), None);
    maintain(&mut serve("wiki-ops", &home.options(), &["wikihistory=20"]), json!({"op": "undo"}));
    is_as_before();
    assert_eq!(home.get("run books+/é/deploy.md"), None);
    let history = maintain(&mut ops, json!({"op": "history"}));
    assert_eq!((history["changes"].as_array().unwrap().len(), history.get("next")), (20, None));

    maintain(&mut ops, json!({"op": "init"}));
    ops.call("edit", json!({"path": "later.md", "content": "# Later\n"}));
    assert_has(&home.text("log.md").unwrap(), "write | Later — later.md");
    assert_has(&home.text("later.md").unwrap(), "updated:");

    home.put(&pages([("outside.md", "# Flamingo\n")]));
    eventually("another program's page is found", || ops.find("flamingo") == ["outside.md"]);
}

fn starting(home: &dyn Home) {
    let mut ops = serve("wiki-ops", &home.options(), &[]);
    assert_eq!(ops.call("context", json!({}))["managed"], true);
    ops.call(
        "edit",
        json!({"path": "Café/maps.md", "content": "# Maps\n\nCall Array.prototype.flatMap on cafés.\n"}),
    );
    assert_has(&home.text("Café/maps.md").unwrap(), "flatMap");
    for query in ["flatmap", "cafe", "calling maps"] {
        assert_eq!(ops.find(query), ["Café/maps.md"], "{query}");
    }
    assert!(!ops.log().contains("WARN"), "{}", ops.log());
}

fn read_only<H: Home>(new: impl Fn() -> H, filler: usize) {
    reading(&new(), filler);
    let home = new();
    publishing(&home);
    linting(&home);
}

fn writable<H: Home>(new: impl Fn() -> H, filler: usize) {
    read_only(&new, filler);
    writing(&new());
    starting(&new());
}

#[test]
fn on_a_folder() {
    writable(folder, MANY);
}

#[test]
fn on_an_archive() {
    read_only(|| Archive(folder()), MANY);
}

#[test]
fn on_a_static_host() {
    read_only(|| Site::new().0, FEW);
}

#[test]
#[ignore = "needs Python"]
fn on_pythons_http_server() {
    read_only(Site::on_pythons_server, MANY);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio() {
    writable(Bucket::new, MANY);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn on_seaweedfs() {
    writable(|| Bucket::on(services::seaweed()), 1100);
}

#[test]
#[ignore = "needs OpenSearch"]
fn on_opensearch() {
    writable(Index::new, MANY);
}

/// `wiki-safe` refuses this way of searching.
#[test]
#[ignore = "needs OpenSearch"]
fn on_opensearch_with_its_own_search() {
    let home = Index::native();
    reading(&home, MANY);
    linting(&home);
    writing(&Index::native());
    starting(&Index::native());
}
