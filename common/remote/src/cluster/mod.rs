//! Objects as the documents of an index in Elasticsearch or OpenSearch.
//!
//! A document is found by its `path`, whatever its `_id`. Only calls that both servers share are used.

mod bulk;
mod document;
mod layout;
mod scroll;
pub mod search;

use std::collections::HashMap;
use std::io;

use async_trait::async_trait;
use document::{Hit, Hits, Version};
use elasticsearch::auth::Credentials;
use elasticsearch::http::response::Response;
use elasticsearch::http::transport::{SingleNodeConnectionPool, TransportBuilder};
use elasticsearch::indices::IndicesGetSettingsParts;
use elasticsearch::{Elasticsearch, MgetParts, SearchParts};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::fault::{self, Fault, misconfigured};
use crate::patience::Patience;
use crate::{Backend, Listed, Login, Object, Objects, Outcome, Url, Write};

const DOCUMENTS_A_REQUEST: usize = 128;
/// Documents whose paths have the same words as one that is looked for.
const MAX_NAMESAKES: usize = 10_000;
const MISSING_INDEX: &str = "index_not_found_exception";

#[derive(Clone)]
pub struct ClusterOptions {
    pub url: Url,
    pub index: String,
    pub login: Login,
    pub holding: Holding,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    /// `{path, raw}`, which can be searched in this language.
    Text { language: &'static str },
    /// `{path, bytes}`, which only this program writes. While the index is missing, it counts as empty.
    Bytes,
}

pub struct Cluster {
    options: ClusterOptions,
    patience: Patience,
    client: OnceCell<Elasticsearch>,
    created: OnceCell<()>,
    /// The `_id` of each document that has another than we would give it.
    foreign_ids: Mutex<HashMap<String, String>>,
}

#[derive(Default, Deserialize)]
struct Cause {
    #[serde(rename = "type", default)]
    kind: String,
    reason: Option<String>,
}

impl Cluster {
    pub fn new(options: ClusterOptions, patience: Patience) -> Cluster {
        Cluster {
            options,
            patience,
            client: OnceCell::new(),
            created: OnceCell::new(),
            foreign_ids: Mutex::default(),
        }
    }

    fn index(&self) -> &str {
        &self.options.index
    }

    async fn client(&self) -> io::Result<&Elasticsearch> {
        let connect = || async {
            let transport = TransportBuilder::new(SingleNodeConnectionPool::new(self.options.url.clone()));
            let Login { user, secret } = &self.options.login;
            let transport = match (user, secret.as_ref().map(|secret| secret.expose().to_owned())) {
                (Some(user), password) => {
                    transport.auth(Credentials::Basic(user.expose().to_owned(), password.unwrap_or_default()))
                }
                (None, Some(key)) => {
                    transport.auth(Credentials::AuthorizationHeader(format!("ApiKey {key}")))
                }
                (None, None) => transport,
            };
            let is_local = common::http::is_loopback(&self.options.url);
            let transport = if is_local { transport.disable_proxy() } else { transport };
            transport.build().map(Elasticsearch::new).map_err(io::Error::other)
        };
        self.client.get_or_try_init(connect).await
    }

    /// One attempt. A missing index is the error `NotFound`.
    async fn answer<T: DeserializeOwned>(
        &self,
        sent: Result<Response, elasticsearch::Error>,
    ) -> Result<T, Fault> {
        #[derive(Default, Deserialize)]
        struct Refusal {
            error: Cause,
        }
        let place = self.location("");
        let unreachable = |error| fault::unreachable(&place, &error);
        let response = sent.map_err(unreachable)?;
        let (status, retry_after) = (response.status_code(), response.headers().get("retry-after").cloned());
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            let foreign =
                |_| misconfigured(format!("{place} does not answer as Elasticsearch or OpenSearch would"));
            return Ok(serde_json::from_slice(&body).map_err(foreign)?);
        }
        let cause = serde_json::from_slice::<Refusal>(&body).unwrap_or_default().error;
        Err(self.fault(
            "",
            status.as_u16(),
            &cause,
            retry_after.as_ref().and_then(|value| value.to_str().ok()),
        ))
    }

    fn fault(&self, key: &str, status: u16, cause: &Cause, retry_after: Option<&str>) -> Fault {
        let detail = match (status, &cause.reason) {
            _ if cause.kind == MISSING_INDEX => return io::Error::from(io::ErrorKind::NotFound).into(),
            // The reason would name the user.
            (401 | 403, _) | (_, None) => cause.kind.clone(),
            (_, Some(reason)) => format!("{}: {reason}", cause.kind),
        };
        fault::of_status(&self.location(key), status, &detail, retry_after)
    }

    async fn request<T: DeserializeOwned, F>(&self, send: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<Response, elasticsearch::Error>>,
    {
        self.patience.request(&self.location(""), 0, || async { self.answer(send().await).await }).await
    }

    /// Says what a missing index means.
    fn or_missing<T>(&self, outcome: io::Result<T>, empty: impl FnOnce() -> T) -> io::Result<T> {
        match outcome {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) if self.options.holding == Holding::Bytes => Ok(empty()),
            Err(_) => Err(misconfigured(format!("the index `{}` does not exist", self.index()))),
            found => found,
        }
    }

    /// The documents as they are now, which a search may not show yet.
    async fn find(&self, keys: &[&str], fields: &[&str]) -> io::Result<Vec<Option<Hit>>> {
        let found = async {
            let mut found = self.by_id(keys, fields).await?;
            let missing: Vec<_> = (0..keys.len()).filter(|at| found[*at].is_none()).collect();
            if missing.is_empty() || self.options.holding == Holding::Bytes {
                return Ok(found);
            }
            let lost: Vec<_> = missing.iter().map(|at| keys[*at]).collect();
            if self.learn_ids(&lost).await? {
                missing
                    .into_iter()
                    .zip(self.by_id(&lost, fields).await?)
                    .for_each(|(at, hit)| found[at] = hit);
            }
            Ok(found)
        };
        self.or_missing(found.await, || keys.iter().map(|_| None).collect())
    }

    async fn by_id(&self, keys: &[&str], fields: &[&str]) -> io::Result<Vec<Option<Hit>>> {
        #[derive(Deserialize)]
        struct Documents {
            docs: Vec<Document>,
        }
        #[derive(Deserialize)]
        struct Document {
            error: Option<Cause>,
            #[serde(flatten)]
            hit: Hit,
        }
        let id =
            |key: &&str| self.foreign_ids.lock().get(*key).cloned().unwrap_or_else(|| document::id_of(key));
        let (client, body) = (self.client().await?, json!({"ids": keys.iter().map(id).collect::<Vec<_>>()}));
        let attempt = || async {
            let request = client.mget(MgetParts::Index(self.index()))._source_includes(fields).body(&body);
            let Documents { docs } = self.answer(request.send().await).await?;
            match docs.iter().find_map(|document| document.error.as_ref()) {
                Some(cause) if cause.kind == "security_exception" => Err(self.fault("", 403, cause, None)),
                Some(cause) => Err(self.fault("", 503, cause, None)),
                None if docs.len() != keys.len() => {
                    Err(io::Error::other("documents are missing in the answer").into())
                }
                None => Ok(docs),
            }
        };
        let documents = self.patience.request(&self.location(""), 0, attempt).await?;
        let hits = documents.into_iter().map(|document| document.hit).zip(keys);
        Ok(hits.map(|(hit, key)| (hit.path() == Some(key)).then_some(hit)).collect())
    }

    /// Whether any of `keys` has a document.
    async fn learn_ids(&self, keys: &[&str]) -> io::Result<bool> {
        let any: Vec<_> = keys.iter().map(|key| search::at_path(key)).collect();
        let body = json!({"query": {"bool": {"should": any}}, "_source": ["path"], "size": MAX_NAMESAKES});
        let (client, index) = (self.client().await?, [self.index()]);
        let hits: Hits =
            self.request(|| client.search(SearchParts::Index(&index)).body(&body).send()).await?;
        let mut hits = hits.whole(&self.location(""))?;
        hits.retain(|hit| hit.path().is_some_and(|path| keys.contains(&path)));
        let chosen = document::one_for_each_path(hits);
        self.remember_ids(keys.iter().copied(), &chosen);
        Ok(!chosen.is_empty())
    }

    fn remember_ids<'k>(&self, forgotten: impl Iterator<Item = &'k str>, hits: &'k [Hit]) {
        let mut ids = self.foreign_ids.lock();
        for key in forgotten.chain(hits.iter().filter_map(Hit::path)) {
            ids.remove(key);
        }
        let foreign = |hit: &Hit| {
            let path = hit.path().filter(|path| document::id_of(path) != hit.id)?;
            Some((path.to_owned(), hit.id.clone()))
        };
        ids.extend(hits.iter().filter_map(foreign));
    }

    fn object(&self, key: &str, hit: Hit, limit: u64) -> io::Result<Object> {
        let version = Version::of(&hit).to_string();
        match hit.into_bytes() {
            Some(bytes) if bytes.len() as u64 > limit => Err(fault::too_large(&self.location(key), limit)),
            Some(bytes) => Ok(Object { version, bytes }),
            None => Err(io::Error::other(format!("{} has no text in `raw`", self.location(key)))),
        }
    }
}

#[async_trait]
impl Backend for Cluster {
    fn name(&self) -> &'static str {
        "es"
    }

    fn location(&self, key: &str) -> String {
        format!("es:{}/{key}", self.index())
    }

    async fn list(&self, prefix: &str) -> io::Result<Vec<Listed>> {
        let hits = document::one_for_each_path(self.or_missing(self.scroll(prefix).await, Vec::new)?);
        self.remember_ids(std::iter::empty(), &hits);
        Ok(hits.iter().filter_map(Hit::listed).filter(|listed| listed.key.starts_with(prefix)).collect())
    }

    /// The index's UUID, if this user may see it.
    async fn epoch(&self) -> io::Result<String> {
        let (indices, index) = (self.client().await?.indices(), [self.index()]);
        let settings =
            || indices.get_settings(IndicesGetSettingsParts::IndexName(&index, &["index.uuid"])).send();
        let uuid = self.or_missing(self.request(settings).await, || Value::Null);
        Ok(fault::for_one(uuid)?.unwrap_or_default().to_string())
    }

    async fn stat(&self, key: &str) -> io::Result<Option<Listed>> {
        Ok(self.find(&[key], &["path"]).await?.into_iter().flatten().find_map(|hit| hit.listed()))
    }

    async fn get(&self, keys: &[&str], limit: u64) -> io::Result<Objects> {
        let mut objects = Vec::new();
        for keys in keys.chunks(DOCUMENTS_A_REQUEST) {
            for (key, hit) in keys.iter().zip(self.find(keys, document::FIELDS).await?) {
                objects.push(hit.map(|hit| self.object(key, hit, limit)).transpose());
            }
        }
        Ok(objects)
    }

    async fn write(&self, writes: &[Write<'_>]) -> io::Result<Vec<Outcome>> {
        if self.options.holding == Holding::Bytes && !writes.is_empty() {
            self.create().await?;
        }
        self.write_in_bulk(writes).await
    }

    async fn create(&self) -> io::Result<()> {
        self.created.get_or_try_init(|| self.create_if_missing()).await.copied()
    }

    async fn search(&self, search: &search::Search) -> io::Result<search::Found> {
        self.or_missing(self.run(search).await, search::Found::default)
    }
}

/// For an answer of which only success matters.
type Ignored = Value;
