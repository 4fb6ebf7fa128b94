//! Keeps one supervisor started, since loading this program takes longer than most commands.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::SystemTime;

use common::child;
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use crate::denial::Denials;
use crate::running::Running;
use crate::sandbox::{Sandbox, Scratch};
use crate::supervisor::{self, Orders, PASSED};

/// Variables in the order in which they override each other. Those of the scratch folder come between the two.
pub struct Variables {
    pub inherited: BTreeMap<OsString, OsString>,
    pub given: BTreeMap<String, String>,
}

pub struct Standby {
    sandbox: Sandbox,
    variables: Variables,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// It is made for the first command, so that a server starts at once and an unused one leaves nothing behind.
    scratch: Option<Scratch>,
    waiting: Option<Supervisor>,
    is_closed: bool,
}

struct Supervisor {
    process: Child,
    denials: NamedTempFile,
    /// Its rules hold for these very folders, and not for others that have since taken their names.
    folder_births: Vec<Option<SystemTime>>,
}

impl Standby {
    pub fn new(sandbox: Sandbox, variables: Variables) -> Arc<Standby> {
        Arc::new(Standby { sandbox, variables, state: Mutex::default() })
    }

    /// Has a supervisor carry out `orders`.
    pub async fn order(self: &Arc<Self>, orders: &Orders) -> io::Result<Running> {
        let waiting = self.state.try_lock().and_then(|mut state| state.take_waiting());
        let standby = self.clone();
        let start = move || {
            let mut state = standby.state.lock();
            state.take_waiting().map_or_else(|| standby.start(&mut state), Ok)
        };
        let Supervisor { mut process, denials, .. } = match waiting {
            Some(supervisor) => supervisor,
            None => tokio::task::spawn_blocking(start).await??,
        };
        process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&orders.framed()?).await?;
        let standby = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut state = standby.state.lock();
            if state.waiting.is_none() {
                state.waiting = standby.start(&mut state).ok();
            }
        });
        let denials = Arc::new(Denials::new(denials, &self.sandbox));
        Ok(Running { process, denials })
    }

    /// Runs a command that does nothing, and fails with the reason if the sandbox does not work on this machine.
    pub fn try_out(&self) -> io::Result<()> {
        let scratch = Scratch::create(&self.sandbox)?;
        let wrappers =
            [scratch.confinement.supervisor_wrapper(), scratch.confinement.command_wrapper()].concat();
        let Some((program, arguments)) = wrappers.split_first() else { return Ok(()) };
        let ran = Command::new(program)
            .args(arguments)
            .args(["/bin/sh", "-c", ":"])
            .stdin(Stdio::null())
            .output()?;
        if ran.status.success() {
            Ok(())
        } else {
            Err(io::Error::other(String::from_utf8_lossy(&ran.stderr)))
        }
    }

    /// Removes the temporary folder, and starts nothing from now on.
    pub fn close(&self) {
        *self.state.lock() = State { is_closed: true, ..State::default() };
    }

    fn start(&self, state: &mut State) -> io::Result<Supervisor> {
        if state.is_closed {
            return Err(io::Error::other("the server is stopping"));
        }
        let scratch = match state.scratch.take().filter(Scratch::is_intact) {
            Some(scratch) => state.scratch.insert(scratch),
            None => state.scratch.insert(Scratch::create(&self.sandbox)?),
        };
        let mut command = match scratch.confinement.supervisor_wrapper() {
            wrapper if wrapper.is_empty() => child::helper(supervisor::HELPER.name)?,
            // The keeper passes a request to stop on to the supervisor, which the wrapper would not.
            wrapper => {
                let mut keeper = child::helper(common::connect::HELPER.name)?;
                keeper
                    .args(wrapper)
                    .arg(std::env::current_exe()?)
                    .args([child::HELPER_FLAG, supervisor::HELPER.name]);
                keeper
            }
        };
        let given = self.variables.given.iter().map(|(name, value)| (name.into(), value.into()));
        for (name, value) in
            self.variables.inherited.clone().into_iter().chain(scratch.variables.clone()).chain(given)
        {
            command.env(OsString::from_iter([PASSED.as_ref(), &*name]), value);
        }
        let folder_births = self.sandbox.folder_births();
        let denials = NamedTempFile::new_in(scratch.confinement.denials_folder())?;
        // It is too long for a line of `ps`.
        command
            .env(supervisor::CONFINEMENT, serde_json::to_string(&scratch.confinement)?)
            .arg(denials.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Supervisor { process: tokio::process::Command::from(command).spawn()?, denials, folder_births })
    }
}

impl State {
    fn take_waiting(&mut self) -> Option<Supervisor> {
        let mut supervisor = self.waiting.take()?;
        let scratch = self.scratch.as_ref()?;
        let is_usable = matches!(supervisor.process.try_wait(), Ok(None))
            && scratch.is_intact()
            && supervisor.folder_births == scratch.confinement.sandbox.folder_births();
        is_usable.then_some(supervisor)
    }
}
