//! Who links to each page. Built when first asked for, and again after a change.

use std::sync::{Arc, Weak};

use common::{Error, Result};
use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::{PageId, Resolver};
use crate::index::Snapshot;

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
            let by_segment = snapshot
                .parts
                .iter()
                .map(|part| Ok((Arc::as_ptr(&part.segment) as usize, part.segment.links()?)));
            let by_segment: HashMap<_, _> =
                by_segment.collect::<std::io::Result<_>>().map_err(Error::internal)?;
            // Built here, so that no worker waits for another to build it.
            snapshot.names();
            edges.par_extend(snapshot.pages.par_iter().enumerate().flat_map_iter(|(at, page)| {
                by_segment[&(Arc::as_ptr(&page.segment) as usize)][page.doc as usize].iter().filter_map(
                    move |link| {
                        let to = resolver.resolve(view, &page.path, link).filter(|to| *to != (view, at))?;
                        Some(Edge { to, from: (view, at), target: link.target.clone() })
                    },
                )
            }));
        }
        edges.par_sort_by_key(|edge| (edge.to, edge.from));
        Ok(cached
            .insert(Arc::new(Graph { edges, built_from: snapshots().map(Arc::downgrade).collect() }))
            .clone())
    }
}
