//! Finding memories, and saying how sure that is.

mod dates;
pub mod english;
mod filter;
mod query;
mod rank;
mod sense;
mod weights;

use std::ops::Range;

use common::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::filter::Filter;
use self::query::Query;
pub use self::sense::Sense;
use crate::view::View;

/// From this score on, a passage's own words show that it is related.
const RELATED: f32 = 0.25;
/// For hits that have only their context or their time to show.
const MIN_TOP_SCORE: f32 = 0.1;
const CERTAIN: f32 = 0.95;
const FEW_SEEDS: usize = 32;
const MANY_SEEDS: usize = 300;

pub struct Hit {
    pub source: usize,
    pub id: String,
    /// Its best passage.
    pub span: Range<usize>,
    pub score: f32,
    /// The score that its own words or its meaning would earn.
    pub sureness: f32,
    /// How many rare words it shares with the query, less what may be chance.
    pub shared: f32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Policy {
    #[serde(rename = "strict-v1")]
    Strict,
    #[serde(rename = "balanced-v1")]
    Balanced,
    #[serde(rename = "exhaustive-v1")]
    Exhaustive,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-shorthand" = "policy"))]
pub struct RecallQuality {
    /// Of a search that names none.
    pub policy: Policy,
    /// Below it, a score is low.
    #[schemars(range(min = 0, max = 1))]
    pub low_score_threshold: f64,
    /// From it on, a score is high.
    #[schemars(range(min = 0, max = 1))]
    high_score_threshold: f64,
    /// The most results between the two that `strict-v1` returns.
    max_medium_results: usize,
}

impl Default for RecallQuality {
    fn default() -> Self {
        RecallQuality {
            policy: Policy::Strict,
            low_score_threshold: 0.25,
            high_score_threshold: 0.6,
            max_medium_results: 4,
        }
    }
}

impl RecallQuality {
    pub fn check(&self) -> Result<()> {
        match self.low_score_threshold <= self.high_score_threshold {
            true => Ok(()),
            false => {
                Err(Error::option("In `recallquality`, `lowScoreThreshold` is above `highScoreThreshold`."))
            }
        }
    }

    /// How many of `hits`, which are in order, the policy lets through.
    pub fn admitted(&self, policy: Option<Policy>, hits: &[Hit]) -> usize {
        let from = |threshold| hits.partition_point(|hit| hit.rounded() >= threshold);
        let (high, medium) = (from(self.high_score_threshold), from(self.low_score_threshold));
        match policy.unwrap_or(self.policy) {
            Policy::Strict => medium.min(high.saturating_add(self.max_medium_results)),
            Policy::Balanced if medium == 0 => 0,
            Policy::Balanced | Policy::Exhaustive => hits.len(),
        }
    }
}

impl Hit {
    pub fn rounded(&self) -> f64 {
        (f64::from(self.score) * 1000.0).round().max(1.0) / 1000.0
    }
}

/// The best first. It has at least `wanted` hits if so many match.
pub fn search(view: &View, text: &str, sense: &Sense, filter: &Filter, wanted: usize) -> Result<Vec<Hit>> {
    let query = Query::new(view, text)?;
    let seeds = if wanted <= FEW_SEEDS * 2 / 3 { FEW_SEEDS } else { MANY_SEEDS.max(wanted + 1) };
    let (ranked, date_weight) = rank::rank(view, &query, sense, &filter.masks(view)?, seeds)?;
    let expected = query.expected_weight() + if query.is_about_dates { date_weight } else { 0.0 };

    let sureness = |ranked: &rank::Ranked| {
        let by_meaning = (ranked.closeness - weights::UNRELATED) / (weights::SURE - weights::UNRELATED);
        calibrated(ranked.evidence, expected, ranked.doubt).max(by_meaning.min(CERTAIN))
    };
    let (related, weak): (Vec<_>, Vec<_>) =
        ranked.into_iter().filter(|ranked| ranked.rank > 0.0).partition(|ranked| sureness(ranked) >= RELATED);
    let mut hits = Vec::new();
    // In each group, the best hit scores by how much of the query is found, and the others by their rank against it.
    for (group, floor, ceiling) in [(related, RELATED, 1.0), (weak, 0.0, RELATED - 0.01)] {
        let top = group.iter().map(sureness).fold(MIN_TOP_SCORE, f32::max);
        let best = group.first().map_or(1.0, |first| first.rank);
        hits.extend(group.into_iter().map(|ranked| Hit {
            score: (top * ranked.rank / best).clamp(floor, ceiling),
            sureness: sureness(&ranked),
            shared: ranked.evidence * (1.0 - ranked.doubt),
            source: ranked.source,
            id: ranked.id,
            span: ranked.span,
        }));
    }
    sense.rerank(view, text, &mut hits)?;
    Ok(hits)
}

/// The share of the query that is found. Several rare words are no accident, even in a long query.
fn calibrated(found: f32, expected: f32, doubt: f32) -> f32 {
    let share = (found / expected.max(f32::EPSILON)).min(1.0);
    CERTAIN * share.powf(1.0 / found.max(1.0).sqrt()) * (1.0 - doubt * (1.0 - share))
}
