//! The state of the git repository that the agent works in.
//!
//! git runs outside the sandbox here, and an unpacked archive may bring its own `.git/config`. So each setting by which
//! `git status` starts a program is turned off.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use common::console::style::count;
use common::text::clip;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

/// A goal waits no longer than this for the state.
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const MAX_LISTED_CHANGES: usize = 20;
const MAX_LINE_BYTES: usize = 200;

/// A note for the model, or `None` outside a repository. Paths are named only if it `can_open_files`.
pub async fn describe(folder: &Path, can_open_files: bool) -> Option<String> {
    let root = folder.ancestors().find(|ancestor| ancestor.join(".git").exists())?;
    let Ok(Some(status)) = tokio::time::timeout(TIMEOUT, status(folder, root)).await else {
        return Some("The working folder is in a git repository, whose state is not known.".to_owned());
    };
    let mut lines = status.lines().map(|line| clip(line, MAX_LINE_BYTES));
    let branch = lines.next()?;
    let changes: Vec<_> = lines.collect();
    let mut note = format!("Git branch: {}. ", branch.trim_start_matches("## "));
    if changes.is_empty() {
        return Some(note + "Nothing is uncommitted.");
    }
    let at_least = if status.len() as u64 >= MAX_OUTPUT_BYTES { "over " } else { "" };
    note += &format!("Uncommitted before this goal: {at_least}{}", count(changes.len(), "path"));
    if can_open_files {
        let listed = &changes[..changes.len().min(MAX_LISTED_CHANGES)];
        let more = if listed.len() < changes.len() { "\n..." } else { "" };
        note += &format!("\n{}{more}", listed.join("\n"));
    }
    Some(note)
}

async fn status(folder: &Path, root: &Path) -> Option<String> {
    let mut command = git(folder);
    // `core.worktree` could have the files of any other folder listed.
    command.arg("--work-tree").arg(root);
    let settings = output(git(folder).args(["config", "--null", "--name-only", "--list"])).await?;
    if settings.len() as u64 >= MAX_OUTPUT_BYTES {
        return None;
    }
    for filter in settings.split('\0').filter(|name| name.starts_with("filter.")) {
        // `-c` cannot spell such a name, so that filter could not be turned off.
        if filter.contains(['=', char::REPLACEMENT_CHARACTER]) {
            return None;
        }
        command.arg("-c").arg(format!("{filter}="));
    }
    let arguments = ["status", "--short", "--branch", "--no-renames", "--ignore-submodules=all"];
    output(command.args(arguments)).await
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // In a git hook, variables such as `GIT_DIR` would name another repository.
    let is_wanted = |name: &std::ffi::OsString| !name.to_string_lossy().starts_with("GIT_");
    git.env_clear().envs(common::child::environment().filter(|(name, _)| is_wanted(name)));
    // A partial clone would fetch what it lacks, by a command that its settings name.
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none"), ("LC_ALL", "C")]);
    git.current_dir(folder).args(["--no-optional-locks", "--no-pager"]);
    for setting in
        ["core.fsmonitor=", "core.quotePath=false", "color.status=false", "status.relativePaths=true"]
    {
        git.args(["-c", setting]);
    }
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    git
}

/// What `command` prints, up to the limit, or `None` if it fails.
async fn output(command: &mut Command) -> Option<String> {
    let mut child = command.spawn().ok()?;
    let mut printed = Vec::new();
    child.stdout.take()?.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await.ok()?;
    let is_cut = printed.len() as u64 == MAX_OUTPUT_BYTES;
    (is_cut || child.wait().await.ok()?.success()).then(|| String::from_utf8_lossy(&printed).into_owned())
}
