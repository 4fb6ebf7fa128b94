//! Telling a model that it was the sandbox that refused something, and what the user can do about it.

use std::io::Read;
use std::path::Path;

use common::protected::Reason;
use common::text::clip;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::sandbox::Sandbox;

/// How many different refusals of one command are recorded.
#[cfg(target_os = "linux")]
pub const MAX_RECORDED: usize = 1000;
const MAX_NOTES: usize = 3;
/// How programs report a refusal, in lower case.
const COMPLAINTS: [&str; 8] = [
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
    Network,
}

/// The refusals of one command, which its broker writes to a file as lines of JSON.
pub struct Denials {
    record: NamedTempFile,
    is_read_only: bool,
    /// Without a broker nothing is recorded, and only the command's own words can tell.
    needs_guessing: bool,
}

impl Denial {
    /// Programs try these as a matter of course, and do as well without.
    #[cfg(target_os = "linux")]
    pub fn is_worth_telling(&self) -> bool {
        match self {
            Denial::ReadOnly(path) => !path.contains("/__pycache__") && !path.starts_with("/proc/"),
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
            Denial::AbstractSocket | Denial::Network => None,
        }
    }

    fn explain(&self, is_read_only: bool) -> String {
        match self {
            Denial::Protected(path, reason) => {
                format!("The sandbox refused it: {}", reason.explain(Path::new(path)))
            }
            Denial::ReadOnly(path) => {
                let folder = Path::new(path).ancestors().skip(1).find(|folder| folder.is_dir());
                let folder =
                    if path.starts_with("/dev/pt") { Some(Path::new("/dev/ptmx,/dev/pts")) } else { folder };
                let remedy = match folder.filter(|_| !is_read_only) {
                    Some(folder) => format!("`shellwritable={}`", folder.display()),
                    None => "`readwrite=true`".to_owned(),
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
            Denial::Network => {
                "The sandbox has no network. Only the user can open it, with `sandboxnonetwork=false`."
                    .to_owned()
            }
        }
    }
}

impl Denials {
    pub fn new(record: NamedTempFile, sandbox: &Sandbox) -> Denials {
        let needs_guessing = sandbox.exists() && !sandbox.has_broker();
        Denials { record, is_read_only: sandbox.is_read_only(), needs_guessing }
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
            denials.retain(|denial| is_named(denial) || (has_failed && *denial == Denial::Network));
        } else if has_failed || !complaints.is_empty() {
            denials.reverse();
        } else {
            denials.clear();
        }
        let mut notes: Vec<_> =
            denials.iter().take(MAX_NOTES).map(|denial| denial.explain(self.is_read_only)).collect();
        if denials.len() > MAX_NOTES {
            notes.push(format!("The sandbox refused {} more.", denials.len() - MAX_NOTES));
        }
        notes
    }
}
