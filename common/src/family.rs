//! Being the parent of a command and of all that it starts, and leaving none of them behind.
//!
//! On Linux, orphans become this process's children, so none escapes by `setsid` or a double fork. All are ended on
//! SIGTERM, or when nobody reads this process's stdout, as when its own parent is killed.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Once;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

/// As `env` and `timeout` have it: the command did not run to its end.
pub const FAILED: u8 = 125;
/// For what is about to end by itself, such as the `cmd` of `>(cmd)`.
const LINGER: Duration = Duration::from_millis(50);
/// A process that is stuck in the kernel, or is another user's, cannot be waited for.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub struct Terms {
    /// Between being abandoned and SIGTERM.
    pub notice: Duration,
    /// Between SIGTERM and SIGKILL.
    pub grace: Duration,
    /// Whether what the command leaves running may go on.
    pub is_lasting: bool,
}

/// Starts `command` with `spawn`, and gives its exit code. It takes over the whole process.
pub fn raise(
    command: &mut Command,
    terms: Terms,
    spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
) -> io::Result<u8> {
    // With no terminal, nothing can prompt for a password, and Ctrl-C reaches the server alone.
    process::setsid()?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let signals = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut terminate = signals.block_on(async { signal(SignalKind::terminate()) })?;
    let first = Pid::from_child(&spawn(command.process_group(0))?);
    // The main thread exits sooner, once it has seen the last process end.
    let give_up = move || {
        end_all(first, terms.grace, || false);
        std::process::exit(FAILED.into())
    };
    std::thread::spawn(move || {
        crate::child::wait_until_abandoned();
        std::thread::sleep(terms.notice);
        give_up()
    });
    std::thread::spawn(move || {
        signals.block_on(terminate.recv());
        give_up()
    });

    let mut code = None;
    while code.is_none() || terms.is_lasting {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == first => {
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
            && (cfg!(target_os = "linux") || process::test_kill_process_group(first).is_err())
    };
    if !wait_for(LINGER, is_done, || ()) {
        end_all(first, terms.grace, is_done);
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

fn end_all(first: Pid, grace: Duration, is_done: impl Fn() -> bool) {
    let send = |signal| {
        let _ = process::kill_process_group(first, signal);
        let others = descendants().into_iter().filter(|pid| process::getpgid(Some(*pid)) != Ok(first));
        others.for_each(|pid| _ = process::kill_process(pid, signal));
    };
    static ASKED: Once = Once::new();
    ASKED.call_once(|| send(Signal::TERM));
    // Again and again, since any of them may be starting another.
    let _ = wait_for(grace, &is_done, || ()) || wait_for(PATIENCE, &is_done, || send(Signal::KILL));
}

/// Empty where there is no `/proc`, which leaves the process group.
fn descendants() -> Vec<Pid> {
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let parent_and_own = || {
            let own = entry.file_name().to_str()?.parse().ok()?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // The name, in brackets, may hold anything.
            Some((String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split(' ').nth(2)?.parse().ok()?, own))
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
