//! `graph_falkor`: Cypher on the wiki's graph, or a resync.

use common::paging::{self, Budget};
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Editor;
use crate::graph::extraction::Extracted;

const MAX_QUERY_CHARS: usize = 100_000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct GraphFalkorArgs {
    /// As MATCH (a:Node {path: $p})-[:LINKS_TO]->(b) RETURN b.title
    #[schemars(length(max = MAX_QUERY_CHARS))]
    pub query: Option<String>,
    /// The values of its $names
    #[serde(default)]
    pub params: Map<String, Value>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct GraphFalkorResult {
    pub ok: bool,
    /// Each by its columns' names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<Map<String, Value>>>,
    /// What the query has changed.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<String>,
    /// After a resync.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edges: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Editor {
    pub fn graph_falkor(&self, args: GraphFalkorArgs, call: &Call) -> Result<GraphFalkorResult> {
        let falkor = self
            .wiki
            .graphs
            .falkor
            .as_ref()
            .ok_or_else(|| Error::new(Code::UNAVAILABLE, "`wikigraphfalkorhost` is not set."))?;
        let Some(query) = args.query else {
            if !args.params.is_empty() {
                return Err(Error::argument("`params` needs a `query`."));
            }
            self.prepare(call)?;
            let graph = self.resync(call)?;
            return Ok(GraphFalkorResult {
                ok: true,
                nodes: Some(graph.nodes().len()),
                edges: Some(graph.edges.len()),
                ..Default::default()
            });
        };
        let table = falkor.query(&query, &args.params)?;
        let (count, mut budget) = (table.rows.len(), Budget::of(paging::DEFAULT_REPLY_BYTES));
        let rows = table.rows.into_iter().map(|row| table.columns.iter().cloned().zip(row).collect());
        let rows: Vec<Map<_, _>> = rows.take_while(|row| budget.admit(row)).collect();
        let is_cut = rows.len() < count;
        Ok(GraphFalkorResult {
            ok: true,
            changes: table.statistics.into_iter().filter(|line| !line.contains("execution")).collect(),
            truncated: is_cut,
            hint: is_cut.then(|| {
                format!("Only {} of {count} rows fit. Add ORDER BY and SKIP, or return less.", rows.len())
            }),
            rows: Some(rows),
            ..Default::default()
        })
    }

    /// Without their digests, all nodes are written again, which also mends what a query has changed.
    fn resync(&self, call: &Call) -> Result<crate::graph::Graph> {
        let main = &self.wiki.members[0];
        let concepts = main.graph.load(main.store())?;
        self.wiki.graphs.falkor.iter().try_for_each(|falkor| {
            falkor.query("MATCH (n:Node) SET n.digest = NULL", &Map::new()).map(drop)
        })?;
        self.save_graph(Extracted { pages: concepts.0.into_iter().collect(), ..Extracted::default() }, call)
    }
}
