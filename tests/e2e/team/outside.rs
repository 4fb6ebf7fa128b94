//! AURA's own examples, and the official clients.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::delegation::delegate;
use super::*;
use crate::support::{Client, installed, project, test_data};

fn python(script: &str) -> Command {
    let mut command = Command::new(installed("venv/bin/python"));
    command.arg("-BP").arg(project().join("tests").join(script)).env_clear();
    command
}

/// It prints its port, and ends with its input.
fn listening(command: &mut Command) -> (Child, String) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (child, format!("http://127.0.0.1:{port}"))
}

#[test]
#[ignore = "needs the specification"]
fn every_complete_example_of_aura_loads() {
    let spec = std::fs::read_to_string(test_data("../spec/aura-configuration.txt")).unwrap();
    let examples: Vec<_> =
        spec.split_once("## Complete Examples").unwrap().1.split("```toml").skip(1).collect();
    assert_eq!(examples.len(), 7);
    for example in examples {
        let folder =
            Folder::with([("a.toml", example.split_once('\n').unwrap().1.split("```").next().unwrap())]);
        // Lazily, so that none of their addresses is contacted.
        let mut command = folder.command(&["agent", "onport=0", "config=wiki/a.toml", "mcplazy=true"]);
        command.envs(
            ["OPENAI_API_KEY", "GITHUB_PERSONAL_ACCESS_TOKEN", "BEDROCK_KB_ID", "AWS_REGION"]
                .map(|name| (name, "made-up")),
        );
        let server = HttpServer::spawn(command.env("AWS_EC2_METADATA_DISABLED", "true"));
        let listed = server.send("GET", "/v1/models", &[], "").json();
        assert!(
            example.contains(&format!("name = {}", listed["data"][0]["id"]))
                && !server.log().contains("WARN"),
            "{}",
            server.log()
        );
    }
}

#[test]
#[ignore = "needs the openai and a2a-sdk packages"]
fn the_official_clients_of_openai_and_a2a_talk_to_the_agent() {
    let (folder, model) = (empty(), puppet());
    folder.write("a.toml", toml("helper", &model, "enable_client_tools = true", &mock_table()));
    let server = serve(&folder, &model, &["config=a.toml", "apitoken=sesame", "customevents=true"]);
    for script in ["clients/openai_chat.py", "clients/a2a_client.py"] {
        let ran = run(python(script).args([&server.url(""), "sesame"]));
        assert_eq!((ran.code, ran.stdout.trim()), (0, "ok"), "{script}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs the a2a-sdk package"]
fn an_agent_on_the_official_sdk_is_a_tool_and_a_worker() {
    for interface in [["JSONRPC", "1.0"], ["HTTP+JSON", "1.0"], ["JSONRPC", "0.3"]] {
        let (_agent, url) = listening(python("servers/a2a_agent.py").args(interface));
        let mut client = Client::connect(&mut crate::support::mini_a(&["a2a", &format!("agents={url}")]));
        assert_eq!(client.call("a2a-agents", json!({}))["agents"][0]["skills"][0]["id"], "shout");
        let mut ask = |mut arguments: Value| {
            arguments["agent"] = "Shouter".into();
            client.attempt("a2a-task", arguments)
        };
        assert_eq!(ask(json!({"input": "quiet words"})).unwrap()["output"], "QUIET WORDS");
        assert_has(
            ask(json!({"input": "fail"})).unwrap_err()["message"].as_str().unwrap(),
            &["failed", "Hoarse."],
        );
        assert_eq!(
            ask(json!({"input": "files"})).unwrap()["output"],
            "[file: a.ogg, at https://files.example/a.ogg]\n[file: a.txt, text/plain, 5 bytes]\nLA LA\n[end of file]"
        );
        let asking = ask(json!({"input": "ask"})).unwrap();
        assert_eq!((&asking["state"], &asking["output"]), (&json!("input-required"), &json!("Shout what?")));
        assert_eq!(
            ask(json!({"input": "this", "taskId": asking["taskId"], "contextId": asking["contextId"]}))
                .unwrap()["output"],
            "THIS"
        );
        assert_has(
            &played(
                &empty(),
                &puppet(),
                json!([delegate(json!("low"))]),
                &[&format!("workers={url}"), "usea2a=true"],
            ),
            &["LOW"],
        );
    }
}

#[test]
#[ignore = "needs Qdrant's client"]
fn a_qdrant_collection_is_searched() {
    let ((_qdrant, url), model, vectors) =
        (listening(python("servers/qdrant.py").arg("sesame")), puppet(), super::config::embeddings());
    let put = |path, body: Value| {
        crate::support::send(
            "PUT",
            &format!("{url}/collections/docs{path}"),
            &[("api-key", "sesame")],
            &body.to_string(),
        )
    };
    put("", json!({"vectors": {"size": 2, "distance": "Cosine"}}));
    let point =
        |id: usize, vector, text| json!({"id": id, "vector": vector, "payload": {"text": text, "page": id}});
    put(
        "/points",
        json!({"points": [point(1, [0, 1], "Lunch is at one."), point(2, [1, 0], "It runs at two.")]}),
    );
    let store = format!(
        "[[vector_stores]]\nname = 'docs'\ntype = 'qdrant'\nurl = '{url}'\napi_key = 'sesame'\ncollection_name = 'docs'\n\
         embedding_model = {{ provider = 'openai', model = 'e', base_url = '{}' }}",
        vectors.url
    );
    let script = json!([{"vector_search_docs": {"query": "backup", "min_score": 0.5}}]);
    let answer = played(
        &Folder::with([("a.toml", toml("a", &model, "", &store))]),
        &model,
        script,
        &["config=a.toml"],
    );
    assert_has(&answer, &[r#"[{"content":"It runs at two.","score":1.0,"metadata":{"page":2}}]"#]);
}
