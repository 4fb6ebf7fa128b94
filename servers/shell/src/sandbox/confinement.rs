//! A sandbox with the private folders and namespaces that its commands share.

#[cfg(target_os = "linux")]
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use super::linux::{self, namespace};
use super::{Means, Sandbox, outermost, seatbelt};

type Spawn = Box<dyn FnOnce(&mut Command) -> io::Result<Child>>;

/// All that a supervisor needs to confine its command.
#[derive(Serialize, Deserialize)]
pub struct Confinement {
    pub sandbox: Sandbox,
    /// The server's own temporary folder. Commands can write only two folders in it.
    scratch: PathBuf,
    /// Folders of which commands see and change a private copy.
    pub(super) private: Vec<PathBuf>,
    /// Whether commands have a network of their own, with nothing but a loopback.
    pub(super) has_loopback: bool,
    pub(super) ssh_agent: Option<PathBuf>,
    namespaces: Vec<PathBuf>,
}

impl Confinement {
    pub fn new(sandbox: Sandbox, scratch: PathBuf) -> Confinement {
        let is_bubblewrap = matches!(sandbox.means, Means::Bubblewrap(_));
        Confinement {
            private: Vec::from_iter(is_bubblewrap.then(|| "/dev/shm".into())),
            has_loopback: is_bubblewrap && !sandbox.has_network,
            ssh_agent: std::env::var_os("SSH_AUTH_SOCK")
                .and_then(|path| Path::new(&path).canonicalize().ok()),
            namespaces: Vec::new(),
            sandbox,
            scratch,
        }
    }

    /// Commands have it as `$TMPDIR`.
    pub fn temporary_folder(&self) -> PathBuf {
        self.scratch.join("tmp")
    }

    pub fn cache_folder(&self) -> PathBuf {
        self.scratch.join("cache")
    }

    /// It holds the files in which brokers record what they have refused, and which folders commands have made.
    pub fn denials_folder(&self) -> PathBuf {
        self.scratch.join("denials")
    }

    pub fn is_temporary(&self, path: &Path) -> bool {
        path.strip_prefix(&self.scratch)
            .is_ok_and(|inside| inside.starts_with("tmp") || inside.starts_with("cache"))
    }

    #[cfg(target_os = "linux")]
    pub fn has_own_devices(&self) -> bool {
        matches!(self.sandbox.means, Means::Bubblewrap(_))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        if path.starts_with(&self.scratch) {
            return self.is_temporary(path);
        }
        self.sandbox.writable.iter().chain(&self.private).any(|folder| path.starts_with(folder))
    }

    /// A folder within another is left out, since a command could swap it for a link that its rule would follow.
    pub(super) fn writable_roots(&self) -> Vec<PathBuf> {
        let scratch = vec![self.temporary_folder(), self.cache_folder()];
        outermost([self.sandbox.writable.clone(), self.private.clone(), scratch].concat())
    }

    /// Makes the namespaces, if this system allows them. They last as long as what this returns.
    #[cfg(target_os = "linux")]
    pub fn isolate(&mut self) -> io::Result<namespace::Namespace> {
        let in_use = [
            &self.sandbox.writable[..],
            std::slice::from_ref(&self.scratch),
            std::slice::from_ref(&self.sandbox.workspace),
        ]
        .concat();
        let can_be_private = |folder: &Path| {
            !in_use.iter().any(|path| path.starts_with(folder))
                && !self.sandbox.extra_writable.iter().any(|path| folder.starts_with(path))
        };
        let plan = namespace::Plan {
            caches: super::caches::existing().into_iter().filter(|cache| can_be_private(cache)).collect(),
            layers: self.scratch.join("layers"),
            has_shared_memory: can_be_private(Path::new(namespace::SHARED_MEMORY)),
            has_loopback: !self.sandbox.has_network,
        };
        let namespace = namespace::Namespace::create(&plan)?;
        self.private = namespace.private.clone();
        self.has_loopback = plan.has_loopback;
        self.namespaces = namespace.paths();
        Ok(namespace)
    }

    /// The words to put before the supervisor.
    pub fn supervisor_wrapper(&self) -> Vec<String> {
        let Means::Bubblewrap(program) = &self.sandbox.means else { return Vec::new() };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        // The supervisor is the first process itself, since a command could trace bubblewrap's own, which has no filter.
        let fixed = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --as-pid-1 --unshare-ipc --unshare-uts --cap-drop ALL";
        let mut words = vec![text(program)];
        words.extend(fixed.split(' ').map(str::to_owned));
        if self.has_loopback {
            words.push("--unshare-net".to_owned());
        }
        for folder in outermost(
            [
                &self.sandbox.writable[..],
                &[self.temporary_folder(), self.cache_folder(), self.denials_folder()],
            ]
            .concat(),
        ) {
            words.extend(["--bind".to_owned(), text(&folder), text(&folder)]);
        }
        words.push("--".to_owned());
        words
    }

    /// The words to put before a command.
    pub fn command_wrapper(&self) -> Vec<String> {
        match &self.sandbox.means {
            Means::Seatbelt(Some(profile)) => {
                vec![seatbelt::PROGRAM.to_owned(), "-f".to_owned(), profile.to_string_lossy().into_owned()]
            }
            Means::Seatbelt(None) => seatbelt::words(self),
            _ => Vec::new(),
        }
    }

    /// The supervisor's first step, which it can take before it has a command.
    pub fn enter(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        namespace::join(&self.namespaces)?;
        self.sandbox.protected.made.share_through(&self.denials_folder().join("made-folders"))
    }

    /// Whether [`Confinement::prepare`] must wait for the command, since mounts can only cover the files that exist by then.
    pub fn prepares_late(&self) -> bool {
        self.sandbox.has_mount_guards
    }

    /// The supervisor's last step while it has one thread. It returns what starts the command in the sandbox.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn prepare(self: Arc<Self>, denials: &Path) -> io::Result<Spawn> {
        #[cfg(target_os = "linux")]
        if self.sandbox.exists() {
            let denials = File::options().append(true).open(denials)?;
            if self.sandbox.has_mount_guards {
                linux::mounts::apply(&self)?;
            }
            let starter = linux::Starter::new(self, denials)?;
            return Ok(Box::new(|command| starter.spawn(std::mem::replace(command, Command::new("")))));
        }
        Ok(Box::new(Command::spawn))
    }
}
