use serde_json::json;

use crate::support::{Folder, each};

const GUIDE: &str = "---\ntitle: Guide\ndescription: How to\ntype: concept\nupdated: 2026-08-21T10:00:00Z\n---\n\
    # Guide\n\nSee [more](more.md).\n\n## Setup\n\n```sh\n# not a heading\n```\n\n### Linux\n\napt\n\n## Usage\n\nRun it.\n";

fn guide() -> Folder {
    Folder::with([
        ("docs/guide.md", GUIDE),
        ("docs/more.md", "More"),
        ("docs/api/a.md", "A"),
        ("README.md", "# Home"),
    ])
}

#[test]
fn a_page_is_read_whole_by_lines_or_by_section() {
    let folder = guide();
    let mut client = folder.serve(&[]);
    let whole = client.call("read", json!({"path": "docs/guide.md"}));
    assert_eq!(whole["body"], GUIDE[GUIDE.find("# Guide").unwrap()..]);
    assert_eq!([&whole["lineStart"], &whole["lineEnd"], &whole["linesTotal"]], [7, 23, 23]);
    for (mut arguments, body) in [
        (json!({"startLine": 2, "endLine": 2}), "title: Guide"),
        (json!({"lineStart": 23, "lineEnd": 999}), "Run it."),
        (json!({"section": "setup"}), "## Setup\n\n```sh\n# not a heading\n```\n\n### Linux\n\napt\n"),
        (json!({"section": "usa", "startLine": 0, "endLine": 0}), "## Usage\n\nRun it."),
    ] {
        arguments["path"] = "wiki:docs/guide.md".into();
        assert_eq!(client.call("read", arguments)["body"], body);
    }
    folder.write("block.md", "one\n\ntwo\nthree ^abc\n\nfour");
    assert_eq!(
        client.call("read", json!({"path": "block.md", "section": "^abc"}))["body"],
        "two\nthree ^abc"
    );
    assert_eq!(client.call("read", json!({"path": "Docs/Guide#Setup#linux"}))["body"], "### Linux\n\napt\n");
    assert_eq!(
        client.call("read", json!({"path": "docs/guide.md", "countLines": true})),
        json!({"linesTotal": 23})
    );
    let compact = client.call("read", json!({"path": "docs/more.md", "compact": true}));
    assert_eq!(compact, json!({"path": "docs/more.md", "title": "more", "body": "More"}));

    assert!(
        client
            .failure("invalid-argument", "read", json!({"path": "docs/guide.md", "startLine": 24}))
            .contains("1 to 23")
    );
    assert!(
        client
            .failure("not-found", "read", json!({"path": "docs/guide.md", "section": "not a heading"}))
            .contains("`Setup`")
    );
    folder.write("docs/guide.md", GUIDE.replace('\n', "\r\n"));
    assert_eq!(client.call("read", json!({"path": "docs/guide.md"}))["body"], whole["body"]);
    client.failure("conflict", "read", json!({"path": "docs/guide.md", "revision": whole["revision"]}));
}

#[test]
fn a_missing_page_names_the_nearest_ones() {
    let folder = guide();
    let mut client = folder.serve(&[]);
    for tool in ["read", "open", "navigate", "related", "backlinks"] {
        for path in ["docs/giude.md", "old/guide.md"] {
            assert_eq!(
                client.attempt(tool, json!({"path": path})).unwrap_err()["nearest"][0],
                "docs/guide.md",
                "{tool} {path}"
            );
        }
    }
    client.failure("not-found", "browse", json!({"path": "nowhere"}));
    client.failure("not-found", "grep", json!({"path": "nowhere", "pattern": "a"}));
}

#[test]
fn open_and_navigate_give_the_outline() {
    let folder = guide();
    let mut client = folder.serve(&[]);
    let opened = client.call("open", json!({"path": "docs/guide.md", "maxHeadings": 2}));
    assert_eq!(
        opened["headings"][1],
        json!({"id": "setup", "title": "Setup", "level": 2, "lineStart": 11, "lineEnd": 20})
    );
    assert_eq!((&opened["headingsTruncated"], &opened["links"]), (&json!(true), &json!(["docs/more.md"])));
    assert_eq!(
        (&opened["description"], &opened["size"], &opened["frontmatter"]["type"]),
        (&json!("How to"), &json!(GUIDE.len()), &json!("concept"))
    );

    let outline = client.call("navigate", json!({"path": "docs/guide.md"}));
    assert_eq!(each(&outline["headings"], "id"), ["guide", "setup", "linux", "usage"]);
    let setup = client.call("navigate", json!({"path": "docs/guide.md", "section": "Setup"}));
    assert_eq!(
        [&setup["parent"]["id"], &setup["children"][0]["id"], &setup["next"]["id"]],
        ["guide", "linux", "usage"]
    );
    assert_eq!(setup.get("previous"), Some(&json!(null)));
    assert_eq!(
        client.call("navigate", json!({"path": "docs"})),
        client.call("browse", json!({"path": "docs/"}))
    );
}

#[test]
fn folders_are_browsed_listed_and_nested() {
    let folder = guide();
    let mut client = folder.serve(&[]);
    let expected = json!({
        "path": "docs/",
        "nearest_index": {"path": "README.md", "exists": true, "title": "Home"},
        "child_sections": [{"path": "docs/api/", "name": "api", "index": {"path": "docs/api/index.md", "exists": false}, "page_count": 1}],
        "direct_pages": [{"path": "docs/guide.md", "title": "Guide"}, {"path": "docs/more.md", "title": "more"}],
        "suggested_next_reads": ["README.md", "docs/guide.md", "docs/more.md"],
    });
    assert_eq!(client.call("browse", json!({"path": "docs"})), expected);
    let described = json!({"path": "docs/guide.md", "title": "Guide", "description": "How to", "type": "concept", "updated": "2026-08-21"});
    assert_eq!(
        client.call("browse", json!({"path": "docs", "compact": false}))["direct_pages"][0],
        described
    );
    assert_eq!(
        client.call("list", json!({"path": "docs/g", "withMeta": true})),
        json!({"count": 1, "total": 1, "pages": [described]})
    );

    let compact = client.call("tree", json!({}));
    assert_eq!(
        (&compact["page_count"], each(&compact["child_sections"], "path")),
        (&json!(4), vec!["docs/"])
    );
    let nested = client.call("tree", json!({"compact": false}));
    assert_eq!(
        (&nested["depth"], &nested["sections"][0]["sections"][0]["pages"][0]["path"]),
        (&json!(3), &json!("docs/api/a.md"))
    );
    let shallow = &client.call("tree", json!({"depth": 1}))["sections"][0];
    assert_eq!(
        (&shallow["sections"], &shallow["child_section_count"], &shallow["direct_page_count"]),
        (&json!([]), &json!(1), &json!(2))
    );
}

#[test]
fn grep_gives_lines_with_their_context() {
    let folder = guide();
    let mut client = folder.serve(&[]);
    let expected = json!([{"path": "docs/guide.md", "ref": "wiki:docs/guide.md", "line": 14, "text": "# not a heading", "contextBefore": ["```sh"], "contextAfter": ["```"]}]);
    assert_eq!(
        client.call("grep", json!({"path": "docs/guide.md", "pattern": "NOT A"}))["matches"],
        expected
    );
    let in_folder = client
        .call("grep", json!({"path": "docs", "pattern": "^More$", "regex": true, "caseSensitive": true}));
    assert_eq!(
        (each(&in_folder["matches"], "path"), &in_folder["scanned"]),
        (vec!["docs/more.md"], &json!(3))
    );
}

#[test]
fn fault_22_odd_names_are_distinct_pages_and_resources() {
    let mut names = [
        "a b.md",
        "a-b.md",
        "a_b.md",
        "Q&A (v2) [old] #1.md",
        "[.md",
        "Заметки.md",
        "🦀.md",
        "100%25.md",
        "wiki:x.md",
        "Cafe\u{301}/e\u{301}te\u{301}.md",
        "UP.MD",
        "long.markdown",
        "jsx.mdx",
        "dir.md/in.md",
    ];
    names.sort();
    let folder = Folder::with(names.map(|name| (name, format!("marker {name}"))));
    folder.write("notes.txt", "marker");
    let mut client = folder.serve(&[]);
    assert_eq!(client.call("list", json!({}))["pages"], json!(names));
    assert_eq!(client.find("marker").len(), names.len());

    let resources = client.request("resources/list", json!({}))["result"]["resources"].take();
    for (name, uri) in names.iter().zip(each(&resources, "uri")) {
        assert_eq!(client.call("read", json!({"path": name}))["body"], format!("marker {name}"));
        let contents = client.request("resources/read", json!({"uri": uri}))["result"]["contents"].take();
        assert_eq!(
            contents,
            json!([{"uri": uri, "mimeType": "text/markdown", "text": format!("marker {name}")}])
        );
    }
    assert_eq!(
        client.call("read", json!({"path": "Café/été.md"}))["path"],
        "Cafe\u{301}/e\u{301}te\u{301}.md"
    );
    assert_eq!(client.call("browse", json!({"path": "Café"}))["path"], "Cafe\u{301}/");
    assert_eq!(client.request("resources/read", json!({"uri": "wiki:none.md"}))["error"]["code"], -32002);
}

#[test]
fn fault_23_a_bad_file_costs_a_warning_and_not_the_wiki() {
    let folder = Folder::with([
        ("broken.md", b"---\ntitle: [oops\n---\nplover".to_vec()),
        ("latin.md", b"plover caf\xe9".to_vec()),
        ("huge.md", "plover ".repeat(1_300_000).into()),
        ("empty.md", Vec::new()),
    ]);
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path("pipe.md"), rustix::fs::Mode::RWXU).unwrap();
    std::os::unix::fs::symlink("loop.md", folder.path("loop.md")).unwrap();
    let mut client = folder.serve(&[]);
    assert_eq!(client.find("plover").len(), 2);
    let context = client.call("context", json!({}));
    let warned: Vec<_> =
        each(&context["warnings"], "").iter().map(|warning| warning.split(' ').next().unwrap()).collect();
    assert_eq!(
        (&context["pages"], warned),
        (&json!(3), vec!["huge.md", "loop.md", "pipe.md", "broken.md", "latin.md"])
    );
    assert!(client.failure("too-large", "read", json!({"path": "huge.md"})).contains("8 MiB"));
    assert!(client.failure("forbidden", "read", json!({"path": "pipe.md"})).contains("not a regular file"));
    assert_eq!(client.call("read", json!({"path": "empty.md", "startLine": 1, "endLine": 1}))["body"], "");

    folder.write("broken.md", "mended");
    crate::support::eventually("the warning goes", || {
        !client.call("context", json!({})).to_string().contains("broken.md")
    });
}

#[test]
fn results_cite_a_url() {
    let folder = Folder::with([("a b/Q&A #1.md", "plover"), ("../team/x/index.md", "plover")]);
    let mounts = "wikimounts=[(name: team, root: team, sourceurl: 'https://t.example/{{{ route }}}/')]";
    let mut client = folder.serve(&["wikisourceurl=https://w.example/{{pathNoExt}}", mounts]);
    let urls = ["https://w.example/a%20b/Q%26A%20%231", "https://t.example/x/"];
    assert_eq!(each(&client.call("search", json!({"query": "plover"}))["results"], "sourceUrl"), urls);
    assert_eq!(each(&client.call("retrieve", json!({"query": "plover"}))["passages"], "url"), urls);
    assert_eq!(client.call("read", json!({"path": "@team/x/index.md"}))["sourceUrl"], urls[1]);

    let mut client =
        folder.serve(&["wikisourceurl=u/{{path}}", "wikisourcefield=link", "wikisourceinline=true"]);
    let hit = client.call("search", json!({"query": "plover"}))["results"][0].take();
    assert_eq!(
        [&hit["link"], &hit["summary"]],
        ["u/a%20b/Q%26A%20%231.md", "plover u/a%20b/Q%26A%20%231.md"]
    );
}

#[test]
fn a_path_is_read_as_a_link_would_find_it_and_an_index_has_one_rule() {
    let folder = Folder::with([
        ("api/fetch/index.md", "---\nslug: Web/API/Fetch\n---\n# Fetch\n"),
        ("z/ReadMe.md", "# Z\n"),
    ]);
    let mut client = folder.serve(&[]);
    assert_eq!(
        client.call("read", json!({"path": "/en-US/docs/Web/API/Fetch"}))["path"],
        "api/fetch/index.md"
    );
    assert_eq!(client.call("browse", json!({"path": "z"}))["nearest_index"]["path"], "z/ReadMe.md");
}
