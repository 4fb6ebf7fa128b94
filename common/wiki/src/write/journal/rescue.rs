//! Keeping whatever a recovery removes or replaces. Any time may have passed since the crash, so nothing proves that a
//! file is the interrupted change's work, and not a person's.

use std::cell::Cell;
use std::io;

use common::durable;
use jiff::Timestamp;

use super::{IGNORE_ALL, Journal, create_private_folder, unless_deleted};
use crate::path;

/// Has a folder for each recovery. Only people delete from it.
pub(crate) const RECOVERED: &str = ".mini-a-wiki-recovered";

pub(super) struct Rescue<'j> {
    journal: &'j Journal<'j>,
    folder: String,
    count: Cell<usize>,
}

impl<'j> Rescue<'j> {
    /// Creates nothing until there is something to keep.
    pub fn new(journal: &'j Journal<'j>) -> Rescue<'j> {
        let folder = format!("{RECOVERED}/{}", Timestamp::now().strftime("%Y-%m-%d-%H%M%S"));
        Rescue { journal, folder, count: Cell::new(0) }
    }

    /// Keeps a version of the file at `path`.
    pub fn keep(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.put(path, |place| durable::create(self.journal.dir(), place, bytes))
    }

    /// Moves `staged` here, as a version of `path`.
    pub fn take(&self, staged: &str, path: &str) -> io::Result<()> {
        let dir = self.journal.dir();
        self.put(path, |place| unless_deleted(dir.rename(staged, dir, place)))
    }

    pub fn announce(&self) {
        if self.count.get() > 0 {
            tracing::warn!(
                "what the recovery took away is kept in {} ({} in all)",
                self.folder,
                self.count.get()
            );
        }
    }

    fn put(&self, path: &str, create: impl Fn(&str) -> io::Result<()>) -> io::Result<()> {
        let dir = self.journal.dir();
        if self.count.get() == 0 {
            create_private_folder(dir, RECOVERED)?;
            let rules = format!("{RECOVERED}/.gitignore");
            if !self.journal.disk.exists(&rules) {
                durable::create(dir, &rules, IGNORE_ALL.as_bytes())?;
            }
        }
        let place = self.journal.vacant_near(&path::join(&self.folder, path));
        // A folder that came with a clone may hold links into the wiki.
        if !self.journal.disk.is_direct(&place) {
            return Err(io::Error::other(format!("a file or a link is in the way of `{place}`")));
        }
        let is_folder_new = !self.journal.disk.exists(path::parent(&place));
        self.journal.create_folder_of(&place)?;
        create(&place)?;
        self.count.set(self.count.get() + 1);
        let depth = if is_folder_new { usize::MAX } else { 1 };
        path::ancestors(&place)
            .take(depth)
            .try_for_each(|entry| durable::sync_folder(dir, path::parent(entry)))
    }
}
