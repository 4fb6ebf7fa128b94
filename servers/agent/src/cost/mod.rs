//! Spending the main model where it counts, and checking the cheap one's work.

mod advisor;
mod choice;
pub mod decisions;
mod evidence;
mod tiers;

use common::options::{number, yes};
use common::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::advisor::Advisor;
pub use self::choice::{Choice, choose};
pub use self::evidence::Evidence;
pub use self::tiers::Tiers;

#[derive(Deserialize, JsonSchema)]
pub struct CostOptions {
    /// The model that takes the steps. `auto` starts with the low-cost one, if there is one.
    #[serde(default)]
    modellock: Lock,
    /// From so many tokens of context on, the main model takes over. 0 is never.
    #[serde(default)]
    lccontextlimit: u64,
    /// Good steps in a row after which the low-cost model takes over again.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1))]
    deescalate: u64,
    /// Give a low-cost model that has got somewhere before one more step.
    #[serde(default = "yes")]
    lcescalatedefer: bool,
    /// Tokens of the low-cost model in one run, after which the main one takes over for good. 0 is no limit.
    #[serde(default)]
    lcbudget: u64,
    /// More tries that it gets at a readable reply, before the main model takes the step.
    #[serde(default = "number::<1>")]
    #[schemars(range(max = 10))]
    lcjsonretries: u64,
    /// In those tries, have it give its action as a call of the tool `submit_reply`.
    #[serde(default)]
    lcreplytool: bool,
    /// How the two models share the work.
    #[schemars(extend("default" = "default"))]
    pub modelstrategy: Option<Strategy>,
    /// With `auto`, the goal decides on those of `useplanning`, `modelstrategy` and `evidencegate` that are not given.
    #[serde(default)]
    orchestration: Orchestration,
    /// `false` leaves the decision model unused. `true` also lets it settle checks, and offers `decide` with `useutils`.
    pub usedecide: Option<bool>,
    /// Whether a model grades a goal of unclear complexity. By default, the decision model does.
    llmcomplexity: Option<bool>,
    /// With `false`, it consults nobody.
    #[serde(default = "yes")]
    advisorenable: bool,
    /// The most consultations of one run.
    #[serde(default = "number::<2>")]
    advisormaxuses: u64,
    /// Consult after failed calls.
    #[serde(default = "yes")]
    advisoronrisk: bool,
    /// Consult after repeated calls, or steps that achieve nothing.
    #[serde(default = "yes")]
    advisoronambiguity: bool,
    /// Consult before a call that may overwrite or delete.
    #[serde(default = "yes")]
    advisoronharddecision: bool,
    /// Steps between two consultations.
    #[serde(default = "number::<2>")]
    advisorcooldownsteps: u64,
    /// The share of a run's tokens that consultations may take.
    #[serde(default = "percent::<20>")]
    #[schemars(range(min = 0, max = 1))]
    advisorbudgetratio: f64,
    /// The part of that share that is kept for hard decisions.
    #[serde(default = "percent::<10>")]
    #[schemars(range(min = 0, max = 1))]
    emergencyreserve: f64,
    /// What the advisor's view of a call that may overwrite or delete counts for.
    #[serde(default)]
    harddecision: HardDecision,
    /// Send back a change that no reading came before, and an answer that no result supports.
    #[schemars(extend("default" = false))]
    evidencegate: Option<bool>,
    /// How much that asks for.
    #[serde(default)]
    evidencegatestrictness: Strictness,
}

fn percent<const N: u8>() -> f64 {
    f64::from(N) / 100.0
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Lock {
    #[default]
    Auto,
    Main,
    Lc,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// the low-cost one takes the steps until they go badly.
    #[default]
    Default,
    /// it keeps them, and consults the main one.
    Advisor,
    /// it keeps them, unless it fails or `lcbudget` is spent.
    Delegate,
    /// the main one writes a contract, which the low-cost one must fulfil.
    Supervised,
    /// one of those, by the goal.
    Auto,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Orchestration {
    #[default]
    Manual,
    Auto,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum HardDecision {
    /// the call runs only with its consent, under any strategy.
    Require,
    /// the call runs, and the model is told of its doubts.
    #[default]
    Warn,
    /// it is not asked.
    Off,
}

#[derive(Default, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Strictness {
    /// some tool was used before the answer.
    Low,
    /// the answer's figures and addresses were seen, or else it is sent back once.
    #[default]
    Medium,
    /// the same, or else the answer is incomplete.
    High,
}

impl CostOptions {
    pub fn check(&self, has_low_cost: bool) -> Result<()> {
        if self.modellock == Lock::Lc && !has_low_cost {
            return Err(Error::option("`modellock=lc` needs `modellc`."));
        }
        if self.modelstrategy == Some(Strategy::Supervised) && !(has_low_cost && self.modellock == Lock::Auto)
        {
            return Err(Error::option("`modelstrategy=supervised` needs `modellc`, and no `modellock`."));
        }
        if self.harddecision == HardDecision::Require
            && !(self.advisorenable && self.advisoronharddecision && self.advisormaxuses > 0)
        {
            return Err(Error::option(
                "`harddecision=require` needs the advisor, which another option turns off.",
            ));
        }
        if !has_low_cost
            && (self.modelstrategy.is_some_and(|own| own != Strategy::Default)
                || self.lcbudget > 0
                || self.lccontextlimit > 0)
        {
            tracing::warn!(
                "`modelstrategy`, `lcbudget` and `lccontextlimit` have no effect without `modellc`."
            );
        }
        Ok(())
    }
}
