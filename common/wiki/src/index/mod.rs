//! The search index: a cache of the pages, which can always be built again.
//!
//! A [`Segment`] is an immutable tantivy index of some pages, with their text. A [`Snapshot`] says which
//! page of which segment is current. A change adds a segment and makes a new snapshot, so readers never wait.

mod derived;
mod fields;
mod kept;
mod pack;
pub mod pieces;
mod segment;
mod snapshot;
mod texts;
mod update;
mod writer;

pub use fields::{Field, NameMatch};
pub use segment::{Record, Segment, Stored};
pub use snapshot::{Indexed, LOG_PAGE, Part, RULES_PAGE, Sample, Snapshot, is_control_page};
pub use update::Indexer;

use crate::analysis::Analyzer;

/// What decides an index's content, besides the pages.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Settings {
    pub analyzer: Analyzer,
    pub passage_bytes: usize,
    /// Whether a page is also found by the words of its path.
    pub indexes_paths: bool,
    /// Only names, tags and links are kept, since the store itself searches.
    pub is_catalogue: bool,
}

impl Settings {
    /// The options in which a bundle's analysis differs.
    pub fn differences(self, other: Settings) -> Vec<&'static str> {
        let language = (self.analyzer != other.analyzer).then_some("language");
        language
            .into_iter()
            .chain((self.passage_bytes != other.passage_bytes).then_some("passageChars"))
            .collect()
    }
}

/// Only segments of this very format can be opened.
pub fn segment_format() -> String {
    format!("{}, tantivy {}", pack::FORMAT_VERSION, tantivy::INDEX_FORMAT_VERSION)
}
