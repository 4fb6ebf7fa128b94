//! Versioned objects on another machine: in S3, in Elasticsearch or OpenSearch, or on a static host.
//!
//! A [`Remote`] blocks, so that code which also works on folders need not be async. Each request has a time
//! limit, and is tried again while the server is busy. No message holds a secret.

mod api;
mod attributes;
mod bucket;
mod cluster;
mod fault;
mod patience;
mod peer;
mod site;

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

pub use api::JsonApi;
use async_trait::async_trait;
pub use attributes::Attributes;
pub use bucket::BucketOptions;
pub use cluster::search::{Clause, Demand, Found, Search};
pub use cluster::{ClusterOptions, Holding};
use common::options::Secret;
pub use fault::{is_about_one_object, is_outage};
use patience::Patience;
pub use peer::{Miss, Peer};
pub use site::SiteOptions;
use tokio::runtime::Runtime;
pub use url::Url;

/// More would not be a wiki, and a server that pages in circles has to be stopped.
const MAX_LISTED: usize = 11_000_000;

/// Its one thread only drives sockets. Requests run on the threads that wait for them.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    common::http::install_tls();
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
});

#[derive(Debug, Clone)]
pub struct Listed {
    pub key: String,
    /// Differs whenever the content does.
    pub version: String,
    /// 0 if the backend cannot tell.
    pub size: u64,
}

#[derive(Debug, Clone)]
pub struct Object {
    pub version: String,
    pub bytes: Vec<u8>,
}

/// For each key in turn: the object, `None` if there is none, or why that one cannot be read.
pub type Objects = Vec<io::Result<Option<Object>>>;

pub struct Write<'a> {
    pub key: &'a str,
    pub expected: Expected<'a>,
    pub content: Content<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Expected<'a> {
    Anything,
    Nothing,
    Version(&'a str),
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    /// Bytes with the attributes that [`Remote::attributes`] gave for this object or another.
    Described(&'a [u8], &'a Attributes),
    /// That of another object, which need not pass through this machine.
    CopyOf(&'a str),
    Deleted,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// With the new version.
    Done(String),
    /// The object is not as it was expected.
    Overtaken,
    Refused(String),
}

/// A user and password, or a token alone.
#[derive(Clone, Default)]
pub struct Login {
    pub user: Option<Secret>,
    pub secret: Option<Secret>,
}

#[async_trait]
trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    fn location(&self, key: &str) -> String;

    async fn list(&self, prefix: &str) -> io::Result<Vec<Listed>>;

    async fn epoch(&self) -> io::Result<String> {
        Ok(String::new())
    }

    async fn children(&self, _prefix: &str) -> io::Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn stat(&self, key: &str) -> io::Result<Option<Listed>>;

    async fn attributes(&self, keys: &[&str]) -> io::Result<Vec<Option<Attributes>>> {
        Ok(vec![None; keys.len()])
    }

    async fn get(&self, keys: &[&str], limit: u64) -> io::Result<Objects>;

    async fn write(&self, writes: &[Write<'_>]) -> io::Result<Vec<Outcome>>;

    async fn create(&self) -> io::Result<()> {
        Ok(())
    }

    async fn search(&self, _search: &Search) -> io::Result<Found> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[derive(Clone)]
pub struct Remote {
    backend: Arc<dyn Backend>,
    patience: Patience,
}

impl Remote {
    /// None of these makes a request.
    pub fn bucket(options: BucketOptions, timeout: Duration) -> Remote {
        Remote::new(timeout, |patience| bucket::Bucket::new(options, patience))
    }

    pub fn cluster(options: ClusterOptions, timeout: Duration) -> Remote {
        Remote::new(timeout, |patience| cluster::Cluster::new(options, patience))
    }

    pub fn site(options: SiteOptions, timeout: Duration) -> Remote {
        Remote::new(timeout, |patience| site::Site::new(options, patience))
    }

    fn new<B: Backend + 'static>(timeout: Duration, backend: impl FnOnce(Patience) -> B) -> Remote {
        let patience = Patience::new(timeout);
        Remote { backend: Arc::new(backend(patience.clone())), patience }
    }

    /// For people: `s3://bucket/key`, `es:index/key` or a URL.
    pub fn location(&self, key: &str) -> String {
        self.backend.location(key)
    }

    /// Grows with each request that succeeds.
    pub fn answers(&self) -> u64 {
        self.patience.answers()
    }

    /// Whether the last request found the server down or busy.
    pub fn is_failing(&self) -> bool {
        self.patience.is_failing()
    }

    /// Versions can only be compared within one epoch. An index that is made anew counts them from 0 again.
    pub fn epoch(&self) -> io::Result<String> {
        wait(self.backend.epoch())
    }

    /// Every object whose key starts with `prefix`, in any order.
    pub fn list(&self, prefix: &str) -> io::Result<Vec<Listed>> {
        wait(self.backend.list(prefix))
    }

    /// What follows `prefix` in each key, up to and with the next `/`. `None` if only a whole listing can tell.
    pub fn children(&self, prefix: &str) -> io::Result<Option<Vec<String>>> {
        wait(self.backend.children(prefix))
    }

    pub fn stat(&self, key: &str) -> io::Result<Option<Listed>> {
        wait(self.backend.stat(key))
    }

    /// For each key in turn, what a write of bare bytes would take from its object. Only those in S3 have any.
    pub fn attributes(&self, keys: &[&str]) -> io::Result<Vec<Option<Attributes>>> {
        wait(self.backend.attributes(keys))
    }

    pub fn get(&self, key: &str, limit: u64) -> io::Result<Option<Object>> {
        self.get_all(&[key], limit)?.pop().unwrap_or(Ok(None))
    }

    /// In parallel or in bulk. It fails as a whole for whatever is not about one object.
    pub fn get_all(&self, keys: &[&str], limit: u64) -> io::Result<Objects> {
        let objects = wait(self.backend.get(keys, limit))?;
        for (key, object) in keys.iter().zip(&objects) {
            object.iter().flatten().for_each(|object| self.audit(key, object));
        }
        Ok(objects)
    }

    pub fn write(&self, write: Write<'_>) -> io::Result<Outcome> {
        Ok(self.write_all(&[write])?.pop().unwrap_or(Outcome::Overtaken))
    }

    /// In any order. After an error, any of them may have been made.
    pub fn write_all(&self, writes: &[Write<'_>]) -> io::Result<Vec<Outcome>> {
        let mut outcomes = wait(self.backend.write(writes))?;
        for (write, outcome) in writes.iter().zip(&mut outcomes) {
            if *outcome == Outcome::Overtaken
                && let Some(version) = self.made_already(write)?
            {
                *outcome = Outcome::Done(version);
            }
        }
        Ok(outcomes)
    }

    /// A write that is repeated, as after a lost answer or a crash, is overtaken by itself.
    fn made_already(&self, write: &Write<'_>) -> io::Result<Option<String>> {
        Ok(match write.content {
            Content::Bytes(bytes) | Content::Described(bytes, _) => {
                let there =
                    wait(self.backend.get(&[write.key], bytes.len() as u64))?.into_iter().flatten().flatten();
                there.filter(|there| there.bytes == bytes).map(|there| there.version).next()
            }
            Content::CopyOf(source) => {
                let (there, source) = (self.stat(write.key)?, self.stat(source)?);
                // The copy of an object that was uploaded in parts has another ETag.
                let is_copy = |there: &Listed, source: Listed| {
                    there.version == source.version
                        || (source.version.contains('-') && there.size == source.size)
                };
                there
                    .filter(|there| source.is_none_or(|source| is_copy(there, source)))
                    .map(|there| there.version)
            }
            Content::Deleted => self.stat(write.key)?.is_none().then(String::new),
        })
    }

    /// Makes a missing index. A bucket is never made.
    pub fn create(&self) -> io::Result<()> {
        wait(self.backend.create())
    }

    pub fn search(&self, search: &Search, limit: Duration) -> io::Result<Found> {
        let found = wait(async {
            let late = |_| fault::late(&self.location(""), limit);
            tokio::time::timeout(limit, self.backend.search(search)).await.map_err(late)?
        })?;
        found.objects.iter().for_each(|(key, object)| self.audit(key, object));
        Ok(found)
    }

    fn audit(&self, key: &str, object: &Object) {
        common::audit::fetch(self.backend.name(), || self.location(key), object.bytes.len());
    }
}

fn wait<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    block_on(work)?
}

/// For other clients whose callers are not async.
pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    Ok(RUNTIME.as_ref().map_err(|error| io::Error::other(error.to_string()))?.block_on(work))
}

/// Without the query, which may be a signature.
fn shown(url: &Url) -> &str {
    &url[..url::Position::AfterPath]
}
