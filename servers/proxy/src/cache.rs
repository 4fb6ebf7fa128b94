//! Recent results of one server's read-only tools.

use std::time::{Duration, Instant};

use common::Members;
use common::paging::json_size;
use indexmap::IndexMap;
use parking_lot::Mutex;

const MAX_ENTRIES: usize = 256;
/// Of a call and its result together.
const MAX_ENTRY_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Cache(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    entries: IndexMap<String, (Instant, Members)>,
    era: u64,
}

impl Cache {
    /// The result, or else the era to store one under.
    pub fn get(&self, key: &str, ttl: Duration) -> Result<Members, u64> {
        let inner = self.0.lock();
        let fresh = inner.entries.get(key).filter(|(stored, _)| stored.elapsed() < ttl);
        fresh.map(|(_, result)| result.clone()).ok_or(inner.era)
    }

    /// A result from before the last `clear` may be out of date, and is not kept.
    pub fn put(&self, key: String, result: &Members, era: u64) {
        let mut inner = self.0.lock();
        if inner.era == era && key.len() + json_size(result) <= MAX_ENTRY_BYTES {
            if inner.entries.len() == MAX_ENTRIES {
                inner.entries.shift_remove_index(0);
            }
            inner.entries.insert(key, (Instant::now(), result.clone()));
        }
    }

    pub fn clear(&self) {
        let mut inner = self.0.lock();
        inner.entries.clear();
        inner.era += 1;
    }
}
