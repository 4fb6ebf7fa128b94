//! What the official SDKs demand of each message. Where they differ, the stricter one counts: TypeScript's takes no
//! null for an optional member, and Python's no tool result without `content`.

use std::collections::HashSet;
use std::sync::LazyLock;

use common::text::is_plain;
use regex::Regex;
use serde_json::Value;

use super::node::{Node, is_integer, is_safe_integer};
use crate::json_schema;

const HANDSHAKE_REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const ROLES: [&str; 2] = ["user", "assistant"];
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
const MAX_COMPLETIONS: usize = 100;
const HEADER_KEYWORD: &str = "x-mcp-header";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Era {
    /// The revisions that start with `initialize`.
    #[default]
    Handshake,
    /// From 2026-07-28 on.
    Stateless,
}

/// A request or a notification of the server's.
pub fn notice(message: &Node) {
    message.required("jsonrpc").one_of(&["2.0"]);
    message.has_only(&["jsonrpc", "id", "method", "params"]);
    token(message.optional("id"));
    let params = message.optional("params").object();
    params.optional("_meta").object();
    match message.required("method").string() {
        Some("notifications/progress") => {
            message.required("params");
            token(params.required("progressToken"));
            params.required("progress").number();
            params.optional("total").number();
            params.optional("message").string();
        }
        Some("notifications/message") => {
            message.required("params");
            params.required("level").one_of(&LOG_LEVELS);
            params.required("data");
            params.optional("logger").string();
        }
        _ => {}
    }
}

/// Checks all of a reply but its id and its result, and gives the result.
pub fn envelope<'m>(reply: &Node<'m>) -> Node<'m> {
    reply.required("jsonrpc").one_of(&["2.0"]);
    reply.has_only(&["jsonrpc", "id", "result", "error"]);
    let result = reply.optional("result");
    let error = reply.optional("error");
    match (result.value, error.value) {
        (None, None) => result.fault("It is missing, and so is `error`."),
        (Some(Value::Null), Some(_)) => result.fault("A reply with `error` has no `result`, not even null."),
        (Some(_), Some(_)) => error.fault("A reply with `result` has no `error`, not even null."),
        _ => {}
    }
    let error = error.object();
    error.required("code").must_be("a whole number", is_safe_integer);
    error.required("message").string();
    result.object()
}

/// Returns whether the result is the request's last, and not a round of questions.
pub fn result(method: &str, result: &Node, era: Era) -> bool {
    let meta = result.optional("_meta").object();
    token(meta.optional("progressToken"));
    if era == Era::Stateless {
        if result.required("resultType").one_of(&["complete", "input_required"]) == Some("input_required") {
            questions(result);
            return false;
        }
        if method.ends_with("/list") || ["server/discover", "resources/read"].contains(&method) {
            result.required("ttlMs").must_be("a whole number", is_safe_integer);
            result.required("cacheScope").one_of(&["private", "public"]);
        }
    }
    if method.ends_with("/list") {
        result.optional("nextCursor").string();
    }
    match method {
        "initialize" => initialization(result),
        "server/discover" => discovery(result),
        "tools/list" => {
            for item in result.required("tools").items() {
                tool(&item.object(), era);
            }
        }
        "tools/call" => tool_result(result, era),
        "resources/list" => {
            for item in result.required("resources").items() {
                resource(&item.object());
            }
        }
        "resources/templates/list" => {
            for item in result.required("resourceTemplates").items() {
                template(&item.object());
            }
        }
        "resources/read" => {
            for item in result.required("contents").items() {
                resource_contents(&item.object());
            }
        }
        "prompts/list" => {
            for item in result.required("prompts").items() {
                prompt(&item.object());
            }
        }
        "prompts/get" => filled_prompt(result),
        "completion/complete" => completion(&result.required("completion").object()),
        "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
            result.has_only(&["_meta", "resultType"]);
        }
        _ => {}
    }
    true
}

/// An id, or a token of progress.
fn token(token: Node) {
    token.must_be("a string or a whole number", |value| value.is_string() || is_safe_integer(value));
}

fn questions(result: &Node) {
    let state = result.optional("requestState").string();
    let mut has_question = false;
    for (_, question) in result.optional("inputRequests").members() {
        question.object().required("method").string();
        has_question = true;
    }
    if !has_question && state.is_none() {
        result.fault_below("/inputRequests", "It is missing or empty, and there is no `requestState`.");
    }
}

fn initialization(result: &Node) {
    result.required("protocolVersion").one_of(&HANDSHAKE_REVISIONS);
    result.optional("instructions").string();
    let offered = result.required("capabilities").object();
    capabilities(&offered);
    let tasks = offered.optional("tasks").object();
    tasks.optional("list").object();
    tasks.optional("cancel").object();
    tasks.optional("requests").object().optional("tools").object().optional("call").object();
    let server = result.required("serverInfo").object();
    named(&server);
    server.required("version").string();
    server.optional("websiteUrl").string();
}

fn discovery(result: &Node) {
    for version in result.required("supportedVersions").items() {
        version.string();
    }
    result.optional("instructions").string();
    capabilities(&result.required("capabilities").object());
}

fn capabilities(offered: &Node) {
    for key in ["tools", "prompts", "resources"] {
        offered.optional(key).object().optional("listChanged").boolean();
    }
    offered.optional("resources").optional("subscribe").boolean();
    offered.optional("logging").object();
    offered.optional("completions").object();
    for key in ["experimental", "extensions"] {
        for (_, settings) in offered.optional(key).members() {
            settings.object();
        }
    }
}

/// What a server, a tool, a resource and a prompt have in common.
fn named(item: &Node) {
    item.required("name").string();
    item.optional_strings(&["title", "description"]);
    for icon in item.optional("icons").items().map(Node::object) {
        icon.required("src").string();
        icon.optional("mimeType").string();
        icon.optional("theme").one_of(&["light", "dark"]);
        for size in icon.optional("sizes").items() {
            size.string();
        }
    }
}

fn tool(tool: &Node, era: Era) {
    named(tool);
    tool.optional("_meta").object();
    let hints = tool.optional("annotations").object();
    hints.optional("title").string();
    hints.optional_booleans(&["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]);
    let input = tool.required("inputSchema").object();
    let output = tool.optional("outputSchema").object();
    input.optional("$schema").string();
    output.optional("$schema").string();
    match era {
        Era::Handshake => {
            object_schema(&input);
            object_schema(&output);
            tool.optional("execution").object().optional("taskSupport").one_of(&[
                "required",
                "optional",
                "forbidden",
            ]);
        }
        Era::Stateless => {
            input.required("type").one_of(&["object"]);
            header_arguments(&input);
        }
    }
    // TypeScript's SDK compiles each output schema as it reads the list.
    for (path, message) in output.value.map(json_schema::output_flaws).unwrap_or_default() {
        output.fault_below(&path, message);
    }
}

fn object_schema(schema: &Node) {
    schema.required("type").one_of(&["object"]);
    for (_, property) in schema.optional("properties").members() {
        property.object();
    }
    for name in schema.optional("required").items() {
        name.string();
    }
}

/// The SDKs drop a tool that asks for a header which they cannot send.
fn header_arguments(input: &Node) {
    let mut names = HashSet::new();
    for part in input.value.map(json_schema::subschemas).unwrap_or_default() {
        let Some(header) = part.schema.get(HEADER_KEYWORD) else { continue };
        let name = header.as_str().unwrap_or_default();
        let is_scalar = ["string", "integer", "boolean"].iter().any(|kind| part.schema["type"] == *kind);
        let problem = if !part.is_property || !is_scalar {
            "Only a property that is a string, an integer or a boolean, reached by `properties` alone, may have it."
        } else if name.is_empty() || !is_plain(name, "!#$%&'*+-.^_`|~") {
            "It must be the name of an HTTP header."
        } else if !names.insert(name.to_lowercase()) {
            "Another property names the same header."
        } else {
            continue;
        };
        input.fault_below(&format!("{}/{HEADER_KEYWORD}", part.path), problem);
    }
}

fn tool_result(result: &Node, era: Era) {
    for block in result.required("content").items() {
        content_block(&block.object());
    }
    result.optional("isError").boolean();
    if era == Era::Handshake {
        result.optional("structuredContent").object();
    }
}

/// Checks the result of a tool that lists `output_schema`.
pub fn structured_content(result: &Node, output_schema: &Value, era: Era) {
    let is_error = result.optional("isError").value == Some(&Value::Bool(true));
    let structure = result.optional("structuredContent");
    match structure.value {
        None if !is_error => structure.fault("It is missing, although the tool has an `outputSchema`."),
        // Version 1 of TypeScript's SDK holds a failure to the schema too.
        Some(value) if !is_error || era == Era::Handshake => {
            for (path, message) in json_schema::mismatches(output_schema, value) {
                structure.fault_below(&path, format!("It breaks the tool's `outputSchema`: {message}."));
            }
        }
        _ => {}
    }
}

fn content_block(block: &Node) {
    match block.required("type").one_of(&["text", "image", "audio", "resource_link", "resource"]) {
        Some("text") => {
            block.required("text").string();
        }
        Some("image" | "audio") => {
            base64(block.required("data"));
            block.required("mimeType").string();
        }
        Some("resource_link") => resource(block),
        Some("resource") => resource_contents(&block.required("resource").object()),
        _ => {}
    }
    annotated(block);
}

fn annotated(item: &Node) {
    item.optional("_meta").object();
    let annotations = item.optional("annotations").object();
    for role in annotations.optional("audience").items() {
        role.one_of(&ROLES);
    }
    let is_fraction = |value: &Value| value.as_f64().is_some_and(|number| (0.0..=1.0).contains(&number));
    annotations.optional("priority").must_be("a number from 0 to 1", is_fraction);
    annotations.optional("lastModified").must_be("a time with a zone, such as 2026-01-31T12:00:00Z", is_time);
}

fn is_time(value: &Value) -> bool {
    static TIME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let hours = "([01][0-9]|2[0-3]):[0-5][0-9]";
        Regex::new(&format!(
            r"^([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})T{hours}:[0-5][0-9](\.[0-9]+)?(Z|[+-]{hours})$"
        ))
        .ok()
    });
    let parts = value.as_str().zip(TIME.as_ref()).and_then(|(text, time)| time.captures(text));
    parts.is_some_and(|parts| parts[1].parse::<jiff::civil::Date>().is_ok())
}

fn base64(data: Node) {
    data.must_be("plain base64", |value| value.as_str().is_some_and(json_schema::is_base64));
}

fn resource(resource: &Node) {
    named(resource);
    resource.required("uri").string();
    resource.optional("mimeType").string();
    resource.optional("size").must_be("a whole number", is_integer);
    annotated(resource);
}

fn template(template: &Node) {
    named(template);
    template.required("uriTemplate").string();
    template.optional("mimeType").string();
    annotated(template);
}

fn resource_contents(contents: &Node) {
    contents.required("uri").string();
    contents.optional("mimeType").string();
    contents.optional("_meta").object();
    let text = contents.optional("text");
    let blob = contents.optional("blob");
    match (text.value, blob.value) {
        (Some(Value::String(_)), _) => {}
        (None, None) => text.fault("It is missing, and so is `blob`."),
        (Some(_), None | Some(Value::Null)) => {
            text.string();
        }
        _ => base64(blob),
    }
}

fn prompt(prompt: &Node) {
    named(prompt);
    prompt.optional("_meta").object();
    for argument in prompt.optional("arguments").items().map(Node::object) {
        argument.required("name").string();
        argument.optional("description").string();
        argument.optional("title").must_be("a string", |title| title.is_string() || title.is_null());
        argument.optional("required").boolean();
    }
}

fn filled_prompt(result: &Node) {
    result.optional("description").string();
    for message in result.required("messages").items().map(Node::object) {
        message.required("role").one_of(&ROLES);
        content_block(&message.required("content").object());
    }
}

fn completion(completion: &Node) {
    for (at, value) in completion.required("values").items().enumerate() {
        if at == MAX_COMPLETIONS {
            value.fault(format!("There may be {MAX_COMPLETIONS} values at most."));
        }
        value.string();
    }
    completion.optional("total").must_be("a whole number", is_safe_integer);
    completion.optional("hasMore").boolean();
}
