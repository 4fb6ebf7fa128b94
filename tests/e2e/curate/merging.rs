//! Ingested pages that people edit.

use std::process::Command;

use serde_json::{Value, json};

use super::{assert_no_broken_link, attempt, ingest, option_for, pages, report, source, tool};
use crate::support::model::{Model, text};
use crate::support::{Client, Folder, each, files_below, project, run};

const FAQ: &str = "# FAQ\n\nAsk us [anything](plans.md).\n\nRefunds are given within 30 days.\n\n\
    Support answers within a day.\n\nWe ship worldwide.\n";
const PLANS: &str = "# Plans\n\n| Plan | Price |\n|---|---|\n| Team | 10 |\n\nCancel at any time.\n";
const SAMPLE: &str = "ingestsourceid=sample";

fn ingested() -> Folder {
    let folder = source([("faq.md", FAQ), ("plans.md", PLANS)]);
    ingest(&folder, &[]);
    folder
}

/// A sample's source, and the wiki that was made from it.
fn sample(name: &str) -> Folder {
    let folder = source([("faq.md", FAQ), ("plans.md", PLANS)]);
    for (path, bytes) in files_below(&project().join("tests/samples").join(name)) {
        folder.write(path.to_str().unwrap(), bytes);
    }
    folder
}

#[track_caller]
fn replace(folder: &Folder, path: &str, old: &str, new: &str) {
    let text = folder.read(path);
    let (before, after) = text.rsplit_once(old).unwrap_or_else(|| panic!("{old} is not in {text}"));
    folder.write(path, [before, new, after].concat());
}

fn body(folder: &Folder, page: &str) -> String {
    folder.read(page).split_once("\n---\n\n").unwrap().1.to_owned()
}

fn editor(folder: &Folder) -> Client {
    Client::connect(&mut folder.command(&["wiki-ops", "wikiroot=wiki"]))
}

#[track_caller]
fn assert_merges(folder: &Folder, options: &[&str]) {
    let merged = ingest(folder, options);
    assert_eq!(merged["status"], "complete", "{merged}");
    let before = pages(folder);
    assert_eq!(ingest(folder, &[options, &["ingestforce=true"]].concat())["ok"], true);
    assert_eq!(pages(folder), before);
}

/// The page says 45 days and has a note, and the source says 14 and has another change.
fn in_conflict() -> Folder {
    let folder = ingested();
    replace(&folder, "src/faq.md", "30 days.", "45 days.\n\nLegal checked this.");
    folder.write("../src/faq.md", FAQ.replace("30", "14").replace("worldwide", "to Europe"));
    assert_eq!(each(&ingest(&folder, &[])["conflicts"], "source"), ["faq.md"]);
    folder
}

#[test]
fn an_edited_page_follows_its_source_again_and_again() {
    let folder = ingested();
    let mut editor = editor(&folder);
    let edited =
        editor.call("edit", json!({"path": "src/faq.md", "append": true, "content": "A note of mine."}));
    assert!(edited["warnings"][0].as_str().unwrap().contains("ingested from `faq.md`"), "{edited}");
    editor.call(
        "edit",
        json!({"path": "src/faq.md", "frontmatter": {"tags": ["mine"], "description": "Help."}}),
    );
    replace(&folder, "src/faq.md", "within a day", "within an hour");
    replace(&folder, "src/plans.md", "| Team | 10 |", "| Team | 10 |\n| Pupils | 0 |");
    for days in ["14", "7"] {
        let faq = FAQ.replace("30", days).replace("worldwide", &format!("to {days} lands"));
        folder.write("../src/faq.md", format!("---\ntags: [t{days}]\n---\n{faq}"));
        folder.write("../src/plans.md", PLANS.replace("10", days));
        assert_merges(&folder, &[]);
        assert_eq!(body(&folder, "src/faq.md"), faq.replace("a day", "an hour") + "A note of mine.\n");
        assert!(folder.read("src/plans.md").contains(&format!("| Team | {days} |\n| Pupils | 0 |\n")));
        let keys = folder.serve(&[]).call("open", json!({"path": "src/faq.md"}))["frontmatter"].take();
        assert_eq!(
            (&keys["tags"], &keys["description"]),
            (&json!(["mine", format!("t{days}")]), &json!("Help."))
        );
    }
}

#[test]
fn line_ends_moves_and_a_lost_history_make_no_conflict() {
    let folder = ingested();
    replace(&folder, "src/faq.md", "worldwide.", "worldwide.\n\nMine, on [plans](plans.md).");
    tool(&folder, &["maintain", "op=move", "path=src/plans.md", "to=sales/prices.md"]);
    tool(&folder, &["maintain", "op=move", "path=src/faq.md", "to=help/more/faq.md"]);
    let as_on_windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    folder.write("help/more/faq.md", as_on_windows(folder.read("help/more/faq.md")));
    std::fs::remove_dir_all(folder.path(".mini-a-wiki-history")).unwrap();
    folder.write("../src/faq.md", as_on_windows(FAQ.replace("Ask us", "Write about")));
    assert_merges(&folder, &[]);
    let page = folder.read("help/more/faq.md");
    assert_eq!(page, as_on_windows(page.replace(['\u{feff}', '\r'], "")));
    assert!(
        page.contains("Write about [anything](../../sales/prices.md)") && page.contains("Mine, on"),
        "{page}"
    );
    assert_no_broken_link(&folder);
}

#[test]
fn a_conflict_shows_wherever_the_page_does_and_blocks_no_pruning() {
    let folder = in_conflict();
    assert!(
        body(&folder, "src/faq.md").contains("45 days") && body(&folder, "src/faq.md").contains("to Europe")
    );
    let mut reader = folder.serve(&[]);
    let shown: [Value; 4] = [
        reader.call("read", json!({"path": "src/faq.md", "compact": true})),
        reader.call("read", json!({"path": "src/faq.md", "startLine": 2, "endLine": 2})),
        reader.call("retrieve", json!({"query": "refunds"}))["passages"][0].take(),
        reader.call("search", json!({"query": "refunds"}))["results"][0].take(),
    ];
    for reply in shown {
        assert!(
            reply["sourceConflict"].as_str().is_some_and(|text| text.contains("within 14 days")),
            "{reply}"
        );
    }
    assert!(reader.call("read", json!({"path": "src/plans.md"})).get("sourceConflict").is_none());

    let before = pages(&folder);
    assert_eq!(ingest(&folder, &[])["status"], "blocked");
    assert_eq!(pages(&folder), before);
    std::fs::remove_file(folder.path("../src/plans.md")).unwrap();
    let pruned = ingest(&folder, &["ingestprune=true"]);
    assert_eq!(
        (each(&pruned["removed"], ""), each(&pruned["conflicts"], "source")),
        (vec!["src/plans.md"], vec!["faq.md"])
    );
    assert_no_broken_link(&folder);
}

#[test]
fn a_conflict_is_settled_in_three_ways_and_stays_settled() {
    for (way, days) in [("keep", "45"), ("take", "14"), ("retype", "14")] {
        let folder = in_conflict();
        match way {
            "keep" => {
                editor(&folder)
                    .call("edit", json!({"path": "src/faq.md", "frontmatter": {"source_conflict": null}}));
            }
            "take" => {
                assert_eq!(attempt(&folder, "ingest", &["ingestsource=src", "ingesttakesource=faq"]).code, 2);
                ingest(&folder, &["ingesttakesource=faq.md"]);
            }
            _ => replace(&folder, "src/faq.md", "45 days", "14 days"),
        }
        assert_eq!(ingest(&folder, &[])["ok"], true, "{way}");
        replace(&folder, "../src/faq.md", "a day", "a week");
        assert_merges(&folder, &[]);
        let page = folder.read("src/faq.md");
        let expected =
            format!("within {days} days.\n\nLegal checked this.\n\nSupport answers within a week.");
        assert!(page.contains(&expected) && !page.contains("source_conflict"), "{way}: {page}");
    }
}

#[test]
fn pruning_leaves_an_edited_page_to_a_person() {
    let folder = source([("a.md", "# A\n"), ("b.md", "# B\n"), ("c.md", "# C\n"), ("d.md", "# D\n")]);
    ingest(&folder, &[]);
    for name in ["a", "b", "c"] {
        std::fs::remove_file(folder.path(&format!("../src/{name}.md"))).unwrap();
    }
    replace(&folder, "src/a.md", "# A", "# Mine");
    replace(&folder, "src/b.md", "# B", "# Mine");
    let first = ingest(&folder, &["ingestprune=true"]);
    assert_eq!(
        (each(&first["removed"], ""), each(&first["conflicts"], "source")),
        (vec!["src/c.md"], vec!["a.md", "b.md"])
    );
    assert!(
        tool(&folder, &["read", "path=src/a.md"])["sourceConflict"].as_str().unwrap().contains("is gone")
    );
    editor(&folder).call("edit", json!({"path": "src/a.md", "frontmatter": {"source_conflict": null}}));
    let second = ingest(&folder, &["ingestprune=true", "ingesttakesource=*"]);
    assert_eq!((each(&second["removed"], ""), &second["sync_complete"]), (vec!["src/b.md"], &json!(true)));
    folder.write("../src/a.md", "# A\n\nBack again.\n");
    assert_merges(&folder, &[]);
    assert_eq!(body(&folder, "src/a.md"), "# Mine\n\nBack again.\n");
}

#[test]
fn a_distilled_page_merges_and_a_standing_conflict_asks_no_model() {
    let folder = source([("a.md", "# Kettle\n\nDescale the kettle every 30 days.\n")]);
    let model = Model::saying([30, 14, 7].map(|days| text(format!("Descale the kettle each {days} days."))));
    let options = ["ingestmode=distill", &option_for(&model)];
    ingest(&folder, &options);
    replace(&folder, "src/a.md", "30 days.", "30 days.\n\nMine.");
    replace(&folder, "../src/a.md", "30", "14");
    assert_eq!(ingest(&folder, &options)["ok"], true);
    assert_eq!(body(&folder, "src/a.md"), "# Kettle\n\nDescale the kettle each 14 days.\n\nMine.\n");
    replace(&folder, "src/a.md", "14 days", "99 days");
    replace(&folder, "../src/a.md", "14", "7");
    for _ in 0..2 {
        assert_eq!(each(&ingest(&folder, &options)["conflicts"], "source"), ["a.md"]);
    }
    assert_eq!(model.sent().len(), 3);
}

#[test]
fn no_reply_holds_the_base_and_a_page_written_back_keeps_it() {
    let folder = ingested();
    let page = folder.read("src/faq.md");
    let base = page.split_once("source_base: \"").unwrap().1.split('"').next().unwrap();
    let hashes = &base[base.len() - 10..];
    let mut reader = folder.serve(&[]);
    let whole = reader.call("read", json!({"path": "src/faq.md", "startLine": 1}));
    for reply in [
        whole.clone(),
        reader.call("open", json!({"path": "src/faq.md"})),
        reader.call("grep", json!({"pattern": "seal:", "contextLines": 3})),
        reader.request("resources/read", json!({"uri": "wiki:src/faq.md"})),
    ] {
        assert!(reply.to_string().contains("source_hash") || reply.to_string().contains("seal"), "{reply}");
        assert!(!reply.to_string().contains(hashes), "{reply}");
    }
    assert_eq!(reader.call("grep", json!({"pattern": hashes}))["matches"], json!([]));
    let content = whole["body"].as_str().unwrap().replace("worldwide", "nowhere");
    editor(&folder).call("edit", json!({"path": "src/faq.md", "content": content, "raw": true}));
    assert!(folder.read("src/faq.md").contains(base));
}

#[test]
fn a_page_without_a_base_gets_one_while_its_file_is_unchanged() {
    let folder = sample("ingested-v0");
    replace(&folder, "src/faq.md", "a day", "an hour");
    assert_merges(&folder, &[SAMPLE]);
    let plans = folder.read("src/plans.md");
    assert!(plans.contains("updated: \"2027-01-01T01:43") && !plans.contains("description"), "{plans}");
    replace(&folder, "../src/faq.md", "30", "14");
    assert_merges(&folder, &[SAMPLE]);
    assert_eq!(body(&folder, "src/faq.md"), FAQ.replace("30", "14").replace("a day", "an hour"));
    assert!(!folder.read("src/faq.md").contains("30 days"));
}

#[test]
fn a_lost_base_comes_from_the_history_or_else_is_a_conflict() {
    for has_history in [true, false] {
        let folder = sample("ingested-v0");
        tool(&folder, &["edit", "path=src/faq.md", "append=true", "content=Mine."]);
        tool(&folder, &["maintain", "op=move", "path=src/faq.md", "to=help/faq.md"]);
        if !has_history {
            std::fs::remove_dir_all(folder.path(".mini-a-wiki-history")).unwrap();
        }
        replace(&folder, "../src/faq.md", "30", "14");
        for options in [&[SAMPLE, "ingestdryrun=true"][..], &[SAMPLE], &[SAMPLE]] {
            assert_eq!(ingest(&folder, options)["ok"], has_history);
        }
        let read = tool(&folder, &["read", "path=help/faq.md"]);
        let current = read[if has_history { "body" } else { "sourceConflict" }].as_str().unwrap();
        assert!(current.contains("14 days") && read["body"].as_str().unwrap().ends_with("Mine.\n"), "{read}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_lost_base_comes_from_git() {
    for is_cloned in [false, true] {
        let folder = sample("ingested-v0");
        let git = |words: &str| {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=a", "-c", "user.email=a@a.example"]).args(words.split(' '));
            let ran = run(git.current_dir(folder.path("../src")));
            assert_eq!(ran.code, 0, "{}", ran.stderr);
            ran.stdout.trim().to_owned()
        };
        for words in ["init -q", "add .", "commit -qm one"] {
            git(words);
        }
        if is_cloned {
            replace(
                &folder,
                "src/faq.md",
                "source_ref: \"src\"",
                &format!("source_ref: \"{}\"", git("rev-parse HEAD")),
            );
        }
        replace(&folder, "src/faq.md", "a day", "an hour");
        replace(&folder, "../src/faq.md", "30", "14");
        git("commit -qam two");
        let scheme = if is_cloned { "file://" } else { "" };
        let address = format!("ingestsource={scheme}{}", folder.path("../src").display());
        assert_eq!(report(&folder, "ingest", &[&address, SAMPLE])["ok"], true);
        assert_eq!(body(&folder, "src/faq.md"), FAQ.replace("30", "14").replace("a day", "an hour"));
    }
}

#[test]
fn the_first_format_of_a_base_is_read_and_a_newer_one_is_left_alone() {
    let folder = sample("ingested-v1");
    folder.write("../src/broken.json", "{");
    // The sample's FAQ says 45 days where its source said 14, and its table has a row more.
    folder.write("../src/plans.md", PLANS.replace("10", "12"));
    let merged = ingest(&folder, &[SAMPLE]);
    assert_eq!((&merged["ok"], each(&merged["skipped"], "source")), (&json!(true), vec!["broken.json"]));
    assert_eq!(body(&folder, "src/faq.md"), FAQ.replace("30", "45"));
    assert_eq!(body(&folder, "src/plans.md"), PLANS.replace("10 |", "12 |\n| Pupils | 0 |"));

    replace(&folder, "src/plans.md", "v1:", "v2:");
    folder.write("../src/plans.md", PLANS);
    let before = pages(&folder);
    assert!(ingest(&folder, &[SAMPLE])["failed"][0]["reason"].as_str().unwrap().contains("newer version"));
    assert_eq!(pages(&folder), before);
}
