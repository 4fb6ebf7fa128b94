//! Tools and results, laid out for a person.

use std::time::Duration;

use common::connect::Listing;
use common::paging::json_size;
use common::text::{clip, one_line};
use common::{Members, json};
use serde_json::Value;

use crate::conformance::Rejection;
use crate::session::Session;
use common::console::forms::Field;
use common::console::style::{self, Ink};

const MAX_NESTING: usize = 3;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn greeting(session: &Session) -> String {
    let identity = &session.connection.identity;
    let name = Some(identity.name()).filter(|name| !name.is_empty()).unwrap_or(&session.definition.id);
    let version = identity.server_info.get("version").map(text).unwrap_or_default();
    let how = format!(
        "{}, protocol {}, ready in {}",
        identity.transport,
        identity.protocol_version,
        style::time(session.start_time)
    );
    format!("{} {} {}", Ink::Green.on("●"), Ink::Bold.on(format!("{name} {version}")), Ink::Dim.on(how))
}

/// What an item is, in one line.
pub fn about(item: &Value) -> String {
    one_line(
        [&item["description"], &item["title"], &item["name"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default(),
    )
}

pub fn list(listing: Listing, items: &[Value]) -> String {
    let title = ["Tools", "Prompts", "Resources", "Resource templates"][listing as usize];
    let width =
        items.iter().map(|item| text(&item[listing.name_key()]).chars().count()).max().unwrap_or(0).min(40);
    let row = |item: &Value| {
        format!(
            "\n  {}  {}",
            Ink::Cyan.on(format!("{:width$}", text(&item[listing.name_key()]))),
            Ink::Plain.on(clip(&about(item), 100))
        )
    };
    format!(
        "{}{}",
        Ink::Bold.on(format!("{title} ({})", items.len())),
        items.iter().map(row).collect::<String>()
    )
}

pub fn tool(tool: &Value) -> String {
    let hints = [
        ("readOnlyHint", "read-only"),
        ("destructiveHint", "destructive"),
        ("idempotentHint", "idempotent"),
        ("openWorldHint", "open world"),
    ];
    let hints: Vec<_> =
        hints.into_iter().filter(|(key, _)| tool["annotations"][key] == true).map(|(_, word)| word).collect();
    let mut lines = vec![format!("{} {}", Ink::Bold.on(text(&tool["name"])), Ink::Dim.on(hints.join(", ")))];
    lines.extend(tool["description"].as_str().map(|description| Ink::Plain.on(description.trim())));
    arguments(Field::root(&tool["inputSchema"]), 1, &mut lines);
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

fn arguments(field: Field, depth: usize, lines: &mut Vec<String>) {
    for (name, member) in field.members() {
        let (indent, need) =
            ("  ".repeat(depth), if member.is_required { Ink::Red.on("*") } else { String::new() });
        let summary = Ink::Yellow.on(format!("({})", member.summary()));
        lines.push(format!(
            "{indent}{}{need} {summary} {}",
            Ink::Cyan.on(name),
            Ink::Plain.on(member.description())
        ));
        if depth < MAX_NESTING {
            arguments(member.item().unwrap_or(member), depth + 1, lines);
        }
    }
}

pub fn is_error(result: &Members) -> bool {
    result.get("isError") == Some(&Value::Bool(true))
}

/// The last line of any result.
pub fn outcome(result: &Members, elapsed: Duration, is_rejected: bool) -> String {
    let bytes = json_size(result);
    let measure = Ink::Dim.on(format!("{}, {}", style::time(elapsed), style::size(bytes)));
    let verdict = if is_rejected {
        Ink::Red.on("✗ Some clients will fail with this server")
    } else if is_error(result) {
        Ink::Red.on("✗ The tool reports an error")
    } else {
        Ink::Green.on("✓")
    };
    format!("{verdict} {measure}")
}

/// A rejected message's faults by their paths, and then what came.
pub fn rejection(rejection: &Rejection) -> String {
    let subject = match rejection.method.as_str() {
        "" => "a message".to_owned(),
        method => format!("a message for `{method}`"),
    };
    let mut lines = vec![format!(
        "{}   {}",
        Ink::Red.on("error"),
        Ink::Plain.on(format!("Strict clients reject {subject}."))
    )];
    for fault in &rejection.faults {
        let place =
            if fault.path.is_empty() { String::new() } else { Ink::Cyan.on(format!("{}: ", fault.path)) };
        lines.push(format!("          {place}{}", Ink::Plain.on(&fault.message)));
    }
    lines.push(Ink::Dim.on(format!("          ← {}", rejection.received)));
    lines.join("\n")
}

/// Of a tool, a resource or a prompt.
pub fn result(result: &Members) -> String {
    // A member that should be a list and is none is still shown.
    let all = |key: &str| match result.get(key) {
        Some(Value::Array(items)) => items.iter(),
        other => other.map(std::slice::from_ref).unwrap_or_default().iter(),
    };
    let mut parts: Vec<_> = all("content").chain(all("contents")).map(block).collect();
    parts.extend(all("messages").map(|message| {
        format!("{} {}", Ink::Bold.on(format!("{}:", text(&message["role"]))), block(&message["content"]))
    }));
    if let Some(structure) =
        result.get("structuredContent").map(style::json).filter(|structure| !parts.contains(structure))
    {
        parts.push(format!("{} {structure}", Ink::Dim.on("structuredContent:")));
    }
    if parts.is_empty() { Ink::Dim.on("(no content)") } else { json::restore_digits(parts.join("\n")) }
}

fn block(block: &Value) -> String {
    let label = |size: String| {
        let words = [text(&block["type"]), text(&block["uri"]), text(&block["mimeType"]), &size];
        Ink::Magenta.on(format!("[{}]", one_line(&words.join(" "))))
    };
    let body = |words: &str| match json::parse_keeping_digits(words) {
        Ok(value) if value.is_object() || value.is_array() => style::json(&value),
        _ => Ink::Plain.on(words),
    };
    match (block["text"].as_str(), block["data"].as_str().or(block["blob"].as_str())) {
        _ if block["resource"].is_object() => self::block(&block["resource"]),
        (Some(words), _) if block["uri"].is_string() => format!("{}\n{}", label(String::new()), body(words)),
        (Some(words), _) => body(words),
        (_, Some(base64)) => label(style::size(base64.trim_end_matches('=').len() * 3 / 4)),
        _ if block["uri"].is_string() => label(String::new()),
        _ => style::json(block),
    }
}
