//! Starting the executable, and talking to it as a client would.

#[cfg(target_os = "linux")]
pub mod attributes;
mod client;
pub mod endpoint;
mod http;
pub mod model;
pub mod redis;
pub mod services;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use client::{Client, hello, new_revision};
pub use http::{HttpServer, Response, send};
use serde_json::Value;
pub use terminal::Terminal;

pub const SERVERS: [&str; 12] = [
    "wiki",
    "wiki-ops",
    "wiki-safe",
    "skills",
    "memory",
    "shell",
    "files",
    "time",
    "web",
    "proxy",
    "a2a",
    "agent",
];
/// Only a bound on a hang. Speed is the benchmarks' business.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The executable, in the project's `docs/` and with none of the caller's settings.
pub fn mini_a(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mini-a"));
    command.args(words).current_dir(project().join("docs")).env_clear().stdin(Stdio::null());
    // The ledger of `wiki-safe` lies under the home. A test that shares one between starts says so.
    if words.iter().any(|word| word.contains("wiki-safe")) {
        let home = tempfile::Builder::new().prefix("home-").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        command.env("HOME", home.keep());
    }
    command
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON: {} {}", self.stdout, self.stderr))
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// The message with which the executable refuses to start.
pub fn refusal(words: &[&str]) -> String {
    let ran = run(&mut mini_a(words));
    assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{words:?}: {}", ran.stderr);
    ran.stderr
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn exit_of(child: &mut Child) -> ExitStatus {
    eventually("the process ends", || child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

/// Under `nohup`, the programs that tests start would inherit that SIGHUP is ignored. A handler is not inherited.
pub fn let_children_hear_hangups() {
    signal_hook::flag::register(
        signal_hook::consts::SIGHUP,
        std::sync::Arc::<std::sync::atomic::AtomicBool>::default(),
    )
    .unwrap();
}

pub fn terminate(child: &Child) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM)
        .unwrap();
}

/// The text under `key` in each of `items`, or the items themselves if `key` is empty.
#[track_caller]
pub fn each<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    let items = items.as_array().unwrap_or_else(|| panic!("not a list: {items}"));
    items.iter().map(|item| if key.is_empty() { item } else { &item[key] }.as_str().unwrap()).collect()
}

/// A temporary folder. The wiki is in its `wiki/`, which leaves room for files outside.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with<P: AsRef<str>, T: AsRef<[u8]>>(files: impl IntoIterator<Item = (P, T)>) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.path("")).unwrap();
        files.into_iter().for_each(|(path, text)| folder.write(path.as_ref(), text));
        folder
    }

    /// With the content of one of the test data's wikis.
    pub fn unpacked(archive: &str) -> Folder {
        let folder = Folder::with([("../unused", "")]);
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(test_data("wikis").join(archive)).arg("-C").arg(folder.path(""));
        assert!(tar.status().unwrap().success());
        folder
    }

    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(outside) => self.0.path().join(outside),
            None => self.0.path().join("wiki").join(path).components().collect(),
        }
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn rename(&self, from: &str, to: &str) {
        std::fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// `mini-a` with the temporary folder as its working folder.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = mini_a(words);
        command.current_dir(self.0.path());
        command
    }

    pub fn serve(&self, options: &[&str]) -> Client {
        Client::connect(&mut self.command(&[&["wiki", "wikiroot=wiki"], options].concat()))
    }
}

/// Seeded, so that a failure repeats.
pub struct Random(pub u64);

impl Random {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

/// The folder in which `.ci/run` installs outside programs.
pub fn installed(program: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("MINI_A_TEST_TOOLS").expect("MINI_A_TEST_TOOLS is set")).join(program)
}

/// A new certificate for 127.0.0.1 and its key, beside the folder's wiki.
pub fn self_signed(folder: &Folder) -> (String, String) {
    let [cert, key] = ["../cert.pem", "../key.pem"].map(|name| folder.path(name).display().to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let mut openssl = Command::new(installed("redis/bin/openssl"));
    assert_eq!(run(openssl.args(request.split(' ')).args(["-keyout", &key, "-out", &cert])).code, 0);
    (cert, key)
}

/// The entry of `mcp=` for `tests/mock_upstream.rs`, which `cargo test` builds as an example.
pub fn mock(id: &str, switches: &[&str]) -> Value {
    let program = Path::new(env!("CARGO_BIN_EXE_mini-a")).with_file_name("examples/mock-upstream");
    let words = [program.display().to_string(), format!("name={id}")]
        .into_iter()
        .chain(switches.iter().map(|word| word.to_string()));
    serde_json::json!({"id": id, "cmd": Value::from_iter(words)})
}

/// Whether this is the copy of the calling test that has a network of its own. If not, that copy has passed.
///
/// Some outside servers listen on every interface.
pub fn has_own_network() -> bool {
    if std::env::var_os("MINI_A_TEST_ISOLATED").is_some() {
        return true;
    }
    let mut command = Command::new("unshare");
    command
        .args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let ran = run(command.env("MINI_A_TEST_ISOLATED", "1"));
    assert!(ran.code == 0 && ran.stdout.contains("1 passed"), "{}{}", ran.stdout, ran.stderr);
    false
}

/// The most memory that a process has held, in MiB.
pub fn peak_mib(process: &Child) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
}

/// A file of the public test data.
pub fn test_data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("MINI_A_TEST_DATA").expect("MINI_A_TEST_DATA is set")).join(path)
}

/// Every file below `root`, by its path from there.
pub fn files_below(root: &Path) -> std::collections::BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut pending) = (std::collections::BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(children) => pending.extend(children.map(|child| child.unwrap().path())),
            Err(_) => files.extend(
                std::fs::read(&path).map(|bytes| (path.strip_prefix(root).unwrap().to_owned(), bytes)),
            ),
        }
    }
    files
}
