//! What a caller may ask of one goal, by `run-goal` or as a task's `args`.

use std::path::Path;

use common::options::UserPath;
use common::text::{is_plain, quoted};
use common::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::Agent;
use crate::format::Format;
use crate::goal::Goal;
use crate::plan::{Cadence, PlanFormat, PlanSource, Planning};
use crate::seat::Origin;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Wishes {
    pub format: Option<Format>,
    /// Leave the answer unchecked
    raw: Option<bool>,
    /// Answer without tools
    #[serde(default)]
    chatbotmode: bool,
    /// Make a plan first
    useplanning: Option<bool>,
    /// Only make the plan
    #[serde(default)]
    pub planmode: bool,
    planformat: Option<PlanFormat>,
    /// Convert the plan that is given as the goal
    #[serde(default)]
    convertplan: bool,
    /// A bare file name for the plan's log
    #[schemars(length(max = 100))]
    planlog: Option<String>,
    #[schemars(description = "When that is written")]
    updatefreq: Option<Cadence>,
    #[schemars(range(min = 1))]
    updateinterval: Option<u64>,
    forceupdates: Option<bool>,
}

impl Wishes {
    /// `logs` is the folder of callers' plan logs.
    pub fn goal(&self, agent: &Agent, text: String, origin: Origin, logs: &Path) -> Result<Goal> {
        if text.trim().is_empty() {
            return Err(Error::argument("The goal is empty."));
        }
        let (usual, mut plan) = (Goal::new(agent, text, origin)?, agent.options.plan.clone());
        // A caller may take tools away, and never get them where the operator gave none.
        (plan.planmode, plan.convertplan) =
            (plan.planmode || self.planmode, plan.convertplan || self.convertplan);
        (plan.useplanning, plan.planformat) =
            (self.useplanning.or(plan.useplanning), self.planformat.or(plan.planformat));
        plan.updatefreq = self.updatefreq.unwrap_or(plan.updatefreq);
        plan.updateinterval = self.updateinterval.unwrap_or(plan.updateinterval);
        plan.forceupdates = self.forceupdates.unwrap_or(plan.forceupdates);
        plan.callers_log = self.planlog.as_deref().map(|name| log_named(logs, name)).transpose()?;
        Ok(Goal {
            planning: Planning::new(plan, PlanSource::default())?,
            format: self.format.unwrap_or(usual.format),
            is_raw: self.raw.unwrap_or(usual.is_raw),
            is_chat: self.chatbotmode || usual.is_chat,
            ..usual
        })
    }
}

fn log_named(logs: &Path, name: &str) -> Result<UserPath> {
    let path = logs.join(name);
    match !name.starts_with('.') && is_plain(name, "-_.") && !path.is_symlink() {
        true => Ok(path.to_string_lossy().into_owned().into()),
        false => Err(Error::new(
            Code::FORBIDDEN,
            format!(
                "`planlog` is a bare name of letters, digits, `-`, `_` and `.`, and {} is not.",
                quoted(name)
            ),
        )),
    }
}
