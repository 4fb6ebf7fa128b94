//! What a file has besides its content, on Linux.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, listxattr, setxattr};

#[derive(Debug, PartialEq)]
pub struct Attributes {
    mode: u32,
    owner: (u32, u32),
    extended: BTreeMap<String, Vec<u8>>,
}

impl Attributes {
    pub fn of(path: &Path) -> Attributes {
        let metadata = path.metadata().unwrap();
        let mut names = [0; 1024];
        let length = listxattr(path, &mut names[..]).unwrap();
        let extended = str::from_utf8(&names[..length]).unwrap().split_terminator('\0').map(|name| {
            let mut value = [0; 1024];
            let length = getxattr(path, name, &mut value[..]).unwrap();
            (name.to_owned(), value[..length].to_vec())
        });
        Attributes {
            mode: metadata.mode(),
            owner: (metadata.uid(), metadata.gid()),
            extended: extended.collect(),
        }
    }
}

/// Lets user 1234 read and write, and not the group. `kind` is `access`, or `default` for a folder's new files.
pub fn set_acl(path: &Path, kind: &str) {
    const VERSION: u32 = 2;
    // The tag, the rights and the id, for the owner, a named user, the group, the mask and the others.
    let entries: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 6, 1234), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let mut acl = VERSION.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        acl.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    setxattr(path, format!("system.posix_acl_{kind}"), &acl, XattrFlags::empty()).unwrap();
}

/// Gives a file an ACL, an extended attribute and, as root, another owner.
pub fn decorate(path: &Path) -> Attributes {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600)).unwrap();
    setxattr(path, "user.origin", b"mail", XattrFlags::empty()).unwrap();
    set_acl(path, "access");
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(path, Some(4321), Some(4321)).unwrap();
    }
    Attributes::of(path)
}
