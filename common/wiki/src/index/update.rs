//! Bringing a snapshot up to date with its store.

use std::collections::BTreeSet;
use std::io;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use tantivy::directory::OwnedBytes;

use super::kept::Kept;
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

/// Pages read so far, and to be read, in the build that is running.
#[derive(Default)]
pub struct Progress {
    pub done: AtomicUsize,
    pub total: AtomicUsize,
}

pub struct Indexer {
    pub store: Box<dyn Store>,
    pub progress: Progress,
    /// Why the index folder cannot be written.
    pub keep_failure: Mutex<Option<String>>,
    settings: Settings,
    kept: Option<Kept>,
    /// Top folders that are left out, since mounts have their names.
    shadowed: Vec<String>,
}

impl Indexer {
    pub fn new(
        store: Box<dyn Store>,
        settings: Settings,
        index_dir: Option<&Path>,
        shadowed: Vec<String>,
    ) -> Indexer {
        let kept = index_dir.map(|folder| Kept::new(folder, &store.identity(), settings));
        Indexer {
            store,
            progress: Progress::default(),
            keep_failure: Mutex::default(),
            settings,
            kept,
            shadowed,
        }
    }

    /// The first snapshot. It reads only the pages that the index folder lacks.
    pub fn start(&self) -> io::Result<Snapshot> {
        let (listing, kept) = rayon::join(|| self.store.list(""), || self.kept.as_ref().map(Kept::load));
        let segments: Vec<_> = kept.into_iter().flatten().map(Arc::new).collect();
        let snapshot = self.reconcile(Snapshot::default(), segments.iter().flat_map(pages_of), listing?)?;
        self.remove_unused(segments.iter(), &snapshot);
        Ok(snapshot)
    }

    /// Looks again at `scopes`. A page named there is read even if its stamp is the same, since two writes
    /// can fall within one tick of the clock.
    pub fn refresh(&self, old: &Snapshot, mut scopes: BTreeSet<String>) -> io::Result<Snapshot> {
        let named = scopes.clone();
        scopes
            .extend(old.pages.iter().filter(|page| page.link_target.is_some()).map(|page| page.path.clone()));
        // A link that led nowhere may lead to a page by now.
        scopes.extend(old.skipped.keys().filter(|path| path::is_page(path)).cloned());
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
        (outside.pages, outside.skipped) = (pages, skipped.collect());

        let snapshot = self.reconcile(
            outside,
            reusable.into_iter().filter(|page| !named.contains(&page.path)),
            listing,
        )?;
        self.remove_unused(old.parts.iter().map(|part| &part.segment), &snapshot);
        Ok(snapshot)
    }

    /// The pages to index again, so that segments stay few and mostly current.
    pub fn due_for_compaction(&self, snapshot: &Snapshot) -> BTreeSet<String> {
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

    /// `base` plus the listed pages: from `reusable` where the stamp agrees (the first wins), else read anew.
    fn reconcile(
        &self,
        base: Snapshot,
        reusable: impl Iterator<Item = Indexed>,
        listing: Listing,
    ) -> io::Result<Snapshot> {
        let (mut pages, mut skipped) = (base.pages, base.skipped);
        let reusable: Vec<_> = reusable.collect();
        let known: HashMap<_, _> =
            reusable.iter().rev().map(|page| ((page.path.as_str(), page.stamp), page)).collect();
        skipped.extend(listing.warnings);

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
        for built in self.build(&unread)? {
            pages.extend(built.segments.iter().flat_map(pages_of));
            skipped.extend(built.skipped);
        }
        Ok(Snapshot::new(pages, skipped))
    }

    /// Indexes `entries` on all cores. The threads are its own, so that what they allocated is freed with them.
    fn build(&self, entries: &[Entry]) -> io::Result<Vec<Built>> {
        self.progress.done.store(0, Ordering::Relaxed);
        self.progress.total.store(entries.len(), Ordering::Relaxed);
        let bytes: u64 = entries.iter().map(|entry| entry.size + 1).sum();
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores.min(bytes.div_ceil(2 * SMALL_SEGMENT_BYTES) as usize);
        let batches = Mutex::new(entries.chunks(BATCH));
        std::thread::scope(|scope| {
            let work = || self.build_from(std::iter::from_fn(|| batches.lock().next()).flatten());
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let outcomes = workers
                .into_iter()
                .map(|worker| worker.join().map_err(|_| io::Error::other("indexing failed")));
            outcomes.map(|outcome| outcome?.map_err(io::Error::other)).collect()
        })
    }

    fn build_from<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> tantivy::Result<Built> {
        let mut built = Built::default();
        let mut open: Option<SegmentWriter> = None;
        for entry in entries {
            self.progress.done.fetch_add(1, Ordering::Relaxed);
            match self.read(entry) {
                Ok(page) => {
                    let writer = match &mut open {
                        Some(writer) => writer,
                        None => open.insert(SegmentWriter::new(self.settings)?),
                    };
                    writer.add(entry, page)?;
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => built.skipped.push((entry.path.clone(), format!("cannot be read: {error}"))),
            }
            if let Some(full) = open.take_if(|writer| writer.text_bytes >= MAX_SEGMENT_BYTES) {
                built.segments.push(self.seal(full)?);
            }
        }
        built.segments.extend(open.map(|writer| self.seal(writer)).transpose()?);
        Ok(built)
    }

    fn read(&self, entry: &Entry) -> io::Result<Page> {
        let bytes = self.store.read(entry)?;
        catch_unwind(AssertUnwindSafe(|| Page::parse(&entry.path, &bytes)))
            .map_err(|_| io::Error::other("the parser failed on it"))
    }

    fn seal(&self, writer: SegmentWriter) -> tantivy::Result<Arc<Segment>> {
        let packed = writer.finish()?;
        if let Some(kept) = &self.kept {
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
        Segment::open(&OwnedBytes::new(packed), None).map(Arc::new)
    }

    fn remove_unused<'a>(&self, segments: impl Iterator<Item = &'a Arc<Segment>>, current: &Snapshot) {
        let Some(kept) = &self.kept else { return };
        let unused =
            segments.filter(|segment| !current.parts.iter().any(|part| Arc::ptr_eq(&part.segment, segment)));
        unused.filter_map(|segment| segment.file_name.as_ref()).for_each(|name| kept.remove(name));
    }
}

#[derive(Default)]
struct Built {
    segments: Vec<Arc<Segment>>,
    skipped: Vec<(String, String)>,
}

fn pages_of(segment: &Arc<Segment>) -> impl Iterator<Item = Indexed> {
    (0..segment.records.len() as u32).map(|doc| Indexed { segment: segment.clone(), doc })
}
