//! `backlinks` and `related`: a page's neighbours.

use common::paging::{self, Budget};
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folders::PageSummary;
use crate::graph::{GraphEdge, Provenance, Relation};
use crate::links::{PageId, Resolver, pointers};
use crate::locate::{Found, reference};
use crate::wiki::Wiki;

const DEFAULT_RELATED: usize = 10;
/// Different spellings of the link that are shown for one page.
const MAX_LINKS_OF_PAGE: usize = 5;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct BacklinksArgs {
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: String,
    /// false adds the links as written
    #[serde(skip_serializing_if = "is_default")]
    pub compact: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct BacklinksResult {
    pub target: String,
    /// All the pages that link to it, shown or not.
    pub count: usize,
    /// When compact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pages: Option<Vec<PageSummary>>,
    /// When not compact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backlinks: Option<Vec<Backlink>>,
    /// The canvases and bases of its vault that show or name it. `count` leaves them out.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<BacklinksArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Backlink {
    pub path: String,
    pub title: String,
    pub links: Vec<WrittenLink>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WrittenLink {
    pub target: String,
    pub resolved: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RelatedArgs {
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_RELATED))]
    pub limit: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RelatedResult {
    pub path: String,
    pub backlinks: Vec<Neighbour>,
    /// The page's own links and tags. With `usewikigraph`, also its aliases and concepts.
    pub graph: Vec<GraphEdge>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<RelatedArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Neighbour {
    pub r#ref: String,
    pub path: String,
    pub title: String,
}

impl Wiki {
    pub fn backlinks(&self, args: BacklinksArgs, call: &Call) -> Result<BacklinksResult> {
        let found = self.page(&args.path, &args.wiki, call)?;
        let (resolver, warnings) = self.resolver(call)?;
        let sources = self.sources(&found, &resolver, &args.wiki)?;
        let mut result =
            BacklinksResult { target: found.address(), count: sources.len(), warnings, ..Default::default() };
        if let Some((view, at)) = resolver.id_of(&found).filter(|_| args.offset == 0) {
            result.files = pointers::holders_in_vault(&resolver.views[view], at, &mut result.warnings);
        }
        let title = |id| resolver.page(id).title.clone();
        let next = if args.compact.unwrap_or(true) {
            let shape = |(id, _): &(PageId, _)| PageSummary {
                path: resolver.address(*id),
                title: title(*id),
                details: None,
            };
            let part = paging::slice(&sources, args.offset, usize::MAX, Budget::default(), shape)?;
            result.pages = Some(part.items);
            part.next
        } else {
            let part =
                paging::slice(&sources, args.offset, usize::MAX, Budget::default(), |(id, targets)| {
                    let links = targets
                        .iter()
                        .map(|target| WrittenLink { target: target.clone(), resolved: found.address() });
                    Backlink { path: resolver.address(*id), title: title(*id), links: links.collect() }
                })?;
            result.backlinks = Some(part.items);
            part.next
        };
        Ok(BacklinksResult {
            truncated: next.is_some(),
            next: next.map(|offset| BacklinksArgs { offset, ..args }),
            ..result
        })
    }

    pub fn related(&self, args: RelatedArgs, call: &Call) -> Result<RelatedResult> {
        let found = self.page(&args.path, &args.wiki, call)?;
        let (resolver, mut warnings) = self.resolver(call)?;
        let sources = self.sources(&found, &resolver, &args.wiki)?;
        let edge = |to, relation: Relation| GraphEdge {
            from: format!("doc:{}", found.address()),
            r#type: relation.name().to_owned(),
            provenance: Provenance::Extracted,
            to,
        };
        let links = resolver
            .targets(&found)
            .into_iter()
            .map(|id| edge(format!("doc:{}", resolver.address(id)), Relation::LinksTo));
        let tags =
            found.page.tags.iter().map(|tag| edge(format!("tag:{}", tag.to_lowercase()), Relation::HasTag));
        let mut edges: Vec<_> = links.chain(tags).collect();
        if let Some((view, _)) = resolver.id_of(&found).filter(|_| self.graphs.is_on) {
            let graph = self.graph_of(&resolver.views[view], &mut warnings)?;
            let own = graph.page_at(&found.path).into_iter().flat_map(|node| graph.edges_of(node));
            let others = own.filter(|edge| !matches!(edge.relation, Relation::LinksTo | Relation::HasTag));
            edges.extend(others.map(|edge| graph.shown(edge, &found.member.prefix)));
        }
        let total = sources.len().max(edges.len());
        paging::check_offset(args.offset, total)?;

        // One offset serves both lists, so they advance together.
        let limit = args.limit.unwrap_or(DEFAULT_RELATED);
        let mut budget = Budget::raised_if(limit > DEFAULT_RELATED);
        let rows = budget.fill((args.offset..total).take(limit).map(|at| {
            let neighbour = sources.get(at).map(|(id, _)| {
                let path = resolver.address(*id);
                Neighbour { r#ref: reference(&path), path, title: resolver.page(*id).title.clone() }
            });
            (neighbour, edges.get(at).cloned())
        }));
        let offset = args.offset + rows.len();
        let (backlinks, graph): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        Ok(RelatedResult {
            path: found.address(),
            backlinks: backlinks.into_iter().flatten().collect(),
            graph: graph.into_iter().flatten().collect(),
            warnings,
            truncated: offset < total,
            next: (offset < total).then_some(RelatedArgs { offset, ..args }),
        })
    }

    pub(crate) fn resolver(&self, call: &Call) -> Result<(Resolver<'_>, Vec<String>)> {
        let (views, warnings) = self.views(&self.members, call)?;
        Ok((Resolver::new(self, views), warnings))
    }

    /// The pages of the selected wikis that link to `found`, each with its links as written.
    fn sources(
        &self,
        found: &Found<'_>,
        resolver: &Resolver<'_>,
        selector: &[String],
    ) -> Result<Vec<(PageId, Vec<String>)>> {
        let Some(target) = resolver.id_of(found) else { return Ok(Vec::new()) };
        let selected = self.select(selector)?;
        let graph = self.backlinks.of(resolver)?;
        let by_page = graph.inbound(target).chunk_by(|a, b| a.from == b.from).map(|edges| {
            let mut targets = Vec::new();
            for edge in edges {
                if targets.len() < MAX_LINKS_OF_PAGE && !targets.contains(&edge.target) {
                    targets.push(edge.target.clone());
                }
            }
            (edges[0].from, targets)
        });
        Ok(by_page
            .filter(|((view, _), _)| {
                selected.iter().any(|member| member.id == resolver.views[*view].member.id)
            })
            .collect())
    }
}
