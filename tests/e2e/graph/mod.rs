mod building;
mod falkor;
mod hints;
mod viewing;

use serde_json::{Value, json};

use crate::support::model::{Model, Say, text};
use crate::support::{Client, Folder};

const ON: &str = "usewikigraph=true";
const FILE: &str = ".mini-a-wiki-graph/graph.json";
const MARKUP: &str = r#"</script><img src=x onerror=alert(1)> "a" \ `b` & <b>c</b> ]]> #9829;"#;

/// Two clusters with one bridge, a tag, an alias, a succession and a page alone.
fn sample() -> Folder {
    Folder::with([
        (
            "deploy.md",
            "---\ntags: [ops]\naliases: [Shipping]\n---\n# Deploy\n\nUse the zeppelin. [a](rollback.md) [[canary]]\n",
        ),
        ("rollback.md", "# Rollback\n\nUndo it. [a](canary.md)\n"),
        ("canary.md", "# Canary\n\nA few first. [a](deploy.md) [b](billing.md)\n"),
        ("oncall.md", "---\ntags: [OPS]\n---\n# On call\n\nWho answers.\n"),
        ("billing.md", "# Billing\n\nMonthly. [a](tax.md) [b](refunds.md)\n"),
        ("tax.md", "# Tax\n\nVAT. [a](refunds.md)\n"),
        ("refunds.md", "---\nsupersedes: credits.md\n---\n# Refunds\n\nMoney back.\n"),
        ("credits.md", "# Credits\n\nVouchers.\n"),
        ("alone.md", "# Alone\n\nNothing. [a](missing.md) [b](alone.md)\n"),
    ])
}

fn ops(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut folder.command(&[&["wiki-ops", "wikiroot=wiki", "homedir=home"], options].concat()))
}

/// It finds the concept `Airships` in the pages Deploy and Alone.
fn concept_model() -> Model {
    Model::always(Say::With(|sent| match sent.has("zeppelin") || sent.has("Nothing") {
        true => text(format!(
            "```json\n{}\n```",
            json!({"summary": "On flying.", "concepts": ["Airships"], "relations": [
                {"from": "Airships", "type": "filled with`]->() //", "to": MARKUP, "confidence": 0.4},
            ]})
        )),
        false => text(json!({"concepts": []})),
    }))
}

fn edge_names(edges: &Value) -> Vec<String> {
    let name = |edge: &Value| ["from", "type", "to"].map(|key| edge[key].as_str().unwrap()).join(" ");
    edges.as_array().unwrap().iter().map(name).collect()
}

fn neighbours(client: &mut Client, node: &str) -> Vec<String> {
    edge_names(&client.call("graph", json!({"op": "neighbors", "path": node}))["edges"])
}

/// Each hint of a search for `zeppelin`, with its reason, in alphabetical order.
fn hinted(client: &mut Client, mut arguments: Value) -> Vec<String> {
    arguments["query"] = "zeppelin".into();
    let found = client.call("search", arguments);
    let all =
        ["results", "related"].into_iter().flat_map(|key| found[key].as_array().cloned().unwrap_or_default());
    let mut hints: Vec<_> = all
        .filter_map(|hit| Some(format!("{} {}", hit["path"].as_str()?, hit["via"]["by"].as_str()?)))
        .collect();
    hints.sort();
    hints
}
