//! `maintain op=move` and `op=delete`.

use serde_json::json;

use super::{STORE, content, errors, move_to, start, start_managed};
use crate::support::files_below;

/// Moves `from` to `to` in a wiki with `files`, and checks the lines of the page at `page`, which is then at `new_page`.
/// A line with no new form must stay as it is.
#[track_caller]
fn check(files: &[&str], (from, to): (&str, &str), (page, new_page): (&str, &str), lines: &[(&str, &str)]) {
    let old: String = lines.iter().map(|(old, _)| format!("{old}\n\n")).collect();
    let new: String =
        lines.iter().map(|(old, new)| format!("{}\n\n", if new.is_empty() { old } else { new })).collect();
    let others = files.iter().map(|path| (*path, "# T\n\n## Part\n".to_owned()));
    let (folder, mut client) = start(others.chain([(page, old)]));
    let before = content(&folder);
    move_to(&mut client, from, to);
    assert_eq!(folder.read(new_page), new);
    move_to(&mut client, to, from);
    assert_eq!(content(&folder), before);
}

#[test]
fn fault_33_inbound_links_follow_in_the_form_that_they_have() {
    check(
        &["inbox/x.md", "other/deep/x.md"],
        ("inbox/x.md", "done/y.md"),
        ("a.md", "a.md"),
        &[
            (
                "---\nup: \"[[x|Up]]\" # [[x]]\nsupersedes: inbox/x.md\n---",
                "---\nup: \"[[y|Up]]\" # [[x]]\nsupersedes: done/y.md\n---",
            ),
            (
                "[[inbox/x]] ![[inbox/x]] [[inbox/x.md]] [[/inbox/x]]",
                "[[done/y]] ![[done/y]] [[done/y.md]] [[/done/y]]",
            ),
            ("[[x#Part|label]] [[ X #^id]] [[./inbox/x]]", "[[y#Part|label]] [[ y #^id]] [[./done/y]]"),
            ("| a |\n|---|\n| [[x\\|label]] |", "| a |\n|---|\n| [[y\\|label]] |"),
            (
                "[t](inbox/x.md#part \"T\") [t](./inbox/x.md?raw=1) [t](/inbox/x.md)",
                "[t](done/y.md#part \"T\") [t](./done/y.md?raw=1) [t](/done/y.md)",
            ),
            (
                "[t](inbox/x) [t](/docs/inbox/x/) [t](inbox/x.html) [t]( <inbox/x.md> )",
                "[t](done/y) [t](/docs/done/y/) [t](done/y.html) [t]( <done/y.md> )",
            ),
            (
                "[![inbox/x.md](i.png \"](\")](inbox/x.md) [`](`](inbox/x.md) [](inbox/x.md)",
                "[![inbox/x.md](i.png \"](\")](done/y.md) [`](`](done/y.md) [](done/y.md)",
            ),
            (
                "[one][r] [r]\n\n[r]: inbox/x.md#part 'T'\n[unused]:\n  <inbox/x.md>",
                "[one][r] [r]\n\n[r]: done/y.md#part 'T'\n[unused]:\n  <done/y.md>",
            ),
            (
                "<a href='inbox/x.md'>t</a> [t]({{< ref \"inbox/x.md\" >}})",
                "<a href='done/y.md'>t</a> [t]({{< ref \"done/y.md\" >}})",
            ),
            ("!!! note\n\n    One\n    [t](inbox/x.md)", "!!! note\n\n    One\n    [t](done/y.md)"),
            ("[[deep/x]] [t](other/deep/x.md) inbox/x.md https://example.org/inbox/x.md", ""),
            ("`[[x]]`\n\n```\n[t](inbox/x.md)\n```\n\n    [[inbox/x]] $[[x]]$", ""),
            ("<!-- [[x]] --> %% [t](inbox/x.md) %%", "<!-- [[y]] --> %% [t](done/y.md) %%"),
        ],
    );
}

#[test]
fn fault_34_outbound_links_still_reach_the_same_files() {
    check(
        &["a/next.md", "a/img/a b.png", "a/data/t.csv", "top.md"],
        ("a/p.md", "b/c/p.md"),
        ("a/p.md", "b/c/p.md"),
        &[
            (
                "![](img/a%20b.png) ![](<img/a b.png>) <img src=\"img/a%20b.png\">",
                "![](../../a/img/a%20b.png) ![](<../../a/img/a b.png>) <img src=\"../../a/img/a%20b.png\">",
            ),
            (
                "[n](./next.md) [t](../top.md) [d](data/) [c](data/t.csv)",
                "[n](../../a/next.md) [t](../../top.md) [d](../../a/data/) [c](../../a/data/t.csv)",
            ),
            (
                "[not yet](later.md) [above](../../src/main.rs)",
                "[not yet](../../a/later.md) [above](../../../src/main.rs)",
            ),
            (
                "[e](https://example.org/a.md) [h](#part) [r](/top.md) [[next]] [me](p.md#part) [todo](TBD) [m](@team/a.md)",
                "",
            ),
        ],
    );
}

#[test]
fn a_folder_takes_its_attachments_along() {
    let files = ["old/index.md", "old/img/c.png", "old/.hidden", "old/sub/p.md"];
    check(
        &files,
        ("old", "new/Q&A (é)"),
        ("a.md", "a.md"),
        &[
            (
                "[i](old/) [p](old/sub/p.md) ![](old/img/c.png)",
                "[i](new/Q&A%20%28é%29/) [p](new/Q&A%20%28é%29/sub/p.md) ![](new/Q&A%20%28é%29/img/c.png)",
            ),
            (
                "[[old/sub/p]] ![[old/img/c.png]] [[old]]",
                "[[new/Q&A (é)/sub/p]] ![[new/Q&A (é)/img/c.png]] [[new/Q&A (é)]]",
            ),
            ("[[p]] [[sub/p]] ![[c.png]]", ""),
        ],
    );
    check(
        &files,
        ("old", "x/new"),
        ("old/q.md", "x/new/q.md"),
        &[
            ("[p](./sub/p.md) ![](img/c.png) [i](.)", ""),
            ("[p](../old/sub/p.md) [p](/old/sub/p.md)", "[p](sub/p.md) [p](/x/new/sub/p.md)"),
        ],
    );
}

#[test]
fn usual_links_come_back_as_they_were_even_without_the_history() {
    let (folder, mut client) = start([
        ("a/p.md", "[q](q.md) [r](../r.md#x) ![](i/a%20b.png)"),
        ("a/q.md", "[[p]] [[a/p]] [p](/a/p.md) [p](p.md)"),
        ("r.md", ""),
    ]);
    let before = content(&folder);
    move_to(&mut client, "a/p.md", "b/c/new.md");
    std::fs::remove_dir_all(folder.path(STORE)).unwrap();
    move_to(&mut client, "b/c/new.md", "a/p.md");
    assert_eq!(content(&folder), before);
}

#[test]
fn links_to_a_built_site_keep_their_form() {
    let page = ("guide/a.md", "guide/a.md");
    check(
        &["01-intro/02-setup.md"],
        ("01-intro", "01-start"),
        page,
        &[("[s](/docs/intro/setup)", "[s](/docs/start/setup)")],
    );
    check(
        &["img/p.png"],
        ("img", "assets"),
        page,
        &[(
            "<img src=../../img/p.png srcset=\"../img/p.png 1x, /docs/img/p.png 2x\">",
            "<img src=../../assets/p.png srcset=\"../assets/p.png 1x, /docs/assets/p.png 2x\">",
        )],
    );
    check(
        &["static/img/p.png"],
        ("static/img", "static/pics"),
        page,
        &[("![](/img/p.png)", "![](/pics/p.png)")],
    );
    check(&["g/README.md"], ("g/README.md", "g/intro.md"), page, &[("[g](../g/)", "[g](../g/intro.md)")]);
    check(
        &["guide/sub/d.md", "guide/i.png"],
        ("guide/a.md", "news/a.md"),
        ("guide/a.md", "news/a.md"),
        &[
            ("---\nimage: ./i.png\n---", "---\nimage: ../guide/i.png\n---"),
            ("{{< relref \"sub/d.md\" >}}", "{{< relref \"guide/sub/d.md\" >}}"),
            (
                "<details>\n[d](sub/d.md) `[d](sub/d.md)`\n</details>",
                "<details>\n[d](../guide/sub/d.md) `[d](sub/d.md)`\n</details>",
            ),
        ],
    );
    let (folder, mut client) =
        start([("a.md", "[p](/docs/d/hello) [[Al]]"), ("d/p.md", "---\nslug: hello\naliases: [Al]\n---\n")]);
    client.call("maintain", json!({"op": "move", "path": "d/p.md", "to": "e/", "leaveRedirect": true}));
    assert_eq!(folder.read("a.md"), "[p](/docs/e/hello) [[Al]]");
}

#[test]
fn a_link_is_not_captured_by_the_new_name() {
    check(
        &["deep/er/y.md", "x.md"],
        ("x.md", "y.md"),
        ("a.md", "a.md"),
        &[("[[y]] [[x]]", "[[deep/er/y]] [[y]]")],
    );
    check(&["y.md", "x.md"], ("x.md", "b/y.md"), ("a.md", "a.md"), &[("[[y]] [[x]]", "[[y]] [[b/y]]")]);
    check(
        &["My Page.md"],
        ("My Page.md", "my page.md"),
        ("a.md", "a.md"),
        &[("[t](My%20Page.md) [[My Page]]", "[t](my%20page.md) [[My Page]]")],
    );
    let vault = [".obsidian/app.json", "one/i.png", "two/deep/i.png", "one/n.md"];
    check(
        &vault,
        ("two/deep/p.md", "p.md"),
        ("two/deep/p.md", "p.md"),
        &[("![[i.png]] [n](n.md)", "![[two/deep/i.png]] [n](n.md)")],
    );
}

#[test]
fn a_move_reports_what_it_did_and_can_leave_a_redirect() {
    let (folder, mut client) = start_managed(&[
        ("a.md", "[x](x.md) [[x]]\n"),
        ("x.md", "---\ntitle: X # own\n---\n\nfindable [a](a.md)\n"),
    ]);
    let arguments =
        json!({"op": "move", "path": "x.md", "to": "done/", "leaveRedirect": true, "dryRun": true});
    assert!(
        client.call("maintain", arguments)["diff"].as_str().unwrap().contains("+[x](done/x.md) [[done/x]]")
    );
    assert!(!folder.path(STORE).exists());
    let moved =
        client.call("maintain", json!({"op": "move", "path": "x.md", "to": "done/", "leaveRedirect": true}));
    let expected = json!({"ok": true, "id": 1, "from": "x.md", "to": "done/x.md", "pages_moved": 1, "redirect_created": true,
        "pages_changed": 2, "changed_pages": ["a.md", "done/x.md"]});
    assert_eq!(moved, expected);
    assert_eq!(
        folder.read("x.md"),
        "---\ntitle: X # own\nsuperseded_by: done/x.md\n---\n\n> Superseded: this page is now [X](done/x.md).\n"
    );
    assert_eq!(client.find("findable"), ["done/x.md"]);
    move_to(&mut client, "done/x.md", "final.md");
    assert!(folder.read("x.md").contains("superseded_by: final.md\n") && !folder.path("done").exists());
    assert_eq!(errors(&mut client), json!([]));
}

#[test]
fn fault_50_nothing_is_overwritten_unasked() {
    let (folder, mut client) = start([
        ("a/p.md", "new"),
        ("a/q.md", "[p](p.md)"),
        ("b/p.md", "old"),
        ("b/r.md", "[p](p.md) [q](../a/q.md)"),
    ]);
    let before = content(&folder);
    for (from, to, code) in [
        ("a/p.md", "b/p.md", "conflict"),
        ("a/p.md", "B/P.md", "conflict"),
        ("a", "b", "conflict"),
        ("a", "a/b", "invalid-argument"),
        ("a/p.md", "a/p.md", "invalid-argument"),
        ("a", "c.md", "invalid-argument"),
        ("a/z.md", "c.md", "not-found"),
    ] {
        client.failure(code, "maintain", json!({"op": "move", "path": from, "to": to}));
    }
    client.failure("invalid-argument", "maintain", json!({"op": "delete", "path": "a/p.md", "to": "b"}));
    assert_eq!(content(&folder), before);
    client.call("maintain", json!({"op": "move", "path": "a", "to": "b", "overwrite": true}));
    assert_eq!(
        content(&folder).into_values().collect::<Vec<_>>(),
        ["new", "[p](p.md)", "[p](p.md) [q](q.md)"]
    );
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder), before);
}

#[test]
fn a_move_that_would_break_a_link_or_expose_a_page_is_refused() {
    let (folder, mut client) = start([
        ("a.md", "[[x]]"),
        ("x.md", ""),
        ("t.md", ""),
        (".gitignore", "/d/secret.md"),
        ("d/secret.md", ""),
        ("d/p.md", ""),
    ]);
    std::os::unix::fs::symlink("t.md", folder.path("link.md")).unwrap();
    let before = files_below(&folder.path(""));
    assert!(
        client
            .failure("invalid-argument", "maintain", json!({"op": "move", "path": "x.md", "to": "y|#1.md"}))
            .contains("a.md")
    );
    assert!(
        client
            .failure("forbidden", "maintain", json!({"op": "move", "path": "d", "to": "e"}))
            .contains("ignores")
    );
    assert!(
        client
            .failure("forbidden", "maintain", json!({"op": "move", "path": "t.md", "to": "u.md"}))
            .contains("symbolic")
    );
    assert_eq!(files_below(&folder.path("")), before);
}

#[test]
fn fault_33_delete_names_the_links_that_it_orphans() {
    let (folder, mut client) =
        start([("a.md", "`[[x]]`\n[t](d/x.md#part)\n\n[[x]]\n"), ("d/x.md", "findable [[x]]")]);
    let deleted = client.call("maintain", json!({"op": "delete", "path": "d/x.md"}));
    let links = json!([{"page": "a.md", "line": 2, "target": "d/x.md#part"}, {"page": "a.md", "line": 4, "target": "x"}]);
    assert_eq!(
        deleted,
        json!({"ok": true, "id": 1, "path": "d/x.md", "orphaned_count": 2, "orphaned_links": links})
    );
    assert!(client.find("findable").is_empty() && !folder.path("d").exists());
}

#[test]
fn fault_12_a_large_move_has_a_small_reply() {
    let pages = (0..400).map(|number| (format!("a-rather-long-name-{number}.md"), "[[x]]"));
    let (_folder, mut client) = start(pages.chain([("x.md".to_owned(), "")]));
    let replies = client.all_replies("maintain", json!({"op": "move", "path": "x.md", "to": "y.md"}));
    let listed: usize = replies[1..].iter().map(|reply| reply["paths"].as_array().unwrap().len()).sum();
    assert_eq!((&replies[0]["pages_changed"], listed), (&json!(400), 402));
    assert_eq!(client.call("maintain", json!({"op": "delete", "path": "y.md"}))["orphaned_count"], 400);
}
