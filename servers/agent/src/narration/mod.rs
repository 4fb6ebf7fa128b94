//! A streamed chat's run, told to its caller as AURA's events. Each chat has a narrator of its own, and every text
//! that a model or a tool has written passes the redactor on its way there.

mod orchestration;
mod wire;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use common::credentials::Redactor;
use common::options::number;
use common::text::{clip, one_line, prefix_bytes, quoted};
use common::{Asked, Client, Headers, Members, Progress};
use model::{Usage, tokens};
use parking_lot::{Mutex, RwLock};
use proxy_server::Settled;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::orchestration::Orchestration;
use self::wire::{AuraEvent, Phase, ServerStatus, SubtaskStatus, Tokens};
use crate::agent::Agent;
use crate::events::Event;
use crate::job::Job;
use crate::seat::{Part, Seat};
use crate::shared::{Feed, Kind};
use crate::tools::Scratchpad;
use crate::{crew, team};

const MAX_PROGRESS_BYTES: usize = 500;
/// The true reason may quote a server's address or its stderr, which only the operator should see.
const SERVER_IS_DOWN: &str = "It did not start or answer. The agent's log says why.";
const CALL_HAS_FAILED: &str = "It has failed. The agent's log says why.";
const MAX_LOGGED_BYTES: usize = 4000;
/// OpenAI's libraries send this header, and end a stream at any event that has an `error`.
const OPENAI_LIBRARY_HEADER: &str = "x-stainless-lang";

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct NarrationOptions {
    /// Add AURA's `aura.*` events to streamed chat completions. They show the caller the tools' arguments and results.
    #[serde(default)]
    #[schemars(extend("x-env" = "AURA_CUSTOM_EVENTS"))]
    pub customevents: bool,
    /// With `customevents`, also send the models' reasoning.
    #[serde(default)]
    #[schemars(extend("x-env" = "AURA_EMIT_REASONING"))]
    emitreasoning: bool,
    /// Where a stream has the tools' results: in the events of `customevents`, also as the `tool_calls` that Open WebUI shows, or nowhere.
    #[serde(default)]
    #[schemars(extend("x-env" = "TOOL_RESULT_MODE"))]
    toolresultmode: ResultMode,
    /// The bytes after which a result in a stream is cut. 0 is no limit.
    #[serde(default = "number::<1000>")]
    #[schemars(extend("x-env" = "TOOL_RESULT_MAX_LENGTH"))]
    toolresultmaxlength: u64,
    /// Tell a chat's caller what a failing model or server has said. With `false`, only the log has that.
    #[serde(default = "common::options::yes")]
    #[schemars(extend("x-env" = "AURA_DEBUG_PROVIDER_ERRORS"))]
    pub providererrors: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ResultMode {
    #[default]
    Aura,
    OpenWebUi,
    None,
}

pub struct Narrator {
    options: NarrationOptions,
    feed: Feed,
    /// Learns from this run alone. What a shared one blanks would tell a caller of the others' secrets.
    redactor: RwLock<Redactor>,
    session_id: String,
    /// Whether the agent's own calls are streamed as `tool_calls`, for Open WebUI.
    sends_deltas: bool,
    /// Whether a failed call's message can go in `error`. Otherwise it is the `result`.
    sends_errors: bool,
    state: Mutex<State>,
    orchestration: Mutex<Orchestration>,
}

#[derive(Default)]
struct State {
    /// By job.
    agents: HashMap<String, AgentState>,
    /// The ids of all calls so far.
    tool_ids: HashSet<String>,
    first_prompt_tokens: Option<u64>,
}

#[derive(Default)]
struct AgentState {
    /// By the model's id for the call.
    running: HashMap<String, RunningCall>,
    /// The calls that have ended since the model's last reply.
    ended: Vec<String>,
    phase: Option<Phase>,
    tokens_intercepted: u64,
    tokens_extracted: u64,
}

#[derive(Clone)]
struct RunningCall {
    /// Unique in the stream, which a model's own ids need not be.
    id: String,
    index: usize,
}

fn task_of(seat: &Seat) -> Option<usize> {
    if let Part::Worker(task) = seat.part { Some(task) } else { None }
}

/// Whether the seat's calls are told as `aura.orchestrator.*`.
fn is_in_team(seat: &Seat) -> bool {
    seat.coordinates() || task_of(seat).is_some()
}

impl Narrator {
    /// `None` if there is nothing to tell. Otherwise it has sent the stream's first event.
    pub fn begin(
        options: NarrationOptions,
        agent: &Agent,
        feed: &Feed,
        session_id: &str,
        headers: &Headers,
        has_client_tools: bool,
    ) -> Option<Arc<Narrator>> {
        // A caller with tools of its own would take the agent's calls for ones that it must make.
        let sends_deltas = options.toolresultmode == ResultMode::OpenWebUi && !has_client_tools;
        if !options.customevents && !sends_deltas {
            return None;
        }
        let narrator = Narrator {
            options,
            feed: feed.clone(),
            redactor: agent.record.configured().clone().into(),
            session_id: session_id.to_owned(),
            sends_deltas,
            sends_errors: headers.get(OPENAI_LIBRARY_HEADER).is_none(),
            state: Mutex::default(),
            orchestration: Mutex::new(Orchestration::new()),
        };
        let model_context_limit = agent.overview.context_window;
        narrator.send(None, AuraEvent::SessionInfo { model: agent.model_id(), model_context_limit });
        Some(Arc::new(narrator))
    }

    /// `seat` is the agent that the event is about, if it is about one.
    fn send(&self, seat: Option<&Seat>, event: AuraEvent) {
        self.send_as(seat.map(AgentIds::of).as_ref(), event);
    }

    fn send_as(&self, agent: Option<&AgentIds>, event: AuraEvent) {
        if !self.options.customevents {
            return;
        }
        let mut tagged = json!(event);
        let mut data = tagged["data"].take();
        data["session_id"] = self.session_id.as_str().into();
        if let Some(agent) = agent {
            data["agent_id"] = agent.id.as_str().into();
            data["parent_agent_id"] = json!(agent.parent_id);
        }
        if let Some(members) = data.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        self.feed.send(Kind::Narrated, tagged["event"].as_str().unwrap_or_default(), data);
    }

    fn redacted(&self, text: &str) -> String {
        self.redactor.read().text(text)
    }

    /// A call's result without the words of a model or a server that has failed, if it has any. They go to the log.
    fn without_failure(job: &Job, tool_name: &str, success: bool, text: &str) -> Option<String> {
        let log = |why: &str| {
            let why = one_line(&clip(&job.agent.record.redacted(why), MAX_LOGGED_BYTES));
            tracing::warn!("A call of {} has failed: {why}", quoted(tool_name));
        };
        if !success {
            log(text);
            return Some(CALL_HAS_FAILED.to_owned());
        }
        if !crew::REPORTING_TOOLS.contains(&tool_name) {
            return None;
        }
        let mut report: Members = serde_json::from_str(text).ok()?;
        log(report.get("error")?.as_str()?);
        report.insert("error".to_owned(), CALL_HAS_FAILED.into());
        Some(Value::from(report).to_string())
    }

    /// A result as the stream may have it.
    fn shown_result(&self, text: &str) -> Option<String> {
        if self.options.toolresultmode == ResultMode::None {
            return None;
        }
        // Secrets go before the cut, which could leave the start of one.
        let text = self.redacted(text);
        match self.options.toolresultmaxlength as usize {
            limit if limit == 0 || text.len() <= limit => Some(text),
            limit => Some(format!("{}... [truncated]", prefix_bytes(&text, limit))),
        }
    }

    fn with_agent<T>(&self, job: &Job, work: impl FnOnce(&mut AgentState) -> T) -> T {
        work(self.state.lock().agents.entry(job.id().to_owned()).or_default())
    }

    pub fn event(&self, job: &Job, event: &Event) {
        let seat = &job.seat;
        if let Event::Call { arguments, .. } = event {
            self.redactor.write().learn(arguments);
        }
        match *event {
            Event::Goal { goal } => self.task_started(job, goal),
            Event::Step { step: 1, .. } => self.enter_phase(job, Phase::Planning),
            Event::Step { .. } => self.enter_phase(job, Phase::Analyzing),
            Event::Thinking { text } if self.options.emitreasoning => {
                let content = &self.redacted(text);
                if let Some(task_id) = task_of(seat) {
                    let worker_id = seat.agent_id();
                    self.send(Some(seat), AuraEvent::WorkerReasoning { task_id, worker_id, content });
                }
                self.send(Some(seat), AuraEvent::Reasoning { content });
            }
            Event::Call { tool, .. } if is_in_team(seat) && team::Tool::steers(tool) => {}
            Event::Call { id, tool, arguments } => self.call_started(job, id, tool, arguments),
            Event::Result { id, tool, ok, ms, text } => self.call_ended(job, id, tool, ok, ms, text),
            Event::Subtask { id, worker, status, .. } => {
                let message = format!("{worker}: {}", status.name());
                let subtask = Some(SubtaskStatus { subtask: id, worker, status });
                self.send(
                    Some(seat),
                    AuraEvent::Progress { message, phase: "subtask", percent: None, subtask },
                );
            }
            Event::Answer { answer, .. } if seat.coordinates() => self.coordinator_answered(job, answer),
            Event::End { metrics } => self.agent_ended(job, metrics.tokens),
            _ => {}
        }
    }

    fn enter_phase(&self, job: &Job, phase: Phase) {
        let Some(task) = task_of(&job.seat) else { return };
        if self.with_agent(job, |agent| agent.phase.replace(phase)) != Some(phase) {
            self.send(Some(&job.seat), AuraEvent::WorkerPhase { phase, task_id: task.to_string() });
        }
    }

    fn call_started(&self, job: &Job, id: &str, tool_name: &str, arguments: &Members) {
        let call = {
            let mut state = self.state.lock();
            let index = state.tool_ids.len();
            let mut unique = id.to_owned();
            while !state.tool_ids.insert(unique.clone()) {
                unique = format!("{unique}-{index}");
            }
            RunningCall { id: unique, index }
        };
        self.with_agent(job, |agent| agent.running.insert(id.to_owned(), call.clone()));
        self.enter_phase(job, Phase::Executing);

        let seat = &job.seat;
        let mut arguments = Value::from(arguments.clone());
        self.redactor.read().json(&mut arguments);
        common::json::unmark_literals(&mut arguments);
        if is_in_team(seat) {
            let event = AuraEvent::ToolCallStarted {
                task_id: task_of(seat),
                tool_call_id: &call.id,
                tool_name,
                worker_id: seat.agent_id(),
                arguments,
            };
            self.send(Some(seat), event);
        } else {
            self.send(Some(seat), AuraEvent::ToolRequested { tool_id: &call.id, tool_name, arguments });
            self.send(Some(seat), AuraEvent::ToolStart { tool_id: &call.id, tool_name });
        }
        self.send_delta(&call, tool_name, "");
    }

    fn call_ended(&self, job: &Job, id: &str, tool_name: &str, success: bool, duration_ms: u64, text: &str) {
        let seat = &job.seat;
        let is_extraction = success && seat.post.scratchpad.is_some() && Scratchpad::has_tool(tool_name);
        let extracted = if is_extraction { tokens::of_text(text) } else { 0 };
        let call = self.with_agent(job, |agent| {
            let call = agent.running.remove(id)?;
            agent.ended.push(call.id.clone());
            agent.tokens_extracted += extracted;
            Some(call)
        });
        let Some(call) = call else { return };
        let masked = if self.options.providererrors {
            None
        } else {
            Self::without_failure(job, tool_name, success, text)
        };
        let result = self.shown_result(masked.as_deref().unwrap_or(text));
        self.send_delta(&call, "", result.as_deref().unwrap_or_default());
        let event = if is_in_team(seat) {
            let task_id = task_of(seat);
            if task_id.is_some() {
                self.orchestration.lock().count_call(duration_ms);
            }
            AuraEvent::ToolCallCompleted { task_id, tool_call_id: &call.id, success, duration_ms, result }
        } else {
            let (result, error) = if !success && self.sends_errors { (None, result) } else { (result, None) };
            AuraEvent::ToolComplete { tool_id: &call.id, tool_name, duration_ms, success, result, error }
        };
        self.send(Some(seat), event);
    }

    /// Open WebUI shows a call's `arguments`, so AURA puts the result there.
    fn send_delta(&self, call: &RunningCall, name: &str, arguments: &str) {
        if self.sends_deltas {
            let function = json!({"name": name, "arguments": arguments});
            let calls =
                json!([{"index": call.index, "id": call.id, "type": "function", "function": function}]);
            self.feed.send(Kind::ToolDelta, "", calls);
        }
    }

    /// The caller makes this call, so its end is not ours to tell.
    pub fn handed_over(&self, job: &Job, id: &str) {
        self.with_agent(job, |agent| agent.running.remove(id));
    }

    /// A result has gone to the store under `handle`, in place of the model's context.
    pub async fn result_kept(&self, job: &Job<'_>, handle: &str) {
        if job.seat.post.scratchpad.is_some()
            && let Ok(text) = job.hub.kept(handle, &job.call).await
        {
            let kept = tokens::of_text(&text);
            self.with_agent(job, |agent| agent.tokens_intercepted += kept);
        }
    }

    /// The model has taken a step, for `usage`.
    pub fn replied(&self, job: &Job, usage: Usage) {
        let tool_ids = self.with_agent(job, |agent| std::mem::take(&mut agent.ended));
        if !job.leads() || job.seat.coordinates() {
            return;
        }
        self.state.lock().first_prompt_tokens.get_or_insert(usage.input_tokens);
        if !tool_ids.is_empty() {
            let tokens = Tokens::new(usage.input_tokens, usage.output_tokens);
            self.send(None, AuraEvent::ToolUsage { tool_ids, tokens });
        }
    }

    fn agent_ended(&self, job: &Job, used: Usage) {
        let AgentState { tokens_intercepted, tokens_extracted, .. } =
            self.state.lock().agents.remove(job.id()).unwrap_or_default();
        if tokens_intercepted + tokens_extracted > 0 {
            self.send(Some(&job.seat), AuraEvent::ScratchpadUsage { tokens_intercepted, tokens_extracted });
        }
        if job.leads() {
            // Clients tell from this how full the window is, so a lone agent gives its first prompt and not the sum.
            let prompt_tokens = self.state.lock().first_prompt_tokens.unwrap_or(used.input_tokens);
            self.send(None, AuraEvent::Usage(Tokens::new(prompt_tokens, used.output_tokens)));
        }
    }

    pub fn servers_settled(&self, job: &Job, servers: &[Settled], was_waited_for: impl Fn(&str) -> bool) {
        if !job.leads() || servers.is_empty() {
            return;
        }
        let mut statuses = Vec::new();
        for server in servers {
            let Some(&transport) = job.agent.transports.get(&server.id) else { continue };
            let (status, reason) = match server.problem {
                Some(_) => ("failed", Some(SERVER_IS_DOWN)),
                None if was_waited_for(&server.id) => ("connected", None),
                None => ("not_attempted", None),
            };
            let tools_count = server.tools.len();
            statuses.push(ServerStatus { server_name: &server.id, transport, status, tools_count, reason });
        }
        self.send(None, AuraEvent::McpStatus { servers: statuses });
    }

    /// Takes the progress that servers report for the calls of `seat`.
    pub fn progress_listener(self: &Arc<Self>, seat: &Seat) -> Arc<dyn Client> {
        Arc::new(ProgressListener { narrator: self.clone(), agent: AgentIds::of(seat) })
    }
}

struct AgentIds {
    id: String,
    parent_id: Option<String>,
}

impl AgentIds {
    fn of(seat: &Seat) -> AgentIds {
        AgentIds { id: seat.agent_id().to_owned(), parent_id: seat.parent_id.clone() }
    }
}

struct ProgressListener {
    narrator: Arc<Narrator>,
    agent: AgentIds,
}

impl Client for ProgressListener {
    fn can_elicit(&self) -> bool {
        false
    }

    fn elicit(&self, _params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async { Ok(None) })
    }

    fn progress(&self, Progress { done, total, message }: Progress) {
        let percent = total.filter(|total| *total > 0.0).map(|total| (100.0 * done / total).min(100.0) as u8);
        let message = self.narrator.redacted(&message.unwrap_or_else(|| format!("{done} done")));
        let message = prefix_bytes(&message, MAX_PROGRESS_BYTES).to_owned();
        let event = AuraEvent::Progress { message, phase: "mcp_progress", percent, subtask: None };
        self.narrator.send_as(Some(&self.agent), event);
    }
}
