//! Keeping a call away from credentials, and from the settings that decide what runs later.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use common::protected::{Change, Protected, Reason};
use common::{Call, Code, Error, Result};

/// What one call may not read or change within its scope.
pub struct Guard {
    protected: Arc<Protected>,
    hard_linked_credentials: OnceLock<HashSet<(u64, u64)>>,
}

fn refusal(path: &Path, reason: Reason) -> Error {
    Error::new(Code::FORBIDDEN, reason.explain(path))
}

impl Guard {
    pub fn new(protected: Arc<Protected>) -> Guard {
        Guard { protected, hard_linked_credentials: OnceLock::new() }
    }

    pub fn may_read(&self, path: &Path, metadata: &std::fs::Metadata) -> bool {
        let is_second_name = |inode| {
            self.hard_linked_credentials
                .get_or_init(|| self.protected.hard_linked_credentials())
                .contains(&inode)
        };
        self.protected.check_read(path).is_ok()
            && !common::protected::shared_inode(metadata).is_some_and(is_second_name)
    }

    /// Passes if `path` is no file, so that the caller can say what it is.
    pub fn check_read(&self, path: &Path) -> Result<()> {
        let Some(metadata) = path.metadata().ok().filter(|found| found.is_file()) else { return Ok(()) };
        // Windows knows a file by short names too, which only the system can spell out.
        let spelled_out = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_readable =
            self.may_read(path, &metadata) && (spelled_out == path || self.may_read(&spelled_out, &metadata));
        if is_readable { Ok(()) } else { Err(refusal(path, Reason::Credential)) }
    }

    /// Checks `change` of `path`, and the making of each folder that is missing above it.
    pub fn check_change(
        &self,
        workspaces: &[PathBuf],
        path: &Path,
        change: Change,
        call: &Call,
    ) -> Result<()> {
        // Repositories and links come and go while a server runs, and so do a client's roots.
        let protected = workspaces
            .iter()
            .fold(Protected::clone(&self.protected), |known, folder| known.with_workspace(folder));
        let check = |path: &Path, change| {
            protected.check_change(path, change).map_err(|reason| refusal(path, reason))
        };
        check(path, change)?;
        for folder in path.ancestors().skip(1).take_while(|folder| !folder.exists()) {
            check(folder, Change::MakeFolder)?;
        }
        let mut pending =
            Vec::from_iter((change == Change::Remove && !path.is_symlink()).then(|| path.to_owned()));
        while let Some(folder) = pending.pop() {
            call.check()?;
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                check(&entry.path(), Change::Remove)?;
                pending.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
            }
        }
        Ok(())
    }
}
