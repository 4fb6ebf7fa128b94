//! The pages that one search runs over, numbered in one row.

use std::ops::RangeInclusive;

use common::text::quoted;
use tantivy::DocId;

use crate::index::{Field, Indexed, Part, Record, Snapshot};
use crate::path::{self, comparable};
use crate::publish::Scope;
use crate::wiki::{Member, View};

/// The `path` and `tag` arguments.
pub struct Filter<'a> {
    path: &'a str,
    /// A page needs one tag of each group.
    tags: Vec<Vec<String>>,
    /// Slower to test than the others, so it is only asked about the best pages.
    pub scope: Option<&'a Scope>,
}

impl<'a> Filter<'a> {
    pub fn new(path: &'a str, tags: &[String]) -> Self {
        let group =
            |any: &String| any.split('|').map(|tag| comparable(tag.trim().trim_start_matches('#'))).collect();
        Filter { path, tags: tags.iter().map(group).collect(), scope: None }
    }

    pub fn by_path<'s>(&self, snapshot: &'s Snapshot) -> &'s [Indexed] {
        snapshot.filtered(self.path)
    }

    /// Says so if no page passes, since an empty result would look like an answer.
    pub(crate) fn warning(&self, views: &[View<'_>]) -> Option<String> {
        let mut pages = views.iter().flat_map(|view| self.by_path(&view.snapshot)).peekable();
        match pages.peek() {
            None if self.path.is_empty() => Some("The selected wikis have no pages.".to_owned()),
            None => Some(format!("There is no page under {}.", quoted(self.path))),
            Some(_) => {
                (!pages.any(|page| self.has_tags(page))).then(|| "No page here has those tags.".to_owned())
            }
        }
    }

    /// As in Obsidian, `a` also finds `a/b`.
    pub fn has_tags(&self, page: &Record) -> bool {
        let has = |wanted: &String| {
            !wanted.is_empty() && page.tags.iter().any(|tag| path::is_within(&comparable(tag), wanted))
        };
        self.tags.iter().all(|any| any.iter().any(has))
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
}

pub(super) struct Shard<'w> {
    pub member: &'w Member,
    pub part: &'w Part,
    /// The number of its first page.
    pub base: usize,
    /// The first and last path that the filter lets through, if it has a path.
    paths: Option<Option<RangeInclusive<&'w str>>>,
}

impl<'w> Corpus<'w> {
    pub(crate) fn new(views: &'w [View<'w>], filter: &'w Filter<'w>) -> Self {
        let (mut shards, mut size) = (Vec::new(), 0);
        for View { member, snapshot } in views {
            let paths = (!filter.path.is_empty()).then(|| {
                let pages = filter.by_path(snapshot);
                Some(pages.first()?.path.as_str()..=pages.last()?.path.as_str())
            });
            for part in &snapshot.parts {
                shards.push(Shard { member, part, base: size, paths: paths.clone() });
                size += part.searchable.len();
            }
        }
        let total = |count: &dyn Fn(&Snapshot) -> usize| {
            views.iter().map(|view| count(&view.snapshot)).sum::<usize>().max(1) as f32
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
        }
    }

    pub(super) fn rarity(&self, matching_pages: usize) -> f32 {
        let matching = (matching_pages as f32).min(self.pages);
        (1.0 + (self.pages - matching + 0.5) / (matching + 0.5)).ln()
    }

    #[inline]
    pub(super) fn admits(&self, shard: &Shard<'_>, doc: DocId) -> bool {
        (shard.paths.is_none() && self.filter.tags.is_empty()) || self.passes(shard, doc)
    }

    fn passes(&self, shard: &Shard<'_>, doc: DocId) -> bool {
        let page = &shard.part.segment.records[doc as usize];
        let in_path = |paths: &Option<RangeInclusive<&str>>| {
            paths.as_ref().is_some_and(|paths| paths.contains(&page.path.as_str()))
        };
        shard.paths.as_ref().is_none_or(in_path) && self.filter.has_tags(page)
    }
}
