//! The pages that one search runs over, numbered in one row.

use std::ops::{Range, RangeInclusive};

use common::text::quoted;
use tantivy::DocId;

use super::query::Clause;
use crate::analysis::Analyzer;
use crate::index::{Field, Indexed, Part, Record, Sample, Snapshot};
use crate::path::{self, comparable};
use crate::publish::Scope;
use crate::wiki::{Member, View};

/// The `path` and `tag` arguments.
pub struct Filter<'a> {
    pub(super) path: &'a str,
    /// A page needs one tag of each group.
    pub(super) tags: Vec<Vec<String>>,
    /// Slower to test than the others, so it is only asked about the best pages.
    pub scope: Option<&'a Scope>,
    pub(crate) only: Option<fn(&Record) -> bool>,
}

impl<'a> Filter<'a> {
    pub fn new(path: &'a str, tags: &[String]) -> Self {
        let group =
            |any: &String| any.split('|').map(|tag| comparable(tag.trim().trim_start_matches('#'))).collect();
        Filter { path, tags: tags.iter().map(group).collect(), scope: None, only: None }
    }

    pub fn by_path<'s>(&self, snapshot: &'s Snapshot) -> &'s [Indexed] {
        snapshot.filtered(self.path)
    }

    /// Says so if no page passes, since an empty result would look like an answer.
    pub(crate) fn warning(&self, views: &[View<'_>]) -> Option<String> {
        if views.iter().any(|view| view.snapshot.sample.as_ref().is_some_and(|sample| sample.pages > 0)) {
            let is_narrow = !self.path.is_empty() || !self.tags.is_empty();
            return is_narrow.then(|| "No page that has this `path` and these tags matches.".to_owned());
        }
        let mut pages = views.iter().flat_map(|view| self.by_path(&view.snapshot)).peekable();
        match pages.peek() {
            None if self.path.is_empty() => Some("The selected wikis have no pages.".to_owned()),
            None => Some(format!("There is no page under {}.", quoted(self.path))),
            Some(_) => {
                (!pages.any(|page| self.has_tags(page))).then(|| "No page here has those tags.".to_owned())
            }
        }
    }

    pub(super) fn is_narrow(&self) -> bool {
        !self.path.is_empty() || !self.tags.is_empty() || self.scope.is_some() || self.only.is_some()
    }

    /// For a page that no search has found.
    pub(crate) fn passes(&self, view: &View<'_>, page: &Record) -> bool {
        self.by_path(&view.snapshot).binary_search_by(|own| own.path.cmp(&page.path)).is_ok()
            && self.has_tags(page)
            && self.is_in_scope(view.member, page)
    }

    fn is_in_scope(&self, member: &Member, page: &Record) -> bool {
        self.scope.is_none_or(|scope| scope.admits(&member.prefix, &page.path, page.link_target.as_deref()))
    }

    /// As in Obsidian, `a` also finds `a/b`.
    pub fn has_tags(&self, page: &Record) -> bool {
        let has = |wanted: &String| {
            !wanted.is_empty() && page.tags.iter().any(|tag| path::is_within(&comparable(tag), wanted))
        };
        self.only.is_none_or(|is_wanted| is_wanted(page)) && self.tags.iter().all(|any| any.iter().any(has))
    }
}

pub struct Corpus<'w> {
    pub(super) shards: Vec<Shard<'w>>,
    /// One past the highest page number.
    pub(super) size: usize,
    pub(super) pages: f32,
    pub(super) average_lengths: [f32; Field::SCORED.len()],
    pub(super) average_passage: f32,
    pub(super) filter: &'w Filter<'w>,
    /// With the numbers of their pages.
    samples: Vec<(&'w Sample, Range<usize>)>,
}

pub(super) struct Shard<'w> {
    pub member: &'w Member,
    pub part: &'w Part,
    pub analyzer: Analyzer,
    /// The number of its first page.
    pub base: usize,
    /// The first and last path that the filter lets through, if it has a path.
    paths: Option<Option<RangeInclusive<&'w str>>>,
}

impl<'w> Corpus<'w> {
    pub(crate) fn new(views: &'w [View<'w>], filter: &'w Filter<'w>) -> Self {
        let (mut shards, mut samples, mut size) = (Vec::new(), Vec::new(), 0);
        for View { member, snapshot } in views {
            let paths = (!filter.path.is_empty()).then(|| {
                let pages = filter.by_path(snapshot);
                Some(pages.first()?.path.as_str()..=pages.last()?.path.as_str())
            });
            let (first, analyzer) = (size, snapshot.settings.analyzer);
            for part in &snapshot.parts {
                shards.push(Shard { member, part, analyzer, base: size, paths: paths.clone() });
                size += part.searchable.len();
            }
            samples.extend(snapshot.sample.as_ref().map(|sample| (sample, first..size)));
        }
        // A sample stands for all the pages of its wiki.
        let total = |count: &dyn Fn(&Snapshot) -> usize| {
            let whole = |snapshot: &Snapshot| match &snapshot.sample {
                Some(sample) => count(snapshot) * sample.pages / snapshot.searchable_pages.max(1),
                None => count(snapshot),
            };
            views.iter().map(|view| whole(&view.snapshot)).sum::<usize>().max(1) as f32
        };
        let length = |field: Field| total(&|snapshot| snapshot.total_lengths[field as usize] as usize);
        let pages = total(&|snapshot| snapshot.searchable_pages);
        Corpus {
            shards,
            size,
            pages,
            average_lengths: Field::SCORED.map(|field| (length(field) / pages).max(1.0)),
            average_passage: length(Field::Body) / total(&|snapshot| snapshot.searchable_passages),
            filter,
            samples,
        }
    }

    /// Each once, and `usual` if there are no pages.
    pub(super) fn analyzers(&self, usual: Analyzer) -> Vec<Analyzer> {
        let mut all = Vec::new();
        for shard in &self.shards {
            all.extend((!all.contains(&shard.analyzer)).then_some(shard.analyzer));
        }
        if all.is_empty() { vec![usual] } else { all }
    }

    /// The pages in clusters that have `clause`, besides those of `matching`.
    pub(super) fn unseen_matches(&self, clause: &Clause, matching: &[usize]) -> usize {
        let unseen = |(sample, numbers): &(&Sample, Range<usize>)| {
            let seen = matching.iter().filter(|page| numbers.contains(page)).count();
            sample.frequencies.get(&clause.variants[0].0).map_or(0, |all| all.saturating_sub(seen))
        };
        self.samples.iter().map(unseen).sum()
    }

    pub(super) fn rarity(&self, matching_pages: usize) -> f32 {
        let matching = (matching_pages as f32).min(self.pages);
        (1.0 + (self.pages - matching + 0.5) / (matching + 0.5)).ln()
    }

    #[inline]
    pub(super) fn admits(&self, shard: &Shard<'_>, doc: DocId) -> bool {
        (shard.paths.is_none() && self.filter.tags.is_empty() && self.filter.only.is_none())
            || self.passes(shard, doc)
    }

    pub(super) fn is_in_scope(&self, shard: &Shard<'_>, doc: DocId) -> bool {
        self.filter.is_in_scope(shard.member, &shard.part.segment.records[doc as usize])
    }

    fn passes(&self, shard: &Shard<'_>, doc: DocId) -> bool {
        let page = &shard.part.segment.records[doc as usize];
        let in_path = |paths: &Option<RangeInclusive<&str>>| {
            paths.as_ref().is_some_and(|paths| paths.contains(&page.path.as_str()))
        };
        shard.paths.as_ref().is_none_or(in_path) && self.filter.has_tags(page)
    }
}
