//! Calls that wait for a person.

use super::*;
use crate::support::{Client, Terminal};

#[test]
fn an_approval_on_the_stream_is_for_that_call_once_and_for_its_caller_alone() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    folder.write(
        "a.toml",
        toml("a", &model, "", "[hitl]\nrequire_approval = ['dep*']\nroute = { mode = 'conversational' }"),
    );
    let server = serve(&folder, &model, &["config=a.toml", &with_remote(&tools), "callerheaders=x-who"]);
    let (kim, lee, script) = (
        &[("x-who", "kim")],
        &[("x-who", "lee")],
        json!([{"deploy": {"to": "a"}}, {"deploy": {"to": "a"}}, {"whoami": {}}]),
    );
    let unstreamed = |script| post(&server, "/v1/chat/completions", kim, said(&script));
    assert_eq!(unstreamed(json!(["A title"])).json()["choices"][0]["message"]["content"], "A title");
    assert_has(&unstreamed(json!([{"deploy": {}}])).body, &["did not run", "stream: true"]);
    assert_eq!(post(&server, "/v1/approvals/not-a-uuid", kim, json!({"approved": true})).status, 400);
    let mut events = server.events("/v1/chat/completions", kim, &streamed(&script));
    for (before, approved) in [(0, true), (1, false)] {
        let (_, pending) = events.find(|(name, _)| name == "aura.approval_pending").unwrap();
        assert_eq!(
            (&pending["tool_name"], &pending["arguments"], calls_of(&tools, "deploy").len()),
            (&json!("deploy"), &json!({"to": "a"}), before)
        );
        assert_eq!(
            (&pending["scope"]["agent"], &pending["scope"]["caller"]),
            (&json!("a"), &json!({"x-who": "kim"}))
        );
        let decide = |who: Headers, body| {
            post(&server, &format!("/v1/approvals/{}", pending["decision_id"].as_str().unwrap()), who, body)
                .status
        };
        assert_eq!(
            [
                decide(lee, json!({"approved": true})),
                decide(kim, json!({"approved": "yes"})),
                decide(kim, json!({"approved": true, "arguments": {}}))
            ],
            [404, 400, 400]
        );
        assert_eq!(
            [
                decide(kim, json!({"approved": approved, "reason": "Not twice"})),
                decide(kim, json!({"approved": true}))
            ],
            [204, 404]
        );
    }
    assert_has(&content(events), &["Not twice"]);
    assert_eq!((calls_of(&tools, "deploy").len(), calls_of(&tools, "whoami").len()), (1, 1));
}

#[test]
fn only_a_webhooks_clear_yes_in_time_lets_a_call_run() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let webhook =
        Endpoint::answering(|asked| match asked.json()["items"][0]["arguments"]["case"].as_str().unwrap() {
            "yes" => (200, json!({"approved": true})),
            "no" => (200, json!({"approved": false})),
            "vague" => (200, json!({"approved": "true"})),
            "broken" => (500, json!({"approved": true})),
            "late" => {
                (std::thread::sleep(std::time::Duration::from_secs(3)), (200, json!({"approved": true}))).1
            }
            _ => (0, Value::Null),
        });
    let script = Value::from_iter(
        ["no", "vague", "broken", "gone", "late", "yes"].map(|case| json!({"deploy": {"case": case}})),
    );
    let options = [
        &*with_remote(&tools),
        "requireapproval=deploy",
        &format!("approvalurl={}", webhook.url),
        "approvaltimeout=1",
    ];
    assert_eq!(played(&folder, &model, script, &options).matches("did not run").count(), 5);
    assert_eq!((calls_of(&tools, "deploy"), webhook.received().len()), (vec![json!({"case": "yes"})], 6));
}

#[test]
fn a_webhook_gets_auras_members_and_the_files_headers() {
    let model = talking_puppet();
    let webhook = Endpoint::answering(|_| (200, json!({"approved": true})));
    let more = format!(
        "{}[orchestration]\nenabled = true\n[hitl]\nrequire_approval = ['echo']\n[hitl.route]\nmode = 'webhook'\nurl = '{}'\n\
         headers = {{ X-Team = 'ops', X-User = 'nobody', Content-Type = 'text/plain' }}\nheaders_from_request = {{ x-user = 'X-Login' }}",
        mock_table(),
        webhook.url
    );
    let (folder, server) = serve_file(&model.url, &more, &[]);
    let asking =
        json!({"action_description": "Restart it", "risk_rationale": "It is live", "context": {"pods": 3}});
    let task = json!([{"echo": {"message": "hi"}}]).to_string();
    let script = json!([{"request_approval": asking}, {"create_plan": {"tasks": [{"task": task}]}}]);
    post(&server, "/v1/chat/completions", &[("x-login", "kim"), ("x-chat-session-id", "s1")], said(&script));
    let received = webhook.received();
    let [by_itself, gated] = [0, 1].map(|at| received[at].json());
    assert_eq!(
        by_itself["origin"],
        json!({"kind": "agent_requested", "reason": "It is live", "agent_name": "a"})
    );
    assert_eq!(
        by_itself["items"],
        json!([{"tool_name": "request_approval", "arguments": asking, "tool_call_intent": "I need request_approval."}])
    );
    assert_eq!(
        (&by_itself["scope"]["kind"], &by_itself["scope"]["run_id"]),
        (&json!("coordinator"), &gated["request_id"])
    );
    assert_eq!(
        Value::from_iter(["kind", "task_id", "worker", "session_id"].map(|key| gated["scope"][key].clone())),
        json!(["worker", 1, "worker", "s1"])
    );
    assert_eq!(gated["items"][0]["tool_call_intent"], "I need echo.");
    assert_eq!(
        ["x-team", "x-user", "content-type"].map(|name| received[1].header(name).unwrap()),
        ["ops", "kim", "application/json"]
    );

    let script = json!([{"request_approval": asking}]);
    post(&server, "/v1/chat/completions", &[], said(&script));
    assert_eq!(webhook.received()[2].header("x-user"), Some("nobody"));
    let other = Endpoint::answering(|_| (200, json!({"approved": true})));
    played(&folder, &puppet(), script, &["config=a.toml", &format!("approvalurl={}", other.url)]);
    assert_eq!(other.received()[0].header("x-team"), None, "the file's headers are for the file's webhook");
}

#[test]
fn no_other_way_to_a_tool_gets_round_its_approval() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let (remote, direct) = (with_remote(&tools), json!([{"deploy": {}}]).to_string());
    let dispatch = |tool| json!([{"proxy-dispatch": {"action": "call", "tool": tool, "arguments": {}}}]);
    let behind_proxy = format!("mcp={}", json!({"id": "p", "cmd": ["mini-a", "proxy", remote]}));
    let worker = serve(&folder, &model, &["workermode=true", &remote]);
    folder.write("a.toml", toml("a", &model, "", "[orchestration]\nenabled = true"));
    for (script, options) in [
        (dispatch("deploy"), vec![&*remote, "mcpproxy=true"]),
        (json!([{"delegate-subtask": {"goal": direct}}]), vec![&remote, "usedelegation=true"]),
        (json!([{"create_plan": {"tasks": [{"task": direct}]}}]), vec![&remote, "config=a.toml"]),
        (json!([{"p__proxy-dispatch": {"action": "call", "tool": "deploy"}}]), vec![&behind_proxy]),
        (json!([{"delegate-subtask": {"goal": direct}}]), vec![&format!("workers={}", worker.url(""))]),
        (
            json!([{"delegate-subtask": {"goal": direct}}]),
            vec![&format!("workers={}", worker.url("")), "usea2a=true"],
        ),
    ] {
        let before = calls_of(&tools, "deploy").len();
        assert_has(
            &played(
                &folder,
                &model,
                script.clone(),
                &[&options[..], &["requireapproval=deploy", "delegationtimeout=20000"]].concat(),
            ),
            &["nobody to ask"],
        );
        assert_eq!(calls_of(&tools, "deploy").len(), before, "{options:?}");
        let webhook = Endpoint::answering(|_| (200, json!({"approved": true})));
        let ran = play(
            &folder,
            &model,
            script,
            &[&options[..], &["requireapproval=deploy", &format!("approvalurl={}", webhook.url)]].concat(),
        );
        assert!(ran.code == 0 && !ran.stderr.contains("did not reach"), "{}", ran.stderr);
        assert_eq!(
            (calls_of(&tools, "deploy").len(), webhook.received().len()),
            (before + 1, 1),
            "{options:?}"
        );
    }
}

#[test]
fn a_person_is_asked_at_the_terminal_and_by_elicitation() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let (options, script) =
        ([&*with_remote(&tools), "requireapproval=deploy"], json!([{"deploy": {"to": "prod"}}, "All done."]));
    let mut terminal = Terminal::run(&goal_command(&folder, &model, &script, &options));
    terminal.sees("Allow this call? deploy {\"to\":\"prod\"}");
    assert!(calls_of(&tools, "deploy").is_empty());
    terminal.answer("Your answer", "\r");
    terminal.sees("All done.");
    assert_eq!(calls_of(&tools, "deploy").len(), 1);

    let mut command = command(&folder, &model, &[&["agent", "usetools=true"], &options[..]].concat());
    let mut client = Client::connect_able(&mut command, json!({"elicitation": {}}));
    client.send("tools/call", json!({"name": "run-goal", "arguments": {"goal": script.to_string()}}));
    let question = client.receive();
    assert_has(question["params"]["message"].as_str().unwrap(), &["deploy", "prod"]);
    client.send_line(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}}).to_string(),
    );
    assert_eq!(
        (&client.receive()["result"]["structuredContent"]["answer"], calls_of(&tools, "deploy").len()),
        (&json!("All done."), 1)
    );
}

#[test]
fn a_glob_guards_the_name_that_a_model_sees_and_one_that_guards_nothing_is_named() {
    let ran = play(
        &empty(),
        &puppet(),
        json!([{"odd_name": {}}]),
        &[&with_mock(&["odd"]), "requireapproval=odd_name,ecko"],
    );
    assert!(
        ran.stdout.contains("nobody to ask")
            && ran.stderr.matches("No tool matches").count() == 1
            && ran.stderr.contains("ecko"),
        "{}",
        ran.stderr
    );
}

#[test]
fn enter_that_is_typed_ahead_or_pressed_twice_accepts_no_other_call() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let script = json!([{"deploy": {"n": 1}}, {"deploy": {"n": 2}}, "All done."]);
    let options = [&*with_remote(&tools), "requireapproval=deploy"];
    let mut terminal = Terminal::run(&goal_command(&folder, &model, &script, &options));
    terminal.press("\r\r");
    terminal.sees("is dropped");
    assert!(calls_of(&tools, "deploy").is_empty());
    terminal.answer("Your answer", "\r\r\r");
    terminal.sees("deploy {\"n\":2}");
    terminal.answer("Your answer", "Decline\r");
    terminal.sees("All done.");
    assert_eq!(calls_of(&tools, "deploy"), [json!({"n": 1})]);
}

#[test]
fn a_question_shows_the_characters_that_would_hide_part_of_a_call() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let script = json!([{"deploy": {"to": "prod\u{202e}tset"}}]);
    let terminal = Terminal::run(&goal_command(
        &folder,
        &model,
        &script,
        &[&with_remote(&tools), "requireapproval=deploy"],
    ));
    terminal.sees(r#"deploy {"to":"prod\u202etset"}"#);
}
