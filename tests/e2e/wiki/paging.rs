//! Fault 12. `support::Client` holds every default call to 20 KB.

use serde_json::{Value, json};

use crate::support::{Folder, each};

fn gathered<'a>(replies: &'a [Value], list: &str, key: &str) -> Vec<&'a str> {
    assert!(replies.len() > 1, "it was not cut");
    replies.iter().flat_map(|reply| each(&reply[list], key)).collect()
}

fn pages_of_tree<'a>(node: &'a Value, found: &mut Vec<&'a str>) {
    node["sections"].as_array().unwrap().iter().for_each(|section| pages_of_tree(section, found));
    found.extend(each(&node["pages"], "path"));
}

#[test]
fn fault_12_ten_thousand_pages_come_in_bounded_replies_each_once() {
    let mut paths: Vec<_> = (0..10_000)
        .map(|n| if n % 4 == 0 { format!("d{}/e{}/{n}.md", n % 7, n % 90) } else { format!("flat/{n}.md") })
        .collect();
    paths.sort();
    let folder = Folder::with(paths.iter().map(|path| (path, "[[hub]]")));
    folder.write("hub.md", "");
    let all = [&paths[..], &["hub.md".to_owned()]].concat();
    let flat: Vec<_> = paths.iter().filter(|path| path.starts_with("flat/")).collect();
    let mut client = folder.serve(&[]);

    assert_eq!(gathered(&client.all_replies("list", json!({})), "pages", ""), all);
    assert_eq!(gathered(&client.all_replies("list", json!({"withMeta": true})), "pages", "path"), all);
    for tool in ["browse", "tree", "navigate"] {
        assert_eq!(
            gathered(&client.all_replies(tool, json!({"path": "flat"})), "direct_pages", "path"),
            flat,
            "{tool}"
        );
    }
    assert_eq!(gathered(&client.all_replies("backlinks", json!({"path": "hub.md"})), "pages", "path"), paths);
    assert_eq!(
        gathered(
            &client.all_replies("related", json!({"path": "hub.md", "limit": 999})),
            "backlinks",
            "path"
        ),
        paths
    );
    let below =
        |folder: &str| paths.iter().filter(|path| path.starts_with(folder)).cloned().collect::<Vec<_>>();
    assert_eq!(
        gathered(&client.all_replies("grep", json!({"path": "d1", "pattern": "hub"})), "matches", "path"),
        below("d1/")
    );
    assert_eq!(
        gathered(
            &client.all_replies("search", json!({"path": "d2", "query": "hub", "regex": true})),
            "results",
            "path"
        ),
        below("d2/")
    );

    let (trees, mut nested) = (client.all_replies("tree", json!({"compact": false})), Vec::new());
    trees.iter().for_each(|tree| pages_of_tree(tree, &mut nested));
    nested.sort();
    assert_eq!(nested, all);

    let mut resources = vec![client.request("resources/list", json!({}))["result"].take()];
    while let Some(cursor) = resources.last().unwrap().get("nextCursor").cloned() {
        resources.push(client.request("resources/list", json!({"cursor": cursor}))["result"].take());
    }
    assert!(resources.iter().all(|reply| reply.to_string().len() < 20_000));
    assert_eq!(gathered(&resources, "resources", "name"), all);

    assert_eq!(client.request("resources/list", json!({"cursor": "bogus"}))["error"]["code"], -32602);
    for tool in ["list", "browse", "tree", "context"] {
        client.failure("invalid-argument", tool, json!({"offset": 10_001}));
        client.failure("invalid-argument", tool, json!({"offset": "bogus"}));
    }
}

#[test]
fn fault_12_a_huge_page_comes_in_bounded_replies() {
    let text: String = (0..52_000)
        .map(|n| format!("## Part {n}\n\n{}needle [[p{n}]]\n\n", "語 \"quoted\" ".repeat(5)))
        .collect();
    assert!(text.len() > 5_000_000);
    let folder =
        Folder::with([("big.md", format!("---\nblob: {}\nkept: 1\n---\n{text}", "x".repeat(100_000)))]);
    let mut client = folder.serve(&[]);
    for tool in ["read", "navigate"] {
        assert_eq!(client.call(tool, json!({"path": "big.md"}))["truncated"], true);
    }
    assert_eq!(
        client.request("resources/read", json!({"uri": "wiki:big.md"}))["error"]["data"]["error"],
        "too-large"
    );
    let opened = client.call("open", json!({"path": "big.md"}));
    assert_eq!(
        (&opened["frontmatter"], &opened["frontmatterTruncated"], &opened["headingsTruncated"]),
        (&json!({"kept": 1}), &json!(true), &json!(true))
    );
    assert_eq!(client.call("grep", json!({"path": "big.md", "pattern": "needle"}))["truncated"], true);
    assert_eq!(client.call("retrieve", json!({"query": "needle"}))["truncated"], true);
    assert_eq!(client.call("search", json!({"query": "part 49999"}))["results"][0]["heading"], "Part 49999");
}

#[test]
fn a_scan_that_runs_out_of_time_says_so() {
    let folder = Folder::with((0..300).map(|n| (format!("{n}.md"), "a b\n".repeat(500))));
    let mut client = folder.serve(&["wikisearchscanmaxms=1"]);
    for (tool, key, pattern) in [("search", "query", "^a"), ("grep", "pattern", r"\bb\b\sz")] {
        let cut = client.call(tool, json!({key: pattern, "regex": true}));
        assert!(
            cut["truncated"] == true && cut["warnings"][0].as_str().unwrap().contains("Narrow it"),
            "{cut}"
        );
    }
}

#[test]
fn the_parts_of_a_read_add_up_to_the_text() {
    let lines = ["short", "", "", &"語🦀\"\u{1}".repeat(9000), &"x".repeat(300), "", "last"].join("\n");
    let folder = Folder::with([
        ("a.md", format!("---\na: 1\n---\n{lines}\n")),
        ("b.md", format!("# S\n{lines}\n# T\nother")),
    ]);
    let mut client = folder.serve(&[]);
    for (mut arguments, expected) in [
        (json!({"path": "a.md"}), format!("{lines}\n")),
        (json!({"path": "b.md", "section": "S"}), format!("# S\n{lines}")),
    ] {
        assert!(client.call("read", arguments.clone())["truncated"] == true);
        for max_chars in [301, 8000] {
            arguments["maxChars"] = max_chars.into();
            let mut whole = String::new();
            for reply in client.all_replies("read", arguments.clone()) {
                assert!(reply["chars"].as_u64().unwrap() <= max_chars && reply.to_string().len() < 20_000);
                whole += reply["body"].as_str().unwrap();
                whole.extend(
                    (reply["truncated"] == true && reply["next"].get("offset").is_none()).then_some('\n'),
                );
            }
            assert!(whole == expected, "{arguments}");
        }
    }
}

#[test]
fn long_titles_and_names_do_not_break_the_bound() {
    let long = "語".repeat(80);
    let text = format!(
        "---\ntitle: {}\ndescription: {}\n---\n## {}\n\nneedle {}",
        long.repeat(9),
        long.repeat(9),
        long.repeat(9),
        long.repeat(9)
    );
    let folder = Folder::with((0..30).map(|n| (format!("{long}/{long}{n}.md"), &text)));
    let mut client = folder.serve(&[]);
    assert_eq!(
        gathered(&client.all_replies("search", json!({"query": "needle"})), "results", "path").len(),
        20
    );
    assert_eq!(gathered(&client.all_replies("list", json!({"withMeta": true})), "pages", "path").len(), 30);
    assert_eq!(client.call("retrieve", json!({"query": "needle"}))["truncated"], true);
}
