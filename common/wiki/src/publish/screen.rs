//! A store that shows only what may be published.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::Scope;
use super::redact::redacted;
use crate::index::is_control_page;
use crate::page::Page;
use crate::store::{Entry, Listing, OnChange, Store};

/// Part of a kept index's identity. Raised whenever less is to be shown, so that pages are screened again.
const RULES_VERSION: u32 = 1;
const CONTENTS_PAGES: [&str; 2] = ["SUMMARY.md", "_sidebar.md"];
const UNTITLED: &str = "Untitled";

#[derive(Clone)]
pub struct Screen {
    pub scope: Scope,
    /// Whether pages are also reduced to their prose.
    pub redacts: bool,
    seen: Arc<Mutex<Seen>>,
}

/// What the operator is told, since a mistake here is otherwise silent.
#[derive(Default)]
struct Seen {
    /// For each mount's prefix, all its pages.
    pages: HashMap<String, usize>,
    matched_globs: HashSet<usize>,
    warned_of: HashSet<String>,
}

impl Screen {
    pub fn new(scope: Scope, redacts: bool) -> Screen {
        Screen { scope, redacts, seen: Arc::default() }
    }

    pub fn log_summary(&self, served: usize) {
        let seen = self.seen.lock();
        tracing::info!("serving {served} of {} pages", seen.pages.values().sum::<usize>());
        for (_, glob) in
            self.scope.globs.iter().enumerate().filter(|(at, _)| !seen.matched_globs.contains(at))
        {
            tracing::warn!("the glob `{glob}` matches no page. Globs are paths from the wiki's root.");
        }
    }

    pub fn around(&self, inner: Box<dyn Store>, prefix: &str) -> Box<dyn Store> {
        Box::new(Screened { inner, screen: self.clone(), prefix: prefix.to_owned() })
    }
}

struct Screened {
    inner: Box<dyn Store>,
    screen: Screen,
    prefix: String,
}

impl Store for Screened {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        let mut listing = self.inner.list(scope)?;
        if scope.is_empty()
            && let mut seen = self.screen.seen.lock()
            && seen.pages.insert(self.prefix.clone(), listing.entries.len()).is_none()
        {
            seen.matched_globs.extend(
                listing
                    .entries
                    .iter()
                    .flat_map(|entry| self.screen.scope.matching(&self.prefix, &entry.path)),
            );
        }
        listing
            .entries
            .retain(|entry| self.screen.scope.admits(&self.prefix, &entry.path, entry.location.as_deref()));
        listing.warnings.clear();
        Ok(listing)
    }

    /// A withheld page is one that does not exist.
    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        let bytes = self.inner.read(entry)?;
        // With no path, a title cannot come from one.
        let page = Page::parse("", &bytes);
        // A log, generated indexes and tables of contents list other pages, withheld ones too.
        let lists_pages = [&entry.path].into_iter().chain(&entry.location).any(|path| {
            is_control_page(path, &page.tags) || CONTENTS_PAGES.contains(&crate::path::file_name(path))
        });
        let (address, is_unreadable) =
            (format!("{}{}", self.prefix, entry.path), has_unread_front_matter(&page));
        if is_unreadable && self.screen.seen.lock().warned_of.insert(address.clone()) {
            tracing::warn!("{address} is withheld, because its front matter cannot be read");
        }
        if lists_pages || is_unreadable || is_marked(&page.front_matter.0) || has_bare_mark(&page.text) {
            tracing::debug!("{address} is withheld");
            return Err(io::ErrorKind::NotFound.into());
        }
        if !self.screen.redacts {
            return Ok(bytes);
        }
        let body = redacted(&page.text[page.body_start..]);
        // An empty page has nothing to give, and would be found by its front matter.
        if body.trim().is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let field = |key| {
            page.front_matter.text(key).map(|text| redacted(&text)).filter(|text| !text.trim().is_empty())
        };
        let title = field("title").or_else(|| first_heading(&body)).unwrap_or_else(|| UNTITLED.to_owned());
        let front_matter = json!({"title": printable(&title), "description": printable(&field("description").unwrap_or_default())});
        Ok(format!("---\n{front_matter}\n---\n{body}").into_bytes())
    }

    fn watch(&self, on_change: OnChange) {
        self.inner.watch(on_change);
    }

    fn may_have_changed(&self) -> bool {
        self.inner.may_have_changed()
    }

    fn identity(&self) -> String {
        let how = if self.screen.redacts { "redacted" } else { "screened" };
        format!("{} ({how}, {RULES_VERSION})", self.inner.identity())
    }
}

/// Front matter that cannot be read may be hiding the mark, and is itself not for strangers.
fn has_unread_front_matter(page: &Page) -> bool {
    let mut start = page.text.trim_start();
    while let Some((_, after)) = start.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
        start = after.trim_start();
    }
    // Hugo also takes JSON.
    let is_json = start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let is_fenced = ["---", "+++", ";;;"].iter().any(|fence| start.starts_with(fence));
    (page.body_start == 0 && (is_json || is_fenced)) || page.text.contains('\0')
}

/// At any depth, as in Hugo's `params`.
fn is_marked(fields: &Map<String, Value>) -> bool {
    fields.iter().any(|(key, value)| match value {
        Value::Object(inner) if is_marked(inner) => true,
        Value::String(text) => withholds(key, text),
        other => withholds(key, &other.to_string()),
    })
}

/// MkDocs and MultiMarkdown also take `Key: value` lines at the top, without fences.
fn has_bare_mark(text: &str) -> bool {
    let pairs = text.trim_start().lines().map_while(|line| line.split_once(':'));
    pairs.filter(|(_, value)| !value.trim().contains(' ')).any(|(key, value)| withholds(key, value))
}

fn withholds(key: &str, value: &str) -> bool {
    let value = value.trim().to_lowercase();
    let is_off = matches!(value.as_str(), "false" | "no" | "off" | "0");
    match key.trim().to_lowercase().as_str() {
        "private" | "draft" => !is_off && !matches!(value.as_str(), "null" | ""),
        "publish" | "published" => is_off,
        _ => false,
    }
}

fn first_heading(body: &str) -> Option<String> {
    let page = Page::parse("", format!("---\n---\n{body}").as_bytes());
    [page.title]
        .into_iter()
        .chain(page.headings.into_iter().map(|heading| heading.title))
        .find(|title| !title.is_empty())
}

/// Short, and without the characters that YAML forbids even in quotes.
fn printable(text: &str) -> String {
    let is_printable = |c: &char| !c.is_control() && !matches!(c, '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
    common::text::one_line(common::text::prefix_chars(text, 2000)).chars().filter(is_printable).collect()
}
