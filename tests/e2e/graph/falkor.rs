use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{FILE, MARKUP, ON, concept_model, edge_names, hinted, ops, sample};
use crate::support::redis::{PASSWORD, Redis};
use crate::support::{Client, Folder, each, eventually, installed};

fn start() -> (Redis, [String; 3]) {
    let module = installed("falkordb/redislite/bin/falkordb.so");
    // As its image does, it cuts long replies.
    let server = Redis::start(
        "redis",
        &["--appendonly", "no", "--loadmodule", module.to_str().unwrap(), "RESULTSET_SIZE", "10000"],
    );
    let options = [
        "wikigraphfalkorhost=127.0.0.1".into(),
        format!("wikigraphfalkorport={}", server.port),
        format!("wikigraphfalkorpass={PASSWORD}"),
    ];
    (server, options)
}

fn rows(client: &mut Client, query: &str) -> Value {
    client.call("graph_falkor", json!({"query": query}))["rows"].take()
}

/// Read past the product.
fn stored_edges(server: &Redis) -> BTreeSet<String> {
    let query =
        "MATCH (a:Node)-[e]->(b:Node) RETURN string.join(collect(a.id + ' ' + type(e) + ' ' + b.id), '\n')";
    server
        .ask(&["GRAPH.QUERY", "mini_a_wiki", query, "TIMEOUT", "100000"])
        .lines()
        .filter(|line| line.starts_with(['d', 'a', 'c']))
        .map(str::to_owned)
        .collect()
}

fn saved_edges(folder: &Folder) -> BTreeSet<String> {
    crate::support::run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", "--", "graph_build"])).json();
    BTreeSet::from_iter(edge_names(&serde_json::from_str::<Value>(&folder.read(FILE)).unwrap()["edges"]))
}

#[test]
#[ignore = "needs FalkorDB"]
fn the_graph_and_its_concepts_live_there_and_follow_edits() {
    let ((mut server, falkor), folder, model) = (start(), sample(), concept_model());
    folder.write("it's \"odd\".md", format!("---\ntitle: {}\n---\n[a](tax.md)\n", json!(MARKUP)));
    let (falkor, definition) =
        (falkor.each_ref().map(String::as_str), format!("model={}", model.definition("")));
    let mut client = ops(&folder, &[&falkor[..], &[&definition]].concat());
    let stats = client.call("graph_build", json!({"semantic": true}))["stats"].take();
    assert_eq!(
        rows(&mut client, "MATCH (:Node)-[e]->() RETURN count(e) AS n"),
        json!([{"n": stats["edges"]}])
    );
    assert!(!folder.path(FILE).exists());
    assert_eq!(client.call("graph_build", json!({"semantic": true}))["changed"], 0);
    let mut reader = folder.serve(&falkor);
    assert!(hinted(&mut reader, json!({})).iter().any(|hint| hint.starts_with("alone.md concept:")));

    let values = json!({"title": MARKUP, "all": [1, -2.5e30, true, null, {"k": "é\n\t'\\n\\"}]});
    let query = "MATCH p = (a:Node {title: $title})-[e]->(b) RETURN a, e, $all AS all, length(p) AS steps";
    let row = client.call("graph_falkor", json!({"query": query, "params": values}))["rows"][0].take();
    assert_eq!(
        (&row["a"]["labels"], &row["a"]["properties"]["title"], &row["all"]),
        (&json!(["Node"]), &json!(MARKUP), &values["all"])
    );
    assert_eq!(row["e"], json!({"type": "LINKS_TO", "properties": {"provenance": "EXTRACTED"}}));
    client.failure(
        "invalid-argument",
        "graph_falkor",
        json!({"query": "RETURN $a", "params": {"a=1 MATCH (n) DELETE n //": 1}}),
    );
    assert!(
        client
            .failure("invalid-argument", "graph_falkor", json!({"query": "MATCH ("}))
            .contains("refuses the query")
    );
    assert_eq!(
        client.call("graph_falkor", json!({"query": "UNWIND range(1, 9000) AS n RETURN n"}))["truncated"],
        true
    );

    rows(&mut client, "MATCH ()-[e:HAS_TAG]->() DELETE e");
    assert_eq!(
        client.call("graph_falkor", json!({})),
        json!({"ok": true, "nodes": stats["nodes"], "edges": stats["edges"]})
    );
    assert!(stored_edges(&server).contains("doc:oncall.md HAS_TAG tag:ops"));
    client.call("edit", json!({"path": "deploy.md", "content": "A zeppelin. [a](tax.md)"}));
    client.call("maintain", json!({"op": "delete", "path": "alone.md"}));
    let due = saved_edges(&folder);
    eventually("it follows", || stored_edges(&server) == due);

    let other =
        [&["wiki-ops", "wikiroot=other"], &falkor[..], &["--", "edit", "path=a.md", "content=A"]].concat();
    assert_eq!((crate::support::run(&mut folder.command(&other)).code, stored_edges(&server)), (0, due));

    let mut stranger = ops(&folder, &[falkor[0], falkor[1], "wikigraphfalkorpass=hush-hush"]);
    assert!(!stranger.failure("forbidden", "graph_falkor", json!({})).contains("hush"));
    server.kill();
    client.failure("unavailable", "graph_build", json!({}));
    let found = folder.serve(&falkor).call("search", json!({"query": "zeppelin"}));
    assert!(
        found["warnings"].to_string().contains("FalkorDB")
            && each(&found["results"], "path").contains(&"tax.md"),
        "{found}"
    );
    assert!(!each(&ops(&folder, &[ON]).tools(), "name").contains(&"graph_falkor"));
}

#[test]
#[ignore = "needs FalkorDB and the test data"]
fn the_mdn_graph_makes_the_round_trip() {
    let ((server, falkor), folder) = (start(), Folder::unpacked("mdn.tar.xz"));
    let words =
        [&["wiki-ops", "wikiroot=wiki"], &falkor.each_ref().map(String::as_str)[..], &["--", "graph_falkor"]]
            .concat();
    let synced = crate::support::run(&mut folder.command(&words)).json();
    let due = saved_edges(&folder);
    assert!(due.len() > 20_000 && synced["edges"] == due.len() && stored_edges(&server) == due, "{synced}");
}
