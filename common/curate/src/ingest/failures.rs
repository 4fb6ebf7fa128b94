//! Files that fail for what they are, such as a scanned PDF. Each fails one run, and is skipped while it is unchanged.
//!
//! That only holds for a file without a page, and so nothing in a page can say so. A marker in the wiki does, so that a
//! clone of the wiki knows it too. The file is still tried each time, so a better converter needs no marker to be cleared.

use common::{Code, Error, Result};

use super::report::Note;
use super::run::{Run, Tally};
use crate::pages::sha1;

/// A marker's name is the SHA-1 of the source's id, the file's and the file's hash, each on a line.
const MARKERS: &str = ".mini-a-wiki-ingest/failed-v1";

impl Run<'_> {
    /// `hash` is the file's, if it could be read.
    pub fn record_failure(
        &self,
        file: &str,
        hash: Option<&str>,
        error: Error,
        tally: &mut Tally,
    ) -> Result<()> {
        let is_excusable =
            [Code::UNREADABLE, Code::TOO_LARGE].contains(&error.code) && !tally.with_pages.contains(file);
        if let Some(hash) = hash.filter(|_| is_excusable) {
            let marker = format!("{MARKERS}/{}", sha1(format!("{}\n{file}\n{hash}\n", self.source_id)));
            let is_marked = self.editor.has_marker(&marker)?;
            // Where no marker can be kept, only a source's first run fails.
            if is_marked.unwrap_or(!tally.with_pages.is_empty()) {
                tally
                    .report
                    .skipped
                    .push(Note::new(file, format!("{error} It no longer counts as a failure.")));
                return Ok(());
            }
            tally.markers.extend(is_marked.map(|_| (marker, format!("{file}\n"))));
        }
        tally.report.failed.push(Note::new(file, error));
        Ok(())
    }

    /// A source of which nothing could be ingested leaves no file behind, and fails each time.
    pub fn remember_failures(&self, tally: &Tally) {
        let has_pages = !tally.with_pages.is_empty() || !tally.report.written.is_empty();
        if has_pages
            && !self.args.dry_run
            && let Err(error) = self.editor.add_markers(&tally.markers, self.call)
        {
            // The pages are written, and their report must not be lost.
            tracing::warn!("The files that failed will fail the next run too. {error}");
        }
    }
}
