//! Changing a wiki.
//!
//! A tool plans a [`Change`] in a [`Session`], which only reads. [`Editor::transact`] then logs it and hands it to
//! the [`Journal`], which makes all of it or none, or to its counterpart in [`remote`]. So a dry run is the same plan, shown and not made.

mod backup;
mod captures;
mod change;
mod disk;
pub(crate) mod edits;
pub(crate) mod history;
mod ids;
pub(crate) mod indexes;
mod journal;
mod log;
pub(crate) mod mirror;
mod naming;
pub(crate) mod properties;
pub(crate) mod relink;
pub(crate) mod remote;
mod session;
pub(crate) mod starter;
pub(crate) mod versions;

pub(crate) use change::{Change, Original, Rename, Write};
pub use change::{ChangeKind, Diff};
use common::text::quoted;
use common::{Call, Code, Error, Result};
use disk::Disk;
pub(crate) use disk::Vacancies;
pub(crate) use history::Bounds;
use history::{Kept, Record};
use jiff::Timestamp;
pub(crate) use journal::{Journal, RECOVERED};
pub(crate) use log::owns as is_log;
pub(crate) use session::{Located, Session};

use crate::Editor;
use crate::editor::Target;
use crate::page::MAX_PAGE_BYTES;

/// Plans, each of which a person's editor overtook.
const MAX_ATTEMPTS: usize = 8;

/// Of a file that is no page.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

/// Speaks of one change only, since a call may have made others before it. See [`after_changes`].
const NOT_MADE: &str = "This change was not made.";

enum Failure {
    /// Some other program changed a file since it was read.
    Overtaken,
    Error(Error),
}

/// The right to write, which one writer has at a time.
enum Turn<'d> {
    Folder(Journal<'d>),
    Remote(remote::Turn<'d>),
}

impl<'d> Turn<'d> {
    /// `None` if nothing was ever written, and `may_create` is false.
    fn take(disk: &'d Disk, may_create: bool, call: &Call) -> Result<Option<Turn<'d>>> {
        Ok(match disk {
            Disk::Folder(_) => Journal::open(disk, may_create, call)?.map(Turn::Folder),
            Disk::Remote(survey) => remote::Turn::take(survey, may_create, call)?.map(Turn::Remote),
        })
    }

    /// Deals with a change that was cut short, and gives its paths.
    fn recover(&self) -> Result<Vec<String>> {
        match self {
            Turn::Folder(journal) => journal.recover(),
            Turn::Remote(turn) => turn.recover(),
        }
    }

    fn commit(&self, change: &Change, now: Timestamp, bounds: Bounds) -> Result<u64, Failure> {
        match self {
            Turn::Folder(journal) => journal.commit(change, now, bounds),
            Turn::Remote(turn) => turn.commit(change, now, bounds),
        }
    }

    fn erase(&self, erasure: &Erasure) -> std::io::Result<()> {
        match self {
            Turn::Folder(journal) => journal.erase(erasure),
            Turn::Remote(turn) => turn.erase(erasure),
        }
    }
}

/// What to take out of the history.
#[derive(Default)]
pub(crate) struct Erasure {
    /// Each as it is to be.
    pub records: Vec<(Kept, Record)>,
    /// By their paths in the history.
    pub files: Vec<String>,
}

/// The error of a call that had already made these changes, which stay.
pub fn after_changes(mut error: Error, made: &[u64]) -> Error {
    if !made.is_empty() {
        error.message += &format!(" The changes {made:?} were made, and `undo` takes them back.");
    }
    error
}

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
        self.prepare(call)?;
        self.transact_now(is_dry_run, call, plan)
    }

    fn transact_now<T>(
        &self,
        is_dry_run: bool,
        call: &Call,
        plan: impl Fn(&Session<'_>) -> Result<(Change, T)>,
    ) -> Result<Done<T>> {
        // A call that fails or changes nothing must not leave even the hidden folder behind.
        let mut may_create = false;
        for _ in 0..MAX_ATTEMPTS {
            let disk = self.disk()?;
            let turn = if is_dry_run { None } else { Turn::take(&disk, may_create, call)? };
            if let Some(turn) = &turn {
                self.wiki.members[0].source.report(turn.recover()?);
            }
            let session = Session::new(&self.wiki, &disk, call)?;
            let planned = plan(&session);
            disk.check()?;
            let (mut change, facts) = planned?;
            crate::authoring::seal::renew(&mut change);
            check(&change, &disk)?;
            if is_dry_run || change.is_empty() {
                return Ok(Done { change, id: None, facts });
            }
            let Some(turn) = turn else {
                may_create = true;
                continue;
            };
            log::add_entry(&mut change, &session)?;
            disk.check().and(call.check())?;
            let outcome = turn.commit(&change, session.now, self.bounds);
            self.wiki.members[0].source.report(change.paths().map(str::to_owned));
            self.autosave.note_change();
            match outcome {
                Ok(id) => return Ok(Done { change, id: Some(id), facts }),
                Err(Failure::Overtaken) => {}
                Err(Failure::Error(error)) => return Err(error),
            }
        }
        Err(Error::new(
            Code::CONFLICT,
            format!("Another program keeps changing or deleting the wiki's files. {NOT_MADE} Try again."),
        ))
    }

    /// Runs `plan` while no other writer can, and makes its erasure. `plan` may run twice.
    pub(crate) fn erase_from_history<T>(
        &self,
        is_dry_run: bool,
        call: &Call,
        plan: impl Fn(&Session<'_>) -> Result<(Erasure, T)>,
    ) -> Result<T> {
        self.prepare(call)?;
        // A wiki without a history gets none, unless files of one are left.
        for may_create in [false, true] {
            let disk = self.disk()?;
            let turn = if is_dry_run { None } else { Turn::take(&disk, may_create, call)? };
            if let Some(turn) = &turn {
                self.wiki.members[0].source.report(turn.recover()?);
            }
            let planned = plan(&Session::new(&self.wiki, &disk, call)?);
            disk.check()?;
            let (erasure, facts) = planned?;
            if is_dry_run || (erasure.records.is_empty() && erasure.files.is_empty()) {
                return Ok(facts);
            }
            let Some(turn) = turn else { continue };
            call.check()?;
            let _exit = common::exit::postpone();
            return turn.erase(&erasure).map(|()| facts).map_err(|error| {
                let message = format!("Some copies may be left in the history: {error}. Erase again.");
                Error::new(Code::UNAVAILABLE, message)
            });
        }
        Err(Error::internal("no turn"))
    }

    fn disk(&self) -> Result<Disk> {
        match &self.target {
            Some(Target::Folder(root)) => Disk::open(root),
            Some(Target::Remote(shelf)) => Ok(Disk::of(shelf)),
            None => Err(Error::new(Code::FORBIDDEN, "This wiki is read-only.")),
        }
    }

    /// Finishes a change that a remote wiki's writer left, and gives an empty wiki its first pages.
    pub(crate) fn tidy_up(&self, may_bootstrap: bool) -> Result<()> {
        let disk = self.disk()?;
        let is_unfinished = matches!(&disk, Disk::Remote(survey) if survey.shelf.has_unfinished_change()?);
        let is_new = may_bootstrap && disk.is_new()?;
        disk.check()?;
        if is_new || is_unfinished {
            self.transact_now(false, &Call::default(), |session| match is_new && session.disk.is_new()? {
                true => Ok((starter::plan(session)?.0, ())),
                false => Ok((Change::new(ChangeKind::Init, "", ""), ())),
            })?;
        }
        Ok(())
    }

    /// Creates files that are no pages. They replace nothing, and so need no history.
    pub(crate) fn add_files(&self, files: &[(&str, Vec<u8>)], call: &Call) -> Result<()> {
        match Turn::take(&self.disk()?, true, call)? {
            Some(Turn::Remote(turn)) => turn.add_files(files),
            Some(Turn::Folder(journal)) => files.iter().try_for_each(|(path, bytes)| {
                journal.put_file(path, bytes, false).map_err(|error| journal::unwritable(path, &error))
            }),
            None => Err(Error::internal("no turn")),
        }
    }
}

fn check(change: &Change, disk: &Disk) -> Result<()> {
    if let Some(write) = change.writes.iter().find(|write| write.bytes.len() as u64 > MAX_PAGE_BYTES) {
        let message =
            format!("{} would be larger than {} MiB. Split it.", quoted(&write.path), MAX_PAGE_BYTES >> 20);
        return Err(Error::new(Code::TOO_LARGE, message));
    }
    let mut replaced = change.writes.iter().flat_map(|write| &write.original).chain(&change.removals);
    if let Some(page) = replaced.find(|page| disk.is_read_only(&page.path)) {
        let message = format!("{} is a read-only file. {NOT_MADE} Make it writable.", quoted(&page.path));
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    Ok(())
}
