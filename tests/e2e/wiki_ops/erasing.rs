//! `maintain op=erase`.

use serde_json::{Value, json};

use super::{STORE, content, errors, move_to, serve, start, start_managed};
use crate::support::{Client, Folder, Random, each, files_below};

/// The files below `path` that have `word`, in any letter case.
fn holders(folder: &Folder, path: &str, word: &str) -> Vec<String> {
    let has_word = |bytes: &[u8]| String::from_utf8_lossy(bytes).to_lowercase().contains(word);
    let files = files_below(&folder.path(path)).into_iter().filter(|(_, bytes)| has_word(bytes));
    files.map(|(path, _)| path.display().to_string()).collect()
}

#[track_caller]
fn maintain(client: &mut Client, op: &str, path: &str) -> Value {
    client.call("maintain", json!({"op": op, "path": path}))
}

#[test]
fn every_version_goes_under_every_name_and_other_changes_can_still_be_undone() {
    let (folder, mut client) =
        start([("in/a.md", "heron one\n"), ("b.md", "[a](in/a.md)\n"), ("c.md", "c\n")]);
    client.call("edit", json!({"path": "in/a.md", "content": "# Heron\n\nheron two [c](../c.md)"}));
    let other = client.call("edit", json!({"path": "c.md", "content": "stork"}))["id"].take();
    move_to(&mut client, "in", "out/deep");
    move_to(&mut client, "out/deep/a.md", "Été.md");
    maintain(&mut client, "delete", "Été.md");
    client.call("maintain", json!({"op": "undo"}));
    move_to(&mut client, "Été.md", "last.md");
    let deletion = maintain(&mut client, "delete", "last.md")["id"].take();
    folder.write(&format!("{STORE}/00000000-9/old-0"), "heron, half pruned");

    let before = files_below(&folder.path(""));
    let dry = client.call("maintain", json!({"op": "erase", "path": "LAST", "dryRun": true}));
    assert!(dry["diff"].as_str().unwrap().starts_with("erase in/a.md from change 1\n"), "{dry}");
    assert_eq!(files_below(&folder.path("")), before);

    let erased = maintain(&mut client, "erase", "last.md");
    assert_eq!([&erased["copies_erased"], &dry["copies_erased"], &erased["leftovers_erased"]], [5, 5, 1]);
    assert_eq!(holders(&folder, "", "heron"), [""; 0]);
    assert_eq!(maintain(&mut client, "erase", "last.md")["copies_erased"], 0);
    assert_eq!(client.call("maintain", json!({"op": "history"}))["changes"][0]["erased"], true);
    let refusal = client.failure("conflict", "maintain", json!({"op": "undo", "id": deletion}));
    assert!(refusal.contains("has been erased"), "{refusal}");
    client.call("maintain", json!({"op": "undo", "id": other}));
    assert_eq!(folder.read("c.md"), "c\n");
}

#[test]
fn a_page_that_once_had_the_name_keeps_its_history_and_a_move_stays_undoable() {
    let (folder, mut client) = start([("a.md", "stork [t](t.md)\n"), ("t.md", "t\n")]);
    move_to(&mut client, "a.md", "d/kept.md");
    client.call("edit", json!({"path": "a.md", "content": "heron"}));
    maintain(&mut client, "delete", "a.md");
    assert_eq!(maintain(&mut client, "erase", "a.md")["copies_erased"], 1);
    assert!(holders(&folder, "", "heron").is_empty() && !holders(&folder, STORE, "stork").is_empty());

    let erased = maintain(&mut client, "erase", "d/kept.md");
    assert!(each(&erased["not_erased"], "")[0].contains("`d/kept.md` now"), "{erased}");
    assert!(holders(&folder, STORE, "stork").is_empty());
    client.call("maintain", json!({"op": "undo", "id": 1}));
    assert_eq!((folder.read("a.md").as_str(), errors(&mut client)), ("stork [t](t.md)\n", json!([])));
}

#[test]
fn a_page_is_followed_through_a_persons_rename_and_found_by_an_earlier_name() {
    let (folder, mut client) = start([("a.md", "heron one\n"), ("f/b.md", "stork\n")]);
    client.call("edit", json!({"path": "a.md", "content": "heron two"}));
    folder.rename("a.md", "by-hand.md");
    maintain(&mut client, "delete", "by-hand.md");
    move_to(&mut client, "f", "g");
    maintain(&mut client, "delete", "g/b.md");
    maintain(&mut client, "erase", "by-hand.md");
    maintain(&mut client, "erase", "f/b.md");
    assert!(holders(&folder, "", "heron").is_empty() && holders(&folder, "", "stork").is_empty());
}

#[test]
fn the_reply_names_what_still_holds_the_text_until_that_is_gone() {
    let page = "---\ntitle: Plan\ndescription: About the heron\n---\n";
    let (folder, mut client) = start_managed(&[("hr/a.md", page), ("hr/b.md", "b"), (".git/HEAD", "")]);
    client.call("maintain", json!({"op": "indexes"}));
    maintain(&mut client, "delete", "hr/a.md");
    let left = maintain(&mut client, "erase", "hr/a.md")["not_erased"].to_string();
    assert!(["`hr/index.md`", "`log.md`", "Git"].iter().all(|place| left.contains(place)), "{left}");

    client.call("maintain", json!({"op": "indexes"}));
    assert!(!maintain(&mut client, "erase", "hr/a.md")["not_erased"].to_string().contains("index.md"));
    assert_eq!(holders(&folder, "", "heron"), [""; 0]);
}

#[test]
fn the_kept_index_and_the_saved_graph_lose_the_page() {
    let others =
        (0..20).map(|number| (format!("p{number}.md"), "Some other words to fill the segment. [a](a.md)"));
    let folder = Folder::with(others.chain([("a.md".to_owned(), "# Heron\n")]));
    let mut client = serve(&folder, &["wikiindexdir=index", "usewikigraph=true"]);
    client.call("graph_build", json!({}));
    maintain(&mut client, "delete", "a.md");
    assert!(!holders(&folder, "../index", "heron").is_empty());
    maintain(&mut client, "erase", "a.md");
    assert_eq!([holders(&folder, "../index", "heron"), holders(&folder, "", "heron")], [[""; 0]; 2]);
    assert_eq!(client.find("segment").len(), serve(&folder, &["wikiindexdir=index"]).find("segment").len());
}

#[test]
fn a_mistaken_path_is_said_to_be_unknown_and_creates_no_history() {
    let (folder, mut client) = start([("d/a.md", "a")]);
    for typo in ["typo.md", "typo", "[[typo]]"] {
        client.failure("not-found", "maintain", json!({"op": "erase", "path": typo}));
    }
    assert!(each(&maintain(&mut client, "erase", "a")["warnings"], "")[0].contains("has no version"));
    client.failure("invalid-argument", "maintain", json!({"op": "erase", "path": "d"}));
    client.failure("invalid-argument", "maintain", json!({"op": "erase"}));
    assert!(!folder.path(STORE).exists());
}

#[test]
fn a_page_is_erased_by_its_name_or_a_link() {
    for (name, is_deleted) in [("Kyoto", true), ("Kyoto", false), ("[[kyoto]]", true), ("[[Kyoto]]", false)] {
        let (folder, mut client) = start([("trips/Kyoto.md", "heron"), ("b.md", "b")]);
        client.call("edit", json!({"path": "trips/Kyoto.md", "content": "stork"}));
        if is_deleted {
            maintain(&mut client, "delete", "trips/Kyoto.md");
        }
        assert_eq!(maintain(&mut client, "erase", name)["copies_erased"], 1 + usize::from(is_deleted));
        assert_eq!(holders(&folder, "", "heron"), [""; 0]);
    }
}

#[test]
fn a_live_page_wins_over_a_deleted_namesake_for_undo_but_not_for_erase() {
    let (folder, mut client) = start([("old/Reading.md", "gone"), ("new/Reading.md", "one")]);
    client.call("edit", json!({"path": "new/Reading.md", "content": "two"}));
    maintain(&mut client, "delete", "old/Reading.md");
    client.failure("ambiguous", "maintain", json!({"op": "erase", "path": "Reading"}));
    maintain(&mut client, "undo", "Reading");
    assert_eq!(folder.read("new/Reading.md"), "one");
}

#[test]
fn a_title_leaves_the_copies_of_indexes_that_have_no_summary() {
    for page in ["hr/a.md", "hr/sub/index.md"] {
        let (folder, mut client) = start_managed(&[(page, "# Heron\n"), ("hr/b.md", "b")]);
        client.call("maintain", json!({"op": "indexes"}));
        assert!(folder.read("hr/index.md").contains("Heron"));
        maintain(&mut client, "delete", page);
        client.call("maintain", json!({"op": "indexes"}));
        maintain(&mut client, "erase", page);
        assert_eq!(holders(&folder, STORE, "heron"), [""; 0], "{page}");
    }
}

#[test]
fn either_name_erases_a_page_with_its_stub_or_after_a_persons_rename() {
    for (name, is_by_hand) in [("a.md", false), ("b.md", false), ("a.md", true), ("b.md", true)] {
        let (folder, mut client) = start([("a.md", "---\ndescription: heron\n---\nheron one\n")]);
        client.call("edit", json!({"path": "a.md", "append": true, "content": "heron two"}));
        if is_by_hand {
            folder.rename("a.md", "b.md");
        } else {
            client
                .call("maintain", json!({"op": "move", "path": "a.md", "to": "b.md", "leaveRedirect": true}));
            maintain(&mut client, "delete", "a.md");
        }
        maintain(&mut client, "delete", "b.md");
        maintain(&mut client, "erase", name);
        assert_eq!(holders(&folder, "", "heron"), [""; 0], "{name}, by hand: {is_by_hand}");
    }
}

#[test]
fn copies_of_other_pages_that_have_its_lines_are_named() {
    let pages = [
        ("a.md", "The heron is grey.\n"),
        ("b.md", "More.\nThe heron is grey.\n"),
        ("c.md", "Other words.\n"),
    ];
    let (_folder, mut client) = start(pages);
    for (page, _) in pages {
        maintain(&mut client, "delete", page);
    }
    let left = maintain(&mut client, "erase", "a.md")["not_erased"].to_string();
    assert!(left.contains("copies of `b.md`") && !left.contains("c.md"), "{left}");
}

#[test]
fn after_any_moves_and_edits_only_the_erased_pages_word_leaves_the_history() {
    const WORDS: [&str; 3] = ["heron", "stork", "crane"];
    for seed in 1..=5 {
        let (folder, mut client) =
            start(WORDS.iter().enumerate().map(|(at, word)| (format!("d/p{at}.md"), word)));
        let path_of =
            |word: &str| content(&folder).into_iter().find(|(_, text)| text.contains(word)).unwrap().0;
        let mut random = Random(seed);
        for word in WORDS {
            client.call("edit", json!({"path": path_of(word), "append": true, "content": "first"}));
        }
        for step in 0..15 {
            let page = path_of(random.pick(&WORDS));
            let place = random.pick(&["d", "e", "e/f"]);
            // A move onto a place that is taken is refused, which is as good a step as any.
            let _ = match random.below(4) {
                0 => client.attempt("edit", json!({"path": page, "append": true, "content": step})),
                1 => client.attempt(
                    "maintain",
                    json!({"op": "move", "path": page.rsplit_once('/').unwrap().0, "to": place}),
                ),
                2 => client.attempt(
                    "maintain",
                    json!({"op": "move", "path": page, "to": format!("{place}/p{}.md", random.below(3))}),
                ),
                _ => {
                    maintain(&mut client, "delete", &page);
                    Ok(client.call("maintain", json!({"op": "undo"})))
                }
            };
        }
        let page = path_of("heron");
        maintain(&mut client, "delete", &page);
        let others = [holders(&folder, STORE, "stork"), holders(&folder, STORE, "crane")];
        maintain(&mut client, "erase", &page);
        assert_eq!(holders(&folder, "", "heron"), [""; 0], "seed {seed}");
        assert_eq!(
            [holders(&folder, STORE, "stork"), holders(&folder, STORE, "crane")],
            others,
            "seed {seed}"
        );
    }
}
