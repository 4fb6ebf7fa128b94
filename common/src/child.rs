//! Starting other processes, and this program in another role.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode};
use std::sync::OnceLock;

pub const HELPER_FLAG: &str = "--helper";

const OWN_PREFIXES: [&str; 3] = ["MINI_A_", "OAF_", "AURA_SESSION_STORE"];

static WITHHELD: OnceLock<&str> = OnceLock::new();

/// `mini-a --helper <name> words...`. It is no part of the command line that users have.
pub struct Helper {
    pub name: &'static str,
    pub main: fn(&[String]) -> ExitCode,
}

/// This program, with an empty environment.
pub fn own() -> io::Result<Command> {
    // This path still leads to the running program once an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, "mini-a");
    command.env_clear();
    Ok(command)
}

/// The helper called `name`, with an empty environment.
pub fn helper(name: &str) -> io::Result<Command> {
    let mut command = own()?;
    command.args([HELPER_FLAG, name]);
    Ok(command)
}

/// Whether a variable is this program's own, or is named like a credential.
pub fn is_secret(name: &str) -> bool {
    OWN_PREFIXES.iter().any(|prefix| name.to_ascii_uppercase().starts_with(prefix))
        || crate::credentials::is_secret_name(name)
}

/// Keeps one more variable from children, which this process has taken as meant for itself.
pub fn withhold(name: &'static str) {
    let _ = WITHHELD.set(name);
}

/// The variables that a child may inherit.
pub fn environment() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        !is_secret(&name.to_string_lossy()) && WITHHELD.get().is_none_or(|own| name != own)
    })
}

/// Returns once nobody reads this process's stdout, which is how a helper learns that it is not wanted.
#[cfg(unix)]
pub fn wait_until_abandoned() {
    use rustix::event::{PollFd, PollFlags, poll};
    // With no event asked for, only an error or a hang-up ends the wait.
    while poll(&mut [PollFd::new(&io::stdout(), PollFlags::empty())], None) != Ok(1) {}
}
