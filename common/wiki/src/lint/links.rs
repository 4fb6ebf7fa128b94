//! Links that lead nowhere.

use std::collections::hash_map::Entry;

use common::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use super::judge::{Followed, Judge, Verdict, follow, misses_anchor};
use super::{Facts, Issue, Problem};
use crate::Wiki;
use crate::links::{Atlas, PageId, Resolver};
use crate::page::{Anchors, Link, Page};

/// A page's links.
#[derive(Default)]
pub(super) struct Outbound {
    /// Places in the main wiki's snapshot, sorted.
    pub targets: Vec<usize>,
    doubtful: Vec<Doubtful>,
}

/// A link that leads to no page, or that has an anchor.
struct Doubtful {
    line: usize,
    link: Link,
    target: Option<PageId>,
    is_embed: bool,
}

impl Outbound {
    pub fn of(path: &str, page: &Page, resolver: &Resolver<'_>) -> Outbound {
        let mut outbound = Outbound::default();
        let this_page = resolver.views[0].snapshot.position(path);
        for Followed { reference, target, is_embed } in follow(resolver, 0, path, page) {
            if let Some((0, at)) = target
                && Some(at) != this_page
            {
                outbound.targets.push(at);
            }
            if target.is_none() || reference.link.anchor().is_some() {
                let line = page.line_at(reference.span.start);
                outbound.doubtful.push(Doubtful { line, link: reference.link.clone(), target, is_embed });
            }
        }
        outbound.targets.sort_unstable();
        outbound.targets.dedup();
        outbound
    }
}

pub(super) fn check(wiki: &Wiki, resolver: &Resolver<'_>, facts: &[Facts]) -> Result<Vec<Issue>> {
    let targets = || facts.iter().flat_map(|facts| &facts.links.doubtful).map(|doubtful| doubtful.target);
    let judge = match targets().any(|target| target.is_none()) {
        true => Some(Judge::new(wiki, resolver, 0)?),
        false => None,
    };
    let mut in_mounts = HashMap::default();
    for id in targets().flatten().filter(|(view, _)| *view > 0) {
        if let Entry::Vacant(place) = in_mounts.entry(id) {
            place.insert(Anchors::of(&Page::parse("", resolver.page(id).stored()?.text.as_bytes())));
        }
    }
    let problem = |from: &str, Doubtful { link, target, is_embed, .. }: &Doubtful| match *target {
        Some(id) => misses_anchor(link, in_mounts.get(&id).unwrap_or_else(|| &facts[id.1].anchors))
            .then(|| Problem::InvalidAnchor { link: link.clone(), resolved: resolver.address(id) }),
        None => match judge.as_ref()?.verdict(from, link, *is_embed) {
            Verdict::Fault(problem) => Some(problem),
            Verdict::Exists(_) | Verdict::Unknown => None,
        },
    };
    let of_pages = resolver.views[0].snapshot.pages.par_iter().zip(facts).flat_map_iter(|(page, facts)| {
        let doubtful = facts.links.doubtful.iter();
        doubtful.filter_map(|doubtful| {
            Some(Issue::new(&page.path, doubtful.line, problem(&page.path, doubtful)?))
        })
    });
    Ok(of_pages.collect())
}
