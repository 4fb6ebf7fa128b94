//! A plan as the original's JSON has it, flat or in phases.

use std::collections::HashMap;

use common::is_default;
use common::text::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const FLAT_VERSION: u64 = 3;
pub const MAX_STEPS: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plan {
    pub goal: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Task>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    pub dependencies: Vec<String>,
    pub knowledge_base: Vec<String>,
    pub notes: Vec<String>,
    pub execution_history: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub name: String,
    pub tasks: Vec<Task>,
    pub suggestions: Vec<String>,
    pub references: Vec<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written", rename_all = "camelCase")]
pub struct Task {
    pub task: String,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub blocked_reason: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub dependencies: Vec<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a step needs a `task`, and a `status` of pending, in_progress, done, blocked or skipped"
)]
enum Written {
    Text(String),
    #[serde(rename_all = "camelCase")]
    Full {
        #[serde(alias = "description")]
        task: String,
        status: Option<Status>,
        #[serde(default)]
        completed: bool,
        blocked_reason: Option<String>,
        #[serde(default)]
        dependencies: Vec<serde_json::Value>,
    },
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
    Blocked,
    Skipped,
}

impl From<Written> for Task {
    fn from(written: Written) -> Task {
        match written {
            Written::Text(task) => Task { task, ..Task::default() },
            Written::Full { task, status, completed, blocked_reason, dependencies } => Task {
                status: if completed { Status::Done } else { status.unwrap_or_default() },
                dependencies: dependencies.iter().map(common::json::plain).collect(),
                task,
                blocked_reason,
            },
        }
    }
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Status::Pending | Status::InProgress)
    }
}

impl Plan {
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.steps.iter().chain(self.phases.iter().flat_map(|phase| &phase.tasks))
    }

    /// From 1. Past the last step once none is open.
    pub fn current_step(&self) -> usize {
        self.tasks().position(|task| task.status.is_open()).unwrap_or(self.tasks().count()) + 1
    }

    /// What can be seen to be wrong without a model.
    pub fn faults(&self) -> Vec<String> {
        let places: HashMap<_, _> =
            self.tasks().zip(1..).map(|(task, number)| (task.task.to_lowercase(), number)).collect();
        let mut faults = Vec::new();
        for (task, number) in self.tasks().zip(1usize..) {
            faults.extend(task.task.trim().is_empty().then(|| format!("Step {number} has no task.")));
            let is_later = |name: &&String| {
                places
                    .get(&name.to_lowercase())
                    .copied()
                    .or(name.parse().ok())
                    .is_some_and(|place| place >= number)
            };
            faults.extend(task.dependencies.iter().filter(is_later).map(|name| {
                format!("Step {number} depends on {}, which does not come before it.", quoted(name))
            }));
        }
        faults
    }
}
