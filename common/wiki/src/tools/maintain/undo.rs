//! `maintain op=undo`. It is a change like any other, and so can be undone in turn.

use std::collections::BTreeSet;

use common::text::quoted;
use common::{Code, Error, Result};

use super::history::Past;
use super::moves::check_symbolic_links;
use super::{MaintainArgs, MaintainResult, Planned};
use crate::page::revision;
use crate::path;
use crate::write::history::Version;
use crate::write::relink::{self, Moves, Reversed};
use crate::write::{Change, ChangeKind, Located, Original, Rename, Session, Write};

pub(super) fn plan(args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let is_open = |past: &Past| args.id.is_some() || !(past.is_undone || past.record.op == ChangeKind::Undo);
    let past = Past::selected(args, session)?.into_iter().find(is_open);
    let past = past.ok_or_else(|| Error::new(Code::NOT_FOUND, "The history has nothing to undo."))?;
    let Past { kept, record, .. } = &past;
    if record.op == ChangeKind::Init {
        return Err(Error::new(
            Code::FORBIDDEN,
            "`init` cannot be undone, since `AGENTS.md` and `log.md` are protected.",
        ));
    }
    if past.is_undone && !args.overwrite {
        return Err(Error::new(Code::CONFLICT, format!("Change {} is undone already.", kept.id)));
    }
    if let Some(first) = super::ingestion::first_change(&past) {
        return super::ingestion::undo(first, args, session);
    }
    let mut change = Change::new(ChangeKind::Undo, format!("#{} {}", kept.id, record.title), &record.path);
    change.undoes = Some(kept.id);
    change.renames = record
        .renames
        .iter()
        .rev()
        .map(|Rename { from, to }| Rename { from: to.clone(), to: from.clone() })
        .collect();
    let moves = Moves::new(&change.renames, &[]);

    let later = Past::all(session)?
        .into_iter()
        .filter(|later| later.kept.id > kept.id && !later.is_undone && later.record.op == ChangeKind::Move);
    for later in later {
        let is_gone = |path: &&str| {
            !session.disk.exists(path)
                && later.record.renames.iter().any(|rename| path::is_within(path, &rename.from))
        };
        if let Some(path) = record
            .page_writes()
            .map(|(_, write)| &*write.new.path)
            .filter(|_| change.renames.is_empty())
            .find(is_gone)
        {
            let message = format!(
                "{} has been moved since, by change {}. Undo that first.",
                quoted(path),
                later.kept.id
            );
            return Err(Error::new(Code::CONFLICT, message));
        }
    }
    for (number, write) in record.page_writes() {
        match &write.old {
            None => change.removals.extend(unchanged(&write.new.path, Some(&write.new), args, session)?),
            // The links of a move are repaired below, also in pages that have changed since.
            Some(_) if !change.renames.is_empty() => {}
            Some(old) => {
                let current = unchanged(&write.new.path, Some(&write.new), args, session)?;
                change.write(restored(&old.path, current, kept.old(session.disk, number, old)?));
            }
        }
    }
    for (number, removal) in record.removals.iter().enumerate() {
        let is_vacated = moves.apply(&removal.path) != removal.path;
        let current = if is_vacated { None } else { unchanged(&removal.path, None, args, session)? };
        change.write(restored(&removal.path, current, kept.removed(session.disk, number, removal)?));
    }

    let mut result = MaintainResult { undone: Some(past.entry()), ..MaintainResult::default() };
    if !change.renames.is_empty() {
        check_renames(&change, session)?;
        let snapshot = session.snapshot()?;
        check_symbolic_links(&snapshot, |path| moves.apply(path) != path, true)?;
        let leftovers = relink::plan(
            &mut change,
            &moves,
            Some(Reversed { kept, record, is_undo: true }),
            session,
            &snapshot,
        )?;
        result = result.with_leftovers(leftovers);
    } else if !change.removals.is_empty() {
        result = result.with_orphans(&change, session, &*session.snapshot()?)?;
    }
    let result = result.with_changed(&change).with_created(&change, &[]).with_deleted(&change);
    Ok((change, result))
}

/// The page at `path`, which must be as the change left it unless `overwrite` is set.
pub(super) fn unchanged(
    path: &str,
    expected: Option<&Version>,
    args: &MaintainArgs,
    session: &Session<'_>,
) -> Result<Option<Original>> {
    Session::check_unprotected(path)?;
    let current = match session.locate(path)? {
        Located::Page { original, .. } => Some(original),
        Located::Vacant(_) => None,
    };
    let is_same = current.as_ref().map(|page| revision(&page.bytes)).as_ref()
        == expected.map(|version| &version.revision);
    if current.as_ref().is_some_and(|page| page.path != path) || !(is_same || args.overwrite) {
        let message = format!(
            "{} has changed since, and that would be lost. Undo the later changes first, or set `overwrite`; with `dryRun` it shows the diff.",
            quoted(path)
        );
        return Err(Error::new(Code::CONFLICT, message));
    }
    Ok(current)
}

pub(super) fn restored(path: &str, current: Option<Original>, copy: Original) -> Write {
    match current {
        Some(current) => Write::over(current, copy.bytes),
        None => Write { like: Some(copy.path), ..Write::new(path, copy.bytes) },
    }
}

fn check_renames(change: &Change, session: &Session<'_>) -> Result<()> {
    let removed: BTreeSet<_> = change.removals.iter().map(|removal| removal.path.as_str()).collect();
    for rename @ Rename { from, to } in &change.renames {
        let is_folder = session.disk.is_folder(from);
        for path in [from, to] {
            Session::check_unprotected(&session.path(path)?)?;
            session.disk.check_servable(path, is_folder)?;
        }
        let problem = match session.disk.exists(from) {
            false => format!("{} is no longer there", quoted(from)),
            true if session.disk.is_vacant_without(to, &removed) || session.disk.is_respelling(from, to) => {
                if is_folder {
                    session.disk.check_same_visibility(rename)?;
                }
                continue;
            }
            true => format!("{} is taken by now", quoted(to)),
        };
        return Err(Error::new(
            Code::CONFLICT,
            format!("{problem}. Undo the later changes first, or use `op=move`."),
        ));
    }
    Ok(())
}
