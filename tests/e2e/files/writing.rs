//! The tools that change files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{serve, start};
use crate::support::files_below;

#[test]
fn write_creates_replaces_and_appends_in_any_encoding() {
    let (folder, mut client) = start([("a", "")]);
    let written = client.call("write-file", json!({"path": "new/deep/a.txt", "content": "é\r\n"}));
    assert_eq!(written, json!({"size": 4}));
    for (encoding, expected) in [("latin1", &b"\xe9\xe9"[..]), ("utf-16le", b"\xff\xfe\xe9\0\xe9\0")] {
        (0..2).for_each(|_| {
            drop(client.call(
                "write-file",
                json!({"path": encoding, "content": "é", "append": true, "encoding": encoding}),
            ))
        });
        assert_eq!(fs::read(folder.path(encoding)).unwrap(), expected);
    }
    let appended = client.call("write-file", json!({"path": "utf-16le", "content": "c", "append": true}));
    assert_eq!(appended, json!({"size": 8, "encoding": "utf-16le"}));
    assert_eq!(super::read(&mut client, "utf-16le"), "ééc");
    client.failure(
        "invalid-argument",
        "write-file",
        json!({"path": "latin1", "content": "語", "encoding": "latin1"}),
    );
    client.failure(
        "not-found",
        "write-file",
        json!({"path": "no/a", "content": "x", "createMissingDirs": false}),
    );
    client.failure("invalid-argument", "write-file", json!({"path": "new", "content": "x"}));
    client.call("write-file", json!({"path": "latin1", "content": ""}));
    assert_eq!((folder.read("latin1").as_str(), files_below(&folder.path("")).len()), ("", 4));
}

#[test]
fn faults_29_and_51_an_edit_changes_its_match_and_no_other_byte() {
    let tail = b"caf\xe9\r\n".repeat(25_000);
    let file = |middle: &str| [b"\xef\xbb\xbfa\r\n", middle.as_bytes(), &tail].concat();
    let (folder, mut client) = start([("a.txt", file("old\r\ntext\r\n"))]);
    let mut edit = json!({"path": "a.txt", "oldText": "old\ntext\n", "newText": "$1 $&\n", "dryRun": true});
    assert!(
        client.call("edit-file", edit.clone())["diff"].as_str().unwrap().contains("\n-old\n-text\n+$1 $&\n")
    );
    edit["dryRun"] = false.into();
    let edited = client.call("edit-file", edit.clone());
    assert_eq!(edited, json!({"replaced": 1, "diff": edited["diff"]}));
    client.failure("not-found", "edit-file", edit);
    assert!(
        client
            .failure("ambiguous", "edit-file", json!({"path": "a.txt", "oldText": "caf", "newText": ""}))
            .contains("25000 times")
    );
    client.failure("not-found", "edit-file", json!({"path": "a.txt", "edits": [{"oldText": "$1", "newText": "x"}, {"oldText": "absent", "newText": ""}]}));
    assert!(fs::read(folder.path("a.txt")).unwrap() == file("$1 $&\r\n"));
    let all = client
        .call("edit-file", json!({"path": "a.txt", "oldText": "caf", "newText": "", "replaceAll": true}));
    assert_eq!((&all["replaced"], &all["truncated"]), (&json!(25_000), &json!(true)));
}

#[test]
fn fault_52_modes_and_links_stay() {
    let (folder, mut client) = start([("run.sh", "old"), ("key", "old"), ("locked", "old")]);
    symlink("key", folder.path("link")).unwrap();
    for (path, mode) in [("run.sh", 0o755), ("key", 0o600), ("locked", 0o444)] {
        fs::set_permissions(folder.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    for (path, mode) in [("run.sh", "755"), ("link", "600")] {
        client.call("edit-file", json!({"path": path, "oldText": "old", "newText": "new"}));
        assert_eq!(client.call("get-file-info", json!({"path": path}))["mode"], mode);
        client.call("write-file", json!({"path": path, "content": "newer"}));
        assert_eq!(client.call("get-file-info", json!({"path": path}))["mode"], mode);
    }
    client.failure("forbidden", "write-file", json!({"path": "locked", "content": "x"}));
    assert!(
        folder.path("link").is_symlink()
            && folder.read("key") == "newer"
            && files_below(&folder.path("")).len() == 4
    );
}

#[test]
fn fault_50_a_move_overwrites_only_when_asked() {
    let (folder, mut client) = start([("a.txt", "a"), ("b.txt", "b"), ("d/c.txt", "c")]);
    let before = files_below(&folder.path(""));
    for (code, from, to, overwrite) in [
        ("conflict", "a.txt", "b.txt", false),
        ("conflict", "d", "b.txt", true),
        ("conflict", "a.txt", "d", true),
        ("not-found", "x", "b.txt", true),
        ("invalid-argument", "d", "d/e/f", true),
    ] {
        client.failure(code, "move-file", json!({"path": from, "to": to, "overwrite": overwrite}));
    }
    client.failure("invalid-argument", "delete-file", json!({"path": "a.txt"}));
    client.failure("invalid-argument", "delete-file", json!({"path": "d", "confirm": true}));
    assert_eq!(files_below(&folder.path("")), before);
    client.call("move-file", json!({"path": "a.txt", "to": "b.txt", "overwrite": true}));
    assert_eq!(client.call("move-file", json!({"path": "b.txt", "to": "d/"})), json!({"to": "d/b.txt"}));
    assert_eq!(folder.read("d/b.txt"), "a");
    assert_eq!(
        client.call("delete-file", json!({"path": "d", "confirm": true, "recursive": true})),
        json!({"deleted": true, "type": "directory"})
    );
    assert!(files_below(&folder.path("")).is_empty());
}

#[test]
fn processes_that_edit_one_file_lose_nothing() {
    let (folder, _) = start([("a.txt", "end\n")]);
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let mut client = serve(&folder, &[]);
            let edit = move |number| json!({"path": "a.txt", "oldText": "end", "newText": format!("{writer} {number}\nend")});
            scope.spawn(move || (0..50).for_each(|number| drop(client.call("edit-file", edit(number)))));
        }
    });
    assert_eq!(folder.read("a.txt").lines().count(), 151);
}

#[test]
fn text_is_never_written_over_a_document_or_an_image() {
    let pdf = super::documents::pdf(&["The fee is 40 euros."]);
    let files = [
        ("report.pdf", &pdf[..]),
        ("no-extension", &pdf),
        ("late-header.pdf", &[b"\n", &pdf[..]].concat()),
        ("letter.docx", b"PK\x03\x04 40"),
        ("old.xls", b"\xd0\xcf\x11\xe0 40"),
        ("photo.txt", b"\xff\xd8\xff 40"),
        ("logo.png", b"\x89PNG 40"),
    ];
    let (folder, mut client) = start(files);
    let before = files_below(&folder.path(""));
    for (path, _) in files {
        for (tool, arguments) in [
            ("write-file", json!({"path": path, "content": "45"})),
            ("write-file", json!({"path": path, "content": "45", "append": true})),
            ("edit-file", json!({"path": path, "oldText": "40", "newText": "45", "replaceAll": true})),
        ] {
            assert!(client.failure("forbidden", tool, arguments).contains("another path"), "{path}");
        }
    }
    assert_eq!(files_below(&folder.path("")), before);
    for path in ["table.csv", "page.html", "drawing.svg"] {
        folder.write(path, "40");
        client.call("write-file", json!({"path": path, "content": "45"}));
    }
}

#[test]
fn a_text_with_a_documents_ending_can_be_rewritten() {
    let (folder, mut client) = start([("large.pdf", "version https://git-lfs.invalid/spec/v1\n")]);
    client.call("write-file", json!({"path": "large.pdf", "content": "new"}));
    assert_eq!(folder.read("large.pdf"), "new");
}
