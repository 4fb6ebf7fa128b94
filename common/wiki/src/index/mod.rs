//! The search index: a cache of the pages, which can always be built again.
//!
//! A [`Segment`] is an immutable tantivy index of some pages, with their text. A [`Snapshot`] says which
//! page of which segment is current. A change adds a segment and makes a new snapshot, so readers never wait.

mod fields;
mod kept;
mod pack;
mod segment;
mod snapshot;
mod update;
mod writer;

pub use fields::{Field, NameMatch};
pub use segment::{Record, Segment, Stored};
pub use snapshot::{Indexed, LOG_PAGE, Part, RULES_PAGE, Snapshot, is_control_page};
pub use update::Indexer;

use crate::analysis::Analyzer;

/// What decides an index's content, besides the pages.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub analyzer: Analyzer,
    pub passage_bytes: usize,
    /// Whether a page is also found by the words of its path.
    pub indexes_paths: bool,
}
