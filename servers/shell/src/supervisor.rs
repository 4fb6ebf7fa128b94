//! The process between the server and one command.
//!
//! It hands its streams to the command and exits with its code. On Linux, orphans of the command become its
//! children, so none escapes by `setsid` or a double fork. It ends them all on SIGTERM, or when its stdout is
//! closed, as it is when the server is killed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use common::child::Helper;
use serde::{Deserialize, Serialize};

pub const HELPER: Helper = Helper { name: "supervise", main: run::main };
/// Put before the name of each of the command's variables, so that none of them acts on the supervisor.
pub const PASSED: &str = "MINI_A_PASSED_";
/// As `env` and `timeout` have it: the command did not start.
const FAILED: u8 = 125;

/// They come first on stdin. The sandbox is the supervisor's argument, so no order can widen it.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub words: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// Whether the rest of stdin is the command's.
    pub has_input: bool,
    /// Whether what the command leaves running may go on.
    pub is_job: bool,
}

impl Orders {
    /// Their length, then their JSON.
    pub fn framed(&self) -> std::io::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        Ok([&(json.len() as u64).to_le_bytes(), json.as_slice()].concat())
    }
}

#[cfg(not(unix))]
mod run {
    pub fn main(_: &[String]) -> std::process::ExitCode {
        super::FAILED.into()
    }
}

#[cfg(unix)]
mod run {
    use std::collections::HashMap;
    use std::fs::File;
    use std::io::{self, Read, Write};
    use std::os::fd::AsFd;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, ExitCode, Stdio};
    use std::sync::Once;
    use std::time::{Duration, Instant};

    use rustix::io::Errno;
    use rustix::process::{self, Pid, Signal, WaitOptions};
    use tokio::signal::unix::{SignalKind, signal};

    use super::{FAILED, Orders, PASSED};
    use crate::sandbox::Sandbox;

    /// For what is about to end by itself, such as the `cmd` of `>(cmd)`.
    const LINGER: Duration = Duration::from_millis(50);
    /// Between SIGTERM and SIGKILL.
    const GRACE: Duration = Duration::from_millis(500);
    /// A process that is stuck in the kernel, or is another user's, cannot be waited for.
    const PATIENCE: Duration = Duration::from_secs(5);
    const PAUSE: Duration = Duration::from_millis(2);

    pub fn main(words: &[String]) -> ExitCode {
        supervise(words).map(ExitCode::from).unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "mini-a: the command cannot be started: {error}");
            FAILED.into()
        })
    }

    /// `None` if the server has ended without giving any.
    fn await_orders() -> io::Result<Option<Orders>> {
        // Unbuffered, so that none of the command's input is taken.
        let (mut input, mut length) = (File::from(io::stdin().as_fd().try_clone_to_owned()?), [0; 8]);
        if input.read_exact(&mut length).is_err() {
            return Ok(None);
        }
        let mut json = Vec::new();
        input.take(u64::from_le_bytes(length)).read_to_end(&mut json)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }

    fn supervise(words: &[String]) -> io::Result<u8> {
        let sandbox: Sandbox = serde_json::from_str(words.first().ok_or(io::ErrorKind::InvalidInput)?)?;
        // With no terminal, nothing can prompt for a password, and Ctrl-C reaches the server alone.
        process::setsid()?;
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid()))?;

        let Some(orders) = await_orders()? else { return Ok(0) };
        // Until here SIGTERM ends this process alone, which is all that there is to end.
        let signals = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut terminate = signals.block_on(async { signal(SignalKind::terminate()) })?;

        let passed = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.to_str()?.strip_prefix(PASSED)?.to_owned(), value)));
        let mut words =
            sandbox.wrapper(&orders.folder).into_iter().chain(orders.words.into_iter().map(Into::into));
        let mut command = Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?);
        command.args(words).env_clear().envs(passed).envs(orders.variables);
        command.stdin(if orders.has_input { Stdio::inherit() } else { Stdio::null() });
        command.current_dir(&orders.folder).process_group(0);
        let shell = Pid::from_child(&sandbox.within(|| command.spawn())?);
        // The main thread exits sooner, once it has seen the last process end.
        let give_up = move || {
            end_all(shell, || false);
            std::process::exit(FAILED.into())
        };
        std::thread::spawn(move || {
            common::child::wait_until_abandoned();
            give_up()
        });
        std::thread::spawn(move || {
            signals.block_on(terminate.recv());
            give_up()
        });

        let mut code = None;
        while code.is_none() || orders.is_job {
            match process::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == shell => {
                    code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
                }
                Ok(_) | Err(Errno::INTR) => {}
                Err(_) => break,
            }
        }
        let is_done = || {
            let last = std::iter::repeat_with(|| process::wait(WaitOptions::NOHANG))
                .find(|found| !matches!(found, Ok(Some(_))));
            matches!(last, Some(Err(_)))
                && (cfg!(target_os = "linux") || process::test_kill_process_group(shell).is_err())
        };
        if !wait_for(LINGER, is_done, || ()) {
            end_all(shell, is_done);
        }
        Ok(code.map_or(FAILED, |code| code as u8))
    }

    fn wait_for(patience: Duration, is_done: impl Fn() -> bool, meanwhile: impl Fn()) -> bool {
        let since = Instant::now();
        while !is_done() {
            if since.elapsed() > patience {
                return false;
            }
            meanwhile();
            std::thread::sleep(PAUSE);
        }
        true
    }

    fn end_all(shell: Pid, is_done: impl Fn() -> bool) {
        let send = |signal| {
            let _ = process::kill_process_group(shell, signal);
            let others = descendants().into_iter().filter(|pid| process::getpgid(Some(*pid)) != Ok(shell));
            others.for_each(|pid| _ = process::kill_process(pid, signal));
        };
        static ASKED: Once = Once::new();
        ASKED.call_once(|| send(Signal::TERM));
        // Again and again, since any of them may be starting another.
        let _ = wait_for(GRACE, &is_done, || ()) || wait_for(PATIENCE, &is_done, || send(Signal::KILL));
    }

    /// Empty where there is no `/proc`, which leaves the process group.
    fn descendants() -> Vec<Pid> {
        let mut children = HashMap::<i32, Vec<i32>>::new();
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let parent_and_own = || {
                let own = entry.file_name().to_str()?.parse().ok()?;
                let stat = std::fs::read(entry.path().join("stat")).ok()?;
                // The name, in brackets, may hold anything.
                Some((
                    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok()?,
                    own,
                ))
            };
            if let Some((parent, own)) = parent_and_own() {
                children.entry(parent).or_default().push(own);
            }
        }
        let (mut found, mut pending) = (Vec::new(), vec![process::getpid().as_raw_nonzero().get()]);
        while let Some(parent) = pending.pop() {
            let own = children.remove(&parent).unwrap_or_default();
            found.extend(own.iter().copied().filter_map(Pid::from_raw));
            pending.extend(own);
        }
        found
    }
}
