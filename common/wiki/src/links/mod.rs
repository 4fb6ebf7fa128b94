//! Where links lead. Every tool resolves a link by the one rule in `resolve`.

mod files;
mod graph;
mod names;
pub(crate) mod pointers;
mod resolve;
mod spelling;

pub(crate) use files::{Base, Files};
pub(crate) use graph::GraphCache;
pub(crate) use names::PageList;
pub use names::{Atlas, Names};
pub(crate) use resolve::{PageId, Resolver, find, normalised, pages_named, spelled_out};
pub(crate) use spelling::{Route, encoded, encoded_like, written};
