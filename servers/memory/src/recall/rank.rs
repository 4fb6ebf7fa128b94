//! From matches to ranked passages. The best by their own words are seeds; they, their neighbours in time and what
//! they link to are then scored in their context.

use std::collections::HashMap;
use std::ops::Range;

use common::Result;

use super::filter::Mask;
use super::query::Query;
use super::sense::Sense;
use super::weights::{self, FAR, NEAR};
use crate::store::passages::Traits;
use crate::store::{Db, Store};
use crate::view::{Source, View};

/// Of the passages in a named period, so many of the latest can be seeds for their time alone.
const MAX_DATED: usize = 5000;
const LINKING_SEEDS: usize = 5;
const MAX_LINKS: usize = 20;
const CLOSEST: usize = 100;

pub struct Ranked {
    pub source: usize,
    pub id: String,
    pub span: Range<usize>,
    pub at: i64,
    pub seq: u32,
    /// Only its order means anything.
    pub rank: f32,
    /// How much of the query it has itself, in rare words.
    pub evidence: f32,
    /// From 0 to 1, how likely it is that this is chance.
    pub doubt: f32,
    /// To the query in meaning, from 0 to 1.
    pub closeness: f32,
}

#[derive(Clone, Copy)]
struct Place {
    seq: u32,
    at: i64,
    traits: Traits,
}

struct Ranker<'r> {
    query: &'r Query,
    db: &'r Db<'r>,
    source: usize,
    mask: &'r Mask,
    date_weight: f32,
    /// By `seq`, of the passages that are closest in meaning.
    closest: HashMap<u32, f32>,
    /// The closeness that counts for nothing, and that which counts in full.
    closeness_range: Range<f32>,
    store: &'r Store,
}

/// The best passage of each entry, the best first. Also gives the weight of the query's dates.
pub fn rank(
    view: &View,
    query: &Query,
    sense: &Sense,
    masks: &[Mask],
    seeds: usize,
) -> Result<(Vec<Ranked>, f32)> {
    let dated: Vec<_> = view.sources.iter().map(|source| dated(source.db, query)).collect::<Result<_>>()?;
    let date_weight = weights::DATE * query.rarity(dated.iter().map(Vec::len).sum());
    let mut all = Vec::new();
    let count = CLOSEST.max(seeds);
    let closest: Vec<_> =
        view.sources.iter().zip(masks).map(|(source, mask)| sense.closest(source, mask, count)).collect();
    // Where many are close, as when all name the same person, only being closer than them counts.
    let mut values: Vec<_> = closest.iter().flat_map(HashMap::values).copied().collect();
    values.sort_by(|a, b| b.total_cmp(a));
    let floor = values.get(CLOSEST - 1).copied().unwrap_or_default().max(weights::UNRELATED);
    let closeness_range = floor..values.first().copied().unwrap_or_default().max(floor + weights::LEAST_LEAD);
    for (source, ((mask, dated), closest)) in masks.iter().zip(dated).zip(closest).enumerate() {
        let (Source { db, store }, closeness_range) = (view.sources[source], closeness_range.clone());
        let ranker = Ranker { query, db, source, mask, date_weight, closest, closeness_range, store };
        all.extend(ranker.in_context(&ranker.seeds(&dated, seeds), 2 * seeds)?);
    }
    best_of_each(&mut all);
    let mut linked = Vec::new();
    for seed in all.iter().take(LINKING_SEEDS) {
        for link in view.links(&seed.id)?.into_iter().take(MAX_LINKS) {
            let id = if link.from == seed.id { link.to } else { link.from };
            for (source, mask) in masks.iter().enumerate() {
                let sql = "SELECT seq, end, at FROM passages WHERE id = ? AND start = 0 AND at IS NOT NULL";
                let first =
                    view.sources[source].db.rows(sql, [&id], |row| <(u32, u32, i64)>::try_from(row))?.pop();
                linked.extend(first.filter(|(seq, ..)| mask.admits(*seq)).map(|(seq, end, at)| Ranked {
                    id: id.clone(),
                    span: 0..end as usize,
                    rank: seed.rank * weights::LINKED,
                    evidence: seed.evidence * weights::LINKED,
                    doubt: seed.doubt,
                    closeness: 0.0,
                    source,
                    at,
                    seq,
                }));
            }
        }
    }
    all.extend(linked);
    best_of_each(&mut all);
    Ok((all, date_weight))
}

/// Of equals, the later one comes first.
fn best_of_each(all: &mut Vec<Ranked>) {
    all.sort_by(|a, b| b.rank.total_cmp(&a.rank).then((b.at, b.seq).cmp(&(a.at, a.seq))));
    let mut best = HashMap::<_, (f32, f32)>::new();
    for ranked in all.iter() {
        let (evidence, closeness) = best.entry(ranked.id.clone()).or_default();
        (*evidence, *closeness) = (evidence.max(ranked.evidence), closeness.max(ranked.closeness));
    }
    all.retain_mut(|ranked| {
        best.remove(&ranked.id).map(|most| (ranked.evidence, ranked.closeness) = most).is_some()
    });
}

fn dated(db: &Db, query: &Query) -> Result<Vec<(u32, i64)>> {
    let mut all = Vec::new();
    let periods = query.dates.periods.iter().rev();
    for range in periods.clone().cloned().chain(periods.map(|period| period.end..period.end + query.grace)) {
        let (sql, room) = (
            "SELECT seq, at FROM passages WHERE at >= ? AND at < ? ORDER BY at DESC LIMIT ?",
            MAX_DATED - all.len(),
        );
        all.extend(db.rows(sql, [range.start, range.end, room as i64], |row| <(u32, i64)>::try_from(row))?);
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

impl Ranker<'_> {
    /// What its meaning adds to a passage's rank. Models hardly tell one identifier from another.
    fn meaning(&self, seq: u32) -> f32 {
        let Range { start, end } = self.closeness_range;
        let lead =
            self.closest.get(&seq).map_or(0.0, |closeness| (closeness - start).max(0.0) / (end - start));
        weights::MEANING
            * self.query.expected_weight()
            * lead
            * if self.has_identifiers(seq) { 1.0 } else { weights::OTHER_IDENTIFIER }
    }

    fn has_identifiers(&self, seq: u32) -> bool {
        self.query.identifiers().all(|term| term.strength(self.source, seq) > 0.0)
    }

    fn seeds(&self, dated: &[(u32, i64)], count: usize) -> Vec<u32> {
        let mut sums = vec![0.0; self.mask.len()];
        let by_words = self.query.terms.iter().flat_map(|term| {
            term.matches[self.source].iter().map(|(seq, strength)| (*seq, term.weight * strength))
        });
        let by_time = dated.iter().map(|(seq, at)| (*seq, self.date_weight * self.query.timeliness(*at)));
        by_words
            .chain(by_time)
            .chain(self.closest.keys().map(|seq| (*seq, self.meaning(*seq))))
            .filter(|(seq, _)| self.mask.admits(*seq))
            .for_each(|(seq, gain)| sums[seq as usize] += gain);
        let mut seeds: Vec<_> = (0..).zip(sums).filter(|(_, sum)| *sum > 0.0).collect();
        let order = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
        if seeds.len() > count {
            seeds.select_nth_unstable_by(count, order);
            seeds.truncate(count);
        }
        seeds.into_iter().map(|(seq, _)| seq).collect()
    }

    /// The passages around a seed in the same sitting, in order, and the seed's place among them.
    fn sitting(&self, seq: u32) -> Result<(Vec<Place>, usize)> {
        const PAUSE: i64 = weights::PAUSE_MINUTES * 60_000_000;
        let sql = "SELECT thread, at, traits FROM passages WHERE seq = ? AND at IS NOT NULL";
        let Some((thread, at, traits)) =
            self.db.rows(sql, [seq], |row| <(i64, i64, u8)>::try_from(row))?.pop()
        else {
            return Ok((Vec::new(), 0));
        };
        // Two queries a side, since SQLite would scan all passages of one time for a pair of columns.
        let side = |queries: [&str; 2]| {
            let mut places = Vec::<Place>::new();
            for (sql, seq) in queries.into_iter().zip([Some(seq), None]) {
                if places.len() < FAR + NEAR {
                    self.db.scan(sql, (thread, at, seq), |row| {
                        let (seq, own, traits) = <(u32, i64, u8)>::try_from(row)?;
                        let is_close = (own - places.last().map_or(at, |last| last.at)).abs() <= PAUSE;
                        places.extend(is_close.then_some(Place { seq, at: own, traits: Traits(traits) }));
                        Ok(is_close && places.len() < FAR + NEAR)
                    })?;
                }
            }
            Result::<_>::Ok(places)
        };
        let mut places = side([
            "SELECT seq, at, traits FROM passages WHERE thread = ?1 AND at = ?2 AND seq < ?3 ORDER BY seq DESC",
            "SELECT seq, at, traits FROM passages WHERE thread = ?1 AND at < ?2 AND ?3 IS NULL ORDER BY at DESC, seq DESC",
        ])?;
        places.reverse();
        let own = places.len();
        places.push(Place { seq, at, traits: Traits(traits) });
        places.extend(side([
            "SELECT seq, at, traits FROM passages WHERE thread = ?1 AND at = ?2 AND seq > ?3 ORDER BY seq",
            "SELECT seq, at, traits FROM passages WHERE thread = ?1 AND at > ?2 AND ?3 IS NULL ORDER BY at, seq",
        ])?);
        Ok((places, own))
    }

    /// The best `count` of the seeds and their neighbours.
    fn in_context(&self, seeds: &[u32], count: usize) -> Result<Vec<Ranked>> {
        let mut all = HashMap::new();
        for seed in seeds {
            let (places, own) = self.sitting(*seed)?;
            let strengths: Vec<Vec<_>> = self
                .query
                .terms
                .iter()
                .map(|term| places.iter().map(|place| term.strength(self.source, place.seq)).collect())
                .collect();
            for at in own.saturating_sub(NEAR)..places.len().min(own + NEAR + 1) {
                if self.mask.admits(places[at].seq) && !all.contains_key(&places[at].seq) {
                    all.insert(places[at].seq, self.scored(&places, at, &strengths));
                }
            }
        }
        let mut all: Vec<_> = all.into_values().collect();
        all.sort_by(|a, b| b.rank.total_cmp(&a.rank).then(b.seq.cmp(&a.seq)));
        all.into_iter().take(count).map(|ranked| self.completed(ranked)).collect()
    }

    /// `strengths` has a row for each term, and in it a column for each place.
    fn scored(&self, places: &[Place], at: usize, strengths: &[Vec<f32>]) -> Ranked {
        let (query, place) = (self.query, places[at]);
        let question = at.checked_sub(1).filter(|before| places[*before].traits.has(Traits::ASKS));
        let (mut rank, mut evidence, mut topics) = (0.0, 0.0, 0);
        for (term, row) in query.terms.iter().zip(strengths) {
            let best = |reach: usize| {
                let around = at.saturating_sub(reach)..row.len().min(at + reach + 1);
                around.filter(|other| *other != at).map(|other| row[other]).fold(0.0, f32::max)
            };
            let own = row[at].max(question.map_or(0.0, |before| weights::ANSWER * row[before]));
            rank += term.weight * (own.max(weights::NEIGHBOUR * best(NEAR)) + weights::SITTING * best(FAR));
            // A word is there or not, however long the passage is.
            evidence += term.weight * (own * 1.2).min(1.0);
            topics += usize::from(term.is_topic && own > 0.0);
        }
        if !self.closest.is_empty() {
            let asked = question.map_or(0.0, |before| weights::ANSWER * self.meaning(places[before].seq));
            rank += self.meaning(place.seq).max(asked);
        }
        let timeliness = self.date_weight * query.timeliness(place.at);
        evidence += if query.is_about_dates { timeliness } else { 0.0 };

        rank += timeliness;
        rank *=
            if query.asks_time && place.traits.has(Traits::TELLS_TIME) { weights::TELLS_TIME } else { 1.0 };
        let is_exact =
            [Some(at), question].into_iter().flatten().any(|at| self.has_identifiers(places[at].seq));
        rank *= if is_exact { 1.0 } else { weights::WITHOUT_IDENTIFIER };
        rank *= if place.traits.has(Traits::IS_ARCHIVED) { weights::ARCHIVED } else { 1.0 };
        Ranked {
            doubt: if topics > 1 || query.is_about_dates { 0.0 } else { weights::CHANCE },
            closeness: self.closest.get(&place.seq).copied().unwrap_or_default(),
            source: self.source,
            id: String::new(),
            span: 0..0,
            at: place.at,
            seq: place.seq,
            rank,
            evidence,
        }
    }

    /// Adds what takes reading the passage: whose it is, and the order of its words.
    fn completed(&self, mut ranked: Ranked) -> Result<Ranked> {
        self.db.scan(
            "SELECT id, start, end, ' ' || terms, words FROM passages WHERE seq = ?",
            [ranked.seq],
            |row| {
                let terms = row.get_ref(3)?.as_str()?;
                ranked.rank += weights::PHRASE
                    * self.query.phrases.iter().filter(|phrase| terms.contains(*phrase)).count() as f32;
                if self
                    .query
                    .terms
                    .iter()
                    .any(|term| term.is_topic && Some(&*term.text) == terms.split(' ').nth(1))
                {
                    ranked.rank *= weights::SUBJECT;
                }
                let length = (row.get::<_, u32>(4)? as f32 - weights::SHORT_WORDS)
                    / (weights::LONG_WORDS - weights::SHORT_WORDS);
                ranked.doubt *= length.clamp(0.0, 1.0);
                ranked.id = row.get(0)?;
                if ranked.closeness > 0.0 && !self.store.vectors.places.read().is_of(ranked.seq, &ranked.id) {
                    ranked.closeness = 0.0;
                }
                ranked.span = row.get::<_, u32>(1)? as usize..row.get::<_, u32>(2)? as usize;
                Ok(false)
            },
        )?;
        Ok(ranked)
    }
}
