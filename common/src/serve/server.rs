//! What a server declares.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::resources::Resources;
use super::tool::Tool;
use crate::Result;
use crate::options::Unsupported;

pub trait Server: Sized + Send + Sync + 'static {
    const ABOUT: About;

    /// Options of the original that this server does not act on, in groups that servers can share.
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[];

    /// The server's own options. Doc comments on its fields are the help text.
    type Options: DeserializeOwned + JsonSchema;

    /// Checks the options and returns at once: whatever is slow goes on in the background.
    fn start(options: Self::Options, lifetime: Lifetime) -> Result<Self>;

    /// Every tool that the server can have, whatever its options.
    fn tools() -> Vec<Tool<Self>>;

    /// Unless this is true, tools that change anything are neither listed nor callable.
    fn writable(&self) -> bool {
        false
    }

    fn resources(&self) -> Option<&dyn Resources> {
        None
    }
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
    /// It changes nothing, so its operator may open it with `allowanonymous=true`.
    ReadOnly,
    /// Beyond loopback it always needs a token.
    Privileged,
}

/// How long the process will serve.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lifetime {
    OneCall,
    UntilStopped,
}
