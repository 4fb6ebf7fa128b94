//! Pages as objects on another machine.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use common::ignores::{self, Ignores};
use parking_lot::Mutex;
use remote::{Listed, Remote};
use xxhash_rust::xxh3::xxh3_64;

use super::{Entry, Listing, Store, Warnings, is_addressable, is_ignored, unaddressable};
use crate::backend::{Distant, Kind};
use crate::page::MAX_PAGE_BYTES;
use crate::path;

/// Without a set interval, listing takes at most this share of the time, within these bounds.
const LISTING_SHARE: u32 = 10;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
/// A call waits for a listing that is this quick. For a slower one, it only waits after some intervals.
const QUICK: Duration = Duration::from_millis(200);
const INTERVALS_UNTIL_STALE: u32 = 3;
/// More scopes than this cost more, one by one, than a whole listing.
const MAX_SCOPES: usize = 16;
const RULES_LAST: Duration = Duration::from_secs(60);

pub struct Objects {
    distant: Distant,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// When the last whole listing began or ended, and how long it took.
    listed: Option<(Instant, Duration)>,
    epoch: String,
    is_obsidian_vault: bool,
    /// Each folder's rules with their version, from the last whole listing that ended, and when that was.
    rule_files: BTreeMap<String, (String, Vec<u8>)>,
    rules: Option<(Instant, Ignores)>,
}

impl Objects {
    pub fn new(distant: Distant) -> Objects {
        Objects { distant, known: Mutex::default() }
    }

    pub fn can_list(&self) -> bool {
        self.distant.kind != Kind::Http
    }

    /// Only a bucket holds files other than pages, such as `.gitignore`.
    fn holds_files(&self) -> bool {
        matches!(self.distant.kind, Kind::S3 | Kind::S3fs)
    }

    fn pages(&self) -> &Remote {
        &self.distant.pages
    }

    /// The visible objects at or below `scope`, and warnings about pages with unusable keys.
    pub fn visible(&self, scope: &str) -> io::Result<(Vec<Listed>, Warnings)> {
        let mut all = match scope {
            "" => self.list_whole()?,
            page if path::is_page(page) => Vec::from_iter(self.pages().stat(page)?),
            folder => self.pages().list(&format!("{folder}/"))?,
        };
        let rules = if all.is_empty() { Ignores::default() } else { self.rules_for(scope, &all)? };
        let mut warnings = Vec::new();
        all.retain(|Listed { key, .. }| {
            let is_plain = super::is_plain(key);
            let is_shown = !path::is_hidden(key) && !is_ignored(&rules, key);
            if is_shown && !is_plain && path::is_page(key) {
                let odd = (key.clone(), "is skipped: its path has an empty part".to_owned());
                warnings.push(if is_addressable(key) { odd } else { unaddressable("", key) });
            }
            is_shown && is_plain
        });
        Ok((all, warnings))
    }

    fn list_whole(&self) -> io::Result<Vec<Listed>> {
        let since = Instant::now();
        self.known.lock().listed.iter_mut().for_each(|(at, _)| *at = since);
        let (epoch, all) = (self.pages().epoch()?, self.pages().list("")?);

        let is_rules =
            |listed: &&Listed| self.holds_files() && path::file_name(&listed.key) == ignores::FILE_NAME;
        let files: Vec<_> =
            all.iter().filter(is_rules).filter(|file| !path::is_hidden(path::parent(&file.key))).collect();
        ignores::check_sizes(files.iter().map(|file| file.size))?;
        let mut rule_files = self.known.lock().rule_files.clone();
        let current: BTreeSet<_> =
            files.iter().map(|file| (path::parent(&file.key), &file.version)).collect();
        rule_files.retain(|folder, (version, _)| current.contains(&(folder.as_str(), &*version)));
        let unread =
            current.iter().map(|(folder, _)| *folder).filter(|folder| !rule_files.contains_key(*folder));
        let read = self.read_rules(unread.collect())?;
        rule_files.extend(read);

        *self.known.lock() = Known {
            listed: Some((Instant::now(), since.elapsed())),
            epoch,
            is_obsidian_vault: all.iter().any(|listed| listed.key.starts_with(".obsidian/")),
            rules: Some((Instant::now(), rules_of(&rule_files))),
            rule_files,
        };
        Ok(all)
    }

    fn read_rules(&self, folders: BTreeSet<&str>) -> io::Result<BTreeMap<String, (String, Vec<u8>)>> {
        let keys: Vec<_> = folders.iter().map(|folder| path::join(folder, ignores::FILE_NAME)).collect();
        let files =
            self.pages().get_all(&Vec::from_iter(keys.iter().map(String::as_str)), ignores::MAX_BYTES)?;
        // Going on without a rule would show what it hides.
        let read = folders.into_iter().zip(files.into_iter().collect::<io::Result<Vec<_>>>()?);
        Ok(read
            .filter_map(|(folder, file)| file.map(|file| (folder.to_owned(), (file.version, file.bytes))))
            .collect())
    }

    /// The rules in force at `scope`, and among the objects `below` it.
    fn rules_for(&self, scope: &str, below: &[Listed]) -> io::Result<Ignores> {
        if !self.holds_files() {
            return Ok(Ignores::default());
        }
        let recent = self.known.lock().rules.clone().filter(|(at, _)| at.elapsed() < RULES_LAST);
        if let Some((_, rules)) = recent.filter(|_| scope.is_empty() || path::is_page(scope)) {
            return Ok(rules);
        }
        let inner = below
            .iter()
            .map(|listed| listed.key.as_str())
            .filter(|key| path::file_name(key) == ignores::FILE_NAME);
        let folders = path::ancestors(scope).chain(inner).map(path::parent);
        Ok(rules_of(&self.read_rules(folders.take(ignores::MAX_FILES).collect())?))
    }

    pub fn entry(&self, path: String, version: &str, size: u64) -> Entry {
        let stamp = xxh3_64(format!("{} {version}", self.known.lock().epoch).as_bytes());
        Entry { path, stamp, size, location: None }
    }

    /// Without asking whether it is visible.
    pub fn fetch_listed(&self, page: &str) -> io::Result<Option<(Entry, Vec<u8>)>> {
        let found = self.pages().get(page, MAX_PAGE_BYTES)?;
        Ok(found.map(|found| {
            (self.entry(page.to_owned(), &found.version, found.bytes.len() as u64), found.bytes)
        }))
    }
}

impl Store for Objects {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        if path::is_hidden(scope) {
            return Ok(Listing::default());
        }
        let (visible, warnings) = self.visible(scope)?;
        let pages = visible.into_iter().filter(|listed| path::is_page(&listed.key));
        let entries = pages.map(|page| self.entry(page.key, &page.version, page.size)).collect();
        let listing = Listing { entries, warnings, ..Listing::default() };
        listing.check_size().map(|()| listing)
    }

    fn max_scopes(&self) -> usize {
        MAX_SCOPES
    }

    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        self.read_file(&entry.path, MAX_PAGE_BYTES)
    }

    fn read_all(&self, entries: &[Entry]) -> io::Result<Vec<io::Result<Vec<u8>>>> {
        let keys: Vec<_> = entries.iter().map(|entry| entry.path.as_str()).collect();
        let objects = self.pages().get_all(&keys, MAX_PAGE_BYTES)?.into_iter();
        Ok(objects.map(|object| Ok(object?.ok_or(io::ErrorKind::NotFound)?.bytes)).collect())
    }

    fn fetch(&self, page: &str) -> io::Result<Option<(Entry, Vec<u8>)>> {
        if path::is_hidden(page) || !is_addressable(page) {
            return Ok(None);
        }
        match self.fetch_listed(page).transpose() {
            Some(Err(error)) if !remote::is_about_one_object(&error) => Err(error),
            Some(found) if !is_ignored(&self.rules_for(page, &[])?, page) => found.map(Some),
            _ => Ok(None),
        }
    }

    fn read_file(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        Ok(self.pages().get(path, limit)?.ok_or(io::ErrorKind::NotFound)?.bytes)
    }

    fn attachments(&self) -> io::Result<Option<Vec<String>>> {
        if !self.holds_files() {
            return Ok(None);
        }
        Ok(Some(super::attachments_among(self.visible("")?.0.iter().map(|listed| listed.key.as_str()))))
    }

    fn may_have_changed(&self) -> bool {
        let interval = self.rescan_after();
        self.known.lock().listed.is_none_or(|(at, took)| {
            at.elapsed() > interval * if took < QUICK { 1 } else { INTERVALS_UNTIL_STALE }
        })
    }

    fn rescan_after(&self) -> Duration {
        let took = self.known.lock().listed.map_or(Duration::ZERO, |(_, took)| took);
        self.distant.refresh.unwrap_or((took * LISTING_SHARE).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
    }

    fn answers(&self) -> Option<u64> {
        Some(self.pages().answers())
    }

    fn is_obsidian_vault(&self) -> bool {
        self.known.lock().is_obsidian_vault
    }

    fn identity(&self) -> String {
        self.distant.identity.clone()
    }
}

/// A folder sorts before those in it, so the innermost rules come last and win.
fn rules_of(files: &BTreeMap<String, (String, Vec<u8>)>) -> Ignores {
    let add = |rules: Ignores, (folder, (_, bytes)): (&String, &(String, Vec<u8>))| {
        rules.with(&Path::new("/").join(folder), bytes)
    };
    files.iter().fold(Ignores::default(), add)
}
