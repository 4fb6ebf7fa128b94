//! Orchestration. The coordinator is the usual loop, whose one real tool runs a graph of tasks on its workers.

mod artifacts;
mod graph;

use std::sync::Arc;
use std::time::Duration;

use common::text::{clip, one_line};
use common::{Members, Result};
use model::ToolSpec;
use parking_lot::Mutex;
use proxy_server::Found;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::artifacts::Keeping;
use crate::job::Job;
use crate::seat::{Part, Post};
use crate::tools::{Board, spec, typed};

const COORDINATE: &str = "You coordinate workers, and they have the tools. Split the request into tasks with `create_plan`, which runs \
    them and returns their results. Tasks that do not depend on each other run at once. A worker sees only its task and the \
    results that it depends on. Then answer from the results, or plan what is still missing.";
const PLAN_FIRST: &str = "Do not answer by yourself. Have the workers do it, with `create_plan`.";

/// In a run's state, it says that the answer is a question.
pub const ASKS_BACK: &str = "asksBack";

pub struct Team {
    pub workers: Vec<Arc<Post>>,
    /// For a task that names none.
    pub general: Arc<Post>,
    pub max_cycles: u64,
    pub max_retries: u64,
    pub answers_directly: bool,
    pub clarifies: bool,
    pub detail: Detail,
    pub tools_per_worker: usize,
    /// For one task of a worker, and for one phase of the coordinator.
    pub time_limit: Option<Duration>,
    pub keeping: Keeping,
}

/// How much the coordinator is told of its workers' tools.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    None,
    #[default]
    Summary,
    Full,
}

/// What a coordinator's plans have come to.
pub struct Ledger {
    goal: String,
    book: Mutex<graph::Book>,
}

impl Ledger {
    pub fn new(goal: &str) -> Ledger {
        Ledger { goal: goal.to_owned(), book: Mutex::default() }
    }

    pub fn begin_attempt(&self) {
        self.book.lock().begin_attempt();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    CreatePlan,
    Clarify,
    ReadArtifact,
    SubmitResult,
}

#[derive(Deserialize, JsonSchema)]
struct ClarifyArgs {
    question: String,
    /// Answers to choose from
    #[serde(default)]
    options: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct SubmitArgs {
    /// All that the coordinator needs
    result: String,
    /// In a sentence or two
    summary: Option<String>,
    /// high, medium or low
    confidence: Option<String>,
}

impl Tool {
    /// Whether a call of `name` steers the team, and does none of its work.
    pub fn steers(name: &str) -> bool {
        ["create_plan", "request_clarification", "submit_result"].contains(&name)
    }

    pub fn offered(job: &Job) -> Vec<(Tool, ToolSpec)> {
        let Some(team) = job.team() else {
            let submit = || {
                (Tool::SubmitResult, spec::<SubmitArgs>("submit_result", "End your task with its result."))
            };
            return Vec::from_iter(matches!(job.seat.part, Part::Worker(_)).then(submit));
        };
        let clarify = || {
            (
                Tool::Clarify,
                spec::<ClarifyArgs>("request_clarification", "End your turn with a question to the user."),
            )
        };
        let always = [
            (
                Tool::CreatePlan,
                spec::<graph::PlanArgs>("create_plan", "Have workers do these tasks, and get their results."),
            ),
            (Tool::ReadArtifact, spec::<artifacts::ReadArgs>("read_artifact", "Read a long result in full.")),
        ];
        always.into_iter().chain(team.clarifies.then(clarify)).collect()
    }

    pub async fn run(self, job: &Job<'_>, board: &Board, arguments: Members) -> Result<String> {
        let conclusion = match (self, job.team()) {
            (Tool::CreatePlan, Some(team)) => {
                return team.run_plan(job, &board.ledger, typed(arguments)).await;
            }
            (Tool::ReadArtifact, Some(team)) => {
                return team.read(job, &board.ledger, typed(arguments)?).await;
            }
            (Tool::Clarify, _) => {
                let ClarifyArgs { question, options } = typed(arguments)?;
                if let Some(narrator) = job.narrator() {
                    narrator.clarification_needed(job, &question, &options);
                }
                board.merge_state(Members::from_iter([(ASKS_BACK.to_owned(), true.into())]));
                options.iter().fold(question, |text, option| format!("{text}\n- {option}"))
            }
            _ => {
                let SubmitArgs { result, summary, confidence } = typed(arguments)?;
                let parts = summary
                    .into_iter()
                    .chain([result])
                    .chain(confidence.map(|level| format!("Confidence: {level}")));
                parts.collect::<Vec<_>>().join("\n\n")
            }
        };
        board.conclude(conclusion);
        Ok("It is passed on.".to_owned())
    }
}

impl Team {
    /// The coordinator's section of the prompt.
    pub fn briefing(&self, tools: &[Found]) -> String {
        let described = |worker: &Arc<Post>| {
            let is_its =
                |found: &&Found| worker.tools.as_ref().is_none_or(|globs| globs.grant(found.subject()));
            let shown = |found: &Found| match self.detail {
                Detail::Full => {
                    format!("{} ({})", found.tool.name, clip(&one_line(found.tool.description()), 200))
                }
                _ => found.tool.name.clone(),
            };
            let mut own: Vec<_> = tools
                .iter()
                .filter(is_its)
                .map(shown)
                .chain(worker.stores.iter().map(|store| store.spec().name))
                .collect();
            let more = own.len().saturating_sub(self.tools_per_worker);
            own.truncate(self.tools_per_worker);
            own.extend((more > 0).then(|| format!("(+{more} more)")));
            let listed = (self.detail != Detail::None && !own.is_empty())
                .then(|| format!("\n  Tools: {}", own.join(", ")));
            format!("- {}: {}{}", worker.name, worker.description, listed.unwrap_or_default())
        };
        let workers =
            if self.workers.is_empty() { std::slice::from_ref(&self.general) } else { &self.workers };
        let direct =
            if self.answers_directly { "Answer by yourself what needs no worker." } else { PLAN_FIRST };
        format!(
            "# Workers\n{COORDINATE} {direct}\n{}",
            workers.iter().map(described).collect::<Vec<_>>().join("\n")
        )
    }

    /// Against an answer that has come too early.
    pub fn objection(&self, board: &Board) -> Option<String> {
        (!self.answers_directly && board.ledger.book.lock().cycles == 0).then(|| PLAN_FIRST.to_owned())
    }
}
