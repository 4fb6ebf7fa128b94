//! What a file has besides its content: its mode, owner, ACL, extended attributes and other names.

use std::fs::{File, Metadata};
use std::io;

/// Only on Linux is an ACL an extended attribute. Elsewhere a file may have one that cannot be seen here.
const SEES_ACLS: bool = cfg!(target_os = "linux");

pub struct Attributes {
    metadata: Metadata,
    /// `None` if they cannot all be read.
    #[cfg_attr(not(unix), expect(dead_code))]
    extended: Option<extended::List>,
}

impl Attributes {
    pub fn of(file: &File) -> io::Result<Attributes> {
        Ok(Attributes { metadata: file.metadata()?, extended: extended::read(file).ok() })
    }

    /// Whether the file has hard links, which a rename would leave with the old content.
    pub fn has_other_names(&self) -> bool {
        #[cfg(unix)]
        return std::os::unix::fs::MetadataExt::nlink(&self.metadata) > 1;
        #[cfg(not(unix))]
        false
    }

    /// Whether a copy that `give_to` has made exact can take the file's place with nothing lost.
    pub fn allow_rename(&self) -> bool {
        SEES_ACLS && !self.has_other_names()
    }

    /// Gives `file` as many of them as this user may, and says whether that was all.
    #[cfg(unix)]
    pub(super) fn give_to(&self, file: &File) -> io::Result<bool> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

        let (owner, group) = (self.metadata.uid(), self.metadata.gid());
        // Only root may give a file away, while a member of its group may keep that.
        let _ = fchown(file, Some(owner), Some(group)).or_else(|_| fchown(file, None, Some(group)));
        let has_extended = self.extended.as_ref().is_some_and(|list| extended::write(file, list).is_ok());
        let copy = file.metadata()?;
        let mut mode = self.metadata.mode() & 0o7777;
        // With an ACL, the group's bits are its mask. Without it, or for another group, they would let more people in.
        if !has_extended || copy.gid() != group {
            mode &= !0o070 | (mode & 0o007) << 3;
        }
        if copy.mode() & 0o7777 != mode {
            file.set_permissions(std::fs::Permissions::from_mode(mode))?;
        }
        Ok(has_extended && copy.uid() == owner && copy.gid() == group)
    }

    #[cfg(not(unix))]
    pub(super) fn give_to(&self, file: &File) -> io::Result<bool> {
        file.set_permissions(self.metadata.permissions()).map(|()| true)
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod extended {
    use std::collections::BTreeMap;
    use std::fs::File;
    use std::io;

    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
    use rustix::io::Errno;

    /// The values by name.
    pub type List = BTreeMap<Vec<u8>, Vec<u8>>;

    /// Linux allows no longer value, and no longer list of names.
    const MAX_BYTES: usize = 64 << 10;
    /// These vouch for the old content, and the kernel drops or renews them at any write.
    const OF_THE_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

    pub fn read(file: &File) -> io::Result<List> {
        let mut names = vec![0; MAX_BYTES];
        let length = match flistxattr(file, &mut names[..]) {
            Err(Errno::NOTSUP) => 0,
            length => length?,
        };
        let mut list = List::new();
        for name in names[..length].split(|byte| *byte == 0) {
            if !name.is_empty() && !OF_THE_CONTENT.contains(&name) {
                let mut value = vec![0; MAX_BYTES];
                let length = fgetxattr(file, name, &mut value[..])?;
                list.insert(name.to_vec(), value[..length].to_vec());
            }
        }
        Ok(list)
    }

    /// Leaves `file` with exactly `wanted`. A new file may have inherited an ACL or a label from its folder.
    pub fn write(file: &File, wanted: &List) -> io::Result<()> {
        let present = read(file)?;
        for name in present.keys().filter(|name| !wanted.contains_key(*name)) {
            fremovexattr(file, &name[..])?;
        }
        // `user.*` goes before `system.*`, since an ACL may take away the right to set it.
        for (name, value) in wanted.iter().rev().filter(|(name, value)| present.get(*name) != Some(*value)) {
            fsetxattr(file, &name[..], value, XattrFlags::empty())?;
        }
        Ok(())
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod extended {
    use std::fs::File;
    use std::io;

    pub struct List;

    pub fn read(_: &File) -> io::Result<List> {
        Ok(List)
    }

    #[cfg(unix)]
    pub fn write(_: &File, _: &List) -> io::Result<()> {
        Ok(())
    }
}
