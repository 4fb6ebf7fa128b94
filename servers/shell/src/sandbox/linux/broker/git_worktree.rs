//! Letting git work in a worktree that has protected files.

use std::path::Path;

use common::confined::read_file;
use common::protected::git::Repository;
use common::protected::has_env_name;
use rustix::fs::FileType;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::caller::Caller;
use super::resolve::Handle;

const MAX_INDEX_BYTES: u64 = 256 << 20;

/// Whether git asks for a tracked `.env` file that is unchanged. It must read that to see that it is clean, and
/// replace it in a checkout. Its repository has the same content, so nothing is disclosed or lost.
pub fn is_clean_for_git(caller: Caller, path: &Path, file: &Handle) -> bool {
    let is_in_index = || {
        let content = file.content().ok()?;
        let blob = [format!("blob {}\0", content.len()).as_bytes(), &content].concat();
        let index =
            read_file(&Repository::around(path.parent()?)?.git_dir.join("index"), MAX_INDEX_BYTES).ok()?;
        // Every version of the index holds its objects' names as plain bytes.
        let has = |name: &[u8]| memchr::memmem::find(&index, name).is_some();
        Some(has(&Sha1::digest(&blob)) || has(&Sha256::digest(&blob)))
    };
    has_env_name(path)
        && file.kind() == FileType::RegularFile
        && caller.runs("git")
        && is_in_index() == Some(true)
}
