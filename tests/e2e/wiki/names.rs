//! Finding a page by its name, an alias or a link, and what is said when there is none.

use serde_json::json;

use super::archives::zip;
use crate::support::{Folder, each, eventually};

const ADA: &str = "People/Ada Byron.md";

fn vault() -> Folder {
    Folder::with([
        (".obsidian/app.json", "{}"),
        (
            ADA,
            "---\naliases: [The Countess]\n---\n# Ada\n\n## Work\n\nengine\n\n### I/O\n\ncards\n\n## Home\n\n### I/O\n\nletters\n",
        ),
        ("Diary/Monday.md", "Met [[Ada Byron]] about the engine.\n"),
        ("Topics/Diary.md", "engine of days\n"),
        ("a/Plan.md", "---\naliases: [Twice]\n---\nengine\n"),
        ("b/Plan.md", "---\naliases: [Twice]\n---\nengine\n"),
        ("b/README.md", ""),
        ("Media/Ticket.pdf", "%PDF"),
        ("Media/LICENSE", "text"),
        ("Media/Boards/Map.canvas", "{}"),
    ])
}

#[test]
fn a_name_an_alias_or_a_link_finds_its_page_in_every_tool() {
    let folder = vault();
    let mut client = folder.serve(&["usewikigraph=true"]);
    for name in [
        "Ada Byron",
        "ada byron.md",
        "the countess",
        "[[Ada Byron]]",
        "![[People/Ada Byron|her]]",
        "[[The Countess\\|x]]",
    ] {
        for (tool, key) in [
            ("read", "path"),
            ("open", "path"),
            ("navigate", "path"),
            ("related", "path"),
            ("backlinks", "target"),
        ] {
            assert_eq!(client.call(tool, json!({"path": name}))[key], ADA, "{tool} {name}");
        }
        let narrowed = json!({"query": "engine", "path": name});
        assert_eq!(client.find_with(narrowed.clone()), [ADA], "{name}");
        assert_eq!(each(&client.call("retrieve", narrowed)["passages"], "path")[0], ADA);
        let found = client.call("grep", json!({"pattern": "engine", "path": name}));
        assert_eq!(each(&found["matches"], "path"), [ADA]);
        let edges = client.call("graph", json!({"op": "neighbors", "path": name})).to_string();
        assert!(edges.contains("Diary/Monday.md"), "{edges}");
    }
    let resource = client.request("resources/read", json!({"uri": "wiki:Ada%20Byron"}));
    assert!(resource["error"]["message"].as_str().unwrap().contains("exact path"));
    assert_eq!(client.call("list", json!({"path": "[[Ada Byron]]"}))["pages"], json!([ADA]));
    let part = client.call("read", json!({"path": "[[Ada Byron#Home#I/O|her post]]"}));
    assert_eq!(part["body"], "### I/O\n\nletters");
}

#[test]
fn a_path_wins_over_a_name_and_a_link_is_never_a_folder() {
    let folder = vault();
    let mut client = folder.serve(&[]);
    for (path, page) in [("Diary", "Diary/Monday.md"), ("[[Diary]]", "Topics/Diary.md")] {
        assert_eq!(client.find_with(json!({"query": "engine", "path": path})), [page]);
        assert_eq!(
            each(&client.call("grep", json!({"pattern": "engine", "path": path}))["matches"], "path"),
            [page]
        );
    }
    for path in ["/Ada Byron", "wiki:Ada Byron.md", "[[/Ada Byron]]", "Other/Ada Byron.md", "README.md"] {
        client.failure("not-found", "read", json!({"path": path}));
    }
    folder.write("Plan.md", "root");
    eventually("the root's page is meant", || {
        client.attempt("read", json!({"path": "[[Plan]]"})).is_ok_and(|read| read["body"] == "root")
    });
}

#[test]
fn a_name_that_several_pages_have_is_refused_with_the_candidates() {
    let folder = vault();
    let mut client = folder.serve(&[]);
    for path in ["Plan", "[[plan#x]]", "Twice"] {
        for (tool, arguments) in
            [("read", json!({"path": path})), ("search", json!({"path": path, "query": "engine"}))]
        {
            let error = client.attempt(tool, arguments).unwrap_err();
            assert_eq!(error["error"], "ambiguous", "{tool} {path}");
            assert_eq!(error["candidates"], json!(["a/Plan.md", "b/Plan.md"]));
        }
    }
}

#[test]
fn only_pages_that_are_near_are_suggested() {
    let folder = Folder::with([("Parks.md", ""), ("Movies.md", ""), ("x/Reading list.md", "")]);
    let mut client = folder.serve(&[]);
    let mut nearest =
        |path: &str| client.attempt("read", json!({"path": path})).unwrap_err()["nearest"].take();
    assert!(nearest("Books").is_null());
    assert_eq!(nearest("Moveis"), json!(["Movies.md"]));
    assert_eq!(nearest("Reading"), json!(["x/Reading list.md"]));
}

#[test]
fn other_files_and_their_folders_are_not_said_to_be_missing() {
    let folder = vault();
    std::fs::create_dir(folder.path("Media/Empty")).unwrap();
    let mut client = folder.serve(&[]);
    let listed = client.call("browse", json!({"path": "media"}));
    assert_eq!(
        listed["other_files"],
        json!(["Media/Boards/", "Media/Empty/", "Media/LICENSE", "Media/Ticket.pdf"])
    );
    assert_eq!(client.call("tree", json!({"path": "Media/Boards"}))["page_count"], 0);
    for path in ["Media/Ticket.pdf", "![[Ticket.pdf#page=2]]", "map.canvas", "Media/LICENSE"] {
        assert!(
            client.failure("invalid-argument", "read", json!({"path": path})).contains("is there"),
            "{path}"
        );
    }
    assert!(client.failure("invalid-argument", "read", json!({"path": "Media"})).contains("is a folder"));
    client.failure("not-found", "read", json!({"path": "Media/Other.pdf"}));
}

#[test]
fn in_a_vault_links_lead_where_obsidian_takes_them() {
    let cases = [
        ("[[My Note]]", "Projects/My Note.md", "my-note.md"),
        ("[[Only Slug]]", "", "only-slug.md"),
        ("[[Nickname]]", "", "Projects/My Note.md"),
        ("[[Guides]]", "", "Guides/README.md"),
        ("[[Task]]", "Work/deep/down/Task.md", "z/Task.md"),
        ("[x](Shared.md)", "Shared.md", "Work/Shared.md"),
        ("[x](./Shared.md)", "Work/Shared.md", "Work/Shared.md"),
        ("[x](Projects/My%20Note)", "Projects/My Note.md", ""),
        ("[[/Task]]", "", "z/Task.md"),
        ("[[Kind]]", "Projects/Kind.md", "Kind.mdx"),
        ("[x](/docs/only-slug/)", "only-slug.md", "only-slug.md"),
    ];
    let targets = [
        "my-note.md",
        "only-slug.md",
        "Guides/README.md",
        "Work/deep/down/Task.md",
        "z/Task.md",
        "Shared.md",
        "Work/Shared.md",
        "Kind.mdx",
        "Projects/Kind.md",
    ];
    let folder = Folder::with(targets.map(|path| (path, "")));
    folder.write("Projects/My Note.md", "---\naliases: [Nickname]\n---\n");
    for (number, (link, ..)) in cases.iter().enumerate() {
        folder.write(&format!("Work/from{number}.md"), link);
    }
    for is_vault in [false, true] {
        if is_vault {
            folder.write(".obsidian/app.json", "{}");
        }
        let mut client = folder.serve(&[]);
        for (number, (link, in_vault, elsewhere)) in cases.into_iter().enumerate() {
            let opened = client.call("open", json!({"path": format!("Work/from{number}.md")}));
            assert_eq!(
                each(&opened["links"], "").concat(),
                if is_vault { in_vault } else { elsewhere },
                "{link} {is_vault}"
            );
        }
    }
}

#[test]
fn node_modules_is_no_part_of_a_folder_or_an_archive() {
    let files = [
        ("a.md", "heron"),
        ("app/node_modules/pad/README.md", "heron"),
        ("app/node_modules/pad/logo.png", ""),
    ];
    let folder = Folder::with(files);
    zip(&folder, "../wiki.zip", &files);
    for options in [&["wikiroot=wiki.zip"][..], &[]] {
        let mut client = folder.serve(options);
        assert_eq!(client.find("heron"), ["a.md"]);
        client.failure("forbidden", "read", json!({"path": "app/node_modules/pad/README.md"}));
        client.failure("not-found", "read", json!({"path": "logo.png"}));
    }
    let mut client = folder.serve(&[]);
    assert_eq!(client.find("heron"), ["a.md"]);
    folder.write("node_modules/new/x.md", "heron");
    folder.write("b.md", "heron");
    eventually("only the page is taken in", || {
        client.call("list", json!({}))["pages"] == json!(["a.md", "b.md"])
    });
    assert_eq!(folder.serve(&["wikiroot=wiki/app/node_modules/pad"]).find("heron"), ["README.md"]);
}
