//! One document: its `_id`, its version and its content.

use std::fmt;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Holding;
use crate::Listed;

pub const FIELDS: &[&str] = &["path", "raw", "bytes"];
const MAX_ID_BYTES: usize = 512;

#[derive(Deserialize)]
pub struct Hit {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_seq_no", default)]
    sequence: i64,
    #[serde(rename = "_primary_term", default)]
    term: i64,
    /// Loose, since one odd document must not fail the rest.
    #[serde(rename = "_source", default)]
    source: Value,
}

/// The answer to a search.
#[derive(Deserialize)]
pub struct Hits {
    #[serde(rename = "_scroll_id")]
    pub scroll_id: Option<String>,
    #[serde(default)]
    timed_out: bool,
    #[serde(rename = "_shards")]
    shards: Shards,
    hits: Inner,
    #[serde(default)]
    pub aggregations: Value,
}

#[derive(Deserialize)]
struct Shards {
    total: usize,
    successful: usize,
}

#[derive(Deserialize)]
struct Inner {
    hits: Vec<Hit>,
}

impl Hits {
    /// A cluster answers 200 without the shards that are down, and their pages would seem deleted.
    pub fn whole(self, place: &str) -> io::Result<Vec<Hit>> {
        match self.timed_out || self.shards.successful < self.shards.total {
            true => Err(io::Error::new(
                io::ErrorKind::ResourceBusy,
                format!("{place} has shards that do not answer"),
            )),
            false => Ok(self.hits.hits),
        }
    }
}

impl Hit {
    pub fn path(&self) -> Option<&str> {
        self.source.get("path")?.as_str()
    }

    pub fn listed(&self) -> Option<Listed> {
        Some(Listed { key: self.path()?.to_owned(), version: Version::of(self).to_string(), size: 0 })
    }

    /// `bytes` counts unless another program has changed `raw` beside it.
    pub fn into_bytes(mut self) -> Option<Vec<u8>> {
        let exact = self.source.get("bytes").and_then(|bytes| STANDARD.decode(bytes.as_str()?).ok());
        match self.source.get_mut("raw").map(Value::take) {
            Some(Value::String(raw)) => {
                Some(exact.filter(|bytes| text_of(bytes) == raw).unwrap_or(raw.into_bytes()))
            }
            _ => exact,
        }
    }
}

fn text_of(bytes: &[u8]) -> String {
    common::decode::normalized(bytes).text
}

/// JSON holds only Unicode, so a text in another encoding is also kept as it is.
pub fn source(key: &str, bytes: &[u8], holding: Holding) -> Value {
    match (holding, str::from_utf8(bytes)) {
        (Holding::Bytes, _) => json!({"path": key, "bytes": STANDARD.encode(bytes)}),
        (_, Ok(raw)) => json!({"path": key, "raw": raw}),
        (_, Err(_)) => json!({"path": key, "raw": text_of(bytes), "bytes": STANDARD.encode(bytes)}),
    }
}

/// The same for every writer, so that two cannot both create a page.
pub fn id_of(key: &str) -> String {
    match key.len() {
        ..=MAX_ID_BYTES => key.to_owned(),
        _ => format!("{:032x}", xxhash_rust::xxh3::xxh3_128(key.as_bytes())),
    }
}

/// Of several documents with one path, every reader must pick the same.
pub fn one_for_each_path(mut hits: Vec<Hit>) -> Vec<Hit> {
    let is_foreign = |hit: &Hit| hit.path().is_none_or(|path| id_of(path) != hit.id);
    hits.sort_by(|a, b| {
        a.path().cmp(&b.path()).then_with(|| (is_foreign(a), &a.id).cmp(&(is_foreign(b), &b.id)))
    });
    hits.dedup_by(|a, b| a.path() == b.path());
    hits
}

/// What a write must name to replace a document.
pub struct Version<'a> {
    pub sequence: i64,
    pub term: i64,
    pub id: &'a str,
}

impl<'a> Version<'a> {
    pub fn of(hit: &'a Hit) -> Version<'a> {
        Version { sequence: hit.sequence, term: hit.term, id: &hit.id }
    }

    pub fn parse(text: &'a str) -> Option<Version<'a>> {
        let mut parts = text.splitn(3, ' ');
        Some(Version {
            sequence: parts.next()?.parse().ok()?,
            term: parts.next()?.parse().ok()?,
            id: parts.next()?,
        })
    }
}

impl fmt::Display for Version<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.sequence, self.term, self.id)
    }
}
