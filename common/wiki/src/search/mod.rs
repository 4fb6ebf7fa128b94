//! Ranked search.
//!
//! The index has one document a page, with positions. `pages` scores every matching page by BM25F. `passages`
//! then scores each passage of the best pages from those positions, and a page's rank blends the two.
//! Statistics are pooled over the selected wikis and count only current pages, so a score does not depend on
//! how the pages are spread over mounts and segments.

mod corpus;
mod expand;
mod pages;
mod passages;
mod postings;
mod query;
pub mod scan;
pub mod snippet;
mod weights;

use std::collections::BTreeMap;

use common::{Call, Error, Result};
pub use corpus::{Corpus, Filter};
use query::Query;
use snippet::Highlighter;

use crate::index::Indexed;
use crate::lexical::Lexical;
use crate::wiki::Member;

/// Pages whose passages are scored, at least.
const MIN_CANDIDATES: usize = 40;

pub(crate) struct Ranked<'w> {
    pub member: &'w Member,
    pub page: Indexed,
    pub score: f32,
    /// Each matching passage's place in the page, and the page's score with that passage. The best is first.
    pub passages: Vec<(usize, f32)>,
}

pub(crate) struct Ranking<'w> {
    pub pages: Vec<Ranked<'w>>,
    /// The best score before any bonus for a name.
    pub best_unnamed_score: f32,
    pub highlighter: Highlighter,
    /// Words without a hit, and what was searched for in their place.
    pub near_matches: BTreeMap<String, Vec<String>>,
    pub requires_phrase: bool,
}

/// The best `count` pages, or `None` if `text` has no word to look up.
pub(crate) fn rank<'w>(
    text: &str,
    count: usize,
    corpus: &Corpus<'w>,
    lexical: &Lexical,
    call: &Call,
) -> Result<Option<Ranking<'w>>> {
    let mut query = Query::parse(text, lexical);
    if query.clauses.is_empty() {
        return Ok(None);
    }
    let near_matches = if lexical.tries_near_matches {
        expand::spellings(&mut query, corpus, lexical, call)?
    } else {
        BTreeMap::new()
    };
    let (mut pages, mut best_unnamed_score) = score(&mut query, count, corpus, call)?;
    if lexical.opt_ins.pseudo_relevance_feedback && expand::feedback(&mut query, &pages, corpus, lexical)? {
        (pages, best_unnamed_score) = score(&mut query, count, corpus, call)?;
    }
    pages.truncate(count);
    let highlighter = Highlighter::new(&query, lexical.analyzer);
    Ok(Some(Ranking {
        pages,
        best_unnamed_score,
        highlighter,
        near_matches,
        requires_phrase: query.required_phrases > 0,
    }))
}

fn score<'w>(
    query: &mut Query,
    count: usize,
    corpus: &Corpus<'w>,
    call: &Call,
) -> Result<(Vec<Ranked<'w>>, f32)> {
    let candidates = pages::best(query, MIN_CANDIDATES.max(2 * count), corpus, call)?;
    let mut ranked = passages::rescore(query, &candidates, corpus).map_err(Error::internal)?;
    // A page that the query names comes before any that only matches it.
    let top = ranked.iter().map(|page| page.score).fold(0.0, f32::max);
    for (page, candidate) in ranked.iter_mut().zip(&candidates) {
        let bonus = top.max(1.0) * f32::from(candidate.name_rank);
        page.score += bonus;
        page.passages.iter_mut().for_each(|(_, score)| *score += bonus);
    }
    ranked.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| (a.member.id, &a.page.path).cmp(&(b.member.id, &b.page.path)))
    });
    Ok((ranked, top))
}
