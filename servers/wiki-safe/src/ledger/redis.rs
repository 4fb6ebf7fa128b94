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
use sha2::{Digest, Sha256};

use super::{Charge, Counts, Grant, Ledger, Outcome, Refusal, Shortfall};
use crate::tenants::Tenant;

const TIMEOUT: Duration = Duration::from_secs(2);

static CHARGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("charge.lua")));
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("local grant = redis.call('GET', KEYS[1]) redis.call('DEL', KEYS[1]) return grant")
});

pub struct Redis {
    /// The braces put all of a wiki's keys on one node of a cluster, as a script needs.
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

    /// Hashed, so that a look at the keys yields no usable reference.
    fn reference_key(&self, tenant: &Tenant, reference: &str) -> String {
        self.key("ref", tenant, &hex::encode(Sha256::digest(reference)))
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

    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<bool>> {
        let (offers, call) = match charge {
            Charge::Search(offers) => (offers, [1, 0, 0]),
            Charge::Read(chars) => (Vec::new(), [0, 1, chars]),
        };
        let (limits, meter) = (
            &tenant.limits,
            |prefix: &str, limits: Counts| json!({"prefix": prefix, "limits": limits.as_array()}),
        );
        let meters = match &tenant.name {
            None => vec![meter("", limits.budget)],
            Some(name) => vec![meter(&format!("{name}:"), limits.budget), meter("", tenant.total)],
        };
        let mut script = CHARGE.key(format!("{}:window", self.prefix));
        for offer in &offers {
            script
                .key(self.key("cooldown", tenant, &offer.grant.page_hash()))
                .key(self.reference_key(tenant, &offer.reference));
        }
        let offers: Vec<_> = offers
            .iter()
            .map(|offer| json!({"chars": offer.chars, "grant": json!(offer.grant).to_string()}))
            .collect();
        let [window, cooldown, life] =
            [limits.window, limits.cooldown, limits.reference_life].map(|time| time.as_millis() as u64);
        script.arg(json!({"window": window, "cooldown": cooldown, "life": life, "call": call, "meters": meters, "offers": offers}).to_string());
        async move {
            match self.run::<Vec<u64>>(&script).await?[..] {
                [0, ref granted @ ..] if granted.len() == offers.len() => {
                    Ok(granted.iter().map(|flag| *flag == 1).collect())
                }
                [budget @ 1..=3, used, limit, wait] => Err(Refusal::Exhausted {
                    shortfall: Shortfall { budget: Counts::NAMES[budget as usize - 1], used, limit },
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
