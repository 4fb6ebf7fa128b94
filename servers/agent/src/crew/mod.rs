//! Subtasks. Delegation, scouts, summaries and a coordinator's plans all start theirs here, in this process or on a worker.

mod comms;
mod local;
mod registry;
mod remote;
mod tools;
mod workers;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use common::options::{Secret, UserPath, number};
use common::text::quoted;
use common::{Call, Code, Error, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

pub use self::comms::{Declaration, Member};
pub use self::local::Trace;
pub use self::registry::register;
pub use self::tools::{Tool, condense, scout};
pub use self::workers::{NARROWING, Needs, Workers};
use crate::events::Event;
use crate::history::History;
use crate::job::Job;
use crate::seat::{Part, Post, Seat};
use crate::shared::Stage;

const DELEGATES_AT_ONCE: usize = 4;
const WORKERS_AT_ONCE: usize = 16;
/// The tools that succeed with a subtask's [`Progress`], even when that has an `error`.
pub const REPORTING_TOOLS: [&str; 2] = ["delegate-subtask", "subtask-status"];
/// Of one run.
const MAX_SUBTASKS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct CrewOptions {
    /// Let the model hand subtasks to other agents, with `delegate-subtask`.
    #[serde(default)]
    usedelegation: bool,
    /// Subtasks of one run at once: by default 4, or 16 under a coordinator. With `workermode`, also its tasks at once.
    #[schemars(range(min = 1, max = 1000))]
    pub maxconcurrent: Option<usize>,
    /// How many agents deep subtasks may go.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1, max = 10))]
    delegationmaxdepth: u64,
    /// Milliseconds for which `delegate-subtask` waits. The subtask goes on after that.
    #[serde(default = "number::<300_000>")]
    #[schemars(range(min = 1, max = 604_800_000))]
    delegationtimeout: u64,
    /// Milliseconds without a sign of life, after which a subtask is ended. By default, `delegationtimeout`.
    #[schemars(range(min = 1, max = 604_800_000))]
    delegationstalltimeout: Option<u64>,
    /// Milliseconds after which it is ended in any case.
    #[schemars(range(min = 1, max = 604_800_000))]
    delegationhardtimeout: Option<u64>,
    /// Attempts at a subtask that is known to have failed, the first included.
    #[serde(default = "number::<2>")]
    #[schemars(range(max = 10))]
    delegationmaxretries: u64,
    /// Bytes of this run's record that a subtask gets with `fork`.
    #[serde(default = "number::<65_536>")]
    #[schemars(range(min = 1000, max = 1_000_000))]
    forkstatemaxbytes: u64,
    /// Goals of subtasks that run before the first step, separated by `|`.
    subtasks: Option<String>,
    /// The same from a JSON or YAML list, whose items are goals or maps with `goal`.
    subtasksfile: Option<UserPath>,
    /// Run those one after another, each with the answers of the earlier ones.
    #[serde(default)]
    subtaskssequential: bool,
    /// Have a subtask summarise a large result, which is kept whole too.
    #[serde(default)]
    autodelegation: bool,
    /// The bytes from which a result is large.
    #[serde(default = "number::<8192>")]
    autodelegationthreshold: u64,
    /// The most summaries of one step.
    #[serde(default = "number::<2>")]
    autodelegationmaxperstep: u64,
    /// Globs of tools whose results are summarised at any size.
    #[serde(default)]
    noisytools: Vec<String>,
    /// What this agent, and at most its subtasks, may tell each other.
    #[schemars(with = "Option<common::Members>")]
    pub agentcomms: Option<Declaration>,
    /// URLs of workers that take the subtasks.
    #[serde(default)]
    workers: Vec<Secret>,
    /// The bearer token that they are sent. For one goal, `apitoken` means the same.
    workertoken: Option<Secret>,
    /// Talk to them in A2A, so that any A2A agent can be one.
    #[serde(default)]
    usea2a: bool,
    /// A port at which workers register themselves.
    pub workerreg: Option<u16>,
    /// Its address. Beyond loopback, it needs `workerregtoken`.
    #[schemars(extend("default" = "127.0.0.1"))]
    workerreghost: Option<std::net::IpAddr>,
    /// The bearer token of that port, on both sides.
    pub workerregtoken: Option<Secret>,
    /// Milliseconds after which a worker that has not registered again is dropped.
    #[serde(default = "number::<60_000>")]
    #[schemars(range(min = 1))]
    workerevictionttl: u64,
}

impl CrewOptions {
    pub fn is_on(&self) -> bool {
        self.usedelegation || !self.workers.is_empty() || self.workerreg.is_some()
    }

    pub fn tokens(&self) -> impl Iterator<Item = String> {
        self.workertoken.iter().chain(&self.workerregtoken).map(|token| token.expose().to_owned())
    }

    fn stall(&self) -> Duration {
        Duration::from_millis(self.delegationstalltimeout.unwrap_or(self.delegationtimeout))
    }
}

pub struct Assignment {
    pub goal: String,
    pub notes: Vec<String>,
    pub seat: Seat,
    /// It gets no tools.
    pub is_chat: bool,
    /// What a worker on another machine must offer. `None` keeps it in this process.
    pub needs: Option<workers::Needs>,
    pub deadline: Option<Duration>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub status: Stage,
    pub answer: Option<String>,
    /// Why it failed, or why its answer is incomplete.
    pub error: Option<String>,
    pub attempt: u64,
    /// It made a call that may have had an effect, and so is not tried again.
    pub has_changed: bool,
    #[serde(skip)]
    pub trail: Vec<Trace>,
}

impl Progress {
    fn ended(status: Stage, why: impl Into<String>) -> Progress {
        Progress { status, error: Some(why.into()), ..Progress::default() }
    }
}

pub struct Subtask {
    pub id: String,
    progress: watch::Sender<Progress>,
    cancel: CancellationToken,
}

impl Subtask {
    pub fn now(&self) -> Progress {
        self.progress.borrow().clone()
    }

    pub async fn ended(&self) -> Progress {
        let _ = self.progress.subscribe().wait_for(|progress| progress.status.is_over()).await;
        self.now()
    }
}

/// One run's subtasks.
#[derive(Default)]
pub struct Crew {
    roll: Mutex<Roll>,
    has_new: Notify,
}

#[derive(Default)]
struct Roll {
    all: IndexMap<String, Arc<Subtask>>,
    new: Vec<(Assignment, Arc<Subtask>, Call)>,
    /// How often each goal was given.
    given: HashMap<String, usize>,
    fork: String,
    has_reminded: bool,
}

impl Assignment {
    pub fn new(job: &Job, goal: String, part: Part, post: Arc<Post>) -> Assignment {
        let mut roll = job.crew.roll.lock();
        let count = roll.given.entry(crate::digest([&*goal])).or_default();
        *count += 1;
        // A resumed run must find the same name, in whatever order its subtasks begin.
        let id = crate::digest([&*job.seat.path, &goal, &count.to_string()])[..10].to_owned();
        let seat = job.seat.below(part, post, format!("{}/{id}", job.seat.path));
        Assignment { goal, notes: Vec::new(), seat, is_chat: false, needs: None, deadline: None }
    }
}

impl Crew {
    /// Returns at once.
    pub fn start(&self, job: &Job, assignment: Assignment) -> Result<Arc<Subtask>> {
        let depth = job.agent.options.crew.delegationmaxdepth;
        if !job.agent.toolbox.delegates(&job.seat) {
            return Err(Error::new(Code::FORBIDDEN, "The policy denies delegation."));
        }
        if assignment.seat.depth > depth {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("Subtasks go at most {depth} deep (`delegationmaxdepth`)."),
            ));
        }
        let (mut roll, (call, cancel)) = (self.roll.lock(), job.call.branch());
        if roll.all.len() >= MAX_SUBTASKS {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("A run starts at most {MAX_SUBTASKS} subtasks."),
            ));
        }
        let id = assignment.seat.path.rsplit('/').next().unwrap_or_default().to_owned();
        let subtask = Arc::new(Subtask { id: id.clone(), progress: watch::Sender::default(), cancel });
        roll.all.insert(id, subtask.clone());
        roll.new.push((assignment, subtask.clone(), call));
        job.metrics.lock().subtasks += 1;
        self.has_new.notify_one();
        Ok(subtask)
    }

    fn named(&self, id: &str) -> Result<Arc<Subtask>> {
        let found = self.roll.lock().all.get(id).cloned();
        found.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, format!("You have started no subtask {}.", quoted(id)))
        })
    }

    /// Before a step that may start a subtask with `fork`.
    pub fn offer_fork(&self, job: &Job, history: &History) {
        let bytes = job.agent.options.crew.forkstatemaxbytes as usize;
        self.roll.lock().fork = common::text::prefix_bytes(&history.transcript(bytes), bytes).to_owned();
    }

    /// Once, for a model that answers while subtasks run.
    pub fn reminder(&self) -> Option<String> {
        let mut roll = self.roll.lock();
        let open: Vec<_> =
            roll.all.values().filter(|own| !own.now().status.is_over()).map(|own| own.id.clone()).collect();
        (!open.is_empty() && !std::mem::replace(&mut roll.has_reminded, true)).then(|| {
            format!("These subtasks still run, and your answer would end them: {}. Wait with `subtask-status`, or answer again.", open.join(", "))
        })
    }
}

/// Runs `work` and the subtasks that it starts. None outlives it.
pub async fn alongside<T>(job: &Job<'_>, session: &str, work: impl Future<Output = T>) -> T {
    let usual = if job.team().is_some() { WORKERS_AT_ONCE } else { DELEGATES_AT_ONCE };
    let slots = Semaphore::new(job.agent.options.crew.maxconcurrent.unwrap_or(usual));
    let (mut work, mut running) = (Box::pin(work), FuturesUnordered::new());
    let outcome = loop {
        tokio::select! {
            outcome = &mut work => break outcome,
            () = job.crew.has_new.notified() => {
                let new = std::mem::take(&mut job.crew.roll.lock().new);
                for (assignment, subtask, call) in new {
                    running.push(Box::pin(attend(job, session, &slots, assignment, subtask, call)));
                }
            }
            Some(()) = running.next() => {}
        }
    };
    job.crew.roll.lock().all.values().for_each(|subtask| subtask.cancel.cancel());
    while running.next().await.is_some() {}
    outcome
}

async fn attend(
    job: &Job<'_>,
    session: &str,
    slots: &Semaphore,
    mut assignment: Assignment,
    subtask: Arc<Subtask>,
    call: Call,
) {
    let options = &job.agent.options.crew;
    let _slot = subtask.cancel.run_until_cancelled(slots.acquire()).await;
    let worker = if assignment.seat.part == Part::Delegate { "delegate" } else { &assignment.seat.post.name }
        .to_owned();
    let tell = |status, message: &str| {
        job.tell(Event::Subtask { id: &subtask.id, worker: &worker, status, message })
    };
    assignment.deadline =
        assignment.deadline.into_iter().chain(options.delegationhardtimeout.map(Duration::from_millis)).min();
    let mut progress = Progress::ended(Stage::Cancelled, "It was cancelled.");
    for attempt in (1..=options.delegationmaxretries.max(1)).take_while(|_| call.check().is_ok()) {
        subtask.progress.send_replace(Progress { status: Stage::Running, attempt, ..Progress::default() });
        tell(Stage::Running, &assignment.goal);
        let outcome = match assignment.needs.as_ref().filter(|_| job.agent.workers.are_used()) {
            Some(needs) => Box::pin(remote::attempt(job, &assignment, needs, &subtask.id, &call)).await,
            None => local::attempt(job, session, &assignment, &subtask.id, &call).await,
        };
        progress = Progress { attempt, ..outcome };
        // Each attempt has places of its own in a journal.
        assignment.seat.path += "+";
        if progress.has_changed || progress.status != Stage::Failed {
            break;
        }
        assignment
            .notes
            .extend(progress.error.iter().map(|error| format!("An earlier attempt failed: {error}")));
    }
    tell(progress.status, progress.error.as_deref().unwrap_or(&assignment.goal));
    drop(assignment);
    subtask.progress.send_replace(progress);
}
