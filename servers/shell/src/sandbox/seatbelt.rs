//! The profile for macOS's `sandbox-exec`. A later rule overrides an earlier one.

use std::path::Path;

use common::protected::lists::{CREDENTIAL_STORES, EXAMPLE_WORDS, PUBLIC_PARTS};

use super::Confinement;

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Launch Services, Apple events and the keychain are left out: launchd would start what they ask for unconfined.
const SERVICES: [&str; 6] = [
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.system.notification_center",
    "com.apple.system.logger",
    "com.apple.logd",
    "com.apple.bsd.dirhelper",
];
const NETWORK_SERVICES: [&str; 5] = [
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.SystemConfiguration.configd",
    "com.apple.networkd",
    "com.apple.ocspd",
    "com.apple.trustd.agent",
];
/// `kern.procargs2`, which gives any process's environment, is left out.
const SYSTEM_FACTS: [&str; 12] = [
    "hw.",
    "machdep.cpu.",
    "kern.os",
    "kern.version",
    "kern.hostname",
    "kern.argmax",
    "kern.max",
    "kern.ngroups",
    "kern.usrstack",
    "kern.proc.pid.",
    "vm.loadavg",
    "sysctl.proc_",
];

/// Paths go in as parameters, so that none is read as part of the profile.
#[derive(Default)]
struct Profile {
    rules: String,
    parameters: Vec<String>,
}

/// The words to put before a command.
pub fn words(confinement: &Confinement) -> Vec<String> {
    let mut profile = Profile::default();
    profile.add("(version 1)(deny default)(deny process-info*)");
    profile.add("(allow process-exec process-fork file-read* ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)");
    profile.add("(allow signal process-info* (target same-sandbox))");
    profile.add(&rule("allow sysctl-read", "sysctl-name-prefix", &SYSTEM_FACTS));
    profile.add(&rule("allow mach-lookup", "global-name", &SERVICES));
    profile.add("(allow file-write-data file-ioctl (literal \"/dev/null\")(literal \"/dev/zero\")(subpath \"/dev/fd\"))");
    profile.paths("allow file-write*", "subpath", confinement.writable_roots());
    network_rules(&mut profile, confinement);
    protection_rules(&mut profile, confinement);
    let parameters = profile
        .parameters
        .into_iter()
        .enumerate()
        .flat_map(|(index, path)| ["-D".to_owned(), format!("P{index}={path}")]);
    [PROGRAM.to_owned()].into_iter().chain(parameters).chain(["-p".to_owned(), profile.rules]).collect()
}

fn network_rules(profile: &mut Profile, confinement: &Confinement) {
    profile.paths(
        "allow network-bind network-inbound network-outbound",
        "subpath",
        [confinement.temporary_folder()],
    );
    if confinement.sandbox.has_network {
        profile.add("(allow system-socket)(allow network-bind network-inbound (local ip))(allow network-outbound (remote ip))");
        profile.add("(allow network-outbound (literal \"/private/var/run/mDNSResponder\"))");
        profile.add(&rule("allow mach-lookup", "global-name", &NETWORK_SERVICES));
        profile.paths(
            "allow network-outbound",
            "subpath",
            confinement.ssh_agent.iter().chain(confinement.sandbox.protected.unprotected()),
        );
    }
}

fn protection_rules(profile: &mut Profile, confinement: &Confinement) {
    let protected = &confinement.sandbox.protected;
    let names = |list: &[&str]| {
        list.iter().map(|name| format!("(regex #\"/{}(/|$)\")", name.replace('.', "[.]"))).collect::<String>()
    };
    let examples = format!("(regex #\"[./_-]({})([._-][^/]*)?$\")", EXAMPLE_WORDS.join("|"));
    let env_files = "(require-any (regex #\"/[.]env[._~-][^/]*$\")(regex #\"([.]env|/[.]dev[.]vars)$\"))";
    profile.add(&format!(
        "(deny file-read-data file-write* (require-all (vnode-type REGULAR-FILE){env_files}(require-not {examples})(require-not (regex #\"/go[.]env$\"))))"
    ));
    profile.add(&format!("(deny file-read-data file-write* {})", names(CREDENTIAL_STORES)));
    profile.paths("deny file-read-data file-write*", "subpath", protected.stores());
    profile.add(&format!("(allow file-read-data {})", names(PUBLIC_PARTS)));
    profile.add("(deny file-write* (require-all (regex #\"/[.]git/(.+/)?hooks/\")(require-not (regex #\"[.]sample$\"))))");
    profile.paths("deny file-write*", "subpath", protected.settings());
    // Moving a folder would take what it holds out from under its rule.
    let mut folders: Vec<_> =
        protected.settings().chain(protected.stores()).flat_map(|path| path.ancestors().skip(1)).collect();
    folders.retain(|folder| confinement.is_writable(folder));
    folders.sort();
    folders.dedup();
    profile.paths("deny file-write-unlink", "literal", folders);
    profile.paths("allow file-read-data", "subpath", protected.unprotected());
    profile.paths(
        "allow file-write*",
        "subpath",
        protected.unprotected().iter().filter(|path| confinement.is_writable(path)),
    );
}

fn rule(action: &str, filter: &str, names: &[&str]) -> String {
    format!("({action} {})", names.iter().map(|name| format!("({filter} \"{name}\")")).collect::<String>())
}

impl Profile {
    fn add(&mut self, rules: &str) {
        self.rules += rules;
        self.rules += "\n";
    }

    /// Adds nothing if there is no path, since a rule without a filter holds for every one.
    fn paths(&mut self, action: &str, filter: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        let mut filters = String::new();
        for path in paths {
            filters += &format!("({filter} (param \"P{}\"))", self.parameters.len());
            self.parameters.push(path.as_ref().to_string_lossy().into_owned());
        }
        if !filters.is_empty() {
            self.add(&format!("({action} {filters})"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Confinement, Means, Sandbox};

    #[test]
    fn the_profile_denies_by_default_and_no_path_becomes_a_rule() {
        let workspace = std::path::PathBuf::from("/work/a\")(allow default)(\"");
        let sandbox = Sandbox {
            means: Means::Seatbelt(None),
            extra_writable: Vec::new(),
            writable: vec![workspace.clone()],
            has_network: false,
            has_broker: false,
            has_mount_guards: false,
            protected: common::protected::Protected::new(&Default::default(), &workspace),
            workspace,
        };
        let words = super::words(&Confinement::new(sandbox, "/scratch".into()));
        let profile = words.last().unwrap();
        assert!(profile.starts_with("(version 1)(deny default)"));
        for absent in ["allow default", "launchservices", "SecurityServer", "(remote ip)", "procargs"] {
            assert!(!profile.contains(absent), "{absent}");
        }
        assert!(words.iter().any(|word| word.ends_with("(\"/.mcp.json")) && profile.contains("/[.]ssh(/|$)"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }
}
