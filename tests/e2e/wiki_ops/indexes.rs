//! `maintain op=indexes`, `op=init` with a path, and `op=repair`.

use serde_json::json;

use super::{content, errors, move_to, start, start_managed};
use crate::support::each;

fn body(page: &str) -> &str {
    page.split_once("\n---\n").unwrap().1
}

#[test]
fn indexes_list_each_folder_and_a_second_run_changes_nothing() {
    let page = "---\ntitle: 'A | [b]'\ndescription: '<b> #index'\nupdated: 2025-01-09T23:00:00-02:00\n---\n";
    let (folder, mut client) = start_managed(&[("how-to/a b.md", page), ("how-to/deep/c.md", "c")]);
    let result = client.call("maintain", json!({"op": "indexes"}));
    assert_eq!(result["created"], json!(["how-to/deep/index.md", "how-to/index.md", "index.md"]));
    let expected = "\n# How to\n\n## Sections\n\n| Section | Pages | Updated |\n|---|---|---|\n| [Deep](deep/index.md) | 1 |  |\n\n\
        ## Pages\n\n| Page | Updated | Summary |\n|---|---|---|\n| [A \\| \\[b\\]](a%20b.md) | 2025-01-10 | \\<b> \\#index |\n";
    assert_eq!(body(&folder.read("how-to/index.md")), expected);
    assert!(
        folder.read("index.md").contains("tags: [index]")
            && folder.read("index.md").contains("| [How to](how-to/index.md) | 2 | 2025-01-10 |")
    );
    assert_eq!(client.call("maintain", json!({"op": "indexes"})).get("id"), None);
    let types = client.call("lint", json!({}))["summary"]["types"].take();
    assert!(!types.to_string().contains("index") && !types.to_string().contains("link"), "{types}");

    move_to(&mut client, "how-to/a b.md", "top.md");
    client.call("maintain", json!({"op": "delete", "path": "how-to/deep/c.md"}));
    client.call("maintain", json!({"op": "indexes"}));
    assert!(
        !folder.read("how-to/index.md").contains("top.md") && folder.read("index.md").contains("(top.md)")
    );
    assert_eq!(errors(&mut client), json!([]));
}

#[test]
fn hand_written_text_stays_and_its_page_is_never_tagged() {
    let own = "# Ours\r\n\r\n## Pages\r\n\r\nStart with [a](a.md).\r\n\r\n## Notes\r\n\r\nMine.";
    let (folder, mut client) = start([("d/README.md", own), ("d/a.md", ""), ("d/b.md", "")]);
    client.call("maintain", json!({"op": "indexes", "path": "d"}));
    let table = "\r\n| Page | Updated | Summary |\r\n|---|---|---|\r\n| [b](b.md) |  |  |\r\n";
    assert_eq!(folder.read("d/README.md"), own.replace("(a.md).\r\n", &format!("(a.md).\r\n{table}")));

    let by_hand = "| [b](b.md) |  | My words |\r\n| [Site](https://example.org) | | Ours too |\r\n\
        | [Planned](planned.md) | | Notes |\r\n| [Part](a.md#x) | | One |\r\n| [Script](run.sh) | | |\r\n| [Team](@team/x.md) | | |\r\n";
    folder.write("d/README.md", folder.read("d/README.md").replace("| [b](b.md) |  |  |\r\n", by_hand));
    let before = content(&folder);
    client.call("maintain", json!({"op": "indexes"}));
    assert_eq!(
        client.call("maintain", json!({"op": "init", "path": "d"}))["skipped"],
        json!(["d/README.md"])
    );
    assert_eq!(content(&folder), before);
    assert_eq!(
        client.call("maintain", json!({"op": "init", "path": "new"}))["created"],
        json!(["new/index.md"])
    );
}

#[test]
fn repair_applies_the_safe_fixes_and_no_others() {
    let links = "[s](old/setup.md#x) [[old/setup]] ![](c.png) [twice](old/same.md) [gone](gone.md)\n";
    let files = [
        ("a.md", links),
        ("new/setup.md", "# Setup\n### x\n"),
        ("img/c.png", ""),
        ("one/same.md", ""),
        ("two/same.md", ""),
    ];
    let (folder, mut client) = start(files);
    assert_eq!(client.call("maintain", json!({"op": "repair"}))["fixed"], 3);
    let repaired = "[s](new/setup.md#x) [[new/setup]] ![](img/c.png) [twice](old/same.md) [gone](gone.md)\n";
    assert_eq!((folder.read("a.md").as_str(), content(&folder).len()), (repaired, 5));

    client.call("maintain", json!({"op": "init"}));
    let fixable = client.call("lint", json!({}))["summary"]["fixable"].take();
    assert_eq!(client.call("maintain", json!({"op": "repair"}))["fixed"], fixable);
    assert_eq!(body(&folder.read("a.md")), format!("# a\n\n{repaired}"));
    assert_eq!(client.call("lint", json!({}))["summary"]["fixable"], 0);
    assert_eq!(
        each(&client.call("lint", json!({"severity": "warning"}))["issues"], "type"),
        ["heading_hierarchy"]
    );
}
