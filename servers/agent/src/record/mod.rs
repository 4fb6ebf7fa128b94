//! What is kept of runs: their events, tool calls, traffic with models, and counts.

mod channel;
mod file;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use common::credentials::{RedactedStream, Redactor};
use common::options::UserPath;
use common::{Error, Members, Result};
use futures_util::future::join_all;
use model::Reply;
use parking_lot::{Mutex, RwLock};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::channel::{Channel, ChannelOptions};
use crate::events::Event;
use crate::metrics::Metrics;
use crate::models::Role;

/// The length at which a text in a record is cut.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct RecordOptions {
    /// A channel for all that happens in a run: the path of a file, or a map.
    auditch: Option<ChannelOptions>,
    /// One for each call of a tool, with its result. It is given as `auditch` is.
    #[schemars(extend("x-brief" = true))]
    toollog: Option<ChannelOptions>,
    /// One for the requests and replies of the main and the reflecting model.
    #[schemars(extend("x-brief" = true))]
    debugch: Option<ChannelOptions>,
    /// The same for the low-cost model.
    #[schemars(extend("x-brief" = true))]
    debuglcch: Option<ChannelOptions>,
    /// The same for the validating model.
    #[schemars(extend("x-brief" = true))]
    debugvalch: Option<ChannelOptions>,
    /// The same for the decision model.
    #[schemars(extend("x-brief" = true))]
    debugdecch: Option<ChannelOptions>,
    /// One for a run's counts, as it goes and at its end.
    metricsch: Option<MetricsChannel>,
    /// Write events and all models' traffic to stderr, as lines of JSON.
    #[serde(default)]
    debug: bool,
    /// The same to a file.
    debugfile: Option<UserPath>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-shorthand" = "file"))]
struct MetricsChannel {
    #[serde(flatten)]
    channel: ChannelOptions,
    /// Milliseconds, at least, between two records of a run. They are taken when a step begins.
    #[schemars(extend("default" = 1000))]
    period: Option<u64>,
    /// The only counts to keep.
    some: Option<Vec<String>>,
    /// Leave the time out.
    #[serde(default)]
    no_date: bool,
}

impl RecordOptions {
    pub fn is_debugging(&self) -> bool {
        self.debug || self.debugfile.is_some()
    }
}

struct Meter {
    channel: Channel,
    period: Duration,
    only: Vec<String>,
    is_dated: bool,
    /// By run.
    last: Mutex<HashMap<String, Instant>>,
}

pub struct Record {
    audit: Option<Channel>,
    tools: Option<Channel>,
    /// Of the main, the low-cost, the validating and the decision model.
    traffic: [Option<Channel>; 4],
    debug: Option<Channel>,
    meter: Option<Meter>,
    /// Knows the agent's own keys, which belong in no answer.
    answers: Redactor,
    /// Also knows what is given to other servers, some of which is no secret and may be in an answer.
    configured: Redactor,
    /// Also learns from the calls of every run, so no caller may see what it has redacted.
    records: RwLock<Redactor>,
    has_redacted_result: AtomicBool,
}

impl Record {
    pub fn open<'s>(
        options: &RecordOptions,
        keys: impl Iterator<Item = &'s String>,
        others: impl Iterator<Item = &'s String>,
    ) -> Result<Arc<Record>> {
        let open = |channel: &Option<ChannelOptions>, option| {
            channel.as_ref().map(|channel| channel.open(option)).transpose()
        };
        let meter = options.metricsch.as_ref().map(|given| {
            // The original has all of these under the one name.
            let only: Vec<_> =
                given.some.iter().flatten().filter(|name| *name != "mini-a").cloned().collect();
            if let Some(unknown) = only.iter().find(|name| json!(Metrics::default()).get(name).is_none()) {
                return Err(Error::option(format!(
                    "In `metricsch`, `some` names `{unknown}`, which is not counted."
                )));
            }
            let period = Duration::from_millis(given.period.unwrap_or(1000));
            Ok(Meter {
                channel: given.channel.open("metricsch")?,
                period,
                only,
                is_dated: !given.no_date,
                last: Mutex::default(),
            })
        });
        let keys: Vec<_> = keys.collect();
        let configured = Redactor::new(keys.iter().copied().chain(others)).cutting_at(MAX_TEXT_BYTES);
        Ok(Arc::new(Record {
            has_redacted_result: AtomicBool::new(false),
            audit: open(&options.auditch, "auditch")?,
            tools: open(&options.toollog, "toollog")?,
            traffic: [
                open(&options.debugch, "debugch")?,
                open(&options.debuglcch, "debuglcch")?,
                open(&options.debugvalch, "debugvalch")?,
                open(&options.debugdecch, "debugdecch")?,
            ],
            debug: options
                .is_debugging()
                .then(|| Channel::of_lines(options.debugfile.as_deref(), "debugfile"))
                .transpose()?,
            meter: meter.transpose()?,
            answers: Redactor::new(&keys),
            records: configured.clone().into(),
            configured,
        }))
    }

    /// Waits until all is written.
    pub async fn close(&self) {
        let all = [&self.audit, &self.tools, &self.debug].into_iter().chain(&self.traffic).flatten();
        join_all(
            all.chain(self.meter.iter().map(|meter| &meter.channel)).map(Channel::close).collect::<Vec<_>>(),
        )
        .await;
    }

    /// An answer or a tool's result without the secrets that this process holds, and otherwise exact.
    pub fn without_keys<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.answers.answer(text)
    }

    /// Does what `without_keys` does, for a result that a model will read.
    pub fn redact_result(&self, result: &mut String) {
        if let Cow::Owned(redacted) = self.without_keys(result) {
            self.has_redacted_result.store(true, Ordering::Relaxed);
            *result = redacted;
        }
    }

    /// Whether a model has been shown the mark in place of a secret, and so may take it for the text.
    pub fn has_redacted_result(&self) -> bool {
        self.has_redacted_result.load(Ordering::Relaxed)
    }

    /// Does what `without_keys` does, for an answer that arrives in pieces.
    pub fn stream(&self) -> RedactedStream<'_> {
        self.answers.stream()
    }

    /// Knows the secrets of the configuration, and none of any run.
    pub fn configured(&self) -> &Redactor {
        &self.configured
    }

    /// `text` as a log may have it.
    pub fn redacted(&self, text: &str) -> String {
        self.records.read().text(text)
    }

    pub fn redacted_json(&self, mut value: Value) -> Value {
        self.records.read().json(&mut value);
        value
    }

    fn send(&self, channels: [Option<&Channel>; 2], run: &str, fields: impl FnOnce() -> Value) {
        if channels.iter().any(Option::is_some) {
            let mut record = stamped(run, true);
            record
                .extend(self.redacted_json(fields()).as_object_mut().map(std::mem::take).unwrap_or_default());
            channels.into_iter().flatten().for_each(|channel| channel.add(&record));
        }
    }

    /// Keeps the secrets among a call's arguments out of all later records.
    pub fn learn(&self, event: &Event) {
        if let Event::Call { arguments, .. } = event {
            self.records.write().learn(arguments);
        }
    }

    pub fn event(&self, run: &str, event: &Event) {
        self.learn(event);
        self.send([self.audit.as_ref(), self.debug.as_ref()], run, || json!(event));
    }

    /// What came of asking for an approval.
    pub fn approval(&self, run: &str, outcome: &impl serde::Serialize) {
        self.send(
            [self.audit.as_ref(), self.debug.as_ref()],
            run,
            || json!({"event": "approval", "approval": outcome}),
        );
    }

    pub fn tool(
        &self,
        run: &str,
        connection: &str,
        tool: &str,
        arguments: &Members,
        outcome: Result<&Members, &Error>,
        elapsed: Duration,
    ) {
        self.send([self.tools.as_ref(), None], run, || {
            let (ok, result) = match outcome {
                Ok(result) => (!proxy_server::is_error(result), proxy_server::texts(result).collect::<Vec<_>>().join("\n")),
                Err(error) => (false, error.to_json().to_string()),
            };
            json!({"connection": connection, "tool": tool, "arguments": arguments, "ok": ok, "ms": elapsed.as_millis() as u64, "result": result})
        });
    }

    fn of_role(&self, role: Role) -> [Option<&Channel>; 2] {
        let at = match role {
            Role::Main | Role::Reflector => 0,
            Role::LowCost => 1,
            Role::Validator => 2,
            Role::Decider => 3,
        };
        [self.traffic[at].as_ref(), self.debug.as_ref()]
    }

    pub fn request(&self, run: &str, role: Role, body: &Value) {
        self.send(self.of_role(role), run, || json!({"event": "request", "role": role, "body": body}));
    }

    pub fn reply(&self, run: &str, role: Role, outcome: &Result<Reply>) {
        self.send(self.of_role(role), run, || match outcome {
            Ok(Reply { text, thinking, calls, usage, .. }) => {
                let calls = Value::from_iter(calls.iter().map(|call| json!({"name": call.name, "arguments": call.arguments})));
                json!({"event": "reply", "role": role, "text": text, "thinking": thinking, "calls": calls, "usage": usage})
            }
            Err(error) => json!({"event": "reply", "role": role, "error": error.code.0, "message": error.message}),
        });
    }

    pub fn measure(&self, run: &str, metrics: &Metrics, is_last: bool) {
        let Some(meter) = &self.meter else { return };
        let mut last = meter.last.lock();
        if is_last || last.entry(run.to_owned()).or_insert_with(Instant::now).elapsed() >= meter.period {
            if is_last {
                last.remove(run)
            } else {
                last.insert(run.to_owned(), Instant::now())
            };
            let (mut record, counts) = (stamped(run, meter.is_dated), json!(metrics));
            record.insert("final".into(), is_last.into());
            record.extend(
                counts
                    .as_object()
                    .cloned()
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| meter.only.is_empty() || meter.only.contains(name)),
            );
            meter.channel.add(&record);
        }
    }
}

fn stamped(run: &str, is_dated: bool) -> Members {
    let time = is_dated.then(|| ("time".to_owned(), format!("{:.3}", jiff::Timestamp::now()).into()));
    time.into_iter().chain([("run".to_owned(), run.into())]).collect()
}
