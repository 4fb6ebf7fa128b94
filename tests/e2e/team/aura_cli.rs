//! The rules by which AURA's CLI reads a stream.

use serde_json::Value;

/// A shape is its members, each as `name:type`. A `?` marks one that may be absent or null. `S` and `A` stand for the
/// members that name the session and the agent.
type Shape = &'static str;

/// The CLI takes an event for the first of these that fits, whatever its name, and drops it if the name is another.
const BY_MEMBERS: [(&str, Shape); 11] = [
    ("session_info", "model:text model_context_limit?:count S"),
    ("tool_requested", "tool_id:text tool_name:text arguments:any A S"),
    (
        "tool_complete",
        "tool_id:text tool_name:text duration_ms:count success:flag result?:text error?:text A S",
    ),
    ("tool_start", "tool_id:text tool_name:text A S"),
    ("reasoning", "content:text A S"),
    ("progress", "message:text phase:text percent?:count A S"),
    ("worker_phase", "phase:planning|executing|analyzing task_id?:text A S"),
    ("tool_usage", "tool_ids:texts prompt_tokens:count completion_tokens:count total_tokens:count S"),
    ("usage", "prompt_tokens:count completion_tokens:count total_tokens:count S"),
    ("scratchpad_usage", "tokens_intercepted:count tokens_extracted:count A S"),
    ("mcp_status", "servers:servers S"),
];

const BY_NAME: [(&str, Shape); 14] = [
    ("approval_requested", "decision_id:text tool_name:text origin:origin scope:scope"),
    (
        "approval_pending",
        "decision_id:text tool_name:text arguments:any origin:origin scope:scope expires_at:text",
    ),
    ("approval_completed", "decision_id:text outcome:outcome duration_ms:count scope:scope"),
    (
        "orchestrator.plan_created",
        "goal:text tasks:texts routing_mode:routed|orchestrated routing_rationale:text A S",
    ),
    ("orchestrator.direct_answer", "response:text routing_rationale:text A S"),
    ("orchestrator.clarification_needed", "question:text options?:texts routing_rationale:text A S"),
    ("orchestrator.task_started", "task_id:count description:text worker_id:text orchestrator_id:text A S"),
    (
        "orchestrator.task_completed",
        "task_id:count worker_id:text orchestrator_id:text success:flag duration_ms:count result?:text A S",
    ),
    ("orchestrator.worker_reasoning", "task_id:count worker_id:text content:text A S"),
    ("orchestrator.tool_call_started", "task_id?:count tool_call_id:text tool_name:text worker_id:text A S"),
    (
        "orchestrator.tool_call_completed",
        "task_id?:count tool_call_id:text success:flag duration_ms:count result?:text A S",
    ),
    (
        "orchestrator.iteration_complete",
        "iteration:count will_replan:flag gaps?:texts planning_ms:count execution_ms:count task_compute_ms:count tool_ms:count A S",
    ),
    ("orchestrator.replan_started", "iteration:count trigger:text A S"),
    ("orchestrator.synthesizing", "iteration:count A S"),
];

const SERVER: Shape = "server_name:text transport:stdio|sse|http_streamable status:connected|failed|not_attempted \
    tools_count:count reason?:text";
const ORIGINS: [Shape; 2] =
    ["kind:config_gate matched_pattern:text", "kind:agent_requested reason:text agent_name:text"];
const SCOPES: [Shape; 3] = [
    "kind:single session_id?:text",
    "kind:worker run_id:text task_id:count worker?:text session_id?:text",
    "kind:coordinator run_id:text",
];
const OUTCOMES: [Shape; 5] = [
    "kind:approved",
    "kind:denied reason?:text",
    "kind:timed_out waited_ms:count",
    "kind:cancelled reason:client_disconnected|shutdown|sender_dropped",
    "kind:errored message:text",
];

fn is_a(value: &Value, kind: &str) -> bool {
    let is_one_of = |shapes: &[Shape]| shapes.iter().any(|shape| fits(value, shape));
    match kind {
        "any" => true,
        "text" => value.is_string(),
        "count" => value.is_u64(),
        "flag" => value.is_boolean(),
        "texts" => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
        "servers" => value.as_array().is_some_and(|items| items.iter().all(|item| fits(item, SERVER))),
        "origin" => is_one_of(&ORIGINS),
        "scope" => is_one_of(&SCOPES),
        "outcome" => is_one_of(&OUTCOMES),
        words => words.split('|').any(|word| value == word),
    }
}

fn fits(data: &Value, shape: &str) -> bool {
    shape.split_whitespace().all(|member| match member.split_once(':') {
        None if member == "S" => fits(data, "session_id:text trace_id?:text"),
        None => fits(data, "agent_id:text agent_name?:text parent_agent_id?:text"),
        Some((name, kind)) => match name.strip_suffix('?') {
            Some(name) => data[name].is_null() || is_a(&data[name], kind),
            None => data.get(name).is_some_and(|value| is_a(value, kind)),
        },
    })
}

fn decodes(name: &str, data: &Value) -> bool {
    match BY_NAME.iter().find(|(known, _)| *known == name) {
        Some((_, shape)) => fits(data, shape),
        None => BY_MEMBERS
            .iter()
            .find(|(_, shape)| fits(data, shape))
            .is_some_and(|(taken_for, _)| *taken_for == name),
    }
}

/// A whole stream, of which the CLI would drop nothing.
pub struct Stream {
    /// By their names after `aura.`.
    pub events: Vec<(String, Value)>,
    pub chunks: Vec<Value>,
}

impl Stream {
    #[track_caller]
    pub fn read(sent: impl Iterator<Item = (String, Value)>) -> Stream {
        let mut stream = Stream { events: Vec::new(), chunks: Vec::new() };
        for (name, data) in sent.filter(|(_, data)| data != "[DONE]") {
            assert!(data["choices"].is_array(), "a plain client takes {name} for a chunk: {data}");
            match name.strip_prefix("aura.") {
                // The CLI passes over a name that it does not know.
                Some("step") => {}
                Some(name) => {
                    assert!(decodes(name, &data), "the CLI drops {name}: {data}");
                    stream.events.push((name.to_owned(), data));
                }
                None => stream.chunks.push(data),
            }
        }
        stream
    }

    pub fn text(&self) -> String {
        self.chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect()
    }

    pub fn names(&self) -> Vec<&str> {
        self.events.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// For each event of this name, the list of these members' values.
    pub fn members(&self, name: &str, keys: &[&str]) -> Value {
        let named = self.events.iter().filter(|(known, _)| known == name);
        named.map(|(_, data)| Value::from_iter(keys.iter().map(|key| data[key].clone()))).collect()
    }
}

#[test]
fn an_event_with_a_model_or_without_its_agent_is_dropped() {
    let mut start =
        serde_json::json!({"tool_id": "1", "tool_name": "t", "agent_id": "main", "session_id": "s"});
    assert!(decodes("tool_start", &start));
    start["model"] = "a".into();
    assert!(!decodes("tool_start", &start) && decodes("session_info", &start));
    (start["model"], start["agent_id"]) = (Value::Null, Value::Null);
    assert!(!decodes("tool_start", &start));
}
