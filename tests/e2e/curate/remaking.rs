//! Pages of an older converter, and the comments and speaker notes that no stranger may read.

use serde_json::{Value, json};

use super::{ingest, option_for, pages, report, tool};
use crate::support::model::{Model, text};
use crate::support::{Client, Folder, each, files_below, project};

const SAMPLE: &str = "ingestsourceid=sample";
/// Each comment and note of the sample has the first word. The second is their author, and the third is on a hidden slide.
const PRIVATE: [&str; 3] = ["zebrafish", "quokka", "okapi"];

/// The files of one folder of the sample.
fn sample_part(part: &str) -> impl Iterator<Item = (String, Vec<u8>)> {
    let files = files_below(&project().join("tests/samples/ingested-v1-documents").join(part));
    files.into_iter().map(|(path, bytes)| (path.display().to_string(), bytes))
}

fn documents() -> Folder {
    Folder::with(sample_part("src").map(|(path, bytes)| (format!("../src/{path}"), bytes)))
}

/// The documents, and the pages that the first converter made of them.
fn old_wiki() -> Folder {
    let folder = documents();
    for (path, bytes) in sample_part("wiki") {
        folder.write(&path, bytes);
    }
    folder
}

#[track_caller]
fn replace(folder: &Folder, page: &str, old: &str, new: &str) {
    let text = folder.read(page);
    let (before, after) = text.rsplit_once(old).unwrap_or_else(|| panic!("{old} is not in {text}"));
    folder.write(page, [before, new, after].concat());
}

fn remove_key(folder: &Folder, page: &str, key: &str) {
    let text = folder.read(page);
    folder.write(page, text.split_inclusive('\n').filter(|line| !line.starts_with(key)).collect::<String>());
}

/// All that `wiki-safe` gives for the documents' words, with each result read in the smallest parts and in one.
fn disclosed(folder: &Folder) -> String {
    let mut replies = Vec::new();
    for lines in ["wikirestrictreadlines=1", "wikirestrictreadlines=40"] {
        let options =
            ["wikirestrictprofile=relaxed", "wikirestrictrefch=(type: simple)", "wikirestrictpagecooldown=0"];
        let words = [&["wiki-safe", "wikiroot=wiki", lines], &options[..]].concat();
        let mut client = Client::connect(&mut folder.command(&words));
        for query in
            ["zebrafish", "okapi", "Roadmap", "Team plan", "Questions", "Dosage", "tablets", "Src pages"]
        {
            let found = client.call("search", json!({"query": query}));
            let references = each(&found["results"], "reference");
            assert!(!PRIVATE.contains(&query) || references.is_empty(), "{query} finds {found}");
            replies.extend(
                references.iter().map(|reference| client.call("read", json!({"reference": reference}))),
            );
            replies.push(found["results"].clone());
        }
    }
    Value::from(replies).to_string()
}

#[track_caller]
fn assert_only_insiders_read_remarks(folder: &Folder) {
    let outside = disclosed(folder);
    assert!(outside.contains("10 euros") && outside.contains("with water"), "{outside}");
    let front_matter = ["src/deck.md", "src/memo.md"]
        .map(|page| folder.read(page).split("\n---\n").take(1).collect::<String>());
    for text in [outside, folder.read("src/index.md")].iter().chain(&front_matter) {
        assert!(!PRIVATE.iter().any(|word| text.to_lowercase().contains(word)), "{text}");
    }
    for (query, page) in [("layoffs", "src/deck.md"), ("lawyers", "src/memo.md")] {
        assert_eq!(each(&tool(folder, &["search", &format!("query={query}")])["results"], "path"), [page]);
        assert!(tool(folder, &["read", &format!("path={page}")])["body"].as_str().unwrap().contains(query));
    }
}

#[test]
fn comments_and_notes_are_read_in_the_wiki_and_not_through_wiki_safe() {
    for mode in ["ingestmode=auto", "ingestmode=raw"] {
        let folder = documents();
        let report = ingest(&folder, &[mode]);
        assert!(each(&report["warnings"], "source").contains(&"deck.pptx"), "{report}");
        assert_only_insiders_read_remarks(&folder);
    }
}

#[test]
fn a_slide_about_a_template_s_comments_does_not_uncover_its_notes() {
    let pairs =
        [("{/* a", "*/}"), ("{% comment %}", "{% endcomment %}"), ("{# a", "#}"), ("{::comment}", "{:/}")];
    let page = |(at, (opening, closing))| {
        let text = format!(
            "# Roadmap\n\n{opening}\n\n<!-- Speaker notes: End with {closing}, zebrafish. -->\n\nAt last.\n"
        );
        (format!("{at}.md"), text)
    };
    let outside = disclosed(&Folder::with(pairs.into_iter().enumerate().map(page)));
    assert!(outside.contains("At last") && !outside.contains(PRIVATE[0]), "{outside}");
}

#[test]
fn no_model_that_writes_for_strangers_sees_a_comment() {
    let folder = documents();
    let long = "Zebrafish are never to be named here. ".repeat(20);
    folder.write(
        "../src/long.md",
        format!("Tablets dissolve slowly.\n\n<!-- {long}\n\n{long} -->\n\nTablets keep a year.\n"),
    );
    let model = Model::choosing(|sent| {
        let part: Value = serde_json::from_str(sent.last()).unwrap_or_default();
        text(part["text"].as_str().unwrap_or(r#"{"proposals": []}"#))
    });
    let options =
        ["ingestmode=distill", "ingestchunkchars=200", "ingestexclude=ops.adoc", &option_for(&model)];
    assert_eq!(ingest(&folder, &options)["ok"], true);
    assert_only_insiders_read_remarks(&folder);

    // A dream only shows a model the pages that have been edited and have faults.
    let distillations = model.sent().len();
    replace(&folder, "src/deck.md", "are welcome.", "are welcome, as [this](gone.md) says.");
    report(&folder, "dream", &["dreamwikimode=auto", "wikiaccess=rw", &option_for(&model)]);
    assert!(model.sent()[distillations..].iter().any(|sent| sent.has("are welcome")));
    for sent in model.sent() {
        assert!(!sent.body.to_string().to_lowercase().contains(PRIVATE[0]), "{}", sent.body);
    }
}

#[test]
fn only_the_pages_whose_converter_has_changed_are_made_again() {
    let folder = old_wiki();
    assert!(disclosed_word(&folder, "layoffs"), "the first converter showed notes");
    let remade = ingest(&folder, &[SAMPLE]);
    assert_eq!(remade["written"], json!(["src/app.md", "src/deck.md", "src/memo.md", "src/ops.md"]));
    assert!(folder.read("src/memo.md").replace('μ', "µ").contains("50 µg"));
    assert!(folder.read("src/ops.md").contains("# Operations\n\n## Backups"));
    assert!(folder.read("src/app.md").contains("port: 8080\npassword: <redacted>"));
    assert_only_insiders_read_remarks(&folder);
    assert_eq!(ingest(&folder, &[SAMPLE])["status"], "noop");
}

fn disclosed_word(folder: &Folder, word: &str) -> bool {
    let words = ["wiki-safe", "wikiroot=wiki", "wikirestrictrefch=(type: simple)"];
    let found = Client::connect(&mut folder.command(&words)).call("search", json!({"query": word}));
    found["results"].to_string().contains(word)
}

#[test]
fn a_remade_page_keeps_a_person_s_edits_and_none_of_its_old_notes() {
    let folder = old_wiki();
    replace(&folder, "src/deck.md", "in the room.", "in the room.\n\nAsk Ada for the recording.");
    replace(&folder, "src/deck.md", "down to 4 euros", "down to 3 euros");
    replace(&folder, "src/memo.md", "with water.[^comment-1]", "with water.[^comment-1]\n\nChecked by Ada.");
    replace(&folder, "src/memo.md", "in the dark", "in a dry place");
    replace(&folder, "src/memo.md", "failed twice", "failed three times");
    let remade = ingest(&folder, &[SAMPLE]);
    assert_eq!(remade["status"], "complete", "{remade}");
    let [deck, memo] = ["src/deck.md", "src/memo.md"].map(|page| folder.read(page).replace('μ', "µ"));
    assert!(deck.ends_with("-->\n\nAsk Ada for the recording.\n") && deck.contains("3 euros"), "{deck}");
    let places = ["with water.\n", "Checked by Ada.", "50 µg", "a dry place", "three times"]
        .map(|part| memo.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{memo}");
    assert_only_insiders_read_remarks(&folder);
    let before = pages(&folder);
    assert_eq!(ingest(&folder, &[SAMPLE, "ingestforce=true"])["ok"], true);
    assert_eq!(pages(&folder), before);
}

#[test]
fn a_line_that_both_have_changed_is_a_conflict_whose_notes_stay_hidden_however_it_is_settled() {
    for has_base in [true, false] {
        let folder = old_wiki();
        replace(&folder, "src/memo.md", "holds 50 g", "has 50 g");
        replace(&folder, "src/deck.md", "are welcome.", "are welcome today.");
        if !has_base {
            remove_key(&folder, "src/memo.md", "source_base:");
            remove_key(&folder, "src/deck.md", "source_base:");
            replace(&folder, "src/deck.md", "# Okapi merger\n\nThe okapi offer is ready.\n\n", "");
        }
        let remade = ingest(&folder, &[SAMPLE]);
        assert!(each(&remade["conflicts"], "source").contains(&"memo.docx"), "{remade}");
        // The lines around it are the new converter's, and a later run finds the same conflict.
        assert_eq!(folder.read("src/memo.md").contains("# Dosage\n\n<!-- Comment by Quokka"), has_base);
        assert_eq!(
            each(&ingest(&folder, &[SAMPLE])["conflicts"], "source"),
            each(&remade["conflicts"], "source")
        );
        assert!(!disclosed(&folder).to_lowercase().contains(PRIVATE[0]));
        for page in ["src/memo.md", "src/deck.md"] {
            remove_key(&folder, page, "source_conflict:");
        }
        assert_eq!(ingest(&folder, &[SAMPLE])["ok"], true);
        assert!(folder.read("src/memo.md").contains("has 50 g"));
        assert_only_insiders_read_remarks(&folder);
    }
}

#[test]
fn a_distilled_document_is_distilled_again_and_a_distilled_text_is_not() {
    let folder = old_wiki();
    for page in ["src/memo.md", "src/notes.md", "src/todo.md"] {
        replace(&folder, page, "source_mode: \"normalize\"", "source_mode: \"distill\"");
    }
    let without_model = ingest(&folder, &[SAMPLE]);
    assert_eq!(
        (&without_model["ok"], each(&without_model["skipped"], "source")),
        (&json!(true), vec!["memo.docx"])
    );
    let model = Model::always(text("One tablet holds 50 µg. Tablets are taken with water."));
    let remade = ingest(&folder, &[SAMPLE, &option_for(&model)]);
    assert_eq!((&remade["written"], model.sent().len()), (&json!(["src/memo.md"]), 1), "{remade}");
    assert_only_insiders_read_remarks(&folder);
}
