//! Results that are too large to send, and the ways to look into them.

mod json;
mod lines;
mod payload;
mod pictures;
mod reading;
mod shelf;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use common::paging::{json_size, json_tokens};
use common::text::{prefix_bytes, prefix_chars, quoted, suffix_bytes};
use common::{Call, Code, Error, Members, Result, blocking, media, memory, random};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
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
/// Where the caller has set a threshold, which may be small.
const SHORT_PREVIEW_CHARS: usize = 300;
const PREVIEW_BYTES: usize = 2000;
const PREVIEW_END_BYTES: usize = 500;
/// Claude Code takes 25,000. The rest is for what a reply says around the result.
const CLIENT_TOKENS: usize = 24_000;
/// Of Base64, for all pictures and sounds of a result.
const CLIENT_MEDIA_BYTES: usize = extract::picture::REPLY_BYTES / 3 * 4;

/// How much of a result may stay in a reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Nothing,
    /// What clients take.
    Client,
    /// Of its text, and of its structure.
    Bytes(usize),
    Everything,
}

impl Limit {
    fn admits(self, result: &Members) -> bool {
        match self {
            Limit::Nothing => false,
            Limit::Everything => true,
            Limit::Bytes(bytes) => {
                texts(result).map(str::len).sum::<usize>() + payload::attachment_bytes(result) <= bytes
                    && result.get("structuredContent").map_or(0, json_size) <= bytes
            }
            // Text and structure both count, since some clients show a model the whole reply as JSON.
            Limit::Client => {
                let tokens = |(key, value): (&String, &Value)| match value {
                    Value::Array(blocks) if key == "content" => {
                        blocks.iter().filter(|block| !media::is_media(block)).map(json_tokens).sum()
                    }
                    value => json_tokens(value),
                };
                result.iter().map(tokens).sum::<usize>() <= CLIENT_TOKENS
            }
        }
    }

    fn media_bytes(self) -> usize {
        match self {
            Limit::Nothing | Limit::Client => CLIENT_MEDIA_BYTES,
            Limit::Bytes(bytes) => bytes.max(CLIENT_MEDIA_BYTES),
            Limit::Everything => usize::MAX,
        }
    }
}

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
    /// How it ends, which is where a log has its outcome.
    #[serde(skip_serializing_if = "String::is_empty")]
    preview_end: String,
    /// Pictures and sounds that did not fit in the reply. Each is a line of JSON in the file.
    #[serde(skip_serializing_if = "common::is_default")]
    media_in_file: usize,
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

    /// Scales the pictures of `result` to fit, and moves its text and structure out if they are past `limit`.
    pub async fn spill(&self, result: &mut Members, limit: Limit, call: &Call) -> Result<Option<Spilled>> {
        if limit == Limit::Everything {
            return Ok(None);
        }
        let unfit_media = pictures::fit(result, limit.media_bytes(), call).await?;
        if unfit_media.is_empty() && limit.admits(result) {
            return Ok(None);
        }
        let media_in_file = unfit_media.len();
        let with_attachments = payload::attachment_bytes(result) > MAX_ATTACHED_BYTES;
        let mut parts = payload::take(result, with_attachments);
        parts.append(unfit_media);
        parts.append(payload::take_large_members(result));
        let as_toon = self.as_toon;
        let (stored, top, preview, preview_end) = blocking(move || {
            let payload = parts.into_payload(as_toon);
            let (preview, preview_end) = previews(payload.toon.as_ref().unwrap_or(&payload.text), limit);
            let top = if payload.is_json { json::top(&payload.text) } else { json::Top::default() };
            let stored = Stored::write(&payload)?;
            drop(payload);
            memory::release_after(stored.bytes as usize);
            Ok((stored, top, preview, preview_end))
        })
        .await?;
        Ok(Some(Spilled {
            auto_spilled: limit != Limit::Nothing,
            byte_size: stored.bytes,
            line_count: stored.lines,
            estimated_tokens: stored.bytes / 4,
            format: stored.format,
            result_file: self.keep(stored, self.lifetime, call)?,
            top,
            preview,
            preview_end,
            media_in_file,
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

/// The start of `text`, and its end if there is room for that.
fn previews(text: &str, limit: Limit) -> (String, String) {
    if limit != Limit::Client {
        return (prefix_chars(text, SHORT_PREVIEW_CHARS).to_owned(), String::new());
    }
    let start = prefix_bytes(text, PREVIEW_BYTES);
    (start.to_owned(), suffix_bytes(&text[start.len()..], PREVIEW_END_BYTES).to_owned())
}

async fn expire(shelf: Arc<Mutex<Shelf>>, handle: String) {
    loop {
        let Some(expires) = shelf.lock().expire(&handle) else { return };
        sleep_until(expires).await;
    }
}
