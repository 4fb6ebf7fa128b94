//! What came of a suite, and how that compares with its limits and a baseline.

use std::path::Path;

use common::{Code, Error, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::suite::Price;
use crate::custom::files;
use crate::metrics::Metrics;

pub const VERSION: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub version: u64,
    pub created_at: String,
    pub passed: usize,
    pub failed: usize,
    pub scenarios: Vec<Finding>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub passed: bool,
    pub failures: Vec<String>,
    /// What is worse than in the baseline.
    pub regressions: Vec<String>,
    pub answer: Value,
    pub tools: Vec<String>,
    pub spent: Spent,
    pub metrics: Metrics,
    /// The judge's.
    pub score: Option<f64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spent {
    /// In the currency of `pricing`. It is unknown if a model has no price.
    pub cost: Option<f64>,
    pub tokens: Option<f64>,
    pub steps: Option<f64>,
    /// In milliseconds.
    pub time: Option<f64>,
}

impl Spent {
    /// A price is by `provider/model`, or by the model alone.
    pub fn of(metrics: &Metrics, pricing: &IndexMap<String, Price>) -> Spent {
        let cost = |(name, used): (&String, &model::Usage)| {
            let price = pricing.get(name).or_else(|| pricing.get(name.split_once('/')?.1))?;
            let fresh = used.input_tokens.saturating_sub(used.cached_tokens) as f64 * price.input;
            Some(
                (fresh
                    + used.cached_tokens as f64 * price.cached.unwrap_or(price.input)
                    + used.output_tokens as f64 * price.output)
                    / 1e6,
            )
        };
        let [tokens, steps, time] =
            [metrics.tokens.total(), metrics.steps, metrics.elapsed_ms].map(|count| Some(count as f64));
        Spent { cost: metrics.by_model.iter().map(cost).sum(), tokens, steps, time }
    }

    fn all(self) -> [(&'static str, Option<f64>); 4] {
        [("cost", self.cost), ("tokens", self.tokens), ("steps", self.steps), ("time", self.time)]
    }

    pub fn beyond(self, limits: Spent) -> Vec<String> {
        let fault =
            |((name, spent), (_, limit)): ((&str, Option<f64>), (_, Option<f64>))| match (spent, limit?) {
                (Some(spent), limit) => {
                    (spent > limit).then(|| format!("`{name}` is {spent}, over {limit}."))
                }
                (None, _) => Some(format!("`{name}` is unknown. Give each model's price in `pricing`.")),
            };
        self.all().into_iter().zip(limits.all()).filter_map(fault).collect()
    }
}

impl Finding {
    pub fn compare(&mut self, earlier: &Finding, allowed: Spent) {
        let most = |before: Option<f64>, growth: Option<f64>| Some(before? * (1.0 + growth?));
        let before = earlier.spent;
        self.regressions = self.spent.beyond(Spent {
            cost: most(before.cost, allowed.cost),
            tokens: most(before.tokens, allowed.tokens),
            steps: most(before.steps, allowed.steps),
            time: most(before.time, allowed.time),
        });
        self.regressions.extend(
            (earlier.passed && !self.failures.is_empty()).then(|| "It passed in the baseline.".to_owned()),
        );
    }
}

impl Report {
    pub fn read(path: &Path) -> Result<Report> {
        let refused =
            |why| Error::new(Code::INVALID_OPTION, format!("The baseline {} {why}.", files::shown(path)));
        let written: Value =
            serde_json::from_str(&files::text_within(path, MAX_BYTES)?).map_err(|_| refused("is no JSON"))?;
        if written["version"].as_u64() > Some(VERSION) {
            return Err(refused("is of a newer format"));
        }
        Report::deserialize(written).map_err(|_| refused("is no report of `mini-a eval`"))
    }
}
