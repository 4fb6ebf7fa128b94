//! A started server. Every call passes through here, whatever carried it.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use rmcp::task_manager::TaskManager;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use super::audit;
use super::conduit::Waiting;
use super::gate::Gate;
use super::http::Routes;
use super::media;
use super::metrics::Metrics;
use super::options::ServeOptions;
use super::prompts::Prompts;
use super::relay::{Members, Relay};
use super::resources::Resources;
use super::server::{About, Naming, Server, Trust};
use super::tool::{self, Effect, Output, PORTABLE_NAME_BYTES, Reader, Running, Spec};
use crate::checkup::Finding;
use crate::coerce::{self, Input};
use crate::text::{nearest, quoted};
use crate::{Asked, Call, Code, Error, Result, json};

const MAX_CALLS_AT_ONCE: usize = 1024;
const MAX_TOOL_NAME: usize = 64;

pub struct Service {
    pub about: About,
    pub options: ServeOptions,
    pub tools: Vec<BoundTool>,
    pub metrics: Metrics,
    pub(super) waiting: Waiting,
    pub(super) naming: Naming,
    pub(super) has_lasting_calls: bool,
    /// `None` where calls are short, or replicas may share the work.
    pub(super) tasks: Option<TaskManager>,
    server: Arc<dyn Erased>,
    slots: Semaphore,
    /// The names of the tools that only a writable server has.
    withheld: Vec<String>,
}

pub struct BoundTool {
    pub(crate) spec: Spec,
    run: Box<dyn Fn(Value, Call, Reader) -> Running + Send + Sync>,
}

/// The part of [`Server`] that is still needed once its type is erased.
trait Erased: Send + Sync {
    fn is_ready(&self) -> bool;
    fn resources(&self) -> Option<&dyn Resources>;
    fn prompts(&self) -> Option<&dyn Prompts>;
    fn gate(&self) -> Option<&dyn Gate>;
    fn relay(&self) -> Option<&dyn Relay>;
    fn routes(self: Arc<Self>, address: SocketAddr) -> Asked<'static, Routes>;
    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>>;
    fn session_is_needed(&self, owner: &str) -> bool;
    fn session_ended(&self, owner: &str);
    fn close(&self) -> Asked<'_, ()>;
    fn stop(&self);
}

impl<S: Server> Erased for S {
    fn is_ready(&self) -> bool {
        Server::is_ready(self)
    }

    fn resources(&self) -> Option<&dyn Resources> {
        Server::resources(self)
    }

    fn prompts(&self) -> Option<&dyn Prompts> {
        Server::prompts(self)
    }

    fn gate(&self) -> Option<&dyn Gate> {
        Server::gate(self)
    }

    fn relay(&self) -> Option<&dyn Relay> {
        Server::relay(self)
    }

    fn routes(self: Arc<Self>, address: SocketAddr) -> Asked<'static, Routes> {
        Server::routes(self, address)
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Server::examine(self, call)
    }

    fn session_is_needed(&self, owner: &str) -> bool {
        Server::session_is_needed(self, owner)
    }

    fn session_ended(&self, owner: &str) {
        Server::session_ended(self, owner);
    }

    fn close(&self) -> Asked<'_, ()> {
        Server::close(self)
    }

    fn stop(&self) {
        Server::stop(self);
    }
}

impl Service {
    pub fn new<S: Server>(server: S, options: ServeOptions) -> Result<Service> {
        if options.toon && options.outputschemas {
            return Err(Error::option(
                "`outputschemas` promises JSON results, which `toon` rules out. Drop one.",
            ));
        }
        if options.toolprefix.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            return Err(Error::option(
                "`toolprefix` must start with a letter or `_`, since Gemini takes no other name.",
            ));
        }
        let server = Arc::new(server);
        let (mut tools, mut withheld) = (Vec::new(), Vec::new());
        for tool::Tool { mut spec, run } in server.own_tools() {
            spec.name = prefixed(&options.toolprefix, &spec.name)?;
            if spec.effect != Effect::Reads && !server.writable() {
                withheld.push(spec.name);
                continue;
            }
            if let Some(label) = &options.label {
                spec.description = format!("[{label}] {}", spec.description);
            }
            let server = server.clone();
            let run = Box::new(move |arguments, call, reader| run(server.clone(), arguments, call, reader));
            tools.push(BoundTool { spec, run });
        }
        let slots = Semaphore::new(MAX_CALLS_AT_ONCE);
        Ok(Service {
            about: S::ABOUT,
            naming: server.naming(),
            has_lasting_calls: S::HAS_LASTING_CALLS,
            tasks: (S::HAS_LASTING_CALLS && !options.stateless).then(TaskManager::new),
            options,
            tools,
            withheld,
            metrics: Metrics::new(),
            waiting: Waiting::default(),
            server,
            slots,
        })
    }

    pub fn is_ready(&self) -> bool {
        self.server.is_ready()
    }

    pub fn resources(&self) -> Option<&dyn Resources> {
        self.server.resources()
    }

    pub fn prompts(&self) -> Option<&dyn Prompts> {
        self.server.prompts()
    }

    pub fn gate(&self) -> Option<&dyn Gate> {
        self.server.gate()
    }

    pub fn relay(&self) -> Option<&dyn Relay> {
        self.server.relay()
    }

    pub async fn routes(&self, address: SocketAddr) -> Result<Routes> {
        self.server.clone().routes(address).await
    }

    pub async fn examine(&self, call: Call) -> Result<Vec<Finding>> {
        self.server.clone().examine(call).await
    }

    pub fn session_is_needed(&self, owner: &str) -> bool {
        self.server.session_is_needed(owner)
    }

    pub fn session_ended(&self, owner: &str) {
        self.server.session_ended(owner);
    }

    pub async fn close(&self) {
        self.tasks.iter().for_each(TaskManager::shutdown);
        let _ = self.server.close().await;
    }

    pub fn stop(&self) {
        self.server.stop();
    }

    /// Starts a call's line in the audit log.
    pub fn audit_arguments(&self, call: &Call, arguments: &Map<String, Value>) {
        if self.options.audit && self.about.trust != Trust::Public {
            let mut arguments = Value::from(arguments.clone());
            json::unmark_literals(&mut arguments);
            if let Value::Object(arguments) = &arguments {
                call.audit("arguments", audit::redacted(arguments));
            }
        }
    }

    pub fn tool(&self, name: &str) -> Result<&BoundTool> {
        self.tools.iter().find(|tool| tool.spec.name == name).ok_or_else(|| {
            if self.withheld.iter().any(|own| own == name) {
                return Error::argument(format!("There is no tool {}, because the server was started read-only. Its `--help` names the option.", quoted(name)));
            }
            let near = nearest(name, self.tools.iter().map(|tool| tool.spec.name.as_str()), 1).join("");
            Error::argument(format!("There is no tool {}. The nearest one is `{near}`.", quoted(name)))
        })
    }

    pub(crate) async fn call(
        &self,
        tool: &BoundTool,
        arguments: Map<String, Value>,
        call: Call,
        reader: Reader,
    ) -> Result<Output> {
        if self.options.audit {
            let is_private = |key| {
                coerce::declared(&tool.spec.input, key).is_some_and(|(_, own)| own.contains_key("x-private"))
            };
            let shown = arguments.iter().map(|(key, value)| {
                (key.clone(), if is_private(key) { "<redacted>".into() } else { value.clone() })
            });
            self.audit_arguments(&call, &shown.collect());
        }
        self.observed(&tool.spec.name, call.clone(), async {
            let mut arguments = coerce::object(arguments, &tool.spec.input, Input::Arguments)?.into();
            // Only a relay passes its arguments on to a transport, which is what writes a literal as a number.
            if self.relay().is_none() {
                json::round_literals(&mut arguments);
            }
            (tool.run)(arguments, call, reader).await
        })
        .await
    }

    /// Runs `work` under the cap on calls, catches its panic, and records the outcome.
    pub async fn observed<T>(
        &self,
        name: &str,
        call: Call,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started = Instant::now();
        let result = match self.slots.try_acquire() {
            Ok(_slot) => {
                AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(tool::panicked()))
            }
            Err(_) => {
                Err(Error::new(Code::BUSY, format!("{MAX_CALLS_AT_ONCE} calls are running. Retry shortly.")))
            }
        };
        let outcome = result.as_ref().map_or_else(|error| error.code.0, |_| "ok");
        self.metrics.record(name, outcome, started.elapsed());
        tracing::debug!(tool = name, outcome, elapsed = ?started.elapsed(), "call");
        if self.options.audit {
            audit::record(self.about.name, name, &call, outcome, started.elapsed());
        }
        result
    }

    pub fn calls_running(&self) -> usize {
        MAX_CALLS_AT_ONCE - self.slots.available_permits()
    }

    /// A tool's result as the protocol has it, with the blocks that it passes on in place of its own text.
    pub(crate) fn passed_on(&self, output: Output) -> Members {
        let mut result = output.passed.unwrap_or_default();
        if result.get("content").and_then(Value::as_array).is_none_or(Vec::is_empty) {
            result.insert("content".into(), json!([{"type": "text", "text": self.encode(&output.value)}]));
        }
        if !self.options.toon && !media::has_media(&result) {
            result.insert("structuredContent".into(), output.value);
        }
        result
    }

    /// A result as the text that a client gets.
    pub fn encode(&self, value: &Value) -> String {
        let toon = self.options.toon.then(|| toon_format::encode_default(value).ok());
        json::restore_digits(toon.flatten().unwrap_or_else(|| value.to_string()))
    }
}

fn prefixed(prefix: &str, name: &str) -> Result<String> {
    let name = format!("{prefix}{name}");
    if name.len() > MAX_TOOL_NAME || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    {
        return Err(Error::option(format!(
            "`toolprefix` makes the name {}. Clients take only letters, digits, `_` and `-`, {MAX_TOOL_NAME} at most.",
            quoted(&name)
        )));
    }
    if name.len() > PORTABLE_NAME_BYTES {
        tracing::warn!(
            "`toolprefix` makes the name {}. Over {PORTABLE_NAME_BYTES} characters leave a client little room for its own prefix.",
            quoted(&name)
        );
    }
    Ok(name)
}
