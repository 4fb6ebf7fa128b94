//! A vector for each passage of a store's entries. They are a cache beside it, and no part of a pack.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use common::{Call, Code, Error, Result};
use meaning::{Feed, Home, Index, Key, KeySet, Meaning, Patience, key_of};
use parking_lot::{Mutex, RwLock};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Db, SharedBackend, outcome_of};
use crate::record::Entry;

/// Read in one turn at the store, which calls wait for.
const ROWS_AT_ONCE: u32 = 2000;

pub struct Vectors {
    home: Home,
    backend: SharedBackend,
    pub index: Option<Index>,
    pub places: Arc<RwLock<Places>>,
    news: Arc<Mutex<News>>,
}

/// Which passage has which key, as of the last survey.
#[derive(Default)]
pub struct Places {
    by_seq: BTreeMap<u32, Place>,
    by_key: HashMap<Key, Vec<u32>>,
}

#[derive(Clone, Copy)]
struct Place {
    key: Key,
    /// Hashes of its entry's id, and of that with its terms.
    owner: u64,
    mark: u64,
}

#[derive(Default)]
struct News {
    /// The records that this process has written since the last survey.
    written: HashSet<String>,
    /// [`super::Backend::edition`], as a call last saw it.
    edition: Option<u64>,
}

struct Passages {
    backend: SharedBackend,
    places: Arc<RwLock<Places>>,
    news: Arc<Mutex<News>>,
    /// The edition of the last whole survey.
    surveyed: Option<u64>,
}

pub fn text_of(entry: &Entry, span: Range<usize>) -> String {
    let text = entry.value.get(span).unwrap_or_default();
    entry.title.as_ref().map_or_else(|| text.to_owned(), |title| format!("{title}\n{text}"))
}

impl Places {
    pub fn key(&self, seq: u32) -> Option<Key> {
        self.by_seq.get(&seq).map(|place| place.key)
    }

    pub fn seqs(&self, key: Key) -> &[u32] {
        self.by_key.get(&key).map_or(&[], Vec::as_slice)
    }

    /// A new entry may have got the number of one that is gone.
    pub fn is_of(&self, seq: u32, id: &str) -> bool {
        self.by_seq.get(&seq).is_some_and(|place| place.owner == xxh3_64(id.as_bytes()))
    }

    fn set(&mut self, seq: u32, place: Option<Place>) {
        if let Some(old) = self.by_seq.remove(&seq)
            && let Some(seqs) = self.by_key.get_mut(&old.key)
        {
            seqs.retain(|own| *own != seq);
            if seqs.is_empty() {
                self.by_key.remove(&old.key);
            }
        }
        if let Some(place) = place {
            self.by_seq.insert(seq, place);
            self.by_key.entry(place.key).or_default().push(seq);
        }
    }
}

impl Vectors {
    pub(super) fn new(home: Home, backend: SharedBackend, meaning: &Meaning) -> Vectors {
        let (places, news) = (Arc::<RwLock<Places>>::default(), Arc::<Mutex<News>>::default());
        let feed =
            Passages { backend: backend.clone(), places: places.clone(), news: news.clone(), surveyed: None };
        Vectors { index: meaning.index(home.clone(), feed), home, backend, places, news }
    }

    /// Takes in what other processes have written, and waits for its vectors if they come soon.
    pub fn catch_up(&self, patience: Patience, call: &Call) -> Result<()> {
        let Some(index) = &self.index else { return Ok(()) };
        let edition = self.backend.lock().edition()?;
        if self.news.lock().edition.replace(edition) != Some(edition) {
            index.touch();
        }
        index.catch_up(patience, call)
    }

    pub(super) fn note_written(&self, ids: Vec<String>) {
        if let Some(index) = self.index.as_ref().filter(|index| !ids.is_empty() && index.has_begun()) {
            self.news.lock().written.extend(ids);
            index.touch();
        }
    }

    /// Much of a text can be told from its vector, so those of forgotten texts go too, with `embedding` or without.
    pub(super) fn erase_unused(&self) -> Result<()> {
        let lingering = |why: &dyn std::fmt::Display| {
            let message = format!(
                "It is deleted, but its vector may remain. `memory_maintain` with `op=compact` clears that. {why}"
            );
            Error::new(Code::UNAVAILABLE, message)
        };
        if !self.home.has_files() && !self.index.as_ref().is_some_and(Index::is_elsewhere) {
            return Ok(());
        }
        let mut feed = Passages {
            backend: self.backend.clone(),
            places: Arc::default(),
            news: Arc::default(),
            surveyed: None,
        };
        let live = KeySet::from_iter(feed.keys()?);
        self.home.erase_all_but(&live).map_err(|error| lingering(&error))?;
        self.index
            .iter()
            .try_for_each(|index| index.erase_elsewhere(&live))
            .map_err(|error| lingering(&error))
    }
}

/// `seq`, the entry's id, the span and the terms.
type Row = (u32, String, u32, u32, String);

impl Passages {
    fn read<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        outcome_of(work, |work| self.backend.lock().read(work))
    }

    /// Unless `is_sure` that they have changed, rows that look the same keep their keys.
    fn placed(&self, db: &Db, rows: Vec<Row>, is_sure: bool) -> Result<Vec<(u32, Place)>> {
        let (mut all, mut entry) = (Vec::new(), None::<Entry>);
        for (seq, id, start, end, terms) in rows {
            let owner = xxh3_64(id.as_bytes());
            let mark = xxh3_64_with_seed(terms.as_bytes(), owner ^ u64::from(end));
            let known =
                self.places.read().by_seq.get(&seq).copied().filter(|known| !is_sure && known.mark == mark);
            if known.is_none() && entry.as_ref().is_none_or(|entry| entry.id != id) {
                entry = db.entry(&id)?;
            }
            let made = || {
                Some(Place {
                    key: key_of(&text_of(entry.as_ref()?, start as usize..end as usize)),
                    owner,
                    mark,
                })
            };
            all.extend(known.or_else(made).map(|place| (seq, place)));
        }
        Ok(all)
    }

    fn survey_all(&self) -> Result<()> {
        let sql = "SELECT seq, id, start, end, terms FROM passages WHERE seq >= ? AND at IS NOT NULL ORDER BY seq LIMIT ?";
        let mut first = 0;
        loop {
            let found = self.read(|db| {
                self.placed(db, db.rows(sql, [first, ROWS_AT_ONCE], |row| Row::try_from(row))?, false)
            })?;
            let (mut places, last) = (self.places.write(), found.last().map_or(u32::MAX, |(seq, _)| *seq));
            let is_gone = |seq: &u32| found.binary_search_by_key(seq, |(own, _)| *own).is_err();
            let gone: Vec<_> =
                places.by_seq.range(first..=last).map(|(seq, _)| *seq).filter(is_gone).collect();
            gone.into_iter().for_each(|seq| places.set(seq, None));
            found.into_iter().for_each(|(seq, place)| places.set(seq, Some(place)));
            let Some(next) = last.checked_add(1) else { return Ok(()) };
            first = next;
        }
    }

    fn survey(&self, ids: &HashSet<String>) -> Result<()> {
        let sql = "SELECT seq, id, start, end, terms FROM passages WHERE id = ? AND at IS NOT NULL";
        let of_entry =
            |id| self.read(|db| self.placed(db, db.rows(sql, [id], |row| Row::try_from(row))?, true));
        let found = ids.iter().map(of_entry).collect::<Result<Vec<_>>>()?;
        let (mut places, owners) =
            (self.places.write(), KeySet::from_iter(ids.iter().map(|id| xxh3_64(id.as_bytes()))));
        let old: Vec<_> = places
            .by_seq
            .iter()
            .filter(|(_, place)| owners.contains(&place.owner))
            .map(|(seq, _)| *seq)
            .collect();
        old.into_iter().for_each(|seq| places.set(seq, None));
        found.into_iter().flatten().for_each(|(seq, place)| places.set(seq, Some(place)));
        Ok(())
    }
}

impl Feed for Passages {
    fn keys(&mut self) -> Result<Vec<Key>> {
        let (edition, written) =
            (self.backend.lock().edition()?, std::mem::take(&mut self.news.lock().written));
        // After a failure, all is surveyed again.
        if self.surveyed.take() != Some(edition) {
            self.survey_all()?;
        }
        if !written.is_empty() {
            self.survey(&written)?;
        }
        self.surveyed = Some(edition);
        Ok(self.places.read().by_seq.values().rev().map(|place| place.key).collect())
    }

    fn text(&mut self, key: Key) -> Result<Option<String>> {
        let Some(seq) = self.places.read().seqs(key).first().copied() else { return Ok(None) };
        let text = self.read(|db| {
            let row = db
                .rows("SELECT id, start, end FROM passages WHERE seq = ?", [seq], |row| {
                    <(String, u32, u32)>::try_from(row)
                })?
                .pop();
            let Some((id, start, end)) = row else { return Ok(None) };
            Ok(db.entry(&id)?.map(|entry| text_of(&entry, start as usize..end as usize)))
        })?;
        Ok(text.filter(|text| key_of(text) == key))
    }
}
