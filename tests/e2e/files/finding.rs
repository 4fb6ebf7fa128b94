//! `list-directory`, `glob` and `search-content`.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{read, start};
use crate::support::{Client, each};

fn found(client: &mut Client, arguments: Value) -> Vec<String> {
    let replies = client.all_replies("search-content", arguments);
    let matches = replies.iter().flat_map(|reply| reply["matches"].as_array().unwrap());
    matches.map(|found| format!("{}:{}", found["relativePath"].as_str().unwrap(), found["line"])).collect()
}

#[test]
fn search_finds_every_line_and_honours_ignore_files() {
    let (_folder, mut client) = start([
        ("a.rs", "no\nfn A.b()\r\nfn axb\n"),
        ("sub/b.md", "fn A.b"),
        ("sub/built.log", "fn A.b"),
        ("sub/.ignore", "c.md"),
        ("sub/c.md", "fn A.b"),
        ("catalog.md", "fn A.b"),
        (".gitignore", "*.log"),
        (".hidden/d", "fn A.b"),
        ("binary", "\0fn A.b"),
    ]);
    for (arguments, expected) in [
        (json!({"pattern": "A.b"}), "a.rs:2 catalog.md:1 sub/b.md:1"),
        (json!({"pattern": "A.b", "path": "sub"}), "sub/b.md:1"),
        (json!({"pattern": "A.b", "include": "sub/"}), "sub/b.md:1"),
        (json!({"pattern": "A.b", "path": "sub/built.log"}), "sub/built.log:1"),
        (
            json!({"pattern": "a.b", "regex": true, "caseSensitive": false, "include": "*.rs"}),
            "a.rs:2 a.rs:3",
        ),
        (json!({"pattern": r"\(\)$", "regex": true}), "a.rs:2"),
        (json!({"pattern": "A.b", "recursive": false, "maxResults": 1}), "a.rs:2 catalog.md:1"),
        (
            json!({"pattern": "A.b", "includeIgnored": true, "includeHidden": true, "exclude": ["*.log", "a.rs"]}),
            ".hidden/d:1 catalog.md:1 sub/b.md:1 sub/c.md:1",
        ),
    ] {
        assert_eq!(found(&mut client, arguments.clone()).join(" "), expected, "{arguments}");
    }
    client.failure("invalid-argument", "search-content", json!({"pattern": "(", "regex": true}));
    client.failure("unreadable", "search-content", json!({"pattern": "A.b", "path": "binary"}));
    assert_eq!(client.call("search-content", json!({"pattern": "A.b"}))["binaryFiles"], 1);
    for (pattern, expected) in [
        ("*.md", "catalog.md sub/b.md"),
        ("sub/*", "sub/b.md"),
        ("**/*.{rs,log}", "a.rs"),
        ("s*/", "sub/"),
        (".hidden/*", ".hidden/d"),
    ] {
        assert_eq!(each(&client.call("glob", json!({"pattern": pattern}))["paths"], "").join(" "), expected);
    }
    let listed = client.call("list-directory", json!({"path": "sub"}))["entries"].take();
    assert_eq!(each(&listed, "filename"), ["b.md", "built.log", "c.md"]);
    assert_eq!(
        Vec::from_iter(listed[0].as_object().unwrap().keys()),
        ["filename", "relativePath", "size", "isFile", "lastModified", "createTime", "lastAccess"]
    );
    assert_eq!(
        client.call("search-content", json!({"pattern": "axb", "include": "*.rs"})),
        json!({"matches": [{"relativePath": "a.rs", "line": 3, "preview": "fn axb"}]})
    );
}

#[test]
fn faults_12_and_13_long_lists_are_paged_and_long_lines_show_their_match() {
    let files =
        (0..1500).map(|number| (format!("d{}/file-{number:04}.txt", number / 500), "hit\nhit\n".to_owned()));
    let (_folder, mut client) = start(
        files.chain([("long".to_owned(), format!("{} Needle {}", "İ".repeat(5000), "語".repeat(5000)))]),
    );
    let mut hits = found(&mut client, json!({"pattern": "hit"}));
    hits.dedup();
    assert!(hits.len() == 3000 && hits.is_sorted());
    let mut count = |tool, arguments, key: &str| {
        client
            .all_replies(tool, arguments)
            .iter()
            .map(|reply| reply[key].as_array().unwrap().len())
            .sum::<usize>()
    };
    assert_eq!(
        (
            count("list-directory", json!({"recursive": true}), "entries"),
            count("glob", json!({"pattern": "*.txt"}), "paths")
        ),
        (1504, 1500)
    );
    let preview = client.call("search-content", json!({"pattern": "needle", "caseSensitive": false}))["matches"][0]["preview"].to_string();
    assert!(
        preview.contains("İ Needle 語") && !preview.contains('\u{fffd}') && preview.len() < 300,
        "{preview}"
    );
    client.failure("invalid-argument", "glob", json!({"pattern": "*", "offset": 99_999}));
}

#[test]
fn fault_53_every_listed_name_can_be_read_and_moved() {
    let (folder, mut client) = start([
        ("Shot 1\u{202f}PM.txt", "x"),
        ("cafe\u{301}/e\u{301}", "x"),
        ("~", "x"),
        ("a\\b\nc", "x"),
        (" d ", "x"),
    ]);
    std::fs::write(folder.path("").join(std::ffi::OsStr::from_bytes(b"latin\xe9")), "x").unwrap();
    assert_eq!([read(&mut client, "caf\u{e9}/\u{e9}"), read(&mut client, "Shot 1 PM.txt")], ["x", "x"]);
    let listed = client.call("list-directory", json!({"recursive": true}))["entries"].take();
    let files: Vec<_> = listed.as_array().unwrap().iter().filter(|entry| entry["isFile"] == true).collect();
    for (number, file) in files.iter().enumerate() {
        assert_eq!(read(&mut client, file["relativePath"].as_str().unwrap()), "x");
        client.call("move-file", json!({"path": file["relativePath"], "to": format!("moved/{number}")}));
    }
    assert_eq!(folder.path("moved").read_dir().unwrap().count(), 6);
}

#[test]
fn fault_54_odd_entries_are_counted_and_nothing_hangs() {
    let (folder, mut client) =
        start([("a.txt".to_owned(), "hit"), (format!("{}deep", "d/".repeat(110)), "hit")]);
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path("pipe"), rustix::fs::Mode::RWXU).unwrap();
    symlink(".", folder.path("loop")).unwrap();
    symlink("nowhere", folder.path("dangling")).unwrap();
    let search = client.call("search-content", json!({"pattern": "hit"}));
    assert_eq!((each(&search["matches"], "relativePath"), &search["skipped"]), (vec!["a.txt"], &json!(4)));
    assert_eq!(
        each(&client.call("list-directory", json!({}))["entries"], "filename"),
        ["a.txt", "d", "dangling", "loop", "pipe"]
    );
    client.failure("invalid-argument", "read-file", json!({"path": "pipe"}));
    client.failure("invalid-argument", "write-file", json!({"path": "pipe", "content": "x", "append": true}));
}
