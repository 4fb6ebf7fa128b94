//! Landlock, with seccomp and dropped capabilities for what Landlock does not cover.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::syscalls;

/// An older kernel enforces the part that it knows, and seccomp makes up for truncation.
const RIGHTS_OF: ABI = ABI::V5;
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// Confines the calling thread for good.
pub fn confine(writable: &[PathBuf], has_network: bool) -> io::Result<()> {
    if restrict_files(writable).map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        return Err(io::Error::other(
            "this kernel has no Landlock (Linux 5.13); `usesandbox=linux` uses bubblewrap",
        ));
    }
    // As root, a command could otherwise load a module or set the clock.
    let kept = CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::DAC_READ_SEARCH
        | CapabilitySet::FOWNER
        | CapabilitySet::CHOWN
        | CapabilitySet::NET_BIND_SERVICE;
    let mut own = capabilities(None)?;
    for set in [&mut own.effective, &mut own.permitted, &mut own.inheritable] {
        *set &= kept;
    }
    set_capabilities(None, own)?;

    let mut rules = syscalls::Rules::new();
    if writable.is_empty() {
        rules.extend(syscalls::changes());
    }
    if !has_network {
        rules.extend(syscalls::network());
    }
    if rules.is_empty() { Ok(()) } else { syscalls::deny(rules) }
}

fn restrict_files(writable: &[PathBuf]) -> Result<RulesetStatus, Box<dyn std::error::Error + Send + Sync>> {
    let writes = AccessFs::from_write(RIGHTS_OF);
    let mut rules = Ruleset::default().handle_access(writes)?.scope(Scope::Signal)?.create()?;
    for sink in SINKS.iter().filter_map(|path| PathFd::new(path).ok()) {
        rules = rules.add_rule(PathBeneath::new(sink, writes & AccessFs::from_file(RIGHTS_OF)))?;
    }
    for path in writable {
        let rights = if path.is_dir() {
            writes & !(AccessFs::MakeBlock | AccessFs::MakeChar)
        } else {
            writes & AccessFs::from_file(RIGHTS_OF)
        };
        rules = rules.add_rule(PathBeneath::new(PathFd::new(path)?, rights))?;
    }
    Ok(rules.restrict_self()?.ruleset)
}
