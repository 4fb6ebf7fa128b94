//! References, cooldowns and budgets. Each operation is atomic, across all who share the ledger.

mod book;
mod file;
mod local;
mod redis;
mod references;
mod storage;

use std::sync::Arc;
use std::time::Duration;

use common::checkup::Finding;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
pub use storage::Storage;
use wiki::publish::{Extent, Focus};

use crate::tenants::Tenant;

pub type Outcome<'a, T> = BoxFuture<'a, Result<T, Refusal>>;

pub trait Ledger: Send + Sync {
    /// Charges a call whole or not at all. A search's references are then valid, and a read's page starts to
    /// cool. For each offer of a search, it says how long its description is held back, if it is.
    ///
    /// A search that is refused for its characters still counts as a search. Otherwise the refusal would
    /// tell, for free and without end, that a query has hits.
    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<Option<Duration>>>;

    /// Spends one of the tenant's references. Of any number of callers, one gets its grant.
    fn take<'a>(&'a self, tenant: &'a Tenant, reference: &'a str) -> Outcome<'a, Option<Grant>>;

    /// `None` if opening it has tried all there is.
    fn examine(&self) -> BoxFuture<'_, Option<Finding>> {
        Box::pin(async { None })
    }
}

pub enum Charge {
    Search(Vec<Offer>),
    Read { grant: Grant, excerpt: Extent, chars: u64 },
}

impl Charge {
    /// What the call costs besides its offers.
    fn cost(&self) -> Counts {
        match self {
            Charge::Search(_) => Counts { searches: 1, ..Counts::default() },
            Charge::Read { chars, .. } => Counts { searches: 0, reads: 1, chars: *chars },
        }
    }
}

/// A search result that is yet to be paid for.
pub struct Offer {
    pub reference: String,
    pub grant: Grant,
    pub chars: u64,
    /// What it costs instead if its description is held back.
    pub held_chars: u64,
}

/// What a reference stands for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub page: String,
    pub focus: Focus,
    /// The part of the page that the result's description quotes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<Extent>,
}

impl Grant {
    /// The key of its cooldown, as the original writes it.
    fn page_hash(&self) -> String {
        hex::encode(Sha1::digest(&self.page))
    }
}

/// The text of a cooling page that a tenant has had, and so may have again. Old formats recorded none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Disclosed {
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<Extent>,
    /// The description of the result that was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    quote: Option<Extent>,
}

impl Disclosed {
    fn covers(&self, text: &Extent) -> bool {
        [self.excerpt, self.quote].iter().flatten().any(|known| known.contains(text))
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Refusal {
    Exhausted {
        shortfall: Shortfall,
        retry_after: Duration,
    },
    /// The read would give new text of a page that is cooling.
    Cooling {
        /// What the read that began the cooldown gave, if that is known.
        excerpt: Option<Extent>,
        retry_after: Duration,
    },
    /// The state file cannot be written.
    NotRecorded,
    Unreachable,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shortfall {
    pub budget: &'static str,
    pub used: u64,
    pub limit: u64,
}

/// A budget, a cost, or what has been used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub searches: u64,
    pub reads: u64,
    pub chars: u64,
}

impl Counts {
    /// The largest whole number that Redis's Lua holds exactly.
    pub const UNLIMITED: u64 = 1 << 53;
    const NAMES: [&'static str; 3] = ["searches", "reads", "characters"];

    fn as_array(self) -> [u64; 3] {
        [self.searches, self.reads, self.chars]
    }

    fn add(&mut self, cost: Counts) {
        *self = Counts {
            searches: self.searches + cost.searches,
            reads: self.reads + cost.reads,
            chars: self.chars + cost.chars,
        };
    }

    /// The first budget that `cost` needs and does not fit.
    pub fn first_shortfall(used: Counts, cost: Counts, limit: Counts) -> Option<Shortfall> {
        let (used, cost, limit) = (used.as_array(), cost.as_array(), limit.as_array());
        let at = (0..3).find(|&at| cost[at] > 0 && used[at].saturating_add(cost[at]) > limit[at])?;
        Some(Shortfall { budget: Counts::NAMES[at], used: used[at], limit: limit[at] })
    }
}
