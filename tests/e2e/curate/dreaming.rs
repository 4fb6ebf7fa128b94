//! A wiki's dream, and `wikiman`.

use serde_json::{Value, json};

use super::{assert_no_broken_link, attempt, option_for, pages, report};
use crate::support::model::{Model, text};
use crate::support::{Client, Folder, Terminal, exit_of, files_below};

const AUTO: [&str; 2] = ["dreamwikimode=auto", "wikiaccess=rw"];
const REORG: [&str; 3] = ["dreamwikimode=reorg", "dreamwikireorg=true", "dreamwikiapproval=auto"];
const PROSE: &str =
    "Boil water, add vinegar, wait an hour, rinse twice, and dry the kettle before anybody makes tea again.";

fn untidy() -> Folder {
    Folder::with([
        ("AGENTS.md", "# Rules\n".to_owned()),
        ("log.md", "# Log\n".to_owned()),
        ("kettle.md", format!("\u{feff}# Kettle\r\n\r\n{PROSE}\r\n\r\nSee [tea](teas.md).\r\n")),
        ("tea.md", "# Tea\n\nMind the [kettle](kettle.md).\n".to_owned()),
    ])
}

fn proposing(proposals: Value) -> Model {
    Model::always(text(json!({"proposals": proposals})))
}

#[track_caller]
fn dream(folder: &Folder, model: &Model, options: &[&str]) -> Value {
    report(folder, "dream", &[&[&*option_for(model)], options].concat())["wiki"].take()
}

#[track_caller]
fn undo(folder: &Folder, dreamt: &Value) {
    report(folder, "dream", &["dreamwikimode=undo", &format!("dreamwikichanges={}", dreamt["changes"])]);
}

#[test]
fn a_plan_asks_no_model_and_writes_nothing_and_each_mode_does_its_part() {
    let (folder, model) = (untidy(), proposing(json!([])));
    let before = files_below(&folder.path(""));
    let planned = dream(
        &folder,
        &model,
        &["dreamwikimode=plan", "usewikigraph=true", "wikigraphsemantic=true", "dreamreport=report.json"],
    );
    assert!(planned["diff"].as_str().unwrap().contains("+++ b/index.md"), "{planned}");
    assert_eq!(planned["graph"]["semanticOmissionReason"], "model-free-dry-run");
    assert_eq!(serde_json::from_str::<Value>(&folder.read("../report.json")).unwrap()["wiki"], planned);
    dream(&folder, &model, &[AUTO[0], "dryrun=true"]);
    dream(&folder, &model, &["dreamwikimode=reindex"]);
    assert!(files_below(&folder.path("")) == before);
    dream(&folder, &model, &["dreamwikimode=indexes"]);
    assert!(folder.path("index.md").exists() && !folder.read("tea.md").contains("title:"));
    assert_eq!(dream(&folder, &model, &["dreamwikimode=repair"])["after"]["fixable"], 0);
    dream(&folder, &model, &["dreamwikimode=graph", "usewikigraph=true"]);
    dream(&folder, &model, &[AUTO[0], AUTO[1], "dreamwikillm=false"]);
    assert!(folder.path(".mini-a-wiki-graph/graph.json").exists() && model.sent().is_empty());
    for options in [&AUTO[..1], &REORG[..1], &["dreamwikimode=graph"]] {
        assert_ne!(attempt(&folder, "dream", options).code, 0, "{options:?}");
    }
}

#[test]
fn undoing_a_real_dream_restores_every_byte() {
    let folder = untidy();
    let before = pages(&folder);
    let mending = proposing(json!([
        {"op": "replace", "path": "kettle.md", "oldText": "(teas.md)", "newText": "(tea.md)"},
        {"op": "describe", "path": "tea.md", "description": "How to make tea."},
    ]));
    let mended = dream(&folder, &mending, &AUTO);
    assert!(mended["diff"].as_str().unwrap().contains("+See [tea](tea.md)."), "{mended}");
    assert!(
        mending.sent()[0].has("perhaps")
            && folder.read("kettle.md").contains("(tea.md).\r\n")
            && folder.read("index.md").contains("How to make tea.")
    );
    let moving = proposing(
        json!([{"op": "move", "path": "tea.md", "to": "drinks/tea.md"}, {"op": "tag", "path": "kettle.md", "tags": ["home"]}]),
    );
    let moved = dream(
        &folder,
        &moving,
        &[&REORG[..], &["dreamwikiorganize=topics", "dreamwikiinstructions=Few folders"]].concat(),
    );
    assert!(
        folder.path("drinks/index.md").exists()
            && folder.read("kettle.md").contains("home")
            && moving.sent()[0].has("Few folders")
    );
    assert_no_broken_link(&folder);
    undo(&folder, &moved);
    undo(&folder, &mended);
    assert_eq!(pages(&folder), before);
}

#[test]
fn nonsense_escapes_and_deletions_change_nothing() {
    let folder = untidy();
    folder.write("../outside.md", "# Outside\n");
    report(&folder, "dream", &[]);
    let before = (pages(&folder), folder.read("../outside.md"));
    let good = json!({"op": "describe", "path": "tea.md", "description": "Tea."});
    let replace = |path: &str, old: &str, new: &str| json!({"op": "replace", "path": path, "oldText": old, "newText": new});
    let bad = [
        json!({"op": "delete", "path": "tea.md"}),
        json!({"op": "move", "path": "tea.md", "to": "../tea.md"}),
        json!({"op": "move", "path": "tea.md", "to": ".git/tea.md"}),
        json!({"op": "move", "path": "tea.md", "to": "kettle.md"}),
        json!({"op": "move", "path": "tea.md", "to": "x.md", "overwrite": true}),
        replace("../outside.md", "Outside", "Inside"),
        replace("AGENTS.md", "Rules", "None"),
        replace("kettle.md", PROSE, "."),
        replace("kettle.md", "not there", "x"),
        replace("tea.md", "(kettle.md)", "(nowhere.md)"),
    ];
    let replies = bad
        .into_iter()
        .map(|bad| json!({"proposals": [good, bad]}).to_string())
        .chain(["Colourless green ideas".to_owned()]);
    for reply in replies {
        for options in [&AUTO[..], &REORG] {
            let dreamt = dream(&folder, &Model::always(text(&reply)), options);
            assert_eq!(dreamt["ok"], false, "{reply}: {dreamt}");
            assert_eq!((pages(&folder), folder.read("../outside.md")), before, "{reply}");
        }
    }
}

#[test]
fn moves_wait_for_a_person_unless_the_operator_says_otherwise() {
    let (folder, model) =
        (untidy(), proposing(json!([{"op": "move", "path": "tea.md", "to": "drinks/tea.md"}])));
    let (model_option, before) = (option_for(&model), pages(&folder));
    assert_eq!(dream(&folder, &model, &REORG[..2])["dryRun"], true);
    let mut client =
        Client::connect(&mut folder.command(&["wiki-ops", "wikiroot=wiki", REORG[1], &model_option]));
    assert_eq!(client.call("dream", json!({"mode": "reorg"}))["proposals"][0]["to"], "drinks/tea.md");
    assert_eq!(pages(&folder), before);
    let root = format!("wikiroot={}", folder.path("").display());
    let mut terminal =
        Terminal::run(&folder.command(&["dream=true", &root, REORG[0], REORG[1], &model_option]));
    terminal.sees("rename to drinks/tea.md");
    terminal.answer("Make these changes?", "yes\r");
    assert!(exit_of(&mut terminal.child).success() && folder.path("drinks/tea.md").exists());
}

#[test]
fn wikiman_ingests_absorbs_dreams_and_undoes() {
    const MENU: &str = "What next?";
    let folder = untidy();
    folder.write("../src/a.md", "# A\n");
    folder.write("../ops/b.md", "# B\n");
    let typed = |path: &str| folder.path(path).display().to_string();
    let mut terminal = Terminal::run(&folder.command(&["wikiman=true", &format!("wikiroot={}", typed(""))]));
    let mut walk = |steps: &[(&str, &str)], shown: &str| {
        steps.iter().for_each(|(question, keys)| terminal.answer(question, keys));
        terminal.sees(shown);
    };
    let (source, spec) = (format!("{}\r", typed("../src")), format!("['{}']\r", typed("../ops")));
    walk(
        &[(MENU, "ingest\r"), ("source", &source), ("Ingest", "\r"), ("Ingest it?", "yes\r")],
        "status: complete",
    );
    walk(&[(MENU, "absorb\r"), ("Which plan?", "\r"), ("Specification", &spec), ("The plan", "\r")], "+# B");
    walk(&[("The plan", "apply\r")], "state: applied");
    walk(&[(MENU, "dream\r"), ("Dream", "\r")], "+");
    walk(&[(MENU, "undo\r"), ("Which change?", "\r"), ("Undo it?", "yes\r")], "undone");
    terminal.answer(MENU, "quit\r");
    assert!(
        exit_of(&mut terminal.child).success()
            && folder.path("src/a.md").exists()
            && folder.path("ops/b.md").exists()
    );
}

#[test]
fn a_private_page_is_neither_sent_nor_unmarked() {
    let (folder, model, bare) =
        (untidy(), proposing(json!([])), "Private: yes\n\n# Layoffs\n\n[Gone](gone.md)\n");
    folder.write("bare.md", bare);
    dream(&folder, &model, &AUTO);
    dream(&folder, &model, &REORG);
    assert!(model.sent().len() == 2 && model.sent().iter().all(|sent| !sent.has("Layoffs")));
    assert_eq!(folder.read("bare.md"), bare);
}
