//! The pages that a change would make public, by parting them from the marks that they inherit.

use std::borrow::Cow;
use std::collections::BTreeMap;

use common::Result;
use foldhash::HashSet;

use super::census::Policy;
use super::inheritance::{Restriction, policy};
use super::marks::Mark;
use super::site::{self, META_FILE, Site};
use super::withheld::{Facts, Source, Verdict, is_hugo_section, passes_marks_on, post_date};
use crate::index::Snapshot;
use crate::path;
use crate::store::Entry;
use crate::write::relink::Moves;
use crate::write::{Change, Session};

/// By the paths that pages have before the change.
#[derive(Default)]
pub(crate) struct Exposure {
    pub unasked: Vec<String>,
    /// Pages that only their place withheld, and that say `draft: false`, since no key overrides a place.
    pub released: Vec<String>,
}

/// A page as the change leaves it.
struct Outcome<'a> {
    /// The page that it is, or is a redirect for.
    from: Option<&'a str>,
    to: Cow<'a, str>,
    /// `None` if it keeps its text.
    bytes: Option<&'a [u8]>,
}

impl Exposure {
    /// Reads only the index pages above the pages concerned, and of those pages only the ones that a rule covers.
    pub fn of(change: &Change, session: &Session<'_>, snapshot: &Snapshot) -> Result<Exposure> {
        let moves = Moves::new(&change.renames, &[]);
        let skipped =
            snapshot.skipped.keys().filter(|page| path::is_page(page) && snapshot.find(page).is_none());
        let pages: Vec<&str> =
            snapshot.pages.iter().map(|page| &page.path).chain(skipped).map(String::as_str).collect();
        let replaced = change.writes.iter().flat_map(|write| &write.original).chain(&change.removals);
        let replaced: HashSet<_> = replaced.map(|page| page.path.as_str()).collect();
        let kept = pages.iter().copied().filter(|page| !replaced.contains(page));
        let mut outcomes: Vec<_> =
            kept.map(|page| Outcome { from: Some(page), to: moves.apply(page), bytes: None }).collect();
        outcomes.extend(change.writes.iter().map(|write| Outcome {
            from: write.like.as_deref().filter(|_| write.original.is_none()),
            to: write.path.as_str().into(),
            bytes: Some(&write.bytes),
        }));

        let was_hugo = pages.iter().any(|page| is_hugo_section(page));
        let is_hugo = outcomes.iter().any(|page| is_hugo_section(&page.to));
        let loses_site = site::files().any(|file| moves.apply(file) != file && session.disk.exists(file));
        let changed = || outcomes.iter().filter(|page| page.is_changed());
        let touched = changed().flat_map(|page| page.from.into_iter().chain([&*page.to]));
        let mut regrouped: HashSet<_> = touched
            .chain(replaced.iter().copied())
            .filter(|page| passes_marks_on(page))
            .map(path::parent)
            .collect();
        let renamed = change.renames.iter().map(|rename| rename.from.as_str());
        regrouped.extend(renamed.filter(|file| site::is_folder_data(file)).map(path::parent));
        if loses_site || (was_hugo && !is_hugo) {
            regrouped.insert("");
        }
        let is_regrouped =
            |page: &str| !regrouped.is_empty() && above(page).any(|folder| regrouped.contains(folder));
        let concerned = outcomes.iter().filter(|page| page.is_changed() || is_regrouped(&page.to));
        let concerned: Vec<_> = concerned.filter_map(|page| Some((page.from?, page))).collect();

        let paths = || concerned.iter().flat_map(|(from, page)| [*from, &*page.to]);
        let folders: HashSet<_> = paths().flat_map(above).collect();
        let is_needed = |page: &str| passes_marks_on(page) && folders.contains(path::parent(page));
        let member = session.member();
        let is_vault = member.store().is_obsidian_vault();
        let judge = |indexes: BTreeMap<&str, Facts>, site: &Site, is_hugo: bool| -> Policy {
            policy(&Vec::from_iter(indexes), site, is_vault, is_hugo)
        };
        let mut site = Site::of(member.origin.local_folder(), paths());
        let indexes = pages.iter().copied().filter(|page| is_needed(page));
        let indexes = indexes.map(|page| Ok((page, Facts::in_snapshot(snapshot, page, page)?)));
        let before = judge(indexes.collect::<Result<_>>()?, &site, was_hugo);
        let covered: Vec<_> = concerned.iter().filter(|(from, _)| before.has_rules_for(from)).collect();
        if covered.is_empty() {
            return Ok(Exposure::default());
        }

        if loses_site {
            site = Site::default();
        }
        // Eleventy's data counts only while it has its folder's name.
        let stops_counting =
            |file: &String| !site::is_folder_data(&moves.apply(file)) && session.disk.exists(file);
        site.rules.retain(|rule| {
            rule.folder.is_empty() || !site::folder_data(&rule.folder).iter().any(stops_counting)
        });
        for rule in &mut site.rules {
            rule.folder = path::parent(&moves.apply(&path::join(&rule.folder, META_FILE))).to_owned();
        }
        let indexes = outcomes.iter().filter(|page| is_needed(&page.to));
        let indexes = indexes.map(|page| Ok((&*page.to, page.facts(snapshot)?)));
        let after = judge(indexes.collect::<Result<_>>()?, &site, is_hugo);

        let mut exposure = Exposure::default();
        for &(from, page) in covered {
            let mut facts = page.facts(snapshot)?;
            if matches!(facts.verdict, Verdict::Unreadable | Verdict::ListsPages) {
                continue;
            }
            let marks = before.marks(from, &facts);
            facts.location = facts.location.map(|target| moves.apply(&target).into_owned());
            let left = Restriction::of_marks(after.marks(&page.to, &facts), is_vault);
            let is_lost =
                |marks: Vec<Mark>| !Restriction::of_marks(marks, is_vault).keys_beyond(left).is_empty();
            // A post's new name says when it is to be published.
            let is_scheduled = post_date(&page.to).is_some() && left.holds_now();
            if is_scheduled || !is_lost(marks) {
                continue;
            }
            let is_no_draft = facts.marks.0.iter().any(|(key, mark)| key == "draft" && *mark == Mark::Shown);
            // Many pages say `draft: false` as a matter of course, so only a move of that very page shows that it is meant.
            let is_named = change.renames.first().is_some_and(|rename| rename.from == from);
            if is_no_draft && is_named && !is_lost(before.keyed_marks(from, &facts.marks)) {
                exposure.released.push(from.to_owned());
            } else {
                exposure.unasked.push(from.to_owned());
            }
        }
        for pages in [&mut exposure.unasked, &mut exposure.released] {
            pages.sort();
            pages.dedup();
        }
        Ok(exposure)
    }
}

impl Outcome<'_> {
    fn is_changed(&self) -> bool {
        self.bytes.is_some() || self.from != Some(&*self.to)
    }

    fn facts(&self, snapshot: &Snapshot) -> Result<Facts> {
        match (self.bytes, self.from) {
            (None, Some(from)) => Facts::in_snapshot(snapshot, from, &self.to),
            (bytes, _) => Ok(Facts::at(&self.to, bytes)),
        }
    }
}

impl Facts {
    /// Of the indexed or skipped page `from`, if its path were `to`.
    pub(super) fn in_snapshot(snapshot: &Snapshot, from: &str, to: &str) -> Result<Facts> {
        let Some(page) = snapshot.find(from) else { return Ok(Facts::at(to, None)) };
        let entry = Entry { path: to.to_owned(), ..Entry::from(&**page) };
        Ok(Facts::of(&entry, &Source::of(page.stored()?.text.as_bytes())))
    }
}

/// The folders above `page`, the root too.
fn above(page: &str) -> impl Iterator<Item = &str> {
    path::ancestors(path::parent(page)).chain([""])
}
