//! Changing a wiki.
//!
//! A tool plans a [`Change`] in a [`Session`], which only reads. [`Editor::transact`] then logs it and hands it to
//! the [`Journal`], which makes all of it or none. So a dry run is the same plan, shown and not made.

mod change;
mod disk;
pub(crate) mod edits;
pub(crate) mod history;
pub(crate) mod indexes;
mod journal;
mod log;
pub(crate) mod properties;
pub(crate) mod relink;
mod session;
pub(crate) mod starter;

pub(crate) use change::{Change, Original, Rename, Write};
pub use change::{ChangeKind, Diff};
use common::text::quoted;
use common::{Call, Code, Error, Result};
pub(crate) use history::Bounds;
use journal::Failure;
pub(crate) use journal::{Journal, PENDING};
pub(crate) use log::owns as is_log;
pub(crate) use session::{Located, Session};

use crate::Editor;
use crate::page::MAX_PAGE_BYTES;

/// Plans, each of which a person's editor overtook.
const MAX_ATTEMPTS: usize = 8;

pub(crate) struct Done<T> {
    pub change: Change,
    /// Its number in the history, unless nothing was written.
    pub id: Option<u64>,
    pub facts: T,
}

impl Editor {
    /// Runs `plan` while no other writer can, and makes its change. `plan` may run more than once.
    pub(crate) fn transact<T>(
        &self,
        is_dry_run: bool,
        call: &Call,
        plan: impl Fn(&Session<'_>) -> Result<(Change, T)>,
    ) -> Result<Done<T>> {
        // A call that fails or changes nothing must not leave even the hidden folder behind.
        let mut may_create = false;
        for _ in 0..MAX_ATTEMPTS {
            let disk = disk::Disk::open(self.root()?)?;
            let journal = if is_dry_run { None } else { Journal::open(&disk, may_create, call)? };
            if let Some(journal) = &journal {
                self.wiki.members[0].source.report(journal.recover()?);
            }
            let session = Session::new(&self.wiki, &disk, call)?;
            let (mut change, facts) = plan(&session)?;
            check(&change, &disk)?;
            if is_dry_run || change.is_empty() {
                return Ok(Done { change, id: None, facts });
            }
            let Some(journal) = journal else {
                may_create = true;
                continue;
            };
            log::add_entry(&mut change, &session)?;
            call.check()?;
            let outcome = journal.commit(&change, session.now, self.bounds);
            self.wiki.members[0].source.report(change.paths().map(str::to_owned));
            match outcome {
                Ok(id) => return Ok(Done { change, id: Some(id), facts }),
                Err(Failure::Overtaken) => {}
                Err(Failure::Error(error)) => return Err(error),
            }
        }
        Err(Error::new(
            Code::CONFLICT,
            "Another program keeps changing these pages, so nothing was changed. Try again.",
        ))
    }

    pub(crate) fn bootstrap(&self) -> Result<()> {
        let is_empty =
            || self.root().is_ok_and(|root| disk::Disk::open(root).is_ok_and(|disk| disk.is_empty()));
        if is_empty() {
            self.transact(false, &Call::default(), |session| {
                Ok((
                    if is_empty() {
                        starter::plan(session)?.0
                    } else {
                        Change::new(ChangeKind::Init, "", "")
                    },
                    (),
                ))
            })?;
        }
        Ok(())
    }
}

fn check(change: &Change, disk: &disk::Disk) -> Result<()> {
    if let Some(write) = change.writes.iter().find(|write| write.bytes.len() as u64 > MAX_PAGE_BYTES) {
        let message =
            format!("{} would be larger than {} MiB. Split it.", quoted(&write.path), MAX_PAGE_BYTES >> 20);
        return Err(Error::new(Code::TOO_LARGE, message));
    }
    let mut replaced = change.writes.iter().flat_map(|write| &write.original).chain(&change.removals);
    if let Some(page) = replaced.find(|page| disk.is_read_only(&page.path)) {
        let message =
            format!("{} is a read-only file, so nothing was changed. Make it writable.", quoted(&page.path));
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    Ok(())
}
