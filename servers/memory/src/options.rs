//! The options of `memory` and `memoryman`.

use common::options::{Treatment, Unsupported, UserPath};
use meaning::MeaningOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::ChannelOptions;
use crate::recall::RecallQuality;
use crate::record::{Section, Tier};

pub const MAX_RESULTS: usize = 100;
pub const DEFAULT_SESSION: &str = "default";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryOptions {
    /// Where the store is: `memory` under the home, `.openaf-mini-a/memory` in the current folder, a folder for each
    /// workspace under the first, or `datadir`.
    #[schemars(extend("default" = "global"))]
    pub storagescope: Option<StorageScope>,
    /// The store's folder. With `storagescope=workspaces`, the folder of all workspaces.
    pub datadir: Option<UserPath>,
    /// `global` keeps USER.md in the global store, whatever `storagescope` is.
    pub runtimeuserscope: UserScope,
    /// The folder whose `.openaf-mini-a` is used in place of your home's.
    pub homedir: Option<UserPath>,
    /// With `false`, no tool writes and no file is touched.
    pub writeenabled: bool,
    /// The model of `memory_dream` and `memory_review`, such as `(type: openai, model: gpt-6.1-terra)`. With none, they are left out.
    #[schemars(extend("x-env" = "OAF_MODEL"))]
    pub model: Option<common::options::Secret>,
    /// The most requests to the model in one dream.
    #[schemars(range(min = 1, max = 10_000))]
    pub dreammaxsteps: u64,
    /// The limits of `memory_review`.
    pub idlereview: crate::dream::review::ReviewOptions,
    /// A channel in place of SQLite: the path of a JSON file, or `(type: redis, options: (host: redis))`.
    pub memorych: Option<ChannelOptions>,
    /// A channel for the session scope alone.
    pub memorysessionch: Option<ChannelOptions>,
    /// Write global entries to the file channel as Markdown.
    pub memorymd: bool,
    /// Use the original's two files under the home, promote facts, decisions and summaries, and go stale in 30 days.
    pub memoryuser: bool,
    /// Use the original's session file under the home, and the session scope only.
    pub memoryusersession: bool,
    /// The scopes that are read and written.
    #[schemars(extend("default" = "both"))]
    pub memoryscope: Option<Scopes>,
    /// The session of calls that name none.
    #[schemars(length(max = 500), extend("x-aliases" = ["conversation"], "default" = DEFAULT_SESSION))]
    pub memorysessionid: Option<String>,
    /// Working entries in one section, of each session and of the global scope.
    #[schemars(range(min = 1))]
    pub memorymaxpersection: usize,
    /// The same in all sections together.
    #[schemars(range(min = 1))]
    pub memorymaxentries: usize,
    /// Merge an entry with one that says the same.
    pub memorydedup: bool,
    /// The life of a working entry in `artifacts`. 0 is no end.
    #[schemars(range(min = 0))]
    pub memoryartifactttldays: f64,
    /// The same for one that is tagged `index`.
    #[schemars(range(min = 0))]
    pub memoryindexttldays: f64,
    /// Sections that `memory_maintain op=promote` moves from a session to the global scope.
    pub memorypromote: Option<Vec<Section>>,
    /// Days without a confirmation after which a global entry is stale. By default, never.
    pub memorystaledays: Option<u32>,
    /// Days without a write after which a sweep drops a session's working entries. 0 is never.
    pub memorysessionmaxdays: u32,
    /// The most memories that `memory_context` adds to the two files.
    #[schemars(range(max = MAX_RESULTS))]
    pub memoryrelevantcap: usize,
    /// The language for stemming and stop words, or `none`. A SQLite store keeps it.
    #[schemars(extend("default" = "english"))]
    pub memorylanguage: Option<String>,
    /// The results of a search that gives no `limit`.
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    pub defaultrecalllimit: usize,
    /// Which scores a search returns.
    pub recallquality: RecallQuality,
    #[serde(flatten)]
    pub meaning: MeaningOptions,
    /// The sizes of the two files.
    pub runtimememory: RuntimeLimits,
    /// Days without a write after which a document is archived. 0 is never.
    pub documentcolddays: u32,
    /// The folder of the files that `memory_pack` reads and writes for a client. By default, `packs` in the store's.
    pub packdir: Option<UserPath>,
}

impl Default for MemoryOptions {
    fn default() -> Self {
        MemoryOptions {
            storagescope: None,
            datadir: None,
            runtimeuserscope: UserScope::Storage,
            homedir: None,
            writeenabled: true,
            model: None,
            dreammaxsteps: 40,
            idlereview: Default::default(),
            memorych: None,
            memorysessionch: None,
            memorymd: false,
            memoryuser: false,
            memoryusersession: false,
            memoryscope: None,
            memorysessionid: None,
            memorymaxpersection: 80,
            memorymaxentries: 500,
            memorydedup: true,
            memoryartifactttldays: 7.0,
            memoryindexttldays: 1.0,
            memorypromote: None,
            memorystaledays: None,
            memorysessionmaxdays: 30,
            memoryrelevantcap: 8,
            memorylanguage: None,
            defaultrecalllimit: 10,
            recallquality: RecallQuality::default(),
            meaning: MeaningOptions::default(),
            runtimememory: RuntimeLimits::default(),
            documentcolddays: 90,
            packdir: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StorageScope {
    Global,
    Workspace,
    Workspaces,
    Custom,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UserScope {
    Storage,
    Global,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scopes {
    Both,
    Session,
    Global,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeLimits {
    /// Of MEMORY.md.
    #[schemars(range(min = 16, max = 1_048_576))]
    memory_limit_bytes: usize,
    /// Of USER.md.
    #[schemars(range(min = 16, max = 1_048_576))]
    user_limit_bytes: usize,
}

impl Default for RuntimeLimits {
    fn default() -> Self {
        RuntimeLimits { memory_limit_bytes: 10_240, user_limit_bytes: 4096 }
    }
}

impl RuntimeLimits {
    pub fn of(&self, tier: Tier) -> usize {
        if tier == Tier::User { self.user_limit_bytes } else { self.memory_limit_bytes }
    }
}

impl MemoryOptions {
    pub fn scopes(&self) -> Scopes {
        let is_session_only = self.memoryusersession && !self.memoryuser;
        self.memoryscope.unwrap_or(if is_session_only { Scopes::Session } else { Scopes::Both })
    }

    pub fn stale_days(&self) -> u32 {
        self.memorystaledays.unwrap_or(if self.memoryuser { 30 } else { 0 })
    }

    pub fn promoted(&self) -> &[Section] {
        let preset: &[_] =
            if self.memoryuser { &[Section::Facts, Section::Decisions, Section::Summaries] } else { &[] };
        self.memorypromote.as_deref().unwrap_or(preset)
    }
}

pub const UNSUPPORTED: &[Unsupported] = &[
    Unsupported {
        keys: &["embedding.enabled"],
        treatment: Treatment::RefuseUnless(&["true"]),
        reason: "giving `embedding` turns it on, and leaving it out turns it off",
    },
    Unsupported {
        keys: &["idlereview.provider", "idlereview.fallback", "idlereview.agentTeams", "taskagentmodel"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "a review or a dream is requests to `model`, with no child agent",
    },
    Unsupported {
        keys: &["lifecycleenabled", "recallmode", "writebackmode", "routingguidance", "memorytopology"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "the client decides when to recall and write; the agent has `memoryinject` and `memoryreflect`",
    },
    Unsupported {
        keys: &["displaymode", "tabenabled", "remoteaccess"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "it concerns mnemon's page in its host; the web UI has a memory page, behind `webtoken`",
    },
    Unsupported {
        keys: &["memorycompactevery", "memorypersistevery"],
        treatment: Treatment::Notice,
        reason: "every write is stored at once, and keeps within the caps",
    },
    Unsupported {
        keys: &[
            "memorych.options.lock",
            "memorych.options.compact",
            "memorysessionch.options.lock",
            "memorysessionch.options.compact",
        ],
        treatment: Treatment::Notice,
        reason: "a channel's file is always locked and indented",
    },
    Unsupported {
        keys: &[
            "recallquality.candidateMultiplier",
            "recallquality.maxUnknownResults",
            "runtimememory.maintenanceMaxTokens",
            "timeoutms",
        ],
        treatment: Treatment::Notice,
        reason: "there is no provider or model to tune",
    },
    Unsupported {
        keys: &["usememory"],
        treatment: Treatment::RefuseUnless(&["true"]),
        reason: "this is the memory",
    },
    Unsupported {
        keys: &["clipath", "store"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "mnemon's program and stores are never used",
    },
    Unsupported {
        keys: &[
            "memoryinject",
            "memoryreflect",
            "memoryreflectmodel",
            "usememorywrite",
            "memorywritemax",
            "memorybudget",
            "memorysearchbudget",
            "memorycandidatedays",
            "memorysessionheader",
        ],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "it concerns an agent's runs, and not the memory server",
    },
];
