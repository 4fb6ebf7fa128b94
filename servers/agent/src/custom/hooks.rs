//! Hooks: the user's commands, run before and after a goal, a tool or a shell's command.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use common::connect::{self, tool_globs};
use common::text::{prefix_bytes, prefix_chars};
use common::{Call, Code, Error, Result, child};
use globset::GlobSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::files;

const MAX_OUTPUT_CHARS: usize = 4096;
/// Linux takes 128 KiB in one variable.
const MAX_VARIABLE_BYTES: usize = 120 << 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    BeforeGoal,
    AfterGoal,
    BeforeTool,
    AfterTool,
    BeforeShell,
    AfterShell,
}

/// A tool comes with all its `names`, of which the first is its own.
pub enum Moment<'a> {
    BeforeGoal { goal: &'a str },
    AfterGoal { goal: &'a str, result: &'a str },
    BeforeTool { names: &'a [String], params: &'a str },
    AfterTool { names: &'a [String], params: &'a str, result: &'a str },
    BeforeShell { command: &'a str },
    AfterShell { command: &'a str, output: &'a str },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    event: Event,
    command: String,
    name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    tool_filter: Option<Filter>,
    #[serde(default)]
    inject_output: bool,
    timeout: Option<u64>,
    #[serde(default)]
    fail_blocks: bool,
    #[serde(default)]
    env: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Filter {
    Joined(String),
    Listed(Vec<String>),
}

struct Hook {
    name: String,
    tools: GlobSet,
    written: Written,
}

pub struct Hooks(Vec<Hook>);

impl Moment<'_> {
    fn parts(&self) -> (Event, &[String], Vec<(&'static str, &str)>) {
        match *self {
            Moment::BeforeGoal { goal } => (Event::BeforeGoal, &[], vec![("GOAL", goal)]),
            Moment::AfterGoal { goal, result } => {
                (Event::AfterGoal, &[], vec![("GOAL", goal), ("RESULT", result)])
            }
            Moment::BeforeTool { names, params } => {
                (Event::BeforeTool, names, vec![("TOOL", &names[0]), ("TOOL_PARAMS", params)])
            }
            Moment::AfterTool { names, params, result } => (
                Event::AfterTool,
                names,
                vec![("TOOL", &names[0]), ("TOOL_PARAMS", params), ("TOOL_RESULT", result)],
            ),
            Moment::BeforeShell { command } => (Event::BeforeShell, &[], vec![("SHELL_COMMAND", command)]),
            Moment::AfterShell { command, output } => {
                (Event::AfterShell, &[], vec![("SHELL_COMMAND", command), ("SHELL_OUTPUT", output)])
            }
        }
    }
}

impl Hooks {
    /// A faulty hook is an error, since it may be a guard.
    pub fn read(folders: &[PathBuf]) -> Result<Hooks> {
        for folder in folders {
            common::protected::in_use::register(folder);
        }
        let mut hooks = Vec::new();
        for path in folders.iter().map(|folder| files::listing(folder)).collect::<Result<Vec<_>>>()?.concat()
        {
            if files::has_ending(&path, &["yaml", "yml", "json"]) {
                let mut written: Written = files::structured(&path)?;
                let globs = match written.tool_filter.take() {
                    Some(Filter::Joined(names)) => names
                        .split(',')
                        .map(str::trim)
                        .filter(|name| !name.is_empty())
                        .map(str::to_owned)
                        .collect(),
                    Some(Filter::Listed(names)) => names,
                    None => Vec::new(),
                };
                let name = written
                    .name
                    .take()
                    .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
                hooks.push(Hook {
                    name,
                    tools: tool_globs("toolFilter", &globs).map_err(Error::option)?,
                    written,
                });
            }
        }
        Ok(Hooks(hooks))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What the hooks have to say to the model. It fails if one blocks.
    pub async fn run(&self, moment: Moment<'_>, call: &Call) -> Result<Vec<String>> {
        let ((event, names, variables), mut said) = (moment.parts(), Vec::new());
        for hook in self.0.iter().filter(|hook| hook.written.event == event) {
            if !(hook.tools.is_empty()
                || names.is_empty()
                || names.iter().any(|name| hook.tools.is_match(name)))
            {
                continue;
            }
            let blocks = hook.written.fail_blocks
                && matches!(event, Event::BeforeGoal | Event::BeforeTool | Event::BeforeShell);
            let patience = Duration::from_millis(hook.written.timeout.unwrap_or(5000));
            let outcome = tokio::select! {
                outcome = tokio::time::timeout(patience, hook.run(&variables, blocks)) => outcome,
                cancelled = call.cancelled() => return Err(cancelled),
            };
            match outcome.unwrap_or_else(|_| Err(io::Error::other("it took too long"))) {
                Ok(output) if hook.written.inject_output && !output.is_empty() => {
                    said.push(format!("The hook `{}` says: {output}", hook.name))
                }
                Ok(_) => {}
                Err(why) if blocks => {
                    return Err(Error::new(
                        Code("blocked"),
                        format!("The hook `{}` blocked this: {why}", hook.name),
                    ));
                }
                Err(why) => tracing::warn!(
                    "The hook `{}` failed: {}",
                    hook.name,
                    common::credentials::redact(&why.to_string())
                ),
            }
        }
        Ok(said)
    }
}

impl Hook {
    /// Its keeper ends all that it started, once this is dropped.
    async fn run(&self, variables: &[(&str, &str)], blocks: bool) -> io::Result<String> {
        if blocks && variables.iter().any(|(_, value)| value.len() > MAX_VARIABLE_BYTES) {
            return Err(io::Error::other("it is too long for the hook to see whole"));
        }
        let text = common::json::plain;
        let event = text(&json!(self.written.event));
        let own = [("HOOK_NAME", self.name.as_str()), ("HOOK_EVENT", &event)];
        let mut command = tokio::process::Command::from(child::helper(connect::HELPER.name)?);
        command.args(["sh", "-c", &self.written.command]).envs(child::environment());
        command.envs(self.written.env.iter().map(|(name, value)| (name, text(value))));
        for (name, value) in own.iter().chain(variables) {
            command.env(format!("MINI_A_{name}"), prefix_bytes(value, MAX_VARIABLE_BYTES).replace('\0', " "));
        }
        let mut process =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (output, complaint, status) = tokio::try_join!(
            start_of(process.stdout.take()),
            start_of(process.stderr.take()),
            process.wait()
        )?;
        match (status.success(), format!("{output} {complaint}").trim()) {
            (true, _) => Ok(output),
            (false, "") => Err(io::Error::other(status.to_string())),
            (false, said) => Err(io::Error::other(said.to_owned())),
        }
    }
}

/// It reads to the end, so that the writer is not stopped.
async fn start_of(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let (Some(mut stream), mut bytes) = (stream, Vec::new()) else { return Ok(String::new()) };
    (&mut stream).take(4 * MAX_OUTPUT_CHARS as u64).read_to_end(&mut bytes).await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Ok(prefix_chars(common::decode::lossy(&bytes).text.trim(), MAX_OUTPUT_CHARS).to_owned())
}
