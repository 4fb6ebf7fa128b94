use wiki::authoring::with_keys_in_place;
use wiki::page::Page;

use super::base::StoredBase;
use super::{LinkTargets, Merged, OnConflict, Version, merge};

fn parsed(text: &str) -> Page {
    Page::parse("", text.as_bytes())
}

fn stored(text: &str) -> StoredBase {
    let settled = Version::of(&parsed(text), "a.md", &LinkTargets::new([].into_iter())).base();
    StoredBase { settled, disputed: None }
}

fn merged_from(base: &StoredBase, page: &str, source: &str, on_conflict: OnConflict) -> (String, Merged) {
    let base = StoredBase::parse(&base.encoded().unwrap()).unwrap();
    let (page, source, targets) = (parsed(page), parsed(source), LinkTargets::new([].into_iter()));
    let [ours, theirs] = [&page, &source].map(|side| Version::of(side, "a.md", &targets));
    let merged = merge(base.disputed.as_ref().unwrap_or(&base.settled), &ours, &theirs, &[], on_conflict);
    let keys: Vec<_> = merged.keys.iter().map(|(key, value)| (key.as_str(), value.clone())).collect();
    let text = page.text[..page.body_start].to_owned() + &merged.body;
    (with_keys_in_place(&text, &keys).unwrap(), merged)
}

/// Each letter is a line, and `_` a blank one.
fn lines(letters: &str) -> String {
    letters.chars().map(|letter| format!("{letter}\n").replace('_', "")).collect()
}

#[test]
fn changes_that_touch_or_agree_merge() {
    for [base, page, source, expected] in [
        ["abc", "aBc", "abC", "aBC"],
        ["a_b", "a_b_n", "a_B", "a_B_n"],
        ["a_b", "a_b_n", "a_b_s", "a_b_s_n"],
        ["ab", "abn", "ab_s", "abn_s"],
        ["a_b_c", "a_c", "a_b", "a"],
        ["abc", "aBc", "aBC", "aBC"],
        ["a_b", "a_B_n", "a_B", "a_B_n"],
        ["abc", "anbc", "ABc", "AnBc"],
        ["abc", "Abc", "ab_c", "Ab_c"],
        ["t_abc", "t_aBc", "t_bc", "t_Bc"],
        ["abcd", "bacd", "abcD", "bacD"],
    ] {
        let (text, merged) =
            merged_from(&stored(&lines(base)), &lines(page), &lines(source), OnConflict::Report);
        assert_eq!((text, merged.conflicts), (lines(expected), Vec::new()), "{base} {page} {source}");
    }
}

#[test]
fn a_conflict_stays_until_it_is_settled_either_way() {
    for [base, page, source, reported, taken] in [
        ["abcd", "aXcd", "aYcD", "aXcD", "aYcD"],
        ["abc", "aXc", "ac", "aXc", "ac"],
        ["abc", "ac", "aYc", "ac", "aYc"],
        ["abcd", "abncd", "ad", "abncd", "ad"],
        // The page has moved a line past one that the source changes, or one that the source drops.
        ["abcd", "bcda", "abCd", "bcda", "abCd"],
        ["abcd", "bcda", "bcd", "bcda", "bcd"],
    ] {
        let source = lines(source);
        let (text, first) = merged_from(&stored(&lines(base)), &lines(page), &source, OnConflict::Report);
        assert_eq!((&text, first.conflicts.len()), (&lines(reported), 1), "{base} {page}");
        let (again, second) = merged_from(&first.base, &text, &source, OnConflict::Report);
        assert_eq!((&again, &second.conflicts), (&text, &first.conflicts));
        assert_eq!(merged_from(&first.base, &text, &source, OnConflict::TakeSource).0, lines(taken));
        let kept = StoredBase { disputed: None, ..first.base };
        let (later, third) = merged_from(&kept, &text, &format!("z\n{source}"), OnConflict::Report);
        assert_eq!((later, third.conflicts.len()), (format!("z\n{text}"), 0));
    }
}

#[test]
fn keys_merge_one_by_one_and_lists_by_their_items() {
    let base = stored("---\ntags: [a, b]\nprice: 1\nold: x\nplan: free\n---\nText\n");
    let page = "---\ntags: [a, b, mine]\nprice: 1 # checked\nold: x\nplan: team\nowner: Ada\n---\nText\n";
    let source = "---\ntags: [b, theirs]\nprice: 2\nplan: pro\nnew: z\n---\nText\n";
    let (text, merged) = merged_from(&base, page, source, OnConflict::Report);
    assert_eq!(
        text,
        "---\ntags: [b, mine, theirs]\nprice: 2 # checked\nplan: team\nowner: Ada\nnew: z\n---\nText\n"
    );
    assert!(
        super::notice(&merged.conflicts, "a.md")
            .contains("the key `plan` has “team”, the source now has “pro”")
    );
}

#[test]
fn no_random_merge_loses_a_line_or_keeps_a_stale_one_unsaid() {
    let mut state = 7_u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    let mut clean = 0;
    for _ in 0..2000 {
        let base: Vec<_> =
            (0..below(9)).map(|at| format!("{}base {at}\n", ["", "\n"][below(2) as usize])).collect();
        let [page, source] = ["page", "source"].map(|side| {
            let change = |(at, line): (usize, &String)| match below(12) {
                0 => String::new(),
                1 => format!("{side} {at}\n"),
                2 => format!("{line}\n{side} {at}\n"),
                _ => line.clone(),
            };
            base.iter().enumerate().map(change).collect::<String>()
        });
        let (text, merged) = merged_from(&stored(&base.concat()), &page, &source, OnConflict::Report);
        let has = |text: &str, line: &str| text.lines().any(|other| other == line);
        let context = format!("{page:?} {source:?} {text:?}");
        assert!(
            page.lines().filter(|line| line.starts_with("page")).all(|line| has(&text, line)),
            "{context}"
        );
        for line in source.lines().filter(|line| line.starts_with("source")) {
            assert!(
                has(&text, line) || merged.conflicts.iter().any(|conflict| has(&conflict.source, line)),
                "{context}"
            );
        }
        for line in text.lines().filter(|line| line.starts_with("base") && !has(&source, line)) {
            assert!(merged.conflicts.iter().any(|conflict| has(&conflict.page, line)), "{context}");
        }
        let (again, second) = merged_from(&merged.base, &text, &source, OnConflict::Report);
        assert_eq!((&again, second.conflicts.is_empty()), (&text, merged.conflicts.is_empty()), "{context}");
        clean += usize::from(merged.conflicts.is_empty());
    }
    assert!((1000..2000).contains(&clean), "{clean}");
}
