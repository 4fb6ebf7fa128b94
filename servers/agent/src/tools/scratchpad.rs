//! The store of kept results under AURA's eight tool names.

use common::Members;
use model::ToolSpec;
use proxy_server::{Hub, Subject};
use serde_json::{Value, json};

use super::Globs;

const BYTES_A_TOKEN: usize = 4;
const USUAL_MIN_TOKENS: usize = 5120;

/// The name, which is also the operation's; what it does; its arguments besides `file`.
const TOOLS: [(&str, &str, &[&str]); 8] = [
    ("head", "The first lines of a scratchpad file.", &["lines"]),
    ("slice", "The lines of a scratchpad file from `start` to `end`, counted from 1.", &["start", "end"]),
    ("grep", "The lines of a scratchpad file that match a regex.", &["pattern", "context", "offset"]),
    ("schema", "The shape of a scratchpad file's JSON.", &["path"]),
    ("item_schema", "The keys that the items of a JSON list have.", &["path", "offset", "limit"]),
    ("get_in", "The JSON value at a path, such as items.0.name.", &["path", "offset", "limit"]),
    ("iterate_over", "Chosen fields of each item of a JSON list.", &["path", "fields", "offset", "limit"]),
    ("read", "A whole scratchpad file, a page at a time. Prefer the other tools.", &["offset"]),
];

pub struct Scratchpad {
    /// The connection, a glob of its tools, and the tokens from which their results are kept, if not the usual. The longest glob is first.
    pub thresholds: Vec<(String, Globs, Option<usize>)>,
    pub extraction_tokens: usize,
}

impl Scratchpad {
    pub fn specs() -> Vec<ToolSpec> {
        let known = Hub::reader_schema();
        let spec = |(name, description, arguments): (&str, &str, &[&str])| {
            let member = |key: &&str| {
                let kind = known["properties"][key]["type"].as_str().unwrap_or("integer");
                let listed =
                    json!({"type": "string", "description": "Comma-separated, such as id,owner.login"});
                (key.to_string(), if *key == "fields" { listed } else { json!({"type": kind}) })
            };
            let file = ("file".to_owned(), json!({"type": "string", "description": "The file_id"}));
            let members: Members = [file].into_iter().chain(arguments.iter().map(member)).collect();
            let schema = json!({"type": "object", "properties": members, "required": ["file"]});
            ToolSpec { name: name.to_owned(), description: description.to_owned(), schema }
        };
        TOOLS.map(spec).into()
    }

    pub fn has_tool(name: &str) -> bool {
        TOOLS.iter().any(|(tool, ..)| *tool == name)
    }

    /// The arguments of `readresult`, if `name` is one of the eight.
    pub fn reading(&self, name: &str, given: &Members) -> Option<Members> {
        let (op, ..) = TOOLS.iter().find(|(own, ..)| *own == name)?;
        let translated = |(key, value): (&String, &Value)| match (key.as_str(), value) {
            ("file" | "file_id", _) => Some(("resultFile".to_owned(), value.clone())),
            ("fields", Value::String(list)) => Some((key.clone(), list.split(',').map(str::trim).collect())),
            // The shape has a depth of its own.
            ("max_depth", _) => None,
            _ => Some((key.clone(), value.clone())),
        };
        let fixed = [
            ("op", json!(op)),
            ("action", json!("readresult")),
            ("maxBytes", json!(self.extraction_tokens * BYTES_A_TOKEN)),
        ];
        Some(
            given
                .iter()
                .filter_map(translated)
                .chain(fixed.map(|(key, value)| (key.to_owned(), value)))
                .collect(),
        )
    }

    /// In bytes.
    pub fn threshold(&self, tool: Subject) -> usize {
        let applies = |(connection, globs, _): &&(String, Globs, Option<usize>)| {
            connection == tool.connection && globs.matching(&[tool.name]).is_some()
        };
        let tokens = self.thresholds.iter().find(applies).and_then(|(.., tokens)| *tokens);
        tokens.unwrap_or(USUAL_MIN_TOKENS).saturating_mul(BYTES_A_TOKEN).max(1)
    }

    pub fn pointer(handle: &str) -> String {
        format!(
            "[scratchpad: file_id={handle}] The result is large. Explore it with `schema`, `grep`, `get_in` and the like."
        )
    }
}
