//! What the kernel holds a command to.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod syscalls;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use common::text::{clip, one_line};
use common::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::options::{SandboxChoice, ShellOptions};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sandbox {
    means: Means,
    /// Folders. With none, it is read-only.
    writable: Vec<PathBuf>,
    has_network: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Means {
    None,
    Landlock,
    Bubblewrap(PathBuf),
    /// With the operator's profile, if there is one.
    Seatbelt(Option<PathBuf>),
}

impl Sandbox {
    /// Fails unless the sandbox works on this machine.
    pub fn new(options: &ShellOptions, writable: Vec<PathBuf>) -> Result<Sandbox> {
        let missing = |why: &str| {
            Error::option(format!(
                "`usesandbox` cannot be met: {why}. With `usesandbox=off`, commands run unconfined."
            ))
        };
        let profile = options
            .sandboxprofile
            .as_deref()
            .map(std::path::absolute)
            .transpose()
            .map_err(Error::internal)?;
        let means = match options.usesandbox {
            SandboxChoice::Off if options.sandboxnonetwork == Some(true) => {
                return Err(Error::option(
                    "`sandboxnonetwork=true` needs a sandbox, and `usesandbox` is off.",
                ));
            }
            SandboxChoice::Off => Means::None,
            SandboxChoice::Auto if cfg!(target_os = "linux") => Means::Landlock,
            SandboxChoice::Auto | SandboxChoice::Macos if cfg!(target_os = "macos") => {
                Means::Seatbelt(profile.clone())
            }
            SandboxChoice::Linux if cfg!(target_os = "linux") => {
                let program = crate::launch::on_path("bwrap").and_then(|path| path.canonicalize().ok());
                let program = program.filter(|path| !writable.iter().any(|folder| path.starts_with(folder)));
                Means::Bubblewrap(program.ok_or_else(|| {
                    missing("bubblewrap (`bwrap`) is not installed, or lies where commands may write")
                })?)
            }
            _ => return Err(missing("this system has no such sandbox")),
        };
        if profile.is_some() && !matches!(means, Means::Seatbelt(_)) {
            tracing::warn!("`sandboxprofile` has no effect, because only macOS's sandbox has profiles.");
        }
        let has_network = means == Means::None || !options.sandboxnonetwork.unwrap_or(!options.readwrite);
        let sandbox = Sandbox { means, writable, has_network };
        sandbox.try_out().map_err(|error| missing(&clip(&one_line(&error.to_string()), 300)))?;
        Ok(sandbox)
    }

    fn try_out(&self) -> io::Result<()> {
        self.within(|| {
            let wrapper = self.wrapper(Path::new("/"));
            let Some((program, arguments)) = wrapper.split_first() else { return Ok(()) };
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
        })
    }

    /// Whether a command can neither change nor reach anything.
    pub fn is_sealed(&self) -> bool {
        !matches!(self.means, Means::None | Means::Seatbelt(Some(_)))
            && self.writable.is_empty()
            && !self.has_network
    }

    pub fn exists(&self) -> bool {
        !matches!(self.means, Means::None)
    }

    pub fn describe(&self) -> String {
        let means = match self.means {
            Means::None => return "There is no sandbox: a command can change whatever the user can, and use the network.".to_owned(),
            Means::Seatbelt(Some(_)) => return "The operator's own sandbox-exec profile is in force.".to_owned(),
            Means::Landlock => "Landlock and seccomp",
            Means::Bubblewrap(_) => "bubblewrap",
            Means::Seatbelt(None) => "sandbox-exec",
        };
        let network = if self.has_network { "The network is open." } else { "There is no network." };
        if self.writable.is_empty() {
            return format!(
                "Files are read-only, enforced by {means}. {network} Not even a temporary file can be made."
            );
        }
        let paths: Vec<_> = self.writable.iter().map(|path| path.to_string_lossy()).collect();
        let gap =
            if self.means == Means::Landlock { "; modes and times elsewhere are not protected" } else { "" };
        format!(
            "Only {} can be written, $TMPDIR included, enforced by {means}{gap}. {network}",
            paths.join(", ")
        )
    }

    /// Runs `work` on a thread that is confined, as are the processes that it starts.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let confined = || {
            #[cfg(target_os = "linux")]
            match self.means {
                Means::Landlock => linux::confine(&self.writable, self.has_network)?,
                // Neither a read-only mount nor a network namespace stops a connection to a socket file.
                Means::Bubblewrap(_) if !self.has_network => syscalls::deny(syscalls::network())?,
                _ => {}
            }
            work()
        };
        std::thread::scope(|scope| scope.spawn(confined).join())
            .unwrap_or_else(|_| Err(io::Error::other("the sandbox failed")))
    }

    /// The words to put before a command that starts in `folder`.
    pub fn wrapper(&self, folder: &Path) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let words = |line: &'static str| line.split(' ').map(str::to_owned);
        match &self.means {
            Means::None | Means::Landlock => Vec::new(),
            Means::Bubblewrap(program) => {
                let fixed = words(
                    "--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL",
                );
                let binds =
                    self.writable.iter().flat_map(|path| ["--bind".to_owned(), text(path), text(path)]);

                let end = ["--chdir".to_owned(), text(folder), "--".to_owned()];
                [text(program)].into_iter().chain(fixed).chain(binds).chain(end).collect()
            }
            Means::Seatbelt(Some(profile)) => vec![SANDBOX_EXEC.to_owned(), "-f".to_owned(), text(profile)],
            Means::Seatbelt(None) => {
                // Paths go in as parameters, so that none is read as part of the profile.
                let folders = self.writable.iter().enumerate();
                let allowed: String =
                    folders.clone().map(|(at, _)| format!("(subpath (param \"W{at}\"))")).collect();
                let network = if self.has_network { "" } else { "(deny network*)" };
                let profile = format!(
                    "(version 1)(allow default)(deny file-write*)(deny appleevent-send){network}\
                    (allow file-write* (literal \"/dev/null\")(subpath \"/dev/fd\"){allowed})"
                );
                let parameters =
                    folders.flat_map(|(at, path)| ["-D".to_owned(), format!("W{at}={}", text(path))]);
                words(SANDBOX_EXEC).chain(parameters).chain(["-p".to_owned(), profile]).collect()
            }
        }
    }
}
