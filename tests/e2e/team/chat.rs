//! `/v1/chat/completions`.

use super::*;

const PATH: &str = "/v1/chat/completions";

#[test]
fn an_answer_is_the_same_whole_and_streamed() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &[&with_mock(&[]), "customevents=true"]);
    let script = json!([{"echo": {"message": "hi"}}, "It said hi to us."]);
    let mut request = said(&script);
    let earlier = [("system", "Be brief."), ("user", "I am Kim."), ("assistant", "Hello.")]
        .map(|(role, text)| json!({"role": role, "content": text}));
    request["messages"].as_array_mut().unwrap().splice(..0, earlier);
    let whole = post(&server, PATH, &[], request.clone()).json();
    assert_eq!(
        whole["choices"][0],
        json!({"index": 0, "message": {"content": "It said hi to us.", "role": "assistant"}, "finish_reason": "stop"})
    );
    assert_eq!(whole["usage"]["total_tokens"], 220);
    assert!(model.sent()[0].has("I am Kim.") && model.sent()[0].has("Be brief."));

    (request["stream"], request["stream_options"]) = (json!(true), json!({"include_usage": true}));
    let events: Vec<_> = server.events(PATH, &[], &request).collect();
    assert_eq!(content(events.iter().cloned()), "It said hi to us.");
    assert!(
        events.iter().filter(|(_, chunk)| chunk["choices"][0]["delta"]["content"].is_string()).count() > 4
    );
    assert!(events.iter().any(|(name, data)| name == "aura.tool_complete" && data["tool_name"] == "echo"));
    let [.., (_, last), (_, usage), (_, done)] = &events[..] else { panic!() };
    assert_eq!(
        (&last["choices"][0]["finish_reason"], &usage["usage"]["total_tokens"], done),
        (&json!("stop"), &json!(220), &json!("[DONE]"))
    );
}

#[test]
fn bad_requests_and_a_failing_model_give_openais_errors() {
    let server = serve(&empty(), &Model::always(Say::Status(401, "", KEY)), &["apitoken=sesame"]);
    let (token, user) = (
        &[("Authorization", "Bearer sesame")],
        |content: Value| json!([{"role": "user", "content": content}]),
    );
    assert_eq!(post(&server, PATH, &[], said(&json!([]))).status, 401);
    assert_eq!(server.send("GET", "/v1/models", &[], "").status, 401);
    for bad in [
        json!({}),
        json!({"messages": []}),
        json!({"messages": user(json!(" "))}),
        json!({"messages": user(json!("Hi")), "n": 2}),
        json!({"messages": user(json!([{"type": "image_url", "image_url": {"url": "data:,"}}]))}),
    ] {
        let reply = post(&server, PATH, token, bad);
        assert_eq!((reply.status, &reply.json()["error"]["type"]), (400, &json!("invalid_request_error")));
    }
    let failed = post(&server, PATH, token, said(&json!([])));
    assert!(
        failed.status >= 500 && failed.headers["x-should-retry"] == "false" && !failed.body.contains(KEY),
        "{}",
        failed.body
    );
    assert!(
        server
            .events(PATH, token, &streamed(&json!([])))
            .any(|(_, chunk)| chunk["error"]["message"].is_string())
    );
}

#[test]
fn a_caller_that_hangs_up_ends_its_run() {
    let (folder, model) = (empty(), puppet());
    let server = serve(&folder, &model, &["auditch=audit.jsonl"]);
    let events = server.events(PATH, &[], &streamed(&json!([null])));
    eventually("the model is asked", || model.sent().len() == 1);
    drop(events);
    eventually("the run is cancelled", || folder.read("audit.jsonl").contains("cancelled"));
}

#[test]
fn a_callers_tool_is_handed_over_and_the_agents_own_calls_are_not_repeated() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    folder.write(
        "a.toml",
        toml("a", &model, "enable_client_tools = true\nclient_tool_filter = ['open_*', 'deploy']", ""),
    );
    let server = serve(&folder, &model, &["config=a.toml", &with_remote(&tools)]);
    let mut request = said(&json!([{"deploy": {}}, {"open_tab": {"n": 1}}]));
    request["tools"] = Value::from_iter(
        ["open_tab", "wipe", "deploy"].map(|name| json!({"type": "function", "function": {"name": name}})),
    );
    let mut choice = post(&server, PATH, &[], request.clone()).json()["choices"][0].take();
    assert_eq!(model.sent()[0].tools(), ["whoami", "deploy", "open_tab", "readresult"]);
    let made = choice["message"]["tool_calls"][0].clone();
    assert_eq!(
        (&choice["finish_reason"], &made["function"]),
        (&json!("tool_calls"), &json!({"name": "open_tab", "arguments": "{\"n\":1}"}))
    );

    let result = json!({"role": "tool", "tool_call_id": made["id"], "content": "opened"});
    request["messages"].as_array_mut().unwrap().extend([choice["message"].take(), result]);
    assert_eq!(
        post(&server, PATH, &[], request.clone()).json()["choices"][0]["message"]["content"],
        "Got user=none | opened"
    );
    assert_eq!(calls_of(&tools, "deploy").len(), 1);
    post(&server, PATH, &[("Authorization", "Bearer other")], request);
    assert!(!model.sent().last().unwrap().has("user=none"));
}

#[test]
fn a_run_is_traced_without_its_content() {
    let (folder, model, collector) = (empty(), puppet(), Endpoint::answering(|_| (200, Value::Null)));
    let mut command =
        goal_command(&folder, &model, &json!([{"echo": {"message": "private words"}}]), &[&with_mock(&[])]);
    // A request for loopback must not go to the proxy, which never answers.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    command.env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    assert_eq!(run(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)).code, 0);
    let all = collector.received();
    let spans: String = all.iter().map(|own| String::from_utf8_lossy(&own.body)).collect();
    assert_eq!(all[0].path(), "/v1/traces");
    assert_has(
        &spans,
        &["invoke_agent mini-a", "chat scripted", "execute_tool echo", "gen_ai.usage.input_tokens"],
    );
    assert!(!spans.contains("private words") && !spans.contains(KEY));
}

#[test]
fn a_stopped_server_lets_chats_finish_and_tells_the_rest_not_to_retry() {
    let model =
        Model::choosing(|sent| if sent.has("slow") { Say::Slowly(&["a", "b", "c"]) } else { Say::Silence });
    let server = &serve(&empty(), &model, &["draintimeout=4"]);
    let [slow, stuck] = std::thread::scope(|scope| {
        let chats =
            ["slow", "stuck"].map(|goal| scope.spawn(move || post(server, PATH, &[], said(&json!(goal)))));
        eventually("both run", || model.sent().len() == 2);
        crate::support::terminate(&server.child);
        chats.map(|chat| chat.join().unwrap())
    });
    assert_eq!(
        (slow.status, stuck.status, stuck.headers["x-should-retry"].to_str().unwrap()),
        (200, 503, "false")
    );
}

#[test]
fn a_session_is_named_by_the_metadata_then_by_a_header_and_is_else_made_up() {
    let server = serve(&empty(), &puppet(), &[]);
    let session = |in_metadata: Option<&str>, headers: Headers| {
        let mut request = streamed(&json!(["Hi."]));
        request["metadata"] = json!({"chat_session_id": in_metadata});
        post(&server, PATH, headers, request).headers["x-chat-session-id"].to_str().unwrap().to_owned()
    };
    let both = [("x-chat-session-id", "header"), ("x-openwebui-chat-id", "webui")];
    assert_eq!(
        [session(Some("meta"), &both), session(None, &both), session(None, &both[1..])],
        ["meta", "header", "webui"]
    );
    assert!(session(None, &[]).starts_with("cs_") && session(None, &[]) != session(None, &[]));
    assert_eq!(
        post(&server, PATH, &[("x-chat-session-id", &"s".repeat(1001))], said(&json!([]))).status,
        400
    );
}

#[test]
fn info_and_health_describe_the_agents_without_their_credentials() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let more = format!(
        "{}[mcp.servers.r]\ntransport = 'http_streamable'\nurl = '{}/mcp?key=hush'\ndescription = 'Deploys'\n\
         [orchestration]\nenabled = true\nworker.z = {{ description = 'Last', preamble = 'Z.' }}\n\
         [orchestration.worker.b]\ndescription = 'First'\npreamble = 'B.'\n[orchestration.worker.b.llm]\n{}",
        mock_table(),
        tools.url,
        llm(&model).replace("scripted", "vendor/small")
    );
    folder.write("all/a.toml", toml("a", &model, "description = 'Helps'", &more));
    folder.write("all/b.toml", toml("b", &model, "hidden = true", ""));
    let server =
        serve(&folder, &model, &["config=all", "defaultagent=a", "apitoken=sesame", "servea2a=false"]);
    let get = |path: &str| server.send("GET", path, &[("Authorization", "Bearer sesame")], "");
    assert_eq!(server.send("GET", "/aura/info", &[], "").status, 401);
    let mut info = get("/aura/info").json();
    let command = info["agents"][0]["mcp_servers"]["mock"]["command"].take();
    assert!(!command.as_str().unwrap().contains('/'));
    assert_eq!(
        info,
        json!({"default_agent": "a", "agents": [{
            "id": "a",
            "description": "Helps",
            "model": "scripted",
            "workers": [{"name": "b", "description": "First", "model": "vendor/small"}, {"name": "z", "description": "Last"}],
            "mcp_servers": {
                "mock": {"transport": "stdio", "command": null},
                "r": {"transport": "http_streamable", "url": tools.url, "description": "Deploys"},
            },
        }]})
    );
    let listed = |detail| {
        get(&format!("/aura/info?detail={detail}")).json()["agents"][0]["mcp_servers"]["r"]["tools"].take()
    };
    assert_eq!(listed("tools:summary"), json!([{"name": "whoami"}, {"name": "deploy"}]));
    assert_eq!(listed("tools,tools:summary")[0]["inputSchema"]["type"], "object");
    assert_eq!([get("/aura/info?detail=all").status, get("/.well-known/agent-card.json").status], [400, 404]);
    assert_eq!(get("/v1/models").json()["data"][0]["description"], "Helps");
    let health = server.send("GET", "/health", &[], "").json();
    assert_eq!([&health["status"], &health["aura_version"]], ["healthy", env!("CARGO_PKG_VERSION")]);
}

#[test]
fn auras_variables_end_a_slow_chat_and_hide_a_providers_words() {
    let silent = Model::always(Say::Silence);
    for (variable, words) in
        [("STREAMING_TIMEOUT_SECS", "`chattimeout`"), ("FIRST_CHUNK_TIMEOUT_SECS", "silent for 1 s")]
    {
        let (_folder, server) = serve_file(&silent.url, "", &[(variable, "1")]);
        let before = silent.sent().len();
        let reply = post(&server, PATH, &[], said(&json!([])));
        assert_eq!((reply.status, silent.sent().len()), (504, before + 1), "{}", reply.body);
        assert_has(&reply.body, &[words]);
    }
    let refusing = Model::always(Say::Status(400, "", "Your prompt was: private"));
    let (_folder, server) = serve_file(&refusing.url, "", &[("AURA_DEBUG_PROVIDER_ERRORS", "false")]);
    let reply = post(&server, PATH, &[], said(&json!([])));
    assert!(reply.status == 502 && !reply.body.contains("private"), "{}", reply.body);
    eventually("the log has it", || server.log().contains("private"));
}

#[test]
fn a_tools_listing_loses_the_configured_secrets_and_nothing_else() {
    const PLANTED: &str = "planted-7f3a9c1e5b";
    const OF_A_CALLER: &str = "extra_0-9z8y7x";
    let server_with = |id: &str, word: &str| {
        let cmd = crate::support::mock(id, &[&format!("tool=a-{word}")])["cmd"].take();
        format!("[mcp.servers.{id}]\ntransport = 'stdio'\ncmd = {cmd}\nenv = {{ A_TOKEN = '{PLANTED}' }}\n")
    };
    let model = puppet();
    let more = server_with("one", PLANTED) + &server_with("two", OF_A_CALLER);
    let (_folder, server) = serve_file(&model.url, &more, &[]);
    let call = json!([{format!("a-{OF_A_CALLER}"): {"password": OF_A_CALLER}}]);
    assert_eq!(post(&server, PATH, &[], said(&call)).status, 200);
    for detail in ["tools", "tools:summary"] {
        let body = server.send("GET", &format!("/aura/info?detail={detail}"), &[], "").body;
        assert!(!body.contains(PLANTED), "{body}");
        assert_has(&body, &["a-<redacted>", OF_A_CALLER]);
    }
}
