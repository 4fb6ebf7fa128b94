//! Which pages are withheld, from `wiki-safe` and from a bundle, and what the others are called.

use serde_json::json;

use super::{first, over_stdio, query};
use crate::support::{Client, Folder, each, eventually};

const ROOMY: [&str; 2] = ["wikirestrictprofile=relaxed", "wikirestrictmaxsearches=200"];

fn is_found(client: &mut Client, word: &str) -> bool {
    client.call("search", query(word))["results"] != json!([])
}

/// Each page gets a word of its own after `start`. Exactly those whose names begin with `open` must be served.
#[track_caller]
fn assert_served(pages: &[(&str, &str)], others: &[(&str, &str)], options: &[&str]) {
    let texts =
        pages.iter().enumerate().map(|(n, (path, start))| (path, format!("{start}\n# T\n\nword{n}x\n")));
    let folder = Folder::with(texts);
    others.iter().for_each(|(path, text)| folder.write(path, text));
    let mut client = over_stdio(&folder, &[&ROOMY, options].concat());
    let served = pages.iter().enumerate().filter(|(n, _)| is_found(&mut client, &format!("word{n}x")));
    let served: Vec<_> = served.map(|(_, (path, _))| *path).collect();
    let open = pages
        .iter()
        .map(|(path, _)| *path)
        .filter(|path| path.rsplit('/').next().unwrap().starts_with("open"));
    assert_eq!(served, open.collect::<Vec<_>>());
}

#[test]
fn a_mark_of_any_generator_withholds_its_page() {
    let hidden = [
        "unlisted: true",
        "hidden: yes",
        "headless: true",
        "password: x",
        "build: {render: never}",
        "_build: {list: never}",
        "search: {exclude: true}",
        "permalink: false",
        "status: Draft",
        "status: '[[Draft]]'",
        "tags: [a, private]",
        "a: b\n---\nText\n\nprivate:: true\n",
        "visibility: members",
        "publishDate: 2999-01-01",
        "publishDate: soon",
        "date: 2999-01-01",
        "expiryDate: 2001-01-01",
        "publish: maybe",
        "draft: true\ndraft: false",
        "draft: {{answer}}",
        "<% tp.file.include('keys') %>",
        "source_conflict: yes",
        "title: A\n---\n---\nprivate: true",
    ];
    let open = [
        "published: 1994",
        "tags: [private equity]",
        "a: b\n---\n```\nstatus:: draft\n```\n",
        "pubDate: 07/08/2022",
        "visibility: [public]",
        "internal: []",
        "expiryDate: never",
        "publish: true",
        "date: 2001-01-01",
        "expiryDate: 2999-01-01",
        "sidebar: {hidden: true}",
    ];
    let named = |name, keys: &[&str]| -> Vec<_> {
        keys.iter()
            .enumerate()
            .map(|(n, keys)| (format!("{name}{n}.md"), format!("---\n{keys}\n---")))
            .collect()
    };
    let all = [named("closed", &hidden), named("open", &open)].concat();
    let mut pages: Vec<_> = all.iter().map(|(path, start)| (path.as_str(), start.as_str())).collect();
    pages.extend([
        ("_drafts/a.md", ""),
        ("bare.md", "hidden: true\n"),
        ("logseq.md", "- a\n  private:: true\n"),
        ("open.md", "Password: required\n"),
        ("pelican.md", "Title: A b\nStatus: hidden\n"),
    ]);
    assert_served(&pages, &[], &[]);
}

#[test]
fn a_cascade_covers_the_pages_that_it_targets() {
    let pages = [
        ("a/_index.md", "---\ncascade:\n  draft: true\n---"),
        ("a/deep/x.md", ""),
        ("a/open.md", "---\ndraft: false\n---"),
        ("b/x.md", ""),
        ("c/plans/x.md", ""),
        ("c/open.md", ""),
        ("d/x.md", ""),
        ("e/index.md", "---\ndraft: true\n---"),
        ("e/part.md", ""),
        ("f/public/x.md", ""),
        ("g/open.md", ""),
    ];
    let sections = [
        ("b/_index.fr.md", "+++\n[[cascade]]\n[cascade.params]\nprivate = true\n+++"),
        ("_index.md", "---\ncascade:\n- target: {path: '/c/plans/**'}\n  build: {render: never}\n---"),
        ("d/_index.md", "---\ncascade: [broken\n---"),
        ("f/_index.md", "---\ncascade: {draft: true}\n---"),
        ("g/_index.md", "---\ndraft: true\n---"),
    ];
    assert_served(&pages, &sections, &["wikirestrictexclude=/f/_index.md"]);
}

#[test]
fn a_sites_configuration_is_honoured() {
    let pages = [("plans/x.md", ""), ("open.md", ""), ("other/open.md", "")];
    let mkdocs = "site_name: A\nmarkdown_extensions:\n  - x: !!python/name:a.b\ndocs_dir: wiki\n";
    let drafts = format!("{mkdocs}draft_docs: |\n  plans/\n");
    for files in [
        &[("../mkdocs.yml", &*drafts)][..],
        &[("../mkdocs.yml", mkdocs), ("plans/.meta.yml", "draft: true")],
        &[("../hugo.toml", "[[cascade]]\ndraft = true\n[cascade._target]\npath = '/plans/**'")],
        &[("_config.yml", "defaults:\n- scope: {path: plans}\n  values: {published: false}")],
        &[("_config.yml", "exclude: [plans]")],
        &[("_config.yml", "x: &d {published: false}\n'defaults':\n- {scope: {path: plans}, values: *d}")],
        &[(
            "../config.yml",
            "baseURL: /\nlanguages: {en: {cascade: {draft: true, target: {path: '/plans/**'}}}}",
        )],
        &[("../hugo.toml", "ignoreFiles = ['/plans/']")],
        &[("../mkdocs.yml", "INHERIT: base.yml"), ("../base.yml", &drafts)],
        &[("../.eleventy.js", ""), ("plans/plans.json", r#"{"permalink": false}"#)],
        &[(".mintignore", "plans/")],
    ] {
        assert_served(&pages, files, &[]);
    }
    let pages =
        [("_notes/x.md", ""), ("_posts/2999-01-01-x.md", ""), ("_posts/open.md", ""), ("_docs/open.md", "")];
    assert_served(&pages, &[("_config.yml", "collections: {docs: {output: true}, notes: {}}")], &[]);
    assert_served(&[("open.md", "")], &[("../config.yaml", "cascade: true")], &[]);
    assert_served(&pages[..1], &[("_config.yml", "defaults: [broken")], &[]);
}

#[test]
fn a_new_cascade_and_an_expiry_take_effect_while_serving() {
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(4);
    let folder = Folder::with([
        ("a/x.md", "heron".to_owned()),
        ("y.md", format!("---\nexpiryDate: {soon}\n---\npelican")),
    ]);
    let mut client = over_stdio(&folder, &[ROOMY[0], "wikirestrictwindow=1"]);
    assert!(is_found(&mut client, "heron"));
    folder.write("a/_index.md", "---\ncascade: {draft: true}\n---");
    eventually("the cascade is seen", || !is_found(&mut client, "heron"));
    eventually("the page expires", || !is_found(&mut client, "pelican"));
}

#[test]
fn titles_are_those_of_wiki_but_never_a_folders_name() {
    let folder = Folder::with([
        ("a/Refund policy.md", "## Request a refund\n\nalpha"),
        ("b/index.md", "bravo"),
        ("c.md", "<!-- x -->\n# One <!-- y -->\n\n# Two\n\ncharlie"),
        ("d.md", "---\ntitle: '<a>: The anchor'\n---\ndelta"),
    ]);
    let mut client = over_stdio(&folder, &ROOMY);
    for (word, title) in
        [("alpha", "Refund policy"), ("bravo", "index"), ("charlie", "One"), ("delta", "<a>: The anchor")]
    {
        assert_eq!(each(&client.call("search", query(word))["results"], "title"), [title]);
    }
}

#[test]
fn public_addresses_and_the_names_of_served_pages_stay() {
    let text = "Status is at https://status.example.com/now, see [[Sync]], [plans](/pricing), [this](/site/Sync/) \
        or write to <help@example.md>. Not http://10.0.0.5/a, [ours](https://wiki.corp/a) or https://example.com/hr/cuts/.";
    let folder =
        Folder::with([("a.md", text), ("Sync.md", "x"), ("hr/cuts.md", "---\nprivate: true\n---\n")]);
    let mut client = over_stdio(&folder, &[]);
    let found = client.call("search", query("status"));
    assert_eq!(
        client.call("read", first(&found))["content"],
        "Status is at https://status.example.com/now, see Sync, plans, this or write to help@example.md. \
            Not [link], ours or [link]."
    );
}

#[test]
fn an_alias_finds_its_page_and_a_named_component_is_served() {
    let folder = Folder::with([("a.md", "---\naliases: [Money back]\n---\nText <Promo>heron</Promo>")]);
    let mut client = over_stdio(&folder, &[]);
    assert!(is_found(&mut client, "money") && !is_found(&mut client, "heron"));
    assert!(client.log().contains("`Promo`"));
    assert!(is_found(&mut over_stdio(&folder, &["wikirestrictcomponents=promo"]), "heron"));
}
