//! What a run has used.

use model::Usage;
use schemars::JsonSchema;
use serde::Serialize;

use crate::models::Role;

#[derive(Default, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    pub steps: u64,
    /// To all models, without retries.
    pub requests: u64,
    pub retries: u64,
    pub tool_calls: u64,
    pub tool_errors: u64,
    /// Of all models.
    pub tokens: Usage,
    /// The low-cost model's share.
    pub low_cost_tokens: Usage,
    pub escalations: u64,
    pub consultations: u64,
    pub compactions: u64,
    pub elapsed_ms: u64,
}

impl Metrics {
    pub fn count(&mut self, role: Role, usage: Usage) {
        self.requests += 1;
        self.tokens += usage;
        if role == Role::LowCost {
            self.low_cost_tokens += usage;
        }
    }

    pub fn count_call(&mut self, is_error: bool) {
        self.tool_calls += 1;
        self.tool_errors += u64::from(is_error);
    }
}
