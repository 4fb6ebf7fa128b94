//! `web-search`. An answer that is not plainly a list of results is an error, never an empty list.

mod replies;

use std::sync::Arc;

use common::options::Secret;
use common::paging::Budget;
use common::{Call, Code, Error, Result, is_default};
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::WebServer;
use crate::fetch::{HTTP_ERROR, Purpose, Request};
use crate::options::{BRAVE, DUCKDUCKGO, WebOptions};

const BLOCKED: Code = Code("blocked");
const DEFAULT_LIMIT: usize = 12;
const BRAVE_MAX_COUNT: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    DuckDuckGo,
    SearXng,
    Brave,
}

pub struct Engines {
    default: Engine,
    duckduckgo: Url,
    searxng: Option<Url>,
    brave: Option<(Url, HeaderValue)>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchArgs {
    #[schemars(length(max = 400))]
    query: String,
    #[schemars(range(min = 1), extend("default" = DEFAULT_LIMIT))]
    limit: Option<usize>,
    /// By default, the one that is set up
    search_engine: Option<Engine>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hit {
    title: String,
    url: String,
    description: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchResult {
    query: String,
    search_engine: Engine,
    results: Vec<Hit>,
    #[serde(skip_serializing_if = "is_default")]
    warnings: Vec<String>,
}

impl Engines {
    pub fn new(options: &WebOptions) -> Result<Engines> {
        let address = |option: &str, typed: &str| {
            let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.ok_or_else(|| Error::option(format!("`{option}` must start with http:// or https://.")))
        };
        let key = |key: &Secret| {
            let mut value = HeaderValue::from_str(key.expose().trim())
                .map_err(|_| Error::option("`bravekey` is no key."))?;
            value.set_sensitive(true);
            Ok::<_, Error>((address("braveurl", options.braveurl.as_deref().unwrap_or(BRAVE))?, value))
        };
        let searxng = options.searxngurl.as_deref().map(|typed| address("searxngurl", typed)).transpose()?;
        let brave = options.bravekey.as_ref().map(key).transpose()?;
        let set_up = searxng.as_ref().map(|_| Engine::SearXng).or(brave.as_ref().map(|_| Engine::Brave));
        let engines = Engines {
            default: options.searchengine.or(set_up).unwrap_or(Engine::DuckDuckGo),
            duckduckgo: address("duckduckgourl", options.duckduckgourl.as_deref().unwrap_or(DUCKDUCKGO))?,
            searxng,
            brave,
        };
        engines.request(engines.default, "", 1).map_err(|error| Error::option(error.message))?;
        Ok(engines)
    }

    fn request(&self, engine: Engine, query: &str, limit: usize) -> Result<Request> {
        let missing = |option| Error::argument(format!("That search engine needs the option `{option}`."));
        Ok(match engine {
            Engine::DuckDuckGo => {
                let mut request = Request::get(self.duckduckgo.clone(), "text/html");
                request
                    .headers
                    .insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
                let form = url::form_urlencoded::Serializer::new(String::new())
                    .extend_pairs([("q", query), ("b", "")])
                    .finish();
                Request { method: Method::POST, body: Some(form.into()), ..request }
            }
            Engine::SearXng => {
                let mut url = self.searxng.clone().ok_or_else(|| missing("searxngurl"))?;
                url.set_path(&format!(
                    "{}/search",
                    url.path().trim_end_matches('/').trim_end_matches("/search")
                ));
                url.query_pairs_mut().extend_pairs([("q", query), ("format", "json")]);
                Request::get(url, "application/json")
            }
            Engine::Brave => {
                let (mut url, key) = self.brave.clone().ok_or_else(|| missing("bravekey"))?;
                url.query_pairs_mut()
                    .extend_pairs([("q", query), ("count", &limit.min(BRAVE_MAX_COUNT).to_string())]);
                let mut request = Request::get(url, "application/json");
                request.headers.insert("x-subscription-token", key);
                request
            }
        })
    }
}

pub async fn search(server: Arc<WebServer>, args: SearchArgs, call: Call) -> Result<SearchResult> {
    if args.query.trim().is_empty() {
        return Err(Error::argument("`query` is blank."));
    }
    let (engine, limit) =
        (args.search_engine.unwrap_or(server.engines.default), args.limit.unwrap_or(DEFAULT_LIMIT));
    let response = server
        .fetcher
        .fetch(server.engines.request(engine, &args.query, limit)?, Purpose::Search, &call)
        .await?;
    match (response.status.as_u16(), engine) {
        (200, _) => {}
        (403, Engine::SearXng) => {
            return Err(response.failure(
                BLOCKED,
                ": the search was blocked. Its settings must list `json` under `search.formats`",
            ));
        }
        (401 | 422, Engine::Brave) => {
            return Err(response.failure(HTTP_ERROR, ": it refused `bravekey` or the query"));
        }
        (202 | 401..=403 | 418 | 429, _) => {
            return Err(response.failure(BLOCKED, ": the search was blocked. Wait, or use another engine"));
        }
        _ => return Err(response.failure(HTTP_ERROR, "")),
    }
    let (hits, mut warnings) = common::blocking(move || replies::read(engine, &response.text())).await?;
    let (count, mut seen) = (hits.len(), std::collections::HashSet::new());
    let reachable: Vec<_> = hits
        .into_iter()
        .filter(|hit| Url::parse(&hit.url).is_ok_and(|url| server.fetcher.guard.check_name(&url).is_ok()))
        .collect();
    warnings.extend((reachable.len() < count).then(|| {
        format!("{} results are left out, since they cannot be fetched from here.", count - reachable.len())
    }));
    let results =
        Budget::default().fill(reachable.into_iter().filter(|hit| seen.insert(hit.url.clone())).take(limit));
    Ok(SearchResult { query: args.query, search_engine: engine, results, warnings })
}
