//! A wiki's page in the browser has the links, comments and maths that the wiki's own parse finds.

use serde_json::{Value, json};

use super::Web;
use crate::support::Folder;
use crate::support::model::{Model, text};

fn serve(folder: &Folder, options: &[&str]) -> Web {
    Web::start(folder, &Model::always(text("")), &[&["usewiki=true"], options].concat())
}

fn open(web: &Web, address: &str) -> Value {
    web.post("/api/wiki-page", json!({"address": address}))
}

/// For each link in the HTML: its label, and where it leads.
fn leads(page: &Value) -> Vec<String> {
    let lead = |tag: &str| {
        let (number, rest) = tag.split_once("\">").unwrap();
        let link = &page["links"][number.parse::<usize>().unwrap()];
        let word = |key: &str| link[key].as_str().unwrap_or_default();
        let flaw = if link["missesAnchor"] == true { "!" } else { "" };
        let label = rest.split('<').next().unwrap();
        format!("{label}: {} {} {}{flaw}", word("leadsTo"), word("path"), word("anchor")).trim().to_owned()
    };
    page["html"].as_str().unwrap().split("<a data-link=\"").skip(1).map(lead).collect()
}

#[test]
fn each_link_leads_where_the_resolver_says() {
    let mix = "---\nowner: \"[[C]]\"\n---\n## Top\n[[Notes]] [[Projects/Beta/Notes|beta]] [[Archive/Notes]] [[Later]] \
        [[Mix#Top|self]] [[#Nope]] [ref][r] [![](../img/a.png)](../Notes.md) [[spec.pdf]] [all](../Projects/) \
        [[@team/t#T|team]] [out](../../README.md) a[[1]]\n\n| a |\n|---|\n| ![[a.png\\|50]] |\n\n[r]: ../C.md\n";
    let folder = Folder::with([
        (".obsidian/app.json", "{}"),
        ("People/Mix.md", mix),
        ("Notes.md", ""),
        ("Projects/Beta/Notes.md", ""),
        ("C.md", ""),
        ("img/spec.pdf", ""),
        ("img/a.png", ""),
        ("../team/t.md", "# T\n[[u]] [[t.png]]"),
        ("../team/u.md", ""),
        ("../team/t.png", ""),
    ]);
    let mounts = format!("wikimounts={}", json!([{"name": "team", "root": folder.path("../team")}]));
    let web = serve(&folder, &[&format!("wikiroot={}", folder.path("").display()), &mounts]);
    let page = open(&web, "People%2FMix.md");
    assert_eq!(
        leads(&page),
        [
            "Notes: page Notes.md",
            "beta: page Projects/Beta/Notes.md",
            "Archive/Notes: nothing",
            "Later: unwritten",
            "self: page People/Mix.md Top",
            "#Nope: page People/Mix.md Nope!",
            "ref: page C.md",
            ": page Notes.md",
            "spec.pdf: attachment img/spec.pdf",
            "all: folder Projects",
            "team: page @team/t.md T",
            "out: unknown",
            "50: attachment img/a.png",
        ]
    );
    assert!(page["html"].as_str().unwrap().contains(" a[[1]]</p>"), "{page}");
    assert!(page["links"].as_array().unwrap().iter().any(|link| link["target"] == "C"), "{page}");
    assert_eq!(leads(&open(&web, "@team/t.md")), ["u: page @team/u.md", "t.png: attachment @team/t.png"]);
}

#[test]
fn a_long_page_keeps_every_row_and_link() {
    let rows: String =
        (0..1500).map(|row| format!("| [[Topic {}]] | {} |\n", row % 100, "x".repeat(200))).collect();
    let topics = (0..100).map(|number| (format!("Topic {number}.md"), String::new()));
    let folder = Folder::with(topics.chain([("all.md".to_owned(), format!("| a | b |\n|---|---|\n{rows}"))]));
    let expected: Vec<_> = (0..1500).map(|row| format!("Topic {0}: page Topic {0}.md", row % 100)).collect();
    assert_eq!(leads(&open(&serve(&folder, &[]), "all.md")), expected);
}

#[test]
fn comments_are_hidden_and_maths_holds_no_link() {
    let page = "é %%secret [[b]]%% <!-- secret --> $[[b]]_1 < 2$ [[b|seen]] `%%code%%`\n\n\
        %%\nsecret\n\n[[b]]\n%%\n\n| a |\n|---|\n| 1 |\n%% secret %%\n| 2 |\n";
    let folder = Folder::with([(".obsidian/app.json", "{}"), ("a.md", page), ("b.md", "")]);
    for (option, formula) in [
        ("usemath=false", "$[[b]]_1 &lt; 2$"),
        ("usemath=true", "<span class=\"math math-inline\">[[b]]_1 &lt; 2</span>"),
    ] {
        let page = open(&serve(&folder, &[option]), "a.md");
        let html = page["html"].as_str().unwrap();
        assert_eq!(leads(&page), ["seen: page b.md"]);
        assert!(!html.contains("secret") && html.contains("<code>%%code%%</code>"), "{html}");
        assert!(html.contains(formula) && html.contains("<td>2</td>"), "{html}");
    }
}

#[test]
fn an_anchor_marks_its_place() {
    let page = "intro %%gone%%\n\n# Title\n## Account\n## General\n### Account\n## Example\n## Example\n## Named {#my-id}\n\
        First line\nand more ^para\n\n- one\n- two ^item\n\n> Quoted\n\n^quote\n\n## Été\n";
    let folder = Folder::with([("a#b.md", page)]);
    let web = serve(&folder, &[]);
    for (anchor, expected) in [
        ("Title", "<h1>@Title"),
        ("General%23Account", "<h3>@Account"),
        ("example-1", "Example</h2>\n<h2>@Example"),
        ("my-id", "@Named"),
        ("%5Epara", "@First line"),
        ("%5Eitem", "@two"),
        ("%5Equote", "@Quoted"),
        ("%25C3%25A9t%25C3%25A9", "@Été"),
        ("L4", "<h2>@Account"),
    ] {
        let page = open(&web, &format!("a%23b.md#{anchor}"));
        let html = page["html"].as_str().unwrap().replace("<span id=\"place\"></span>", "@");
        assert!(html.contains(expected), "{anchor}: {html}");
    }
    assert!(!open(&web, "a%23b.md#nope")["html"].as_str().unwrap().contains("place"));
}

#[test]
fn a_policy_that_denies_read_denies_the_page() {
    let folder = Folder::with([("a.md", "text")]);
    let page = open(&serve(&folder, &["policy=(deniedTools: [read])"]), "a.md");
    assert!(page["error"].is_string() && page.get("html").is_none(), "{page}");
}
