//! `shell-exec` and `shell-batch`.

use std::sync::Arc;

use common::checkup::{Finding, Verdict};
use common::paging::{Budget, fair_share};
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use crate::ShellServer;
use crate::jobs::Jobs;
use crate::launch::{Launcher, Request};
use crate::policy::Refusal;
use crate::running::{Output, Shown};

/// As `timeout` has it.
const TIMED_OUT: i32 = 124;
const MAX_BATCH: usize = 50;
const MAX_AT_ONCE: usize = 64;
/// What a result takes besides its output.
const BATCH_ITEM_BYTES: usize = 300;
/// For the refusals and notes of a whole batch, which the room for its output does not cover.
const BATCH_EXPLANATION_BYTES: usize = 16_000;
/// How much of its output the trial of the sandbox reports.
const TRIAL_BYTES: usize = 500;
const LEFT_OUT: &str = "This reply has no room left to explain this command's result. shell-exec would.";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-shorthand" = "command"))]
pub struct ExecArgs {
    command: String,
    /// Text for its stdin, which is otherwise empty
    stdin: Option<String>,
    /// The folder to start in
    cwd: Option<String>,
    /// Milliseconds
    timeout: Option<u64>,
    /// More variables
    #[serde(default)]
    env: Map<String, Value>,
    /// Return stdout as parsed JSON
    #[serde(default)]
    parse_json: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchArgs {
    commands: Vec<ExecArgs>,
    /// For commands without their own
    cwd: Option<String>,
    /// Milliseconds for each
    timeout: Option<u64>,
    #[serde(default)]
    env: Map<String, Value>,
    /// Skip the rest once one fails or is blocked
    #[serde(default)]
    stop_on_error: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecResult {
    /// Text, unless it was parsed.
    #[schemars(schema_with = "common::schema::any_json")]
    stdout: Value,
    #[serde(skip_serializing_if = "is_default")]
    stderr: String,
    /// 128 plus the signal if one ended it, 124 after a timeout, and -1 if it did not start.
    pub exitcode: i32,
    #[serde(skip_serializing_if = "is_default")]
    blocked: bool,
    /// Why it was blocked.
    #[serde(skip_serializing_if = "is_default")]
    detected: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    timed_out: bool,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    /// By which `shell-output` reads back what was cut.
    #[serde(skip_serializing_if = "is_default")]
    id: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    notes: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BatchResult {
    results: Vec<ExecResult>,
}

pub async fn exec(server: Arc<ShellServer>, args: ExecArgs, call: Call) -> Result<ExecResult> {
    let launcher = &server.launcher;
    let request = launcher.request(args.command.clone(), args.cwd.as_deref(), &args.env)?;
    let question = || format!("Run this command?\n\n{}", request.shown(args.stdin.as_deref()));
    launcher.admit(&request, question, &call).await?;
    let (result, output) = run(launcher, &request, &args, &call).await?;
    Ok(result.with_output(&args, &output, launcher.output_bytes, &server.jobs, &call))
}

/// Runs `true` in the sandbox, whatever the policy says of it.
pub async fn examine(server: &ShellServer, call: &Call) -> Finding {
    let launcher = &server.launcher;
    let ran = async {
        let request = launcher.request("true".to_owned(), None, &Map::new())?;
        let args = ExecArgs::default();
        let (result, output) = run(launcher, &request, &args, call).await?;
        match result.with_output(&args, &output, TRIAL_BYTES, &server.jobs, call) {
            ExecResult { exitcode: 0, .. } => Ok(launcher.protection()),
            ExecResult { exitcode, stderr, .. } => {
                Err(Error::new(Code::UNAVAILABLE, format!("`true` exits with {exitcode}. {}", stderr.trim())))
            }
        }
    };
    match ran.await {
        Ok(protection) if !launcher.has_sandbox() => Finding::new("sandbox", Verdict::Doubtful, protection),
        outcome => Finding::of("sandbox", outcome, "Check `shell`, or choose another `usesandbox`."),
    }
}

pub async fn batch(server: Arc<ShellServer>, mut args: BatchArgs, call: Call) -> Result<BatchResult> {
    let (launcher, count) = (&server.launcher, args.commands.len());
    if !(1..=MAX_BATCH).contains(&count) {
        return Err(Error::argument(format!("`commands` has 1 to {MAX_BATCH} items.")));
    }
    let mut steps = Vec::new();
    for step in &mut args.commands {
        (step.cwd, step.timeout) = (step.cwd.take().or(args.cwd.clone()), step.timeout.or(args.timeout));
        step.env = args.env.clone().into_iter().chain(std::mem::take(&mut step.env)).collect();
        let request = launcher.request(step.command.clone(), step.cwd.as_deref(), &step.env)?;
        steps.push((launcher.judge(&request, &call).await?, request, &*step));
    }
    let permitted: Vec<_> = steps
        .iter()
        .filter(|(refusal, ..)| refusal.is_none())
        .map(|(_, request, step)| request.shown(step.stdin.as_deref()))
        .collect();
    if !permitted.is_empty()
        && let Some(refusal) =
            launcher.approve(|| format!("Run these commands?\n\n{}", permitted.join("\n\n")), &call).await?
    {
        return Err(refusal.into_error());
    }

    let mut ran = Vec::new();
    for (refusal, request, step) in steps {
        call.report(format!("Command {} of {count}", ran.len() + 1));
        let not_run =
            |exitcode, stderr| ExecResult { stdout: "".into(), stderr, exitcode, ..ExecResult::default() };
        let (result, output) = match refusal {
            Some(Refusal { reason, detected }) => {
                (ExecResult { blocked: true, detected, ..not_run(1, reason) }, None)
            }
            None => match run(launcher, &request, step, &call).await {
                Ok((result, output)) => (result, Some(output)),
                Err(error) => (not_run(-1, error.message), None),
            },
        };
        call.check()?;
        let is_last = args.stop_on_error && result.exitcode != 0;
        ran.push((result, output));
        if is_last {
            break;
        }
    }
    let outputs = ran.iter().filter_map(|(_, output)| output.as_ref());
    let sizes = outputs
        .flat_map(|output| [&output.stdout, &output.stderr])
        .map(|stream| stream.unread.lock().len())
        .collect();
    let room = (3 * launcher.output_bytes / 2)
        .saturating_sub(BATCH_ITEM_BYTES * ran.len())
        .max(launcher.output_bytes / 4);
    let share = fair_share(sizes, room).min(launcher.output_bytes);
    let mut explanations = Budget::of(BATCH_EXPLANATION_BYTES);
    let mut results = Vec::new();
    for ((mut result, output), step) in ran.into_iter().zip(&args.commands) {
        match output {
            Some(output) => {
                result = result.with_output(step, &output, share, &server.jobs, &call);
                if !result.notes.is_empty() && !explanations.admit(&result.notes) {
                    result.notes = vec![LEFT_OUT.to_owned()];
                }
            }
            None if explanations.admit(&(&result.stderr, &result.detected)) => {}
            None => {
                result.stderr = LEFT_OUT.to_owned();
                result.detected.truncate(1);
            }
        }
        results.push(result);
    }
    Ok(BatchResult { results })
}

/// The result is still without its output.
async fn run(
    launcher: &Launcher,
    request: &Request,
    args: &ExecArgs,
    call: &Call,
) -> Result<(ExecResult, Arc<Output>)> {
    static SLOTS: Semaphore = Semaphore::const_new(MAX_AT_ONCE);
    let _slot = tokio::select! {
        slot = SLOTS.acquire() => slot,
        error = call.cancelled() => return Err(error),
    };
    let mut running = launcher.spawn(request, args.stdin.is_some(), false).await?;
    let (input, output, timeout) =
        (running.input(), running.output(launcher.output_bytes), launcher.timeout(args.timeout));
    let stop = async {
        let feed = async {
            if let Some((mut pipe, text)) = input.zip(args.stdin.as_ref()) {
                // A command need not read all of its input.
                let _ = pipe.write_all(text.as_bytes()).await;
            }
            call.cancelled().await
        };
        let _ = tokio::time::timeout(timeout, feed).await;
    };
    let (code, is_stopped) = running.finish(&output, stop).await;
    let so_far = |error: Error| {
        let shown = output.take(launcher.output_bytes, Some(code));
        let error = error.with("stdout", shown.stdout.text);
        if shown.stderr.text.is_empty() { error } else { error.with("stderr", shown.stderr.text) }
    };
    call.check().map_err(so_far)?;
    let late = format!(
        "It was stopped by the timeout of {} ms. For long work, use a background job.",
        timeout.as_millis()
    );
    let result = ExecResult {
        exitcode: if is_stopped { TIMED_OUT } else { code },
        timed_out: is_stopped,
        notes: is_stopped.then_some(late).into_iter().collect(),
        ..ExecResult::default()
    };
    Ok((result, output))
}

impl ExecResult {
    fn with_output(
        mut self,
        args: &ExecArgs,
        output: &Arc<Output>,
        bytes: usize,
        jobs: &Jobs,
        call: &Call,
    ) -> ExecResult {
        let mut shown = output.take(bytes, Some(self.exitcode));
        let id = shown
            .is_cut()
            .then(|| jobs.keep_output(call.owner(), &args.command, self.exitcode, output.clone()));
        if let Some(id) = id {
            shown.note_cuts(id);
        }
        let Shown { stdout, stderr, notes } = shown;
        self.notes.extend(notes);
        let parsed = args.parse_json.then(|| common::json::parse_exactly(&stdout.text)).transpose();
        self.notes.extend(parsed.as_ref().err().map(|why| format!("stdout is left as text: {why}.")));
        ExecResult {
            truncated: id.is_some(),
            id,
            stdout: parsed.ok().flatten().unwrap_or(stdout.text.into()),
            stderr: stderr.text,
            ..self
        }
    }
}

pub fn show(result: &ExecResult) -> String {
    let stdout = result.stdout.as_str().map_or_else(|| format!("{:#}\n", result.stdout), str::to_owned);
    let code = (result.exitcode != 0).then(|| format!("Exit code {}", result.exitcode));
    stdout
        + &result.stderr
        + &result.notes.iter().chain(&code).map(|note| format!("\n({note})")).collect::<String>()
}
