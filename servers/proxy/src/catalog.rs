//! The tools of one server, and which of them may be used.

use std::sync::{Arc, OnceLock};

use common::connect::{spells_out, tool_globs};
use common::{Error, Result};
use globset::GlobSet;
use serde_json::{Map, Value, json};

use crate::guard::Guard;
use crate::search::Terms;

pub struct Tool {
    pub name: String,
    /// As the server lists it, mended where a client would refuse it.
    pub listed: Value,
    /// Which of this program's servers has it, or empty.
    pub server: &'static str,
    pub is_allowed: bool,
    /// The filters allow it, but it is for an MCP App's own page to call, and not for a model.
    pub is_for_apps: bool,
    pub terms: OnceLock<Terms>,
}

#[derive(Default)]
pub struct Catalog {
    pub tools: Vec<Arc<Tool>>,
    pub hash: u64,
}

impl Catalog {
    pub fn new(listed: Vec<Value>, server: &'static str, allows: impl Fn(&str, &Value) -> bool) -> Catalog {
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        let tool = |mut listed: Value| {
            hash.update(listed.to_string().as_bytes());
            listed.as_object_mut().into_iter().for_each(mend);
            let name = listed["name"].as_str().unwrap_or_default().to_owned();
            let passes = allows(&name, &listed);
            let audience = listed["_meta"]["ui"]["visibility"].as_array();
            let is_for_models =
                audience.is_none_or(|audience| audience.iter().any(|reader| reader == "model"));
            Arc::new(Tool {
                is_allowed: passes && is_for_models,
                is_for_apps: passes && !is_for_models,
                server,
                name,
                listed,
                terms: OnceLock::new(),
            })
        };
        Catalog { tools: listed.into_iter().map(tool).collect(), hash: hash.digest() }
    }

    pub fn allowed(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.iter().filter(|tool| tool.is_allowed)
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

impl Tool {
    pub fn description(&self) -> &str {
        self.listed["description"].as_str().unwrap_or_default()
    }

    pub fn schema(&self) -> &Value {
        &self.listed["inputSchema"]
    }

    pub fn hints(&self, hint: &str) -> bool {
        self.listed["annotations"][hint] == true
    }
}

/// One tool that breaks the protocol's own schema makes most clients drop the whole list.
fn mend(tool: &mut Map<String, Value>) {
    tool.retain(|key, value| match key.as_str() {
        "description" | "title" => value.is_string(),
        "inputSchema" | "annotations" | "_meta" => value.is_object(),
        "outputSchema" => value["type"] == "object" && !has_loose_reference(value, value),
        _ => !value.is_null(),
    });
    if let Some(Value::Object(annotations)) = tool.get_mut("annotations") {
        annotations.retain(|key, value| {
            if key == "title" { value.is_string() } else { !key.ends_with("Hint") || value.is_boolean() }
        });
    }
    let Value::Object(schema) = tool.entry("inputSchema").or_insert_with(|| json!({})) else { return };
    schema.insert("type".into(), "object".into());
    schema.retain(|key, value| match key.as_str() {
        "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        "properties" => value.is_object(),
        _ => true,
    });
    if let Value::Object(members) = schema.entry("properties").or_insert_with(|| json!({})) {
        members.retain(|_, member| *member != false);
        members
            .values_mut()
            .filter(|member| !member.is_object())
            .for_each(|member| *member = json!({"description": "Any JSON value."}));
    }
}

fn has_loose_reference(schema: &Value, root: &Value) -> bool {
    let is_loose = |path: &str| path.strip_prefix('#').and_then(|path| root.pointer(path)).is_none();
    match schema {
        Value::Object(members) => {
            schema["$ref"].as_str().is_some_and(is_loose)
                || members.values().any(|inner| has_loose_reference(inner, root))
        }
        Value::Array(items) => items.iter().any(|inner| has_loose_reference(inner, root)),
        _ => false,
    }
}

/// The names of a connection that follow from the options alone.
#[derive(Clone, Copy)]
pub struct Ids<'i> {
    pub all: [&'i str; 3],
    /// The one of them that was made from a command or an address, and that the operator has not chosen.
    pub derived: Option<&'i str>,
}

/// Globs of tools, in any letter case. One may name its connection, as `wiki/*` does and `wiki*` does not.
#[derive(Clone)]
pub struct Patterns {
    bare: GlobSet,
    qualified: GlobSet,
    /// The globs of `qualified`, as they were written.
    written: Vec<String>,
}

fn spellings(connection: &str, tool: &str) -> [String; 2] {
    [format!("{connection}/{tool}"), format!("{connection}__{tool}")]
}

impl Patterns {
    pub fn new(option: &str, patterns: &[String]) -> Result<Patterns> {
        let is_qualified = |pattern: &&String| pattern.contains('/') || pattern.contains("__");
        let written: Vec<_> = patterns.iter().filter(is_qualified).cloned().collect();
        Ok(Patterns {
            bare: tool_globs(option, patterns).map_err(Error::option)?,
            qualified: tool_globs(option, &written).map_err(Error::option)?,
            written,
        })
    }

    /// For rules that deny. `connection` holds the names of one connection.
    fn cover(&self, connection: &[&str], tool: &str) -> bool {
        let mut qualified = connection.iter().flat_map(|name| spellings(name, tool));
        self.bare.is_match(tool) || qualified.any(|spelling| self.qualified.is_match(spelling))
    }

    /// For rules that allow.
    pub fn grant(&self, connection: Ids, tool: &str) -> bool {
        self.bare.is_match(tool) || self.grant_qualified(connection, tool)
    }

    fn grant_qualified(&self, connection: Ids, tool: &str) -> bool {
        connection.all.into_iter().any(|id| {
            let mut matches = spellings(id, tool).into_iter().flat_map(|name| self.qualified.matches(name));
            matches.any(|at| connection.derived != Some(id) || spells_out(&self.written[at], id))
        })
    }
}

/// What the rules say of one name. Of several names for one thing, the greatest verdict counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unnamed,
    Allowed,
    Denied,
}

#[derive(Clone)]
pub struct Filter {
    pub allow: Option<Patterns>,
    pub deny: Patterns,
    pub guard: Option<Arc<dyn Guard>>,
}

impl Filter {
    /// `own_names` are spellings of the name that the server gives itself, which can only count against it.
    pub fn verdict(&self, connection: Ids, own_names: &[&str], name: &str) -> Verdict {
        if self.deny.cover(&connection.all, name) || self.deny.cover(own_names, name) {
            Verdict::Denied
        } else if self.allow.as_ref().is_some_and(|allow| allow.grant(connection, name)) {
            Verdict::Allowed
        } else {
            Verdict::Unnamed
        }
    }

    /// For a name that may be a path. A resource called `wiki/a.md` is not thereby of the connection `wiki`.
    pub fn verdict_on_label(&self, connection: Ids, own_names: &[&str], label: &str) -> Verdict {
        let is_of_connection =
            || self.allow.as_ref().is_some_and(|allow| allow.grant_qualified(connection, label));
        match self.verdict(connection, own_names, label) {
            Verdict::Allowed if label.contains('/') && !is_of_connection() => Verdict::Unnamed,
            verdict => verdict,
        }
    }

    pub fn admits(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Allowed || (verdict == Verdict::Unnamed && self.allow.is_none())
    }

    pub fn has_rules(&self) -> bool {
        self.allow.is_some() || !self.deny.bare.is_empty()
    }
}
