//! The process between the server and one command. It confines the command, hands it its streams, and exits with
//! its code. `common::family` says how it leaves no process behind.

use std::collections::BTreeMap;
use std::path::PathBuf;

use common::child::Helper;
use serde::{Deserialize, Serialize};

pub const HELPER: Helper = Helper { name: "supervise", main: run::main };
/// Put before the name of each of the command's variables, so that none of them acts on the supervisor.
pub const PASSED: &str = "MINI_A_PASSED_";
/// The variable that holds the sandbox, as JSON.
pub const CONFINEMENT: &str = "MINI_A_CONFINEMENT";

/// They come first on stdin. The sandbox is fixed when the supervisor starts, so no order can widen it.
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
        std::process::ExitCode::FAILURE
    }
}

#[cfg(unix)]
mod run {
    use std::fs::File;
    use std::io::{self, Read, Write};
    use std::os::fd::AsFd;
    use std::path::Path;
    use std::process::{Command, ExitCode, Stdio};
    use std::sync::Arc;
    use std::time::Duration;

    use common::family::{self, FAILED, Terms};

    use super::{CONFINEMENT, Orders, PASSED};
    use crate::sandbox::Confinement;

    const GRACE: Duration = Duration::from_millis(500);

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
        let confinement: Arc<Confinement> =
            Arc::new(serde_json::from_str(&std::env::var(CONFINEMENT).map_err(io::Error::other)?)?);
        let denials = Path::new(words.first().ok_or(io::ErrorKind::InvalidInput)?);
        confinement.enter()?;
        let prepare = || confinement.clone().prepare(denials);
        let prepared = (!confinement.prepares_late()).then(prepare);
        let Some(orders) = await_orders()? else { return Ok(0) };
        let spawn = prepared.unwrap_or_else(prepare)?;
        let passed = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.to_str()?.strip_prefix(PASSED)?.to_owned(), value)));
        let mut words = confinement.command_wrapper().into_iter().chain(orders.words);
        let mut command = Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?);
        command.args(words).env_clear().envs(passed).envs(orders.variables).current_dir(&orders.folder);
        command.stdin(if orders.has_input { Stdio::inherit() } else { Stdio::null() });
        let terms = Terms { notice: Duration::ZERO, grace: GRACE, is_lasting: orders.is_job };
        family::raise(&mut command, terms, spawn)
    }
}
