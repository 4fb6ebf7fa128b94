//! Clients that were not written here. `.ci/run` installs them in the folder that `MINI_A_TEST_TOOLS` names.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::model::{Model, text};
use crate::support::{HttpServer, SERVERS, each, installed, mini_a, project, run};
use crate::web::site::{Reply, Site};

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_mini-a");

/// For each server: a call, and a text in its result.
fn calls() -> [(&'static str, &'static str, &'static str, String, &'static str); SERVERS.len()] {
    let site = Site::of([("/", Reply::html("<p>A page"))]).url("/");
    [
        ("shell", "shell-exec", "command", "expr 600 + 66", "666"),
        ("files", "read-file", "path", "time.md", "# Time"),
        ("web", "get-url", "url", &site, "A page"),
        ("wiki-ops", "search", "query", "architecture", "architecture.md"),
        ("wiki-safe", "search", "query", "architecture", "Architecture"),
        ("wiki", "search", "query", "architecture", "architecture.md"),
        ("skills", "recommend", "task", "greet", "Say hello"),
        ("memory", "memory_search", "query", "releases", "Thursdays"),
        ("proxy", "proxy-dispatch", "action", "list", "current-time"),
        ("a2a", "a2a-agents", "refresh", "true", "count"),
        ("agent", "run-goal", "goal", "Greet me", "Hello there"),
        ("time", "current-time", "timezone", "Asia/Tokyo", "+09:00"),
    ]
    .map(|(server, tool, key, value, expected)| (server, tool, key, value.to_owned(), expected))
}

/// Runs a tool in a scratch home, and gives its stdout.
fn tool(program: &str, arguments: &[&str]) -> String {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(installed(program));
    command.args(arguments).current_dir(home.path()).env("HOME", home.path()).stdin(Stdio::null());
    let ran = run(command.env("NO_PROXY", "127.0.0.1,localhost"));
    assert_eq!(ran.code, 0, "{program} {arguments:?}\n{}\n{}", ran.stdout, ran.stderr);
    ran.stdout
}

/// The words after the executable that serve on STDIO, from any folder.
fn stdio_words(server: &str) -> Vec<String> {
    let docs = project().join("docs").display().to_string();
    let own = match server {
        "wiki" | "wiki-ops" | "wiki-safe" => format!("wikiroot={docs}"),
        "skills" => format!("wikiroot={docs}/../tests/samples/skills"),
        "files" => format!("root={docs}"),
        "web" => "allowprivate=true".to_owned(),
        "memory" => format!("memorych={docs}/../tests/samples/memory-v1/channel.json"),
        "proxy" => "mcp=time".to_owned(),
        "agent" => format!("model={}", Model::always(text("Hello there")).definition("")),
        _ => String::new(),
    };
    [server, "outputschemas=true"].into_iter().chain(own.lines()).map(str::to_owned).collect()
}

fn over_http(server: &str) -> HttpServer {
    HttpServer::spawn(mini_a(&[server]).args(&stdio_words(server)[1..]).arg("onport=0"))
}

#[test]
#[ignore = "needs the MCP conformance suite"]
fn the_conformance_suites_generic_scenarios_pass() {
    let scenarios = "server-initialize ping logging-set-level tools-list resources-list prompts-list \
        server-sse-multiple-streams dns-rebinding-protection";
    for name in SERVERS {
        let server = HttpServer::start(name, &[]);
        for scenario in scenarios.split_whitespace() {
            let report = tool(
                "node_modules/.bin/conformance",
                &["server", "--url", &server.url("/mcp"), "--scenario", scenario],
            );
            assert!(report.contains(" 0 failed"), "{name} {scenario}: {report}");
        }
    }
}

#[test]
#[ignore = "needs the MCP Inspector"]
fn the_inspector_lists_and_calls_over_both_transports() {
    for (name, tool_name, key, value, expected) in calls() {
        let server = over_http(name);
        let over_stdio = [vec![EXECUTABLE.to_owned()], stdio_words(name)].concat();
        for target in [over_stdio, vec![server.url("/mcp"), "--transport".into(), "http".into()]] {
            let inspect = |request: &[&str]| -> Value {
                let words: Vec<_> = ["--cli"]
                    .into_iter()
                    .chain(target.iter().map(String::as_str))
                    .chain(request.iter().copied())
                    .collect();
                serde_json::from_str(&tool("node_modules/.bin/mcp-inspector", &words)).unwrap()
            };
            assert!(each(&inspect(&["--method", "tools/list"])["tools"], "name").contains(&tool_name));
            let result = inspect(&[
                "--method",
                "tools/call",
                "--tool-name",
                tool_name,
                "--tool-arg",
                &format!("{key}={value}"),
            ]);
            assert!(result["structuredContent"].to_string().contains(expected), "{result}");
        }
    }
}

#[test]
#[ignore = "needs the Python MCP client"]
fn the_python_client_lists_and_calls_over_both_transports() {
    let script = project().join("tests/clients/python_client.py");
    for (name, tool_name, key, value, expected) in calls() {
        let server = over_http(name);
        for target in
            [json!([vec![EXECUTABLE.to_owned()], stdio_words(name)].concat()), json!(server.url("/mcp"))]
        {
            for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
                let job =
                    json!({"target": target, "mode": mode, "tool": tool_name, "arguments": {key: value}});
                let seen: Value = serde_json::from_str(&tool(
                    "venv/bin/python",
                    &[script.to_str().unwrap(), &job.to_string()],
                ))
                .unwrap();
                assert!(
                    seen["version"] == version && each(&seen["tools"], "").contains(&tool_name),
                    "{seen}"
                );
                assert!(seen["result"].to_string().contains(expected), "{seen}");
                assert!(seen["failure"].as_str().unwrap().contains("Unknown argument `bogus`"), "{seen}");
            }
        }
    }
}
