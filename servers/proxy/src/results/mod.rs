//! Results that are too large to send, and the ways to look into them.

mod json;
mod lines;
mod payload;
mod reading;
mod shelf;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use common::paging::json_size;
use common::text::{prefix_chars, quoted};
use common::{Call, Code, Error, Members, Result, blocking, memory, random};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::sleep_until;

pub use self::payload::{Format, texts};
pub use self::reading::{ReadArgs, Reading};
use self::shelf::Shelf;
pub use self::stored::Stored;
use crate::options::HubOptions;

const PREFIX: &str = "result-";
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

pub struct Results {
    shelf: Arc<Mutex<Shelf>>,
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
            shelf: Arc::default(),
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
            let stored = Stored::write(&payload)?;
            drop(payload);
            memory::release_after(stored.bytes as usize);
            Ok((stored, top, preview))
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
        let handle = format!("{PREFIX}{}", random::handle()?);
        self.shelf.lock().add(handle.clone(), stored, call.owner(), lifetime)?;
        tokio::spawn(expire(self.shelf.clone(), handle.clone()));
        Ok(handle)
    }

    pub fn rename(&self, handle: &str, wanted: &str) {
        self.shelf.lock().rename(handle, wanted);
        tokio::spawn(expire(self.shelf.clone(), wanted.to_owned()));
    }

    /// Makes the results of `owner` the caller's, and says whether there were any.
    pub fn hand_over(&self, owner: &str, call: &Call) -> bool {
        let mut shelf = self.shelf.lock();
        let has_any = shelf.has_any_of(owner);
        shelf.hand_over(owner, Some(call.owner()));
        has_any
    }

    pub fn has_any_of(&self, owner: &str) -> bool {
        self.shelf.lock().has_any_of(owner)
    }

    pub fn discard(&self, owner: &str) {
        self.shelf.lock().hand_over(owner, None);
    }

    pub fn get(&self, handle: &str, call: &Call) -> Result<Arc<Stored>> {
        self.shelf.lock().renew(handle, call.owner()).ok_or_else(|| {
            let message = format!(
                "{} is no `resultFile` of yours, or has expired. Call the tool again for a new one.",
                quoted(handle)
            );
            Error::new(Code::NOT_FOUND, message)
        })
    }
}

async fn expire(shelf: Arc<Mutex<Shelf>>, handle: String) {
    loop {
        let Some(expires) = shelf.lock().expire(&handle) else { return };
        sleep_until(expires).await;
    }
}
