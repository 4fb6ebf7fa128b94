//! What a caller may know of an agent: `GET /aura/info`, and the start of a stream.

use indexmap::IndexMap;
use serde::Serialize;

use super::written::{Server, Transport};

#[derive(Default)]
pub struct Overview {
    pub description: Option<String>,
    /// The model's whole window, without the safety margin taken off.
    pub context_window: Option<u64>,
    /// The servers of the file, by name.
    pub servers: IndexMap<String, ServerOverview>,
}

/// A server without the parts that may hold a credential: a URL's login, path and query, and a command's arguments.
#[derive(Serialize)]
pub struct ServerOverview {
    transport: Transport,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

impl ServerOverview {
    pub(super) fn of(server: &Server) -> ServerOverview {
        let url = server.url.as_ref().and_then(|url| url::Url::parse(url.trim()).ok());
        let program = server.cmd.iter().flatten().next();
        ServerOverview {
            transport: server.transport,
            url: url.map(|url| url.origin().ascii_serialization()),
            command: program.and_then(|path| path.rsplit(['/', '\\']).next()).map(str::to_owned),
            description: server.description.clone(),
        }
    }
}

impl Transport {
    pub fn of(definition: &common::connect::Definition) -> Transport {
        match definition.descriptor()["type"].as_str() {
            Some("sse") => Transport::Sse,
            Some("remote") => Transport::HttpStreamable,
            _ => Transport::Stdio,
        }
    }
}
