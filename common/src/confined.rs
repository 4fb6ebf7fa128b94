//! Paths that cannot leave a folder.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

use crate::text::quoted;
use crate::{Code, Error, Result};

pub const MAX_PATH_BYTES: usize = 2048;

/// A path below a root: `/` between segments, and none of them empty, `.` or `..`. The root is `""`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelativePath(String);

impl RelativePath {
    /// Reads a path as people type it. A leading `/` means the root, and `\` also separates.
    pub fn parse(typed: &str) -> Result<Self> {
        if typed.len() > MAX_PATH_BYTES {
            return Err(Error::new(Code::TOO_LARGE, format!("A path has at most {MAX_PATH_BYTES} bytes.")));
        }
        if typed.contains(char::is_control) {
            return Err(Error::argument("A path cannot hold control characters."));
        }
        let segments: Vec<_> =
            typed.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | ".")).collect();
        if segments.contains(&"..") {
            let message = format!("{} holds `..`. Give the path from the root down.", quoted(typed));
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        Ok(RelativePath(segments.join("/")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// An open folder. Whatever is reached through it lies inside it, even if links are swapped meanwhile.
pub struct Root {
    dir: Dir,
    real: PathBuf,
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Root> {
        let real = path.canonicalize()?;
        Ok(Root { dir: Dir::open_ambient_dir(&real, cap_std::ambient_authority())?, real })
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    /// The root's own path, with links resolved.
    pub fn path(&self) -> &Path {
        &self.real
    }

    /// Where `path` leads once links are followed, or `None` if that is outside the root.
    pub fn resolve(&self, path: &str) -> io::Result<Option<RelativePath>> {
        let real = self.real.join(path).canonicalize()?;
        let inside = real.strip_prefix(&self.real).ok().and_then(Path::to_str);
        Ok(inside.and_then(|inside| RelativePath::parse(inside).ok()))
    }

    /// A folder, opened, and what is in it.
    pub fn children(&self, folder: &str) -> io::Result<(Dir, Vec<Child>)> {
        let dir = open_folder(&self.dir, if folder.is_empty() { "." } else { folder })?;
        children_of(&dir).map(|children| (dir, children))
    }

    pub fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        read_within(&self.dir, path, limit)
    }
}

/// Opens a file or folder for reading. It follows no final link and never waits on a pipe.
pub fn open_within(dir: &Dir, path: impl AsRef<Path>) -> io::Result<std::fs::File> {
    let mut options = OpenOptions::new();
    Ok(dir
        .open_with(path, options.read(true).follow(FollowSymlinks::No).nonblock(true).maybe_dir(true))?
        .into_std())
}

pub fn open_folder(dir: &Dir, path: impl AsRef<Path>) -> io::Result<Dir> {
    open_within(dir, path).map(Dir::from_std_file)
}

/// Reads a regular file of at most `limit` bytes.
pub fn read_within(dir: &Dir, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_within(dir, path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    read_limited(file, metadata.len(), limit)
}

pub struct Child {
    pub name: OsString,
    /// `None` for a link or a special file, and where the file system does not say.
    pub is_folder: Option<bool>,
}

/// `Dir::entries` opens the folder twice more, which is a fifth of the time to list a large tree.
#[cfg(target_os = "linux")]
pub fn children_of(dir: &Dir) -> io::Result<Vec<Child>> {
    use std::os::unix::ffi::OsStringExt;

    use rustix::fs::{FileType, RawDir};
    let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
    let (mut entries, mut children) = (RawDir::new(dir, &mut buffer), Vec::new());
    while let Some(entry) = entries.next().transpose()? {
        let (name, kind) = (entry.file_name().to_bytes(), entry.file_type());
        if !matches!(name, b"." | b"..") {
            let is_folder = matches!(kind, FileType::Directory | FileType::RegularFile)
                .then_some(kind == FileType::Directory);
            children.push(Child { name: OsString::from_vec(name.to_vec()), is_folder });
        }
    }
    Ok(children)
}

#[cfg(not(target_os = "linux"))]
pub fn children_of(dir: &Dir) -> io::Result<Vec<Child>> {
    dir.entries()?.map(|entry| Ok(Child { name: entry?.file_name(), is_folder: None })).collect()
}

/// Reads a file that the operator named, wherever it is, of at most `limit` bytes.
pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    read_limited(&file, file.metadata()?.len(), limit)
}

/// Reads to the end, counting the bytes, since `declared` may be out of date or a lie.
pub fn read_limited(source: impl Read, declared: u64, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than {limit} bytes"));
    if declared > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(declared as usize + 1);
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_paths_are_normalised_and_climbing_is_refused() {
        assert_eq!(RelativePath::parse("/a//./b\\c.md").unwrap().as_str(), "a/b/c.md");
        for path in ["..", "a/../b", "a\\..\\b", "a\0b"] {
            assert!(RelativePath::parse(path).is_err(), "{path}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn nothing_outside_the_root_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let inside = folder.path().join("data");
        std::fs::create_dir(&inside).unwrap();
        std::fs::write(folder.path().join("secret"), "secret").unwrap();
        std::fs::write(inside.join("a"), "four").unwrap();
        std::os::unix::fs::symlink(folder.path(), inside.join("up")).unwrap();
        std::os::unix::fs::symlink(inside.join("a"), inside.join("same")).unwrap();

        let root = Root::open(&inside).unwrap();
        assert_eq!(root.read("a", 4).unwrap(), b"four");
        assert_eq!(root.read("a", 3).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
        assert!(root.read("up/secret", 99).is_err() && root.read("../secret", 99).is_err());
        assert_eq!(root.resolve("up/secret").unwrap(), None);
        assert_eq!(root.resolve("same").unwrap().unwrap().as_str(), "a");
    }
}
