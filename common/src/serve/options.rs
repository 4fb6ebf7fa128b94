//! The options that every server has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::server::{About, Trust};
use crate::options::{Secret, Treatment, Unsupported};
use crate::schema::{self, Schema};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct ServeOptions {
    /// Serve Streamable HTTP at `/mcp` on this port, in place of STDIO. 0 picks a free port.
    pub onport: Option<u16>,
    /// The address to listen on. Beyond loopback, it needs `apitoken`.
    #[schemars(extend("default" = "127.0.0.1"))]
    pub host: Option<String>,
    /// Host names accepted in the Host and Origin headers, besides loopback. `*` accepts any.
    #[serde(default)]
    pub allowedhosts: Vec<String>,
    /// The bearer token that clients must send. Prefer `MINI_A_APITOKEN`: others can see a command line.
    pub apitoken: Option<Secret>,
    /// Serve beyond loopback without a token.
    #[serde(default)]
    pub allowanonymous: bool,
    /// Keep no sessions over HTTP, so that replicas need no sticky routing.
    #[serde(default)]
    pub stateless: bool,
    /// Put before each tool's name: `docs-` gives `docs-search`.
    #[serde(default)]
    pub toolprefix: String,
    /// A name for this instance, shown in its title and in each tool's description.
    #[schemars(length(max = 100))]
    pub label: Option<String>,
    /// Log each call to stderr as a line of JSON: tool, arguments, outcome and time. Also each remote fetch.
    #[serde(default)]
    #[schemars(extend("x-env" = "OJOB_MCP_AUDIT"))]
    pub audit: bool,
    /// Send results as TOON text only, which takes fewer tokens than JSON.
    #[serde(default)]
    pub toon: bool,
    /// List each tool's output schema too, unless it can give a picture. Ruled out by `toon`.
    #[serde(default)]
    pub outputschemas: bool,
    /// How much to log to stderr.
    #[serde(default)]
    pub loglevel: LogLevel,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

/// Applies to a server unless it declares the option itself.
pub const UNSUPPORTED: &[Unsupported] = &[Unsupported {
    keys: &["homedir"],
    treatment: Treatment::Notice,
    reason: "this server keeps nothing in the home folder",
}];

impl ServeOptions {
    /// The server's own options, then those of the shared ones that apply to it.
    pub fn added_to(mut own: Schema, about: &About) -> Schema {
        let shared = schema::input::<ServeOptions>();
        let applies = |name: &str| match name {
            "allowanonymous" => about.trust == Trust::ReadOnly,
            "stateless" => about.sessions,
            _ => true,
        };
        if let Some(Value::Object(properties)) = own.get_mut("properties") {
            let added = schema::properties(&shared).filter(|(name, _)| applies(name));
            properties.extend(added.map(|(name, option)| (name.to_owned(), option.clone().into())));
        }
        own
    }

    /// Options that were given although they apply to HTTP alone.
    pub fn idle(&self) -> impl Iterator<Item = &'static str> {
        let given = [
            ("host", self.host.is_some()),
            ("allowedhosts", !self.allowedhosts.is_empty()),
            ("apitoken", self.apitoken.is_some()),
            ("allowanonymous", self.allowanonymous),
            ("stateless", self.stateless),
        ];
        let over_stdio = self.onport.is_none();
        given.into_iter().filter(move |(_, given)| *given && over_stdio).map(|(name, _)| name)
    }
}
