//! A store that shows only what may be published.

use std::io;

use serde_json::{Value, json};

use super::Scope;
use super::redact::redacted;
use crate::index::is_control_page;
use crate::page::Page;
use crate::store::{Entry, Listing, OnChange, Store};

/// Part of a kept index's identity. Raised whenever less is to be shown, so that pages are screened again.
const RULES_VERSION: u32 = 1;
const UNTITLED: &str = "Untitled";

#[derive(Clone)]
pub struct Screen {
    pub scope: Scope,
    /// Whether pages are also reduced to their prose.
    pub redacts: bool,
}

impl Screen {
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
        // A log and generated indexes list other pages, withheld ones too.
        let lists_pages =
            [&entry.path].into_iter().chain(&entry.location).any(|path| is_control_page(path, &page.tags));
        if lists_pages || may_be_private(&page) {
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
fn may_be_private(page: &Page) -> bool {
    let is_mark = |key: &str| ["private", "draft"].iter().any(|mark| mark.eq_ignore_ascii_case(key.trim()));
    let is_off = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
        matches!(text.as_str(), "false" | "no" | "off" | "0" | "null" | "")
    };
    let start = page.text.trim_start();
    // Hugo also takes JSON.
    let is_json = start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let is_unread = page.body_start == 0
        && (is_json || ["---", "+++", ";;;"].iter().any(|fence| start.starts_with(fence)));
    is_unread
        || page.text.contains('\0')
        || page.front_matter.0.iter().any(|(key, value)| is_mark(key) && !is_off(value))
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
