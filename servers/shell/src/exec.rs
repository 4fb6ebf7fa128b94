//! `shell-exec` and `shell-batch`.

use std::collections::BTreeMap;
use std::sync::Arc;

use common::text::clip;
use common::{Call, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use crate::ShellServer;
use crate::launch::{Launcher, Request, echoed};
use crate::policy::Refusal;
use crate::running::Output;

/// As `timeout` has it.
const TIMED_OUT: i32 = 124;
const MAX_BATCH: usize = 50;
const MAX_AT_ONCE: usize = 64;
const ECHO_BYTES: usize = 500;

#[derive(Debug, Deserialize, JsonSchema)]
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
    stderr: String,
    /// 128 plus the signal if one ended it, 124 after a timeout, and -1 if it did not start.
    pub exitcode: i32,
    blocked: bool,
    command: String,
    parse_json: bool,
    #[serde(skip_serializing_if = "is_default")]
    cwd: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    env: BTreeMap<String, String>,
    /// Why it was blocked.
    #[serde(skip_serializing_if = "is_default")]
    detected: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    timed_out: bool,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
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
    run(launcher, &request, &args, launcher.output_bytes, ECHO_BYTES, &call).await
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
        return Err(refusal.into_error(&steps[0].1.command));
    }

    // The commands share a reply, and each gets its part of what the earlier ones have left.
    let (mut results, mut room, echo_bytes) =
        (Vec::new(), 3 * launcher.output_bytes / 2, ECHO_BYTES.min(2000 / count));
    for (at, (refusal, request, step)) in steps.into_iter().enumerate() {
        call.report(format!("Command {} of {count}", at + 1));
        let share = (room / (count - at) / 2).clamp(16, launcher.output_bytes);
        let not_run = |exitcode, stderr| ExecResult {
            stdout: "".into(),
            stderr,
            exitcode,
            ..step.echo(&request, echo_bytes)
        };
        let result = match refusal {
            Some(Refusal { reason, detected }) => {
                ExecResult { blocked: true, detected, ..not_run(1, reason) }
            }
            None => run(launcher, &request, step, share, echo_bytes, &call)
                .await
                .unwrap_or_else(|error| not_run(-1, error.message)),
        };
        call.check()?;
        room = room.saturating_sub(common::paging::json_size(&(&result.stdout, &result.stderr)));
        results.push(result);
        if args.stop_on_error && results[at].exitcode != 0 {
            break;
        }
    }
    Ok(BatchResult { results })
}

async fn run(
    launcher: &Launcher,
    request: &Request,
    args: &ExecArgs,
    output_bytes: usize,
    echo_bytes: usize,
    call: &Call,
) -> Result<ExecResult> {
    static SLOTS: Semaphore = Semaphore::const_new(MAX_AT_ONCE);
    let _slot = tokio::select! {
        slot = SLOTS.acquire() => slot,
        error = call.cancelled() => return Err(error),
    };
    let mut running = launcher.spawn(request, args.stdin.is_some(), false)?;
    let (input, output, timeout) =
        (running.input(), Output::new(output_bytes), launcher.timeout(args.timeout));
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
    let (stdout, stderr) = (output.stdout.lock().take(false), output.stderr.lock().take(false));
    call.check().map_err(|error| error.with("stdout", &*stdout.text).with("stderr", &*stderr.text))?;

    let truncated = stdout.is_cut || stderr.is_cut;
    let parsed = args.parse_json.then(|| serde_json::from_str::<Value>(&stdout.text));
    let notes = [
        is_stopped.then(|| {
            format!(
                "It was stopped by the timeout of {} ms. For long work, use a background job.",
                timeout.as_millis()
            )
        }),
        parsed
            .as_ref()
            .and_then(|parsed| parsed.as_ref().err())
            .map(|error| format!("stdout is not JSON: {error}.")),
    ];
    Ok(ExecResult {
        stdout: parsed.and_then(|parsed| parsed.ok()).unwrap_or(stdout.text.into()),
        stderr: stderr.text,
        exitcode: if is_stopped { TIMED_OUT } else { code },
        timed_out: is_stopped,
        truncated,
        notes: notes.into_iter().flatten().collect(),
        ..args.echo(request, echo_bytes)
    })
}

impl ExecArgs {
    fn echo(&self, request: &Request, bytes: usize) -> ExecResult {
        let shown = |(name, value): (&String, &String)| {
            (clip(name, 100).into(), clip(echoed(name, value), 100).into())
        };
        ExecResult {
            command: clip(&self.command, bytes).into(),
            parse_json: self.parse_json,
            cwd: self.cwd.as_deref().map(|cwd| clip(cwd, bytes).into()),
            env: request.variables.iter().take(bytes / 50).map(shown).collect(),
            ..ExecResult::default()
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
