//! A run's metrics under the original's names, beside our own.

use serde_json::{Value, json};

use crate::metrics::Metrics;
use crate::models::Role;

/// The figures that a report holds enough for, so that a baseline has them too.
pub const COMPARABLE: [&str; 12] = [
    "elapsed_ms",
    "total_steps",
    "llm_calls",
    "tool_calls",
    "failed_tool_calls",
    "retries",
    "input_tokens",
    "output_tokens",
    "estimated_cost_usd",
    "advisor_calls",
    "delegations",
    "delegated_tasks",
];

/// How the names start of the original's metrics that count its own machinery.
const UNMEASURED: &str = "execution_ verified_ unaccepted_ aggregate_ fork_ decision_ context_ effective_ history_vm shadow_ \
    active_context_ replans retrieval_ skills supervised model_usage raw";

pub fn of(metrics: &Metrics, cost: Option<f64>) -> Value {
    let calls = |role| metrics.requests_by(role);
    let originals = json!({
        "elapsed_ms": metrics.elapsed_ms,
        "total_steps": metrics.steps,
        "llm_calls": metrics.requests,
        "tool_calls": metrics.tool_calls,
        "failed_tool_calls": metrics.tool_errors,
        "input_tokens": metrics.tokens.input_tokens,
        "output_tokens": metrics.tokens.output_tokens,
        "estimated_cost_usd": cost,
        "advisor_calls": metrics.consultations,
        "delegations": metrics.subtasks,
        "delegated_tasks": metrics.subtasks,
        "decision_calls": calls(Role::Decider),
        "model_calls": {
            "main": calls(Role::Main),
            "low_cost": calls(Role::LowCost),
            "validation": calls(Role::Validator),
            "decision": calls(Role::Decider),
        },
    });
    let both = [json!(metrics), originals].into_iter().filter_map(|figures| figures.as_object().cloned());
    Value::Object(both.flatten().collect())
}

pub fn is_measured<'s>(mut steps: impl Iterator<Item = &'s str>) -> bool {
    steps.try_fold(&of(&Metrics::default(), None), |figures, step| figures.get(step)).is_some()
}

/// Whether `path` names a metric of either program.
pub fn is_a_metric(path: &str) -> bool {
    is_measured(path.split('.').take(1)) || UNMEASURED.split_whitespace().any(|start| path.starts_with(start))
}
