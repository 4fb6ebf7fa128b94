//! `maintain op=delete`.

use common::paging::Budget;
use common::{Error, Result, decode};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::moves::{check_exposure, check_symbolic_links, unread};
use super::{MaintainArgs, MaintainResult, Planned};
use crate::index::{Indexed, LOG_PAGE, Snapshot};
use crate::links::{self, Atlas, pointers};
use crate::page::{Link, Page, Role};
use crate::write::relink::sources;
use crate::write::{Change, ChangeKind, Session};

const ORPHANS_BYTES: usize = 5000;

/// Links to a page that is gone. `lint` lists those that do not fit.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Orphans {
    pub orphaned_count: usize,
    pub orphaned_links: Vec<OrphanedLink>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OrphanedLink {
    pub page: String,
    pub line: usize,
    pub target: String,
}

pub(super) fn plan(args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let typed = &session.whole_page_named(args.required_path()?)?;
    if session.disk.is_folder(&session.path(typed)?) {
        return Err(Error::argument("`op=delete` takes one page, not a folder."));
    }
    let (path, original) = session.existing(typed)?;
    Session::check_unprotected(&path)?;
    Session::check_revision(&path, &original, args.revision.as_deref())?;
    let snapshot = session.snapshot()?;
    check_symbolic_links(&snapshot, |page| page == path, false)?;
    let mut change = Change::new(ChangeKind::Delete, &path, &path);
    change.removals.push(original);
    let mut warnings = unread(&snapshot);
    warnings.extend(check_exposure(&change, session, &snapshot)?);
    let result = MaintainResult { path: Some(path), warnings, ..MaintainResult::default() };
    let result = result.with_orphans(&change, session, &snapshot)?;
    Ok((change, result))
}

impl MaintainResult {
    pub(super) fn with_orphans(
        self,
        change: &Change,
        session: &Session<'_>,
        snapshot: &Snapshot,
    ) -> Result<MaintainResult> {
        let gone: foldhash::HashSet<_> =
            change.removals.iter().filter_map(|removal| snapshot.position(&removal.path)).collect();
        let is_obsidian = session.member().store().is_obsidian_vault();
        let is_orphaned = |from: &str, link: &Link| {
            let target = || links::find(snapshot, from, link.place(), link.kind, is_obsidian);
            link.role == Role::Page && target().is_some_and(|target| gone.contains(&target))
        };
        let rewritten: foldhash::HashSet<_> = change.writes.iter().map(|write| &write.path).collect();
        snapshot.names();
        let linking =
            snapshot.pages.par_iter().enumerate().zip(snapshot.links()?).filter(|((at, page), links)| {
                !gone.contains(at)
                    && page.path != LOG_PAGE
                    && !rewritten.contains(&page.path)
                    && links.iter().any(|link| is_orphaned(&page.path, link))
            });
        let found = linking.map(|((_, source), _)| {
            let page = Page::parse(&source.path, source.stored()?.text.as_bytes());
            let references =
                page.references.iter().filter(|reference| is_orphaned(&source.path, &reference.link));
            let links = references.map(|reference| OrphanedLink {
                page: source.path.clone(),
                line: page.line_at(reference.span.start),
                target: reference.link.target.clone(),
            });
            Ok(links.collect())
        });
        let in_pages = found.collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten();
        let is_staying = |page: &&Indexed| {
            page.path != LOG_PAGE && snapshot.position(&page.path).is_some_and(|at| !gone.contains(&at))
        };
        let inbound = |file: &str, text: &str| match rewritten.contains(&file.to_owned()) {
            true => Vec::new(),
            false => pointers::inbound_from(file, text, snapshot, is_obsidian, |at| gone.contains(&at)),
        };
        let removed = change.removals.iter().map(|removal| removal.path.as_str());
        let files = sources::list(session, &sources::attachments(session)?, removed);
        let (in_files, _) = sources::examine_each(session, files, |file| {
            Ok(inbound(&file.path, &decode::normalized(&file.bytes).text))
        })?;
        let in_code = snapshot.pages.par_iter().filter(|page| page.may_have_pointers()).filter(is_staying);
        let in_code = in_code.map(|page| Ok(inbound(&page.path, &page.stored()?.text)));
        let in_files = in_files
            .into_iter()
            .chain(in_code.collect::<Result<Vec<_>>>()?)
            .flatten()
            .map(|found| OrphanedLink { page: found.file, line: found.line, target: found.target });
        let all: Vec<OrphanedLink> = in_files.chain(in_pages).collect();
        let (orphaned_count, orphaned_links) = (all.len(), Budget::of(ORPHANS_BYTES).fill(all));
        let mut result = self;
        if orphaned_links.len() < orphaned_count {
            result.truncated = true;
            result
                .warnings
                .push("Not all orphaned links fit here. `lint` with type=broken_link lists them.".to_owned());
        }
        Ok(MaintainResult { orphans: Some(Orphans { orphaned_count, orphaned_links }), ..result })
    }
}
