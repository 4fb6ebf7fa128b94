//! The keys of AURA's file.

use std::num::{NonZeroU32, NonZeroU64};

use common::Members;
use common::options::UserPath;
use indexmap::IndexMap;
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

use crate::team::Detail;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub memory_dir: Option<UserPath>,
    pub agent: Agent,
    #[serde(default)]
    pub mcp: Mcp,
    #[serde(default)]
    pub vector_stores: Vec<Store>,
    #[serde(default)]
    pub tools: Tools,
    pub hitl: Option<Hitl>,
    #[serde(default)]
    pub orchestration: Orchestration,
    /// Where the Helm chart puts `agent.llm`.
    pub llm: Option<Llm>,
    /// The Helm chart writes this table and the next, which AURA does not read.
    pub orchestrator: Option<IgnoredAny>,
    pub workers: Option<IgnoredAny>,
}

/// A boolean, or its name as a text, which is what Helm and a variable give.
fn lenient_bool<'d, D: Deserializer<'d>>(deserializer: D) -> Result<bool, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Boolean(flag) => Some(flag),
        toml::Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
    .ok_or_else(|| D::Error::custom("Expected true or false"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub name: String,
    pub alias: Option<String>,
    pub description: Option<String>,
    pub system_prompt: String,
    #[serde(default)]
    pub context: Vec<String>,
    pub turn_depth: Option<u64>,
    #[serde(default, deserialize_with = "lenient_bool")]
    pub nudge_last_turn: bool,
    pub nudge_turns_remaining: Option<u64>,
    pub mcp_filter: Option<Vec<String>>,
    #[serde(default)]
    pub enable_client_tools: bool,
    pub client_tool_filter: Option<Vec<String>>,
    pub model_owner: Option<String>,
    pub created_at: Option<u64>,
    #[serde(default, deserialize_with = "lenient_bool")]
    pub hidden: bool,
    pub llm: Option<Llm>,
    pub scratchpad: Option<Scratchpad>,
    pub skills: Option<Skills>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Llm {
    pub provider: Provider,
    pub model: String,
    pub max_tokens: Option<NonZeroU32>,
    pub context_window: Option<NonZeroU64>,
    pub temperature: Option<f64>,
    #[serde(default)]
    pub additional_params: Members,
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    pub reasoning_effort: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    #[serde(default)]
    pub fallback_tool_parsing: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    Bedrock,
    Gemini,
    Ollama,
    OpenRouter,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scratchpad {
    pub enabled: bool,
    pub context_safety_margin: f64,
    pub max_extraction_tokens: u32,
    pub turn_depth_bonus: u32,
}

impl Default for Scratchpad {
    fn default() -> Scratchpad {
        Scratchpad {
            enabled: false,
            context_safety_margin: 0.2,
            max_extraction_tokens: 10_000,
            turn_depth_bonus: 6,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skills {
    #[serde(default)]
    pub local: Vec<SkillFolder>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillFolder {
    pub source: UserPath,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    pub sanitize_schemas: Option<bool>,
    pub servers: IndexMap<String, Server>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub transport: Transport,
    pub description: Option<String>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    #[serde(default)]
    pub headers_from_request: IndexMap<String, String>,
    pub cmd: Option<Vec<String>>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: IndexMap<String, String>,
    #[serde(default)]
    pub scratchpad: IndexMap<String, Threshold>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    HttpStreamable,
    Sse,
    Stdio,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    pub min_tokens: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Store {
    pub name: String,
    pub context_prefix: Option<String>,
    pub r#type: StoreKind,
    pub embedding_model: Option<Llm>,
    pub documents: Option<Vec<UserPath>>,
    pub url: Option<String>,
    pub collection_name: Option<String>,
    pub vector_name: Option<String>,
    pub api_key: Option<String>,
    pub knowledge_base_id: Option<String>,
    #[serde(default)]
    pub managed: bool,
    pub region: Option<String>,
    pub profile: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreKind {
    InMemory,
    Qdrant,
    BedrockKb,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    pub filesystem: bool,
    pub custom_tools: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hitl {
    #[serde(default)]
    pub require_approval: Vec<String>,
    pub route: Route,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub mode: RouteMode,
    pub timeout_secs: Option<u64>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    #[serde(default)]
    pub headers_from_request: IndexMap<String, String>,
    #[serde(default)]
    pub tool_headers_from_response: IndexMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RouteMode {
    Conversational,
    Webhook,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Orchestration {
    pub enabled: bool,
    pub max_planning_cycles: Option<NonZeroU32>,
    pub max_plan_parse_retries: Option<u32>,
    pub allow_direct_answers: Option<bool>,
    pub allow_clarification: Option<bool>,
    pub tools_in_planning: Detail,
    pub max_tools_per_worker: Option<usize>,
    pub coordinator_vector_stores: Vec<String>,
    pub worker_system_prompt: Option<String>,
    pub duplicate_call_nudge_threshold: Option<u32>,
    pub duplicate_call_block_threshold: Option<u32>,
    pub timeouts: Timeouts,
    pub artifacts: Artifacts,
    pub worker: IndexMap<String, Worker>,
    // The older spelling of the keys of `artifacts`, which wins over that table.
    #[serde(alias = "memory_path")]
    pub memory_dir: Option<UserPath>,
    pub result_artifact_threshold: Option<usize>,
    pub result_summary_length: Option<usize>,
    pub session_history_turns: Option<usize>,
    pub persistence_drain_timeout_ms: Option<u64>,
    pub tool_output_artifact_threshold: Option<usize>,
    pub tool_output_duration_threshold_ms: Option<u64>,
    // AURA's starter files have these, and AURA does not read them.
    pub quality_threshold: Option<IgnoredAny>,
    pub max_iterations: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    pub per_call_timeout_secs: u32,
    pub stream_inactivity_timeout_secs: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Artifacts {
    #[serde(alias = "memory_path")]
    pub memory_dir: Option<UserPath>,
    pub result_artifact_threshold: Option<usize>,
    pub result_summary_length: Option<usize>,
    pub session_history_turns: Option<usize>,
    pub persistence_drain_timeout_ms: Option<u64>,
    pub tool_output_artifact_threshold: Option<usize>,
    pub tool_output_duration_threshold_ms: Option<u64>,
    pub show_tool_reasoning_in_continuation: bool,
    pub max_session_runs: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Worker {
    pub description: String,
    pub preamble: String,
    /// Without it, the worker has all the agent's tools. An empty list gives it none.
    pub mcp_filter: Option<Vec<String>>,
    #[serde(default)]
    pub vector_stores: Vec<String>,
    pub turn_depth: Option<u64>,
    pub llm: Option<Llm>,
    pub scratchpad: Option<Scratchpad>,
    pub skills: Option<Skills>,
}
