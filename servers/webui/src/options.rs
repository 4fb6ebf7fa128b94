//! The web UI's options.

use agent::session::{SessionOptions, ShowOptions};
use common::options::{Secret, Treatment, Unsupported, number, yes};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keeping::KeepingOptions;

#[derive(Deserialize, JsonSchema)]
pub struct WebOptions {
    #[serde(flatten)]
    pub serving: ServingOptions,
    #[serde(flatten)]
    _show: ShowOptions,
    #[serde(flatten)]
    _session: SessionOptions,
}

/// Those that no conversation can change.
#[derive(Deserialize, JsonSchema)]
pub struct ServingOptions {
    /// The port. 0 picks a free one.
    #[serde(default = "usual_port")]
    #[schemars(extend("x-env" = "MINI_A_PORT"))]
    pub onport: u16,
    /// The address to listen on.
    #[schemars(extend("default" = "127.0.0.1"))]
    pub host: Option<String>,
    /// Host names by which it may be reached, besides loopback.
    #[serde(default)]
    pub allowedhosts: Vec<String>,
    /// What every request must have in `x-mini-a-token` or `?token=`. By default, a new one is made and printed.
    /// Prefer `MINI_A_WEBTOKEN`.
    pub webtoken: Option<Secret>,
    /// Allow the console's commands and `@file` in a chat, and new servers on the tools page. Whoever has the token
    /// can then run any program.
    #[serde(default)]
    pub webadvanced: bool,
    /// Allow text, image, Office and PDF files with a prompt.
    #[serde(default = "yes")]
    pub useattach: bool,
    /// The longest prompt, without the files that are sent beside it.
    #[serde(default = "number::<120_000>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub maxpromptchars: u64,
    /// Seconds for which a finished turn's events wait for a reader of `/stream`.
    #[serde(default = "number::<120>")]
    #[schemars(range(max = 86_400))]
    pub ssequeuetimeout: u64,
    /// Headers whose values are logged with each prompt, such as `X-User-Id`.
    #[serde(default)]
    pub logpromptheaders: Vec<String>,
    /// A header, set by a proxy of yours, whose value names the memory's session.
    pub memorysessionheader: Option<String>,
    #[serde(flatten)]
    pub keeping: KeepingOptions,
}

fn usual_port() -> u16 {
    8888
}

pub const UNSUPPORTED: &[Unsupported] = &[Unsupported {
    keys: &["useasciiviz", "resume", "conversation"],
    treatment: Treatment::RefuseUnless(&["false"]),
    reason: "it is for the console",
}];
