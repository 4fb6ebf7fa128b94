//! Vectors in Qdrant, over its REST API. No text and no path is sent.
//!
//! Each model has a collection. A point's id is a UUID of its owner's hash and its key, and its payload is `owner`.
//! The point 0 holds the model's anchor.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use common::text::is_plain;
use common::{Code, Error, Result};
use parking_lot::RwLock;
use remote::{JsonApi, Url};
use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{Admits, Home, Key, KeySet, VectorStore, key_of};
use crate::options::{DEFAULT_COLLECTION, DEFAULT_STORE_TIMEOUT_MS, StoreKind, StoreOptions};
use crate::space::{Question, Space};

const PAGE: usize = 4096;
/// Models that a service has put behind one name.
const MAX_NAMESAKES: usize = 8;
/// A search passes over so many points that its filter rejects.
const MAX_FETCHED: usize = 16_384;
const GRPC_PORT: u16 = 6334;

pub struct Qdrant {
    api: JsonApi,
    collection: String,
}

struct Collection {
    qdrant: Arc<Qdrant>,
    name: String,
    owner: u64,
    is_writable: bool,
    known: RwLock<KeySet>,
}

#[derive(Deserialize)]
struct Reply<T> {
    result: T,
}

#[derive(Deserialize)]
struct Points {
    points: Vec<Point>,
    next_page_offset: Option<Value>,
}

#[derive(Deserialize)]
struct Point {
    id: Value,
    #[serde(default)]
    score: f32,
    vector: Option<Vec<f32>>,
}

impl Point {
    fn key(&self) -> Option<Key> {
        u128::from_str_radix(&self.id.as_str()?.replace('-', ""), 16).ok().map(|id| id as Key)
    }
}

fn failed(cause: io::Error) -> Error {
    Error::new(Code::UNAVAILABLE, format!("Qdrant cannot be used: {cause}."))
}

impl Qdrant {
    /// `None` for the local store.
    pub fn new(options: StoreOptions) -> Result<Option<Qdrant>> {
        let bad = |problem: &str| Err(Error::option(format!("In `vectorstore`, {problem}.")));
        let StoreOptions { r#type, url, key, collection, timeout } = options;
        if r#type == StoreKind::Local {
            let is_bare = url.is_none() && key.is_none() && collection.is_none() && timeout.is_none();
            return if is_bare { Ok(None) } else { bad("the type `local` has no other key") };
        }
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        let Some(url) = url.and_then(|url| Url::parse(&url).ok()).filter(is_usable) else {
            return bad("`url` must be like 'http://qdrant:6333', with no login");
        };
        if url.port() == Some(GRPC_PORT) {
            tracing::warn!(
                "Qdrant has gRPC on port {GRPC_PORT}. `vectorstore` needs its REST API, which is usually on 6333."
            );
        }
        let collection = collection.unwrap_or_else(|| DEFAULT_COLLECTION.to_owned());
        if !is_plain(&collection, "-_") {
            return bad("`collection` may hold only letters, digits, `-` and `_`");
        }
        let timeout = Duration::from_millis(timeout.unwrap_or(DEFAULT_STORE_TIMEOUT_MS));
        Ok(Some(Qdrant { api: JsonApi::new(url, key.map(|key| ("api-key", key)), timeout), collection }))
    }

    fn collection(self: &Arc<Self>, name: String, home: &Home) -> Collection {
        Collection {
            qdrant: self.clone(),
            name,
            owner: key_of(&home.owner),
            is_writable: home.is_writable,
            known: RwLock::default(),
        }
    }

    pub fn collections(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Listed {
            collections: Vec<Named>,
        }
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let all: Reply<Listed> = self.api.call(Method::GET, "collections", &Value::Null).map_err(failed)?;
        Ok(all.result.collections.into_iter().map(|named| named.name).collect())
    }

    /// Deletes every other point of this owner's, of any model and from any process.
    pub fn erase_all_but(self: &Arc<Self>, home: &Home, live: &KeySet) -> Result<()> {
        let is_ours =
            |name: &String| name.starts_with(&format!("{}-", self.collection)) && is_plain(name, "-_");
        for name in self.collections()?.into_iter().filter(is_ours) {
            let collection = self.collection(name, home);
            collection.list().map_err(failed).and_then(|()| collection.keep(live))?;
        }
        Ok(())
    }

    pub fn open(self: &Arc<Self>, home: &Home, space: &Space) -> Result<Arc<dyn VectorStore>> {
        for number in 1..=MAX_NAMESAKES {
            let suffix = if number == 1 { String::new() } else { format!("-{number}") };
            let collection = self.collection(format!("{}-{}{suffix}", self.collection, space.name), home);
            if collection.claim(space).map_err(failed)? {
                collection.list().map_err(failed)?;
                return Ok(Arc::new(collection));
            }
        }
        let message = format!(
            "Qdrant's collections `{}-{}*` hold other models' vectors. Drop them.",
            self.collection, space.name
        );
        Err(Error::new(Code::CONFLICT, message))
    }
}

impl Collection {
    fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> io::Result<T> {
        let reply: Reply<T> =
            self.qdrant.api.call(method, &format!("collections/{}{path}", self.name), &body)?;
        Ok(reply.result)
    }

    fn change(&self, method: Method, path: &str, body: Value) -> io::Result<()> {
        match self.is_writable {
            true => self.call::<IgnoredAny>(method, path, body).map(drop),
            false => {
                Err(io::Error::other("it has no vectors of this model yet, and this server may not write"))
            }
        }
    }

    /// Whether the collection is this model's, or has been made so.
    fn claim(&self, space: &Space) -> io::Result<bool> {
        match self.call::<Vec<Point>>(Method::POST, "/points", json!({"ids": [0], "with_vector": true})) {
            Ok(points) if !points.is_empty() => {
                return Ok(points[0].vector.as_ref().is_some_and(|anchor| space.has_anchor(anchor)));
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let layout = json!({
                    "vectors": {"size": space.width(), "distance": "Cosine"},
                    "quantization_config": {"scalar": {"type": "int8"}},
                });
                match self.change(Method::PUT, "", layout) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    created => created?,
                }
            }
            Err(error) => return Err(error),
        }
        self.change(
            Method::PUT,
            "/index?wait=true",
            json!({"field_name": "owner", "field_schema": "keyword"}),
        )?;
        self.change(
            Method::PUT,
            "/points?wait=true",
            json!({"points": [{"id": 0, "vector": space.anchor}]}),
        )?;
        Ok(true)
    }

    fn list(&self) -> io::Result<()> {
        let mut offset = None;
        loop {
            let body = json!({"filter": self.own(), "limit": PAGE, "offset": offset, "with_payload": false});
            let page: Points = self.call(Method::POST, "/points/scroll", body)?;
            let mut known = self.known.write();
            let before = known.len();
            known.extend(page.points.iter().filter_map(Point::key));
            offset = page.next_page_offset;
            if offset.is_none() || known.len() == before {
                return Ok(());
            }
        }
    }

    fn own(&self) -> Value {
        json!({"must": [{"key": "owner", "match": {"value": self.owner_name()}}]})
    }

    fn owner_name(&self) -> String {
        format!("{:016x}", self.owner)
    }

    fn id(&self, key: Key) -> String {
        let hex = format!("{:016x}{key:016x}", self.owner);
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    fn ids(&self, keys: &[Key]) -> Vec<String> {
        keys.iter().map(|key| self.id(*key)).collect()
    }

    fn query(&self, question: &Question, filter: Value, limit: usize) -> Result<Vec<(Key, f32)>> {
        let body = json!({"query": question.vector, "filter": filter, "limit": limit});
        let found: Points = self.call(Method::POST, "/points/query", body).map_err(failed)?;
        Ok(found.points.iter().filter_map(|point| Some((point.key()?, point.score))).collect())
    }
}

impl VectorStore for Collection {
    fn missing(&self, keys: &[Key]) -> Vec<Key> {
        let known = self.known.read();
        keys.iter().copied().filter(|key| !known.contains(key)).collect()
    }

    fn look_for(&self, keys: &[Key]) -> Result<()> {
        let body = json!({"ids": self.ids(keys), "with_payload": false});
        let found: Vec<Point> = self.call(Method::POST, "/points", body).map_err(failed)?;
        self.known.write().extend(found.iter().filter_map(Point::key));
        Ok(())
    }

    fn add(&self, vectors: &[(Key, Vec<f32>)]) -> Result<()> {
        let point = |(key, vector): &(Key, _)| json!({"id": self.id(*key), "vector": vector, "payload": {"owner": self.owner_name()}});
        let points = json!({"points": Vec::from_iter(vectors.iter().map(point))});
        self.change(Method::PUT, "/points?wait=true", points).map_err(failed)?;
        self.known.write().extend(vectors.iter().map(|(key, _)| key));
        Ok(())
    }

    /// Points that it has never seen stay, since they may be from a replica that is ahead.
    fn keep(&self, live: &KeySet) -> Result<()> {
        let dead: Vec<_> = self.known.read().difference(live).copied().filter(|_| self.is_writable).collect();
        for keys in dead.chunks(PAGE) {
            self.change(Method::POST, "/points/delete?wait=true", json!({"points": self.ids(keys)}))
                .map_err(failed)?;
            let mut known = self.known.write();
            keys.iter().for_each(|key| _ = known.remove(key));
        }
        Ok(())
    }

    fn nearest(&self, question: &Question, count: usize, admits: Admits<'_>) -> Result<Vec<(Key, f32)>> {
        let mut limit = 2 * count;
        loop {
            let found = self.query(question, self.own(), limit)?;
            let is_all = found.len() < limit || limit >= MAX_FETCHED;
            let admitted: Vec<_> = found.into_iter().filter(|(key, _)| admits(*key)).take(count).collect();
            if is_all || admitted.len() == count {
                return Ok(admitted);
            }
            limit = (limit * 8).min(MAX_FETCHED);
        }
    }

    fn cosines(&self, question: &Question, keys: &[Key]) -> Result<Vec<(Key, f32)>> {
        let (mut all, mut lost) = (Vec::new(), KeySet::from_iter(keys.iter().copied()));
        for keys in keys.chunks(PAGE) {
            all.extend(self.query(question, json!({"must": [{"has_id": self.ids(keys)}]}), keys.len())?);
        }
        // What someone else has deleted counts as missing again.
        all.iter().for_each(|(key, _)| _ = lost.remove(key));
        let mut known = self.known.write();
        lost.iter().for_each(|key| _ = known.remove(key));
        Ok(all)
    }
}
