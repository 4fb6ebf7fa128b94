//! What `lint` takes for a fault, as against taste, and whether its fixes work.

use serde_json::{Value, json};

use super::{serve, start, start_managed};
use crate::support::{Folder, each, run};

const VAULT: (&str, &str) = (".obsidian/app.json", "{}");

/// `severity target: fix`, for each issue.
fn advice(result: &Value) -> Vec<String> {
    let line = |issue: &Value| {
        let [severity, target, fix] = ["severity", "target", "fix"].map(|key| issue[key].as_str().unwrap());
        format!("{severity} {target}: {fix}")
    };
    result["issues"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn taste_is_no_issue_unless_the_wiki_is_managed_or_the_caller_asks() {
    let files = [
        ("index.md", "nothing is listed"),
        ("old.md", "---\ntitle: Old\nupdated: 2001-01-01\n---\n# Other\n### Deep\n# Second\n"),
        ("vague.md", "---\ncreated: 01/02/2025\n---\n"),
        ("it's mine/a.md", "the same six words stand here"),
        ("it's mine/b.md", "the same six words stand here"),
    ];
    let (folder, mut client) = start(files);
    let result = client.call("lint", json!({}));
    assert_eq!((&result["issues"], &result["summary"]["types"]), (&json!([]), &json!({})));
    assert_eq!(client.call("lint", json!({"severity": "warning", "staleDays": 0}))["count"], 0);

    let (_managed_folder, mut managed) = start_managed(&files);
    let types = managed.call("lint", json!({}))["summary"]["types"].take();
    assert_eq!(types.as_object().unwrap().len(), 11, "{types}");
    for (kind, count) in types.as_object().unwrap() {
        assert_eq!(&client.call("lint", json!({"type": kind}))["count"], count, "{kind}");
    }
    let by_age = ["invalid_frontmatter", "stale"];
    assert_eq!(each(&client.call("lint", json!({"staleDays": 30}))["issues"], "type"), by_age);
    assert_eq!(
        each(&serve(&folder, &["wikilintstaledays=30"]).call("lint", json!({}))["issues"], "type"),
        by_age
    );
    assert_eq!(
        each(&client.call("lint", json!({"type": "missing_index"}))["issues"], "fix"),
        [r"Run `maintain op=init path='it'\''s mine'`."]
    );
}

#[test]
fn in_a_vault_a_note_that_is_not_written_yet_is_told_from_a_slip_and_from_a_move() {
    let links = "[[Tide Pools]] [[Tide Pools#Crabs]] [x](Reefs.md) [[2031-05-02]] [[Maps]] [[Snack]] [[Part II]] [[Node.js]]\n\
        [[Ada Lovelase]] [[Cafe]] [[Port]] [[Sea/Harbour]] ![[Missing note]] ![[Missing.base]] [x](gone/b.md)\n";
    let (folder, mut client) = start([
        VAULT,
        ("a.md", links),
        ("People/Ada Lovelace.md", ""),
        ("Café.md", ""),
        ("Places/Harbour.md", "---\naliases: [Port]\n---\n"),
        ("2031-05-01.md", ""),
        ("Apps.md", ""),
        ("Slack.md", ""),
        ("Part I.md", ""),
    ]);
    let result = client.call("lint", json!({}));
    assert_eq!(
        advice(&result),
        [
            "error Sea/Harbour: Point `Sea/Harbour` to `Places/Harbour.md`.",
            "error Missing note: Create `Missing note.md`, or correct or remove the link.",
            "error Missing.base: Add the file `Missing.base`, or correct or remove the link.",
            "error gone/b.md: Create `gone/b.md`, or correct or remove the link.",
            "warning Ada Lovelase: If `People/Ada Lovelace.md` is meant, correct the link. Otherwise create `Ada Lovelase.md`.",
            "warning Cafe: If `Café.md` is meant, correct the link. Otherwise create `Cafe.md`.",
            "warning Port: If `Places/Harbour.md` is meant, correct the link. Otherwise create `Port.md`.",
        ]
    );
    assert_eq!(result["summary"]["unwritten"], 8);

    let unwritten = client.call("lint", json!({"type": "broken_link", "severity": "info"}));
    assert_eq!(
        advice(&unwritten)[0],
        "info Tide Pools: Create `Tide Pools.md` when there is something to say."
    );
    for note in each(&unwritten["issues"], "resolved") {
        folder.write(note, "# Crabs\n");
    }
    let printed = run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", "--", "lint"])).json();
    assert_eq!((&printed["count"], printed["summary"].get("unwritten")), (&json!(7), None));
}

#[test]
fn a_fix_names_what_would_mend_the_link_and_a_heading_only_if_it_is_near() {
    let links = "[[Tide Pools]] [x](www.example.org/a.html) [x]((https://example.org)) ![](a.png) [x](/docs/gone)\n\
        [x](b.md#task_list) [x](b.md#wrong-convention) [[b#^quote]]\n";
    let (_folder, mut client) =
        start([("a.md", links), ("b.md", "## Task lists\n## Unresolved questions\n")]);
    assert_eq!(
        each(&client.call("lint", json!({}))["issues"], "fix"),
        [
            "Create `Tide Pools.md`, or correct or remove the link.",
            "Start the link with `https://`, or it is read as a path.",
            "Leave nothing but the web address in the link's target.",
            "Add the file `a.png`, or correct or remove the link.",
            "No page has this address. Correct or remove the link.",
            "Correct or remove `#task_list`. The nearest is `#task-lists`.",
            "Correct or remove `#wrong-convention`: that page has no heading like it.",
            "End a block of `b.md` with `^quote`, or correct or remove the anchor.",
        ]
    );
    let (_folder, mut client) = start([VAULT, ("a.md", "[[b#Task list]]"), ("b.md", "## Task lists\n")]);
    assert_eq!(
        each(&client.call("lint", json!({}))["issues"], "fix"),
        ["Correct or remove `#Task list`. The nearest is `#Task lists`."]
    );
}

#[test]
fn a_template_has_no_issue_and_repair_leaves_it_alone() {
    let template = "---\ncreated: {{date}}\nweek: \"[[{{date:gggg-ww}}]]\"\n---\n\
        ![[<% tp.date.now() %>]] [[#<% tp.file.title %>]] [[{{title}} notes]]\n";
    let (folder, mut client) = start_managed(&[("Day.md", template)]);
    assert_eq!(client.call("lint", json!({"page": "Day.md"}))["issues"], json!([]));
    client.call("maintain", json!({"op": "repair"}));
    assert_eq!(folder.read("Day.md"), template);
}

#[test]
fn a_conflict_with_the_source_is_an_issue_in_any_wiki() {
    let folder =
        Folder::with([("faq.md", "---\ntitle: FAQ\nsource_conflict: Both changed the refunds.\n---\n")]);
    let issues =
        run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", "--", "lint"])).json()["issues"].take();
    assert_eq!(each(&issues, "type"), ["source_conflict"]);
    assert_eq!((&issues[0]["line"], &issues[0]["detail"]), (&json!(3), &json!("Both changed the refunds.")));
}

#[test]
#[ignore = "needs the test data"]
fn a_healthy_vault_has_no_warning_and_no_issue() {
    let folder = Folder::unpacked("kepano-vault.tar.xz");
    let ask = |call: &[&str]| {
        run(&mut folder.command(&[&["wiki-ops", "wikiroot=wiki/kepano-vault", "--"], call].concat())).json()
    };
    let context = ask(&["context"]);
    assert_eq!((&context["pages"], context.get("warnings")), (&json!(103), None));
    assert_eq!(ask(&["lint"])["issues"], json!([]));

    let unwritten = ask(&["lint", "type=broken_link", "limit=500"])["issues"].take();
    assert!(each(&unwritten, "resolved").contains(&"Emergence.md"));
    for note in each(&unwritten, "resolved") {
        folder.write(&format!("kepano-vault/{note}"), "");
    }
    assert_eq!(ask(&["lint", "type=broken_link"])["issues"], json!([]));
}

#[test]
fn a_missing_document_and_a_name_of_several_pages_are_errors_in_a_vault() {
    let (_folder, mut client) =
        start([VAULT, ("a.md", "[[Budget.xlsx]] [[old/twin]]"), ("b/twin.md", ""), ("c/twin.md", "")]);
    let advice = advice(&client.call("lint", json!({})));
    assert!(
        advice[0].starts_with("error Budget.xlsx: Add the file") && advice[1].contains("b/twin.md"),
        "{advice:?}"
    );
}
