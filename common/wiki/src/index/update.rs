//! Bringing a snapshot up to date with its store.

use std::collections::BTreeSet;
use std::io;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::slice::Chunks;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use tantivy::directory::OwnedBytes;

use super::kept::Kept;
use super::snapshot::LAST_SEEN;
use super::texts::Texts;
use super::writer::SegmentWriter;
use super::{Indexed, Part, Segment, Settings, Snapshot};
use crate::page::{MAX_PAGE_BYTES, Page};
use crate::path;
use crate::store::{Entry, Listing, Store};

/// Text in one segment. It bounds a writer's memory, and the time to rebuild one.
const MAX_SEGMENT_BYTES: u64 = 24 << 20;
/// Below this, a segment is not worth a thread of its own, or its share of each query's lookups.
const SMALL_SEGMENT_BYTES: u64 = 1 << 20;
const MAX_SMALL_SEGMENTS: usize = 8;
/// Neighbouring pages go to one thread, and so into one segment.
const BATCH: usize = 16;
/// For another machine: enough to be worth a request, and threads that index while others wait.
const REMOTE_BATCH: usize = 64;
const REMOTE_THREADS: usize = 4;
const GUESSED_PAGE_BYTES: u64 = 4096;

/// Pages read so far, and to be read, in the build that is running.
#[derive(Default)]
pub struct Progress {
    pub done: AtomicUsize,
    pub total: AtomicUsize,
}

pub struct Indexer {
    pub store: Arc<dyn Store>,
    pub progress: Progress,
    /// Why the index folder cannot be written.
    pub keep_failure: Mutex<Option<String>>,
    /// A bundle brings its own analysis.
    pub configured: Settings,
    pub index_dir: Option<PathBuf>,
    /// From builds that an outage cut short, so that the next need not start over.
    spare: Mutex<Vec<(Settings, Arc<Segment>)>>,
    /// The pages and folders that the latest build could not reach, for a reason that may pass.
    unreached: Mutex<BTreeSet<String>>,
    /// Top folders that are left out, since mounts have their names.
    shadowed: Vec<String>,
}

impl Indexer {
    pub fn new(
        store: Arc<dyn Store>,
        configured: Settings,
        index_dir: Option<&Path>,
        shadowed: Vec<String>,
    ) -> Indexer {
        Indexer {
            store,
            progress: Progress::default(),
            keep_failure: Mutex::default(),
            configured,
            index_dir: index_dir.filter(|_| !configured.is_catalogue).map(Path::to_owned),
            spare: Mutex::default(),
            unreached: Mutex::default(),
            shadowed,
        }
    }

    /// What should be looked at again, though no change to it is reported.
    pub fn unreached(&self) -> BTreeSet<String> {
        self.unreached.lock().clone()
    }

    fn kept(&self, settings: Settings) -> Option<Kept> {
        self.index_dir.as_ref().map(|folder| Kept::new(folder, &self.store.identity(), settings))
    }

    /// Removes each file of the index folder that holds any version of these pages. Its other pages are read again
    /// at the next start.
    pub fn remove_kept_with(&self, pages: &BTreeSet<String>, settings: Settings) -> io::Result<()> {
        self.kept(settings).map_or(Ok(()), |kept| kept.remove_with(pages))
    }

    /// A snapshot of the whole store. It reads only the pages that its bundle, `old` and the index folder lack.
    pub fn start(&self, old: Option<&Snapshot>) -> io::Result<Snapshot> {
        let bundle = self.store.bundle()?;
        let settings = bundle.as_ref().map_or(self.configured, |bundle| bundle.adopted_by(self.configured));
        let old = old.filter(|old| old.settings == settings);
        // Listing may wait for another machine, which rayon's threads must not.
        let (listing, kept) = std::thread::scope(|scope| {
            let loading =
                self.kept(settings).filter(|_| old.is_none()).map(|kept| scope.spawn(move || kept.load()));
            (self.store.list(""), loading.and_then(|loading| loading.join().ok()))
        });
        let mut segments: Vec<_> = kept.into_iter().flatten().map(Arc::new).collect();
        segments.extend(old.iter().flat_map(|old| &old.parts).map(|part| part.segment.clone()));
        let published = bundle
            .iter()
            .filter(|_| self.store.may_adopt_segments())
            .flat_map(|bundle| bundle.pages.iter().cloned());
        let mut base = Snapshot::default();
        base.settings = settings;
        let mut snapshot =
            self.reconcile(base, published.chain(segments.iter().flat_map(Segment::pages)), listing?, old)?;
        snapshot.generation = bundle.map(|bundle| bundle.generation.clone());
        self.remove_unused(segments.iter(), &snapshot);
        Ok(snapshot)
    }

    /// Looks again at `scopes`. A page named there is read even if its stamp is the same, since two writes
    /// can fall within one tick of the clock.
    pub fn refresh(&self, old: &Snapshot, mut scopes: BTreeSet<String>) -> io::Result<Snapshot> {
        let generation = self.store.bundle()?.map(|bundle| bundle.generation.clone());
        if generation != old.generation || self.has_adopted(old) {
            return self.start(Some(old));
        }
        let named = scopes.clone();
        scopes
            .extend(old.pages.iter().filter(|page| page.link_target.is_some()).map(|page| page.path.clone()));
        // A link that led nowhere may lead to a page by now.
        scopes.extend(old.skipped.keys().filter(|path| path::is_page(path)).cloned());
        scopes.extend(self.unreached());
        if scopes.len() > self.store.max_scopes() {
            scopes.insert(String::new());
        }
        let is_covered = |path: &str| {
            scopes.contains("") || path.match_indices('/').any(|(at, _)| scopes.contains(&path[..at]))
        };
        let mut listing = Listing::default();
        for scope in scopes.iter().filter(|scope| scope.is_empty() || !is_covered(scope)) {
            listing.append(self.store.list(scope)?);
        }
        let in_scope = |path: &str| scopes.contains(path) || is_covered(path);
        let (reusable, pages): (Vec<_>, Vec<_>) =
            old.pages.iter().cloned().partition(|page| in_scope(&page.path));
        let skipped = old
            .skipped
            .iter()
            .filter(|(path, _)| !in_scope(path))
            .map(|(path, why)| (path.clone(), why.clone()));
        let mut outside = Snapshot::default();
        (outside.pages, outside.skipped, outside.settings) = (pages, skipped.collect(), old.settings);

        let mut snapshot = self.reconcile(
            outside,
            reusable.into_iter().filter(|page| !named.contains(&page.path)),
            listing,
            Some(old),
        )?;
        snapshot.generation = generation;
        self.remove_unused(old.parts.iter().map(|part| &part.segment), &snapshot);
        Ok(snapshot)
    }

    fn has_adopted(&self, snapshot: &Snapshot) -> bool {
        snapshot.generation.is_some() && self.store.may_adopt_segments()
    }

    /// The pages to index again, so that segments stay few and mostly current.
    pub fn due_for_compaction(&self, snapshot: &Snapshot) -> BTreeSet<String> {
        if self.has_adopted(snapshot) {
            return BTreeSet::new();
        }
        let is_small = |part: &Part| part.live_bytes < SMALL_SEGMENT_BYTES;
        let is_hollow = |part: &Part| {
            let total: u64 = part.segment.records.iter().map(|record| record.size).sum();
            part.live_bytes * 2 < total
        };
        let too_many = snapshot.parts.iter().filter(|part| is_small(part)).count() > MAX_SMALL_SEGMENTS;
        let due: Vec<_> =
            snapshot.parts.iter().filter(|part| (too_many && is_small(part)) || is_hollow(part)).collect();
        let is_due = |page: &&Indexed| due.iter().any(|part| Arc::ptr_eq(&part.segment, &page.segment));
        snapshot.pages.iter().filter(is_due).map(|page| page.path.clone()).collect()
    }

    /// `base` plus the listed pages: from `reusable` where the stamp agrees (the first wins), else read anew. What
    /// cannot be reached just now stays as `old` has it.
    fn reconcile(
        &self,
        base: Snapshot,
        reusable: impl Iterator<Item = Indexed>,
        listing: Listing,
        old: Option<&Snapshot>,
    ) -> io::Result<Snapshot> {
        let (mut pages, mut skipped, settings) = (base.pages, base.skipped, base.settings);
        let mut reusable: Vec<_> = reusable.collect();
        reusable.extend(
            self.spare
                .lock()
                .iter()
                .filter(|(own, _)| *own == settings)
                .flat_map(|(_, segment)| segment.pages()),
        );
        let known: HashMap<_, _> =
            reusable.iter().rev().map(|page| ((page.path.as_str(), page.stamp), page)).collect();
        skipped.extend(listing.warnings);
        let mut unreached = BTreeSet::from_iter(listing.unreached);

        let mut unread = Vec::new();
        for entry in listing.entries {
            if let Some(folder) = self.shadowed.iter().find(|folder| path::is_within(&entry.path, folder)) {
                skipped.insert(folder.clone(), "is skipped: a mount has its name".to_owned());
            } else if let Some(&page) = known.get(&(entry.path.as_str(), entry.stamp)) {
                pages.push(page.clone());
            } else if entry.size > MAX_PAGE_BYTES {
                skipped.insert(
                    entry.path,
                    format!("is skipped: it is larger than {} MiB", MAX_PAGE_BYTES >> 20),
                );
            } else {
                unread.push(entry);
            }
        }
        unread.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut failure = None;
        for built in self.build(&unread, settings)? {
            pages.extend(built.segments.iter().flat_map(Segment::pages));
            skipped.extend(built.unread.warnings);
            unreached.extend(built.unread.unreached);
            self.spare.lock().extend(built.segments.into_iter().map(|segment| (settings, segment)));
            failure = failure.or(built.failure);
        }
        failure.map_or(Ok(()), Err)?;
        self.spare.lock().clear();
        for page in old.iter().filter(|_| !unreached.is_empty()).flat_map(|old| &old.pages) {
            if let Some(scope) = path::ancestors(&page.path).find(|scope| unreached.contains(*scope)) {
                pages.push(page.clone());
                skipped.insert(scope.to_owned(), LAST_SEEN.to_owned());
            }
        }
        *self.unreached.lock() = unreached;
        Ok(Snapshot::new(pages, skipped, settings, None))
    }

    /// Indexes `entries` on all cores. The threads are its own, so that what they allocated is freed with them.
    fn build(&self, entries: &[Entry], settings: Settings) -> io::Result<Vec<Built>> {
        self.progress.done.store(0, Ordering::Relaxed);
        self.progress.total.store(entries.len(), Ordering::Relaxed);
        let size = |entry: &Entry| if entry.size == 0 { GUESSED_PAGE_BYTES } else { entry.size };
        let bytes: u64 = entries.iter().map(size).sum();
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let (threads, batch) = match self.store.answers() {
            Some(_) => (cores.max(REMOTE_THREADS), REMOTE_BATCH),
            None => (cores, BATCH),
        };
        let threads = threads.min(bytes.div_ceil(2 * SMALL_SEGMENT_BYTES) as usize);
        let batches = Mutex::new(entries.chunks(batch));
        std::thread::scope(|scope| {
            let work = || self.build_from(&batches, settings);
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let outcomes = workers
                .into_iter()
                .map(|worker| worker.join().map_err(|_| io::Error::other("indexing failed")));
            outcomes.map(|outcome| outcome?.map_err(io::Error::other)).collect()
        })
    }

    fn build_from(&self, batches: &Mutex<Chunks<'_, Entry>>, settings: Settings) -> tantivy::Result<Built> {
        let mut built = Built::default();
        let mut open: Option<SegmentWriter> = None;
        for entries in std::iter::from_fn(|| batches.lock().next()) {
            let read = self.store.read_all(entries).unwrap_or_else(|error| {
                // The other threads stop too.
                (built.failure, *batches.lock()) = (Some(error), [].chunks(1));
                Vec::new()
            });
            for (entry, bytes) in entries.iter().zip(read) {
                self.progress.done.fetch_add(1, Ordering::Relaxed);
                match bytes.and_then(|bytes| parsed(entry, &bytes)) {
                    Ok((entry, page)) => {
                        let writer = match &mut open {
                            Some(writer) => writer,
                            None => open.insert(SegmentWriter::new(settings)?),
                        };
                        writer.add(&entry, page)?;
                    }
                    Err(error) => {
                        let noted = built.unread.note_failure(entry.path.clone(), "read", error);
                        built.failure = built.failure.take().or(noted.err());
                    }
                }
                if let Some(full) = open.take_if(|writer| writer.text_bytes >= MAX_SEGMENT_BYTES) {
                    built.segments.push(self.seal(full, settings)?);
                }
            }
        }
        built.segments.extend(open.map(|writer| self.seal(writer, settings)).transpose()?);
        Ok(built)
    }

    fn seal(&self, writer: SegmentWriter, settings: Settings) -> tantivy::Result<Arc<Segment>> {
        let packed = writer.finish()?;
        if let Some(kept) = self.kept(settings) {
            let saved = kept.save(&packed);
            let before = std::mem::replace(
                &mut *self.keep_failure.lock(),
                saved.as_ref().err().map(ToString::to_string),
            );
            match saved {
                Ok(segment) => return Ok(Arc::new(segment)),
                Err(error) if before.is_none() => {
                    tracing::warn!("cannot write to wikiindexdir ({error}); indexing in memory")
                }
                Err(_) => {}
            }
        }
        let mut segment = Segment::open(&OwnedBytes::new(packed), None)?;
        segment.texts = settings.is_catalogue.then(|| Texts::new(self.store.clone(), settings.passage_bytes));
        Ok(Arc::new(segment))
    }

    fn remove_unused<'a>(&self, segments: impl Iterator<Item = &'a Arc<Segment>>, current: &Snapshot) {
        let Some(kept) = self.kept(current.settings) else { return };
        let unused =
            segments.filter(|segment| !current.parts.iter().any(|part| Arc::ptr_eq(&part.segment, segment)));
        unused.filter_map(|segment| segment.file_name.as_ref()).for_each(|name| kept.remove(name));
    }
}

#[derive(Default)]
struct Built {
    segments: Vec<Arc<Segment>>,
    /// The pages that could not be read.
    unread: Listing,
    /// Of the store as a whole.
    failure: Option<io::Error>,
}

/// With the size that a listing may not have known.
pub(super) fn parsed(entry: &Entry, bytes: &[u8]) -> io::Result<(Entry, Page)> {
    let page = catch_unwind(AssertUnwindSafe(|| Page::parse(&entry.path, bytes)));
    let size = if entry.size == 0 { bytes.len() as u64 } else { entry.size };
    Ok((Entry { size, ..entry.clone() }, page.map_err(|_| io::Error::other("the parser failed on it"))?))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;
    use crate::store::Folder;

    /// A folder whose pages cannot be read while `is_failing`.
    struct Flaky {
        folder: Folder,
        is_failing: AtomicBool,
    }

    impl Store for Flaky {
        fn list(&self, scope: &str) -> io::Result<Listing> {
            self.folder.list(scope)
        }

        fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
            if self.is_failing.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::StaleNetworkFileHandle.into());
            }
            self.folder.read(entry)
        }

        fn may_have_changed(&self) -> bool {
            false
        }

        fn identity(&self) -> String {
            String::new()
        }
    }

    #[test]
    fn a_page_that_cannot_be_read_just_now_stays_and_is_read_again() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("a.md"), "old").unwrap();
        let store = Arc::new(Flaky { folder: Folder::new(root.path().into()), is_failing: false.into() });
        let indexer = Indexer::new(store.clone(), Settings::default(), None, Vec::new());
        let text = |snapshot: &Snapshot| snapshot.find("a.md").unwrap().stored().unwrap().text;
        let first = indexer.start(None).unwrap();

        std::fs::write(root.path().join("a.md"), "newer").unwrap();
        store.is_failing.store(true, Ordering::Relaxed);
        let stale = indexer.refresh(&first, ["a.md".to_owned()].into()).unwrap();
        assert_eq!(text(&stale), "old");
        assert!(stale.gaps().unwrap().contains("last seen"));

        store.is_failing.store(false, Ordering::Relaxed);
        let mended = indexer.refresh(&stale, indexer.unreached()).unwrap();
        assert_eq!((text(&mended).as_str(), mended.gaps(), indexer.unreached().len()), ("newer", None, 0));
    }
}
