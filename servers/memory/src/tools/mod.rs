//! Each tool's arguments, result and logic.

pub mod context;
mod document;
pub mod forget;
mod links;
pub mod maintain;
mod pack;
pub mod runtime;
pub mod search;
mod spaces;
pub mod write;

use common::text::{prefix_bytes, quoted};
use common::{Error, Members, Result, Tool, is_default};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::MemoryServer;
use crate::memory::Memory;
use crate::record::{DEFAULT_SPACE, Entry, Scope, Section, Tier};

pub use self::links::link_type;

const MAX_TAGS: usize = 50;
const MAX_LABEL_BYTES: usize = 200;
/// Of a value in a list.
const MAX_SHOWN_BYTES: usize = 2000;

/// `has_global` is false where only the session scope may be used.
pub fn all(has_global: bool) -> Vec<Tool<MemoryServer>> {
    let mut tools = vec![
        Tool::reads("memory_context", "Call first: what is known of the user, the project and the goal.")
            .shown_as(|context: &context::Context| context.text.clone())
            .blocking(|server: &MemoryServer, args, call| server.0.context(args, call)),
        Tool::reads("memory_search", "Find memories, best first. With no query, the latest.")
            .blocking(|server: &MemoryServer, args, call| server.0.search(args, call)),
        Tool::reads("memory_get", "Read one memory or document whole, with its history.")
            .blocking(|server: &MemoryServer, args, _| server.0.get(args)),
        Tool::reads("memory_related", "Follow a memory's links.").blocking(|server: &MemoryServer, args, _| server.0.related(args)),
        Tool::adds("memory_write", "Remember one self-contained fact. With `section` and no `kind`, it is working memory, which may be evicted.")
            .blocking(|server: &MemoryServer, args, call| server.0.write(args, call)),
        Tool::destroys("memory_forget", "Erase memories for good, with their history.")
            .blocking(|server: &MemoryServer, args, call| server.0.forget(args, call)),
        Tool::adds("memory_link", "Link two memories, by id or key.").blocking(|server: &MemoryServer, args, call| server.0.link(args, call)),
        Tool::destroys("memory_maintain", "Status; compact to the caps; sweep the expired; promote a session's sections.")
            .blocking(|server: &MemoryServer, args, call| server.0.maintain(args, call)),
        Tool::destroys("memory_pack", "Export all to a ZIP, or import one or a JSONL graph.")
            .blocking(|server: &MemoryServer, args, call| server.0.pack(args, call)),
        Tool::destroys("memory_dream", "Have a model merge duplicates, resolve contradictions and add insights. It can be undone.")
            .blocking(|server: &MemoryServer, args, call| Ok(server.0.dream(args, call)?.bounded())),
    ];
    if has_global {
        tools.extend([
            Tool::destroys("memory_runtime", "Edit the short notes that every conversation starts with: USER.md (the person) and MEMORY.md (project rules).")
                .blocking(|server: &MemoryServer, args, call| server.0.runtime(args, call)),
            Tool::adds("memory_document", "Longer project notes in Markdown. memory_search finds them.")
                .blocking(|server: &MemoryServer, args, call| server.0.document(args, call)),
            Tool::adds("memory_spaces", "Named groups of memories. Searches cover those that are on.")
                .blocking(|server: &MemoryServer, args, call| server.0.spaces(args, call)),
            Tool::adds("memory_review", "Have a model read a conversation, and file what is worth keeping.")
                .blocking(|server: &MemoryServer, args, call| server.0.review(args, call)),
        ]);
    }
    tools
}

/// A session's name, as any tool takes it.
#[derive(Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    #[schemars(length(max = 500))]
    pub session: Option<String>,
}

/// How a reply that is cut goes on.
#[derive(Default, Serialize, JsonSchema)]
pub struct More {
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// The arguments for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Members>,
}

impl More {
    fn at(offset: Option<usize>, args: &impl Serialize) -> More {
        let next = offset.map(|offset| {
            let mut next = serde_json::json!(args).as_object().cloned().unwrap_or_default();
            next.retain(|_, value| !value.is_null());
            next.insert("offset".into(), offset.into());
            next
        });
        More { truncated: next.is_some(), next }
    }
}

/// An entry as a reply has it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub value: String,
    /// `value` is a part. `memory_get` has the rest.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    pub at: String,
    pub tier: Tier,
    pub scope: Scope,
    /// Absent for the default space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section: Option<Section>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub stale: bool,
}

impl Memory {
    /// A long value is cut down to `span`, or to its start.
    pub fn shown(&self, entry: Entry, span: Option<std::ops::Range<usize>>) -> Shown {
        let stale = entry.is_stale(self.options.stale_days());
        let truncated = entry.value.len() > MAX_SHOWN_BYTES;
        let part = span.filter(|_| truncated).and_then(|span| entry.value.get(span)).unwrap_or(&entry.value);
        Shown {
            value: prefix_bytes(part, MAX_SHOWN_BYTES).to_owned(),
            scope: entry.scope(),
            at: entry.at.to_string(),
            expires_at: entry.expires_at.map(|end| end.to_string()),
            score: None,
            id: entry.id,
            key: entry.key,
            title: entry.title,
            tier: entry.tier,
            space: entry.space,
            kind: entry.kind,
            section: entry.section,
            tags: entry.tags,
            truncated,
            stale,
        }
    }
}

/// Spaces are the same in any letter case.
fn space_name(typed: &Option<String>) -> Result<Option<String>> {
    let name = typed.as_deref().map(|name| name.trim().to_lowercase());
    let is_plain = |name: &String| {
        (1..=64).contains(&name.chars().count())
            && name.chars().all(|c| c.is_alphanumeric() || " -_./".contains(c))
    };
    match name {
        Some(name) if !is_plain(&name) => {
            Err(Error::argument("A space's name has 1 to 64 letters, digits, spaces, `-`, `_`, `.` and `/`."))
        }
        name => Ok(name),
    }
}

/// As an entry has it.
fn stored_space(typed: &Option<String>) -> Result<Option<String>> {
    Ok(space_name(typed)?.filter(|name| name != DEFAULT_SPACE))
}

/// Trimmed, and each once in any letter case.
fn tags(typed: impl IntoIterator<Item = String>) -> Result<Vec<String>> {
    let mut all = Vec::<String>::new();
    for tag in typed.into_iter().map(|tag| tag.trim().to_owned()).filter(|tag| !tag.is_empty()) {
        if !all.iter().any(|known| known.to_lowercase() == tag.to_lowercase()) {
            if all.len() >= MAX_TAGS || tag.len() > MAX_LABEL_BYTES {
                return Err(Error::argument(format!(
                    "There are at most {MAX_TAGS} tags, of {MAX_LABEL_BYTES} bytes each."
                )));
            }
            all.push(tag);
        }
    }
    Ok(all)
}

fn time(argument: &str, typed: &Option<String>) -> Result<Option<Timestamp>> {
    let parse = |text: &str| {
        wiki::dates::parse(text).map_err(|why| {
            Error::argument(format!(
                "In `{argument}`, {} {why}. Write 2026-05-07 or 2026-05-07T14:30:00Z.",
                quoted(text)
            ))
        })
    };
    typed.as_deref().map(parse).transpose()
}

fn needed<T>(argument: &str, given: Option<T>) -> Result<T> {
    given.ok_or_else(|| Error::argument(format!("This needs `{argument}`.")))
}

fn with_words(argument: &str, given: Option<String>) -> Result<String> {
    needed(argument, given.filter(|text| !text.trim().is_empty()))
}

/// Refuses the first of `arguments` that is given, though the operation has no use for it.
fn refuse_unused<const N: usize>(arguments: [(&str, bool); N]) -> Result<()> {
    match arguments.into_iter().find(|(_, is_stray)| *is_stray) {
        Some((name, _)) => Err(Error::argument(format!("`{name}` does not apply here. Leave it out."))),
        None => Ok(()),
    }
}
