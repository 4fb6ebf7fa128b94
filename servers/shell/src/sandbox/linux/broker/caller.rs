//! The thread whose system call waits for the broker.

use std::io::IoSliceMut;
use std::os::fd::OwnedFd;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// No page is smaller, so a read that ends at a multiple of this does not run into unmapped memory.
const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: u32,
}

impl Caller {
    pub fn bytes(self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = [RemoteIoVec { base: address as usize, len: length }];
        let thread = nix::unistd::Pid::from_raw(self.thread as i32);
        match process_vm_readv(thread, &mut [IoSliceMut::new(&mut bytes)], &remote) {
            Ok(read) if read == length => Ok(bytes),
            _ => Err(Errno::FAULT),
        }
    }

    /// The text at `address`, without its NUL. It is no longer than a path may be.
    pub fn text(self, address: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let next = address.checked_add(text.len() as u64).ok_or(Errno::FAULT)?;
            let page = self.bytes(next, (PAGE_BYTES - next % PAGE_BYTES).min(256) as usize)?;
            let end = page.iter().position(|byte| *byte == 0);
            text.extend(&page[..end.unwrap_or(page.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// `N` numbers of 64 bits, as the structs of times hold them.
    pub fn numbers<const N: usize>(self, address: u64) -> Result<[i64; N]> {
        let bytes = self.bytes(address, N * 8)?;
        let (words, _) = bytes.as_chunks::<8>();
        Ok(std::array::from_fn(|index| i64::from_ne_bytes(words[index])))
    }

    /// A handle on the file that the caller has open as `descriptor`, or on its working folder for `AT_FDCWD`.
    pub fn handle(self, descriptor: i32) -> Result<OwnedFd> {
        let path = match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread),
        };
        let opened = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        opened.map_err(|errno| if errno == Errno::NOENT { Errno::BADF } else { errno })
    }

    /// The caller's own open file, which a socket must be, since it cannot be opened again.
    pub fn borrow(self, descriptor: i32) -> Result<OwnedFd> {
        let process = Pid::from_raw(self.process()? as i32).ok_or(Errno::SRCH)?;
        pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, descriptor, PidfdGetfdFlags::empty())
    }

    pub fn process(self) -> Result<u32> {
        Ok(field(&self.status()?, "\nTgid:", 10)? as u32)
    }

    /// Whether it runs a program of this name, which any command can arrange.
    pub fn runs(self, program: &str) -> bool {
        std::fs::read_link(format!("/proc/{}/exe", self.thread)).is_ok_and(|path| path.ends_with(program))
    }

    /// Whether a signal waits that this very thread will handle.
    pub fn has_signal(self) -> bool {
        let Ok(status) = self.status() else { return false };
        let mask = |label| field(&status, label, 16).unwrap_or(0);
        let of_process = if mask("\nThreads:") == 1 { mask("\nShdPnd:") } else { 0 };
        (mask("\nSigPnd:") | of_process) & !mask("\nSigBlk:") != 0
    }

    /// Takes on the caller's umask, so that the kernel applies it, or a folder's default ACL, to what is made next.
    pub fn lend_umask(self) -> Result<()> {
        rustix::process::umask(Mode::from_raw_mode(field(&self.status()?, "\nUmask:", 8)? as u32));
        Ok(())
    }

    fn status(self) -> Result<String> {
        let mut bytes = [0; 4096];
        let file = rustix::fs::open(format!("/proc/{}/status", self.thread), OFlags::CLOEXEC, Mode::empty())?;
        let length = rustix::io::read(file, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }
}

fn field(status: &str, label: &str, radix: u32) -> Result<u64> {
    let value = status.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    value.and_then(|value| u64::from_str_radix(value, radix).ok()).ok_or(Errno::SRCH)
}
