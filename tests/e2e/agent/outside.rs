//! A real model, the providers' own libraries, and real stores for records.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{assert_has, command, empty, work, worked};
use crate::support::model::{Model, Say, call, text};
use crate::support::redis::{PASSWORD, Redis, free_port};
use crate::support::{installed, project, run, services};

struct Service(Child);

impl Service {
    fn start(command: &mut Command, ready: &str) -> Service {
        let service = Service(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        crate::support::eventually("the service is ready", || client.get(ready).call().is_ok());
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn python(arguments: &[&str]) -> String {
    let ran = run(Command::new(installed("venv/bin/python"))
        .arg("-B")
        .args(arguments)
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .current_dir(project()));
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

#[test]
#[ignore = "needs the providers' Python libraries"]
fn fault_70_each_providers_requests_fit_its_api_and_signed_thoughts_go_back() {
    let mock = crate::support::mock("mock", &[]).to_string();
    let report = python(&["tests/clients/provider_apis.py", env!("CARGO_BIN_EXE_mini-a"), &mock]);
    assert_eq!(
        report.split_whitespace().collect::<Vec<_>>(),
        ["openai", "openrouter", "anthropic", "gemini", "ollama", "bedrock"]
    );
}

#[test]
#[ignore = "needs llama.cpp and a model"]
fn the_agents_wiki_gets_vectors_from_a_real_server() {
    let (port, folder) = (free_port(), crate::support::Folder::with([("a.md", "# Alpha\n\nA zeppelin.\n")]));
    let mut server = Command::new(installed("llama/bin/llama-server"));
    server.arg("-m").arg(installed("smol.gguf")).args(["--host", "127.0.0.1", "--port", &port]);
    server.args("-t 1 --offline --no-ui --embeddings --pooling mean".split(' '));
    let _server = Service::start(&mut server, &format!("http://127.0.0.1:{port}/health"));
    let embedding = format!("embedding=(type: openai, model: small, url: 'http://127.0.0.1:{port}')");
    let look = Say::With(|sent| match sent.has("\"coverage\":1") {
        true => text(sent.last()),
        // The agent ends a run that repeats one call five times.
        false if sent.has("coverage") => {
            std::thread::sleep(std::time::Duration::from_secs(20));
            call("wiki__context", json!({}))
        }
        false => call("wiki__context", json!({})),
    });
    let options = ["goal=Look.", "usetools=true", "usewiki=true", "wikiroot=.", &embedding];
    let ran = run(&mut command(&folder, &Model::always(look), &options));
    assert!(
        ran.stdout.contains(r#"{"model":"openai/small","coverage":1.0}"#),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

#[test]
#[ignore = "needs llama.cpp and a model"]
fn a_real_model_streams_and_calls_a_tool_in_each_format() {
    let port = free_port();
    let mut server = Command::new(installed("llama/bin/llama-server"));
    server
        .arg("-m")
        .arg(installed("smol.gguf"))
        .arg("--chat-template-file")
        .arg(project().join("tests/servers/small_model.jinja"));
    server.args([
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "-c",
        "4096",
        "-np",
        "1",
        "-t",
        "1",
        "--offline",
        "--no-ui",
    ]);
    let _server = Service::start(&mut server, &format!("http://127.0.0.1:{port}/health"));
    let tool = format!(
        "mcp={}",
        json!({"cmd": crate::support::mock("mock", &[])["cmd"], "includeTools": ["count"]})
    );
    // Each format has a member that the others' requests lack.
    for (kind, member) in
        [("openai", "stream_options"), ("openai, api: responses", "input"), ("anthropic", "system")]
    {
        let (folder, model) = (
            empty(),
            format!("model=(type: {kind}, model: small, url: 'http://127.0.0.1:{port}', temperature: 0)"),
        );
        let options = [
            "goal=Count for me.",
            &model,
            &tool,
            "usetools=true",
            "usestream=true",
            "promptprofile=minimal",
            "maxtokens=40",
            "maxtotalsteps=2",
            "debugfile=log",
        ];
        let ran = run(&mut command(&folder, &Model::saying([]), &options));
        let records: Vec<Value> = folder.read("log").lines().map(|line| line.parse().unwrap()).collect();
        let of = |event: &str| records.iter().filter(|record| record["event"] == event).collect::<Vec<_>>();
        assert_eq!(
            (ran.code, &of("result")[0]["text"], &of("request")[0]["body"]["stream"]),
            (0, &json!("1"), &json!(true)),
            "{}",
            ran.stderr
        );
        assert!(of("request").iter().all(|request| request["body"].get(member).is_some()), "{kind}");
        assert!(
            !ran.stdout.trim().is_empty()
                && ran.stderr.contains(ran.stdout.trim())
                && of("reply")[1]["usage"]["inputTokens"].as_u64() > Some(50)
        );
        folder.write("lines", "Say hello.\nSay it again.\n/stats");
        let mut console = command(&folder, &Model::saying([]), &[&model, "maxtokens=10"]);
        let ran = run(console.stdin(std::fs::File::open(folder.path("lines")).unwrap()));
        assert!(
            ran.code == 0 && ran.stdout.contains("| Goals | 2 |") && !ran.stdout.starts_with('|'),
            "{}",
            ran.stderr
        );
    }
}

#[test]
#[ignore = "needs Redis"]
fn records_reach_redis_and_its_loss_fails_no_run() {
    let mut redis = Redis::start("redis", &[]);
    let option = format!(
        "auditch=(name: team, type: redis, options: (host: 127.0.0.1, port: {}, password: {PASSWORD}))",
        redis.port
    );
    worked(&empty(), &[&option], [text("Done")]);
    assert_eq!(redis.ask(&["xlen", "mini-a:log:{team}"]).trim(), "4");
    assert_has(&redis.ask(&["xrange", "mini-a:log:{team}", "-", "+"]), &[r#""answer":"Done""#]);
    redis.kill();
    let (ran, _) = work(&empty(), &[&option], [text("Done")]);
    assert!(
        ran.code == 0 && ran.stderr.contains("has lost 4 records") && !ran.stderr.contains(PASSWORD),
        "{}",
        ran.stderr
    );
}

#[test]
#[ignore = "needs MinIO"]
fn records_reach_a_bucket() {
    let (folder, url) = (empty(), format!("http://127.0.0.1:{}", services::minio()));
    let s3 = |code: &str| {
        let client = format!(
            "'s3', 'us-east-1', endpoint_url='{url}', aws_access_key_id='testkey', aws_secret_access_key='testsecret'"
        );
        python(&[
            "-c",
            &format!(
                "import botocore.session\ns3 = botocore.session.Session().create_client({client})\n{code}"
            ),
        ])
    };
    s3("s3.create_bucket(Bucket='logs')");
    let (model, place) = (
        Model::saying([text("Done")]),
        format!(
            "bucket: logs, prefix: a/, url: '{url}', region: us-east-1, accessKey: testkey, secret: testsecret"
        ),
    );
    let ran = run(command(&folder, &model, &["goal=x", &format!("auditch=(type: s3, options: ({place}))")])
        .env("AWS_EC2_METADATA_DISABLED", "true"));
    assert_eq!(ran.code, 0);
    let stored = s3(
        "for item in s3.list_objects_v2(Bucket='logs')['Contents']: print(item['Key'], s3.get_object(Bucket='logs', Key=item['Key'])['Body'].read().decode())",
    );
    assert_has(&stored, &["a/auditch/20", r#""event":"goal""#, r#""event":"end""#]);
}
