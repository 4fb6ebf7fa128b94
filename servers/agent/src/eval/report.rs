//! What came of a suite, and how that compares with its limits and a baseline.

use std::path::Path;

use common::text::quoted;
use common::{Code, Error, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::figures;
use super::scenario::Scenario;
use super::suite::Price;
use crate::custom::files;
use crate::metrics::Metrics;

pub const VERSION: u64 = 1;
/// The `type` of a report of the original's.
const ORIGINALS_TYPE: &str = "mini-a-evaluation";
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

/// By how much a run may exceed its baseline. The two formats use different keys for their two meanings.
#[derive(Default, Deserialize)]
#[serde(try_from = "IndexMap<String, f64>")]
pub struct Allowance {
    /// 0.2 is a fifth more.
    shares: Spent,
    /// By the original's name of a metric, in that metric's unit.
    rises: IndexMap<String, f64>,
}

impl TryFrom<IndexMap<String, f64>> for Allowance {
    type Error = String;

    fn try_from(mut rises: IndexMap<String, f64>) -> Result<Allowance, String> {
        let [cost, tokens, steps, time] =
            ["cost", "tokens", "steps", "time"].map(|key| rises.shift_remove(key));
        match rises.keys().find(|name| !figures::COMPARABLE.contains(&name.as_str())) {
            Some(name) => Err(format!(
                "`regression` cannot compare {}. It takes a share for cost, tokens, steps and time, and a rise for {}",
                quoted(name),
                figures::COMPARABLE.join(", ")
            )),
            None => Ok(Allowance { shares: Spent { cost, tokens, steps, time }, rises }),
        }
    }
}

/// An earlier report, of this program or of the original.
pub struct Baseline {
    scenarios: IndexMap<String, Earlier>,
}

pub struct Earlier {
    passed: bool,
    spent: Spent,
    figures: Value,
}

#[derive(Deserialize)]
struct OriginalsReport {
    scenarios: Vec<OriginalsFinding>,
}

#[derive(Deserialize)]
struct OriginalsFinding {
    name: String,
    success: bool,
    metrics: Value,
}

impl Finding {
    pub fn compare(&mut self, earlier: &Earlier, scenario: &Scenario) {
        let most = |before: Option<f64>, growth: Option<f64>| Some(before? * (1.0 + growth?));
        let (before, allowed) = (earlier.spent, scenario.regression.shares);
        self.regressions = self.spent.beyond(Spent {
            cost: most(before.cost, allowed.cost),
            tokens: most(before.tokens, allowed.tokens),
            steps: most(before.steps, allowed.steps),
            time: most(before.time, allowed.time),
        });
        let mut rises = scenario.regression.rises.clone();
        if scenario.is_the_originals {
            rises.entry("failed_tool_calls".to_owned()).or_insert(0.0);
        }
        let figures = figures::of(&self.metrics, self.spent.cost);
        for (name, allowed) in rises {
            match (figures[&name].as_f64(), earlier.figures[&name].as_f64()) {
                (Some(now), Some(before)) if now - before > allowed => {
                    self.regressions
                        .push(format!("`{name}` rose from {before} to {now}, by more than {allowed}."));
                }
                (None, Some(_)) => self
                    .regressions
                    .push(format!("`{name}` is unknown. Give each model's price in `pricing`.")),
                _ => {}
            }
        }
        if earlier.passed && !self.failures.is_empty() {
            self.regressions.push("It passed in the baseline.".to_owned());
        }
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        let refused =
            |why| Error::new(Code::INVALID_OPTION, format!("The baseline {} {why}.", files::shown(path)));
        let written: Value =
            serde_json::from_str(&files::text_within(path, MAX_BYTES)?).map_err(|_| refused("is no JSON"))?;
        if written["version"].as_u64() > Some(VERSION) {
            return Err(refused("is of a newer format"));
        }
        let scenarios = if written["type"] == ORIGINALS_TYPE {
            OriginalsReport::deserialize(written)
                .map(|report| report.scenarios.into_iter().map(Earlier::of_the_originals).collect())
        } else {
            Report::deserialize(written).map(|report| report.scenarios.into_iter().map(Earlier::of).collect())
        };
        Ok(Baseline { scenarios: scenarios.map_err(|_| refused("is no report of an evaluation"))? })
    }

    pub fn of(&self, scenario: &Scenario) -> Option<&Earlier> {
        self.scenarios.get(&scenario.name).or_else(|| self.scenarios.get(scenario.name_by_goal.as_ref()?))
    }
}

impl Earlier {
    fn of(finding: Finding) -> (String, Earlier) {
        let figures = figures::of(&finding.metrics, finding.spent.cost);
        (finding.name, Earlier { passed: finding.passed, spent: finding.spent, figures })
    }

    fn of_the_originals(finding: OriginalsFinding) -> (String, Earlier) {
        let figure = |name: &str| finding.metrics[name].as_f64();
        let spent = Spent {
            cost: figure("estimated_cost_usd"),
            tokens: figure("input_tokens").zip(figure("output_tokens")).map(|(input, output)| input + output),
            steps: figure("total_steps"),
            time: figure("elapsed_ms"),
        };
        (finding.name, Earlier { passed: finding.success, spent, figures: finding.metrics })
    }
}
