//! Ranked search.
//!
//! The index has one document a page, with positions. `pages` scores every matching page by BM25F. `passages`
//! then scores each passage of the best pages from those positions, and a page's rank blends the two.
//! Statistics are pooled over the selected wikis and count only current pages, so a score does not depend on
//! how the pages are spread over mounts and segments. `fusion` and `rerank` add what models make of the query.

mod cluster;
mod corpus;
mod expand;
mod fusion;
mod near_stems;
mod pages;
mod passages;
mod postings;
mod query;
mod rerank;
pub mod scan;
pub mod snippet;
mod weights;

use std::collections::BTreeMap;

pub(crate) use cluster::{Cluster, Wanted};
use common::{Call, Error, Result};
pub use corpus::{Corpus, Filter};
use fusion::{Sense, Wording};
use query::Query;
use snippet::Highlighter;

use crate::analysis::Analyzer;
use crate::index::Indexed;
use crate::wiki::{Member, Wiki};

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
    /// A bit for each identifier of the query that it has.
    identifiers: u8,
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
    /// What of `embedding` and `rerank` was not to be had.
    pub warnings: Vec<String>,
}

impl Ranking<'_> {
    pub fn highlighter(&self, page: &Ranked<'_>) -> &Highlighter {
        self.highlighters.iter().find(|own| own.analyzer == page.analyzer).unwrap_or(&self.highlighters[0])
    }
}

impl Wiki {
    /// The best `count` pages, or `None` if `text` has no word to look up.
    pub(crate) fn rank<'w>(
        &self,
        text: &str,
        count: usize,
        corpus: &Corpus<'w>,
        call: &Call,
    ) -> Result<Option<Ranking<'w>>> {
        // A bundle brings its own language, and the query is read in each.
        let lexicals = corpus
            .analyzers(self.lexical.analyzer)
            .into_iter()
            .map(|analyzer| self.lexical.with_analyzer(analyzer));
        let queries: Vec<_> = lexicals.map(|lexical| (Query::parse(text, &lexical), lexical)).collect();
        if queries.iter().any(|(query, _)| query.clauses.is_empty()) {
            return Ok(None);
        }
        let (models, mut warnings) = ((&self.meaning, self.patience), Vec::new());
        let candidates = MIN_CANDIDATES.max(2 * count);
        let sense = Sense::of(text, candidates, corpus, models, &mut warnings, call)?;
        let nearest = sense.as_ref().map_or(&[][..], |sense| &sense.nearest);

        let (mut pages, mut highlighters, mut requires_phrase) = (Vec::new(), Vec::new(), false);
        let (mut near_matches, mut wording) = (None::<BTreeMap<_, _>>, Wording::default());
        for (mut query, lexical) in queries {
            if lexical.is_for_strangers {
                near_stems::add(&mut query, corpus, call)?;
            } else {
                let near = expand::spellings(&mut query, corpus, &lexical, call)?;
                near_matches.get_or_insert_with(|| near.clone()).retain(|word, _| near.contains_key(word));
            }
            if lexical.opt_ins.pseudo_relevance_feedback {
                let mut best = score(&mut query, candidates, &[], corpus, call)?;
                put_in_order(&mut best);
                expand::feedback(&mut query, &best, corpus, &lexical)?;
            }
            pages.extend(score(&mut query, candidates, nearest, corpus, call)?);
            highlighters.push(Highlighter::new(&query));
            requires_phrase |= query.required_phrases > 0;
            wording = Wording::of(&query, corpus);
        }
        pages.retain(|page| page.score > 0.0 || page.name_rank > 0 || !wording.is_only_identifiers());
        sense.iter().for_each(|sense| sense.fuse(&mut pages, wording, &mut warnings));
        let best_unnamed_score = put_in_order(&mut pages);
        let logit_weight = if sense.is_some() { weights::LOGIT } else { weights::LOGIT_BESIDE_WORDS };
        if let Err(error) = rerank::rerank(text, &mut pages, wording, logit_weight, models, call) {
            call.check()?;
            warnings.push(format!("The hits are not reranked. {error}"));
        }
        pages.truncate(count);
        let near_matches = near_matches.unwrap_or_default();
        Ok(Some(Ranking { pages, best_unnamed_score, highlighters, near_matches, requires_phrase, warnings }))
    }
}

fn score<'w>(
    query: &mut Query,
    count: usize,
    nearest: &[usize],
    corpus: &Corpus<'w>,
    call: &Call,
) -> Result<Vec<Ranked<'w>>> {
    let candidates = pages::best(query, count, nearest, corpus, call)?;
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
