//! Adds meaning to a lexical ranking. The nearest pages join the candidates, and each candidate gets both scores.

use std::collections::BTreeMap;

use common::{Call, Error, Result};
use foldhash::HashMap;
use meaning::{Index, Key, Meaning, Patience, Question};
use tantivy::DocId;

use super::corpus::{Corpus, Shard};
use super::query::{Clause, Query, Role};
use super::{Ranked, weights};
use crate::index::pieces::Piece;
use crate::wiki::Member;

/// Pieces that are fetched for each page that is wanted, since a page has several.
const PIECES_FOR_PAGE: usize = 3;
/// If a filter leaves no more pieces than this, they are all measured, and the others are never looked at.
const MAX_LISTED_PIECES: usize = 8192;

/// A query's vector, and the wikis that can answer it.
pub struct Sense<'w> {
    question: Question,
    indexes: Vec<(&'w Member, &'w Index)>,
    /// The numbers of the closest pages, in order.
    pub nearest: Vec<usize>,
}

/// What the lexical scores of one query are measured against.
#[derive(Default, Clone, Copy)]
pub struct Wording {
    /// Of a page that has each word once.
    full_score: f32,
    /// The share of that which identifiers have.
    identifier_share: f32,
}

impl Wording {
    pub fn of(query: &Query, corpus: &Corpus<'_>) -> Wording {
        // A word that no page has is as rare as can be.
        let worth = |clause: &Clause| {
            clause.weight * if clause.rarity > 0.0 { clause.rarity } else { corpus.rarity(1) }
        };
        let words =
            || query.clauses.iter().filter(|clause| clause.role == Role::Word || clause.is_identifier);
        let full_score = words().map(worth).sum::<f32>().max(f32::MIN_POSITIVE);
        let exact: f32 =
            words().filter(|clause| clause.is_identifier || clause.is_in_identifier).map(worth).sum();
        Wording { full_score, identifier_share: exact / full_score }
    }

    /// What is close to such a query is a look-alike.
    pub fn is_only_identifiers(self) -> bool {
        self.identifier_share > 0.99
    }

    pub fn is_about_identifiers(self) -> bool {
        self.identifier_share > 0.49
    }
}

impl<'w> Sense<'w> {
    /// `None` if the search is to be lexical. If that is for a fault, `warnings` says so.
    pub fn of(
        text: &str,
        count: usize,
        corpus: &Corpus<'w>,
        (meaning, patience): (&Meaning, Patience),
        warnings: &mut Vec<String>,
        call: &Call,
    ) -> Result<Option<Sense<'w>>> {
        let mut indexes: Vec<_> = corpus
            .shards
            .iter()
            .filter_map(|shard| Some((shard.member, shard.member.vectors.as_ref()?)))
            .collect();
        indexes.dedup_by_key(|(member, _)| member.id);
        let asked = (!indexes.is_empty()).then(|| meaning.question(text, patience, call)).flatten();
        let question = match asked {
            None => return Ok(None),
            Some(Ok(question)) => question,
            Some(Err(error)) => {
                warnings.push(format!("This search is lexical only. {error}"));
                return call.check().map(|()| None);
            }
        };
        let (mut sense, mut pages) =
            (Sense { question, indexes: Vec::new(), nearest: Vec::new() }, Vec::new());
        for (member, index) in indexes {
            index.catch_up(patience, call)?;
            match sense.nearest_in(member, index, count, corpus) {
                Ok(found) => {
                    pages.extend(found);
                    sense.indexes.push((member, index));
                    warnings.extend(lag(member, index));
                }
                Err(error) => warnings.push(lexical_only(member, &error)),
            }
        }
        pages.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut seen = foldhash::HashSet::default();
        let close = pages
            .into_iter()
            .filter(|(page, closeness)| *closeness >= weights::LEAST_CLOSENESS && seen.insert(*page));
        sense.nearest = close.map(|(page, _)| page).take(count).collect();
        sense.nearest.sort_unstable();
        Ok(Some(sense).filter(|sense| !sense.indexes.is_empty()))
    }

    fn nearest_in(
        &self,
        member: &Member,
        index: &Index,
        count: usize,
        corpus: &Corpus<'_>,
    ) -> Result<Vec<(usize, f32)>> {
        let shards = || corpus.shards.iter().filter(|shard| shard.member.id == member.id);
        let admits = |shard: &Shard<'_>, doc: DocId| {
            shard.part.searchable[doc as usize] && corpus.admits(shard, doc) && corpus.is_in_scope(shard, doc)
        };
        let pages_with = |key: Key| {
            shards().flat_map(move |shard| {
                let pieces =
                    shard.part.segment.pieces.get().into_iter().flat_map(move |pieces| pieces.with_key(key));
                pieces
                    .filter(move |piece| admits(shard, piece.doc))
                    .map(|piece| shard.base + piece.doc as usize)
            })
        };
        let admitted = shards().flat_map(|shard| {
            let docs = (0..shard.part.searchable.len() as DocId).filter(move |doc| admits(shard, *doc));
            docs.flat_map(|doc| shard.part.segment.pieces.get().map_or(&[][..], |pieces| pieces.of_page(doc)))
        });
        let listed = corpus
            .filter
            .is_narrow()
            .then(|| Vec::from_iter(admitted.map(|piece| piece.key).take(MAX_LISTED_PIECES + 1)));
        let found = match listed.filter(|keys| keys.len() <= MAX_LISTED_PIECES) {
            Some(keys) => index.closeness(&self.question, &keys)?,
            None => index
                .nearest(&self.question, PIECES_FOR_PAGE * count, &|key| pages_with(key).next().is_some())?,
        };
        Ok(found
            .into_iter()
            .flat_map(|(key, closeness)| pages_with(key).take(count).map(move |page| (page, closeness)))
            .collect())
    }

    pub fn fuse(&self, pages: &mut [Ranked<'_>], wording: Wording, warnings: &mut Vec<String>) {
        let mut known = HashMap::default();
        for (member, index) in &self.indexes {
            let own = pages.iter().filter(|page| page.member.id == member.id);
            match index
                .closeness(&self.question, &Vec::from_iter(own.flat_map(pieces).map(|piece| piece.key)))
            {
                Ok(found) => known.extend(found),
                Err(error) => warnings.push(lexical_only(member, &error)),
            }
        }
        let lexical_top = pages.iter().map(|page| page.score).fold(wording.full_score, f32::max);
        let lexical_top = lexical_top.max(f32::MIN_POSITIVE);
        let closest = known.values().copied().fold(weights::FULL_CLOSENESS, f32::max);
        // A page or passage that has no vector yet is taken to mean what its words say.
        let senses = |page: &Ranked<'_>| {
            let mut passages = BTreeMap::<_, f32>::new();
            for piece in pieces(page) {
                if let Some(closeness) = known.get(&piece.key) {
                    let best = passages.entry(piece.passage as usize).or_default();
                    *best = best.max(closeness / closest);
                }
            }
            (passages.values().copied().reduce(f32::max).unwrap_or(page.score / lexical_top), passages)
        };
        let senses: Vec<_> = pages.iter().map(senses).collect();
        let leader = leader(pages, wording);
        let ceiling = leader.map(|leader| ceiling(pages, leader, &senses, wording));

        let blend = |words: f32, sense: f32| {
            (1.0 - weights::MEANING_SHARE) * words + weights::MEANING_SHARE * sense * lexical_top
        };
        for (page, (sense, by_passage)) in pages.iter_mut().zip(senses) {
            let sense = ceiling
                .filter(|(due, _)| page.identifiers & due != *due)
                .map_or(sense, |(_, most)| sense.min(most));
            page.score = blend(page.score, sense);
            let opening = page.passages[0].0;
            let worded: HashMap<_, _> = page.passages.drain(..).collect();
            let mut places: Vec<_> = worded.keys().chain(by_passage.keys()).copied().collect();
            places.sort_unstable();
            places.dedup();
            page.passages.extend(places.into_iter().map(|place| {
                let words = worded.get(&place).copied().unwrap_or_default();
                let sense = by_passage.get(&place).copied().unwrap_or(words / lexical_top);
                // An identifier is wanted where it stands.
                (
                    place,
                    blend(
                        words,
                        if page.identifiers == 0 { sense } else { sense * (1.0 - wording.identifier_share) },
                    ),
                )
            }));
            let is_asked_for = |place: usize| page.name_rank > 0 && place == opening;
            page.passages.sort_by(|a, b| is_asked_for(b.0).cmp(&is_asked_for(a.0)).then(b.1.total_cmp(&a.1)));
            let best = page.passages[0].1.max(f32::MIN_POSITIVE);
            page.passages.iter_mut().for_each(|(_, score)| *score = page.score * (*score / best).min(1.0));
        }
        leader.into_iter().for_each(|leader| hold_back(pages, leader));
    }
}

/// The page that none without its identifiers may overtake, since models hardly tell `E4021` from `E4012`. It is the
/// best by words, or the best that has an identifier if the query is about those.
fn leader(pages: &[Ranked<'_>], wording: Wording) -> Option<usize> {
    (0..pages.len())
        .filter(|at| pages[*at].identifiers != 0 || !wording.is_about_identifiers())
        .max_by(|a, b| pages[*a].score.total_cmp(&pages[*b].score))
        .filter(|best| pages[*best].identifiers != 0)
}

/// The leader's identifiers, and the most meaning that a page without them is credited with.
fn ceiling<T>(pages: &[Ranked<'_>], leader: usize, senses: &[(f32, T)], wording: Wording) -> (u8, f32) {
    let (due, own) = (pages[leader].identifiers, senses[leader].0);
    let holders = pages.iter().zip(senses).filter(|(page, _)| page.identifiers & due == due);
    let least = holders.map(|(_, (sense, _))| *sense).fold(own, f32::min);
    (due, if wording.is_about_identifiers() { least } else { own })
}

/// Scales the pages that lack the leader's identifiers to just below it, in their own order.
fn hold_back(pages: &mut [Ranked<'_>], leader: usize) {
    let (due, most) = (pages[leader].identifiers, 0.999 * pages[leader].score);
    let others: Vec<_> = pages.iter_mut().filter(|page| page.identifiers & due != due).collect();
    let factor = most / others.iter().map(|page| page.score).fold(most.max(f32::MIN_POSITIVE), f32::max);
    for page in others {
        page.score *= factor;
        page.passages.iter_mut().for_each(|(_, score)| *score *= factor);
    }
}

fn pieces<'p>(page: &'p Ranked<'_>) -> &'p [Piece] {
    page.page.segment.pieces.get().map_or(&[], |pieces| pieces.of_page(page.page.doc))
}

fn lexical_only(member: &Member, error: &Error) -> String {
    format!("The search of `{}` is lexical only. {error}", member.name)
}

fn lag(member: &Member, index: &Index) -> Option<String> {
    let progress = index.progress();
    let why = progress.failure.map(|error| format!(" {error}")).unwrap_or_default();
    (progress.done < progress.total).then(|| {
        let share = 100 * progress.done / progress.total;
        format!(
            "{share}% of `{}` is embedded so far, and the search of the rest is lexical.{why}",
            member.name
        )
    })
}
