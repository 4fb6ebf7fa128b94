//! Where links lead. Every tool resolves a link by the one rule in `resolve`.

mod graph;
mod names;
mod resolve;

pub(crate) use graph::GraphCache;
pub use names::Names;
pub(crate) use resolve::{PageId, Resolver, normalised};
