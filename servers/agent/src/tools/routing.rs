//! `adaptiverouting`: which kinds of route a call may take, and where it goes when its server is down.

use common::{Error, Result};
use proxy_server::{Found, Subject};
use schemars::JsonSchema;
use serde::Deserialize;

use super::names;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct RouterOptions {
    /// Apply the `router...` options, and send a call that only reads to another server with the same tool when its own is down.
    #[serde(default)]
    pub adaptiverouting: bool,
    /// The kinds of route to prefer, the best first.
    #[serde(default)]
    routerorder: Vec<Kind>,
    /// The only kinds to take.
    routerallow: Option<Vec<Kind>>,
    /// The kinds never to take.
    #[serde(default)]
    routerdeny: Vec<Kind>,
    /// A server's result of more bytes takes the proxy's path: it is kept, and read in parts.
    #[schemars(range(min = 1))]
    routerproxythreshold: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    DirectLocalTool,
    McpDirectCall,
    McpProxyPath,
    ShellExecution,
    UtilityWrapper,
    DelegatedSubtask,
}

impl RouterOptions {
    pub fn takes(&self, kind: Kind) -> bool {
        let is_allowed = self.routerallow.as_ref().is_none_or(|allowed| allowed.contains(&kind));
        !self.adaptiverouting || (is_allowed && !self.routerdeny.contains(&kind))
    }

    fn rank(&self, kind: Kind) -> usize {
        self.routerorder.iter().position(|own| *own == kind).unwrap_or(usize::MAX)
    }

    fn kind(&self, tool: Subject, is_child: bool) -> Kind {
        match () {
            () if names::delegates(tool) => Kind::DelegatedSubtask,
            () if names::is_own(tool) => Kind::DirectLocalTool,
            () if tool.server == "shell" => Kind::ShellExecution,
            () if is_child => Kind::UtilityWrapper,
            () if self.takes(Kind::McpDirectCall) => Kind::McpDirectCall,
            () => Kind::McpProxyPath,
        }
    }

    pub fn allows(&self, tool: Subject, is_child: bool) -> bool {
        self.takes(self.kind(tool, is_child))
    }

    pub fn place(&self, tool: Subject, is_child: bool) -> usize {
        if self.adaptiverouting { self.rank(self.kind(tool, is_child)) } else { 0 }
    }

    pub fn takes_proxy(&self) -> bool {
        self.takes(Kind::McpProxyPath)
    }

    /// Whether servers' tools are behind `proxy-dispatch`.
    pub fn uses_proxy(&self, is_asked: bool) -> Result<bool> {
        let is_given = !self.routerorder.is_empty()
            || !self.routerdeny.is_empty()
            || self.routerallow.is_some()
            || self.routerproxythreshold.is_some();
        if is_given && !self.adaptiverouting {
            return Err(Error::option("The `router...` options need `adaptiverouting=true`."));
        }
        if is_asked && !self.takes_proxy() {
            return Err(Error::option("`mcpproxy` needs the route `mcp_proxy_path`, which is ruled out."));
        }
        let is_preferred = !self.takes(Kind::McpDirectCall)
            || self.rank(Kind::McpProxyPath) < self.rank(Kind::McpDirectCall);
        Ok(is_asked || (self.takes_proxy() && is_preferred))
    }

    pub fn threshold(&self) -> Option<usize> {
        self.routerproxythreshold.filter(|_| self.takes_proxy())
    }

    /// Other servers' tools that may stand in for `found`.
    pub fn twins<'f>(&self, found: &Found, all: impl Iterator<Item = &'f Found>) -> Vec<Found> {
        let is_twin = |other: &&Found| {
            let is_alike = other.tool.name == found.tool.name && other.tool.schema() == found.tool.schema();
            *other != found && is_alike && other.subject().only_reads()
        };
        match self.adaptiverouting && found.subject().only_reads() {
            true => all.filter(is_twin).cloned().collect(),
            false => Vec::new(),
        }
    }
}
