//! The options that say where a wiki is kept.

use common::options::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const DEFAULT_TIMEOUT_MS: u64 = 30_000;

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// a folder or an archive.
    #[default]
    Fs,
    /// a bucket.
    S3,
    /// a bucket, copied into the folder at the start.
    S3fs,
    /// an index of Elasticsearch or OpenSearch.
    Es,
    /// a static host, read-only.
    Http,
    /// the same as `http`.
    Https,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchPlace {
    Local,
    Native,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
pub struct BackendOptions {
    /// Where the pages are.
    #[serde(default)]
    pub wikibackend: Kind,
    /// The bucket of `s3` and `s3fs`.
    pub wikibucket: Option<String>,
    /// The pages' folder in the bucket (default `wiki/`; `/` for none), or the index (default `mini_a_wiki`).
    pub wikiprefix: Option<String>,
    /// The address of the cluster, of the static host's folder, or of an S3 server other than AWS.
    pub wikiurl: Option<String>,
    /// An S3 access key, in place of the standard chain, or a user name.
    pub wikiaccesskey: Option<Secret>,
    /// Its secret or password. Alone, an API key for `es` and a bearer token for `http`. Prefer `MINI_A_WIKISECRET`.
    #[schemars(extend("x-env" = "OAF_MINI_A_WIKI_SECRET"))]
    pub wikisecret: Option<Secret>,
    /// The bucket's region. By default the standard chain's, or else `us-east-1`.
    pub wikiregion: Option<String>,
    /// Name the bucket in the path on AWS too. With `wikiurl`, it always is.
    #[serde(default)]
    pub wikiuseversion1: bool,
    /// Accept any TLS certificate from S3 or the static host. `SSL_CERT_FILE` is the safe way.
    #[serde(default)]
    pub wikiignorecertcheck: bool,
    /// The bucket's folder for `mini-a-wiki-index.zip`. `reindex` publishes it there, and readers serve it.
    pub wikis3artifactprefix: Option<String>,
    /// Use a bundle in S3, by default beside the pages. `wikis3artifactprefix` implies it.
    pub s3artifactbundle: Option<bool>,
    /// The bundle of `http`, if it is not `mini-a-wiki-index.zip` in `wikiurl`.
    pub wikihttpindexurl: Option<String>,
    /// The milliseconds that one request to a backend may take.
    #[schemars(range(min = 1, max = 600_000), extend("default" = DEFAULT_TIMEOUT_MS))]
    pub wikihttptimeout: Option<u64>,
    /// Seconds between looks for a new bundle (0: only at the start), or without one for changed pages (0: adaptive).
    #[schemars(range(max = 31_536_000), extend("default" = 0))]
    pub wikiartifactrefreshsecs: Option<u64>,
    /// `native` searches in the cluster, and keeps no index here.
    #[schemars(extend("default" = "local"))]
    pub wikiessearch: Option<SearchPlace>,
}

/// The same for a mount, under the original's shorter names.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MountBackend {
    /// Its `wikibackend`.
    #[serde(default)]
    backend: Kind,
    /// Its `wikibucket`.
    bucket: Option<String>,
    /// Its `wikiprefix`.
    #[schemars(extend("x-aliases" = ["esindex"]))]
    prefix: Option<String>,
    /// Its `wikiurl`.
    #[schemars(extend("x-aliases" = ["esurl"]))]
    url: Option<String>,
    /// Its `wikiaccesskey`. The main wiki's is never used for a mount.
    #[schemars(extend("x-aliases" = ["esuser"]))]
    access_key: Option<Secret>,
    /// Its `wikisecret`.
    #[schemars(extend("x-aliases" = ["espass"]))]
    secret: Option<Secret>,
    /// Its `wikiregion`.
    region: Option<String>,
    /// Its `wikiuseversion1`.
    #[serde(default)]
    use_version1: bool,
    /// Its `wikiignorecertcheck`.
    #[serde(default)]
    ignore_cert_check: bool,
    /// Its `wikis3artifactprefix`.
    #[schemars(extend("x-aliases" = ["s3artifactprefix"]))]
    artifact_prefix: Option<String>,
    /// Its `s3artifactbundle`.
    #[schemars(extend("x-aliases" = ["s3artifactbundle"]))]
    artifact_bundle: Option<bool>,
    /// Its `wikihttpindexurl`.
    index_url: Option<String>,
    /// Its `wikiessearch`.
    #[schemars(extend("x-aliases" = ["essearch"]))]
    search: Option<SearchPlace>,
}

impl MountBackend {
    pub fn kind(&self) -> Kind {
        self.backend
    }

    pub fn beside(&self, main: &BackendOptions) -> BackendOptions {
        let own = self.clone();
        BackendOptions {
            wikibackend: own.backend,
            wikibucket: own.bucket,
            wikiprefix: own.prefix,
            wikiurl: own.url,
            wikiaccesskey: own.access_key,
            wikisecret: own.secret,
            wikiregion: own.region,
            wikiuseversion1: own.use_version1,
            wikiignorecertcheck: own.ignore_cert_check,
            wikis3artifactprefix: own.artifact_prefix,
            s3artifactbundle: own.artifact_bundle,
            wikihttpindexurl: own.index_url,
            wikihttptimeout: main.wikihttptimeout,
            wikiartifactrefreshsecs: main.wikiartifactrefreshsecs,
            wikiessearch: own.search,
        }
    }
}

/// An option's name for the main wiki, and for a mount.
pub type Key = (&'static str, &'static str);

pub const ROOT: Key = ("wikiroot", "root");
pub const BUCKET: Key = ("wikibucket", "bucket");
pub const PREFIX: Key = ("wikiprefix", "prefix");
pub const URL: Key = ("wikiurl", "url");
pub const ACCESS_KEY: Key = ("wikiaccesskey", "accessKey");
pub const SECRET: Key = ("wikisecret", "secret");
pub const ARTIFACT_PREFIX: Key = ("wikis3artifactprefix", "artifactPrefix");
pub const ARTIFACT_BUNDLE: Key = ("s3artifactbundle", "artifactBundle");
pub const INDEX_URL: Key = ("wikihttpindexurl", "indexUrl");
pub const ANY_CERTIFICATE: Key = ("wikiignorecertcheck", "ignoreCertCheck");
pub const SEARCH: Key = ("wikiessearch", "search");

impl BackendOptions {
    /// The options that were given and are for another backend.
    pub fn idle(&self) -> impl Iterator<Item = Key> {
        use Kind::{Es, Http, Https, S3, S3fs};
        const BUCKETS: &[Kind] = &[S3, S3fs];
        const REMOTE: &[Kind] = &[S3, S3fs, Es, Http, Https];
        let all: [(Key, bool, &[Kind]); 12] = [
            (BUCKET, self.wikibucket.is_some(), BUCKETS),
            (PREFIX, self.wikiprefix.is_some(), &[S3, S3fs, Es]),
            (URL, self.wikiurl.is_some(), REMOTE),
            (ACCESS_KEY, self.wikiaccesskey.is_some(), REMOTE),
            (SECRET, self.wikisecret.is_some(), REMOTE),
            (("wikiregion", "region"), self.wikiregion.is_some(), BUCKETS),
            (("wikiuseversion1", "useVersion1"), self.wikiuseversion1, BUCKETS),
            (ANY_CERTIFICATE, self.wikiignorecertcheck, REMOTE),
            (ARTIFACT_PREFIX, self.wikis3artifactprefix.is_some(), &[S3]),
            (ARTIFACT_BUNDLE, self.s3artifactbundle == Some(true), &[S3]),
            (INDEX_URL, self.wikihttpindexurl.is_some(), &[Http, Https]),
            (SEARCH, self.wikiessearch == Some(SearchPlace::Native), &[Es]),
        ];
        let kind = self.wikibackend;
        all.into_iter()
            .filter(move |(_, is_given, kinds)| *is_given && !kinds.contains(&kind))
            .map(|(key, ..)| key)
    }
}

impl Kind {
    pub fn has_root(self) -> bool {
        matches!(self, Kind::Fs | Kind::S3fs)
    }
}
