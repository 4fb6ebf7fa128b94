//! A page that its folder or its site withholds stays withheld, wherever maintenance carries it.

use std::process::Command;

use serde_json::{Value, json};

use super::{over_stdio, query};
use crate::support::model::{Model, text};
use crate::support::{Client, Folder, files_below, run};

const SECRET: &str = "---\ndescription: On zebrafish\n---\n# Plan\n\nzebrafish\n";
const OPEN: &str = "# Open\n\nhalibut\n";
const CASCADE: &str = "---\ntitle: Lab\ncascade: {draft: true}\n---\nSection\n";
const MOUNT: &str = "wikimounts=[(name: old, root: src)]";

/// Each is a site that withholds its `SECRET`, and serves an `open.md` beside these files.
const SITES: [&[(&str, &str)]; 10] = [
    &[("lab/plan.md", SECRET), ("lab/_index.md", CASCADE)],
    &[("lab/plan.md", SECRET), ("lab/_index.md", "---\ncascade: {publishDate: 2999-01-01}\n---\nA\n")],
    &[("lab/plan.md", SECRET), ("lab/_index.md", "---\ncascade: {expiryDate: 2001-01-01}\n---\nA\n")],
    &[("lab/plan.md", SECRET), ("lab/index.md", "---\ndraft: true\n---\nA\n"), ("_index.md", "Home\n")],
    &[("_drafts/plan.md", SECRET)],
    &[
        ("lab/plan.md", SECRET),
        ("hugo.toml", "[[cascade]]\ndraft = true\n[cascade.target]\npath = '/lab/**'"),
    ],
    &[
        ("lab/plan.md", SECRET),
        ("_config.yml", "defaults:\n- scope: {path: lab}\n  values: {published: false}"),
    ],
    &[("lab/plan.md", SECRET), ("_config.yml", "exclude: [lab]")],
    &[("lab/plan.md", SECRET), ("mkdocs.yml", "docs_dir: .\ndraft_docs: |\n  lab/\n")],
    &[("lab/plan.md", SECRET), ("mkdocs.yml", "docs_dir: .\n"), ("lab/.meta.yml", "draft: true")],
];
/// Pages whose own marks would be buried by new front matter.
const BARE_DATES: [&[(&str, &str)]; 2] = [
    &[("plan.md", "Title: Plan\nPublishDate: 2999-01-01\n\n# Plan\n\nzebrafish\n")],
    &[("plan.md", "Title: Plan\nDate: 2999-01-01\n\n# Plan\n\nzebrafish\n")],
];

/// The site's files and `open.md`, below `prefix`.
fn with_site(prefix: &str, site: &[(&str, &str)]) -> Folder {
    Folder::with(
        site.iter().chain(&[("open.md", OPEN)]).map(|(path, text)| (format!("{prefix}{path}"), text)),
    )
}

/// Whether a stranger finds the secret. The open page must be found in any case.
#[track_caller]
fn leaks(folder: &Folder) -> bool {
    let mut stranger = over_stdio(folder, &["wikirestrictprofile=relaxed"]);
    assert_ne!(stranger.call("search", query("halibut"))["results"], json!([]), "the open page is withheld");
    stranger.call("search", query("zebrafish"))["results"] != json!([])
}

#[track_caller]
fn command(folder: &Folder, name: &str, options: &[&str]) -> Value {
    let report = run(&mut folder.command(&[&[name, "wikiroot=wiki"], options].concat())).json();
    assert_eq!(report["ok"], true, "{report}");
    report
}

#[track_caller]
fn ingest(folder: &Folder, options: &[&str]) -> Value {
    command(folder, "ingest", &[&["ingestsource=src"], options].concat())
}

fn editor(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut folder.command(&[&["wiki-ops", "wikiroot=wiki"], options].concat()))
}

fn moving(from: &str, to: &str) -> Value {
    json!({"op": "move", "path": from, "to": to})
}

#[track_caller]
fn assert_refused(folder: &Folder, operation: Value, page: &str) {
    let before = files_below(&folder.path(""));
    let refusal = editor(folder, &[]).attempt("maintain", operation.clone());
    let refusal = refusal.expect_err(&operation.to_string()).to_string();
    assert!(refusal.contains(page) && refusal.contains("private: true"), "{operation}: {refusal}");
    assert!(files_below(&folder.path("")) == before && !leaks(folder), "{operation}");
}

/// Whether any page of the wiki has the secret, so that there is something to withhold.
fn holds_secret(folder: &Folder) -> bool {
    let files = files_below(&folder.path(""));
    files.iter().any(|(path, bytes)| {
        !path.to_string_lossy().starts_with('.') && String::from_utf8_lossy(bytes).contains("\nzebrafish")
    })
}

#[test]
fn ingestion_keeps_what_a_site_withholds() {
    for site in SITES.iter().chain(&BARE_DATES) {
        let folder = with_site("../src/", site);
        ingest(&folder, &[]);
        assert!(holds_secret(&folder) && !leaks(&folder), "{site:?}");
        assert_eq!(ingest(&folder, &[]).get("changes"), None, "{site:?}");
    }
}

#[test]
fn ingestion_of_a_part_of_a_site_keeps_its_marks() {
    let site = [("lab/_index.md", CASCADE), ("lab/deep/plan.md", SECRET)];
    for options in [
        &["ingestsource=src", "ingestinclude=plan.md"][..],
        &["ingestsource=src/lab/deep"],
        &["ingestsource=src/lab/deep/plan.md"],
    ] {
        let folder = with_site("../src/", &site);
        folder.write("open.md", OPEN);
        command(&folder, "ingest", options);
        assert!(holds_secret(&folder) && !leaks(&folder), "{options:?}");
    }
}

#[test]
#[ignore = "needs git"]
fn ingestion_of_a_repository_finds_the_site_in_its_folder() {
    let folder = with_site("../src/docs/", &[("lab/plan.md", SECRET), ("_config.yml", "exclude: [lab]")]);
    for words in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Start"]] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]);
        assert!(git.args(words).current_dir(folder.path("../src")).status().unwrap().success());
    }
    command(&folder, "ingest", &[&format!("ingestsource=file://{}", folder.path("../src").display())]);
    assert!(holds_secret(&folder) && !leaks(&folder));
}

#[test]
fn an_ingested_page_follows_its_sites_marks_while_its_file_stays_the_same() {
    for is_edited in [false, true] {
        let folder = with_site("../src/", &[("lab/plan.md", SECRET)]);
        ingest(&folder, &[]);
        assert!(leaks(&folder));
        if is_edited {
            folder.write("src/lab-plan.md", folder.read("src/lab-plan.md") + "\nMine.\n");
        }
        for (exclude, is_served) in [("[lab]", false), ("[]", true)] {
            folder.write("../src/_config.yml", format!("exclude: {exclude}"));
            ingest(&folder, &["ingestinclude=*.md"]);
            let page = folder.read("src/lab-plan.md");
            assert_eq!(page.contains("private: true"), !is_served, "{page}");
            assert_eq!(page.contains("Mine."), is_edited);
            assert_eq!(leaks(&folder), is_served);
        }
    }
}

#[test]
fn an_ingested_cascade_covers_no_other_page() {
    let folder =
        Folder::with([("../src/_index.md", CASCADE), ("../src/plan.md", SECRET), ("src/mine.md", OPEN)]);
    ingest(&folder, &["ingestlayout=source"]);
    assert!(folder.path("src/_index.md").exists() && holds_secret(&folder) && !leaks(&folder));
}

#[test]
fn a_configuration_that_cannot_be_read_is_named_by_ingestion() {
    let folder =
        Folder::with([("../src/_config.yml", "exclude: [a"), ("../src/plan.md", SECRET), ("open.md", OPEN)]);
    let report = ingest(&folder, &[]);
    assert!(report["warnings"].to_string().contains("_config.yml cannot be read"), "{report}");
    assert!(holds_secret(&folder) && !leaks(&folder));
}

#[test]
fn absorption_keeps_what_a_site_withholds() {
    for site in SITES.iter().chain(&BARE_DATES) {
        let folder = with_site("../src/", site);
        let spec = "absorbspec=[(root: src, paths: [open.md, PAGE])]".replace("PAGE", site[0].0);
        let planned = command(&folder, "absorb", &["wikiaccess=rw", "absorbop=plan", &spec]);
        let plan = format!("absorbplan={}", planned["id"].as_str().unwrap());
        command(&folder, "absorb", &["wikiaccess=rw", "absorbop=apply", &plan]);
        assert!(holds_secret(&folder) && !leaks(&folder), "{site:?}");
    }
}

#[test]
fn a_copy_keeps_what_its_mount_withholds() {
    for site in SITES {
        for path in ["@old".to_owned(), format!("@old/{}", site[0].0)] {
            let folder = with_site("../src/", site);
            folder.write("open.md", OPEN);
            let mut editor = editor(&folder, &[MOUNT]);
            let copy = json!({"op": "copy", "path": path, "to": "copied"});
            editor.call("maintain", copy.clone());
            assert!(holds_secret(&folder) && !leaks(&folder), "{path} of {site:?}");
            assert_eq!(editor.call("maintain", copy)["pages_copied"], 0, "{path} of {site:?}");
        }
    }
}

#[test]
fn a_copy_that_takes_the_cascade_along_changes_no_byte() {
    let folder = with_site("../src/", SITES[0]);
    editor(&folder, &[MOUNT]).call("maintain", json!({"op": "copy", "path": "@old"}));
    assert_eq!(folder.read("lab/plan.md"), SECRET);
    assert!(!leaks(&folder));

    folder.write("../src/lab/_index.md", "Section\n");
    let copy = json!({"op": "copy", "path": "@old/lab/_index.md", "overwrite": true});
    let refusal = editor(&folder, &[MOUNT]).attempt("maintain", copy).unwrap_err().to_string();
    assert!(refusal.contains("lab/plan.md") && !leaks(&folder), "{refusal}");
}

#[test]
fn a_page_leaves_what_withholds_it_only_with_a_mark_of_its_own() {
    for site in SITES {
        let (folder, page) = (with_site("", site), site[0].0);
        assert_refused(&folder, moving(page, "out/"), page);
        let mut editor = editor(&folder, &[]);
        let renamed = page.replace("plan", "idea");
        editor.call("maintain", moving(page, &renamed));
        folder.write(&renamed, SECRET.replacen("---\n", "---\nprivate: true\n", 1));
        editor.call("maintain", moving(&renamed, "out/"));
        assert!(!leaks(&folder), "{site:?}");
    }
}

#[test]
fn a_draft_is_published_by_saying_so() {
    for (site, is_named) in [(SITES[0], false), (SITES[4], true)] {
        let folder = with_site("", site);
        folder.write(site[0].0, SECRET.replacen("---\n", "---\ndraft: false\n", 1));
        let moved = editor(&folder, &[]).call("maintain", moving(site[0].0, "out/"));
        assert_eq!(moved["warnings"].to_string().contains(site[0].0), is_named, "{moved}");
        assert!(leaks(&folder));
    }
    let folder = with_site("", SITES[1]);
    folder.write("lab/plan.md", SECRET.replacen("---\n", "---\ndraft: false\n", 1));
    assert_refused(&folder, moving("lab/plan.md", "out/"), "lab/plan.md");
}

#[test]
fn a_folder_moves_if_its_rules_go_along() {
    for (at, site) in SITES.iter().enumerate() {
        let (folder, from) = (with_site("", site), site[0].0.trim_end_matches("/plan.md"));
        if (4..9).contains(&at) {
            assert_refused(&folder, moving(from, "out"), site[0].0);
        } else {
            editor(&folder, &[]).call("maintain", moving(from, "out"));
            assert_eq!(folder.read("out/plan.md"), SECRET);
            assert!(!leaks(&folder), "{site:?}");
        }
    }
}

#[test]
fn what_withholds_other_pages_is_not_taken_away() {
    let deleting = |page| json!({"op": "delete", "path": page});
    for (site, operation) in [
        (SITES[0], deleting("lab/_index.md")),
        (SITES[0], moving("lab/_index.md", "out/")),
        (SITES[0], moving("lab/_index.md", "lab/about.md")),
        (SITES[0], json!({"op": "move", "path": "open.md", "to": "lab/_index.md", "overwrite": true})),
        (SITES[3], deleting("lab/index.md")),
        (SITES[3], deleting("_index.md")),
        (SITES[7], moving("_config.yml", "out/")),
    ] {
        assert_refused(&with_site("", site), operation, "lab/plan.md");
    }
    let folder = with_site("", SITES[0]);
    let mut editor = editor(&folder, &[]);
    editor.call("maintain", deleting("lab/plan.md"));
    editor.call("maintain", deleting("lab/_index.md"));
}

#[test]
fn a_name_that_withholds_is_not_lost() {
    let post = "_posts/2999-01-01-plan.md";
    let folder = with_site("", &[(post, SECRET)]);
    assert_refused(&folder, moving(post, "_posts/plan.md"), post);
    let folder = with_site("../src/", &[(post, SECRET)]);
    ingest(&folder, &[]);
    assert!(holds_secret(&folder) && !leaks(&folder));

    let site = [("lab/plan.md", SECRET), ("eleventy.config.js", ""), ("lab/lab.json", r#"{"draft": true}"#)];
    for operation in [moving("lab", "out"), moving("lab/lab.json", "lab/old.json")] {
        assert_refused(&with_site("", &site), operation, "lab/plan.md");
    }
}

#[test]
fn a_dream_neither_shows_nor_moves_a_withheld_page() {
    for site in [SITES[0], SITES[1], SITES[4], SITES[7]] {
        let (folder, page) = (with_site("", site), site[0].0);
        folder.write(page, format!("{SECRET}\n[a](gone.md)\n"));
        folder.write("open.md", format!("{OPEN}\n[a]({})\n", page.replace("plan", "plam")));
        let model =
            Model::always(text(json!({"proposals": [{"op": "move", "path": page, "to": "plan.md"}]})));
        let model_option = format!("model={}", model.definition(""));
        for mode in ["dreamwikimode=auto", "dreamwikimode=reorg"] {
            let options =
                ["wikiaccess=rw", "dreamwikireorg=true", "dreamwikiapproval=auto", mode, &model_option];
            run(&mut folder.command(&[&["dream", "wikiroot=wiki"], &options[..]].concat()));
        }
        let sent = model.sent();
        assert_eq!(sent.len(), 2, "{site:?}");
        assert!(!sent.iter().any(|request| request.has("zebrafish") || request.has("plan.md")), "{site:?}");
        assert!(folder.path(page).exists() && !leaks(&folder), "{site:?}");
    }
}

#[test]
fn no_index_gets_the_description_of_a_withheld_page() {
    for site in SITES {
        let folder = with_site("", site);
        folder.write("README.md", "# Home\n");
        folder
            .write(&site[0].0.replace("plan", "README"), "---\ndraft: false\npublished: true\n---\n# Lab\n");
        let mut editor = editor(&folder, &[]);
        for op in ["init", "indexes", "repair"] {
            editor.call("maintain", json!({"op": op}));
        }
        for (path, bytes) in files_below(&folder.path("")) {
            let is_page = !path.to_string_lossy().starts_with('.') && !path.ends_with("plan.md");
            assert!(
                !is_page || !String::from_utf8_lossy(&bytes).contains("zebrafish"),
                "{path:?} of {site:?}"
            );
        }
        assert!(!leaks(&folder), "{site:?}");
    }
}

#[test]
fn ingesting_a_part_of_a_site_keeps_the_marks_from_above_it() {
    let targeted = "---\ncascade: [{target: {path: '/docs/lab/**'}, draft: true}]\n---\n";
    for site in [
        &[("mkdocs.yml", "site_name: A"), ("docs/.meta.yml", "draft: true")][..],
        &[("_index.md", targeted), ("docs/_index.md", "Docs")],
        &[("docs/_index.md", "Docs"), ("docs/lab/index.md", "---\ndraft: true\n---\nA\n")],
    ] {
        let folder = Folder::with([("open.md", OPEN), ("../src/docs/lab/plan.md", SECRET)]);
        for (path, text) in site {
            folder.write(&format!("../src/{path}"), text);
        }
        command(&folder, "ingest", &["ingestsource=src/docs/lab"]);
        assert!(!leaks(&folder), "{site:?}");
    }
}
