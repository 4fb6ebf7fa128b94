//! AURA's events on a chat's stream, as its CLI reads them.

use super::aura_cli::Stream;
use super::*;

const EVENTS: (&str, &str) = ("AURA_CUSTOM_EVENTS", "true");
const REASONING: (&str, &str) = ("AURA_EMIT_REASONING", "1");
const TEAM: &str =
    "[orchestration]\nenabled = true\nworker.scout = { description = 'Looks', preamble = 'You look.' }";

fn chat(server: &HttpServer, headers: Headers, script: Value) -> Stream {
    Stream::read(server.events("/v1/chat/completions", headers, &streamed(&script)))
}

#[test]
fn a_lone_agent_tells_of_its_servers_calls_reasoning_and_usage() {
    let model = talking_puppet();
    let more = format!(
        "context_window = 50000\n{}[mcp.servers.gone]\ntransport = 'stdio'\ncmd = ['./private-path']",
        mock_table()
    );
    let (_folder, server) = serve_file(&model.url, &more, &[EVENTS, REASONING]);
    let script = json!([{"echo": {"message": "hi"}}, {"progress": {}}, {"fail": {}}, "Done."]);
    let stream = chat(&server, &[("x-chat-session-id", "s1")], script);

    assert!(stream.events.iter().all(|(_, data)| data["session_id"] == "s1"));
    assert_eq!(
        stream.names()[..5],
        ["session_info", "mcp_status", "reasoning", "tool_requested", "tool_start"]
    );
    assert_eq!(
        stream.members("session_info", &["model", "model_context_limit"]),
        json!([["scripted", 50000]])
    );
    let servers = &stream.members("mcp_status", &["servers"])[0][0];
    let server_named =
        |name: &str| servers.as_array().unwrap().iter().find(|one| one["server_name"] == name).unwrap();
    assert_eq!([&server_named("mock")["status"], &server_named("gone")["status"]], ["connected", "failed"]);
    assert!(
        server_named("mock")["tools_count"].as_u64().unwrap() > 10
            && !servers.to_string().contains("private-path")
    );

    assert_eq!(
        stream.members("tool_requested", &["tool_name", "arguments", "agent_id"]),
        json!([["echo", {"message": "hi"}, "main"], ["progress", {}, "main"], ["fail", {}, "main"]])
    );
    let ids = stream.members("tool_requested", &["tool_id"]);
    let ends = stream.members("tool_complete", &["tool_id", "success", "result", "error"]);
    assert_eq!(ends[1], json!([ids[1][0], true, "done", null]));
    assert!(ends[2][1] == false && ends[2][3].is_string(), "{ends}");
    assert_eq!(stream.members("progress", &["message", "percent"])[0], json!(["step", 33]));
    assert_eq!(stream.members("reasoning", &["content"])[0][0], "Let me see.");
    assert_eq!(
        stream.members("tool_usage", &["tool_ids", "total_tokens"]),
        json!([[ids[0], 110], [ids[1], 110], [ids[2], 110]])
    );
    assert_eq!(stream.names().last(), Some(&"usage"));
    assert_eq!(
        stream.members("usage", &["prompt_tokens", "completion_tokens", "total_tokens"]),
        json!([[100, 40, 140]])
    );

    let for_openai = chat(&server, &[("x-stainless-lang", "python")], json!([{"fail": {}}, "Done."]));
    let end = &for_openai.members("tool_complete", &["result", "error"])[0];
    assert!(end[0].is_string() && end[1].is_null(), "its library would end the stream at an `error`: {end}");
}

#[test]
fn the_variables_choose_what_a_stream_has() {
    let model = talking_puppet();
    let script = json!([{"big": {"text": "é", "times": 600}}, "Done."]);
    let stream_with = |variables: &[(&str, &str)]| {
        let (_folder, server) = serve_file(&model.url, &mock_table(), variables);
        chat(&server, &[], script.clone())
    };
    let result = |stream: Stream| stream.members("tool_complete", &["result"])[0][0].take();
    assert!(stream_with(&[REASONING]).events.is_empty());
    let usual = stream_with(&[EVENTS]);
    assert!(!usual.names().contains(&"reasoning"));
    assert_eq!(result(usual), format!("{}... [truncated]", "é".repeat(500)));
    assert_eq!(result(stream_with(&[EVENTS, ("TOOL_RESULT_MAX_LENGTH", "0")])), "é".repeat(600));
    assert_eq!(result(stream_with(&[EVENTS, ("TOOL_RESULT_MODE", "none")])), Value::Null);

    let stream = stream_with(&[("TOOL_RESULT_MODE", "open-web-ui"), ("TOOL_RESULT_MAX_LENGTH", "3")]);
    let deltas = stream.chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"].get("tool_calls"));
    assert_eq!(
        Value::from_iter(deltas.map(|calls| calls[0]["function"].clone())),
        json!([{"name": "big", "arguments": ""}, {"name": "", "arguments": "é... [truncated]"}])
    );
    assert_eq!(stream.chunks.last().unwrap()["choices"][0]["finish_reason"], "stop");
}

#[test]
fn no_event_has_a_secret_or_anything_of_another_chat() {
    const PLANTED: &str = "planted-7f3a9c1e5b";
    let model = talking_puppet();
    let more = format!("{}env = {{ UPSTREAM_TOKEN = '{PLANTED}' }}", mock_table());
    let (_folder, server) =
        serve_file(&model.url, &more, &[EVENTS, REASONING, ("TOOL_RESULT_MAX_LENGTH", "0")]);
    let users = ["kim", "lee", "max", "ona"];
    std::thread::scope(|scope| {
        for user in users {
            let server = &server;
            scope.spawn(move || {
                let message = format!("for-{user} {KEY} {PLANTED}");
                let script =
                    json!([{"echo": {"message": message, "password": "hunter2"}}, {"env": {}}, "Done."]);
                let headers = [("Authorization", user), ("x-chat-session-id", "same")];
                let told = format!("{:?}", chat(server, &headers, script).events);
                assert!([KEY, PLANTED, "hunter2"].iter().all(|secret| !told.contains(secret)), "{told}");
                assert!(users.iter().all(|other| told.contains(&format!("for-{other}")) == (*other == user)));
            });
        }
    });
}

#[test]
fn a_callers_secret_is_blanked_in_its_own_events_and_in_no_others() {
    const SECRET: &str = "Tr0ub4dor3x";
    let model = puppet();
    let (_folder, server) = serve_file(&model.url, &mock_table(), &[EVENTS]);
    let guess = json!({"echo": {"message": format!("maybe {SECRET}")}});
    let script = json!([{"echo": {"message": "in", "password": SECRET}}, guess, "Done."]);
    let of_owner = chat(&server, &[("Authorization", "kim")], script);
    assert_eq!(of_owner.members("tool_requested", &["arguments"])[1][0]["message"], "maybe <redacted>");
    assert!(!format!("{:?}", of_owner.events).contains(SECRET));

    let of_other = chat(&server, &[("Authorization", "lee")], json!([guess, "Done."]));
    assert_eq!(of_other.members("tool_requested", &["arguments"]), json!([[guess["echo"]]]));
    assert_has(&of_other.members("tool_complete", &["result"]).to_string(), &[SECRET]);
}

#[test]
fn what_a_failing_server_or_model_says_can_be_kept_for_the_log() {
    let model = talking_puppet();
    let script = json!([{"delegate-subtask": {"goal": "[null]"}}, {"fail": {}}, {"reject": {}}, {"crash": {}}, "Done."]);
    for tells in [true, false] {
        let setting = tells.to_string();
        let variables = [EVENTS, ("AURA_DEBUG_PROVIDER_ERRORS", &setting), ("MINI_A_USEDELEGATION", "true")];
        let (_folder, server) = serve_file(&model.url, &mock_table(), &variables);
        let told = format!("{:?}", chat(&server, &[], script.clone()).events);
        for words in ["Broken", "It went wrong", "Not today", "about to crash"] {
            assert_eq!(told.contains(words), tells, "{words} in {told}");
            eventually(words, || tells || server.log().contains(words));
        }
    }
}

#[test]
fn the_scratchpad_counts_what_it_kept_and_what_was_read() {
    let model = Model::choosing(|sent| match sent.results()[..] {
        [] => calls([("big", json!({"text": "a line of some words\n", "times": 2000}))]),
        [pointer] => {
            let file = pointer.split("file_id=").nth(1).unwrap().split(']').next().unwrap();
            calls([("head", json!({"file": file, "lines": 3}))])
        }
        _ => text("Done."),
    });
    let more = format!("[agent.scratchpad]\nenabled = true\n{}scratchpad = {{ big = {{}} }}", mock_table());
    let (_folder, server) = serve_file(&model.url, &more, &[EVENTS]);
    let counts = chat(&server, &[], json!([]))
        .members("scratchpad_usage", &["tokens_intercepted", "tokens_extracted"]);
    let [kept, read] = [0, 1].map(|at| counts[0][at].as_u64().unwrap());
    assert!((8000..16_000).contains(&kept) && (10..200).contains(&read), "{counts}");
}

#[test]
fn a_coordinator_tells_of_its_plans_and_their_tasks() {
    let model = talking_puppet();
    let (_folder, server) = serve_file(&model.url, &format!("{}{TEAM}", mock_table()), &[EVENTS, REASONING]);
    let look = json!([{"big": {"text": "seen"}}, "Found."]).to_string();
    let script = json!([
        {"create_plan": {"tasks": [{"task": look}]}},
        {"create_plan": {"tasks": [{"id": "bad", "task": "[null]"}, {"task": "never", "depends_on": ["bad"]}]}},
        "All told.",
    ]);
    let stream = chat(&server, &[], script.clone());
    let members = |name: &str, keys: &[&str]| stream.members(&format!("orchestrator.{name}"), keys);
    let names: Vec<_> =
        stream.names().into_iter().filter_map(|name| name.strip_prefix("orchestrator.")).collect();
    assert_eq!(
        names.join(" "),
        "plan_created task_started worker_reasoning tool_call_started tool_call_completed task_completed synthesizing \
         iteration_complete replan_started plan_created task_started task_completed synthesizing iteration_complete"
    );
    assert!(!stream.names().contains(&"tool_start"), "the CLI would show each call twice");
    assert_eq!(
        members("plan_created", &["tasks", "routing_mode", "routing_rationale"]),
        json!([
            [[look], "routed", "I need create_plan."],
            [["[null]", "never"], "orchestrated", "I need create_plan."]
        ])
    );
    assert_eq!(members("plan_created", &["goal"])[0][0], script.to_string());
    assert_eq!(
        members("task_started", &["task_id", "worker_id", "description"]),
        json!([[1, "scout", look], [2, "scout", "[null]"]])
    );
    assert_eq!(
        members("tool_call_started", &["task_id", "tool_name", "arguments", "parent_agent_id"]),
        json!([[1, "big", {"text": "seen"}, "coordinator"]])
    );
    assert_eq!(
        members("tool_call_completed", &["tool_call_id", "success", "result"]),
        json!([["c", true, "seen"]])
    );
    let ends = members("task_completed", &["task_id", "success", "result"]);
    assert_eq!((&ends[0], &ends[1][1]), (&json!([1, true, "Found."]), &json!(false)));
    assert_eq!(
        members("iteration_complete", &["iteration", "will_replan", "gaps"]),
        json!([[1, true, []], [2, false, ["[null]", "never"]]])
    );
    assert_eq!(members("replan_started", &["iteration"]), json!([[2]]));
    let phases = stream.members("worker_phase", &["task_id", "phase"]);
    assert_eq!(
        phases.as_array().unwrap()[..3],
        [json!(["1", "planning"]), json!(["1", "executing"]), json!(["1", "analyzing"])]
    );
    assert_eq!(stream.members("usage", &["prompt_tokens", "completion_tokens"]), json!([[500, 50]]));

    let side_by_side =
        chat(&server, &[], json!([{"create_plan": {"tasks": [{"task": look}, {"task": look}]}}]));
    assert_eq!(
        side_by_side.members("orchestrator.tool_call_started", &["tool_call_id"]),
        json!([["c"], ["c-1"]])
    );

    let direct = chat(&server, &[], json!(["At once."]));
    assert_eq!(direct.members("orchestrator.direct_answer", &["response"]), json!([["At once."]]));
    let asking =
        chat(&server, &[], json!([{"request_clarification": {"question": "Where?", "options": ["EU"]}}]));
    assert_eq!(
        asking.members("orchestrator.clarification_needed", &["question", "options"]),
        json!([["Where?", ["EU"]]])
    );
    assert!(!asking.names().contains(&"orchestrator.direct_answer"));
}

#[test]
fn a_subtask_is_an_agent_below_the_main_one() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &[&with_mock(&[]), "customevents=true", "usedelegation=true"]);
    let goal = json!([{"echo": {"message": "hi"}}]).to_string();
    let stream = chat(&server, &[], json!([{"delegate-subtask": {"goal": goal}}, "Done."]));
    let progress = stream.members("progress", &["subtask", "status"]);
    assert_eq!([&progress[0][1], &progress[1][1]], ["running", "completed"]);
    assert_eq!(
        stream.members("tool_start", &["tool_name", "agent_id", "parent_agent_id"]),
        json!([["delegate-subtask", "main", null], ["echo", progress[0][0], "main"]])
    );
}

#[test]
fn an_approval_that_times_out_or_is_cut_short_says_so() {
    let model = puppet();
    let hitl = |seconds| {
        format!(
            "{}[hitl]\nrequire_approval = ['echo']\nroute = {{ mode = 'conversational', timeout_secs = {seconds} }}",
            mock_table()
        )
    };
    let script = json!([{"echo": {"message": "hi"}}]);
    let (_folder, server) = serve_file(&model.url, &hitl(1), &[]);
    let stream = chat(&server, &[], script.clone());
    assert_eq!(stream.names(), ["approval_requested", "approval_pending", "approval_completed"]);
    assert!(stream.members("approval_completed", &["outcome"])[0][0]["waited_ms"].as_u64().unwrap() >= 1000);

    let (folder, server) = serve_file(&model.url, &hitl(60), &[("MINI_A_AUDITCH", "audit.jsonl")]);
    let waiting = || {
        let mut events = server.events("/v1/chat/completions", &[], &streamed(&script));
        events.find(|(name, _)| name == "aura.approval_pending").unwrap();
        events
    };
    drop(waiting());
    eventually("the hang-up is on record", || folder.read("audit.jsonl").contains("client_disconnected"));
    let events = waiting();
    crate::support::terminate(&server.child);
    let stream = Stream::read(events);
    assert_eq!(
        stream.members("approval_completed", &["outcome"]),
        json!([[{"kind": "cancelled", "reason": "shutdown"}]])
    );
    assert_has(&stream.text(), &["The server is stopping"]);
}
