use serde_json::json;

use crate::support::{Folder, each};

const TARGETS: [(&str, &str); 15] = [
    ("01-intro/02-start.md", ""),
    ("Exact Name.md", ""),
    ("exact-name.md", ""),
    ("slug-only.md", ""),
    ("deep/er/slug only.md", ""),
    ("deep/er/Note.md", "---\naliases: [Other name, Sibling]\n---\n"),
    ("far/away/Note.md", ""),
    ("far/Sibling.md", ""),
    ("guides/Sibling.md", ""),
    ("guides/a b.md", ""),
    ("guides/setup/_index.md", ""),
    ("Cafe\u{301}.md", ""),
    ("Node.js.md", ""),
    ("odd/_colon_x/index.md", "---\nslug: Odd/:x\n---\n"),
    ("../team/t.md", ""),
];

#[test]
fn links_resolve_alike_in_open_and_backlinks() {
    let cases = [
        ("[[Exact Name]]", "Exact Name.md"),
        ("[[Slug Only#Part|label]]", "slug-only.md"),
        ("[[note]]", "deep/er/Note.md"),
        ("![[away/Note#^block]]", "far/away/Note.md"),
        ("[[Sibling]]", "guides/Sibling.md"),
        ("[[other NAME]]", "deep/er/Note.md"),
        ("[[Café.md]]", "Cafe\u{301}.md"),
        ("[[Node.js]]", "Node.js.md"),
        ("[[../far/Sibling]]", "far/Sibling.md"),
        ("[[@team/t]]", "@team/t.md"),
        ("[x](a%20b.md#part)", "guides/a b.md"),
        ("[x](<./a b.md> \"title\")", "guides/a b.md"),
        ("[x](../Caf%C3%A9.md)", "Cafe\u{301}.md"),
        ("[x](/far/Sibling.md)", "far/Sibling.md"),
        ("[x][r]\n\n[r]: setup/", "guides/setup/_index.md"),
        ("[x](../setup/)", "guides/setup/_index.md"),
        ("[x](/docs/slug-only?tab=1)", "slug-only.md"),
        ("[x](/en-US/docs/Odd/:x)", "odd/_colon_x/index.md"),
        ("[x]({{< relref \"Note.md\" >}})", "deep/er/Note.md"),
        ("[x](/docs/intro/start)", "01-intro/02-start.md"),
        ("[x](@team/t.md)", "@team/t.md"),
        (
            "[x](Note.md) [x](../../slug-only.md) [[missing]] `[[Note]]` [x](https://x.example/slug-only.md)",
            "",
        ),
    ];
    let folder = Folder::with(TARGETS);
    cases.iter().enumerate().for_each(|(n, (text, _))| folder.write(&format!("guides/from{n}.md"), text));
    let mut client = folder.serve(&["wikimounts=(name: team, root: team)"]);
    for (n, (text, target)) in cases.into_iter().enumerate() {
        let from = format!("guides/from{n}.md");
        assert_eq!(each(&client.call("open", json!({"path": from}))["links"], "").concat(), target, "{text}");
        assert!(
            target.is_empty()
                || each(&client.call("backlinks", json!({"path": target}))["pages"], "path")
                    .contains(&&*from),
            "{text}"
        );
    }
}

#[test]
fn in_an_obsidian_vault_a_markdown_link_also_finds_a_page_by_name() {
    let folder = Folder::with([
        (".obsidian/app.json", "{}"),
        ("a/from.md", "[x](My%20Note.md)"),
        ("b/My Note.md", ""),
    ]);
    assert_eq!(
        folder.serve(&[]).call("open", json!({"path": "a/from.md"}))["links"],
        json!(["b/My Note.md"])
    );
}

#[test]
fn backlinks_and_related_have_the_originals_shape() {
    let folder = Folder::with([
        ("a.md", "# A\n[1](b.md#x) [[b]] [2](b.md#x)"),
        ("b.md", "---\ntags: [Ops]\n---\n[[c]] [[b]]"),
        ("c.md", ""),
    ]);
    let mut client = folder.serve(&[]);
    let links = json!([{"target": "b.md#x", "resolved": "b.md"}, {"target": "b", "resolved": "b.md"}]);
    let expected =
        json!({"target": "b.md", "count": 1, "backlinks": [{"path": "a.md", "title": "A", "links": links}]});
    assert_eq!(client.call("backlinks", json!({"path": "b.md", "compact": false})), expected);
    let expected = json!({
        "path": "b.md",
        "backlinks": [{"ref": "wiki:a.md", "path": "a.md", "title": "A"}],
        "graph": [
            {"from": "doc:b.md", "to": "doc:c.md", "type": "LINKS_TO", "provenance": "EXTRACTED"},
            {"from": "doc:b.md", "to": "tag:ops", "type": "HAS_TAG", "provenance": "EXTRACTED"},
        ],
    });
    assert_eq!(client.call("related", json!({"path": "b.md"})), expected);
}
