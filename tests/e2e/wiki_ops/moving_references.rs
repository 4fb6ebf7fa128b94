//! What a move must tell apart: examples from imports, rules from names, and what it repairs from what it names.

use serde_json::json;

use super::pointers::{VAULT, check, unrepaired};
use super::{content, move_to, start};

#[test]
fn examples_and_prose_are_not_rewritten_though_their_files_exist() {
    let page = r#"Use it so:

    const db = { it: require('./db') };

{% highlight js %}
import db from './db';
{% endhighlight %}

<pre><code>const c = { it: require('../config') }
import db from './db';
</code></pre>

Call require('./db') first, or <code>{require('./db')}</code>.

{% raw %}{% include_relative db.js %}{% endraw %} {% include_relative missing.md %}

import missing from './missing';
import db from '‹./→../›db';

`{% raw %}` {% include_relative ‹→../›db.js %} `{% endraw %}`
"#;
    check("guide.md", "docs/guide.md", &[("‹→docs/›guide.md", page), ("db.js", "")], &[]);
    let page = "```erb\n<% http.get(url); file(\"a\") %>\n```\n";
    check("a.md", "b.md", &[("‹a→b›.md", ""), ("q.md", page)], &[]);
}

#[test]
fn a_page_is_followed_only_by_tests_of_equality() {
    let page = r#"```dataview
LIST WHERE contains(file.name, "Meeting")
OR file.name = "‹Meeting→Kickoff›"
```
```tasks
filename includes Meeting
path includes Log/Meeting
```
"#;
    let base = "filters: file.name.startsWith(\"Meeting\")";
    let files = [VAULT, ("Log/‹Meeting→Kickoff›.md", ""), ("q.md", page), ("b.base", base)];
    check("Log/Meeting.md", "Log/Kickoff.md", &files, &["q.md:2", "q.md:6", "q.md:7", "b.base:1"]);
}

#[test]
fn links_to_unwritten_pages_and_date_formats_follow_their_folder() {
    let template = r#"[[‹Daily→Journal›/{{date}}]] [[‹Daily→Journal›/<% tp.date.now("YYYY/MM-DD", -1) %>|Yesterday]]
[[‹Daily→Journal›/2024-01-03#Plan]] [[../‹Daily→Journal›/later]] [[Dailyish/x]] [[Journal/early]]
[today](../Daily/{{date}}.md)
"#;
    let files = [
        ("‹Daily→Journal›/Work/1.md", "[[./next]]"),
        ("Forms/Day.md", template),
        (".obsidian/daily-notes.json", r#"{"format":"[‹Daily→Journal›]/[Work]/YYYY-MM-DD"}"#),
        (".obsidian/zk-prefixer.json", r#"{"format":"[Daily]/YYYY","folder":"Forms"}"#),
        (".obsidian/plugins/p/data.json", r#"{"format":"[Daily/Week ]ww"}"#),
    ];
    check("Daily", "Journal", &files, &["Forms/Day.md:3", ".obsidian/plugins/p/data.json:1"]);

    let settings = r#"{"format":"[‹Daily→Journal›]/YYYY","folder":"Me"}"#;
    let files = [("Me/‹Daily→Journal›/1.md", ""), (".obsidian/daily-notes.json", settings)];
    check("Me/Daily", "Me/Journal", &files, &[]);
}

#[test]
fn imports_of_every_form_are_repaired_or_named() {
    let page = r#"import {
  A, // it's v1.2
  B, /* old. */
} from './‹→parts/›_p.mdx';
import  Q  from  './‹→parts/›_p.mdx'
import R from '/docs/_p.mdx';
import S from '@/docs/_p.mdx';

export const L = lazy(() => import('./‹→parts/›_p.mdx'));
"#;
    let script = "import X from './x';\nimport P from '../docs/_p.mdx';\n";
    let files = [("docs/‹→parts/›_p.mdx", ""), ("docs/a.mdx", page), ("src/index.js", script)];
    check("docs/_p.mdx", "docs/parts/_p.mdx", &files, &["docs/a.mdx:6", "docs/a.mdx:7", "src/index.js:2"]);
}

#[test]
fn every_part_of_a_query_follows_a_folder() {
    let page = r#"```dataviewjs
dv.pages('"‹Books→Lit›" and [[‹Books→Lit›/Dune]]')
```
```tasks
"path includes ‹Books→Lit›" OR "path includes Films"
[folder includes ‹Books→Lit›] AND {root includes ‹Books→Lit›/}
root includes ‹Books→Lit›
filter by function task.file.folder === "‹Books→Lit›/"
```
%%
```dataview
LIST FROM "‹Books→Lit›"
```
%%
"#;
    check("Books", "Lit", &[VAULT, ("‹Books→Lit›/Dune.md", ""), ("q.md", page)], &[]);
}

#[test]
fn links_in_the_blocks_of_plugins_follow_and_uris_are_named() {
    let page = r#"[o](obsidian://open?vault=v&file=My%20Books%2FDune)
obsidian://open?file=Dune&vault=v
obsidian://open?vault=Dune&file=q
`=[[‹Dune→Arrakis›]].rating` `==[[Dune]]==`
````ad-note
See [[‹Dune→Arrakis›]], not `[[Dune]]`.
```query
[[‹Dune→Arrakis›]]
```
````
```tasks
description includes [[‹Dune→Arrakis›]]
```
"#;
    let nested = "```ad-note\n".repeat(5000);
    let files = [VAULT, ("My Books/‹Dune→Arrakis›.md", ""), ("q.md", page), ("nested.md", &*nested)];
    check("My Books/Dune.md", "My Books/Arrakis.md", &files, &["q.md:1", "q.md:2"]);
}

#[test]
fn an_attachment_is_named_in_keys_tags_and_styles_and_stays_for_them() {
    for (file, text, line) in [
        ("d/b.md", "---\nimages: [x.png, img/p.png]\n---\n", 2),
        ("d/b.md", "---\r\nhero: img/p.png # c\r\n---\r\n", 2),
        ("d/b.md", "+++\nimages = [\"img/p.png\"]\n+++\n", 2),
        ("d/c.mdx", "<Image src=\"./img/p.png\" />\n\n<Image alt=\"img/p.png\" />", 1),
        ("d/c.mdx", "`<Image src=\"./img/p.png\" />`\n\n<Figure img={\"./img/p.png\"} />\n", 3),
        ("d/e.md", "<div style=\"background: url('img/p.png')\"></div>", 1),
        ("d/extra.css", "a{background:url(img/p.png?v=1)}", 1),
        ("d/page.html", "<p>\n<img srcset=\"x.png 1x, img/%70.png 2x\">", 2),
        ("page.html", "<img src=/d/img/p.png>", 1),
    ] {
        let files = [("d/a.md", "![](img/p.png)"), ("d/img/p.png", "PNG"), (file, text)];
        let (folder, mut client) = start(files);
        let arguments = json!({"op": "move", "path": "d/a.md", "to": "out/", "withAttachments": true});
        client.call("maintain", arguments);
        assert_eq!(folder.read("out/a.md"), "![](../d/img/p.png)", "{text}");
        let reply = move_to(&mut client, "d/img/p.png", "d/q.png");
        assert_eq!(unrepaired(&reply), [format!("{file}:{line}")], "{text}");
        assert_eq!(folder.read(file), text);
    }
}

#[test]
fn a_filter_on_a_folder_that_is_left_empty_is_named() {
    let page =
        "```dataview\nLIST FROM \"Books\"\nor \"Books/Sci\"\n```\n```tasks\npath includes Books/Sci\n```\n";
    let base = "filters: file.inFolder(\"Books/Sci\")";
    let files = [VAULT, ("Books/‹Sci/→›X.md", ""), ("q.md", page), ("b.base", base)];
    check("Books/Sci/X.md", "Books/X.md", &files, &["q.md:3", "q.md:6", "b.base:1"]);
}

#[test]
fn one_filter_on_many_pages_keeps_its_own_spelling_on_each() {
    let query = |text: &str| format!("```tasks\npath does not include {text}\n```\n");
    let texts = ["‹Forms→Kinds›", "‹Forms→Kinds›/", "/‹Forms→Kinds›", "Form"].map(query);
    let names: Vec<_> = (0..12).map(|number| format!("Daily/{number}.md")).collect();
    let pages = names.iter().zip(texts.iter().cycle()).map(|(name, text)| (name.as_str(), text.as_str()));
    let files: Vec<_> = pages.chain([VAULT, ("‹Forms→Kinds›/t.md", "")]).collect();
    check("Forms", "Kinds", &files, &[]);
}

#[test]
fn delete_names_the_settings_and_queries_that_lose_their_page() {
    let (_folder, mut client) = start([
        ("T/Daily.md", ""),
        (".obsidian/daily-notes.json", r#"{"template":"T/Daily","folder":"T/Daily"}"#),
        ("q.md", "```dataview\nLIST FROM [[Daily]]\n```\n<% tp.file.include(\"[[Daily]]\") %>"),
    ]);
    assert_eq!(
        client.call("maintain", json!({"op": "delete", "path": "T/Daily.md"}))["orphaned_links"],
        json!([
            {"page": ".obsidian/daily-notes.json", "line": 1, "target": "T/Daily.md"},
            {"page": "q.md", "line": 2, "target": "Daily"},
            {"page": "q.md", "line": 4, "target": "Daily"},
        ])
    );
}

#[test]
fn a_sites_configuration_above_the_root_is_named_and_never_written_or_shown() {
    let outside = [
        ("../_config.yml", "token: PLANTED\nhome: /wiki/use/search.html\n"),
        (
            "../book.toml",
            "[book]\nsrc = \"wiki\"\n[output.html.redirect]\n\"/old.html\" = \"/use/search.html\"\n",
        ),
        ("../mkdocs.yml", "docs_dir: wiki\nnav:\n  - other.md\n  - PLANTED: use/search.md\n"),
        ("../sidebars.js", "export default {main: [\n'other',\n'use/search']};\n"),
        ("../package.json", r#"{"main": "wiki/use/search.md"}"#),
    ];
    let (folder, mut client) = start([("use/search.md", ""), ("other.md", "")].into_iter().chain(outside));
    let reply = move_to(&mut client, "use/search.md", "find.md");
    assert_eq!(
        unrepaired(&reply),
        ["../_config.yml:2", "../book.toml:4", "../mkdocs.yml:4", "../sidebars.js:3"]
    );
    assert!(!reply.to_string().contains("PLANTED"), "{reply}");
    for (file, text) in outside {
        assert_eq!(folder.read(file), text);
    }

    // A wiki that is a repository of its own is no part of the site beside it.
    folder.write(".git/HEAD", "ref: refs/heads/main\n");
    assert_eq!(unrepaired(&move_to(&mut client, "other.md", "more.md")), [""; 0]);
}

#[test]
fn a_name_leads_to_the_page_in_its_folder() {
    let (folder, mut client) = start([VAULT, ("People/Ada Byron.md", "Ada\n"), ("People/a.png", "PNG")]);
    let append = |path: &str| json!({"path": path, "append": true, "content": "x"});
    let message = client.failure("not-found", "edit", append("Ada Byron.md"));
    assert!(message.ends_with("To change `People/Ada Byron.md`, give that path."), "{message}");
    assert!(client.failure("not-found", "edit", append("Grace.md")).ends_with("leave out `append`."));

    let before = content(&folder);
    client.failure(
        "invalid-argument",
        "maintain",
        json!({"op": "move", "path": "Ada Byron", "to": "[[C# Ada]]"}),
    );
    assert_eq!(content(&folder), before);
    for (from, to, path) in [
        ("[[Ada Byron]]", "[[Ada Lovelace]]", "People/Ada Lovelace.md"),
        ("Ada Lovelace", "Ada King", "People/Ada King.md"),
        ("Ada King", "[[Ada v1.2]]", "People/Ada v1.2.md"),
        ("People/Ada v1.2.md", "[[Past/Ada]]", "Past/Ada.md"),
        ("[[a.png]]", "[[b.png]]", "People/b.png"),
    ] {
        assert_eq!(move_to(&mut client, from, to)["to"], path);
    }
    let by_bare_name = json!({"op": "move", "path": "b.png", "to": "c.png"});
    assert!(client.failure("not-found", "maintain", by_bare_name).contains("whole path"));
}
