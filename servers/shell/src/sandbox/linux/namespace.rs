//! The namespaces that all commands of one server share, where the system allows them.
//!
//! In them the user's caches are overlays, so a build finds what was downloaded before and can poison none of it.
//! `/dev/shm` is private, and without a network there is still a loopback, on which tests can serve.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use common::child::{self, Helper};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

pub const HELPER: Helper = Helper { name: "shell-namespace", main };
pub const SHARED_MEMORY: &str = "/dev/shm";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub caches: Vec<PathBuf>,
    /// The folder that takes what commands write to the caches.
    pub layers: PathBuf,
    pub has_shared_memory: bool,
    pub has_loopback: bool,
}

/// The namespaces last as long as this does.
pub struct Namespace {
    handles: Vec<File>,
    /// The folders of the plan that could be made private.
    pub private: Vec<PathBuf>,
}

impl Namespace {
    /// A helper makes them, since only a process with one thread may.
    pub fn create(plan: &Plan) -> io::Result<Namespace> {
        let mut command = child::helper(HELPER.name)?;
        command
            .arg(serde_json::to_string(plan)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut helper = command.spawn()?;
        let mut line = String::new();
        let read = helper.stdout.take().map(|stdout| BufReader::new(stdout).read_line(&mut line));
        let kinds = [("user", !geteuid().is_root()), ("net", plan.has_loopback), ("mnt", true)];
        let made = kinds.iter().filter(|(_, is_made)| *is_made);
        let handles: io::Result<_> =
            made.map(|(kind, _)| File::open(format!("/proc/{}/ns/{kind}", helper.id()))).collect();
        helper.wait()?;
        read.transpose()?;
        Ok(Namespace { private: serde_json::from_str(&line)?, handles: handles? })
    }

    /// What another process passes to [`join`].
    pub fn paths(&self) -> Vec<PathBuf> {
        let path = |handle: &File| format!("/proc/{}/fd/{}", std::process::id(), handle.as_raw_fd()).into();
        self.handles.iter().map(path).collect()
    }
}

/// The calling process must still have one thread.
pub fn join(paths: &[PathBuf]) -> io::Result<()> {
    // From inside the user namespace, the server's descriptors are out of reach.
    let handles = paths.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    for handle in handles {
        setns(handle.as_fd(), CloneFlags::empty())?;
    }
    Ok(())
}

fn main(words: &[String]) -> ExitCode {
    let serve = || -> io::Result<()> {
        let plan = serde_json::from_str(words.first().ok_or(io::ErrorKind::InvalidInput)?)?;
        writeln!(io::stdout(), "{}", serde_json::to_string(&enter(&plan)?)?)?;
        // The server closes stdin once it holds the namespaces.
        io::stdin().read(&mut [0]).map(drop)
    };
    if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns the folders that are now private.
fn enter(plan: &Plan) -> io::Result<Vec<PathBuf>> {
    let (user, group) = (geteuid(), getegid());
    // In a user namespace, root would lose its rights over other users' files.
    if !user.is_root() {
        unshare(CloneFlags::CLONE_NEWUSER)?;
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        std::fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    }
    unshare(CloneFlags::CLONE_NEWNS)?;
    // Disks that are mounted later appear here, while nothing that is mounted here gets out.
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_SLAVE, None::<&str>)?;
    if plan.has_loopback {
        unshare(CloneFlags::CLONE_NEWNET)?;
        raise_loopback()?;
    }
    let mut private = Vec::new();
    for (index, cache) in plan.caches.iter().enumerate() {
        if overlay(cache, &plan.layers.join(index.to_string()), user.is_root()).is_ok() {
            private.push(cache.clone());
        }
    }
    let plain = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    if plan.has_shared_memory
        && mount(Some("tmpfs"), SHARED_MEMORY, Some("tmpfs"), plain, None::<&str>).is_ok()
    {
        private.push(SHARED_MEMORY.into());
    }
    Ok(private)
}

fn overlay(cache: &Path, layer: &Path, is_root: bool) -> io::Result<()> {
    let (upper, work) = (layer.join("upper"), layer.join("work"));
    std::fs::create_dir_all(&upper)?;
    std::fs::create_dir_all(&work)?;
    // Descriptors stand in for the paths, whose commas and colons would be read as part of the options.
    let folders = [File::open(cache)?, File::open(upper)?, File::open(work)?];
    let [lower, upper, work] =
        folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let attributes = if is_root { "" } else { ",userxattr" };
    // Without `volatile`, the server's end would wait for the whole disk to be synced.
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},volatile{attributes}");
    Ok(mount(Some("overlay"), cache, Some("overlay"), MsFlags::empty(), Some(&*options))?)
}

/// Sends the netlink message of `ip link set lo up`: a header, and the flags of the interface with the index 1.
fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SendFlags, SocketType, send, socket};
    let is_up = (libc::IFF_UP as u32).to_ne_bytes();
    let header = [
        &32u32.to_ne_bytes()[..],
        &libc::RTM_NEWLINK.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
    ];
    let interface = [&[0; 4][..], &1i32.to_ne_bytes(), &is_up, &is_up];
    let message = [header.concat(), interface.concat()].concat();
    send(socket(AddressFamily::NETLINK, SocketType::RAW, None)?, &message, SendFlags::empty())?;
    Ok(())
}
