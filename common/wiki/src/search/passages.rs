//! The second stage: BM25 and nearness within each passage of the best pages, from positions alone.

use std::io;

use super::Ranked;
use super::corpus::{Corpus, Shard};
use super::pages::Candidate;
use super::postings::Cursor;
use super::query::{Query, Role};
use super::weights::{self, diluted, saturated};
use crate::index::{Field, Indexed};

/// Words further apart than this do not count as near each other.
const NEAR: u32 = 8;

#[derive(Clone, Copy)]
struct Occurrence {
    position: u32,
    clause: usize,
    weight: f32,
}

/// What one candidate holds of the query.
#[derive(Clone, Default)]
struct Matches {
    body: Vec<Occurrence>,
    /// The clauses in its title and labels, which are the context of every passage, with their weights.
    context: Vec<(usize, f32)>,
}

/// One ranked page for each candidate, in the same order.
pub fn rescore<'w>(
    query: &Query,
    candidates: &[Candidate],
    corpus: &Corpus<'w>,
) -> io::Result<Vec<Ranked<'w>>> {
    let mut ranked = Vec::with_capacity(candidates.len());
    let mut scorer =
        Scorer { query, average: corpus.average_passage, evidence: vec![(0.0, 0.0); query.clauses.len()] };
    for group in candidates.chunk_by(|a, b| a.shard == b.shard) {
        let shard = &corpus.shards[group[0].shard];
        for (candidate, matches) in group.iter().zip(collect(query, shard, group)?) {
            let page = Indexed { segment: shard.part.segment.clone(), doc: candidate.doc };
            let mut passages = scorer.passages(&page, matches);
            // Whoever asks for a page by name wants its opening, not the passage that repeats the name most.
            if let Some(at) =
                passages.iter().position(|(passage, _)| *passage == 0).filter(|_| candidate.name_rank > 0)
            {
                passages[at].1 = passages[0].1;
                passages[..=at].rotate_right(1);
            }
            for (_, score) in &mut passages {
                *score = weights::PASSAGE_SHARE * *score
                    + (1.0 - weights::PASSAGE_SHARE) * candidate.score
                    + candidate.title_bonus;
            }
            ranked.push(Ranked {
                member: shard.member,
                page,
                score: passages[0].1,
                passages,
                analyzer: query.analyzer,
                name_rank: candidate.name_rank,
                identifiers: candidate.identifiers,
            });
        }
    }
    Ok(ranked)
}

fn collect(query: &Query, shard: &Shard<'_>, candidates: &[Candidate]) -> io::Result<Vec<Matches>> {
    let mut all = vec![Matches::default(); candidates.len()];
    for (place, clause) in query.clauses.iter().enumerate() {
        for (terms, weight) in &clause.variants {
            let mut body = Cursor::open(shard.part, Field::Body, terms)?;

            for (candidate, matches) in candidates.iter().zip(&mut all) {
                let positions = body.as_mut().map_or(&[][..], |body| body.positions(candidate.doc));
                matches.body.extend(positions.iter().map(|&position| Occurrence {
                    position,
                    clause: place,
                    weight: *weight,
                }));
            }
            for field in [Field::Title, Field::Labels] {
                let Some(mut cursor) = Cursor::open(shard.part, field, terms)? else { continue };
                for (candidate, matches) in candidates.iter().zip(&mut all) {
                    if !cursor.positions(candidate.doc).is_empty() {
                        matches.context.push((place, weight * weights::of_field(field).0));
                    }
                }
            }
        }
    }
    Ok(all)
}

struct Scorer<'q> {
    query: &'q Query,
    average: f32,
    /// For each clause, its frequency and its nearness to the others in the passage in hand.
    evidence: Vec<(f32, f32)>,
}

impl Scorer<'_> {
    /// The passages that match, best first, or else the first one.
    fn passages(&mut self, page: &Indexed, mut matches: Matches) -> Vec<(usize, f32)> {
        matches.body.sort_by_key(|occurrence| occurrence.position);
        let mut scored = Vec::new();
        let mut rest = &matches.body[..];
        while let Some(first) = rest.first() {
            let at = page.passages.partition_point(|(before, _)| *before < first.position) - 1;
            let (start, headings_end) = page.passages[at];
            let end =
                page.passages.get(at + 1).map_or(page.lengths[Field::Body as usize], |(before, _)| *before);
            let inside;
            (inside, rest) =
                rest.split_at(rest.partition_point(|occurrence| occurrence.position <= end).max(1));
            scored.push((at, self.score(inside, end - start, headings_end, &matches.context)));
        }
        if scored.is_empty() {
            scored.push((0, self.score(&[], 0, 0, &matches.context)));
        }
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored
    }

    fn score(
        &mut self,
        occurrences: &[Occurrence],
        length: u32,
        headings_end: u32,
        context: &[(usize, f32)],
    ) -> f32 {
        let clauses = &self.query.clauses;
        self.evidence.fill((0.0, 0.0));
        context.iter().for_each(|&(clause, weight)| self.evidence[clause].0 += weight);
        // A very short passage is not a better answer for being short.
        let worth =
            diluted(1.0, (length as f32).max(self.average / 2.0), self.average, weights::PASSAGE_DILUTION);
        let mut previous: Option<&Occurrence> = None;
        for this in occurrences {
            let in_heading = if this.position <= headings_end { weights::IN_HEADING } else { 0.0 };
            self.evidence[this.clause].0 += this.weight * (worth + in_heading);
            if clauses[this.clause].role != Role::Word {
                continue;
            }
            if let Some(before) = previous.replace(this).filter(|before| before.clause != this.clause)
                && let distance @ 1..=NEAR = this.position - before.position
            {
                // The query's own order counts for more.
                let nearness = 1.0 / (distance + u32::from(before.clause > this.clause)) as f32;
                for clause in [before.clause, this.clause] {
                    self.evidence[clause].1 = self.evidence[clause].1.max(nearness);
                }
            }
        }
        let (mut score, mut covered, mut whole) = (0.0, 0.0, f32::MIN_POSITIVE);
        for (clause, &(frequency, nearness)) in clauses.iter().zip(&self.evidence) {
            score += clause.importance() * (saturated(frequency) + weights::NEARNESS * nearness);
            covered += if frequency > 0.0 { clause.importance() } else { 0.0 };
            whole += clause.importance();
        }
        score * (1.0 + weights::COVERAGE * covered / whole)
    }
}
