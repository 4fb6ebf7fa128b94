//! Bootstrap, `init`, the log, and what is read-only.

use serde_json::json;

use super::{STORE, content, serve, start, start_managed};
use crate::support::{Client, Folder, each, files_below, run};

#[test]
fn an_empty_root_gets_three_pages_that_pass_lint() {
    let (folder, mut client) = start([(".git/HEAD", "")]);
    assert_eq!(content(&folder).into_keys().collect::<Vec<_>>(), [".git/HEAD", "AGENTS.md", "index.md"]);
    let context = client.call("context", json!({}));
    assert_eq!(
        (&context["access"], &context["managed"], &context["pages"]),
        (&json!("rw"), &json!(true), &json!(3))
    );
    assert_eq!(client.call("lint", json!({}))["issues"], json!([]));
    assert!(client.find("contributors").is_empty());
    client.failure("forbidden", "maintain", json!({"op": "undo"}));
}

#[test]
fn a_missing_root_is_created_unless_the_one_call_only_reads() {
    let folder = Folder::with([("a.md", "")]);
    assert_eq!(run(&mut folder.command(&["wiki-ops", "wikiroot=typo", "--", "lint"])).code, 2);
    assert!(!folder.path("../typo").exists());
    let ran =
        run(&mut folder.command(&["wiki-ops", "wikiroot=new/wiki", "--", "edit", "path=a", "content=# A"]));
    assert_eq!((ran.code, &ran.json()["path"]), (0, &json!("a.md")));
    assert!(folder.read("../new/wiki/log.md").contains("write | A — a.md"));
}

#[test]
fn another_folder_gets_no_pages_and_no_front_matter_until_init() {
    let (folder, mut client) = start([("guides/a.md", "# A\n"), ("AGENTS.md", "My own rules.\n")]);
    client.call("lint", json!({}));
    client.call("edit", json!({"path": "guides/a.md", "content": "x", "dryRun": true}));
    assert_eq!(
        client.call("maintain", json!({"op": "indexes"}))["skipped"],
        json!(["index.md", "guides/index.md"])
    );
    client.call("maintain", json!({"op": "repair"}));
    assert_eq!(files_below(&folder.path("")).len(), 2);

    client.call("edit", json!({"path": "guides/a.md", "content": "More.", "append": true}));
    client.call("edit", json!({"path": "b.md", "content": "B\r\n"}));
    assert_eq!(
        content(&folder).into_values().collect::<Vec<_>>(),
        ["My own rules.\n", "B\r\n", "# A\nMore.\n"]
    );
    assert_eq!(folder.read(&format!("{STORE}/.gitignore")), "*\n");

    let init = client.call("maintain", json!({"op": "init"}));
    assert_eq!((&init["created"], &init["skipped"]), (&json!(["index.md", "log.md"]), &json!(["AGENTS.md"])));
    assert!(folder.read("index.md").contains("[b](b.md)") && folder.read("AGENTS.md") == "My own rules.\n");
    assert_eq!(client.call("maintain", json!({"op": "init"}))["created"], json!([]));
    client.call("edit", json!({"path": "guides/a.md", "content": "Dated.", "append": true}));
    assert!(folder.read("guides/a.md").starts_with("---\nupdated: 20"));
}

#[test]
fn init_upgrades_only_the_marked_part_of_older_rules() {
    let rules = "---\nagentsVersion: 4 # ours\n---\nAbove.\n<!-- mini-a:agents managed:start v4 -->\nOld.\n<!-- mini-a:agents managed:end -->\nBelow.\n";
    let (folder, mut client) = start([("AGENTS.md", rules)]);
    client.call("maintain", json!({"op": "init"}));
    let rules = folder.read("AGENTS.md");
    assert!(
        rules.starts_with("---\nagentsVersion: 5 # ours\n---\nAbove.\n<!--")
            && rules.ends_with("-->\nBelow.\n"),
        "{rules}"
    );
    assert!(!rules.contains("Old."));
}

#[test]
fn the_rules_and_the_log_are_protected_under_every_name() {
    let (folder, mut client) = start_managed(&[("a.md", "a"), ("sub/log.md", "a")]);
    std::os::unix::fs::symlink("AGENTS.md", folder.path("rules.md")).unwrap();
    let before = files_below(&folder.path(""));
    for path in ["AGENTS.md", "/log.md", "./agents.md", "wiki:log.md", "AGENTS", "rules.md"] {
        client.failure("forbidden", "edit", json!({"path": path, "content": "x"}));
        client.failure("forbidden", "maintain", json!({"op": "delete", "path": path}));
        client.failure("forbidden", "maintain", json!({"op": "move", "path": path, "to": "b.md"}));
        client.failure(
            "forbidden",
            "maintain",
            json!({"op": "move", "path": "a.md", "to": path, "overwrite": true}),
        );
    }
    client.failure(
        "forbidden",
        "maintain",
        json!({"op": "move", "path": "sub", "to": "/", "overwrite": true}),
    );
    assert_eq!(files_below(&folder.path("")), before);
}

#[test]
fn fault_26_nothing_is_written_where_the_wiki_has_no_pages() {
    let folder = Folder::with([
        ("a.md", "a"),
        (".gitignore", "private/\n"),
        (".git/x.md", ""),
        ("../team/t.md", "t"),
        ("../out/o.md", "o"),
    ]);
    std::os::unix::fs::symlink(folder.path("../out"), folder.path("out")).unwrap();
    std::os::unix::fs::symlink(".git", folder.path("git")).unwrap();
    std::os::unix::fs::symlink(folder.path("../out/o.md"), folder.path("o.md")).unwrap();
    let before = files_below(&folder.path("../"));
    let mut client = serve(&folder, &["wikimounts=[(name: team, root: team)]"]);
    let paths = ".git/x.md /.git/y.md a/../.git/x.md ../x.md /tmp/x.md C:\\x.md out/x.md git/x.md private/x.md @team/t.md @tema/t.md a.md/b.md";
    for path in paths.split(' ') {
        client.failure("forbidden", "edit", json!({"path": path, "content": "x"}));
        client.failure(
            "forbidden",
            "maintain",
            json!({"op": "move", "path": "a.md", "to": path.replace("a.md/", "o.md/")}),
        );
    }
    client.failure("forbidden", "edit", json!({"path": "o.md", "content": "x"}));
    client.failure("invalid-argument", "edit", json!({"path": "run.sh", "content": "x"}));
    client.failure("too-large", "edit", json!({"path": "n".repeat(300), "content": "x"}));
    client.failure("too-large", "edit", json!({"path": "b.md", "content": "x".repeat(9 << 20)}));
    assert_eq!(files_below(&folder.path("../")), before);
}

#[test]
fn each_change_is_logged_and_its_text_stays_text() {
    let (folder, mut client) = start_managed(&[]);
    client.call(
        "edit",
        json!({"path": "a.md", "content": "x", "frontmatter": {"title": "See [x](y.md)\n## [fake"}}),
    );
    client.call("maintain", json!({"op": "move", "path": "a.md", "to": "guides/"}));
    client.call("maintain", json!({"op": "delete", "path": "guides/a.md"}));
    let log = folder.read("log.md");
    let entries: Vec<_> = log.split("\n\n## [").skip(1).map(|entry| entry[12..].trim_end()).collect();
    let expected = [
        "write | See \\[x\\](y.md) \\## \\[fake — a.md",
        "move | a.md → guides/a.md — guides/a.md",
        "delete | guides/a.md — guides/a.md",
    ];
    assert_eq!(entries, expected);
    assert!(each(&client.call("context", json!({}))["recent"], "")[0].ends_with(expected[2]));
}

#[test]
fn a_long_log_passes_its_older_entries_to_an_archive() {
    let entries: String =
        (0..30_000).map(|number| format!("\n## [2025-01-09] write | Page {number} — a.md\n")).collect();
    let (folder, mut client) = start([("AGENTS.md", String::new()), ("log.md", format!("# Log\n{entries}"))]);
    client.call("edit", json!({"path": "a.md", "content": "x"}));
    let archive = files_below(&folder.path(".mini-a-wiki-log")).pop_first().unwrap().1;
    let log = folder.read("log.md");
    let whole = format!("\n{}{}", String::from_utf8(archive).unwrap(), log.strip_prefix("# Log\n").unwrap());
    assert!(log.len() < 100_000 && whole.strip_prefix(&entries).unwrap().ends_with("write | a — a.md\n"));
}

#[test]
fn fault_15_read_only_unlists_the_writers_and_writes_nothing() {
    let folder = Folder::with([("../team/t.md", "t")]);
    crate::wiki::archives::zip(&folder, "../a.zip", &[("a.md", "![](a.png) ![](b.png)"), ("a.png", "")]);
    for options in [
        &["wikiroot=wiki", "wikiopsreadonly=true"][..],
        &["wikiroot=wiki", "wikiaccess=ro"],
        &["wikimounts=[(name: t, root: team)]"],
        &["wikiroot=a.zip"],
    ] {
        let mut client = Client::connect(&mut folder.command(&[&["wiki-ops"], options].concat()));
        assert_eq!(each(&client.tools(), "name"), ["context", "search", "read", "lint"]);
        assert_eq!(client.call("context", json!({}))["access"], "ro");
        assert_eq!(
            client.call("lint", json!({}))["summary"]["errors"],
            usize::from(options == ["wikiroot=a.zip"])
        );
    }
    assert!(files_below(&folder.path("")).is_empty());
    let tools = serve(&folder, &[]).tools();
    let hints: Vec<_> = tools
        .as_array()
        .unwrap()
        .iter()
        .skip(4)
        .map(|tool| tool["annotations"]["destructiveHint"].clone())
        .collect();
    assert_eq!(
        (&each(&tools, "name")[4..], hints),
        (
            &["edit", "maintain", "reindex", "graph_build", "dream"][..],
            vec![json!(true), json!(true), json!(false), json!(false), json!(true)]
        )
    );
    assert!(tools.to_string().len() < 9000);
}
