//! The graph for other programs, and for people. Whatever a page says stays text in each.

use common::Result;
use common::text::{clip, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Graph, Kind, Node, atlas};

pub const REPORT: &str = "GRAPH_REPORT.md";
const REPORT_ROWS: usize = 20;
/// Mermaid refuses over 500 edges or 50,000 characters.
const MERMAID_NODES: usize = 100;
const MERMAID_EDGES: usize = 400;
const MERMAID_LABEL_BYTES: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    GraphMl,
    Mermaid,
    Html,
}

impl Format {
    pub fn file_name(self) -> &'static str {
        match self {
            Format::GraphMl => "graph.graphml",
            Format::Mermaid => "graph.mmd",
            Format::Html => "atlas.html",
        }
    }

    /// The text, and what it leaves out.
    pub fn of(self, graph: &Graph) -> Result<(String, Option<String>)> {
        Ok(match self {
            Format::GraphMl => (graphml(graph), None),
            Format::Mermaid => mermaid(graph),
            Format::Html => (atlas::page(graph)?, None),
        })
    }
}

fn xml(text: &str) -> String {
    let allowed: String =
        text.chars().filter(|c| !c.is_control() && !matches!(c, '\u{FFFE}' | '\u{FFFF}')).collect();
    allowed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn graphml(graph: &Graph) -> String {
    let mut text = String::from(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n",
    );
    let keys = [
        ("node", "name", "string"),
        ("node", "label", "string"),
        ("node", "type", "string"),
        ("node", "community", "int"),
        ("edge", "relation", "string"),
        ("edge", "provenance", "string"),
    ];
    for (owner, key, kind) in keys {
        text += &format!("<key id=\"{key}\" for=\"{owner}\" attr.name=\"{key}\" attr.type=\"{kind}\"/>\n");
    }
    text += "<graph edgedefault=\"directed\">\n";
    let data = |key: &str, value: &str| format!("<data key=\"{key}\">{}</data>", xml(value));
    // An id of GraphML's may hold no space or slash.
    for (node, community) in graph.nodes().zip(graph.membership()) {
        let named = [
            data("name", &graph.id(node, "")),
            data("label", graph.label(node)),
            data("type", graph.kind(node).name()),
        ];
        let community = community.map(|number| data("community", &number.to_string())).unwrap_or_default();
        text += &format!("<node id=\"n{node}\">{}{community}</node>\n", named.concat());
    }
    for edge in &graph.edges {
        let (relation, provenance) = graph.describe(edge);
        let described = data("relation", relation) + &data("provenance", provenance.name());
        text += &format!("<edge source=\"n{}\" target=\"n{}\">{described}</edge>\n", edge.from, edge.to);
    }
    text + "</graph>\n</graphml>\n"
}

/// With each character that may mean something written as `escaped` has it.
fn plain(text: &str, escaped: impl Fn(char) -> String) -> String {
    let written =
        |c: char| if c.is_ascii_punctuation() && !",.-/".contains(c) { escaped(c) } else { c.to_string() };
    one_line(text).chars().filter(|c| !c.is_control()).map(written).collect()
}

fn mermaid(graph: &Graph) -> (String, Option<String>) {
    let mut nodes = graph.by_degree(graph.nodes());
    nodes.truncate(MERMAID_NODES);
    nodes.sort_unstable();
    let mut text = String::from("flowchart LR\n");
    for node in &nodes {
        let label = plain(&clip(graph.label(*node), MERMAID_LABEL_BYTES), |c| format!("#{};", u32::from(c)));
        let (open, close) = if graph.kind(*node) == Kind::Document { ("[", "]") } else { ("([", "])") };
        text += &format!("  n{node}{open}\"{}\"{close}\n", if label.is_empty() { " " } else { &label });
    }
    let is_shown = |node: Node| nodes.binary_search(&node).is_ok();
    let edges: Vec<_> = graph
        .edges
        .iter()
        .filter(|edge| is_shown(edge.from) && is_shown(edge.to))
        .take(MERMAID_EDGES)
        .collect();
    for edge in &edges {
        text += &match graph.describe(edge).0 {
            "LINKS_TO" => format!("  n{} --> n{}\n", edge.from, edge.to),
            relation => format!("  n{} -.->|\"{relation}\"| n{}\n", edge.from, edge.to),
        };
    }
    let is_cut = nodes.len() < graph.nodes().len() || edges.len() < graph.edges.len();
    let note = format!(
        "The Mermaid chart has only the {} best connected nodes, and {} of their edges.",
        nodes.len(),
        edges.len()
    );
    (text, is_cut.then_some(note))
}

pub fn report(graph: &Graph) -> String {
    let text_of = |node: Node| plain(graph.label(node), |c| format!("\\{c}"));
    let stats = graph.stats();
    let alone = graph.pages.len()
        - graph.communities().iter().map(|members| graph.pages_among(members).count()).sum::<usize>();
    let mut text = format!(
        "# The wiki's graph\n\nIt has {} pages among {} nodes, {} edges and {} communities. {alone} pages are in none.\n",
        graph.pages.len(),
        stats.nodes,
        stats.edges,
        stats.communities
    );
    text += "\n## Hubs\n\n| Page | Edges |\n|---|---|\n";
    for node in graph.by_degree(0..graph.pages.len() as Node).into_iter().take(REPORT_ROWS) {
        text += &format!("| {} | {} |\n", text_of(node), graph.degree(node));
    }
    text += "\n## Communities\n\n| Around | Pages |\n|---|---|\n";
    for members in graph.communities().iter().take(REPORT_ROWS) {
        text += &format!("| {} | {} |\n", text_of(members[0]), graph.pages_among(members).count());
    }
    text
}
