//! `lint`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{MANAGED, errors, serve, start};
use crate::support::{Folder, Random, each, run};

fn page(title: &str, updated: &str, body: &str) -> String {
    format!(
        "---\ntitle: {title}\ndescription: d\ntype: concept\ncreated: 2020-01-01\nupdated: {updated}\n---\n{body}"
    )
}

#[test]
fn every_type_is_found_with_its_line_and_keys() {
    let words = "alpha bravo charlie delta echo foxtrot golf hotel india juliett kilo lima";
    let listing = "# I\n[a](a.md) [b](b.md) [c](c.md) [d](d.md) [e](e.md)\n";
    let (_folder, mut client) = start([
        (MANAGED[0].0, MANAGED[0].1.into()),
        (MANAGED[1].0, MANAGED[1].1.into()),
        ("index.md", page("I", "2020-01-01", listing).into_bytes()),
        (
            "a.md",
            page(
                "A",
                "2020-06-01",
                "# A\n[x](no.md) [[No Page]]\n[x](b.md#nope) [x](@team/x.md) [c](c.md) [d](d.md) [e](e.md)\n",
            )
            .into(),
        ),
        ("b.md", page("B", "2020-01-01", "# Other\n### Deep\n# Second\n").into()),
        ("c.md", page("C", "01/02/2025", &format!("{words} [a](a.md)")).into()),
        ("d.md", format!("# D\n{words} mike november\n").into()),
        ("e.md", "---\na: [\n---\n# E\n".into()),
        ("f.md", [page("F", "2020-01-01", "# F\n").as_bytes(), b"\xe9"].concat()),
        ("sub/g.md", page("G", "2020-01-01", "# G\n").into()),
    ]);
    let mut result = client.call("lint", json!({"staleDays": 0}));
    let mut found = BTreeSet::new();
    for issue in result["issues"].as_array_mut().unwrap().iter_mut().filter_map(Value::as_object_mut) {
        assert!(issue.shift_remove("fix").unwrap().as_str().unwrap().len() > 10);
        issue.shift_remove("detail");
        issue.shift_remove("fixable");
        let pairs = issue.iter().skip(4).map(|(key, value)| format!(" {key}={value}")).collect::<String>();
        found.insert(
            format!("{} {} {}:{}{pairs}", issue["severity"], issue["type"], issue["page"], issue["line"])
                .replace('"', ""),
        );
    }
    let expected = [
        "error broken_link a.md:9 target=no.md linkType=md resolved=no.md",
        "error broken_link a.md:9 target=No Page linkType=wiki resolved=no-page.md",
        "error invalid_anchor a.md:10 target=b.md#nope linkType=md resolved=b.md anchor=nope",
        "info unresolved_mount_link a.md:10 target=@team/x.md linkType=md mount=team",
        "warning title_h1_mismatch b.md:8 title=B heading=Other",
        "warning heading_hierarchy b.md:9 from=1 to=3",
        "warning multiple_h1 b.md:10 count=2",
        "warning missing_h1 c.md:8",
        "warning invalid_frontmatter c.md:6",
        "info near_duplicate c.md:1 similar=d.md",
        "warning missing_frontmatter d.md:1 field=title",
        "warning missing_frontmatter d.md:1 field=created",
        "warning missing_frontmatter d.md:1 field=updated",
        "info missing_frontmatter d.md:1 field=description",
        "info missing_frontmatter d.md:1 field=type",
        "warning invalid_frontmatter e.md:1",
        "warning unreadable_page f.md:1",
        "warning structural_orphan f.md:1 section= parent=index.md",
        "warning index_missing_links index.md:1 target=f.md section=",
        "info stale_index index.md:1 section= newer_child=a.md",
        "warning missing_index sub/index.md:1 section=sub/ direct_pages=1 child_indexes=0",
    ];
    assert_eq!(found, expected.map(str::to_owned).into());
    assert_eq!(
        ["pages", "errors", "warnings", "info"].map(|key| result["summary"][key].clone()),
        [8, 3, 13, 5].map(Value::from)
    );

    let stale = client.call("lint", json!({"type": "stale", "page": "A.MD", "compact": false}));
    assert!(
        stale["count"] == 1
            && stale["issues"][0]["age_days"].as_u64() > Some(2000)
            && stale["issues"][0]["text"] == "updated: 2020-06-01"
    );
    assert_eq!(client.call("lint", json!({"page": "sub", "staleDays": 0}))["count"], 1);
    client.failure("not-found", "lint", json!({"page": "typo.md"}));
    client.call("edit", json!({"path": "a.md", "oldText": "[x](b.md#nope)", "newText": ""}));
    assert_eq!(each(&client.call("lint", json!({"type": "semantic_orphan"}))["issues"], "page"), ["b.md"]);
}

#[test]
fn fault_35_links_that_work_pass() {
    let links = "| a |\n|---|\n| [[page\\|label]] |\n\n[[page.md]] [[page#Part]] [[page#^id]] [[page#Part#Inner (2)]] ![[chart.png]] [[Заметки]]\n\
        [t](page.md#inner-2) [t](page#own) [t](%D0%97%D0%B0%D0%BC%D0%B5%D1%82%D0%BA%D0%B8.md#%C3%A9) [t](#top) [t](img/) ![](img/chart.png)\n\
        [t](/logo.svg) [t](../../README.md) [t]({{base}}/x.md) [t](@team/t.md#t) [[_TOC_]] a[[1]] [[0, 1]] [[full text]] (https://a.example) [t](page.md#L10) `[[anything]]`\n\n```\n[[anything]]\n```\n[unused]: no.md\n";
    let folder = Folder::with([
        ("a.md", links),
        ("page.md", "## Part\ntext ^id\n### Inner (2)\n<a id=\"own\"></a>\n"),
        ("Заметки.md", "# É"),
        ("img/chart.png", ""),
        ("../team/t.md", "# T"),
    ]);
    let mut client = serve(&folder, &["wikimounts=[(name: team, root: team)]"]);
    assert_eq!(errors(&mut client), json!([]));
    folder.write(
        "b.md",
        "![[other.png]] [[page#^no]] [t](#no) [t](page.md#par) [t](@team/no.md) [t](@team/t.md#no) [[img]]",
    );
    assert_eq!(
        each(&errors(&mut client), "target"),
        ["other.png", "page#^no", "#no", "page.md#par", "@team/no.md", "@team/t.md#no", "img"]
    );
}

#[test]
fn as_a_command_it_fails_on_errors_only() {
    let folder = Folder::with([("a.md", "[b](b.md) [t](@team/t.md)")]);
    let lint = |filter| run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", "--", "lint", filter]));
    assert_eq!(
        (lint("limit=1").code, &lint("offset=1").json()["passed"], lint("severity=info").code),
        (1, &json!(false), 0)
    );
    folder.write("b.md", "");
    assert_eq!(lint("limit=1").code, 0);
}

#[test]
fn fault_12_paging_gives_each_issue_once_and_twins_are_found_among_many() {
    let mut random = Random(4);
    let mut prose = |count| (0..count).map(|_| format!("word{} ", random.below(3000))).collect::<String>();
    let mut pages: Vec<_> = (0..600).map(|number| (format!("p{number:03}.md"), prose(100))).collect();
    pages[7].1 = pages[500].1[..800].to_owned() + &prose(4);
    pages[300].1 = prose(400) + &pages[20].1.to_uppercase();
    pages[400].1 = "全文検索の設定、索引の作成、結果の順位".to_owned();
    pages[401].1 = pages[400].1.clone();
    pages[402].1 = "完全に別の内容です".to_owned();
    pages.extend(MANAGED.map(|(path, text)| (path.to_owned(), text.to_owned())));
    let (_folder, mut client) = start(pages);
    let twins = client.call("lint", json!({"type": "near_duplicate"}))["issues"].take();
    assert_eq!(
        (each(&twins, "page"), each(&twins, "similar")),
        (vec!["p007.md", "p020.md", "p401.md"], vec!["p500.md", "p300.md", "p400.md"])
    );
    let replies = client.all_replies("lint", json!({"limit": 500}));
    let issues: BTreeSet<_> =
        replies.iter().flat_map(|reply| reply["issues"].as_array().unwrap()).map(Value::to_string).collect();
    assert!(replies[0]["count"] == issues.len() && issues.len() > 3000);
    client.failure("invalid-argument", "lint", json!({"offset": 99_999}));
}
