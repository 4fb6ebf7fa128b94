//! Which files an ingestion takes, and what it leaves when it fails.

use serde_json::json;

use super::{attempt, ingest, source};
use crate::support::{Folder, each, files_below, run};

fn docs() -> Folder {
    let files =
        ["a.md", "b.txt", "text/c.md", "text/deep/D.MD", "more/text/e.md", "[id].md", "node_modules/f.md"];
    source(files.map(|file| (file, "Words.\n")))
}

#[test]
fn a_filter_is_a_glob_or_a_part_of_a_path() {
    let folder = docs();
    for (filters, pages) in [
        ("ingestinclude=*.md", "id a more-text-e text-c text-deep-d"),
        ("ingestinclude=text/", "more-text-e text-c text-deep-d"),
        ("ingestinclude=./text", "text-c text-deep-d"),
        ("ingestinclude=/text/deep/", "text-deep-d"),
        ("ingestinclude=/text/", "more-text-e text-c text-deep-d"),
        ("ingestinclude=./", "id a b more-text-e text-c text-deep-d"),
        ("ingestinclude=text/*.md", "text-c"),
        ("ingestinclude=text\\**\\*.md", "text-c text-deep-d"),
        (r#"ingestinclude=["[id].md"]"#, "id text-deep-d"),
        ("ingestinclude=/*.{md,txt} ingestexclude=?id*,node_modules/", "a b"),
    ] {
        let options: Vec<_> = filters.split(' ').chain(["ingestdryrun=true"]).collect();
        let planned = ingest(&folder, &options);
        let expected: Vec<_> = pages.split(' ').map(|page| format!("src/{page}.md")).collect();
        assert_eq!(planned["planned_writes"], json!(expected), "{filters}");
    }
}

#[test]
fn an_ingestion_that_fails_creates_no_file() {
    let folder = docs();
    folder.write("../bad/a.json", "{");
    for (options, complaint) in [
        ("ingestsource=src ingestinclude=a.md,*.rst", "`*.rst` in `ingestinclude` matches no file"),
        ("ingestsource=src ingestexclude=drafts/", "`drafts/` in `ingestexclude` matches no file"),
        ("ingestsource=src ingestinclude=a[", "bad glob"),
        ("ingestsource=src ingestexclude=*", "leaves no file"),
        ("ingestsource=src ingestsection=../out", ""),
        ("ingestsource=src ingestmode=distill", "needs `model`"),
        ("ingestsource=bad", "not JSON"),
    ] {
        for root in ["wikiroot=wiki", "wikiroot=new/wiki"] {
            let words: Vec<_> = ["ingest", root].into_iter().chain(options.split(' ')).collect();
            let ran = run(&mut folder.command(&words));
            assert!(
                ran.code != 0 && (ran.stderr.clone() + &ran.stdout).contains(complaint),
                "{options}: {}",
                ran.stderr
            );
            assert!(
                folder.path("").read_dir().unwrap().next().is_none() && !folder.path("../new").exists(),
                "{options}"
            );
        }
    }
}

#[test]
fn filters_that_made_pages_can_prune_them() {
    let folder = docs();
    ingest(&folder, &["ingestinclude=a.md,*.txt"]);
    assert!(folder.path("AGENTS.md").exists());
    std::fs::remove_file(folder.path("../src/b.txt")).unwrap();
    let pruned = ingest(&folder, &["ingestinclude=a.md,*.txt", "ingestprune=true"]);
    assert_eq!(each(&pruned["removed"], ""), ["src/b.md"]);
    assert!(pruned["warnings"][0]["reason"].as_str().unwrap().contains("matches no file"));
}

#[test]
fn a_file_that_cannot_be_converted_fails_once_for_each_version() {
    let folder = source([("a.md", "# A\n"), ("cut.docx", "PK\u{3}\u{4}"), ("data.json", "{")]);
    assert_eq!(each(&ingest(&folder, &[])["failed"], "source"), ["cut.docx", "data.json"]);
    let before = files_below(&folder.path(""));
    for options in [&[][..], &["ingestdryrun=true"], &["ingestforce=true"]] {
        let again = ingest(&folder, options);
        assert_eq!(
            (&again["ok"], each(&again["skipped"], "source")),
            (&json!(true), vec!["cut.docx", "data.json"])
        );
        assert!(again["skipped"][1]["reason"].as_str().unwrap().contains("not JSON"));
    }
    assert!(files_below(&folder.path("")) == before);
    folder.write("../src/data.json", "{{");
    assert_eq!(attempt(&folder, "ingest", &["ingestsource=src"]).code, 1);
    folder.write("../src/data.json", "{}");
    assert_eq!(each(&ingest(&folder, &[])["written"], ""), ["src/data.md"]);
}
