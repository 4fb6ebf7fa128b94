//! Connecting a command's socket. A program behind a socket file, such as Docker or the session bus, would do for
//! the command all that the sandbox forbids.

use std::net::IpAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, Result};

use super::super::{has_scopes, sys};
use super::caller::Caller;
use super::request::PathArgument;
use super::resolve::{Handle, resolve};
use super::rules::Rules;
use crate::denial::Denial;
use crate::sandbox::{Confinement, Means};

/// Services that belong to an open network: names and users, the log, and databases. They start no program.
const SERVICES: [&str; 10] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/systemd/journal",
    "/run/avahi-daemon",
    "/var/lib/sss/pipes",
    "/run/postgresql",
    "/run/mysqld",
    "/var/lib/mysql/mysql.sock",
    "/run/redis",
];
const FAMILY_BYTES: usize = 2;
const DNS_PORT: u16 = 53;

pub struct Connection {
    socket: OwnedFd,
    address: Vec<u8>,
    /// The socket file, which the address names by this descriptor.
    _target: Option<Handle>,
}

impl Connection {
    pub fn may_wait(&self) -> bool {
        !fcntl_getfl(&self.socket).is_ok_and(|flags| flags.contains(OFlags::NONBLOCK))
    }

    pub fn make(&self) -> Result<()> {
        sys::connect(self.socket.as_fd(), &self.address)
    }
}

/// `None` if the address is allowed but the kernel must connect, because Docker's filter keeps the socket from the broker.
pub fn prepare(
    rules: &mut Rules,
    caller: Caller,
    socket: i32,
    mut address: Vec<u8>,
) -> Result<Option<Connection>> {
    let (family, rest) = address.split_first_chunk::<FAMILY_BYTES>().ok_or(Errno::INVAL)?;
    let has_network = rules.confinement.sandbox.has_network;
    let mut target = None;
    match i32::from(u16::from_ne_bytes(*family)) {
        // A name that starts with a NUL has no file, and belongs to the network's namespace.
        libc::AF_UNIX if rest.first() == Some(&0) && !confines_abstract_sockets(&rules.confinement) => {
            return Err(rules.refuse(Denial::AbstractSocket));
        }
        libc::AF_UNIX if rest.first() != Some(&0) => {
            let path = rest.split(|byte| *byte == 0).next().map(<[u8]>::to_vec);
            let entry = resolve(caller, &PathArgument { start: libc::AT_FDCWD, path, follows_link: true })?;
            let alias = entry.existing()?.alias();
            check_socket_file(rules, &entry.path()?)?;
            address.splice(FAMILY_BYTES.., alias.bytes());
            target = entry.file;
        }
        family if !has_network && leaves_loopback(family, rest) => {
            rules.refuse(Denial::Network);
            return Err(Errno::NETUNREACH);
        }
        _ => {}
    }
    match caller.borrow(socket) {
        Err(Errno::PERM | Errno::NOSYS) if has_network => Ok(None),
        borrowed => Ok(Some(Connection { socket: borrowed?, address, _target: target })),
    }
}

fn confines_abstract_sockets(confinement: &Confinement) -> bool {
    confinement.has_loopback || (confinement.sandbox.means == Means::Landlock && has_scopes())
}

fn check_socket_file(rules: &mut Rules, path: &Path) -> Result<()> {
    let confinement = &rules.confinement;
    let is_in_workspace = || confinement.is_writable(path) && rules.protected().check_read(path).is_ok();
    let is_service = || {
        SERVICES.iter().any(|service| path.starts_with(service))
            || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".s.PGSQL."))
            // The SSH agent signs for `git push` without giving a key away.
            || confinement.ssh_agent.as_deref() == Some(path)
            || rules.protected().is_unprotected(path)
    };
    if confinement.is_temporary(path)
        || (confinement.sandbox.has_network && (is_in_workspace() || is_service()))
    {
        Ok(())
    } else {
        Err(rules.refuse(Denial::Socket(path.to_string_lossy().into_owned())))
    }
}

/// `address` is what follows the family: the port, and for IPv6 a flow label before the host.
fn leaves_loopback(family: i32, address: &[u8]) -> bool {
    let host = match family {
        libc::AF_INET => address.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|host| IpAddr::from(*host)),
        libc::AF_INET6 => {
            address.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|host| IpAddr::from(*host))
        }
        _ => None,
    };
    // A resolver on loopback is how many systems look up names.
    let is_lookup = address.starts_with(&DNS_PORT.to_be_bytes());
    host.map(|host| host.to_canonical())
        .is_some_and(|host| is_lookup || !(host.is_loopback() || host.is_unspecified()))
}
