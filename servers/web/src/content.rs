//! Texts that are too long for one reply, kept so that reading on fetches nothing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::get::Style;

const KEPT_FOR: Duration = Duration::from_secs(1800);
const KEPT_BYTES: usize = 64 << 20;
const KEPT_TEXTS: usize = 100;

#[derive(Default)]
pub struct Text {
    /// After redirects.
    pub url: String,
    pub status: u16,
    pub media_type: String,
    pub title: Option<String>,
    pub content: String,
    pub warnings: Vec<String>,
}

impl Text {
    pub fn revision(&self) -> String {
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(self.content.as_bytes()))
    }
}

struct Kept {
    asked: (String, Option<Style>),
    revision: String,
    since: Instant,
    text: Arc<Text>,
}

#[derive(Default)]
pub struct Texts(Mutex<VecDeque<Kept>>);

impl Texts {
    /// One with no `style` is found by its revision only, as the answer to a request with credentials must be.
    pub fn keep(&self, url: &str, style: Option<Style>, text: Arc<Text>) -> String {
        let revision = text.revision();
        let mut kept = self.0.lock();
        kept.retain(|own| own.since.elapsed() < KEPT_FOR && (own.asked.0 != url || own.revision != revision));
        kept.push_front(Kept {
            asked: (url.to_owned(), style),
            revision: revision.clone(),
            since: Instant::now(),
            text,
        });
        while kept.len() > KEPT_TEXTS
            || kept.iter().skip(1).map(|own| own.text.content.len()).sum::<usize>() > KEPT_BYTES
        {
            kept.pop_back();
        }
        revision
    }

    pub fn find(&self, url: &str, style: Style, revision: Option<&str>) -> Option<(Arc<Text>, String)> {
        let is_wanted = |own: &&Kept| {
            own.asked.0 == url
                && revision.map_or(own.asked.1 == Some(style), |revision| own.revision == revision)
        };
        self.0
            .lock()
            .iter()
            .filter(|own| own.since.elapsed() < KEPT_FOR)
            .find(is_wanted)
            .map(|own| (own.text.clone(), own.revision.clone()))
    }
}
