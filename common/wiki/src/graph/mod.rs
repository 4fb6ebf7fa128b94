//! The knowledge graph of one wiki: its pages, and the tags, aliases and concepts that join them.
//!
//! It is made from a snapshot when it is first needed, so it is never out of date. Only concepts, which a model has
//! found, come from `graph.json` or FalkorDB. Wikis are joined when a query runs, in `hints`.

mod atlas;
mod autosave;
mod build;
mod cache;
pub mod concepts;
pub mod export;
pub mod extraction;
pub mod falkor;
pub mod file;
pub mod hints;
mod louvain;
mod options;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

pub use autosave::Autosave;
pub use build::Ties;
pub use cache::Cache;
use concepts::{Fact, PageConcepts};
pub use file::{FILE, MAX_FILE_BYTES};
pub use options::{BuildOptions, GraphOptions, GraphSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::index::Indexed;
use crate::page::LinkKind;

/// The pages come first, and then the terms.
pub type Node = u32;

/// Of a tag, an alias or a concept in finding communities, where a link is 1.
const TERM_WEIGHT: f64 = 0.5;
/// A term with more edges spreads the weight of so many over them, or `reference` would make one community of half a wiki.
const TERM_REACH: f64 = 50.0;

pub struct Graph {
    /// Sorted by path, and without a managed wiki's own.
    pub pages: Vec<Indexed>,
    terms: Vec<Term>,
    /// By kind and name in lower case.
    named: foldhash::HashMap<(Kind, String), Node>,
    /// Sorted by `from`.
    pub edges: Vec<Edge>,
    /// For each node, the places of its edges in both directions.
    touching: Vec<Vec<u32>>,
    /// Sorted by `from`.
    pub exits: Vec<Exit>,
    /// For each page, its concepts if it is as it was when they were found.
    pub concepts: Vec<Option<Arc<PageConcepts>>>,
    communities: OnceLock<Vec<Vec<Node>>>,
}

struct Term {
    kind: Kind,
    name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Document,
    Tag,
    Alias,
    Concept,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: Node,
    pub relation: Relation,
    pub to: Node,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    LinksTo,
    Supersedes,
    HasTag,
    AliasOf,
    Mentions,
    /// Between concepts, as one of a page's facts has it.
    Stated {
        page: Node,
        fact: u32,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Provenance {
    Extracted,
    Ambiguous,
    #[serde(other)]
    Inferred,
}

/// A link into a mount.
pub struct Exit {
    pub from: Node,
    pub member: usize,
    pub place: String,
    pub kind: LinkKind,
}

/// A node's id is `doc:<path>`, `tag:<name>`, `alias:<name>` or `concept:<name>`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct GraphEdge {
    pub from: String,
    pub to: String,
    /// `LINKS_TO`, `SUPERSEDES`, `HAS_TAG`, `ALIAS_OF`, `MENTIONS`, or between concepts any.
    pub r#type: String,
    pub provenance: Provenance,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Stats {
    pub nodes: usize,
    pub edges: usize,
    pub provenance: ProvenanceCounts,
    pub communities: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub struct ProvenanceCounts {
    pub extracted: usize,
    pub inferred: usize,
    pub ambiguous: usize,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Document => "document",
            Kind::Tag => "tag",
            Kind::Alias => "alias",
            Kind::Concept => "concept",
        }
    }
}

impl Provenance {
    pub fn name(self) -> &'static str {
        match self {
            Provenance::Extracted => "EXTRACTED",
            Provenance::Inferred => "INFERRED",
            Provenance::Ambiguous => "AMBIGUOUS",
        }
    }
}

impl Relation {
    pub fn name(self) -> &'static str {
        match self {
            Relation::LinksTo => "LINKS_TO",
            Relation::Supersedes => "SUPERSEDES",
            Relation::HasTag => "HAS_TAG",
            Relation::AliasOf => "ALIAS_OF",
            Relation::Mentions => "MENTIONS",
            Relation::Stated { .. } => concepts::USUAL_RELATION,
        }
    }
}

impl Edge {
    pub fn other(&self, node: Node) -> Node {
        if self.from == node { self.to } else { self.from }
    }
}

impl Graph {
    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..(self.pages.len() + self.terms.len()) as Node
    }

    pub fn page(&self, node: Node) -> Option<&Indexed> {
        self.pages.get(node as usize)
    }

    pub fn page_at(&self, path: &str) -> Option<Node> {
        self.pages.binary_search_by(|page| page.path.as_str().cmp(path)).ok().map(|at| at as Node)
    }

    pub fn term_named(&self, kind: Kind, name: &str) -> Option<Node> {
        self.named.get(&(kind, name.to_lowercase())).copied()
    }

    fn term(&self, node: Node) -> &Term {
        &self.terms[node as usize - self.pages.len()]
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.page(node).map_or_else(|| self.term(node).kind, |_| Kind::Document)
    }

    pub fn label(&self, node: Node) -> &str {
        self.page(node).map_or_else(|| &self.term(node).name, |page| &page.title)
    }

    /// `prefix` is that of its mount.
    pub fn id(&self, node: Node, prefix: &str) -> String {
        match self.page(node) {
            Some(page) => format!("doc:{prefix}{}", page.path),
            None => format!("{}:{}", self.kind(node).name(), self.label(node).to_lowercase()),
        }
    }

    pub fn edges_of(&self, node: Node) -> impl ExactSizeIterator<Item = &Edge> {
        self.touching[node as usize].iter().map(|at| &self.edges[*at as usize])
    }

    pub fn degree(&self, node: Node) -> usize {
        self.touching[node as usize].len()
    }

    /// With the page that states it.
    pub fn fact(&self, edge: &Edge) -> Option<(&Indexed, &Fact)> {
        let Relation::Stated { page, fact } = edge.relation else { return None };
        Some((self.page(page)?, self.concepts[page as usize].as_ref()?.facts.get(fact as usize)?))
    }

    pub fn describe(&self, edge: &Edge) -> (&str, Provenance) {
        match self.fact(edge) {
            Some((_, fact)) => (&fact.relation, fact.provenance),
            None if edge.relation == Relation::Mentions => (edge.relation.name(), Provenance::Inferred),
            None => (edge.relation.name(), Provenance::Extracted),
        }
    }

    pub fn shown(&self, edge: &Edge, prefix: &str) -> GraphEdge {
        let (relation, provenance) = self.describe(edge);
        GraphEdge {
            from: self.id(edge.from, prefix),
            to: self.id(edge.to, prefix),
            r#type: relation.to_owned(),
            provenance,
        }
    }

    /// The best connected first.
    pub fn by_degree(&self, nodes: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_by_key(|node| (std::cmp::Reverse(self.degree(*node)), *node));
        nodes
    }

    /// The largest first. In each, the best connected page is first, and terms come last.
    /// A page that is joined to no other is in none.
    pub fn communities(&self) -> &[Vec<Node>] {
        self.communities.get_or_init(|| {
            let weight = |edge: &Edge| match edge.from.max(edge.to) {
                node if self.page(node).is_some() => 1.0,
                term => TERM_WEIGHT * (TERM_REACH / self.degree(term) as f64).min(1.0),
            };
            let ties = self.edges.iter().map(|edge| (edge.from, edge.to, weight(edge)));
            let mut all = louvain::communities(self.nodes().len(), ties);
            all.retain(|members| self.pages_among(members).count() > 1);
            all.sort_by_key(|members| (std::cmp::Reverse(self.pages_among(members).count()), members[0]));
            for members in &mut all {
                members
                    .sort_by_key(|node| (self.page(*node).is_none(), std::cmp::Reverse(self.degree(*node))));
            }
            all
        })
    }

    pub fn pages_among<'g>(&'g self, nodes: &'g [Node]) -> impl Iterator<Item = Node> + 'g {
        nodes.iter().copied().filter(|node| self.page(*node).is_some())
    }

    /// For each node, its place in [`Graph::communities`].
    pub fn membership(&self) -> Vec<Option<usize>> {
        let mut places = vec![None; self.nodes().len()];
        for (place, members) in self.communities().iter().enumerate() {
            members.iter().for_each(|node| places[*node as usize] = Some(place));
        }
        places
    }

    /// The edges of a shortest path, whichever way each one points.
    pub fn path(&self, from: Node, to: Node) -> Option<Vec<&Edge>> {
        let (mut reached_by, mut queue) = (vec![None::<&Edge>; self.nodes().len()], VecDeque::from([to]));
        while let Some(node) = queue.pop_front() {
            if node == from {
                let mut at = from;
                let step = || reached_by[at as usize].inspect(|edge| at = edge.other(at));
                return Some(std::iter::from_fn(step).collect());
            }
            for edge in self.edges_of(node) {
                let next = edge.other(node);
                if next != to && reached_by[next as usize].is_none() {
                    reached_by[next as usize] = Some(edge);
                    queue.push_back(next);
                }
            }
        }
        None
    }

    pub fn stats(&self) -> Stats {
        let count = |wanted| self.edges.iter().filter(|edge| self.describe(edge).1 == wanted).count();
        Stats {
            nodes: self.nodes().len(),
            edges: self.edges.len(),
            provenance: ProvenanceCounts {
                extracted: count(Provenance::Extracted),
                inferred: count(Provenance::Inferred),
                ambiguous: count(Provenance::Ambiguous),
            },
            communities: self.communities().len(),
        }
    }
}
