use std::io::Write;

use serde_json::json;
use zip::write::SimpleFileOptions;

use super::NOTHING;
use crate::support::{Folder, each, eventually, run};

pub fn zip(folder: &Folder, path: &str, entries: &[(&str, &str)]) {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in entries {
        match text.strip_prefix("-> ") {
            Some(target) => archive.add_symlink(*name, target, SimpleFileOptions::default()).unwrap(),
            None => {
                archive.start_file(*name, SimpleFileOptions::default()).unwrap();
                archive.write_all(text.as_bytes()).unwrap();
            }
        }
    }
    folder.write("../unfinished", archive.finish().unwrap().into_inner());
    folder.rename("../unfinished", path);
}

#[test]
fn an_archive_answers_as_the_folder_does() {
    let pages = [
        ("index.md", "# Home\n[[Заметки]] [x](b%20c.md)"),
        (".obsidian/app.json", "{}"),
        ("a/.gitignore", "private/"),
        ("a/private/x.md", "heron"),
        ("private/y.md", "heron"),
        ("a/Заметки.md", "---\ntags: [x]\n---\n# Notes\n\n## Part\n\nheron"),
        ("a/b c.md", "heron"),
    ];
    let folder = Folder::with(pages);
    zip(&folder, "../wiki.OKT", &pages);
    let (mut unpacked, mut packed) = (folder.serve(&[]), folder.serve(&["wikiroot=wiki.OKT"]));
    for (tool, arguments) in [
        ("context", json!({})),
        ("search", json!({"query": "heron"})),
        ("retrieve", json!({"query": "heron"})),
        ("grep", json!({"pattern": "heron"})),
        ("list", json!({"withMeta": true})),
        ("tree", json!({"depth": 2})),
        ("browse", json!({"path": "a"})),
        ("backlinks", json!({"path": "a/b c.md"})),
    ]
    .into_iter()
    .chain(
        ["read", "open", "navigate", "related", "backlinks"]
            .map(|tool| (tool, json!({"path": "a/Заметки.md"}))),
    ) {
        assert_eq!(packed.call(tool, arguments.clone()), unpacked.call(tool, arguments), "{tool}");
    }
}

#[test]
fn entries_that_lead_outside_or_blow_up_are_skipped() {
    let folder = Folder::with([("../outside.md", "classified")]);
    let bomb = "classified ".repeat(800_000);
    let entries = [
        ("./ok.md", "public"),
        ("win\\style.md", "public"),
        ("../up.md", "classified"),
        ("/root.md", "classified"),
        ("C:\\drive.md", "classified"),
        ("link.md", "-> outside.md"),
        ("bomb.md", &bomb),
        (".git/x.md", "classified"),
        ("__MACOSX/ok.md", "classified"),
    ];
    zip(&folder, "../a.zip", &entries);
    let mut client = folder.serve(&["wikimounts=(name: z, root: a.zip)"]);
    assert_eq!(client.call("list", json!({}))["pages"], json!(["@z/ok.md", "@z/win/style.md"]));
    assert_eq!(client.find("classified"), NOTHING);
    assert_eq!(each(&client.call("context", json!({}))["warnings"], "").len(), 5);
    for path in ["@z/../up.md", "@z/root.md", "@z/link.md", "@z/bomb.md"] {
        assert!(client.attempt("read", json!({"path": path})).is_err(), "{path}");
    }
}

#[test]
fn a_replaced_archive_is_served_and_a_broken_one_is_refused() {
    let folder = Folder::with([("../broken.zip", "not an archive")]);
    zip(&folder, "../a.zip", &[("a.md", "alpha")]);
    let mut client = folder.serve(&["wikiroot=a.zip"]);
    assert_eq!(client.find("alpha"), ["a.md"]);
    zip(&folder, "../a.zip", &[("b.md", "alpha")]);
    eventually("the new archive is served", || client.find("alpha") == ["b.md"]);

    let refused = run(&mut folder.command(&["wiki", "wikiroot=broken.zip"]));
    assert!(refused.code == 2 && refused.stderr.contains("broken.zip"), "{}", refused.stderr);
}
