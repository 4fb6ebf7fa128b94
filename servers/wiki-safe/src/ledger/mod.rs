//! References, cooldowns and budgets. Each operation is atomic, across all who share the ledger.

mod book;
mod local;
mod redis;

use std::sync::Arc;
use std::time::Duration;

use common::checkup::Finding;
use common::redis::RedisOptions;
use common::text::is_plain;
use common::{Error, Result};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use wiki::publish::Focus;

use crate::options::{ChannelType, SafeOptions};
use crate::tenants::Tenant;

pub type Outcome<'a, T> = BoxFuture<'a, std::result::Result<T, Refusal>>;

pub trait Ledger: Send + Sync {
    /// Charges a call whole or not at all. For a search, it says which offers may be disclosed: those whose
    /// pages are not cooling. Their references are then valid, and their pages start to cool.
    ///
    /// A search that is refused for its characters still counts as a search. Otherwise the refusal would
    /// tell, for free and without end, that a query has hits.
    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<bool>>;

    /// Spends one of the tenant's references. Of any number of callers, one gets its grant.
    fn take<'a>(&'a self, tenant: &'a Tenant, reference: &'a str) -> Outcome<'a, Option<Grant>>;

    /// `None` if opening it has tried all there is.
    fn examine(&self) -> BoxFuture<'_, Option<Finding>> {
        Box::pin(async { None })
    }
}

pub enum Charge {
    Search(Vec<Offer>),
    /// With the characters of its excerpt.
    Read(u64),
}

/// A search result that is yet to be paid for.
pub struct Offer {
    pub reference: String,
    pub grant: Grant,
    pub chars: u64,
}

/// What a reference stands for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub page: String,
    pub focus: Focus,
}

impl Grant {
    /// The key of its cooldown, as the original writes it.
    fn page_hash(&self) -> String {
        hex::encode(Sha1::digest(&self.page))
    }
}

#[derive(Debug)]
pub enum Refusal {
    Exhausted {
        shortfall: Shortfall,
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

pub fn open(options: &SafeOptions) -> Result<Box<dyn Ledger>> {
    let channel = options.wikirestrictrefch.as_ref();
    let Some(channel) = channel.filter(|channel| channel.r#type != ChannelType::Simple) else {
        if options.wikiid.is_some()
            || channel.is_some_and(|channel| channel.options.is_some() || channel.name.is_some())
        {
            tracing::warn!("`wikiid`, and a channel's name and options, have no effect without Redis.");
        }
        return Ok(Box::new(local::Local::open(options.wikirestrictstate.as_deref())?));
    };
    if options.wikirestrictstate.is_some() {
        tracing::warn!("`wikirestrictstate` has no effect, because Redis holds the whole ledger.");
    }
    let id = options.wikiid.clone().or_else(|| channel.name.clone()).unwrap_or_else(|| {
        let roots: Vec<_> = options
            .roots()
            .map(|root| std::path::absolute(root).unwrap_or_default().display().to_string())
            .collect();
        let id = format!("auto-{}", &hex::encode(Sha1::digest(roots.join("\n")))[..16]);
        tracing::info!(
            "`wikiid` is {id}. Replicas whose roots have other paths need it set, to share one budget."
        );
        id
    });
    if !is_plain(&id, "-_.") {
        return Err(Error::option("`wikiid` may hold only ASCII letters, digits, `-`, `_` and `.`."));
    }
    Ok(Box::new(redis::Redis::new(channel.options.as_ref().unwrap_or(&RedisOptions::default()), &id)?))
}
