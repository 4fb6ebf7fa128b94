//! A system call's arguments, copied out of the caller once, so that no other thread can change them afterwards.

use libc::*;
use rustix::fs::{OFlags, RenameFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::{Errno, Result};

use super::caller::Caller;

const MAX_XATTR_BYTES: u64 = 65_536;

/// A path as a system call takes it.
pub struct PathArgument {
    /// The descriptor at which a relative path starts.
    pub start: i32,
    /// `None` means the descriptor itself.
    pub path: Option<Vec<u8>>,
    pub follows_link: bool,
}

pub enum Request {
    Open {
        file: PathArgument,
        flags: OFlags,
        mode: u32,
    },
    MakeFolder {
        folder: PathArgument,
        mode: u32,
    },
    MakeNode {
        node: PathArgument,
        mode: u32,
    },
    Symlink {
        target: Vec<u8>,
        link: PathArgument,
    },
    Link {
        from: PathArgument,
        to: PathArgument,
    },
    Rename {
        from: PathArgument,
        to: PathArgument,
        flags: RenameFlags,
    },
    Remove {
        entry: PathArgument,
        is_folder: bool,
    },
    SetAttribute {
        file: PathArgument,
        attribute: Attribute,
    },
    Connect {
        socket: i32,
        address: Vec<u8>,
    },
    /// The filter hands this over only to have its refusal noted.
    NetworkSocket,
}

pub enum Attribute {
    Mode(u32),
    Owner { user: u32, group: u32 },
    Times(Timestamps),
    Size(u64),
    Extended { name: Vec<u8>, value: Vec<u8>, flags: XattrFlags },
    WithoutExtended { name: Vec<u8> },
}

/// The six registers of a call. Each method takes their places.
struct Arguments {
    caller: Caller,
    values: [u64; 6],
}

pub fn decode(caller: Caller, call: &seccomp_data) -> Result<Request> {
    let given = Arguments { caller, values: call.args };
    let set = |file, attribute| Request::SetAttribute { file, attribute };
    #[expect(non_upper_case_globals, reason = "the kernel's names")]
    Ok(match c_long::from(call.nr) {
        SYS_openat => open(given.at(0, 1)?, given.int(2), given.unsigned(3)),
        SYS_mkdirat => Request::MakeFolder { folder: given.at(0, 1)?, mode: given.unsigned(2) },
        SYS_mknodat => Request::MakeNode { node: given.at(0, 1)?, mode: given.unsigned(2) },
        SYS_symlinkat => Request::Symlink { target: given.text(0)?, link: given.at(1, 2)? },
        SYS_linkat => {
            let from = given.at(0, 1)?.with_flags(given.int(4), given.int(4) & AT_SYMLINK_FOLLOW != 0);
            Request::Link { from, to: given.at(2, 3)? }
        }
        SYS_renameat2 => rename(given.at(0, 1)?, given.at(2, 3)?, given.unsigned(4)),
        #[cfg(target_arch = "aarch64")]
        super::super::filter::RENAMEAT_ON_ARM => rename(given.at(0, 1)?, given.at(2, 3)?, 0),
        SYS_unlinkat => {
            Request::Remove { entry: given.at(0, 1)?, is_folder: given.int(2) & AT_REMOVEDIR != 0 }
        }
        SYS_fchmod => set(given.descriptor(0), Attribute::Mode(given.unsigned(1))),
        SYS_fchmodat => set(given.at(0, 1)?.following(), Attribute::Mode(given.unsigned(2))),
        SYS_fchown => set(given.descriptor(0), given.owner(1)),
        SYS_fchownat => set(given.at_with_flags(0, 1, 4)?, given.owner(2)),
        SYS_utimensat if given.values[1] == 0 => set(given.descriptor(0), given.times(2, 1)?),
        SYS_utimensat => set(given.at_with_flags(0, 1, 3)?, given.times(2, 1)?),
        SYS_truncate => set(given.path(0)?.following(), Attribute::Size(given.values[1])),
        SYS_setxattr => set(given.path(0)?.following(), given.extended()?),
        SYS_lsetxattr => set(given.path(0)?, given.extended()?),
        SYS_fsetxattr => set(given.descriptor(0), given.extended()?),
        SYS_removexattr => {
            set(given.path(0)?.following(), Attribute::WithoutExtended { name: given.text(1)? })
        }
        SYS_lremovexattr => set(given.path(0)?, Attribute::WithoutExtended { name: given.text(1)? }),
        SYS_fremovexattr => set(given.descriptor(0), Attribute::WithoutExtended { name: given.text(1)? }),
        SYS_connect if given.unsigned(2) as usize > size_of::<sockaddr_storage>() => {
            return Err(Errno::INVAL);
        }
        SYS_connect => Request::Connect {
            socket: given.int(0),
            address: caller.bytes(given.values[1], given.unsigned(2) as usize)?,
        },
        SYS_socket => Request::NetworkSocket,
        older => decode_older(older, &given)?,
    })
}

#[cfg(target_arch = "x86_64")]
fn decode_older(number: c_long, given: &Arguments) -> Result<Request> {
    const MICROSECOND: i64 = 1000;
    let set = |file, attribute| Request::SetAttribute { file, attribute };
    #[expect(non_upper_case_globals, reason = "the kernel's names")]
    Ok(match number {
        SYS_open => open(given.path(0)?, given.int(1), given.unsigned(2)),
        SYS_creat => open(given.path(0)?, O_CREAT | O_WRONLY | O_TRUNC, given.unsigned(1)),
        SYS_mkdir => Request::MakeFolder { folder: given.path(0)?, mode: given.unsigned(1) },
        SYS_mknod => Request::MakeNode { node: given.path(0)?, mode: given.unsigned(1) },
        SYS_symlink => Request::Symlink { target: given.text(0)?, link: given.path(1)? },
        SYS_link => Request::Link { from: given.path(0)?, to: given.path(1)? },
        SYS_rename => rename(given.path(0)?, given.path(1)?, 0),
        SYS_renameat => rename(given.at(0, 1)?, given.at(2, 3)?, 0),
        SYS_unlink => Request::Remove { entry: given.path(0)?, is_folder: false },
        SYS_rmdir => Request::Remove { entry: given.path(0)?, is_folder: true },
        SYS_chmod => set(given.path(0)?.following(), Attribute::Mode(given.unsigned(1))),
        SYS_chown => set(given.path(0)?.following(), given.owner(1)),
        SYS_lchown => set(given.path(0)?, given.owner(1)),
        SYS_utimes => set(given.path(0)?.following(), given.times(1, MICROSECOND)?),
        SYS_futimesat => set(given.at(0, 1)?.following(), given.times(2, MICROSECOND)?),
        SYS_utime if given.values[1] == 0 => set(given.path(0)?.following(), given.times(1, 1)?),
        SYS_utime => {
            let [accessed, modified] = given.caller.numbers(given.values[1])?;
            set(given.path(0)?.following(), times([accessed, 0, modified, 0]))
        }
        _ => return Err(Errno::NOSYS),
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn decode_older(_: c_long, _: &Arguments) -> Result<Request> {
    Err(Errno::NOSYS)
}

fn open(file: PathArgument, flags: i32, mode: u32) -> Request {
    let flags = OFlags::from_bits_retain(flags as u32);
    let follows_link = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
    Request::Open { file: PathArgument { follows_link, ..file }, flags, mode }
}

fn rename(from: PathArgument, to: PathArgument, flags: u32) -> Request {
    Request::Rename { from, to, flags: RenameFlags::from_bits_retain(flags) }
}

fn times([accessed, accessed_nanos, modified, modified_nanos]: [i64; 4]) -> Attribute {
    Attribute::Times(Timestamps {
        last_access: Timespec { tv_sec: accessed, tv_nsec: accessed_nanos },
        last_modification: Timespec { tv_sec: modified, tv_nsec: modified_nanos },
    })
}

impl PathArgument {
    fn following(self) -> PathArgument {
        PathArgument { follows_link: true, ..self }
    }

    fn with_flags(self, flags: i32, follows_link: bool) -> PathArgument {
        let path = self.path.filter(|path| !path.is_empty() || flags & AT_EMPTY_PATH == 0);
        PathArgument { start: self.start, path, follows_link }
    }
}

impl Arguments {
    fn int(&self, place: usize) -> i32 {
        self.values[place] as i32
    }

    fn unsigned(&self, place: usize) -> u32 {
        self.values[place] as u32
    }

    fn text(&self, place: usize) -> Result<Vec<u8>> {
        self.caller.text(self.values[place])
    }

    fn descriptor(&self, place: usize) -> PathArgument {
        PathArgument { start: self.int(place), path: None, follows_link: false }
    }

    fn path(&self, place: usize) -> Result<PathArgument> {
        Ok(PathArgument { start: AT_FDCWD, path: Some(self.text(place)?), follows_link: false })
    }

    fn at(&self, start: usize, path: usize) -> Result<PathArgument> {
        Ok(PathArgument { start: self.int(start), ..self.path(path)? })
    }

    fn at_with_flags(&self, start: usize, path: usize, flags: usize) -> Result<PathArgument> {
        let flags = self.int(flags);
        Ok(self.at(start, path)?.with_flags(flags, flags & AT_SYMLINK_NOFOLLOW == 0))
    }

    fn owner(&self, place: usize) -> Attribute {
        Attribute::Owner { user: self.unsigned(place), group: self.unsigned(place + 1) }
    }

    /// Two times, each in seconds and in fractions of `nanoseconds`. A null pointer means now.
    fn times(&self, place: usize, nanoseconds: i64) -> Result<Attribute> {
        if self.values[place] == 0 {
            return Ok(times([0, UTIME_NOW, 0, UTIME_NOW]));
        }
        let [accessed, first, modified, second] = self.caller.numbers(self.values[place])?;
        Ok(times([accessed, first.saturating_mul(nanoseconds), modified, second.saturating_mul(nanoseconds)]))
    }

    fn extended(&self) -> Result<Attribute> {
        if self.values[3] > MAX_XATTR_BYTES {
            return Err(Errno::TOOBIG);
        }
        let value = self.caller.bytes(self.values[2], self.values[3] as usize)?;
        Ok(Attribute::Extended {
            name: self.text(1)?,
            value,
            flags: XattrFlags::from_bits_retain(self.unsigned(4)),
        })
    }
}
