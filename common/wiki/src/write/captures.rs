//! Keeping a new page from capturing links that lead to another page.
//!
//! A link finds its page by a name, and the nearest page of that name wins. So a new page can change where links
//! lead though no link is touched. Each link is resolved without the new pages and with them.

use std::collections::BTreeMap;

use common::text::quoted;
use common::{Code, Error, Result, decode};
use foldhash::HashSet;
use rayon::prelude::*;

use super::{Change, ChangeKind, Session};
use crate::index::{LOG_PAGE, Record, Snapshot};
use crate::links::{self, Atlas, PageList, pointers};
use crate::page::{FrontMatter, Role};
use crate::path::{self, comparable};

const LINKS_SHOWN: usize = 5;

/// A link that would lead to a new page.
struct Capture {
    source: String,
    /// As written.
    target: String,
    old_page: String,
}

impl Session<'_> {
    /// Fails if a page that `change` creates would capture a link.
    pub fn check_captures(&self, change: &Change) -> Result<()> {
        self.captors_in(change)?.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Takes the pages that would capture links out of `change`, and gives each one's path and refusal.
    pub fn take_out_captors(&self, change: &mut Change) -> Result<BTreeMap<String, Error>> {
        let mut refused = BTreeMap::new();
        // A link that one new page does not get may fall to another.
        loop {
            let captors = self.captors_in(change)?;
            if captors.is_empty() {
                return Ok(refused);
            }
            change.writes.retain(|write| !captors.contains_key(&write.path));
            refused.extend(captors);
        }
    }

    /// For all the files of a copy, before its first part. Links among them are meant to lead to them.
    pub fn check_captures_by_copies<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Result<()> {
        let copies: HashSet<_> = paths.filter(|path| path::is_page(path)).collect();
        let new = copies.iter().map(|path| Record { path: (*path).to_owned(), ..Record::default() });
        let captors = self.captors(new.collect(), &HashSet::default(), |source| copies.contains(source))?;
        captors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }

    fn captors_in(&self, change: &Change) -> Result<BTreeMap<String, Error>> {
        let created =
            change.writes.iter().filter(|write| write.original.is_none() && path::is_page(&write.path));
        let new = created.map(|write| {
            let aliases =
                FrontMatter::read(&decode::normalized(&write.bytes).text).map(|(fields, _)| fields.aliases());
            Record { path: write.path.clone(), aliases: aliases.unwrap_or_default(), ..Record::default() }
        });
        let removed: HashSet<_> = change.removals.iter().map(|removal| removal.path.as_str()).collect();
        let changed: HashSet<_> = change.paths().collect();
        // An ingestion comes in parts, and the links in its folder are those of its source.
        let is_ingested = |source: &str| {
            change.kind == ChangeKind::Ingest
                && !change.path.is_empty()
                && path::is_within(source, &change.path)
        };
        self.captors(new.collect(), &removed, |source| changed.contains(source) || is_ingested(source))
    }

    /// The refusal of each of `new` that would capture a link, unless that leads to one of `removed` or is in an
    /// exempt page.
    fn captors(
        &self,
        new: Vec<Record>,
        removed: &HashSet<&str>,
        is_exempt: impl Fn(&str) -> bool + Sync,
    ) -> Result<BTreeMap<String, Error>> {
        // Most new pages have a name of their own, and need neither the links nor a fresh listing.
        if new.is_empty() || !shares_a_name(&new, &self.member().view(self.call)?.snapshot) {
            return Ok(BTreeMap::new());
        }
        let snapshot = self.snapshot()?;
        let present = || {
            let served = snapshot.pages.iter().map(|page| (page.path.as_str(), Some(&**page)));
            served.chain(snapshot.skipped_pages().map(|page| (page, None)))
        };
        let added = new.iter().map(|page| (page.path.as_str(), Some(page)));
        let (before, after) =
            rayon::join(|| PageList::of(present()), || PageList::of(present().chain(added)));
        let is_obsidian = self.member().store().is_obsidian_vault();

        let sources = snapshot.pages.par_iter().zip(snapshot.links()?).filter(|(source, _)| {
            // The log tells what was.
            let is_log = self.is_managed && source.path == LOG_PAGE;
            !is_log && !is_exempt(&source.path)
        });
        let captures = sources.flat_map_iter(|(source, links)| {
            let mut captures = Vec::new();
            for link in links.into_iter().filter(|link| link.role == Role::Page) {
                let find = |atlas| links::find(atlas, &source.path, link.place(), link.kind, is_obsidian);
                if let Some(new_page) = find(&after).map(|at| after.path(at))
                    && before.position(new_page).is_none()
                    && let Some(old_page) = find(&before).map(|at| before.path(at))
                    && !removed.contains(old_page)
                    && self.wiki.split_mount(link.place().trim_start_matches('/')).is_none()
                {
                    let capture = Capture {
                        source: source.path.clone(),
                        target: link.target.clone(),
                        old_page: old_page.to_owned(),
                    };
                    captures.push((new_page.to_owned(), capture));
                }
            }
            captures
        });
        let mut captures: Vec<_> = captures.collect();
        if is_obsidian {
            let in_files = self.captures_in_files(&before, &after)?;
            captures
                .extend(in_files.into_iter().filter(|(_, link)| !removed.contains(link.old_page.as_str())));
        }
        let mut by_page = BTreeMap::<_, Vec<_>>::new();
        for (page, capture) in captures {
            by_page.entry(page).or_default().push(capture);
        }
        Ok(by_page.into_iter().map(|(page, captures)| (page.clone(), refusal(&page, &captures))).collect())
    }

    /// The captured links in canvases and bases, each with the new page that it would lead to.
    fn captures_in_files(
        &self,
        before: &PageList<'_>,
        after: &PageList<'_>,
    ) -> Result<Vec<(String, Capture)>> {
        let store = self.member().store();
        let unlisted = |error: std::io::Error| super::disk::unavailable("The wiki", &error);
        let is_new = |at: usize| before.position(after.path(at)).is_none();
        let to_new = pointers::inbound(store, after, is_new).map_err(unlisted)?;
        if to_new.is_empty() {
            return Ok(Vec::new());
        }
        let present = pointers::inbound(store, before, |_| true).map_err(unlisted)?;
        let old_pages: BTreeMap<_, _> =
            present.iter().map(|link| ((link.file.as_str(), link.target.as_str()), link.page)).collect();
        let mut captures = Vec::new();
        for link in &to_new {
            if let Some(&old_page) = old_pages.get(&(link.file.as_str(), link.target.as_str())) {
                let capture = Capture {
                    source: link.file.clone(),
                    target: link.target.clone(),
                    old_page: before.path(old_page).to_owned(),
                };
                captures.push((after.path(link.page).to_owned(), capture));
            }
        }
        Ok(captures)
    }
}

/// Whether one link could lead both to one of `new` and to a page of `snapshot`. In doubt, it could.
fn shares_a_name(new: &[Record], snapshot: &Snapshot) -> bool {
    // A link such as `../` holds no name at all, and leads to an index page.
    if new.iter().any(|page| path::index_rank(&page.path).is_some()) {
        return true;
    }
    let new_names: HashSet<_> = new.iter().flat_map(|page| last_segments(&page.path, Some(page))).collect();
    let is_shared = |path: &str, record: Option<&Record>| {
        last_segments(path, record).any(|name| new_names.contains(&name))
    };
    snapshot.pages.par_iter().any(|page| is_shared(&page.path, Some(page)))
        || snapshot.skipped_pages().any(|page| is_shared(page, None))
}

/// What a link to a page can end in, with all that some rule of resolving overlooks taken out.
fn last_segments<'p>(path: &'p str, record: Option<&'p Record>) -> impl Iterator<Item = String> {
    let given = record.into_iter().flat_map(|record| record.aliases.iter().chain(&record.slug));
    [path, path::route(path)].into_iter().chain(given.map(String::as_str)).map(|address| {
        let name = path::without_extension(path::file_name(address.trim_end_matches('/')));
        comparable(path::unnumbered(name.strip_suffix(".html").unwrap_or(name))).replace(' ', "-")
    })
}

fn refusal(page: &str, captures: &[Capture]) -> Error {
    let mut old_pages: Vec<_> = captures.iter().map(|capture| capture.old_page.as_str()).collect();
    old_pages.sort_unstable();
    old_pages.dedup();
    let old_pages: Vec<_> = old_pages.into_iter().take(LINKS_SHOWN).map(quoted).collect();
    let shown = captures.iter().take(LINKS_SHOWN);
    let links: Vec<_> =
        shown.map(|link| format!("{} in {}", quoted(&link.target), quoted(&link.source))).collect();
    let more = if captures.len() > LINKS_SHOWN { " and others" } else { "" };
    let message = format!(
        "A new page {} would capture {} link(s) to {}: {}{more}. If that page is meant, edit it. If not, choose another \
        name. To have this one all the same, create the page elsewhere and use `maintain op=move`, which keeps \
        those links on their page.",
        quoted(page),
        captures.len(),
        old_pages.join(", "),
        links.join(", ")
    );
    Error::new(Code::CONFLICT, message)
}
