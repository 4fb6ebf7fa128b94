//! AURA's TOML.

use super::*;
use crate::support::{Client, each};

fn refusal(folder: &Folder, config: &str) -> String {
    let ran = run(&mut command(folder, &puppet(), &["agent", "onport=0", &format!("config={config}")]));
    assert!(ran.code == 2 && !ran.stderr.contains("listening"), "{}", ran.stderr);
    ran.stderr
}

#[test]
fn a_fault_is_named_by_file_line_and_key_without_its_value() {
    let (folder, model) = (empty(), puppet());
    for (own, more, named) in [
        ("turn_dept = 3", "", "a.toml:4: `agent.turn_dept`: There is no such key"),
        ("turn_depth = 'hush-hush'", "", "a.toml:4: `agent.turn_depth`: Expected"),
        ("alias = '{{ env.NOT_THERE }}'", "", "a.toml:4: `agent.alias`: The variable NOT_THERE is not set"),
        ("alias = '{{ env.X | defualt: 1 }}'", "", "a.toml:4: `agent.alias`: Write a variable"),
        ("alias = hush-hush", "", "a.toml:4: It is not valid TOML"),
        ("turn_depth = 2.5", "", "a.toml:4: `agent.turn_depth`: Expected a whole number"),
        ("hidden = 'hush-hush'", "", "a.toml:4: `agent.hidden`: Expected true or false"),
        ("", "[llm]\nprovider = 'ollama'\nmodel = 'm'", "a.toml:10: `llm`: `agent.llm` names the model too"),
        ("", "[hitl]\nrequire_aproval = ['a']", "a.toml:11: `hitl.require_aproval`: There is no such key"),
        (
            "",
            "[hitl.route]\nmode = 'webhook'\nurl = 'http://localhost'\nheaders = { a = \"hush\\nhush\" }",
            "a.toml:13: `hitl.route.headers.a`",
        ),
        ("", "region = 'x'", "a.toml:10: `agent.llm.region`"),
        (
            "",
            "[mcp.servers.a]\ntransport = 'hush-hush'",
            "a.toml:11: `mcp.servers.a.transport`: Expected one of",
        ),
        ("", "[mcp.servers.a]\ntransport = 'sse'", "a.toml:10: `mcp.servers.a.url`: It is required"),
        ("", "[hitl]\nrequire_approval = ['a']", "a.toml:10: `hitl`: `route` is required"),
        ("", "[hitl.route]\nmode = 'webhook'\nurl = 'ftp://hush-hush'", "a.toml:12: `hitl.route.url`"),
        ("", "[[vector_stores]]\nname = 'a'\ntype = 'qdrant'", "`vector_stores.0.url`: It is required"),
        (
            "",
            "[orchestration]\nenabled = true\ncoordinator_vector_stores = ['x']",
            "a.toml:12: `orchestration.coordinator_vector_stores`",
        ),
    ] {
        folder.write("a.toml", toml("a", &model, own, more));
        let message = refusal(&folder, "a.toml");
        assert!(message.contains(named) && !message.contains("hush"), "{message}");
    }
    folder.write("two/a.toml", toml("same", &model, "", ""));
    folder.write("two/b.toml", toml("same", &model, "", ""));
    assert_has(&refusal(&folder, "two"), &["b.toml:2: `agent.name`", "a.toml", "alias"]);
}

#[test]
fn a_file_gives_the_prompt_model_and_tools_however_it_was_saved() {
    let (folder, model) = (empty(), puppet());
    let more = format!(
        "temperature = 0.5\nmax_tokens = 77\n[agent.llm.additional_params]\nseed = 3\n{}",
        mock_table()
    );
    let clean = toml(
        "{{ env.WHO }} {{env.UNSET|default:\"B\"}}",
        &model,
        "# {{ env.IN_A_COMMENT }}\nmcp_filter = ['ec*']",
        &more,
    );
    for saved in [clean.clone(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
        folder.write("a.toml", saved);
        let ran =
            run(goal_command(&folder, &model, &json!([{"echo": {"message": "hi"}}]), &["config=a.toml"])
                .env("WHO", "A\"'\n"));
        assert_has(&ran.stdout, &["Got", "hi"]);
        let sent = model.sent().pop().unwrap();
        assert_has(sent.system(), &["You are A\"'\n B."]);
        assert_eq!(
            (sent.tools(), &sent.body["temperature"], &sent.body["seed"]),
            (vec!["echo", "readresult"], &json!(0.5), &json!(3))
        );
        assert_has(&sent.body.to_string(), &["tokens\":77"]);
    }
}

#[test]
fn a_request_selects_its_agent_by_auras_rules() {
    let (folder, model) = (empty(), puppet());
    folder.write(
        "all/a.toml",
        toml("Ops Team", &model, "alias = 'ops'\nmodel_owner = 'acme'\ncreated_at = 5000", ""),
    );
    folder.write("all/b.toml", toml("inner", &model, "hidden = true", ""));
    folder.write("all/notes.txt", "no agent");
    let start = |variables: &[(&str, &str)]| {
        HttpServer::spawn(command(&folder, &model, &["agent", "onport=0"]).envs(variables.to_vec()))
    };
    let chosen = |server: &HttpServer, name: Value| {
        let reply = post(
            server,
            "/v1/chat/completions",
            &[],
            json!({"model": name, "messages": [{"role": "user", "content": "Hi"}]}),
        );
        (reply.status, reply.json()["model"].as_str().unwrap_or_default().to_owned())
    };
    let several = start(&[("CONFIG_PATH", "all")]);
    let listed = several.send("GET", "/v1/models", &[], "").json();
    assert_eq!(listed["data"], json!([{"id": "ops", "object": "model", "created": 5, "owned_by": "acme"}]));
    for (name, status, id) in [
        (json!("ops"), 200, "ops"),
        (json!("Ops Team"), 200, "ops"),
        (json!(null), 400, ""),
        (json!("x"), 404, ""),
        (json!("inner"), 200, "inner"),
    ] {
        assert_eq!(chosen(&several, name), (status, id.to_owned()));
    }
    assert_has(model.sent().last().unwrap().system(), &["You are inner."]);
    assert_eq!(
        each(&several.send("GET", "/.well-known/agent-card.json", &[], "").json()["skills"], "id"),
        ["ops"]
    );
    assert_eq!(
        chosen(&start(&[("CONFIG_PATH", "all"), ("DEFAULT_AGENT", "inner")]), json!(null)),
        (200, "inner".into())
    );
    assert_eq!(chosen(&start(&[("CONFIG_PATH", "all"), ("DEFAULT_AGENT", "x")]), json!(null)).0, 404);
    assert_eq!(chosen(&start(&[("CONFIG_PATH", "all/a.toml")]), json!("gpt-4o")), (200, "ops".into()));
    let ran = run(&mut command(
        &folder,
        &model,
        &["agent", "config=all", "--", "run-goal", "goal=Hi", "agent=ops"],
    ));
    assert_eq!(ran.json()["answer"], "No script.");
}

#[test]
fn turns_end_at_their_depth_after_a_nudge() {
    let (folder, model) = (empty(), puppet());
    folder.write("a.toml", toml("a", &model, "turn_depth = 3\nnudge_last_turn = true", &mock_table()));
    let ran = play(
        &folder,
        &model,
        Value::from_iter((0..9).map(|n| json!({"echo": {"message": format!("m{n}")}}))),
        &["config=a.toml"],
    );
    let nudged: Vec<_> = model.sent().iter().map(|sent| sent.last().contains("last turn")).collect();
    assert_eq!((ran.code, nudged), (3, vec![false, false, true, false]), "{}", ran.stderr);
}

#[test]
fn a_depth_of_zero_allows_one_round_of_calls() {
    let (folder, model) = (empty(), puppet());
    folder.write("a.toml", toml("a", &model, "turn_depth = 0", &mock_table()));
    let script = json!([{"echo": {"message": "first"}}, {"echo": {"message": "second"}}]);
    let ran = play(&folder, &model, script, &["config=a.toml"]);
    let results: Vec<_> = model.sent().iter().map(|sent| sent.results().len()).collect();
    assert_eq!((ran.code, results), (3, vec![0, 1]), "{}", ran.stderr);
}

#[test]
fn a_large_result_goes_to_the_scratchpad_by_its_tools_threshold() {
    let folder = empty();
    let model = Model::choosing(|sent| match sent.results()[..] {
        [] => calls([
            ("echo", json!({"message": "word ".repeat(50), "tags": ["x", "needle"]})),
            ("big", json!({"rows": 3})),
        ]),
        [pointer, _] => {
            let file = pointer.split("file_id=").nth(1).unwrap().split(']').next().unwrap();
            calls([
                ("get_in", json!({"file": file, "path": "tags.1"})),
                ("grep", json!({"file": file, "pattern": "needle"})),
            ])
        }
        _ => text("Done."),
    });
    let more = format!(
        "[agent.scratchpad]\nenabled = true\n{}[mcp.servers.mock.scratchpad]\n'*' = {{ min_tokens = 9999 }}\n'ech*' = {{ min_tokens = 10 }}",
        mock_table()
    );
    folder.write("a.toml", toml("a", &model, "", &more));
    played(&folder, &model, json!([]), &["config=a.toml"]);
    let sent = model.sent().pop().unwrap();
    assert_has(&sent.tools().join(" "), &["head slice grep schema item_schema get_in iterate_over read"]);
    let results = sent.results();
    assert!(
        !results[1].contains("file_id") && results[2].contains("needle") && results[3].contains("needle"),
        "{results:?}"
    );
}

#[test]
fn skills_and_files_are_read_on_demand() {
    let folder = Folder::with([
        ("skills/triage/SKILL.md", "---\nname: triage\ndescription: Sorts alerts\n---\nPage Dana."),
        ("skills/triage/more.md", "Then Lee."),
    ]);
    let model = puppet();
    folder.write(
        "a.toml",
        toml("a", &model, "", "[[agent.skills.local]]\nsource = 'skills'\n[tools]\nfilesystem = true"),
    );
    let script =
        json!([{"load_skill": {"name": "triage"}, "read_skill_file": {"name": "triage", "path": "more.md"}}]);
    assert_has(&played(&folder, &model, script, &["config=a.toml"]), &["Page Dana.", "Then Lee."]);
    let (first, tools) = (&model.sent()[0], model.sent()[0].tools().join(" "));
    assert!(
        first.system().contains("Sorts alerts")
            && !first.has("Dana")
            && tools.contains("read-file")
            && !tools.contains("write"),
        "{tools}"
    );
}

/// A text's vector says whether it speaks of backups.
pub fn embeddings() -> Endpoint {
    Endpoint::answering(|received| {
        let vector = |text: &Value| json!({"embedding": if text.as_str().unwrap().contains("backup") { [1.0, 0.0] } else { [0.0, 1.0] }});
        (
            200,
            json!({"data": Value::from_iter(received.json()["input"].as_array().unwrap().iter().map(vector))}),
        )
    })
}

#[test]
fn vector_stores_are_searched_in_memory_and_in_a_knowledge_base() {
    let (folder, model, vectors) = (
        Folder::with([("docs/a.md", "The backup runs at two."), ("docs/b.md", "Lunch is at one.")]),
        puppet(),
        embeddings(),
    );
    let base = Endpoint::answering(|_| {
        (200, json!({"retrievalResults": [{"content": {"text": "Leave is 25 days."}, "score": 0.7}]}))
    });
    let more = format!(
        "[[vector_stores]]\nname = 'docs'\ntype = 'in_memory'\ndocuments = ['docs']\n\
         embedding_model = {{ provider = 'openai', model = 'e', base_url = '{0}' }}\n\
         [[vector_stores]]\nname = 'hr'\ntype = 'bedrock_kb'\nknowledge_base_id = 'KB1'\nregion = 'eu-west-1'\nurl = '{1}'\n\
         [[vector_stores]]\nname = 'it'\ntype = 'bedrock_kb'\nknowledge_base_id = 'KB2'\nregion = 'eu-west-1'\nurl = '{1}'\nmanaged = true",
        vectors.url, base.url
    );
    folder.write("a.toml", toml("a", &model, "", &more));
    let script = json!([{"vector_search_docs": {"query": "backup time", "limit": 1}, "vector_search_hr": {"query": "leave"}}, {"vector_search_it": {"query": "laptop"}}]);
    let keys = [
        ("AWS_ACCESS_KEY_ID", "AKID"),
        ("AWS_SECRET_ACCESS_KEY", "not-a-real-one"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    let answer = run(goal_command(&folder, &model, &script, &["config=a.toml"]).envs(keys)).stdout;
    assert!(answer.contains("at two") && !answer.contains("Lunch") && answer.contains("25 days"), "{answer}");
    let asked = &base.received()[0];
    assert_eq!(
        (asked.path(), &asked.json()["retrievalQuery"]),
        ("/knowledgebases/KB1/retrieve", &json!({"text": "leave"}))
    );
    assert_has(asked.header("authorization").unwrap(), &["AKID/", "/eu-west-1/bedrock/"]);
    assert_eq!(
        Value::from_iter(base.received().iter().map(|asked| asked.json()["retrievalConfiguration"].take())),
        json!([{"vectorSearchConfiguration": {"numberOfResults": 5}}, {"managedSearchConfiguration": {"numberOfResults": 5}}])
    );
}

#[test]
fn each_callers_header_goes_only_with_its_own_calls() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let more = format!(
        "[mcp.servers.r]\ntransport = 'http_streamable'\nurl = '{}'\nheaders = {{ X-User = 'static' }}\nheaders_from_request = {{ x-user = 'X-Token' }}",
        tools.url
    );
    folder.write("a.toml", toml("a", &model, "", &more));
    let server = &serve(&folder, &model, &["config=a.toml", "usedelegation=true"]);
    let script =
        &json!([{"whoami": {}}, {"delegate-subtask": {"goal": json!([{"whoami": {}}]).to_string()}}]);
    let users = |headers: Headers| {
        let answer = post(server, "/v1/chat/completions", headers, said(script)).json()["choices"][0]["message"]["content"].to_string();
        answer
            .split("user=")
            .skip(1)
            .map(|rest| rest.chars().take_while(char::is_ascii_alphanumeric).collect())
            .collect::<Vec<String>>()
    };
    std::thread::scope(|scope| {
        for user in (0..12).map(|number| format!("u{number}")) {
            scope.spawn(move || assert_eq!(users(&[("X-Token", &user)]), [&*user; 2]));
        }
    });
    assert_eq!(users(&[]), ["static"; 2]);
}

#[test]
fn a_file_as_helm_writes_it_loads_and_each_key_without_effect_is_named() {
    let (folder, model) = (empty(), puppet());
    let file = format!(
        "[llm]\n{}\nmax_tokens = 8000.0\ncontext_window = 1e+06\ntemperature = 1.0\nreasoning_effort = 'max'\n\
         [agent]\nname = 'a'\nsystem_prompt = 'Costs 1.0 each.'\nturn_depth = 6.0\nhidden = 'false'\nnudge_last_turn = 'true'\ncontext = ['x']\n\
         [orchestration]\nenabled = true\nquality_threshold = 0.8\nmax_iterations = 3.0\n\
         result_artifact_threshold = 5.0\nresult_summary_length = 2\nartifacts = {{ result_artifact_threshold = 9000 }}\n\
         [orchestrator]\nrole = 'lead'\n[workers.x]\nrole = 'x'\n\
         [hitl.route]\nmode = 'webhook'\nurl = 'http://localhost'\ntool_headers_from_response = {{ a = 'b' }}",
        llm(&model)
    );
    folder.write("a.toml", file);
    let script = json!([{"create_plan": {"tasks": [{"task": "[\"A long result.\"]"}]}}]);
    let ran = play(&folder, &model, script, &["config=a.toml"]);
    assert_has(&ran.stdout, &["the artifact task-1.md"]);
    assert_has(
        &model.sent()[0].body.to_string(),
        &["tokens\":8000", "\"reasoning_effort\":\"max\"", "Costs 1.0 each."],
    );
    assert_eq!(ran.stderr.matches("has no effect").count(), 6, "{}", ran.stderr);
    assert_has(
        &ran.stderr,
        &["a.toml:16: `agent.context`", "quality_threshold", "tool_headers_from_response"],
    );
}

#[test]
fn an_env_file_fills_the_files_variables_and_nothing_else() {
    const PLANTED: &str = "planted-7f3a9c1e5b";
    let (folder, model) = (empty(), puppet());
    let prompt = "{{ env.FIRST }} {{ env.SECOND | default: \"unset\" }}";
    let more = format!("{}env = {{ PASSED = '{{{{ env.NAMED_TOKEN }}}}' }}", mock_table());
    folder.write("a.toml", toml(prompt, &model, "", &more));
    let clean = format!(
        "FIRST=file\nexport SECOND='two' # note\nNAMED_TOKEN={PLANTED}\nUNNAMED=stray\nMINI_A_USESHELL=true\n"
    );
    for saved in [clean.clone(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
        folder.write(".env", saved);
        let ran =
            run(goal_command(&folder, &model, &json!([{"env": {}}]), &["config=a.toml"]).env("FIRST", "one"));
        let sent = model.sent().pop().unwrap();
        assert_has(sent.system(), &["You are one two."]);
        assert_has(&ran.stdout, &["PASSED"]);
        assert!(!sent.has(PLANTED) && !sent.has("stray") && !sent.has("NAMED_TOKEN"), "{}", ran.stdout);
        assert!(!sent.tools().contains(&"shell-exec"));
    }

    folder.write(".env", "FIRST=${PLAIN}<${DEPLOY_TOKEN}>\nNAMED_TOKEN=x");
    let mut goal = goal_command(&folder, &model, &json!(["Done."]), &["config=a.toml"]);
    let ran = run(goal.envs([("PLAIN", "plain"), ("DEPLOY_TOKEN", PLANTED)]));
    assert_has(model.sent().pop().unwrap().system(), &["You are plain<>"]);
    assert_has(&ran.stderr, &["`DEPLOY_TOKEN` may hold a secret"]);

    folder.write("a.toml", toml("a", &model, "", "[hitl]\nroute = { mode = 'conversational' }"));
    folder.write(".env", format!("AURA_HITL_WEBHOOK_SECRET={PLANTED}{PLANTED}"));
    let message = refusal(&folder, "a.toml");
    assert!(message.contains("Export it") && !message.contains(PLANTED), "{message}");

    folder.write("b.toml", toml("a", &model, "", ""));
    for before in [&b"source other.env\n"[..], b"A='open\n", b"# caf\xe9\n"] {
        let line = format!("AURA_HITL_WEBHOOK_SECRET={PLANTED}{PLANTED}");
        std::fs::write(folder.path(".env"), [before, line.as_bytes()].concat()).unwrap();
        for words in [&["agent", "config=a.toml"][..], &["agent", "config=b.toml", "requireapproval=x"]] {
            let ran = run(&mut command(&folder, &model, words));
            assert!(ran.code == 2 && ran.stderr.contains("Export it"), "{}", ran.stderr);
        }
    }
}

#[test]
fn a_value_of_an_env_file_is_filled_in_and_a_secret_in_it_stays_one() {
    const PLANTED: &str = "planted-7f3a9c1e5b";
    let (folder, model) = (empty(), puppet());
    let file = toml("{{ env.LINK }}", &model, "", &mock_table()).replace(KEY, "{{ env.LLM_API_KEY }}");
    folder.write("a.toml", file);
    let lines = format!("BASE={KEY}\nLLM_API_KEY=${{BASE}}\nA_TOKEN={PLANTED}\nLINK=\"at ${{A_TOKEN}}\"\n");
    folder.write(".env", lines);
    let answer = played(&folder, &model, json!([format!("See {PLANTED}.")]), &["config=a.toml"]);
    assert_has(&model.sent()[0].head, &[&format!("Bearer {KEY}")]);
    assert_eq!(answer.trim(), "See <redacted>.");
}

#[test]
fn port_opens_nothing_under_a_client_or_for_one_call() {
    let (folder, model) = (empty(), puppet());
    folder.write("a.toml", toml("a", &model, "", &mock_table()));
    let start = |more: &[&str]| {
        let mut command = command(&folder, &model, &[&["agent", "config=a.toml"], more].concat());
        command.env("PORT", "0");
        command
    };
    let mut client = Client::connect(&mut start(&[]));
    let of_child = client.call("run-goal", json!({"goal": json!([{"env": {}}]).to_string()}));
    assert_has(of_child["answer"].as_str().unwrap(), &["PORT"]);

    let (socket, _) = std::os::unix::net::UnixStream::pair().unwrap();
    let on_socket = run(start(&[]).stdin(std::os::fd::OwnedFd::from(socket)));
    let on_file = run(start(&[]).stdin(std::fs::File::open(folder.path("a.toml")).unwrap()));
    let one_call = run(&mut start(&["--", "run-goal", "goal=Hi"]));
    assert_eq!(one_call.json()["answer"], "No script.");
    for log in [client.log(), on_socket.stderr, on_file.stderr, one_call.stderr] {
        assert!(log.matches("PORT is passed over").count() == 1 && !log.contains("listening"), "{log}");
    }

    let worker = HttpServer::spawn(start(&["workermode=true"]).stdin(std::process::Stdio::piped()));
    assert_ne!(worker.port, 8080);
}

#[test]
fn an_option_without_effect_gets_a_notice() {
    let (folder, model) = (empty(), puppet());
    let ran = run(&mut command(&folder, &model, &["agent", "chattimeout=3", "servea2a=false"]));
    assert_has(&ran.stderr, &["`chattimeout` has no effect without `onport`", "`servea2a` has no effect"]);
    let log = |options: &[&str]| serve(&folder, &model, options).log();
    assert_has(&log(&["emitreasoning=true"]), &["`emitreasoning` has no effect without `customevents=true`"]);
    assert!(!log(&["emitreasoning=true", "customevents=true", "chattimeout=3"]).contains("no effect"));
}

#[test]
fn port_and_host_apply_only_to_a_served_file_and_under_the_rule_on_tokens() {
    let (folder, model) = (empty(), puppet());
    folder.write("a.toml", toml("a", &model, "", &mock_table()));
    let start = |words: &[&str], host: &str| {
        let mut command = command(&folder, &model, words);
        command.env("PORT", "0").env("HOST", host);
        command
    };
    let server = HttpServer::spawn(&mut start(&["agent", "config=a.toml"], "127.0.0.1"));
    let of_child = post(&server, "/v1/chat/completions", &[], said(&json!([{"env": {}}]))).body;
    assert!(
        of_child.contains("HOME") && !of_child.contains("PORT") && !of_child.contains("HOST"),
        "{of_child}"
    );

    let open = run(&mut start(&["agent", "config=a.toml"], "0.0.0.0"));
    assert!(
        open.code == 2 && open.stderr.contains("apitoken") && open.stderr.contains("HOST"),
        "{}",
        open.stderr
    );
    HttpServer::spawn(&mut start(&["agent", "config=a.toml", "host=127.0.0.1"], "0.0.0.0"));
    HttpServer::spawn(&mut start(&["agent", "onport=0"], "0.0.0.0"));
    for on_stdio in [&["agent"][..], &["agent", "config=a.toml", "onport="]] {
        let ran = run(&mut start(on_stdio, "0.0.0.0"));
        assert!(ran.code == 0 && !ran.stderr.contains("listening"), "{}", ran.stderr);
    }
    assert_eq!(run(&mut start(&["goal=Hi", "config=a.toml"], "0.0.0.0")).code, 0);
}
