//! The members of AURA's events.
//!
//! AURA's CLI tells some events apart by their members alone, and tries the shapes in a fixed order. So only
//! `SessionInfo` may have a `model`, and among the events of tools only `ToolRequested` may have `arguments`.

use serde::Serialize;
use serde_json::Value;

use crate::aura::Transport;
use crate::shared::Stage;

/// `event` is the name after `aura.`, and `data` has the members.
#[derive(Serialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
pub enum AuraEvent<'a> {
    SessionInfo {
        model: String,
        model_context_limit: Option<u64>,
    },
    McpStatus {
        servers: Vec<ServerStatus<'a>>,
    },
    ToolRequested {
        tool_id: &'a str,
        tool_name: &'a str,
        arguments: Value,
    },
    ToolStart {
        tool_id: &'a str,
        tool_name: &'a str,
    },
    ToolComplete {
        tool_id: &'a str,
        tool_name: &'a str,
        duration_ms: u64,
        success: bool,
        result: Option<String>,
        error: Option<String>,
    },
    Reasoning {
        content: &'a str,
    },
    Progress {
        message: String,
        phase: &'static str,
        percent: Option<u8>,
        /// Ours, for a subtask that has begun or ended.
        #[serde(flatten)]
        subtask: Option<SubtaskStatus<'a>>,
    },
    WorkerPhase {
        phase: Phase,
        task_id: String,
    },
    ToolUsage {
        tool_ids: Vec<String>,
        #[serde(flatten)]
        tokens: Tokens,
    },
    Usage(Tokens),
    ScratchpadUsage {
        tokens_intercepted: u64,
        tokens_extracted: u64,
    },
    #[serde(rename = "orchestrator.plan_created")]
    PlanCreated {
        goal: String,
        tasks: Vec<String>,
        routing_mode: &'static str,
        routing_rationale: String,
    },
    #[serde(rename = "orchestrator.direct_answer")]
    DirectAnswer {
        response: &'a str,
        routing_rationale: String,
    },
    #[serde(rename = "orchestrator.clarification_needed")]
    ClarificationNeeded {
        question: String,
        options: Option<Vec<String>>,
        routing_rationale: String,
    },
    #[serde(rename = "orchestrator.task_started")]
    TaskStarted {
        task_id: usize,
        description: String,
        worker_id: &'a str,
        orchestrator_id: &'a str,
    },
    #[serde(rename = "orchestrator.task_completed")]
    TaskCompleted {
        task_id: usize,
        worker_id: &'a str,
        orchestrator_id: &'a str,
        success: bool,
        duration_ms: u64,
        result: Option<String>,
    },
    #[serde(rename = "orchestrator.worker_reasoning")]
    WorkerReasoning {
        task_id: usize,
        worker_id: &'a str,
        content: &'a str,
    },
    #[serde(rename = "orchestrator.tool_call_started")]
    ToolCallStarted {
        task_id: Option<usize>,
        tool_call_id: &'a str,
        tool_name: &'a str,
        worker_id: &'a str,
        arguments: Value,
    },
    #[serde(rename = "orchestrator.tool_call_completed")]
    ToolCallCompleted {
        task_id: Option<usize>,
        tool_call_id: &'a str,
        success: bool,
        duration_ms: u64,
        result: Option<String>,
    },
    #[serde(rename = "orchestrator.iteration_complete")]
    IterationComplete {
        iteration: u64,
        will_replan: bool,
        gaps: Vec<String>,
        #[serde(flatten)]
        timings: Timings,
    },
    #[serde(rename = "orchestrator.replan_started")]
    ReplanStarted {
        iteration: u64,
        trigger: &'static str,
    },
    #[serde(rename = "orchestrator.synthesizing")]
    Synthesizing {
        iteration: u64,
    },
}

#[derive(Serialize)]
pub struct ServerStatus<'a> {
    pub server_name: &'a str,
    pub transport: Transport,
    pub status: &'static str,
    pub tools_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
}

#[derive(Serialize)]
pub struct SubtaskStatus<'a> {
    pub subtask: &'a str,
    pub worker: &'a str,
    pub status: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Planning,
    Executing,
    Analyzing,
}

#[derive(Serialize)]
pub struct Tokens {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

impl Tokens {
    pub fn new(prompt_tokens: u64, completion_tokens: u64) -> Tokens {
        Tokens {
            prompt_tokens,
            completion_tokens,
            total_tokens: prompt_tokens.saturating_add(completion_tokens),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Timings {
    pub planning_ms: u64,
    pub execution_ms: u64,
    /// Summed over the tasks, as `tool_ms` is over their calls. So both can exceed `execution_ms`.
    pub task_compute_ms: u64,
    pub tool_ms: u64,
}
