//! A wiki's folders, as its index pages should list them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::index::{LOG_PAGE, RULES_PAGE, Snapshot};
use crate::{dates, path};

pub const INDEX_PAGE: &str = "index.md";

/// Numbers are places in `Snapshot::pages`.
#[derive(Default)]
pub struct Section<'s> {
    pub index: Option<usize>,
    /// The other pages in the folder itself, without redirects.
    pub pages: Vec<usize>,
    pub children: Vec<&'s str>,
    /// Pages at any depth, but for its own index and generated ones.
    pub count: usize,
    /// The latest change to one of those.
    pub updated: Option<Timestamp>,
}

pub fn is_protected(page: &str) -> bool {
    page == RULES_PAGE || page == LOG_PAGE
}

pub fn of(snapshot: &Snapshot) -> BTreeMap<&str, Section<'_>> {
    let mut sections = BTreeMap::from([("", Section::default())]);
    let listed =
        snapshot.pages.iter().enumerate().filter(|(_, page)| !is_protected(&page.path) && !page.is_redirect);
    for (at, page) in listed {
        let folder = path::parent(&page.path);
        let new: Vec<_> =
            path::ancestors(folder).take_while(|folder| !sections.contains_key(folder)).collect();
        for folder in new {
            sections.entry(folder).or_default();
            sections.entry(path::parent(folder)).or_default().children.push(folder);
        }
        let section = sections.entry(folder).or_default();
        let rank = |at: usize| path::index_rank(&snapshot.pages[at].path);
        let is_index = rank(at).is_some() && section.index.is_none_or(|index| rank(at) < rank(index));
        section.pages.extend(if is_index { section.index.replace(at) } else { Some(at) });
        if !crate::index::is_control_page(&page.path, &page.tags) {
            // Leaving out the dates of indexes keeps one run of `indexes` from calling for another.
            let updated = dates::parse(&page.updated).ok().filter(|_| rank(at).is_none());
            let counted_in = path::ancestors(folder).nth(usize::from(is_index));
            if let Some(section) = counted_in.and_then(|folder| sections.get_mut(folder)) {
                section.add(1, updated);
            }
        }
    }
    // A folder sorts before those in it, so each total is complete before it is added to the one above.
    let inner: Vec<_> = sections.keys().rev().copied().filter(|folder| folder.contains('/')).collect();
    for folder in inner {
        let Section { count, updated, .. } = sections[folder];
        sections.entry(path::parent(folder)).or_default().add(count, updated);
    }
    sections
}

impl Section<'_> {
    fn add(&mut self, count: usize, updated: Option<Timestamp>) {
        self.count += count;
        self.updated = self.updated.max(updated);
    }

    /// The page that has changed most recently since the index did. A date in the future would never be caught up with.
    pub fn newer_page(&self, snapshot: &Snapshot, now: Timestamp) -> Option<usize> {
        let updated = |at: usize| dates::parse(&snapshot.pages[at].updated).ok();
        let since = updated(self.index?)?;
        let dated = self.pages.iter().filter_map(|&at| Some((updated(at)?, at)));
        dated.filter(|(time, _)| since < *time && *time <= now).max().map(|(_, at)| at)
    }
}
