//! Where records go. They are written in the background, so that a slow channel holds up no run.

use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use aws::{Account, AccountOptions, Bucket};
use common::options::UserPath;
use common::redis::{RedisLink, RedisOptions};
use common::{Code, Error, Members, Result, blocking, random};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::file::LogFile;
use crate::custom::files;

const MAX_BATCH: usize = 500;
/// Of records that wait for a channel that is down. Past it, the oldest are lost.
const MAX_WAITING_BYTES: usize = 64 << 20;
const PAUSE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

/// The second key holds the last batch, so that one that is sent twice is added once.
static APPEND: LazyLock<redis::Script> = LazyLock::new(|| {
    redis::Script::new(
        "if redis.call('SET', KEYS[2], ARGV[1], 'EX', 600, 'GET') ~= ARGV[1] then for at = 2, #ARGV do redis.call('XADD', KEYS[1], '*', 'record', ARGV[at]) end end return 1",
    )
});

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-shorthand" = "file"))]
pub struct ChannelOptions {
    /// The kind of place.
    #[schemars(extend("default" = "file"))]
    r#type: Option<Kind>,
    /// It names the stream in Redis, and the folder in S3. By default, the option's own name.
    #[schemars(length(max = 100))]
    name: Option<String>,
    /// Short for `options.file`.
    file: Option<UserPath>,
    /// `file`; Redis's options as in `memorych`; or `bucket`, `prefix`, `url`, `region`, `accessKey` and `secret`.
    #[serde(default)]
    options: Members,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    File,
    Redis,
    Valkey,
    S3,
}

#[derive(Deserialize, JsonSchema)]
struct FileOptions {
    file: Option<UserPath>,
}

#[derive(Deserialize, JsonSchema)]
struct BucketOptions {
    bucket: String,
    #[serde(default)]
    prefix: String,
    #[schemars(extend("x-aliases" = ["endpoint"]))]
    url: Option<String>,
    #[serde(flatten)]
    account: AccountOptions,
}

#[derive(Clone)]
pub struct Item {
    pub id: String,
    pub json: String,
}

enum Sink {
    Stderr,
    File(LogFile),
    Redis(RedisLink, String),
    Bucket(Box<Bucket>, String),
}

pub struct Channel {
    /// With the task that writes.
    open: Mutex<Option<(mpsc::UnboundedSender<Item>, JoinHandle<()>)>>,
    option: &'static str,
}

/// It tells this process's records from those of others.
static WRITER: LazyLock<String> = LazyLock::new(|| {
    random::handle().map_or_else(|_| std::process::id().to_string(), |handle| handle[..8].to_owned())
});

impl ChannelOptions {
    fn inner<T: serde::de::DeserializeOwned + JsonSchema>(&self, option: &str) -> Result<T> {
        let bad =
            |problem: &dyn std::fmt::Display| Error::option(format!("In `{option}.options`: {problem}"));
        // A file is always locked, and has a line for each record.
        let excuses = |key: &str, _: &_| {
            Ok(["lock", "compact"]
                .contains(&key)
                .then(|| tracing::warn!("In `{option}`, `{key}` is not needed here."))
                .is_some())
        };
        let fitted = common::coerce::object(
            self.options.clone(),
            &common::schema::input::<T>(),
            common::coerce::Input::Options(&excuses),
        );
        serde_json::from_value(fitted.map_err(|error| bad(&error))?.into())
            .map_err(|_| bad(&"A key has a value of the wrong kind."))
    }

    pub fn open(&self, option: &'static str) -> Result<Channel> {
        let name = self.name.as_deref().unwrap_or(option);
        let sink = match self.r#type.unwrap_or(Kind::File) {
            Kind::File => {
                let path = self.inner::<FileOptions>(option)?.file.or(self.file.clone());
                let path =
                    path.ok_or_else(|| Error::option(format!("`{option}` needs `options: (file: PATH)`.")))?;
                checked(&path, files::has_ending(&path, &["jsonl", "ndjson", "log"]))?
            }
            _ if self.file.is_some() => {
                return Err(Error::option(format!("In `{option}`, `file` needs `type: file`.")));
            }
            Kind::Redis | Kind::Valkey => Sink::Redis(
                RedisLink::new(&self.inner::<RedisOptions>(option)?, option, PATIENCE / 2)?,
                format!("mini-a:log:{{{name}}}"),
            ),
            Kind::S3 => {
                let BucketOptions { bucket, prefix, url, account } = self.inner(option)?;
                let folder =
                    format!("{}/{name}", prefix.trim_end_matches('/')).trim_start_matches('/').to_owned();
                Sink::Bucket(Box::new(Bucket::new(Account::new(account, option)?, bucket, url)), folder)
            }
        };
        Ok(Channel::start(sink, option))
    }
}

fn checked(path: &Path, has_lines: bool) -> Result<Sink> {
    files::check_writable(path)?;
    let file = LogFile { path: path.to_owned(), has_lines };
    file.add(&[])
        .map_err(|error| Error::option(format!("{} cannot be a channel: {error}.", files::shown(path))))?;
    Ok(Sink::File(file))
}

impl Sink {
    async fn put(&self, items: &[Item]) -> Result<()> {
        let failed = |why: &dyn std::fmt::Display| Error::new(Code::UNAVAILABLE, format!("{why}."));
        let lines = || items.iter().map(|item| format!("{}\n", item.json)).collect::<String>();
        match self {
            Sink::Stderr => std::io::stderr().write_all(lines().as_bytes()).map_err(|error| failed(&error)),
            Sink::File(file) => {
                let (file, items) = (file.clone(), items.to_vec());
                blocking(move || file.add(&items).map_err(|error| failed(&error))).await
            }
            Sink::Redis(link, stream) => {
                let mut script = APPEND.key(stream);
                script.key(format!("{stream}:last:{}", *WRITER)).arg(&items[0].id);
                items.iter().for_each(|item| _ = script.arg(&item.json));
                link.run::<i64>(&script).await.map(drop).map_err(|error| failed(&error))
            }
            Sink::Bucket(bucket, folder) => {
                bucket.put(&format!("{folder}/{}.jsonl", items[0].id), lines().into_bytes()).await
            }
        }
    }

    /// A batch that fails is tried again as it is, until the channel closes.
    async fn drain(self, mut queue: mpsc::UnboundedReceiver<Item>, option: &str) {
        let (mut waiting, mut batch, mut is_down) = (Vec::<Item>::new(), 0, false);
        while !waiting.is_empty() || queue.recv_many(&mut waiting, MAX_BATCH).await > 0 {
            // Each object costs money.
            if matches!(self, Sink::Bucket(..)) || is_down {
                let _ = tokio::time::timeout(PAUSE, async {
                    while queue.recv_many(&mut waiting, MAX_BATCH).await > 0 {}
                })
                .await;
            }
            batch = if is_down { batch } else { waiting.len().min(MAX_BATCH) };
            match self.put(&waiting[..batch]).await {
                Ok(()) => is_down = false,
                Err(error) if queue.is_closed() => {
                    return tracing::error!(
                        "`{option}` has lost {} records: {error}",
                        waiting.len() + queue.len()
                    );
                }
                Err(_) if waiting.iter().map(|item| item.json.len()).sum::<usize>() > MAX_WAITING_BYTES => {
                    tracing::error!("`{option}` is still down, and has lost {} records.", waiting.len());
                    (batch, is_down) = (waiting.len(), false);
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_down, true) {
                        tracing::warn!("`{option}` cannot be written, and will be tried again: {error}");
                    }
                    continue;
                }
            }
            waiting.drain(..batch);
        }
    }
}

impl Channel {
    /// With no path, on stderr.
    pub fn of_lines(path: Option<&Path>, option: &'static str) -> Result<Channel> {
        Ok(Channel::start(path.map_or(Ok(Sink::Stderr), |path| checked(path, true))?, option))
    }

    fn start(sink: Sink, option: &'static str) -> Channel {
        let (sender, queue) = mpsc::unbounded_channel();
        Channel { open: Mutex::new(Some((sender, tokio::spawn(sink.drain(queue, option))))), option }
    }

    pub fn add(&self, record: &Members) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (time, count) =
            (jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"), COUNT.fetch_add(1, Ordering::Relaxed));
        let item = Item {
            id: format!("{time}-{}-{count:06}", *WRITER),
            json: serde_json::json!(record).to_string(),
        };
        let _ = self.open.lock().as_ref().map(|(sender, _)| sender.send(item));
    }

    pub async fn close(&self) {
        let Some(task) = self.open.lock().take().map(|(_, task)| task) else { return };
        if tokio::time::timeout(PATIENCE, task).await.is_err() {
            tracing::error!("`{}` did not take its last records in time.", self.option);
        }
    }
}
