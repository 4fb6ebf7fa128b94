//! `--help`, from the same schemas that parse the options.

use serde_json::Value;

use super::Entry;
use crate::schema::{self, Schema};
use crate::serve::tool::Spec;
use crate::slon;

const WIDTH: usize = 100;

/// One option or argument, for a person.
pub(super) struct Row {
    pub name: String,
    pub kind: String,
    /// `required`, a value, or nothing.
    pub default: String,
    pub description: String,
}

/// The members of `schema`; those of a nested map follow it as `name.member`.
pub(super) fn rows(schema: &Schema) -> Vec<Row> {
    let mut found = Vec::new();
    for (name, member) in schema::properties(schema).filter(|(_, member)| !member.contains_key("x-unlisted"))
    {
        let default = match member.get("default") {
            _ if schema::strings(schema, "required").any(|required| required == name) => {
                "required".to_owned()
            }
            Some(Value::String(text)) => text.clone(),
            Some(value) => slon::to_string(value),
            None => String::new(),
        };
        let mut description = schema::text(member, "description").to_owned();
        for other in schema::strings(member, "x-aliases").chain(member.get("x-env").and_then(Value::as_str)) {
            description += &format!(" Also `{other}`.");
        }
        found.push(Row {
            name: name.to_owned(),
            kind: kind(member),
            default,
            description: description.trim().into(),
        });
        let nested = member.get("items").and_then(Value::as_object).unwrap_or(member);
        found.extend(
            rows(nested)
                .into_iter()
                .filter(|_| !member.contains_key("x-brief"))
                .map(|row| Row { name: format!("{name}.{}", row.name), ..row }),
        );
    }
    found
}

fn kind(member: &Schema) -> String {
    match schema::text(member, "type") {
        _ if member.contains_key("enum") => schema::strings(member, "enum").collect::<Vec<_>>().join(", "),
        "array" => "list".to_owned(),
        "object" => "map".to_owned(),
        "string" => "text".to_owned(),
        other => other.to_owned(),
    }
}

pub fn overview(entries: &[Entry]) -> String {
    let (servers, others): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.is_server());
    let listed = |entries: Vec<&Entry>| {
        columns(
            entries
                .into_iter()
                .map(|entry| (entry.about.name.to_owned(), entry.about.summary.to_owned()))
                .collect(),
        )
    };
    format!(
        "mini-a {}: a suite of MCP servers

Usage:
  mini-a key=value ...                    talk to the agent; `mini-a console --help` lists the options
  mini-a onport=8888 key=value ...        the same in a browser; `mini-a webui --help`
  mini-a goal=\"...\" key=value ...         work one goal; `mini-a goal --help` lists the options
  mini-a --agent|--skill|--command|--hook print an example of such a file
  mini-a <server> key=value ...           serve on STDIO, or on HTTP with onport=N
  mini-a <server> ... -- TOOL key=value   make one call and print its result
  mini-a <server> --help                  its options, tools and examples
  mini-a setup <client> <server> ...      print or write the entry with which a client starts it
  mini-a doctor [<server> key=value ...]  check options, backends, model and sandbox
  mini-a completions bash|zsh|fish        print a shell's completion script
  mini-a catalog [out=FOLDER]             describe every server as YAML, or write that with schemas and pages

Servers:
{}
Other modes:
{}",
        env!("CARGO_PKG_VERSION"),
        listed(servers),
        listed(others)
    )
}

pub(super) fn server(entry: &Entry) -> String {
    let name = entry.about.name;
    let tools = (entry.tools)().into_iter().map(|tool| (tool.name, tool.description));
    let tools =
        format!("Tools (mini-a {name} -- TOOL --help shows the arguments):\n{}\n", columns(tools.collect()));
    let examples: String =
        entry.about.examples.iter().map(|words| format!("  mini-a {name} {words}\n")).collect();
    format!(
        "mini-a {name}: {}\n\nOptions (key=value, or MINI_A_<KEY> in the environment):\n{}\n{}Examples:\n{examples}",
        entry.about.summary,
        described(&entry.options()),
        if entry.is_server() { &tools } else { "" },
    )
}

pub(super) fn tool(tool: &Spec) -> String {
    format!("{}: {}\n\nArguments (key=value):\n{}", tool.name, tool.description, described(&tool.input))
}

pub fn described(schema: &Schema) -> String {
    let rows = rows(schema).into_iter().map(|row| {
        let default = match row.default.as_str() {
            "" => String::new(),
            "required" => "; required".to_owned(),
            value => format!("; default {value}"),
        };
        (row.name, format!("[{}{default}] {}", row.kind, row.description))
    });
    columns(rows.collect())
}

/// Names on the left, and their texts wrapped on the right.
fn columns(rows: Vec<(String, String)>) -> String {
    let indent = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0) + 3;
    let mut text = String::new();
    for (name, description) in rows {
        let mut line = format!("{:indent$}", format!("  {name}"));
        for word in description.split_whitespace() {
            if line.len() + word.len() >= WIDTH {
                text += &format!("{line}\n");
                line = " ".repeat(indent);
            }
            line += &format!(" {word}");
        }
        text += &format!("{line}\n");
    }
    text
}
