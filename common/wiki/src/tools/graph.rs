//! `graph`: neighbours, paths, hubs and communities.

use crate::graph::export::Format;
use common::paging::{self, Budget};
use common::text::quoted;
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::graph::hints::entered;
use crate::graph::{Graph, GraphEdge, Kind, Node, Provenance, Relation, Stats};
use crate::wiki::{Member, View, Wiki};

const DEFAULT_LIMIT: usize = 20;
const PAGES_OF_COMMUNITY: usize = 5;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GraphArgs {
    pub op: Op,
    /// A page, or tag:name or concept:name. For communities, gives its own in full
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["ref", "from", "node"]))]
    pub path: Option<String>,
    /// The other end of a path
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_LIMIT))]
    pub limit: Option<usize>,
    /// One mount, or primary
    #[serde(skip_serializing_if = "is_default")]
    pub wiki: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Neighbors,
    Path,
    Hubs,
    Communities,
    Stats,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct GraphResult {
    /// A node's, or those of a shortest path in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edges: Option<Vec<GraphEdge>>,
    /// The hubs, or the members of one community. The best connected is first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<GraphNode>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub communities: Option<Vec<Community>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    /// How many there are, shown or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<GraphArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GraphNode {
    pub id: String,
    pub title: String,
    pub degree: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Community {
    /// The title of its best connected page.
    pub label: String,
    pub pages: usize,
    /// The paths of the best connected.
    pub hubs: Vec<String>,
}

fn term(typed: &str) -> Option<(Kind, &str)> {
    let (prefix, name) = typed.split_once(':')?;
    let kind = [Kind::Tag, Kind::Alias, Kind::Concept]
        .into_iter()
        .find(|kind| prefix.eq_ignore_ascii_case(kind.name()))?;
    Some((kind, name.trim()))
}

fn page_part(typed: &str) -> &str {
    typed.strip_prefix("doc:").unwrap_or(typed)
}

impl Wiki {
    /// The main wiki's, as a page of HTML.
    pub fn atlas(&self, call: &Call) -> Result<String> {
        let args = GraphArgs {
            op: Op::Stats,
            path: None,
            to: None,
            limit: None,
            wiki: None,
            offset: Default::default(),
        };
        let view = self.graph_member(&args, &[])?.view(call)?;
        Ok(Format::Html.of(&*self.graph_of(&view, &mut Vec::new())?)?.0)
    }

    pub fn graph(&self, args: GraphArgs, call: &Call) -> Result<GraphResult> {
        let is_idle = (args.to.is_some() && args.op != Op::Path)
            || (args.path.is_some() && matches!(args.op, Op::Hubs | Op::Stats));
        if is_idle {
            return Err(Error::argument(
                "`to` goes only with `op=path`, and `path` with neither `hubs` nor `stats`.",
            ));
        }
        let (selector, mut result) = (Vec::from_iter(args.wiki.clone()), GraphResult::default());
        let member = self.graph_member(&args, &selector)?;
        let view = member.view(call)?;
        let graph = self.graph_of(&view, &mut result.warnings)?;
        let node = |key, typed: &Option<String>| {
            let typed =
                typed.as_deref().ok_or_else(|| Error::argument(format!("This `op` needs `{key}`.")))?;
            self.node(&graph, member, typed, call)
        };
        let (prefix, limit) = (&member.prefix, args.limit.unwrap_or(DEFAULT_LIMIT));
        let budget = Budget::raised_if(limit > DEFAULT_LIMIT);
        let shown = |node: &Node| GraphNode {
            id: graph.id(*node, prefix),
            title: graph.label(*node).to_owned(),
            degree: graph.degree(*node),
        };
        let next = match args.op {
            Op::Stats => return Ok(GraphResult { stats: Some(graph.stats()), ..result }),
            Op::Neighbors | Op::Path => {
                let from = node("path", &args.path)?;
                let edges = match args.op {
                    Op::Path => {
                        let path = graph.path(from, node("to", &args.to)?);
                        result.warnings.extend(path.is_none().then(|| "No path joins the two.".to_owned()));
                        path.into_iter().flatten().map(|edge| graph.shown(edge, prefix)).collect()
                    }
                    _ => self.neighbours(&view, &graph, from, &mut result.warnings, call)?,
                };
                result.count = Some(edges.len());
                let part = paging::take(edges, args.offset, limit, budget)?;
                result.edges = Some(part.items);
                part.next
            }
            Op::Communities if args.path.is_none() => {
                let community = |members: &Vec<Node>| Community {
                    label: graph.label(members[0]).to_owned(),
                    pages: graph.pages_among(members).count(),
                    hubs: members
                        .iter()
                        .filter_map(|node| Some(member.address(&graph.page(*node)?.path)))
                        .take(PAGES_OF_COMMUNITY)
                        .collect(),
                };
                let part = paging::slice(graph.communities(), args.offset, limit, budget, community)?;
                (result.communities, result.count) = (Some(part.items), Some(graph.communities().len()));
                part.next
            }
            Op::Hubs | Op::Communities => {
                let nodes = match args.op {
                    Op::Hubs => graph.by_degree(graph.nodes().filter(|node| graph.degree(*node) > 0)),
                    _ => graph.membership()[node("path", &args.path)? as usize]
                        .map(|at| graph.communities()[at].clone())
                        .unwrap_or_default(),
                };
                let part = paging::slice(&nodes, args.offset, limit, budget, shown)?;
                (result.nodes, result.count) = (Some(part.items), Some(nodes.len()));
                part.next
            }
        };
        Ok(GraphResult {
            truncated: next.is_some(),
            next: next.map(|offset| GraphArgs { offset, ..args }),
            ..result
        })
    }

    /// The wiki of the first page that is named, or else the selected one, or else the first.
    fn graph_member(&self, args: &GraphArgs, selector: &[String]) -> Result<&Member> {
        let page = args.path.iter().chain(&args.to).find(|typed| term(typed).is_none());
        let place = self.place(page.map(|typed| page_part(typed)), selector)?;
        match &place.members[..] {
            [main, ..] if main.id == 0 && self.has_primary => Ok(main),
            [main, only] if main.id == 0 => Ok(only),
            _ => place.only_member(),
        }
    }

    fn node(&self, graph: &Graph, member: &Member, typed: &str, call: &Call) -> Result<Node> {
        let absent = |why: &str| {
            Error::new(
                Code::NOT_FOUND,
                format!("{} is not in the graph of `{}`{why}.", quoted(typed), member.name),
            )
        };
        if let Some((kind, name)) = term(typed) {
            return graph.term_named(kind, name).ok_or_else(|| absent(""));
        }
        let selector = if typed.contains('@') { Vec::new() } else { vec![member.name.clone()] };
        let found = self.page(page_part(typed), &selector, call)?;
        match found.member.id == member.id {
            true => graph
                .page_at(&found.path)
                .ok_or_else(|| absent(", which leaves out the rules, the log and generated indexes")),
            false => Err(absent(", and a path stays within one wiki")),
        }
    }

    /// Its own edges first, and then the links between it and other wikis.
    fn neighbours(
        &self,
        view: &View<'_>,
        graph: &Graph,
        node: Node,
        warnings: &mut Vec<String>,
        call: &Call,
    ) -> Result<Vec<GraphEdge>> {
        let mut own: Vec<_> = graph.edges_of(node).collect();
        own.sort_by_key(|edge| edge.from != node);
        let mut edges: Vec<_> = own.into_iter().map(|edge| graph.shown(edge, &view.member.prefix)).collect();
        let (views, missing) = self.views(&self.members, call)?;
        warnings.extend(missing);
        let link = |from, to| GraphEdge {
            from,
            to,
            r#type: Relation::LinksTo.name().to_owned(),
            provenance: Provenance::Extracted,
        };
        for other in views.iter().filter(|other| other.member.id != view.member.id) {
            let (theirs, id) = (self.graph_of(other, warnings)?, || graph.id(node, &view.member.prefix));
            let their_id = |node| theirs.id(node, &other.member.prefix);
            let onward = graph
                .exits
                .iter()
                .filter(|exit| exit.from == node)
                .filter_map(|exit| entered(other, &theirs, exit));
            let back = theirs
                .exits
                .iter()
                .filter(|exit| entered(view, graph, exit) == Some(node))
                .map(|exit| exit.from);
            edges.extend(
                std::collections::BTreeSet::from_iter(onward).into_iter().map(|to| link(id(), their_id(to))),
            );
            edges.extend(
                std::collections::BTreeSet::from_iter(back)
                    .into_iter()
                    .map(|from| link(their_id(from), id())),
            );
        }
        Ok(edges)
    }
}
