//! Who owns each kept result, and until when. None is dropped before its time: past a limit, a new one is refused.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use common::{Code, Error, Result};
use tokio::time::Instant;

use super::Stored;

const MAX_RESULTS: usize = 100_000;
/// Half of what all may keep, so that one busy caller leaves room for the others.
const MAX_OWNED: Tally = Tally { results: MAX_RESULTS / 2, bytes: super::stored::MAX_DISK_BYTES / 2 };

struct Kept {
    stored: Arc<Stored>,
    owner: String,
    lifetime: Duration,
    expires: Instant,
}

#[derive(Default, Clone, Copy)]
struct Tally {
    results: usize,
    bytes: u64,
}

#[derive(Default)]
pub struct Shelf {
    by_handle: HashMap<String, Kept>,
    by_owner: HashMap<String, Tally>,
}

impl Shelf {
    pub fn add(&mut self, handle: String, stored: Stored, owner: &str, lifetime: Duration) -> Result<()> {
        let owned = self.by_owner.get(owner).copied().unwrap_or_default();
        if self.by_handle.len() >= MAX_RESULTS
            || owned.results >= MAX_OWNED.results
            || owned.bytes + stored.bytes > MAX_OWNED.bytes
        {
            let message = "The tool ran, but there is no room to keep its result until earlier ones expire.";
            return Err(Error::new(Code::BUSY, message));
        }
        let expires = Instant::now() + lifetime;
        self.insert(handle, Kept { stored: Arc::new(stored), owner: owner.to_owned(), lifetime, expires });
        Ok(())
    }

    /// Its lifetime starts again. Another owner's handle is as good as none.
    pub fn renew(&mut self, handle: &str, owner: &str) -> Option<Arc<Stored>> {
        let kept = self.by_handle.get_mut(handle).filter(|kept| kept.owner == owner)?;
        kept.expires = Instant::now() + kept.lifetime;
        Some(kept.stored.clone())
    }

    /// Drops the result if its time has come, and otherwise says when that is.
    pub fn expire(&mut self, handle: &str) -> Option<Instant> {
        let expires = self.by_handle.get(handle)?.expires;
        if expires > Instant::now() {
            return Some(expires);
        }
        self.remove(handle);
        None
    }

    pub fn rename(&mut self, handle: &str, wanted: &str) {
        if let Some(kept) = self.remove(handle) {
            self.remove(wanted);
            self.insert(wanted.to_owned(), kept);
        }
    }

    pub fn has_any_of(&self, owner: &str) -> bool {
        self.by_owner.contains_key(owner)
    }

    /// Gives all results of `owner` to `heir`, or with none drops them.
    pub fn hand_over(&mut self, owner: &str, heir: Option<&str>) {
        if self.by_owner.remove(owner).is_none() {
            return;
        }
        let owned: Vec<_> = self.by_handle.extract_if(|_, kept| kept.owner == owner).collect();
        if let Some(heir) = heir {
            for (handle, kept) in owned {
                self.insert(handle, Kept { owner: heir.to_owned(), ..kept });
            }
        }
    }

    fn insert(&mut self, handle: String, kept: Kept) {
        let tally = self.by_owner.entry(kept.owner.clone()).or_default();
        tally.results += 1;
        tally.bytes += kept.stored.bytes;
        self.by_handle.insert(handle, kept);
    }

    fn remove(&mut self, handle: &str) -> Option<Kept> {
        let kept = self.by_handle.remove(handle)?;
        let tally = self.by_owner.get_mut(&kept.owner)?;
        tally.results -= 1;
        tally.bytes -= kept.stored.bytes;
        if tally.results == 0 {
            self.by_owner.remove(&kept.owner);
        }
        Some(kept)
    }
}
