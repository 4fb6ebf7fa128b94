//! `maintain op=history` and `op=undo`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{STORE, content, errors, move_to, serve, start, start_managed};
use crate::support::{Folder, each, files_below, project, run};

#[test]
fn undo_walks_back_through_every_kind_of_change() {
    let (folder, mut client) = start_managed(&[
        ("a.md", "# A\r\n[b](d/b.md) [soon](e/b.md)\r\n"),
        ("d/b.md", "# B\n[a](../a.md)\n"),
        ("c.md", "[[b]]"),
    ]);
    fs::set_permissions(folder.path("c.md"), fs::Permissions::from_mode(0o600)).unwrap();
    let mut states = Vec::new();
    for (tool, arguments) in [
        ("edit", json!({"path": "a.md", "content": "More", "append": true})),
        ("edit", json!({"path": "new/n.md", "content": "[soon](../e/b.md)"})),
        ("maintain", json!({"op": "move", "path": "d", "to": "e", "leaveRedirect": true})),
        ("maintain", json!({"op": "indexes"})),
        ("maintain", json!({"op": "delete", "path": "c.md"})),
        ("maintain", json!({"op": "move", "path": "a.md", "to": "e/b.md", "overwrite": true})),
        ("maintain", json!({"op": "repair"})),
    ] {
        states.push(content(&folder));
        assert_eq!(client.call(tool, arguments)["id"], states.len());
    }
    let history = client.call("maintain", json!({"op": "history"}));
    assert_eq!(
        each(&history["changes"], "op"),
        ["repair", "move", "delete", "indexes", "move", "write", "write"]
    );
    assert_eq!(client.call("maintain", json!({"op": "history", "id": 2}))["paths"], json!(["new/n.md"]));
    while let Some(state) = states.pop() {
        assert_eq!(client.call("maintain", json!({"op": "undo"}))["undone"]["id"], states.len() + 1);
        assert_eq!(content(&folder), state);
    }
    client.failure("not-found", "maintain", json!({"op": "undo"}));
    assert_eq!(fs::metadata(folder.path("c.md")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(folder.read("log.md").matches("\n## [").count(), 14);
    assert_eq!(fs::metadata(folder.path(STORE)).unwrap().permissions().mode() & 0o007, 0);
}

#[test]
fn undo_loses_no_later_edit_unless_told_to() {
    let (folder, mut client) = start([("a.md", "one\n"), ("b.md", "b\n")]);
    client.call("edit", json!({"path": "a.md", "content": "two\n"}));
    client.call("edit", json!({"path": "b.md", "content": "c\n"}));
    folder.write("a.md", "by hand\n");
    client.failure("conflict", "maintain", json!({"op": "undo", "path": "a.md"}));
    let dry = client.call("maintain", json!({"op": "undo", "id": 1, "overwrite": true, "dryRun": true}));
    assert!(dry["diff"].as_str().unwrap().ends_with("-by hand\n+one\n"));
    let undo = client.call("maintain", json!({"op": "undo", "id": 1, "overwrite": true}))["id"].take();
    assert_eq!([folder.read("a.md"), folder.read("b.md")], ["one\n", "c\n"]);
    client.failure("conflict", "maintain", json!({"op": "undo", "id": 1}));
    client.call("maintain", json!({"op": "undo", "id": undo}));
    assert_eq!(folder.read("a.md"), "by hand\n");
}

#[test]
fn undoing_a_move_keeps_later_edits_and_their_links() {
    let (folder, mut client) = start([("a.md", "[x](x.md)\n"), ("x.md", "x\n")]);
    move_to(&mut client, "x.md", "d/y.md");
    folder.write("a.md", "[x](d/y.md) later\n");
    folder.write("d/y.md", "[a](../a.md)\n");
    folder.write("b.md", "[[y]]\n");
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(
        content(&folder).into_values().collect::<Vec<_>>(),
        ["[x](x.md) later\n", "[[x]]\n", "[a](a.md)\n"]
    );
    assert_eq!(errors(&mut client), json!([]));
}

#[test]
fn the_history_follows_a_page_and_undo_gives_links_their_own_page_back() {
    let (folder, mut client) = start([("a.md", "a"), ("b.md", "b"), ("c.md", "[b](b.md)\n")]);
    client.call("edit", json!({"path": "a.md", "content": "A"}));
    client.call("maintain", json!({"op": "move", "path": "a.md", "to": "b.md", "overwrite": true}));
    assert_eq!(
        each(&client.call("maintain", json!({"op": "history", "path": "b.md"}))["changes"], "op"),
        ["move", "write"]
    );
    assert!(
        client
            .failure("conflict", "maintain", json!({"op": "undo", "id": 1, "overwrite": true}))
            .contains("moved")
    );
    folder.write("c.md", "[b](b.md) later\n");
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder).into_values().collect::<Vec<_>>(), ["A", "b", "[b](b.md) later\n"]);
}

#[test]
fn the_history_is_bounded_by_count_and_by_size() {
    let folder = Folder::with([("a.md", "0")]);
    let mut client = serve(&folder, &["wikihistory=25", "wikihistorymb=1"]);
    let kept = |client: &mut crate::support::Client| {
        let replies = client.all_replies("maintain", json!({"op": "history"}));
        replies.iter().map(|reply| reply["changes"].as_array().unwrap().len()).sum::<usize>()
    };
    (1..=30).for_each(|number| drop(client.call("edit", json!({"path": "a.md", "content": number}))));
    assert_eq!((kept(&mut client), files_below(&folder.path(STORE)).len()), (25, 3 + 2 * 25));
    client.failure("not-found", "maintain", json!({"op": "undo", "id": 5}));
    for letter in ["a", "b", "c"] {
        client.call("edit", json!({"path": "a.md", "content": format!("{letter} ").repeat(300_000)}));
    }
    assert_eq!(kept(&mut client), 1);
}

/// The sample has an edit, a move over a page, and a folder move that was killed half-way.
#[test]
fn the_stored_sample_of_format_1_is_recovered_and_undone() {
    let sample = files_below(&project().join("tests/samples/wiki-history-v1"));
    let in_place = |path: &std::path::Path| path.to_str().unwrap().replace("history/", &format!("{STORE}/"));
    let folder = Folder::with(sample.iter().map(|(path, bytes)| (in_place(path), bytes)));
    let mut client = serve(&folder, &[]);
    assert_eq!(errors(&mut client), json!([]));
    (0..2).for_each(|_| drop(client.call("maintain", json!({"op": "undo"}))));
    let expected = [
        ("a.md", "[b](d/b.md) [c](c.md)\n"),
        ("c.md", "c\n"),
        ("d/b.md", "[a](../a.md)\n"),
        ("d/e.md", "e\n"),
    ];
    assert_eq!(content(&folder), expected.map(|(path, text)| (path.to_owned(), text.to_owned())).into());
}

#[test]
fn a_newer_or_forged_store_is_refused_untouched() {
    let forged = json!({"time": "", "op": "delete", "title": "", "path": "", "renames": [], "writes": [],
        "removals": [{"path": ".git/hooks/x.md", "revision": ""}]});
    for (name, text) in [("format", "3\n".to_owned()), ("pending/change.json", forged.to_string())] {
        let folder = Folder::with([
            ("a.md".to_owned(), "a"),
            (format!("{STORE}/{name}"), &text),
            (format!("{STORE}/pending/removed-0"), "x"),
            (format!("{STORE}/lock"), ""),
        ]);
        let before = files_below(&folder.path(""));
        let ran =
            run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", "--", "edit", "path=a.md", "content=b"]));
        assert!(ran.code == 1 && ran.stderr.contains(STORE), "{}", ran.stderr);
        assert_eq!(files_below(&folder.path("")), before);
    }
}
