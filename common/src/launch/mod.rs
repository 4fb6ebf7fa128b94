//! From a command line to a running server, a single call, help or the catalog.

pub mod catalog;
mod checkup;
mod help;
mod invocation;
pub mod job;
mod logging;
mod one_call;
pub mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::help::{described, overview};
pub use self::invocation::Invocation;
pub use self::logging::Log;
pub use self::one_call::INTERRUPTED;
use crate::child::Helper;
use crate::options::{self, Parsed, Unsupported};
use crate::schema::{self, Schema};
use crate::serve::options::{ServeOptions, UNSUPPORTED};
use crate::serve::service::Service;
pub use crate::serve::shutdown::signal;
use crate::serve::tool::{Effect, Spec};
use crate::serve::{http, stdio};
use crate::text::{nearest, quoted};
use crate::{About, Code, Error, Mode, Result, Server};

/// Threads for blocking tools. More calls than this queue up.
const BLOCKING_THREADS: usize = 64;

/// A server as the command line sees it.
pub struct Entry {
    pub about: About,
    pub helpers: &'static [Helper],
    unsupported: &'static [&'static [Unsupported]],
    own_options: fn() -> Schema,
    prepare: Option<Prepare>,
    log: Option<Log>,
    uses_apitoken: bool,
    tools: fn() -> Vec<Spec>,
    start: Start,
}

/// From the words that were typed, and the options' schema, to the words that are read.
pub type Prepare = fn(&[String], &Schema) -> Result<Prepared>;

pub struct Prepared {
    pub words: Vec<String>,
    pub notices: Vec<String>,
}

enum Start {
    Server(fn(&Value, ServeOptions, Mode) -> Result<Service>),
    Program(fn(&Value, Option<&[String]>) -> Result<ExitCode>),
}

/// A mode of the executable that is no server.
pub trait Program {
    /// `name=true` among the options also selects it.
    const ABOUT: About;
    const UNSUPPORTED: &'static [&'static [Unsupported]];
    const HELPERS: &'static [Helper] = &[];
    const PREPARE: Option<Prepare> = None;
    /// In place of stderr.
    const LOG: Option<Log> = None;
    type Options: DeserializeOwned + JsonSchema;

    /// `call` is the words after `--`.
    fn run(options: Self::Options, call: Option<&[String]>) -> Result<ExitCode>;
}

static ENTRIES: OnceLock<&'static [Entry]> = OnceLock::new();

/// Lets connections name this program's own servers.
pub fn register(entries: &'static [Entry]) {
    let _ = ENTRIES.set(entries);
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.get().copied().unwrap_or_default().iter()
}

fn servers() -> impl Iterator<Item = &'static Entry> {
    entries().filter(|entry| entry.is_server())
}

pub fn server_named(name: &str) -> Option<&'static str> {
    servers().find(|entry| entry.answers_to(name)).map(|entry| entry.about.name)
}

/// A server's or mode's own options, without those that every server has, and those of the original that it lacks.
pub fn options_of(name: &str) -> Option<(Schema, Vec<Unsupported>)> {
    entries()
        .find(|entry| entry.answers_to(name))
        .map(|entry| ((entry.own_options)(), entry.unsupported.concat()))
}

/// The names of a server's tools, each with the schema that its arguments are read by.
pub fn inputs_of(name: &str) -> Vec<(String, Schema)> {
    servers()
        .filter(|entry| entry.answers_to(name))
        .flat_map(|entry| (entry.tools)())
        .map(|tool| (tool.name, tool.input))
        .collect()
}

pub fn server_names() -> Vec<&'static str> {
    servers().map(|entry| entry.about.name).collect()
}

pub fn no_such_server(name: &str) -> String {
    let (all, near) = (server_names().join(", "), nearest(name, server_names(), 1).concat());
    format!("There is no server {}. The nearest is `{near}`. The servers: {all}.", quoted(name))
}

impl Entry {
    pub const fn of<S: Server>() -> Entry {
        Entry {
            about: S::ABOUT,
            helpers: S::HELPERS,
            prepare: S::PREPARE,
            log: None,
            uses_apitoken: S::USES_APITOKEN,
            unsupported: S::UNSUPPORTED,
            own_options: schema::input::<S::Options>,
            tools: || S::tools().into_iter().map(|tool| tool.spec).collect(),
            start: Start::Server(|values, shared, mode| {
                Service::new(S::start(typed(values)?, mode)?, shared)
            }),
        }
    }

    pub const fn program<P: Program>() -> Entry {
        Entry {
            about: P::ABOUT,
            helpers: P::HELPERS,
            prepare: P::PREPARE,
            log: P::LOG,
            uses_apitoken: false,
            unsupported: P::UNSUPPORTED,
            own_options: schema::input::<P::Options>,
            tools: Vec::new,
            start: Start::Program(|values, call| P::run(typed(values)?, call)),
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self.start, Start::Server(_))
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.about.aliases.iter().chain([&self.about.name]).any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Runs `mini-a <server> words...` to its end.
    pub fn run(&self, words: &[String]) -> Result<ExitCode> {
        let mut parts = words.splitn(2, |word| word == "--");
        let (options, call) = (parts.next().unwrap_or_default(), parts.next());
        if words.iter().any(|word| asks_for_help(word)) {
            let tool = call
                .and_then(|call| (self.tools)().into_iter().find(|tool| call.first() == Some(&tool.name)));
            return print(&tool.map_or_else(|| help::server(self), |tool| help::tool(&tool)));
        }
        let (values, shared) = self.parsed(options)?;
        let start = match self.start {
            Start::Server(start) => start,
            Start::Program(run) => {
                Invocation::note(self.about.name, options);
                return run(&values, call);
            }
        };
        let (port, mode) = (shared.onport, self.mode(&shared, call));

        if shared.audit {
            crate::audit::log_fetches(self.about.name, crate::serve::audit::now);
        }
        // One client needs one thread, which starts sooner and hands nothing over.
        let mut runtime = match port {
            Some(_) => tokio::runtime::Builder::new_multi_thread(),
            None => tokio::runtime::Builder::new_current_thread(),
        };
        runtime.on_thread_park(crate::memory::release_if_due);
        let runtime =
            runtime.max_blocking_threads(BLOCKING_THREADS).enable_all().build().map_err(Error::internal)?;
        let service = Arc::new(runtime.block_on(async { start(&values, shared, mode) })?);
        let outcome = runtime.block_on(async {
            let served = match (call, port) {
                (Some(_), Some(_)) => {
                    return Err(Error::option("`onport` starts a server. Drop it to make one call."));
                }
                (Some(call), None) => return one_call::run(&service, call).await,
                (None, Some(port)) => http::Endpoint::bind(service.clone(), port).await?.serve().await,
                (None, None) => stdio::serve(service.clone()).await,
            };
            served.map(|()| ExitCode::SUCCESS).map_err(Error::internal)
        });
        runtime.block_on(service.close());
        crate::exit::begin();
        service.stop();
        // Neither waiting for abandoned work nor freeing a large index should hold up the exit.
        runtime.shutdown_background();
        std::mem::forget(service);
        outcome
    }

    fn read(&self, words: &[String]) -> Result<Parsed> {
        let schema = self.options();
        let Prepared { words, notices } = self.prepare.map_or_else(
            || Ok(Prepared { words: words.to_vec(), notices: Vec::new() }),
            |prepare| prepare(words, &schema),
        )?;
        let parsed = options::parse(&words, &options::environment(), &schema, &self.unsupported(&schema))?;
        Ok(Parsed { notices: [notices, parsed.notices].concat(), ..parsed })
    }

    fn parsed(&self, words: &[String]) -> Result<(Value, ServeOptions)> {
        let Parsed { values, notices } = self.read(words)?;
        let shared: ServeOptions = typed(&values)?;
        logging::start(shared.loglevel, self.log);
        if let Err(error) = crate::durable::recover() {
            tracing::warn!("An interrupted write cannot be rolled back: {error}.");
        }
        let idle =
            shared.idle().filter(|key| self.is_server() && !(self.uses_apitoken && *key == "apitoken"));
        let idle = idle.map(|key| format!("`{key}` has no effect without `onport`."));
        notices.into_iter().chain(idle).for_each(|notice| tracing::warn!("{notice}"));
        Ok((values, shared))
    }

    fn mode(&self, shared: &ServeOptions, call: Option<&[String]>) -> Mode {
        match shared.onport {
            _ if call.is_some() => {
                let name = call.and_then(<[_]>::first).and_then(|name| name.strip_prefix(&shared.toolprefix));
                let writes = |tool: &Spec| tool.effect != Effect::Reads && Some(&*tool.name) == name;
                Mode::OneCall { writes: (self.tools)().iter().any(writes) }
            }
            Some(_) => Mode::Http,
            None => Mode::Stdio,
        }
    }

    pub fn options(&self) -> Schema {
        let own = (self.own_options)();
        if self.is_server() { ServeOptions::added_to(own, &self.about) } else { own }
    }

    fn unsupported(&self, own: &Schema) -> Vec<Unsupported> {
        let applies = |rule: &&Unsupported| rule.keys.iter().all(|key| own["properties"].get(key).is_none());
        self.unsupported.concat().into_iter().chain(UNSUPPORTED.iter().filter(applies).copied()).collect()
    }
}

pub fn asks_for_help(word: &str) -> bool {
    matches!(word, "--help" | "-h")
}

/// Prints to stdout. A reader that has left, such as `head`, is no failure.
pub fn print(text: &str) -> Result<ExitCode> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(Code::UNAVAILABLE, format!("Cannot write the output: {error}.")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Prints `error` to stderr and gives the exit code for it.
pub fn report(error: &Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "mini-a: {}", terminal::harmless(&error.message));
    exit_code(error)
}

fn exit_code(error: &Error) -> ExitCode {
    ExitCode::from(if matches!(error.code, Code::INVALID_OPTION | Code::INVALID_ARGUMENT) { 2 } else { 1 })
}

pub fn typed<'a, T: Deserialize<'a>>(values: &'a Value) -> Result<T> {
    T::deserialize(values).map_err(|error| Error::option(format!("Bad options: {error}.")))
}
