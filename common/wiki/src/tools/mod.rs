//! The tools: for each, its arguments, its result, and a method of [`crate::Wiki`] or [`crate::Editor`].
//!
//! Doc comments on arguments are what a model reads, on every request, so they are as short as they can be.
//! A reply that is cut has `truncated`, and in `next` the arguments that fetch the rest.

pub mod backlinks;
pub mod browse;
pub mod context;
pub mod edit;
mod folders;
pub mod graph;
pub mod graph_build;
pub mod graph_falkor;
pub mod grep;
pub mod lint;
pub mod list;
pub mod maintain;
pub mod outline;
pub mod read;
pub mod reindex;
pub mod resources;
pub mod retrieve;
pub mod search;
pub mod show;
pub mod tree;
pub mod view;

use common::text::clip;
use common::{Error, Result};

/// The ceiling of `maxChars`.
const MAX_CHARS: usize = 32_000;
const DEFAULT_CHARS: usize = 8000;
const MAX_CONTEXT_LINES: usize = 5;
/// Room for a pasted paragraph.
pub(crate) const MAX_QUERY_CHARS: usize = 8000;

/// A query as its reply repeats it.
fn echo(query: &str) -> Result<String> {
    if query.trim().is_empty() {
        return Err(Error::argument("`query` is blank."));
    }
    Ok(clip(query, 2000).into_owned())
}
