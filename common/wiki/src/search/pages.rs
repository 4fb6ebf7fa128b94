//! The first stage: BM25F over whole pages, one clause at a time.

use std::io;

use common::{Call, Error, Result};
use tantivy::DocId;

use super::corpus::Corpus;
use super::postings::each_page;
use super::query::{Clause, Query, Role};
use super::weights::{self, diluted, saturated};
use crate::index::{Field, NameMatch};

pub struct Candidate {
    /// A place in `Corpus::shards`.
    pub shard: usize,
    pub doc: DocId,
    pub score: f32,
    /// For having a title that the query mostly covers.
    pub title_bonus: f32,
    /// How closely the query names the page; 0 if it does not.
    pub name_rank: u8,
    pub identifiers: u8,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    /// The weighted frequency of the clause in hand.
    frequency: f32,
    title_importance: f32,
    title_words: u16,
    phrases: u16,
    in_title: bool,
    is_match: bool,
    name_rank: u8,
    identifiers: u8,
}

/// The best `count` pages that pass the filter and those of `nearest`, in the order of their numbers. Sets each
/// clause's rarity.
pub fn best(
    query: &mut Query,
    count: usize,
    nearest: &[usize],
    corpus: &Corpus<'_>,
    call: &Call,
) -> Result<Vec<Candidate>> {
    let mut tallies = vec![Tally::default(); corpus.size];
    let (mut matching, mut bits) = (Vec::new(), (0..u8::BITS).map(|bit| 1 << bit));
    for clause in &mut query.clauses {
        let bit = clause.is_identifier.then(|| bits.next()).flatten().unwrap_or(0);
        call.check()?;
        count_clause(clause, corpus, &mut tallies, &mut matching).map_err(Error::internal)?;
        let pages = matching.len() + corpus.unseen_matches(clause, &matching);
        clause.rarity = if pages == 0 { 0.0 } else { corpus.rarity(pages) };
        for page in matching.drain(..) {
            let tally = &mut tallies[page];
            tally.score += clause.importance() * saturated(std::mem::take(&mut tally.frequency));
            tally.is_match |= clause.role != Role::Supporting;
            tally.identifiers |= bit;
            tally.phrases += u16::from(clause.role == Role::Phrase);
            if std::mem::take(&mut tally.in_title) {
                tally.title_importance += clause.importance();
                tally.title_words += u16::from(matches!(clause.role, Role::Word | Role::Supporting));
            }
        }
    }
    rank_names(query, corpus, &mut tallies).map_err(Error::internal)?;

    let importance = query.clauses.iter().map(Clause::importance).sum::<f32>().max(f32::MIN_POSITIVE);
    let candidate = |shard: usize, doc: DocId, tally: &Tally| {
        let title_length = corpus.shards[shard].part.segment.lengths[doc as usize][Field::Title as usize];
        let covered = (f32::from(tally.title_words) / title_length.max(1.0)).min(1.0);
        let title_bonus =
            weights::TITLE_OVERLAP * tally.title_importance * covered * tally.title_importance / importance;
        Candidate {
            shard,
            doc,
            score: tally.score,
            title_bonus,
            name_rank: tally.name_rank,
            identifiers: tally.identifiers,
        }
    };
    let has_phrases = |tally: &Tally| usize::from(tally.phrases) >= query.required_phrases;
    let place_of = |page: &Candidate| {
        let shard = &corpus.shards[page.shard];
        (shard.member, &shard.part.segment.records[page.doc as usize])
    };
    let by_rank = |a: &Candidate, b: &Candidate| {
        let by_score = (b.score + b.title_bonus).total_cmp(&(a.score + a.title_bonus));
        let address = |page| (place_of(page).0.id, &place_of(page).1.path);
        b.name_rank.cmp(&a.name_rank).then(by_score).then_with(|| address(a).cmp(&address(b)))
    };
    let (mut candidates, mut by_meaning) = (Vec::new(), Vec::new());
    // No page below this is among the best, which spares most pages the ordering.
    let mut floor = (0, f32::MIN);
    let standing = |page: &Candidate| (page.name_rank, page.score + page.title_bonus);
    for (place, shard) in
        corpus.shards.iter().enumerate().filter(|(_, shard)| shard.analyzer == query.analyzer)
    {
        let numbers = shard.base..shard.base + shard.part.searchable.len();
        for (doc, tally) in (0..).zip(&tallies[numbers.clone()]) {
            let is_behind = tally.title_importance == 0.0 && (tally.name_rank, tally.score) < floor;
            if is_behind || !tally.is_match || !has_phrases(tally) || !corpus.admits(shard, doc) {
                continue;
            }
            candidates.extend(Some(candidate(place, doc, tally)).filter(|page| standing(page) >= floor));
            if candidates.len() > count.saturating_mul(3) && corpus.filter.scope.is_none() {
                floor = standing(candidates.select_nth_unstable_by(count, by_rank).1);
                candidates.truncate(count);
            }
        }
        let own = nearest.iter().filter(|page| numbers.contains(page) && has_phrases(&tallies[**page]));
        by_meaning.extend(own.map(|page| candidate(place, (page - shard.base) as DocId, &tallies[*page])));
    }
    if corpus.filter.scope.is_some() {
        candidates.sort_unstable_by(by_rank);
        let in_scope = |page: &Candidate| corpus.is_in_scope(&corpus.shards[page.shard], page.doc);
        candidates = candidates.into_iter().filter(in_scope).take(count).collect();
    } else if candidates.len() > count {
        candidates.select_nth_unstable_by(count, by_rank);
        candidates.truncate(count);
    }
    candidates.extend(by_meaning);
    candidates.sort_unstable_by_key(|page| (page.shard, page.doc));
    candidates.dedup_by_key(|page| (page.shard, page.doc));
    Ok(candidates)
}

/// Sums the clause's weighted frequency over its variants and the fields, and notes the pages that have any.
fn count_clause(
    clause: &Clause,
    corpus: &Corpus<'_>,
    tallies: &mut [Tally],
    matching: &mut Vec<usize>,
) -> io::Result<()> {
    for shard in &corpus.shards {
        let lengths = &shard.part.segment.lengths;
        for field in Field::SCORED {
            let (field_weight, strength) = weights::of_field(field);
            let average = corpus.average_lengths[field as usize];
            for (terms, variant_weight) in &clause.variants {
                each_page(shard.part, field, terms, |doc, count| {
                    let page = shard.base + doc as usize;
                    let tally = &mut tallies[page];
                    if tally.frequency == 0.0 {
                        matching.push(page);
                    }
                    let length = lengths[doc as usize][field as usize];
                    tally.frequency +=
                        field_weight * variant_weight * diluted(count as f32, length, average, strength);
                    tally.in_title |= field == Field::Title;
                })?;
            }
        }
    }
    Ok(())
}

fn rank_names(query: &Query, corpus: &Corpus<'_>, tallies: &mut [Tally]) -> io::Result<()> {
    for shard in &corpus.shards {
        for (closeness, term) in &query.names {
            each_page(shard.part, Field::Names, std::slice::from_ref(term), |doc, _| {
                // Letter case tells `Window` from `window`.
                let same_case = *closeness == NameMatch::Exact
                    && shard.part.segment.records[doc as usize].title == query.text;
                let tally = &mut tallies[shard.base + doc as usize];
                tally.name_rank = tally.name_rank.max(*closeness as u8 + u8::from(same_case));
                tally.is_match = true;
            })?;
        }
    }
    Ok(())
}
