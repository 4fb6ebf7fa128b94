//! What a run has used.

use std::collections::BTreeMap;

use model::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::models::Role;

#[derive(Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    pub steps: u64,
    /// To all models, without retries.
    pub requests: u64,
    pub retries: u64,
    pub tool_calls: u64,
    pub tool_errors: u64,
    /// Calls of servers' tools that are not marked as only reading.
    pub changes: u64,
    /// Their requests, calls and tokens are counted in.
    pub subtasks: u64,
    /// Of all models.
    pub tokens: Usage,
    /// The low-cost model's share.
    pub low_cost_tokens: Usage,
    pub escalations: u64,
    pub consultations: u64,
    pub compactions: u64,
    /// What `historyvm` kept out of the last request, or with a shadow option would have.
    pub archived_tokens: u64,
    pub elapsed_ms: u64,
    /// For prices.
    #[serde(skip)]
    pub by_model: BTreeMap<String, Usage>,
    /// Requests, by the place of the model's role in `Role`.
    #[serde(skip)]
    pub by_role: [u64; 5],
}

impl Metrics {
    pub fn count(&mut self, role: Role, model: &str, usage: Usage) {
        *self.by_model.entry(model.to_owned()).or_default() += usage;
        self.requests += 1;
        self.by_role[role as usize] += 1;
        self.tokens += usage;
        if role == Role::LowCost {
            self.low_cost_tokens += usage;
        }
    }

    pub fn requests_by(&self, role: Role) -> u64 {
        self.by_role[role as usize]
    }

    pub fn absorb(&mut self, subtask: &Metrics) {
        for (total, more) in self.by_role.iter_mut().zip(subtask.by_role) {
            *total += more;
        }
        self.requests += subtask.requests;
        self.retries += subtask.retries;
        self.tool_calls += subtask.tool_calls;
        self.tool_errors += subtask.tool_errors;
        self.changes += subtask.changes;
        self.subtasks += subtask.subtasks;
        self.tokens += subtask.tokens;
        self.low_cost_tokens += subtask.low_cost_tokens;
        for (model, usage) in &subtask.by_model {
            *self.by_model.entry(model.clone()).or_default() += *usage;
        }
    }

    /// Adds a later run of the same conversation.
    pub fn add(&mut self, run: &Metrics) {
        self.absorb(run);
        self.steps += run.steps;
        self.escalations += run.escalations;
        self.consultations += run.consultations;
        self.compactions += run.compactions;
        self.elapsed_ms += run.elapsed_ms;
        self.archived_tokens = run.archived_tokens;
    }

    pub fn count_call(&mut self, is_error: bool) {
        self.tool_calls += 1;
        self.tool_errors += u64::from(is_error);
    }
}
