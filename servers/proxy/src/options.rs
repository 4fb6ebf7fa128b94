//! The proxy's options.

use common::connect::ConnectOptions;
use common::options::{Secret, Treatment, Unsupported, UserPath, number, yes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct ProxyOptions {
    #[serde(flatten)]
    pub hub: HubOptions,
    /// What a client sees.
    #[serde(default)]
    pub mcpproxymode: ProxyMode,
    /// Every server has this option. The proxy must know how much of a name's length it takes.
    #[serde(default)]
    pub toolprefix: String,
    /// Every server has this option too. In flat mode it lists the servers' output schemas.
    #[serde(default)]
    pub outputschemas: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct HubOptions {
    #[serde(flatten)]
    pub connect: ConnectOptions,
    /// Globs of the only tools, prompts and resources that may be listed and used. `wiki/*` names those of one connection.
    pub mcpproxyallow: Option<Vec<String>>,
    /// Globs of tools, prompts and resources that are neither listed nor used, even if allowed.
    #[serde(default)]
    pub mcpproxydeny: Vec<String>,
    /// A result of more bytes than this is kept in a file, and replaced by a handle and a preview. By default,
    /// `proxy-dispatch` does so past about 25,000 tokens, and flat mode never. With 0, `proxy-dispatch` waits for 2 MiB.
    pub mcpproxythreshold: Option<usize>,
    /// Keep a JSON result as TOON text, which takes fewer tokens to read.
    #[serde(default)]
    pub mcpproxytoon: bool,
    /// Seconds for which a kept result outlasts its last use.
    #[serde(default = "number::<3600>")]
    #[schemars(range(min = 1, max = 604_800))]
    pub mcpproxyresultttl: u64,
    /// The most matches in one reply of `readresult`'s `grep`.
    #[serde(default = "number::<100>")]
    #[schemars(range(min = 1))]
    pub readresultmaxmatches: u64,
    /// Files and folders that `argumentsFile` may read. Without any, it takes only a `resultFile`.
    #[serde(default)]
    pub fileallow: Vec<UserPath>,
    /// Start a server only when it is first needed.
    #[serde(default)]
    pub mcplazy: bool,
    /// Milliseconds, from a server's start, for which a listing waits for it although another is ready.
    #[serde(default = "number::<2000>")]
    #[schemars(range(max = 600_000))]
    pub mcpproxywait: u64,
    /// Refuse a call that lacks a required argument, or has one that its schema rules out.
    #[serde(default = "yes")]
    pub toolargcheck: bool,
    /// Mend a misspelt name, a needless wrapper, and JSON that came as text.
    #[serde(default = "yes")]
    pub toolargrepair: bool,
    /// Milliseconds for which the result of another program's read-only, idempotent tool is reused. 0 turns that off.
    #[serde(default)]
    #[schemars(range(max = 604_800_000))]
    pub toolcachettl: u64,
    #[serde(flatten)]
    pub bridge: BridgeOptions,
    /// Whether results go on to a transport, which writes literals as numbers. A program that embeds the hub gets none.
    #[serde(skip)]
    pub(crate) keeps_literals: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProxyMode {
    /// the one tool `proxy-dispatch`.
    #[default]
    Dispatch,
    /// the servers' own tools, resources and prompts.
    Flat,
}

#[derive(Deserialize, JsonSchema)]
pub struct BridgeOptions {
    /// Also let scripts call the tools, over HTTP on loopback.
    #[serde(default)]
    pub mcpprogcall: bool,
    /// That bridge's port. 0 picks a free one.
    #[serde(default)]
    pub mcpprogcallport: u16,
    /// Its token. By default, a random one.
    #[schemars(extend("x-env" = "MINI_A_PTC_TOKEN"))]
    pub mcpprogcalltoken: Option<Secret>,
    /// A larger reply of the bridge is kept, and replaced by a `resultId`.
    #[serde(default = "number::<4096>")]
    pub mcpprogcallmaxbytes: u64,
    /// Seconds for which that is kept.
    #[serde(default = "number::<600>")]
    #[schemars(range(min = 1, max = 604_800))]
    pub mcpprogcallresultttl: u64,
    /// Globs of the only tools that scripts may use, among those that the proxy offers.
    pub mcpprogcalltools: Option<Vec<String>>,
    /// The most calls in one batch.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 1, max = 1000))]
    pub mcpprogcallbatchmax: u64,
}

pub const UNSUPPORTED: &[Unsupported] = &[
    Unsupported {
        keys: &["mcpproxy"],
        treatment: Treatment::RefuseUnless(&["true"]),
        reason: "this is the proxy",
    },
    Unsupported {
        keys: &["nosetmcpwd"],
        treatment: Treatment::RefuseUnless(&["true"]),
        reason: "a server starts in the current folder, or in its `cwd`",
    },
    Unsupported {
        keys: &["mcpproxynative", "mcpdynamic"],
        treatment: Treatment::Notice,
        reason: "it concerns how an agent's model is given its tools",
    },
];
