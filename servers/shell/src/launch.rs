//! From a request to a running command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use common::options::UserPath;
use common::text::{clip, one_line, quoted};
use common::{Call, Code, Error, Result, child};

use serde_json::{Map, Value};

use crate::options::{DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS, ShellOptions};
use crate::policy::{Policy, Refusal};
use crate::running::Running;
use crate::sandbox::{self, Sandbox};
use crate::standby::{Standby, Variables};
use crate::supervisor::Orders;

/// Linux takes 128 KiB in one argument.
pub const MAX_COMMAND_BYTES: usize = 100_000;
const MAX_VARIABLES: usize = 200;

const QUIET: [(&str, &str); 5] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "false"),
    ("TERM", "dumb"),
];

pub struct Launcher {
    policy: Policy,
    pub output_bytes: usize,
    sandbox: Sandbox,
    folder: PathBuf,
    /// The words before a command's text.
    shell: Vec<String>,
    has_prefix: bool,
    standby: Arc<Standby>,
    asks: bool,
    default_timeout: u64,
    max_timeout: u64,
}

/// A command whose arguments are sound. It is not yet judged.
pub struct Request {
    pub command: String,
    pub folder: PathBuf,
    pub variables: BTreeMap<String, String>,
}

/// Whether a variable decides which code runs.
pub fn is_reserved(name: &str) -> bool {
    ["PATH", "BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "PS4", "GCONV_PATH"].contains(&name)
        || ["LD_", "DYLD_", "BASH_FUNC_"].iter().any(|prefix| name.starts_with(prefix))
}

fn variables(given: &Map<String, Value>) -> std::result::Result<BTreeMap<String, String>, String> {
    if given.len() > MAX_VARIABLES {
        return Err(format!("`env` has at most {MAX_VARIABLES} variables."));
    }
    let variable = |(name, value): (&String, &Value)| {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let text = common::json::plain(value);
        match is_name && !text.contains('\0') && name.len() + text.len() <= MAX_COMMAND_BYTES {
            true => Ok((name.clone(), text)),
            false => Err(format!(
                "In `env`, {} is no variable's name, or its value is too long or holds a NUL.",
                quoted(name)
            )),
        }
    };
    given.iter().filter(|(_, value)| !value.is_null()).map(variable).collect()
}

/// The words that run a command's text.
fn shell_words(prefix: Option<&str>) -> Result<Vec<String>> {
    let Some(prefix) = prefix else {
        // The policy parses bash's dialect.
        let shell = ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| Path::new(path).exists());
        return Ok(shell
            .map_or(vec!["/bin/sh", "-c"], |bash| vec![bash, "--norc", "-c"])
            .into_iter()
            .map(str::to_owned)
            .collect());
    };
    let mut words = shlex::split(prefix)
        .filter(|words| !words.is_empty())
        .ok_or_else(|| Error::option("`shell` has an unclosed quote."))?;
    let is_named =
        |word: &String, names: &[&str]| names.contains(&word.rsplit('/').next().unwrap_or_default());
    let last = &words[words.len() - 1];
    let takes_text = is_named(&words[0], &["ssh"])
        || (last.starts_with('-') && !last.starts_with("--") && last.ends_with('c'));
    let ending: &[&str] = match is_named(last, &["sh", "bash", "dash", "zsh"]) {
        _ if takes_text => &[],
        true => &["-c"],
        false => &["sh", "-c"],
    };
    words.extend(ending.iter().map(|word| word.to_string()));
    Ok(words)
}

impl Launcher {
    pub fn new(options: ShellOptions) -> Result<Launcher> {
        if !cfg!(unix) {
            return Err(Error::option("The shell server needs Linux or macOS."));
        }
        let folder = options
            .cwd
            .as_deref()
            .unwrap_or(Path::new("."))
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| Error::option("`cwd` must be a folder that exists."))?;
        let shell = shell_words(options.shell.as_deref())?;
        let given = variables(&options.env).map_err(Error::option)?;
        let sandbox = Sandbox::new(&options, &folder)?;

        let is_start_up = |name: &OsString| {
            name == "BASH_ENV" || name == "ENV" || name.to_string_lossy().starts_with("BASH_FUNC_")
        };
        let mut inherited: BTreeMap<_, _> =
            child::environment().filter(|(name, _)| !is_start_up(name)).collect();
        inherited.extend(QUIET.map(|(name, value)| (name.into(), value.into())));
        let standby = Standby::new(sandbox.clone(), Variables { inherited, given });
        if sandbox.has_wrapper() {
            standby
                .try_out()
                .map_err(|error| sandbox::unavailable(&clip(&one_line(&error.to_string()), 300)))?;
        }
        if options.checkall && options.shellbatch {
            tracing::warn!("`checkall` has no effect, because `shellbatch` turns asking off.");
        }
        Ok(Launcher {
            policy: Policy::new(&options, &sandbox)?,
            output_bytes: options.shellmaxbytes.unwrap_or(DEFAULT_OUTPUT_BYTES),
            has_prefix: options.shell.is_some(),
            asks: options.checkall && !options.shellbatch,
            default_timeout: options.timeout.or(options.shelltimeout).unwrap_or(DEFAULT_TIMEOUT_MS),
            max_timeout: options.shelltimeout.unwrap_or(MAX_TIMEOUT_MS),
            standby,
            sandbox,
            folder,
            shell,
        })
    }

    pub fn clean_up(&self) {
        self.standby.close();
    }

    pub fn is_harmless(&self) -> bool {
        self.sandbox.is_sealed()
    }

    pub fn has_sandbox(&self) -> bool {
        self.sandbox.exists()
    }

    pub fn protection(&self) -> String {
        let asks = if self.asks { " The user is asked first." } else { "" };
        let prefix = if self.has_prefix {
            " Commands are handed to a wrapper, and this binds only the wrapper."
        } else {
            ""
        };
        format!("{}{prefix}{}{asks}", self.sandbox.describe(), self.policy.describe())
    }

    pub fn timeout(&self, asked_ms: Option<u64>) -> Duration {
        Duration::from_millis(
            asked_ms.filter(|ms| *ms > 0).unwrap_or(self.default_timeout).min(self.max_timeout),
        )
    }

    pub fn request(&self, command: String, cwd: Option<&str>, env: &Map<String, Value>) -> Result<Request> {
        if command.len() > MAX_COMMAND_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("A command has at most {MAX_COMMAND_BYTES} bytes. Pass long text as `stdin`."),
            ));
        }
        if command.contains('\0') {
            return Err(Error::argument("A command cannot hold a NUL."));
        }
        Ok(Request { command, folder: self.folder(cwd), variables: variables(env).map_err(Error::argument)? })
    }

    fn folder(&self, cwd: Option<&str>) -> PathBuf {
        cwd.map_or(self.folder.clone(), |cwd| self.folder.join(&*UserPath::from(cwd.to_owned())))
    }

    /// Fails unless both the policy and the user let `request` run.
    pub async fn admit(
        &self,
        request: &Request,
        question: impl FnOnce() -> String,
        call: &Call,
    ) -> Result<()> {
        let refusal = match self.judge(request, call).await? {
            None => self.approve(question, call).await?,
            refusal => refusal,
        };
        refusal.map_or(Ok(()), |refusal| Err(refusal.into_error()))
    }

    pub async fn judge(&self, request: &Request, call: &Call) -> Result<Option<Refusal>> {
        match request.variables.keys().find(|name| is_reserved(name)) {
            Some(name) => Ok(Some(Refusal::new(
                name,
                format!("`env` cannot set `{name}`, which decides what code runs."),
            ))),
            None => self.policy.judge(&request.command, call).await,
        }
    }

    /// Puts `question` to the user, if the operator wants that.
    pub async fn approve(&self, question: impl FnOnce() -> String, call: &Call) -> Result<Option<Refusal>> {
        if !self.asks {
            return Ok(None);
        }
        // Nothing in a command may hide another part of it from the one who reads the question.
        let hides = |c: char| {
            (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let shown: String = question()
            .chars()
            .map(|c| if hides(c) { c.escape_default().to_string() } else { c.into() })
            .collect();
        Ok(match call.confirm(&shown).await? {
            Some(true) => None,
            Some(false) => Some(Refusal::new("checkall", "The user declined.")),
            None => Some(Refusal::new(
                "checkall",
                "`checkall` needs the user's approval, and this client cannot ask for it.",
            )),
        })
    }

    pub async fn spawn(&self, request: &Request, has_input: bool, is_job: bool) -> Result<Running> {
        // It is looked at only now, since an earlier command of a batch may have made it.
        if !request.folder.is_dir() {
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("`cwd` is no folder: {}.", quoted(&request.folder.to_string_lossy())),
            ));
        }
        // They are set inside a wrapper, so that they reach a container and never act on the wrapper.
        let is_wrapped = self.has_prefix || self.sandbox.has_wrapper();
        let export =
            |(name, value): (&String, &String)| format!("export {name}='{}'; ", value.replace('\'', r"'\''"));
        let exports: String = request.variables.iter().filter(|_| is_wrapped).map(export).collect();
        // The space keeps a command that starts with `-` from being read as the shell's option.
        let words = self.shell.iter().cloned().chain([format!("{exports} {}", request.command)]).collect();
        let variables = if is_wrapped { BTreeMap::new() } else { request.variables.clone() };
        let orders = Orders { words, variables, folder: request.folder.clone(), has_input, is_job };
        self.standby.order(&orders).await.map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("The command cannot be started: {error}."))
        })
    }
}

impl Request {
    /// As the user is asked about it.
    pub fn shown(&self, input: Option<&str>) -> String {
        let variables: String = self
            .variables
            .iter()
            .map(|(name, value)| format!("\nwith {name}={}", echoed(name, value)))
            .collect();
        let input = input.map(|input| format!("\nwith this input:\n{input}")).unwrap_or_default();
        format!("{}\n\nin {}{variables}{input}", self.command, self.folder.display())
    }
}

fn echoed<'v>(name: &str, value: &'v str) -> &'v str {
    if child::is_secret(name) { "<redacted>" } else { value }
}
