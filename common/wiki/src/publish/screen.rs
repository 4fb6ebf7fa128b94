//! A store that shows only what may be published.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;
use serde_json::json;

use super::Scope;
use super::redact::redacted;
use super::withheld::{Secrets, Verdict};
use crate::bundle::Bundle;
use crate::graph::Ties;
use crate::page::Page;
use crate::path;
use crate::store::{Entry, Listing, OnChange, Store, list_and_read, while_waiting};

/// Part of a kept index's identity. Raised whenever less is to be shown, so that pages are screened again.
const RULES_VERSION: u32 = 2;
const JUDGED_AT_ONCE: usize = 32;
const UNTITLED: &str = "Untitled";

#[derive(Clone)]
pub struct Screen {
    pub scope: Scope,
    /// Whether pages are also reduced to their prose.
    pub redacts: bool,
    /// Whether their links and tags are then kept aside, for the graph.
    pub keeps_ties: bool,
    seen: Arc<Mutex<Seen>>,
}

/// What the operator is told, since a mistake here is otherwise silent.
#[derive(Default)]
struct Seen {
    /// For each mount's prefix, all its pages.
    pages: HashMap<String, usize>,
    matched_globs: HashSet<usize>,
}

impl Screen {
    pub fn new(scope: Scope, redacts: bool) -> Screen {
        Screen { scope, redacts, keeps_ties: false, seen: Arc::default() }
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

    pub fn around(&self, inner: Arc<dyn Store>, prefix: &str) -> Arc<dyn Store> {
        Arc::new(Screened {
            inner,
            screen: self.clone(),
            prefix: prefix.to_owned(),
            verdicts: Mutex::default(),
            secrets: RwLock::default(),
            ties: Mutex::default(),
            on_change: OnceLock::new(),
        })
    }
}

/// With the stamp that it holds for. A failed read holds for none.
type Judged = (Option<u64>, Verdict);

struct Screened {
    inner: Arc<dyn Store>,
    screen: Screen,
    prefix: String,
    /// On every page of the inner store.
    verdicts: Mutex<BTreeMap<String, Judged>>,
    secrets: RwLock<Arc<Secrets>>,
    ties: Mutex<HashMap<String, Arc<Ties>>>,
    on_change: OnceLock<OnChange>,
}

impl Screened {
    /// Brings the verdicts within `scope` up to date, and returns whether that changed the secrets.
    fn judge(&self, scope: &str, entries: &[Entry]) -> io::Result<bool> {
        let mut verdicts = self.verdicts.lock();
        let listed: HashSet<_> = entries.iter().map(|entry| &entry.path).collect();
        let near = verdicts
            .range(scope.to_owned()..)
            .map(|(page, _)| page)
            .take_while(|page| page.starts_with(scope));
        let gone: Vec<_> =
            near.filter(|page| path::is_within(page, scope) && !listed.contains(page)).cloned().collect();
        let changed: Vec<_> = entries
            .iter()
            .filter(|entry| verdicts.get(&entry.path).is_none_or(|(stamp, _)| *stamp != Some(entry.stamp)))
            .cloned()
            .collect();
        if gone.is_empty() && changed.is_empty() {
            return Ok(false);
        }
        let judged: io::Result<Vec<_>> = while_waiting(&*self.inner, || {
            changed.par_chunks(JUDGED_AT_ONCE).map(|entries| self.verdicts(entries)).collect()
        });
        verdicts.extend(judged?.into_iter().flatten());
        for page in gone {
            verdicts.remove(&page);
            self.ties.lock().remove(&page);
        }
        let secret = verdicts
            .iter()
            .filter(|(_, (_, verdict))| matches!(verdict, Verdict::Private | Verdict::Unreadable));
        let secrets = Arc::new(Secrets::of(secret.map(|(page, _)| page.as_str())));
        Ok(std::mem::replace(&mut *self.secrets.write(), secrets.clone()) != secrets)
    }

    fn verdicts(&self, entries: &[Entry]) -> io::Result<Vec<(String, Judged)>> {
        let is_in_scope =
            |entry: &Entry| self.screen.scope.admits(&self.prefix, &entry.path, entry.location.as_deref());
        let (inside, outside): (Vec<_>, Vec<_>) = entries.iter().cloned().partition(is_in_scope);
        let read = inside.iter().zip(self.inner.read_all(&inside)?);
        let judged = read.map(|(entry, bytes)| (entry.path.clone(), self.verdict(entry, bytes)));
        Ok(judged
            .chain(outside.into_iter().map(|entry| (entry.path, (Some(entry.stamp), Verdict::Private))))
            .collect())
    }

    fn verdict(&self, entry: &Entry, bytes: io::Result<Vec<u8>>) -> Judged {
        let verdict = bytes.map(|bytes| {
            let page = Page::parse("", &bytes);
            if self.screen.keeps_ties {
                self.ties.lock().insert(entry.path.clone(), Arc::new(Ties::of(&page)));
            }
            Verdict::on(entry, &page)
        });
        let address = format!("{}{}", self.prefix, entry.path);
        match &verdict {
            Ok(Verdict::Served) => {}
            Ok(Verdict::Unreadable) => {
                tracing::warn!("{address} is withheld, because its front matter cannot be read")
            }
            Ok(reason) => tracing::debug!("{address} is withheld: {reason:?}"),
            Err(error) => tracing::warn!("{address} is withheld, because it cannot be read: {error}"),
        }
        verdict.map_or((None, Verdict::Unreadable), |verdict| (Some(entry.stamp), verdict))
    }

    /// A withheld page is one that does not exist. These bytes are judged again, since the file may have changed.
    fn shown(&self, entry: &Entry, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        // With no path, a title cannot come from one.
        let page = Page::parse("", &bytes);
        if Verdict::on(entry, &page) != Verdict::Served {
            return Err(io::ErrorKind::NotFound.into());
        }
        if !self.screen.redacts {
            return Ok(bytes);
        }
        let (secrets, is_obsidian) = (self.secrets.read().clone(), self.is_obsidian_vault());
        let redact = |text: &str| {
            redacted(text, &|target, kind| secrets.are_behind(&entry.path, target, kind, is_obsidian))
        };
        let body = redact(&page.text[page.body_start..]);
        // An empty page has nothing to give, and would be found by its front matter.
        if body.trim().is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let field = |key| {
            page.front_matter.text(key).map(|text| redact(&text)).filter(|text| !text.trim().is_empty())
        };
        let title = field("title").or_else(|| first_heading(&body)).unwrap_or_else(|| UNTITLED.to_owned());
        let description = field("description").unwrap_or_default();
        let front_matter = json!({"title": printable(&title), "description": printable(&description)});
        Ok(format!("---\n{front_matter}\n---\n{body}").into_bytes())
    }
}

impl Store for Screened {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        let mut entries = self.inner.list(scope)?.entries;
        if scope.is_empty()
            && let mut seen = self.screen.seen.lock()
            && seen.pages.insert(self.prefix.clone(), entries.len()).is_none()
        {
            seen.matched_globs.extend(
                entries.iter().flat_map(|entry| self.screen.scope.matching(&self.prefix, &entry.path)),
            );
        }
        // Any page may link to the one that has just become a secret, so all must be redacted again.
        if self.judge(scope, &entries)? && !scope.is_empty() {
            self.on_change.get().inspect(|report| report(String::new()));
        }
        let (verdicts, fingerprint) = (self.verdicts.lock(), self.secrets.read().fingerprint);
        entries.retain(|entry| matches!(verdicts.get(&entry.path), Some((_, Verdict::Served))));
        entries.iter_mut().for_each(|entry| entry.stamp ^= fingerprint);
        Ok(Listing { entries, ..Listing::default() })
    }

    fn max_scopes(&self) -> usize {
        self.inner.max_scopes()
    }

    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        self.shown(entry, self.inner.read(entry)?)
    }

    fn read_all(&self, entries: &[Entry]) -> io::Result<Vec<io::Result<Vec<u8>>>> {
        let read = entries.iter().zip(self.inner.read_all(entries)?);
        Ok(read.map(|(entry, bytes)| self.shown(entry, bytes?)).collect())
    }

    /// A bundle's text may be from before the page was withheld.
    fn fetch(&self, page: &str) -> io::Result<Option<(Entry, Vec<u8>)>> {
        if self.inner.bundle()?.is_none() {
            return list_and_read(self, page);
        }
        let Some(entry) = self.list(page)?.entries.into_iter().find(|entry| entry.path == page) else {
            return Ok(None);
        };
        let shown = self.inner.fetch(page)?.and_then(|(_, bytes)| self.shown(&entry, bytes).ok());
        Ok(shown.map(|bytes| (entry, bytes)))
    }

    fn changed_at(&self, page: &str) -> Option<jiff::Timestamp> {
        self.inner.changed_at(page)
    }

    fn ties(&self, page: &str) -> Option<Arc<Ties>> {
        self.ties.lock().get(page).cloned()
    }

    fn bundle(&self) -> io::Result<Option<Arc<Bundle>>> {
        self.inner.bundle()
    }

    fn may_adopt_segments(&self) -> bool {
        false
    }

    fn on_new_bundle(&self, on_change: OnChange) {
        self.inner.on_new_bundle(on_change);
    }

    fn answers(&self) -> Option<u64> {
        self.inner.answers()
    }

    fn rescan_after(&self) -> Duration {
        self.inner.rescan_after()
    }

    fn watch(&self, on_change: OnChange) {
        self.inner.watch(self.on_change.get_or_init(|| on_change).clone());
    }

    fn flush_reports(&self) -> bool {
        self.inner.flush_reports()
    }

    fn may_have_changed(&self) -> bool {
        self.inner.may_have_changed()
    }

    fn is_obsidian_vault(&self) -> bool {
        self.inner.is_obsidian_vault()
    }

    fn identity(&self) -> String {
        let how = if self.screen.redacts { "redacted" } else { "screened" };
        format!("{} ({how}, {RULES_VERSION})", self.inner.identity())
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
