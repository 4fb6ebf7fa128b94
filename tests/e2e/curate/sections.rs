//! Merges keep each line in its section. In these texts, `|` parts paragraphs.

use super::{ingest, source};
use crate::support::Folder;

const OPENING: &str = "# Title\n\nAn opening.\n\n";

fn text(paragraphs: &str) -> String {
    format!("{OPENING}{}\n", paragraphs.replace('|', "\n\n"))
}

/// A wiki whose page and source have both changed since `base` was ingested.
fn diverged(base: &str, page: &str, file: &str) -> Folder {
    let folder = source([("a.md", text(base))]);
    ingest(&folder, &[]);
    folder.write("src/a.md", folder.read("src/a.md").replace(&text(base), &text(page)));
    folder.write("../src/a.md", text(file));
    folder
}

#[track_caller]
fn assert_gives(folder: &Folder, options: &[&str], is_ok: bool, expected: &str) {
    let report = ingest(folder, options);
    let page = folder.read("src/a.md");
    assert_eq!(page[page.find(OPENING).unwrap()..], text(expected));
    assert_eq!(report["ok"], is_ok, "{expected}: {report}");
}

#[test]
fn additions_keep_their_sections_and_hard_breaks_merge() {
    for [base, page, file, expected] in [
        ["## A|a|## B|b", "## A|a|note|## B|b", "## A|a|## N|n|## B|b", "## A|a|note|## N|n|## B|b"],
        ["## A|a|## B|b", "## A|a|note|## B|b", "## A|x|## N|n|## B|b", "## A|x|note|## N|n|## B|b"],
        ["## A|a", "## A|a|### Mine|m", "## A|a|more|## N|n", "## A|a|more|### Mine|m|## N|n"],
        ["## A|a", "## A|x|## Mine|m", "## A|a|more", "## A|x|more|## Mine|m"],
        ["## A|a|## B|b", "## A|a|## B|b|## Mine|m", "## A|a", "## A|a|## Mine|m"],
        ["## A|costs 1", "## A|costs 1|note", "## Z|costs 2", "## Z|costs 2|note"],
        ["## A|a|## B|b|## C|c", "## B|b|## A|a|## C|c", "## A|a|## B|b|## C|x", "## B|b|## A|a|## C|x"],
        ["one\ntwo", "one\ntwo|note", "one  \ntwo", "one  \ntwo|note"],
        ["one\ntwo", "mine\ntwo", "one  \ntwo", "mine  \ntwo"],
        ["one  \ntwo", "one  \ntwo|note", "one\ntwo", "one\ntwo|note"],
        ["one\ntwo", "one  \ntwo", "one\nthree", "one  \nthree"],
        // An editor has stripped the spaces.
        ["one  \ntwo", "one\ntwo|note", "first  \ntwo", "first  \ntwo|note"],
    ] {
        assert_gives(&diverged(base, page, file), &[], true, expected);
    }
}

#[test]
fn a_change_without_a_sure_place_is_a_conflict_and_notes_outlast_it() {
    let (plans, swapped) = ("## Free|Help: no|## Pro|Help: no", "## Pro|Help: no|## Free|Help: no");
    let changed = "## Free|Help: no|## Pro|Help: yes";
    let added = "## Free|Help: no|## Pro|Help: no|more";
    for [base, page, file, taken] in [
        [plans, swapped, changed, changed],
        [plans, swapped, added, added],
        [plans, changed, swapped, swapped],
        [plans, added, swapped, "## Pro|Help: no|more|## Free|Help: no"],
        ["## A|a|## B|b|## C|c", "## A|a|## B|b|note|## C|c", "## A|a|## C|c", "## A|a|## C|c"],
        ["## A|a|## B|b", "## A|a|## B|b|### Mine|m", "## A|a", "## A|a"],
        ["## A|a|## B|b", "## A|a", "## A|a|## B|b|more", "## A|a|## B|b|more"],
        [
            "It is 10.\nEnd.",
            "Call Bob first\nIt is 11.\nEnd.",
            "It is 12.\nEnd.",
            "Call Bob first\nIt is 12.\nEnd.",
        ],
        [
            "Price is 10.",
            "Ask the price.|Price is 11.|Checked.",
            "Price is 12.",
            "Ask the price.|Price is 12.|Checked.",
        ],
    ] {
        let folder = diverged(base, page, file);
        for _ in 0..2 {
            assert_gives(&folder, &[], false, page);
        }
        assert_gives(&folder, &["ingesttakesource=a.md"], true, taken);
    }
}
