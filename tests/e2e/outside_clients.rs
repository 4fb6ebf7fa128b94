//! Clients that were not written here. `.ci/run` installs them in the folder that `MINI_A_TEST_TOOLS` names.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{HttpServer, SERVERS, each, installed, project, run};

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_mini-a");

/// For each server: a call, and a text in its result.
const CALLS: [(&str, &str, &str, &str, &str); 4] = [
    ("wiki-ops", "search", "query", "architecture", "architecture.md"),
    ("wiki-safe", "search", "query", "architecture", "Architecture"),
    ("wiki", "search", "query", "architecture", "architecture.md"),
    ("time", "current-time", "timezone", "Asia/Tokyo", "+09:00"),
];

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
    let root = server.starts_with("wiki").then(|| format!("wikiroot={}", project().join("docs").display()));
    [server.to_owned(), "outputschemas=true".to_owned()].into_iter().chain(root).collect()
}

/// Several clients ask it the same thing, so pages must not cool.
fn over_http(server: &str) -> HttpServer {
    HttpServer::start(
        server,
        &["outputschemas=true", if server == "wiki-safe" { "wikirestrictpagecooldown=0" } else { "label=" }],
    )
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
    for (name, tool_name, key, value, expected) in CALLS {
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
    for (name, tool_name, key, value, expected) in CALLS {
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
