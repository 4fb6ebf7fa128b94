//! What the kernel holds a command to.

mod caches;
mod confinement;
#[cfg(target_os = "linux")]
mod linux;
mod scratch;
mod seatbelt;

use std::path::{Path, PathBuf};

use common::protected::Protected;
use common::protected::git::Repository;
use common::text::quoted;
use common::{Error, Result};
use serde::{Deserialize, Serialize};

pub use self::confinement::Confinement;
#[cfg(target_os = "linux")]
pub use self::linux::namespace::HELPER as NAMESPACE_HELPER;
pub use self::scratch::Scratch;
use crate::options::{SandboxChoice, ShellOptions};

/// What the options ask for, and what this system can enforce of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sandbox {
    means: Means,
    workspace: PathBuf,
    /// The folders that `readwrite` opens. With none, it is read-only.
    writable: Vec<PathBuf>,
    /// Those of `writable` that the operator has named in `shellwritable`.
    extra_writable: Vec<PathBuf>,
    has_network: bool,
    has_broker: bool,
    /// Whether mounts stand in for the broker.
    has_mount_guards: bool,
    protected: Protected,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Means {
    None,
    Landlock,
    Bubblewrap(PathBuf),
    /// With the operator's profile, if there is one.
    Seatbelt(Option<PathBuf>),
}

/// The error for a sandbox that cannot be had.
pub fn unavailable(why: &str) -> Error {
    Error::option(format!(
        "`usesandbox` cannot be met: {why}. With `usesandbox=off`, commands run unconfined."
    ))
}

impl Sandbox {
    pub fn new(options: &ShellOptions, workspace: &Path) -> Result<Sandbox> {
        let extra_writable = extra_writable(options)?;
        let mut writable = extra_writable.clone();
        if options.readwrite {
            writable.push(workspace.to_owned());
            // From a subfolder or a linked worktree, a commit writes outside the workspace.
            if let Some(repository) = Repository::around(workspace).filter(Repository::owns_worktree) {
                writable.extend([repository.git_dir, repository.common_dir]);
            }
        }
        let means = means(options, &writable)?;
        let mut sandbox = Sandbox {
            has_network: means == Means::None || !options.sandboxnonetwork.unwrap_or(!options.readwrite),
            has_broker: false,
            has_mount_guards: false,
            protected: Protected::new(&options.protect, workspace),
            workspace: workspace.to_owned(),
            writable: outermost(writable),
            extra_writable,
            means,
        };
        sandbox.find_abilities()?;
        let names_paths = !options.protect.protect.is_empty() || !options.protect.unprotect.is_empty();
        if names_paths && !sandbox.is_enforced() {
            tracing::warn!(
                "`protect` and `unprotect` have no effect on commands without this server's own sandbox."
            );
        }
        Ok(sandbox)
    }

    #[cfg(target_os = "linux")]
    fn find_abilities(&mut self) -> Result<()> {
        self.has_broker = self.exists() && linux::can_broker();
        if self.means != Means::Landlock {
            return Ok(());
        }
        if !linux::has_landlock() {
            return Err(unavailable(
                "this kernel has no Landlock (Linux 5.13); `usesandbox=linux` uses bubblewrap",
            ));
        }
        if !linux::allows_moves() && !self.is_read_only() {
            tracing::warn!(
                "Before Linux 5.19, Landlock refuses to rename a file into another folder. `usesandbox=linux` does not."
            );
        }
        self.has_mount_guards =
            !self.has_broker && Scratch::create(self).is_ok_and(|scratch| scratch.has_namespace());
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn find_abilities(&mut self) -> Result<()> {
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.means != Means::None
    }

    /// Whether this server knows what the sandbox enforces, which it does not of the operator's own profile.
    pub fn is_enforced(&self) -> bool {
        !matches!(self.means, Means::None | Means::Seatbelt(Some(_)))
    }

    /// Whether another program makes the sandbox, so that only a trial shows that it works.
    pub fn has_wrapper(&self) -> bool {
        matches!(self.means, Means::Bubblewrap(_) | Means::Seatbelt(_))
    }

    pub fn is_read_only(&self) -> bool {
        self.writable.is_empty()
    }

    /// When each writable folder was made.
    pub fn folder_births(&self) -> Vec<Option<std::time::SystemTime>> {
        self.writable.iter().map(|folder| folder.metadata().and_then(|found| found.created()).ok()).collect()
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    pub fn has_network(&self) -> bool {
        self.has_network
    }

    pub fn has_broker(&self) -> bool {
        self.has_broker
    }

    /// Whether a command can neither change nor reach anything. Clients skip their questions on the strength of it,
    /// so it is not said of macOS's profile, which has not run on a Mac.
    pub fn is_sealed(&self) -> bool {
        matches!(self.means, Means::Landlock | Means::Bubblewrap(_))
            && self.is_read_only()
            && !self.has_network
    }

    /// Whether a command can signal only what it has started.
    pub fn confines_signals(&self) -> bool {
        #[cfg(target_os = "linux")]
        if self.means == Means::Landlock {
            return linux::has_scopes();
        }
        self.is_enforced()
    }

    /// Whether a command is kept from the socket files of programs outside.
    pub fn confines_sockets(&self) -> bool {
        self.has_broker || !self.has_network || self.means == Means::Seatbelt(None)
    }

    /// It promises only what is enforced on this system.
    pub fn describe(&self) -> String {
        let means = match self.means {
            Means::None => {
                return "There is no sandbox: a command can read and change whatever the user can, and use the network.".to_owned();
            }
            Means::Seatbelt(Some(_)) => {
                return "The operator's own sandbox-exec profile is in force.".to_owned();
            }
            Means::Landlock => "Landlock and seccomp",
            Means::Bubblewrap(_) => "bubblewrap",
            Means::Seatbelt(None) => "sandbox-exec",
        };
        let writing = if self.is_read_only() {
            format!("Files are read-only but for $TMPDIR, enforced by {means}.")
        } else {
            let paths: Vec<_> = self.writable.iter().map(|path| path.to_string_lossy()).collect();
            format!(
                "Only {} and $TMPDIR can be written, enforced by {means}. What is written to caches such as ~/.cache ends with the server.",
                paths.join(", ")
            )
        };
        let network = if self.has_network { "The network is open." } else { "There is no network." };
        let (hidden, kept) = if self.has_broker {
            (
                "Credential files, such as ~/.ssh and .env, cannot be read.",
                " Git's hooks and configuration and MCP clients' settings cannot be changed.",
            )
        } else if self.has_mount_guards {
            (
                "This system has no seccomp listener to spare, as under WSL with mirrored networking, so only the home's \
                credential stores and this folder's .env files are hidden.",
                " Of git's and MCP clients' settings, only this folder's existing ones are protected.",
            )
        } else if self.means == Means::Seatbelt(None) {
            (
                "Credential stores and .env files cannot be read.",
                " On macOS, only this folder's git and MCP client settings are protected.",
            )
        } else {
            (
                "This system has no seccomp listener to spare, as within another sandbox, so credential files are not hidden.",
                " Git's hooks and MCP clients' settings are not protected.",
            )
        };
        format!("{writing} {network} {hidden}{}", if self.is_read_only() { "" } else { kept })
    }
}

fn extra_writable(options: &ShellOptions) -> Result<Vec<PathBuf>> {
    if !options.readwrite && !options.shellwritable.is_empty() {
        return Err(Error::option("`shellwritable` needs `readwrite=true`."));
    }
    let real = |path: &Path| {
        path.canonicalize().map_err(|_| {
            Error::option(format!("In `shellwritable`, {} does not exist.", quoted(&path.to_string_lossy())))
        })
    };
    options.shellwritable.iter().map(|path| real(path)).collect()
}

fn means(options: &ShellOptions, writable: &[PathBuf]) -> Result<Means> {
    let profile =
        options.sandboxprofile.as_deref().map(std::path::absolute).transpose().map_err(Error::internal)?;
    let means = match options.usesandbox {
        SandboxChoice::Off if options.sandboxnonetwork == Some(true) => {
            return Err(Error::option("`sandboxnonetwork=true` needs a sandbox, and `usesandbox` is off."));
        }
        SandboxChoice::Off => Means::None,
        SandboxChoice::Auto if cfg!(target_os = "linux") => Means::Landlock,
        SandboxChoice::Auto | SandboxChoice::Macos if cfg!(target_os = "macos") => {
            Means::Seatbelt(profile.clone())
        }
        SandboxChoice::Linux if cfg!(target_os = "linux") => {
            let program =
                on_path("bwrap").filter(|path| !writable.iter().any(|folder| path.starts_with(folder)));
            let missing =
                || unavailable("bubblewrap (`bwrap`) is not installed, or lies where commands may write");
            Means::Bubblewrap(program.ok_or_else(missing)?)
        }
        _ => return Err(unavailable("this system has no such sandbox")),
    };
    if profile.is_some() && !matches!(means, Means::Seatbelt(_)) {
        tracing::warn!("`sandboxprofile` has no effect, because only macOS's sandbox has profiles.");
    }
    Ok(means)
}

fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let mut candidates = std::env::split_paths(&folders)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program));
    candidates.find(|path| path.is_file())?.canonicalize().ok()
}

/// `paths` without those that lie in another.
fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}
