//! Ranked search.
//!
//! The index has one document a page, with positions. `pages` scores every matching page by BM25F. `passages`
//! then scores each passage of the best pages from those positions, and a page's rank blends the two.
//! Statistics are pooled over the selected wikis and count only current pages, so a score does not depend on
//! how the pages are spread over mounts and segments.

mod cluster;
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
use std::sync::Arc;

pub(crate) use cluster::{Cluster, Wanted};
use common::{Call, Error, Result};
pub use corpus::{Corpus, Filter};
use query::Query;
use snippet::Highlighter;

use crate::analysis::Analyzer;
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
    analyzer: Analyzer,
    name_rank: u8,
}

pub(crate) struct Ranking<'w> {
    pub pages: Vec<Ranked<'w>>,
    /// The best score before any bonus for a name.
    pub best_unnamed_score: f32,
    /// One for each language.
    highlighters: Vec<Highlighter>,
    /// Words without a hit, and what was searched for in their place.
    pub near_matches: BTreeMap<String, Vec<String>>,
    pub requires_phrase: bool,
}

impl Ranking<'_> {
    pub fn highlighter(&self, page: &Ranked<'_>) -> &Highlighter {
        self.highlighters.iter().find(|own| own.analyzer == page.analyzer).unwrap_or(&self.highlighters[0])
    }
}

/// The best `count` pages, or `None` if `text` has no word to look up.
pub(crate) fn rank<'w>(
    text: &str,
    count: usize,
    corpus: &Corpus<'w>,
    lexical: &Arc<Lexical>,
    call: &Call,
) -> Result<Option<Ranking<'w>>> {
    let (mut pages, mut highlighters, mut requires_phrase) = (Vec::new(), Vec::new(), false);
    let mut near_matches: Option<BTreeMap<_, _>> = None;
    // A bundle brings its own language, and the query is read in each.
    for analyzer in corpus.analyzers(lexical.analyzer) {
        let lexical = lexical.with_analyzer(analyzer);
        let mut query = Query::parse(text, &lexical);
        if query.clauses.is_empty() {
            return Ok(None);
        }
        if lexical.tries_near_matches {
            let near = expand::spellings(&mut query, corpus, &lexical, call)?;
            near_matches.get_or_insert_with(|| near.clone()).retain(|word, _| near.contains_key(word));
        }
        if lexical.opt_ins.pseudo_relevance_feedback {
            let mut best = score(&mut query, count, corpus, call)?;
            put_in_order(&mut best);
            expand::feedback(&mut query, &best, corpus, &lexical)?;
        }
        pages.extend(score(&mut query, count, corpus, call)?);
        highlighters.push(Highlighter::new(&query, analyzer));
        requires_phrase |= query.required_phrases > 0;
    }
    let best_unnamed_score = put_in_order(&mut pages);
    pages.truncate(count);
    let near_matches = near_matches.unwrap_or_default();
    Ok(Some(Ranking { pages, best_unnamed_score, highlighters, near_matches, requires_phrase }))
}

fn score<'w>(query: &mut Query, count: usize, corpus: &Corpus<'w>, call: &Call) -> Result<Vec<Ranked<'w>>> {
    let candidates = pages::best(query, MIN_CANDIDATES.max(2 * count), corpus, call)?;
    passages::rescore(query, &candidates, corpus).map_err(Error::internal)
}

/// A page that the query names comes before any that only matches it. Gives the best score before that.
fn put_in_order(ranked: &mut [Ranked<'_>]) -> f32 {
    let top = ranked.iter().map(|page| page.score).fold(0.0, f32::max);
    for page in ranked.iter_mut() {
        let bonus = top.max(1.0) * f32::from(page.name_rank);
        page.score += bonus;
        page.passages.iter_mut().for_each(|(_, score)| *score += bonus);
    }
    ranked.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| (a.member.id, &a.page.path).cmp(&(b.member.id, &b.page.path)))
    });
    top
}
