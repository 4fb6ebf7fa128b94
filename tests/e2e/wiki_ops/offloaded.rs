//! Files that iCloud has offloaded, and that a placeholder stands for.

use serde_json::json;

use super::{content, move_to, start};
use crate::support::eventually;

const FILES: [(&str, &str); 7] = [
    ("a.md", "[[Diary]] [t](Notes/Diary.md) ![[photo.png]]\n"),
    ("Notes/.Diary.md.icloud", "bplist00"),
    ("Notes/here.md", ""),
    ("Media/.photo.png.icloud", "bplist00"),
    ("Other/b.md", ""),
    (".gitignore", "Secret.md\n"),
    (".Secret.md.icloud", "bplist00"),
];

#[test]
fn an_offloaded_note_is_named_as_such_and_not_made_anew() {
    let (folder, mut client) = start(FILES);
    let before = content(&folder);
    let warnings = client.call("context", json!({}))["warnings"].to_string();
    assert!(
        warnings.contains("Notes/Diary.md is offloaded to iCloud") && !warnings.contains("Secret"),
        "{warnings}"
    );
    for path in ["Notes/Diary.md", "notes/diary", "Diary", "[[Diary#Monday]]"] {
        for (tool, arguments) in [
            ("read", json!({"path": path})),
            ("edit", json!({"path": path, "content": "new"})),
            ("edit", json!({"path": path, "content": "new", "append": true})),
            ("maintain", json!({"op": "move", "path": path, "to": "c.md"})),
        ] {
            assert!(client.failure("unavailable", tool, arguments).contains("iCloud"), "{tool} {path}");
        }
    }
    let issues = client.call("lint", json!({}))["issues"].to_string();
    assert!(issues.contains("iCloud") && !issues.contains("broken_link"), "{issues}");
    // The last two would leave a placeholder behind, or the links to and from its note unrepaired.
    for (from, to) in [("a.md", "Notes/Diary.md"), ("Media", "Other"), ("Notes", "Journal")] {
        let arguments = json!({"op": "move", "path": from, "to": to, "overwrite": true});
        assert!(client.failure("unavailable", "maintain", arguments).contains("iCloud"), "{from}");
    }
    client.failure("conflict", "edit", json!({"path": "Diary.md", "content": "a twin"}));
    assert_eq!(content(&folder), before);

    move_to(&mut client, "Media", "Pictures");
    assert!(folder.path("Pictures/.photo.png.icloud").exists());
}

#[test]
fn a_running_server_sees_a_note_go_and_come_back() {
    let (folder, mut client) = start([("a.md", "text"), ("b.md", "")]);
    assert_eq!(client.find("text"), ["a.md"]);
    folder.rename("a.md", ".a.md.icloud");
    let mut warnings = || client.call("context", json!({}))["warnings"].to_string();
    eventually("it is offloaded", || warnings().contains("iCloud"));
    folder.rename(".a.md.icloud", "a.md");
    eventually("it is back", || warnings() == "null");
    folder.write(".c.md.icloud", "bplist00");
    eventually("another device has added one", || warnings().contains("c.md"));
    std::fs::remove_file(folder.path(".c.md.icloud")).unwrap();
    eventually("it is deleted", || warnings() == "null");
}

#[test]
fn a_wiki_that_is_all_offloaded_is_not_taken_for_a_new_one() {
    let (folder, mut client) = start([(".index.md.icloud", "bplist00"), (".log.md.icloud", "bplist00")]);
    client.failure("unavailable", "maintain", json!({"op": "init"}));
    assert!(!folder.path("AGENTS.md").exists() && !folder.path("index.md").exists());
}
