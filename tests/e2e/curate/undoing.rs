//! Taking an ingestion back.

use serde_json::json;

use super::{assert_no_broken_link, ingest, pages, report, source, tool};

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
