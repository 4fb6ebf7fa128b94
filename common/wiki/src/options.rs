//! The options of every server that reads a wiki.

use std::path::Path;

use common::options::{Treatment, Unsupported, UserPath};
use meaning::MeaningOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::backend::{BackendOptions, Kind, MountBackend};
use crate::bundle::Limits;
use crate::graph::GraphOptions;
use crate::lexical::LexicalOptions;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct WikiOptions {
    /// A folder of Markdown, or a .zip or .okt archive. If only `wikimounts` is given, there is no main wiki.
    #[schemars(extend("default" = "."))]
    pub wikiroot: Option<UserPath>,
    #[serde(flatten)]
    pub backend: BackendOptions,
    /// More wikis, whose pages appear as `@name/path.md`: `[(name: team, root: ./team)]`.
    #[serde(default)]
    pub wikimounts: Vec<MountOptions>,
    /// Keep the index or bundle in this folder, so that a start reads only changed pages. Processes may share it.
    pub wikiindexdir: Option<UserPath>,
    /// Hear of changes from the system. Set false on a network disk, to look for them on each call.
    #[schemars(extend("default" = true))]
    pub wikiwatch: Option<bool>,
    /// How words are matched: `(language: german, synonyms: ['k8s, kubernetes'])`.
    #[serde(default)]
    pub wikilexical: LexicalOptions,
    #[serde(flatten)]
    pub meaning: MeaningOptions,
    #[serde(flatten)]
    pub graph: GraphOptions,
    /// The folder whose `.openaf-mini-a` holds models and vectors, in place of your home's.
    pub homedir: Option<UserPath>,
    /// Passage size, deadline, and bundles.
    #[serde(default)]
    #[schemars(extend("x-env" = "OAF_MINI_A_WIKI_RETRIEVAL_CONFIG"))]
    pub wikiretrievalconfig: RetrievalOptions,
    /// A template of a page's public URL, which results then cite: `https://docs.example/{{pathNoExt}}`.
    pub wikisourceurl: Option<String>,
    /// The result key of that URL.
    #[schemars(extend("default" = "sourceUrl"))]
    pub wikisourcefield: Option<String>,
    /// Also put the URL at the end of each search summary.
    #[serde(default)]
    pub wikisourceinline: bool,
    /// The most pages that one `regex` or `caseSensitive` search reads. By default, all.
    #[schemars(range(min = 1))]
    pub wikisearchscanbudget: Option<usize>,
    /// The most milliseconds that such a search, or a `grep`, takes.
    #[schemars(range(min = 1, max = 120_000), extend("default" = DEFAULT_SCAN_MS))]
    pub wikisearchscanmaxms: Option<u64>,
    /// For a command that may need no index.
    #[serde(skip)]
    pub is_indexed_on_demand: bool,
}

impl WikiOptions {
    /// `None` if the main wiki is not in a folder or an archive, or there are only mounts.
    pub fn main_root(&self) -> Option<&Path> {
        let is_here = self.backend.wikibackend == Kind::Fs && self.wikimounts.is_empty();
        let root = self.wikiroot.as_deref().filter(|_| self.backend.wikibackend.has_root());
        root.or_else(|| is_here.then(|| Path::new(".")))
    }

    /// The folders and archives of the main wiki and its mounts.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        let mounts = self.wikimounts.iter().filter(|mount| mount.backend.kind().has_root());
        self.main_root().into_iter().chain(mounts.filter_map(|mount| mount.root.as_deref()))
    }
}

pub const DEFAULT_SCAN_MS: u64 = 15_000;
pub const DEFAULT_PASSAGE_CHARS: usize = 1400;
const DEFAULT_ARTIFACT_BYTES: u64 = 256 << 20;
const DEFAULT_ARTIFACT_FILES: usize = 100_000;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct MountOptions {
    /// Letters, digits, `-`, `_` and `.`.
    #[schemars(length(max = 64))]
    pub name: String,
    /// A folder or archive.
    pub root: Option<UserPath>,
    #[serde(flatten)]
    pub backend: MountBackend,
    /// Keys that differ from the main wiki's.
    #[serde(default)]
    pub wikiretrievalconfig: RetrievalOptions,
    /// A name for people, shown by `context`.
    #[schemars(length(max = 100))]
    pub label: Option<String>,
    /// What it holds, shown by `context`.
    pub description: Option<String>,
    /// Its own `wikisourceurl`.
    #[schemars(extend("x-aliases" = ["wikisourceurl"]))]
    pub sourceurl: Option<String>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetrievalOptions {
    /// The size that passages are cut to, in UTF-8 bytes. A line is never split.
    #[schemars(range(min = 64, max = 16_000), extend("default" = DEFAULT_PASSAGE_CHARS))]
    pub passage_chars: Option<usize>,
    /// How long a call waits for remote wikis, and a second bound on `wikisearchscanmaxms`.
    #[schemars(range(min = 1, max = 120_000), extend("default" = DEFAULT_SCAN_MS))]
    pub max_millis: Option<u64>,
    /// What to do with a bundle of another language or passage size.
    #[schemars(extend("default" = "auto"))]
    pub read_policy: Option<ReadPolicy>,
    /// The largest bundle.
    #[schemars(range(min = 1, max = 2_147_483_647), extend("default" = DEFAULT_ARTIFACT_BYTES))]
    pub max_artifact_bytes: Option<u64>,
    /// The most files in one.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = DEFAULT_ARTIFACT_FILES))]
    pub max_artifact_files: Option<usize>,
    /// The `.zip` file, or else the folder, to which `reindex` publishes a bundle.
    pub bundle_path: Option<UserPath>,
    /// Also put private and draft pages into a bundle.
    #[schemars(extend("default" = false))]
    pub bundle_private: Option<bool>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadPolicy {
    /// adopt them.
    #[default]
    Auto,
    /// refuse it.
    Strict,
}

impl RetrievalOptions {
    pub fn or(&self, main: &RetrievalOptions) -> RetrievalOptions {
        RetrievalOptions {
            passage_chars: self.passage_chars.or(main.passage_chars),
            max_millis: self.max_millis.or(main.max_millis),
            read_policy: self.read_policy.or(main.read_policy),
            max_artifact_bytes: self.max_artifact_bytes.or(main.max_artifact_bytes),
            max_artifact_files: self.max_artifact_files.or(main.max_artifact_files),
            bundle_path: None,
            bundle_private: None,
        }
    }

    pub fn deadline_ms(&self) -> u64 {
        self.max_millis.unwrap_or(DEFAULT_SCAN_MS)
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits {
            bytes: self.max_artifact_bytes.unwrap_or(DEFAULT_ARTIFACT_BYTES),
            files: self.max_artifact_files.unwrap_or(DEFAULT_ARTIFACT_FILES),
        }
    }
}

/// For a server that never writes.
pub const READ_ONLY: &[Unsupported] = &[
    Unsupported {
        keys: &["wikiaccess"],
        treatment: Treatment::RefuseUnless(&["ro"]),
        reason: "this server is always read-only",
    },
    Unsupported {
        keys: &["wikigraphsemantic", "wikigraphautosave", "wikigraphsavedebouncems"],
        treatment: Treatment::Notice,
        reason: "only `wiki-ops` builds and saves the graph",
    },
];

pub const UNSUPPORTED: &[Unsupported] = &[
    Unsupported {
        keys: &["wikimounts.wikiretrievalconfig.bundlePath"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "only the main wiki is published",
    },
    Unsupported {
        keys: &["wikitelemetry", "wikiretrievalconfig.telemetrySampleQueries"],
        treatment: Treatment::RefuseUnless(&["false", "off"]),
        reason: "counters are served at `/metrics` instead",
    },
    Unsupported {
        keys: &[
            "wikisearchcache",
            "wikisearchcachettlms",
            "wikisearchcachemaxsize",
            "wikisearchparallel",
            "wikimetacache",
            "wikiretrievalv2",
            "wikiretrievalconfig.cacheBytes",
            "wikiretrievalconfig.linkImmutableFiles",
            "wikiretrievalconfig.sharedBlockStore",
            "wikiretrievalconfig.telemetryFlushQueries",
            "wikiretrievalconfig.telemetryRetentionDays",
        ],
        treatment: Treatment::Notice,
        reason: "it tunes the original's caches and engines",
    },
];
