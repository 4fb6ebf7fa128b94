//! What points at a moved page besides Markdown links: canvases, bases, settings, queries, imports and sites.

use serde_json::{Value, json};

use super::{STORE, content, move_to, serve, start};
use crate::support::Folder;

pub(super) const VAULT: (&str, &str) = (".obsidian/app.json", "{}");

/// `marked` with each `‹old→new›` as its old and as its new text.
fn both(marked: &str) -> (String, String) {
    let mut old = String::new();
    let mut new = String::new();
    for (at, part) in marked.split(['‹', '›']).enumerate() {
        let (before, after) = part.split_once('→').filter(|_| at % 2 == 1).unwrap_or((part, part));
        old += before;
        new += after;
    }
    (old, new)
}

pub(super) fn unrepaired(reply: &Value) -> Vec<String> {
    let places = reply["unrepaired"].as_array().into_iter().flatten();
    places.map(|place| format!("{}:{}", place["file"].as_str().unwrap(), place["line"])).collect()
}

/// Moves `from` to `to` among `files`, whose paths and texts are marked for [`both`]. Every byte must be as marked, with
/// exactly the places in `left` named. An undo, and then a move there and back, must each restore every byte.
#[track_caller]
pub(super) fn check(from: &str, to: &str, files: &[(&str, &str)], left: &[&str]) {
    let (folder, mut client) = start(files.iter().map(|(path, text)| (both(path).0, both(text).0)));
    let before = content(&folder);
    let reply = move_to(&mut client, from, to);
    let after = content(&folder);
    for (path, text) in files {
        assert_eq!(after.get(&both(path).1), Some(&both(text).1), "{path}");
    }
    assert_eq!(unrepaired(&reply), left);
    assert_eq!(reply.get("warnings").is_some(), !left.is_empty(), "{reply}");
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder), before);
    move_to(&mut client, from, to);
    move_to(&mut client, to, from);
    assert_eq!(content(&folder), before);
    // This one takes its bytes from the history.
    assert_eq!(unrepaired(&move_to(&mut client, from, to)), left);
    assert_eq!(content(&folder), after);
}

#[test]
fn a_canvas_follows_in_its_nodes_and_its_cards() {
    let canvas = concat!(
        "\u{feff}{\r\n\t\"nodes\":[\r\n",
        r##"{"id":"1","file":"‹shop→studio›/Kiln.md","type":"file","subpath":"#Cone 6","x":1.50},"##,
        r##"{"id":"2","type":"group","label":"shop/Kiln.md","background":"‹shop→studio›/wall.png"},"##,
        r##"{"id":"3","type":"file","file":"‹shop\/Glac\u00e9 \ud83d\udd25.md→studio/Glacé 🔥.md›"},"##,
        r##"{"id":"4","type":"text","text":"\"\u00e9\"\r\n[[‹shop→studio›/Kiln#Cone 6|it]] [k](‹shop→studio›/Kiln.md) `[[shop/Kiln]]`"},"##,
        r##"{"id":"5","type":"text","text":"> ```base\n> filters: \"file.inFolder(\\\"‹shop→studio›\\\")\"\n> ```"},"##,
        r##"{"id":"6","type":"file","file":"shopping/Kiln.md"},{"id":"7","type":"link","url":"https://example.org/shop/Kiln.md"}"##,
        "\r\n],\"edges\":[{\"id\":\"e\",\"label\":\"shop/Kiln.md\"}]}"
    );
    let files = [
        VAULT,
        ("‹shop→studio›/Kiln.md", "## Cone 6\n"),
        ("‹shop→studio›/Glacé 🔥.md", ""),
        ("‹shop→studio›/wall.png", "PNG"),
        ("‹shop→studio›/Own.CANVAS", r#"{"nodes":[{"type":"file","file":"‹shop→studio›/Kiln.md"}]}"#),
        ("shopping/Kiln.md", ""),
        ("Plan.canvas", canvas),
    ];
    check("shop", "studio", &files, &[]);
}

#[test]
fn a_canvas_follows_without_settings_in_any_spelling_and_in_an_inner_or_outer_vault() {
    let node = |file: &str| format!(r#"{{"nodes":[{{"type":"file","file":"{file}"}}]}}"#);
    let plain = node("‹Caf\u{e9}.md→a/Bar.md›");
    let outer = node("wiki/‹Caf\u{e9}.md→a/Bar.md›");
    let files = [("‹Cafe\u{301}.md→a/Bar.md›", ""), ("1.canvas", &*plain), ("2.canvas", &*outer)];
    check("Cafe\u{301}.md", "a/Bar.md", &files, &[]);

    let inner = node("‹x.md→d/y.md›");
    let files = [
        ("v/.obsidian/daily-notes.json", r#"{"template":"‹x→d/y›"}"#),
        ("v/‹x.md→d/y.md›", ""),
        ("v/boards/1.canvas", &*inner),
    ];
    check("v/x.md", "v/d/y.md", &files, &[]);
}

#[test]
fn a_base_follows_in_every_quoting() {
    let base = r#"# link("Seeds")
filters:
  and:
    - kind.contains(link("‹Seeds→Bob's plants›"))
    - '!file.hasLink("‹Seeds→Bob''s plants›#Spring")'
    - "kind == link(\"‹lists/Seeds.md→lists/Bob's plants.md›\", \"Seeds\")"
    - kind == link('‹Seeds→Bob\'s plants›')
    - or: [ 'file.name != "‹Seeds→Bob''s plants›"', 'note == "Seeds"' ]
    - file.path == "lists/‹Seeds→Bob's plants›.md"
    - '"‹Seeds→Bob''s plants›.md" == file.name'
    - kind.contains("[[‹Seeds→Bob's plants›|all]]")
    - file.name.contains("See") && file.hasTag("Seeds") && file.inFolder("Seeds")
formulas:
  size: |-
    if(true,
      file("lists/‹Seeds→Bob's plants›.md").size)
views:
  - type: table
    name: link("Seeds")
    filters: link("‹Seeds→Bob's plants›").linksTo(file)
newItemTemplate: lists/‹Seeds→Bob's plants›.md
"#;
    let page = "> [!note]\n> ```base\n> filters:\n>   and:\n>     - file.hasLink(\"‹Seeds→Bob's plants›\")\n> ```\n\n```yaml\nfilters: file.hasLink(\"Seeds\")\n```\n";
    let files = [
        VAULT,
        ("lists/‹Seeds→Bob's plants›.md", "---\naliases: [Seeds]\n---\n"),
        ("Garden.base", base),
        ("Home.md", page),
        ("Link.md", "[[‹Seeds→Bob's plants›]]"),
    ];
    check("lists/Seeds.md", "lists/Bob's plants.md", &files, &[]);
}

#[test]
fn a_filter_on_folders_follows_if_it_then_picks_the_same_files() {
    let base = r#"filters:
  or:
    - file.inFolder("‹Trips→Past/Travel›")
    - file.folder == "‹Trips→Past/Travel›/2020"
    - file.path.startsWith("‹Trips→Past/Travel›/")
    - file.path.containsAny("x", "‹Trips→Past/Travel›/2020")
    - file.hasLink(link("‹Trips→Past/Travel›/" + year))
    - file.path.contains("Trips")
    - file.inFolder("Trips abroad") || file.name == "Trips"
"#;
    let files =
        [VAULT, ("‹Trips→Past/Travel›/2020/Oslo.md", ""), ("Trips abroad/Trips.md", ""), ("All.base", base)];
    check("Trips", "Past/Travel", &files, &["All.base:8"]);
}

#[test]
fn a_filter_on_a_folder_does_not_follow_a_file_of_that_name() {
    let base = "filters: file.path.contains(\"/Forms\")";
    check("Forms/Forms.base", "All.base", &[("‹Forms/Forms→All›.base", base), ("Forms/a.md", "")], &[]);
    let base = "filters: file.path.contains(\"/‹Forms→Kinds›\")";
    check("Forms", "Kinds", &[("‹Forms→Kinds›/Forms.base", base), ("‹Forms→Kinds›/a.md", "")], &[]);
}

#[test]
fn a_scripts_view_follows_and_a_query_in_its_strings_is_named() {
    let page = "```dataviewjs\ndv.view('‹Data→Facts›/chart', {from: '\"Data\"'});\nrun('LIST \\\nFROM \"Data\"', 'say \"Data\"');\n```\n";
    check("Data", "Facts", &[("‹Data→Facts›/chart.js", ""), ("Home.md", page)], &["Home.md:2", "Home.md:4"]);
    let page = "`$= dv.view('‹chart→views/plot›')`";
    check("chart.js", "views/plot.js", &[("‹chart→views/plot›.js", ""), ("Home.md", page)], &[]);
}

#[test]
fn a_link_above_the_root_stays_so_though_it_would_find_a_picture() {
    let files = [VAULT, ("a.png", ""), ("‹n→x/y›/p.md", "![](‹→../›../../../a.png)")];
    check("n", "x/y", &files, &[]);
}

#[test]
fn a_name_that_would_be_captured_or_is_shared_is_handled() {
    let base = "filters:\n  or:\n    - file.hasLink(\"‹Ideas→old/Ideas›\")\n    - file.name == \"Draft\"\n";
    let files =
        [VAULT, ("‹a/Draft→Ideas›.md", ""), ("b/Draft.md", ""), ("old/Ideas.md", ""), ("All.base", base)];
    check("a/Draft.md", "Ideas.md", &files, &["All.base:4"]);
}

#[test]
fn obsidians_settings_follow() {
    let files = [
        ("‹Meta→System›/Forms/Day.md", ""),
        ("Meta.md", ""),
        (
            ".obsidian/app.json",
            r#"{"attachmentFolderPath": "‹Meta→System›/Files", "newFileFolderPath":"/‹Meta→System›/", "theme": "Meta",
                "userIgnoreFilters": ["‹Meta→System›/", "/Meta/", "Metal/"], "openBehavior": "file:‹Meta→System›/Forms/Day.md"}"#,
        ),
        (
            ".obsidian/daily-notes.json",
            r#"{"folder": "‹Meta→System›", "template": "‹Meta→System›/Forms/Day", "format": "Meta"}"#,
        ),
        (".obsidian/templates.json", r#"{"folder": "‹Meta→System›/Forms"}"#),
        (".obsidian/zk-prefixer.json", r#"{"folder": "/", "template": "Meta"}"#),
        (".obsidian/note-composer.json", r#"{"template": "‹Meta→System›/Forms/Day.md"}"#),
        (".obsidian/graph.json", r#"{"colorGroups": [{"query": "path:\"‹Meta→System›/Forms\" tag:Meta"}]}"#),
        (
            ".obsidian/bookmarks.json",
            r#"{"items": [{"type": "group", "title": "Meta", "items": [{"type": "folder", "path": "‹Meta→System›"},
                {"type": "file", "path": "‹Meta→System›/Forms/Day.md"}, {"type": "file", "path": "Meta.md"}]}]}"#,
        ),
        (
            ".obsidian/workspaces.json",
            r#"{"workspaces": {"Meta": {"state": {"file": "‹Meta→System›/Forms/Day.md"}}}}"#,
        ),
        (".obsidian/workspace.json", r#"{"lastOpenFiles": ["Meta/Forms/Day.md"]}"#),
        (".gitignore", ".obsidian\n"),
    ];
    check("Meta", "System", &files, &[]);
}

#[test]
fn a_folder_of_the_settings_that_is_left_empty_is_named() {
    let files = [(".obsidian/daily-notes.json", "{\n\"folder\": \"Days\"}"), ("‹Days→Old›/1.md", "")];
    check("Days/1.md", "Old/1.md", &files, &[".obsidian/daily-notes.json:2"]);
}

#[test]
fn hidden_files_are_named_and_never_shown() {
    let (_folder, mut client) = start([
        ("Days/1.md", ""),
        (
            ".obsidian/bookmarks.json",
            r#"{"items":[{"path":"Days/1.md"},{"url":"https://example.org/PLANTED"}]}"#,
        ),
        (
            ".obsidian/plugins/calendar/data.json",
            "{\n\"token\": \"PLANTED\",\n\"view\": \"Days\",\n\"dailyFolder\": \"Days\",\n\"icons\": {\"Days/1.md\": \"PLANTED\"}\n}",
        ),
    ]);
    for is_dry_run in [true, false] {
        let reply =
            client.call("maintain", json!({"op": "move", "path": "Days", "to": "Log", "dryRun": is_dry_run}));
        assert_eq!(
            unrepaired(&reply),
            [".obsidian/plugins/calendar/data.json:4", ".obsidian/plugins/calendar/data.json:5"]
        );
        assert_eq!(reply["changed_pages"], json!([".obsidian/bookmarks.json"]));
        assert!(!reply.to_string().contains("PLANTED"), "{reply}");
    }
    let undone = client.call("maintain", json!({"op": "undo", "dryRun": true})).to_string();
    assert!(undone.contains("bookmarks.json") && !undone.contains("PLANTED"), "{undone}");
}

#[test]
fn queries_and_scripts_follow_where_that_is_certain() {
    let page = r#"```dataview
TABLE author AS "Books", x AS "from "
FROM "‹Books→Read›" and -"‹Books→Read›/Dune" or [[‹Books→Read›/Dune]]
WHERE kind = "Books" AND file.folder = "‹Books→Read›"
```
`= [[‹Books→Read›/Dune]].year` and `$= dv.pages('"‹Books→Read›"').length`, not `[[Books/Dune]]`.
```dataviewjs
dv.table(["File", "Books"], [dv.page("‹Books→Read›/Dune")]);
const folder = "Books";
```
<% tp.file.include("[[‹Books→Read›/Dune]]") %>
<%* await tp.file.move("Books/" + title); tR += "Books" %>
```tasks
path includes ‹Books→Read›/
```
```js
dv.pages('"Books"'); open("Books/Dune.md")
```
"#;
    check(
        "Books",
        "Read",
        &[VAULT, ("‹Books→Read›/Dune.md", ""), ("Home.md", page)],
        &["Home.md:9", "Home.md:12"],
    );
}

#[test]
fn imports_and_includes_follow_what_they_name() {
    let page = r#"import Note from './‹parts→shared/bits›/_note.mdx';
import {
  Chart,
} from "./‹parts→shared/bits›/Chart";
import raw from '!!raw-loader!./‹parts→shared/bits›/run.py';
import Again from '@site/wiki/‹parts→shared/bits›/_note.mdx';
import Tabs from 'parts/Tabs';

<img src={require('./‹parts→shared/bits›/a.png').default} />

```py
{{#include ‹parts→shared/bits›/run.py:2:9}}
import Note from './parts/_note.mdx';
```
<!--@include: ./‹parts→shared/bits›/_note.mdx{2,}-->

{% include_relative ‹parts→shared/bits›/_note.mdx %} `{{#include parts/run.py}}`

{{< figure src="parts/a.png" title="parts" >}}

--8<-- "parts/run.py"
"#;
    let files = [
        ("‹parts→shared/bits›/_note.mdx", ""),
        ("‹parts→shared/bits›/Chart.tsx", ""),
        ("‹parts→shared/bits›/run.py", ""),
        ("‹parts→shared/bits›/a.png", ""),
        ("guide.mdx", page),
    ];
    check("parts", "shared/bits", &files, &["guide.mdx:19", "guide.mdx:21"]);
}

#[test]
fn the_imports_of_a_moved_page_still_reach_their_files() {
    let page = "---\ncover: a.png\n---\nimport A from '‹./→../../a/›_a.mdx'\nimport B from '‹→../›../../src/B'\nimport C from '@theme/C'\n";
    check(
        "a/p.mdx",
        "b/c/p.mdx",
        &[("‹a→b/c›/p.mdx", page), ("a/_a.mdx", ""), ("a/a.png", "")],
        &["b/c/p.mdx:2"],
    );
}

#[test]
fn a_sites_navigation_is_repaired_or_named() {
    let files = [
        ("docs/‹search→use/find›.md", ""),
        ("docs/other.md", ""),
        (
            "mkdocs.yml",
            "plugins:\n  - search\nnav:\n  - Search: ‹search→use/find›.md # ours\n  - More:\n    - other.md\nx: !!python/name:a.b\n",
        ),
        (
            "sidebars.js",
            "export default {\n  main: [{type: 'category', label: 'search', items: [\n    'other',\n    'search',\n  ]}]};\n",
        ),
        (
            "docs/.vitepress/config.mts",
            "export default {provider: 'search',\n  sidebar: [{text: 'search', link: '/search'}]}\n",
        ),
        ("package.json", r#"{"main": "docs/search.md"}"#),
    ];
    check("docs/search.md", "docs/use/find.md", &files, &["docs/.vitepress/config.mts:2", "sidebars.js:4"]);
}

#[test]
fn a_file_that_cannot_be_parsed_or_cannot_hold_the_name_is_named_and_kept() {
    let files = [
        VAULT,
        ("‹x→a, b›.md", ""),
        ("Cut.canvas", "{\"nodes\":[\n{\"file\":\"x.md\","),
        ("Other.canvas", "{\"nodes\":[\n{\"file\":\"z.md\","),
        ("Cut.base", "filters: [\n  link(\"x\")\n"),
        ("Flow.base", "filters:\n  and: [file.hasLink(\"x\")]\n"),
        ("Empty.canvas", ""),
    ];
    check("x.md", "a, b.md", &files, &["Cut.base:2", "Cut.canvas:2", "Flow.base:2"]);
}

#[test]
fn files_that_are_not_read_and_places_that_do_not_fit_are_said() {
    let many = format!("[{}\"\"]", "\"a/x.md\",\n".repeat(500));
    let (_folder, mut client) = start([
        ("a/x.md", String::new()),
        ("Huge.canvas", " ".repeat((8 << 20) + 1)),
        (".obsidian/plugins/p/data.json", many),
    ]);
    let reply = move_to(&mut client, "a/x.md", "y.md");
    assert!(reply["warnings"][0].as_str().unwrap().contains("`Huge.canvas`"), "{reply}");
    assert!(reply["unrepaired_count"] == 500 && (10..100).contains(&unrepaired(&reply).len()), "{reply}");
}

#[test]
fn a_merge_moves_a_setting_and_names_a_filter_that_would_widen() {
    let (folder, mut client) = start([
        (".obsidian/templates.json", r#"{"folder":"a"}"#),
        ("a/1.md", ""),
        ("b/2.md", ""),
        ("A.base", "filters: file.inFolder(\"a\")"),
    ]);
    let before = content(&folder);
    assert_eq!(unrepaired(&move_to(&mut client, "a", "b")), ["A.base:1"]);
    assert_eq!(folder.read(".obsidian/templates.json"), r#"{"folder":"b"}"#);
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder), before);
}

#[test]
fn an_undo_keeps_later_edits_and_what_was_dangling_before() {
    let canvas = |file: &str, x: u32| format!(r#"{{"nodes":[{{"file":"{file}","x":{x}}}]}}"#);
    let (folder, mut client) = start([
        ("a.md", String::new()),
        ("Edited.canvas", canvas("a.md", 0)),
        ("Early.canvas", canvas("b.md", 0)),
    ]);
    move_to(&mut client, "a.md", "b.md");
    folder.write("Edited.canvas", canvas("b.md", 7));
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(
        [folder.read("Edited.canvas"), folder.read("Early.canvas")],
        [canvas("a.md", 7), canvas("b.md", 0)]
    );
}

#[test]
fn a_move_that_was_cut_short_is_rolled_back_in_canvases_and_settings() {
    let folder = Folder::with([
        ("a.md", ""),
        ("P.canvas", r#"{"nodes":[{"file":"a.md"}]}"#),
        (".obsidian/daily-notes.json", r#"{"template":"a"}"#),
    ]);
    let before = content(&folder);
    move_to(&mut serve(&folder, &[]), "a.md", "b.md");
    assert_eq!(folder.read(".obsidian/daily-notes.json"), r#"{"template":"b"}"#);
    // Renaming `pending` is the commit, so this is the state just before it.
    let names = std::fs::read_dir(folder.path(STORE)).unwrap().map(|entry| entry.unwrap().path());
    let change = names.into_iter().find(|path| path.join("change.json").exists()).unwrap();
    std::fs::rename(change, folder.path(STORE).join("pending")).unwrap();
    serve(&folder, &[]).call("context", json!({}));
    assert_eq!(content(&folder), before);
}

#[test]
fn backlinks_and_delete_name_canvases_and_bases() {
    let (folder, mut client) = start([
        VAULT,
        ("n/Kiln.md", ""),
        ("Other.md", "[[Kiln]]"),
        ("A.base", "filters:\n  and:\n    - file.hasLink(\"Kiln\")\n"),
        ("B.canvas", "{\"nodes\":[\n{\"file\":\"n/Kiln.md\"},\n{\"file\":\"Other.md\"}]}"),
        ("C.canvas", r#"{"nodes":[{"text":"Kiln"}]}"#),
    ]);
    let backlinks = folder.serve(&[]).call("backlinks", json!({"path": "n/Kiln.md"}));
    assert_eq!((&backlinks["count"], &backlinks["files"]), (&json!(1), &json!(["A.base", "B.canvas"])));
    assert_eq!(
        client.call("maintain", json!({"op": "delete", "path": "n/Kiln.md"}))["orphaned_links"],
        json!([
            {"page": "A.base", "line": 3, "target": "Kiln"},
            {"page": "B.canvas", "line": 2, "target": "n/Kiln.md"},
            {"page": "Other.md", "line": 1, "target": "Kiln"},
        ])
    );
}

#[test]
fn templates_properties_and_embeds_follow_by_obsidians_rules() {
    let note = "---\nup: \"[parent](Projects/‹Target%20Note→Goal›.md)\"\n---\n[[‹Target Note→Goal›]](2024)\n\n![](Projects/‹Target%20Note→Goal›.md) ![](‹Target%20Note→Goal›.md) %% [[‹Target Note→Goal›]] %%\n";
    let template = "---\nkind:\n  - \"[[‹Target Note→Goal›]]\"\ncreated: {{date}}\n---\n";
    let files =
        [VAULT, ("Projects/‹Target Note→Goal›.md", ""), ("Note.md", note), ("Forms/Book.md", template)];
    check("Projects/Target Note.md", "Projects/Goal.md", &files, &[]);

    let files = [VAULT, ("Projects/My Note.md", ""), ("‹my-note→zzz›.md", ""), ("Note.md", "[[My Note]]")];
    check("my-note.md", "zzz.md", &files, &[]);
}
