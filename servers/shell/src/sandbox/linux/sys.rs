//! The system calls for which no safe wrapper exists. This is the project's only unsafe code.
#![expect(unsafe_code)]

use std::ffi::CString;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{c_long, sock_filter};
use rustix::io::{Errno, Result};

/// Wakes the broker on the caller's own core, which halves the cost of a call. Linux has it from 6.6.
const SYNC_WAKE_UP: u64 = 1;

fn checked(returned: impl Into<c_long>) -> Result<c_long> {
    match returned.into() {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

fn seccomp(program: &[sock_filter], flags: libc::c_ulong) -> Result<c_long> {
    rustix::thread::set_no_new_privs(true)?;
    let length = program.len().try_into().map_err(|_| Errno::TOOBIG)?;
    let program = libc::sock_fprog { len: length, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads `length` instructions from the slice, and keeps a copy.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })
}

/// Filters the calling thread, and all that it starts, for good.
pub fn install_filter(program: &[sock_filter]) -> Result<()> {
    seccomp(program, 0).map(drop)
}

/// The end at which the calls arrive that a filter hands to user space.
pub struct Listener(OwnedFd);

impl Listener {
    /// Installs a filter as [`install_filter`] does. A process tree can have only one with a listener.
    pub fn install(program: &[sock_filter]) -> Result<Listener> {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // From Linux 5.19, a signal need not interrupt a call that the broker has begun.
        let descriptor = match seccomp(program, flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(Errno::INVAL) => seccomp(program, flags),
            outcome => outcome,
        }?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        let listener = Listener(unsafe { OwnedFd::from_raw_fd(descriptor as i32) });
        // SAFETY: this request takes its argument by value.
        unsafe { libc::ioctl(listener.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Ok(listener)
    }

    /// The next call, or `None` once no filtered thread is left.
    pub fn receive(&self) -> Option<libc::seccomp_notif> {
        use rustix::event::{PollFd, PollFlags, poll};
        loop {
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: the request's number holds the size of this struct, and the kernel writes no more.
            match checked(unsafe {
                libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
            }) {
                Ok(_) => return Some(call),
                Err(Errno::NOENT | Errno::INTR) => {}
                Err(_) => return None,
            }
            let mut events = [PollFd::new(&self.0, PollFlags::IN)];
            if poll(&mut events, None).is_ok() && events[0].revents().contains(PollFlags::HUP) {
                return None;
            }
        }
    }

    /// Whether the caller of `id` still waits for an answer.
    pub fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: the kernel only reads this number.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
    }

    /// Ends the call `id` with `outcome`. It fails if a signal has ended that call meanwhile.
    pub fn reply(&self, id: u64, outcome: Result<c_long>) -> Result<()> {
        let error = outcome.err().map_or(0, |errno| -errno.raw_os_error());
        self.send(libc::seccomp_notif_resp { id, val: outcome.unwrap_or(0), error, flags: 0 })
    }

    /// Lets the kernel make the call `id` itself, with whatever its arguments point at by then.
    pub fn resume(&self, id: u64) -> Result<()> {
        self.send(libc::seccomp_notif_resp {
            id,
            val: 0,
            error: 0,
            flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        })
    }

    fn send(&self, reply: libc::seccomp_notif_resp) -> Result<()> {
        // SAFETY: the kernel only reads this struct.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply) })
            .map(drop)
    }

    /// Gives the caller of `id` a copy of `file`, and returns its number there. With `ends_call`, which Linux has from
    /// 5.14, that number is the call's result too.
    pub fn hand_over(
        &self,
        id: u64,
        file: BorrowedFd,
        closes_on_exec: bool,
        ends_call: bool,
    ) -> Result<c_long> {
        let request = libc::seccomp_notif_addfd {
            id,
            flags: if ends_call { libc::SECCOMP_ADDFD_FLAG_SEND as u32 } else { 0 },
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the kernel only reads this struct.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request)
        })
    }
}

/// Connects `socket` to an address of any family, given as the bytes that a command passed.
pub fn connect(socket: BorrowedFd, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies that many bytes before it looks at them, so they need no alignment.
    checked(unsafe {
        libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t)
    })
    .map(drop)
}

/// Sets `MOUNT_ATTR_*` flags on the mount at `path`, and on all mounts below it.
pub fn restrict_mounts(path: &Path, flags: u64) -> Result<()> {
    set_mount_attributes(path, libc::AT_RECURSIVE, flags, 0)
}

pub fn make_mount_writable(path: &Path) -> Result<()> {
    set_mount_attributes(path, 0, 0, libc::MOUNT_ATTR_RDONLY)
}

fn set_mount_attributes(path: &Path, reach: i32, set: u64, clear: u64) -> Result<()> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|_| Errno::INVAL)?;
    let change = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: the path ends in a NUL, and the kernel only reads `size` bytes of the struct.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), reach, &raw const change, size)
    })
    .map(drop)
}
