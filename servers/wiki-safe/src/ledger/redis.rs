//! The ledger of many machines, in Redis or Valkey. Every key expires, and all times are the server's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use common::Result;
use common::checkup::{Finding, Verdict};
use common::redis::{RedisLink, RedisOptions};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redis::{FromRedisValue, Script};
use serde_json::json;

use super::references::digest;
use super::{Charge, Counts, Disclosed, Grant, Ledger, Offer, Outcome, Refusal, Shortfall};
use crate::tenants::Tenant;

const TIMEOUT: Duration = Duration::from_secs(2);

static CHARGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("charge.lua")));
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("local grant = redis.call('GET', KEYS[1]) redis.call('DEL', KEYS[1]) return grant")
});

pub struct Redis {
    /// The braces put all of a wiki's keys on one node of a cluster, as a script needs. The number is that of
    /// the keys' names. The format of their values is the `version` of the window's hash.
    prefix: String,
    link: RedisLink,
    is_down: AtomicBool,
}

impl Redis {
    pub fn new(options: &RedisOptions, wiki_id: &str) -> Result<Redis> {
        Ok(Redis {
            prefix: format!("mini-a:wiki-safe:1:{{{wiki_id}}}"),
            link: RedisLink::new(options, "wikirestrictrefch", TIMEOUT)?,
            is_down: AtomicBool::new(false),
        })
    }

    /// A script that runs twice charges twice or spends a reference, and never discloses more.
    async fn run<T: FromRedisValue>(
        &self,
        script: &redis::ScriptInvocation<'_>,
    ) -> std::result::Result<T, Refusal> {
        let outcome = self.link.run(script).await;
        match (&outcome, self.is_down.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::error!("Redis fails, so nothing is disclosed: {error}"),
            (Ok(_), true) => tracing::info!("Redis is back"),
            _ => {}
        }
        outcome.map_err(|_| Refusal::Unreachable)
    }

    fn key(&self, kind: &str, tenant: &Tenant, id: &str) -> String {
        format!("{}:{kind}:{}:{id}", self.prefix, tenant.name.as_deref().unwrap_or_default())
    }

    fn cooldown_key(&self, tenant: &Tenant, grant: &Grant) -> String {
        self.key("cooldown", tenant, &grant.page_hash())
    }

    fn reference_key(&self, tenant: &Tenant, reference: &str) -> String {
        self.key("ref", tenant, &digest(reference))
    }
}

impl Ledger for Redis {
    fn examine(&self) -> BoxFuture<'_, Option<Finding>> {
        Box::pin(async {
            let script = Script::new("return redis.call('EXISTS', KEYS[1])");
            let outcome = self.link.run::<bool>(&script.key(format!("{}:window", self.prefix))).await;
            Some(match outcome {
                Ok(_) => Finding::new("ledger", Verdict::Fine, "Redis answers."),
                Err(error) => Finding::new(
                    "ledger",
                    Verdict::Faulty,
                    format!(
                        "Redis fails: {error}. Check `wikirestrictrefch`, and that Redis runs. Until then, every call is refused."
                    ),
                ),
            })
        })
    }

    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<Option<Duration>>> {
        let limits = &tenant.limits;
        let meter = |prefix: &str, limits: Counts| json!({"prefix": prefix, "limits": limits.as_array()});
        let meters = match &tenant.name {
            None => vec![meter("", limits.budget)],
            Some(name) => vec![meter(&format!("{name}:"), limits.budget), meter("*:", tenant.total)],
        };
        let [window, cooldown, life] =
            [limits.window, limits.cooldown, limits.reference_life].map(|time| time.as_millis() as u64);
        let call = charge.cost().as_array();
        let mut job =
            json!({"window": window, "cooldown": cooldown, "life": life, "call": call, "meters": meters});
        let mut script = CHARGE.key(format!("{}:window", self.prefix));
        let mut offered = Vec::new();
        match &charge {
            Charge::Search(offers) => {
                for Offer { reference, grant, chars, held_chars } in offers {
                    script.key(self.cooldown_key(tenant, grant)).key(self.reference_key(tenant, reference));
                    let mut offer =
                        json!({"chars": chars, "heldChars": held_chars, "grant": json!(grant).to_string()});
                    // Lua would take a null for a value.
                    if let Some(quote) = grant.quote {
                        offer["quote"] = json!(quote);
                    }
                    offered.push(offer);
                }
                job["offers"] = json!(offered);
            }
            Charge::Read { grant, excerpt, .. } => {
                script.key(self.cooldown_key(tenant, grant));
                let disclosed = Disclosed { excerpt: Some(*excerpt), quote: grant.quote };
                job["read"] = json!({"excerpt": excerpt, "disclosed": json!(disclosed).to_string()});
            }
        }
        script.arg(job.to_string());
        async move {
            let (outcome, numbers, text) = self.run::<(String, Vec<u64>, String)>(&script).await?;
            match (outcome.as_str(), numbers.as_slice()) {
                ("paid", waits) if waits.len() == offered.len() => {
                    Ok(waits.iter().map(|&wait| (wait > 0).then(|| Duration::from_millis(wait))).collect())
                }
                ("exhausted", &[budget @ 1..=3, used, limit, wait]) => Err(Refusal::Exhausted {
                    shortfall: Shortfall { budget: Counts::NAMES[budget as usize - 1], used, limit },
                    retry_after: Duration::from_millis(wait),
                }),
                ("cooling", &[wait]) => Err(Refusal::Cooling {
                    excerpt: serde_json::from_str::<Disclosed>(&text).unwrap_or_default().excerpt,
                    retry_after: Duration::from_millis(wait),
                }),
                _ => Err(Refusal::Unreachable),
            }
        }
        .boxed()
    }

    fn take<'a>(&'a self, tenant: &'a Tenant, reference: &'a str) -> Outcome<'a, Option<Grant>> {
        async move {
            let grant: Option<String> = self.run(&TAKE.key(self.reference_key(tenant, reference))).await?;
            Ok(grant.and_then(|grant| serde_json::from_str(&grant).ok()))
        }
        .boxed()
    }
}
