//! Makes FalkorDB's graph equal to the wiki's.
//!
//! A node's `digest` covers its properties and the edges that leave it. Only nodes with another one are written, and
//! it is set last, so the next run finishes one that was cut short.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use common::{Call, Code, Error, Result};
use serde_json::{Value, json};

use super::{Falkor, Link, QUERY_TIMEOUT};
use crate::graph::{Edge, Graph, Node};
use crate::page::revision;

const ROWS_AT_ONCE: usize = 5000;
/// It outlasts one query, and is renewed before each.
const LEASE_MS: u64 = 70_000;
const RENEW: &str =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0";

/// The right to write the graph, which one process has at a time.
pub struct Turn<'f> {
    link: Link<'f>,
    key: String,
    token: u64,
}

impl Falkor {
    /// Whether `wiki` was the last to write the graph.
    pub fn is_of(&self, wiki: &str) -> Result<bool> {
        let owner: Option<String> =
            self.connect(QUERY_TIMEOUT)?.run(redis::cmd("GET").arg(self.owner_key()))?;
        Ok(owner == Some(revision(wiki.as_bytes())))
    }

    fn owner_key(&self) -> String {
        format!("{{{}}}:mini-a-owner", self.graph)
    }

    pub fn take_turn(&self, call: &Call) -> Result<Turn<'_>> {
        let token = getrandom::u64().map_err(Error::internal)?;
        let (mut link, key, since) =
            (self.connect(QUERY_TIMEOUT)?, format!("{{{}}}:mini-a-turn", self.graph), Instant::now());
        while !link.run::<bool>(redis::cmd("SET").arg(&key).arg(token).arg("NX").arg("PX").arg(LEASE_MS))? {
            if since.elapsed() > 2 * Duration::from_millis(LEASE_MS) {
                return Err(Error::new(Code::BUSY, "Another process is writing the graph. Try again later."));
            }
            call.report("Waiting for another writer of the graph");
            call.check().map(|()| std::thread::sleep(Duration::from_millis(50)))?;
        }
        Ok(Turn { link, key, token })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.renew(0);
    }
}

impl Turn<'_> {
    fn renew(&mut self, millis: u64) -> Result<bool> {
        self.link.run(redis::cmd("EVAL").arg(RENEW).arg(1).arg(&self.key).arg(self.token).arg(millis))
    }

    /// Runs `query` for each `row`.
    fn each(&mut self, rows: &[Value], query: &str, call: &Call) -> Result<()> {
        for rows in rows.chunks(ROWS_AT_ONCE) {
            call.check()?;
            if !self.renew(LEASE_MS)? {
                return Err(Error::new(
                    Code::CONFLICT,
                    "Another process has taken over the graph. Try again.",
                ));
            }
            self.link.rows::<Value>(&format!("UNWIND $rows AS row {query}"), json!({"rows": rows}))?;
        }
        Ok(())
    }

    pub fn sync(&mut self, graph: &Graph, wiki: &str, call: &Call) -> Result<()> {
        self.link
            .run::<()>(redis::cmd("SET").arg(self.link.falkor.owner_key()).arg(revision(wiki.as_bytes())))?;
        call.report("Writing the graph to FalkorDB");
        match self.link.rows::<Value>("CREATE INDEX FOR (n:Node) ON (n.id)", json!({})) {
            Err(error) if !error.message.contains("already indexed") => return Err(error),
            _ => {}
        }
        let stored = self.link.scan::<(Option<String>, Option<String>)>("", "n.id, n.digest")?;
        let mut stored: foldhash::HashMap<_, _> =
            stored.into_iter().filter_map(|(id, digest)| Some((id?, digest))).collect();
        let ids: Vec<_> = graph.nodes().map(|node| graph.id(node, "").replace('\0', "\u{FFFD}")).collect();
        let (mut created, mut changed, mut digests, mut edges) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (node, id) in graph.nodes().zip(&ids) {
            let row = |edge: &Edge| {
                let ((relation, provenance), mut props) = (graph.describe(edge), graph.edge_props(edge));
                props.insert("provenance".into(), provenance.name().into());
                (relation, json!([id, ids[edge.to as usize], props]))
            };
            let (props, leaving) = (
                properties(graph, node, id),
                Vec::from_iter(graph.edges_of(node).filter(|edge| edge.from == node).map(row)),
            );
            let digest = revision(&serde_json::to_vec(&(&props, &leaving)).map_err(Error::internal)?);
            match stored.remove(id) {
                Some(Some(known)) if known == digest => continue,
                Some(_) => changed.push(props),
                None => created.push(props),
            }
            digests.push(json!([id, digest]));
            leaving.into_iter().for_each(|(relation, row)| edges.entry(relation).or_default().push(row));
        }

        self.each(&created, "CREATE (n:Node) SET n = row", call)?;
        self.each(
            &changed,
            "MATCH (n:Node {id: row.id}) SET n = row WITH n MATCH (n)-[e]->(:Node) DELETE e",
            call,
        )?;
        self.each(
            &Vec::from_iter(stored.into_keys().map(Value::from)),
            "MATCH (n:Node {id: row}) DETACH DELETE n",
            call,
        )?;
        for (relation, rows) in edges {
            // A type cannot be a parameter. It has only capitals, digits and `_`.
            let query = format!(
                "MATCH (a:Node {{id: row[0]}}) WITH a, row MATCH (b:Node {{id: row[1]}}) CREATE (a)-[e:`{relation}`]->(b) SET e = row[2]"
            );
            self.each(&rows, &query, call)?;
        }
        self.each(&digests, "MATCH (n:Node {id: row[0]}) SET n.digest = row[1]", call)
    }
}

fn properties(graph: &Graph, node: Node, id: &str) -> Value {
    let mut props = graph.node_props(node);
    props.extend([("id".to_owned(), id.into()), ("type".to_owned(), graph.kind(node).name().into())]);
    let concepts = graph.concepts.get(node as usize).and_then(Option::as_ref);
    props.extend(concepts.map(|concepts| ("summary".to_owned(), concepts.summary.as_str().into())));
    props.into()
}
