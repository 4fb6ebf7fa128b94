//! Writing files so that they survive a power cut.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions};

/// Creates and syncs a file that does not exist yet, with the mode and, if that is allowed, the owner of `like`.
pub fn create(dir: &Dir, path: &str, bytes: &[u8], like: Option<&Metadata>) -> io::Result<()> {
    let mut options = OpenOptions::new();
    // Nobody else may open it before it has its mode.
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, if like.is_some() { 0o600 } else { 0o666 });
    let mut file = dir.open_with(path, options.write(true).create_new(true))?.into_std();
    file.write_all(bytes)?;
    if let Some(like) = like {
        take_owner(&file, like);
        file.set_permissions(like.permissions().into_std(&file)?)?;
    }
    file.sync_all()
}

/// Who may read a new file. One that is replaced keeps its mode.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Usual,
    Private,
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn options(access: Access) -> std::fs::OpenOptions {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if access == Access::Private { 0o600 } else { 0o666 },
    );
    options.write(true);
    options
}

/// A link stays, and its target is meant.
fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

/// The file beside `path` by which its writers keep each other out.
pub fn lock_file_of(path: &Path) -> io::Result<File> {
    options(Access::Private).create(true).open(real(path)?.with_added_extension("lock"))
}

/// `path` has its old bytes or its new ones, whatever happens. A device or a pipe is only written to.
pub fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    // Threads share a process id, and so do containers.
    let unique = RandomState::new().hash_one(());
    replace_through(path, &format!("{unique:016x}.tmp"), bytes, access)
}

/// The same, with the ending of its draft. Under a lock one name will do, and a write clears what a crash left.
pub fn replace_through(path: &Path, ending: &str, bytes: &[u8], access: Access) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return std::fs::write(path, bytes);
    }
    let real = real(path)?;
    let draft = real.with_added_extension(ending);
    let _ = std::fs::remove_file(&draft);
    let write = || {
        let mut file =
            options(if old.is_some() { Access::Private } else { access }).create_new(true).open(&draft)?;
        file.write_all(bytes)?;
        old.as_ref().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.sync_all()?;
        std::fs::rename(&draft, &real)
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
    real.parent().map_or(Ok(()), sync_folder_at)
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
