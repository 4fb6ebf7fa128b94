//! A coordinator and its workers.

use std::sync::Barrier;

use super::*;

fn team(model: &Model, settings: &str, workers: &str) -> Folder {
    let more = format!("{}[orchestration]\nenabled = true\n{settings}\n{workers}", mock_table());
    Folder::with([("a.toml", format!("memory_dir = 'kept'\n{}", toml("lead", model, "", &more)))])
}

fn task(id: &str, script: Value, needs: &[&str]) -> Value {
    json!({"id": id, "task": script.to_string(), "depends_on": needs})
}

#[test]
fn independent_tasks_run_at_once_and_the_next_wave_gets_their_results() {
    let all_here = Barrier::new(8);
    let model = Model::choosing(move |sent| {
        if sent.last().starts_with("[\"part") {
            all_here.wait();
        }
        follow(sent)
    });
    let ids: Vec<_> = (0..8).map(|number| number.to_string()).collect();
    let mut tasks: Vec<_> = ids.iter().map(|id| task(id, json!([format!("part {id}.")]), &[])).collect();
    tasks.insert(0, task("sum", json!(["whole"]), &["1", "7"]));
    assert_has(
        &played(
            &team(&model, "", ""),
            &model,
            json!([{"create_plan": {"tasks": tasks}}]),
            &["config=a.toml"],
        ),
        &["part 3.", "whole"],
    );
    let sum = model.sent().into_iter().find(|sent| sent.last().starts_with("[\"whole")).unwrap();
    assert_has(sum.last(), &["task 1:\npart 1.", "task 7:\npart 7."]);
    assert!(!sum.has("task 2:"));
}

#[test]
fn a_worker_has_its_own_prompt_model_and_tools() {
    let (model, own) = (puppet(), puppet());
    let workers = format!(
        "[orchestration.worker.talker]\ndescription = 'Talks'\npreamble = 'You talk.'\nmcp_filter = ['echo']\n[orchestration.worker.talker.llm]\n{}\n\
         [orchestration.worker.other]\ndescription = 'Else'\npreamble = 'You do the rest.'",
        llm(&own)
    );
    let script = json!([{"count": {}}, {"submit_result": {"result": "Submitted."}}]).to_string();
    let plan = json!([{"create_plan": {"tasks": [{"task": script, "worker": "Talker"}]}}]);
    assert_has(
        &played(&team(&model, "max_tools_per_worker = 2", &workers), &model, plan, &["config=a.toml"]),
        &["Submitted."],
    );
    let (lead, worker) = (&model.sent()[0], own.sent().pop().unwrap());
    assert_has(lead.system(), &["You are lead.", "- talker: Talks\n  Tools: echo", "more)"]);
    assert_eq!(
        (lead.tools(), worker.tools()),
        (vec!["create_plan", "read_artifact", "request_clarification"], vec!["echo", "submit_result"])
    );
    assert!(
        worker.system().contains("You talk.")
            && !worker.system().contains("lead")
            && worker.last().contains("Error (")
    );
}

#[test]
fn a_bad_plan_goes_back_a_failure_skips_what_depends_on_it_and_plans_are_counted() {
    let model = Model::choosing(|sent| {
        if sent.last().starts_with("[\"fail") { Say::Status(400, "", "Broken.") } else { follow(sent) }
    });
    let plan = |tasks: Value| json!({"create_plan": {"tasks": tasks}});
    let script = json!([
        plan(json!([task("a", json!([]), &["b"]), task("b", json!([]), &["a"])])),
        plan(json!([task("a", json!(["fail"]), &[]), task("b", json!(["never"]), &["a"])])),
        plan(json!([task("c", json!(["second try"]), &[])])),
        plan(json!([task("d", json!(["never"]), &[])])),
    ]);
    let answer = played(&team(&model, "max_planning_cycles = 2", ""), &model, script, &["config=a.toml"]);
    assert_has(&answer, &["circle", "Broken.", "has no result", "second try", "No more plans"]);
    assert!(!answer.contains("never"));
}

#[test]
fn a_coordinator_asks_back_or_is_made_to_plan() {
    let model = puppet();
    let asking = json!([{"request_clarification": {"question": "Which one?", "options": ["EU", "US"]}}]);
    assert_eq!(played(&team(&model, "", ""), &model, asking, &["config=a.toml"]), "Which one?\n- EU\n- US\n");
    let script =
        json!(["Off the cuff.", {"create_plan": {"tasks": [task("a", json!(["Looked up."]), &[])]}}]);
    assert_has(
        &played(&team(&model, "allow_direct_answers = false", ""), &model, script, &["config=a.toml"]),
        &["Looked up."],
    );
}

#[test]
fn a_long_result_is_an_artifact_that_only_its_session_recalls() {
    let model = puppet();
    let folder = team(
        &model,
        "artifacts = { result_artifact_threshold = 20, result_summary_length = 5, max_session_runs = 2 }",
        "",
    );
    let server = serve(&folder, &model, &["config=a.toml"]);
    let script = json!([{"create_plan": {"tasks": [task("a", json!(["First words, and the last ones."]), &[])]}}, {"read_artifact": {"name": "task-1.md"}}]);
    let chat = |token, script: &Value| {
        post(
            &server,
            "/v1/chat/completions",
            &[("x-chat-session-id", "s"), ("Authorization", token)],
            said(script),
        )
    };
    chat("kim", &script);
    let sent = model.sent().pop().unwrap();
    assert!(
        !sent.results()[0].contains("last ones") && sent.results()[1] == "First words, and the last ones."
    );
    for (token, recalls) in [("lee", false), ("kim", true), ("kim", true)] {
        chat(token, &json!(["Hello."]));
        assert_eq!(model.sent().pop().unwrap().has("task-1.md"), recalls);
    }
    assert_eq!(
        crate::support::files_below(&folder.path("kept")).len(),
        3,
        "the oldest of three runs is pruned"
    );
}

#[test]
fn the_task_that_replaces_bad_plans_has_only_the_workers_tools() {
    let model = puppet();
    let folder = team(
        &model,
        "max_plan_parse_retries = 0",
        "worker.talker = { description = 'Talks', preamble = 'You talk.', mcp_filter = ['echo'] }",
    );
    played(&folder, &model, json!([{"create_plan": {"tasks": []}}]), &["config=a.toml"]);
    assert_eq!(model.sent()[1].tools(), ["echo", "submit_result"]);
    assert_has(
        &run(&mut command(&folder, &model, &["agent", "config=a.toml", "useutils=true"])).stderr,
        &["`memory_dir` has every caller's"],
    );
}

#[test]
fn a_worker_with_an_empty_filter_has_no_tools_of_servers() {
    let model = puppet();
    let workers = "worker.thinker = { description = 'Thinks', preamble = 'You think.', mcp_filter = [] }";
    let folder = team(&model, "max_plan_parse_retries = 0", workers);
    let script = json!([{"echo": {"message": "reached"}}]);
    let plans = json!([{"create_plan": {"tasks": [task("a", script, &[])]}}]);
    assert_has(&played(&folder, &model, plans, &["config=a.toml"]), &["Error ("]);
    assert_eq!(model.sent()[1].tools(), ["submit_result"]);

    let before = model.sent().len();
    played(&folder, &model, json!([{"create_plan": {"tasks": []}}]), &["config=a.toml"]);
    assert_eq!(model.sent()[before + 1].tools(), ["submit_result"], "the task that replaces a bad plan");
}

#[test]
fn each_research_cycle_has_its_own_plans_and_ids() {
    let model = Model::choosing(|sent| {
        if sent.system().starts_with("Judge") {
            text(json!({"verdict": "REVISE", "issues": ["More."]}))
        } else {
            follow(sent)
        }
    });
    let tasks = json!([{"task": "[\"Found.\"]"}, {"task": "[\"Summed.\"]", "depends_on": ["1"]}]);
    let script = json!(["Off the cuff.", {"create_plan": {"tasks": tasks}}]);
    let folder = team(&model, "max_planning_cycles = 1\nallow_direct_answers = false", "");
    play(&folder, &model, script, &["config=a.toml", "deepresearch=true", "maxcycles=2"]);
    let reports: Vec<_> =
        model.sent().into_iter().filter(|sent| sent.last().starts_with("## Task")).collect();
    assert_eq!(reports.len(), 2);
    assert_has(reports[1].last(), &["## Task 1 ", "## Task 2 ", "Summed."]);
}

#[test]
fn the_time_limit_is_for_a_whole_task_and_for_a_whole_phase() {
    let model = Model::choosing(|sent| {
        // No single reply comes near the limit.
        std::thread::sleep(std::time::Duration::from_millis(600));
        follow(sent)
    });
    let folder = team(&model, "timeouts = { per_call_timeout_secs = 2 }", "");
    let four_calls =
        |tool: &str, key: &str| Value::from_iter((0..4).map(|n| json!({tool: {key: format!("n{n}")}})));
    let ran = play(&folder, &model, four_calls("read_artifact", "name"), &["config=a.toml"]);
    assert!(ran.code != 0 && ran.stderr.contains("`per_call_timeout_secs`"), "{}", ran.stderr);

    // The coordinator's next phase has its own time, though the run is past the limit by then.
    let script = json!([{"create_plan": {"tasks": [task("a", four_calls("echo", "message"), &[])]}}]);
    assert_has(&played(&folder, &model, script, &["config=a.toml"]), &["timeout", "time limit"]);
}

#[test]
fn a_stream_may_be_slow_but_not_silent() {
    let model = Model::choosing(|sent| match sent.last() {
        task if task.starts_with("slow") => Say::Slowly(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]),
        task if task.starts_with("mute") => Say::Silence,
        _ => follow(sent),
    });
    let folder = team(&model, "timeouts = { stream_inactivity_timeout_secs = 1 }", "");
    let script = json!([{"create_plan": {"tasks": [{"task": "slow"}, {"task": "mute"}]}}]);
    let words = ["agent", "config=a.toml", "--", "run-goal", &format!("goal={script}")];
    let ran = run(command(&folder, &model, &words).env("FIRST_CHUNK_TIMEOUT_SECS", "2"));
    assert_has(&ran.stdout, &["abcdefghij", "silent for 2 s"]);
}

#[test]
fn the_time_limit_stands_still_for_the_task_that_waits_for_a_person_and_for_no_other() {
    let model = puppet();
    let hitl = "[hitl]\nrequire_approval = ['echo']\nroute = { mode = 'conversational' }";
    let folder = team(&model, "timeouts = { per_call_timeout_secs = 2 }", hitl);
    let server = serve(&folder, &model, &["config=a.toml", "customevents=true"]);
    let tasks =
        [task("asks", json!([{"echo": {"message": "allowed"}}]), &[]), task("mute", json!([null]), &[])];
    let script = json!([{"create_plan": {"tasks": tasks}}]);
    let mut events = server.events("/v1/chat/completions", &[], &streamed(&script));
    let (_, pending) = events.find(|(name, _)| name == "aura.approval_pending").unwrap();
    let (_, ended) = events.find(|(name, _)| name == "aura.orchestrator.task_completed").unwrap();
    assert_eq!(ended["task_id"], 2);
    std::thread::sleep(std::time::Duration::from_millis(500));
    let path = format!("/v1/approvals/{}", pending["decision_id"].as_str().unwrap());
    assert_eq!(post(&server, &path, &[], json!({"approved": true})).status, 204);
    assert_has(&content(events), &["asks (worker): completed", "allowed", "mute (worker): timeout"]);
}

#[test]
fn a_session_that_was_made_up_goes_on_for_its_caller_and_is_otherwise_pruned() {
    let model = puppet();
    let folder = team(&model, "artifacts = { max_session_runs = 2 }", "");
    let server = serve(&folder, &model, &["config=a.toml"]);
    let chat = |headers: Headers, answer: &str| {
        post(&server, "/v1/chat/completions", headers, said(&json!([answer])))
    };
    let replies = ["One.", "Two.", "Three."].map(|answer| chat(&[], answer));
    assert_eq!(crate::support::files_below(&folder.path("kept")).len(), 2);
    let session = ("x-chat-session-id", replies[2].headers["x-chat-session-id"].to_str().unwrap());
    chat(&[session, ("Authorization", "another")], "Four.");
    assert!(!model.sent().pop().unwrap().has("Three."));
    chat(&[session], "Five.");
    let sent = model.sent().pop().unwrap();
    assert!(sent.has("Three.") && !sent.has("Two."));
}

#[test]
fn a_workers_filter_grants_by_no_name_that_the_operator_has_not_spelt_out() {
    let server = format!("mcp={}", crate::proxy::names::unnamed("a", "search_hub", &[]));
    for (glob, is_granted) in [
        ("search_*", false),
        ("search_hub__*", false),
        ("mock*", false),
        ("mock-upstream", false),
        ("mock-upstream/*", true),
        ("Mock-Upstream__ec*", true),
        ("*/echo", true),
        ("echo", true),
    ] {
        let (folder, model) = (empty(), puppet());
        let more = format!(
            "[orchestration]\nenabled = true\nworker.w = {{ description = 'Works', preamble = 'You work.', mcp_filter = ['{glob}'] }}"
        );
        folder.write("a.toml", toml("lead", &model, "", &more));
        let script = json!([{"create_plan": {"tasks": [{"task": "Work.", "worker": "w"}]}}, "Done."]);
        let ran = run(&mut goal_command(&folder, &model, &script, &["config=a.toml", &server]));
        let sent = model.sent();
        let worker = sent.iter().find(|sent| sent.system().contains("You work.")).expect(&ran.stderr);
        assert_eq!(worker.tools().contains(&"echo"), is_granted, "{glob}");
    }
}
