//! The options.

use common::options::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::search::Engine;

pub const DEFAULT_TIMEOUT_MS: u64 = 30_000;
pub const DEFAULT_MAX_BYTES: usize = 20 << 20;
pub const DEFAULT_RATE: u32 = 300;
pub const DUCKDUCKGO: &str = "https://html.duckduckgo.com/html/";
pub const BRAVE: &str = "https://api.search.brave.com/res/v1/web/search";

#[derive(Deserialize, JsonSchema)]
pub struct WebOptions {
    /// Allow POST, PUT, PATCH and DELETE.
    #[serde(default)]
    pub readwrite: bool,
    /// Allow private, loopback and link-local addresses.
    #[serde(default)]
    pub allowprivate: bool,
    /// Allow them for these hosts only: `wiki.corp,localhost:3000`.
    #[serde(default)]
    pub privatehosts: Vec<String>,
    /// Reach only these domains and their subdomains.
    pub allowdomains: Option<Vec<String>>,
    /// Never reach these domains or their subdomains.
    #[serde(default)]
    pub denydomains: Vec<String>,
    /// Let `get-url` read pages that robots.txt rules out.
    #[serde(default)]
    pub ignorerobots: bool,
    /// Milliseconds for a fetch, with its redirects and its body.
    #[schemars(range(min = 1, max = 600_000), extend("default" = DEFAULT_TIMEOUT_MS, "x-aliases" = ["timeout"]))]
    pub webtimeout: Option<u64>,
    /// The largest body, after decompression.
    #[schemars(range(min = 1, max = 134_217_728), extend("default" = DEFAULT_MAX_BYTES))]
    pub webmaxbytes: Option<usize>,
    /// Requests a minute to one host, of which a fifth may come at once.
    #[schemars(range(min = 1, max = 6_000_000), extend("default" = DEFAULT_RATE))]
    pub webrate: Option<u32>,
    /// The `User-Agent` header. Its first word is the name that robots.txt is read for.
    pub useragent: Option<String>,
    /// The engine of a search that names none. By default it is SearXNG or Brave if set up, else DuckDuckGo.
    pub searchengine: Option<Engine>,
    /// A SearXNG instance that offers the `json` format. It may be on a private address.
    #[schemars(extend("x-env" = "SEARXNG_URL"))]
    pub searxngurl: Option<String>,
    /// A key of the Brave Search API.
    #[schemars(extend("x-env" = "BRAVE_API_KEY"))]
    pub bravekey: Option<Secret>,
    /// Where that API is.
    #[schemars(extend("default" = BRAVE))]
    pub braveurl: Option<String>,
    /// Where DuckDuckGo's HTML search is.
    #[schemars(extend("default" = DUCKDUCKGO))]
    pub duckduckgourl: Option<String>,
}
