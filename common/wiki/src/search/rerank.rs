//! Has a cross-encoder read the best hits. They trade scores among themselves, so the rest stay as they are.

use common::{Call, Result};
use meaning::{Meaning, Patience};

use super::Ranked;
use super::fusion::Wording;
use crate::index::pieces::readable;

/// `pages` are in order. One that the query names keeps its place, and so does the holder of an identifier.
pub fn rerank(
    query: &str,
    pages: &mut [Ranked<'_>],
    wording: Wording,
    logit_weight: f32,
    (meaning, patience): (&Meaning, Patience),
    call: &Call,
) -> Result<()> {
    let due = pages.first().map_or(0, |best| best.identifiers);
    let is_settled = |page: &&Ranked<'_>| {
        page.name_rank > 0 || (wording.is_about_identifiers() && due != 0 && page.identifiers & due == due)
    };
    let (start, end) =
        (pages.iter().take_while(is_settled).count(), meaning.reranked_hits().min(pages.len()));
    let Some(pages) = pages.get_mut(start..end).filter(|pages| pages.len() > 1) else { return Ok(()) };
    let text = |hit: &Ranked<'_>| {
        let stored = hit.page.stored()?;
        let (context, content) = readable(&hit.page, &stored.text, &stored.passages[hit.passages[0].0]);
        Ok(format!("{context}\n{content}"))
    };
    let logits =
        meaning.rerank(query, &pages.iter().map(text).collect::<Result<Vec<_>>>()?, patience, call)?;

    let scores: Vec<_> = pages.iter().map(|page| page.score).collect();
    for (page, logit) in pages.iter_mut().zip(logits) {
        page.score = page.score / scores[0].max(f32::MIN_POSITIVE) + logit_weight * logit;
    }
    let own = pages[0].score;
    if start == 0 && due != 0 {
        pages
            .iter_mut()
            .filter(|page| page.identifiers & due != due)
            .for_each(|page| page.score = page.score.min(own));
    }
    pages.sort_by(|a, b| b.score.total_cmp(&a.score));
    for (page, score) in pages.iter_mut().zip(scores) {
        let factor = score / page.passages[0].1.max(f32::MIN_POSITIVE);
        page.passages.iter_mut().for_each(|(_, own)| *own *= factor);
        page.score = score;
    }
    Ok(())
}
