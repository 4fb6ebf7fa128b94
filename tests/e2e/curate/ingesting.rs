//! Keeping a section in step with a folder.

use serde_json::json;

use super::{assert_no_broken_link, attempt, ingest, option_for, pages, source, tool};
use crate::support::model::{Model, Say, text};
use crate::support::{Client, Folder, each, files_below};

fn docs() -> Folder {
    source([
        (
            "Guide.md",
            "# Guide\n\nDescale the kettle.\n\nSee [setup](ops/Set%20up.md#linux), [[Set up]], ![plan](plan.png) and [code](../a.rs).\n",
        ),
        (
            "ops/Set up.md",
            "---\ntitle: Set up # by hand\nsource: Ada\n---\n## Linux\n\nBack to [the guide](/Guide.md), or [later](later.md).\n",
        ),
        ("plan.png", "\u{89}PNG"),
        (".hidden.md", "# Hidden"),
        (".gitignore", "built/\n"),
        ("built/out.md", "# Built"),
    ])
}

#[test]
fn pages_carry_provenance_links_follow_and_a_second_run_changes_no_byte() {
    let folder = docs();
    let first = ingest(&folder, &[]);
    assert_eq!((&first["status"], &first["sync_complete"]), (&json!("complete"), &json!(true)));
    assert_eq!(each(&first["written"], ""), ["src/guide.md", "src/ops-set-up.md"]);
    assert_eq!(each(&first["skipped"], "source"), ["plan.png"]);
    let (guide, setup) = (folder.read("src/guide.md"), folder.read("src/ops-set-up.md"));
    let links = "[setup](ops-set-up.md#linux), [[src/ops-set-up|Set up]], ![plan](source:plan.png) and [code](source:../a.rs)";
    assert!(guide.contains(links), "{guide}");
    assert!(
        setup.contains("title: Set up # by hand\n")
            && setup.contains("# Set up\n")
            && setup.contains("(guide.md)"),
        "{setup}"
    );
    let fields = folder.serve(&[]).call("open", json!({"path": "src/ops-set-up.md"}))["frontmatter"].take();
    assert_eq!(
        (&fields["source"], &fields["original_source"], &fields["type"]),
        (&json!("ops/Set up.md"), &json!("Ada"), &json!("reference"))
    );
    assert_eq!(fields["source_hash"].as_str().unwrap().len(), 40);
    assert!(
        folder.read("src/index.md").contains("[Guide](guide.md)")
            && folder.read("log.md").contains("] ingest | 2 page(s)")
    );
    assert_no_broken_link(&folder);

    let before = files_below(&folder.path(""));
    for options in [&[][..], &["ingestforce=true"], &["ingestprune=true"]] {
        assert_eq!(ingest(&folder, options)["status"], "noop");
    }
    assert!(files_below(&folder.path("")) == before);

    folder.write("../src/ops/later.md", "# Later\n");
    assert_eq!(each(&ingest(&folder, &[])["written"], ""), ["src/ops-set-up.md", "src/ops-later.md"]);
    assert!(folder.read("src/ops-set-up.md").contains("[later](ops-later.md)"));
}

#[test]
fn a_dry_run_writes_nothing_and_asks_no_model() {
    let (folder, model) = (docs(), Model::always(text("x")));
    std::fs::remove_dir(folder.path("")).unwrap();
    let planned = ingest(
        &folder,
        &["ingestdryrun=true", "ingestmode=distill", "ingestlayout=source", &option_for(&model)],
    );
    assert_eq!(each(&planned["planned_writes"], ""), ["src/guide.md", "src/ops/set-up.md", "src/plan.md"]);
    assert_eq!(
        (&planned["status"], &planned["sync_complete"], &planned["model_calls"]),
        (&json!("planned"), &json!(false), &json!(3))
    );
    assert!(!folder.path("").exists() && model.sent().is_empty());
    for options in [
        &["ingestsource=nowhere"][..],
        &["ingestsource=src", "ingestsection=../out"],
        &["ingestsource=src", "wikiaccess=ro"],
    ] {
        assert_ne!(attempt(&folder, "ingest", options).code, 0);
        assert!(!folder.path("src").exists() && !folder.path("../out").exists());
    }
}

#[test]
fn an_edited_or_foreign_page_is_a_conflict_whatever_is_forced() {
    let folder = docs();
    folder.write("src/ops-set-up.md", "# Mine\n");
    assert_eq!(each(&ingest(&folder, &[])["conflicts"], "source"), ["ops/Set up.md"]);
    folder.write("src/guide.md", folder.read("src/guide.md").replace("\nDescale", "\nNever descale"));
    folder.write("../src/Guide.md", "# Guide\n\nNew.\n");
    let forced = ingest(&folder, &["ingestforce=true"]);
    assert_eq!(each(&forced["conflicts"], "source"), ["Guide.md", "ops/Set up.md"]);
    assert_eq!(folder.read("src/ops-set-up.md"), "# Mine\n");
    assert!(folder.read("src/guide.md").contains("\nNever descale the kettle.\n"));
    tool(&folder, &["maintain", "op=delete", "path=src/guide.md"]);
    assert_eq!(each(&ingest(&folder, &[])["written"], ""), ["src/guide.md"]);
}

#[test]
fn a_move_new_line_ends_and_a_moved_source_are_no_edits_and_undo_restores() {
    let folder = docs();
    let id = format!("ingestsourceid={}", ingest(&folder, &[])["source_id"].as_str().unwrap());
    tool(&folder, &["maintain", "op=move", "path=src/ops-set-up.md", "to=howto/setup.md"]);
    folder.write("src/guide.md", folder.read("src/guide.md").replace('\n', "\r\n"));
    folder.rename("../src", "../moved");
    for file in ["../moved/Guide.md", "../moved/ops/Set up.md"] {
        folder.write(file, folder.read(file) + "\nMore.\n");
    }
    let (before, moved) = (pages(&folder), ["ingestsource=moved", "ingestsection=src"]);
    assert!(
        super::report(&folder, "ingest", &moved)["conflicts"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("source id")
    );
    tool(&folder, &["maintain", "op=undo"]);
    assert_eq!(pages(&folder), before);
    let again = super::report(&folder, "ingest", &[moved[0], moved[1], &id]);
    assert_eq!(each(&again["written"], ""), ["src/guide.md", "howto/setup.md"], "{again}");
    assert!(folder.read("src/guide.md").contains("(../howto/setup.md#linux)"));
}

#[test]
fn pruning_has_every_guard() {
    let folder =
        source([("a.md", "# A\n\n[B](b.md)\n"), ("b.md", "# B\n"), ("c.md", "# C\n"), ("d.md", "# D\n")]);
    ingest(&folder, &[]);
    let blocked = |options: &[&str], why: &str| {
        let (before, report) = (pages(&folder), ingest(&folder, &[&["ingestprune=true"], options].concat()));
        assert!(report["prune_blocked"].as_str().is_some_and(|own| own.contains(why)), "{report}");
        assert_eq!(pages(&folder), before);
    };
    std::fs::remove_file(folder.path("../src/b.md")).unwrap();
    assert_eq!(each(&ingest(&folder, &[])["missing"], ""), ["b.md"]);
    blocked(&["ingestexclude=d.md"], "other filters");
    blocked(&["ingestmaxfilekb=1"], "size limit");
    folder.write("../src/b.json", "{");
    blocked(&[], "name of a file that is gone");
    std::fs::remove_file(folder.path("../src/b.json")).unwrap();

    // Files that are there keep their pages, whatever is wrong with them.
    folder.write("../src/c.md", "");
    folder.write("../src/d.md", "x".repeat(600 << 10));
    assert_eq!(
        each(&ingest(&folder, &["ingestprune=true", "ingestdryrun=true"])["planned_removals"], ""),
        ["src/b.md"]
    );
    assert_eq!(each(&ingest(&folder, &["ingestprune=true"])["removed"], ""), ["src/b.md"]);
    assert_no_broken_link(&folder);

    std::fs::remove_dir_all(folder.path("../src")).unwrap();
    assert_eq!(
        attempt(&folder, "ingest", &["ingestsource=src", "ingestprune=true", "ingestallowemptyprune=true"])
            .code,
        1
    );
    folder.write("../src/.DS_Store", "");
    blocked(&[], "empty");
    assert_eq!(ingest(&folder, &["ingestprune=true", "ingestallowemptyprune=true"])["counts"]["removed"], 3);
}

#[test]
fn a_model_distils_in_chunks_and_describes_images_and_its_failure_is_one_files() {
    let long = format!(
        "---\nprivate: true\n---\n# Long\n\n{}\n## Two\n{}\n",
        "first ".repeat(30),
        "second ".repeat(25)
    );
    let folder = source([
        ("a.md", long.as_bytes()),
        ("b.md", b"# Cut\n"),
        ("c.png", b"\x89PNG\r\n"),
        ("d.csv", b"a,b\n1,2\n"),
    ]);
    let script = [
        text("---\nprivate: false\n---\nFirst [x](../../etc.md)"),
        text("```markdown\nSecond\n```"),
        Say::Unfinished("Half"),
        text("A red kettle."),
    ];
    let model = Model::saying(script);
    let options = ["ingestmode=distill", "ingestchunkchars=200", "ingestconcurrency=1", &option_for(&model)];
    let report = ingest(&folder, &options);
    assert_eq!(
        (&report["status"], each(&report["failed"], "source")),
        (&json!("partial"), vec!["b.md"]),
        "{report}"
    );
    let page = folder.read("src/a.md");
    assert!(
        page.starts_with("---\nprivate: true\n") && page.contains("(source:../../etc.md)\n\nSecond\n"),
        "{page}"
    );
    assert!(
        folder.read("src/c.md").contains("A red kettle.") && folder.read("src/d.md").contains("| 1 | 2 |")
    );
    assert!(
        !folder.path("src/b.md").exists()
            && model.sent()[3].body.to_string().contains("data:image/png;base64,")
    );
    ingest(&folder, &options);
    assert_eq!(model.sent().len(), 5, "only the failed file is tried again");
    assert_eq!(attempt(&folder, "ingest", &["ingestsource=src", "ingestmode=distill"]).code, 2);
}

#[test]
fn the_tool_reads_only_what_the_operator_allowed() {
    let folder = docs();
    folder.write("../secret/key.md", "# Key\n");
    std::os::unix::fs::symlink(folder.path("../secret"), folder.path("../src/link")).unwrap();
    let serve = |options: &[&str]| {
        Client::connect(&mut folder.command(&[&["wiki-ops", "wikiroot=wiki"], options].concat()))
    };
    assert!(!each(&serve(&[]).tools(), "name").contains(&"ingest"));
    let mut client = serve(&["ingestallow=src"]);
    for source in
        ["secret", "src/../secret", "src/link", "link/key.md", "nowhere", "http://127.0.0.1:9/", "file:///"]
    {
        client.failure("forbidden", "ingest", json!({"source": source}));
    }
    client.failure("forbidden", "absorb", json!({"op": "plan", "spec": "[secret]"}));
    assert_eq!(client.call("ingest", json!({"source": "src"}))["counts"]["written"], 2);
    assert_eq!(client.find("descale kettle"), ["src/guide.md"]);
}

#[test]
fn nothing_withheld_is_published_and_no_text_key_or_link_is_lost_unsaid() {
    let folder = source([
        ("log.md", "# Log\n\nLayoffs\n"),
        ("keys.md", "---\nsource_id: mine\nseal: wax\n---\n# Keys\n\n[Two](p.html#sec-2)\n"),
        ("p.html", "<main><p><a href=\"#sec-2\">Below</a></p><h2 id=\"sec-2\">Two</h2></main>"),
        ("sh.txt", "a[i](x) and [[ -f x ]]"),
    ]);
    folder.write("mine.md", "[Shell](src/sh.md)\n");
    ingest(&folder, &[]);
    assert_eq!(super::tool(&folder, &["lint", "severity=error"])["issues"], json!([]));
    for (page, part) in
        [("log", "private: "), ("keys", "original_seal: wax"), ("sh", "a[i](x) and [[ -f x ]]")]
    {
        let text = folder.read(&format!("src/{page}.md"));
        assert!(text.contains(part), "{text}");
    }
    std::fs::remove_file(folder.path("../src/sh.txt")).unwrap();
    assert_eq!(each(&ingest(&folder, &["ingestprune=true"])["warnings"], "source"), ["mine.md"]);
    let refusing = Model::always(text("Sorry, I cannot help."));
    folder.write("../src/long.md", "# Kettles\n\nDescale monthly.\n");
    let distilled = ingest(&folder, &["ingestmode=distill", "ingestinclude=long", &option_for(&refusing)]);
    assert_eq!(each(&distilled["failed"], "source"), ["long.md"]);
}

#[test]
fn a_readme_hides_no_page_and_a_change_of_case_keeps_the_page() {
    let folder = source([("README.md", "# Read me\n"), ("b.md", "# B\n")]);
    ingest(&folder, &[]);
    assert!(
        folder.read("src/index.md").contains("b.md") && folder.read("src/index.md").contains("readme-md.md")
    );
    std::fs::rename(folder.path("../src/b.md"), folder.path("../src/B.md")).unwrap();
    let report = ingest(&folder, &["ingestprune=true"]);
    assert_eq!((each(&report["written"], ""), &report["counts"]["removed"]), (vec!["src/b.md"], &json!(0)));
    assert!(folder.read("src/b.md").contains("B.md"));
}
