//! Commands that run in the background.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use common::text::clip;
use common::{Call, Code, Error, Result, is_default};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::ShellServer;

use crate::running::Output;

const MAX_RUNNING: usize = 32;
/// With those that have ended. The oldest of these give way.
const MAX_KEPT: usize = 64;
/// The output of all kept jobs together, past which the oldest that have ended give way too.
const MAX_KEPT_BYTES: u64 = 256 << 20;
const MAX_WAIT_MS: u64 = 600_000;
const INPUT_PATIENCE: Duration = Duration::from_secs(10);
/// Lets a burst of lines come in one reply.
const SETTLE: Duration = Duration::from_millis(30);

#[derive(Default)]
pub struct Jobs {
    by_id: Mutex<BTreeMap<u64, Arc<Job>>>,
    last_id: AtomicU64,
}

/// A background job, or a command that has ended and whose output was cut.
struct Job {
    /// The HTTP session that has started it, and that alone can see it.
    owner: String,
    command: String,
    output: Arc<Output>,
    input: tokio::sync::Mutex<Option<ChildStdin>>,
    stop: CancellationToken,
    ended: CancellationToken,
    exitcode: OnceLock<i32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct StartArgs {
    command: String,
    /// The folder to start in
    cwd: Option<String>,
    /// More variables
    #[serde(default)]
    env: Map<String, Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputArgs {
    id: Option<u64>,
    /// Wait up to this long for new output or the end
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = MAX_WAIT_MS))]
    wait_ms: u64,
    /// Wait for the end only
    #[serde(default, skip_serializing_if = "is_default")]
    until_exit: bool,
    /// Read back from this byte
    offset: Option<u64>,
    /// Read back the lines that match this regex
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 4000))]
    grep: Option<String>,
    /// The one to read back
    #[serde(default, skip_serializing_if = "is_default")]
    stream: StreamName,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum StreamName {
    #[default]
    Stdout,
    Stderr,
}

#[derive(Deserialize, JsonSchema)]
pub struct InputArgs {
    id: u64,
    /// End a line with \n
    #[serde(default)]
    text: String,
    /// Close stdin afterwards
    #[serde(default)]
    close: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct StopArgs {
    id: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    running: bool,
    #[serde(skip_serializing_if = "is_default")]
    exitcode: Option<i32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Started {
    id: u64,
    #[serde(flatten)]
    status: Status,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    id: u64,
    command: String,
    #[serde(flatten)]
    status: Status,
}

#[derive(Serialize, JsonSchema)]
pub struct News {
    stdout: String,
    #[serde(skip_serializing_if = "is_default")]
    stderr: String,
    #[serde(flatten)]
    status: Status,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct OutputResult {
    #[serde(flatten)]
    news: Option<News>,
    /// Without `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<Listed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<OutputArgs>,
}

impl Jobs {
    fn get(&self, id: u64, call: &Call) -> Result<Arc<Job>> {
        let job = self.by_id.lock().get(&id).filter(|job| job.owner == call.owner()).cloned();
        job.ok_or_else(|| {
            Error::new(
                Code::NOT_FOUND,
                format!("There is no job {id}. Jobs end with the session that started them."),
            )
        })
    }

    fn add(&self, job: Arc<Job>) -> u64 {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut jobs = self.by_id.lock();
        let kept_bytes =
            |jobs: &BTreeMap<u64, Arc<Job>>| jobs.values().map(|job| job.kept_bytes()).sum::<u64>();
        while jobs.len() >= MAX_KEPT || kept_bytes(&jobs) > MAX_KEPT_BYTES {
            if jobs.extract_if(.., |_, job| job.exitcode.get().is_some()).next().is_none() {
                break;
            }
        }
        jobs.insert(id, job);
        id
    }

    /// Keeps the output of a command that has ended, and returns the id by which it can be read back.
    pub fn keep_output(&self, owner: &str, command: &str, exitcode: i32, output: Arc<Output>) -> u64 {
        let job = Job::new(owner, command.to_owned(), output, None);
        job.end(exitcode);
        self.add(job)
    }

    pub fn has_running(&self, owner: &str) -> bool {
        self.by_id.lock().values().any(|job| job.owner == owner && job.exitcode.get().is_none())
    }

    /// Ends the jobs of a session that is gone.
    pub fn forget_those_of(&self, owner: &str) {
        for (_, job) in self.by_id.lock().extract_if(.., |_, job| job.owner == owner) {
            job.stop.cancel();
        }
    }

    pub async fn stop_all(&self) {
        let jobs = std::mem::take(&mut *self.by_id.lock());
        for job in jobs.values() {
            job.stop.cancel();
        }
        for job in jobs.values() {
            job.ended.cancelled().await;
        }
    }
}

impl Job {
    fn new(owner: &str, command: String, output: Arc<Output>, input: Option<ChildStdin>) -> Arc<Job> {
        Arc::new(Job {
            owner: owner.to_owned(),
            command,
            output,
            input: input.into(),
            stop: CancellationToken::new(),
            ended: CancellationToken::new(),
            exitcode: OnceLock::new(),
        })
    }

    fn end(&self, exitcode: i32) {
        self.exitcode.get_or_init(|| exitcode);
        self.ended.cancel();
    }

    fn kept_bytes(&self) -> u64 {
        self.output.stdout.kept.lock().len() + self.output.stderr.kept.lock().len()
    }

    fn status(&self) -> Status {
        let exitcode = self.exitcode.get().copied();
        Status { running: exitcode.is_none(), exitcode }
    }

    fn news(&self, id: u64, bytes: usize) -> News {
        // The status comes first, so that a job which is said to have ended has no more output.
        let status = self.status();
        let mut shown = self.output.take(bytes, status.exitcode);
        shown.note_cuts(id);
        News {
            status,
            truncated: shown.is_cut(),
            stdout: shown.stdout.text,
            stderr: shown.stderr.text,
            notes: shown.notes,
        }
    }

    /// A part of all that it has printed. Reading it does not count as having seen the newest output.
    fn read_back(&self, args: OutputArgs, bytes: usize) -> Result<OutputResult> {
        let is_stderr = args.stream == StreamName::Stderr;
        let stream = if is_stderr { &self.output.stderr } else { &self.output.stdout };
        let part = stream.kept.lock().read(args.offset.unwrap_or(0), args.grep.as_deref(), bytes)?;
        let (stdout, stderr) =
            if is_stderr { (String::new(), part.text) } else { (part.text, String::new()) };
        let news = News {
            status: self.status(),
            stdout,
            stderr,
            truncated: part.next.is_some(),
            notes: Vec::from_iter(part.note),
        };
        let next = part.next.map(|offset| OutputArgs { offset: Some(offset), ..args });
        Ok(OutputResult { news: Some(news), jobs: None, next })
    }

    async fn has_output(&self) {
        let changed = self.output.changed.notified();
        if self.output.stdout.unread.lock().is_empty() && self.output.stderr.unread.lock().is_empty() {
            changed.await;
        }
        tokio::time::sleep(SETTLE).await;
    }
}

pub async fn start(server: Arc<ShellServer>, args: StartArgs, call: Call) -> Result<Started> {
    let launcher = &server.launcher;
    let request = launcher.request(args.command, args.cwd.as_deref(), &args.env)?;
    launcher
        .admit(
            &request,
            || format!("Start this command in the background?\n\n{}", request.shown(None)),
            &call,
        )
        .await?;

    static STARTING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let starting = STARTING.lock().await;
    if server.jobs.by_id.lock().values().filter(|job| job.exitcode.get().is_none()).count() == MAX_RUNNING {
        return Err(Error::new(Code::BUSY, format!("{MAX_RUNNING} jobs are running. Stop one first.")));
    }
    let mut running = launcher.spawn(&request, true, true).await?;
    let job = Job::new(call.owner(), request.command, running.output(launcher.output_bytes), running.input());
    let started = Started { id: server.jobs.add(job.clone()), status: job.status() };
    drop(starting);
    tokio::spawn(async move {
        let (code, _) = running.finish(&job.output, job.stop.cancelled()).await;
        job.end(code);
        job.input.lock().await.take();
    });
    Ok(started)
}

pub async fn output(server: Arc<ShellServer>, args: OutputArgs, call: Call) -> Result<OutputResult> {
    let reads_back = args.offset.is_some() || args.grep.is_some();
    let Some(id) = args.id.filter(|id| *id > 0) else {
        if reads_back {
            return Err(Error::argument(
                "`offset` and `grep` need the `id` of a job, or of a command whose output was cut.",
            ));
        }
        let jobs = server.jobs.by_id.lock();
        let listed = jobs.iter().filter(|(_, job)| job.owner == call.owner()).map(|(id, job)| Listed {
            id: *id,
            command: clip(&job.command, 150).into(),
            status: job.status(),
        });
        return Ok(OutputResult { news: None, jobs: Some(listed.collect()), next: None });
    };
    let (job, bytes) = (server.jobs.get(id, &call)?, server.launcher.output_bytes);
    if reads_back {
        return common::blocking(move || job.read_back(args, bytes)).await;
    }
    let wait = if args.until_exit && args.wait_ms == 0 { MAX_WAIT_MS } else { args.wait_ms };
    tokio::select! {
        () = job.ended.cancelled() => {}
        () = job.has_output(), if !args.until_exit => {}
        () = tokio::time::sleep(Duration::from_millis(wait)) => {}
        error = call.cancelled() => return Err(error),
    }
    Ok(OutputResult { news: Some(job.news(id, bytes)), jobs: None, next: None })
}

pub async fn input(server: Arc<ShellServer>, args: InputArgs, call: Call) -> Result<Status> {
    let job = server.jobs.get(args.id, &call)?;
    if args.text.is_empty() && !args.close {
        return Err(Error::argument("Give `text`, `close` or both."));
    }
    // To a job that is a shell or an interpreter, input is a command.
    let question = || format!("Send this to `{}`?\n\n{}", job.command, args.text);
    if !args.text.is_empty()
        && let Some(refusal) = server.launcher.approve(question, &call).await?
    {
        return Err(refusal.into_error());
    }
    let closed = || Error::new(Code::CONFLICT, "The job has ended, or its stdin is closed.");
    let mut input = job.input.lock().await;
    let written =
        timeout(INPUT_PATIENCE, input.as_mut().ok_or_else(closed)?.write_all(args.text.as_bytes())).await;
    written
        .map_err(|_| {
            Error::new(Code::TIMEOUT, "The job does not read its input, and got only part of the text.")
        })?
        .map_err(|_| closed())?;
    input.take_if(|_| args.close);
    Ok(job.status())
}

pub async fn stop(server: Arc<ShellServer>, args: StopArgs, call: Call) -> Result<News> {
    let job = server.jobs.get(args.id, &call)?;
    job.stop.cancel();
    job.ended.cancelled().await;
    Ok(job.news(args.id, server.launcher.output_bytes))
}
