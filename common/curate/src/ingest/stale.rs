//! Pages whose files have changed and give no page now. Each is marked as in conflict, so that no reader takes its
//! text for current. The mark is no edit: it keeps the seal whole, and goes when the file is mended or restored.

use std::collections::{BTreeMap, HashSet};
use std::io;

use common::Result;
use common::decode;
use common::text::quoted;
use extract::{LFS_POINTER, MAX_DOCUMENT_BYTES};
use serde_json::Value;
use wiki::authoring::{Rewrite, seal, with_keys_in_place};
use wiki::provenance::CONFLICT;

use super::holdings::Held;
use super::report::Note;
use super::run::{Run, Tally};
use super::source::File;
use super::stamp::STALE;
use crate::pages::sha1;

impl Run<'_> {
    /// Sets and clears the marks of the pages that this run has not written.
    pub fn mark_stale_pages(
        &self,
        files: &[File],
        held: &BTreeMap<String, Held>,
        tally: &mut Tally,
    ) -> Result<()> {
        let report = &mut tally.report;
        let written: HashSet<_> = report.written.iter().collect();
        let left_out: HashSet<_> =
            report.failed.iter().chain(&report.skipped).map(|note| note.source.clone()).collect();
        let mut rewrites = Vec::new();
        for file in files {
            let Some(held) = held.get(&file.id) else { continue };
            let is_left_out = left_out.contains(&file.id);
            if !(is_left_out || held.is_stale)
                || written.contains(&held.known.page)
                || held.is_of_newer_version
            {
                continue;
            }
            self.call.check()?;
            let is_stale = self.has_changed(file, held).unwrap_or(held.is_stale);
            let notice = is_stale.then(|| held.conflict.clone().unwrap_or_else(|| notice(&file.id)));
            report
                .conflicts
                .extend(notice.as_ref().filter(|_| is_left_out).map(|notice| Note::new(&file.id, notice)));
            let needs_writing = if is_stale { !held.has_notice } else { held.is_stale };
            if !needs_writing {
                continue;
            }
            match self.with_mark(held, notice) {
                Ok(text) => {
                    let (path, before) = (held.known.page.clone(), Some(held.revision.clone()));
                    rewrites.push((file.id.clone(), Rewrite { path, before, text: Some(text) }));
                    // A restored file was counted as unchanged.
                    let is_restored = !is_stale && !is_left_out;
                    report.counts.unchanged =
                        report.counts.unchanged.saturating_sub(usize::from(is_restored));
                }
                Err(error) => report.failed.push(Note::new(&file.id, error)),
            }
        }
        let marked = self.commit(rewrites, tally)?;
        tally.report.written.extend(marked);
        Ok(())
    }

    /// `None` if the file's content is out of reach.
    fn has_changed(&self, file: &File, held: &Held) -> Option<bool> {
        // `ingestmaxfilekb` allows no more, so no page was made from a larger file.
        match self.source.read(file, MAX_DOCUMENT_BYTES) {
            Ok(bytes) if bytes.starts_with(LFS_POINTER) => None,
            Ok(bytes) => Some(sha1(&bytes) != held.hash),
            Err(error) => (error.kind() == io::ErrorKind::FileTooLarge).then_some(true),
        }
    }

    /// The page with this notice, or without its mark.
    fn with_mark(&self, held: &Held, notice: Option<String>) -> Result<String> {
        let mark = if notice.is_some() { Value::Bool(true) } else { Value::Null };
        let text = with_keys_in_place(&self.text_of(held)?, &[(STALE, mark), (CONFLICT, notice.into())])?;
        if !held.is_intact {
            return Ok(text);
        }
        with_keys_in_place(&text, &[(seal::KEY, seal::of(&decode::normalized(text.as_bytes()).text).into())])
    }
}

fn notice(file: &str) -> String {
    format!(
        "This page may be out of date: its source {} has changed, and could not be ingested. Mend or restore that \
        file, and ingest again.",
        quoted(file)
    )
}
