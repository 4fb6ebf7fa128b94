//! Starting other processes, and this program in another role.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::credentials;

pub const HELPER_FLAG: &str = "--helper";

const OWN_PREFIXES: [&str; 3] = ["MINI_A_", "OAF_", "AURA_SESSION_STORE"];

/// The variables that name a proxy for HTTP.
pub const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

static WITHHELD: Mutex<Vec<&str>> = Mutex::new(Vec::new());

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

fn is_ours(name: &str) -> bool {
    OWN_PREFIXES.iter().any(|prefix| name.to_ascii_uppercase().starts_with(prefix))
}

/// Whether a variable is this program's own, or is named like a credential.
pub fn is_secret(name: &str) -> bool {
    is_ours(name) || credentials::is_secret_name(name)
}

/// Keeps one more variable from children, which this process has taken as meant for itself.
pub fn withhold(name: &'static str) {
    WITHHELD.lock().push(name);
}

/// The variables that a child may inherit.
pub fn environment() -> impl Iterator<Item = (OsString, OsString)> {
    static INHERITED: LazyLock<Vec<(OsString, OsString)>> = LazyLock::new(|| {
        let inherit = |(name, value): (OsString, OsString)| {
            let value = inherited(&name.to_string_lossy(), value)?;
            Some((name, value))
        };
        std::env::vars_os().filter_map(inherit).collect()
    });
    INHERITED.iter().filter(|(name, _)| !WITHHELD.lock().iter().any(|withheld| name == withheld)).cloned()
}

/// The value that a child gets for a variable, if it gets one.
fn inherited(name: &str, value: OsString) -> Option<OsString> {
    let text = value.to_string_lossy();
    // `GOOGLE_APPLICATION_CREDENTIALS` and its like only say where a file is.
    let is_location = name.contains("CREDENTIALS") && Path::new(&value).exists();
    if is_ours(name) || (credentials::is_secret_variable(name, &text) && !is_location) {
        return None;
    }
    // Without `HTTPS_PROXY` or `PIP_INDEX_URL`, a child would quietly turn to the public internet. Without only the
    // login, it fails and says why.
    let address = credentials::without_logins(&text);
    if credentials::embeds_secret(&address) {
        // git refuses to run when one of its numbered settings is missing.
        return name.starts_with("GIT_CONFIG_VALUE_").then(OsString::new);
    }
    Some(if address == text { value } else { address.into() })
}

/// The proxies with their logins, for a child that only makes this program's own requests.
pub fn proxies() -> impl Iterator<Item = (String, String)> {
    PROXY_VARIABLES.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)))
}

/// Returns once nobody reads this process's stdout or its parent has died, which is how it learns that it is not wanted.
#[cfg(unix)]
pub fn wait_until_abandoned() {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::process::getppid;
    let parent = getppid();
    let stdout = io::stdout();
    // Linux reports a hang-up unasked. macOS reports nothing that way, so there it is the parent's death that tells.
    let is_closed = || {
        poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }))
            == Ok(1)
    };
    while !is_closed() && getppid() == parent {}
}
