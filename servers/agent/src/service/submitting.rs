//! A task, whichever route has brought it.

use std::sync::Arc;
use std::time::Duration;

use common::paging::json_size;
use common::{Code, Error, Headers, Members, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Service;
use super::web::bad_body;
use crate::agent::Agent;
use crate::goal::MAX_GOAL_BYTES;
use crate::shared::{Submission, Task};
use crate::tools::{Limits, typed};
use crate::wishes::Wishes;

const MAX_METADATA_BYTES: usize = 256 << 10;
const MAX_CONTEXT_ID_BYTES: usize = 500;

#[derive(Default)]
pub struct Order {
    pub goal: String,
    pub notes: Vec<String>,
    pub context: Option<String>,
    /// A2A's `messageId`.
    pub message_id: Option<String>,
    pub seconds: Option<f64>,
    /// It may hold `args`, `limits`, and the agent's name as `agent` or `skillId`.
    pub metadata: Members,
}

#[derive(Deserialize, JsonSchema)]
struct TaskArgs {
    #[schemars(range(min = 1))]
    maxsteps: Option<u64>,
    #[serde(flatten)]
    wishes: Wishes,
}

impl Service {
    fn agent_for(&self, headers: &Headers, metadata: &Members) -> Result<&Arc<Agent>> {
        let named = ["agent", "skillId"].into_iter().find_map(|key| metadata.get(key)?.as_str());
        // To A2A, what is not found is a task.
        self.roster
            .select(headers.get("x-aura-model").or(named), "the header x-aura-model")
            .map_err(|error| Error::argument(error.message))
    }

    pub(super) async fn submit(&self, headers: &Headers, order: Order) -> Result<Task> {
        let Order { goal, notes, context, message_id, seconds, mut metadata } = order;
        let sizes = [
            ("A goal", goal.len() + notes.iter().map(String::len).sum::<usize>(), MAX_GOAL_BYTES),
            ("`metadata`", json_size(&metadata), MAX_METADATA_BYTES),
            ("`contextId`", context.as_ref().map_or(0, String::len), MAX_CONTEXT_ID_BYTES),
        ];
        if let Some((name, _, most)) = sizes.into_iter().find(|(_, bytes, most)| bytes > most) {
            return Err(Error::new(Code::TOO_LARGE, format!("{name} has at most {most} bytes.")));
        }
        let agent = self.agent_for(headers, &metadata)?;
        let mut take = |key| {
            metadata
                .shift_remove(key)
                .filter(|value| !value.is_null())
                .unwrap_or_else(|| Members::new().into())
        };
        let TaskArgs { maxsteps, wishes } = typed(Members::deserialize(take("args")).map_err(bad_body)?)?;
        let limits = Limits::deserialize(take("limits")).map_err(bad_body)?;
        let asked = seconds
            .filter(|seconds| *seconds > 0.0)
            .map_or(self.options.defaulttimeout, |seconds| (seconds * 1000.0) as u64);
        let submission = Submission {
            agent: agent.clone(),
            caller: self.caller(headers),
            labels: self.labels(headers),
            context: context.filter(|id| !id.is_empty()),
            message_id: message_id.filter(|id| !id.is_empty()),
            headers: headers.clone(),
            timeout: Duration::from_millis(asked.min(self.max_timeout())),
            metadata,
        };
        let make = |origin| {
            let mut goal = wishes.goal(agent, goal, origin, &self.logs)?;
            (goal.notes, goal.seat.max_steps, goal.seat.depth) = (notes, maxsteps, limits.depth.min(1000));
            if !limits.are_none() {
                goal.seat.rights = limits.into_rights().map_err(|error| Error::argument(error.message))?;
            }
            Ok(goal)
        };
        self.tasks.submit(submission, make).await
    }
}
