//! Repositories, through the user's own git and its credentials.

use std::collections::HashSet;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use common::confined::Root;
use common::credentials::Redactor;
use common::text::{clip, one_line};
use common::{Call, Code, Error, POLL_CANCELLATION, Result, child};
use parking_lot::Mutex;
use tempfile::TempDir;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(600);
const MAX_SUBMODULES_BYTES: u64 = 1 << 20;
const MAX_PRINTED_BYTES: u64 = 4096;
/// Of one file, when an earlier one is looked for.
const MAX_VERSIONS: usize = 50;

/// One commit of a repository, in a temporary folder.
pub struct Checkout {
    folder: TempDir,
    address: String,
    follows_redirects: bool,
    /// The earlier commits that have been asked for.
    fetched: Mutex<HashSet<String>>,
}

/// The last commit of the default branch, or of the branch or tag after the address's `#`.
pub fn clone(typed: &str, url: &Url, follows_redirects: bool, call: &Call) -> Result<Checkout> {
    call.advance("Cloning", 0, 1);
    // git must not read the address otherwise than it was checked. Only its short form stays as typed.
    let address = if typed.contains("://") { url.as_str() } else { typed };
    let (address, branch) = address.split_once('#').unwrap_or((address, ""));
    let folder = tempfile::tempdir().map_err(failed)?;
    let checkout =
        Checkout { folder, address: address.to_owned(), follows_redirects, fetched: Mutex::default() };
    let mut git = checkout.git();
    git.args(["clone", "--quiet", "--depth=1", "--no-tags"]);
    let branch = percent_encoding::percent_decode_str(branch).decode_utf8_lossy();
    git.args((!branch.is_empty()).then(|| format!("--branch={branch}")));
    git.args(["--", "source:"]).arg(checkout.path());
    run(git, call).map_err(|error| {
        let secrets = [url.password().unwrap_or_default(), url.username(), url.query().unwrap_or_default()];
        Error::new(error.code, Redactor::new(secrets).text(&error.message))
    })?;
    Ok(checkout)
}

impl Checkout {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Adds an earlier commit, if the server still has it.
    pub fn fetch(&self, commit: &str, call: &Call) {
        let mut fetched = self.fetched.lock();
        if fetched.insert(commit.to_owned()) {
            let mut git = self.git();
            git.arg("-C").arg(self.path()).args([
                "fetch",
                "--quiet",
                "--depth=1",
                "--no-tags",
                "--",
                "source:",
                commit,
            ]);
            let _ = run(git, call);
        }
    }

    /// git, with `source:` standing for the address.
    fn git(&self) -> Command {
        let mut git = git();
        // By way of a variable, a password in the address is in no list of processes.
        let redirects = if self.follows_redirects { "initial" } else { "false" };
        git.env("GIT_CONFIG_COUNT", "2");
        git.envs([
            ("GIT_CONFIG_KEY_0", &*format!("url.{}.insteadOf", self.address)),
            ("GIT_CONFIG_VALUE_0", "source:"),
        ]);
        git.envs([("GIT_CONFIG_KEY_1", "http.followRedirects"), ("GIT_CONFIG_VALUE_1", redirects)]);
        git
    }
}

/// The first `limit` bytes of `file` in `commit`, and then in the last commits that changed it.
pub fn versions(
    folder: &Path,
    file: &str,
    commit: Option<&str>,
    limit: u64,
    call: &Call,
) -> impl Iterator<Item = Vec<u8>> {
    let in_folder = move || {
        let mut git = git();
        git.arg("-C").arg(folder).envs([("GIT_LITERAL_PATHSPECS", "1"), ("GIT_NO_LAZY_FETCH", "1")]);
        git
    };
    let earlier = std::iter::once_with(move || {
        let mut git = in_folder();
        git.args(["rev-list", &format!("--max-count={MAX_VERSIONS}"), "HEAD", "--", file]);
        run(git, call).unwrap_or_default().split_whitespace().map(str::to_owned).collect::<Vec<_>>()
    });
    commit.map(str::to_owned).into_iter().chain(earlier.flatten()).filter_map(move |commit| {
        let mut git = in_folder();
        git.args(["cat-file", "blob", &format!("{commit}:./{file}")]);
        output(git, limit, call).ok()
    })
}

pub fn commit(folder: &Path, call: &Call) -> Option<String> {
    let mut git = git();
    git.arg("-C").arg(folder).args(["rev-parse", "--verify", "--quiet", "HEAD"]);
    run(git, call).ok().filter(|commit| commit.chars().all(|c| c.is_ascii_hexdigit()))
}

/// The folders of submodules that are not checked out.
pub fn absent_submodules(root: &Root) -> Vec<String> {
    let listed = root.read(".gitmodules", MAX_SUBMODULES_BYTES).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let settings = listed.lines().filter_map(|line| line.split_once('='));
    let paths =
        settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| path.trim().trim_matches('"'));
    paths
        .filter(|path| root.children(path).is_ok_and(|(_, children)| children.is_empty()))
        .map(str::to_owned)
        .collect()
}

fn git() -> Command {
    let mut git = Command::new("git");
    // In a hook, these would name another repository.
    let is_wanted = |name: &std::ffi::OsString| {
        !["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().any(|own| name == own)
    };
    git.env_clear().envs(child::environment().filter(|(name, _)| is_wanted(name))).stdin(Stdio::null());
    git.envs(child::proxies());
    git.envs([
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file"),
        ("GIT_LFS_SKIP_SMUDGE", "1"),
    ]);
    git
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::UNAVAILABLE, format!("git cannot fetch the source: {cause}"))
}

/// What it printed, on one line.
fn run(git: Command, call: &Call) -> Result<String> {
    Ok(one_line(&String::from_utf8_lossy(&output(git, MAX_PRINTED_BYTES, call)?)))
}

/// The first `limit` bytes that it printed.
fn output(mut git: Command, limit: u64, call: &Call) -> Result<Vec<u8>> {
    let mut output = tempfile::tempfile().map_err(failed)?;
    git.stdout(output.try_clone().map_err(failed)?).stderr(output.try_clone().map_err(failed)?);
    let (mut running, began) =
        (git.spawn().map_err(|error| failed(format!("{error}. Install git.")))?, Instant::now());
    let status = loop {
        if let Some(status) = running.try_wait().map_err(failed)? {
            break status;
        }
        if call.check().is_err() || began.elapsed() > PATIENCE {
            let _ = running.kill().and_then(|()| running.wait());
            return call.check().and(Err(failed(format!("it took over {} s.", PATIENCE.as_secs()))));
        }
        std::thread::sleep(POLL_CANCELLATION / 5);
    };
    let mut printed = Vec::new();
    output.rewind().and_then(|()| output.take(limit).read_to_end(&mut printed)).map_err(failed)?;
    if status.success() {
        Ok(printed)
    } else {
        Err(failed(clip(&one_line(&String::from_utf8_lossy(&printed)), 1000)))
    }
}
