//! Who links to each page. Built when first asked for, and again after a change.

use std::sync::{Arc, Weak};

use common::Result;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::{Atlas, PageId, Resolver};
use crate::index::Snapshot;
use crate::page::Role;

pub(crate) struct Edge {
    pub to: PageId,
    pub from: PageId,
    /// As written.
    pub target: String,
}

pub(crate) struct Graph {
    /// Sorted by `to`, then `from`.
    edges: Vec<Edge>,
    built_from: Vec<Weak<Snapshot>>,
}

impl Graph {
    pub fn inbound(&self, page: PageId) -> &[Edge] {
        let from = &self.edges[self.edges.partition_point(|edge| edge.to < page)..];
        &from[..from.partition_point(|edge| edge.to == page)]
    }
}

#[derive(Default)]
pub(crate) struct GraphCache(Mutex<Option<Arc<Graph>>>);

impl GraphCache {
    pub fn of(&self, resolver: &Resolver<'_>) -> Result<Arc<Graph>> {
        let snapshots = || resolver.views.iter().map(|view| &view.snapshot);
        let mut cached = self.0.lock();
        let is_current =
            |graph: &Arc<Graph>| graph.built_from.iter().map(Weak::as_ptr).eq(snapshots().map(Arc::as_ptr));
        if let Some(graph) = cached.clone().filter(is_current) {
            return Ok(graph);
        }
        let mut edges = Vec::new();
        for (view, snapshot) in snapshots().enumerate() {
            let links = snapshot.links()?;
            // Built here, so that no worker waits for another to build it.
            snapshot.names();
            edges.par_extend(links.into_par_iter().enumerate().flat_map_iter(|(at, links)| {
                links.into_iter().filter(|link| link.role == Role::Page).filter_map(move |link| {
                    let to =
                        resolver.resolve(view, snapshot.path(at), &link).filter(|to| *to != (view, at))?;
                    Some(Edge { to, from: (view, at), target: link.target })
                })
            }));
        }
        edges.par_sort_by_key(|edge| (edge.to, edge.from));
        Ok(cached
            .insert(Arc::new(Graph { edges, built_from: snapshots().map(Arc::downgrade).collect() }))
            .clone())
    }
}
