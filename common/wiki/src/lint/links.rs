//! Links that lead nowhere.

use std::collections::hash_map::Entry;

use common::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use super::{Facts, Issue, Problem};
use crate::Wiki;
use crate::index::Snapshot;
use crate::links::{Atlas, Files, PageId, Resolver, spelled_out};
use crate::page::{Anchors, Link, LinkKind, Page, Role, is_no_wikilink};
use crate::path;
use crate::source::unreadable;

/// A page's links.
#[derive(Default)]
pub(super) struct Outbound {
    /// Places in the main wiki's snapshot, sorted.
    pub targets: Vec<usize>,
    /// Those that need a second look: each one's line, and where it leads.
    open: Vec<(usize, Link, Option<PageId>)>,
}

impl Outbound {
    pub fn of(path: &str, page: &Page, resolver: &Resolver<'_>) -> Outbound {
        let (mut outbound, mut seen) = (Outbound::default(), foldhash::HashSet::default());
        let own = resolver.views[0].snapshot.position(path).map(|at| (0, at));
        for reference in page.references.iter().filter(|reference| seen.insert(reference.span.start)) {
            let link = &reference.link;
            let target = match link.role {
                Role::Dormant | Role::Pointer => continue,
                Role::Attachment => None,
                _ if link.place().is_empty() => own,
                _ => resolver.resolve(0, path, link),
            };
            let before = page.text[..reference.span.start].strip_suffix("[[");
            if target.is_none() && before.is_some_and(|before| is_no_wikilink(before, &link.target)) {
                continue;
            }
            outbound.targets.extend(target.filter(|(view, _)| *view == 0 && target != own).map(|(_, at)| at));
            if target.is_none() || link.anchor().is_some() {
                outbound.open.push((page.line_at(reference.span.start), link.clone(), target));
            }
        }
        outbound.targets.sort_unstable();
        outbound.targets.dedup();
        outbound
    }
}

pub(super) fn check(wiki: &Wiki, resolver: &Resolver<'_>, facts: &[Facts]) -> Result<Vec<Issue>> {
    let main = &resolver.views[0];
    let open = || facts.iter().flat_map(|facts| &facts.links.open);
    let attachments = match open().any(|(.., target)| target.is_none()) {
        true => main.member.store().attachments(),
        false => Ok(None),
    };
    let unlisted = |cause| unreadable(&cause, main.member.source.is_remote());
    let files = attachments.map_err(unlisted)?.map(Files::of);
    let mut in_mounts = HashMap::default();
    for id in open().filter_map(|(.., target)| target.filter(|(view, _)| *view > 0)) {
        if let Entry::Vacant(place) = in_mounts.entry(id) {
            place.insert(Anchors::of(&Page::parse("", resolver.page(id).stored()?.text.as_bytes())));
        }
    }
    let skipped = main.snapshot.skipped_atlas();
    let judge = |from: &str, link: &Link, target: Option<PageId>| {
        let Some(id) = target else {
            // A page that is offloaded or too large is there, and has an issue of its own.
            if crate::links::find(&skipped, from, link.place(), link.kind, resolver.is_obsidian[0]).is_some()
            {
                return None;
            }
            return dangling(wiki, &main.snapshot, files.as_ref(), from, link, resolver.is_obsidian[0]);
        };
        let anchors = in_mounts.get(&id).unwrap_or_else(|| &facts[id.1].anchors);
        let is_sound = link.anchor().is_none_or(|anchor| anchors.has(anchor) || anchor.contains('{'));
        (!is_sound).then(|| Problem::InvalidAnchor { link: link.clone(), resolved: resolver.address(id) })
    };
    let of_pages = main.snapshot.pages.par_iter().zip(facts).flat_map_iter(|(page, facts)| {
        let problems = facts
            .links
            .open
            .iter()
            .filter_map(|(line, link, target)| Some((*line, judge(&page.path, link, *target)?)));
        problems.map(|(line, problem)| Issue::new(&page.path, line, problem))
    });
    Ok(of_pages.collect())
}

/// What is wrong with a link that leads to no page, as far as can be known here.
fn dangling(
    wiki: &Wiki,
    snapshot: &Snapshot,
    files: Option<&Files>,
    from: &str,
    link: &Link,
    is_obsidian: bool,
) -> Option<Problem> {
    let place = link.decoded_place();
    let bare = place.trim_start_matches('/');
    let broken = |resolved: &str, moved_to| {
        Some(Problem::BrokenLink { link: link.clone(), resolved: resolved.to_owned(), moved_to })
    };
    // Templates are filled in when a site is built.
    if ["{{", "{%", "${", "<%"].iter().any(|mark| place.contains(mark)) || place.is_empty() {
        return None;
    }
    if let Some((mount, _)) = wiki.split_mount(bare) {
        let is_page = link.role == Role::Page && (path::is_page(bare) || path::extension(bare).is_none());
        return (is_page && mount.source.is_readable()).then(|| broken(bare, None))?;
    }
    let may_be_file = link.kind == LinkKind::Markdown || path::extension(&place).is_some();
    if may_be_file && files.is_some_and(|files| files.find(from, link, is_obsidian).is_some()) {
        return None;
    }
    if let Some((mount, _)) = bare.strip_prefix('@').and_then(|named| named.split_once('/'))
        && snapshot.below(&format!("@{mount}")).is_empty()
    {
        return Some(Problem::UnresolvedMountLink { link: link.clone(), mount: mount.to_owned() });
    }
    let is_from_root = link.kind == LinkKind::Wiki && !place.starts_with('.');
    let resolved = spelled_out(if is_from_root { "" } else { from }, &place)?;
    let names_a_page = link.role == Role::Page
        && (path::is_page(&place) || path::extension(&place).is_none() || link.kind == LinkKind::Wiki);
    // A site may get its root's files from anywhere.
    let is_unknowable =
        path::is_hidden(&resolved) || (!names_a_page && (files.is_none() || place.starts_with('/')));
    if is_unknowable {
        return None;
    }
    let name = path::file_name(&resolved);
    let is_specific =
        (path::is_page(name) || link.kind == LinkKind::Wiki) && path::index_rank(name).is_none();
    let namesakes: Vec<&str> = match (names_a_page, files) {
        (true, _) if is_specific => {
            snapshot.names().named(name).iter().take(2).map(|&at| snapshot.path(at)).collect()
        }
        (false, Some(files)) => {
            files.named(name).iter().take(2).map(|&at| files.paths[at].as_str()).collect()
        }
        _ => Vec::new(),
    };
    let moved_to = Some(namesakes)
        .filter(|namesakes| namesakes.len() == 1 && namesakes[0] != from)
        .map(|only| only[0].to_owned());
    match link.kind == LinkKind::Wiki && names_a_page && !path::is_page(&resolved) {
        true => broken(&format!("{}.md", resolved.to_lowercase().replace(' ', "-")), moved_to),
        false => broken(&resolved, moved_to),
    }
}
