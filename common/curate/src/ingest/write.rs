//! Writing pages in batches, each of which is one change in the history.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::{Code, Error, Result};
use rayon::prelude::*;
use wiki::authoring::{ChangeKind, Label, OnRefusal, Rewrite};

use super::distil;
use super::examine::Draft;
use super::holdings::Held;
use super::options::Mode;
use super::render::Links;
use super::report::Note;
use super::run::{Run, Tally};
use super::scans::Scans;
use super::update::Update;
use crate::pages;

/// Of one change.
const BATCH_PAGES: usize = 2000;
const BATCH_BYTES: usize = 32 << 20;
/// For each request at once. A crash wastes no more of the model's work.
const BATCH_REQUESTS: usize = 4;

impl Run<'_> {
    /// The drafts that ask the model come last.
    pub fn write(
        &self,
        drafts: &[Draft],
        links: &Links,
        held: &BTreeMap<String, Held>,
        tally: &mut Tally,
    ) -> Result<()> {
        let unedited = self.unedited(drafts.iter().filter_map(|draft| held.get(&draft.file.id)))?;
        let requests = rayon::ThreadPoolBuilder::new()
            .num_threads(self.args.concurrency as usize)
            .build()
            .map_err(Error::internal)?;
        let done = AtomicUsize::new(0);
        let update = |draft: &Draft| {
            self.call.advance("Writing", done.fetch_add(1, Ordering::Relaxed), drafts.len());
            self.update(draft, held.get(&draft.file.id), links, &unedited)
        };
        let mut rest = drafts;
        while !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at(self.batch_size(rest));
            let work = || batch.par_iter().map(update).collect::<Vec<_>>();
            let updates = if batch[0].asks_the_model() { requests.install(work) } else { work() };
            self.call.check()?;
            let outage = updates
                .iter()
                .filter_map(|update| update.as_ref().err())
                .find(|error| error.code == model::MODEL_ERROR);
            let outage = outage.cloned();
            let mut rewrites = Vec::new();
            for (draft, update) in batch.iter().zip(updates) {
                let before = held.get(&draft.file.id).map(|held| held.revision.clone());
                if let Some(text) = self.record(draft, update, tally)? {
                    rewrites.push((
                        draft.file.id.clone(),
                        Rewrite { path: draft.page.clone(), before, text: Some(text) },
                    ));
                }
            }
            // Each further file would wait for the same retries.
            if let Some(error) = outage.filter(|_| rewrites.is_empty()) {
                let untried = |draft: &Draft| Note::new(&draft.file.id, format!("It was not tried. {error}"));
                tally.report.failed.extend(rest.iter().map(untried));
                break;
            }
            let written = self.commit(rewrites, tally)?;
            tally.report.written.extend(written);
        }
        Ok(())
    }

    fn batch_size(&self, drafts: &[Draft]) -> usize {
        let asks = drafts[0].asks_the_model();
        let mut bytes = 0;
        let fits = |draft: &&Draft| {
            bytes += draft.converted().map_or(0, |converted| converted.page.text.len());
            draft.asks_the_model() == asks && bytes <= BATCH_BYTES
        };
        let most = if asks { BATCH_REQUESTS * self.args.concurrency as usize } else { BATCH_PAGES };
        drafts.iter().take(most).take_while(fits).count().max(1)
    }

    /// Puts what came of a draft in the report, and gives the text to write.
    fn record(&self, draft: &Draft, update: Result<Update>, tally: &mut Tally) -> Result<Option<String>> {
        let (file, report) = (&draft.file.id, &mut tally.report);
        if draft.asks_the_model() {
            let scans = draft.converted().and_then(|converted| converted.scans.as_ref());
            let distilled = draft.converted().filter(|_| scans.is_none() || self.args.mode == Mode::Distill);
            let visible = distilled.map(|converted| wiki::page::without_comments(converted.body()));
            let parts = visible.as_ref().map(|text| distil::chunks(text, self.args.chunk_chars as usize));
            let images = scans.map_or(usize::from(parts.is_none()), Scans::requests);
            report.model_calls += images + parts.as_ref().map_or(0, Vec::len);
            report.estimated_tokens += parts.into_iter().flatten().map(pages::tokens).sum::<usize>();
        }
        match update {
            Ok(Update { text, conflict }) => {
                if text.is_some() {
                    let warnings =
                        draft.converted().into_iter().flat_map(|converted| converted.final_warnings());
                    report.warnings.extend(warnings.map(|warning| Note::new(file, warning)));
                } else if conflict.is_none() {
                    report.counts.unchanged += 1;
                }
                report.conflicts.extend(conflict.map(|conflict| Note::new(file, conflict)));
                return Ok(text);
            }
            Err(error) if error.code == Code::CONFLICT => report.conflicts.push(Note::new(file, error)),
            Err(error) => self.record_failure(file, Some(&draft.hash), error, tally)?,
        }
        Ok(None)
    }

    /// Each rewrite comes with its file's id. Gives the pages that were changed.
    pub fn commit(&self, all: Vec<(String, Rewrite)>, tally: &mut Tally) -> Result<Vec<String>> {
        let (files, rewrites): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let mut pages: Vec<_> = rewrites.iter().map(|rewrite| Some(rewrite.path.clone())).collect();
        if !self.args.dry_run && !rewrites.is_empty() {
            let report = &mut tally.report;
            let verb = if rewrites[0].text.is_some() { "from" } else { "gone from" };
            let title = format!("{} page(s) {verb} {}", rewrites.len(), self.source.name);
            let continues = report.changes.first().copied();
            let label = Label { kind: ChangeKind::Ingest, title: &title, path: &self.section, continues };
            let done = self.editor.rewrite(&rewrites, label, OnRefusal::ChangeTheRest, self.call)?;
            report.changes.extend(done.id);
            for (at, error) in done.refused {
                let list =
                    if error.code == Code::CONFLICT { &mut report.conflicts } else { &mut report.failed };
                list.push(Note::new(&files[at], error));
                pages[at] = None;
            }
        }
        Ok(pages.into_iter().flatten().collect())
    }
}
