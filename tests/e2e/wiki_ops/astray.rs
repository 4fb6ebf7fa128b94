//! No change lands on a page, or in a place, that its caller did not mean.

use serde_json::json;

use super::{content, edited, move_to, refused, start};
use crate::support::each;

const ADA: &str = "People/Ada Byron.md";
const VAULT: [(&str, &str); 5] = [
    (".obsidian/app.json", "{}"),
    (ADA, "---\naliases: [The Countess]\n---\n## Work\nengine\n\n## Home\nletters\n"),
    ("Diary/Monday.md", "Met [[Ada Byron]].\n"),
    ("a/notes.md", "a\n"),
    ("b/notes.md", "b\n"),
];

#[test]
fn a_name_or_a_link_finds_the_page_to_edit() {
    let (folder, mut client) = start(VAULT);
    for (path, text) in [
        ("Ada Byron", "1"),
        ("the countess", "2"),
        ("![[Ada Byron|her]]", "3"),
        ("[[Ada Byron#Work]]", "4"),
        ("People/Ada Byron.md#work", "5"),
    ] {
        assert_eq!(client.call("edit", json!({"path": path, "append": true, "content": text}))["path"], ADA);
    }
    assert!(folder.read(ADA).ends_with("## Work\nengine\n4\n5\n\n## Home\nletters\n1\n2\n3\n"));
    client.call("edit", json!({"path": "[[Ada Byron#Home]]", "content": "only"}));
    client.call("edit", json!({"path": "[[Ada Byron#Home]]", "content": "", "frontmatter": {"born": 1815}}));
    assert!(folder.read(ADA).ends_with("born: 1815\n---\n## Work\nengine\n4\n5\n\n## Home\nonly\n"));
    client.call("lint", json!({"page": "[[Ada Byron]]"}));
    assert_eq!(client.call("edit", json!({"path": "[[Node.js|new]]", "content": "x"}))["path"], "Node.js.md");
}

#[test]
fn a_guess_neither_replaces_a_page_nor_makes_its_twin() {
    let (folder, mut client) = start(VAULT);
    let before = content(&folder);
    for path in ["Ada Byron", "[[Ada Byron]]", "The Countess"] {
        assert!(
            client.failure("ambiguous", "edit", json!({"path": path, "content": "Met her"})).contains(ADA)
        );
    }
    client.failure("ambiguous", "edit", json!({"path": "Ada Byron#Work", "content": "x"}));
    client.failure("ambiguous", "edit", json!({"path": "notes", "append": true, "content": "x"}));
    client.failure("ambiguous", "maintain", json!({"op": "delete", "path": "[[notes]]"}));
    client.failure("not-found", "maintain", json!({"op": "delete", "path": "Ada Byron.md"}));
    client.failure("invalid-argument", "maintain", json!({"op": "delete", "path": "[[Ada Byron#Work]]"}));
    let message =
        client.failure("not-found", "edit", json!({"path": "Tuesday", "append": true, "content": "x"}));
    assert!(message.contains("leave out `append`"), "{message}");
    assert_eq!(content(&folder), before);

    let revision = client.call("read", json!({"path": "Ada Byron"}))["revision"].take();
    assert_eq!(
        client.call("edit", json!({"path": "Ada Byron", "content": "new", "revision": revision}))["path"],
        ADA
    );
}

#[test]
fn maintain_takes_names_also_of_pages_that_are_gone() {
    let (folder, mut client) = start(VAULT);
    let before = content(&folder);
    assert_eq!(move_to(&mut client, "[[Ada Byron|her]]", "Past/")["to"], "Past/Ada Byron.md");
    client.call("edit", json!({"path": "The Countess", "append": true, "content": "x"}));
    client.call("maintain", json!({"op": "delete", "path": "Ada Byron"}));
    client.call("edit", json!({"path": "a/notes.md", "append": true, "content": "x"}));
    let history = client.call("maintain", json!({"op": "history", "path": "[[Ada Byron]]"}));
    assert_eq!(each(&history["changes"], "op"), ["delete", "write", "move"]);
    for path in ["Ada Byron", "Ada Byron", "[[Ada Byron]]", "a/notes"] {
        client.call("maintain", json!({"op": "undo", "path": path}));
    }
    assert_eq!(content(&folder), before);
}

#[test]
fn a_new_page_that_would_capture_links_is_refused() {
    for (page, text, link, twin) in [
        ("x/Ada.md", "", "[[Ada]]", "Ada.md"),
        ("x/Ada.md", "", "![[Ada#Work|her]]", "from/ADA.md"),
        ("x/Caf\u{e9}.md", "", "[[Caf\u{e9}]]", "Cafe\u{301}.md"),
        ("x/Ada.markdown", "", "[t](../x/Ada)", "x/Ada.md"),
        ("x/Ada.md", "---\naliases: [Countess]\n---\n", "[[Countess]]", "y/Countess.md"),
        ("x/Ada Byron.md", "", "[[Ada Byron]]", "ada-byron.md"),
        ("guides/README.md", "", "[t](../guides/)", "guides/index.md"),
        ("guides/index.md", "", "[t](../guides/)", "guides.md"),
        ("01-setup.md", "", "[t](/setup)", "setup.md"),
    ] {
        let (folder, mut client) = start([(page, text), ("from/a.md", link)]);
        let message = client.failure("conflict", "edit", json!({"path": twin, "content": "new"}));
        assert!(message.contains(page) && message.contains("`from/a.md`"), "{message}");
        assert_eq!(content(&folder).len(), 2);
    }
    let (_folder, mut client) =
        start([("x/Ada.md", "---\naliases: [Countess]\n---\n"), ("a.md", "[[Countess]]")]);
    client.failure(
        "conflict",
        "edit",
        json!({"path": "b.md", "content": "x", "frontmatter": {"aliases": ["Countess"]}}),
    );
}

#[test]
fn a_namesake_that_captures_nothing_is_made_and_a_move_makes_any_other() {
    let (folder, mut client) = start(VAULT);
    for path in
        ["README.md", "a/README.md", "notes.md", "c/notes.md", "Archive/Old/Ada Byron.md", "C# basics"]
    {
        assert_eq!(client.call("edit", json!({"path": path, "content": "new"}))["created"], true, "{path}");
    }
    client.failure("conflict", "edit", json!({"path": "Ada Byron.md", "content": "new"}));
    move_to(&mut client, "Archive/Old/Ada Byron.md", "Ada Byron.md");
    assert_eq!(folder.read("Diary/Monday.md"), "Met [[People/Ada Byron]].\n");
}

#[test]
fn init_copy_and_ingest_capture_no_links_either() {
    let (folder, _) = start([
        ("work/deep/log.md", ""),
        ("work/deep/plan.md", ""),
        ("a.md", "[[log]] [[plan]]"),
        ("../other/plan.md", "# Plan\n\nText.\n"),
        ("../other/fresh.md", "# Fresh\n\nText.\n"),
    ]);
    let mut client = super::serve(&folder, &["wikimounts=(name: other, root: other)"]);
    assert!(client.failure("conflict", "maintain", json!({"op": "init"})).contains("work/deep/log.md"));
    assert!(
        client
            .failure("conflict", "maintain", json!({"op": "copy", "path": "@other"}))
            .contains("work/deep/plan.md")
    );
    assert_eq!(content(&folder).len(), 3);

    let ingested =
        crate::support::run(&mut folder.command(&["ingest", "wikiroot=wiki", "ingestsource=other"]));
    assert!(ingested.stdout.contains("would capture"), "{}", ingested.stdout);
    assert!(folder.path("other/fresh.md").exists() && !folder.path("other/plan.md").exists());
}

#[test]
fn two_places_in_one_edit_are_refused() {
    let places = [
        json!({"oldText": "one"}),
        json!({"edits": [{"oldText": "one", "newText": "1"}]}),
        json!({"append": true}),
        json!({"prepend": true}),
        json!({"lineInsert": 2}),
        json!({"lineStart": 2, "lineEnd": 2}),
        json!({"section": "A"}),
    ];
    let defaults = json!({"content": "new", "oldText": "", "newText": "", "replaceAll": false, "edits": [], "section": "",
        "append": false, "prepend": false, "lineInsert": 0, "lineStart": 0, "lineEnd": 0, "frontmatter": {}, "raw": false,
        "revision": "", "dryRun": false, "offset": 0});
    let with = |given: &[&serde_json::Value]| {
        let mut arguments = defaults.clone();
        for (key, value) in given.iter().flat_map(|place| place.as_object().unwrap()) {
            arguments[key] = value.clone();
            if key == "edits" {
                arguments["content"] = "".into();
            }
        }
        arguments
    };
    const PAGE: &str = "# A\none\n";
    assert_eq!(edited(PAGE, with(&[])), "new");
    for (at, first) in places.iter().enumerate() {
        assert_ne!(edited(PAGE, with(&[first])), PAGE);
        for second in &places[at + 1..] {
            // A section narrows the first four.
            if at < 4 && second.get("section").is_some() {
                assert_ne!(edited(PAGE, with(&[first, second])), PAGE);
            } else {
                assert!(refused(PAGE, "invalid-argument", with(&[first, second])).contains("one place"));
            }
        }
    }
    let (_folder, mut client) = start([("a.md", "# A\n# B\n")]);
    client.failure("invalid-argument", "edit", json!({"path": "[[a#A]]", "section": "B", "content": "x"}));
    client.failure("invalid-argument", "edit", json!({"path": "[[a#A]]", "lineStart": 1, "content": "x"}));
}

#[test]
fn a_section_is_found_as_the_page_writes_its_heading() {
    let headings = [
        "## <span style=\"color: #abc;\">Errands</span>",
        "## Errands",
        "### Errands",
        "## [Docs](https://x.example/#a) and [more][r]",
        "## [[Ada#Work|Her work]]",
        "## _Very_ ~~old~~ ==news==",
        "## Q&amp;A \\* &#35;1",
        "## $a_1 * b_2$",
        "## #todo later",
        "## Closed ##",
        "## C#",
        "## ![](one.png)",
        "## ![](two.png)",
        "## Seen %%unseen%% <!-- too -->",
        "## Own {#own-id}",
    ];
    let page = headings.map(|heading| format!("{heading}\ntext\n")).concat()
        + "\nUnder *lined*\n---\ntext\n\n[r]: r.md\n";
    let (_folder, mut client) = start([("a.md", &page)]);
    for (at, heading) in headings.into_iter().enumerate() {
        let bare = heading.trim_start_matches('#').trim_start();
        for section in [heading, bare].into_iter().filter(|section| *section != "Errands") {
            let read = client.call("read", json!({"path": "a.md", "section": section}));
            assert_eq!(read["body"].as_str().unwrap().lines().next(), Some(heading), "{at} {section}");
        }
    }
    client.failure("ambiguous", "read", json!({"path": "a.md", "section": "Errands"}));
    assert!(
        edited(&page, json!({"section": "Under *lined*", "prepend": true, "content": "new"}))
            .contains("---\nnew\ntext")
    );
    let repeated = json!({"section": headings[3], "content": format!("{}\nnew", headings[3])});
    assert_eq!(edited(&page, repeated), page.replace("[r]\ntext", "[r]\nnew"));
}

#[test]
fn nothing_is_written_in_node_modules() {
    let (folder, mut client) =
        start([("app/a.md", "# A\n"), ("app/node_modules/pad/README.md", "# Pad\n"), ("lib/b.md", "")]);
    client.failure("forbidden", "edit", json!({"path": "app/node_modules/new.md", "content": "x"}));
    client.failure("forbidden", "maintain", json!({"op": "move", "path": "app/a.md", "to": "node_modules/"}));
    client.call("maintain", json!({"op": "init"}));
    client.call("maintain", json!({"op": "repair"}));
    let packages: Vec<_> =
        content(&folder).into_iter().filter(|(path, _)| path.contains("node_modules")).collect();
    assert_eq!(packages, [("app/node_modules/pad/README.md".to_owned(), "# Pad\n".to_owned())]);
}

#[test]
fn in_a_vault_a_written_link_is_not_lost_to_a_page_at_the_root() {
    let (folder, mut client) = start([
        (".obsidian/app.json", "{}"),
        ("Plan.md", ""),
        ("work/old.md", ""),
        ("work/a.md", "[x](old.md)\n"),
    ]);
    move_to(&mut client, "work/old.md", "work/Plan.md");
    assert_eq!(folder.read("work/a.md"), "[x](./Plan.md)\n");
    client.call("maintain", json!({"op": "init", "path": "work"}));
    assert!(folder.read("work/index.md").contains("(./Plan.md)"));
}

#[test]
fn a_link_in_a_base_is_not_captured_either() {
    let base = "filters:\n  and:\n    - kind.contains(link(\"Seeds\"))\n";
    let (_folder, mut client) =
        start([(".obsidian/app.json", "{}"), ("kinds/Seeds.md", ""), ("All.base", base)]);
    let message = client.failure("conflict", "edit", json!({"path": "Seeds.md", "content": "new"}));
    assert!(message.contains("`All.base`") && message.contains("`kinds/Seeds.md`"), "{message}");
}
