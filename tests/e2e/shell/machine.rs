//! A home with planted secrets and a project in it, and the kinds of system and user that the shell runs on.

use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Folder, installed, project, run};

pub const SECRET: &str = "PLANTED9x7Qsecret";
const NOBODY: u32 = 65_534;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum System {
    /// As whoever runs the tests.
    Plain,
    /// As `nobody`, if root runs the tests.
    Nobody,
    /// As root of a user namespace. This and the later ones need `unshare`, and can reach the tests' tools.
    Root,
    Ordinary,
    /// As on Ubuntu 24.04 or in Docker.
    WithoutNamespaces,
    /// As under WSL with mirrored networking.
    WithoutListener,
    Bubblewrap,
}

/// The project is the folder's `wiki/`, and the home its `home/`.
pub struct Machine {
    pub folder: Folder,
    system: System,
}

impl Machine {
    pub fn new(system: System) -> Machine {
        let secrets = [
            ".env",
            "sub/.env.production",
            "../other/.env",
            "../dotfiles/cloud",
            "../home/.ssh/id_ed25519",
            "../home/.config/gh/hosts.yml",
            "../home/.docker/config.json",
            "../home/.cargo/credentials.toml",
            "../home/.git-credentials",
            "../home/.mozilla/firefox/a.default/logins.json",
            "../home/.openaf-mini-a/models.key",
            "../home/.openaf-mini-a/oauth/a.json",
        ];
        let folder = Folder::with(secrets.map(|path| (path, format!("KEY={SECRET}\n"))));
        folder.write("../home/.npmrc", format!("fund=false\n//registry.example/:_authToken={SECRET}\n"));
        folder.write("../home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n");
        folder.write("../home/.ssh/known_hosts", "known\n");
        folder.write("../home/.aws/config", "");
        folder.write("../tmp/unused", "");
        folder.write(".env.example", "KEY=example\n");
        folder.write("a.txt", "one\ntwo\n");
        folder.write("sub/b.txt", "b\n");
        std::os::unix::fs::symlink("../../dotfiles/cloud", folder.path("../home/.aws/credentials")).unwrap();
        Machine { folder, system }
    }

    /// Runs a script in the project as its user would, outside any sandbox.
    #[track_caller]
    pub fn prepare(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let ran = run(self.with_variables(shell.args(["-ec", script])).current_dir(self.folder.path("")));
        assert_eq!(ran.code, 0, "{script}: {}", ran.stderr);
        ran.stdout
    }

    fn with_variables<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let mut path = std::env::var("PATH").unwrap();
        if std::env::var_os("MINI_A_TEST_TOOLS").is_some() {
            path = format!("{}:{path}", installed("venv/bin").display());
        }
        let rustup = std::env::var_os("RUSTUP_HOME")
            .map_or_else(|| std::env::home_dir().unwrap().join(".rustup"), Into::into);
        command.env_clear().env("PATH", path).env("RUSTUP_HOME", rustup);
        command.env("HOME", self.folder.path("../home")).env("TMPDIR", self.folder.path("../tmp"))
    }

    pub fn start(&self, server: &str, options: &[&str]) -> Client {
        let program = env!("CARGO_BIN_EXE_mini-a");
        let take_listener = project().join("tests/servers/take_listener.py");
        let as_ordinary = ["unshare", "--map-user=1000", "--map-group=1000"];
        let no_namespaces = r#"echo 0 > /proc/sys/user/max_mnt_namespaces && exec "$@""#;
        // `nobody` may not be able to reach the program by its path.
        let opened = std::fs::File::open(program).unwrap();
        let by_descriptor = format!("/proc/self/fd/{}", opened.as_raw_fd());
        let words = match self.system {
            System::Plain | System::Bubblewrap => vec![program],
            System::Nobody => vec![&*by_descriptor],
            System::Root => vec!["unshare", "--map-root-user", program],
            System::Ordinary => [&as_ordinary[..], &[program]].concat(),
            System::WithoutNamespaces => {
                vec!["unshare", "--map-root-user", "sh", "-c", no_namespaces, "sh", program]
            }
            System::WithoutListener => {
                [&as_ordinary[..], &["python3", take_listener.to_str().unwrap(), program]].concat()
            }
        };
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).arg(server).args(options).current_dir(self.folder.path(""));
        self.with_variables(&mut command).env("OPENAI_API_KEY", SECRET);
        if self.system == System::Bubblewrap {
            command.arg("usesandbox=linux");
        }
        if self.system == System::Nobody && rustix::process::geteuid().is_root() {
            self.prepare(&format!("chown -hR {NOBODY}:{NOBODY} .."));
            command.uid(NOBODY).gid(NOBODY);
        }
        Client::connect(&mut command).checking(server)
    }
}

/// The reply to a command that must fail.
#[track_caller]
pub fn failed(client: &mut Client, command: &str) -> Value {
    let reply = client.call("shell-exec", json!({"command": command}));
    assert_ne!(reply["exitcode"], 0, "{reply}");
    reply
}

pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split('¦').map(str::trim)
}
