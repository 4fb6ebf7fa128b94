//! The options.

use common::options::{Treatment, Unsupported, UserPath};
use common::protected::ProtectOptions;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub const DEFAULT_TIMEOUT_MS: u64 = 120_000;
pub const MAX_TIMEOUT_MS: u64 = 86_400_000;
pub const DEFAULT_OUTPUT_BYTES: usize = 8000;

#[derive(Deserialize, JsonSchema)]
pub struct ShellOptions {
    /// Where commands start, and with `readwrite` the folder that they may change.
    #[schemars(extend("default" = "."))]
    pub cwd: Option<UserPath>,
    /// Allow writes in `cwd` and in its git repository, and open the network.
    #[serde(default)]
    pub readwrite: bool,
    /// More folders that `readwrite` opens: `~/data,../library`.
    #[serde(default)]
    pub shellwritable: Vec<UserPath>,
    #[serde(flatten)]
    pub protect: ProtectOptions,
    /// The only programs that may run.
    #[serde(default)]
    pub shellallow: Vec<String>,
    /// Programs that may run although the built-in list bans them.
    #[serde(default)]
    pub shellexempt: Vec<String>,
    /// Banned programs, in place of the built-in list. `[]` bans none.
    pub shellban: Option<Vec<String>>,
    /// More banned programs.
    #[serde(default)]
    pub shellbanextra: Vec<String>,
    /// Allow pipes, redirections and several commands in one. By default they are allowed in a sandbox, and with `readwrite`.
    pub shellallowpipes: Option<bool>,
    /// A command that each command is handed to, such as `docker exec -i box`.
    pub shell: Option<String>,
    /// The most milliseconds that a command may take. Without it, a call may ask for more than the default.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS), extend("default" = DEFAULT_TIMEOUT_MS))]
    pub shelltimeout: Option<u64>,
    /// The milliseconds that a command gets if its call does not say.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS))]
    pub timeout: Option<u64>,
    /// The bytes of stdout, and of stderr, that a reply shows.
    #[schemars(range(min = 16, max = 4_000_000), extend("default" = DEFAULT_OUTPUT_BYTES))]
    pub shellmaxbytes: Option<usize>,
    /// Ask the user before each command. If the client cannot ask, nothing runs.
    #[serde(default)]
    pub checkall: bool,
    /// Never ask, even with `checkall`.
    #[serde(default)]
    pub shellbatch: bool,
    /// Variables for every command: `(RUST_LOG: debug)`.
    #[serde(default)]
    pub env: Map<String, Value>,
    /// How the kernel confines commands.
    #[serde(default)]
    #[schemars(extend("default" = "auto"))]
    pub usesandbox: SandboxChoice,
    /// Deny connections to the network and to Unix sockets. By default it is the opposite of `readwrite`.
    pub sandboxnonetwork: Option<bool>,
    /// A profile for macOS's `sandbox-exec`, in place of the generated one.
    pub sandboxprofile: Option<UserPath>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxChoice {
    /// Landlock and seccomp on Linux, `sandbox-exec` on macOS.
    #[default]
    Auto,
    /// nothing is enforced.
    Off,
    /// bubblewrap.
    Linux,
    /// `sandbox-exec`.
    Macos,
}

pub const UNSUPPORTED: &[Unsupported] = &[
    Unsupported {
        keys: &["extrahooks"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "this server runs no hooks",
    },
    Unsupported {
        keys: &["useshell"],
        treatment: Treatment::RefuseUnless(&["true"]),
        reason: "this server is the shell",
    },
    Unsupported {
        keys: &["shellprefix"],
        treatment: Treatment::Notice,
        reason: "it is for stored plans; the prefix of commands is `shell`",
    },
];
