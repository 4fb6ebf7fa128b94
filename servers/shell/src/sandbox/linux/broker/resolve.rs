//! From a path to handles on what it names, as the caller would have reached it.
//!
//! The broker judges the real path of a handle and then acts on that handle, so swapping a link in between gains
//! nothing. The kernel cannot follow links for it, since `/proc/self` would then mean the broker.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use common::confined::read_limited;
use common::protected::HEAD_BYTES;
use rustix::fs::{self, CWD, FileType, MemfdFlags, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::request::PathArgument;

const MAX_LINKS: usize = 40;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
const PROC_ROOT_INODE: u64 = 1;

/// A name in a folder, and the file that has it.
pub struct Entry {
    /// `None` if the file was reached through a descriptor, and so by no name.
    place: Option<(OwnedFd, Vec<u8>)>,
    pub file: Option<Handle>,
    /// The path ended in `/`, which only a folder's may.
    pub has_slash: bool,
    /// The first link that led here, if it is named like a `.env` file.
    pub env_link: Option<PathBuf>,
}

/// A descriptor that gives no access by itself.
pub struct Handle {
    descriptor: OwnedFd,
    pub stat: Stat,
}

impl Handle {
    fn of(descriptor: OwnedFd) -> Result<Handle> {
        Ok(Handle { stat: fs::fstat(&descriptor)?, descriptor })
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    pub fn identity(&self) -> (u64, u64) {
        (self.stat.st_dev, self.stat.st_ino)
    }

    /// A path that leads to this very file, whatever has become of its name.
    pub fn alias(&self) -> String {
        alias_of(self.descriptor.as_fd())
    }

    pub fn reopen(&self, flags: OFlags) -> Result<OwnedFd> {
        let flags = flags.difference(OFlags::NOFOLLOW | OFlags::CREATE) | OFlags::CLOEXEC | OFlags::NOCTTY;
        fs::open(self.alias(), flags, Mode::empty())
    }

    /// The content of a file of settings.
    pub fn content(&self) -> Result<Vec<u8>> {
        read_limited(File::from(self.reopen(OFlags::RDONLY)?), 0, HEAD_BYTES).map_err(errno_of)
    }

    /// A file of the broker's own with the same mode, and with what `shown` makes of the content.
    pub fn copy_in_memory(&self, shown: fn(&[u8]) -> Vec<u8>) -> Result<OwnedFd> {
        let mut copy = File::from(fs::memfd_create("copy", MemfdFlags::CLOEXEC)?);
        copy.write_all(&shown(&self.content()?)).and_then(|()| copy.rewind()).map_err(errno_of)?;
        fs::fchmod(&copy, Mode::from_raw_mode(self.stat.st_mode))?;
        Ok(copy.into())
    }
}

pub fn errno_of(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

fn alias_of(descriptor: BorrowedFd) -> String {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd())
}

/// For a pipe or a socket it is a relative path, such as `pipe:[7]`.
fn real_path(descriptor: BorrowedFd) -> Result<PathBuf> {
    let path = fs::readlink(alias_of(descriptor), Vec::new())?.into_bytes();
    let path = PathBuf::from(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(&path)));
    // The kernel lets a process look into itself, so through the broker a command could reach the supervisor.
    let process =
        path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str()?.parse::<u32>().ok());
    let is_broker = process.is_some_and(|id| Path::new(&format!("/proc/self/task/{id}")).exists());
    if is_broker { Err(Errno::ACCESS) } else { Ok(path) }
}

fn is_proc(descriptor: BorrowedFd) -> bool {
    fs::fstatfs(descriptor).is_ok_and(|disk| disk.f_type == fs::PROC_SUPER_MAGIC)
}

/// Whether `path` is a file of processes that is mounted elsewhere than at `/proc`, where no rule would know it.
fn is_stray_proc(descriptor: BorrowedFd, path: &Path) -> bool {
    !path.starts_with("/proc") && is_proc(descriptor)
}

impl Entry {
    pub fn path(&self) -> Result<PathBuf> {
        let Some(file) = &self.file else {
            let (folder, name) = self.place()?;
            return Ok(real_path(folder)?.join(name));
        };
        let path = real_path(file.descriptor.as_fd())?;
        // Every file of processes has no blocks, which spares all others the question.
        if file.stat.st_blocks == 0 && is_stray_proc(file.descriptor.as_fd(), &path) {
            Err(Errno::ACCESS)
        } else {
            Ok(path)
        }
    }

    pub fn existing(&self) -> Result<&Handle> {
        let file = self.file.as_ref().ok_or(Errno::NOENT)?;
        if self.has_slash && file.kind() != FileType::Directory { Err(Errno::NOTDIR) } else { Ok(file) }
    }

    pub fn place(&self) -> Result<(BorrowedFd<'_>, &OsStr)> {
        let (folder, name) = self.place.as_ref().ok_or(Errno::NOENT)?;
        Ok((folder.as_fd(), OsStr::from_bytes(name)))
    }
}

pub fn resolve(caller: Caller, argument: &PathArgument) -> Result<Entry> {
    let mut walk = Walk { caller, links: 0 };
    match &argument.path {
        None => Ok(nameless(Handle::of(caller.handle(argument.start)?)?, false)),
        Some(path) if path.starts_with(b"/") => walk.entry(CWD, path, argument.follows_link),
        Some(path) => walk.entry(caller.handle(argument.start)?.as_fd(), path, argument.follows_link),
    }
}

fn nameless(file: Handle, has_slash: bool) -> Entry {
    Entry { place: None, file: Some(file), has_slash, env_link: None }
}

struct Walk {
    caller: Caller,
    links: usize,
}

impl Walk {
    fn entry(&mut self, start: BorrowedFd, path: &[u8], follows_link: bool) -> Result<Entry> {
        let (folder, name, has_slash) = split(path).ok_or(Errno::NOENT)?;
        let folder = self.folder(start, folder)?;
        let file = match fs::openat(&folder, name, HANDLE | OFlags::NOFOLLOW, Mode::empty()) {
            Err(Errno::NOENT) => None,
            opened => Some(Handle::of(opened?)?),
        };
        if follows_link && file.as_ref().is_some_and(|file| file.kind() == FileType::Symlink) {
            let target = self.follow(folder.as_fd(), name)?;
            return Ok(Entry { has_slash: has_slash || target.has_slash, ..target });
        }
        Ok(Entry { place: Some((folder, name.to_vec())), file, has_slash, env_link: None })
    }

    fn folder(&mut self, start: BorrowedFd, path: &[u8]) -> Result<OwnedFd> {
        match fs::openat2(start, path, HANDLE | OFlags::DIRECTORY, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            // Some containers' own filters do not know `openat2`.
            Err(Errno::NOSYS | Errno::PERM) if matches!(path, b"." | b"/") => {
                fs::openat(start, path, HANDLE, Mode::empty())
            }
            Err(Errno::LOOP | Errno::NOSYS | Errno::PERM) => {
                Ok(self.entry(start, path, true)?.file.ok_or(Errno::NOENT)?.descriptor)
            }
            opened => opened,
        }
    }

    fn follow(&mut self, folder: BorrowedFd, name: &[u8]) -> Result<Entry> {
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::LOOP);
        }
        let target = match name {
            _ if !is_proc(folder) => fs::readlinkat(folder, name, Vec::new())?.into_bytes(),
            // Below the top, the links of `/proc` jump to an open file, which may have no path.
            _ if fs::fstat(folder)?.st_ino != PROC_ROOT_INODE => {
                if is_stray_proc(folder, &real_path(folder)?) {
                    return Err(Errno::ACCESS);
                }
                return Ok(nameless(Handle::of(fs::openat(folder, name, HANDLE, Mode::empty())?)?, false));
            }
            b"self" => self.caller.process()?.to_string().into_bytes(),
            b"thread-self" => format!("{}/task/{}", self.caller.process()?, self.caller.thread).into_bytes(),
            _ => fs::readlinkat(folder, name, Vec::new())?.into_bytes(),
        };
        let mut entry = self.entry(folder, &target, true)?;
        if common::protected::is_env_file(&String::from_utf8_lossy(name)) {
            entry.env_link = Some(real_path(folder)?.join(OsString::from_vec(name.to_vec())));
        }
        Ok(entry)
    }
}

/// The folder, the last name, and whether slashes follow that name. `None` for an empty path.
fn split(path: &[u8]) -> Option<(&[u8], &[u8], bool)> {
    let Some(last) = path.iter().rposition(|byte| *byte != b'/') else {
        return (!path.is_empty()).then_some((b"/", b".", true));
    };
    let name_start = path[..last].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
    let folder = match path[..name_start].iter().rposition(|byte| *byte != b'/') {
        Some(end) => &path[..=end],
        None if name_start > 0 => b"/",
        None => b".",
    };
    Some((folder, &path[name_start..=last], last + 1 < path.len()))
}
