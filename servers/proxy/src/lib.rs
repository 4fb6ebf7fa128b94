//! `mini-a proxy`: many MCP servers behind one tool. [`Hub`] is the same thing as a library.

mod access;
mod bridge;
mod cache;
mod catalog;
mod dispatch;
mod flat;
mod guard;
mod hub;
mod library;
mod naming;
mod options;
mod results;
mod search;
mod upstream;
mod watchdog;

use std::sync::Arc;

use common::checkup::Finding;
use common::child::Helper;
use common::options::Unsupported;
use common::text::clip;
use common::{About, Asked, Call, Mode, Relay, Result, Server, Tool, Trust};

pub use self::bridge::{Bridge, Door};
pub use self::dispatch::DISPATCH;
use self::flat::Flat;
pub use self::flat::names::portable;
pub use self::guard::{Aliases, GET_PROMPT, Guard, Onward, READ_RESOURCE, Subject, equivalent_tool};
pub use self::hub::{Called, Found, Hub, is_error};
pub use self::library::Settled;
use self::options::ProxyMode;
pub use self::options::{HubOptions, ProxyOptions};
pub use self::results::texts;

/// Of the tool's description, which a model pays for in every request.
const MAX_NAMES_BYTES: usize = 200;

pub struct ProxyServer {
    hub: Arc<Hub>,
    flat: Flat,
    lists_dispatch: bool,
    bridge: Option<Bridge>,
}

impl Server for ProxyServer {
    const ABOUT: About = About {
        name: "proxy",
        aliases: &["mcp-proxy"],
        summary: "Put many MCP servers behind one small tool, or bridge them between STDIO and HTTP.",
        instructions: "Other servers' tools are reached through `proxy-dispatch`: search for what you need, then call it.",
        examples: &[
            "mcp=time,web",
            "mcpconfig=~/.cursor/mcp.json mcpproxythreshold=20000",
            "mcpproxymode=flat onport=8080 mcp=\"(cmd: 'npx -y @modelcontextprotocol/server-everything')\"",
            "mcp=time -- proxy-dispatch action=search query=\"time zones\"",
        ],
        trust: Trust::Privileged,
        sessions: true,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[options::UNSUPPORTED];
    const HELPERS: &'static [Helper] = &[common::connect::HELPER, extract::picture::HELPER];

    type Options = ProxyOptions;

    fn start(
        ProxyOptions { hub: mut options, mcpproxymode, toolprefix, outputschemas }: ProxyOptions,
        mode: Mode,
    ) -> Result<Self> {
        let mut definitions = options.connect.definitions()?;
        if definitions.is_empty() {
            tracing::warn!("There is no server to stand in for. Name some with `mcp` or `mcpconfig`.");
        }
        options.keeps_literals = true;
        let door = Door::open(&options.bridge, &mut definitions)?;
        let hub = Hub::start(definitions, &options, mode.is_long_lived(), None)?;
        let is_flat = mcpproxymode == ProxyMode::Flat && mode.is_long_lived();
        Ok(ProxyServer {
            bridge: door.map(|door| door.serve(hub.clone(), &options.bridge)).transpose()?,
            // A spilled result needs a tool to read it with.
            lists_dispatch: !is_flat || options.mcpproxythreshold.is_some_and(|bytes| bytes > 0),
            flat: Flat::for_client(hub.clone(), is_flat, &toolprefix, outputschemas),
            hub,
        })
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async move { self.hub.examine(&call).await })
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![dispatch::tool()]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        // No server is up yet to say what it calls itself, and an id always works.
        let names: Vec<_> = self.hub.upstreams.iter().map(|upstream| upstream.id()).collect();
        let note = format!("Connections: {}.", clip(&names.join(", "), MAX_NAMES_BYTES));
        self.lists_dispatch.then(|| dispatch::tool().noting(&note)).into_iter().collect()
    }

    fn writable(&self) -> bool {
        true
    }

    fn relay(&self) -> Option<&dyn Relay> {
        Some(&self.flat)
    }

    fn session_is_needed(&self, owner: &str) -> bool {
        self.hub.results.has_any_of(owner)
    }

    fn session_ended(&self, owner: &str) {
        self.hub.results.discard(owner);
    }

    fn close(&self) -> Asked<'_, ()> {
        Box::pin(async {
            self.bridge.iter().for_each(Bridge::close);
            self.hub.close().await;
            Ok(())
        })
    }
}
