//! Which commands may run. It stops mistakes and says why; the sandbox is what holds against intent.

mod syntax;
mod wrappers;

use std::collections::BTreeMap;
use std::time::Duration;

use common::child::Helper;
use common::isolated::Isolated;
use common::text::{clip, quoted};
use common::{Call, Code, Error, Result};
use syntax::Findings;

use crate::options::ShellOptions;
use crate::sandbox::Sandbox;

/// The built-in bans, in groups. Each holds only where the kernel does not stop what its programs do.
const WRITERS: &str = "rm rmdir unlink shred mv cp ln install touch mkdir mkfifo mknod truncate dd tee patch chmod chown chgrp \
    chattr setfacl mkfs fdisk parted mount umount swapon swapoff sudo su doas passwd useradd userdel usermod shutdown reboot \
    halt poweroff crontab iptables nft apt dpkg yum dnf apk pacman brew pip npm npx yarn gem";
/// Nothing can be judged inside them.
const INTERPRETERS: &str = "python perl ruby node php";
const SIGNALLERS: &str = "kill killall pkill";
const NETWORK_CLIENTS: &str = "curl wget ssh scp sftp rsync nc ncat netcat socat telnet ftp kubectl";
/// They have a program outside the sandbox act for them.
const DELEGATORS: &str = "docker podman systemctl systemd-run service busctl dbus-send gdbus secret-tool tmux screen launchctl osascript";

/// The parser backtracks and recurses, so a command with more than this is parsed where it can be killed.
const PLAIN_BRACKETS: usize = 6;
const PLAIN_BYTES: usize = 400;

static PARSER: Isolated<String, Findings> =
    Isolated::new("shell-syntax", |command| syntax::examine(&command), Duration::from_secs(2));

pub const HELPER: Helper = Helper { name: "shell-syntax", main: |_| PARSER.serve() };

pub struct Policy {
    /// The operator's bans, which nothing lifts.
    banned: Vec<String>,
    built_in: Vec<String>,
    exempt: Vec<String>,
    /// Unless it is empty, nothing else may run.
    allowed: Vec<String>,
    allows_operators: bool,
    /// Whether the policy is all that keeps the shell read-only.
    stands_in_for_sandbox: bool,
}

pub struct Refusal {
    pub reason: String,
    /// Programs, or the contract's words for the other causes.
    pub detected: Vec<String>,
}

impl Refusal {
    pub fn new(detected: &str, reason: impl Into<String>) -> Refusal {
        Refusal { reason: reason.into(), detected: vec![detected.to_owned()] }
    }

    /// With the members that a blocked item of a batch has, but for `stderr`, which would repeat the message.
    pub fn into_error(self) -> Error {
        Error::new(Code("blocked"), self.reason)
            .with("blocked", true)
            .with("exitcode", 1)
            .with("stdout", "")
            .with("detected", self.detected)
    }
}

/// A program's name, whatever its folder and letter case, since some disks ignore that.
fn name_of(program: &str) -> String {
    program.trim().rsplit('/').next().unwrap_or_default().to_lowercase()
}

/// `python` covers `python3.11`, `apt` covers `apt-get`, and `mkfs` covers `mkfs.ext4`.
fn covers(listed: &str, name: &str) -> bool {
    name.strip_prefix(listed)
        .is_some_and(|rest| rest.chars().next().is_none_or(|c| c.is_ascii_digit() || "-.".contains(c)))
}

fn any_covers(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| covers(listed, name))
}

fn names_of(programs: &[String]) -> Vec<String> {
    programs.iter().map(|program| name_of(program)).collect()
}

impl Policy {
    pub fn new(options: &ShellOptions, sandbox: &Sandbox) -> Result<Policy> {
        // A sandbox binds a wrapper such as `docker exec`, and not the command that is handed on.
        let is_confined = sandbox.is_enforced() && options.shell.is_none();
        let is_read_only = !options.readwrite;
        let is_unguarded = is_read_only && !is_confined;
        let groups = [
            (WRITERS, is_unguarded),
            (INTERPRETERS, is_unguarded),
            (SIGNALLERS, is_unguarded || (is_read_only && !sandbox.confines_signals())),
            (NETWORK_CLIENTS, is_unguarded || (is_read_only && sandbox.has_network())),
            (DELEGATORS, is_unguarded || (is_confined && !sandbox.confines_sockets())),
        ];
        let in_force = groups.into_iter().filter(|(_, holds)| *holds && options.shellban.is_none());
        let policy = Policy {
            built_in: in_force.flat_map(|(group, _)| group.split_whitespace()).map(str::to_owned).collect(),
            banned: [
                names_of(options.shellban.as_deref().unwrap_or_default()),
                names_of(&options.shellbanextra),
            ]
            .concat(),
            exempt: names_of(&options.shellexempt),
            allowed: names_of(&options.shellallow),
            allows_operators: options.shellallowpipes.unwrap_or(!is_unguarded),
            stands_in_for_sandbox: is_unguarded && options.shellban.is_none(),
        };
        match policy.exempt.iter().chain(&policy.allowed).find(|name| any_covers(&policy.banned, name)) {
            Some(name) => Err(Error::option(format!(
                "{} is in `shellban` or `shellbanextra`, so `shellallow` and `shellexempt` cannot admit it.",
                quoted(name)
            ))),
            None => Ok(policy),
        }
    }

    pub fn describe(&self) -> String {
        let built_in =
            self.built_in.iter().filter(|name| !self.stands_in_for_sandbox && !self.exempt.contains(name));
        let banned: Vec<_> = self.banned.iter().chain(built_in).map(String::as_str).collect();
        let mut text = String::new();
        if !self.allowed.is_empty() {
            text += &format!(" Only these programs may run: {}.", clip(&self.allowed.join(", "), 500));
        } else {
            if self.stands_in_for_sandbox {
                text += " Interpreters and programs that write or connect, such as rm, curl and python, are banned.";
            }
            if !banned.is_empty() {
                text += &format!(" Banned: {}.", clip(&banned.join(", "), 500));
            }
        }
        if !self.allows_operators {
            text += " One command at a time: no pipes, redirections, ; or &&.";
        }
        text
    }

    /// Whether a command is refused unless every program in it can be told.
    fn is_strict(&self) -> bool {
        self.stands_in_for_sandbox || !self.allowed.is_empty() || !self.banned.is_empty()
    }

    /// Why the program `name` may not run, as the end of a sentence.
    fn objection(&self, name: &str) -> Option<&'static str> {
        let is_interpreter =
            |allowed: &str| INTERPRETERS.split(' ').any(|interpreter| interpreter == allowed);
        // In an allow-list, `python` admits `python3.11`, but `git` does not admit `git-shell`.
        let is_allowed =
            |allowed: &String| allowed == name || (is_interpreter(allowed) && covers(allowed, name));
        if any_covers(&self.banned, name) {
            Some("is banned by the operator")
        } else if !self.allowed.is_empty() {
            (!self.allowed.iter().any(is_allowed)).then_some("is not in `shellallow`")
        } else {
            (any_covers(&self.built_in, name) && !any_covers(&self.exempt, name))
                .then_some("is banned, since no sandbox here stops what it does; the user can admit it with `shellexempt`")
        }
    }

    pub async fn judge(&self, command: &str, call: &Call) -> Result<Option<Refusal>> {
        if !self.is_strict() && self.built_in.is_empty() && self.allows_operators {
            return Ok(None);
        }
        let is_plain = command.len() <= PLAIN_BYTES
            && command.matches(['(', '{', '[', '`', ';', '\n']).count() <= PLAIN_BRACKETS;
        let (command, call) = (command.to_owned(), call.clone());
        let examine =
            move || if is_plain { Ok(Some(syntax::examine(&command))) } else { PARSER.run(&command, &call) };
        Ok(match common::blocking(examine).await? {
            Some(findings) => self.verdict(findings),
            None => {
                Some(Refusal::new("syntax", "The command is nested too deeply to be judged. Simplify it."))
            }
        })
    }

    fn verdict(&self, findings: Findings) -> Option<Refusal> {
        let objections: BTreeMap<_, _> = findings
            .programs
            .iter()
            .filter_map(|name| Some((clip(name, 100), self.objection(name)?)))
            .take(20)
            .collect();
        let mut detected: Vec<_> = objections.keys().map(|name| name.to_string()).collect();
        let mut reasons: Vec<_> = objections.iter().map(|(name, why)| format!("`{name}` {why}.")).collect();
        let mut refuse = |cause: &str, reason: String| {
            detected.push(cause.to_owned());
            reasons.push(reason);
        };
        if let Some(error) = findings.syntax_error.filter(|_| self.is_strict() || !self.allows_operators) {
            refuse(
                "syntax",
                format!(
                    "The command cannot be parsed: {error}. Text with odd quotes or brackets can go in `stdin`."
                ),
            );
        }
        if findings.has_operators && !self.allows_operators {
            refuse(
                "redirection/pipe",
                "Pipes, redirections and several commands in one need `shellallowpipes=true`. Give `cwd`, or use `shell-batch`.".to_owned(),
            );
        }
        if findings.edits_in_place && self.stands_in_for_sandbox {
            refuse("write-flag", "Editing in place needs `readwrite=true`.".to_owned());
        }
        if let Some(name) = findings.reserved.filter(|_| !self.allowed.is_empty()) {
            refuse(
                "unknown-program",
                format!("Setting `{}` could make an allowed name run anything.", clip(&name, 100)),
            );
        }
        if let Some(unknown) = findings.unknown.filter(|_| self.is_strict()) {
            refuse(
                "unknown-program",
                format!(
                    "What `{}` would run cannot be told. Name each program in full.",
                    clip(&unknown, 100)
                ),
            );
        }
        (!detected.is_empty()).then(|| Refusal { reason: reasons.join(" "), detected })
    }
}
