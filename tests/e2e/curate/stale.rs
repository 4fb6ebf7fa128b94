//! Pages whose files have changed and cannot be ingested.

use serde_json::json;

use super::{ingest, pages, source};
use crate::support::each;

const FAQ: &str = "# FAQ\n\nAsk us.\n\nRefunds take 30 days.\n";

#[test]
fn a_page_is_marked_until_its_file_is_mended_or_restored() {
    let too_large = "word ".repeat(110_000);
    for (broken, note, days) in [
        ("---\na: [\n---\n# FAQ\n", "", "30"),
        ("---\na: [\n---\n# FAQ\n", "\nMine.\n", "14"),
        ("", "\nMine.\n", "30"),
        (too_large.as_str(), "", "14"),
    ] {
        let folder = source([("faq.md", FAQ), ("b.md", "# B\n")]);
        ingest(&folder, &[]);
        folder.write("src/faq.md", folder.read("src/faq.md") + note);
        let before = folder.read("src/faq.md");
        folder.write("../src/faq.md", broken);
        for written in [1, 0] {
            let report = ingest(&folder, &[]);
            assert_eq!(each(&report["conflicts"], "source"), ["faq.md"]);
            assert_eq!(
                (&report["sync_complete"], &report["counts"]["written"]),
                (&json!(false), &json!(written))
            );
            let found = folder.serve(&[]).call("retrieve", json!({"query": "refunds"}));
            assert!(found["passages"][0]["sourceConflict"].to_string().contains("out of date"), "{found}");
        }
        folder.write("../src/faq.md", FAQ.replace("30", days));
        assert_eq!(ingest(&folder, &[])["sync_complete"], true);
        let page = folder.read("src/faq.md");
        assert!(page.ends_with(&format!("{days} days.\n{note}")), "{page}");
        assert!(!page.contains("source_conflict") && !page.contains("source_stale"), "{page}");
        assert_eq!(page == before, days == "30", "{page}");
    }
}

#[test]
fn a_mark_is_no_edit_and_a_lower_limit_is_no_change() {
    let folder = source([("faq.md", FAQ.to_owned()), ("long.md", "word ".repeat(400))]);
    ingest(&folder, &[]);
    let long = pages(&folder).remove("src/long.md");
    assert_eq!(ingest(&folder, &["ingestmaxfilekb=1"])["ok"], true);
    assert_eq!(pages(&folder).remove("src/long.md"), long);
    ingest(&folder, &["ingestforce=true"]);

    folder.write("../src/faq.md", "");
    assert_eq!(ingest(&folder, &[])["ok"], false);
    std::fs::remove_file(folder.path("../src/faq.md")).unwrap();
    assert_eq!(each(&ingest(&folder, &["ingestprune=true"])["removed"], ""), ["src/faq.md"]);
}
