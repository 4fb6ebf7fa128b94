//! What a tool's listing costs, and what in it some client or model provider refuses.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use crate::paging::json_size;
use crate::text::is_plain;

/// For an estimate.
pub const BYTES_A_TOKEN: usize = 4;
const MAX_NAME: usize = 64;
/// Those that Gemini takes.
const SAFE_FORMATS: [&str; 6] = ["date-time", "enum", "int32", "int64", "float", "double"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Some client drops the tool, or all tools.
    Error,
    Warning,
}

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub rule: &'static str,
    /// A tool's name, and a JSON Pointer into its listing. Without a name, the pointer is into the handshake's result.
    pub tool: String,
    pub path: String,
    pub message: Cow<'static, str>,
}

struct Walk<'t> {
    tool: &'t str,
    found: Vec<Finding>,
}

/// What a model is sent of it in every request.
pub fn sent_bytes(tool: &Value) -> usize {
    json_size(&[&tool["name"], &tool["description"], &tool["inputSchema"]])
}

/// The tools of a server's list, each once, and what is found in them.
pub fn check(pages: &[Vec<Value>], is_hidden: impl Fn(&str) -> bool) -> (Vec<Value>, Vec<Finding>) {
    // Pages may overlap when the list changes between them.
    let (mut tools, mut found, mut first_seen) = (Vec::new(), Vec::new(), HashMap::new());
    for (page, tool) in
        pages.iter().enumerate().flat_map(|(at, page)| page.iter().map(move |tool| (at, tool)))
    {
        let name = tool["name"].as_str().unwrap_or_default();
        match first_seen.insert(name, (page, tool)) {
            _ if is_hidden(name) => {}
            None => tools.push(tool.clone()),
            Some((earlier, same)) if earlier != page && same == tool => {}
            Some(_) => found.push(duplicate(name)),
        }
    }
    found.extend(tools.iter().flat_map(findings));
    (tools, found)
}

fn duplicate(name: &str) -> Finding {
    let message = "Two tools have this name. Providers refuse that.";
    Finding {
        severity: Severity::Error,
        rule: "duplicate",
        tool: name.to_owned(),
        path: "/name".to_owned(),
        message: message.into(),
    }
}

fn findings(tool: &Value) -> Vec<Finding> {
    use Severity::{Error, Warning};
    let name = tool["name"].as_str().unwrap_or_default();
    let mut walk = Walk { tool: name, found: Vec::new() };
    let is_portable = (1..=MAX_NAME).contains(&name.len()) && is_plain(name, "_-");
    let (input, output) = (&tool["inputSchema"], tool.get("outputSchema"));
    let is_union = ["anyOf", "oneOf", "allOf"].iter().any(|key| input.get(key).is_some());
    let is_undescribed = tool["description"].as_str().is_none_or(|text| text.trim().is_empty());
    let root = "The root must have the type object.";
    walk.note(
        "/name",
        [(!is_portable, Error, "name", "Providers take only letters, digits, `_` and `-`, 64 at most.")],
    );
    walk.note(
        "/description",
        [(is_undescribed, Warning, "description", "A model has no description to go by.")],
    );
    walk.note(
        "/inputSchema",
        [
            (input["type"] != "object", Error, "root", root),
            (is_union, Error, "root-union", "Claude and OpenAI refuse anyOf, oneOf and allOf at the root."),
            (
                !input["properties"].is_object(),
                Warning,
                "properties",
                "OpenAI wants `properties`, even if it is empty.",
            ),
        ],
    );
    walk.note(
        "/outputSchema",
        [(output.is_some_and(|output| output["type"] != "object"), Error, "root", root)],
    );
    if input.is_object() {
        walk.schema(input, "/inputSchema", true);
    }
    output.into_iter().for_each(|output| walk.schema(output, "/outputSchema", false));
    walk.found
}

impl Walk<'_> {
    fn note<const N: usize>(&mut self, path: &str, rules: [(bool, Severity, &'static str, &'static str); N]) {
        let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
        self.found.extend(broken.map(|(_, severity, rule, message)| Finding {
            severity,
            rule,
            tool: self.tool.to_owned(),
            path: path.to_owned(),
            message: message.into(),
        }));
    }

    /// Only an input schema reaches a model's provider.
    fn schema(&mut self, schema: &Value, path: &str, is_input: bool) {
        use Severity::{Error, Warning};
        let has = |keys: &[&str]| keys.iter().any(|key| schema.get(key).is_some());
        let all = |key: &str| schema[key].as_array().into_iter().flatten();
        let is_nullable = schema["type"].is_array()
            || has(&["nullable"])
            || all("anyOf").chain(all("oneOf")).any(|choice| choice["type"] == "null");
        let is_untyped =
            schema.is_object() && !has(&["type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"]);
        let odd_format = schema["format"].as_str().is_some_and(|format| {
            if is_input { !SAFE_FORMATS.contains(&format) } else { format.starts_with("uint") }
        });
        let lacks_member =
            all("required").any(|name| schema["properties"].get(name.as_str().unwrap_or_default()).is_none());
        self.note(
            path,
            [
                (
                    !schema.is_object(),
                    Error,
                    "boolean-schema",
                    "Claude Code drops every tool when a schema is not an object.",
                ),
                (
                    schema["type"] == "array" && !has(&["items", "prefixItems"]),
                    Error,
                    "items",
                    "VS Code and OpenAI refuse an array without `items`.",
                ),
                (
                    is_input && has(&["$ref"]),
                    Error,
                    "reference",
                    "Gemini and Zed refuse `$ref`. Inline the type.",
                ),
                (
                    is_input && has(&["$schema"]),
                    Warning,
                    "dialect",
                    "Some validators refuse a `$schema` that they do not know.",
                ),
                (
                    is_input && is_untyped,
                    Warning,
                    "untyped",
                    "Gemini and OpenAI's strict mode want a `type`.",
                ),
                (
                    is_input && is_nullable,
                    Warning,
                    "nullable",
                    "Some clients take one `type` only. Leave it out of `required` to make it optional.",
                ),
                (
                    odd_format,
                    Warning,
                    "format",
                    "Some providers refuse this `format`, and some validators log it.",
                ),
                (
                    is_input && has(&["exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
                    Warning,
                    "bound",
                    "Gemini refuses exclusive bounds and `multipleOf`.",
                ),
                (
                    is_input && all("enum").any(|value| !value.is_string()),
                    Warning,
                    "enum",
                    "Gemini takes only strings in an `enum`.",
                ),
                (
                    has(&["properties"]) && lacks_member,
                    Warning,
                    "required",
                    "`required` names a member that `properties` lacks.",
                ),
            ],
        );
        for key in ["properties", "patternProperties", "$defs", "definitions"] {
            for (name, member) in schema[key].as_object().into_iter().flatten() {
                self.schema(member, &format!("{path}/{key}/{name}"), is_input);
            }
        }
        for key in ["anyOf", "oneOf", "allOf", "prefixItems", "items"] {
            all(key)
                .enumerate()
                .for_each(|(at, choice)| self.schema(choice, &format!("{path}/{key}/{at}"), is_input));
        }
        // `{}` and `true` here only say that the map is open.
        if let Some(more) = schema
            .get("additionalProperties")
            .filter(|more| more.as_object().is_some_and(|own| !own.is_empty()))
        {
            self.schema(more, &format!("{path}/additionalProperties"), is_input);
        }
        if let Some(items) = schema.get("items").filter(|items| !items.is_array()) {
            self.schema(items, &format!("{path}/items"), is_input);
        }
    }
}
