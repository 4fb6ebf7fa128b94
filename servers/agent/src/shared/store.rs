//! Texts and lists that expire, in this process or in Redis. Every operation bears being sent twice.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use common::options::{Secret, number};
use common::redis::{RedisLink, RedisOptions};
use common::{Code, Error, Result, random};
use parking_lot::Mutex;
use redis::{FromRedisValue, Script};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// Part of every key. A new format gets new keys, so replicas of two versions never misread each other.
const FORMAT: &str = "mini-a-1";
/// A replica that has been silent for so long is taken for dead.
pub const LEASE: Duration = Duration::from_secs(10);
const BEAT: Duration = Duration::from_secs(2);
const SWEEP: Duration = Duration::from_secs(10);
const MAX_MEMORY_BYTES: usize = 1 << 30;
/// Of an index. Older entries are dropped.
const MAX_LISTED: usize = 1000;
const BELLS: usize = 256;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("store.lua")));

#[derive(Deserialize, JsonSchema)]
pub struct StoreOptions {
    /// Where tasks, their events and parked approvals are kept.
    #[serde(default)]
    #[schemars(extend("x-env" = "AURA_SESSION_STORE"))]
    sessionstore: Place,
    /// With `redis`, a `redis://` or `rediss://` URL.
    #[schemars(extend("x-env" = "AURA_SESSION_STORE_URL"))]
    sessionstoreurl: Option<Secret>,
    /// What its keys start with.
    #[schemars(length(max = 200), extend("x-env" = "AURA_SESSION_STORE_PREFIX", "default" = "aura"))]
    sessionstoreprefix: Option<String>,
    /// Seconds in which it must connect and answer.
    #[serde(default = "number::<5>")]
    #[schemars(range(min = 1, max = 600), extend("x-env" = "AURA_SESSION_STORE_CONNECT_TIMEOUT_SECS"))]
    sessionstoretimeout: u64,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Place {
    /// this process.
    #[default]
    Memory,
    /// Redis or Valkey, which replicas share.
    Redis,
}

pub struct Store {
    /// This process, among those that share it.
    pub replica: String,
    prefix: String,
    redis: Option<RedisLink>,
    memory: Mutex<Memory>,
    is_up: AtomicBool,
    /// They ring for this process's own changes, by the last part of a key.
    bells: [Notify; BELLS],
}

#[derive(Default)]
struct Memory {
    lists: HashMap<String, List>,
    bytes: usize,
}

/// A text is a list of one.
#[derive(Default)]
struct List {
    items: Vec<String>,
    /// The size of `items`, kept as they change so that an append need not read them.
    bytes: usize,
    expires: Option<Instant>,
}

impl List {
    fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Instant::now())
    }
}

impl Memory {
    fn read(&self, key: &str) -> &[String] {
        self.lists.get(key).filter(|list| !list.has_expired()).map_or(&[], |list| &list.items)
    }

    fn remove(&mut self, key: &str) -> Vec<String> {
        let Some(list) = self.lists.remove(key) else { return Vec::new() };
        self.bytes -= list.bytes;
        if list.has_expired() { Vec::new() } else { list.items }
    }

    fn append(&mut self, key: &str, life: Option<Duration>, items: Vec<String>) {
        if self.lists.get(key).is_some_and(List::has_expired) {
            self.remove(key);
        }
        let added: usize = items.iter().map(String::len).sum();
        let list = self.lists.entry(key.to_owned()).or_default();
        list.items.extend(items);
        list.bytes += added;
        list.expires = life.map(|life| Instant::now() + life);
        self.bytes += added;
    }

    fn sweep(&mut self) {
        let expired = self.lists.extract_if(|_, list| list.has_expired());
        self.bytes -= expired.map(|(_, list)| list.bytes).sum::<usize>();
    }
}

fn written(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|_| Error::new(Code::UNREADABLE, "The session store holds a damaged record."))
}

impl Store {
    pub fn new(options: &StoreOptions) -> Result<Arc<Store>> {
        let patience = Duration::from_secs(options.sessionstoretimeout);
        let redis = match (&options.sessionstore, &options.sessionstoreurl) {
            (Place::Memory, None) => None,
            (Place::Redis, Some(url)) => {
                Some(RedisLink::new(&RedisOptions::at(url.clone()), "sessionstoreurl", patience)?)
            }
            _ => {
                return Err(Error::option(
                    "`sessionstore=redis` and `sessionstoreurl` (AURA_SESSION_STORE and AURA_SESSION_STORE_URL) go together.",
                ));
            }
        };
        Ok(Arc::new(Store {
            replica: random::handle()?,
            prefix: format!("{}:{FORMAT}:", options.sessionstoreprefix.as_deref().unwrap_or("aura")),
            memory: Mutex::default(),
            is_up: true.into(),
            bells: std::array::from_fn(|_| Notify::new()),
            redis,
        }))
    }

    /// Fails if Redis is away. From then on, it keeps this replica's lease.
    pub async fn open(self: &Arc<Self>) -> Result<()> {
        self.beat().await?;
        let store = self.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(if store.is_shared() { BEAT } else { SWEEP }).await;
                store.memory.lock().sweep();
                let beat = store.beat().await;
                match (store.is_up.swap(beat.is_ok(), Ordering::Relaxed), beat) {
                    (true, Err(error)) => tracing::warn!("{error}"),
                    (false, Ok(())) => tracing::info!("The session store answers again."),
                    _ => {}
                }
            }
        });
        Ok(())
    }

    /// At the last beat.
    pub fn is_up(&self) -> bool {
        self.is_up.load(Ordering::Relaxed)
    }

    pub fn is_shared(&self) -> bool {
        self.redis.is_some()
    }

    pub async fn beat(&self) -> Result<()> {
        self.run::<bool>("set", &format!("replica:{}", self.replica), Some(LEASE), &["1"]).await.map(drop)
    }

    pub async fn is_alive(&self, replica: &str) -> Result<bool> {
        Ok(replica == self.replica || self.text(&format!("replica:{replica}")).await?.is_some())
    }

    /// Fails when no more should be begun.
    pub fn check_room(&self) -> Result<()> {
        match self.memory.lock().bytes > MAX_MEMORY_BYTES {
            true => Err(Error::new(
                Code::BUSY,
                "The tasks in memory take 1 GiB. Lower `taskretention`, or use Redis.",
            )),
            false => Ok(()),
        }
    }

    /// `None` without Redis.
    async fn run<T: FromRedisValue>(
        &self,
        op: &str,
        key: &str,
        life: Option<Duration>,
        words: &[&str],
    ) -> Result<Option<T>> {
        let Some(redis) = &self.redis else { return Ok(None) };
        let mut script = SCRIPT.key(format!("{}{key}", self.prefix));
        script.arg(op).arg(life.map_or(0, |life| life.as_millis() as u64)).arg(words);
        let unavailable =
            |error| Error::new(Code::UNAVAILABLE, format!("The session store does not answer: {error}."));
        redis.run(&script).await.map(Some).map_err(unavailable)
    }

    fn bell(&self, key: &str) -> &Notify {
        &self.bells
            [xxhash_rust::xxh3::xxh3_64(key.rsplit(':').next().unwrap_or(key).as_bytes()) as usize % BELLS]
    }

    /// Resolves when a key that ends in `id` may have changed since this was called. Redis is looked at after `pause`.
    pub fn changed<'s>(&'s self, id: &str, pause: Duration) -> impl Future<Output = ()> + Send + use<'s> {
        let rung = self.bell(id).notified();
        async move { if self.is_shared() { drop(tokio::time::timeout(pause, rung).await) } else { rung.await } }
    }

    async fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(self
            .run("get", key, None, &[])
            .await?
            .unwrap_or_else(|| self.memory.lock().read(key).first().cloned()))
    }

    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.text(key).await?.as_deref().map(read).transpose()
    }

    /// Whether it held `old`, where an empty text is nothing.
    async fn swap(&self, key: &str, old: &str, new: String, life: Option<Duration>) -> Result<bool> {
        let is_swapped = self.run("swap", key, life, &[old, &new]).await?.unwrap_or_else(|| {
            let mut memory = self.memory.lock();
            let holds = memory.read(key).first().map_or("", String::as_str) == old;
            if holds {
                memory.remove(key);
                memory.append(key, life, vec![new]);
            }
            holds
        });
        self.bell(key).notify_waiters();
        Ok(is_swapped)
    }

    /// Returns false, and changes nothing, if the key holds another value already.
    pub async fn create(&self, key: &str, value: &impl Serialize, life: Option<Duration>) -> Result<bool> {
        self.swap(key, "", written(value)?, life).await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        if self.run::<bool>("delete", key, None, &[]).await?.is_none() {
            self.memory.lock().remove(key);
        }
        Ok(())
    }

    /// The value as it then is. `edit` gives its new life, or `None` to leave it. It may run several times.
    pub async fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut edit: impl FnMut(&mut T) -> Option<Option<Duration>>,
    ) -> Result<Option<T>> {
        loop {
            let Some(old) = self.text(key).await? else { return Ok(None) };
            let mut value = read(&old)?;
            let Some(life) = edit(&mut value) else { return Ok(Some(value)) };
            let new = written(&value)?;
            if self.swap(key, &old, new, life).await? {
                return Ok(Some(value));
            }
        }
    }

    /// For a list with one writer, which has `length` items before these.
    pub async fn append(
        &self,
        key: &str,
        length: usize,
        items: &[impl Serialize],
        life: Option<Duration>,
    ) -> Result<()> {
        let (items, length) = (items.iter().map(written).collect::<Result<Vec<_>>>()?, length.to_string());
        let words: Vec<_> = [&length].into_iter().chain(&items).map(String::as_str).collect();
        if self.run::<bool>("append", key, life, &words).await?.is_none() {
            self.memory.lock().append(key, life, items);
        }
        self.bell(key).notify_waiters();
        Ok(())
    }

    /// Adds to an index, which keeps its latest entries.
    pub async fn enlist(&self, key: &str, item: &str, life: Option<Duration>) -> Result<()> {
        let item = written(&item)?;
        if self.run::<bool>("enlist", key, life, &[&item, &MAX_LISTED.to_string()]).await?.is_none() {
            let mut memory = self.memory.lock();
            let mut list = memory.remove(key);
            list.retain(|listed| *listed != item);
            list.drain(..(list.len() + 1).saturating_sub(MAX_LISTED));
            list.push(item);
            memory.append(key, life, list);
        }
        Ok(())
    }

    pub async fn items<T: DeserializeOwned>(&self, key: &str, from: usize) -> Result<Vec<T>> {
        let texts: Option<Vec<String>> = self.run("items", key, None, &[&from.to_string()]).await?;
        let texts =
            texts.unwrap_or_else(|| self.memory.lock().read(key).get(from..).unwrap_or_default().to_vec());
        texts.iter().map(|text| read(text)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_in_memory_follows_appends_removals_and_expiry() {
        let mut memory = Memory::default();
        memory.append("kept", None, vec!["ab".to_owned()]);
        memory.append("kept", None, vec!["cde".to_owned()]);
        memory.append("brief", Some(Duration::ZERO), vec!["1234".to_owned()]);
        memory.append("brief", Some(Duration::ZERO), vec!["5".to_owned()]);
        assert_eq!(memory.bytes, 6);
        memory.sweep();
        assert_eq!(memory.bytes, 5);
        assert_eq!(memory.remove("kept"), ["ab", "cde"]);
        assert_eq!(memory.bytes, 0);
    }
}
