//! A folder that a bucket is copied into before its first use.

use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::objects::Objects;
use super::{Entry, Listing, OnChange, Store};
use crate::write::mirror;

pub struct Mirrored {
    root: PathBuf,
    folder: Box<dyn Store>,
    bucket: Objects,
    /// Once the folder may be served: what people should know of the copy.
    copied: Mutex<Option<Option<String>>>,
}

impl Mirrored {
    pub fn new(root: PathBuf, folder: Box<dyn Store>, bucket: Objects) -> Mirrored {
        Mirrored { root, folder, bucket, copied: Mutex::default() }
    }
}

impl Store for Mirrored {
    fn prepare(&self) -> io::Result<()> {
        let mut copied = self.copied.lock();
        if copied.is_none() {
            let notice = mirror::copy_down(&self.bucket, &self.root)?;
            notice.iter().for_each(|notice| tracing::warn!("{notice}"));
            *copied = Some(notice);
        }
        Ok(())
    }

    fn list(&self, scope: &str) -> io::Result<Listing> {
        self.prepare()?;
        self.folder.list(scope)
    }

    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        self.folder.read(entry)
    }

    fn read_file(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.folder.read_file(path, limit)
    }

    fn changed_at(&self, page: &str) -> Option<jiff::Timestamp> {
        self.folder.changed_at(page)
    }

    fn graph_stamp(&self) -> Option<u64> {
        self.folder.graph_stamp()
    }

    fn graph_file(&self) -> io::Result<Vec<u8>> {
        self.folder.graph_file()
    }

    fn watch(&self, on_change: OnChange) {
        self.folder.watch(on_change);
    }

    fn flush_reports(&self) -> bool {
        self.folder.flush_reports()
    }

    fn notice(&self) -> Option<String> {
        self.copied.try_lock()?.clone().flatten()
    }

    fn attachments(&self) -> io::Result<Option<Vec<String>>> {
        self.folder.attachments()
    }

    fn has_folder(&self, path: &str) -> bool {
        self.folder.has_folder(path)
    }

    fn may_have_changed(&self) -> bool {
        self.folder.may_have_changed()
    }

    fn is_obsidian_vault(&self) -> bool {
        self.folder.is_obsidian_vault() || self.bucket.is_obsidian_vault()
    }

    fn identity(&self) -> String {
        self.folder.identity()
    }
}
