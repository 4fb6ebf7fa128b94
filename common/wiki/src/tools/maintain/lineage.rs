//! Following pages through the history, so that all versions of one are found, and none of another that had its name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::path::{self, comparable};
use crate::write::history::{Record, Staged, Version};
use crate::write::{ChangeKind, Rename};

/// One of the history's copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KeptCopy {
    /// The place of its change, from the oldest.
    pub change: usize,
    pub slot: Slot,
}

/// With the number of the removal or the write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Slot {
    Removed(usize),
    Old(usize),
}

impl Slot {
    /// The copies that a change has.
    pub fn all(record: &Record) -> impl Iterator<Item = (Slot, &Version)> {
        let removed =
            record.removals.iter().enumerate().map(|(number, version)| (Slot::Removed(number), version));
        let old =
            record.page_writes().filter_map(|(number, write)| Some((Slot::Old(number), write.old.as_ref()?)));
        removed.chain(old)
    }

    pub fn file_name(self) -> String {
        match self {
            Slot::Removed(number) => Staged::Removed.name(number),
            Slot::Old(number) => Staged::Old.name(number),
        }
    }
}

/// What the history knows of one page.
#[derive(Default)]
pub(super) struct Trace {
    pub names: BTreeSet<String>,
    pub copies: Vec<KeptCopy>,
    /// The places of the changes that wrote, moved or deleted it.
    pub changes: BTreeSet<usize>,
    /// Where it is now, and wherever it was deleted.
    last_names: BTreeSet<String>,
    /// The change that met it first, and its path then. `None` if that change created it.
    first_met: Option<(usize, String)>,
    first_revision: Option<String>,
    last_revision: String,
    /// The stubs that its moves left, which have its front matter. A stub has its page here.
    tied: Vec<usize>,
    /// Another page has its place, and the history did not see it go.
    is_displaced: bool,
}

pub(super) struct Lineage<'r> {
    /// Oldest first.
    records: &'r [&'r Record],
    traces: Vec<Trace>,
    /// The pages that the history has not seen deleted, by path.
    present: BTreeMap<String, usize>,
    /// By path and revision, with which an undo brings a page back.
    deleted: HashMap<(&'r str, &'r str), usize>,
}

impl<'r> Lineage<'r> {
    pub fn of(records: &'r [&'r Record]) -> Lineage<'r> {
        let mut lineage =
            Lineage { records, traces: Vec::new(), present: BTreeMap::new(), deleted: HashMap::new() };
        for (change, record) in records.iter().enumerate() {
            lineage.replay(change, record);
        }
        for (path, &page) in &lineage.present {
            lineage.traces[page].last_names.insert(path.clone());
        }
        lineage
    }

    /// The pages that are at `typed` or were deleted there. Failing that, those that have been moved away from it.
    pub fn find(&self, typed: &str, exists: impl Fn(&str) -> bool) -> Trace {
        let moved_to = self
            .records
            .iter()
            .flat_map(|record| &record.renames)
            .fold(typed.to_owned(), |path, Rename { from, to }| renamed(&path, from, to).unwrap_or(path));
        let found = [
            self.named(typed, |trace| &trace.last_names),
            self.named(typed, |trace| &trace.names),
            self.named(&moved_to, |trace| &trace.last_names),
        ];
        let mut pending = found.into_iter().find(|pages| !pages.is_empty()).unwrap_or_default();
        let missing = self.present.iter().filter(|(path, _)| !exists(path)).map(|(_, page)| *page);
        let displaced = (0..self.traces.len()).filter(|page| self.traces[*page].is_displaced);
        let vanished: BTreeSet<_> = missing.chain(displaced).collect();
        let (mut all, mut seen) = (Trace::default(), BTreeSet::new());
        while let Some(page) = pending.pop() {
            if !seen.insert(page) {
                continue;
            }
            let trace = &self.traces[page];
            all.names.extend(trace.names.iter().cloned().chain(self.names_before_it_was_met(trace)));
            all.copies.extend(&trace.copies);
            all.changes.extend(&trace.changes);
            // A person's editor renames without the history, which then meets the same text under a new name.
            let became = |earlier: usize, later: usize| {
                vanished.contains(&earlier)
                    && self.traces[later].first_revision.as_ref() == Some(&self.traces[earlier].last_revision)
            };
            pending
                .extend((0..self.traces.len()).filter(|other| became(*other, page) || became(page, *other)));
            pending.extend(&trace.tied);
        }
        all
    }

    /// Letter case and the extension only count where they tell two pages apart.
    fn named(&self, typed: &str, names_of: impl Fn(&Trace) -> &BTreeSet<String>) -> Vec<usize> {
        let loose = comparable(typed);
        let is_exact = |name: &str| name == typed || path::without_extension(name) == typed;
        let is_like = |name: &str| {
            let name = comparable(name);
            name == loose || path::without_extension(&name) == loose
        };
        let matching = |is_meant: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let pages = 0..self.traces.len();
            pages.filter(|page| names_of(&self.traces[*page]).iter().any(|name| is_meant(name))).collect()
        };
        Some(matching(&is_exact)).filter(|pages| !pages.is_empty()).unwrap_or_else(|| matching(&is_like))
    }

    /// A page that only moved with its folder is in no record.
    fn names_before_it_was_met(&self, trace: &Trace) -> Vec<String> {
        let Some((change, first_name)) = &trace.first_met else { return Vec::new() };
        let mut names = vec![first_name.clone()];
        for Rename { from, to } in self.records[..*change].iter().flat_map(|record| &record.renames).rev() {
            let earlier = names.last().and_then(|name| renamed(name, to, from));
            names.extend(earlier);
        }
        names
    }

    fn replay(&mut self, change: usize, record: &'r Record) {
        for (number, removal) in record.removals.iter().enumerate() {
            let page = self.add_copy(removal, KeptCopy { change, slot: Slot::Removed(number) });
            self.present.remove(&removal.path);
            self.traces[page].last_names.insert(removal.path.clone());
            self.deleted.insert((removal.path.as_str(), removal.revision.as_str()), page);
        }
        for (number, write) in record.page_writes() {
            if let Some(old) = &write.old {
                self.add_copy(old, KeptCopy { change, slot: Slot::Old(number) });
            }
        }
        for Rename { from, to } in &record.renames {
            if path::is_page(from) {
                self.met_at(from, change);
            }
            let alike = self.present.range(from.clone()..).take_while(|(path, _)| path.starts_with(from));
            let moves: Vec<_> = alike
                .filter_map(|(path, page)| Some((path.clone(), renamed(path, from, to)?, *page)))
                .collect();
            for (before, after, page) in moves {
                self.present.remove(&before);
                self.place(page, &after, change);
            }
        }
        for (_, write) in record.page_writes() {
            let Version { path, revision, .. } = &write.new;
            let page = match (&write.old, self.deleted.get(&(path.as_str(), revision.as_str())).copied()) {
                (Some(_), _) => self.met_at(path, change),
                (None, Some(restored)) => restored,
                (None, None) => self.add_trace(None),
            };
            self.place(page, path, change);
            self.traces[page].last_revision = revision.clone();
            if record.op == ChangeKind::Move
                && write.old.is_none()
                && let Some(target) =
                    record.renames.iter().find_map(|Rename { from, to }| renamed(path, from, to))
            {
                let moved = self.met_at(&target, change);
                self.traces[moved].tied.push(page);
                self.traces[page].tied.push(moved);
            }
        }
    }

    fn add_copy(&mut self, version: &Version, copy: KeptCopy) -> usize {
        let page = self.met_at(&version.path, copy.change);
        let trace = &mut self.traces[page];
        if trace.first_met.is_some() && trace.copies.is_empty() {
            trace.first_revision = Some(version.revision.clone());
        }
        trace.copies.push(copy);
        page
    }

    /// The page that `change` finds at `path`.
    fn met_at(&mut self, path: &str, change: usize) -> usize {
        let known = self.present.get(path).copied();
        let page = known.unwrap_or_else(|| self.add_trace(Some((change, path.to_owned()))));
        self.place(page, path, change);
        page
    }

    fn add_trace(&mut self, first_met: Option<(usize, String)>) -> usize {
        self.traces.push(Trace { first_met, ..Trace::default() });
        self.traces.len() - 1
    }

    fn place(&mut self, page: usize, path: &str, change: usize) {
        // Another page that seemed to be here was deleted without the history.
        if let Some(displaced) = self.present.insert(path.to_owned(), page).filter(|other| *other != page) {
            self.traces[displaced].last_names.insert(path.to_owned());
            self.traces[displaced].is_displaced = true;
        }
        self.traces[page].names.insert(path.to_owned());
        self.traces[page].changes.insert(change);
    }
}

/// Where `path` is after a rename, if that concerns it.
fn renamed(path: &str, from: &str, to: &str) -> Option<String> {
    path::is_within(path, from).then(|| format!("{to}{}", &path[from.len()..]))
}
