//! Keeps a vector for each piece of a member's pages.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use common::{Error, Result, home};
use meaning::{Feed, Home, Index, Key, Meaning, key_of};
use parking_lot::Mutex;

use crate::index::{Indexed, Snapshot, pieces};
use crate::source::Source;
use crate::store::Store;

struct Pages {
    latest: Arc<Mutex<Arc<Snapshot>>>,
    store: Arc<dyn Store>,
    /// The one that the last keys were of.
    surveyed: Arc<Snapshot>,
    /// Of the last page that was read. Its other pieces are asked for next.
    texts: foldhash::HashMap<Key, String>,
}

/// `None` without `embedding`. Unless `is_eager`, only a call sets it to work.
pub fn follow(source: &Source, meaning: &Meaning, is_eager: bool) -> Option<Index> {
    let indexer = source.indexer();
    if !meaning.embeds() || indexer.configured.is_catalogue {
        return None;
    }
    let base = indexer.index_dir.as_deref().map_or_else(|| home::folder().join("cache"), Path::to_owned);
    let owner = indexer.store.identity();
    let home = Home { folder: Some(Home::folder_in(&base, &owner)), owner, is_writable: true, erases: false };
    let latest = Arc::<Mutex<Arc<Snapshot>>>::default();
    let pages = Pages {
        latest: latest.clone(),
        store: indexer.store.clone(),
        surveyed: Arc::default(),
        texts: Default::default(),
    };
    let index = meaning.index(home, pages)?;
    let follower = index.clone();
    source.on_snapshot(Box::new(move |snapshot| {
        *latest.lock() = snapshot.clone();
        if is_eager {
            follower.touch();
        }
    }));
    Some(index)
}

impl Feed for Pages {
    fn keys(&mut self) -> Result<Vec<Key>> {
        self.surveyed = self.latest.lock().clone();
        let mut pages = Vec::new();
        for part in &self.surveyed.parts {
            let is_new = part.segment.pieces.get().is_none();
            let pieces = match part.segment.pieces.get() {
                Some(pieces) => pieces,
                None => {
                    let pieces = pieces::Pieces::of(&part.segment, &*self.store).map_err(Error::internal)?;
                    part.segment.pieces.get_or_init(|| pieces)
                }
            };
            let current = (0..).zip(&part.searchable).filter(|(_, is_current)| **is_current);
            pages.extend(current.map(|(doc, _)| ((pieces.times[doc as usize], is_new), pieces.of_page(doc))));
        }
        pages.sort_by_key(|(newness, _)| Reverse(*newness));
        Ok(pages.into_iter().flat_map(|(_, pieces)| pieces).map(|piece| piece.key).collect())
    }

    fn text(&mut self, key: Key) -> Result<Option<String>> {
        if !self.texts.contains_key(&key) {
            let holder = self.surveyed.parts.iter().find_map(|part| {
                Some(Indexed {
                    doc: part.segment.pieces.get()?.with_key(key).next()?.doc,
                    segment: part.segment.clone(),
                })
            });
            let Some(page) = holder else { return Ok(None) };
            let texts = pieces::texts(&page, &page.stored()?);
            self.texts = texts.into_iter().map(|(_, text)| (key_of(&text), text)).collect();
        }
        Ok(self.texts.remove(&key))
    }
}
