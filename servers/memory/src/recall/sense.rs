//! What a sentence model adds to a search: the passages that are close to the query, and a second opinion on hits.

use std::collections::HashMap;
use std::time::Duration;

use common::{Call, Result};
use meaning::{Meaning, Patience, Question};
use parking_lot::Mutex;

use super::filter::Mask;
use super::{Hit, RELATED, weights};
use crate::memory::Memory;
use crate::store::vectors::text_of;
use crate::view::{Source, View};

/// A memory that was just written should be found, so this is longer than a wiki's.
const BRIEFLY: Patience = Patience::Brief(Duration::from_secs(5));
/// If a filter leaves no more passages than this, they are all measured, and the others are never looked at.
const MAX_LISTED: usize = 8192;

pub struct Sense<'m> {
    meaning: &'m Meaning,
    patience: Patience,
    call: &'m Call,
    question: Option<Question>,
    /// What was not to be had.
    pub warnings: Mutex<Vec<String>>,
}

impl Memory {
    /// Before the stores are read, since their vectors' threads need them too.
    pub fn sense<'m>(&'m self, query: Option<&str>, call: &'m Call) -> Result<Sense<'m>> {
        let patience = if self.is_for_operator { Patience::Whole } else { BRIEFLY };
        let mut sense =
            Sense { meaning: &self.meaning, patience, call, question: None, warnings: Mutex::default() };
        match query.and_then(|query| self.meaning.question(query, patience, call)) {
            None => {}
            Some(Err(error)) => call.check().map(|()| sense.warn_of(&error))?,
            Some(Ok(question)) => {
                self.stores.iter().try_for_each(|store| store.vectors.catch_up(patience, call))?;
                sense.question = Some(question);
                let share = self.coverage().map_or(1.0, |own| own.coverage);
                let lag = format!(
                    "{:.0}% of the memory is embedded so far, and the search of the rest is lexical.",
                    (100.0 * share).floor()
                );
                sense.warnings.get_mut().extend((share < 0.999).then_some(lag));
            }
        }
        Ok(sense)
    }

    pub fn current_coverage(&self, call: &Call) -> Result<Option<meaning::Coverage>> {
        self.stores
            .iter()
            .try_for_each(|store| store.vectors.catch_up(BRIEFLY, call))
            .map(|()| self.coverage())
    }

    fn coverage(&self) -> Option<meaning::Coverage> {
        self.meaning.coverage(self.stores.iter().flat_map(|store| &store.vectors.index))
    }
}

impl Sense<'_> {
    fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    fn warn_of(&self, error: &common::Error) {
        self.warn(format!("This search is lexical only. {error}"));
    }

    /// The closeness of the `count` closest passages, by `seq`.
    pub(super) fn closest(&self, source: &Source, mask: &Mask, count: usize) -> HashMap<u32, f32> {
        let vectors = &source.store.vectors;
        let Some((question, index)) = self.question.as_ref().zip(vectors.index.as_ref()) else {
            return HashMap::new();
        };
        let places = vectors.places.read();
        let admitted = |key| places.seqs(key).iter().copied().filter(|seq| mask.admits(*seq));
        let listed = (0..mask.len() as u32).filter(|seq| mask.admits(*seq)).filter_map(|seq| places.key(seq));
        let listed: Vec<_> = listed.take(MAX_LISTED + 1).collect();
        let found = match listed.len() <= MAX_LISTED {
            true => index.closeness(question, &listed),
            false => index.nearest(question, count, &|key| admitted(key).next().is_some()),
        };
        let mut found = found.inspect_err(|error| self.warn_of(error)).unwrap_or_default();
        found.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        found.dedup();
        found
            .into_iter()
            .flat_map(|(key, closeness)| admitted(key).rev().map(move |seq| (seq, closeness)))
            .take(count)
            .collect()
    }

    /// Hits trade scores only with those on their side of [`RELATED`], so a policy admits as many as before.
    pub(super) fn rerank(&self, view: &View, query: &str, hits: &mut [Hit]) -> Result<()> {
        let count = self.meaning.reranked_hits().min(hits.len());
        for group in hits[..count]
            .chunk_by_mut(|a, b| (a.score >= RELATED) == (b.score >= RELATED))
            .filter(|group| group.len() > 1)
        {
            let text = |hit: &Hit| {
                Ok(view.sources[hit.source]
                    .db
                    .entry(&hit.id)?
                    .map(|entry| text_of(&entry, hit.span.clone()))
                    .unwrap_or_default())
            };
            let texts = group.iter().map(text).collect::<Result<Vec<_>>>()?;
            let logits = match self.meaning.rerank(query, &texts, self.patience, self.call) {
                Ok(logits) => logits,
                Err(error) => {
                    return self
                        .call
                        .check()
                        .map(|()| self.warn(format!("The hits are not reranked. {error}")));
                }
            };
            let scores: Vec<_> = group.iter().map(|hit| hit.score).collect();
            group
                .iter_mut()
                .zip(logits)
                .for_each(|(hit, logit)| hit.score = hit.score / scores[0] + weights::LOGIT * logit);
            group.sort_by(|a, b| b.score.total_cmp(&a.score));
            group.iter_mut().zip(scores).for_each(|(hit, score)| hit.score = score);
        }
        Ok(())
    }
}
