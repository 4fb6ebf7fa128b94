//! Budgets and cooldowns as plain data, in the layout of the state file. `charge.lua` has the same rules.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Charge, Counts, Refusal};
use crate::tenants::Tenant;

pub const VERSION: u32 = 1;

/// Times are epoch milliseconds. Without `version` and `tenants`, this is the original's file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Book {
    #[serde(default)]
    pub version: u32,
    /// Of all callers together.
    usage: Window,
    /// Of callers without a name.
    #[serde(default)]
    cooldowns: Cooldowns,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    tenants: BTreeMap<String, Account>,
}

/// When each page may be offered again, by the SHA-1 of its path.
type Cooldowns = BTreeMap<String, u64>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Window {
    started: u64,
    #[serde(flatten)]
    used: Counts,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Account {
    usage: Counts,
    cooldowns: Cooldowns,
}

impl Book {
    pub fn charge(&mut self, tenant: &Tenant, charge: &Charge, now: u64) -> Result<Vec<bool>, Refusal> {
        let window = tenant.limits.window.as_millis() as u64;
        // A clock that was set back must not stretch the window.
        self.usage.started = self.usage.started.min(now);
        if now - self.usage.started >= window {
            self.start_window(now);
        }
        let retry_after = Duration::from_millis(self.usage.started + window - now);
        let (mut meters, cooldowns) = match &tenant.name {
            None => (vec![(&mut self.usage.used, tenant.limits.budget)], &mut self.cooldowns),
            Some(name) => {
                let Account { usage, cooldowns } = self.tenants.entry(name.clone()).or_default();
                (vec![(usage, tenant.limits.budget), (&mut self.usage.used, tenant.total)], cooldowns)
            }
        };

        let (offers, call) = match charge {
            Charge::Search(offers) => (&offers[..], Counts { searches: 1, ..Counts::default() }),
            Charge::Read(chars) => (&[][..], Counts { reads: 1, chars: *chars, ..Counts::default() }),
        };
        let hashes: Vec<_> = offers.iter().map(|offer| offer.grant.page_hash()).collect();
        let granted: Vec<_> =
            hashes.iter().map(|hash| cooldowns.get(hash).is_none_or(|until| *until <= now)).collect();
        let chars =
            offers.iter().zip(&granted).filter(|(_, granted)| **granted).map(|(offer, _)| offer.chars).sum();
        for cost in [call, Counts { chars, ..Counts::default() }] {
            if let Some(shortfall) =
                meters.iter().find_map(|(used, limit)| Counts::first_shortfall(**used, cost, *limit))
            {
                return Err(Refusal::Exhausted { shortfall, retry_after });
            }
            meters.iter_mut().for_each(|(used, _)| used.add(cost));
        }
        if !tenant.limits.cooldown.is_zero() {
            let until = now + tenant.limits.cooldown.as_millis() as u64;
            cooldowns.extend(
                hashes
                    .into_iter()
                    .zip(&granted)
                    .filter(|(_, granted)| **granted)
                    .map(|(hash, _)| (hash, until)),
            );
        }
        Ok(granted)
    }

    /// Changes with every charge, and so tells whether there is anything to save.
    pub fn usage(&self) -> (u64, Counts) {
        (self.usage.started, self.usage.used)
    }

    fn start_window(&mut self, now: u64) {
        self.usage = Window { started: now, used: Counts::default() };
        self.cooldowns.retain(|_, until| *until > now);
        self.tenants.retain(|_, account| {
            account.usage = Counts::default();
            account.cooldowns.retain(|_, until| *until > now);
            !account.cooldowns.is_empty()
        });
    }
}
