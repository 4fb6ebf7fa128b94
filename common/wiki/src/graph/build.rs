//! From a snapshot and stored concepts to a graph.

use std::sync::OnceLock;

use common::Result;
use common::text::{clip, one_line};
use rayon::prelude::*;
use serde_json::Value;

use super::concepts::Concepts;
use super::{Edge, Exit, Graph, Kind, Node, Relation, Term};
use crate::index::Indexed;
use crate::links::{self, Atlas};
use crate::page::{Link, LinkKind, Page, Role};
use crate::wiki::{View, Wiki};

const MAX_TERM_BYTES: usize = 200;

/// What joins a page to others.
#[derive(Default)]
pub struct Ties {
    links: Vec<Link>,
    tags: Vec<String>,
    aliases: Vec<String>,
}

impl Ties {
    pub fn of(page: &Page) -> Ties {
        Ties {
            links: page.links().cloned().collect(),
            tags: page.tags.clone(),
            aliases: page.front_matter.aliases(),
        }
    }
}

#[derive(Default)]
struct Resolved {
    edges: Vec<Edge>,
    exits: Vec<Exit>,
    terms: Vec<(Kind, String)>,
}

impl Graph {
    pub(crate) fn build(
        wiki: &Wiki,
        View { member, snapshot }: &View<'_>,
        concepts: &Concepts,
    ) -> Result<Graph> {
        let listed = snapshot.pages.iter().cloned().zip(snapshot.links()?);
        let (pages, links): (Vec<_>, Vec<_>) =
            listed.filter(|(page, _)| !snapshot.is_control_page(page)).unzip();
        let mut graph = Graph {
            concepts: concepts.of_pages(&pages, snapshot)?,
            pages,
            terms: Vec::new(),
            named: Default::default(),
            edges: Vec::new(),
            touching: Vec::new(),
            exits: Vec::new(),
            communities: OnceLock::new(),
        };
        // Built here, so that no worker waits for another to build it.
        snapshot.names();
        let is_obsidian = member.store().is_obsidian_vault();
        let resolve = |(at, links): (usize, Vec<Link>)| {
            let (page, from, mut resolved) = (&graph.pages[at], at as Node, Resolved::default());
            let find = |place: &str, kind| {
                let found = links::find(&**snapshot, &page.path, place, kind, is_obsidian)?;
                graph.page_at(snapshot.path(found)).filter(|to| *to != from)
            };
            let own = Ties { links, tags: page.tags.clone(), aliases: page.aliases.clone() };
            let withheld = member.store().ties(&page.path);
            let ties = withheld.as_deref().unwrap_or(&own);
            for link in ties.links.iter().filter(|link| link.role == Role::Page) {
                match wiki.split_mount(link.place().trim_start_matches('/')) {
                    Some((mount, place)) => resolved.exits.push(Exit {
                        from,
                        member: mount.id,
                        place: place.to_owned(),
                        kind: link.kind,
                    }),
                    None => resolved.edges.extend(find(link.place(), link.kind).map(|to| Edge {
                        from,
                        relation: Relation::LinksTo,
                        to,
                    })),
                }
            }
            if ties.links.iter().any(|link| link.role == Role::Pointer) {
                resolved.edges.extend(successions(page, from, |place| find(place, LinkKind::Wiki))?);
            }
            resolved.terms.extend(ties.tags.iter().map(|tag| (Kind::Tag, tag.clone())));
            resolved.terms.extend(ties.aliases.iter().map(|alias| (Kind::Alias, alias.clone())));
            Ok(resolved)
        };
        let resolved: Vec<_> = links.into_par_iter().enumerate().map(resolve).collect::<Result<_>>()?;
        for (page, Resolved { edges, exits, terms }) in (0..).zip(resolved) {
            graph.edges.extend(edges);
            graph.exits.extend(exits);
            for (kind, name) in terms {
                let term = graph.intern(kind, &name);
                graph.edges.push(match kind {
                    Kind::Alias => Edge { from: term, relation: Relation::AliasOf, to: page },
                    _ => Edge { from: page, relation: Relation::HasTag, to: term },
                });
            }
            graph.add_concepts(page);
        }
        graph.edges.par_sort_unstable();
        graph.edges.dedup();
        graph.touching = vec![Vec::new(); graph.nodes().len()];
        for (at, edge) in (0..).zip(&graph.edges) {
            [edge.from, edge.to].into_iter().for_each(|node| graph.touching[node as usize].push(at));
        }
        Ok(graph)
    }

    fn intern(&mut self, kind: Kind, name: &str) -> Node {
        let (name, next) = (clip(&one_line(name), MAX_TERM_BYTES).into_owned(), self.nodes().end);
        *self.named.entry((kind, name.to_lowercase())).or_insert_with(|| {
            self.terms.push(Term { kind, name });
            next
        })
    }

    fn add_concepts(&mut self, page: Node) {
        let Some(concepts) = self.concepts[page as usize].clone() else { return };
        for name in concepts.names() {
            let to = self.intern(Kind::Concept, name);
            self.edges.push(Edge { from: page, relation: Relation::Mentions, to });
        }
        for (fact, stated) in (0..).zip(&concepts.facts) {
            let (from, to) =
                (self.intern(Kind::Concept, &stated.from), self.intern(Kind::Concept, &stated.to));
            self.edges.extend((from != to).then_some(Edge {
                from,
                relation: Relation::Stated { page, fact },
                to,
            }));
        }
    }
}

/// What its `supersedes` and `superseded_by` say.
fn successions(page: &Indexed, node: Node, find: impl Fn(&str) -> Option<Node>) -> Result<Vec<Edge>> {
    let front_matter = Page::parse(&page.path, page.stored()?.text.as_bytes()).front_matter;
    let named = |key| front_matter.get(key).and_then(Value::as_str).and_then(&find);
    let ends = [named("supersedes").map(|old| (node, old)), named("superseded_by").map(|new| (new, node))];
    Ok(ends
        .into_iter()
        .flatten()
        .map(|(from, to)| Edge { from, relation: Relation::Supersedes, to })
        .collect())
}
