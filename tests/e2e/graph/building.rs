use serde_json::{Value, json};

use super::{FILE, ON, concept_model, hinted, neighbours, ops, sample};
use crate::support::model::{Model, Say, text};
use crate::support::{Client, Folder, each, eventually, files_below, project, run};
use crate::wiki::archives::zip;

fn saved(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read(FILE)).unwrap()
}

fn original() -> String {
    std::fs::read_to_string(project().join("tests/samples/graph-v2.json")).unwrap()
}

#[test]
fn the_graph_is_saved_in_the_originals_layout() {
    let folder = sample();
    let built = ops(&folder, &[]).call("graph_build", json!({}));
    let provenance = json!({"EXTRACTED": 12, "INFERRED": 0, "AMBIGUOUS": 0});
    assert_eq!(
        built["structural"],
        json!({"nodes": 11, "edges": 12, "provenance": provenance, "communities": 2})
    );
    let graph = saved(&folder);
    let keys: Vec<_> = graph.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        ["version", "created_at", "nodes", "edges", "summaries", "communities", "semantic_cache", "surprise"]
    );
    assert_eq!(
        graph["nodes"]["alias:shipping"],
        json!({"id": "alias:shipping", "type": "alias", "props": {"value": "Shipping"}})
    );
    assert!(folder.read(".mini-a-wiki-graph/GRAPH_REPORT.md").contains("| Deploy | 5 |"));
    assert!(!each(&ops(&folder, &["wikiopsreadonly=true"]).tools(), "name").contains(&"graph_build"));
}

#[test]
fn a_saved_graph_follows_edits_as_autosave_says() {
    let edit = json!({"path": "alone.md", "content": "[a](tax.md)"});
    let edges = |folder: &Folder| saved(folder)["edges"].as_array().unwrap().len();
    let folder = sample();
    let mut client = ops(&folder, &[ON]);
    client.call("maintain", json!({"op": "move", "path": "credits.md", "to": "old.md"}));
    client.call("reindex", json!({}));
    assert!(!folder.path(FILE).exists());
    client.call("graph_build", json!({}));
    client.call("edit", edit);
    eventually("it is saved", || edges(&folder) == 13);

    // The process ends long before the pause would.
    for (options, due) in [
        (&["wikigraphautosave=off"][..], 13),
        (&["wikigraphautosave=debounced", "wikigraphsavedebouncems=600000"], 15),
    ] {
        let path = format!("path=n{due}.md");
        let words =
            [&["wiki-ops", "wikiroot=wiki", ON], options, &["--", "edit", &path, "content=[a](tax.md)"]]
                .concat();
        assert_eq!((run(&mut folder.command(&words)).code, edges(&folder)), (0, due));
    }
}

#[test]
fn concepts_are_found_once_for_each_text_and_hold_only_while_it_does() {
    let (folder, model) = (sample(), concept_model());
    let options = [ON, "wikigraphsemantic=true", &format!("model={}", model.definition(""))];
    let (mut writer, mut reader) = (ops(&folder, &options), folder.serve(&[ON]));
    let built = writer.call("graph_build", json!({}));
    assert_eq!(
        (&built["changed"], &built["stats"]["provenance"]),
        (&json!(9), &json!({"EXTRACTED": 12, "INFERRED": 4, "AMBIGUOUS": 2}))
    );
    assert!(hinted(&mut reader, json!({})).iter().any(|hint| hint.starts_with("alone.md concept:")));
    assert!(
        neighbours(&mut reader, "concept:airships")[0]
            .starts_with("concept:airships FILLED_WITH concept:</script>")
    );

    writer.call("graph_build", json!({"semantic": false}));
    writer.call("maintain", json!({"op": "move", "path": "canary.md", "to": "tests/bird.md"}));
    assert_eq!(
        (&ops(&folder, &options).call("graph_build", json!({}))["changed"], model.sent().len()),
        (&json!(0), 9)
    );
    folder.write("alone.md", "# Alone\n\nRewritten.\n");
    eventually("its concepts are gone", || neighbours(&mut reader, "alone.md").is_empty());
    assert_eq!(writer.call("graph_build", json!({}))["changed"], 1);
}

#[test]
fn what_a_failing_model_has_found_is_kept() {
    let folder = sample();
    assert!(
        ops(&folder, &[])
            .failure("invalid-option", "graph_build", json!({"semantic": true}))
            .contains("`model`")
    );
    let answer = || text(json!({"concepts": ["Thing"]}));
    let build = |model: Model| {
        ops(&folder, &[&format!("model={}", model.definition(""))])
            .attempt("graph_build", json!({"semantic": true}))
    };
    let script = [answer(), answer()].into_iter().chain(vec![Say::Status(401, "", "no"); 9]);
    assert!(
        build(Model::saying(script)).unwrap_err()["message"].as_str().unwrap().contains("2 pages are saved")
    );
    let built = build(Model::saying([text("Sorry.")].into_iter().chain(vec![answer(); 6]))).unwrap();
    assert_eq!((&built["changed"], &built["failed"]), (&json!(6), &json!(1)));
}

#[test]
fn the_originals_graph_opens_from_a_folder_or_an_archive_and_outlives_a_rebuild() {
    let pages = [("a.md", "# A\n\nA zeppelin.\n"), ("b.md", "# B\n\nOther.\n")];
    let (folder, marked) = (Folder::with(pages), format!("\u{FEFF}{}", original().replace('\n', "\r\n")));
    folder.write(FILE, &marked);
    zip(&folder, "../old.zip", &[pages[0], pages[1], (FILE, &marked)]);
    let check = |root: &str| {
        let mut client = Client::connect(&mut folder.command(&["wiki", root, ON]));
        assert_eq!(hinted(&mut client, json!({})), ["b.md concept:lift"], "{root}");
    };
    check("wikiroot=old.zip");
    check("wikiroot=wiki");
    ops(&folder, &[]).call("graph_build", json!({}));
    check("wikiroot=wiki");
    assert_eq!(saved(&folder)["summaries"]["pages"]["a.md"]["summary"], "About airships.");
    assert!(!folder.read(FILE).contains("gone.md"));
}

#[test]
fn a_damaged_file_is_named_and_replaced_and_a_newer_one_or_a_link_is_left_alone() {
    let folder = sample();
    for (content, cause, is_replaced) in
        [("{\"nodes\": [", "damaged", true), (r#"{"version": 3, "edges": 1}"#, "newer format", false)]
    {
        folder.write(FILE, content);
        let found = folder.serve(&[ON]).call("search", json!({"query": "zeppelin"}));
        assert!(
            found["warnings"].to_string().contains(cause) && each(&found["results"], "path").len() == 4,
            "{found}"
        );
        assert_eq!(ops(&folder, &[]).attempt("graph_build", json!({})).is_ok(), is_replaced);
        assert_eq!(folder.read(FILE) != content, is_replaced);
    }
    assert_eq!(folder.read(&format!("{FILE}.damaged")), "{\"nodes\": [");
    std::fs::remove_dir_all(folder.path(".mini-a-wiki-graph")).unwrap();
    folder.write("../outside/kept", "");
    std::os::unix::fs::symlink("../outside", folder.path(".mini-a-wiki-graph")).unwrap();
    ops(&folder, &[]).failure("unavailable", "graph_build", json!({}));
    assert_eq!(files_below(&folder.path("../outside")).len(), 1);
}

#[test]
fn a_bundle_carries_the_concepts_to_its_readers() {
    use crate::web::site::{Reply, Site};
    let (folder, model) = (sample(), concept_model());
    let mut writer = ops(
        &folder,
        &[ON, &format!("model={}", model.definition("")), "wikiretrievalconfig=(bundlePath: out.zip)"],
    );
    writer.call("graph_build", json!({"semantic": true}));
    writer.call("reindex", json!({}));
    let site = Site::of([(
        "/mini-a-wiki-index.zip",
        Reply::of("application/zip", std::fs::read(folder.path("../out.zip")).unwrap()),
    )]);
    let mut reader = Client::connect(&mut folder.command(&[
        "wiki",
        "wikibackend=http",
        &format!("wikiurl={}", site.url("")),
        "homedir=far",
        ON,
    ]));
    assert_eq!(hinted(&mut reader, json!({})), hinted(&mut folder.serve(&[ON]), json!({})));
    assert_eq!(hinted(&mut reader, json!({})).len(), 4);
}
