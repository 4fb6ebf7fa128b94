//! The original's channels: a JSON file, or Redis.

mod file;
mod layout;
mod markdown;
mod original;
mod redis;

use std::fs::File;
use std::time::Duration;

use common::options::UserPath;
use common::redis::RedisOptions;
use common::{Call, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use wiki::analysis::Analyzer;

use self::file::FileChannel;
pub use self::layout::Layout;
use self::redis::RedisChannel;
use crate::record::Record;
use crate::store::Mirror;
use crate::store::db::Changes;

pub enum Update {
    Whole(Vec<Record>),
    Changes { records: Vec<Record>, gone: Vec<String> },
}

pub trait Channel: Send {
    /// Held from before a write's fetch until after its commit.
    fn lock(&self, _: &Call) -> Result<Option<File>> {
        Ok(None)
    }

    /// What has changed since the last fetch or commit. Other writers are asked to wait for `turn`.
    fn fetch(&mut self, turn: Duration) -> Result<Vec<Update>>;

    /// False if another writer has come first since the last fetch.
    fn commit(&mut self, changes: &Changes) -> Result<bool>;

    /// The next fetch gives the whole.
    fn start_over(&mut self);
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(extend("x-shorthand" = "file"))]
pub struct ChannelOptions {
    /// `simple` is this process's memory.
    #[schemars(extend("default" = "file"))]
    r#type: Option<ChannelType>,
    /// In Redis, channels of different names are different memories.
    #[schemars(length(max = 100), extend("default" = DEFAULT_NAME))]
    name: Option<String>,
    /// Short for `options.file`.
    file: Option<UserPath>,
    /// Where the file or Redis is.
    #[serde(default)]
    options: Place,
}

const DEFAULT_NAME: &str = "default";

#[derive(Default, Deserialize, JsonSchema)]
struct Place {
    /// A JSON file.
    file: Option<UserPath>,
    #[serde(flatten)]
    redis: RedisOptions,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ChannelType {
    File,
    Redis,
    Valkey,
    Simple,
}

impl ChannelOptions {
    pub fn of_file(path: &std::path::Path) -> ChannelOptions {
        ChannelOptions { file: Some(path.to_string_lossy().into_owned().into()), ..ChannelOptions::default() }
    }

    pub fn is_file(&self) -> bool {
        self.r#type.is_none_or(|kind| kind == ChannelType::File)
    }

    /// Also gives its name for messages. It touches nothing yet.
    pub fn open(
        &self,
        option: &str,
        as_markdown: bool,
        language: Option<Analyzer>,
    ) -> Result<(String, Mirror)> {
        let bad = |problem| Error::option(format!("In `{option}`, {problem}."));
        let is_redis = matches!(self.r#type, Some(ChannelType::Redis | ChannelType::Valkey));
        let (name, channel): (_, Option<Box<dyn Channel>>) =
            match self.file.as_ref().or(self.options.file.as_ref()) {
                _ if !is_redis && self.options.redis.is_given() => {
                    return Err(bad("those options need `type: redis`"));
                }
                Some(path) if self.is_file() => {
                    let path =
                        std::path::absolute(&**path).map_err(|_| bad("the file has no absolute path"))?;
                    let name = format!("`{}`", path.display());
                    (name.clone(), Some(Box::new(FileChannel::new(path, name, as_markdown))))
                }
                None if self.is_file() => return Err(bad("a file channel needs `options: (file: PATH)`")),
                Some(_) => return Err(bad("`file` needs `type: file`")),
                None if is_redis => {
                    let channel = RedisChannel::new(
                        &self.options.redis,
                        option,
                        self.name.as_deref().unwrap_or(DEFAULT_NAME),
                    )?;
                    (channel.name.clone(), Some(Box::new(channel)))
                }
                None => ("in this process".to_owned(), None),
            };
        Ok((name.clone(), Mirror::new(channel, name, language)?))
    }
}
