//! A page keeps its ACL, extended attributes, owner and hard links.

use std::fs;

use serde_json::json;

use super::{STORE, content, move_to, serve, start};
use crate::support::attributes::{Attributes, decorate};
use crate::support::{Client, Folder, files_below, project};

fn undo(client: &mut Client) {
    client.call("maintain", json!({"op": "undo"}));
}

fn replace(client: &mut Client, path: &str, old: &str, new: &str) {
    client.call("edit", json!({"path": path, "oldText": old, "newText": new}));
}

#[test]
fn attributes_survive_an_edit_a_move_a_delete_and_their_undoing() {
    for has_link in [false, true] {
        let (folder, mut client) = start([("a.md", "# A\nold [b](b.md)\n"), ("b.md", "# B\n")]);
        let before = decorate(&folder.path("a.md"));
        if has_link {
            fs::hard_link(folder.path("a.md"), folder.path("../twin")).unwrap();
        }
        let check = |path: &str, body: &str| {
            assert!(folder.read(path).contains(body), "{}", folder.read(path));
            assert_eq!(Attributes::of(&folder.path(path)), before, "{body}");
            if has_link {
                assert_eq!(folder.read("../twin"), folder.read(path));
            }
        };
        replace(&mut client, "a.md", "old", "newer");
        check("a.md", "newer [b](b.md)");
        move_to(&mut client, "a.md", "deep/a.md");
        check("deep/a.md", "newer [b](../b.md)");
        client.call("maintain", json!({"op": "delete", "path": "deep/a.md"}));
        undo(&mut client);
        check("deep/a.md", "newer [b](../b.md)");
        undo(&mut client);
        check("a.md", "newer [b](b.md)");
        undo(&mut client);
        check("a.md", "old [b](b.md)");
        let history = files_below(&folder.path(STORE));
        let (_, deleted) = history.iter().find(|(path, _)| path.ends_with("removed-0")).unwrap();
        assert!(String::from_utf8_lossy(deleted).contains("newer [b](../b.md)"));
    }
}

#[test]
fn two_names_of_one_page_change_together_or_not_at_all() {
    let (folder, mut client) = start([("a.md", "[t](t.md)\n"), ("t.md", "# T\n"), ("sub/t.md", "# Other\n")]);
    fs::hard_link(folder.path("a.md"), folder.path("b.md")).unwrap();
    move_to(&mut client, "t.md", "u.md");
    assert_eq!([folder.read("a.md"), folder.read("b.md")], ["[t](u.md)\n"; 2]);

    folder.write("x/e.md", "[u](/u.md) [u](../u.md)\n");
    fs::create_dir(folder.path("y")).unwrap();
    fs::hard_link(folder.path("x/e.md"), folder.path("y/e.md")).unwrap();
    let mut client = serve(&folder, &[]);
    let before = content(&folder);
    let message =
        client.failure("conflict", "maintain", json!({"op": "move", "path": "u.md", "to": "x/u.md"}));
    assert!(message.contains("hard links to one file"), "{message}");
    assert_eq!(content(&folder), before);
}

/// The sample is an edit of `a.md` in place, killed before the page was cut to its new length.
fn crashed_in_place() -> Folder {
    let sample = files_below(&project().join("tests/samples/wiki-rewrite-v1"));
    let in_wiki = |path: &std::path::Path| path.to_str().unwrap().replace("history/", &format!("{STORE}/"));
    let folder = Folder::with(sample.iter().map(|(path, bytes)| (in_wiki(path), bytes)));
    fs::hard_link(folder.path("a.md"), folder.path("../twin")).unwrap();
    folder
}

const BEFORE_THE_CRASH: &str = "# A\nThe old and longer text.\n";

#[test]
fn a_torn_page_is_rolled_back_in_place() {
    let folder = crashed_in_place();
    assert_ne!(folder.read("a.md"), BEFORE_THE_CRASH);
    serve(&folder, &[]).call("lint", json!({}));
    assert_eq!([folder.read("a.md"), folder.read("../twin")], [BEFORE_THE_CRASH; 2]);
    assert!(!folder.path(STORE).join("pending").exists());
}

#[test]
fn a_torn_page_that_a_person_has_edited_stays_with_its_old_text_beside_it() {
    let folder = crashed_in_place();
    folder.write("a.md", "By hand");
    serve(&folder, &[]).call("lint", json!({}));
    assert_eq!([folder.read("a.md"), folder.read("a.recovered-1.md")], ["By hand", BEFORE_THE_CRASH]);
}
