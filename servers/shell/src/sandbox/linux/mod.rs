//! The sandbox on Linux.
//!
//! Landlock bounds where a command can write. Within those bounds the `broker` judges each file by its path, which no
//! rule of Landlock and no mount can do for a name that is yet to exist. The `namespace` gives all commands private
//! caches and a private loopback. Where the broker cannot be had, `mounts` guard the files that are known by their place.

mod broker;
mod filter;
pub mod mounts;
pub mod namespace;
mod sys;

use std::fs::File;
use std::io;
use std::process::{Child, Command};
use std::sync::{Arc, mpsc};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::process::{DumpableBehavior, geteuid, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use self::broker::Broker;
use self::sys::Listener;
use super::{Confinement, Means};

/// An older kernel enforces the part that it knows, and the filter makes up for truncation.
const RIGHTS_OF: ABI = ABI::V5;
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// The broker resolves a path of up to 2,048 names by recursion.
const BROKER_STACK_BYTES: usize = 16 << 20;

fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn has_landlock() -> bool {
    strict_ruleset().handle_access(AccessFs::WriteFile).is_ok()
}

/// Whether Landlock lets a file be moved to another folder, as it does from Linux 5.19.
pub fn allows_moves() -> bool {
    strict_ruleset().handle_access(AccessFs::Refer).is_ok()
}

/// Whether Landlock keeps a command from other processes' signals and abstract sockets, as it does from Linux 6.12.
pub fn has_scopes() -> bool {
    strict_ruleset().scope(Scope::Signal).is_ok()
}

/// Whether the broker can work. A process tree has one seccomp listener at most, and WSL takes it when its
/// networking is mirrored. From level 2, Yama forbids reading a child's memory.
pub fn can_broker() -> bool {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let trial = || Listener::install(&filter::empty()).is_ok() && broker::can_read_memory();
    !matches!(yama.trim(), "2" | "3") && std::thread::spawn(trial).join().unwrap_or(false)
}

/// A confined thread that waits for the command to start, while the supervisor's own thread stays free to end that.
pub struct Starter {
    commands: mpsc::Sender<Command>,
    started: mpsc::Receiver<io::Result<Child>>,
}

impl Starter {
    /// The broker's thread is held to the command's bounds, so that it cannot be tricked into more. The command is
    /// started by a second thread in a domain within that one, from which it can neither trace nor signal the broker.
    pub fn new(confinement: Arc<Confinement>, denials: File) -> io::Result<Starter> {
        let mut rules = None;
        if confinement.sandbox.means == Means::Landlock {
            rules = Some(ruleset(&confinement).map_err(io::Error::other)?);
        }
        // Under bubblewrap there is no Landlock to keep the command out of this process.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        let (commands, command) = mpsc::channel::<Command>();
        let (outcome, started) = mpsc::channel();
        let failure = outcome.clone();
        let start = move |confined: io::Result<()>| {
            let _ = outcome.send(confined.and_then(|()| command.recv().map_err(io::Error::other)?.spawn()));
        };
        let run = move || -> io::Result<()> {
            let program = filter::compile(&confinement);
            drop_capabilities()?;
            if !confinement.sandbox.has_broker {
                start(restrict(rules).and_then(|()| Ok(sys::install_filter(&program)?)));
                return Ok(());
            }
            restrict(rules.as_ref().map(RulesetCreated::try_clone).transpose()?)?;
            let (installed, listener) = mpsc::channel();
            std::thread::Builder::new().spawn(move || {
                let listener = restrict(rules).and_then(|()| Ok(Listener::install(&program)?));
                start(listener.map(|listener| drop(installed.send(listener))));
            })?;
            if let Ok(listener) = listener.recv() {
                Broker::new(confinement, listener, denials).serve();
            }
            Ok(())
        };
        std::thread::Builder::new().stack_size(BROKER_STACK_BYTES).spawn(move || {
            if let Err(error) = run() {
                let _ = failure.send(Err(error));
            }
        })?;
        Ok(Starter { commands, started })
    }

    pub fn spawn(self, command: Command) -> io::Result<Child> {
        // If the thread has failed, its error is waiting.
        let _ = self.commands.send(command);
        self.started.recv().map_err(io::Error::other)?
    }
}

fn ruleset(confinement: &Confinement) -> Result<RulesetCreated, Box<dyn std::error::Error + Send + Sync>> {
    let writes = AccessFs::from_write(RIGHTS_OF);
    let file_writes = writes & AccessFs::from_file(RIGHTS_OF);
    let mut rules = Ruleset::default()
        .handle_access(writes)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?;
    for sink in SINKS.iter().filter_map(|path| PathFd::new(path).ok()) {
        rules = rules.add_rule(PathBeneath::new(sink, file_writes))?;
    }
    for path in confinement.writable_roots() {
        let rights =
            if path.is_dir() { writes & !(AccessFs::MakeBlock | AccessFs::MakeChar) } else { file_writes };
        rules = rules.add_rule(PathBeneath::new(PathFd::new(path)?, rights))?;
    }
    Ok(rules)
}

fn restrict(rules: Option<RulesetCreated>) -> io::Result<()> {
    match rules.map(RulesetCreated::restrict_self).transpose().map_err(io::Error::other)? {
        Some(status) if status.ruleset == RulesetStatus::NotEnforced => {
            Err(io::Error::other("Landlock is off"))
        }
        _ => Ok(()),
    }
}

/// Root keeps its rights over files, but could otherwise load a module or set the clock. Anyone else has
/// capabilities only from joining the user namespace, and keeps none.
fn drop_capabilities() -> io::Result<()> {
    let of_root = CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::DAC_READ_SEARCH
        | CapabilitySet::FOWNER
        | CapabilitySet::CHOWN
        | CapabilitySet::NET_BIND_SERVICE;
    let kept = if geteuid().is_root() { of_root } else { CapabilitySet::empty() };
    let mut sets = capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        *set &= kept;
    }
    Ok(set_capabilities(None, sets)?)
}
