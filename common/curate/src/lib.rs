//! Filling and tending a wiki. Every write is a change in the wiki's history, and so can be undone.

pub mod absorb;
mod allowed;
mod comments;
mod description;
pub mod dream;
pub mod ingest;
mod pages;

use std::sync::Arc;

pub use allowed::Allowed;
use common::{Call, Code, Error, Result};
pub use extract::HELPERS;
use wiki::Editor;
use wiki::authoring::ChangeKind;
use wiki::tools::maintain::{MaintainArgs, Op};

/// Fails for a folder or file that is not there, so that no wiki is made for nothing.
pub fn check_source(args: &ingest::IngestArgs) -> Result<()> {
    let typed = args.source.trim();
    if typed.is_empty() {
        return Err(Error::argument("Name a source: a folder, a file or an address."));
    }
    allowed::address(typed).map_or_else(|| Allowed::Any.path(typed).map(drop), |_| Ok(()))
}

pub struct Curator {
    pub editor: Arc<Editor>,
    /// Where it may take sources from.
    pub allowed: Allowed,
}

impl Curator {
    fn check_writable(&self) -> Result<()> {
        match self.editor.is_writable() {
            true => Ok(()),
            false => Err(Error::new(Code::FORBIDDEN, "This wiki is read-only. It needs `wikiaccess=rw`.")),
        }
    }

    /// Brings a managed wiki's index pages and its bundle up to date, also after a run that was cut short.
    fn finish(&self, kind: ChangeKind, has_changed: bool, call: &Call) -> Result<Option<u64>> {
        let lags = self.editor.indexes_lag_behind(kind, call)?;
        call.advance("Updating the indexes", 0, 1);
        let index = || match kind {
            ChangeKind::Ingest => self.editor.index_ingested_pages(call),
            _ => self.editor.maintain(MaintainArgs::of(Op::Indexes), call).map(|result| result.id),
        };
        let indexed = match lags.then(index).transpose() {
            // The pages are written, and their report must not be lost.
            Err(error) if error.code == Code::TOO_LARGE => {
                tracing::warn!("The index pages are not updated. {error}");
                None
            }
            indexed => indexed?,
        };
        // Nothing here tells whether the last run got as far as publishing.
        if self.editor.publishes() || (has_changed && self.editor.wiki(call).has_graph()) {
            self.editor.reindex(Default::default(), call)?;
        }
        Ok(indexed.flatten())
    }
}
