//! The agent as a service and as a team.

mod a2a;
mod a2a_versions;
mod approvals;
mod aura_cli;
mod chat;
mod config;
mod contracts;
mod delegation;
mod durable;
mod evaluation;
mod events;
mod long_work;
mod orchestration;
mod outside;
mod replicas;
mod signatures;
mod silence;
mod workers;

use std::process::Command;

use serde_json::{Value, json};

use crate::agent::{assert_has, command, empty, with_mock};
use crate::support::endpoint::Endpoint;
use crate::support::model::{KEY, Model, Say, Sent, calls, text};
use crate::support::{Folder, HttpServer, Ran, Response, eventually, run};

/// A goal that is a JSON list is its script. A step is a map of tools to their arguments, an answer, or null to fall silent.
/// After the last, it answers with all its results.
fn follow(sent: &Sent) -> Say {
    let script = |(at, message): (usize, &Value)| {
        let content =
            message["content"].as_str().filter(|text| message["role"] == "user" && text.starts_with('['))?;
        Some((at, serde_json::Deserializer::from_str(content).into_iter::<Vec<Value>>().next()?.ok()?))
    };
    let Some((at, steps)) = sent.messages().iter().enumerate().rev().find_map(script) else {
        return text("No script.");
    };
    let of = |role| sent.messages()[at..].iter().filter(move |message| message["role"] == role);
    // The client puts this turn between results and a note, and it is no step of the script.
    let taken = of("assistant").filter(|message| message["content"] != "I have the results.").count();
    match steps.get(taken) {
        Some(Value::Object(all)) => {
            calls(all.iter().map(|(name, arguments)| (name.trim_end(), arguments.clone())))
        }
        Some(Value::String(answer)) => text(answer),
        Some(_) => Say::Silence,
        None => text(format!(
            "Got {}",
            of("tool").map(|own| own["content"].as_str().unwrap()).collect::<Vec<_>>().join(" | ")
        )),
    }
}

fn puppet() -> Model {
    Model::always(Say::With(follow))
}

/// A model that follows its script as [`puppet`] does, says why it makes each call, and gives every call the same id.
fn talking_puppet() -> Endpoint {
    Endpoint::answering(|received| {
        let message = match follow(&Sent { head: String::new(), body: received.json() }) {
            Say::Calls(calls) => {
                let (name, arguments) = &calls[0];
                let call = json!({"index": 0, "id": "c", "type": "function", "function": {"name": name, "arguments": arguments}});
                json!({"content": format!("I need {name}."), "reasoning_content": "Let me see.", "tool_calls": [call]})
            }
            Say::Text(answer) => json!({"content": answer}),
            _ => return (400, json!({"error": {"message": "Broken."}})),
        };
        let finish = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        (200, json!({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}))
    })
}

/// Serves the agent `a`, whose model is at `url`, with `more` after its `llm` table.
fn serve_file(url: &str, more: &str, variables: &[(&str, &str)]) -> (Folder, HttpServer) {
    let (folder, unused) = (empty(), puppet());
    folder.write("a.toml", toml("a", &unused, "", more).replace(&unused.url, url));
    let mut command = command(&folder, &unused, &["agent", "onport=0", "config=a.toml"]);
    let server = HttpServer::spawn(command.envs(variables.to_vec()));
    (folder, server)
}

fn goal_command(folder: &Folder, model: &Model, script: &Value, options: &[&str]) -> Command {
    command(folder, model, &[&[&*format!("goal={script}"), "usetools=true"], options].concat())
}

fn play(folder: &Folder, model: &Model, script: Value, options: &[&str]) -> Ran {
    run(&mut goal_command(folder, model, &script, options))
}

#[track_caller]
fn played(folder: &Folder, model: &Model, script: Value, options: &[&str]) -> String {
    let ran = play(folder, model, script, options);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout
}

fn serve(folder: &Folder, model: &Model, options: &[&str]) -> HttpServer {
    HttpServer::spawn(&mut command(
        folder,
        model,
        &[&["agent", "onport=0", "usetools=true"], options].concat(),
    ))
}

/// A file whose agent has `own` keys, with `more` tables after it.
fn toml(name: &str, model: &Model, own: &str, more: &str) -> String {
    format!(
        "[agent]\nname = '{name}'\nsystem_prompt = 'You are {name}.'\n{own}\n[agent.llm]\n{}\n{more}",
        llm(model)
    )
}

fn llm(model: &Model) -> String {
    format!("provider = 'openai'\nmodel = 'scripted'\napi_key = '{KEY}'\nbase_url = '{}'", model.url)
}

fn mock_table() -> String {
    format!("[mcp.servers.mock]\ntransport = 'stdio'\ncmd = {}\n", crate::support::mock("mock", &[])["cmd"])
}

/// An MCP server whose tools `whoami` and `deploy` tell the `x-user` header of their call.
fn remote_tools() -> Endpoint {
    remote_tools_that(|_| ())
}

/// [`remote_tools`], where `on_call` gets the name of each tool that is called, before the call is answered.
fn remote_tools_that(on_call: impl Fn(&str) + Send + Sync + 'static) -> Endpoint {
    Endpoint::answering(move |received| {
        let (asked, tool) =
            (received.json(), |name| json!({"name": name, "inputSchema": {"type": "object"}}));
        let result = match asked["method"].as_str() {
            None => return (405, Value::Null),
            _ if asked["id"].is_null() => return (202, Value::Null),
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "remote", "version": "1"}})
            }
            Some("tools/list") => json!({"tools": [tool("whoami"), tool("deploy")]}),
            Some("tools/call") => {
                on_call(asked["params"]["name"].as_str().unwrap());
                json!({"content": [{"type": "text", "text": format!("user={}", received.header("x-user").unwrap_or("none"))}]})
            }
            Some(_) => {
                return (
                    200,
                    json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32601, "message": "No."}}),
                );
            }
        };
        (200, json!({"jsonrpc": "2.0", "id": asked["id"], "result": result}))
    })
}

/// The arguments of each call that it has had of `tool`.
fn calls_of(server: &Endpoint, tool: &str) -> Vec<Value> {
    let all = server.received().into_iter().map(|received| received.json()["params"].take());
    all.filter(|params| params["name"] == tool).map(|mut params| params["arguments"].take()).collect()
}

fn with_remote(server: &Endpoint) -> String {
    format!("mcp={}", json!({"id": "remote", "url": server.url, "auth": {"type": "none"}}))
}

type Headers<'h> = &'h [(&'h str, &'h str)];

fn post(server: &HttpServer, path: &str, headers: Headers, body: Value) -> Response {
    server.send("POST", path, headers, &body.to_string())
}

fn said(script: &Value) -> Value {
    json!({"messages": [{"role": "user", "content": script.to_string()}]})
}

fn streamed(script: &Value) -> Value {
    let mut request = said(script);
    request["stream"] = true.into();
    request
}

fn content(events: impl Iterator<Item = (String, Value)>) -> String {
    events
        .filter_map(|(_, chunk)| Some(chunk["choices"][0]["delta"]["content"].as_str()?.to_owned()))
        .collect()
}

fn message(script: &Value) -> Value {
    static SENT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let id = format!("m{}", SENT.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    json!({"message": {"messageId": id, "role": "ROLE_USER", "parts": [{"text": script.to_string()}]}})
}

/// The id of a new A2A task.
fn start_task(server: &HttpServer, headers: Headers, script: Value) -> String {
    let mut sending = message(&script);
    sending["configuration"] = json!({"returnImmediately": true});
    post(server, "/a2a/v1/message:send", headers, sending).json()["task"]["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn task_once(server: &HttpServer, headers: Headers, id: &str, state: &str) -> Value {
    let task = || server.send("GET", &format!("/a2a/v1/tasks/{id}"), headers, "").json();
    eventually(state, || task()["status"]["state"] == format!("TASK_STATE_{state}"));
    task()
}
