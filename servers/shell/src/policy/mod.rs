//! Which commands may run. It stops mistakes and says why; the sandbox is what holds against intent.

mod syntax;
mod wrappers;

use std::collections::BTreeSet;
use std::time::Duration;

use common::child::Helper;
use common::isolated::Isolated;
use common::text::clip;
use common::{Call, Code, Error, Result};
use syntax::Findings;

use crate::options::ShellOptions;

/// Programs that exist to change a system or to reach another, and interpreters, inside which nothing can be judged.
const BANNED: &str = "rm rmdir unlink shred mv cp ln install touch mkdir mkfifo mknod truncate dd tee patch chmod chown chgrp \
    chattr setfacl mkfs fdisk parted mount umount swapon swapoff sudo su doas passwd useradd userdel usermod kill killall \
    pkill shutdown reboot halt poweroff systemctl service launchctl crontab iptables nft curl wget ssh scp sftp rsync nc \
    ncat netcat socat telnet ftp apt dpkg yum dnf apk pacman brew pip npm npx yarn gem docker podman kubectl python perl \
    ruby node php osascript";

/// The parser backtracks and recurses, so a command with more than this is parsed where it can be killed.
const PLAIN_BRACKETS: usize = 6;
const PLAIN_BYTES: usize = 400;

static PARSER: Isolated<String, Findings> =
    Isolated::new("shell-syntax", |command| syntax::examine(&command), Duration::from_secs(2));

pub const HELPER: Helper = Helper { name: "shell-syntax", main: |_| PARSER.serve() };

pub struct Policy {
    banned: Vec<String>,
    allowed: Vec<String>,
    /// Nothing but `allowed` may run.
    is_exclusive: bool,
    allows_operators: bool,
    has_builtin_bans: bool,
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

    /// With the keys that a result has.
    pub fn into_error(self, command: &str) -> Error {
        let error = Error::new(Code("blocked"), &*self.reason)
            .with("blocked", true)
            .with("exitcode", 1)
            .with("stdout", "");
        error.with("stderr", self.reason).with("detected", self.detected).with("command", clip(command, 500))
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

impl Policy {
    pub fn new(options: &ShellOptions) -> Policy {
        let has_builtin_bans = options.shellban.is_none() && !options.readwrite;
        let own = options.shellban.iter().flatten().chain(&options.shellbanextra).map(String::as_str);
        let banned: Vec<_> =
            BANNED.split_whitespace().filter(|_| has_builtin_bans).chain(own).map(name_of).collect();
        let allowed: Vec<_> = options.shellallow.iter().map(|program| name_of(program)).collect();
        // As an exception, a name that is not banned would have no effect.
        let is_exclusive = allowed.iter().any(|name| !banned.iter().any(|listed| covers(listed, name)));
        Policy {
            banned,
            allowed,
            is_exclusive,
            allows_operators: options.shellallowpipes || options.readwrite,
            has_builtin_bans,
        }
    }

    pub fn describe(&self) -> String {
        let programs = match self.banned.len() {
            _ if self.is_exclusive => format!(" Only these programs may run: {}.", self.allowed.join(", ")),
            0 => String::new(),
            _ if self.has_builtin_bans => {
                " Interpreters and programs that write or connect, such as rm, curl and python, are banned."
                    .to_owned()
            }
            _ => format!(" Banned: {}.", self.banned.join(", ")),
        };
        let operators = if self.allows_operators {
            ""
        } else {
            " One command at a time: no pipes, redirections, ; or &&."
        };
        format!("{}{operators}", clip(&programs, 500))
    }

    fn limits_programs(&self) -> bool {
        self.is_exclusive || !self.banned.is_empty()
    }

    fn permits(&self, name: &str) -> bool {
        let is_allowed =
            |allowed: &String| allowed == name || (self.banned.contains(allowed) && covers(allowed, name));
        self.allowed.iter().any(is_allowed)
            || !(self.is_exclusive || self.banned.iter().any(|listed| covers(listed, name)))
    }

    pub async fn judge(&self, command: &str, call: &Call) -> Result<Option<Refusal>> {
        if !self.limits_programs() && self.allows_operators {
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
        let refused: BTreeSet<_> =
            findings.programs.into_iter().filter(|name| !self.permits(name)).take(20).collect();
        let mut detected: Vec<_> = refused.iter().map(|name| clip(name, 100).into_owned()).collect();
        let mut reasons = Vec::new();
        if !detected.is_empty() {
            let why = if self.is_exclusive {
                "is not in `shellallow`"
            } else {
                "is banned; the operator can admit it with `shellallow`"
            };
            reasons.push(format!("`{}` {why}.", detected.join("`, `")));
        }
        let mut refuse = |cause: &str, reason: String| {
            detected.push(cause.to_owned());
            reasons.push(reason);
        };
        if let Some(error) = findings.syntax_error {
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
        if findings.edits_in_place && self.has_builtin_bans {
            refuse("write-flag", "Editing in place needs `readwrite=true`.".to_owned());
        }
        if let Some(name) = findings.reserved.filter(|_| self.is_exclusive) {
            refuse(
                "unknown-program",
                format!("Setting `{}` could make an allowed name run anything.", clip(&name, 100)),
            );
        }
        if let Some(unknown) = findings.unknown.filter(|_| self.limits_programs()) {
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
