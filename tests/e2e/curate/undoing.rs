//! Taking an ingestion back.

use serde_json::json;

use super::{assert_no_broken_link, attempt, ingest, pages, report, source, tool};

#[test]
fn one_undo_takes_back_the_pages_the_pruning_and_the_indexes() {
    let folder = source([("a.md", "# A\n\n[B](b.md) and [C](c.md)\n"), ("b.md", "# B\n")]);
    ingest(&folder, &[]);
    let before = pages(&folder);
    std::fs::remove_file(folder.path("../src/b.md")).unwrap();
    folder.write("../src/c.md", "# C\n");
    // By no id, and by that of each of the run's three changes.
    for back in [None, Some(0), Some(1), Some(2)] {
        let changes = ingest(&folder, &["ingestprune=true"])["changes"].take();
        assert_eq!(changes.as_array().unwrap().len(), 1);
        let id = back.map(|back| format!("id={}", changes[0].as_u64().unwrap() - back));
        let undone =
            tool(&folder, &["maintain", "op=undo"].into_iter().chain(id.as_deref()).collect::<Vec<_>>());
        assert_eq!((&undone["orphaned_count"], pages(&folder)), (&json!(0), before.clone()), "{undone}");
        let last = changes[0].as_u64().unwrap();
        assert_eq!(undone["undone_ids"], json!([last - 2, last - 1, last]));
        assert_eq!(undone["deleted"], json!(["src/c.md"]));
        assert!(undone["undone"]["files"].as_u64() >= Some(4), "{undone}");
    }
    report(&folder, "dream", &["dreamwikimode=undo", "dreamwikichanges=2,3"]);
    assert_eq!(Vec::from_iter(pages(&folder).into_keys()), ["AGENTS.md", "index.md"]);
    assert_no_broken_link(&folder);
}

#[test]
fn an_index_that_was_written_since_loses_only_the_rows_of_what_goes() {
    let folder = source([("a.md", "# A\n")]);
    let first = ingest(&folder, &[]);
    folder.write("../other/b.md", "# B\n");
    report(&folder, "ingest", &["ingestsource=other"]);
    tool(&folder, &["maintain", "op=undo", &format!("id={}", first["changes"][0])]);
    assert!(!folder.path("src/a.md").exists() && folder.read("index.md").contains("other/index.md"));
    assert_no_broken_link(&folder);
}

#[test]
fn a_page_that_was_moved_since_is_named() {
    let folder = source([("a.md", "# A\n"), ("b.md", "# B\n")]);
    let id = format!("id={}", ingest(&folder, &[])["changes"][0]);
    let undo = ["maintain", "op=undo", &id, "overwrite=true"];
    tool(&folder, &["maintain", "op=move", "path=src/b.md", "to=t/b.md"]);
    let before = pages(&folder);
    let refused = attempt(&folder, "wiki-ops", &[&["--"], &undo[..]].concat());
    let said = refused.stdout + &refused.stderr;
    assert!(said.contains("`src/b.md` has been moved since, to `t/b.md`"), "{said}");
    assert_eq!(pages(&folder), before);

    tool(&folder, &["maintain", "op=undo"]);
    folder.rename("src/a.md", "mine.md");
    let undone = tool(&folder, &undo);
    assert!(undone["warnings"].to_string().contains("`src/a.md` is no longer there"), "{undone}");
    assert!(!folder.path("src/b.md").exists());
}

#[test]
fn an_ingested_page_is_erased_from_the_history_and_other_runs_stay_undoable() {
    let folder = source([("a.md", "# A\n\n- heron\n"), ("b.md", "# B\n")]);
    ingest(&folder, &[]);
    std::fs::remove_file(folder.path("../src/a.md")).unwrap();
    ingest(&folder, &["ingestprune=true"]);
    folder.write("../src/c.md", "# C\n");
    let id = format!("id={}", ingest(&folder, &[])["changes"][0]);
    let has_word = || {
        let files = crate::support::files_below(&folder.path(""));
        files.into_iter().any(|(_, bytes)| String::from_utf8_lossy(&bytes).contains("heron"))
    };
    assert!(has_word());
    tool(&folder, &["maintain", "op=erase", "path=src/a.md"]);
    assert!(!has_word());
    tool(&folder, &["maintain", "op=undo", &id]);
    assert!(!folder.path("src/c.md").exists() && folder.path("src/b.md").exists());
    assert_no_broken_link(&folder);
}
