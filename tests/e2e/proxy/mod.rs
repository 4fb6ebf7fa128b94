mod bridge;
mod calls;
mod connections;
mod failures;
mod fidelity;
mod filters;
mod finding;
mod flat;
pub mod names;
mod outside_servers;
mod questions;
mod resources;
mod results;
mod scripted_remote;
mod signing_in;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, mini_a, project};

const TOOL: &str = "proxy-dispatch";

fn command(servers: &[Value], options: &[&str]) -> Command {
    let mut command = mini_a(&[&["proxy", &format!("mcp={}", json!(servers))], options].concat());
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command
}

fn start(servers: &[Value], options: &[&str]) -> Client {
    Client::connect(&mut command(servers, options))
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn calling(tool: &str, arguments: Value) -> Value {
    json!({"action": "call", "tool": tool, "arguments": arguments})
}

/// The whole result of `proxy-dispatch`, with the blocks that it passes on.
#[track_caller]
fn dispatch(client: &mut Client, arguments: Value) -> Value {
    let result = client.request("tools/call", json!({"name": TOOL, "arguments": arguments}))["result"].take();
    if let Some(structure) = result.get("structuredContent") {
        let schema = std::fs::read(project().join("schemas/proxy/proxy-dispatch.output.json")).unwrap();
        jsonschema::validate(&serde_json::from_slice(&schema).unwrap(), structure).unwrap();
    }
    result
}

#[track_caller]
fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}"))
}

/// The text of a call that must work.
#[track_caller]
fn said(client: &mut Client, tool: &str, arguments: Value) -> String {
    let result = dispatch(client, calling(tool, arguments));
    assert_ne!(result["isError"], true, "{result}");
    text(&result).to_owned()
}

fn status(client: &mut Client) -> Value {
    client.call(TOOL, json!({"action": "status"}))["connections"].take()
}
