//! The census's rules, for code that carries a page to where they may not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use common::Result;
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::Value;

use super::census::Policy;
use super::marks::{Mark, Marks, Rule};
use super::site::{self, Site};
use super::withheld::{Facts, Source, is_hugo_section, own_marks, passes_marks_on};
use crate::page::Page;
use crate::path;
use crate::source::unreadable;
use crate::store::{Entry, while_waiting};
use crate::wiki::Member;

const READ_AT_ONCE: usize = 16;

/// Front matter to set. Null removes a key.
pub type Keys = Vec<(&'static str, Value)>;

/// When a page's marks keep it from strangers, from now on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Restriction {
    is_hidden: bool,
    /// A time in the future.
    publish_date: Option<Timestamp>,
    expiry_date: Option<Timestamp>,
}

impl Restriction {
    /// By the marks that hold wherever the page goes. `date` is none of them, since a vault ignores it.
    pub fn of(page: &Page) -> Restriction {
        Restriction::of_own(&own_marks(&page.text, &page.front_matter, page.body_start), true)
    }

    fn of_own(marks: &Marks, is_vault: bool) -> Restriction {
        Restriction::of_marks(marks.0.iter().map(|(_, mark)| *mark), is_vault)
    }

    pub(super) fn of_marks(marks: impl IntoIterator<Item = Mark>, is_vault: bool) -> Restriction {
        let now = Timestamp::now();
        let mut all = Restriction::default();
        for mark in marks {
            match mark {
                Mark::Hidden => all.is_hidden = true,
                Mark::Until(time) => all.expiry_date = all.expiry_date.into_iter().chain([time]).min(),
                mark => {
                    all.publish_date = all.publish_date.max(mark.turn(is_vault).filter(|time| *time > now))
                }
            }
        }
        all
    }

    pub fn holds_now(self) -> bool {
        self.is_final() || self.publish_date.is_some()
    }

    fn is_final(self) -> bool {
        self.is_hidden || self.expiry_date.is_some_and(|time| time <= Timestamp::now())
    }

    /// The keys that a page under `other` needs, to be withheld whenever one under this restriction is.
    pub fn keys_beyond(self, other: Restriction) -> Keys {
        if other.is_final() {
            return Vec::new();
        }
        if self.is_hidden {
            return vec![("private", true.into())];
        }
        let publish_date = self.publish_date.filter(|time| Some(*time) > other.publish_date);
        let expiry_date = self.expiry_date.filter(|time| other.expiry_date.is_none_or(|later| *time < later));
        let dates = [("publishDate", publish_date), ("expiryDate", expiry_date)];
        dates.into_iter().filter_map(|(key, time)| Some((key, time?.to_string().into()))).collect()
    }
}

/// The marks that pages get from the index pages above them and from their site. No other page is read for it.
#[derive(Default)]
pub struct Inheritance {
    /// By the folder that each one's paths start from.
    policies: BTreeMap<String, Policy>,
    is_vault: bool,
    /// Each file of a site that cannot be read, and so withholds all that it might.
    pub problems: BTreeSet<String>,
}

impl Inheritance {
    /// Of the files below `root`, which may be a part of a site, or hold sites in its folders. `read` gives `None`
    /// for a file that cannot be read.
    pub fn of_files(root: &Path, files: &[String], read: impl Fn(&str) -> Option<Vec<u8>>) -> Inheritance {
        let mut sites: BTreeMap<_, Vec<&str>> = BTreeMap::from([("", Vec::new())]);
        sites.extend(files.iter().flat_map(|file| site::configured_by(file)).map(|site| (site, Vec::new())));
        for file in files {
            for (folder, within) in splits(file) {
                if let Some(files) = sites.get_mut(folder) {
                    files.push(within);
                }
            }
        }
        let is_vault = root.join(".obsidian").is_dir();
        let mut problems = BTreeSet::new();
        let policy = |(folder, files): (&str, Vec<&str>)| {
            let mut site = Site::of(Some(&root.join(folder)), files.iter().copied());
            let has_section_above = site.read_sections_above();
            problems.extend(site.problems.iter().cloned());
            let pages = || files.iter().copied().filter(|file| path::is_page(file));
            let indexes: Vec<_> = pages()
                .filter(|page| passes_marks_on(page))
                .map(|page| (page, Facts::at(page, read(&path::join(folder, page)).as_deref())))
                .collect();
            let is_hugo = has_section_above || pages().any(is_hugo_section);
            (folder.to_owned(), policy(&indexes, &site, is_vault, is_hugo))
        };
        let policies = sites.into_iter().map(policy).collect();
        Inheritance { policies, is_vault, problems }
    }

    /// For the pages at or below `scope`, as they are now.
    pub(crate) fn of_member(member: &Member, scope: &str) -> Result<Inheritance> {
        let root = member.origin.local_folder();
        Inheritance::of_member_with(member, root, scope, &BTreeMap::new())
    }

    /// As [`Inheritance::of_member`], with the site at `root`, once the `added` index pages are there.
    pub(crate) fn of_member_with(
        member: &Member,
        root: Option<&Path>,
        scope: &str,
        added: &BTreeMap<&str, Vec<u8>>,
    ) -> Result<Inheritance> {
        let store = member.store();
        let failed = |cause| unreadable(&cause, member.source.is_remote());
        let listing = store.list_now("").map_err(failed)?;
        let listed = listing.entries.iter().map(|entry| entry.path.as_str());
        let unlisted = listing.warnings.iter().map(|(page, _)| page.as_str());
        let is_needed = |page: &str| {
            let folder = path::parent(page);
            passes_marks_on(page) && (path::is_within(folder, scope) || path::is_within(scope, folder))
        };
        let entries: Vec<Entry> =
            listing.entries.iter().filter(|entry| is_needed(&entry.path)).cloned().collect();
        let read = || entries.par_chunks(READ_AT_ONCE).map(|chunk| store.read_all(chunk)).collect();
        let texts: std::io::Result<Vec<_>> = while_waiting(store, read);

        let mut indexes: BTreeMap<_, _> = unlisted
            .clone()
            .filter(|page| is_needed(page))
            .map(|page| (page, Facts::at(page, None)))
            .collect();
        for (entry, bytes) in entries.iter().zip(texts.map_err(failed)?.into_iter().flatten()) {
            indexes.insert(entry.path.as_str(), Facts::at(&entry.path, bytes.ok().as_deref()));
        }
        indexes.extend(added.iter().map(|(page, bytes)| (*page, Facts::at(page, Some(bytes)))));
        let is_hugo = listed.clone().chain(unlisted).chain(added.keys().copied()).any(is_hugo_section);
        let site = Site::of(root, listed.filter(|page| path::is_within(page, scope)));
        let is_vault = store.is_obsidian_vault();
        let policy = policy(&Vec::from_iter(indexes), &site, is_vault, is_hugo);
        let problems = site.problems.into_iter().collect();
        Ok(Inheritance { policies: BTreeMap::from([(String::new(), policy)]), is_vault, problems })
    }

    /// Of `page` at `path`, by its own marks and those that it inherits.
    pub fn restriction(&self, path: &str, page: &Page) -> Restriction {
        self.with_own(path, &own_marks(&page.text, &page.front_matter, page.body_start))
    }

    /// As [`Inheritance::restriction`], without a parse of the Markdown.
    pub fn restriction_of_file(&self, path: &str, bytes: &[u8]) -> Restriction {
        self.with_own(path, &Source::of(bytes).own_marks())
    }

    /// The keys that stand for what the file at `path` inherits. They can change while the file does not.
    pub fn inherited_keys(&self, path: &str, bytes: &[u8]) -> Keys {
        if !self.has_rules_for(path) {
            return Vec::new();
        }
        let marks = Source::of(bytes).own_marks();
        self.with_own(path, &marks).keys_beyond(Restriction::of_own(&marks, self.is_vault))
    }

    pub(crate) fn has_rules_for(&self, path: &str) -> bool {
        self.policies_for(path).any(|(policy, page)| policy.has_rules_for(page))
    }

    fn with_own(&self, path: &str, own: &Marks) -> Restriction {
        let inherited = self.policies_for(path).flat_map(|(policy, page)| policy.marks_at(page, own));
        Restriction::of_marks(own.0.iter().map(|(_, mark)| *mark).chain(inherited), self.is_vault)
    }

    fn policies_for<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (&'a Policy, &'a str)> {
        splits(path).filter_map(|(folder, within)| Some((self.policies.get(folder)?, within)))
    }
}

/// Takes out a `cascade` that has marks. It would reach other pages elsewhere, and each of its own carries its marks.
pub fn without_cascade(page: &Page) -> Option<(&'static str, Value)> {
    let cascade = page.front_matter.get("cascade")?;
    (!Rule::of_cascade("", cascade).is_empty()).then_some(("cascade", Value::Null))
}

/// `indexes` are sorted by path.
pub(super) fn policy(indexes: &[(&str, Facts)], site: &Site, is_vault: bool, is_hugo: bool) -> Policy {
    let indexes: Vec<_> = indexes.iter().map(|(page, facts)| (*page, facts)).collect();
    Policy::of(&indexes, site, is_vault, is_hugo)
}

/// Each folder above `file`, the root too, with the path from there.
fn splits(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.match_indices('/').map(|(at, _)| (&file[..at], &file[at + 1..])).chain([("", file)])
}
