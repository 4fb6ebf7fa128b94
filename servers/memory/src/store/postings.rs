//! For each term, the passages that have it. A list is kept in blocks, so a write touches one small row a term and a
//! search reads few rows.

use std::collections::hash_map::Entry;

use common::Result;

use super::Db;

const BLOCK: u32 = 1024;
/// Blocks that a transaction holds before it writes them.
const MAX_PENDING: usize = 50_000;

/// The passage's place in its block in two bytes, how often it has the term, and its length.
pub(super) type Packed = [u8; 4];

#[derive(Clone, Copy)]
pub struct Posting {
    pub seq: u32,
    pub count: u8,
    /// In words, up to 255.
    pub length: u8,
}

impl Db<'_> {
    /// In the order of `seq`.
    pub fn postings(&self, term: &str) -> Result<Vec<Posting>> {
        self.flush()?;
        let mut all = Vec::new();
        self.rows("SELECT block, list FROM postings WHERE term = ? ORDER BY block", [term], |row| {
            let base = row.get::<_, u32>(0)?.wrapping_mul(BLOCK);
            all.extend(row.get_ref(1)?.as_blob()?.as_chunks().0.iter().map(|&[high, low, count, length]| {
                Posting { seq: base.wrapping_add(u16::from_be_bytes([high, low]).into()), count, length }
            }));
            Ok(())
        })?;
        Ok(all)
    }

    /// The passages that have both terms, in order. It reads only the blocks that have the `rarer` one.
    pub fn having_both(&self, rarer: &str, other: &str) -> Result<Vec<u32>> {
        self.flush()?;
        let sql = "SELECT a.block, a.list, b.list FROM postings a CROSS JOIN postings b
            WHERE a.term = ? AND b.term = ? AND b.block = a.block ORDER BY a.block";
        let mut all = Vec::new();
        self.rows(sql, [rarer, other], |row| {
            let base = row.get::<_, u32>(0)?.wrapping_mul(BLOCK);
            let others: &[Packed] = row.get_ref(2)?.as_blob()?.as_chunks().0;
            for &[high, low, _, _] in row.get_ref(1)?.as_blob()?.as_chunks::<4>().0 {
                if others.binary_search_by_key(&[high, low], |posting| [posting[0], posting[1]]).is_ok() {
                    all.push(base.wrapping_add(u16::from_be_bytes([high, low]).into()));
                }
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// Up to `limit` terms that go on from `start`.
    pub fn terms_after(&self, start: &str, limit: usize) -> Result<Vec<String>> {
        self.flush()?;
        let (mut terms, end) = (Vec::<String>::new(), format!("{start}{}", char::MAX));
        let sql = "SELECT term FROM postings WHERE term > ? AND term < ? ORDER BY term LIMIT 1";
        while terms.len() < limit
            && let Some(next) =
                self.rows(sql, [terms.last().map_or(start, |last| last), &end], |row| row.get(0))?.pop()
        {
            terms.push(next);
        }
        Ok(terms)
    }

    /// Adds a passage to a term's list, with its count and length, or with `None` takes it out.
    pub(super) fn post(&self, term: &str, seq: u32, figures: Option<[u8; 2]>) -> Result<()> {
        if self.pending.borrow().len() >= MAX_PENDING {
            self.flush()?;
        }
        let (mut pending, block) = (self.pending.borrow_mut(), seq / BLOCK);
        let list = match pending.entry((term.to_owned(), block)) {
            Entry::Occupied(list) => list.into_mut(),
            Entry::Vacant(place) => {
                let sql = "SELECT list FROM postings WHERE term = ? AND block = ?";
                let kept = self
                    .rows(sql, (term, block), |row| Ok(row.get_ref(0)?.as_blob()?.as_chunks().0.to_vec()));
                place.insert(kept?.pop().unwrap_or_default())
            }
        };
        let [high, low] = ((seq % BLOCK) as u16).to_be_bytes();
        match (list.binary_search_by_key(&[high, low], |own| [own[0], own[1]]), figures) {
            (Ok(at), Some([count, length])) => list[at] = [high, low, count, length],
            (Err(at), Some([count, length])) => list.insert(at, [high, low, count, length]),
            (Ok(at), None) => drop(list.remove(at)),
            (Err(_), None) => {}
        }
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<()> {
        let mut lists: Vec<_> = self.pending.take().into_iter().collect();
        lists.sort_unstable();
        for ((term, block), list) in lists {
            match list.is_empty() {
                true => self.run("DELETE FROM postings WHERE term = ? AND block = ?", (term, block))?,
                false => {
                    self.run("REPLACE INTO postings VALUES (?, ?, ?)", (term, block, list.as_flattened()))?
                }
            }
        }
        Ok(())
    }
}
