//! What a server declares.

use std::net::SocketAddr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::gate::Gate;
use super::http::Routes;
use super::prompts::Prompts;
use super::relay::Relay;
use super::resources::Resources;
use super::tool::Tool;
use crate::checkup::Finding;
use crate::child::Helper;
use crate::launch::Prepare;
use crate::options::Unsupported;
use crate::{Asked, Call, Result};

pub trait Server: Sized + Send + Sync + 'static {
    const ABOUT: About;

    /// Options of the original that this server does not act on, in groups that servers can share.
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[];

    /// What the server runs as processes of their own.
    const HELPERS: &'static [Helper] = &[];

    /// Rewrites the command line before it is read as options.
    const PREPARE: Option<Prepare> = None;

    /// Its calls must not begin twice, so they wait while the client answers a question, and may run as tasks.
    const HAS_LASTING_CALLS: bool = false;

    /// It has a use for `apitoken` without `onport`.
    const USES_APITOKEN: bool = false;

    /// The server's own options. Doc comments on its fields are the help text.
    type Options: DeserializeOwned + JsonSchema;

    /// Checks the options and returns at once: whatever is slow goes on in the background, as a thread or a task.
    fn start(options: Self::Options, mode: Mode) -> Result<Self>;

    /// The tools that the catalog and `--help` show.
    fn tools() -> Vec<Tool<Self>>;

    /// The tools of this instance, where its options change them.
    fn own_tools(&self) -> Vec<Tool<Self>> {
        Self::tools()
    }

    fn naming(&self) -> Naming {
        Naming::default()
    }

    /// Unless this is true, tools that change anything are neither listed nor callable.
    fn writable(&self) -> bool {
        false
    }

    /// Whether it can answer calls, for `/readyz`. It must not block.
    fn is_ready(&self) -> bool {
        true
    }

    fn resources(&self) -> Option<&dyn Resources> {
        None
    }

    fn prompts(&self) -> Option<&dyn Prompts> {
        None
    }

    fn gate(&self) -> Option<&dyn Gate> {
        None
    }

    fn relay(&self) -> Option<&dyn Relay> {
        None
    }

    /// What it serves beside `/mcp`. Asked once, when it listens at that address.
    fn routes(self: Arc<Self>, _: SocketAddr) -> Asked<'static, Routes> {
        Box::pin(async { Ok(Routes::default()) })
    }

    /// Tries what the server depends on, for `mini-a doctor`.
    fn examine(self: Arc<Self>, _: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Whether it keeps something for the HTTP session `owner` that must stay within reach. Such a session neither
    /// expires nor is evicted. It must not block.
    fn session_is_needed(&self, _owner: &str) -> bool {
        false
    }

    /// Called once when the HTTP session `owner` is deleted, expires or is evicted. It must not block.
    fn session_ended(&self, _owner: &str) {}

    /// Awaited once, when serving has ended.
    fn close(&self) -> Asked<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Called once, at an orderly exit. The server is never dropped.
    fn stop(&self) {}
}

/// What an instance calls itself, in place of the usual.
#[derive(Default)]
pub struct Naming {
    pub name: Option<String>,
    pub title: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct About {
    pub name: &'static str,
    /// The original's names for it.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// Advice that a client passes on to its model.
    pub instructions: &'static str,
    /// Command lines for `--help`, without the leading `mini-a <name>`.
    pub examples: &'static [&'static str],
    pub trust: Trust,
    /// Whether it keeps protocol sessions over HTTP, which older clients need to be asked anything.
    pub sessions: bool,
}

/// What is at stake if a stranger reaches the server.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trust {
    /// It is made for strangers. Their arguments are not logged, and progress notices tell them nothing.
    Public,
    /// It changes nothing, so its operator may open it with `allowanonymous=true`.
    ReadOnly,
    /// Beyond loopback it always needs a token.
    Privileged,
}

/// How the process serves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// It makes one call and ends.
    OneCall {
        /// The tool is one that changes something.
        writes: bool,
    },
    Stdio,
    Http,
    /// It is only examined, and must change no data.
    Checkup {
        for_http: bool,
    },
}

impl Mode {
    pub fn is_long_lived(self) -> bool {
        matches!(self, Mode::Stdio | Mode::Http)
    }

    pub fn is_for_http(self) -> bool {
        matches!(self, Mode::Http | Mode::Checkup { for_http: true })
    }
}
