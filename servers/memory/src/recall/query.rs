//! A query's terms, each with its weight and its matches.

use std::collections::HashMap;

use common::Result;
use indexmap::IndexMap;
use wiki::analysis::{Kind, split};

use super::dates::{self, Named};
use super::{english, weights};
use crate::store::Db;
use crate::store::passages::term;
use crate::view::View;

const MAX_TERMS: usize = 64;
const MAX_RELATIVES: usize = 4;
/// A shorter start says little about a word.
const MIN_START_BYTES: usize = 4;

pub struct Query {
    pub terms: Vec<Term>,
    /// Neighbouring words, with spaces around and between them.
    pub phrases: Vec<String>,
    pub dates: Named,
    pub asks_time: bool,
    /// It has no topic besides its dates.
    pub is_about_dates: bool,
    /// For so long after a period, in microseconds, a memory may still tell of it.
    pub grace: i64,
    passages: f32,
}

pub struct Term {
    pub text: String,
    /// In rare words.
    pub weight: f32,
    /// Whether lacking it counts against a passage.
    pub is_expected: bool,
    pub is_topic: bool,
    /// Such as `max_size` or `E4021`, and some memory has it.
    is_identifier: bool,
    /// For each source, by `seq`: how well a passage has it, which is about 1 for once.
    pub matches: Vec<Vec<(u32, f32)>>,
}

struct Wanted {
    kind: Kind,
    is_date: bool,
    is_name: bool,
    is_stop_word: bool,
}

impl Term {
    pub fn strength(&self, source: usize, seq: u32) -> f32 {
        let matches = &self.matches[source];
        matches.binary_search_by_key(&seq, |(own, _)| *own).map_or(0.0, |at| matches[at].1)
    }
}

impl Query {
    pub fn new(view: &View, text: &str) -> Result<Query> {
        let Some(analyzer) = view.sources.first().map(|source| source.db.analyzer) else {
            return Err(common::Error::internal("a memory has no store"));
        };
        let (mut passages, mut words) = (0.0, 0.0);
        for source in view.sources {
            passages += source.db.value::<i64>("SELECT passages FROM about", [])? as f32;
            words += source.db.value::<i64>("SELECT words FROM about", [])? as f32;
        }
        let dates = dates::named(text, &jiff::ZonedDateTime::now());
        let (mut wanted, mut sequence) = (IndexMap::new(), Vec::new());
        split(text, |kind, span| {
            let piece = &text[span.clone()];
            let is_date = dates.spans.iter().any(|date| date.contains(&span.start));
            // Within a sentence, `Will` and `May` are names.
            let is_name = piece.len() > 2
                && piece.starts_with(char::is_uppercase)
                && text[..span.start].trim_end().ends_with(char::is_lowercase);
            let is_stop_word = kind.advances() && !is_name && analyzer.is_stop_word(piece);
            sequence.extend(kind.advances().then(|| (term(&analyzer, kind, piece), is_stop_word)));
            let known = wanted
                .entry(term(&analyzer, kind, piece))
                .or_insert((piece, Wanted { kind, is_date, is_name, is_stop_word }));
            known.1.is_stop_word &= is_stop_word;
        });
        if wanted.values().any(|(_, wanted)| !wanted.is_stop_word) {
            wanted.retain(|_, (_, wanted)| !wanted.is_stop_word);
        }
        let phrases = sequence
            .windows(2)
            .filter(|pair| !pair[0].1 && !pair[1].1)
            .map(|pair| format!(" {} {} ", pair[0].0, pair[1].0));
        let mut query = Query {
            terms: Vec::new(),
            phrases: phrases.take(MAX_TERMS).collect(),
            asks_time: english::asks_time(text),
            is_about_dates: false,
            grace: weights::DAYS_AFTER * 86_400_000_000,
            dates,
            passages,
        };
        let average = (words / passages.max(1.0)).max(1.0);
        for (text, (piece, Wanted { kind, is_date, is_name, .. })) in wanted.into_iter().take(MAX_TERMS) {
            let is_common = analyzer.language() == "english" && english::is_common(&text);
            let takes_relatives = kind == Kind::Word && !is_common && piece.chars().all(char::is_alphabetic);
            let (mut matches, mut exact) = (Vec::new(), 0);
            for source in view.sources {
                // A store may be in another language than the first.
                let own = term(&source.db.analyzer, kind, piece);
                let found = strengths(source.db, &own, average)?;
                exact += found.len();
                matches.push(if takes_relatives {
                    with_relatives(source.db, &own, found, average)?
                } else {
                    found
                });
            }
            let count = if exact > 0 { exact } else { matches.iter().map(Vec::len).sum() };
            let (factor, is_expected) = match kind {
                _ if is_date => (weights::PIECE, false),
                Kind::Word if is_common => (weights::COMMON_WORD, true),
                Kind::Word if is_name && count == 0 => (weights::UNKNOWN_NAME, true),
                Kind::Word => (1.0, true),
                Kind::Glyph => (weights::GLYPH, true),
                Kind::Part | Kind::Compound { .. } | Kind::Pair => (weights::PIECE, count > 0),
            };
            let is_topic = is_expected && !is_common;
            let is_prose = piece.chars().all(|c| c.is_alphabetic() || "-'’".contains(c));
            query.terms.push(Term {
                is_identifier: exact > 0 && !is_date && !is_prose && piece.contains(char::is_alphabetic),
                weight: factor * query.rarity(count),
                text,
                is_expected,
                is_topic,
                matches,
            });
        }
        query.is_about_dates =
            !query.dates.periods.is_empty() && !query.terms.iter().any(|term| term.is_topic);
        // With a topic, "before" and "after" mostly mean close to the date.
        if query.is_about_dates && !query.dates.open.is_empty() {
            (query.dates.periods, query.grace) = (std::mem::take(&mut query.dates.open), 0);
            query.terms.retain(|term| term.is_expected);
        }
        Ok(query)
    }

    /// The weight that a passage with all of the query has. Each further word that no memory has says less, or else
    /// a long query would find nothing.
    pub fn expected_weight(&self) -> f32 {
        let weight = |is_known: bool| {
            let own = self.terms.iter().filter(|term| {
                term.is_expected && term.matches.iter().any(|found| !found.is_empty()) == is_known
            });
            own.map(|term| term.weight).sum::<f32>()
        };
        weight(true) + weight(false).min(weight(false).powf(weights::UNKNOWN_POWER))
    }

    pub fn identifiers(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.is_identifier)
    }

    /// 1 for what one passage has, or none.
    pub fn rarity(&self, count: usize) -> f32 {
        let idf =
            |count: usize| ((self.passages + weights::UNSEEN_PASSAGES) / (count.max(1) as f32 + 0.5)).ln_1p();
        idf(count) / idf(1)
    }

    /// How well a time fits the dates.
    pub fn timeliness(&self, at: i64) -> f32 {
        let fit = |period: &std::ops::Range<i64>| match at {
            _ if period.contains(&at) => 1.0,
            _ if (period.end..period.end + self.grace).contains(&at) => weights::AFTER_DATE,
            _ => 0.0,
        };
        self.dates.periods.iter().map(fit).fold(0.0, f32::max)
    }
}

fn strengths(db: &Db, term: &str, average_words: f32) -> Result<Vec<(u32, f32)>> {
    use weights::{LENGTH, SATURATION};
    let strength = |count: f32, words: f32| {
        count * (SATURATION + 1.0) / (count + SATURATION * (1.0 - LENGTH + LENGTH * words / average_words))
    };
    // A passage of a document is long beside most memories, and no worse a match for that.
    let words = |length: u8| f32::from(length).min(3.0 * average_words);
    Ok(db
        .postings(term)?
        .into_iter()
        .map(|own| (own.seq, strength(own.count.into(), words(own.length))))
        .collect())
}

/// `postgres` also finds `postgresql`, and `authentication` finds `auth`.
fn with_relatives(
    db: &Db,
    term: &str,
    exact: Vec<(u32, f32)>,
    average_words: f32,
) -> Result<Vec<(u32, f32)>> {
    if term.len() < MIN_START_BYTES {
        return Ok(exact);
    }
    let mut relatives = db.terms_after(term, MAX_RELATIVES)?;
    relatives.extend(
        (MIN_START_BYTES..term.len())
            .take(2 * MAX_RELATIVES)
            .filter_map(|end| term.get(..end))
            .map(str::to_owned),
    );
    let mut weaker = HashMap::new();
    for relative in
        relatives.iter().filter(|own| own.chars().all(char::is_alphabetic) && !english::is_common(own))
    {
        weaker.extend(
            strengths(db, relative, average_words)?
                .into_iter()
                .map(|(seq, own)| (seq, own * weights::RELATIVE)),
        );
    }
    let mut all = exact;
    all.extend(weaker);
    // The sort is stable, so an exact match comes first and stays.
    all.sort_by_key(|(seq, _)| *seq);
    all.dedup_by_key(|(seq, _)| *seq);
    Ok(all)
}
