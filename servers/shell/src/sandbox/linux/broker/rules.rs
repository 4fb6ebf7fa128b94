//! What the broker allows, and the record of what it has refused.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use common::protected::{Change, Protected, Reason, has_env_name};
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::resolve::Handle;
use crate::denial::{Denial, MAX_RECORDED};
use crate::sandbox::Confinement;

type Identities = HashSet<(u64, u64)>;

pub struct Rules {
    pub confinement: Arc<Confinement>,
    /// The `.env` files and git configurations that this command has made. They hold nothing that it does not know.
    made: Identities,
    hard_linked_credentials: LazyCell<Identities, Box<dyn FnOnce() -> Identities>>,
    /// The processes of git that were refused a file of the worktree.
    pub hindered_gits: HashSet<u32>,
    recorded: HashSet<Denial>,
    record: File,
}

impl Rules {
    pub fn new(confinement: Arc<Confinement>, record: File) -> Rules {
        let shared = confinement.clone();
        Rules {
            hard_linked_credentials: LazyCell::new(Box::new(move || {
                shared.sandbox.protected.hard_linked_credentials()
            })),
            made: HashSet::new(),
            hindered_gits: HashSet::new(),
            recorded: HashSet::new(),
            confinement,
            record,
        }
    }

    pub fn protected(&self) -> &Protected {
        &self.confinement.sandbox.protected
    }

    pub fn note_made(&mut self, file: &rustix::fs::Stat) {
        self.made.insert((file.st_dev, file.st_ino));
    }

    pub fn has_made(&self, file: &Handle) -> bool {
        self.made.contains(&file.identity())
    }

    pub fn is_in_new_repository(&self, config: &Path) -> bool {
        self.confinement.is_writable(config)
            && config.parent().is_some_and(|git_dir| self.protected().is_new(git_dir))
    }

    pub fn may_read(&self, path: &Path, file: &Handle) -> bool {
        match file.kind() {
            // A disk holds every file.
            FileType::BlockDevice => self.protected().is_unprotected(path),
            // The user types passwords at these.
            FileType::CharacterDevice if path.starts_with("/dev/pts") || path.starts_with("/dev/input") => {
                self.confinement.is_writable(path)
                    || self.protected().is_unprotected(path)
                    || self.confinement.has_own_devices()
            }
            FileType::RegularFile if !self.confinement.is_temporary(path) && !self.has_made(file) => {
                let is_second_name =
                    || file.stat.st_nlink > 1 && self.hard_linked_credentials.contains(&file.identity());
                self.protected().check_read(path).is_ok() && !is_second_name()
            }
            _ => true,
        }
    }

    pub fn check_read(&mut self, path: &Path, file: &Handle) -> Result<()> {
        if self.may_read(path, file) { Ok(()) } else { Err(self.refuse_protected(path, Reason::Credential)) }
    }

    pub fn check_writable(&mut self, path: &Path) -> Result<()> {
        // A relative path is that of a pipe or a socket.
        if path.is_relative() || self.confinement.is_writable(path) {
            Ok(())
        } else {
            Err(self.refuse(Denial::ReadOnly(path.to_string_lossy().into_owned())))
        }
    }

    /// `file` is what has the path now, if anything does.
    pub fn check_change(&mut self, path: &Path, file: Option<&Handle>, change: Change) -> Result<()> {
        // A file without a name lives in memory, or ends with its last descriptor.
        if file.is_some_and(|file| file.stat.st_nlink == 0) {
            return Ok(());
        }
        if !self.confinement.is_writable(path)
            && path.is_absolute()
            && let Err(reason) = self.protected().check_change(path, change)
        {
            // Opening its folder would not help, and must not be the only advice.
            self.refuse_protected(path, reason);
        }
        self.check_writable(path)?;
        let verdict = if file.is_some_and(|file| has_env_name(path) && self.has_made(file)) {
            Ok(())
        } else if !self.confinement.is_temporary(path) {
            self.protected().check_change(path, change)
        } else if self.confinement.sandbox.is_read_only() {
            Ok(())
        } else {
            // A `.git` file in the workspace could point at a repository in the temporary folder.
            self.protected().check_git_change(path, change)
        };
        verdict.map_err(|reason| self.refuse_protected(path, reason))
    }

    /// Passes `verdict` on a file of a worktree on, and remembers if it hinders git.
    pub fn noting_git(&mut self, caller: Caller, verdict: Result<()>) -> Result<()> {
        if verdict.is_err() && caller.runs("git") {
            self.hindered_gits.insert(caller.process()?);
        }
        verdict
    }

    pub fn refuse_protected(&mut self, path: &Path, reason: Reason) -> Errno {
        self.refuse(Denial::Protected(path.to_string_lossy().into_owned(), reason))
    }

    pub fn refuse(&mut self, denial: Denial) -> Errno {
        if denial.is_worth_telling()
            && self.recorded.len() < MAX_RECORDED
            && let Ok(line) = serde_json::to_string(&denial)
            && self.recorded.insert(denial)
        {
            // The refusal holds without its record.
            let _ = self.record.write_all(format!("{line}\n").as_bytes());
        }
        Errno::ACCESS
    }
}
