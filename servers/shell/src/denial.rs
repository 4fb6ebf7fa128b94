//! Telling a model that it was the sandbox that refused something, and what the user can do about it.

use std::io::Read;
use std::path::{Path, PathBuf};

use common::protected::{Reason, git, has_env_name};
use common::text::clip;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::sandbox::Sandbox;

/// How many different refusals of one command are recorded.
#[cfg(target_os = "linux")]
pub const MAX_RECORDED: usize = 1000;
const MAX_NOTES: usize = 3;
/// How programs report a refusal, in lower case.
const COMPLAINTS: [&str; 9] = [
    "bad file descriptor",
    "permission denied",
    "not permitted",
    "read-only",
    "readonly",
    "eacces",
    "eperm",
    "erofs",
    "network is unreachable",
];

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Denial {
    Protected(String, Reason),
    ReadOnly(String),
    Socket(String),
    AbstractSocket,
    /// Git was kept from recording a change of the worktree that it could make only in part.
    PartialCheckout,
    Network,
}

/// The refusals of one command, which its broker writes to a file as lines of JSON.
pub struct Denials {
    record: NamedTempFile,
    /// The folder that `readwrite` would open, if it is off.
    read_only_workspace: Option<PathBuf>,
    /// Without a broker nothing is recorded, and only the command's own words can tell.
    needs_guessing: bool,
}

impl Denial {
    /// Programs try these as a matter of course, and do as well without.
    #[cfg(target_os = "linux")]
    pub fn is_worth_telling(&self) -> bool {
        match self {
            Denial::ReadOnly(path) => {
                !["/__pycache__", "/hsperfdata_"].iter().any(|part| path.contains(part))
                    && !path.starts_with("/proc/")
            }
            Denial::Socket(path) => {
                !["/run/nscd/", "/run/systemd/userdb/"].iter().any(|start| path.starts_with(start))
            }
            _ => true,
        }
    }

    fn file_name(&self) -> Option<&str> {
        match self {
            Denial::Protected(path, _) | Denial::ReadOnly(path) | Denial::Socket(path) => {
                path.rsplit('/').next()
            }
            Denial::AbstractSocket | Denial::PartialCheckout | Denial::Network => None,
        }
    }

    fn explain(&self, read_only_workspace: Option<&Path>) -> String {
        match self {
            Denial::Protected(path, reason) => {
                let path = Path::new(path);
                let way_round = match path.file_name().unwrap_or_default().to_string_lossy() {
                    name if has_env_name(path) => format!(" A git command leaves it out when given ':!*{name}'."),
                    _ if git::is_config(path) => " To copy a repository, use `git clone`.".to_owned(),
                    _ => String::new(),
                };
                format!("The sandbox refused it: {}{way_round}", reason.explain(path))
            }
            Denial::ReadOnly(path) => {
                let opening = format!("`shellwritable={}`", folder_to_open(Path::new(path)).display());
                let remedy = match read_only_workspace {
                    None => opening,
                    Some(workspace) if Path::new(path).starts_with(workspace) => "`readwrite=true`".to_owned(),
                    Some(_) => format!("`readwrite=true` and {opening}"),
                };
                format!(
                    "The sandbox refused to change `{}`. Use $TMPDIR, or ask the user to start the server with {remedy}.",
                    clip(path, 300)
                )
            }
            Denial::Socket(path) => format!(
                "The sandbox refused the socket `{0}`, whose program acts outside it. Only the user can open it, by \
                starting the server with `unprotect={0}` and an open network.",
                clip(path, 300)
            ),
            Denial::AbstractSocket => {
                "The sandbox refused a Unix socket that has no file. Use one in $TMPDIR, or a port."
                    .to_owned()
            }
            Denial::PartialCheckout => "Git could not change every file, so the sandbox kept it from recording the step. \
                HEAD and the index are as before, but other files may have changed: do not commit those. Ask the user to run it."
                .to_owned(),
            Denial::Network => {
                "The sandbox has no network. Only the user can open it, with `sandboxnonetwork=false`."
                    .to_owned()
            }
        }
    }
}

/// The value of `shellwritable` with which the work that needs `path` can go on.
fn folder_to_open(path: &Path) -> &Path {
    if path.to_string_lossy().starts_with("/dev/pt") {
        return Path::new("/dev/ptmx,/dev/pts");
    }
    let mut folders = path.ancestors().skip(1);
    let repository = folders.clone().find(|folder| git::is_git_dir(folder));
    repository.or_else(|| folders.find(|folder| folder.is_dir())).unwrap_or(path)
}

impl Denials {
    pub fn new(record: NamedTempFile, sandbox: &Sandbox) -> Denials {
        let needs_guessing = sandbox.exists() && !sandbox.has_broker();
        Denials {
            record,
            read_only_workspace: sandbox.is_read_only().then(|| sandbox.workspace().to_owned()),
            needs_guessing,
        }
    }

    /// Notes on the refusals since the last call that may explain `output`, or that the command `has_failed`.
    pub fn notes(&self, output: &str, has_failed: bool) -> Vec<String> {
        let output = output.to_lowercase();
        let complaints: Vec<_> =
            output.lines().filter(|line| COMPLAINTS.iter().any(|words| line.contains(words))).collect();
        if self.needs_guessing {
            let guess = "The sandbox may have refused this. The user can open more with `readwrite`, `shellwritable`, \
                `unprotect` or `sandboxnonetwork=false`.";
            return Vec::from_iter((has_failed && !complaints.is_empty()).then(|| guess.to_owned()));
        }
        let mut lines = String::new();
        let _ = self.record.as_file().read_to_string(&mut lines);
        let mut denials: Vec<Denial> =
            lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        // Programs try many things that they can do without. What they complain of matters, or else what came last.
        let is_named = |denial: &Denial| {
            denial
                .file_name()
                .is_some_and(|name| complaints.iter().any(|line| line.contains(&name.to_lowercase())))
        };
        if denials.iter().any(is_named) {
            denials.retain(|denial| {
                is_named(denial)
                    || (has_failed && matches!(denial, Denial::Network | Denial::PartialCheckout))
            });
        } else if has_failed || !complaints.is_empty() {
            // `ps` tries every process.
            denials
                .retain(|denial| !matches!(denial, Denial::Protected(path, _) if path.starts_with("/proc/")));
            denials.reverse();
        } else {
            denials.clear();
        }
        denials.sort_by_key(|denial| *denial != Denial::PartialCheckout);
        let mut notes: Vec<_> = denials
            .iter()
            .take(MAX_NOTES)
            .map(|denial| denial.explain(self.read_only_workspace.as_deref()))
            .collect();
        if denials.len() > MAX_NOTES {
            notes.push(format!("The sandbox refused {} more.", denials.len() - MAX_NOTES));
        }
        notes
    }
}
