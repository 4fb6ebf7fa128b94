//! Writing files so that they survive a power cut, and keep all that was not to be changed.
//!
//! A file is replaced by rename where a new file can be given everything that the old one has. Otherwise it is
//! written in place, behind a journal.

mod attributes;
pub mod in_place;
mod journal;

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub use attributes::Attributes;
use cap_std::fs::{Dir, Metadata, OpenOptions};
pub use journal::{folders as journal_folders, recover};

use crate::confined::open_within;

/// Creates and syncs a file that does not exist yet.
pub fn create(dir: &Dir, path: &str, bytes: &[u8]) -> io::Result<()> {
    create_unsynced(dir, path.as_ref(), bytes, Access::Usual)?.sync_all()
}

/// Creates and syncs a file with the attributes of another. False if this user cannot give it all of them.
pub fn create_like(dir: &Dir, path: impl AsRef<Path>, bytes: &[u8], like: &Attributes) -> io::Result<bool> {
    // Nobody else may open it before it has its mode.
    let file = create_unsynced(dir, path.as_ref(), bytes, Access::Private)?;
    let is_exact = like.give_to(&file)?;
    file.sync_all().map(|()| is_exact)
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn create_unsynced(dir: &Dir, path: &Path, bytes: &[u8], access: Access) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, access.mode());
    let mut file = dir.open_with(path, options.write(true).create_new(true))?.into_std();
    file.write_all(bytes)?;
    Ok(file)
}

/// Who may read a new file. One that is replaced keeps its own permissions.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Usual,
    Private,
}

#[cfg(unix)]
impl Access {
    fn mode(self) -> u32 {
        if self == Access::Private { 0o600 } else { 0o666 }
    }
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn options(access: Access) -> std::fs::OpenOptions {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, access.mode());
    options.write(true);
    options
}

/// A link stays, and its target is meant.
fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

/// The file beside `path` by which its writers keep each other out.
pub fn lock_file_of(path: &Path) -> io::Result<File> {
    // Its caller is about to read `path`. A journal that cannot be rolled back only stops a write in place.
    let _ = recover();
    options(Access::Private).create(true).open(real(path)?.with_added_extension("lock"))
}

/// `path` has its old bytes or its new ones, whatever happens. A device or a pipe is only written to.
pub fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    replace_through(path, &format!("{}.tmp", unique_name()), bytes, access)
}

/// Threads share a process id, and so do containers.
fn unique_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

/// Does what [`replace`] does, with a given ending for the draft. Under a lock one name will do, and a write clears
/// what a crash left.
pub fn replace_through(path: &Path, ending: &str, bytes: &[u8], access: Access) -> io::Result<()> {
    if path.metadata().is_ok_and(|old| !old.is_file()) {
        return std::fs::write(path, bytes);
    }
    let real = real(path)?;
    let (folder, name) = real.parent().zip(real.file_name()).ok_or(ErrorKind::InvalidFilename)?;
    let dir = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    let draft = Path::new(name).with_added_extension(ending);
    Target { dir: &dir, path: name.as_ref(), real: &real, draft: &draft, access }
        .replace(bytes, || true)
        .map(drop)
}

/// A file to create or replace, below an open folder.
pub struct Target<'a> {
    pub dir: &'a Dir,
    /// Its path from `dir`.
    pub path: &'a Path,
    /// Its absolute path, by which a recovery finds it.
    pub real: &'a Path,
    /// A path from `dir`, on the same disk, that is free for the new content.
    pub draft: &'a Path,
    pub access: Access,
}

/// How an attempt to replace a file by rename has ended.
enum Swap {
    Done,
    Overtaken,
    /// A rename would lose something, or is not allowed.
    Unfit,
}

impl Target<'_> {
    /// False, with nothing changed, if `is_current` fails at the last moment.
    pub fn replace(&self, bytes: &[u8], is_current: impl Fn() -> bool) -> io::Result<bool> {
        let old = match self.dir.symlink_metadata(self.path) {
            Ok(old) if old.is_file() => Some(Attributes::of(&open_within(self.dir, self.path)?)?),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => None,
        };
        let _ = self.dir.remove_file(self.draft);
        let swap = self.swap(bytes, old.as_ref(), &is_current);
        let _ = self.dir.remove_file(self.draft);
        match swap {
            Ok(Swap::Done) => {
                let folder = self.path.parent().unwrap_or("".as_ref());
                return sync_folder(self.dir, &folder.to_string_lossy()).map(|()| true);
            }
            Ok(Swap::Overtaken) => return Ok(false),
            Ok(Swap::Unfit) => {}
            Err(error) if old.is_some() && forbids_only_a_rename(&error) => {}
            Err(error) => return Err(error),
        }
        journal::write(&in_place::open(self.dir, self.path)?, self.real, bytes, is_current)
    }

    fn swap(
        &self,
        bytes: &[u8],
        old: Option<&Attributes>,
        is_current: impl Fn() -> bool,
    ) -> io::Result<Swap> {
        match old {
            None => create_unsynced(self.dir, self.draft, bytes, self.access)?.sync_all()?,
            Some(old) => {
                // Nobody gives this program's own files an ACL, so they are renamed even where none can be seen.
                let is_ours = self.real.starts_with(crate::home::folder()) && !old.has_other_names();
                if !(old.allow_rename() || is_ours) || !create_like(self.dir, self.draft, bytes, old)? {
                    return Ok(Swap::Unfit);
                }
            }
        }
        if !is_current() {
            return Ok(Swap::Overtaken);
        }
        self.dir.rename(self.draft, self.dir, self.path).map(|()| Swap::Done)
    }
}

/// A writable file may lie in a folder that is not, or be mounted into a container by itself.
fn forbids_only_a_rename(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy | CrossesDevices)
}

/// Whether two paths below `dir` are hard links to one file.
pub fn is_same_file(dir: &Dir, first: &str, second: &str) -> bool {
    use cap_fs_ext::MetadataExt;
    let identity = |path| {
        let metadata = Metadata::from_file(&open_within(dir, path).ok()?).ok()?;
        Some((metadata.dev(), metadata.ino()))
    };
    identity(first).is_some_and(|first| identity(second) == Some(first))
}

/// Makes `folder` and its parents, open to this user alone.
pub fn private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

pub fn sync_folder_at(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Makes the names in a folder last. Windows has no such call, and needs none.
pub fn sync_folder(dir: &Dir, path: &str) -> io::Result<()> {
    if cfg!(unix) { dir.open(if path.is_empty() { "." } else { path })?.sync_all() } else { Ok(()) }
}

/// Opens a file or folder to those who may write in `folder`, and to nobody else, as far as that is allowed.
pub fn share_with_writers(file: &File, folder: &Metadata) {
    take_owner(file, folder);
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let writers = cap_std::fs::MetadataExt::mode(folder) & 0o222 | 0o200;
        let is_folder = file.metadata().is_ok_and(|own| own.is_dir());
        let mode = writers | writers << 1 | if is_folder { writers >> 1 } else { 0 };
        let _ = file.set_permissions(std::fs::Permissions::from_mode(mode));
    }
}

#[cfg(unix)]
fn take_owner(file: &File, like: &Metadata) {
    use std::os::unix::fs::fchown;

    use cap_std::fs::MetadataExt;
    // Only root may give a file away, while a member of its group may keep that.
    let _ =
        fchown(file, Some(like.uid()), Some(like.gid())).or_else(|_| fchown(file, None, Some(like.gid())));
}

#[cfg(not(unix))]
fn take_owner(_: &File, _: &Metadata) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_replace_one_file_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..20).for_each(|_| replace(&path, b"whole", Access::Usual).unwrap()));
            }
        });
        assert_eq!(std::fs::read(&path).unwrap(), b"whole");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
