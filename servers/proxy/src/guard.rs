//! How a program that embeds the hub has its say on every tool and call.

use common::{Asked, Call, Members};
use serde_json::Value;

use crate::hub::Called;

pub const READ_RESOURCE: &str = "resources/read";
pub const GET_PROMPT: &str = "prompts/get";

/// The tool of one of our own servers that gives the same content as a resource or a prompt.
pub fn equivalent_tool(server: &str, method: &str, uri: &str) -> Option<&'static str> {
    match (method, server) {
        (READ_RESOURCE, "wiki") if uri.starts_with("wiki-graph:") => Some("graph"),
        (READ_RESOURCE, "wiki") | (GET_PROMPT, "skills") => Some("read"),
        (READ_RESOURCE, "memory") if uri.starts_with("memory://entries/") => Some("memory_get"),
        (READ_RESOURCE | GET_PROMPT, "memory") => Some("memory_context"),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub struct Subject<'s> {
    /// The connection's id, which follows from the options alone.
    pub connection: &'s str,
    pub aliases: Aliases<'s>,
    /// Which of this program's servers it is, or empty. Another server can claim to be one, so it should only ever
    /// count against a tool.
    pub server: &'s str,
    pub name: &'s str,
    pub listed: &'s Value,
}

/// The further names of a connection that the operator has not named.
#[derive(Default, Clone, Copy)]
pub struct Aliases<'s> {
    /// The hash of its definition. A rule may use it as it does the id.
    pub fingerprint: Option<&'s str>,
    /// What its server calls itself. No other connection has it as an id, but another server may claim it too.
    pub claimed: Option<&'s str>,
}

impl Subject<'_> {
    pub fn only_reads(&self) -> bool {
        self.listed["annotations"]["readOnlyHint"] == true
    }
}

/// Makes the call with the arguments that it is given.
pub type Onward<'a> = Box<dyn FnOnce(Members) -> Asked<'a, Called> + Send + 'a>;

pub trait Guard: Send + Sync {
    /// A tool that is not offered is neither listed nor called. Resources count as tools that only read, named as
    /// the protocol's methods are.
    fn offers(&self, tool: Subject) -> bool;

    /// `arguments` have been repaired, and are checked after this.
    fn around<'a>(
        &'a self,
        tool: Subject<'a>,
        arguments: Members,
        call: &'a Call,
        onward: Onward<'a>,
    ) -> Asked<'a, Called>;
}
