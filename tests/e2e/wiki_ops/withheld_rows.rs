//! What generated indexes say of withheld pages, and where they are created.

use serde_json::json;

use super::{content, start, start_managed};

const PUBLIC: &str =
    "---\ntitle: Heron plan\ndescription: We close the stork office\nupdated: 2025-01-09\n---\n";

fn marked(mark: &str) -> String {
    PUBLIC.replacen("title", &format!("{mark}\ntitle"), 1)
}

#[track_caller]
fn assert_bare(index: &str, link: &str) {
    assert!(index.contains(link) && !index.contains("Heron") && !index.contains("stork"), "{index}");
}

#[test]
fn no_operation_copies_a_withheld_pages_title_or_description() {
    for mark in ["private: true", "draft: yes", "publish: false", "broken: ["] {
        let page = marked(mark) + "# Heron plan\n";
        for operation in
            [json!({"op": "indexes"}), json!({"op": "repair"}), json!({"op": "init", "path": "hr"})]
        {
            let files = [("hr/plan.md", &*page), ("hr/sub/README.md", &page), ("hr/open.md", "# Open\n")];
            let (folder, mut client) = start_managed(&files);
            client.call("maintain", operation);
            assert_bare(&folder.read("hr/index.md"), "| [plan](plan.md) |");
            assert_bare(&folder.read("hr/index.md"), "| [Sub](sub/README.md) |");
            assert!(folder.read("hr/index.md").contains("[Open](open.md)"));
            let types = client.call("lint", json!({}))["summary"]["types"].take();
            assert!(types.get("index_missing_link").is_none(), "{types}");
        }
    }
}

#[test]
fn what_an_earlier_run_copied_is_removed_and_comes_back_with_the_page() {
    let retitled = marked("private: true").replace("Heron", "Other").replace("stork", "other");
    for page in [marked("private: true"), marked("broken: ["), retitled] {
        for operation in
            [json!({"op": "indexes"}), json!({"op": "repair"}), json!({"op": "init", "path": "hr"})]
        {
            let (folder, mut client) =
                start([("hr/plan.md", PUBLIC), ("hr/README.md", "# HR\r\nWelcome.\r\n")]);
            client.call("maintain", json!({"op": "indexes"}));
            let public = folder.read("hr/README.md");
            assert!(public.contains("[Heron plan](plan.md) | 2025-01-09 | We close the stork office |\r\n"));

            folder.write("hr/plan.md", &page);
            assert_eq!(client.call("maintain", operation.clone())["changed_pages"], json!(["hr/README.md"]));
            assert_bare(&folder.read("hr/README.md"), "| [plan](plan.md) |");
            assert_eq!(client.call("maintain", operation).get("id"), None);

            folder.write("hr/plan.md", PUBLIC);
            client.call("maintain", json!({"op": "indexes"}));
            assert_eq!(folder.read("hr/README.md"), public);
        }
    }
}

#[test]
fn a_mark_that_a_page_inherits_counts_too() {
    let files = [
        ("_index.md", "---\ncascade:\n  draft: true\n---\n"),
        ("hr/README.md", "# HR\n"),
        ("hr/plan.md", PUBLIC),
    ];
    let (folder, mut client) = start(files);
    client.call("maintain", json!({"op": "indexes"}));
    assert_bare(&folder.read("hr/README.md"), "| [plan](plan.md) |");
}

#[test]
fn a_persons_own_words_about_a_withheld_page_stay() {
    let index = "# HR\n\n## Pages\n\n| Page | Updated | Summary |\n|---|---|---|\n| [Ask Ana](plan.md) | | Staff only |\n";
    let (folder, mut client) = start([("hr/plan.md", &*marked("private: true")), ("hr/README.md", index)]);
    client.call("maintain", json!({"op": "indexes"}));
    assert_eq!(folder.read("hr/README.md"), index);
}

#[test]
fn a_deep_folder_gets_an_index_and_a_count_at_each_level_that_may_have_one() {
    let deep = "d/".repeat(60);
    let (leaf, rules) = (format!("{deep}x.md"), format!("{}.gitignore", "d/".repeat(58)));
    let files = [
        (&*leaf, "# X\n"),
        (&rules, "/d/index.md\n"),
        ("d/d/y.md", ""),
        ("e/a.md", ""),
        ("e/INDEX.md/b.png", ""),
    ];
    let (folder, mut client) = start_managed(&files);
    let skipped = client.call("maintain", json!({"op": "indexes"}))["skipped"].take();
    assert_eq!(skipped, json!([format!("{}index.md", "d/".repeat(59)), "e/index.md"]));
    assert_eq!(content(&folder).keys().filter(|path| path.ends_with("index.md")).count(), 60);
    assert!(folder.read("index.md").contains("(d/index.md) | 2 |"));
    assert!(folder.read("d/d/index.md").contains("(d/index.md) | 1 |"));
}
