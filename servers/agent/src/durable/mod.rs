//! `durable=true`: a run that another process can take up.

mod folder;
mod journal;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use common::options::UserPath;
use common::text::{clip, quoted};
use common::{Code, Error, Result, home};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::folder::Folder;
use self::journal::{EVENTS, JOURNAL};
pub use self::journal::{Entry, Journal};
use crate::agent::Agent;
use crate::custom::files;
use crate::goal::{Ending, Outcome};
use crate::metrics::Metrics;

/// It has the goal as it was typed, which `state.json` has only redacted.
const GOAL: &str = "goal.txt";
/// The options that say where a server reads and writes: the server, its key, and the agent's name for that key.
const ROOTS: [(&str, &str, &str); 3] =
    [("files", "root", "utilsroot"), ("shell", "cwd", "cwd"), ("wiki", "wikiroot", "wikiroot")];

#[derive(Deserialize, JsonSchema)]
pub struct DurableOptions {
    /// Keep a journal, from which the run can be resumed.
    #[serde(default)]
    durable: bool,
    /// The run's id, which makes it durable. The same command again resumes it.
    runid: Option<String>,
    /// Resume the run of this id. Give its other options again, but not its goal.
    resumerun: Option<String>,
    /// Print where the run of this id stands.
    runstatus: Option<String>,
    /// The folder of durable runs. By default, `runs` under the home.
    runroot: Option<UserPath>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Running,
    Interrupted,
    Failed,
    Completed,
    Incomplete,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    run_id: String,
    status: Status,
    goal: String,
    goal_digest: String,
    servers: Vec<String>,
    /// The working folder in which the run began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
    /// By option, the folder that each of the run's servers worked in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    roots: BTreeMap<String, String>,
    created_at: String,
    resumes: u64,
    answer: Option<String>,
    /// Why it failed, or is incomplete.
    reason: Option<String>,
    metrics: Option<Metrics>,
}

pub struct DurableRun {
    folder: Folder,
    state: Option<State>,
}

pub fn runs_folder(runroot: Option<&Path>) -> PathBuf {
    runroot.map_or_else(|| home::folder().join("runs"), Into::into)
}

fn real_path(path: &Path) -> Option<String> {
    let real = path.canonicalize().or_else(|_| std::path::absolute(path));
    real.ok().map(|path| path.display().to_string())
}

fn roots_of(agent: &Agent) -> BTreeMap<String, String> {
    let started = ROOTS.into_iter().filter(|(server, ..)| agent.toolbox.children.contains(server));
    let root = |(server, key, option): (&str, &str, &str)| {
        let given = agent.options.tools.passedon.get(server, key).unwrap_or(".");
        Some((option.to_owned(), real_path(&UserPath::from(given.to_owned()))?))
    };
    started.filter_map(root).collect()
}

impl DurableOptions {
    /// If an unfinished run is to be resumed from another folder, makes the run's folder the working folder and
    /// returns it. Call this before any server is started.
    pub fn enter_run_folder(&mut self) -> Result<Option<String>> {
        let (id, option) = match (&self.resumerun, &self.runid) {
            (Some(id), _) => (id, "resumerun"),
            (None, Some(id)) => (id, "runid"),
            (None, None) => return Ok(None),
        };
        let run = self.folder(Some(id.clone()), option)?;
        let unfinished = run.state::<State>()?.filter(|state| state.answer.is_none());
        let Some(folder) = unfinished.and_then(|state| state.folder) else { return Ok(None) };
        if real_path(Path::new(".")).as_ref() == Some(&folder) {
            return Ok(None);
        }
        // A relative `runroot` must still lead to this run afterwards.
        let runs = std::path::absolute(runs_folder(self.runroot.as_deref())).map_err(Error::internal)?;
        self.runroot = Some(runs.display().to_string().into());
        std::env::set_current_dir(&folder).map_err(|error| {
            Error::option(format!(
                "The run worked in `{folder}`, which cannot be entered: {error}. If that folder has moved, change \
                 `folder` and `roots` in {}.",
                files::shown(&run.path().join("state.json"))
            ))
        })?;
        Ok(Some(folder))
    }

    fn folder(&self, id: Option<String>, option: &str) -> Result<Folder> {
        Folder::of(&runs_folder(self.runroot.as_deref()), id, "run", option)
    }

    fn existing(&self, id: &str, option: &str) -> Result<(Folder, State)> {
        let folder = self.folder(Some(id.to_owned()), option)?;
        let missing =
            || Error::new(Code::NOT_FOUND, format!("There is no run at {}.", files::shown(folder.path())));
        folder.state()?.ok_or_else(missing).map(|state| (folder, state))
    }

    /// What `runstatus` asks for.
    pub fn status(&self) -> Result<Option<Value>> {
        let Some(id) = &self.runstatus else { return Ok(None) };
        let (folder, mut state) = self.existing(id, "runstatus")?;
        if state.status == Status::Running && !folder.is_taken() {
            state.status = Status::Interrupted;
        }
        let lines = std::fs::File::open(folder.path().join(EVENTS))
            .into_iter()
            .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
        let (mut shown, mut last) = (json!(state), Value::Null);
        shown["steps"] = 0.into();
        for event in lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
            if event["event"] == "step" && event["subtask"].is_null() {
                shown["steps"] = event["step"].clone();
            }
            last = event["time"].clone();
        }
        shown["lastActivityAt"] = last;
        Ok(Some(shown))
    }

    pub fn is_on(&self) -> bool {
        self.durable || self.runid.is_some() || self.resumerun.is_some()
    }

    pub fn take(&self) -> Result<Option<DurableRun>> {
        let mut folder = match (&self.resumerun, &self.runid) {
            (Some(resumed), Some(named)) if resumed != named => {
                return Err(Error::option("`resumerun` and `runid` name two runs."));
            }
            (Some(id), _) => self.existing(id, "resumerun")?.0,
            (None, None) if !self.durable => return Ok(None),
            (None, id) => self.folder(id.clone(), "runid")?,
        };
        folder.take()?;
        Ok(Some(DurableRun { state: folder.state()?, folder }))
    }
}

impl DurableRun {
    pub fn id(&self) -> &str {
        &self.folder.id
    }

    /// `given` must be the run's own, if it has one.
    pub fn goal(&self, given: Option<String>) -> Result<Option<String>> {
        match (&self.state, given) {
            (Some(state), Some(goal)) if state.goal_digest != crate::digest([&*goal]) => {
                Err(Error::option(format!(
                    "The run {} has another goal. Drop `goal` to resume it, or give a new `runid`.",
                    quoted(self.id())
                )))
            }
            (Some(state), None) if state.answer.is_some() => Ok(Some(state.goal.clone())),
            (Some(_), None) => files::text_within(&self.folder.path().join(GOAL), u32::MAX.into()).map(Some),
            (_, given) => Ok(given),
        }
    }

    /// That of a run that is over.
    pub fn ending(&self) -> Option<Ending> {
        self.state
            .as_ref()
            .and_then(|state| Some(Ending::of_text(state.answer.clone()?, state.reason.clone())))
    }

    pub fn begin(&mut self, agent: &Agent, goal: &str) -> Result<Journal> {
        let servers = agent.toolbox.server_ids();
        let roots = roots_of(agent);
        let state = match &mut self.state {
            Some(state) => {
                if let Some(lacking) = state
                    .servers
                    .iter()
                    .find(|id| !servers.contains(id) && !agent.toolbox.hub.has_fingerprint(id))
                {
                    return Err(Error::option(format!(
                        "The run had the server `{lacking}`. Give the options that it was started with."
                    )));
                }
                if let Some((option, root)) =
                    state.roots.iter().find(|(option, root)| roots.get(*option) != Some(root))
                {
                    return Err(Error::option(format!(
                        "The run's `{option}` was `{root}`. Give the options that it was started with."
                    )));
                }
                (state.status, state.reason, state.resumes) = (Status::Running, None, state.resumes + 1);
                state
            }
            none => {
                self.folder.write(GOAL, goal)?;
                none.insert(State {
                    run_id: self.folder.id.clone(),
                    status: Status::Running,
                    goal: agent.record.redacted(&clip(goal, 10_000)),
                    goal_digest: crate::digest([goal]),
                    created_at: crate::shared::iso(crate::now()),
                    resumes: 0,
                    answer: None,
                    reason: None,
                    metrics: None,
                    folder: real_path(Path::new(".")),
                    servers,
                    roots,
                })
            }
        };
        // Without its journal, a resumed run would do everything again.
        if state.resumes > 0 && !self.folder.path().join(JOURNAL).exists() {
            return Err(Error::new(
                Code::UNREADABLE,
                format!("{} has lost its {JOURNAL}.", files::shown(self.folder.path())),
            ));
        }
        let journal = Journal::open(self.folder.path())?;
        self.folder.save(state).map(|()| journal)
    }

    /// What is not redacted goes once it is not needed.
    pub fn end(&mut self, agent: &Agent, outcome: Result<&Outcome, &Error>) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        match outcome {
            Ok(Outcome { ending, metrics, .. }) => {
                state.status = if ending.reason.is_some() { Status::Incomplete } else { Status::Completed };
                (state.answer, state.reason, state.metrics) =
                    (Some(ending.printed.clone()), ending.reason.clone(), Some(metrics.clone()));
            }
            Err(error) if error.code == Code::CANCELLED => state.status = Status::Interrupted,
            Err(error) => {
                (state.status, state.reason) = (Status::Failed, Some(agent.record.redacted(&error.message)))
            }
        }
        self.folder.save(state)?;
        [JOURNAL, GOAL]
            .into_iter()
            .filter(|_| outcome.is_ok())
            .for_each(|name| drop(std::fs::remove_file(self.folder.path().join(name))));
        Ok(())
    }
}
