//! `edit`, on a page's text.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{content, edited, refused, start, start_managed};
use crate::support::files_below;

const PAGE: &str = "---\ntitle: A\n---\n\n# A\n\nIntro.\n\n## Setup\n\nOld.\n\n### Détails\n\nFine.\n\n## Setup again\n\nLast.\n";

#[test]
fn each_mode_changes_its_place_and_nothing_else() {
    for (arguments, old, new) in [
        (json!({"append": true, "content": "New."}), "Last.\n", "Last.\nNew.\n"),
        (json!({"prepend": true, "content": "New."}), "Intro.", "New.\nIntro."),
        (json!({"lineInsert": 1, "content": "New."}), "---\n\n#", "---\nNew.\n\n#"),
        (json!({"lineInsert": 7, "content": "New.\n"}), "Intro.", "New.\nIntro."),
        (json!({"lineInsert": 20, "content": "New."}), "Last.\n", "Last.\nNew.\n"),
        (json!({"lineStart": 7, "content": "New."}), "Intro.", "New."),
        (json!({"lineStart": 7, "lineEnd": 8, "content": ""}), "Intro.\n\n", ""),
        (json!({"lineStart": 2, "content": "title: B"}), "title: A", "title: B"),
        (json!({"section": "Setup", "content": "\nNew.\n\n"}), "Old.\n\n### Détails\n\nFine.", "New."),
        (
            json!({"section": "## Setup", "content": "## Setup\n\nNew."}),
            "Old.\n\n### Détails\n\nFine.",
            "New.",
        ),
        (json!({"section": "détails", "content": ""}), "\nFine.\n", ""),
        (json!({"section": "again", "content": "New."}), "Last.", "New."),
        (json!({"section": "#setup", "append": true, "content": "New."}), "Fine.\n", "Fine.\nNew.\n"),
        (json!({"section": "Setup", "prepend": true, "content": "New."}), "Old.", "New.\nOld."),
        (json!({"oldText": "Old.", "newText": r"$$5 $& $1 ${x} $' \1"}), "Old.", r"$$5 $& $1 ${x} $' \1"),
        (json!({"oldText": "Old.\n\n", "newText": ""}), "Old.\n\n", ""),
        (json!({"oldText": "Setup", "newText": "Use", "replaceAll": true}), "Setup", "Use"),
        (json!({"oldText": ".", "newText": "!", "section": "Détails"}), "Fine.", "Fine!"),
        (
            json!({"edits": [{"oldText": "Old", "newText": "Mid"}, {"oldText": "Mid", "newText": "New"}]}),
            "Old",
            "New",
        ),
        (json!({"content": "# A\n\nNew.\n"}), &PAGE[PAGE.find("Intro").unwrap()..], "New.\n"),
        // As a model sends it that fills in every argument.
        (
            json!({"content": "", "oldText": "Old", "newText": "New", "section": "", "lineStart": 0, "frontmatter": {}, "edits": []}),
            "Old",
            "New",
        ),
    ] {
        let expected = PAGE.replace(old, new);
        assert_eq!(edited(PAGE, arguments.clone()), expected, "{arguments}");
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(edited(&windows(PAGE), arguments.clone()), windows(&expected), "{arguments}");
    }
}

#[test]
fn a_file_without_a_final_line_end_is_not_run_into() {
    assert_eq!(edited("a", json!({"append": true, "content": "b"})), "a\nb\n");
    assert_eq!(edited("a\nb", json!({"lineStart": 2, "content": "c"})), "a\nc");
    assert_eq!(edited("# A", json!({"section": "A", "content": "b"})), "# A\nb\n");
    assert_eq!(edited("---\na: 1\n---", json!({"content": "b"})), "---\na: 1\n---\nb");
}

#[test]
fn an_edit_leaves_the_meaning_of_other_text_alone() {
    let page = "## A\n[one][r] [^1]\n\n## Z\nold [two]\n\n[R]: r.md\n[two]: t.md\n[^1]: Note\n    more\n";
    let kept = "## A\n[one][r] [^1]\n\n## Z\nnew\n\n[R]: r.md\n[^1]: Note\n    more\n";
    assert_eq!(edited(page, json!({"section": "Z", "content": "new"})), kept);
    assert_eq!(edited("para\n", json!({"append": true, "content": "---\nnew"})), "para\n\n---\nnew\n");
    assert_eq!(
        edited("## A\n", json!({"append": true, "section": "A", "content": "### A"})),
        "## A\n### A\n"
    );
}

#[test]
fn fault_29_old_text_must_match_once() {
    assert!(refused(PAGE, "ambiguous", json!({"oldText": "Setup", "newText": "x"})).contains("2 times"));
    refused(PAGE, "not-found", json!({"oldText": "nowhere", "newText": "x"}));
    let second_fails =
        json!({"edits": [{"oldText": "Old", "newText": "x"}, {"oldText": "Old", "newText": "y"}]});
    assert!(refused(PAGE, "not-found", second_fails).contains("Replacement 2"));
}

#[test]
fn fault_30_a_missing_or_ambiguous_heading_lists_candidates() {
    assert!(refused(PAGE, "not-found", json!({"section": "Setp x", "content": "x"})).contains("`Setup`"));
    assert!(
        refused(PAGE, "ambiguous", json!({"section": "etu", "content": "x", "append": true}))
            .contains("#setup-again")
    );
}

#[test]
fn fault_31_code_ends_no_section_and_new_text_swallows_no_heading() {
    let page = "## A\n\n```sh\n# note\n````\n\n ~~~\n# note\n~~~\n\n    # note\n\n## B\nb\n";
    assert_eq!(edited(page, json!({"section": "A", "content": "x"})), "## A\n\nx\n\n## B\nb\n");
    refused(page, "not-found", json!({"section": "note", "content": "x"}));
    assert!(
        refused(page, "invalid-argument", json!({"section": "A", "content": "```\nx"})).contains("fence")
    );
    assert_eq!(
        edited("A\n---\n***\nB\n---\n", json!({"section": "A", "content": "x"})),
        "A\n---\nx\n\nB\n---\n"
    );
    assert_eq!(
        edited("# A\none\ntwo ^id\n\nthree\n", json!({"section": "^id", "content": "x"})),
        "# A\nx ^id\n\nthree\n"
    );
}

#[test]
fn fault_32_a_part_of_a_missing_page_cannot_be_edited() {
    let (folder, mut client) = start([("plan-b.md", "b")]);
    for mut arguments in [
        json!({"append": true, "content": "x"}),
        json!({"oldText": "b", "newText": "x"}),
        json!({"frontmatter": {"a": 1}}),
    ] {
        arguments["path"] = "plan-c.md".into();
        assert!(client.failure("not-found", "edit", arguments).contains("plan-b.md"));
    }
    client.failure("ambiguous", "edit", json!({"path": "Plan-B.md", "content": "x"}));
    assert_eq!(files_below(&folder.path("")).len(), 1);
    client.call("edit", json!({"path": "io.md", "content": "x", "frontmatter": {"title": "In/Out"}}));
    assert_eq!(content(&folder).into_keys().collect::<Vec<_>>(), ["io.md", "plan-b.md"]);
}

#[test]
fn arguments_that_make_no_edit_are_refused() {
    for arguments in [
        json!({}),
        json!({"content": ""}),
        json!({"append": true}),
        json!({"append": true, "content": ""}),
        json!({"oldText": "Old"}),
        json!({"newText": "x"}),
        json!({"oldText": "Old", "newText": "x", "append": true}),
        json!({"lineEnd": 3, "content": "x"}),
        json!({"lineStart": 9, "lineEnd": 8, "content": "x"}),
        json!({"lineStart": 19, "lineEnd": 20, "content": "x"}),
        json!({"lineInsert": 21, "content": "x"}),
        json!({"lineInsert": 0, "content": "x"}),
        json!({"lineStart": 0, "lineEnd": 0, "content": "x"}),
        json!({"offset": 7, "content": "x"}),
    ] {
        refused(PAGE, "invalid-argument", arguments);
    }
}

#[test]
fn a_stale_revision_is_a_conflict() {
    let (folder, mut client) = start([("a.md", "one\n")]);
    let read = client.call("read", json!({"path": "a.md"}))["revision"].take();
    let edited =
        client.call("edit", json!({"path": "a.md", "content": "two\n", "revision": read}))["revision"].take();
    assert_eq!(client.call("read", json!({"path": "a.md"}))["revision"], edited);
    client.failure("conflict", "edit", json!({"path": "a.md", "content": "lost\n", "revision": read}));
    client.failure("conflict", "maintain", json!({"op": "delete", "path": "a.md", "revision": read}));
    client.failure(
        "conflict",
        "maintain",
        json!({"op": "move", "path": "a.md", "to": "b.md", "revision": read}),
    );
    client.failure("conflict", "edit", json!({"path": "gone.md", "content": "x", "revision": edited}));
    assert_eq!(folder.read("a.md"), "two\n");
}

#[test]
fn a_dry_run_gives_the_diff_in_parts() {
    let (folder, mut client) = start([("a.md", "one\ntwo\n")]);
    let dry = client.call("edit", json!({"path": "a.md", "oldText": "two", "newText": "2", "dryRun": true}));
    assert_eq!(dry["diff"], "--- a/a.md\n+++ b/a.md\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
    let (mut long, mut diff) = (
        json!({"path": "b.md", "content": "語 line\n".repeat(5000), "dryRun": true, "offset": 0}),
        String::new(),
    );
    while !long["offset"].is_null() {
        let part = client.call("edit", long.clone());
        diff += part["diff"].as_str().unwrap();
        long["offset"] = part["nextOffset"].clone();
    }
    assert_eq!((diff.matches("+語 line\n").count(), files_below(&folder.path("")).len()), (5000, 1));
}

#[test]
fn fault_52_modes_links_and_odd_bytes_stay() {
    let mixed = b"caf\xe9\r\nold\nlast\r".to_vec();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let (folder, mut client) = start([
        ("mixed.md", mixed),
        ("wide.md", utf16("\u{feff}é\r\nold\r\n")),
        ("e\u{301}.md", b"old".to_vec()),
    ]);
    std::os::unix::fs::symlink("mixed.md", folder.path("link.md")).unwrap();
    let mode = |path| fs::metadata(folder.path(path)).unwrap().permissions().mode() & 0o777;
    for (path, mode) in [("mixed.md", 0o600), ("wide.md", 0o755)] {
        fs::set_permissions(folder.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    for path in ["link.md", "wide.md", "\u{e9}.md"] {
        client.call("edit", json!({"path": path, "oldText": "old", "newText": "new"}));
    }
    assert_eq!(fs::read(folder.path("mixed.md")).unwrap(), b"caf\xe9\r\nnew\nlast\r");
    assert_eq!(fs::read(folder.path("wide.md")).unwrap(), utf16("\u{feff}é\r\nnew\r\n"));
    assert_eq!((mode("mixed.md"), mode("wide.md"), content(&folder).len()), (0o600, 0o755, 4));
    assert!(folder.path("link.md").is_symlink());
    client.failure("invalid-argument", "edit", json!({"path": "mixed.md", "append": true, "content": "é"}));
    fs::set_permissions(folder.path("wide.md"), fs::Permissions::from_mode(0o444)).unwrap();
    client.failure("forbidden", "edit", json!({"path": "wide.md", "content": "x"}));
}

#[test]
fn an_edit_that_changes_nothing_writes_nothing() {
    let (folder, mut client) = start_managed(&[("a.md", PAGE)]);
    let body = client.call("read", json!({"path": "a.md"}))["body"].take();
    assert_eq!(client.call("edit", json!({"path": "a.md", "content": body}))["changed"], false);
    assert_eq!((folder.read("a.md").as_str(), files_below(&folder.path("")).len()), (PAGE, 3));
}

#[test]
fn an_edit_says_what_it_took_away() {
    let (_folder, mut client) =
        start([("db.md", "# Db\n\n## Backups\n\n## Other\n"), ("b.md", "[See](db.md#backups)\n")]);
    let mut warnings = |arguments| client.call("edit", arguments)["warnings"].to_string();
    assert_eq!(warnings(json!({"path": "db.md", "oldText": "Other", "newText": "More"})), "null");
    assert!(
        warnings(json!({"path": "db.md", "oldText": "Backups", "newText": "Snapshots"})).contains("`b.md`")
    );
    assert!(warnings(json!({"path": "db.md", "content": "# New\n"})).contains("op=undo"));
}
