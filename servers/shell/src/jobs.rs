//! Commands that run in the background.

use std::collections::BTreeMap;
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
const MAX_WAIT_MS: u64 = 600_000;
const INPUT_PATIENCE: Duration = Duration::from_secs(10);
/// Lets a burst of lines come in one reply.
const SETTLE: Duration = Duration::from_millis(30);

#[derive(Default)]
pub struct Jobs(Mutex<BTreeMap<u64, Arc<Job>>>);

struct Job {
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

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputArgs {
    id: Option<u64>,
    /// Wait up to this long for new output or the end
    #[serde(default)]
    #[schemars(range(max = MAX_WAIT_MS))]
    wait_ms: u64,
    /// Wait for the end only
    #[serde(default)]
    until_exit: bool,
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
    id: u64,
    command: String,
    running: bool,
    #[serde(skip_serializing_if = "is_default")]
    exitcode: Option<i32>,
}

#[derive(Serialize, JsonSchema)]
pub struct News {
    #[serde(flatten)]
    status: Status,
    stdout: String,
    stderr: String,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct OutputResult {
    #[serde(flatten)]
    news: Option<News>,
    /// Without `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<Status>>,
}

impl Jobs {
    fn get(&self, id: u64) -> Result<Arc<Job>> {
        let unknown = || {
            Error::new(
                Code::NOT_FOUND,
                format!("There is no job {id}. Jobs end with the server that started them."),
            )
        };
        self.0.lock().get(&id).cloned().ok_or_else(unknown)
    }
}

impl Job {
    fn status(&self, id: u64) -> Status {
        let exitcode = self.exitcode.get().copied();
        Status { id, command: clip(&self.command, 150).into(), running: exitcode.is_none(), exitcode }
    }

    fn news(&self, id: u64) -> News {
        // The status comes first, so that a job which is said to have ended has no more output.
        let status = self.status(id);
        let [stdout, stderr] =
            [&self.output.stdout, &self.output.stderr].map(|stream| stream.lock().take(status.running));
        News { status, truncated: stdout.is_cut || stderr.is_cut, stdout: stdout.text, stderr: stderr.text }
    }

    async fn has_output(&self) {
        let changed = self.output.changed.notified();
        if self.output.stdout.lock().is_empty() && self.output.stderr.lock().is_empty() {
            changed.await;
        }
        tokio::time::sleep(SETTLE).await;
    }
}

pub async fn start(server: Arc<ShellServer>, args: StartArgs, call: Call) -> Result<Status> {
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
    if server.jobs.0.lock().values().filter(|job| job.exitcode.get().is_none()).count() == MAX_RUNNING {
        return Err(Error::new(Code::BUSY, format!("{MAX_RUNNING} jobs are running. Stop one first.")));
    }
    let mut running = launcher.spawn(&request, true, true).await?;
    let mut jobs = server.jobs.0.lock();
    drop(starting);
    let job = Arc::new(Job {
        command: request.command,
        output: Output::new(launcher.output_bytes),
        input: running.input().into(),
        stop: CancellationToken::new(),
        ended: CancellationToken::new(),
        exitcode: OnceLock::new(),
    });
    let id = jobs.last_key_value().map_or(1, |(last, _)| last + 1);
    if jobs.len() == MAX_KEPT {
        jobs.extract_if(.., |_, job| job.exitcode.get().is_some()).next();
    }
    jobs.insert(id, job.clone());
    let status = job.status(id);
    tokio::spawn(async move {
        let (code, _) = running.finish(&job.output, job.stop.cancelled()).await;
        job.exitcode.get_or_init(|| code);
        job.ended.cancel();
        job.input.lock().await.take();
    });
    Ok(status)
}

pub async fn output(server: Arc<ShellServer>, args: OutputArgs, call: Call) -> Result<OutputResult> {
    let Some(id) = args.id.filter(|id| *id > 0) else {
        return Ok(OutputResult {
            news: None,
            jobs: Some(server.jobs.0.lock().iter().map(|(id, job)| job.status(*id)).collect()),
        });
    };
    let job = server.jobs.get(id)?;
    let wait = if args.until_exit && args.wait_ms == 0 { MAX_WAIT_MS } else { args.wait_ms };
    tokio::select! {
        () = job.ended.cancelled() => {}
        () = job.has_output(), if !args.until_exit => {}
        () = tokio::time::sleep(Duration::from_millis(wait)) => {}
        error = call.cancelled() => return Err(error),
    }
    Ok(OutputResult { news: Some(job.news(id)), jobs: None })
}

pub async fn input(server: Arc<ShellServer>, args: InputArgs, call: Call) -> Result<Status> {
    let job = server.jobs.get(args.id)?;
    if args.text.is_empty() && !args.close {
        return Err(Error::argument("Give `text`, `close` or both."));
    }
    // To a job that is a shell or an interpreter, input is a command.
    let question = || format!("Send this to `{}`?\n\n{}", job.command, args.text);
    if !args.text.is_empty()
        && let Some(refusal) = server.launcher.approve(question, &call).await?
    {
        return Err(refusal.into_error(&job.command));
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
    Ok(job.status(args.id))
}

pub async fn stop(server: Arc<ShellServer>, args: StopArgs, _: Call) -> Result<News> {
    let job = server.jobs.get(args.id)?;
    job.stop.cancel();
    job.ended.cancelled().await;
    Ok(job.news(args.id))
}
