//! Budgets and cooldowns as plain data, in the layout of the state file. `charge.lua` has the same rules.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::references::References;
use super::{Charge, Counts, Disclosed, Grant, Refusal};
use crate::tenants::Tenant;

const VERSION: u64 = 2;

/// Times are epoch milliseconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Book {
    version: u64,
    usage: Window,
    /// Of callers without a name.
    #[serde(default)]
    cooldowns: Cooldowns,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    tenants: BTreeMap<String, Account>,
    /// Of callers without a name, where those outlive the process that they asked.
    #[serde(default, skip_serializing_if = "References::is_empty")]
    pub references: References,
}

/// By the SHA-1 of each page's path.
type Cooldowns = BTreeMap<String, Cooldown>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Cooldown {
    until: u64,
    #[serde(flatten)]
    disclosed: Disclosed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Window {
    started: u64,
    /// The longest `wikirestrictwindow` of those who have called in it, so that no process refills another's
    /// budget early. Old formats recorded none.
    #[serde(skip_serializing_if = "Option::is_none")]
    length: Option<u64>,
    /// By callers without a name.
    #[serde(flatten)]
    used: Counts,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Account {
    usage: Counts,
    cooldowns: Cooldowns,
}

impl Default for Book {
    fn default() -> Book {
        Book {
            version: VERSION,
            usage: Window::default(),
            cooldowns: Cooldowns::new(),
            tenants: BTreeMap::new(),
            references: References::default(),
        }
    }
}

impl Book {
    /// Reads any version up to the present one. The original's file has none.
    pub fn parse(text: &str) -> io::Result<Book> {
        let mut json: Value = serde_json::from_str(text)?;
        match json["version"].as_u64().unwrap_or_default() {
            ..VERSION => upgrade(&mut json),
            VERSION => {}
            _ => return Err(io::Error::other("a newer version of mini-a wrote it")),
        }
        Ok(serde_json::from_value(json)?)
    }

    pub fn charge(
        &mut self,
        tenant: &Tenant,
        charge: &Charge,
        now: u64,
    ) -> Result<Vec<Option<Duration>>, Refusal> {
        let window_left = self.enter_window(tenant.limits.window.as_millis() as u64, now);
        let time_left = |cooldown: Cooldown| Duration::from_millis(cooldown.until - now);
        match charge {
            Charge::Search(offers) => {
                let mut waits = Vec::new();
                let mut chars = 0;
                for offer in offers {
                    let holding = self.cooldown(tenant, &offer.grant, now).filter(|cooldown| {
                        offer.grant.quote.is_some_and(|quote| !cooldown.disclosed.covers(&quote))
                    });
                    chars += if holding.is_some() { offer.held_chars } else { offer.chars };
                    waits.push(holding.map(time_left));
                }
                self.pay(tenant, charge.cost(), window_left)?;
                self.pay(tenant, Counts { chars, ..Counts::default() }, window_left)?;
                Ok(waits)
            }
            Charge::Read { grant, excerpt, .. } => {
                let running = self.cooldown(tenant, grant, now);
                if let Some(cooldown) = running.filter(|cooldown| !cooldown.disclosed.covers(excerpt)) {
                    let excerpt = cooldown.disclosed.excerpt;
                    return Err(Refusal::Cooling { excerpt, retry_after: time_left(cooldown) });
                }
                self.pay(tenant, charge.cost(), window_left)?;
                if running.is_none() && !tenant.limits.cooldown.is_zero() {
                    let until = now + tenant.limits.cooldown.as_millis() as u64;
                    let disclosed = Disclosed { excerpt: Some(*excerpt), quote: grant.quote };
                    self.account(tenant).1.insert(grant.page_hash(), Cooldown { until, disclosed });
                }
                Ok(Vec::new())
            }
        }
    }

    fn account(&mut self, tenant: &Tenant) -> (&mut Counts, &mut Cooldowns) {
        match &tenant.name {
            None => (&mut self.usage.used, &mut self.cooldowns),
            Some(name) => {
                let account = self.tenants.entry(name.clone()).or_default();
                (&mut account.usage, &mut account.cooldowns)
            }
        }
    }

    fn cooldown(&mut self, tenant: &Tenant, grant: &Grant, now: u64) -> Option<Cooldown> {
        if tenant.limits.cooldown.is_zero() {
            return None;
        }
        self.account(tenant).1.get(&grant.page_hash()).copied().filter(|cooldown| now < cooldown.until)
    }

    fn pay(&mut self, tenant: &Tenant, cost: Counts, retry_after: Duration) -> Result<(), Refusal> {
        let mut shortfall = Counts::first_shortfall(*self.account(tenant).0, cost, tenant.limits.budget);
        if shortfall.is_none() && tenant.name.is_some() {
            let mut together = Counts::default();
            for account in self.tenants.values() {
                together.add(account.usage);
            }
            shortfall = Counts::first_shortfall(together, cost, tenant.total);
        }
        if let Some(shortfall) = shortfall {
            return Err(Refusal::Exhausted { shortfall, retry_after });
        }
        self.account(tenant).0.add(cost);
        Ok(())
    }

    /// Opens a window if the last one has ended, and gives the time that is left of it.
    fn enter_window(&mut self, length: u64, now: u64) -> Duration {
        // A clock that was set back must not stretch the window.
        self.usage.started = self.usage.started.min(now);
        if now - self.usage.started >= self.usage.length.unwrap_or(length) {
            self.start_window(now);
        }
        let length = self.usage.length.unwrap_or_default().max(length);
        self.usage.length = Some(length);
        Duration::from_millis(length - (now - self.usage.started))
    }

    fn start_window(&mut self, now: u64) {
        self.usage = Window { started: now, ..Window::default() };
        self.cooldowns.retain(|_, cooldown| cooldown.until > now);
        self.tenants.retain(|_, account| {
            account.usage = Counts::default();
            account.cooldowns.retain(|_, cooldown| cooldown.until > now);
            !account.cooldowns.is_empty()
        });
    }
}

/// Versions 0 and 1 keep only the end of each cooldown. Its page may have been read, so all its text stays held back.
fn upgrade(book: &mut Value) {
    let upgrade_cooldowns = |account: &mut Value| {
        if let Some(Value::Object(cooldowns)) = account.get_mut("cooldowns") {
            for cooldown in cooldowns.values_mut() {
                *cooldown = json!({"until": cooldown.take()});
            }
        }
    };
    upgrade_cooldowns(book);
    if let Some(Value::Object(tenants)) = book.get_mut("tenants") {
        for account in tenants.values_mut() {
            upgrade_cooldowns(account);
        }
    }
    if let Value::Object(members) = book {
        members.insert("version".to_owned(), VERSION.into());
    }
}
