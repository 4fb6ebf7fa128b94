//! `read-file` on text and images.

use serde_json::json;

use super::{read, start};
use crate::support::peak_mib;

#[test]
fn a_file_comes_back_exactly_and_by_lines() {
    let (folder, mut client) = start([("a.txt", "\u{feff}one\r\ntwo\r\nthree"), ("empty", "")]);
    std::os::unix::fs::symlink("a.txt", folder.path("link")).unwrap();
    let whole = json!({"content": "one\r\ntwo\r\nthree", "linesTotal": 3});
    for (arguments, expected) in [
        (json!({"path": "a.txt"}), whole.clone()),
        (json!({"path": "./a.txt", "startLine": 1, "endLine": 9}), whole.clone()),
        (json!({"path": folder.path("a.txt")}), whole.clone()),
        (
            json!({"path": "link"}),
            json!({"relativePath": "a.txt", "content": whole["content"], "linesTotal": 3}),
        ),
        (
            json!({"path": "a.txt", "startLine": 2, "endLine": 2}),
            json!({"content": "two\r\n", "lineStart": 2, "lineEnd": 2, "size": 18}),
        ),
        (
            json!({"path": "a.txt", "startLine": 3}),
            json!({"content": "three", "lineStart": 3, "lineEnd": 3, "linesTotal": 3}),
        ),
        (json!({"path": "empty"}), json!({"content": ""})),
    ] {
        assert_eq!(client.call("read-file", arguments.clone()), expected, "{arguments}");
    }
    assert!(
        client
            .failure("invalid-argument", "read-file", json!({"path": "a.txt", "startLine": 4}))
            .contains("3 lines")
    );
    client.failure("invalid-argument", "read-file", json!({"path": "."}));
    client.failure("not-found", "read-file", json!({"path": "b.txt"}));
}

#[test]
fn faults_12_and_13_parts_add_up_to_the_file() {
    let text =
        format!("{}{}\n{}end", "é→語🦀 line\n".repeat(3000), "語\"".repeat(20_000), "\n".repeat(20_000));
    let (folder, mut client) = start([("a.txt", &text)]);
    assert!(read(&mut client, "a.txt") == text);
    let before = peak_mib(&client.child);
    folder.write("big.log", format!("{}last\n", format!("{}\n", "x".repeat(999)).repeat(100_000)));
    assert_eq!(
        client.call("read-file", json!({"path": "big.log", "startLine": 100_001}))["content"],
        "last\n"
    );
    assert!(peak_mib(&client.child) < before + 10);
}

#[test]
fn other_encodings_are_read_when_named_and_never_guessed() {
    let japanese = encoding_rs::SHIFT_JIS.encode("名前,住所\n佐藤太郎,東京都の中央区\n").0.into_owned();
    let wide = "\u{feff}é\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let (_folder, mut client) =
        start([("a.csv", japanese), ("wide.txt", wide), ("a.bin", b"\x7fELF\0\0".to_vec())]);
    assert!(
        client.failure("unreadable", "read-file", json!({"path": "a.csv"})).contains("`encoding=shift_jis`")
    );
    let table = client.call("read-file", json!({"path": "a.csv", "encoding": "Shift-JIS"}));
    assert_eq!(table["content"], "| 名前 | 住所 |\n| --- | --- |\n| 佐藤太郎 | 東京都の中央区 |\n");
    assert_eq!(
        client.call(
            "read-file",
            json!({"path": "a.csv", "encoding": "cp932", "markdown": false, "endLine": 1})
        )["content"],
        "名前,住所\n"
    );
    assert_eq!(
        client.call("read-file", json!({"path": "wide.txt"})),
        json!({"content": "é\r\n", "linesTotal": 1, "encoding": "utf-16be"})
    );
    client.failure("unreadable", "read-file", json!({"path": "a.bin"}));
    client.failure("invalid-argument", "read-file", json!({"path": "a.csv", "encoding": "klingon"}));
}

#[test]
fn a_table_as_spreadsheets_save_it_keeps_every_cell() {
    let expected = "Prices\n\n| Name | Price |\n| --- | --- |\n| a\\|b<br>c | 1,5 |\n| d | 2,5 |\n";
    for saved in [
        "Prices\n\nName,Price\n\"a|b\nc\",\"1,5\"\nd,\"2,5\"\n",
        "\u{feff}Prices;\r\n;\r\nName;Price\r\n\"a|b\r\nc\";1,5\r\nd;2,5",
        "sep=\t\nPrices\nName\tPrice\t\n\"a|b\nc\"\t1,5\t\n\nd\t2,5\t\n",
    ] {
        assert_eq!(
            start([("a.csv", saved)]).1.call("read-file", json!({"path": "a.csv", "markdown": true}))["content"],
            expected,
            "{saved:?}"
        );
    }
}

#[test]
fn a_header_with_an_empty_corner_is_no_title() {
    let table = start([("a.csv", ",Total\napples,3\n")])
        .1
        .call("read-file", json!({"path": "a.csv", "markdown": true}));
    assert_eq!(table["content"], "|  | Total |\n| --- | --- |\n| apples | 3 |\n");
}

#[test]
fn an_image_comes_as_an_image() {
    let png = b"\x89PNG\r\n\x1a\nrest".to_vec();
    let (_folder, mut client) = start([("a.png", png.clone()), ("damaged.png", png.repeat(500_000))]);
    let reply = client.request("tools/call", json!({"name": "read-file", "arguments": {"path": "a.png"}}));
    assert_eq!(
        reply["result"]["content"][1],
        json!({"type": "image", "data": "iVBORw0KGgpyZXN0", "mimeType": "image/png"})
    );
    assert_eq!(reply["result"].get("structuredContent"), None);
    client.failure("unreadable", "read-file", json!({"path": "damaged.png"}));
}
