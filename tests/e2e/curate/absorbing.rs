//! `mini-a absorb`.

use serde_json::{Value, json};

use super::{assert_no_broken_link, attempt, option_for, pages, report};
use crate::support::model::{Model, text};
use crate::support::{Folder, each, files_below};

const SPEC: &str = "absorbspec=[(root: ops, exclude: [old]), (root: dev, tags: [keep], into: eng)]";

fn wikis() -> Folder {
    Folder::with([
        ("home.md", "# Home\n"),
        ("../ops/deploy.md", "# Deploy\n\nUse port 8080. See [backups](db/backup.md) and [old](old/x.md).\n"),
        ("../ops/db/backup.md", "# Backup\n\nNightly.\n"),
        ("../ops/old/x.md", "# X\n"),
        ("../dev/release.md", "---\ntags: [keep]\n---\n# Deploy\n\nTag the commit first.\n"),
        ("../dev/same.md", "---\ntags: [keep]\n---\n# Backup\n\nNightly.\n"),
        ("../dev/other.md", "# Other\n"),
    ])
}

#[track_caller]
fn plan(folder: &Folder, options: &[&str]) -> (String, Value) {
    let planned = report(folder, "absorb", &[&["wikiaccess=rw", "absorbop=plan", SPEC], options].concat());
    (format!("absorbplan={}", planned["id"].as_str().unwrap()), planned)
}

#[track_caller]
fn then(folder: &Folder, op: &str, id: &str) -> Value {
    report(folder, "absorb", &["wikiaccess=rw", &format!("absorbop={op}"), id])
}

#[test]
fn a_plan_is_shown_applied_once_and_deleted() {
    let folder = wikis();
    let before = pages(&folder);
    let (id, planned) = plan(&folder, &[]);
    assert_eq!(each(&planned["writes"], ""), ["ops/db/backup.md", "ops/deploy.md", "eng/release.md"]);
    assert!(then(&folder, "show", &id)["diff"].as_str().unwrap().contains("+Tag the commit first."));
    assert_eq!(attempt(&folder, "absorb", &["absorbop=apply", &id]).code, 1, "it is read-only by default");
    assert_eq!(pages(&folder), before);
    assert_eq!(then(&folder, "apply", &id)["changes"], json!([1]));
    assert!(folder.read("ops/db/backup.md").contains(r#"["ops:db/backup.md","dev:same.md"]"#));
    assert_no_broken_link(&folder);
    assert_eq!(then(&folder, "resume", &id).get("changes"), None);
    assert_eq!(each(&report(&folder, "absorb", &[])["plans"], "state"), ["applied"]);

    folder.write("ops/deploy.md", folder.read("ops/deploy.md") + "Mine.\n");
    for file in ["../ops/deploy.md", "../dev/release.md"] {
        folder.write(file, folder.read(file) + "More.\n");
    }
    let (_, again) = plan(&folder, &[]);
    assert_eq!(each(&again["writes"], ""), ["eng/release.md"]);
    assert!(again["notes"].to_string().contains("edited"));
    assert_eq!(then(&folder, "cancel", &id)["state"], "deleted");
}

#[test]
fn a_stale_changed_or_oversized_plan_is_refused() {
    let refused = |change: &dyn Fn(&Folder, &str), why: &str| {
        let folder = wikis();
        let (id, planned) = plan(&folder, &[]);
        change(&folder, &format!(".mini-a-wiki-absorb/{}.json", planned["id"].as_str().unwrap()));
        let (before, ran) =
            (pages(&folder), attempt(&folder, "absorb", &["wikiaccess=rw", "absorbop=apply", &id]));
        assert!(ran.code == 1 && ran.stderr.contains(why), "{}", ran.stderr);
        assert_eq!(pages(&folder), before);
    };
    refused(&|folder, _| folder.write("../dev/same.md", "# New\n"), "stale");
    refused(&|folder, _| folder.write("eng/release.md", "# Mine\n"), "stale");
    refused(&|folder, file| folder.write(file, folder.read(file).replace("8080", "1")), "changed since");
    refused(&|folder, file| folder.write(file, r#"{"version": 2}"#), "newer");
    let folder = wikis();
    for option in ["absorbmaxpages", "absorbmaxtokens"] {
        assert!(
            attempt(&folder, "absorb", &["wikiaccess=rw", "absorbop=plan", SPEC, &format!("{option}=3")])
                .stderr
                .contains(option)
        );
    }
}

#[test]
fn a_read_only_plan_goes_elsewhere_and_reads_a_file() {
    let folder = wikis();
    folder.write("../specs/take.yaml", "\u{feff}sources:\r\n  - root: ../ops\r\n    query: nightly\r\n");
    let (before, options) = (
        files_below(&folder.path("")),
        ["absorbop=plan", "absorbspec=specs/take.yaml", "absorboutput=plans"],
    );
    assert_eq!(attempt(&folder, "absorb", &options[..2]).code, 2);
    assert_eq!(each(&report(&folder, "absorb", &options)["writes"], ""), ["ops/db/backup.md"]);
    assert!(files_below(&folder.path("")) == before);
}

#[test]
fn a_model_merges_pages_of_one_title_unless_it_loses_their_links() {
    for (reply, is_taken) in [
        ("# Deploy\n\nTag the commit first, then use port 8080. See [backups](db/backup.md).", true),
        ("Nothing.", false),
    ] {
        let (folder, model) = (wikis(), Model::always(text(reply)));
        let (id, planned) = plan(&folder, &[&option_for(&model)]);
        assert_eq!(
            (each(&planned["writes"], ""), !planned["notes"].to_string().contains("follow each other")),
            (vec!["ops/db/backup.md", "ops/deploy.md"], is_taken)
        );
        then(&folder, "apply", &id);
        let page = folder.read("ops/deploy.md");
        assert!(
            page.contains("Tag the commit") && page.contains("8080") && page.contains(reply) == is_taken,
            "{page}"
        );
        assert_eq!(model.sent().len(), 1);
    }
}

#[test]
fn the_first_formats_plan_is_read() {
    let folder = wikis();
    let output =
        format!("absorboutput={}", crate::support::project().join("tests/samples/absorb-1").display());
    let listed = report(&folder, "absorb", &[&output])["plans"][0].take();
    assert_eq!((&listed["state"], &listed["pages"]), (&json!("stale"), &json!(1)));
}

fn platform() -> Folder {
    Folder::with([
        ("home.md", "# Home\n"),
        ("../p/run/a.md", "# A\n\nThe runtime.\n"),
        ("../p/run/b.md", "---\ntags: [ship]\n---\n# B\n"),
        ("../p/run/index.md", "# Listing\n"),
        ("../p/c#/c.md", "---\ntags: [ship]\n---\n# C\n"),
        ("../p/d.md", "---\ntags: [Ship]\n---\n# D\n\nNo runtime here, but for the word.\n"),
        (
            "../p/setup.md",
            "# Setup\n\n## Linux\n\napt\n\n### Keys\n\nplanted\n\n## Linux notes\n\nmore\n\n## Mac\n\nbrew\n",
        ),
    ])
}

#[track_caller]
fn planned(folder: &Folder, source: &str, options: &[&str]) -> Value {
    let spec = format!("absorbspec=[(root: p, {source})]");
    report(folder, "absorb", &[&["wikiaccess=rw", "absorbop=plan", &spec], options].concat())
}

fn written(report: &Value) -> Vec<&str> {
    report["writes"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

#[test]
fn the_originals_selectors_are_united_and_ours_intersected() {
    let folder = platform();
    for (source, taken) in [
        ("id: p, paths: ['run/'], tags: [ship]", &["p/run/a.md", "p/run/b.md", "p/c#/c.md"][..]),
        ("name: p, paths: ['run/'], tags: [ship]", &["p/run/b.md"]),
        ("id: p, into: p, paths: ['run/'], tags: [ship]", &["p/run/b.md"]),
        ("id: p, paths: ['run/'], tags: [ship], match: all", &["p/run/b.md"]),
        ("id: p, all: true, exclude: ['./run' | 'c#' | 'setup.md#keys']", &["p/d.md"]),
        ("exclude: [run | 'c#' | 'setup#renamed']", &["p/d.md"]),
    ] {
        let report = planned(&folder, source, &[]);
        let expected: Vec<_> = taken.iter().copied().filter(|path| !path.contains('#')).collect();
        let found: Vec<_> = written(&report).into_iter().filter(|path| !path.contains('#')).collect();
        assert_eq!(found, expected, "{source}");
        assert_eq!(report.to_string().contains("c.md"), taken.len() > expected.len(), "{source}");
    }
    for (source, why) in [
        ("all: true, tags: [ship]", "match: any"),
        ("id: p, all: false", "needs `paths`"),
        ("exclude: ['run/*']", "no pattern"),
        ("id: p, paths: ['setup.md#lin']", "no page or section"),
        ("id: p, topic: runtime", "needs `model`"),
    ] {
        let spec = format!("absorbspec=[(root: p, {source})]");
        let ran = attempt(&folder, "absorb", &["wikiaccess=rw", "absorbop=plan", &spec]);
        assert!(ran.code != 0 && ran.stderr.contains(why), "{source}: {}", ran.stderr);
    }
}

#[test]
fn a_section_is_taken_alone_unless_it_holds_an_excluded_one() {
    for (exclude, has_linux) in [("setup.md#linux-notes", true), ("setup.md#keys", false)] {
        let folder = platform();
        let source = format!("id: p, paths: ['setup.md#linux' | 'setup.md#mac'], exclude: ['{exclude}']");
        let report = planned(&folder, &source, &[]);
        then(&folder, "apply", &format!("absorbplan={}", report["id"].as_str().unwrap()));
        let page = folder.read("p/setup.md");
        assert!(page.contains("# Setup") && page.contains("brew") && !page.contains("more"), "{page}");
        assert_eq!([page.contains("apt"), page.contains("planted")], [has_linux; 2], "{page}");
    }
}

#[test]
fn the_model_judges_the_pages_that_only_a_topic_finds() {
    let (folder, model) =
        (platform(), Model::choosing(|sent| text(json!({"relevant": sent.has("run/a.md")}))));
    let report = planned(
        &folder,
        "id: p, paths: ['run/b'], topic: 'Runtime planted', exclude: ['setup#keys']",
        &[&option_for(&model)],
    );
    assert_eq!(written(&report), ["p/run/a.md", "p/run/b.md"]);
    assert_eq!(model.sent().len(), 2, "neither the named page nor the excluded one is judged");
}
