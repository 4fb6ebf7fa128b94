//! A store that shows only what may be published.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::census::{Census, Conditions, name_hashes};
use super::reach::Outlook;
use super::site::Site;
use super::withheld::{Facts, Source, Verdict};
use super::{Audiences, Scope, shown};
use crate::bundle::Bundle;
use crate::graph::Ties;
use crate::page::Page;
use crate::path;
use crate::store::{Entry, Listing, OnChange, Store, list_and_read, while_waiting};

/// Part of a kept index's identity. Raised whenever less is to be shown, so that pages are screened again.
const RULES_VERSION: u32 = 3;
const JUDGED_AT_ONCE: usize = 32;
/// Of components that the log names.
const MAX_COMPONENTS: usize = 100;

#[derive(Clone)]
pub struct Screen {
    pub scope: Scope,
    /// Whether pages are also reduced to their prose.
    pub redacts: bool,
    /// Whether their links and tags are then kept aside, for the graph.
    pub keeps_ties: bool,
    /// The components and shortcodes that the operator knows to show their content.
    pub components: Vec<String>,
    /// The tenants' scopes. A link that leads out of one loses its label for all, since they share an index.
    pub audiences: Audiences,
    seen: Arc<Mutex<Seen>>,
}

/// What the operator is told, since a mistake here is otherwise silent.
#[derive(Default)]
struct Seen {
    /// For each mount's prefix, all its pages.
    pages: HashMap<String, usize>,
    matched_globs: HashSet<usize>,
    unknown_components: HashSet<String>,
}

impl Screen {
    pub fn new(scope: Scope, redacts: bool) -> Screen {
        Screen {
            scope,
            redacts,
            keeps_ties: false,
            components: Vec::new(),
            audiences: Audiences::default(),
            seen: Arc::default(),
        }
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

    /// `root` is the store's folder, if it is a local one.
    pub fn around(&self, inner: Arc<dyn Store>, prefix: &str, root: Option<&Path>) -> Arc<dyn Store> {
        Arc::new(Screened {
            inner,
            screen: self.clone(),
            prefix: prefix.to_owned(),
            root: root.map(Path::to_owned),
            known: Mutex::default(),
            current: RwLock::default(),
            dangling: Mutex::default(),
            ties: Mutex::default(),
            on_change: OnceLock::new(),
        })
    }

    fn shows(&self, component: &str) -> bool {
        if self.components.iter().any(|known| known.eq_ignore_ascii_case(component)) {
            return true;
        }
        let named = &mut self.seen.lock().unknown_components;
        if named.len() < MAX_COMPONENTS && named.insert(component.to_owned()) {
            tracing::warn!(
                "what pages have inside `{component}` is not served, since a site may hide it. If readers see it, add the name to `wikirestrictcomponents`."
            );
        }
        false
    }
}

struct Screened {
    inner: Arc<dyn Store>,
    screen: Screen,
    prefix: String,
    root: Option<PathBuf>,
    known: Mutex<Known>,
    /// `None` before the first listing.
    current: RwLock<Option<Arc<Judgement>>>,
    /// By a name that no page has: the pages whose links to it have lost their labels.
    dangling: Mutex<HashMap<u64, HashSet<String>>>,
    ties: Mutex<HashMap<String, Arc<Ties>>>,
    on_change: OnceLock<OnChange>,
}

/// What has been read of the inner store.
#[derive(Default)]
struct Known {
    pages: BTreeMap<String, Read>,
    site: Site,
}

struct Read {
    /// The stamp that the facts hold for. A failed read holds for none.
    stamp: Option<u64>,
    facts: Facts,
}

/// All that decides what is shown of a page, besides its own text.
struct Judgement {
    census: Census,
    audiences: Arc<[Scope]>,
    /// The bundle that the pages are from.
    bundle: Option<Arc<Bundle>>,
    /// Differs whenever a link may have to lose its label.
    fingerprint: u64,
}

impl Screened {
    /// Brings the facts within `scope` up to date, and the judgement with them.
    fn judge(&self, scope: &str, entries: &[Entry]) -> io::Result<Arc<Judgement>> {
        let mut known = self.known.lock();
        let mut has_changed = self.read_facts(&mut known.pages, scope, entries)?;
        if scope.is_empty() {
            let site = Site::of(self.root.as_deref(), known.pages.keys().map(String::as_str));
            if site != known.site {
                site.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
                (known.site, has_changed) = (site, true);
            }
        }
        let (before, bundle) = (self.current.read().clone(), self.inner.bundle()?);
        let holds = |judgement: &&Arc<Judgement>| {
            let has_same_bundle =
                judgement.bundle.as_ref().map(Arc::as_ptr) == bundle.as_ref().map(Arc::as_ptr);
            !has_changed && has_same_bundle && !self.is_outdated(judgement)
        };
        if let Some(judgement) = before.as_ref().filter(holds) {
            return Ok(judgement.clone());
        }
        let judgement = Arc::new(self.judgement(&known, bundle));
        *self.current.write() = Some(judgement.clone());
        // Any page may link to one that has just become a secret, so all must be redacted again.
        if !scope.is_empty() && before.is_some_and(|before| before.fingerprint != judgement.fingerprint) {
            self.on_change.get().inspect(|report| report(String::new()));
        }
        Ok(judgement)
    }

    fn is_outdated(&self, judgement: &Judgement) -> bool {
        judgement.census.next_turn.is_some_and(|turn| turn <= jiff::Timestamp::now())
            || !Arc::ptr_eq(&judgement.audiences, &self.screen.audiences.get())
    }

    fn judgement(&self, known: &Known, bundle: Option<Arc<Bundle>>) -> Judgement {
        let pages: Vec<_> = known.pages.iter().map(|(page, read)| (page.as_str(), &read.facts)).collect();
        let admits = |page: &str, facts: &Facts| {
            self.screen.scope.admits(&self.prefix, page, facts.location.as_deref())
        };
        let is_vault = self.inner.is_obsidian_vault();
        let census = Census::of(&pages, &Conditions { site: &known.site, is_vault, admits: &admits });
        let audiences = self.screen.audiences.get();
        let globs: Vec<_> = audiences.iter().chain([&self.screen.scope]).map(Scope::identity).collect();
        let left_out = bundle.as_ref().map(|bundle| &bundle.left_out);
        let inputs =
            format!("{:?}", (census.fingerprint, is_vault, globs, left_out, &self.screen.components));
        Judgement { census, audiences, fingerprint: xxh3_64(inputs.as_bytes()), bundle }
    }

    /// Returns whether any fact has changed. Pages outside the operator's scope are read too, since links find them
    /// by their aliases, and their marks may cover pages within it.
    fn read_facts(
        &self,
        pages: &mut BTreeMap<String, Read>,
        scope: &str,
        entries: &[Entry],
    ) -> io::Result<bool> {
        let listed: HashSet<_> = entries.iter().map(|entry| &entry.path).collect();
        let near =
            pages.range(scope.to_owned()..).map(|(page, _)| page).take_while(|page| page.starts_with(scope));
        let gone: Vec<_> =
            near.filter(|page| path::is_within(page, scope) && !listed.contains(page)).cloned().collect();
        let is_new =
            |entry: &&Entry| pages.get(&entry.path).is_none_or(|read| read.stamp != Some(entry.stamp));
        let changed: Vec<_> = entries.iter().filter(is_new).cloned().collect();
        let read_batch = |batch: &[Entry]| {
            let read = batch.iter().zip(self.inner.read_all(batch)?);
            Ok(read.map(|(entry, bytes)| (entry.path.clone(), self.facts(entry, bytes))).collect())
        };
        let batches: io::Result<Vec<Vec<_>>> =
            while_waiting(&*self.inner, || changed.par_chunks(JUDGED_AT_ONCE).map(read_batch).collect());

        let mut has_changed = !gone.is_empty();
        for (page, read) in batches?.into_iter().flatten() {
            if pages.get(&page).is_none_or(|old| old.facts != read.facts) {
                has_changed = true;
                self.report_links_to(&page, &read.facts);
            }
            pages.insert(page, read);
        }
        for page in gone {
            pages.remove(&page);
            self.ties.lock().remove(&page);
        }
        Ok(has_changed)
    }

    /// Has the pages indexed again whose links may have found their page at last.
    fn report_links_to(&self, page: &str, facts: &Facts) {
        let mut dangling = self.dangling.lock();
        if let Some(report) = self.on_change.get().filter(|_| !dangling.is_empty()) {
            let linking: Vec<_> =
                name_hashes(page, facts).filter_map(|name| dangling.remove(&name)).flatten().collect();
            drop(dangling);
            linking.into_iter().for_each(&**report);
        }
    }

    fn facts(&self, entry: &Entry, bytes: io::Result<Vec<u8>>) -> Read {
        let is_in_scope = self.screen.scope.admits(&self.prefix, &entry.path, entry.location.as_deref());
        let tell = |reason: &str| {
            if is_in_scope {
                tracing::warn!("{}{} is withheld, because {reason}", self.prefix, entry.path);
            }
        };
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(error) => {
                tell(&format!("it cannot be read: {error}"));
                return Read { stamp: None, facts: Facts::unread(entry) };
            }
        };
        if self.screen.keeps_ties && is_in_scope {
            self.ties.lock().insert(entry.path.clone(), Arc::new(Ties::of(&Page::parse("", &bytes))));
        }
        let facts = Facts::of(entry, &Source::of(&bytes));
        match facts.verdict {
            Verdict::Unreadable => tell("its front matter cannot be read"),
            Verdict::Stale => tell("it is in conflict with its source"),
            _ => {}
        }
        Read { stamp: Some(entry.stamp), facts }
    }

    /// A withheld page is one that does not exist. These bytes are judged again, since the file may have changed.
    fn shown(&self, entry: &Entry, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let judgement = self.current.read().clone().ok_or(io::ErrorKind::NotFound)?;
        let source = Source::of(&bytes);
        if judgement.census.judge(&entry.path, &Facts::of(entry, &source)) != Verdict::Served {
            return Err(io::ErrorKind::NotFound.into());
        }
        if !self.screen.redacts {
            return Ok(bytes);
        }
        let outlook = Outlook {
            census: &judgement.census,
            left_out: judgement.bundle.as_ref().map_or(const { &BTreeSet::new() }, |bundle| &bundle.left_out),
            scope: &self.screen.scope,
            audiences: &judgement.audiences,
            prefix: &self.prefix,
            from: &entry.path,
            dangling: RefCell::default(),
        };
        // A page that redacting fails on is withheld alone, and takes no other with it.
        let redact = || shown::page(&source, &outlook, &|component| self.screen.shows(component));
        let page = catch_unwind(AssertUnwindSafe(redact)).unwrap_or_default();
        for name in outlook.dangling.take() {
            self.dangling.lock().entry(name).or_default().insert(entry.path.clone());
        }
        page.map(String::into_bytes).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

impl Store for Screened {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        // A page's verdict depends on the pages above it, and its links on all.
        if !scope.is_empty() && self.current.read().is_none() {
            self.list("")?;
        }
        let mut entries = self.inner.list(scope)?.entries;
        if scope.is_empty()
            && let mut seen = self.screen.seen.lock()
            && seen.pages.insert(self.prefix.clone(), entries.len()).is_none()
        {
            seen.matched_globs.extend(
                entries.iter().flat_map(|entry| self.screen.scope.matching(&self.prefix, &entry.path)),
            );
        }
        let judgement = self.judge(scope, &entries)?;
        entries.retain(|entry| judgement.census.verdict(&entry.path) == Some(Verdict::Served));
        entries.iter_mut().for_each(|entry| entry.stamp ^= judgement.fingerprint);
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
            || self.current.read().as_ref().is_some_and(|judgement| self.is_outdated(judgement))
    }

    fn is_obsidian_vault(&self) -> bool {
        self.inner.is_obsidian_vault()
    }

    fn identity(&self) -> String {
        let how = if self.screen.redacts { "redacted" } else { "screened" };
        format!("{} ({how}, {RULES_VERSION})", self.inner.identity())
    }
}
