//! Goals share their servers. This keeps each to its own memory session and its own jobs in the shell.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::LazyLock;

use common::coerce::{self, Input};
use common::schema::Schema;
use common::{Code, Error, Members, Result, launch};
use parking_lot::Mutex;
use proxy_server::{Subject, texts};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::library::{LibraryOptions, Reading};
use crate::memory::MemoryOptions;
use crate::seat::Seat;

/// The arguments of memory's tools that are not the model's to give.
const SET_FOR_THE_MODEL: [&str; 2] = ["session", "run"];
/// The writers whose effect can be kept within a session.
const SESSION_WRITERS: [&str; 2] = ["memory_write", "memory_forget"];

pub struct ShellJob {
    pub connection: String,
    pub stopper: String,
    pub id: u64,
}

#[derive(Deserialize)]
struct ShellReply {
    id: Option<u64>,
    /// Those of a batch.
    #[serde(default)]
    results: Vec<ShellReply>,
}

#[derive(Default)]
struct Scope {
    session: Option<String>,
    seat: Option<Arc<Seat>>,
    writes: u64,
    jobs: Vec<ShellJob>,
    reading: Reading,
}

pub struct Scopes {
    options: MemoryOptions,
    library: LibraryOptions,
    /// By the owner of a call: a run, or the bridge for scripts.
    open: Mutex<HashMap<String, Scope>>,
}

/// Our servers take an argument in any letter case and by aliases, so a guard must read it as they will.
pub fn normalised(tool: Subject, arguments: Members) -> Result<Members> {
    static SHELL: LazyLock<Vec<(String, Schema)>> = LazyLock::new(|| launch::inputs_of("shell"));
    static MEMORY: LazyLock<Vec<(String, Schema)>> = LazyLock::new(|| launch::inputs_of("memory"));
    let inputs = match tool.server {
        "shell" => &*SHELL,
        "memory" => &*MEMORY,
        _ => return Ok(arguments),
    };
    match inputs.iter().find(|(name, _)| tool.name.ends_with(name)) {
        Some((_, schema)) => coerce::object(arguments, schema, Input::Arguments),
        None => Ok(arguments),
    }
}

fn lists_jobs(tool: Subject, arguments: &Members) -> bool {
    tool.server == "shell" && tool.name.ends_with("shell-output") && !arguments.contains_key("id")
}

fn is_session_writer(tool: Subject) -> bool {
    SESSION_WRITERS.iter().any(|name| tool.name.ends_with(name))
}

impl Scopes {
    pub fn new(options: &MemoryOptions, library: &LibraryOptions) -> Scopes {
        Scopes { options: options.clone(), library: library.clone(), open: Mutex::default() }
    }

    pub fn open(&self, run: &str, session: &str, seat: Seat) {
        let mut open = self.open.lock();
        // Scripts belong to no run, so their count starts again with each.
        open.values_mut()
            .filter(|scope| scope.session.is_none())
            .for_each(|scope| (scope.writes, scope.reading) = Default::default());
        open.insert(
            run.to_owned(),
            Scope { session: Some(session.to_owned()), seat: Some(seat.into()), ..Scope::default() },
        );
    }

    /// A script has none.
    pub fn seat(&self, run: &str) -> Option<Arc<Seat>> {
        self.open.lock().get(run)?.seat.clone()
    }

    pub fn close(&self, run: &str) -> Vec<ShellJob> {
        self.open.lock().remove(run).map(|scope| scope.jobs).unwrap_or_default()
    }

    pub fn offers(&self, tool: Subject) -> bool {
        let may_write = self.options.usememorywrite && (self.options.memorygrant || is_session_writer(tool));
        // A resource takes no session, and so could not be kept to the run's.
        let is_resource = tool.name.starts_with("resources/");
        tool.server != "memory" || (tool.only_reads() && !is_resource) || (!tool.only_reads() && may_write)
    }

    /// Takes what [`Scopes::confine`] sets out of a tool's schema.
    pub fn hide(&self, tool: Subject, schema: &mut Value) {
        if let Some(members) = schema["properties"].as_object_mut().filter(|_| tool.server == "memory") {
            let sets_scope = is_session_writer(tool) && !self.options.memorygrant;
            members.retain(|key, _| {
                !(SET_FOR_THE_MODEL.contains(&key.as_str()) || (sets_scope && key == "scope"))
            });
        }
    }

    pub fn confine(&self, tool: Subject, arguments: &mut Members, owner: &str) -> Result<()> {
        let mut open = self.open.lock();
        let scope = open.entry(owner.to_owned()).or_default();
        scope.reading.narrow(tool, arguments, &self.library);
        match tool.server {
            "memory" => self.in_session(tool, arguments, scope, owner),
            "shell" if lists_jobs(tool, arguments) => Ok(()),
            "shell"
                if ["shell-output", "shell-input", "shell-stop"]
                    .iter()
                    .any(|name| tool.name.ends_with(name)) =>
            {
                let own: Vec<_> = scope
                    .jobs
                    .iter()
                    .filter(|job| job.connection == tool.connection)
                    .map(|job| job.id)
                    .collect();
                let id = arguments.get("id").and_then(Value::as_u64).filter(|id| own.contains(id));
                id.map(drop).ok_or_else(|| {
                    Error::new(
                        Code::NOT_FOUND,
                        format!("Give the `id` of a job that you have started: {own:?}."),
                    )
                })
            }
            _ => Ok(()),
        }
    }

    fn in_session(
        &self,
        tool: Subject,
        arguments: &mut Members,
        scope: &mut Scope,
        owner: &str,
    ) -> Result<()> {
        let session = scope.session.as_deref().or(self.options.memorysessionid.as_deref()).unwrap_or(owner);
        arguments.insert("session".into(), session.into());
        let is_write = tool.name.ends_with("memory_write");
        let is_free = self.options.memorygrant
            && (!is_write || arguments.contains_key("scope") || arguments.contains_key("id"));
        if is_session_writer(tool) && !is_free {
            let is_global = is_write && !arguments.contains_key("id") && self.options.has_no_sessions();
            arguments.insert("scope".into(), if is_global { "global" } else { "session" }.into());
        }
        if is_write {
            arguments.insert("run".into(), owner.into());
            scope.writes += 1;
            if scope.writes > self.options.memorywritemax {
                let message = format!(
                    "A run writes at most {} memories (`memorywritemax`).",
                    self.options.memorywritemax
                );
                return Err(Error::new(Code::FORBIDDEN, message));
            }
        }
        Ok(())
    }

    pub fn charge(&self, tool: Subject, arguments: &Members, result: &Members, owner: &str) -> Result<()> {
        self.open
            .lock()
            .get_mut(owner)
            .map_or(Ok(()), |scope| scope.reading.charge(tool, arguments, result, &self.library))
    }

    /// Takes other runs' jobs out of the shell's list of them. A list that cannot be read is not passed on.
    pub fn hide_others_jobs(&self, tool: Subject, arguments: &Members, result: &mut Members, owner: &str) {
        if !lists_jobs(tool, arguments) || proxy_server::is_error(result) {
            return;
        }
        let open = self.open.lock();
        let started = open.get(owner).map_or(&[][..], |scope| &scope.jobs);
        let is_started =
            |id: &Value| started.iter().any(|job| job.connection == tool.connection && *id == job.id);
        let listed: Value =
            serde_json::from_str(texts(result).next().unwrap_or_default()).unwrap_or_default();
        let jobs: Vec<_> =
            listed["jobs"].as_array().into_iter().flatten().filter(|job| is_started(&job["id"])).collect();
        let content = json!([{"type": "text", "text": json!({"jobs": jobs}).to_string()}]);
        *result = Members::from_iter([("content".to_owned(), content)]);
    }

    /// Remembers the ids that the shell has given to a run's jobs, and to its commands whose output was cut.
    pub fn note(&self, tool: Subject, result: &Members, owner: &str) {
        let prefix =
            ["shell-start", "shell-exec", "shell-batch"].iter().find_map(|name| tool.name.strip_suffix(name));
        let Some(prefix) = prefix.filter(|_| tool.server == "shell") else { return };
        let Some(reply) = texts(result).next().and_then(|text| serde_json::from_str::<ShellReply>(text).ok())
        else {
            return;
        };
        let jobs = reply.results.iter().chain([&reply]).filter_map(|reply| reply.id).map(|id| ShellJob {
            connection: tool.connection.to_owned(),
            stopper: format!("{prefix}shell-stop"),
            id,
        });
        self.open.lock().entry(owner.to_owned()).or_default().jobs.extend(jobs);
    }
}
