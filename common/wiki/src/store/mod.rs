//! Where pages are kept. Everything above this trait is the same for every backend.

mod archive;
mod bundled;
mod folder;
pub mod icloud;
mod mirrored;
mod objects;
mod watch;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use archive::Archive;
pub use bundled::Bundled;
use common::confined::RelativePath;
use common::ignores::Ignores;
pub use folder::Folder;
pub use mirrored::Mirrored;
pub use objects::Objects;

use crate::bundle::Bundle;
use crate::graph::Ties;
use crate::page::MAX_PAGE_BYTES;
use crate::path;

pub const MAX_PAGES: usize = 1_000_000;

/// A network disk accepts watches and then reports nothing, so a call this late also starts a scan.
const RESCAN_AFTER: Duration = Duration::from_secs(30);
const WAITING_THREADS: usize = 16;

/// Told the path of a page or folder in which something changed.
pub type OnChange = Arc<dyn Fn(String) + Send + Sync>;

pub trait Store: Send + Sync {
    /// Does now what its first use would have to do.
    fn prepare(&self) -> io::Result<()> {
        Ok(())
    }

    /// The pages at or below `scope`, in any order, without hidden or ignored ones.
    ///
    /// A scope that does not exist is empty. A store that cannot be reached is an error, never empty.
    fn list(&self, scope: &str) -> io::Result<Listing>;

    /// The same without going by a bundle, where it can.
    fn list_now(&self, scope: &str) -> io::Result<Listing> {
        self.list(scope)
    }

    /// For more scopes than this, a whole listing is quicker.
    fn max_scopes(&self) -> usize {
        usize::MAX
    }

    /// The bytes of a listed page, up to [`crate::page::MAX_PAGE_BYTES`].
    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>>;

    /// The outer error is for a store that has failed as a whole.
    fn read_all(&self, entries: &[Entry]) -> io::Result<Vec<io::Result<Vec<u8>>>> {
        let read = |entry| match self.read(entry) {
            Err(error) if is_shortage(&error) => Err(error),
            outcome => Ok(outcome),
        };
        entries.iter().map(read).collect()
    }

    /// The page at exactly this path, as it is now.
    fn fetch(&self, page: &str) -> io::Result<Option<(Entry, Vec<u8>)>> {
        list_and_read(self, page)
    }

    /// The exact bytes of a visible file of any kind.
    fn read_file(&self, _path: &str, _limit: u64) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    /// When a page was last written, if the backend can tell cheaply.
    fn changed_at(&self, _page: &str) -> Option<jiff::Timestamp> {
        None
    }

    /// Differs whenever its `graph.json` does. `None` if it has none.
    fn graph_stamp(&self) -> Option<u64> {
        None
    }

    fn graph_file(&self) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    /// What it has taken out of a page, and the graph may still use.
    fn ties(&self, _page: &str) -> Option<Arc<Ties>> {
        None
    }

    /// The bundle that it lists its pages from.
    fn bundle(&self) -> io::Result<Option<Arc<Bundle>>> {
        Ok(None)
    }

    /// Whether the segments of that bundle hold the pages as this store shows them.
    fn may_adopt_segments(&self) -> bool {
        true
    }

    fn on_new_bundle(&self, _on_change: OnChange) {}

    /// What each answer should say about the state of this store.
    fn notice(&self) -> Option<String> {
        None
    }

    /// If it is on another machine: a count that grows while that answers.
    fn answers(&self) -> Option<u64> {
        None
    }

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

    /// Whether `path` is a visible folder, in a backend where a folder can be empty.
    fn has_folder(&self, _path: &str) -> bool {
        false
    }

    /// Whether something may have changed since the last full listing without being reported. Must be cheap.
    fn may_have_changed(&self) -> bool;

    /// A call this long after a whole listing starts the next, and does not wait for it.
    fn rescan_after(&self) -> Duration {
        RESCAN_AFTER
    }

    /// Obsidian reads Markdown links more loosely than other tools do.
    fn is_obsidian_vault(&self) -> bool {
        false
    }

    /// Tells this store from any other that shares an index folder.
    fn identity(&self) -> String;
}

pub fn list_and_read(store: &(impl Store + ?Sized), page: &str) -> io::Result<Option<(Entry, Vec<u8>)>> {
    let Some(entry) = store.list(page)?.entries.into_iter().find(|entry| entry.path == page) else {
        return Ok(None);
    };
    if entry.size > MAX_PAGE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    match store.read(&entry) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some((entry, bytes?))),
    }
}

/// Runs parallel `work` on threads that can afford to wait for `store`, so that searches keep theirs.
pub fn while_waiting<T: Send>(store: &dyn Store, work: impl FnOnce() -> T + Send) -> T {
    static THREADS: LazyLock<Option<rayon::ThreadPool>> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(WAITING_THREADS).build().ok());
    match store.answers().and_then(|_| THREADS.as_ref()) {
        Some(threads) => threads.install(work),
        None => work(),
    }
}

/// Whether the process or the machine is out of file handles or memory, which says nothing about any one file.
pub fn is_shortage(error: &io::Error) -> bool {
    // ENFILE and EMFILE, or ERROR_TOO_MANY_OPEN_FILES. They have no `ErrorKind`.
    const NO_HANDLES: &[i32] = if cfg!(windows) { &[4] } else { &[23, 24] };
    error.kind() == io::ErrorKind::OutOfMemory
        || error.raw_os_error().is_some_and(|code| NO_HANDLES.contains(&code))
}

/// Whether trying again may work though the file has not changed, as after a fault of a network disk.
pub fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::{
        ConnectionAborted, ConnectionReset, HostUnreachable, Interrupted, NetworkDown, NetworkUnreachable,
        NotConnected, ResourceBusy, StaleNetworkFileHandle, TimedOut, WouldBlock,
    };
    // EIO, or ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION.
    const CODES: &[i32] = if cfg!(windows) { &[32, 33] } else { &[5] };
    is_shortage(error)
        || error.raw_os_error().is_some_and(|code| CODES.contains(&code))
        || matches!(error.kind(), Interrupted | WouldBlock | TimedOut | ResourceBusy | StaleNetworkFileHandle)
        || icloud::is_not_downloaded(error)
        || matches!(error.kind(), NotConnected | ConnectionAborted | ConnectionReset)
        || matches!(error.kind(), HostUnreachable | NetworkDown | NetworkUnreachable)
}

/// The error that a store wants a client to get as it is.
pub fn own_error(error: &io::Error) -> Option<common::Error> {
    error.get_ref()?.downcast_ref().cloned()
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub path: String,
    /// Differs whenever the content may.
    pub stamp: u64,
    /// 0 if only reading it can tell.
    pub size: u64,
    /// Where the content really is, if the page is a link to another.
    pub location: Option<String>,
}

impl Entry {
    pub fn location(&self) -> &str {
        self.location.as_deref().unwrap_or(&self.path)
    }
}

/// What could not be listed: its path, and the rest of a sentence about it.
pub type Warnings = Vec<(String, String)>;

#[derive(Debug, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    pub warnings: Warnings,
    /// Those of the warnings' paths whose fault is transient.
    pub unreached: Vec<String>,
    /// Only for [`Store::attachments`].
    pub attachments: Vec<String>,
}

impl Listing {
    pub fn append(&mut self, other: Listing) {
        self.entries.extend(other.entries);
        self.warnings.extend(other.warnings);
        self.unreached.extend(other.unreached);
        self.attachments.extend(other.attachments);
    }

    /// Notes why `path` cannot be `verb`, unless it is gone. A shortage is the failure of the whole listing.
    pub fn note_failure(&mut self, path: String, verb: &str, error: io::Error) -> io::Result<()> {
        if is_shortage(&error) {
            return Err(error);
        }
        if is_transient(&error) {
            self.unreached.push(path.clone());
        }
        if error.kind() != io::ErrorKind::NotFound {
            self.warnings.push((path, format!("cannot be {verb}: {error}")));
        }
        Ok(())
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

/// For rules that were read below the root `/`.
fn is_ignored(rules: &Ignores, file: &str) -> bool {
    let file = Path::new("/").join(file);
    !rules.is_empty() && file.ancestors().any(|step| rules.hide(step, step != file))
}

/// Those of `files` that are no pages, and the folders of all.
fn attachments_among<'f>(files: impl Iterator<Item = &'f str>) -> Vec<String> {
    let all: BTreeSet<_> = files.flat_map(path::ancestors).filter(|path| !path::is_page(path)).collect();
    all.into_iter().map(str::to_owned).collect()
}

/// Whether a path from elsewhere is written as a folder would list it.
fn is_plain(path: &str) -> bool {
    is_addressable(path) && RelativePath::parse(path).is_ok_and(|parsed| parsed.as_str() == path)
}

pub fn is_page_path(page: &str) -> bool {
    is_plain(page) && path::is_page(page) && !path::has_dot_name(page)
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
