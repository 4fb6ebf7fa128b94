//! The exports, in the programs that read them.

use std::process::Command;

use serde_json::json;

use super::{MARKUP, ops, sample};
use crate::support::{Folder, each, installed, project, run};

fn exported() -> Folder {
    let folder = sample();
    folder.write(
        "odd.md",
        format!("---\ntitle: {0}\ndescription: {0}\ntags: ['<i>']\n---\n[a](tax.md)\n", json!(MARKUP)),
    );
    let built = ops(&folder, &[]).call("graph_build", json!({"export": "graphml,mermaid,html"}));
    assert_eq!(each(&built["files"], "").len(), 5);
    folder
}

#[test]
#[ignore = "needs networkx"]
fn networkx_reads_the_graphml() {
    let folder = exported();
    let script = "import json, sys, networkx; g = networkx.read_graphml(sys.argv[1]); \
        print(json.dumps([len(g), len(g.edges), {d['name']: d['label'] for d in g.nodes.values()}]))";
    let read = run(Command::new(installed("venv/bin/python"))
        .args(["-c", script])
        .arg(folder.path(".mini-a-wiki-graph/graph.graphml")))
    .json();
    assert_eq!((&read[0], &read[1], &read[2]["doc:odd.md"]), (&json!(13), &json!(14), &json!(MARKUP)));
}

#[test]
#[ignore = "needs Chromium"]
fn the_atlas_and_the_chart_work_offline_and_markup_stays_text() {
    let folder = exported();
    let mut node = Command::new("node");
    node.arg(project().join("tests/clients/atlas.mjs"))
        .arg(installed("node_modules"))
        .arg(folder.path(".mini-a-wiki-graph"))
        .arg("ODD");
    let seen = run(&mut node).json();
    assert_eq!(
        (&seen["faults"], &seen["requests"], &seen["elements"]),
        (&json!([]), &json!(["atlas.html"]), &json!(0))
    );
    assert_eq!(
        (&seen["title"], &seen["zooms"], &seen["clicks"]),
        (&json!(MARKUP), &json!(true), &json!(true)),
        "{seen}"
    );
    assert_eq!(seen["panel"].as_str().unwrap().matches(MARKUP).count(), 2);
    let labels = each(&seen["mermaid"], "");
    assert!(labels.len() == 13 && labels.iter().any(|label| label.starts_with(&MARKUP[..45])), "{labels:?}");
}
