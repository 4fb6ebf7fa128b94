//! Pages on another machine, listed and searched as their bundle has them. A single page is still read as it is now.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::objects::Objects;
use super::{Entry, Listing, OnChange, Store};
use crate::bundle::{Bundle, Supply};
use crate::path;

pub struct Bundled {
    pages: Objects,
    supply: Supply,
    has_looked: AtomicBool,
    on_change: OnceLock<OnChange>,
}

impl Bundled {
    pub fn start(pages: Objects, supply: Supply, refresh: Option<Duration>) -> Arc<Bundled> {
        let bundled = Arc::new(Bundled {
            pages,
            supply,
            has_looked: AtomicBool::new(false),
            on_change: OnceLock::new(),
        });
        if let Some(interval) = refresh {
            let weak = Arc::downgrade(&bundled);
            std::thread::spawn(move || keep_looking(&weak, interval));
        }
        bundled
    }

    /// `None` if the pages are to be listed instead.
    fn current(&self) -> io::Result<Option<Arc<Bundle>>> {
        let state = self.supply.state();
        let may_list = self.pages.can_list() && !state.is_refused();
        if state.bundle.is_some() || (may_list && self.has_looked.load(Ordering::Acquire)) {
            return Ok(state.bundle);
        }
        self.supply.look()?;
        self.has_looked.store(true, Ordering::Release);
        let state = self.supply.state();
        match state.problem.clone() {
            Some(problem) if state.bundle.is_none() && (!self.pages.can_list() || state.is_refused()) => {
                Err(io::Error::other(problem))
            }
            _ => Ok(state.bundle),
        }
    }
}

fn keep_looking(weak: &Weak<Bundled>, interval: Duration) {
    loop {
        std::thread::sleep(interval);
        let Some(bundled) = weak.upgrade() else { return };
        let current = || bundled.supply.state().bundle.as_ref().map(Arc::downgrade);
        let before = current();
        // Its failures are logged, and shown with each answer.
        let _ = bundled.supply.look();
        if current().as_ref().map(Weak::as_ptr) != before.as_ref().map(Weak::as_ptr) {
            bundled.on_change.get().inspect(|report| report(String::new()));
        }
    }
}

impl Store for Bundled {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        let Some(bundle) = self.current()? else { return self.pages.list(scope) };
        let from = &bundle.entries[bundle.entries.partition_point(|entry| entry.path.as_str() < scope)..];
        let near = from.iter().take_while(|entry| entry.path.starts_with(scope));
        let is_wanted = |page: &str| path::is_within(page, scope) && !path::is_hidden(page);
        let skipped = bundle.skipped.iter().filter(|(page, _)| is_wanted(page));
        Ok(Listing {
            entries: near.filter(|entry| is_wanted(&entry.path)).cloned().collect(),
            warnings: skipped.map(|(page, why)| (page.clone(), why.clone())).collect(),
            ..Listing::default()
        })
    }

    fn list_now(&self, scope: &str) -> io::Result<Listing> {
        if self.pages.can_list() {
            return self.pages.list(scope);
        }
        let mut listing = self.list(scope)?;
        listing
            .warnings
            .push((scope.to_owned(), "is listed as its bundle has it, without any newer pages".to_owned()));
        Ok(listing)
    }

    fn max_scopes(&self) -> usize {
        self.pages.max_scopes()
    }

    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        let Some(bundle) = self.current()?.filter(|bundle| !bundle.pages.is_empty()) else {
            return self.pages.read(entry);
        };
        let page = &bundle.pages[bundle.position(&entry.path).ok_or(io::ErrorKind::NotFound)?];
        Ok(page.segment.stored(page.doc)?.text.into_bytes())
    }

    fn read_all(&self, entries: &[Entry]) -> io::Result<Vec<io::Result<Vec<u8>>>> {
        match self.current()?.filter(|bundle| !bundle.pages.is_empty()) {
            Some(_) => Ok(entries.iter().map(|entry| self.read(entry)).collect()),
            None => self.pages.read_all(entries),
        }
    }

    fn fetch(&self, page: &str) -> io::Result<Option<(Entry, Vec<u8>)>> {
        if path::is_hidden(page) {
            return Ok(None);
        }
        let is_listed = self.supply.state().bundle.is_some_and(|bundle| bundle.position(page).is_some());
        match if is_listed { self.pages.fetch_listed(page) } else { self.pages.fetch(page) } {
            // A host that may not be listed, as S3 is by default, denies access to what it does not have.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !is_listed => {
                let is_unlisted = self.current()?.is_some_and(|bundle| bundle.position(page).is_none());
                if is_unlisted { Ok(None) } else { Err(error) }
            }
            found => found,
        }
    }

    fn read_file(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.pages.read_file(path, limit)
    }

    fn graph_stamp(&self) -> Option<u64> {
        self.supply.state().bundle?.graph.as_ref().map(|(stamp, _)| *stamp)
    }

    fn graph_file(&self) -> io::Result<Vec<u8>> {
        let file = self.supply.state().bundle.and_then(|bundle| Some(bundle.graph.as_ref()?.1.clone()));
        file.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn on_new_bundle(&self, on_change: OnChange) {
        self.on_change.get_or_init(|| on_change);
    }

    fn bundle(&self) -> io::Result<Option<Arc<Bundle>>> {
        self.current()
    }

    fn notice(&self) -> Option<String> {
        let state = self.supply.state();
        let instead = if state.bundle.is_some() {
            "The last good one is served"
        } else {
            "The pages are indexed instead"
        };
        state.problem.map(|problem| format!("{problem} {instead}."))
    }

    fn attachments(&self) -> io::Result<Option<Vec<String>>> {
        self.pages.attachments()
    }

    fn may_have_changed(&self) -> bool {
        self.supply.state().bundle.is_none() && self.pages.may_have_changed()
    }

    fn rescan_after(&self) -> Duration {
        self.supply.state().bundle.map_or_else(|| self.pages.rescan_after(), |_| Duration::MAX)
    }

    fn answers(&self) -> Option<u64> {
        Some(self.pages.answers()? + self.supply.place.remote.answers())
    }

    fn is_obsidian_vault(&self) -> bool {
        self.supply
            .state()
            .bundle
            .map_or_else(|| self.pages.is_obsidian_vault(), |bundle| bundle.is_obsidian_vault)
    }

    fn identity(&self) -> String {
        self.pages.identity()
    }
}
