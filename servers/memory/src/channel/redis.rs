//! A channel in Redis or Valkey: a hash of records, and a log of which ones each commit changed.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use common::redis::{RedisLink, RedisOptions};
use common::{Code, Error, Result, random};
use redis::{FromRedisValue, Script, ScriptInvocation};
use tokio::runtime::Runtime;

use super::{Channel, Update};
use crate::record::Record;
use crate::store::db::{Changes, damaged, newer, unusable};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RELOADS: usize = 5;

static FETCH: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("head.lua"), include_str!("fetch.lua"))));
static COMMIT: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("head.lua"), include_str!("commit.lua"))));
static SCAN: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 2000)"));
/// Stores are used from threads that block, and `memoryman` has no runtime.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build());

pub struct RedisChannel {
    pub name: String,
    link: RedisLink,
    /// The braces put all keys on one node of a cluster.
    prefix: String,
    caller: String,
    /// A revision and its mark. After a failover, the same revision may be another commit.
    seen: Option<(u64, String)>,
    had_records: bool,
}

impl RedisChannel {
    pub fn new(options: &RedisOptions, option: &str, name: &str) -> Result<RedisChannel> {
        let prefix = format!("mini-a:memory:{{{name}}}");
        Ok(RedisChannel {
            name: format!("`{prefix}` in Redis"),
            link: RedisLink::new(options, option, TIMEOUT)?,
            caller: random::handle()?,
            seen: None,
            had_records: false,
            prefix,
        })
    }

    fn script<'s>(&self, script: &'s Script, seen: Option<&(u64, String)>) -> ScriptInvocation<'s> {
        let mut invocation = script
            .key(["about", "records", "log", "turn"].map(|key| format!("{}:{key}", self.prefix)).as_slice());
        invocation
            .arg(seen.map_or(-1, |(revision, _)| *revision as i64))
            .arg(seen.map_or("", |(_, mark)| mark))
            .arg(&self.caller);
        invocation
    }

    fn run<T: FromRedisValue>(&self, script: &ScriptInvocation) -> Result<T> {
        RUNTIME.as_ref().map_err(Error::internal)?.block_on(self.link.run(script)).map_err(|error| {
            match (error.code(), error.detail().unwrap_or_default()) {
                (Some("NEWER"), version) => newer(&self.name, version),
                (Some("DAMAGED"), how) => damaged(&self.name, how),
                _ if error.to_string().contains("WRONGTYPE") => damaged(&self.name, "a key has another type"),
                _ => unusable(&self.name, error),
            }
        })
    }

    fn parsed(&self, body: &str) -> Result<Record> {
        serde_json::from_str(body).map_err(|_| damaged(&self.name, "a record is malformed"))
    }

    /// What changes during the scan is put right by the log.
    fn scan(&self) -> Result<Vec<Record>> {
        let (mut records, mut cursor) = (Vec::new(), "0".to_owned());
        loop {
            let page: HashMap<String, String>;
            (cursor, page) = self.run(SCAN.key(format!("{}:records", self.prefix)).arg(cursor))?;
            for body in page.values() {
                records.push(self.parsed(body)?);
            }
            if cursor == "0" {
                return Ok(records);
            }
        }
    }
}

impl Channel for RedisChannel {
    fn fetch(&mut self, turn: Duration) -> Result<Vec<Update>> {
        let (mut seen, mut whole) = (self.seen.clone(), None);
        for _ in 0..MAX_RELOADS {
            let reply: Vec<String> =
                self.run(self.script(&FETCH, seen.as_ref()).arg(turn.as_millis() as u64))?;
            let [head, mark, kind, changes @ ..] = &reply[..] else {
                return Err(Error::internal("a script's reply is short"));
            };
            let head: u64 = head.parse().map_err(|_| damaged(&self.name, "its revision is no number"))?;
            if head == 0 && self.had_records {
                return Err(damaged(
                    &self.name,
                    "Redis has lost its keys; a restart of this server accepts that",
                ));
            }
            seen = Some((head, mark.clone()));
            if kind == "whole" {
                whole = Some(Update::Whole(self.scan()?));
                continue;
            }
            let (mut records, mut gone) = (Vec::new(), Vec::new());
            for [id, body] in changes.as_chunks().0 {
                if body.is_empty() { gone.push(id.clone()) } else { records.push(self.parsed(body)?) }
            }
            (self.seen, self.had_records) = (seen, head > 0);
            return Ok(whole.into_iter().chain([Update::Changes { records, gone }]).collect());
        }
        Err(Error::new(Code::BUSY, format!("{} changes faster than it can be read. Try again.", self.name)))
    }

    fn commit(&mut self, changes: &Changes) -> Result<bool> {
        let (mut script, mark) = (self.script(&COMMIT, self.seen.as_ref()), random::handle()?);
        script.arg(&mark);
        for (id, record) in changes {
            let body = record.as_ref().map(serde_json::to_string).transpose().map_err(Error::internal)?;
            script.arg(id).arg(body.unwrap_or_default());
        }
        let has_won: bool = self.run(&script).map_err(|mut error| {
            error.message += " The change may or may not have been made.";
            error
        })?;
        if has_won {
            (self.seen, self.had_records) =
                (self.seen.take().map(|(revision, _)| (revision + 1, mark)), true);
        }
        Ok(has_won)
    }

    fn start_over(&mut self) {
        self.seen = None;
    }
}
