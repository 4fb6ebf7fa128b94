//! The options of every server that reads a wiki.

use std::path::Path;

use common::options::{Treatment, Unsupported, UserPath};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lexical::LexicalOptions;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct WikiOptions {
    /// A folder of Markdown, or a .zip or .okt archive. If only `wikimounts` is given, there is no main wiki.
    #[schemars(extend("default" = "."))]
    pub wikiroot: Option<UserPath>,
    /// More wikis, whose pages appear as `@name/path.md`: `[(name: team, root: ./team)]`.
    #[serde(default)]
    pub wikimounts: Vec<MountOptions>,
    /// Keep the index in this folder, so that a start reads only changed pages. Processes may share it.
    pub wikiindexdir: Option<UserPath>,
    /// Hear of changes from the system. Set false on a network disk, to look for them on each call.
    #[schemars(extend("default" = true))]
    pub wikiwatch: Option<bool>,
    /// How words are matched: `(language: german, synonyms: ['k8s, kubernetes'])`.
    #[serde(default)]
    pub wikilexical: LexicalOptions,
    /// Passage size and deadline.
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
}

impl WikiOptions {
    /// `None` if there are only mounts.
    pub fn main_root(&self) -> Option<&Path> {
        self.wikiroot.as_deref().or_else(|| self.wikimounts.is_empty().then(|| Path::new(".")))
    }
}

pub const DEFAULT_SCAN_MS: u64 = 15_000;
pub const DEFAULT_PASSAGE_CHARS: usize = 1400;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct MountOptions {
    /// Letters, digits, `-`, `_` and `.`.
    #[schemars(length(max = 64))]
    pub name: String,
    /// A folder or archive.
    pub root: UserPath,

    /// A name for people, shown by `context`.
    #[schemars(length(max = 100))]
    pub label: Option<String>,
    /// What it holds, shown by `context`.
    pub description: Option<String>,
    /// Its own `wikisourceurl`.
    #[schemars(extend("x-aliases" = ["wikisourceurl"]))]
    pub sourceurl: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetrievalOptions {
    /// The size that passages are cut to, in UTF-8 bytes. A line is never split.
    #[schemars(range(min = 64, max = 16_000), extend("default" = DEFAULT_PASSAGE_CHARS))]
    pub passage_chars: Option<usize>,
    /// A second bound on `wikisearchscanmaxms`. The lower one holds.
    #[schemars(range(min = 1, max = 120_000))]
    pub max_millis: Option<u64>,
}

/// For a server that never writes.
pub const READ_ONLY: &[Unsupported] = &[Unsupported {
    keys: &["wikiaccess"],
    treatment: Treatment::RefuseUnless(&["ro"]),
    reason: "this server is always read-only",
}];

pub const UNSUPPORTED: &[Unsupported] = &[
    Unsupported {
        keys: &["wikibackend", "wikimounts.backend"],
        treatment: Treatment::RefuseUnless(&["fs"]),
        reason: "pages can only come from a folder or an archive (`fs`)",
    },
    Unsupported {
        keys: &["usewikigraph", "wikigraphfalkorhost", "wikigraphsemantic"],
        treatment: Treatment::RefuseUnless(&["false"]),
        reason: "there is no knowledge graph; `related` and `backlinks` follow links without one",
    },
    Unsupported {
        keys: &["wikiretrievalconfig.bundlePath", "wikimounts.wikiretrievalconfig"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "no bundle is published, and all mounts are indexed alike",
    },
    Unsupported {
        keys: &["wikitelemetry", "wikiretrievalconfig.telemetrySampleQueries"],
        treatment: Treatment::RefuseUnless(&["false", "off"]),
        reason: "counters are served at `/metrics` instead",
    },
    Unsupported {
        keys: &[
            "wikibucket",
            "wikiprefix",
            "wikiurl",
            "wikiaccesskey",
            "wikisecret",
            "wikiregion",
            "wikiuseversion1",
            "wikiignorecertcheck",
            "wikis3artifactprefix",
            "s3artifactbundle",
            "wikihttpindexurl",
            "wikihttptimeout",
            "wikiartifactrefreshsecs",
            "wikimounts.bucket",
            "wikimounts.prefix",
            "wikimounts.url",
            "wikimounts.accessKey",
            "wikimounts.secret",
            "wikimounts.region",
            "wikimounts.esurl",
            "wikimounts.esindex",
            "wikimounts.esuser",
            "wikimounts.espass",
        ],
        treatment: Treatment::Notice,
        reason: "it is for a backend other than `fs`",
    },
    Unsupported {
        keys: &[
            "wikigraphcommunity",
            "wikigraphsearchhints",
            "wikigraphmounts",
            "wikigraphhintcap",
            "wikimountgraphttlms",
            "wikigraphcross",
            "wikigraphcrossjoin",
            "wikigraphcrosscap",
            "wikigraphcrossdepth",
            "wikigraphcrossmaxdf",
            "wikigraphcrossminkeylen",
            "wikigraphautosave",
            "wikigraphsavedebouncems",
            "wikigraphfalkorport",
            "wikigraphfalkorgraph",
            "wikigraphfalkoruser",
            "wikigraphfalkorpass",
        ],
        treatment: Treatment::Notice,
        reason: "it is for the knowledge graph, which is off",
    },
    Unsupported {
        keys: &[
            "wikisearchcache",
            "wikisearchcachettlms",
            "wikisearchcachemaxsize",
            "wikisearchparallel",
            "wikimetacache",
            "wikiretrievalv2",
            "wikiretrievalconfig.readPolicy",
            "wikiretrievalconfig.cacheBytes",
            "wikiretrievalconfig.maxArtifactBytes",
            "wikiretrievalconfig.maxArtifactFiles",
            "wikiretrievalconfig.linkImmutableFiles",
            "wikiretrievalconfig.sharedBlockStore",
            "wikiretrievalconfig.telemetryFlushQueries",
            "wikiretrievalconfig.telemetryRetentionDays",
        ],
        treatment: Treatment::Notice,
        reason: "it tunes the original's caches and engines",
    },
];
