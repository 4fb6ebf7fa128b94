//! Profiles, and the options that override them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wiki::publish::Size;

use crate::ledger::Counts;

/// Enough for an acronym, and for most Chinese words.
const MIN_QUERY_CHARS: usize = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    #[default]
    Tight,
    Moderate,
    Relaxed,
    Off,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub results: usize,
    pub min_query_chars: usize,
    /// A result's title and description together.
    pub meta_chars: usize,
    pub excerpt: Size,
    pub reference_life: Duration,
    pub cooldown: Duration,
    /// For one window.
    pub budget: Counts,
    pub window: Duration,
}

/// A tenant's keys are these names without `wikirestrict`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Overrides {
    /// Results of a search. By profile: 3, 5, 10.
    #[schemars(range(min = 1, max = 10))]
    wikirestrictsearchlimit: Option<usize>,
    /// The shortest query, in characters.
    #[schemars(range(min = 1, max = 64), extend("default" = MIN_QUERY_CHARS))]
    wikirestrictminquerychars: Option<usize>,
    /// Characters of a result's title and description. By profile: 300, 600, 1200.
    #[schemars(range(min = 1, max = 2000))]
    wikirestrictmetachars: Option<usize>,
    /// Lines of an excerpt. By profile: 40, 70, 100.
    #[schemars(range(min = 1, max = 100))]
    wikirestrictreadlines: Option<usize>,
    /// Characters of an excerpt. By profile: 6000, 10000, 16000.
    #[schemars(range(min = 1, max = 16_000))]
    wikirestrictreadchars: Option<usize>,
    /// Seconds that a reference lasts. By profile: 120, 300, 600.
    #[schemars(range(min = 1, max = 3600))]
    wikirestrictrefttl: Option<u64>,
    /// Searches in a window. By profile: 30, 60, 120.
    #[schemars(range(min = 1, max = 200))]
    wikirestrictmaxsearches: Option<u64>,
    /// Reads in a window. By profile: 15, 30, 60.
    #[schemars(range(min = 1, max = 100))]
    wikirestrictmaxreads: Option<u64>,
    /// Characters disclosed in a window. By profile: 60000, 150000, 400000.
    #[schemars(range(min = 1, max = 500_000))]
    wikirestrictmaxchars: Option<u64>,
    /// Seconds after a read before more of that page is given. By profile: 3600, 900, 0.
    #[schemars(range(max = 86_400))]
    wikirestrictpagecooldown: Option<u64>,
}

impl Profile {
    pub fn limits(self, window: Duration) -> Option<Limits> {
        let column = [Profile::Tight, Profile::Moderate, Profile::Relaxed]
            .iter()
            .position(|profile| *profile == self)?;
        Some(Limits {
            results: [3, 5, 10][column],
            min_query_chars: MIN_QUERY_CHARS,
            meta_chars: [300, 600, 1200][column],
            excerpt: Size { lines: [40, 70, 100][column], chars: [6000, 10_000, 16_000][column] },
            reference_life: Duration::from_secs([120, 300, 600][column]),
            cooldown: Duration::from_secs([3600, 900, 0][column]),
            budget: Counts {
                searches: [30, 60, 120][column],
                reads: [15, 30, 60][column],
                chars: [60_000, 150_000, 400_000][column],
            },
            window,
        })
    }
}

impl Overrides {
    pub fn applied_to(&self, base: Limits) -> Limits {
        Limits {
            results: self.wikirestrictsearchlimit.unwrap_or(base.results),
            min_query_chars: self.wikirestrictminquerychars.unwrap_or(base.min_query_chars),
            meta_chars: self.wikirestrictmetachars.unwrap_or(base.meta_chars),
            excerpt: Size {
                lines: self.wikirestrictreadlines.unwrap_or(base.excerpt.lines),
                chars: self.wikirestrictreadchars.unwrap_or(base.excerpt.chars),
            },
            reference_life: self.wikirestrictrefttl.map_or(base.reference_life, Duration::from_secs),
            cooldown: self.wikirestrictpagecooldown.map_or(base.cooldown, Duration::from_secs),
            budget: Counts {
                searches: self.wikirestrictmaxsearches.unwrap_or(base.budget.searches),
                reads: self.wikirestrictmaxreads.unwrap_or(base.budget.reads),
                chars: self.wikirestrictmaxchars.unwrap_or(base.budget.chars),
            },
            window: base.window,
        }
    }
}
