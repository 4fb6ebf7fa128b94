//! The options of both `mini-a goal=...` and `mini-a agent`.

mod agent_file;
mod layers;
mod modes;
mod passed;
mod unsupported;

use std::num::NonZeroU32;

use common::options::{Secret, number, yes};
use common::{Error, Members, Result};
use proxy_server::HubOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::layers::{Layer, prepare};
pub use self::passed::{CHILDREN, PassedOn, schemas_of_children};
pub use self::unsupported::{FOR_A_SERVER, FOR_ONE_GOAL, FOR_VIEWS, UNSUPPORTED};
use crate::approval::ApprovalOptions;
use crate::cost::{CostOptions, Strategy};
use crate::crew::CrewOptions;
use crate::custom::CustomOptions;
use crate::cycles::{Cycles, ResearchOptions};
use crate::format::Format;
use crate::goal::Goal;
use crate::history::ContextOptions;
use crate::memory::MemoryOptions;
use crate::models::{Models, Role};
use crate::plan::PlanOptions;
use crate::record::RecordOptions;
use crate::supervised::ContractOptions;
use crate::tools::ToolOptions;

/// Of the value of `agent=`.
pub fn lacks_a_goal(agent: &str) -> bool {
    agent_file::read(agent)
        .is_ok_and(|own| ["goal", "exec", "planfile"].iter().all(|key| own.get(key).is_none()))
}

#[derive(Deserialize, JsonSchema)]
pub struct AgentOptions {
    #[serde(flatten)]
    pub models: ModelOptions,
    #[serde(flatten)]
    pub steps: StepOptions,
    #[serde(flatten)]
    pub prompt: PromptOptions,
    #[serde(flatten)]
    pub tools: ToolOptions,
    #[serde(flatten)]
    pub hub: HubOptions,
    #[serde(flatten)]
    pub memory: MemoryOptions,
    #[serde(flatten)]
    pub library: crate::library::LibraryOptions,
    #[serde(flatten)]
    pub cost: CostOptions,
    #[serde(flatten)]
    pub context: ContextOptions,
    #[serde(flatten)]
    pub plan: PlanOptions,
    #[serde(flatten)]
    pub custom: CustomOptions,
    #[serde(flatten)]
    pub record: RecordOptions,
    #[serde(flatten)]
    pub approval: ApprovalOptions,
    #[serde(flatten)]
    pub crew: CrewOptions,
    #[serde(flatten)]
    pub research: ResearchOptions,
    #[serde(flatten)]
    pub contract: ContractOptions,
}

impl AgentOptions {
    /// What no one group of options can tell.
    pub fn check(&self, models: &Models) -> Result<()> {
        self.context.vm.check()?;
        self.contract.of_file()?;
        Cycles::of_research(&self.research)?;
        let strategy = self.cost.modelstrategy.unwrap_or_default();
        if self.contract.is_given()
            && !(matches!(strategy, Strategy::Supervised | Strategy::Auto) && models.has(Role::LowCost))
        {
            return Err(Error::option(
                "The options for contracts need `modelstrategy=supervised` or `auto`, and `modellc`.",
            ));
        }
        if self.cost.usedecide == Some(true) && !models.has(Role::Decider) {
            return Err(Error::option("`usedecide=true` needs `modeldec` or OAF_DECIDE_MODEL."));
        }
        Ok(())
    }

    /// A contract is judged by one run's own results.
    pub fn suits_a_contract(&self, goal: &Goal) -> bool {
        !(goal.is_chat || goal.cycles.is_some() || goal.planning.stops_at_plan() || self.crew.is_on())
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ModelOptions {
    /// The model, such as `(type: openai, model: gpt-6.1-terra, key: '...')`, or the name of one that `modelman` keeps. By
    /// default the one chosen there, or else that of the first usual key variable that is set.
    #[schemars(extend("x-env" = "OAF_MODEL"))]
    pub model: Option<Secret>,
    /// A low-cost model, which takes the steps until they go badly.
    #[schemars(extend("x-env" = "OAF_LC_MODEL"))]
    pub modellc: Option<Secret>,
    /// The model that criticises plans and judges answers. By default, the main one.
    #[schemars(extend("x-env" = "OAF_VAL_MODEL", "x-aliases" = ["vmodel"]))]
    pub modelval: Option<Secret>,
    /// The model that draws memories from a run. By default the low-cost one, or else the main one.
    #[schemars(extend("x-env" = "OAF_REFLECT_MODEL"))]
    pub memoryreflectmodel: Option<Secret>,
    /// A quick model for closed questions: which tools bear on a goal, and how hard it is.
    #[schemars(extend("x-env" = "OAF_DECIDE_MODEL"))]
    pub modeldec: Option<Secret>,
    /// The password of the models that `modelman` keeps, if they have one. Prefer `MINI_A_SECPASS`.
    #[serde(rename = "secpass")]
    _secpass: Option<Secret>,
    /// The most tokens of one reply.
    pub maxtokens: Option<NonZeroU32>,
    /// Requests a minute, for all models and goals together.
    #[schemars(extend("x-aliases" = ["rtm"]))]
    pub rpm: Option<NonZeroU32>,
    /// Tokens a minute, likewise.
    pub tpm: Option<NonZeroU32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct StepOptions {
    /// Steps in a row that achieve nothing, after which the run ends with its best answer.
    #[serde(default = "number::<15>")]
    #[schemars(range(min = 1))]
    pub maxsteps: u64,
    /// The same for all steps together. 0 is no limit.
    #[serde(default)]
    pub maxtotalsteps: u64,
    /// Steps in a row that achieve nothing, after which the model is told so and the main one takes over.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1))]
    pub earlystopthreshold: u64,
    /// Use the provider's own tool calls. By default true, unless `usetoolslc` is set. A model that refuses tools gets the
    /// JSON action protocol by itself.
    pub usetools: Option<bool>,
    /// Use the provider's own tool calls for the low-cost model alone.
    #[serde(default)]
    pub usetoolslc: bool,
    /// Use the provider's own tool calls with `mcpproxy`, unless `usetools` is false.
    #[serde(default = "yes")]
    pub mcpproxynative: bool,
    /// Use the JSON action protocol, whatever the other options say.
    #[serde(default)]
    pub usejsontool: bool,
    /// Change to the JSON action protocol when a model writes its calls as text.
    #[serde(default = "yes")]
    pub toolfallback: bool,
    /// Answer without tools.
    #[serde(default)]
    pub chatbotmode: bool,
    /// The answer's format.
    #[serde(default)]
    pub format: Format,
    /// Leave the answer as the model wrote it: neither checked nor converted.
    #[serde(default)]
    pub raw: bool,
    /// A map that the model sees and may change.
    pub state: Option<Members>,
}

#[derive(Deserialize, JsonSchema)]
pub struct PromptOptions {
    /// Who the agent is: a text, or `@FILE`.
    pub youare: Option<String>,
    /// The same with `chatbotmode`.
    pub chatyouare: Option<String>,
    /// Rules to follow: a text, a list, or `@FILE`.
    pub rules: Option<String>,
    /// What the agent should know: a text, or a file.
    pub knowledge: Option<String>,
    /// Do not add the nearest AGENTS.md or CLAUDE.md to the rules.
    #[serde(default)]
    pub noagentsmd: bool,
    /// Put before every goal.
    pub goalprefix: Option<String>,
    /// How much the prompt explains. By default `balanced`, `minimal` with `chatbotmode`, and `verbose` with `debug`.
    pub promptprofile: Option<Profile>,
    /// Tokens of the system prompt, past which examples, advice and details of tools are left out.
    pub systempromptbudget: Option<u64>,
    /// Ask the model to reason before each step.
    #[serde(default)]
    pub usethinking: bool,
    #[serde(flatten)]
    pub visuals: crate::visuals::Visuals,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    Minimal,
    Balanced,
    Verbose,
}
