//! Results that are too large to send, and the ways to look into them.

mod json;
mod lines;
mod payload;
mod reading;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use common::paging::json_size;
use common::text::{prefix_chars, quoted};
use common::{Call, Code, Error, Members, Result, blocking, random};
use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

pub use self::payload::{Format, texts};
pub use self::reading::{ReadArgs, Reading};
pub use self::stored::Stored;
use crate::options::HubOptions;

const PREFIX: &str = "result-";
/// Each is an open file.
const MAX_KEPT: usize = 200;
const MAX_KEPT_BYTES: u64 = 4 << 30;
/// A few links stay in the reply.
const MAX_ATTACHED_BYTES: usize = 4000;
const PREVIEW_CHARS: usize = 300;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spilled {
    /// A handle for `readresult` and `argumentsFile`. It is no path.
    pub result_file: String,
    auto_spilled: bool,
    byte_size: u64,
    line_count: usize,
    estimated_tokens: u64,
    #[serde(flatten)]
    top: json::Top,
    preview: String,
    #[serde(skip)]
    pub format: Format,
}

struct Kept {
    stored: Arc<Stored>,
    owner: String,
    lifetime: Duration,
    expires: Instant,
}

/// The least recently used comes first.
type Shelf = Arc<Mutex<IndexMap<String, Kept>>>;

pub struct Results {
    shelf: Shelf,
    lifetime: Duration,
    as_toon: bool,
    max_matches: usize,
    /// For work that holds a whole result in memory.
    heavy: Semaphore,
}

pub fn is_handle(name: &str) -> bool {
    name.strip_prefix(PREFIX)
        .is_some_and(|rest| rest.len() == 32 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Results {
    pub fn new(options: &HubOptions) -> Results {
        Results {
            shelf: Shelf::default(),
            lifetime: Duration::from_secs(options.mcpproxyresultttl),
            as_toon: options.mcpproxytoon,
            max_matches: options.readresultmaxmatches as usize,
            heavy: Semaphore::new(2),
        }
    }

    /// Moves the text and the structure out of `result`, if either is over `threshold` or there is none.
    pub async fn spill(
        &self,
        result: &mut Members,
        threshold: Option<usize>,
        call: &Call,
    ) -> Result<Option<Spilled>> {
        let attached = payload::attachment_bytes(result);
        let is_within = |bytes| {
            texts(result).map(str::len).sum::<usize>() + attached <= bytes
                && result.get("structuredContent").map_or(0, json_size) <= bytes
        };
        if threshold.is_some_and(is_within) {
            return Ok(None);
        }
        let (parts, as_toon) = (payload::take(result, attached > MAX_ATTACHED_BYTES), self.as_toon);
        let (stored, top, preview) = blocking(move || {
            let payload = parts.into_payload(as_toon);
            let preview =
                prefix_chars(payload.toon.as_ref().unwrap_or(&payload.text), PREVIEW_CHARS).to_owned();
            let top = if payload.is_json { json::top(&payload.text) } else { json::Top::default() };
            Ok((Stored::write(&payload)?, top, preview))
        })
        .await?;
        Ok(Some(Spilled {
            auto_spilled: threshold.is_some(),
            byte_size: stored.bytes,
            line_count: stored.lines,
            estimated_tokens: stored.bytes / 4,
            format: stored.format,
            result_file: self.keep(stored, self.lifetime, call)?,
            top,
            preview,
        }))
    }

    /// Gives its handle.
    pub fn keep(&self, stored: Stored, lifetime: Duration, call: &Call) -> Result<String> {
        let (handle, mut shelf) = (format!("{PREFIX}{}", random::handle()?), self.shelf.lock());
        let taken = |shelf: &IndexMap<_, Kept>| shelf.values().map(|kept| kept.stored.bytes).sum::<u64>();
        while !shelf.is_empty() && (shelf.len() >= MAX_KEPT || taken(&shelf) + stored.bytes > MAX_KEPT_BYTES)
        {
            // From whoever has the most, so that one busy caller cannot push out the others' results.
            let share = |kept: &Kept| shelf.values().filter(|other| other.owner == kept.owner).count();
            let at = shelf
                .values()
                .enumerate()
                .min_by_key(|(_, kept)| std::cmp::Reverse(share(kept)))
                .map_or(0, |(at, _)| at);
            shelf.shift_remove_index(at);
        }
        let kept = Kept {
            stored: Arc::new(stored),
            owner: call.owner().to_owned(),
            lifetime,
            expires: Instant::now() + lifetime,
        };
        shelf.insert(handle.clone(), kept);
        tokio::spawn(expire(self.shelf.clone(), handle.clone()));
        Ok(handle)
    }

    pub fn rename(&self, handle: &str, wanted: &str) {
        let mut shelf = self.shelf.lock();
        if let Some(kept) = shelf.shift_remove(handle) {
            shelf.insert(wanted.to_owned(), kept);
            tokio::spawn(expire(self.shelf.clone(), wanted.to_owned()));
        }
    }

    /// Another owner's handle is as good as none.
    pub fn hand_over(&self, owner: &str, call: &Call) -> bool {
        let mut shelf = self.shelf.lock();
        let own = shelf.values_mut().filter(|kept| kept.owner == owner);
        own.map(|kept| kept.owner = call.owner().to_owned()).count() > 0
    }

    pub fn get(&self, handle: &str, call: &Call) -> Result<Arc<Stored>> {
        let mut shelf = self.shelf.lock();
        let last = shelf.len().saturating_sub(1);
        let Some((at, _, kept)) = shelf.get_full_mut(handle).filter(|(.., kept)| kept.owner == call.owner())
        else {
            let message = format!(
                "{} is no `resultFile` of yours, or has expired. Call the tool again for a new one.",
                quoted(handle)
            );
            return Err(Error::new(Code::NOT_FOUND, message));
        };
        kept.expires = Instant::now() + kept.lifetime;
        let stored = kept.stored.clone();
        shelf.move_index(at, last);
        Ok(stored)
    }
}

async fn expire(shelf: Shelf, handle: String) {
    loop {
        let Some(expires) = shelf.lock().get(&handle).map(|kept| kept.expires) else { return };
        if expires <= Instant::now() {
            return drop(shelf.lock().shift_remove(&handle));
        }
        sleep_until(expires).await;
    }
}
