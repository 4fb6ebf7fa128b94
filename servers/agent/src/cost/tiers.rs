//! Which model takes a step, and in which protocol.

use common::{Error, Result};
use model::ToolSpec;
use serde_json::json;

use super::{CostOptions, Lock, Strategy, decisions};
use crate::history::History;
use crate::job::Job;
use crate::models::Role;
use crate::reply::{CAPTURE, Protocol};
use crate::watch::Standing;

/// Steps in a row whose calls all failed.
const TOO_MANY_FAILURES: u64 = 2;
const TRANSCRIPT_BYTES: usize = 8000;

#[derive(PartialEq)]
enum Tier {
    LowCost,
    /// With the good steps since.
    Escalated(u64),
    MainForGood,
}

pub struct Tiers<'a> {
    job: &'a Job<'a>,
    options: &'a CostOptions,
    tier: Tier,
    /// The low-cost model's unreadable replies in this step.
    misses: u64,
    /// Whether its next trouble is overlooked.
    has_credit: bool,
    stalls: u64,
    /// The roles whose model cannot use this run's tools natively.
    fallen_back: Vec<Role>,
}

impl<'a> Tiers<'a> {
    pub fn new(job: &'a Job<'a>) -> Tiers<'a> {
        let options = &job.agent.options.cost;
        let tier = if job.agent.models.has(Role::LowCost)
            && options.modellock != Lock::Main
            && job.seat.post.model.is_none()
        {
            Tier::LowCost
        } else {
            Tier::MainForGood
        };
        Tiers { job, options, tier, misses: 0, has_credit: false, stalls: 0, fallen_back: Vec::new() }
    }

    pub fn role(&self) -> Role {
        if self.tier == Tier::LowCost && self.misses <= self.options.lcjsonretries {
            Role::LowCost
        } else {
            Role::Main
        }
    }

    pub fn name(&self) -> String {
        self.job.model_name(self.role())
    }

    fn escalate(&mut self, tier: Tier, why: &str) {
        if std::mem::replace(&mut self.tier, tier) == Tier::LowCost {
            self.job.metrics.lock().escalations += 1;
            self.job.notice(format!("The main model takes over: {why}"));
        }
    }

    /// Before a step. `context` is the tokens of the last request.
    pub fn choose(&mut self, context: u64) {
        let CostOptions { lcbudget, lccontextlimit, deescalate, .. } = *self.options;
        let is_large =
            lccontextlimit > 0 && context >= lccontextlimit && self.options.modellock == Lock::Auto;
        self.misses = 0;
        match self.tier {
            Tier::MainForGood => {}
            _ if lcbudget > 0 && self.job.used().low_cost_tokens.total() >= lcbudget => {
                self.escalate(Tier::MainForGood, "`lcbudget` is spent.")
            }
            Tier::LowCost if is_large => {
                self.escalate(Tier::Escalated(0), "the context has reached `lccontextlimit`.")
            }
            Tier::Escalated(good) if good >= deescalate && !is_large => {
                self.tier = Tier::LowCost;
                self.job.notice("The low-cost model takes over again.");
            }
            _ => {}
        }
    }

    pub async fn note(&mut self, standing: &Standing, history: &History) -> Result<()> {
        self.stalls = if standing.has_progressed { 0 } else { self.stalls + u64::from(standing.is_stalled) };
        let is_troubled = match self.job.choice().strategy {
            Strategy::Delegate | Strategy::Supervised => false,
            // An advisor gets the chance to help first.
            Strategy::Advisor if self.options.advisorenable => self.stalls > 1,
            _ => self.stalls > 0 || standing.is_repeating || standing.failed >= TOO_MANY_FAILURES,
        };
        if is_troubled && self.tier == Tier::LowCost && self.has_credit && decisions::are_gates(self.job) {
            let question = "Is the agent getting closer to its goal, despite its last steps?";
            self.has_credit =
                decisions::clears(self.job, &history.transcript(TRANSCRIPT_BYTES), question).await?;
        }
        match &mut self.tier {
            Tier::Escalated(good) => *good = if standing.has_progressed { *good + 1 } else { 0 },
            Tier::LowCost if standing.has_progressed => self.has_credit = self.options.lcescalatedefer,
            Tier::LowCost
                if is_troubled
                    && self.options.modellock == Lock::Auto
                    && !std::mem::take(&mut self.has_credit) =>
            {
                self.escalate(Tier::Escalated(0), "the low-cost one is getting nowhere.");
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the step is tried again at once.
    pub fn retries_unreadable(&mut self) -> bool {
        let is_low_cost = self.role() == Role::LowCost;
        self.misses += u64::from(is_low_cost);
        if is_low_cost && self.role() == Role::Main {
            self.job.metrics.lock().escalations += 1;
            self.job.notice("The main model takes this step: the low-cost one gave no readable reply.");
        }
        is_low_cost
    }

    /// Whether the main model is tried instead.
    pub fn give_up_on_low_cost(&mut self, error: &Error) -> bool {
        let gives_up = self.role() == Role::LowCost && self.options.modellock == Lock::Auto;
        if gives_up {
            self.escalate(Tier::MainForGood, &error.message);
        }
        gives_up
    }

    pub fn capture_tool(&self) -> Option<ToolSpec> {
        let has_missed = self.misses > 0 && self.role() == Role::LowCost;
        (self.options.lcreplytool && has_missed && !self.refuses_tools()).then(|| {
            let text = json!({"type": "string"});
            let members =
                json!({"thought": text, "action": text, "params": {"type": "object"}, "answer": text});
            ToolSpec {
                name: CAPTURE.into(),
                description: "Give your next action: a tool's name with `params`, or `final` with `answer`."
                    .into(),
                schema: json!({"type": "object", "properties": members, "required": ["action"]}),
            }
        })
    }

    /// Holds for this run. `why` is a whole sentence.
    pub fn fall_back_to_actions(&mut self, why: &str) {
        self.fallen_back.push(self.role());
        self.job.notice(format!("{why} It is given the JSON action protocol."));
    }

    /// The refusal is remembered, so that later goals and subtasks do not pay for it again.
    pub fn note_refused_tools(&self) {
        if self.job.agent.models_without_tools.lock().insert(self.name()) {
            self.job
                .notice(format!("{} takes no tools, so it is given the JSON action protocol.", self.name()));
        }
    }

    pub fn note_native_call(&self) {
        self.job.agent.models_with_tools.lock().insert(self.name());
    }

    /// Whether the model has made a real call in this process.
    pub fn calls_natively(&self) -> bool {
        self.job.agent.models_with_tools.lock().contains(&self.name())
    }

    fn refuses_tools(&self) -> bool {
        self.job.agent.models_without_tools.lock().contains(&self.name())
    }

    pub fn protocol(&self, has_no_tools: bool) -> Protocol {
        let (agent, role) = (self.job.agent, self.role());
        let steps = &agent.options.steps;
        let wants_native = if agent.options.tools.mcpproxy {
            steps.mcpproxynative && steps.usetools != Some(false)
        } else {
            steps.usetools.unwrap_or(!steps.usetoolslc) || (steps.usetoolslc && role == Role::LowCost)
        };
        let must_write = steps.usejsontool
            || !agent.models.has(role)
            || self.fallen_back.contains(&role)
            || self.refuses_tools();
        if has_no_tools || (wants_native && !must_write) { Protocol::Native } else { Protocol::Actions }
    }
}
