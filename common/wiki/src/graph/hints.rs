//! The pages that the graph leads to from a search's best hits, in their own wiki and in others.

use std::fmt;
use std::sync::Arc;

use common::{Result, is_default};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::options::{Join, Tuning};
use super::{Edge, Exit, Graph, GraphSettings, Kind, Node, Relation};
use crate::index::Indexed;
use crate::links::{self, Atlas};
use crate::search::{Filter, Ranked};
use crate::wiki::{Member, View, Wiki};

/// The hits that are followed.
const SEEDS: usize = 5;
const DEFAULT_PAGES: usize = 5;
const DEFAULT_EDGES: usize = 256;
const MAX_EDGES: usize = 4096;
/// A tag or concept that more pages have says nothing about any two of them.
const MAX_SHARERS: usize = 100;
// Against a link from the hit, which is 1.
const BACKLINK: f32 = 0.8;
const SUCCESSOR: f32 = 2.0;
const SECOND_HOP: f32 = 0.3;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Expansion {
    /// Add pages linked with the best hits
    #[serde(default, skip_serializing_if = "is_default")]
    pub expand_graph: bool,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 10), extend("x-unlisted" = true))]
    max_graph_expansion: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = MAX_EDGES), extend("x-unlisted" = true))]
    max_graph_edges: Option<usize>,
}

/// How many hints are wanted, and how many edges may be looked at for them.
#[derive(Clone, Copy)]
pub struct Reach {
    within: usize,
    across: usize,
    in_all: usize,
    edges: usize,
}

impl Expansion {
    pub fn reach(&self, settings: &GraphSettings) -> Option<Reach> {
        let pages = self.max_graph_expansion.unwrap_or(DEFAULT_PAGES);
        let edges = self.max_graph_edges.unwrap_or(DEFAULT_EDGES);
        self.expand_graph.then_some(Reach {
            within: pages,
            across: settings.tuning.wikigraphcrosscap,
            in_all: pages,
            edges,
        })
    }
}

impl Reach {
    pub fn of_hints(GraphSettings { is_on, tuning, .. }: &GraphSettings) -> Option<Reach> {
        let (within, across) = (tuning.wikigraphhintcap, tuning.wikigraphcrosscap);
        (*is_on && tuning.wikigraphsearchhints).then_some(Reach {
            within,
            across,
            in_all: usize::MAX,
            edges: MAX_EDGES,
        })
    }
}

pub(crate) struct Hint<'w> {
    pub member: &'w Member,
    pub page: Indexed,
    pub via: Via,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Via {
    /// The page that leads to it.
    pub from: String,
    /// `link`, `backlink`, `successor`, `predecessor`, or what both have, such as `tag:billing`.
    pub by: String,
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {} from {}", self.by, self.from)
    }
}

/// A wiki's place among those that are walked, and a node of its graph.
type Place = (usize, Node);

#[derive(Clone, Copy)]
enum By {
    Edge(&'static str),
    Term(Place),
}

struct Lead {
    weight: f32,
    /// The strongest single reason.
    best: (f32, Place, By),
    is_across: bool,
}

struct Walk<'a, 'w> {
    wikis: Vec<(&'a View<'w>, Arc<Graph>)>,
    tuning: &'a Tuning,
    edges_left: usize,
    leads: HashMap<Place, Lead>,
}

impl Wiki {
    /// The best first. None of `hits` is among them.
    pub(crate) fn hints<'w>(
        &self,
        hits: &[Ranked<'_>],
        views: &[View<'w>],
        filter: &Filter<'_>,
        mut reach: Reach,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Hint<'w>>> {
        let tuning = &self.graphs.tuning;
        let mut walk = Walk { wikis: Vec::new(), tuning, edges_left: 0, leads: HashMap::default() };
        // A cluster shows only the pages that it has found.
        let has_graph = |view: &&View<'_>| {
            view.snapshot.sample.is_none() && (view.member.id == 0 || tuning.wikigraphmounts)
        };
        for view in views.iter().filter(has_graph).filter(|_| !hits.is_empty()) {
            walk.wikis.push((view, self.graph_of(view, warnings)?));
        }
        let place_of = |hit: &Ranked<'_>| {
            let wiki = walk.wikis.iter().position(|(view, _)| view.member.id == hit.member.id)?;
            Some((wiki, walk.wikis[wiki].1.page_at(&hit.page.path)?))
        };
        let known: Vec<_> = hits.iter().filter_map(place_of).collect();
        let seeds = &known[..SEEDS.min(known.len())];
        for (rank, seed) in seeds.iter().enumerate() {
            // Joins come first, since they are few. What a seed leaves of its share goes to the next.
            walk.edges_left += reach.edges / seeds.len() + usize::from(rank < reach.edges % seeds.len());
            let weight = 1.0 / (rank + 1) as f32;
            if tuning.wikigraphcross {
                walk.across(*seed, weight);
            }
            walk.within(*seed, weight, false);
        }

        let known = foldhash::HashSet::from_iter(known);
        // Everything leads to a hub.
        let worth = |((wiki, node), lead): &(Place, Lead)| {
            lead.weight / (3.0 + walk.wikis[*wiki].1.degree(*node) as f32).ln()
        };
        let mut leads: Vec<_> =
            std::mem::take(&mut walk.leads).into_iter().filter(|(place, _)| !known.contains(place)).collect();
        leads.sort_by(|a, b| worth(b).total_cmp(&worth(a)).then(a.0.cmp(&b.0)));
        let hint = |((wiki, node), lead): (Place, Lead)| {
            let (view, graph) = &walk.wikis[wiki];
            let room = if lead.is_across { &mut reach.across } else { &mut reach.within };
            let page = graph
                .page(node)
                .filter(|page| *room > 0 && !page.is_redirect && filter.passes(view, page))?;
            *room -= 1;
            Some(Hint { member: view.member, page: page.clone(), via: walk.via(lead.best.1, lead.best.2)? })
        };
        let in_all = reach.in_all;
        Ok(leads.into_iter().filter_map(hint).take(in_all).collect())
    }
}

/// The page in `graph` that a link into its mount means.
pub(crate) fn entered(view: &View<'_>, graph: &Graph, exit: &Exit) -> Option<Node> {
    let is_obsidian = view.member.store().is_obsidian_vault();
    let at = (exit.member == view.member.id)
        .then(|| links::find(&*view.snapshot, "", &exit.place, exit.kind, is_obsidian))??;
    graph.page_at(view.snapshot.path(at))
}

fn sharers(graph: &Graph, term: Node) -> Vec<Node> {
    let pages = graph.edges_of(term).map(|edge| edge.other(term)).filter(|node| graph.page(*node).is_some());
    pages.take(MAX_SHARERS + 1).collect()
}

impl Walk<'_, '_> {
    fn via(&self, (wiki, node): Place, by: By) -> Option<Via> {
        let (view, graph) = &self.wikis[wiki];
        let by = match by {
            By::Edge(name) => name.to_owned(),
            By::Term((wiki, term)) => self.wikis[wiki].1.id(term, ""),
        };
        Some(Via { from: view.member.address(&graph.page(node)?.path), by })
    }

    /// Whether the budget allowed it.
    fn follow(&mut self, from: Place, to: Place, weight: f32, by: By, is_across: bool) -> bool {
        let Some(left) = self.edges_left.checked_sub(1) else { return false };
        self.edges_left = left;
        let lead = self.leads.entry(to).or_insert(Lead { weight: 0.0, best: (0.0, from, by), is_across });
        lead.weight += weight;
        if weight > lead.best.0 {
            (lead.best, lead.is_across) = ((weight, from, by), is_across);
        }
        true
    }

    fn within(&mut self, seed @ (wiki, node): Place, weight: f32, is_across: bool) {
        let graph = self.wikis[wiki].1.clone();
        let (outward, inward): (Vec<&Edge>, Vec<&Edge>) =
            graph.edges_of(node).take(MAX_EDGES).partition(|edge| edge.from == node);
        for edge in outward.into_iter().chain(inward) {
            let (other, is_outward) = (edge.other(node), edge.from == node);
            let (pages, strength, by) = match edge.relation {
                Relation::LinksTo if is_outward => (vec![other], 1.0, By::Edge("link")),
                Relation::LinksTo => (vec![other], BACKLINK, By::Edge("backlink")),
                Relation::Supersedes if is_outward => (vec![other], SECOND_HOP, By::Edge("predecessor")),
                Relation::Supersedes => (vec![other], SUCCESSOR, By::Edge("successor")),
                _ => {
                    let pages = Some(sharers(&graph, other))
                        .filter(|pages| pages.len() <= MAX_SHARERS)
                        .unwrap_or_default();
                    let strength = 1.0 / (2.0 + pages.len() as f32).ln();
                    (pages, strength, By::Term((wiki, other)))
                }
            };
            if !pages
                .into_iter()
                .filter(|page| *page != node)
                .all(|page| self.follow(seed, (wiki, page), weight * strength, by, is_across))
            {
                return;
            }
        }
    }

    fn across(&mut self, seed: Place, weight: f32) {
        for other in (0..self.wikis.len()).filter(|other| *other != seed.0) {
            for (node, strength, by) in self.joins(seed, other) {
                if self.follow(seed, (other, node), weight * strength, by, true)
                    && self.tuning.wikigraphcrossdepth > 1
                {
                    self.within((other, node), weight * strength * SECOND_HOP, true);
                }
            }
        }
    }

    fn joins(&self, (wiki, node): Place, other: usize) -> Vec<(Node, f32, By)> {
        let ((view, graph), (their_view, theirs), tuning) =
            (&self.wikis[wiki], &self.wikis[other], self.tuning);
        let mut joins = Vec::new();
        if tuning.wikigraphcrossjoin.contains(&Join::Link) {
            let onward = graph
                .exits
                .iter()
                .filter(|exit| exit.from == node)
                .filter_map(|exit| entered(their_view, theirs, exit));
            joins.extend(onward.map(|page| (page, 1.0, By::Edge("link"))));
            let back = theirs.exits.iter().filter(|exit| entered(view, graph, exit) == Some(node));
            joins.extend(back.map(|exit| (exit.from, BACKLINK, By::Edge("backlink"))));
        }
        // A key that only one page has is never common, however small its wiki.
        let most = ((tuning.wikigraphcrossmaxdf * theirs.pages.len() as f64) as usize).clamp(1, MAX_SHARERS);
        for term in graph.edges_of(node).map(|edge| edge.other(node)) {
            let (kind, name) = (graph.kind(term), graph.label(term));
            let join = match kind {
                Kind::Document => continue,
                Kind::Tag => Join::Tag,
                Kind::Alias => Join::Alias,
                Kind::Concept => Join::Concept,
            };
            let may_join = tuning.wikigraphcrossjoin.contains(&join)
                && name.chars().count() >= tuning.wikigraphcrossminkeylen;
            let pages = theirs
                .term_named(kind, name)
                .filter(|_| may_join)
                .map(|term| sharers(theirs, term))
                .unwrap_or_default();
            let strength = 1.0 / (3.0 + pages.len() as f32).ln();
            joins.extend(
                pages
                    .iter()
                    .filter(|_| pages.len() <= most)
                    .map(|page| (*page, strength, By::Term((wiki, term)))),
            );
        }
        joins
    }
}
