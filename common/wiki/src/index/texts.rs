//! The text of a catalogue's pages, fetched when a tool asks for it.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Record, Stored};
use crate::page::Page;
use crate::store::{Entry, Store};

/// A tool that wants one page's text mostly wants the next ones' too.
const BLOCK_PAGES: usize = 64;
const CACHED_BLOCKS: usize = 4;

type Block = Arc<Vec<Vec<u8>>>;

pub struct Texts {
    store: Arc<dyn Store>,
    passage_bytes: usize,
    /// With the place of their first pages, the newest first.
    blocks: Mutex<VecDeque<(usize, Block)>>,
}

impl Texts {
    pub fn new(store: Arc<dyn Store>, passage_bytes: usize) -> Texts {
        Texts { store, passage_bytes, blocks: Mutex::default() }
    }

    /// A page that is gone by now is empty.
    pub fn of(&self, records: &[Record], at: usize) -> io::Result<Stored> {
        let first = at - at % BLOCK_PAGES;
        let cached = self.blocks.lock().iter().find(|(own, _)| *own == first).map(|(_, block)| block.clone());
        let block = cached.map_or_else(|| self.fetch(records, first), Ok)?;
        let page = Page::parse(&records[at].path, &block[at - first]);
        Ok(Stored { passages: page.passages(self.passage_bytes), text: page.text })
    }

    fn fetch(&self, records: &[Record], first: usize) -> io::Result<Block> {
        let entries: Vec<_> = records[first..].iter().take(BLOCK_PAGES).map(Entry::from).collect();
        let block = Arc::new(Vec::from_iter(
            self.store.read_all(&entries)?.into_iter().map(Result::unwrap_or_default),
        ));
        let mut blocks = self.blocks.lock();
        blocks.push_front((first, block.clone()));
        blocks.truncate(CACHED_BLOCKS);
        Ok(block)
    }
}

impl From<&Record> for Entry {
    fn from(record: &Record) -> Entry {
        Entry {
            path: record.path.clone(),
            stamp: record.stamp,
            size: record.size,
            location: record.link_target.clone(),
        }
    }
}
