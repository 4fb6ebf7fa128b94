//! Where pages are kept. Everything above this trait is the same for every backend.

mod archive;
mod folder;
mod watch;

use std::io;
use std::path::Path;
use std::sync::Arc;

use archive::Archive;
use folder::Folder;

use crate::path;

pub const MAX_PAGES: usize = 1_000_000;

/// Told the path of a page or folder in which something changed.
pub type OnChange = Arc<dyn Fn(String) + Send + Sync>;

pub trait Store: Send + Sync {
    /// The pages at or below `scope`, in any order, without hidden or ignored ones.
    ///
    /// A scope that does not exist is empty. A store that cannot be reached is an error, never empty.
    fn list(&self, scope: &str) -> io::Result<Listing>;

    /// The bytes of a listed page, up to [`crate::page::MAX_PAGE_BYTES`].
    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>>;

    /// Starts to report changes to whatever is listed from now on, if the backend can.
    fn watch(&self, _on_change: OnChange) {}

    /// Waits until each change made so far has been reported, and says whether that is certain.
    fn flush_reports(&self) -> bool {
        false
    }

    /// The visible files that are no pages, and the folders. `None` if the backend cannot tell.
    fn attachments(&self) -> io::Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Whether something may have changed since the last full listing without being reported. Must be cheap.
    fn may_have_changed(&self) -> bool;

    /// Obsidian reads Markdown links more loosely than other tools do.
    fn is_obsidian_vault(&self) -> bool {
        false
    }

    /// Tells this store from any other that shares an index folder.
    fn identity(&self) -> String;
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub path: String,
    /// Differs whenever the content may.
    pub stamp: u64,
    pub size: u64,
    /// Where the content really is, if the page is a link to another.
    pub location: Option<String>,
}

impl Entry {
    pub fn location(&self) -> &str {
        self.location.as_deref().unwrap_or(&self.path)
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// What could not be listed: its path, and the rest of a sentence about it.
    pub warnings: Vec<(String, String)>,
    /// Only for [`Store::attachments`].
    pub attachments: Vec<String>,
}

impl Listing {
    pub fn append(&mut self, other: Listing) {
        self.entries.extend(other.entries);
        self.warnings.extend(other.warnings);
        self.attachments.extend(other.attachments);
    }

    fn check_size(&self) -> io::Result<()> {
        if self.entries.len().max(self.attachments.len() / 10) > MAX_PAGES {
            Err(io::Error::other(format!("it has over {MAX_PAGES} pages")))
        } else {
            Ok(())
        }
    }
}

/// The store of a local folder or archive. It only checks that there is one.
pub fn open_local(root: &Path) -> io::Result<Box<dyn Store>> {
    let root = std::path::absolute(root)?;
    match root.metadata()? {
        found if found.is_dir() => Ok(Box::new(Folder::new(root))),
        found if found.is_file() && names_an_archive(&root) => Ok(Box::new(Archive::new(root)?)),
        _ => Err(io::Error::other("it is neither a folder nor a .zip or .okt archive")),
    }
}

pub fn names_an_archive(root: &Path) -> bool {
    root.extension()
        .is_some_and(|extension| ["zip", "okt"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// The main wiki of a server that has only mounts.
pub struct Empty;

impl Store for Empty {
    fn list(&self, _: &str) -> io::Result<Listing> {
        Ok(Listing::default())
    }

    fn read(&self, _: &Entry) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn may_have_changed(&self) -> bool {
        false
    }

    fn identity(&self) -> String {
        String::new()
    }
}

/// The change time catches tools that restore the modification time, such as `cp -p` and `rsync`.
fn stamp(metadata: &cap_std::fs::Metadata) -> u64 {
    #[cfg(unix)]
    let facts = {
        use cap_std::fs::MetadataExt;
        (metadata.len(), metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let facts = (metadata.len(), metadata.modified().ok().map(|time| time.into_std()));
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    std::hash::Hash::hash(&facts, &mut hasher);
    hasher.digest()
}

/// Whether a tool could be given this name back unchanged.
pub fn is_addressable(name: &str) -> bool {
    !name.contains(|c: char| c.is_control() || c == '\\')
        && name.len() < common::confined::MAX_PATH_BYTES - 100
}

fn unaddressable(folder: &str, name: &str) -> (String, String) {
    let problem =
        "is skipped: its path is too long, is not UTF-8, or holds a control character or a backslash";
    (path::join(folder, &name.escape_debug().to_string()), problem.to_owned())
}
