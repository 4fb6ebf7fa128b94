//! An ingestion in the history. Its batches of pages and its indexes are several changes, which link to each other's
//! pages, so they are undone as one.

use std::collections::{BTreeMap, HashSet};

use common::editable::{Editable, Splice};
use common::text::quoted;
use common::{Call, Code, Error, Result};

use super::history::{Entry, Past};
use super::undo::{restored, unchanged};
use super::{MaintainArgs, MaintainResult, Op, Planned, tidy};
use crate::index::Snapshot;
use crate::page::{Page, Role};
use crate::write::history::Version;
use crate::write::{Change, ChangeKind, Original, Rename, Session, Write};
use crate::{Editor, links, path};

/// What an ingestion did to one page.
struct Touched<'p> {
    /// The history's copy of the page from before, if there was a page.
    before: Option<Original>,
    after: Option<&'p Version>,
    /// Only its tables of pages were written.
    is_index: bool,
}

impl Editor {
    /// Brings the index pages up to date, as a part of the ingestion that made the last change.
    pub fn index_ingested_pages(&self, call: &Call) -> Result<Option<u64>> {
        // Other writers should not wait for this process's first index.
        self.wiki(call).members[0].view(call)?;
        let done = self.transact(false, call, |session| {
            let (mut change, _) = tidy::indexes(&MaintainArgs::of(Op::Indexes), session)?;
            let last = session.history(1)?.pop().filter(|(_, record)| record.op == ChangeKind::Ingest);
            change.continues = last.map(|(kept, record)| record.continues.unwrap_or(kept.id));
            Ok((change, ()))
        })?;
        Ok(done.id)
    }
}

/// The first change of the ingestion that `past` is a part of.
pub(super) fn first_change(past: &Past) -> Option<u64> {
    past.record.continues.or((past.record.op == ChangeKind::Ingest).then_some(past.kept.id))
}

pub(super) fn undo(first: u64, args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let all = Past::all(session)?;
    let is_part = |past: &&Past| first_change(past) == Some(first) && (args.overwrite || !past.is_undone);
    let parts: Vec<_> = all.iter().filter(is_part).collect();
    let later = all.iter().rev().filter(|past| past.kept.id > first);
    let renames: Vec<_> = later.flat_map(|past| &past.record.renames).collect();
    let Some(oldest) = parts.last() else { return Err(Error::internal("an ingestion has no change")) };
    let mut change =
        Change::new(ChangeKind::Undo, format!("#{first} {}", oldest.record.title), &oldest.record.path);
    change.undoes = Some(first);

    let mut touched: BTreeMap<&str, Touched<'_>> = BTreeMap::new();
    for Past { kept, record, .. } in parts.iter().copied() {
        let is_index = record.op == ChangeKind::Indexes;
        let mut note = |path, before, after| {
            // The parts come newest first.
            let after = touched.get(path).map_or(after, |later| later.after);
            touched.insert(path, Touched { before, after, is_index });
        };
        for (number, write) in record.page_writes() {
            let before = write.old.as_ref().map(|old| kept.old(session.disk, number, old)).transpose()?;
            note(write.new.path.as_str(), before, Some(&write.new));
        }
        for (number, removal) in record.removals.iter().enumerate() {
            note(removal.path.as_str(), Some(kept.removed(session.disk, number, removal)?), None);
        }
    }
    let undone = Some(Entry { files: touched.len(), ..oldest.entry() });
    let undone_ids = parts.iter().rev().map(|part| part.kept.id).collect();
    let mut later_indexes = HashSet::new();
    let mut warnings = Vec::new();
    for (path, Touched { before, after, is_index }) in touched {
        if after.is_some() && !is_index {
            check_unmoved(path, &renames, session)?;
            if before.is_none() && !session.disk.exists(path) {
                warnings.push(format!("{} is no longer there. If it was moved, it stays.", quoted(path)));
            }
        }
        match (unchanged(path, after, args, session), before) {
            (Ok(current), Some(before)) => change.write(restored(path, current, before)),
            (Ok(current), None) => change.removals.extend(current),
            (Err(_), _) if is_index => {
                later_indexes.insert(path);
            }
            (Err(error), _) => return Err(error),
        }
    }

    let mut result = MaintainResult { undone, undone_ids, warnings, ..MaintainResult::default() };
    if !change.removals.is_empty() {
        let snapshot = session.snapshot()?;
        drop_index_rows(&mut change, &later_indexes, session, &snapshot)?;
        result = result.with_orphans(&change, session, &snapshot)?;
    }
    let result = result.with_changed(&change).with_created(&change, &[]).with_deleted(&change);
    Ok((change, result))
}

/// Fails for a page that `renames` have taken elsewhere, where the undo would leave it.
fn check_unmoved(page: &str, renames: &[&Rename], session: &Session<'_>) -> Result<()> {
    let mut now = page.to_owned();
    for Rename { from, to } in renames.iter().copied() {
        if path::is_within(&now, from) {
            now = format!("{to}{}", &now[from.len()..]);
        }
    }
    if now == page || !session.disk.exists(&now) {
        return Ok(());
    }
    let message = format!("{} has been moved since, to {}. Undo that first.", quoted(page), quoted(&now));
    Err(Error::new(Code::CONFLICT, message))
}

/// Takes the rows of the pages that go out of the indexes that have been written since, and so cannot be restored.
fn drop_index_rows(
    change: &mut Change,
    later_indexes: &HashSet<&str>,
    session: &Session<'_>,
    snapshot: &Snapshot,
) -> Result<()> {
    let gone: HashSet<_> = change.removals.iter().map(|removal| removal.path.clone()).collect();
    let changed: HashSet<_> = change.paths().map(str::to_owned).collect();
    let is_obsidian = session.member().store().is_obsidian_vault();
    for index in &snapshot.pages {
        let is_generated = path::index_rank(&index.path).is_some() && snapshot.is_control_page(index);
        if changed.contains(&index.path) || !(is_generated || later_indexes.contains(index.path.as_str())) {
            continue;
        }
        let Some(original) = session.read(&index.path)? else { continue };
        let page = Page::parse(&index.path, &original.bytes);
        let mut rows = Vec::new();
        for reference in page.references.iter().filter(|reference| reference.link.role == Role::Page) {
            let line = page.line_at(reference.span.start);
            let target =
                links::find(snapshot, &index.path, reference.link.place(), reference.link.kind, is_obsidian);
            if page.lines(line, line).starts_with("| [")
                && target.is_some_and(|at| gone.contains(&snapshot.pages[at].path))
            {
                rows.push(Splice::new(page.line_start(line)..page.line_start(line + 1), ""));
            }
        }
        let mut file = Editable::new(original.bytes.clone());
        file.splice(rows)?;
        change.write(Write::over(original, file.into_bytes()));
    }
    Ok(())
}
